//! A laptop that sleeps: the wall clock jumps, and the monotonic one does not.

use std::time::Duration;

use hermes_relay_core::access::Preset;
use hermes_relay_core::grants::Answer;

use crate::world::{World, config, seconds};

#[test]
fn the_link_is_checked_at_once_after_sleep() {
    let mut world = World::online(config());
    world.link_works = false;
    world.sleep(seconds(3600));
    world.wake();
    assert_eq!(world.messages("ping").len(), 1);

    world.advance(seconds(4));
    assert!(!world.client.is_online());
}

#[test]
fn a_call_that_waited_in_the_socket_during_sleep_is_not_run() {
    let mut world = World::serving(Preset::FullAccess);
    world.link_works = false;
    world.sleep(seconds(40));
    let call = world.agent_runs("make deploy");

    assert!(world.permits.is_empty());
    assert!(world.error(&call).starts_with("aborted: this computer slept, or its clock jumped"));
}

#[test]
fn calls_run_again_once_the_link_has_answered() {
    let mut world = World::serving(Preset::FullAccess);
    world.sleep(seconds(40));
    world.wake();
    world.agent_runs("make");

    assert_eq!(world.permits.len(), 1);
}

#[test]
fn even_a_short_sleep_counts_against_a_calls_deadline() {
    let mut world = World::serving(Preset::FullAccess);
    let relay_gives_up = world.now.wall + seconds(30);
    world.sleep(Duration::from_millis(1800));
    world.agent_runs("make");

    assert!(world.permits[0].deadline().wall < relay_gives_up);
}

#[test]
fn a_yes_on_waking_does_not_beat_the_timer() {
    let mut world = World::serving(Preset::AskEveryTime);
    let call = world.agent_runs("make deploy");
    world.sleep(seconds(40));
    world.user_answers(Answer::Approve);

    assert!(world.permits.is_empty());
    assert!(world.error(&call).starts_with("waiting for local approval"));
}

#[test]
fn setting_the_clock_back_extends_no_deadline() {
    let mut world = World::serving(Preset::FullAccess);
    let call = world.agent_runs("sleep 999");
    world.now.wall -= seconds(3600);
    world.advance(seconds(29));

    assert_eq!(world.error(&call), "aborted");
}
