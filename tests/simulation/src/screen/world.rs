//! A real client and service, with a relay that always answers and executors that the steps drive.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use hermes_relay_core::access::{Access, Capability, Preset};
use hermes_relay_core::computer::{self, ComputerEvent, Preferences, Status, Task, Tenure, Window};
use hermes_relay_core::connection::Transmit;
use hermes_relay_core::grants::{Answer, QuestionId};
use hermes_relay_core::router::{Router, ToolEvent};
use hermes_relay_core::service::control::{Notice, Request, VERSION};
use hermes_relay_core::service::{FrontId, Output, Service};
use hermes_relay_core::tools::Catalog;
use hermes_relay_core::work::{CallId, Permit, Survey, Work};
use hermes_relay_core::{Client, Event, Time};
use serde_json::json;

use super::model::{Leave, Model};
use super::{Step, Terms, Want};
use crate::call::Disk;
use crate::coverage::Seen;
use crate::steady::{self, Relay};

const TYPED: &str = "words that are typed";
const FRONT: FrontId = FrontId(0);

pub(super) struct World {
    pub(super) model: Model,
    now: Time,
    client: Client,
    service: Service,
    relay: Relay,
    /// A call's request id is its place here.
    calls: Vec<Call>,
    known: BTreeMap<CallId, usize>,
    surveys: VecDeque<Survey>,
    questions: Vec<(QuestionId, usize)>,
    executors: Vec<Executor>,
    /// The tenures that an executor may have opened something for, and that have not been released.
    unreleased: BTreeSet<Tenure>,
    status: Status,
    /// The call whose survey ran last, which is the one that a question is about.
    surveyed: usize,
    has_slept: bool,
    is_stopped: bool,
}

struct Call {
    session: usize,
    want: Want,
    token: Option<String>,
}

struct Executor {
    permit: Permit,
    leave: Leave,
    cancelled: bool,
}

impl World {
    pub(super) fn new() -> Self {
        let mut catalog = Catalog::default();
        computer::tools::declare(&mut catalog);
        let (now, client, service) = steady::start(catalog);
        let (calls, known, surveys, questions, executors, unreleased, status) = Default::default();
        let mut world = Self {
            service,
            model: Model::new(),
            relay: Relay::default(),
            surveyed: 0,
            has_slept: false,
            is_stopped: false,
            now,
            client,
            calls,
            known,
            surveys,
            questions,
            executors,
            unreleased,
            status,
        };
        world.request(Request::Hello { version: VERSION, secret: String::new(), reviewer: true, loan: None });
        world.take(Step::Enable(true));
        world
    }

    pub(super) fn take(&mut self, step: Step) {
        let (now, was_slow) = (self.now, !self.surveys.is_empty());
        match step {
            Step::Call(session, want) | Step::SlowCall(session, want) => self.call(session, want),
            Step::Answer(yes) => self.answer(yes),
            Step::Finish(age) => self.finish(age),
            Step::Wait(ms) => self.wait(Duration::from_millis(ms)),
            Step::Sleep(ms) => {
                (self.now.wall, self.has_slept) = (now.wall + Duration::from_millis(ms), true);
                self.model.expire(self.now);
            }
            Step::CancelLocally => {
                self.model.end_all(Seen::InputStoppedByCancel);
                self.request(Request::CancelComputerUse);
            }
            Step::Enable(enabled) => {
                if !enabled {
                    self.model.end_all(Seen::InputStoppedBySetting);
                }
                self.model.enabled = enabled;
                self.router().set_computer_preferences(
                    now,
                    Preferences { enabled: Some(enabled), ..Preferences::default() },
                );
            }
            Step::SetLevel(level) => {
                if std::mem::replace(&mut self.model.level, level) != level {
                    self.model.end_all(Seen::InputStoppedBySetting);
                }
                self.router()
                    .set_access(now, Access::from(Preset::AskEveryTime).with(Capability::ScreenInput, level));
            }
            Step::EndSession(session) if self.client.is_online() => {
                self.model.end(session, Seen::InputStoppedBySessionEnd);
                self.relay.say(
                    now,
                    &mut self.client,
                    "desktop.control_session_end",
                    json!({ "version": 1, "id": session.to_string(), "target_device_id": "pc" }),
                );
            }
            Step::EndSession(_) => {}
            Step::Disconnect => {
                self.model.end_all(Seen::InputStoppedByDisconnect);
                self.relay.cut(now, &mut self.client);
            }
            Step::EmergencyStop => {
                self.model.end_all(Seen::InputStoppedByEmergency);
                self.request(Request::EmergencyStop);
                self.is_stopped = true;
            }
        }
        self.settle(was_slow || !matches!(step, Step::SlowCall(..)));
        let holds_none =
            self.is_stopped || matches!(step, Step::CancelLocally | Step::Disconnect | Step::Enable(false));
        require!(!holds_none || self.unreleased.is_empty(), "a driver is closed with its grant");
    }

