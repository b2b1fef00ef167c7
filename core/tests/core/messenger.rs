//! The messenger bridge's rules of detail. The simulation has its crashes and its bad networks.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::Time;
use hermes_relay_core::messenger::{
    Action, Bridge, Enrolled, Enrolment, Event, Halt, Ledger, Order, Origin, Polling, Preset, Request,
    Response, Setup, Ticket, Verdict,
};
use hermes_relay_core::secret::SessionToken;
use serde_json::{Value, json};

/// A bridge whose messenger takes everything at once, and whose agent says what the test does.
struct World {
    bridge: Bridge<Polling>,
    now: Time,
    cursor: u64,
    /// The inbox's request that has no answer yet.
    asking: Option<(Ticket, Request)>,
    send_status: u16,
    /// The path and the body of each `POST` but the inbox's.
    posts: Vec<(String, Value)>,
    to_agent: Vec<Value>,
    events: Vec<Event>,
}

impl World {
    fn new() -> Self {
        Self::resuming(Ledger::default(), "/project", "owner")
    }

    fn resuming(ledger: Ledger, cwd: &str, owner: &str) -> Self {
        let (now, cursor) = (start(), ledger.cursor());
        let setup = Setup { preset: Preset::Hermes, cwd: cwd.into(), owner: owner.into() };
        let bridge = Bridge::new(now, setup, ledger, Polling::new(now, SessionToken::new("t"), cursor, 1), 2);
        let (posts, to_agent, events) = Default::default();
        let mut world = Self { bridge, now, cursor, asking: None, send_status: 202, posts, to_agent, events };
        world.wait(0);
        world.greet();
        world.inbox_gets(200, json!({"events": [], "next_cursor": cursor}));
        world
    }

    /// With a turn that is running at home.
    fn working() -> Self {
        let mut world = Self::new();
        world.write("work");
        world.wait(800);
        world
    }

    fn greet(&mut self) {
        let (info, capabilities) = (json!({"name": "hermes-agent"}), json!({"loadSession": true}));
        self.agent(json!({"id": 1, "result": {"protocolVersion": 1, "agentInfo": info, "agentCapabilities": capabilities}}));
    }

    fn wait(&mut self, ms: u64) {
        let end = self.now + Duration::from_millis(ms);
        loop {
            while let Some(action) = self.bridge.poll_action(self.now) {
                self.act(action);
            }
            let due = self.bridge.poll_timeout().filter(|due| *due <= end.monotonic);
            let Some(due) = due else { return self.now = end };
            self.now = self.now + (due - self.now.monotonic);
            self.bridge.handle_timeout(self.now);
        }
    }

    fn act(&mut self, action: Action<(Ticket, Request)>) {
        match action {
            Action::Messenger((ticket, request))
                if request.body.is_none() || request.path.contains("events") =>
            {
                self.asking = Some((ticket, request));
            }
            Action::Messenger((ticket, Request { path, body, .. })) => {
                let status = if path == "/v1/messages" { self.send_status } else { 200 };
                self.posts.push((path, serde_json::from_str(&body.unwrap()).unwrap()));
                self.bridge.handle_messenger(self.now, (ticket, Ok(response(status, &json!({})))));
            }
            Action::Engine(Order::Write(bytes)) => {
                for message in serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>().flatten() {
                    if message["method"] == "session/new" {
                        let opened = json!({"id": message["id"], "result": {"sessionId": format!("s{}", self.cursor)}});
                        self.bridge.handle_output(self.now, format!("{opened}\n").as_bytes());
                    }
                    self.to_agent.push(message);
                }
            }
            Action::Tell(event) => self.events.push(event),
            Action::Save | Action::Engine(_) => {}
        }
    }

    fn inbox_gets(&mut self, status: u16, body: impl ToString) {
        let (ticket, _) = self.asking.take().unwrap();
        self.bridge.handle_messenger(self.now, (ticket, Ok(response(status, &body))));
        self.wait(0);
    }

