//! One tool service for each host, shared by every process on this machine.
//!
//! A relay counts each socket that speaks on `desktop` as a PC, and refuses calls when two are the same
//! one. So one process holds a host's *seat* and serves; the others join it as *fronts*, to lend it their
//! directory and to show its questions.

pub mod control;
mod lending;
mod overlay;
mod warm;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use control::{Ending, Link, Loan, Notice, Request, Status};
use lending::{Lending, Parting};
use sha2::{Digest, Sha256};

use crate::autopilot::{Orb, Saved};
use crate::computer::ComputerEvent;
use crate::connection::ConnectionEvent;
use crate::grants::NOBODY_TO_ASK;
use crate::grants::{Answer, QuestionId};
use crate::hints::{Hint, Hints};
use crate::policy::Rule;
use crate::router::{Activity, Directory, Router, ToolEvent};
use crate::routes::Via;
use crate::{Client, Event, Time, elevation};

/// How long a successor holds calls off for its predecessor's lenders, some of which may have exited.
const REJOIN: Duration = Duration::from_secs(3);

const CHAT_GONE: &str = "the chat that was to approve this has ended";

/// Names one connection to the control socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FrontId(pub u64);

/// What a [`Service`] is made from.
#[derive(Clone)]
pub struct Seat {
    /// What a front must say first.
    pub secret: String,
    /// Whether this is a daemon, which hands over to nobody.
    pub daemon: bool,
    /// Whether questions can be answered with no reviewer present, through the grant bridge.
    pub bridge: bool,
    /// Where relative paths start when nobody lends a directory.
    pub directory: PathBuf,
    /// [`Status::lenders`] of the service that this one succeeds, or 0.
    pub lenders: usize,
}

/// What a [`Service`] needs from its host, in this order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    /// Send this to a front.
    Notify(FrontId, Notice),
    /// Hang up on a front, after what was sent to it.
    Dismiss(FrontId),
    /// Read the policy and the pairing again, before going on.
    Reload,
    /// Store these rules with the host's, before going on. The router has them already.
    Remember(Vec<Rule>),
    /// Start an overlay. If that fails, tell the router's [pilot](crate::autopilot::Pilot::handle_fault).
    StartOverlay,
    /// Store this for the next service, in place of what was stored before.
    SaveScene(Saved),
    /// The socket is closed: let go of the seat.
    Ended(Ending),
}

/// The state machine behind a control socket. It steers a [`Client`] that has tools, and must be shown
/// each of that client's events.
pub struct Service {
    seat: Seat,
    phase: Phase,
    /// Until when the predecessor's lenders are awaited: a relative path must not resolve here only because
    /// its conversation has yet to join. They sleep when this process does, so the wall clock has no say.
    gathering: Option<Instant>,
    fronts: BTreeMap<FrontId, Front>,
    /// The connections that may only make it do less.
    strangers: BTreeSet<FrontId>,
    lending: Lending,
    /// When the router's pilot next needs the time.
    scene_due: Option<Instant>,
    status: Status,
    outputs: VecDeque<Output>,
}

enum Phase {
    Serving,
    Draining,
    Closing(Ending),
    Ended(Ending),
}

#[derive(Default)]
struct Front {
    /// Whether it is an overlay.
    draws: bool,
    orb: Orb,
    computer_use: Option<bool>,
    reviewer: bool,
    loan: Option<Loan>,
    hints: Hints,
    /// What it was last shown, if it watches.
    activity: Option<Activity>,
}

impl Service {
    /// Takes up the seat.
    ///
    /// # Panics
    /// If `client` has no tools.
    pub fn new(now: Time, seat: Seat, client: &mut Client) -> Self {
        let status = Status {
            daemon: seat.daemon,
            link: Link::Connecting,
            tools: 0,
            lenders: seat.lenders,
            leases: Vec::new(),
            warm: false,
            exclusive: false,
            computer: Box::default(),
        };
        let (phase, gathering) = (Phase::Serving, Some(now.monotonic + REJOIN));
        let mut service = Self {
            seat,
            phase,
            gathering,
            fronts: BTreeMap::new(),
            strangers: BTreeSet::new(),
            lending: Lending::default(),
            scene_due: None,
            status,
            outputs: VecDeque::new(),
        };
        service.settle(now, client);
        service
    }

    /// From now on, keeps a gateway started on the client's socket, for whoever borrows its `tui` channel.
    pub fn keep_warm(&mut self, now: Time, client: &mut Client) {
        self.lending.keep_warm(client);
        self.publish(Status { warm: true, ..self.status.clone() });
        self.settle(now, client);
    }

