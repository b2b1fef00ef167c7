//! Opening, listing and loading sessions, and sharing gateways among them.

use std::time::Duration;

use hermes_relay_core::acp::agent::GATEWAYS;
use hermes_relay_core::service::control::Loan;
use serde_json::{Value, json};

use super::desk::{Desk, OTHER_PROJECT, PROJECT};

/// A new process on the same machine and server.
fn restarted(desk: Desk) -> Desk {
    let mut next = Desk::new();
    (next.stored, next.files) = (desk.stored, desk.files);
    next
}

fn load(desk: &mut Desk, session: &str) -> Value {
    desk.call("session/load", json!({ "sessionId": session, "cwd": PROJECT, "mcpServers": [] }))
}

#[test]
fn initializing_dials_nothing() {
    let mut desk = Desk::new();
    let result = desk.call("initialize", json!({ "protocolVersion": 2 }))["result"].take();

    assert_eq!(
        (&result["protocolVersion"], &result["agentCapabilities"]["loadSession"]),
        (&json!(1), &json!(true))
    );
    assert!(desk.channels.is_empty());
}

#[test]
fn a_load_replays_the_conversation_as_the_user_wrote_it_and_then_answers() {
    let (mut desk, session, prompt) = Desk::in_turn();
    desk.stored.get_mut(&session).unwrap().extend([
        json!({ "role": "tool", "name": "desktop_read_file", "context": "a.txt" }),
        json!({ "role": "assistant", "text": "Done.", "reasoning": "Easy." }),
    ]);
    let mut desk = restarted(desk);
    assert_eq!(load(&mut desk, &session)["result"], json!({}));

    let kinds: Vec<_> =
        desk.heard.iter().map(|it| it["params"]["update"]["sessionUpdate"].as_str()).collect();
    let replayed = ["user_message_chunk", "tool_call", "agent_thought_chunk", "agent_message_chunk"];
    assert_eq!(kinds, replayed.map(Some).into_iter().chain([None]).collect::<Vec<_>>());
    assert_eq!(desk.text("user_message_chunk"), format!("prompt {prompt}"));
}

#[test]
fn an_unknown_session_and_a_relative_project_are_errors() {
    let mut desk = Desk::new();
    assert_eq!(load(&mut desk, "nowhere")["error"]["code"], -32002);
    let prompt = desk.prompt("nowhere");
    assert_eq!(desk.response(prompt)["error"]["code"], -32002);
    assert_eq!(desk.call("session/new", json!({ "cwd": "src" }))["error"]["code"], -32602);

    desk.open(PROJECT);
    assert_eq!(desk.channels.len(), 1, "the gateway of the failed load is used");
}

#[test]
fn a_list_has_each_sessions_project_and_title() {
    let (mut desk, session, _) = Desk::in_turn();
    desk.says("session.title", json!({ "title": "Greetings" }));
    desk.stored.insert("terminal".into(), vec![json!({ "role": "user", "text": "From a chat" })]);
    let mut desk = restarted(desk);
    let mut list = |params| desk.call("session/list", params)["result"]["sessions"].take();

    let ours = json!({ "sessionId": session, "cwd": PROJECT, "title": "Greetings", "updatedAt": "2027-01-15T08:00:00.000Z" });
    assert_eq!(list(json!({ "cwd": PROJECT })), json!([ours]));
    assert_eq!(list(json!({ "cwd": OTHER_PROJECT })), json!([]));
    assert_eq!(list(json!({}))[1]["title"], "From a chat");
}

#[test]
fn a_session_keeps_its_id_when_the_server_stores_it_under_another() {
    let mut desk = Desk::new();
    let session = desk.open(PROJECT);
    desk.cut(*desk.channels.keys().next().unwrap());
    let prompt = desk.prompt(&session);
    assert!(!desk.stored.contains_key(&session));

    let mut desk = restarted(desk);
    assert_eq!(desk.call("session/list", json!({}))["result"]["sessions"][0]["sessionId"], session);
    load(&mut desk, &session);
    assert_eq!(desk.text("user_message_chunk"), format!("prompt {prompt}"));
}

#[test]
fn turns_run_side_by_side_and_one_is_cancelled_without_the_others_calls() {
    let (mut desk, first, _) = Desk::in_turn();
    let second = desk.open(OTHER_PROJECT);
    let prompt = desk.prompt(&second);
    assert_eq!(desk.loan, Some(Loan::Several));

    desk.cancel(&first);
    desk.wait(Duration::from_secs(3));
    assert_eq!((desk.abandoned, &desk.loan), (0, &Some(Loan::Directory(OTHER_PROJECT.into()))));

    desk.nth_says(1, "message.complete", json!({ "text": "Still here." }));
    assert_eq!(desk.response(prompt)["result"]["stopReason"], "end_turn");
    assert_eq!(desk.heard[desk.heard.len() - 2]["params"]["sessionId"], second);
}

#[test]
fn with_every_gateway_in_a_turn_the_next_session_waits_and_then_takes_an_idle_one() {
    let mut desk = Desk::new();
    let sessions = [(); GATEWAYS].map(|()| desk.open(PROJECT));
    sessions.iter().for_each(|session| _ = desk.prompt(session));
    let waiting = desk.request("session/new", json!({ "cwd": PROJECT }));
    assert!(desk.response(waiting).is_null());

    desk.completes();
    assert!(desk.response(waiting)["result"]["sessionId"].is_string());
    desk.prompt(&sessions[0]);
    assert_eq!(desk.sent("session.resume")[0]["session_id"], sessions[0]);
    assert_eq!(desk.stored[&sessions[0]].len(), 2);
}

#[test]
fn where_the_route_allows_one_gateway_sessions_that_open_together_share_it() {
    let mut desk = Desk::new();
    (desk.service.is_exclusive, desk.is_prompt) = (true, false);
    let requests = [(); 2].map(|()| desk.request("session/new", json!({ "cwd": PROJECT })));
    desk.is_prompt = true;
    desk.settle();

    assert!(requests.iter().all(|id| desk.response(*id)["result"]["sessionId"].is_string()));
    assert_eq!(desk.channels.len(), 1);
}

#[test]
fn sessions_that_were_never_prompted_get_conversations_of_their_own() {
    let mut desk = Desk::new();
    let sessions = [(); GATEWAYS + 2].map(|()| desk.open(PROJECT));

    assert!(sessions.iter().all(|session| session.starts_with("stored-")), "{sessions:?}");
    assert_eq!(desk.sent("session.close").len(), 2);
}

#[test]
fn closing_a_session_cancels_its_turn_and_frees_its_gateway() {
    let (mut desk, session, prompt) = Desk::in_turn();
    assert_eq!(desk.call("session/close", json!({ "sessionId": session }))["result"], json!({}));

    assert_eq!(desk.response(prompt)["result"]["stopReason"], "cancelled");
    assert_eq!((desk.channels.len(), &desk.loan), (0, &None));
}

#[test]
fn a_channel_that_never_comes_up_fails_its_request() {
    let mut desk = Desk::new();
    desk.is_prompt = false;
    let new = desk.request("session/new", json!({ "cwd": PROJECT }));
    desk.wait(Duration::from_secs(60));

    assert!(desk.response(new)["error"]["message"].as_str().unwrap().ends_with("hermes-relay acp --check"));
}
