//! The commands that ask the relay something, and `doctor`.

use serde_json::json;

use crate::harness::{Host, Pc, wait_until};

#[test]
fn devices_are_listed_and_revoked() {
    let host = Host::start();
    let (pc, other) = (Pc::paired(&host, "restricted"), Pc::paired(&host, "restricted"));
    let (own, others) = (pc.token(&host), other.token(&host));

    let listed = pc
        .run(&["devices"])
        .success()
        .prints(&format!("● {}", &own[..8]))
        .prints(&format!("○ {}", &others[..8]));
    assert!(!listed.stdout.contains(&own));
    pc.run(&["devices", "--reveal-tokens"]).success().prints(&own);

    for bad in [&[][..], &[""], &["../health"]] {
        pc.run(&[&["devices", "revoke"], bad].concat()).exits(2);
    }
    pc.run(&["devices", "revoke", "zzzzzzzz"]).exits(1).says("no device");
    assert_eq!(
        pc.run(&["devices", "revoke", &others[..8], "--json"]).success().json()["revoked_self"],
        false
    );
    pc.run(&["devices", "revoke", &own[..8]]).success().prints("That is this device");
    pc.run(&["devices"]).exits(1).says("pair");
}

#[test]
#[cfg(unix)] // It needs a Unix terminal.
fn shortening_your_own_pairing_asks_first_and_refusals_are_explained() {
    let host = Host::start();
    let (pc, other) = (Pc::paired(&host, "restricted"), Pc::paired(&host, "restricted"));
    let (own, others) = (pc.token(&host), other.token(&host));
    let extend = |token: &str, flags: &[&str]| pc.run(&[&["devices", "extend", &token[..8]], flags].concat());

    extend(&own, &["--ttl", "soon"]).exits(2);
    extend(&own, &["--ttl", "7d"]).exits(2).says("shortens").says("--yes");
    pc.terminal(&["devices", "extend", &own[..8]]).expect("Type yes").send("\r").exits(0);
    // This would be an extension, had either of those gone through.
    extend(&own, &["--ttl", "1209600", "--yes"]).success().prints("expires in 14d");
    pc.run(&["status"]).success().prints("expires  in 13d");

    extend(&own, &["--ttl", "90d"]).exits(1).says("operator approval").says("only shorten its own");
    extend(&others, &[]).exits(1).says("cannot modify another session");
}

#[test]
fn a_shortened_pairing_does_not_renew_itself() {
    let host = Host::start();
    let pc = Pc::paired(&host, "restricted");
    pc.run(&["devices", "extend", &pc.token(&host)[..8], "--ttl", "3", "--yes"]).success();

    wait_until("the pairing to end", || pc.run(&["devices"]).stderr.contains("expired or was revoked"));
}

#[test]
fn the_relay_reports_on_itself() {
    let host = Host::start();
    let pc = Pc::paired(&host, "restricted");

    pc.run(&["relay"]).success().prints(host.http("GET", "/health", "").1["version"].as_str().unwrap());
    pc.run(&["relay", "security"]).success().prints("trusts proxy headers");
    pc.run(&["relay", "context"]).success().prints("enabled");
    assert_eq!(pc.run(&["relay", "queue", "--json"]).success().json(), json!({"queued": 0, "messages": []}));
    assert_eq!(pc.run(&["relay", "queue", "--cancel", "a b&c", "--json"]).success().json()["cancelled"], 0);
    pc.run(&["voice"]).success().prints("text to speech");
}

#[test]
fn doctor_shows_the_live_daemon_and_no_part_of_a_token() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    assert_eq!(pc.run(&["doctor", "--json"]).success().json()["daemon_detected"], false);
    let pid = pc.start_daemon(&host);

    let report = pc
        .run(&["doctor", "--online"])
        .success()
        .prints(&format!("pid {pid}"))
        .prints("✓ sign-in")
        .prints("✓ tools");
    assert!(!report.stdout.contains(&pc.token(&host)[..8]));
}

#[test]
fn doctor_names_the_fix() {
    let host = Host::start();
    let pc = Pc::paired(&host, "restricted");
    pc.run(&["doctor", "--online"]).success().prints("⚠ tools").prints("hosts access");

    pc.run(&["devices", "revoke", &pc.token(&host)[..8]]).success();
    pc.run(&["doctor", "--online"])
        .exits(1)
        .prints("✓ route")
        .prints("✗ sign-in")
        .prints("hermes-relay pair");

    pc.write(pc.state("remote-sessions.json"), "{");
    pc.run(&["doctor"]).success().prints("✗ pairings");
}