    /// Whether a front is showing questions to someone.
    pub fn is_attended(&self) -> bool {
        self.fronts.values().any(|front| front.reviewer)
    }

    /// The service is [elevated](crate::elevation), and this new connection is from a program that may not
    /// approve.
    pub fn distrust(&mut self, front: FrontId) {
        self.strangers.insert(front);
    }

    /// A front has sent a request.
    pub fn handle_request(&mut self, now: Time, client: &mut Client, front: FrontId, request: Request) {
        let had_joined = self.fronts.contains_key(&front);
        let done = match (had_joined, request) {
            (_, request) if self.strangers.contains(&front) && !elevation::is_open_to_all(&request) => {
                return self.outputs.push_back(Output::Notify(front, Notice::Done(false)));
            }
            (false, Request::Hello { version: control::VERSION, secret, reviewer, loan })
                if self.knows(&secret) =>
            {
                self.welcome(now, client, front, Front { reviewer, loan, ..Front::default() });
                true
            }
            (false, _) | (true, Request::Hello { .. }) => {
                self.outputs.extend([Output::Notify(front, Notice::Done(false)), Output::Dismiss(front)]);
                return self.see_off(now, client, front);
            }
            (true, Request::Answer(id, answer)) => self.take_answer(now, router(client), &id, answer),
            (true, Request::EndLease(rule)) => router(client).end_lease(now, &rule),
            (true, Request::Hint(hint)) => {
                self.take_hint(now, client, front, hint);
                true
            }
            (true, Request::Lend(loan)) => {
                self.fronts.entry(front).and_modify(|front| front.loan = loan);
                self.dial_now(now, client);
                self.settle(now, client);
                true
            }
            (true, Request::Attend(loan)) => {
                self.fronts.entry(front).and_modify(|front| front.reviewer = loan.is_some());
                return self.handle_request(now, client, front, Request::Lend(loan));
            }
            (true, Request::Abandon) => {
                let is_alone = self.is_sole_lender(front);
                is_alone.then(|| router(client).abort_all(now)).is_some()
            }
            (true, Request::Borrow(channel)) => {
                let is_free = self.lending.borrow(client, front, channel);
                self.dial_now(now, client);
                self.settle(now, client);
                is_free
            }
            (true, Request::Send(text)) => return self.lending.send(client, front, text),
            (true, Request::Return(warm)) => {
                self.lending.take_back(now, client, front, Parting::Returned(warm));
                self.settle(now, client);
                true
            }
            (true, Request::Watch) => {
                let activity = router(client).activity();
                self.outputs.push_back(Output::Notify(front, Notice::Activity(activity.clone())));
                self.fronts.entry(front).and_modify(|front| front.activity = Some(activity));
                true
            }
            (true, Request::OfferComputerUse(offered)) => {
                self.fronts.entry(front).and_modify(|front| front.computer_use = Some(offered));
                self.settle(now, client);
                true
            }
            (true, Request::CancelComputerUse) => {
                router(client).cancel_computer_use(now);
                self.settle(now, client);
                true
            }
            (true, Request::Autopilot(order)) => self.take_order(now, client, front, &order),
            (true, Request::Reload) => {
                self.outputs.push_back(Output::Reload);
                true
            }
            (true, Request::HandOver) if self.seat.daemon => false,
            (true, Request::HandOver) => {
                self.leave(now, client);
                true
            }
            // The seat is free, so the stop would miss whoever serves next.
            (true, Request::EmergencyStop) if matches!(&self.phase, Phase::Ended(how) if *how != Ending::Emergency) => {
                false
            }
            (true, Request::EmergencyStop) => {
                self.stop(now, client, Ending::Emergency);
                true
            }
        };
        self.outputs.push_back(Output::Notify(front, Notice::Done(done)));
        // A bare hang-up would send a latecomer for the seat, even after an emergency stop.
        if let (false, Phase::Ended(ending)) = (had_joined, &self.phase) {
            self.outputs.push_back(Output::Notify(front, Notice::Ended(ending.clone())));
        }
    }

    /// A front has hung up.
    pub fn handle_left(&mut self, now: Time, client: &mut Client, front: FrontId) {
        self.strangers.remove(&front);
        self.see_off(now, client, front);
    }

