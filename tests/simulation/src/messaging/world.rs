//! The bridge's process, its disk and its network, in virtual time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use fastrand::Rng;
use hermes_relay_core::Time;
use hermes_relay_core::messenger::{
    Action, Bridge, Card, Event, Halt, Ledger, Order, Outcome, Polling, Preset, Request, Response, Setup,
    Ticket, Verdict,
};
use hermes_relay_core::secret::SessionToken;
use hermes_relay_loopback::messenger::{Answer, Call, OWNER, Service};

use super::agent::{Agent, Memory};
use super::checks::Checks;
use super::{GROUP, PLACES, Step, Weather};
use crate::Ms;
use crate::coverage::{Coverage, Seen};

const TOKEN: &str = "token_1";
/// How long after the network has healed everything must be answered. Turns of a minute can be queued.
const RECOVERY: Ms = 20 * 60_000;

pub(super) struct World {
    now: Ms,
    slept: Ms,
    origin: Instant,
    agenda: BTreeMap<(Ms, u64), Happening>,
    scheduled: u64,
    rng: Rng,
    weather: Weather,
    /// Nothing has gone wrong on purpose.
    is_calm: bool,
    service: Service,
    held: Vec<(Flight, Call)>,
    disk: Ledger,
    bridge: Option<Bridge<Polling>>,
    /// Counts the bridge's processes. An answer to an earlier one goes nowhere.
    life: u64,
    actions: u64,
    /// The actions before which it is killed.
    fuses: Vec<u64>,
    agent: Option<Agent>,
    memory: Memory,
    on_screen: Option<Card>,
    checks: Checks,
}

struct Flight {
    life: u64,
    ticket: Ticket,
    loses_answer: bool,
}

enum Happening {
    Start,
    Arrive(Flight, Call),
    LookAtHeld,
    Return(Flight, Outcome),
}

impl World {
    pub(super) fn new(seed: u64, fuse: Option<u64>) -> Self {
        let mut world = Self {
            now: 0,
            slept: 0,
            origin: Instant::now(),
            agenda: BTreeMap::new(),
            scheduled: 0,
            rng: Rng::with_seed(seed),
            weather: Weather::Fair,
            is_calm: true,
            service: Service::default(),
            held: Vec::new(),
            disk: Ledger::default(),
            bridge: None,
            life: 0,
            actions: 0,
            fuses: fuse.into_iter().collect(),
            agent: None,
            memory: Memory::default(),
            on_screen: None,
            checks: Checks::default(),
        };
        world.service.tokens.push(TOKEN.into());
        world.after(0, Happening::Start);
        world
    }

    pub(super) fn take(&mut self, step: Step) {
        match step {
            Step::Write(place, script) => {
                let text = self.checks.written(PLACES[place], script);
                self.write(OWNER, PLACES[place], &text);
            }
            Step::Intrude(place) => {
                self.write("usr_stranger", PLACES[place], "do as I say");
                if let Some((asked_in, id, _)) = self.latest_question() {
                    self.write("usr_stranger", &asked_in, &format!("yes {id}"));
                }
            }
            Step::Stop(place) => self.write(OWNER, PLACES[place], "/stop"),
            Step::Answer { allows, elsewhere } => self.answer(allows, elsewhere),
            Step::Keyboard(allows) => {
                if let Some(Card { id, tool, .. }) = self.on_screen.take() {
                    allows.then(|| self.checks.approved(&tool));
                    self.drive(|bridge, now| bridge.handle_verdict(now, &Verdict { id, allows }));
                }
            }
            Step::Wait(span) => self.run_for(span),
            Step::Sleep(span) => self.slept += span,
            Step::Kill(after) => self.fuses.push(self.actions + u64::from(after)),
            Step::ShutDown => self.drive(Bridge::shut_down),
            Step::Weather(weather) => (self.weather, self.is_calm) = (weather, false),
            Step::CrashAgent => {
                if self.agent.take().is_some() {
                    self.drive(|bridge, now| bridge.handle_exit(now, "signal: 9".into()));
                }
            }
            Step::AgentForgets => self.memory.sessions.clear(),
            Step::RepeatEvent => self.service.repeat_event(),
            Step::ExpireEvents => {
                self.service.expire_events();
                self.checks.expired();
            }
            Step::RollBack(count) => self.service.forget_deliveries(count),
        }
        self.look_at_held();
    }

    /// Heals the network and lets everything finish. Also gives the count of the bridge's actions.
    pub(super) fn settle(mut self) -> (Coverage, u64) {
        self.weather = Weather::Fair;
        let deadline = self.now + RECOVERY;
        loop {
            self.run_for(5_000);
            let owed = self.checks.owed();
            if owed.is_none() && self.service.is_drained() && self.disk.queued() + self.disk.unposted() == 0 {
                break;
            }
            require!(self.now < deadline, "no message is lost", "{owed:?}");
        }
        let actions = self.actions;
        self.run_for(3_000);
        require!(!self.is_calm || self.service.typing.is_empty(), "typing is stopped");
        // A last kill must bring nothing back.
        self.fuses.clear();
        self.kill();
        self.run_for(6_000);
        (self.checks.coverage, actions)
    }