    fn event(&mut self, conversation: &str, parts: Value, invocation: Option<&str>) -> Value {
        self.cursor += 1;
        json!({"event_id": self.cursor.to_string(), "event_type": "message.received", "data": {
            "invocation_id": invocation,
            "message": {
                "id": "m", "conversation_id": conversation, "sequence": self.cursor, "parts": parts,
                "sender": {"kind": "user", "id": "owner"},
            },
        }})
    }

    fn deliver(&mut self, event: Value) {
        self.inbox_gets(200, json!({"events": [event], "next_cursor": self.cursor}));
    }

    fn write(&mut self, text: &str) {
        let event = self.event("home", json!([{"type": "text", "text": text}]), None);
        self.deliver(event);
    }

    fn invoke(&mut self, text: &str, invocation: &str) {
        let event = self.event("group", json!([{"type": "text", "text": text}]), Some(invocation));
        self.deliver(event);
    }

    fn agent(&mut self, message: Value) {
        self.bridge.handle_output(self.now, format!("{message}\n").as_bytes());
        self.wait(0);
    }

    fn prompt(&self) -> &Value {
        self.to_agent.iter().rfind(|message| message["method"] == "session/prompt").unwrap()
    }

    fn prompts(&self) -> Vec<&str> {
        self.to_agent.iter().filter_map(|message| message["params"]["prompt"][0]["text"].as_str()).collect()
    }

    fn update(&mut self, update: Value) {
        let params = json!({"sessionId": self.prompt()["params"]["sessionId"], "update": update});
        self.agent(json!({"method": "session/update", "params": params}));
    }

    fn say(&mut self, text: &str) {
        self.update(
            json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}),
        );
    }

    fn end(&mut self, reason: &str) {
        self.agent(json!({"id": self.prompt()["id"], "result": {"stopReason": reason}}));
    }

    fn ask(&mut self, mut call: Value, kinds: &[&str]) {
        call["toolCallId"] = "ask".into();
        let options: Vec<_> = kinds
            .iter()
            .map(|kind| json!({"optionId": kind, "name": kind.to_uppercase(), "kind": kind}))
            .collect();
        let params =
            json!({"sessionId": self.prompt()["params"]["sessionId"], "toolCall": call, "options": options});
        self.agent(json!({"id": 0, "method": "session/request_permission", "params": params}));
    }

    /// The option that the agent was last given, or `cancelled`.
    fn outcome(&self) -> Option<&str> {
        let outcome = &self.to_agent.last()?["result"]["outcome"];
        outcome["optionId"].as_str().or(outcome["outcome"].as_str())
    }

    fn sends(&self) -> Vec<&Value> {
        self.posts.iter().filter(|(path, _)| path == "/v1/messages").map(|(_, body)| body).collect()
    }

    fn shown(&self) -> Vec<String> {
        let text = |send: &Value| {
            send["parts"].as_array().unwrap().iter().filter_map(|it| it["text"].as_str()).collect()
        };
        self.sends().into_iter().map(text).collect()
    }

    fn card(&self) -> Value {
        self.sends().last().unwrap()["parts"].as_array().unwrap().last().unwrap()["data"].clone()
    }
}

const BOTH: &[&str] = &["allow_always", "allow_once", "reject_always", "reject_once"];

fn start() -> Time {
    #[allow(clippy::disallowed_methods, reason = "there is no other way to make an instant")]
    Time { monotonic: Instant::now(), wall: SystemTime::UNIX_EPOCH }
}

fn response(status: u16, body: &impl ToString) -> Response {
    Response { status, retry_after: None, body: body.to_string().into() }
}

fn command(line: &str) -> Value {
    json!({"title": "terminal", "kind": "execute", "rawInput": {"command": line}})
}

