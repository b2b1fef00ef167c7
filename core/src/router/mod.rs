//! Takes each of the agent's tool calls from its message to its one reply.
//!
//! ```text
//! parse → resolve → decide → (preview → ask) → permit → execute → audit → reply
//! ```

mod activity;
mod answers;
mod arrears;
mod autopilot;
mod call;
mod changes;
mod computer;
mod directory;
mod heartbeat;
mod recent;

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use activity::{Activity, Countdown, RunningCall};
use bytes::Bytes;
use call::{Call, Stage};
pub use directory::Directory;
use heartbeat::Heartbeat;
use recent::RecentIds;

use crate::Time;
use crate::access::Access;
use crate::audit::Entry;
use crate::autopilot::Pilot;
use crate::computer::{ComputerEvent, Control, Status};
use crate::device::Device;
use crate::grants::{Grants, Leases, Question, QuestionId};
use crate::hints::Hints;
use crate::policy::Policy;
use crate::tools::Catalog;
use crate::wire::{Desktop, Inbound};
use crate::work::{CallId, Work};

/// How long a stock relay waits for a reply.
pub const RELAY_WAIT: Duration = Duration::from_secs(30);

/// What a [`Router`] serves, and under which rules.
#[derive(Clone)]
pub struct Tools {
    /// The tools that can be called.
    pub catalog: Catalog,
    /// What the host may do with them.
    pub policy: Policy,
    /// The host's name in questions and in the audit log.
    pub host: String,
    /// What `~` stands for.
    pub home: PathBuf,
    /// Where relative paths start.
    pub directory: PathBuf,
    /// How long the relay waits for a reply: [`RELAY_WAIT`], unless its operator changed that.
    pub relay_wait: Duration,
}

/// What a [`Router`] needs from its host, or has to tell it.
#[derive(Debug)]
pub enum ToolEvent {
    /// Do this, and pass the result to [`Router::handle_done`].
    Work(Work),
    /// Stop this call's work. Its result is still wanted.
    Cancel(CallId),
    /// Ask the user, and pass the answer to [`Router::handle_answer`].
    Ask(Arc<Question>),
    /// This question is closed, by an answer or otherwise.
    Closed(QuestionId),
    /// Add this to the audit log.
    Audit(Box<Entry>),
    /// These tools are now on offer.
    Advertised(Vec<&'static str>),
    /// Computer use has news.
    Computer(ComputerEvent),
}

/// The state machine behind the `desktop` channel.
///
/// Give it input through `handle_*` and `set_*`. After each, drain [`poll_event`](Self::poll_event) and
/// [`poll_transmit`](Self::poll_transmit), and arm a timer from [`poll_timeout`](Self::poll_timeout).
/// [`Client`](crate::Client) does this for its own router.
pub struct Router {
    catalog: Catalog,
    /// What is in force: the host's own policy and its leases, with nothing allowed while paused.
    policy: Policy,
    own: Policy,
    leases: Leases,
    paused: bool,
    host: String,
    home: PathBuf,
    directory: Directory,
    hints: Hints,
    relay_wait: Duration,
    online: bool,
    accepting: bool,
    backlog: usize,
    /// While calls are refused for want of an audit log, how many have been.
    refused_unrecorded: Option<u64>,
    calls: BTreeMap<CallId, Call>,
    received: u64,
    recent: RecentIds,
    grants: Grants,
    control: Control,
    /// What was last reported of `control`.
    computer: Status,
    pilot: Pilot,
    heartbeat: Heartbeat,
    events: VecDeque<ToolEvent>,
    outbox: VecDeque<Bytes>,
}

impl Router {
    /// A router that is not yet connected. `seed` must be random and secret: question ids come from it.
    pub fn new(now: Time, device: Device, tools: Tools, seed: [u8; 32]) -> Self {
        Self {
            control: Control::new(device.id.clone(), tools.host.clone(), seed),
            computer: Status::default(),
            pilot: Pilot::default(),
            catalog: tools.catalog,
            own: tools.policy.clone(),
            leases: Leases::default(),
            policy: tools.policy,
            paused: false,
            host: tools.host,
            home: tools.home,
            directory: Directory::Known(tools.directory),
            relay_wait: tools.relay_wait,
            online: false,
            accepting: true,
            backlog: 0,
            refused_unrecorded: None,
            calls: BTreeMap::new(),
            received: 0,
            recent: RecentIds::default(),
            grants: Grants::new(seed),
            heartbeat: Heartbeat::new(now, device),
            events: VecDeque::new(),
            hints: Hints::default(),
            outbox: VecDeque::new(),
        }
    }

    /// The host's access, whether or not the router is paused.
    pub fn access(&self) -> Access {
        self.own.access
    }

    /// The names of the tools on offer.
    pub fn advertised(&self) -> Vec<&'static str> {
        let mut names = self.catalog.advertised(self.policy.access);
        names.retain(|name| self.withholding(name).is_none());
        names
    }

    /// The open questions, oldest first.
    pub fn questions(&self) -> impl Iterator<Item = &Arc<Question>> {
        self.grants.open().iter().map(|open| &open.question)
    }

    /// Whether no call is waiting for its reply.
    pub fn is_idle(&self) -> bool {
        self.calls.values().all(|call| call.stage.is_abandoned())
    }

