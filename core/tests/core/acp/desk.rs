//! An editor, a relay's gateways and a disk around one agent, in virtual time. Whatever the agent puts out is
//! checked against the invariants. The fuzz target `acp` plays its schedules here too.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::Time;
use hermes_relay_core::access::Capability;
use hermes_relay_core::acp::agent::{
    Agent, Disk, Errand, GATEWAYS, GatewayId, Output, Record, ServiceState, Setup,
};
use hermes_relay_core::chat::Conversation;
use hermes_relay_core::grants::{Answer, Edit, Question};
use hermes_relay_core::plan::Change;
use hermes_relay_core::service::control::Loan;
use serde_json::{Value, json};

pub(crate) const PROJECT: &str = if cfg!(windows) { r"C:\project" } else { "/project" };
pub(crate) const OTHER_PROJECT: &str = if cfg!(windows) { r"C:\other" } else { "/other" };

pub(crate) struct Desk {
    pub(crate) agent: Agent,
    pub(crate) now: Time,
    /// Whether the relay and the disk answer as soon as they are asked. Otherwise each waits for a `step`.
    pub(crate) is_prompt: bool,
    /// All that the editor has been sent.
    pub(crate) heard: Vec<Value>,
    /// All that the gateways have been asked.
    pub(crate) calls: Vec<Value>,
    pub(crate) answers: Vec<Answer>,
    pub(crate) abandoned: usize,
    pub(crate) loan: Option<Loan>,
    /// What the tool service reports ahead of each channel.
    pub(crate) service: ServiceState,
    pub(crate) files: Files,
    /// The stored conversations' messages.
    pub(crate) stored: BTreeMap<String, Vec<Value>>,
    pub(crate) channels: BTreeMap<GatewayId, Channel>,
    /// The agent's requests that the editor has still to answer.
    pub(crate) asked: Vec<Value>,
    pub(crate) unanswered: BTreeMap<u64, Value>,
    chores: VecDeque<Chore>,
    open_calls: BTreeSet<(String, String)>,
    submitted: BTreeSet<u64>,
    /// The user's yeses that have not been passed on.
    yeses: usize,
    count: u64,
}

#[derive(Default)]
pub(crate) struct Channel {
    is_open: bool,
    /// The live id of its conversation, and the stored one.
    conversation: Option<(String, String)>,
}

#[derive(Default)]
pub(crate) struct Files {
    pub(crate) content: BTreeMap<PathBuf, Vec<u8>>,
    pub(crate) records: Vec<Record>,
}

enum Chore {
    Dial(GatewayId),
    Serve(GatewayId, Value),
    End(GatewayId),
    Run(Errand),
}

