//! Secure Link, and Reach through a broker.

use hermes_relay_loopback::{Broker, Relay, SecureLink};
use serde_json::{Value, json};

use crate::harness::{Cable, Host, Pc, Wiring, call_prompt, wait_until};
#[cfg(unix)]
use crate::repl_loopback::{repl, say};
use crate::routes_loopback::{direct, invite, record};

fn secure_host(name: &str) -> (Host, SecureLink) {
    let relay = Relay::start().unwrap();
    let link = relay.secure_link(name).unwrap();
    (Host::loopback(relay), link)
}

/// The PC knows the host's Secure Link only by a port where nothing listens.
fn behind_a_broker() -> (Host, SecureLink, Broker, Pc, Value) {
    let ((host, link), mut pc) = (secure_host("localhost"), Pc::new());
    let broker = link.broker().unwrap();
    let roots = pc.write("ca.pem", &broker.ca_pem);
    pc.set("NODE_EXTRA_CA_CERTS", roots);
    let reach = broker.candidate(&json!({"url": "https://localhost:1", "pin_sha256": link.pin()}));
    (host, link, broker, pc, reach)
}

#[test]
fn its_certificate_is_trusted_through_the_pin_by_name_or_by_address() {
    for name in ["localhost", "127.0.0.1"] {
        let ((host, link), pc) = (secure_host(name), Pc::new());

        pc.run(&["pair", &invite(&host, &[link.candidate(0)])]).success().prints("Hermes Secure Link");

        pc.run(&["hello"]).success().prints("You said: hello");
    }
}

#[test]
fn the_right_key_under_another_name_gets_no_code() {
    let ((host, link), pc) = (secure_host("localhost"), Pc::new());
    let candidate = link.candidate(0).to_string().replace("localhost", "127.0.0.1").parse().unwrap();

    pc.run(&["pair", &invite(&host, &[candidate])]).exits(1).says("not trusted");

    assert_eq!(host.relay().counters().connections, 0);
}

#[test]
fn it_goes_before_a_plain_route_unless_the_user_prefers_direct() {
    let ((host, link), pc) = (secure_host("127.0.0.1"), Pc::new());
    let endpoints = [direct("lan", 0, host.url()), link.candidate(1)];

    pc.run(&["pair", &invite(&host, &endpoints)]).success().prints("Route   Hermes Secure Link");
    pc.run(&["pair", &invite(&host, &endpoints), "--prefer-direct"]).success().prints("Route   LAN");

    assert_eq!(record(&pc)["prefer_secure_routes"], false);
}

#[test]
fn a_lifetime_that_the_relay_could_not_be_told_is_not_claimed() {
    let ((host, link), pc) = (secure_host("127.0.0.1"), Pc::new());

    pc.run(&["pair", &invite(&host, &[link.candidate(0)]), "--ttl", "1d"]).exits(1).says("devices extend");

    pc.run(&["hello"]).success();
}

#[test]
#[cfg(unix)] // It needs a Unix terminal.
fn a_changed_key_gets_no_credential_until_it_is_repinned() {
    let ((host, mut link), pc) = (secure_host("127.0.0.1"), Pc::new());
    pc.run(&["pair", &invite(&host, &[link.candidate(0)])]).success();
    let (old, connections) = (link.pin().to_owned(), host.relay().counters().connections);

    link.replace_key().unwrap();

    pc.run(&["hello"]).exits(1).says(&old).says(link.pin()).says("hosts repin");
    pc.run(&["hosts", "repin"]).exits(2).says(&old).says(link.pin());
    pc.terminal(&["hosts", "repin"]).expect("Type yes").send("\r").exits(1);
    assert_eq!(host.relay().counters().connections, connections);
    pc.terminal(&["hosts", "repin"]).expect(link.pin()).expect("Type yes").send("yes\r").exits(0);
    pc.run(&["hello"]).success();
}

#[test]
fn reach_trades_its_bootstrap_token_and_carries_a_large_reply() {
    let (host, _link, broker, pc, reach) = behind_a_broker();
    pc.run(&["pair", &invite(&host, &[reach])]).success().says("experimental");
    assert_eq!(record(&pc)["route_candidates"][0]["broker"]["token"], broker.route_token().unwrap());
    pc.run(&["hosts", "access", "full-access", "--yes"]).success();
    let content = "0123456789abcde\n".repeat(150_000);
    pc.write("large.txt", &content);

    pc.run(&["daemon", "start"]).success();

    pc.wait_for_desktop(&host);
    let read =
        pc.result(&host, "desktop_read_file", json!({"path": "large.txt", "max_bytes": content.len()}));
    assert!(read.to_string().len() > content.len());
    pc.run(&["hello"]).success().prints("You said: hello");
    assert_eq!(broker.streams(), 1);
}

