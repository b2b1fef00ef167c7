//! Relay addresses, pins and codes, as people type them.

use hermes_relay_core::host::{Pin, RelayUrl};
use hermes_relay_core::secret::PairingCode;

fn url(text: &str) -> RelayUrl {
    text.parse().expect("the URL is valid")
}

#[test]
fn the_socket_is_at_ws_under_the_base_path() {
    for (typed, socket) in [
        ("ws://relay.test:8767", "ws://relay.test:8767/ws"),
        (" WS://relay.test:8767/ws/ ", "ws://relay.test:8767/ws"),
        ("wss://relay.test/relay/health", "wss://relay.test/relay/ws"),
        ("wss://relay.test/news", "wss://relay.test/news/ws"),
        ("ws://[::1]:8767", "ws://[::1]:8767/ws"),
    ] {
        assert_eq!(url(typed).socket_url(), socket);
    }
    assert_eq!((url("wss://[::1]").host(), url("wss://[::1]").port()), ("::1", 443));
}

#[test]
fn every_spelling_of_a_host_has_one_id() {
    assert_eq!(url("WSS://Relay.Test:443/").id(), url("wss://relay.test").id());
    assert_ne!(url("ws://relay.test:443").id(), url("wss://relay.test").id());
}

#[test]
fn pairing_adds_the_usual_port_only_where_none_was_typed() {
    let port = |typed| RelayUrl::for_pairing(typed).unwrap().port();

    assert_eq!(["ws://relay.test", "ws://[::1]/base", "ws://relay.test:9"].map(port), [8767, 8767, 9]);
    assert_eq!(["ws://relay.test:80", "ws://[::1]:80/base", "wss://relay.test"].map(port), [80, 80, 443]);
}

#[test]
fn an_address_that_is_not_what_it_seems_is_refused_without_being_repeated() {
    for typed in [
        "relay.test",
        "https://relay.test",
        "ws://",
        "ws://sam:hunter2@relay.test",
        "ws://relay.test/?token=hunter2",
        "ws://relay.test/#hunter2",
        "ws://relay.test/a/../b",
        "ws://relay.test/a%2Fb",
        "ws://relay.test\\@other.test",
        "ws://relay\n.test",
        "ws://relay.test:99999",
    ] {
        let error = typed.parse::<RelayUrl>().expect_err(typed).to_string();
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_pin_reads_back_as_it_was_written() {
    let pin = Pin::of(b"key");

    assert_eq!(pin.to_string().parse(), Ok(pin));
    assert!("sha256/c2hvcnQ=".parse::<Pin>().is_err());
}

#[test]
fn a_code_is_six_letters_or_digits_in_any_dress() {
    assert_eq!(PairingCode::parse(" ab c-123\n").unwrap().expose(), "ABC123");
    assert!(["ABC12", "ABC1234", "ÄBC12", "ABC12!"].iter().all(|typed| PairingCode::parse(typed).is_err()));
}