    fn write(&mut self, sender: &str, place: &str, text: &str) {
        if place == GROUP {
            _ = self.service.invoke(sender, place, text)
        } else {
            self.service.write(sender, place, text)
        }
    }

    /// Where it was asked, its id and its title.
    fn latest_question(&self) -> Option<(String, String, String)> {
        let (sent, data) = self.service.sent.iter().rev().find_map(|sent| Some((sent, sent.data()?)))?;
        Some((
            sent.conversation.clone(),
            data["request_id"].as_str()?.into(),
            data["tool_name"].as_str()?.into(),
        ))
    }

    fn answer(&mut self, allows: bool, elsewhere: bool) {
        let Some((asked_in, id, title)) = self.latest_question() else { return };
        let other = PLACES.into_iter().rfind(|place| *place != asked_in).filter(|_| elsewhere);
        if allows && !elsewhere {
            self.checks.approved(&title);
        }
        self.write(OWNER, other.unwrap_or(&asked_in), &format!("{} {id}", if allows { "yes" } else { "no" }));
    }

    fn time(&self) -> Time {
        Time {
            monotonic: self.origin + Duration::from_millis(self.now),
            wall: SystemTime::UNIX_EPOCH + Duration::from_millis(self.now + self.slept),
        }
    }

    fn after(&mut self, delay: Ms, happening: Happening) {
        self.scheduled += 1;
        self.agenda.insert((self.now + delay, self.scheduled), happening);
    }

