//! `status` and `hosts`, and the JSON that scripts read.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Host, Pc, wait_for};

/// Two hosts that are never dialled.
const OLD: &str = "ws://127.0.0.1:1";
const NEW: &str = "ws://127.0.0.1:2";
const TOKEN: &str = "79d2cf41-0000-4000-8000-000000008d8c";

fn with_two_hosts() -> Pc {
    let pc = Pc::new();
    let session = |at: u32| json!({"token": TOKEN, "paired_at": at, "server_version": "1.9.0"});
    let file = json!({"version": 1, "sessions": {OLD: session(1_000), NEW: session(2_000)}});
    pc.write(pc.state("remote-sessions.json"), file.to_string());
    pc
}

fn listed(pc: &Pc, key: &str) -> Value {
    let list = pc.run(&["hosts", "list", "--json"]).success().json();
    list["hosts"].as_array().unwrap().iter().map(|host| host[key].clone()).collect()
}

#[test]
fn with_nothing_paired_the_lists_are_empty_and_nothing_is_written() {
    let pc = Pc::new();
    let empty =
        [("status", json!({})), ("hosts", json!({"hosts": []})), ("audit", json!([])), ("grants", json!([]))];
    for (command, expected) in empty {
        assert_eq!(pc.run(&[command, "--json"]).success().json(), expected);
    }
    pc.run(&["status"]).success().prints("No relay is paired");
    assert_eq!(fs::read_dir(&pc.home).unwrap().count(), 0);
}

#[test]
fn status_shows_a_whole_token_only_when_told_to() {
    let pc = with_two_hosts();
    assert!(!pc.run(&["status"]).success().prints("79d2cf41…8d8c").stdout.contains(TOKEN));
    assert!(!pc.run(&["status", "--json"]).success().prints(OLD).stdout.contains(TOKEN));
    assert_eq!(pc.run(&["status", "--json", "--reveal-tokens"]).json()[OLD]["token"], TOKEN);
}

#[test]
fn several_hosts_need_a_choice_and_the_chosen_one_is_listed_first() {
    let pc = with_two_hosts();
    assert_eq!(listed(&pc, "url"), json!([NEW, OLD]));
    pc.run(&["hosts", "access", "standard"]).exits(1).says("hosts select");

    assert_eq!(pc.run(&["hosts", "select", OLD, "--json"]).json(), json!({"ok": true, "active_url": OLD}));
    pc.run(&["hosts", "access", "standard"]).success();

    assert_eq!(listed(&pc, "url"), json!([OLD, NEW]));
    assert_eq!(listed(&pc, "access_mode"), json!(["structured", "ask"]));
}

#[test]
fn a_bad_value_or_a_missing_yes_exits_2_and_an_unknown_host_1() {
    let mut pc = with_two_hosts();
    pc.set("HERMES_RELAY_URL", OLD);
    let mistakes = [
        "access everything",
        "access full-access",
        "access trusted",
        "capability commands allow",
        "capability camera ask",
        "capability printer ask",
        "capability files maybe",
        "rename ws://127.0.0.1:1 \t",
        "forget ws://127.0.0.1:1",
    ];
    let hosts = |line: &str| pc.run(&["hosts"].into_iter().chain(line.split(' ')).collect::<Vec<_>>());
    mistakes.into_iter().for_each(|line| _ = hosts(line).exits(2));
    for line in ["select", "forget --yes", "access standard --remote"] {
        hosts(&format!("{line} ws://127.0.0.1:3")).exits(1).says("not paired");
    }
    assert_eq!(listed(&pc, "access_mode"), json!(["ask", "ask"]));
}

#[test]
fn capabilities_that_match_a_preset_select_it_and_others_are_custom() {
    let mut pc = with_two_hosts();
    pc.set("HERMES_RELAY_URL", OLD).run(&["hosts", "access", "standard"]).success();
    let set = |level| pc.run(&["hosts", "capability", "commands", level, "--json"]).success().json();
    assert_eq!(set("ask")["access_mode"], "custom");
    assert_eq!(set("disabled")["access_mode"], "structured");
}

#[test]
fn a_host_can_be_renamed_and_forgotten() {
    let pc = with_two_hosts();
    pc.run(&["hosts", "select", OLD]).success();
    pc.run(&["hosts", "rename", OLD, "home", "lab"]).success();
    assert_eq!(listed(&pc, "host")[0], "home lab");

    let forgotten = pc.run(&["hosts", "forget", OLD, "--yes", "--json"]).success().json();

    assert_eq!(
        forgotten,
        json!({"ok": true, "forgotten_url": OLD, "active_url": NEW, "restart_required": false})
    );
    assert_eq!(listed(&pc, "url"), json!([NEW]));
}

/// The keys of `theirs` that `ours` lacks or gives another type. A null matches any type.
fn departures(theirs: &Value, ours: &Value, path: &str) -> Vec<String> {
    match (theirs, ours) {
        (Value::Object(theirs), Value::Object(ours)) => {
            let compare = |(key, theirs): (&String, &Value)| match ours.get(key) {
                Some(ours) => departures(theirs, ours, &format!("{path}.{key}")),
                None => vec![format!("{path}.{key}")],
            };
            theirs.iter().flat_map(compare).collect()
        }
        (Value::Array(theirs), Value::Array(ours)) => departures(&theirs[0], &ours[0], path),
        (Value::Null, _) | (_, Value::Null) => Vec::new(),
        _ if std::mem::discriminant(theirs) == std::mem::discriminant(ours) => Vec::new(),
        _ => vec![path.into()],
    }
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
#[cfg(unix)] // It needs bash.
fn json_has_the_shapes_of_the_typescript_client() {
    /// Only a host that was paired by invite has routes, and voice and computer use report only when on.
    const OPTIONAL: [&str; 6] = [
        "routeCandidates",
        "active_route",
        "voice_url",
        "computer_use_enabled",
        "computer_grant",
        "computer_control",
    ];
    let captures = std::env::var("HERMES_RELAY_CAPTURES").unwrap();
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    pc.start_daemon(&host);
    let ours = |line: &str| pc.run(&line.split(' ').chain(["--json"]).collect::<Vec<_>>()).success().json();
    let mut found = Vec::new();
    let mut compare = |name: &str, ours: Value| {
        let text =
            pc.read(format!("{captures}/cli-json/{name}.json")).replace("ws://127.0.0.1:8767", host.url());
        found.extend(departures(&serde_json::from_str(&text).unwrap(), &ours, name));
    };

    pc.result(&host, "desktop_write_file", json!({"path": "a", "content": "a"}));
    let written = || Some(ours("audit --limit 1")).filter(|last| last[0]["tool"] == "desktop_write_file");
    compare("audit", wait_for("the audit entry", written));
    compare("audit-screenshots", ours("audit screenshots"));
    compare("status", ours("status"));
    compare("hosts", ours("hosts"));
    compare("daemon-status", ours("daemon status"));
    compare("hosts-capability", ours("hosts capability usb ask"));
    compare("hosts-access", ours("hosts access ask-every-time"));
    std::thread::scope(|scope| {
        scope.spawn(|| pc.call(&host, "desktop_terminal", json!({"command": "true"})));
        let id = pc.wait_for_request();
        compare("grants", ours("grants"));
        pc.run(&["grants", "reject", &id]).success();
    });

    found.retain(|path| !OPTIONAL.iter().any(|key| path.ends_with(key)));
    assert_eq!(found, [""; 0]);
}
