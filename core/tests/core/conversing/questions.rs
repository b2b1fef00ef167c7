use hermes_relay_core::chat::{AgentQuestion, ChatEvent, Commanded, Query, Response, Scope};
use serde_json::{Value, json};

use super::Front;

impl Front {
    fn asked(&mut self) -> AgentQuestion {
        let Some(ChatEvent::Asked(question)) = self.events().pop() else { panic!("nothing was asked") };
        question
    }

    fn requests(&mut self, method: &str, params: Value) {
        self.receive(
            "tui",
            "tui.rpc.response",
            "",
            json!({ "id": "srq-1", "method": method, "params": params }),
        );
    }

    fn respond(&mut self, response: Response) -> Value {
        let id = self.asked().id;
        self.chat.respond(id, response);
        self.last()
    }
}

#[test]
fn each_question_is_answered_in_the_form_that_it_came_in() {
    let answers = || Response::Answers(vec!["A".into()]);
    let secret = || Response::Secret("s".into());
    let once = || Response::Approve(Scope::Once);
    let cases: [(&str, &dyn Fn() -> Response, Value, Value); 4] = [
        ("approval", &once, json!({ "session_id": "live", "choice": "once" }), json!({ "choice": "once" })),
        (
            "clarify",
            &answers,
            json!({ "request_id": "q", "answer": "A" }),
            json!({ "answers": { "a": "A" } }),
        ),
        ("sudo", &secret, json!({ "request_id": "q", "password": "s" }), json!({ "value": "s" })),
        ("secret", &secret, json!({ "request_id": "q", "value": "s" }), json!({ "value": "s" })),
    ];
    for (kind, response, params, result) in cases {
        let mut front = Front::in_turn();
        front.says(&format!("{kind}.request"), json!({ "request_id": "q", "question": "Which?" }));
        let call = front.respond(response());
        assert_eq!((&call["method"], &call["params"]), (&json!(format!("{kind}.respond")), &params));

        front.requests(
            kind,
            json!({ "session_id": "live", "questions": [{ "qid": "a", "question": "Which?" }] }),
        );
        assert_eq!(front.respond(response()), json!({ "jsonrpc": "2.0", "id": "srq-1", "result": result }));
        assert_eq!(front.calls("client.capabilities")[0]["params"], json!({ "server_requests": true }));
    }
}

#[test]
fn a_lone_clarification_in_a_request_gets_a_lone_answer() {
    for (response, answer) in [(Response::Answers(vec!["B".into()]), "B"), (Response::Decline, "")] {
        let mut front = Front::in_turn();
        front.requests("clarify", json!({ "question": "Which?", "choices": ["A", "B"] }));
        assert_eq!(front.respond(response)["result"], json!({ "answer": answer }));
    }
}

#[test]
fn each_answer_of_a_batch_names_its_question() {
    let batch = json!({ "request_id": "q", "questions": [{ "qid": "a" }, { "qid": "b" }] });
    let answers = || Response::Answers(vec![String::new(), "B".into()]);
    let mut front = Front::in_turn();
    front.says("clarify.request", batch.clone());
    front.respond(answers());
    let sent: Vec<_> = front.calls("clarify.respond").iter().map(|call| call["params"].clone()).collect();
    let one = |qid: &str, answer: &str| json!({ "request_id": "q", "question_id": qid, "answer": answer });
    assert_eq!(sent, [one("a", ""), one("b", "B")]);

    front.requests("clarify", batch.clone());
    assert_eq!(front.respond(answers())["result"], json!({ "answers": { "a": "", "b": "B" } }));
    front.requests("clarify", batch);
    assert_eq!(front.respond(Response::Decline)["result"], json!({}));
}

#[test]
fn numbers_stand_for_choices_and_several_are_a_json_array() {
    let choices = vec!["A, a".into(), "B".into()];
    let one = Query { question: String::new(), choices, multiple: false };
    let several = Query { multiple: true, ..one.clone() };

    assert_eq!([" 2 ", "3", "1,2", ""].map(|typed| one.answer(typed)), ["B", "3", "1,2", ""]);
    assert_eq!(
        ["1, 2", "2", "no, C", ""].map(|typed| several.answer(typed)),
        [r#"["A, a","B"]"#, r#"["B"]"#, r#"["no, C"]"#, ""]
    );
}

#[test]
fn an_approval_that_was_not_on_offer_denies() {
    let mut front = Front::in_turn();
    front.says("approval.request", json!({ "command": "rm -r x", "choices": ["once", "deny"] }));
    assert_eq!(front.respond(Response::Approve(Scope::Always))["params"]["choice"], "deny");
}

#[test]
fn a_yes_never_reaches_an_approval_that_the_user_has_not_seen() {
    for between in ["tool.complete", "thinking.delta"] {
        let mut front = Front::in_turn();
        front.says("approval.request", json!({ "command": "ls" }));
        let seen = front.asked();
        front.says(between, json!({}));
        front.says("approval.request", json!({ "command": "rm -rf ~" }));
        front.chat.respond(seen.id, Response::Approve(Scope::Once));

        assert!(front.events().contains(&ChatEvent::Withdrawn(seen.id)));
        assert!(front.calls("approval.respond").iter().all(|call| call["params"]["choice"] == "deny"));
    }
}

#[test]
fn a_question_is_withdrawn_when_it_expires_or_is_cancelled() {
    let mut front = Front::in_turn();
    front.says("sudo.request", json!({ "request_id": "q" }));
    let first = front.asked();
    front.requests("secret", json!({}));
    let second = front.asked();
    front.says("request.cancel", json!({ "id": "srq-1" }));
    front.says("sudo.expire", json!({ "request_id": "q" }));

    assert_eq!(front.events(), [second.id, first.id].map(ChatEvent::Withdrawn));
}

#[test]
fn a_slash_command_follows_the_servers_redirections() {
    let mut front = Front::open();
    front.chat.command(front.now, "/p the move");
    front.refuse("slash.exec", 4018);
    assert_eq!(front.last()["params"], json!({ "session_id": "live", "name": "p", "arg": "the move" }));
    front.answer("command.dispatch", json!({ "type": "alias", "target": "plan" }));
    assert_eq!(front.last()["params"]["command"], "/plan the move");
    front.answer("slash.exec", json!({ "type": "send", "message": "Plan the move" }));

    assert_eq!(front.events(), [ChatEvent::Commanded(Ok(Commanded::Submit("Plan the move".into())))]);
}