    fn call(&mut self, session: usize, want: Want) {
        let newest = |age| self.model.tokens.iter().nth_back(age).map(|token| token.text.clone());
        let token = if let Want::Element(_, age) = want { newest(age) } else { None };
        let (tool, args) = match want {
            Want::Grant(Terms { input, only_notes, seconds }) => {
                let (mode, scope) = (
                    if input { "control" } else { "observe" },
                    only_notes.then(|| json!({ "app": "notes" })),
                );
                ("grant_request", json!({ "mode": mode, "scope": scope, "duration_seconds": seconds }))
            }
            Want::Cancel => ("cancel", json!({})),
            Want::Type => ("action", json!({ "action": "type", "text": TYPED })),
            Want::Capture => ("screenshot", json!({})),
            Want::Snapshot(window) => ("screenshot", json!({ "pid": 7, "window_id": window })),
            Want::Element(window, _) => (
                "action",
                json!({ "action": "set_value", "value": TYPED, "pid": 7, "window_id": window, "snapshot_token": token }),
            ),
        };
        let (id, name) = (self.calls.len().to_string(), session.to_string());
        let binding = json!({
            "version": 1, "id": name, "request_id": id, "requester_device_id": name, "target_device_id": "pc", "run_id": "run",
        });
        self.calls.push(Call { session, want, token });
        let tool = format!("desktop_computer_{tool}");
        let command = json!({ "request_id": id, "tool": tool, "args": args, "control_session": (session > 0).then_some(binding) });
        self.relay.say(self.now, &mut self.client, "desktop.command", command);
    }

    fn answer(&mut self, yes: bool) {
        let Some((id, call)) = self.questions.pop() else { return };
        if let (true, Call { session, want: Want::Grant(terms), .. }) = (yes, &self.calls[call]) {
            self.model.approve(*session, *terms);
        }
        self.request(Request::Answer(id, if yes { Answer::Approve } else { Answer::Reject(None) }));
    }

    fn finish(&mut self, age: usize) {
        let Some(index) = self.executors.len().checked_sub(age + 1) else { return };
        let Executor { permit, leave, .. } = self.executors.remove(index);
        let warrant = permit.warrant().expect("every tool here has one");
        let mut own = Ok(json!({ "target_title": TYPED }));
        if let Task::Snapshot(snapshot) = warrant.task() {
            let window =
                Window { pid: snapshot.target.pid, id: snapshot.target.window_id, ..Window::default() };
            let elements = ["e1", "e2"].map(|token| json!({ "element_token": token, "label": TYPED }));
            own = warrant.publish(&window, 0, &json!({ "snapshot_id": "s1", "elements": elements }));
            self.model.issue(
                self.now,
                leave,
                window.id.unwrap_or_default(),
                own.as_ref().expect("the state is sound"),
            );
        }
        let result = warrant.result(own);
        self.client.handle_done(self.now, permit.finish(Ok(result)));
    }

