//! The daemon in bad weather, and between two hosts.

use hermes_relay_loopback::Relay;
use serde_json::{Value, json};

use crate::harness::{Host, PATIENCE, Pc, is_running, wait_until};
#[cfg(unix)]
use crate::lifetimes::Tree;

fn running() -> (Host, Pc, u32) {
    let host = Host::loopback(Relay::start().unwrap());
    let pc = Pc::paired(&host, "full-access");
    let daemon = pc.start_daemon(&host);
    (host, pc, daemon)
}

fn status(pc: &Pc) -> Value {
    pc.run(&["daemon", "status", "--json"]).json()
}

fn wait_for_event(pc: &Pc, event: &str) {
    wait_until(event, || pc.log("daemon.log").iter().any(|line| line["event"] == event));
}

#[test]
fn it_outlasts_a_restart_of_the_relay_and_says_how_it_is_doing() {
    let (host, pc, daemon) = running();

    host.relay().go_away();
    wait_for_event(&pc, "reconnecting");
    pc.run(&["hosts", "access", "standard"]).success();
    let down = status(&pc);
    assert_eq!(json!([down["state"], down["alive"]]), json!(["reconnecting", true]));
    assert!(down["last_error"].is_string());

    host.relay().come_back().unwrap();
    wait_for_event(&pc, "reconnected");
    wait_until("a connected status", || status(&pc)["state"] == "connected");
    assert!(!pc.wait_for_desktop(&host).contains(&"desktop_terminal".into()));
    pc.result(&host, "desktop_write_file", json!({"path": "a", "content": ""}));
    assert_eq!(json!([status(&pc)["pid"], status(&pc)["last_error"]]), json!([daemon, null]));
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_dropped_connection_kills_the_whole_tree_of_a_command() {
    let (host, pc, _) = running();
    let tree = Tree::start(&pc, &host, 30);

    host.relay().drop_connections();

    tree.wait_for_its_end();
    pc.wait_for_desktop(&host);
    pc.result(&host, "desktop_terminal", json!({"command": "true"}));
}

#[test]
fn a_revoked_token_ends_it_with_the_reason_and_costs_no_pairing() {
    let (host, pc, daemon) = running();
    let token = pc.token(&host);

    assert!(host.relay().revoke(&token));
    host.relay().drop_connections();

    wait_until("the daemon's end", || !is_running(daemon));
    assert_eq!(status(&pc)["state"], "stopped");
    pc.run(&["daemon", "status"]).exits(1).prints("relay rejected credentials");
    assert_eq!(pc.token(&host), token);
}

#[test]
fn it_follows_a_new_pairing() {
    let (host, pc, daemon) = running();
    pc.pair(&host);

    host.relay().drop_connections();

    wait_for_event(&pc, "reconnected");
    assert!(is_running(daemon));
}

#[test]
#[cfg(unix)] // It needs bash.
fn junk_is_ignored_and_any_command_with_an_id_gets_one_reply() {
    let (host, pc, _) = running();
    let relay = host.relay();
    let connections = relay.counters().connections;
    let command = |payload: &str| {
        format!(r#"{{"channel":"desktop","type":"desktop.command","id":"1","payload":{payload}}}"#)
    };

    relay.send_binary(&[0xff; 100]);
    for junk in ["", "{", "null", "[]", &"[".repeat(100_000), r#"{"channel":"x","type":"y"}"#, &command("7")]
    {
        relay.send_text(junk);
    }
    relay.send_text(&command(r#"{"request_id":"a","tool":"desktop_read_file","args":{"path":"\ud800"}}"#));
    relay.send_text(&command(r#"{"request_id":"b","tool":"desktop_bogus","args":{}}"#));
    relay.send_text(&command(r#"{"request_id":"c","tool":"desktop_terminal","args":7}"#));

    assert!(relay.wait_for(PATIENCE, |relay| relay.responses().len() >= 3));
    pc.result(&host, "desktop_terminal", json!({"command": "true"}));
    let mut failed: Vec<_> = relay.responses().into_iter().filter(|reply| reply["ok"] == false).collect();
    failed.sort_by_key(|reply| reply["request_id"].to_string());
    assert_eq!(failed.iter().map(|reply| &reply["request_id"]).collect::<Vec<_>>(), ["a", "b", "c"]);
    assert_eq!(relay.counters().connections, connections);
}

#[test]
fn restart_keeps_only_the_flags_that_close_something_and_a_new_start_keeps_none() {
    let host = Host::loopback(Relay::start().unwrap());
    let pc = Pc::paired(&host, "full-access");
    let tools = |words: &[&str]| pc.run(words).success().json()["advertised_tools"].clone();

    assert_eq!(tools(&["daemon", "start", "--json", "--no-tools", "--no-computer-use", "--no-voice"]), 0);
    assert_eq!(tools(&["daemon", "restart", "--json", "--experimental-computer-use"]), 0);
    assert_eq!(status(&pc)["flags"], json!(["--no-tools", "--experimental-computer-use", "--no-voice"]));
    assert_eq!(tools(&["daemon", "restart", "--json"]), 0);
    assert_eq!(status(&pc)["flags"], json!(["--no-tools", "--no-voice"]));

    pc.run(&["daemon", "stop"]).success();
    assert_ne!(tools(&["daemon", "restart", "--json"]), 0);
}

#[test]
fn restart_keeps_the_host_of_a_running_daemon_but_not_of_a_dead_one() {
    let (first, pc, _) = running();
    let second = Host::loopback(Relay::start().unwrap());
    pc.pair(&second);
    let restart = || pc.run(&["daemon", "restart", "--json"]).success().json()["url"].clone();

    pc.run(&["hosts", "select", second.url()]).success();
    assert_eq!(restart(), first.url());

    pc.run(&["hosts", "forget", first.url(), "--yes"]).success();
    wait_until("the daemon's end", || status(&pc)["alive"] == false);
    assert_eq!(restart(), second.url());
}
