//! Plays a show, and keeps its own account of the mode and of what the agent was told.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use hermes_relay_core::access::{Access, Capability, Level, Preset};
use hermes_relay_core::autopilot::{self, Fault, Orb, Order, Preferences, SURFACES, Saved, Scene, Update};
use hermes_relay_core::router::{Router, ToolEvent};
use hermes_relay_core::service::control::{Notice, Request, VERSION};
use hermes_relay_core::service::{FrontId, Output, Service};
use hermes_relay_core::tools::Catalog;
use hermes_relay_core::work::{Permit, Work};
use hermes_relay_core::{Client, Event, Time};
use serde_json::{Value, json};

use super::{Grant, Step, Want};
use crate::call::Disk;
use crate::coverage::{Coverage, Seen};
use crate::steady::{self, Relay};

const TITLE: &str = "a window's title";
const SENSITIVE: &str = "My bank";
const BODY: &str = "words on a panel";
const USER: FrontId = FrontId(0);
const START: Duration = Duration::from_secs(30);
const SILENCE: Duration = Duration::from_secs(180);

pub(super) struct World {
    pub(super) coverage: Coverage,
    now: Time,
    client: Client,
    service: Service,
    relay: Relay,
    enabled: bool,
    grant: Grant,
    on: bool,
    /// A call's request id is its place here.
    calls: Vec<Want>,
    unanswered: BTreeSet<usize>,
    listings: VecDeque<Permit>,
    /// The agent's panels, going only by its results and by what the user did.
    believed: BTreeSet<String>,
    overlays: BTreeMap<FrontId, Scene>,
    saved: Saved,
    last_start: Option<Time>,
    last_report: Time,
}

impl World {
    pub(super) fn new() -> Self {
        let (now, client, service) = start();
        let (coverage, relay, calls, unanswered, listings, believed, overlays, saved) = Default::default();
        let (enabled, grant, on, last_start, last_report) = (false, Grant::Asks, false, None, now);
        #[rustfmt::skip]
        let mut world = Self {
            coverage, now, client, service, relay, enabled, grant, on, calls, unanswered, listings, believed,
            overlays, saved, last_start, last_report,
        };
        world.join(USER);
        world.settle();
        world
    }

    pub(super) fn take(&mut self, step: Step) {
        let now = self.now;
        match step {
            Step::Call(want) if self.client.is_online() => self.call(want),
            Step::Call(_) => {}
            Step::Finish => self.finish(),
            Step::UserSetsMode(on) => {
                self.order(USER, Order::Mode(on));
                self.expect_mode(on && self.enabled);
            }
            Step::UserCloses(place) => {
                let id = self.scene().surfaces.get(place).map(|it| it.id.clone()).unwrap_or_default();
                self.coverage.saw_if(self.believed.remove(&id), Seen::PanelClosedByHand);
                self.order(USER, Order::Close(id));
            }
            Step::Enable(enabled) => {
                self.enabled = enabled;
                if !enabled {
                    self.expect_mode(false);
                }
                self.apply_settings();
            }
            Step::Grant(grant) => {
                self.grant = grant;
                self.apply_settings();
            }
            Step::Overlay(number) if self.overlays.remove(&FrontId(number)).is_some() => {
                self.service.handle_left(now, &mut self.client, FrontId(number));
            }
            Step::Overlay(number) => {
                self.last_start = None;
                self.join(FrontId(number));
                self.order(FrontId(number), Order::Attach);
            }
            Step::OverlayFails => self.router().pilot().handle_fault(now, Fault::LaunchExited),
            Step::Wait(ms) => self.wait(Duration::from_millis(ms)),
            Step::Disconnect => {
                self.unanswered.clear();
                self.relay.cut(now, &mut self.client);
            }
            Step::Restart => self.restart(),
        }
        self.settle();
        self.check();
    }

    fn apply_settings(&mut self) {
        let (now, enabled, asks) = (self.now, self.enabled, Access::from(Preset::AskEveryTime));
        let access = [Access::RESTRICTED, asks.with(Capability::ScreenInput, Level::Disabled), asks]
            [self.grant as usize];
        self.router().set_access(now, access);
        self.router().set_autopilot_preferences(now, Preferences { enabled, ..Preferences::default() });
    }