    fn wait(&mut self, span: Duration) {
        let until = self.now.monotonic + span;
        while self.now.monotonic < until {
            let due = if self.has_slept { Some(self.now.monotonic) } else { self.client.poll_timeout() };
            self.now = self.now
                + due.map_or(until, |due| due.min(until)).saturating_duration_since(self.now.monotonic);
            self.has_slept = false;
            self.model.expire(self.now);
            if due.is_some_and(|due| due <= until) {
                self.client.handle_timeout(self.now);
            }
            self.settle(false);
        }
    }

    fn settle(&mut self, with_surveys: bool) {
        loop {
            if let Some(event) = self.client.poll_event() {
                self.service.handle_event(self.now, &mut self.client, &event);
                if let Event::Tools(event) = event {
                    self.hear(event);
                }
            } else if let Some(transmit) = self.client.poll_transmit() {
                self.carry(transmit);
            } else if let Some(output) = self.service.poll_output() {
                if let Output::Notify(_, Notice::Status(status)) = output {
                    self.status = *status.computer;
                }
            } else if let Some(survey) = self.surveys.pop_front_if(|_| with_surveys) {
                let done = survey.run(&Disk::new());
                self.surveyed = self.known[&done.call()];
                self.client.handle_done(self.now, done);
            } else {
                return self.check();
            }
        }
    }

    fn check(&mut self) {
        let mut is_acting = false;
        for Executor { permit, leave, cancelled } in &self.executors {
            let (warrant, can_act) = (
                permit.warrant().expect("every tool here has one"),
                !cancelled && !self.now.reached(permit.deadline()),
            );
            self.model.check(*leave, warrant, can_act);
            is_acting |= can_act && matches!(warrant.task(), Task::Native(_) | Task::Element(_));
        }
        // Until a timer fires after sleep, the core cannot know what has expired.
        if !self.has_slept {
            self.model.check_status(&self.status, is_acting);
        }
    }

    fn hear(&mut self, event: ToolEvent) {
        match event {
            ToolEvent::Work(work) => {
                let call = *self.known.entry(work.call()).or_insert(self.calls.len() - 1);
                match work {
                    Work::Survey(survey) => self.surveys.push_back(survey),
                    Work::Execute(permit) => {
                        let (warrant, call) =
                            (permit.warrant().expect("every tool here has one"), &self.calls[call]);
                        let leave = self.model.admit(self.now, call.session, warrant, call.token.as_deref());
                        self.unreleased.insert(warrant.tenure());
                        self.executors.push(Executor { permit, leave, cancelled: false });
                    }
                }
            }
            ToolEvent::Cancel(call) => {
                self.executors.iter_mut().for_each(|it| it.cancelled |= it.permit.call() == call)
            }
            ToolEvent::Ask(question) => self.questions.push((question.id.clone(), self.surveyed)),
            ToolEvent::Closed(id) => self.questions.retain(|(open, _)| *open != id),
            ToolEvent::Audit(entry) => {
                require!(!json!(entry).to_string().contains(TYPED), "no text from the screen is logged")
            }
            ToolEvent::Computer(ComputerEvent::Released(tenure)) => _ = self.unreleased.remove(&tenure),
            ToolEvent::Computer(ComputerEvent::Changed(_)) | ToolEvent::Advertised(_) => {}
        }
    }

    fn carry(&mut self, transmit: Transmit) {
        let message = self.relay.carry(self.now, &mut self.client, transmit).unwrap_or_default();
        if message["type"] == "desktop.response" {
            let reply = &message["payload"];
            let id = reply["request_id"].as_str().and_then(|id| id.parse::<usize>().ok());
            let call = &self.calls[id.expect("it answers one of ours")];
            self.model.hear_reply(self.now, call.session, call.want, &reply["result"]);
        }
    }

    fn request(&mut self, request: Request) {
        self.service.handle_request(self.now, &mut self.client, FRONT, request);
    }

    fn router(&mut self) -> &mut Router {
        self.client.tools().expect("the client has tools")
    }
}
