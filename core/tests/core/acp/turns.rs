//! What an editor sees of a turn.

use std::path::Path;
use std::time::Duration;

use hermes_relay_core::service::control::Loan;
use serde_json::json;

use super::desk::{Desk, PROJECT};

#[test]
fn text_and_reasoning_stream_once_and_the_project_is_lent_for_the_turn() {
    let (mut desk, _, prompt) = Desk::in_turn();
    assert_eq!(desk.loan, Some(Loan::Directory(PROJECT.into())));

    desk.says("thinking.delta", json!({ "text": "pondering..." }));
    desk.says("reasoning.delta", json!({ "text": "Greet back." }));
    desk.says("message.delta", json!({ "text": "Hello\u{1b}" }));
    desk.says("reasoning.available", json!({ "text": "Hello" }));
    desk.says("message.complete", json!({ "text": "Hello\u{1b} there.", "status": "complete" }));

    assert_eq!(desk.text("agent_thought_chunk"), "Greet back.");
    assert_eq!(desk.text("agent_message_chunk"), "Hello there.");
    assert_eq!(desk.response(prompt)["result"], json!({ "stopReason": "end_turn" }));
    assert_eq!(desk.loan, None);
}

#[test]
fn a_failure_is_an_error_and_closes_the_open_calls() {
    let (mut desk, _, prompt) = Desk::in_turn();
    desk.says("tool.start", json!({ "tool_id": "a", "name": "terminal", "context": "ls" }));
    desk.says("message.complete", json!({ "text": "HTTP 400", "status": "error" }));

    assert_eq!(desk.updates("tool_call")[0]["title"], "terminal on the server: ls");
    assert_eq!(desk.updates("tool_call_update")[0]["status"], "failed");
    assert_eq!(desk.response(prompt)["error"]["message"], "HTTP 400");
}

#[test]
fn a_lost_link_fails_the_turn_and_the_next_prompt_resumes_the_conversation() {
    let (mut desk, session, prompt) = Desk::in_turn();
    desk.cut(*desk.channels.keys().next().unwrap());

    let error = "the turn was cut off, and its prompt was not sent again: the link dropped";
    assert_eq!(desk.response(prompt)["error"]["message"], error);
    assert!(desk.channels.is_empty(), "nothing is dialled until it is needed");

    desk.prompt(&session);
    assert_eq!(desk.sent("session.resume")[0]["session_id"], session);
    assert_eq!((desk.sent("prompt.submit").len(), desk.text("user_message_chunk")), (2, String::new()));
}

#[test]
fn the_reason_for_a_lost_link_stays_text() {
    let (mut desk, _, prompt) = Desk::in_turn();
    let (gateway, _) = desk.channels.pop_first().unwrap();
    desk.agent.handle_ended(desk.now, gateway, "closed\u{1b}[2J");
    desk.settle();

    assert!(desk.response(prompt)["error"]["message"].as_str().unwrap().ends_with("closed[2J"));
}

#[test]
fn a_cancel_ends_the_turn_even_if_the_gateway_ignores_it() {
    let (mut desk, session, prompt) = Desk::in_turn();
    let queued = desk.prompt(&session);
    desk.cancel(&session);

    assert_eq!(desk.response(queued)["result"]["stopReason"], "cancelled");
    assert_eq!((desk.sent("session.interrupt").len(), desk.abandoned), (1, 1));
    desk.wait(Duration::from_secs(3));
    assert_eq!(desk.response(prompt)["result"]["stopReason"], "cancelled");
    assert_eq!(desk.sent("prompt.submit").len(), 1);
}

#[test]
fn a_prompt_during_a_turn_waits_for_it() {
    let (mut desk, session, _) = Desk::in_turn();
    desk.prompt(&session);
    assert_eq!(desk.sent("prompt.submit").len(), 1);

    desk.completes();
    assert_eq!(desk.sent("prompt.submit").len(), 2);
}

