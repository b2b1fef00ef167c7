//! Invites, and a host with several routes.

use std::net::TcpListener;

use hermes_relay_loopback::Relay;
use serde_json::{Value, json};

use crate::harness::{Cable, Host, Pc, Wiring, wait_until};

const API_KEY: &str = "api-key-of-the-host";

/// What the QR code of `hermes pair` would hold.
pub(crate) fn invite(host: &Host, endpoints: &[Value]) -> String {
    let relay = json!({"url": host.url(), "code": host.new_code()});
    let invite =
        json!({"hermes": 3, "host": "127.0.0.1", "key": API_KEY, "relay": relay, "endpoints": endpoints});
    invite.to_string()
}

pub(crate) fn direct(role: &str, priority: u32, url: &str) -> Value {
    json!({"role": role, "priority": priority, "relay": {"url": url}})
}

pub(crate) fn record(pc: &Pc) -> Value {
    let sessions = pc.read_json(pc.state("remote-sessions.json"))["sessions"].take();
    let [record] = &sessions.as_object().unwrap().values().collect::<Vec<_>>()[..] else {
        panic!("{sessions}")
    };
    Value::clone(record)
}

fn cables<const N: usize>(host: &Host, wirings: [Wiring; N]) -> ([Cable; N], Vec<Value>) {
    let cables = wirings.map(|wiring| Cable::to(host.relay().address(), wiring));
    let endpoints =
        (0..).zip(&cables).map(|(priority, cable)| direct("lan", priority, &cable.url())).collect();
    (cables, endpoints)
}

fn host() -> Host {
    Host::loopback(Relay::start().unwrap())
}

#[test]
#[cfg(unix)] // It needs bash.
fn an_invite_is_taken_from_wherever_it_is_given_and_its_api_key_is_never_stored() {
    let (host, mut pc) = (host(), Pc::new());

    pc.run(&["pair", &invite(&host, &[])]).success().prints("Paired");
    pc.run(&["pair", "--pair-qr", &invite(&host, &[])]).success();
    pc.pipe(
        format!("\u{feff}Scan or paste:\r\n  {}\r\nIt lasts ten minutes.\r\n", invite(&host, &[])),
        &["pair", "-"],
    )
    .success();
    pc.pipe(invite(&host, &[]), &["--pair-qr", "-", "hello"]).success().prints("You said: hello\n");
    pc.set("HERMES_RELAY_PAIR_QR", invite(&host, &[])).run(&["pair"]).success();

    pc.bash(&format!("grep -r {API_KEY} ~")).exits(1);
}

#[test]
fn an_invite_with_only_dashboard_routes_says_what_to_ask_for() {
    let url = "wss://127.0.0.1:1/api/plugins/hermes-relay/transport";
    let invite =
        json!({"hermes": 3, "relay": {"url": url, "code": "ABC123"}, "endpoints": [direct("https", 0, url)]});

    Pc::new().run(&["pair", &invite.to_string()]).exits(1).says("--legacy-direct-relay");
    Pc::new().run(&["pair", "ABC123", "--remote", url]).exits(1).says("--legacy-direct-relay");
}

#[test]
fn dead_routes_are_shown_and_passed_over_for_the_first_that_answers() {
    let (host, pc) = (host(), Pc::new());
    let (cables, endpoints) = cables(&host, [Wiring::Silent, Wiring::Cut, Wiring::Through, Wiring::Through]);

    pc.run(&["pair", &invite(&host, &endpoints)])
        .success()
        .says(&format!("✗ LAN {}: no answer in 4 s", cables[0].url()))
        .says(&format!("✓ LAN {}", cables[3].url()))
        .prints(&format!("Route   LAN {}", cables[2].url()));

    assert!(!cables[3].heard().contains("/ws"));
    cables[0].set(Wiring::Cut);
    let test = pc.run(&["hosts", "test", "--json"]).success().json();
    let reachable: Vec<_> =
        test["routes"].as_array().unwrap().iter().map(|route| &route["reachable"]).collect();
    assert_eq!(reachable, [false, false, true, true]);
    assert_eq!(test["best"]["url"], cables[2].url());
    cables.iter().for_each(|cable| cable.set(Wiring::Cut));
    pc.run(&["hosts", "test"]).exits(1);
    pc.run(&["hello"]).exits(1).says("no route works").says("hosts test");
}