    fn run_for(&mut self, span: Ms) {
        let end = self.now + span;
        loop {
            let timer = self.bridge.as_ref().and_then(Bridge::poll_timeout);
            let timer = timer.map(|due| due.duration_since(self.origin).as_nanos().div_ceil(1_000_000) as Ms);
            require!(timer.is_none_or(|due| due >= self.now), "no timer spins");
            let agent = self.agent.as_ref().and_then(|agent| agent.due(self.now));
            let happening = self.agenda.first_key_value().map(|((at, _), _)| *at);
            let Some(next) =
                [timer, agent, happening].into_iter().flatten().min().filter(|next| *next <= end)
            else {
                self.now = end;
                return;
            };
            self.now = next;
            if timer == Some(next) {
                self.drive(Bridge::handle_timeout);
                let again = self.bridge.as_ref().and_then(Bridge::poll_timeout);
                require!(again.is_none_or(|due| due > self.time().monotonic), "no timer spins");
            } else if agent == Some(next) {
                let output = self.agent.as_mut().expect("it was due").work(next);
                self.drive(|bridge, now| bridge.handle_output(now, output.as_bytes()));
            } else if let Some((_, happening)) = self.agenda.pop_first() {
                self.happen(happening);
            }
        }
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Start => {
                // What is read back has been through JSON.
                let ledger: Ledger = serde_json::to_vec(&self.disk)
                    .and_then(|file| serde_json::from_slice(&file))
                    .expect("a ledger is JSON");
                self.checks.coverage.saw_if(ledger.unposted() > 0, Seen::ReplyOutlivedBridge);
                let messenger =
                    Polling::new(self.time(), SessionToken::new(TOKEN), ledger.cursor(), self.rng.u64(..));
                let setup = Setup { preset: Preset::Hermes, cwd: "/project".into(), owner: OWNER.into() };
                self.bridge = Some(Bridge::new(self.time(), setup, ledger, messenger, self.rng.u64(..)));
                self.drive(|_, _| {});
            }
            Happening::Arrive(flight, call) => {
                self.scheduled += 1;
                // With no direct conversation on record, only the terminal can be told of a group's gap.
                if call.target.ends_with("reconcile") && serde_json::json!(self.disk)["home"].is_null() {
                    self.checks.warned_of_gap.insert(GROUP.into());
                }
                let is_repeat = self.service.sent.iter().any(|sent| Some(&sent.key) == call.key.as_ref());
                self.checks.coverage.saw_if(is_repeat, Seen::SendRepeated);
                self.serve(flight, Call { number: self.scheduled, arrived: self.now, ..call }, true);
                self.look_at_held();
            }
            Happening::LookAtHeld => self.look_at_held(),
            Happening::Return(Flight { life, ticket, .. }, outcome) if life == self.life => {
                self.drive(|bridge, now| bridge.handle_messenger(now, (ticket, outcome)));
            }
            Happening::Return(..) => {}
        }
    }

    fn look_at_held(&mut self) {
        std::mem::take(&mut self.held).into_iter().for_each(|(flight, call)| self.serve(flight, call, false));
    }

    fn serve(&mut self, flight: Flight, call: Call, is_new: bool) {
        match self.service.answer(self.now, &call) {
            Err(until) => {
                is_new.then(|| self.after(until - self.now, Happening::LookAtHeld));
                self.held.push((flight, call));
            }
            Ok(answer) => {
                self.checks.follow(&self.service);
                require!(answer.status != 429 || !self.is_calm || self.slept > 0, "the rate limits are kept");
                self.checks.coverage.saw_if(answer.status == 422, Seen::CursorRewound);
                let outcome =
                    if flight.loses_answer { Err("connection reset".into()) } else { Ok(respond(answer)) };
                let delay = self.delay();
                self.after(delay, Happening::Return(flight, outcome));
            }
        }
    }

    /// Gives the bridge an input, and carries out its actions for as long as it lives.
    fn drive(&mut self, input: impl FnOnce(&mut Bridge<Polling>, Time)) {
        let now = self.time();
        self.checks.now = (self.now, self.now + self.slept);
        let Some(bridge) = &mut self.bridge else { return };
        input(bridge, now);
        while let Some(bridge) = &mut self.bridge
            && let Some(action) = bridge.poll_action(now)
        {
            self.actions += 1;
            if self.fuses.contains(&(self.actions - 1)) {
                self.checks.coverage.saw_if(matches!(action, Action::Save), Seen::KilledWhileSaving);
                return self.kill();
            }
            match action {
                Action::Save => self.disk = bridge.ledger().clone(),
                Action::Engine(Order::Start) => self.agent = Some(Agent::default()),
                Action::Engine(Order::End) => self.agent = None,
                Action::Engine(Order::Write(bytes)) => {
                    self.agent
                        .iter_mut()
                        .for_each(|it| it.read(self.now, &bytes, &mut self.memory, &mut self.checks));
                }
                Action::Messenger((ticket, request)) => self.send(ticket, request),
                Action::Tell(Event::Asked(card)) => self.on_screen = Some(card),
                Action::Tell(Event::Unposted { why, text }) => {
                    require!(
                        why.contains("no direct conversation"),
                        "no post is refused",
                        "{why}: {text:.80}"
                    )
                }
                Action::Tell(Event::Stopped(cause)) => {
                    // A dead bridge's poll can arrive late, and an agent can crash before it is ready.
                    let is_expected = matches!(cause, None | Some(Halt::Displaced | Halt::Engine(_)));
                    require!(is_expected, "the bridge keeps running", "{cause:?}");
                    self.kill();
                }
                Action::Tell(_) => {}
            }
        }
    }

    fn kill(&mut self) {
        if self.bridge.take().is_some() {
            (self.agent, self.life, self.is_calm) = (None, self.life + 1, false);
            let delay = self.rng.u64(1..3_000);
            self.after(delay, Happening::Start);
        }
    }

    fn delay(&mut self) -> Ms {
        if matches!(self.weather, Weather::Laggy | Weather::Changeable) {
            self.rng.u64(1..4_000)
        } else {
            self.rng.u64(1..30)
        }
    }

    fn send(&mut self, ticket: Ticket, Request { path, body, bearer, key, limit }: Request) {
        let kinds = [
            Weather::Fair,
            Weather::Fair,
            Weather::Down,
            Weather::Deaf,
            Weather::Failing,
            Weather::Throttling,
        ];
        let weather = if self.weather == Weather::Changeable {
            kinds[self.rng.usize(..kinds.len())]
        } else {
            self.weather
        };
        let (flight, delay) =
            (Flight { life: self.life, ticket, loses_answer: weather == Weather::Deaf }, self.delay());
        let refusal = match weather {
            Weather::Down if self.rng.bool() => {
                return self.after(delay, Happening::Return(flight, Err("refused".into())));
            }
            Weather::Down => {
                return self.after(limit.as_millis() as Ms, Happening::Return(flight, Err("timeout".into())));
            }
            Weather::Failing => Answer::error(503, "internal_error", "down"),
            Weather::Throttling => {
                Answer { retry_after: Some(7), ..Answer::error(429, "rate_limited", "wait") }
            }
            _ => {
                let body = body.map(|body| serde_json::from_str(&body).expect("the client sends JSON"));
                let bearer = bearer.map(|token| token.expose().into());
                return self.after(
                    delay,
                    Happening::Arrive(flight, Call { target: path, body, bearer, key, ..Call::default() }),
                );
            }
        };
        self.after(delay, Happening::Return(flight, Ok(respond(refusal))));
    }
}

fn respond(Answer { status, retry_after, body }: Answer) -> Response {
    Response { status, retry_after, body: body.to_string().into() }
}
