//! The `undo` command.

use std::fs;

use serde_json::json;

use crate::harness::{Host, Pc, is_running, wait_until};
#[cfg(unix)]
use crate::harness::{Signal, signal};

const NOT_COVERED: &str = "Changes made by commands aren't covered";

fn serving(host: &Host) -> Pc {
    let pc = Pc::paired(host, "standard");
    pc.start_daemon(host);
    pc
}

fn write(pc: &Pc, host: &Host, name: &str, content: &str) {
    pc.result(host, "desktop_write_file", json!({"path": pc.project.join(name), "content": content}));
}

#[test]
#[cfg(unix)] // It needs a Unix terminal.
fn undo_shows_a_diff_asks_and_goes_further_back_each_time() {
    let host = Host::start();
    let pc = serving(&host);
    write(&pc, &host, "notes", "one\n");
    write(&pc, &host, "notes", "two\n");

    pc.run(&["undo"]).exits(2).prints("│ -two\n│ +one\n").prints(NOT_COVERED).says("--yes");
    pc.terminal(&["undo"]).expect("+one").expect("[y/N]").send("\r").exits(1);
    assert_eq!(pc.read("notes"), "two\n");

    pc.terminal(&["undo"]).expect("[y/N]").send("y\r").expect("Reverted 1 path").exits(0);
    assert_eq!(pc.read("notes"), "one\n");
    pc.run(&["undo", "--yes"]).success().prints("remove");
    assert!(!pc.exists("notes"));
    pc.run(&["undo", "--yes"]).success().prints("Nothing to undo").prints(NOT_COVERED);
    pc.run(&["audit"]).prints("files.undo");
}

#[test]
fn changes_are_listed_and_chosen_by_id_or_age_and_an_undo_is_reverted_by_id() {
    let host = Host::start();
    let pc = serving(&host);
    write(&pc, &host, "a", "first");
    write(&pc, &host, "b", "second");
    let listed = pc.run(&["undo", "--list", "--json"]).success().json();
    let older = listed["changes"][1]["id"].as_str().unwrap();
    pc.run(&["undo", "--list"]).success().prints(older).prints("write_file").prints(NOT_COVERED);

    let preview = pc.run(&["undo", older, "--json"]).exits(2).json();
    assert!(preview["files"][0]["diff"].as_str().unwrap().contains("-first"));
    let undone = pc.run(&["undo", older, "--json", "--yes"]).success().json();
    assert_eq!(undone["files"], json!([{"path": pc.project.join("a"), "action": "remove"}]));
    assert!(!pc.exists("a") && pc.exists("b"));
    pc.run(&["undo", older, "--yes"]).exits(1).says("already undone");

    pc.run(&["undo", undone["id"].as_str().unwrap(), "--yes"]).success();
    assert_eq!(pc.read("a"), "first");
    pc.run(&["undo", "--since", "10m", "--yes"]).success().prints("Reverted 2 paths");
    assert!(!pc.exists("a") && !pc.exists("b"));
}

#[test]
fn a_file_changed_since_is_left_alone_and_reported() {
    let host = Host::start();
    let pc = serving(&host);
    write(&pc, &host, "notes", "the agent's");
    pc.write("notes", "mine");

    pc.run(&["undo", "--yes"]).exits(1).says("notes: changed since");

    assert_eq!(pc.read("notes"), "mine");
}

#[test]
fn the_request_and_the_audit_say_when_a_change_is_too_large_to_keep() {
    let host = Host::start();
    let pc = Pc::paired(&host, "ask-every-time");
    pc.start_daemon(&host);
    let path = pc.project.join("huge");
    fs::File::create(&path).unwrap().set_len(65 << 20).unwrap();

    let call = pc.begin_call(&host, "desktop_write_file", json!({"path": path, "content": "x"}));
    let id = pc.wait_for_request();
    pc.run(&["grants", "list"]).prints("too large to keep");
    pc.run(&["grants", "approve", &id]).success();

    assert_eq!(call.join().unwrap()["ok"], true);
    wait_until("the audit to say so", || pc.run(&["audit"]).stdout.contains("cannot be fully undone"));
    pc.run(&["undo", "--list"]).prints("not all kept");
}

#[test]
#[cfg(unix)] // It needs control characters in a name.
fn names_and_contents_cannot_act_on_the_terminal() {
    let host = Host::start();
    let pc = serving(&host);
    write(&pc, &host, "a\x1b[2J\nforged", "\x1b]0;title\x07\n");

    for args in [&["undo", "--list"][..], &["undo", "--json"], &["undo", "--yes"]] {
        let shown = pc.run(args).stdout;
        assert!(shown.contains("forged") && !shown.contains(['\x1b', '\x07']), "{shown:?}");
        assert!(!shown.contains("\nforged"), "{shown:?}");
    }
}

#[test]
fn a_mistake_is_explained_and_looking_creates_nothing() {
    let pc = Pc::new();

    pc.run(&["undo", "--list"]).success().prints("No changes are kept");
    pc.run(&["undo", "nonesuch"]).exits(1).says("undo --list");
    pc.run(&["undo", "--since", "10"]).exits(2).says("10m");
    pc.run(&["undo", "--since", "999999999999999999d"]).exits(2);
    assert_eq!(fs::read_dir(&pc.home).unwrap().count(), 0);
}

#[test]
#[cfg(unix)] // It needs Unix signals.
fn a_copy_killed_at_any_point_can_be_undone() {
    const FILES: usize = 120;
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    let (new, old) = (|n| format!("new {n}\n").repeat(200), |n| format!("old {n}\n").repeat(200));
    let copied = |n: usize| format!("to/{n:03}");
    for n in 0..FILES {
        pc.write(format!("from/{n:03}"), new(n));
        pc.write(copied(n), old(n));
    }
    let copy = json!({"source": pc.project.join("from"), "dest": pc.project.join("to"), "overwrite": true});

    for reached in [0, 7, 30, 60] {
        let (daemon, device) = (pc.start_daemon(&host), pc.device());
        std::thread::scope(|scope| {
            scope.spawn(|| host.call(&device, "desktop_copy_directory", copy.clone()));
            wait_until("the copy to get that far", || pc.read(copied(reached)) == new(reached));
            signal(daemon, Signal::KILL);
            wait_until("the daemon's end", || !is_running(daemon));
        });
        pc.wait_for_no_desktop(&host);

        pc.run(&["undo", "--yes"]).success();

        assert!((0..FILES).all(|n| pc.read(copied(n)) == old(n)));
    }
}