#[test]
fn a_desktop_edit_shows_its_whole_texts_before_the_turn_ends() {
    let (mut desk, _, prompt) = Desk::in_turn();
    let path = Path::new(PROJECT).join("a.txt");
    desk.files.content.insert(path.clone(), b"one\ntwo\n".into());
    let args = json!({ "path": "a.txt", "patch": "@@ -2 +2 @@\n-two\n+2\n" });
    desk.says("tool.start", json!({ "tool_id": "a", "name": "desktop_patch", "context": "a.txt" }));

    desk.is_prompt = false;
    desk.says(
        "tool.complete",
        json!({ "tool_id": "a", "name": "desktop_patch", "args": args, "result": { "ok": true } }),
    );
    desk.completes();
    assert!(desk.response(prompt).is_null());
    desk.step();

    let update = desk.updates("tool_call_update")[0];
    let diff = json!({ "type": "diff", "path": path, "oldText": "one\ntwo\n", "newText": "one\n2\n" });
    assert_eq!((&update["content"], &update["locations"]), (&json!([diff]), &json!([{ "path": path }])));
    assert_eq!(desk.response(prompt)["result"]["stopReason"], "end_turn");
}

#[test]
fn an_edit_on_the_server_names_no_local_file_and_its_output_stays_text() {
    let (mut desk, ..) = Desk::in_turn();
    let (diff, result) =
        ("\u{1b}[31m-old\u{1b}[0m", json!({ "output": "```\n# Not a heading", "exit_code": 2 }));
    let args = json!({ "path": "/etc/hosts" });
    desk.says(
        "tool.complete",
        json!({ "tool_id": "a", "name": "patch", "args": args, "result": result, "inline_diff": diff }),
    );

    let update = desk.updates("tool_call_update")[0];
    assert_eq!(update["content"][0]["content"]["text"], "```diff\n-old\n```");
    assert_eq!(update["content"][1]["content"]["text"], "````\n```\n# Not a heading\nexit code 2\n````");
    assert_eq!((&update["status"], update.get("locations")), (&json!("failed"), None));
}

#[test]
fn todos_become_the_plan() {
    let (mut desk, ..) = Desk::in_turn();
    let todos =
        json!([{ "content": "Test", "status": "in_progress" }, { "content": "Ship", "status": "cancelled" }]);
    desk.says("tool.complete", json!({ "tool_id": "a", "name": "todo", "todos": todos }));

    let entries = json!([
        { "content": "Test", "priority": "medium", "status": "in_progress" },
        { "content": "[cancelled] Ship", "priority": "medium", "status": "completed" },
    ]);
    assert_eq!(desk.updates("plan")[0]["entries"], entries);
}

#[test]
fn a_turn_that_the_agent_begins_is_shown_and_has_the_project() {
    let (mut desk, ..) = Desk::in_turn();
    desk.completes();
    desk.says("message.start", json!({}));
    desk.says("message.delta", json!({ "text": "The build is done." }));

    assert_eq!(desk.text("agent_message_chunk"), "The build is done.");
    assert_eq!(desk.loan, Some(Loan::Directory(PROJECT.into())));
}

#[test]
fn closing_interrupts_the_turn_and_answers_everything() {
    let (mut desk, _, prompt) = Desk::in_turn();
    desk.is_prompt = false;
    let (new, list) =
        (desk.request("session/new", json!({ "cwd": PROJECT })), desk.request("session/list", json!({})));
    desk.is_prompt = true;
    desk.agent.close(desk.now, "stopped");
    desk.settle();

    assert_eq!(desk.response(prompt)["result"]["stopReason"], "cancelled");
    assert_eq!([new, list].map(|id| desk.response(id)["error"]["message"].clone()), ["stopped"; 2]);
    assert_eq!((desk.sent("session.interrupt").len(), desk.agent.is_finished()), (1, true));
}
