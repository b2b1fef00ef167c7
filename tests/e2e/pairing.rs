//! `pair`, and the file that holds what it earns.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::{Host, Pc, wait_until};

const SESSIONS: &str = "remote-sessions.json";

#[test]
fn a_code_earns_a_private_token_and_a_host_that_must_ask() {
    let (host, pc) = (Host::start(), Pc::new());
    let typed = host.new_code().to_lowercase();

    let paired = pc.run(&["pair", &typed, "--remote", host.url()]).success().prints("✓ Paired.");

    assert!(!format!("{paired:?}").contains(&pc.token(&host)));
    #[cfg(unix)]
    assert_eq!(fs::metadata(pc.state(SESSIONS)).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(pc.run(&["hosts", "--json"]).json()["hosts"][0]["access_mode"], "ask_every_time");
}

#[test]
fn a_used_code_fails_and_costs_no_pairing() {
    let (host, pc) = (Host::start(), Pc::new());
    let pair = ["pair", &host.new_code(), "--remote", host.url()];
    pc.run(&pair).success();
    let before = pc.read(pc.state(SESSIONS));

    pc.run(&pair).exits(1).says("relay rejected credentials").says("A code works once");

    assert_eq!(pc.read(pc.state(SESSIONS)), before);
}

#[test]
fn a_malformed_code_or_address_fails_like_a_refused_one() {
    let (host, pc) = (Host::start(), Pc::new());
    pc.run(&["pair", "ABC", "--remote", host.url()]).exits(1).says("six letters or digits");
    pc.run(&["pair", "ABC123", "--remote", "ftp://127.0.0.1"]).exits(1);
    pc.run(&["pair", "--remote", host.url()]).exits(1);
    assert!(!pc.exists(pc.state(SESSIONS)));
}

#[test]
#[cfg(unix)] // It needs a Unix terminal.
fn a_terminal_is_asked_for_the_address_and_the_code() {
    let (host, pc) = (Host::start(), Pc::new());
    let mut pair = pc.terminal(&["pair"]);
    pair.expect("Relay URL").expect(": ").send(format!("{}\r", host.url()));
    pair.expect("Pairing code").expect("): ").send("no\r").expect("six letters or digits");
    pair.expect("Pairing code").expect("): ").send(format!("{}\r", host.new_code()));
    pair.expect("Paired.").exits(0);
}

#[test]
fn a_damaged_file_is_named_and_kept_and_the_code_is_not_spent() {
    let (host, pc) = (Host::start(), Pc::new());
    let pair = ["pair", &host.new_code(), "--remote", host.url()];
    let path = pc.write(pc.state(SESSIONS), r#"{"sessions": {"#);

    for command in [&pair[..], &["status"], &["hosts"], &["hello"], &["daemon", "start"]] {
        pc.run(command).exits(1).says(SESSIONS).says("damaged");
    }
    assert_eq!(pc.read(&path), r#"{"sessions": {"#);

    fs::remove_file(path).unwrap();
    pc.run(&pair).success();
}

#[test]
fn files_with_a_byte_order_mark_and_crlf_read_like_clean_ones() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    let shown =
        || [["status", "--json"], ["hosts", "--json"]].map(|command| pc.run(&command).success().json());
    let (before, device) = (shown(), pc.device());

    for path in [SESSIONS, "desktop-host-access.json", "desktop-device-id"].map(|name| pc.state(name)) {
        pc.write(&path, format!("\u{feff}{}", pc.read(&path).replace('\n', "\r\n")));
    }

    assert_eq!(shown(), before);
    pc.run(&["daemon", "start"]).success();
    wait_until("the same device", || host.desktops(&device).len() == 1);
}

#[test]
fn pairing_again_keeps_the_policy_and_unknown_keys() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    let (mut file, old) = (pc.read_json(pc.state(SESSIONS)), pc.token(&host));
    file["theirs"] = json!(1);
    file["sessions"][host.url()]["theirs"] = json!(2);
    pc.write(pc.state(SESSIONS), file.to_string());

    pc.pair(&host).prints("Standard");

    let file = pc.read_json(pc.state(SESSIONS));
    assert_eq!((&file["theirs"], &file["sessions"][host.url()]["theirs"]), (&json!(1), &json!(2)));
    assert_ne!(pc.token(&host), old);
}

#[test]
fn a_rejected_token_says_how_to_pair_again_and_deletes_nothing() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    let stale = pc.read(pc.state(SESSIONS)).replace(&pc.token(&host), "a-token-that-nobody-issued");
    pc.write(pc.state(SESSIONS), &stale);

    pc.run(&["hello"]).exits(1).says("relay rejected credentials").says("hermes-relay pair");
    pc.run(&["daemon", "start"]).exits(1).says("relay rejected credentials");

    assert_eq!(pc.read(pc.state(SESSIONS)), stale);
    assert!(pc.log("daemon.log").iter().any(|line| line["event"] == "auth_failed"));
}

#[test]
fn pairing_again_with_no_code_asks_for_one() {
    let host = Host::start();

    Pc::paired(&host, "restricted").run(&["pair"]).exits(1).says("give a code or an invite");
}