impl Desk {
    #[allow(clippy::disallowed_methods, reason = "virtual time has to start somewhere")]
    pub(crate) fn new() -> Self {
        let setup = Setup {
            device: "laptop".into(),
            directory: PROJECT.into(),
            conversation: Conversation::default(),
        };
        Self {
            agent: Agent::new(setup),
            now: Time {
                monotonic: Instant::now(),
                wall: SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000),
            },
            is_prompt: true,
            heard: Vec::new(),
            calls: Vec::new(),
            answers: Vec::new(),
            abandoned: 0,
            loan: None,
            service: ServiceState { is_exclusive: false, has_tools: true },
            files: Files::default(),
            stored: BTreeMap::new(),
            channels: BTreeMap::new(),
            asked: Vec::new(),
            unanswered: BTreeMap::new(),
            chores: VecDeque::new(),
            open_calls: BTreeSet::new(),
            submitted: BTreeSet::new(),
            yeses: 0,
            count: 0,
        }
    }

    /// Sends a request, and gives its id.
    pub(crate) fn request(&mut self, method: &str, params: Value) -> u64 {
        self.count += 1;
        let id = self.count;
        self.unanswered.insert(id, params.clone());
        self.send(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        id
    }

    /// The words name the request, so that it is known when a gateway is given them.
    pub(crate) fn prompt(&mut self, session: &str) -> u64 {
        let words = json!([{ "type": "text", "text": format!("prompt {}", self.count + 1) }]);
        self.request("session/prompt", json!({ "sessionId": session, "prompt": words }))
    }

    pub(crate) fn cancel(&mut self, session: &str) {
        self.send(&json!({ "method": "session/cancel", "params": { "sessionId": session } }));
    }

    /// Answers one of the agent's requests, whether or not it is still open.
    pub(crate) fn choose(&mut self, request: &Value, option: &str) {
        let was_open = self.asked.extract_if(.., |open| open["id"] == request["id"]).count() > 0;
        self.yeses += usize::from(was_open && option.starts_with("allow"));
        let outcome = json!({ "outcome": "selected", "optionId": option });
        self.send(&json!({ "id": request["id"], "result": { "outcome": outcome } }));
    }

    pub(crate) fn send(&mut self, message: &Value) {
        self.agent.handle_bytes(self.now, format!("{message}\n").as_bytes());
        self.settle();
    }

    /// An event of the conversation that `gateway` has open.
    pub(crate) fn emit(&mut self, gateway: GatewayId, kind: &str, payload: Value) {
        if let Some((live, _)) = self.channels.get(&gateway).and_then(|it| it.conversation.clone()) {
            let params = json!({ "type": kind, "session_id": live, "payload": payload });
            self.deliver(gateway, "tui.rpc.event", json!({ "params": params }));
            self.settle();
        }
    }

    pub(crate) fn cut(&mut self, gateway: GatewayId) {
        self.channels.remove(&gateway);
        self.agent.handle_ended(self.now, gateway, "the link dropped");
        self.settle();
    }

    /// The tool service asks about a command.
    pub(crate) fn question(&mut self, command: &str) -> Question {
        let question = self.question_about(command);
        self.ask(&question);
        question
    }

    pub(crate) fn question_about(&mut self, command: &str) -> Question {
        self.count += 1;
        Question {
            id: format!("grant-{}", self.count).into(),
            host: "ws://host".into(),
            tool: "desktop_terminal".into(),
            capability: Capability::Commands,
            action: "Terminal command".into(),
            details: vec![("Directory".into(), PROJECT.into()), ("Command".into(), command.into())],
            diff: None,
            edit: None,
            editable: false,
            warning: None,
            offer: Vec::new(),
            terms: None,
            reason: None,
            asked_ms: 0,
        }
    }

    pub(crate) fn ask(&mut self, question: &Question) {
        self.agent.handle_question(self.now, Arc::new(question.clone()));
        self.settle();
    }

    pub(crate) fn wait(&mut self, span: Duration) {
        let end = self.now + span;
        while let Some(due) = self.agent.poll_timeout().filter(|due| *due <= end.monotonic) {
            self.now = self.now + due.saturating_duration_since(self.now.monotonic);
            self.agent.handle_timeout(self.now);
            assert!(self.agent.poll_timeout().is_none_or(|next| next > self.now.monotonic), "a timer spins");
            self.settle();
        }
        self.now = end;
    }

    /// The machine sleeps through every deadline.
    fn sleep(&mut self) {
        self.now = self.now + Duration::from_secs(601);
        self.agent.handle_timeout(self.now);
        self.settle();
    }

    /// Takes what the agent has put out.
    pub(crate) fn settle(&mut self) {
        self.collect();
        while self.is_prompt && self.step() {}
    }

    /// Does the oldest thing that the agent is waiting for. Returns whether there was one.
    pub(crate) fn step(&mut self) -> bool {
        let Some(chore) = self.chores.pop_front() else { return false };
        match chore {
            Chore::Dial(id) if self.channels.contains_key(&id) => {
                self.agent.handle_service(self.now, self.service);
                self.agent.handle_up(self.now, id, None);
            }
            Chore::Serve(id, message) if self.channels.contains_key(&id) => self.serve(id, &message),
            Chore::End(id) if self.channels.remove(&id).is_some() => {
                self.agent.handle_ended(self.now, id, "closed")
            }
            Chore::Run(errand) => self.agent.handle_done(self.now, errand.run(&self.files)),
            _ => {}
        }
        self.collect();
        true
    }

    /// With the editor answering and the gateways silent, everything ends. Then the agent does.
    pub(crate) fn wind_down(&mut self) {
        self.is_prompt = true;
        self.settle();
        for _ in 0..=self.unanswered.len() {
            self.asked.clone().iter().for_each(|request| self.choose(request, "reject"));
            self.sleep();
        }
        assert_eq!(self.unanswered, BTreeMap::new(), "every request is answered");
        assert_eq!((&self.loan, &self.open_calls, &self.asked), (&None, &BTreeSet::new(), &Vec::new()));
        self.agent.close(self.now, "closing");
        self.settle();
        assert!(self.agent.is_finished() && self.channels.is_empty());
    }

    fn collect(&mut self) {
        while let Some(output) = self.agent.poll_output() {
            match output {
                Output::Dial(id, _) => {
                    self.channels.insert(id, Channel { is_open: true, conversation: None });
                    assert!(self.channels.len() <= GATEWAYS);
                    self.chores.push_back(Chore::Dial(id));
                }
                Output::Send(id, message) => {
                    assert!(self.channels[&id].is_open, "nothing is sent after hanging up");
                    let message: Value = serde_json::from_slice(&message).unwrap();
                    self.check_call(&message["payload"]);
                    self.chores.push_back(Chore::Serve(id, message));
                }
                Output::HangUp(id, _) => {
                    assert!(std::mem::take(&mut self.channels.get_mut(&id).unwrap().is_open));
                    self.chores.push_back(Chore::End(id));
                }
                Output::Attend(loan) => self.loan = loan,
                Output::Abandon => self.abandoned += 1,
                Output::Answer(_, answer) => {
                    self.spend_yes(!matches!(answer, Answer::Reject(_)));
                    self.answers.push(answer);
                }
                Output::Errand(errand) => self.chores.push_back(Chore::Run(errand)),
                Output::Remember(record) => {
                    self.files.records.retain(|other| other.id != record.id);
                    self.files.records.push(record);
                }
            }
        }
        for line in String::from_utf8(self.agent.poll_transmit().unwrap_or_default()).unwrap().lines() {
            let message: Value = serde_json::from_str(line).unwrap();
            self.check_message(&message);
            self.heard.push(message);
        }
    }

    fn check_call(&mut self, call: &Value) {
        let params = &call["params"];
        self.spend_yes(call["method"] == "approval.respond" && params["choice"] != "deny");
        if call["method"] == "prompt.submit" {
            assert!(self.loan.is_some(), "the project is lent before a prompt leaves");
            let number = params["text"].as_str().unwrap().strip_prefix("prompt ");
            if let Some(id) = number.and_then(|rest| rest.lines().next()?.parse().ok()) {
                assert!(self.submitted.insert(id), "no prompt is submitted twice");
                assert!(self.unanswered.contains_key(&id), "no prompt is submitted after its answer");
            }
        }
        self.calls.push(call.clone());
    }

    fn spend_yes(&mut self, is_yes: bool) {
        self.yeses = self.yeses.checked_sub(is_yes.into()).expect("each yes is one that the user gave");
    }

    fn check_message(&mut self, message: &Value) {
        let (params, update) = (&message["params"], &message["params"]["update"]);
        let call =
            |call: &Value| (params["sessionId"].as_str().unwrap().to_owned(), call["toolCallId"].to_string());
        match (message["method"].as_str(), update["sessionUpdate"].as_str()) {
            (None, _) => {
                let Some(id) = message["id"].as_u64() else { return };
                let session =
                    self.unanswered.remove(&id).expect("each request is answered once")["sessionId"].take();
                // The agent may have begun the next turn by itself, but not in the same breath.
                if self.submitted.contains(&id) {
                    assert!(
                        self.open_calls.iter().all(|(own, _)| session != own.as_str()),
                        "calls end first"
                    );
                    let is_left = |it: &Value| {
                        it["params"]["sessionId"] == session && it["params"]["options"].is_array()
                    };
                    assert!(!self.asked.iter().any(is_left), "permission requests end first");
                }
            }
            (Some("$/cancel_request"), _) => self.asked.retain(|open| open["id"] != params["requestId"]),
            (Some("session/update"), Some(kind @ ("tool_call" | "tool_call_update"))) => {
                let was_open = self.open_calls.remove(&call(update));
                assert_eq!(was_open, kind == "tool_call_update", "a call is announced once, and ends once");
                if update["status"] != "completed" && update["status"] != "failed" {
                    self.open_calls.insert(call(update));
                }
            }
            (Some("session/update"), _) => {}
            (Some(method), _) => {
                assert!(
                    method == "fs/read_text_file" || self.open_calls.contains(&call(&params["toolCall"]))
                );
                self.asked.push(message.clone());
            }
        }
    }

    fn serve(&mut self, id: GatewayId, message: &Value) {
        let (call, channel) = (&message["payload"], self.channels.get_mut(&id).unwrap());
        self.count += 1;
        let (live, named) =
            (format!("live-{}", self.count), call["params"]["session_id"].as_str().unwrap_or_default());
        let result = match call["method"].as_str().or(message["type"].as_str()).unwrap() {
            "tui.attach" => {
                return self.deliver(id, "tui.rpc.event", json!({ "params": { "type": "gateway.ready" } }));
            }
            "tui.detach" => return channel.conversation = None,
            "ping" => return,
            "session.create" => {
                let stored = format!("stored-{}", self.count);
                channel.conversation = Some((live.clone(), stored.clone()));
                json!({ "session_id": live, "stored_session_id": stored })
            }
            "session.resume" => {
                let Some(messages) = self.stored.get(named) else {
                    let error = json!({ "code": 4007, "message": "session not found" });
                    return self.deliver(id, "tui.rpc.response", json!({ "id": call["id"], "error": error }));
                };
                channel.conversation = Some((live.clone(), named.into()));
                json!({ "session_id": live, "resumed": named, "messages": messages })
            }
            "session.list" => {
                let rows = self
                    .stored
                    .iter()
                    .map(|(id, messages)| json!({ "id": id, "preview": messages[0]["text"] }));
                json!({ "sessions": rows.collect::<Vec<_>>() })
            }
            "prompt.submit" => {
                let (live, stored) = channel.conversation.clone().unwrap();
                assert_eq!(live, named, "a prompt goes to the conversation that is open");
                self.stored
                    .entry(stored)
                    .or_default()
                    .push(json!({ "role": "user", "text": call["params"]["text"] }));
                json!({ "status": "streaming" })
            }
            _ => json!({}),
        };
        self.deliver(id, "tui.rpc.response", json!({ "id": call["id"], "result": result }));
    }

    fn deliver(&mut self, id: GatewayId, kind: &str, payload: Value) {
        let envelope = json!({ "channel": "tui", "type": kind, "id": "", "payload": payload });
        self.agent.handle_envelopes(self.now, id, &envelope.to_string());
    }
}

