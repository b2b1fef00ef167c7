//! Traffic recorded from a real relay and agent, played to the core.

mod terminal;
mod transcript;

use std::collections::BTreeSet;

use hermes_relay_core::Config;
use hermes_relay_core::access::Preset;
use hermes_relay_core::chat::{ChatEvent, ConversationId, TurnError};
use hermes_relay_core::connection::{ConnectionEvent, Failure};
use serde_json::{Value, json};
use transcript::{Transcript, text};

use crate::world::{World, config, seconds, tools};

const HELLO: &str = "Hello from the scripted model. Café ✓";

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn every_transcript_of_the_cores_channels_is_replayed() {
    let kinds =
        ["approval-", "auth-", "chat-", "clarify-", "daemon-", "desktop-", "pair-code", "session-resume"];
    let files = std::fs::read_dir(transcript::folder()).unwrap().map(|entry| entry.unwrap().file_name());
    let mut recorded: Vec<_> =
        files.filter_map(|file| Some(file.to_str()?.strip_suffix(".jsonl")?.to_owned())).collect();
    recorded.retain(|name| kinds.iter().any(|kind| name.starts_with(kind)));
    assert!(recorded.len() >= kinds.len());

    // Each test below starts by naming its transcript.
    recorded.retain(|name| !include_str!("mod.rs").contains(&format!("let name = {name:?};")));
    assert_eq!(recorded, [""; 0]);
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn the_agents_request_for_approval_is_denied_and_the_turn_goes_on() {
    let name = "approval-answered";
    let world = chat(name);

    let denial = json!({ "session_id": "333412ab", "choice": "deny" });
    assert_eq!(parameters(&world, "approval.respond"), [&denial, &denial]);
    assert_eq!(world.text().matches("Removing it now.\n\nTool said: ").count(), 2);
    assert_eq!(world.endings(), [Ok(()), Ok(())]);
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn an_interrupt_ends_a_turn_that_awaits_approval() {
    let name = "approval-interrupted";
    let world = mid_connection(name);

    assert_eq!(methods(&world), ["session.create", "prompt.submit", "approval.respond", "session.interrupt"]);
    assert_eq!(world.text(), "Removing it now.");
    assert_eq!(world.endings(), [Err(TurnError::Interrupted)]);
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_minute_without_an_event_is_no_stall() {
    let name = "approval-timeout";
    let world = chat(name);

    assert_eq!(world.text(), streamed(name, 1));
    assert!(tool_error(&world).starts_with("BLOCKED"));
    assert_eq!(world.endings(), [Ok(())]);
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn an_unknown_code_is_tried_once() {
    let name = "auth-bad-code";
    assert_rejected(chat(name), "pairing_code", "ZZZZZZ");
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_blocked_address_waits_five_minutes() {
    let name = "auth-rate-limit";
    for socket in 1..=10 {
        let code = format!("ZZZZZ{}", socket - 1);
        assert_rejected(Transcript::of(name, socket).play(config()), "pairing_code", &code);
    }
    assert_eq!(Transcript::lines(name).last().unwrap()["http"]["status"], 429);
    let mut world = World::new(config());
    world.fail(Failure::RateLimited);

    world.advance(seconds(299));
    assert_eq!(world.dialled.len(), 1);
    world.advance(seconds(1));
    assert_eq!(world.dialled.len(), 2);
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_revoked_token_is_tried_once() {
    let name = "auth-revoked";
    assert_rejected(chat(name), "session_token", "fa4e0003");
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_socket_outlives_its_token() {
    let name = "auth-revoked-while-connected";
    let transcript = Transcript::of(name, 1);
    let world = transcript.play(serving(Preset::FullAccess));

    let reply = world.messages("desktop.response")[0];
    assert_eq!(reply["request_id"], transcript.frames("desktop.command")[0]["request_id"]);
    assert_eq!(reply["result"]["stdout"], "still-running-after-revoke\n");
    assert!(world.client.is_online());
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn turns_follow_an_interrupted_one_in_the_same_conversation() {
    let name = "chat-list-interrupt";
    let world = chat(name);

    assert_eq!(world.text(), format!("1 2 3 4 # Plan\n\n- **one**\n- `two`\n\n```sh\necho hi\n```\n{HELLO}"));
    assert_eq!(world.endings(), [Err(TurnError::Interrupted), Ok(()), Ok(())]);
    assert_eq!(
        methods(&world),
        ["session.create", "prompt.submit", "session.interrupt", "prompt.submit", "prompt.submit"]
    );
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_reply_that_silences_the_gateway_is_shown_and_reported() {
    let name = "chat-oversize-reply";
    let mut world = chat_until_silence(name);
    assert_eq!(world.endings(), []);
    world.advance(seconds(30));

    assert!(world.text().len() >= 80_000);
    assert_eq!(world.text(), streamed(name, 1));
    assert_eq!(world.endings(), [Err(TurnError::Stalled)]);
    assert_eq!(world.messages("tui.detach").len(), 1);
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_failed_model_fails_the_turn() {
    let name = "chat-provider-error";
    let world = chat(name);

    assert_eq!(world.text(), "");
    assert_eq!(world.endings(), [Err(TurnError::Failed("HTTP 400: scripted provider failure".into()))]);
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_streamed_reply_is_shown_once() {
    let name = "chat-text";
    let world = chat(name);

    assert_eq!(world.text(), HELLO);
    assert_eq!(world.endings(), [Ok(())]);
    assert_eq!(methods(&world), ["session.create", "prompt.submit"]);
    assert_eq!(parameters(&world, "prompt.submit"), [&json!({ "session_id": "fe25109c", "text": "hello" })]);
    assert!(world.sent.iter().all(|message| message["channel"] != "desktop"));
    let fields = |auth: &Value| auth.as_object().unwrap().keys().cloned().collect::<BTreeSet<_>>();
    assert_eq!(fields(world.messages("auth")[0]), fields(Transcript::of(name, 1).frames("auth")[0]));
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn reasoning_text_and_tools_arrive_in_order() {
    let name = "chat-tool";
    let world = chat(name);

    assert_eq!(
        world.chat[1..5],
        [
            ChatEvent::Reasoning("A quick command will do.".into()),
            ChatEvent::Text("Let me check.".into()),
            ChatEvent::ToolStarted {
                name: "terminal".into(),
                context: "Running echo hello-from-server".into()
            },
            ChatEvent::ToolFinished { name: "terminal".into(), outcome: Ok(String::new()) },
        ]
    );
    let said = r#"Tool said: {"output": "hello-from-server", "exit_code": 0, "error": null}"#;
    assert_eq!(world.text(), format!("Let me check.\n\n{said}"));
    assert_eq!(world.endings(), [Ok(())]);
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn the_agents_question_is_declined_at_once() {
    let name = "clarify-answered";
    let world = chat(name);

    assert_eq!(parameters(&world, "clarify.respond"), [&json!({ "request_id": "6053e304", "answer": "" })]);
    let note = r#"declined: the agent asked for an answer to "Which database should I use?""#;
    assert!(world.chat.contains(&ChatEvent::Status(note.into())));
    assert_eq!(world.text(), streamed(name, 1));
    assert_eq!(world.endings(), [Ok(())]);
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn an_interrupt_ends_a_turn_that_awaits_an_answer() {
    let name = "clarify-interrupted";
    let world = mid_connection(name);

    assert_eq!(methods(&world), ["session.create", "prompt.submit", "clarify.respond", "session.interrupt"]);
    assert_eq!(world.text(), "");
    assert_eq!(world.endings(), [Err(TurnError::Interrupted)]);
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_daemon_advertises_again_after_the_relay_restarts() {
    let name = "daemon-relay-shutdown";
    let mut world = Transcript::of(name, 1).play(serving(Preset::Standard));
    assert!(matches!(world.connection.last(), Some(ConnectionEvent::Retrying { attempt: 1, .. })));

    world.advance(seconds(1));
    world.accept();

    assert_eq!(world.messages("auth")[1], world.messages("auth")[0]);
    assert_eq!(world.messages("desktop.status").len(), 2);
    assert_eq!(world.messages("tui.attach").len(), 0);
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn one_socket_carries_a_turn_and_its_tool_call() {
    let name = "desktop-agent-turn";
    let world = Transcript::of(name, 1).play(serving(Preset::FullAccess));

    let kinds: Vec<_> = world.sent.iter().map(|message| text(&message["type"])).take(4).collect();
    assert_eq!(kinds, ["auth", "desktop.status", "desktop.workspace", "tui.attach"]);
    assert_eq!(
        world.replies("d5d1fee8-27fe-4c0b-9d0b-13a633b23e99")[0]["result"]["stdout"],
        "from-desktop\n"
    );
    assert_eq!(world.text(), streamed(name, 1));
    assert_eq!(world.endings(), [Ok(())]);
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn every_call_asks_and_a_late_yes_runs_nothing() {
    let name = "desktop-ask-grants";
    let transcript = Transcript::of(name, 1);
    let mut world = transcript.dial(serving(Preset::AskEveryTime));
    world.disk.files.insert("/home/sam/proj/p.txt".into(), "a\n".into());
    transcript.play_in(&mut world);

    let approvals: Vec<_> = world.audit.iter().map(|entry| entry.request.approved.as_deref()).collect();
    assert_eq!(approvals, [Some("user"), None, Some("user"), Some("user"), None, None]);
    let replies = world.messages("desktop.response");
    assert_eq!(replies.len(), 6);
    assert_eq!(replies[0]["result"]["stdout"], "approved-run\n");
    assert_eq!(replies[1]["error"], "not now");
    assert!(text(&replies[4]["error"]).starts_with("patch rejected: "));
    assert_eq!(replies[5]["error"], "waiting for local approval; repeat the identical call");
    assert!(world.audit[5].duration_ms < Some(30_000));
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_chat_beside_the_daemon_stays_off_the_desktop_channel() {
    let name = "desktop-same-device";
    let daemon = Transcript::of(name, 1).play(serving(Preset::FullAccess));
    let chat = Transcript::of(name, 2).play(config());

    assert_eq!(daemon.messages("desktop.status").len(), 1);
    assert_eq!(parameters(&chat, "prompt.submit")[0]["text"], "count slowly");
    assert!(chat.sent.iter().all(|message| message["channel"] != "desktop"));
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn each_recorded_call_is_understood_and_gets_one_reply() {
    let name = "desktop-tools";
    let transcript = Transcript::of(name, 1);
    let world = transcript.play(serving(Preset::FullAccess));

    let (calls, recorded) = (transcript.frames("desktop.command"), transcript.frames("desktop.response"));
    assert_eq!(world.audit.len(), calls.len());
    for call in calls {
        let (id, tool) = (text(&call["request_id"]), text(&call["tool"]));
        let recorded = recorded.iter().find(|reply| reply["request_id"] == id);
        match (recorded, &world.replies(id)[..]) {
            _ if tool.starts_with("desktop_computer_") => {
                assert_eq!(world.error(id), format!("unknown tool: {tool}"))
            }
            (None, _) => assert_eq!(world.error(id), "aborted", "{tool} hung in the recording"),
            (Some(recorded), [ours]) => {
                for field in ["ok", "result", "error"] {
                    assert_eq!(ours.get(field), recorded.get(field), "{field} of {call}");
                }
            }
            (_, replies) => panic!("{call} has {replies:?}"),
        }
    }
    let status = world.messages("desktop.status")[0].as_object().unwrap();
    let known = transcript.frames("desktop.status")[0].as_object().unwrap();
    let missing: Vec<_> = known.keys().filter(|field| !status.contains_key(*field)).collect();
    assert_eq!(missing, ["computer_use"]);
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_chat_without_tools_is_no_second_pc() {
    let name = "desktop-two-clients";
    let world = Transcript::of(name, 3).play(config());

    assert!(world.sent.iter().all(|message| message["channel"] != "desktop"));
    assert!(tool_error(&world).starts_with("Multiple desktop"));
    assert_eq!(world.text(), streamed(name, 3));
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_code_is_traded_for_the_token_that_later_sockets_use() {
    let name = "pair-code";
    let transcript = Transcript::of(name, 1);
    let mut world = transcript.play(config());
    world.reconnect();

    let granted = transcript.frames("auth.ok")[0];
    let ConnectionEvent::Connected(session) = &world.connection[0] else { panic!("{:?}", world.connection) };
    assert_eq!(session.token.expose(), granted["session_token"]);
    assert_eq!(
        (session.server_version.as_deref(), session.expires_at),
        (Some("1.9.0"), granted["expires_at"].as_f64())
    );
    let [pairing, later] = world.messages("auth")[..] else { panic!("{:?}", world.sent) };
    assert_eq!(pairing["pairing_code"], "FAKE03");
    assert_eq!((later.get("pairing_code"), &later["session_token"]), (None, &granted["session_token"]));
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn a_resumed_conversation_is_addressed_by_its_new_live_id() {
    let name = "session-resume";
    let world = chat(name);

    let stored = "20270104_175357_e70a1e";
    assert_eq!(parameters(&world, "session.resume"), [&json!({ "session_id": stored, "cols": 80 })]);
    assert_eq!(parameters(&world, "prompt.submit")[0]["session_id"], "32a82173");
    let ChatEvent::Opened { conversation, .. } = &world.chat[0] else { panic!("{:?}", world.chat) };
    assert_eq!(conversation, &Some(ConversationId(stored.into())));
    assert_eq!(world.text(), "You said: hello");
}

fn serving(preset: Preset) -> Config {
    Config { tools: Some(tools(preset)), ..config() }
}

fn chat(name: &str) -> World {
    Transcript::of(name, 1).play(config())
}

/// Plays up to the gateway's last event, after which the relay forwarded nothing.
fn chat_until_silence(name: &str) -> World {
    let mut transcript = Transcript::of(name, 1);
    transcript.0.retain(|line| line.get("close").is_none());
    let mut world = transcript.play(config());
    world.gateway_works = false;
    world
}

fn mid_connection(name: &str) -> World {
    Transcript::of(name, 1).after_opening_of(Transcript::of("chat-list-interrupt", 1)).play(config())
}

fn streamed(name: &str, socket: u64) -> String {
    Transcript::of(name, socket).events("message.delta").iter().map(|delta| text(&delta["text"])).collect()
}

/// What the core asked of the gateway, probes aside.
fn methods(world: &World) -> Vec<&str> {
    let methods = world.messages("tui.rpc.request").into_iter().map(|request| text(&request["method"]));
    methods.filter(|&method| method != "terminal.resize").collect()
}

fn parameters<'a>(world: &'a World, method: &str) -> Vec<&'a Value> {
    world.requests(method).into_iter().map(|request| &request["params"]).collect()
}

fn tool_error(world: &World) -> &str {
    let error = world.chat.iter().find_map(|event| match event {
        ChatEvent::ToolFinished { outcome: Err(why), .. } => Some(why),
        _ => None,
    });
    error.expect("a tool failed")
}

#[track_caller]
fn assert_rejected(mut world: World, field: &str, credential: &str) {
    world.advance(seconds(600));
    assert!(matches!(world.failure(), Some(Failure::Rejected(_))), "{:?}", world.connection);
    assert_eq!(world.dialled.len(), 1);
    assert!(text(&world.messages("auth")[0][field]).starts_with(credential));
}
