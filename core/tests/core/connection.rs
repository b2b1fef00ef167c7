//! Dialling, trust, credentials and backoff.

use hermes_relay_core::Config;
use hermes_relay_core::connection::{AUTH_TIMEOUT, ConnectionEvent, Failure, Retry};
use hermes_relay_core::host::{Pin, Route};
use hermes_relay_core::secret::{Credential, PairingCode, SessionToken};
use serde_json::json;

use crate::world::{World, config, seconds};

fn refused() -> Failure {
    Failure::Unreachable("refused".into())
}

fn with_retry(retry: Retry) -> Config {
    let mut config = config();
    config.target.retry = retry;
    config
}

fn over_tls(pin: Option<Pin>) -> World {
    let mut config = config();
    config.target.route = Route {
        pin,
        .."wss://relay.test".parse::<hermes_relay_core::host::RelayUrl>().expect("the URL is valid").into()
    };
    World::new(config)
}

fn prove(world: &mut World, key: &[u8]) {
    world.act(|client, now, socket| client.handle_opened(now, socket, Some(Pin::of(key))));
}

#[test]
fn backoff_doubles_up_to_thirty_seconds_and_starts_over_after_a_connection() {
    let mut world = World::new(config());

    for ceiling in [1, 2, 4, 8, 16, 30, 30].map(seconds) {
        world.fail(refused());
        let Some(&ConnectionEvent::Retrying { delay, .. }) = world.connection.last() else {
            panic!("it gave up")
        };
        assert!((ceiling * 3 / 4..=ceiling).contains(&delay), "{delay:?} for {ceiling:?}");
        world.advance(delay);
    }
    assert_eq!(world.dialled.len(), 8);

    world.accept();
    world.reconnect();
    assert!(world.client.is_online());
}

#[test]
fn only_a_client_that_has_connected_retries_when_that_is_the_rule() {
    let mut fresh = World::new(with_retry(Retry::OnceConnected));
    fresh.fail(refused());
    assert_eq!(fresh.failure(), Some(&refused()));

    let mut established = World::online(with_retry(Retry::OnceConnected));
    established.reconnect();
    assert!(established.client.is_online());
}

#[test]
fn a_relay_that_never_answers_the_auth_times_out() {
    let mut world = World::new(with_retry(Retry::Never));
    world.open();
    world.advance(AUTH_TIMEOUT);

    assert_eq!(world.failure(), Some(&Failure::TimedOut(AUTH_TIMEOUT)));
    assert_eq!(world.closed, world.dialled);
}

#[test]
fn after_a_change_of_network_a_sign_in_that_falls_silent_is_soon_tried_again() {
    let mut world = World::new(config());
    world.act(|client, now, _| client.handle_network_change(now));
    world.open();
    let dialled = world.dialled.len();

    world.advance(seconds(5));

    assert_eq!(world.dialled.len(), dialled + 1);
}

#[test]
fn impatience_shortens_a_backoff_but_not_a_block() {
    let mut world = World::new(config());
    world.fail(refused());
    assert!(world.act(|client, now, _| client.retry_now(now)));

    world.fail(Failure::RateLimited);
    assert!(!world.act(|client, now, _| client.retry_now(now)));
    world.advance(seconds(299));
    assert_eq!(world.dialled.len(), 2);
}

#[test]
fn only_one_reason_rejects_a_token() {
    let mut world = World::new(config());
    world.open();
    world.relay_sends("system", "auth.fail", json!({ "reason": "Authentication timeout" }));
    world.advance(seconds(1));
    world.open();
    world.relay_sends("system", "auth.fail", json!({ "reason": "Invalid pairing code or session token" }));
    world.advance(seconds(3600));

    assert_eq!(world.dialled.len(), 2);
    assert!(matches!(world.failure(), Some(Failure::Rejected(_))));
}

#[test]
fn a_code_survives_a_failed_dial_but_is_never_sent_twice() {
    let mut config = config();
    config.target.credential = Credential::Code(PairingCode::parse("abc-123").unwrap());
    let mut world = World::new(config);
    world.fail(refused());
    world.advance(seconds(1));
    world.open();
    world.fail(Failure::Lost("reset".into()));
    world.advance(seconds(3600));

    assert_eq!(world.dialled.len(), 2);
    assert_eq!(
        world.messages("auth").iter().map(|auth| &auth["pairing_code"]).collect::<Vec<_>>(),
        ["ABC123"]
    );
}

#[test]
fn no_token_goes_to_a_server_with_the_wrong_key_or_none() {
    let mut world = over_tls(Some(Pin::of(b"relay")));
    world.open();
    world.advance(seconds(1));
    prove(&mut world, b"impostor");

    assert!(world.sent.is_empty());
    assert!(matches!(world.failure(), Some(Failure::KeyChanged { .. })));
}

#[test]
fn the_first_key_that_is_trusted_is_the_only_one_from_then_on() {
    let mut world = over_tls(None);
    prove(&mut world, b"relay");
    world.relay_sends("system", "auth.ok", json!({ "session_token": "token" }));
    world.fail(refused());
    world.advance(seconds(1));
    prove(&mut world, b"impostor");

    assert_eq!(world.messages("auth").len(), 1);
    assert_eq!(
        world.failure(),
        Some(&Failure::KeyChanged { pinned: Pin::of(b"relay"), found: Pin::of(b"impostor") })
    );
}

#[test]
fn a_new_pairing_waits_for_the_next_dial_whatever_becomes_of_this_one() {
    let verdicts = [
        ("auth.ok", json!({ "session_token": "token" })),
        ("auth.fail", json!({ "reason": "Invalid pairing code or session token" })),
    ];
    for (verdict, payload) in verdicts {
        let mut world = World::new(config());
        world.client.set_pairing(vec![config().target.route], SessionToken::new("newer"));
        world.open();
        world.relay_sends("system", verdict, payload);
        world.reconnect();

        let tokens: Vec<_> = world.messages("auth").iter().map(|auth| &auth["session_token"]).collect();
        assert_eq!(tokens, ["token", "newer"], "after {verdict}");
    }
}

#[test]
fn a_quiet_link_is_kept_and_a_dead_one_is_noticed_in_25_seconds() {
    let mut world = World::online(with_retry(Retry::Never));
    world.advance(seconds(600));
    assert_eq!(world.messages("ping").len(), 40);

    world.link_works = false;
    world.advance(seconds(24));
    assert!(world.client.is_online());
    world.advance(seconds(1));
    assert_eq!(world.failure(), Some(&Failure::Silent));
}

#[test]
fn a_large_message_on_a_slow_link_is_not_silence() {
    let mut world = World::online(config());
    world.link_works = false;
    for _ in 0..10 {
        world.advance(seconds(10));
        world.act(|client, now, socket| client.handle_alive(now, socket));
    }

    assert!(world.client.is_online());
}

#[test]
fn late_news_of_an_old_socket_leaves_the_new_one_alone() {
    let mut world = World::online(config());
    let old = world.socket();
    world.reconnect();
    world.act(|client, now, _| client.handle_closed(now, old, refused()));

    assert!(world.client.is_online());
}

#[test]
fn closing_does_not_wait_for_a_relay_that_has_gone() {
    let mut world = World::online(config());
    world.act(|client, now, _| client.close(now));
    world.advance(seconds(2));

    assert!(matches!(world.connection.last(), Some(ConnectionEvent::Stopped(None))));
    assert_eq!(world.client.poll_timeout(), None);
}