    /// Whether any work that was handed out has yet to come back.
    pub fn has_work_out(&self) -> bool {
        self.calls.values().any(|call| !matches!(call.stage, Stage::Asking))
    }

    /// A socket has authenticated.
    pub fn handle_connected(&mut self, now: Time) {
        self.online = true;
        self.settle_pilot(now);
        self.advertise(now);
    }

    /// The socket is gone. Its calls are aborted, and their replies are never sent.
    pub fn handle_disconnected(&mut self, now: Time) {
        self.abort_all(now);
        self.online = false;
        self.settle_pilot(now);
        self.backlog = 0;
        self.outbox.clear();
    }

    /// A text message from the relay. Those of other channels are ignored.
    pub fn handle_text(&mut self, now: Time, text: &str) {
        if let Some(Inbound::Desktop(message)) = Inbound::parse(text) {
            self.handle_message(now, now, message);
        }
    }

    /// The time from [`poll_timeout`](Self::poll_timeout) has come, or the machine has woken from sleep.
    pub fn handle_timeout(&mut self, now: Time) {
        self.expire_leases(now);
        let late = self.calls.iter().filter(|(_, call)| call.gives_up().is_some_and(|at| now.reached(at)));
        for id in late.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.time_out(now, id);
        }
        self.expire_grants(now);
        self.expire_control(now);
        if self.online && now.reached(self.heartbeat.due) {
            self.send_status(now);
        }
    }

    /// Changes where later calls' relative paths start.
    pub fn set_directory(&mut self, directory: Directory) {
        self.set_place(directory, Hints::default());
    }

    /// Like [`set_directory`](Self::set_directory), with more to tell the relay about it.
    pub(crate) fn set_place(&mut self, directory: Directory, hints: Hints) {
        if (&self.directory, &self.hints) != (&directory, &hints) {
            (self.directory, self.hints) = (directory, hints);
            self.send_workspace();
        }
    }

    /// Tells the relay, with the next heartbeat, whether someone is there to answer questions.
    pub fn set_interactive(&mut self, interactive: bool) {
        self.heartbeat.interactive = interactive;
    }

    /// While not accepting, the router lets its calls finish and asks the agent to repeat new ones later.
    pub fn set_accepting(&mut self, accepting: bool) {
        self.accepting = accepting;
    }

    /// Aborts every call, closes every question, voids every pass and ends every control session.
    pub fn abort_all(&mut self, now: Time) {
        for id in self.calls.keys().copied().collect::<Vec<_>>() {
            self.abort(now, id);
        }
        self.grants.void_passes();
        self.close_questions(|_| true);
        self.end_sessions(now);
    }

    /// The next message for the relay.
    pub fn poll_transmit(&mut self) -> Option<Bytes> {
        self.outbox.pop_front()
    }

    /// The next thing for the host to do or know.
    pub fn poll_event(&mut self) -> Option<ToolEvent> {
        self.events.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.deadlines().map(|deadline| deadline.monotonic).min()
    }

    pub(crate) fn deadlines(&self) -> impl Iterator<Item = Time> {
        let heartbeat = self.online.then_some(self.heartbeat.due);
        let grants = self.grants.deadlines().chain(self.leases.iter().map(|(_, ends)| ends));
        self.calls
            .values()
            .filter_map(Call::gives_up)
            .chain(grants)
            .chain(self.control.deadlines())
            .chain(heartbeat)
    }

    /// `arrived` is the earliest that the message can have reached this machine.
    pub(crate) fn handle_message(&mut self, now: Time, arrived: Time, message: Desktop) {
        match message {
            _ if !self.online => {}
            Desktop::Command(command) => self.receive(now, arrived, command),
            Desktop::EndSession(message) => self.end_session(now, &message),
            Desktop::Cancel { request_id } => {
                let named = self.calls.iter().filter(|(_, call)| *call.request_id == request_id);
                for id in named.map(|(&id, _)| id).collect::<Vec<_>>() {
                    self.abort(now, id);
                }
            }
        }
    }

    pub(crate) fn set_backlog(&mut self, bytes: usize) {
        self.backlog = bytes;
    }

    /// Why a tool that the policy allows is not on offer, if it is not.
    fn withholding(&self, tool: &str) -> Option<&'static str> {
        if crate::autopilot::tools::is_one(tool) && !self.pilot.is_enabled() {
            return Some(autopilot::AUTOPILOT_IS_OFF);
        }
        (!self.offers(tool)).then_some(call::COMPUTER_USE_IS_OFF)
    }

    fn advertise(&mut self, now: Time) {
        self.send_status(now);
        self.send_workspace();
        self.events.push_back(ToolEvent::Advertised(self.advertised()));
    }

    fn send_status(&mut self, now: Time) {
        let status = self.heartbeat.status(now, &self.advertised(), self.computer_heartbeat());
        self.outbox.push_back(status);
    }

    fn send_workspace(&mut self) {
        if let Directory::Known(directory) = &self.directory
            && self.online
            && self.policy.access != Access::RESTRICTED
        {
            self.outbox.extend(self.heartbeat.place(directory, &self.hints));
        }
    }
}
