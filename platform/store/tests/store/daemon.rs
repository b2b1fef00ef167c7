use std::process::Command;
use std::time::{Duration, SystemTime};

use hermes_relay_store::{DaemonStatus, Error, Owner};
use serde_json::json;

use crate::home::{HOST, Home, as_other_process, crash, hold, url};

const OWNER: &str = "daemon-instance.lock/owner.json";

#[test]
fn a_live_daemon_blocks_a_second_and_a_crashed_one_does_not() {
    if let Some(store) = as_other_process() {
        let lock = store.lock_daemon_instance().unwrap();
        store.write_daemon_status(&mut DaemonStatus::starting(&url(HOST))).unwrap();
        return hold(lock);
    }
    let home = Home::new();
    let daemon = home.holding_process();
    assert!(matches!(home.lock_daemon_instance(), Err(Error::Held { pid, .. }) if pid == daemon.id()));
    home.clear_daemon_status().unwrap();
    assert!(home.daemon_status().unwrap().unwrap().is_alive());

    crash(daemon);
    assert!(!home.daemon_status().unwrap().unwrap().is_alive());
    assert_eq!(home.daemon_process(), None);
    let _lock = home.lock_daemon_instance().unwrap();
    assert_eq!(home.daemon_process(), Some(Owner::current()));
    home.clear_daemon_status().unwrap();
    assert_eq!(home.daemon_status().unwrap(), None);
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_typescript_daemon_is_honoured_only_while_its_pid_has_its_name() {
    let (home, stranger) = (
        Home::new(),
        Command::new("bash").args(["-c", "read"]).stdin(std::process::Stdio::piped()).spawn().unwrap(),
    );
    let owner = |name| json!({ "pid": stranger.id(), "process_name": name, "token": "t", "purpose": "daemon runtime" });

    home.write(OWNER, owner("Bash.exe"));
    assert_eq!(home.daemon_process().map(|owner| owner.pid), Some(stranger.id()));
    home.write(OWNER, owner("hermes-relay"));
    assert_eq!(home.daemon_process(), None);
    assert!(home.lock_daemon_instance().is_ok());
    crash(stranger);
}

#[test]
fn a_reused_pid_with_the_same_name_is_a_stranger() {
    assert!(Owner::current().is_alive());
    assert!(!Owner { process_started: Some("1".into()), ..Owner::current() }.is_alive());
    assert!(!Owner { process_started: None, ..Owner::current() }.is_alive());
}

#[test]
fn a_lock_that_names_nobody_is_taken_over_and_leaves_no_litter() {
    let home = Home::new();
    home.write(OWNER, "{");
    drop(home.lock_daemon_instance().unwrap());
    let left: Vec<_> = home.root().read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, ["relay-client"]);
}

#[test]
fn of_those_who_find_a_stale_lock_at_once_one_gets_it() {
    let home = Home::new();
    home.write(OWNER, json!({ "pid": u32::MAX, "token": "t" }));
    let locks = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| home.lock_daemon_instance())).map(|taker| taker.join().unwrap())
    });
    assert_eq!(locks.iter().filter(|lock| lock.is_ok()).count(), 1);
}

#[test]
fn a_lock_that_another_has_taken_over_is_left_to_it() {
    let home = Home::new();
    let lock = home.lock_daemon_instance().unwrap();
    home.write(OWNER, json!({ "pid": 1, "token": "theirs" }));
    drop(lock);
    assert_eq!(home.json(OWNER)["token"], "theirs");
}

#[test]
#[cfg(unix)] // It needs POSIX modes.
fn the_log_is_private_and_rotated() {
    let home = Home::new();
    (0..3).for_each(|line| home.append_daemon_log(&line.to_string().repeat(600_000)).unwrap());
    assert_eq!([home.text("daemon.log.1"), home.text("daemon.log")].map(|log| log.lines().count()), [2, 1]);
    #[cfg(unix)]
    assert_eq!(home.mode("daemon.log"), 0o600);
}

#[test]
fn what_killed_writers_left_is_pruned_once_old_and_only_if_it_is_ours() {
    let home = Home::paired();
    let leave = |name: &str, age: u64| {
        let name = format!("{name}.0123456789ab.tmp");
        home.write(&name, "half");
        let file = std::fs::File::options().write(true).open(home.path(&name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_mins(age)).unwrap();
        home.path(&name)
    };
    let left = [
        leave("daemon-status.json", 11),
        leave("grant-bridge/request-a.json", 11),
        leave("grant-bridge/request-b.json", 1),
        leave("config.yaml", 11),
    ];

    home.prune_leftovers();

    assert_eq!(left.map(|path| path.exists()), [false, false, true, true]);
}