#[test]
fn only_https_or_this_machine_is_an_origin() {
    for good in ["https://API.example:443/", "http://127.0.0.9:8080", "http://[::1]:1", " http://localhost "]
    {
        assert!(good.parse::<Origin>().is_ok(), "{good}");
    }
    for bad in
        ["http://127.example", "http://127.0.0.1.example", "http://10.0.0.1", "ws://127.0.0.1", "api.example"]
    {
        assert!(bad.parse::<Origin>().is_err(), "{bad}");
    }
    for more in
        ["https://a.example/v1", "https://a.example?x", "https://a.example#x", "https://u:p@a.example"]
    {
        assert!(more.parse::<Origin>().is_err(), "{more}");
    }
    assert_eq!(Origin::PUBLIC.parse::<Origin>().unwrap().as_str(), Origin::PUBLIC);
}

#[test]
fn a_verdict_is_a_whole_message() {
    assert_eq!(Verdict::parse(" Y\tKQZTA\n"), Some(Verdict { id: "kqzta".into(), allows: true }));
    assert_eq!(Verdict::parse("no worry"), Some(Verdict { id: "worry".into(), allows: false }));
    for prose in ["yes", "yes hello", "yes kqzta please", "yeah kqzta", "no kqzt4", "no kqztaa"] {
        assert_eq!(Verdict::parse(prose), None, "{prose}");
    }
}

#[test]
fn messages_within_800_ms_are_one_prompt_and_a_command_stands_alone() {
    let mut world = World::new();
    for text in ["one", "/tmp/two", "/reset", "three"] {
        world.write(text);
        world.wait(799);
    }
    world.wait(1);
    world.write("four");
    for _ in 0..3 {
        world.wait(800);
        world.end("end_turn");
    }

    assert_eq!(world.prompts(), ["one\n\n/tmp/two", "/reset", "three", "four"]);
}

#[test]
fn an_agent_with_the_owners_id_and_events_of_other_types_start_nothing() {
    let mut world = World::new();
    let mut by_agent = world.event("home", json!([{"type": "text", "text": "a"}]), None);
    by_agent["data"]["message"]["sender"]["kind"] = "agent".into();
    let mut edited = world.event("home", json!([{"type": "text", "text": "b"}]), None);
    edited["event_type"] = "message.edited".into();
    let cut = world.event(
        "home",
        json!([{"type": "text", "text": "half SURROGATE"}, {"type": "text", "text": "c"}]),
        None,
    );

    let page = json!({"events": [by_agent, 7, edited, cut], "next_cursor": 3});
    world.inbox_gets(200, page.to_string().replace("SURROGATE", r"\ud83d"));
    world.wait(800);

    let [prompt] = world.prompts()[..] else { panic!("{:?}", world.prompts()) };
    assert_eq!(prompt.replace('\u{fffd}', ""), "half \nc");
}

#[test]
fn a_long_reply_is_one_send_cut_between_characters() {
    let mut world = World::working();
    let answer = format!("a{}", "🦀".repeat(5_000));
    world.say(&answer);
    world.end("end_turn");
    world.write("more");
    world.wait(800);
    world.say(&"word ".repeat(60_000));
    world.end("end_turn");
    world.wait(10_000);

    assert_eq!(world.shown()[0], answer);
    assert!(world.shown()[1].ends_with("The agent's session has all of it.]"));
    let parts: Vec<_> = world.sends().iter().map(|send| send["parts"].as_array().unwrap().clone()).collect();
    assert_eq!(parts.iter().map(Vec::len).collect::<Vec<_>>(), [3, 25]);
    assert!(parts.concat().iter().all(|part| part["text"].as_str().unwrap().len() <= 8_000));
}

