//! Every turn ends, and a slow agent or link is not taken for a gateway that has been silenced.

use hermes_relay_core::chat::TurnError;
use serde_json::json;

use crate::world::{World, config, seconds};

#[test]
fn a_silenced_gateway_ends_the_turn_and_the_next_gets_a_new_one() {
    let mut world = World::in_turn();
    world.gateway_works = false;
    world.advance(seconds(18));
    assert_eq!(world.endings(), [Err(TurnError::Stalled)]);

    world.submit("again");
    assert_eq!(world.messages("tui.attach").len(), 2);
    assert_eq!(world.dialled.len(), 1);
}

#[test]
fn an_agent_may_think_for_ten_minutes() {
    let mut world = World::in_turn();
    world.advance(seconds(599));
    assert_eq!(world.endings(), []);

    world.advance(seconds(1));
    assert_eq!(world.endings(), [Err(TurnError::TimedOut(seconds(600)))]);
}

#[test]
fn a_link_that_freezes_and_thaws_is_no_stall() {
    let mut world = World::in_turn();
    world.link_works = false;
    world.advance(seconds(20));

    // The relay gets the probe and the pings together, and its pongs overtake the gateway's answer.
    for ping in world.sent.clone().iter().filter(|sent| sent["type"] == "ping") {
        world.receive(
            &json!({ "channel": "system", "type": "pong", "id": ping["id"], "payload": {} }).to_string(),
        );
    }
    world.gateway_answers("terminal.resize", json!({}));
    world.link_works = true;
    world.advance(seconds(60));

    assert_eq!(world.endings(), []);
}

#[test]
fn a_gateway_that_never_starts_or_that_dies_ends_the_turn() {
    let mut world = World::online(config());
    world.submit("hello");
    world.advance(seconds(60));
    world.submit("hello");
    world.relay_sends("tui", "tui.error", json!({ "message": "failed to spawn" }));

    assert_eq!(
        world.endings(),
        [Err(TurnError::TimedOut(seconds(60))), Err(TurnError::Gateway("failed to spawn".into()))]
    );
    assert!(world.client.is_online());
}