#[test]
fn an_ipv6_route_works() {
    let (host, pc) = (host(), Pc::new());
    let cable =
        Cable::between(TcpListener::bind("[::1]:0").unwrap(), host.relay().address(), Wiring::Through);

    pc.run(&["pair", &invite(&host, &[direct("lan", 0, &cable.url())])]).success().prints("[::1]");

    pc.run(&["hosts", "test"]).success();
    pc.run(&["hello"]).success().prints("You said: hello");
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_daemon_leaves_a_half_open_route_and_serves_once_the_relay_drops_the_dead_socket() {
    let (host, pc) = (host(), Pc::new());
    let (cables, endpoints) = cables(&host, [Wiring::Through, Wiring::Through]);
    pc.run(&["pair", &invite(&host, &endpoints)]).success();
    pc.run(&["hosts", "access", "full-access", "--yes"]).success();
    pc.run(&["daemon", "start"]).success();
    pc.wait_for_desktop(&host);

    cables[0].set(Wiring::Silent);

    wait_until("a second socket beside the dead one", || host.desktops(&pc.device()).len() == 2);
    assert!(pc.refusal(&host, "desktop_terminal", json!({"command": "true"})).contains("mbiguous"));
    pc.wait_for_desktop(&host);
    pc.result(&host, "desktop_terminal", json!({"command": "true"}));
    let mut status = pc.run(&["daemon", "status", "--json"]).success().json();
    let moved = ["url", "configured_url", "active_route"].map(|key| status[key].take());
    assert_eq!(moved, [cables[1].url(), cables[0].url(), "lan".into()]);
}

#[test]
fn a_revoked_daemon_stops_though_its_socket_stays_open() {
    let host = host();
    let pc = Pc::paired(&host, "full-access");
    pc.start_daemon(&host);

    assert!(host.relay().revoke(&pc.token(&host)));

    pc.wait_for_no_desktop(&host);
    wait_until("the daemon's end", || pc.read_json(pc.state("daemon-status.json"))["state"] == "stopped");
    assert_eq!(refresh_tokens(&pc), json!({}));
}

#[test]
fn an_expired_pairing_is_renewed_once_however_many_processes_find_it_so() {
    let (host, pc) = (host(), Pc::new());
    pc.pair(&host);
    let (token, refresh) = (pc.token(&host), refresh_tokens(&pc));
    assert!(host.relay().expire(&token));

    let chats = [(); 3].map(|()| pc.spawn(&["hello", "--no-tools"]));

    chats.into_iter().for_each(|chat| _ = chat.finish().success().prints("You said: hello"));
    assert_ne!((pc.token(&host), refresh_tokens(&pc)), (token, refresh));
    assert_eq!(host.http("GET", "/sessions", "").1["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn a_crash_between_the_two_writes_of_a_renewal_costs_only_another() {
    let (host, pc) = (host(), Pc::new());
    pc.pair(&host);
    let before = pc.read(pc.state("remote-sessions.json"));
    assert!(host.relay().expire(&pc.token(&host)));
    pc.run(&["hello"]).success();

    pc.write(pc.state("remote-sessions.json"), before);

    pc.run(&["hello"]).success();
}

#[test]
fn an_http_command_renews_the_pairing_too() {
    let (host, pc) = (host(), Pc::new());
    pc.pair(&host);

    assert!(host.relay().expire(&pc.token(&host)));

    pc.run(&["devices"]).success().prints("this device");
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_daemon_outlives_its_session() {
    let host = host();
    let pc = Pc::paired(&host, "full-access");
    let token = pc.token(&host);
    pc.start_daemon(&host);

    assert!(host.relay().expire(&token));

    wait_until("a new token", || pc.token(&host) != token);

    pc.wait_for_desktop(&host);
    pc.result(&host, "desktop_terminal", json!({"command": "true"}));
}

#[test]
fn a_pairing_with_a_lifetime_is_never_renewed() {
    let (host, pc) = (host(), Pc::new());
    let pair = |ttl| pc.run(&["pair", &host.new_code(), "--remote", host.url(), "--ttl", ttl]);
    let ends_for_good = || {
        // This login is offered the refresh token again.
        pc.run(&["hello"]).success();
        assert!(host.relay().expire(&pc.token(&host)));
        pc.run(&["hello"]).exits(1).says("expired");
    };

    pair("0").exits(2);
    pair("7d").success().prints("Expires in 7d");
    let relays = host.http("GET", "/sessions", "").1["sessions"][0]["expires_at"].take();
    assert_eq!(record(&pc)["ttl_expires_at"], relays);
    ends_for_good();

    pair("90d").success().prints("Expires in 29d").says("hermes pair --ttl");
    ends_for_good();

    pc.pair(&host);
    assert!(host.relay().expire(&pc.token(&host)));
    pc.run(&["hello"]).success();
}

#[test]
fn a_pairing_that_is_forgotten_or_deleted_takes_its_refresh_token_along() {
    let host = host();
    let pc = Pc::paired(&host, "full-access");
    pc.run(&["hosts", "forget", host.url(), "--yes"]).success();
    assert_eq!(refresh_tokens(&pc), json!({}));
    pc.pair(&host);
    pc.start_daemon(&host);
    assert_ne!(refresh_tokens(&pc), json!({}));

    pc.write(pc.state("remote-sessions.json"), r#"{"version": 1, "sessions": {}}"#);

    pc.wait_for_no_desktop(&host);
    assert_eq!(refresh_tokens(&pc), json!({}));
}

fn refresh_tokens(pc: &Pc) -> Value {
    pc.read_json(pc.state("relay-client/refresh-tokens.json"))["hosts"].take()
}
