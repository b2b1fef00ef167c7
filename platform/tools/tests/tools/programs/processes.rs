//! Listing and ending processes, and finding them by port.

use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Child, Command};

use hermes_relay_core::access::Preset;
use hermes_relay_core::grants::Answer;
use hermes_relay_os::identity::user_name;
use hermes_relay_os::process::{Force, Identity, describe, list, wait_for_exit};
use serde_json::json;

use super::PATIENCE;
use crate::bench::{Bench, assert_fails};

/// A name that no process but this test's own has in its command line.
fn marker() -> String {
    format!("Marker-{:032x}", fastrand::u128(..))
}

struct Sleeper(Child);

impl Sleeper {
    fn named(name: &str) -> Self {
        let child = Command::new("sleep").arg0(name).arg("300").spawn().unwrap();
        // A spawn returns a moment before the new command line can be read.
        while !list().unwrap().iter().any(|it| it.identity.pid == child.id() && it.command.contains(name)) {}
        Self(child)
    }

    fn fatal_signal(mut self) -> Option<i32> {
        self.0.wait().unwrap().signal()
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn the_list_is_filtered_in_any_case_and_then_limited() {
    let (mut bench, name) = (Bench::new(), marker());
    let sleepers = [Sleeper::named(&name), Sleeper::named(&name)];

    let listed = bench.call("list_processes", json!({"filter": name.to_uppercase(), "limit": 1})).unwrap();

    assert_eq!(
        [&listed["count"], &listed["total"], &listed["truncated"]],
        [&json!(1), &json!(2), &json!(true)]
    );
    let row = &listed["processes"][0];
    assert!(sleepers.iter().any(|sleeper| row["pid"] == sleeper.0.id()));
    assert_eq!((&row["ppid"], &row["user"]), (&json!(process::id()), &json!(user_name())));
    assert_eq!(row["command"], format!("{name} 300"));
}

#[test]
fn a_pid_beats_a_name_and_gets_the_signal_asked_for() {
    let (mut bench, name) = (Bench::new(), marker());
    let bystander = Sleeper::named(&name);
    for (force, signal, expected) in [(false, "TERM", 15), (true, "TERM", 9), (false, "kill", 9)] {
        let target = Sleeper::named(&marker());
        let args = json!({"pid": target.0.id(), "name": name, "force": force, "signal": signal});

        let result = bench.call("kill_process", args).unwrap();

        assert_eq!(result, json!({"killed": [target.0.id()], "failed": [], "requested": 1}));
        assert_eq!(target.fatal_signal(), Some(expected));
    }
    assert!(describe(bystander.0.id()).is_some());
}

#[test]
fn only_the_processes_that_were_shown_are_ended() {
    let (mut bench, name) = (Bench::with(Preset::AskEveryTime), marker());
    let (shown, gone) = (Sleeper::named(&name), Sleeper::named(&name));
    let (gone_pid, mut latecomer) = (gone.0.id(), None);

    let result = bench.call_asking("kill_process", json!({"name": name.to_lowercase()}), |_| {
        drop(gone);
        latecomer = Some(Sleeper::named(&name));
        Answer::Approve
    });

    let failed = json!([{"pid": gone_pid, "error": "ESRCH: no such process"}]);
    assert_eq!(result.unwrap(), json!({"killed": [shown.0.id()], "failed": failed, "requested": 2}));
    assert_eq!(shown.fatal_signal(), Some(15));
    assert!(describe(latecomer.unwrap().0.id()).is_some());
}

#[test]
fn a_name_never_matches_the_client() {
    if let Ok(name) = std::env::var("MARKER") {
        let mut bench = Bench::new();
        assert_eq!(bench.call("list_processes", json!({"filter": name})).unwrap()["total"], 1);
        return assert_eq!(bench.call("kill_process", json!({"name": name})).unwrap()["requested"], 0);
    }
    let (bench, name) = (Bench::new(), marker());
    let output = super::rerun(&bench.project).arg0(&name).env("MARKER", name).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
}

#[test]
fn a_reused_pid_is_not_signalled_and_a_zombie_is_not_running() {
    let sleeper = Sleeper::named(&marker());
    let identity = Identity::of(sleeper.0.id()).unwrap();

    assert!(Identity { started: identity.started - 1, ..identity }.signal(Force::Kill).is_err());
    assert!(!wait_for_exit(identity.pid, std::time::Duration::from_millis(20)).unwrap());
    identity.signal(Force::Ask).unwrap();

    assert!(wait_for_exit(identity.pid, PATIENCE).unwrap());
    assert_eq!(describe(identity.pid), None);
    assert_eq!(sleeper.fatal_signal(), Some(15));
}

#[test]
fn a_port_leads_to_its_listener_and_not_to_its_connections() {
    let mut bench = Bench::new();
    let mut own_addresses = |port: u16, protocol| {
        let found = bench.call("find_pid_by_port", json!({"port": port, "protocol": protocol})).unwrap();
        let own = found["listeners"].as_array().unwrap().iter().filter(|it| it["pid"] == process::id());
        own.map(|listener| listener["address"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    for loopback in ["127.0.0.1:0", "[::1]:0"] {
        let (tcp, udp) = (TcpListener::bind(loopback).unwrap(), UdpSocket::bind(loopback).unwrap());
        let [tcp, udp] = [&tcp.local_addr().unwrap(), &udp.local_addr().unwrap()].map(|address| *address);
        let connection = TcpStream::connect(tcp).unwrap();

        assert_eq!(own_addresses(tcp.port(), "tcp"), [tcp.to_string()]);
        assert_eq!(own_addresses(udp.port(), "udp"), [udp.to_string()]);
        let client = connection.local_addr().unwrap();
        assert!(!own_addresses(client.port(), "tcp").contains(&client.to_string()));
    }
}

#[test]
fn bad_input_is_refused_before_anyone_is_asked() {
    let mut bench = Bench::with(Preset::AskEveryTime);
    for (tool, args, error) in [
        ("kill_process", json!({}), r#"requires either "pid" or "name""#),
        ("kill_process", json!({"name": "  "}), r#"requires either "pid" or "name""#),
        ("kill_process", json!({"pid": 1}), "greater than 1"),
        ("kill_process", json!({"pid": 0}), "greater than 1"),
        ("kill_process", json!({"pid": -1}), "greater than 1"),
        ("kill_process", json!({"name": marker(), "signal": "HUP"}), r#""signal" must be"#),
        ("find_pid_by_port", json!({"port": -1}), r#""port" must be a non-negative number"#),
        ("find_pid_by_port", json!({"port": 65536}), "at most 65535"),
        ("find_pid_by_port", json!({"port": 80, "protocol": "sctp"}), r#""protocol" must be"#),
    ] {
        assert_fails(bench.call(tool, args), error);
    }
}