    fn call(&mut self, want: Want) {
        let page = format!("```html\n<html><title>Page</title>{}</html>\n```", BODY.repeat(20));
        let (tool, args) = match want {
            Want::Mode(on) => ("autopilot", json!({ "state": if on { "on" } else { "off" } })),
            Want::Draw(title, id) => {
                // An id of the agent's can be one that would have been made up.
                let (data, id) = (json!({ "title": title, "body_markdown": BODY }), id.map(name));
                ("render_surface", json!({ "surface": "document", "data": data, "id": id }))
            }
            Want::Notify => {
                ("render_surface", json!({ "surface": "notification", "data": { "text": BODY } }))
            }
            Want::Close(id) => {
                ("close_surface", json!({ "id": if id == 0 { "all".into() } else { name(id) } }))
            }
            Want::List => ("list_surfaces", json!({})),
            Want::Context => ("autopilot_context", json!({})),
            Want::ToolStarted => ("autopilot_activity", json!({ "event": "tool_started" })),
            Want::ReplyWithArtifact => {
                ("autopilot_activity", json!({ "event": "turn_ended", "reply": page }))
            }
        };
        if matches!(want, Want::Context | Want::ToolStarted) {
            self.last_report = self.now;
        }
        self.unanswered.insert(self.calls.len());
        let command = json!({ "request_id": self.calls.len().to_string(), "tool": format!("desktop_{tool}"), "args": args });
        self.calls.push(want);
        self.relay.say(self.now, &mut self.client, "desktop.command", command);
    }

    fn finish(&mut self) {
        let Some(permit) = self.listings.pop_front() else { return };
        let result =
            permit.briefing().expect("a context has one").result([(TITLE, "notes"), (SENSITIVE, "")]);
        self.coverage.saw_if(!self.may_name_windows(), Seen::TitlesCameTooLate);
        self.client.handle_done(self.now, permit.finish(Ok(result)));
    }

    fn restart(&mut self) {
        let before = self.scene().clone();
        (self.now, self.client, self.service) = start();
        self.last_report = self.now;
        (self.relay, self.unanswered, self.listings, self.overlays, self.last_start) = Default::default();
        let saved = serde_json::from_value(json!(self.saved)).expect("what was saved can be read");
        self.router().pilot().restore(&saved);
        self.join(USER);
        self.apply_settings();
        require!(self.scene().surfaces == before.surfaces, "panels outlive a restart");
        self.coverage.saw_if(!before.surfaces.is_empty(), Seen::SceneRestored);
    }

    fn wait(&mut self, span: Duration) {
        let (until, was_busy) = (self.now.monotonic + span, self.scene().look.orb != Orb::Idle);
        while self.now.monotonic < until {
            let due = self
                .client
                .poll_timeout()
                .into_iter()
                .chain(self.service.poll_timeout())
                .fold(until, Ord::min);
            self.now = self.now + due.saturating_duration_since(self.now.monotonic);
            self.client.handle_timeout(self.now);
            if self.service.poll_timeout().is_some_and(|due| due <= self.now.monotonic) {
                self.service.handle_timeout(self.now, &mut self.client);
            }
            self.settle();
        }
        if self.now.reached(self.last_report + SILENCE) {
            require!(self.scene().look.orb == Orb::Idle, "the orb comes to rest");
            self.coverage.saw_if(was_busy, Seen::OrbLapsed);
        }
    }

    fn settle(&mut self) {
        loop {
            self.service.show_activity(&mut self.client);
            if let Some(output) = self.service.poll_output() {
                self.follow(output);
            } else if let Some(event) = self.client.poll_event() {
                self.service.handle_event(self.now, &mut self.client, &event);
                self.hear(event);
            } else if let Some(transmit) = self.client.poll_transmit() {
                self.relay.carry(self.now, &mut self.client, transmit).inspect(|it| self.overhear(it));
            } else {
                return;
            }
        }
    }

    fn follow(&mut self, output: Output) {
        match output {
            Output::Notify(front, Notice::Scene(update)) => {
                let is_known = self.overlays.contains_key(&front);
                require!(
                    is_known || matches!(update, Update::Whole(_)),
                    "an overlay first gets the whole scene"
                );
                self.overlays.entry(front).or_default().apply(&update);
            }
            Output::StartOverlay => {
                require!(
                    self.enabled && self.overlays.is_empty(),
                    "an overlay is started only if one is needed"
                );
                let last = self.last_start.replace(self.now);
                require!(last.is_none_or(|at| self.now.reached(at + START)), "no second overlay is started");
                self.coverage.saw_if(last.is_some(), Seen::OverlayStartedAgain);
            }
            Output::SaveScene(saved) => self.saved = saved,
            _ => {}
        }
    }

    fn hear(&mut self, event: Event) {
        match event {
            Event::Tools(ToolEvent::Work(Work::Survey(survey))) => {
                self.client.handle_done(self.now, survey.run(&Disk::new()));
            }
            Event::Tools(ToolEvent::Work(Work::Execute(permit))) => self.listings.push_back(permit),
            Event::Tools(ToolEvent::Ask(_)) => require!(false, "drawing needs no approval"),
            Event::Tools(ToolEvent::Audit(entry)) => {
                let line = json!(entry).to_string();
                require!(!line.contains(TITLE) && !line.contains(BODY), "no title or panel is logged");
            }
            _ => {}
        }
    }

