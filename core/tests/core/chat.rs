//! Reply text reaches the user once and in order, and a prompt reaches the agent once.

use hermes_relay_core::chat::{ChatEvent, PromptError, TurnError};
use hermes_relay_core::limits;
use proptest::prelude::*;
use serde_json::json;

use crate::world::{World, config, seconds};

fn complete(world: &mut World, text: &str) {
    world.gateway_says("message.complete", json!({ "text": text, "status": "complete" }));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_reply_is_shown_once_however_much_of_it_was_streamed(
        pieces in prop::collection::vec("[ \n]{0,2}[abé✓]{1,3}[ \n]{0,2}", 1..8),
        streamed in 0..8_usize,
    ) {
        let mut world = World::in_turn();
        for piece in pieces.iter().take(streamed) {
            world.gateway_says("message.delta", json!({ "text": piece }));
        }
        complete(&mut world, &pieces.concat());

        prop_assert_eq!(world.text(), pieces.concat());
        prop_assert_eq!(world.endings(), [Ok(())]);
    }
}

#[test]
fn a_message_that_was_never_streamed_starts_a_new_paragraph() {
    let mut world = World::in_turn();
    world.gateway_says("message.interim", json!({ "text": "Let me check.", "already_streamed": false }));
    world.gateway_says("tool.start", json!({ "name": "terminal" }));
    complete(&mut world, "Done.");

    assert_eq!(world.text(), "Let me check.\n\nDone.");
}

#[test]
fn a_lone_surrogate_loses_none_of_the_text_around_it() {
    let mut world = World::in_turn();
    let params = r#"{"type":"message.delta","session_id":"live","payload":{"text":"a\ud83db"}}"#;
    world.receive(&format!(r#"{{"channel":"tui","type":"tui.rpc.event","payload":{{"params":{params}}}}}"#));

    assert_eq!(
        world.text().split('\u{fffd}').filter(|part| !part.is_empty()).collect::<Vec<_>>(),
        ["a", "b"]
    );
}

#[test]
fn another_conversations_events_are_not_this_turns() {
    let mut world = World::in_turn();
    let params = json!({ "type": "message.complete", "session_id": "other", "payload": { "text": "no" } });
    world.relay_sends("tui", "tui.rpc.event", json!({ "params": params }));

    assert_eq!((world.text(), world.endings()), (String::new(), vec![]));
}

#[test]
fn an_abandoned_gateways_last_events_are_not_the_next_turns() {
    let mut config = config();
    config.conversation.json = true;
    let mut world = World::online(config);
    world.submit("first");
    world.gateway_opens("session.create");
    world.act(|client, now, _| client.interrupt(now));
    world.advance(seconds(3));
    assert_eq!(world.endings(), [Err(TurnError::Interrupted)]);

    world.chat.clear();
    world.submit("second");
    world.gateway_says("message.delta", json!({ "text": "late" }));
    world.gateway_says("error", json!({ "message": "late" }));

    assert_eq!(world.chat, []);
}

#[test]
fn a_turn_that_is_cut_off_is_not_submitted_again_and_the_next_resumes() {
    let mut world = World::in_turn();
    world.reconnect();
    assert!(matches!(world.endings()[..], [Err(TurnError::CutOff(Some(_)))]));

    world.submit("again");
    world.gateway_opens("session.resume");

    assert_eq!(world.requests("session.resume")[0]["params"]["session_id"], "stored");
    let prompts: Vec<_> =
        world.requests("prompt.submit").iter().map(|sent| &sent["params"]["text"]).collect();
    assert_eq!(prompts, ["hello", "again"]);
}

#[test]
fn a_conversation_whose_first_prompt_was_lost_is_not_resumed() {
    let mut world = World::online(config());
    world.submit("hello");
    world.gateway_opens("session.create");
    world.reconnect();

    world.submit("hello?");
    world.gateway_opens("session.create");

    assert_eq!(world.requests("session.create").len(), 2);
    assert_eq!(world.requests("prompt.submit").len(), 2);
}

#[test]
fn a_prompt_waits_a_minute_for_a_connection() {
    let mut world = World::new(config());
    world.submit("hello");
    world.advance(seconds(59));
    assert_eq!(world.endings(), []);

    world.advance(seconds(1));
    assert_eq!(world.endings(), [Err(TurnError::NotSent)]);
}

#[test]
fn a_prompt_is_refused_during_a_turn_or_when_it_would_end_the_connection() {
    let submit = |world: &mut World, prompt: String| world.act(|client, now, _| client.submit(now, prompt));

    assert_eq!(submit(&mut World::in_turn(), "more".into()), Err(PromptError::Busy));
    let escaped = "\0".repeat(limits::OUTBOUND_MESSAGE / 6);
    assert_eq!(submit(&mut World::online(config()), escaped), Err(PromptError::TooLarge));
}

#[test]
fn the_gateways_requests_and_questions_are_refused_at_once() {
    let mut world = World::in_turn();
    world.relay_sends("tui", "tui.rpc.response", json!({ "id": "srq-1", "method": "sudo", "params": {} }));
    assert_eq!(world.sent.last().unwrap()["payload"]["error"]["code"], -32601);

    world.gateway_says("sudo.request", json!({ "request_id": "q" }));
    assert_eq!(world.requests("sudo.respond")[0]["params"], json!({ "request_id": "q", "password": "" }));
    assert!(matches!(world.chat.last(), Some(ChatEvent::Status(note)) if note.starts_with("declined")));
}