    /// A dismissed front's later requests can still be on their way, so it stays a stranger until it hangs up.
    fn see_off(&mut self, now: Time, client: &mut Client, front: FrontId) {
        // Its turn has died with it, so the next chat must not be shown that turn's questions.
        let was_in_turn = self
            .fronts
            .get(&front)
            .is_some_and(|it| matches!(it.loan, Some(Loan::Directory(_) | Loan::Several)));
        if was_in_turn && self.status.warm && self.is_sole_lender(front) {
            router(client).reject_questions(now, CHAT_GONE);
        }
        self.fronts.remove(&front);
        self.lending.take_back(now, client, front, Parting::HungUp);
        self.settle(now, client);
    }

    /// The client has produced an event.
    pub fn handle_event(&mut self, now: Time, client: &mut Client, event: &Event) {
        if self.lending.handle_event(now, event, &mut self.outputs) {
            self.settle_lending(now, client);
        }
        match event {
            Event::Connection(ConnectionEvent::Connected(session)) => {
                let exclusive = matches!(session.route.via, Via::Reach(_));
                self.publish(Status { link: Link::Connected, exclusive, ..self.status.clone() });
            }
            Event::Connection(ConnectionEvent::Retrying { cause, .. }) => {
                self.set_link(Link::Reconnecting(cause.to_string()));
            }
            Event::Connection(ConnectionEvent::Stopped(cause)) => {
                let ending = match (&self.phase, cause) {
                    (Phase::Closing(ending), _) => ending.clone(),
                    (_, Some(cause)) => Ending::Failed(cause.to_string()),
                    (_, None) => Ending::Left,
                };
                (self.phase, self.gathering) = (Phase::Ended(ending.clone()), None);
                self.broadcast(&Notice::Ended(ending.clone()));
                self.outputs.push_back(Output::Ended(ending));
            }
            Event::Tools(ToolEvent::Ask(question)) if self.can_ask() => {
                self.broadcast(&Notice::Ask(Arc::clone(question)));
            }
            Event::Tools(ToolEvent::Closed(id)) => self.broadcast(&Notice::Closed(id.clone())),
            Event::Tools(
                ToolEvent::Ask(_) | ToolEvent::Advertised(_) | ToolEvent::Computer(ComputerEvent::Changed(_)),
            ) => self.settle(now, client),
            // An entry that is about no call tells of a lease.
            Event::Tools(ToolEvent::Audit(entry))
                if matches!(self.phase, Phase::Draining) || entry.request_id.is_none() =>
            {
                self.settle(now, client)
            }
            Event::Tools(_) | Event::Chat(_) | Event::Terminal(_) | Event::Envelopes(_) => {}
        }
    }

    /// The time from [`poll_timeout`](Self::poll_timeout) has come.
    pub fn handle_timeout(&mut self, now: Time, client: &mut Client) {
        self.lending.handle_timeout(now);
        router(client).pilot().handle_timeout(now);
        self.settle(now, client);
    }

    /// Tells the fronts that watch or draw what has changed. Call it after any input to the client: a call can
    /// join a question, give up on one or change the scene, with no event.
    pub fn show_activity(&mut self, client: &mut Client) {
        self.show_scene(client);
        for (&id, front) in &mut self.fronts {
            let Some(shown) = &mut front.activity else { continue };
            let activity = router(client).activity();
            if *shown != activity {
                self.outputs.push_back(Output::Notify(id, Notice::Activity(activity.clone())));
                *shown = activity;
            }
        }
    }

    /// Gives up the seat, once the calls in flight have ended or no front is left to want them.
    pub fn leave(&mut self, now: Time, client: &mut Client) {
        if matches!(self.phase, Phase::Serving | Phase::Draining) {
            self.phase = Phase::Draining;
            self.settle(now, client);
        }
    }

    /// Aborts every call and gives up the seat.
    pub fn stop(&mut self, now: Time, client: &mut Client, ending: Ending) {
        match (&self.phase, &ending) {
            (Phase::Serving | Phase::Draining, _) | (Phase::Closing(_), Ending::Emergency) => {
                self.phase = Phase::Closing(ending);
                client.close(now);
            }
            (Phase::Closing(_) | Phase::Ended(_), _) => {}
        }
    }