#[test]
fn a_rotated_route_credential_is_stored() {
    let (host, _link, broker, pc, reach) = behind_a_broker();
    pc.run(&["pair", &invite(&host, &[reach])]).success();
    let first = broker.route_token();

    broker.rotate();

    for _ in 0..2 {
        wait_until("the broker to be free", || broker.streams() == 0);
        pc.run(&["sessions"]).success();
    }
    assert_ne!(broker.route_token(), first);
}

#[test]
fn reach_is_last_whatever_its_priority_and_is_dropped_without_a_lasting_credential() {
    let (host, _link, _broker, pc, reach) = behind_a_broker();

    pc.run(&["pair", &invite(&host, &[reach, direct("lan", 9, host.url())])]).success().prints("Route   LAN");

    assert_eq!(record(&pc)["route_candidates"].as_array().unwrap().len(), 1);
}

#[test]
fn a_wrong_key_behind_the_broker_gets_no_code_and_leads_to_no_plain_route() {
    let (host, mut link, _broker, pc, reach) = behind_a_broker();
    let lan = Cable::to(host.relay().address(), Wiring::Silent);
    link.replace_key().unwrap();

    pc.run(&["pair", &invite(&host, &[reach, direct("lan", 9, &lan.url())])])
        .exits(1)
        .says("key has changed");

    assert_eq!(host.relay().counters().connections, 0);
    assert!(!lan.heard().contains("/ws"));
}

pub(crate) fn paired_over_reach() -> (Host, SecureLink, Broker, Pc) {
    let (host, link, broker, pc, reach) = behind_a_broker();
    pc.run(&["pair", &invite(&host, &[reach]), "--auto-grant-tools"]).success();
    pc.run(&["hosts", "access", "full-access", "--yes"]).success();
    wait_until("the broker to be free", || broker.streams() == 0);
    (host, link, broker, pc)
}

#[test]
#[cfg(unix)] // It needs a Unix terminal.
fn over_reach_a_chat_a_shell_and_the_tools_share_one_socket_and_outlive_its_owner() {
    let (_host, _link, broker, pc) = paired_over_reach();
    let mut owner = repl(&pc);
    let mut shell = pc.terminal(&["--raw"]);
    shell.expect("$ ").send("before").expect("before");
    say(&mut owner, &call_prompt("desktop_terminal", json!({ "command": "touch ran" })), "Tool said");
    assert!(pc.exists("ran"));
    assert_eq!(broker.streams(), 1);
    pc.run(&["hello"]).exits(1).says("one chat and one shell at a time");

    owner.send("\x04").exits(0);

    shell.expect("Reconnecting").expect("$ ").send("after").expect("after");
    pc.run(&["hello"]).success().prints("You said: hello");
    shell.send("\x01.").exits(0);
}

#[test]
fn over_reach_a_gateway_that_was_started_without_tools_is_not_kept_warm() {
    let (host, _link, _broker, pc) = paired_over_reach();
    pc.run(&["daemon", "start"]).success();

    pc.run(&["--no-tools", "alone"]).success();

    wait_until("a gateway with the tools", || host.relay().counters().gateways == 3);
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_chat_with_a_socket_of_its_own_moves_to_the_services_when_only_reach_is_left() {
    let (host, link, broker, pc, reach) = behind_a_broker();
    let mut near = link.candidate(0);
    let port = near["proxy"]["url"].as_str().unwrap().rsplit(':').next().unwrap();
    let cable = Cable::to(format!("127.0.0.1:{port}").parse().unwrap(), Wiring::Through);
    near["proxy"]["url"] = cable.url().replace("ws://127.0.0.1", "https://localhost").into();
    pc.run(&["pair", &invite(&host, &[near, reach]), "--auto-grant-tools"]).success();
    pc.run(&["hosts", "access", "full-access", "--yes"]).success();
    let mut user = repl(&pc);
    say(&mut user, "one", "You said: one");
    assert_eq!(broker.streams(), 0);

    cable.set(Wiring::Cut);

    user.expect("You: one");
    say(&mut user, &call_prompt("desktop_terminal", json!({ "command": "touch ran" })), "Tool said");
    assert!(pc.exists("ran"));
}
