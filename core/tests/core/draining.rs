//! Closing the socket after the last call has ended.

use hermes_relay_core::access::Preset;
use hermes_relay_core::connection::Failure;
use serde_json::{Value, json};

use crate::world::{World, seconds};

/// A client that has just sent its last result to a busy relay, and wants to close.
fn drained() -> World {
    let mut world = World::serving(Preset::FullAccess);
    world.agent_runs("make");
    world.steer(|router, _| router.set_accepting(false));
    world.link_works = false;
    world.finish(Ok(Value::Null));
    world.act(|client, now, _| client.close(now));
    assert_eq!(world.closed, []);
    world
}

#[test]
fn the_socket_stays_open_until_the_relay_has_taken_the_last_result() {
    let mut world = drained();
    let [.., result, ping] = &world.sent.clone()[..] else { panic!("{:?}", world.sent) };
    assert_eq!([&result["type"], &ping["type"]], ["desktop.response", "ping"]);
    let pong =
        |id: &Value| json!({ "channel": "system", "type": "pong", "id": id, "payload": {} }).to_string();

    world.receive(&pong(&json!("an earlier ping")));
    let late = world.agent_runs("make test");
    assert!(world.error(&late).contains("repeat the call"));
    assert_eq!(world.closed, []);

    world.receive(&pong(&ping["id"]));
    assert_eq!(world.closed, world.dialled);
}

#[test]
fn silence_or_a_second_close_ends_the_wait() {
    let mut world = drained();
    world.advance(seconds(2));
    assert_eq!(world.closed, world.dialled);

    let mut world = drained();
    world.act(|client, now, _| client.close(now));
    assert_eq!(world.closed, world.dialled);
}

#[test]
fn a_link_that_is_lost_meanwhile_is_not_dialled_again() {
    let mut world = drained();
    world.fail(Failure::Lost("reset".into()));
    world.advance(seconds(60));
    assert_eq!(world.dialled.len(), 1);
}
