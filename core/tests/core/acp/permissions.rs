//! Our questions and the server's, as the editor's permission requests.

use std::time::Duration;

use hermes_relay_core::grants::{Answer, Edit, Question};
use serde_json::{Value, json};

use super::desk::{Desk, OTHER_PROJECT, PROJECT};

const A_MOMENT: Duration = Duration::from_millis(250);

fn calls(command: &str) -> Value {
    json!({ "tool_id": command, "name": "desktop_terminal", "context": command, "result": { "error": "waiting" } })
}

fn options(request: &Value) -> Vec<&Value> {
    request["params"]["options"].as_array().into_iter().flatten().map(|option| &option["optionId"]).collect()
}

#[test]
fn a_question_is_shown_on_its_call_whichever_comes_first() {
    for question_first in [true, false] {
        let (mut desk, ..) = Desk::in_turn();
        let question = desk.question_about("make\ndeploy\u{202e}");
        question_first.then(|| desk.ask(&question));
        desk.says("tool.start", calls("make de..."));
        desk.ask(&question);

        let [request] = &desk.asked.clone()[..] else { panic!() };
        let call = &request["params"]["toolCall"];
        assert_eq!(call["toolCallId"], desk.updates("tool_call")[0]["toolCallId"]);
        assert_eq!(call["title"], r"Terminal command: make\ndeploy\u{202e}");
        let whole = format!("```\nDirectory: {PROJECT}\nCommand: make\n    deploy\\u{{202e}}\n```");
        assert_eq!(call["content"][0]["content"]["text"], whole);
        assert_eq!(options(request), ["allow_once", "reject"]);

        desk.choose(request, "allow_once");
        assert_eq!(desk.answers, [Answer::Approve]);
    }
}

#[test]
fn an_option_that_was_not_offered_is_a_no() {
    let (mut desk, ..) = Desk::in_turn();
    desk.question("make");
    desk.wait(A_MOMENT);
    desk.choose(&desk.asked[0].clone(), "allow_always");

    assert_eq!(desk.answers, [Answer::Reject(None)]);
}

#[test]
fn a_question_goes_to_the_session_that_made_the_call() {
    let (mut desk, first, _) = Desk::in_turn();
    let second = desk.open(PROJECT);
    desk.prompt(&second);
    desk.nth_says(1, "tool.start", calls("cargo test"));
    desk.question("make");
    assert!(desk.asked.is_empty());

    desk.nth_says(0, "tool.start", calls("make"));
    assert_eq!(desk.asked[0]["params"]["sessionId"], first);
}

#[test]
fn a_request_outlives_a_call_that_gave_up_waiting() {
    let (mut desk, ..) = Desk::in_turn();
    desk.says("tool.start", calls("make"));
    desk.question("make");
    desk.says("tool.complete", calls("make"));
    desk.says("tool.start", calls("make"));
    desk.wait(A_MOMENT);
    assert_eq!((desk.asked.len(), desk.updates("tool_call_update").len()), (1, 0));

    desk.choose(&desk.asked[0].clone(), "allow_once");
    assert_eq!(desk.answers, [Answer::Approve]);
}

#[test]
fn a_question_from_between_turns_is_shown_only_when_a_call_may_have_joined_it() {
    let (mut desk, session, _) = Desk::in_turn();
    desk.completes();
    desk.question("make");
    desk.prompt(&session);
    desk.wait(A_MOMENT);
    assert!(desk.asked.is_empty());

    desk.says("tool.start", calls("make"));
    assert_eq!(desk.asked.len(), 1);
}

#[test]
fn a_question_left_from_one_sessions_turn_is_not_shown_for_anothers_call() {
    let (mut desk, ..) = Desk::in_turn();
    let second = desk.open(OTHER_PROJECT);
    desk.prompt(&second);
    desk.says("tool.start", calls("make"));
    desk.question("make");
    assert_eq!(desk.asked.len(), 1);
    desk.completes();

    desk.nth_says(1, "tool.start", calls("ls"));
    desk.wait(A_MOMENT);
    assert!(desk.asked.is_empty());
}

#[test]
fn a_question_that_is_closed_elsewhere_is_withdrawn_and_a_late_yes_does_nothing() {
    let (mut desk, ..) = Desk::in_turn();
    let question = desk.question("make");
    desk.wait(A_MOMENT);
    let request = desk.asked[0].clone();
    desk.agent.handle_closed(desk.now, &question.id);
    desk.settle();
    assert!(desk.asked.is_empty());

    desk.choose(&request, "allow_once");
    assert_eq!(desk.answers, []);
}

#[test]
fn a_cancel_rejects_the_open_question() {
    let (mut desk, session, _) = Desk::in_turn();
    desk.question("make");
    desk.wait(A_MOMENT);
    let request = desk.asked[0].clone();
    desk.cancel(&session);
    desk.choose(&request, "allow_once");

    assert_eq!(desk.answers, [Answer::Reject(Some("the turn was cancelled".into()))]);
}

#[test]
fn an_edit_is_shown_as_whole_texts_with_anything_invisible_spelled_out() {
    for (new, parts) in [("b\r\n", 2), ("b\u{200b}\n", 3)] {
        let (mut desk, ..) = Desk::in_turn();
        let edit = Edit { path: "/a".into(), old: None, new: new.into() };
        let question =
            Question { diff: Some(format!("+{new}")), edit: Some(edit), ..desk.question_about("") };
        desk.ask(&question);
        desk.wait(A_MOMENT);

        let content = desk.asked[0]["params"]["toolCall"]["content"].as_array().unwrap();
        assert_eq!(content[1], json!({ "type": "diff", "path": "/a", "newText": new }));
        assert_eq!(content.len(), parts);
    }
}

#[test]
fn the_servers_approval_offers_its_own_scopes() {
    for (option, choice) in [("allow_session", "session"), ("allow_always", "deny"), ("reject", "deny")] {
        let (mut desk, ..) = Desk::in_turn();
        desk.says(
            "approval.request",
            json!({ "command": "rm -r x", "choices": ["once", "session", "deny"] }),
        );
        let request = desk.asked[0].clone();
        assert_eq!(request["params"]["toolCall"]["title"], "Run on the server: rm -r x");
        assert_eq!(options(&request), ["allow_once", "allow_session", "reject"]);

        desk.choose(&request, option);
        assert_eq!(desk.sent("approval.respond")[0]["choice"], choice);
    }
}

#[test]
fn a_clarifications_choices_are_options_and_one_without_any_is_sent_back() {
    let (mut desk, ..) = Desk::in_turn();
    desk.says("clarify.request", json!({ "request_id": "a", "question": "Which?", "choices": ["2", "1"] }));
    desk.choose(&desk.asked[0].clone(), "choice_2");
    desk.says("clarify.request", json!({ "request_id": "b", "question": "Why?" }));

    let answers = desk.sent("clarify.respond");
    assert_eq!(answers[0]["answer"], "1");
    assert!(answers[1]["answer"].as_str().unwrap().contains("Ask the question in your reply"));
}

#[test]
fn a_secret_is_declined_at_once_and_the_user_is_told() {
    let (mut desk, ..) = Desk::in_turn();
    desk.says("secret.request", json!({ "request_id": "a", "env_var": "API_KEY" }));

    assert_eq!(desk.sent("secret.respond")[0]["value"], "");
    assert!(desk.text("agent_message_chunk").contains("Declined: the agent asked for the secret API_KEY"));
    assert!(desk.asked.is_empty());
}