#[test]
fn tools_are_labels_and_paragraphs_and_plans_and_diffs_are_paced_messages() {
    let mut world = World::working();
    let plan = |status| json!({"sessionUpdate": "plan", "entries": [{"content": "Fix", "priority": "low", "status": status}]});
    let diff = json!([{"type": "diff", "path": "/a", "oldText": "x\n", "newText": "y\n"}]);

    world.say("Looking.");
    ["pending", "in_progress", "completed"].into_iter().for_each(|status| world.update(plan(status)));
    world.update(
        json!({"sessionUpdate": "tool_call", "toolCallId": "1", "title": "write /a", "content": diff}),
    );
    world.wait(3_000);
    world.say("Done.");
    world.end("end_turn");

    let unclosed = "write /a (outcome not reported)\nfile: /a\n--- before\n+++ after\n@@ -1 +1 @@\n-x\n+y";
    assert_eq!(world.shown(), ["Plan\n· Fix", "Plan\n✓ Fix", unclosed, "Looking.\n\nDone."]);
    let labels: Vec<_> = world.posts.iter().filter_map(|(_, body)| body["label"].as_str()).collect();
    assert_eq!(labels, ["Working", "write /a"]);
}

#[test]
fn no_conversation_gets_more_than_30_messages_in_10_seconds() {
    let mut world = World::new();
    (0..35).for_each(|_| world.write("no worry"));

    world.wait(9_999);
    assert_eq!(world.sends().len(), 30);
    world.wait(1);
    assert_eq!((world.sends().len(), world.prompts().len()), (35, 0));
}

#[test]
fn silence_denies_at_55_seconds_and_says_so() {
    let mut world = World::working();
    world.ask(command("make"), BOTH);

    world.wait(54_999);
    assert_eq!(world.outcome(), None);
    world.wait(1);

    assert_eq!(world.outcome(), Some("reject_once"));
    assert!(world.shown()[1].contains("its 55 s ran out"));
}

#[test]
fn a_question_that_cannot_be_delivered_is_denied_without_the_wait() {
    for (status, ms) in [(403, 0), (503, 2_000)] {
        let mut world = World::working();
        world.send_status = status;
        world.ask(command("make"), BOTH);
        world.wait(ms);

        assert_eq!(world.outcome(), Some("reject_once"));
        assert!(world.shown().last().unwrap().contains("could not be delivered"));
    }
}

#[test]
fn a_button_answers_too_and_allows_only_once() {
    let mut world = World::working();
    world.ask(command("rm\u{202e} a\u{200b}\nforce: no"), BOTH);
    let card = world.card();
    assert_eq!(card["input_preview"], "command: rm\\u{202e} a\\u{200b}\n    force: no");

    let press =
        json!([{"type": "data", "data": {"origin": card["options"][0]["origin"], "option_id": "allow"}}]);
    let event = world.event("home", press, None);
    world.deliver(event);

    assert_eq!(world.outcome(), Some("allow_once"));
}

#[test]
fn what_cannot_be_shown_whole_or_allowed_once_is_denied_with_the_reason() {
    for (call, kinds, reason) in [
        (command(&"x".repeat(6_000)), BOTH, "over 6,000 characters"),
        (json!({"title": "trust me", "rawInput": {}}), BOTH, "did not say what exactly"),
        (command("make"), &["allow_always", "reject_once"], "just once"),
    ] {
        let mut world = World::working();
        world.ask(call, kinds);

        assert_eq!(world.outcome(), Some("reject_once"));
        assert!(matches!(&world.shown()[..], [notice] if notice.contains(reason)), "{:?}", world.shown());
    }
}

#[test]
fn a_small_edit_of_a_large_file_is_asked_as_a_diff_with_its_short_arguments() {
    let mut world = World::working();
    let old: String = (0..5_000).map(|line| format!("line {line}\n")).collect();
    let new = old.replace("line 2500\n", "changed\n");
    let diff = json!([{"type": "diff", "path": "/a", "oldText": old, "newText": new}]);

    let input = json!({"arguments": {"content": new, "replace_all": true}, "warning": "it is sensitive"});

    world.ask(json!({"kind": "edit", "content": diff, "rawInput": input}), BOTH);

    for part in ["-line 2500\n+changed\n", r#""replace_all":true"#, "warning: it is sensitive"] {
        assert!(world.card()["input_preview"].as_str().unwrap().contains(part), "{part}");
    }
}