    fn overhear(&mut self, message: &Value) {
        let (text, payload) = (message.to_string(), &message["payload"]);
        require!(!text.contains(SENSITIVE), "no sensitive window is named");
        require!(!text.contains(TITLE) || self.may_name_windows(), "windows are named only in the mode");
        self.coverage.saw_if(text.contains(TITLE), Seen::TitlesTold);
        let may_call = self.enabled && self.grant != Grant::Restricted;
        if let Some(tools) = payload["advertised_tools"].as_array() {
            require!(tools.is_empty() != may_call, "the tools are on offer exactly while they may be called");
        }
        let Some(call) = payload["request_id"].as_str().and_then(|id| id.parse().ok()) else { return };
        require!(self.unanswered.remove(&call), "each call gets one reply");
        require!(
            payload["ok"] == false || may_call,
            "nothing is drawn without the opt-in, or when Restricted"
        );
        self.coverage.saw_if(!may_call, Seen::DrawingRefused);
        if payload["ok"] == true {
            self.believe(self.calls[call], &payload["result"]);
        }
    }

    fn believe(&mut self, want: Want, result: &Value) {
        let ids =
            |list: &Value| Vec::<String>::from_iter(list.as_array().into_iter().flatten().filter_map(id_of));
        ids(&result["closed"]).iter().for_each(|id| _ = self.believed.remove(id));
        match want {
            Want::Mode(on) => self.expect_mode(on),
            Want::Draw(..) => {
                self.coverage.saw_if(result["closed"].is_array(), Seen::PanelMadeRoom);
                self.believed.extend(id_of(result));
            }
            Want::ReplyWithArtifact => {
                let drawn = ids(&result["artifacts"]);
                require!(self.on || drawn.is_empty(), "replies are searched only in the mode");
                self.coverage.saw_if(!drawn.is_empty(), Seen::ArtifactFound);
                self.believed.extend(drawn);
            }
            Want::List => {
                let listed = BTreeSet::from_iter(ids(&result["surfaces"]));
                require!(listed == self.believed, "the agent is told what is on show");
            }
            Want::Notify | Want::Close(_) | Want::Context | Want::ToolStarted => {}
        }
    }

    fn expect_mode(&mut self, on: bool) {
        if std::mem::replace(&mut self.on, on) || !on {
            self.believed.clear();
        }
    }

    fn check(&mut self) {
        let scene = self.scene().clone();
        require!(scene.look.on == self.on, "the mode is as it was last set");
        require!(scene.look.on || scene.look.orb == Orb::Idle, "the orb is still outside the mode");
        require!(self.enabled || scene.is_blank(), "nothing is shown without the opt-in");
        require!(scene.surfaces.len() <= SURFACES, "the panels are bounded");
        require!(self.overlays.values().all(|copy| *copy == scene), "every overlay has the true scene");
        require!(self.unanswered.len() <= self.listings.len(), "only a listing of windows waits");
        let open: BTreeSet<_> = scene.agents().map(|surface| surface.id.clone()).collect();
        // A guide or an artifact can take an old panel's place, and the agent learns that from its next context.
        self.believed.retain(|id| open.contains(id) || scene.surfaces.len() < SURFACES);
        require!(open == self.believed, "the agent's picture is true", "{open:?} {:?}", self.believed);
    }

    fn may_name_windows(&self) -> bool {
        self.on && self.grant == Grant::Asks
    }

    fn join(&mut self, front: FrontId) {
        let hello = Request::Hello { version: VERSION, secret: String::new(), reviewer: false, loan: None };
        self.service.handle_request(self.now, &mut self.client, front, hello);
    }

    fn order(&mut self, front: FrontId, order: Order) {
        self.service.handle_request(self.now, &mut self.client, front, Request::Autopilot(order));
    }

    fn scene(&mut self) -> &Scene {
        self.router().pilot().scene()
    }

    fn router(&mut self) -> &mut Router {
        self.client.tools().expect("the client has tools")
    }
}

fn start() -> (Time, Client, Service) {
    let mut catalog = Catalog::default();
    autopilot::tools::declare(&mut catalog);
    steady::start(catalog)
}

fn name(number: u8) -> String {
    format!("document-{number}")
}

fn id_of(value: &Value) -> Option<String> {
    value.as_str().or(value["id"].as_str()).map(Into::into)
}