impl Disk for Files {
    fn read(&self, path: &Path, limit: usize) -> Option<Vec<u8>> {
        self.content.get(path).filter(|bytes| bytes.len() <= limit).cloned()
    }

    fn fit_picture(&self, bytes: Vec<u8>, _: usize) -> Result<(&'static str, Vec<u8>), String> {
        bytes.starts_with(b"\x89PNG").then_some(("png", bytes)).ok_or_else(|| "it is no image".into())
    }

    fn edit(&self, path: &Path, change: &Change) -> Option<Edit> {
        Edit::of(path, self.content.get(path).map(Vec::as_slice), change)
    }

    fn records(&self) -> Result<Vec<Record>, String> {
        Ok(self.records.clone())
    }
}

/// Plays a schedule of actions, each with a number that picks what it acts on.
pub(crate) fn play(schedule: &[(u8, u8)]) -> Desk {
    let (mut desk, mut questions) = (Desk::new(), Vec::new());
    for &(action, pick) in schedule {
        let among = |count: usize| usize::from(pick) % count.max(1);
        let known = desk.heard.iter().filter_map(|it| it["result"]["sessionId"].as_str());
        let sessions: Vec<_> = known.map(String::from).collect();
        let session = sessions.get(among(sessions.len())).cloned().unwrap_or_else(|| "unknown".into());
        let cwd = if pick < 200 { PROJECT } else { OTHER_PROJECT };
        let gateway = desk.channels.keys().nth(among(desk.channels.len())).copied();
        let tool = ["desktop_terminal", "desktop_write_file", "terminal"][usize::from(pick / 8) % 3];
        let call = json!({ "tool_id": pick / 8 % 3, "name": tool, "args": { "path": "a", "content": "b" } });
        let mut emit =
            |kind, payload: Value| gateway.into_iter().for_each(|id| desk.emit(id, kind, payload.clone()));
        match action % 32 {
            0 => emit("message.delta", json!({ "text": "word" })),
            1 | 2 => emit("tool.start", call),
            3 | 4 => emit("tool.complete", call),
            5 | 6 => emit("message.complete", json!({ "text": "done", "status": if pick < 200 { "complete" } else { "error" } })),
            7 => emit("approval.request", json!({ "command": "rm", "choices": ["once", "deny"] })),
            8 => emit("clarify.request", json!({ "request_id": pick, "question": "Which?", "choices": ["a"] })),
            9 => emit(["message.start", "secret.request", "error", "session.title"][among(4)], json!({ "title": "t" })),
            10..=12 => _ = desk.request("session/new", json!({ "cwd": cwd })),
            13..=17 => _ = desk.prompt(&session),
            18 => {
                let blocks = json!([{ "type": "image", "data": if pick < 200 { "iVBORw==" } else { "" }, "mimeType": "" }]);
                desk.request("session/prompt", json!({ "sessionId": session, "prompt": blocks }));
            }
            19 => _ = desk.request("session/load", json!({ "sessionId": session, "cwd": cwd })),
            20 => _ = desk.request("session/list", json!({})),
            21 if pick < 128 => _ = desk.request("session/close", json!({ "sessionId": session })),
            21 => desk.send(&json!({ "method": "$/cancel_request", "params": { "requestId": desk.count - desk.count.min(among(4) as u64) } })),
            22 => desk.cancel(&session),
            23 | 24 => questions.push(desk.question("make").id),
            25 => {
                questions.get(among(questions.len())).inspect(|id| desk.agent.handle_closed(desk.now, id));
                desk.settle();
            }
            26 | 27 => {
                let mut requests = desk.heard.iter().rev().filter(|it| it["method"] == "session/request_permission");
                if let Some(request) = requests.nth(among(2)).cloned() {
                    desk.choose(&request, ["allow_once", "reject", "choice_1"][among(3)]);
                }
            }
            28 if pick >= 200 => desk.service.is_exclusive ^= true,
            28 => gateway.into_iter().for_each(|id| desk.cut(id)),
            29 if pick < 200 => desk.wait(Duration::from_millis([300, 4_000][among(2)])),
            29 => desk.sleep(),
            30 => desk.is_prompt = pick >= 128,
            _ => (0..=among(8)).for_each(|_| _ = desk.step()),
        }
    }
    desk.wind_down();
    desk
}