#[test]
fn among_several_choices_the_question_says_which_a_yes_is() {
    let mut world = World::working();
    world.ask(command("make"), &["allow_once", "allow_once", "reject_once"]);

    assert_eq!(world.card()["input_preview"], "command: make\na yes chooses: ALLOW_ONCE");
}

#[test]
fn a_preview_too_large_for_the_buttons_is_whole_in_the_text() {
    let mut world = World::working();
    world.ask(command(&"🦀".repeat(5_000)), BOTH);

    assert!(world.card().to_string().len() <= 16_000);
    assert!(world.shown()[0].contains(&"🦀".repeat(5_000)));
}

#[test]
fn stop_cancels_the_turn_its_question_and_its_queue() {
    let mut world = World::working();
    world.ask(command("make"), BOTH);
    world.write("then this");

    world.write("/stop");
    assert_eq!(world.outcome(), Some("cancelled"));
    assert!(world.to_agent.iter().any(|message| message["method"] == "session/cancel"));
    world.to_agent.push(Value::Null);
    world.ask(command("make more"), BOTH);
    assert_eq!(world.outcome(), Some("cancelled"));
    world.end("cancelled");
    world.write("something else");
    world.wait(800);

    assert_eq!(world.shown()[1..], ["Stopped before the agent was given:\n> then this", "Stopped."]);
    assert!(world.prompts()[1].starts_with("[My previous message was stopped"));
}

#[test]
fn a_stop_that_hermes_answers_with_an_error_is_a_stop_and_gets_a_new_process() {
    let mut world = World::working();
    world.write("/stop");

    world.agent(json!({"id": world.prompt()["id"], "error": {"code": -32603, "message": "Internal error"}}));
    world.write("next");
    world.greet();

    assert_eq!(world.shown(), ["Stopped."]);
    let methods: Vec<_> = world.to_agent[3..].iter().map(|message| &message["method"]).collect();
    assert_eq!(methods, ["session/cancel", "initialize", "session/load"]);
}

#[test]
fn a_group_gets_one_send_after_typing_has_stopped_and_its_questions_go_home() {
    let mut world = World::working();
    world.end("end_turn");
    world.posts.clear();
    world.invoke("@hermes deploy", "ivk");
    world.invoke("this part too", "ivk");
    world.wait(800);

    world.update(json!({"sessionUpdate": "plan", "entries": [{"content": "a", "priority": "low", "status": "pending"}]}));
    world.ask(command("make"), BOTH);
    world.write(&format!("yes {}", world.card()["request_id"].as_str().unwrap()));
    world.say("Deployed.");
    world.end("end_turn");

    assert_eq!(world.prompts()[1], "@hermes deploy\n\nthis part too");
    let routes = world
        .posts
        .iter()
        .map(|(path, body)| (path.rsplit('/').next().unwrap(), body["invocation_id"].as_str()));
    let ivk = Some("ivk");
    assert_eq!(
        routes.collect::<Vec<_>>(),
        [("responding", ivk), ("messages", None), ("typing", ivk), ("messages", ivk)]
    );
}

#[test]
fn a_reply_that_a_group_refuses_goes_home_and_then_to_the_terminal() {
    let mut world = World::working();
    world.end("end_turn");
    world.invoke("hello", "ivk");
    world.wait(800);
    world.send_status = 403;
    world.say("Hello.");
    world.end("end_turn");

    assert_eq!(world.sends()[2]["conversation_id"], "home");
    assert!(
        matches!(world.events.last(), Some(Event::Unposted { text, .. }) if text.ends_with("\n\nHello."))
    );
}