    /// The next thing for the host to do.
    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.gathering.into_iter().chain(self.lending.deadline()).chain(self.scene_due).min()
    }

    /// Comparing digests takes a time that says nothing about the secret.
    fn knows(&self, secret: &str) -> bool {
        Sha256::digest(secret) == Sha256::digest(&self.seat.secret)
    }

    fn welcome(&mut self, now: Time, client: &mut Client, id: FrontId, front: Front) {
        if matches!(front.loan, Some(Loan::Directory(_) | Loan::Shell(_) | Loan::Several)) {
            self.dial_now(now, client);
        }
        self.fronts.insert(id, front);
        self.settle(now, client);
        self.outputs.push_back(Output::Notify(id, Notice::Status(self.status.clone())));
        let questions = router(client).questions().map(|question| Notice::Ask(Arc::clone(question)));
        self.outputs.extend(questions.map(|notice| Output::Notify(id, notice)));
    }

    fn take_answer(&mut self, now: Time, router: &mut Router, id: &QuestionId, answer: Answer) -> bool {
        let question = router.questions().find(|question| question.id == *id && answer == Answer::Always);
        let to_store = question.map(|question| question.offer.clone());
        let is_taken = router.handle_answer(now, id, answer);
        self.outputs.extend(to_store.filter(|_| is_taken).map(Output::Remember));
        is_taken
    }

    fn take_hint(&mut self, now: Time, client: &mut Client, id: FrontId, hint: Hint) {
        self.fronts.entry(id).and_modify(|front| front.hints.take(hint));
        self.settle(now, client);
    }

    /// Someone is about to talk to this relay, so it may well be back.
    fn dial_now(&mut self, now: Time, client: &mut Client) {
        if client.retry_now(now) {
            self.set_link(Link::Connecting);
        }
    }

    fn is_sole_lender(&self, id: FrontId) -> bool {
        self.fronts.iter().all(|(other, front)| (*other == id) == front.loan.is_some())
    }

    fn settle_lending(&mut self, now: Time, client: &mut Client) {
        let paused = self.fronts.values().any(|front| front.loan == Some(Loan::Pause));
        self.lending.settle(now, client, paused, &mut self.outputs);
    }

    /// Brings the router and the status in line with the fronts that are here.
    fn settle(&mut self, now: Time, client: &mut Client) {
        let loans: Vec<&Loan> = self.fronts.values().filter_map(|front| front.loan.as_ref()).collect();
        self.gathering.take_if(|until| loans.len() >= self.seat.lenders || now.monotonic >= *until);
        // Those still awaited count, or a successor to this service would not wait for them.
        let lenders = if self.gathering.is_some() { self.seat.lenders } else { loans.len() };
        let router = router(client);
        router.set_accepting(matches!(self.phase, Phase::Serving) && self.gathering.is_none());
        router.set_interactive(self.is_attended());
        router.set_paused(now, loans.contains(&&Loan::Pause));
        router.set_computer_wish(now, self.fronts.values().filter_map(|front| front.computer_use).min());
        let directory = shared_directory(&loans, &self.seat.directory);
        let hints = Hints::about(&directory, self.fronts.values().map(|front| &front.hints));
        router.set_place(directory, hints);
        if !self.can_ask() {
            router.reject_questions(now, NOBODY_TO_ASK);
        }
        let is_idle = router.is_idle();
        let (tools, leases) = (router.advertised().len(), router.leases(now));
        let computer = Box::new(router.computer().clone());
        self.publish(Status { tools, lenders, leases, computer, ..self.status.clone() });
        self.settle_overlays(client);
        self.settle_lending(now, client);
        if matches!(self.phase, Phase::Draining) && (is_idle || self.fronts.is_empty()) {
            self.stop(now, client, Ending::Left);
        }
    }

    fn can_ask(&self) -> bool {
        self.seat.bridge || self.is_attended()
    }

    fn set_link(&mut self, link: Link) {
        self.publish(Status { link, ..self.status.clone() });
    }

    fn publish(&mut self, status: Status) {
        if self.status != status {
            self.broadcast(&Notice::Status(status.clone()));
            self.status = status;
        }
    }

    fn broadcast(&mut self, notice: &Notice) {
        self.outputs.extend(self.fronts.keys().map(|&front| Output::Notify(front, notice.clone())));
    }
}

fn router(client: &mut Client) -> &mut Router {
    client.tools().expect("a service's client has tools")
}

fn shared_directory(loans: &[&Loan], own: &Path) -> Directory {
    let has_turn = loans.iter().any(|loan| matches!(loan, Loan::Directory(_)));
    let mut lent = loans.iter().filter_map(|loan| match loan {
        Loan::Shell(_) if has_turn => None,
        Loan::Directory(directory) | Loan::Shell(directory) => Some(directory.as_path()),
        Loan::Several | Loan::Pause => None,
    });
    let first = lent.next().unwrap_or(own);
    let is_one = !loans.contains(&&Loan::Several) && lent.all(|other| other == first);
    if is_one { Directory::Known(first.into()) } else { Directory::Ambiguous }
}
