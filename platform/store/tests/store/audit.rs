use std::fs::OpenOptions;
use std::io::Write;
use std::sync::mpsc;
use std::thread;

use hermes_relay_core::audit::Entry;
use hermes_relay_store::{AuditRecord, Store};

use crate::home::{Home, PATIENCE, as_other_process};

const LOG: &str = "desktop-audit.jsonl";

fn append(store: &Store, times: impl IntoIterator<Item = u64>, padding: usize) {
    let entry = |ts| Entry { ts, tool: "t".into(), error: Some("x".repeat(padding)), ..Entry::default() };
    store.append_audit(&mut times.into_iter().map(entry).collect::<Vec<_>>()).unwrap();
}

fn append_raw(home: &Home, bytes: &[u8]) {
    OpenOptions::new().append(true).open(home.path(LOG)).unwrap().write_all(bytes).unwrap();
}

fn times(records: Vec<AuditRecord>) -> Vec<u64> {
    records.iter().map(|record| record.entry.ts).collect()
}

#[test]
#[cfg(unix)] // It needs POSIX modes.
fn the_newest_entries_come_oldest_first_across_a_rotation() {
    let home = Home::new();
    (1..=5).for_each(|ts| append(&home, [ts], 600_000));

    assert_eq!(home.text(LOG).lines().count(), 1);
    assert_eq!(times(home.audit(2).unwrap()), [4, 5]);
    assert_eq!(times(home.audit(50).unwrap()), [3, 4, 5]);
    assert_eq!([home.mode(LOG), home.mode("desktop-audit.jsonl.1")], [0o600; 2]);
}

#[test]
fn a_torn_line_hides_nothing_after_it_whoever_writes_next() {
    let home = Home::new();
    append(&home, [1], 0);
    append_raw(&home, b"{\"ts\":2,\"tool\":\"caf\xc3");
    append(&home, [3], 0);
    append_raw(&home, b"{\"ts\":4,\"to{\"ts\":5,\"tool\":\"t\",\"ok\":true}\r\n");

    assert_eq!(times(home.audit(50).unwrap()), [1, 3, 5]);
}

#[test]
fn text_in_a_torn_entry_cannot_pose_as_an_entry() {
    let home = Home::new();
    let forged = r#"{"ts":9,"tool":"forged","ok":true}"#;
    home.append_audit(&mut [Entry { error: Some(forged.into()), ..Entry::default() }]).unwrap();
    let line = home.text(LOG);
    for end in 0..line.len() - 1 {
        home.write(LOG, &line[..end]);
        assert_eq!(home.audit(50).unwrap(), []);
    }
}

#[test]
fn an_old_entry_is_read_and_its_unknown_fields_are_shown() {
    let home = Home::new();
    home.write(LOG, "\u{feff}{\"ts\":1,\"tool\":\"t\",\"ok\":false,\"host_url\":null,\"run_id\":\"r\"}");
    let records = home.audit(50).unwrap();
    assert_eq!((records[0].entry.status(), records[0].raw["run_id"].as_str()), ("error", Some("r")));
}

#[test]
fn processes_that_write_through_a_rotation_lose_no_entry() {
    if let Some(store) = as_other_process() {
        return (0..100).for_each(|batch| append(&store, [batch * 2, batch * 2 + 1], 2000));
    }
    let home = Home::new();
    let children: Vec<_> = (0..4).map(|_| home.other_process().spawn().unwrap()).collect();
    children.into_iter().for_each(|child| assert!(child.wait_with_output().unwrap().status.success()));

    assert!(home.path("desktop-audit.jsonl.1").exists());
    assert_eq!(home.audit(usize::MAX).unwrap().len(), 800);
}

#[test]
fn a_follower_gets_each_entry_once_through_creation_rotation_and_clearing() {
    let home = Home::new();
    let (backlog, mut follower) = home.follow_audit(50).unwrap();
    assert_eq!(backlog, []);
    let (interrupt, (sender, seen)) = (follower.interrupt(), mpsc::channel());
    let following = thread::spawn(move || {
        while let Some(records) = follower.wait().unwrap() {
            times(records).into_iter().for_each(|ts| sender.send(ts).unwrap());
        }
    });
    let expect = |ts| assert_eq!(seen.recv_timeout(PATIENCE), Ok(ts));

    for ts in 1..=6 {
        append(&home, [ts], 600_000);
        expect(ts);
    }
    append_raw(&home, b"{\"ts\":7,\"tool\":");
    append_raw(&home, b"\"t\",\"ok\":true}\n");
    expect(7);
    home.write(LOG, "");
    append(&home, [8], 0);
    expect(8);
    home.clear_audit().unwrap();
    append(&home, [9], 0);
    expect(9);

    interrupt.raise();
    following.join().unwrap();
    assert!(seen.try_recv().is_err());
}

#[test]
fn a_follower_that_falls_two_rotations_behind_misses_nothing() {
    let home = Home::new();
    append(&home, [1, 2], 0);
    let (backlog, mut follower) = home.follow_audit(1).unwrap();
    (3..=7).for_each(|ts| append(&home, [ts], 600_000));

    assert_eq!(times(backlog), [2]);
    assert_eq!(times(follower.wait().unwrap().unwrap()), [3, 4, 5, 6, 7]);
}