#[test]
fn a_session_is_not_loaded_in_another_directory() {
    let mut before = World::working();
    before.end("end_turn");

    let mut world = World::resuming(before.bridge.ledger().clone(), "/elsewhere", "owner");
    world.write("hello");
    world.wait(800);
    world.end("end_turn");

    assert_eq!(world.to_agent[1]["method"], "session/new");
    assert!(world.shown()[0].contains("has started a new one"));
}

#[test]
fn a_new_owner_inherits_no_waiting_message() {
    let mut before = World::new();
    before.write("from the former owner");

    let mut world = World::resuming(before.bridge.ledger().clone(), "/project", "heir");
    world.wait(800);

    assert_eq!(world.to_agent.len(), 1);
}

#[test]
fn an_agent_of_another_protocol_version_stops_the_bridge() {
    let mut world = World::new();
    world.bridge.handle_exit(world.now, "gone".into());
    world.write("hello");

    world.agent(json!({"id": 1, "result": {"protocolVersion": 2}}));

    assert!(
        matches!(world.events.last(), Some(Event::Stopped(Some(Halt::Engine(why)))) if why.contains("version 2"))
    );
    assert_eq!(world.bridge.ledger().queued(), 1);
}

#[test]
fn a_refused_poll_stops_the_bridge_unless_there_is_a_safe_way_back() {
    let error = |code: &str, details: Value| json!({"error": {"code": code, "details": details}});
    for (status, body, halt) in [
        (401, json!({}), Halt::Revoked),
        (409, error("terminated_by_other_consumer", json!({})), Halt::Displaced),
        (409, error("conflict", json!({})), Halt::Webhook),
        (422, error("invalid_request", json!({"latest_sequence": 9})), Halt::Cursor("HTTP 422".into())),
        (
            410,
            error("cursor_expired", json!({"highest_delivered_cursor": 0})),
            Halt::Cursor("HTTP 410".into()),
        ),
    ] {
        let mut world = World::new();
        world.inbox_gets(status, body);

        assert_eq!(world.events.last(), Some(&Event::Stopped(Some(halt))));
    }
}

#[test]
fn a_failing_poll_backs_off_and_never_goes_back() {
    let mut world = World::working();
    let mut waits = Vec::new();
    for (status, body) in [(200, r#"{"events": [], "next_cursor": 0}"#), (200, "<html>"), (404, "")]
        .into_iter()
        .chain([(503, ""); 6])
    {
        world.inbox_gets(status, body);
        let failed = world.now;
        while world.asking.is_none() {
            world.wait(10);
        }
        waits.push(world.now.since(failed).as_millis());
    }

    let about = [500, 1_000, 2_000, 4_000, 8_000, 16_000, 30_000, 30_000, 30_000];
    assert!(
        waits.iter().zip(about).all(|(wait, about)| wait.abs_diff(about) <= about * 3 / 10 + 10),
        "{waits:?}"
    );
    assert!(world.asking.unwrap().1.path.contains("cursor=1&"));
}

#[test]
fn pairing_outlasts_passing_errors_and_obeys_retry_after_until_the_code_expires() {
    let now = start();
    let mut enrolment = Enrolment::new(now, "laptop", Preset::Codex);
    let offer = json!({"pairing_id": "a/b", "code": "c", "url": "u", "poll_token": "p", "expires_in": 600});
    assert!(matches!(
        enrolment.handle_outcome(now, Ok(response(201, &offer))),
        Ok(Some(Enrolled::Offered { .. }))
    ));
    assert_eq!(enrolment.request().path, "/v1/pairings/a%2Fb?wait=true");

    enrolment.handle_outcome(now, Ok(Response { retry_after: Some(10), ..response(429, &"") })).unwrap();
    assert_eq!(enrolment.due().since(now), Duration::from_secs(10));
    let halt = loop {
        if let Err(halt) = enrolment.handle_outcome(enrolment.due(), Err("no route".into())) {
            break halt;
        }
    };

    assert_eq!((halt, enrolment.due().since(now).as_secs()), (Halt::Lapsed("the code expired"), 602));
}
