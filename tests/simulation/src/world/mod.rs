//! A laptop with its processes and its user, a network, and a relay with its agent.

/// Adds a line to the trace, if one is being kept.
macro_rules! note {
    ($world:expr, $($line:tt)+) => {
        if let Some(trace) = &mut $world.trace {
            trace.push(format!("{:>9} {:.200}", $world.clock.now, format!($($line)+)));
        }
    };
}

mod clock;
mod gateway;
mod network;
mod node;
mod process;
mod relay;
mod seat;
mod wire;
mod worker;

pub(crate) use clock::Clock;
use fastrand::Rng;
use hermes_relay_core::grants::QuestionId;
use hermes_relay_core::policy::Rulebook;
use hermes_relay_core::service::control::{Notice, Request};
use network::{Network, Socket};
use node::Node;
use process::Process;
use relay::Relay;
use seat::Front;
use wire::{Down, Up};

use crate::Ms;
use crate::call::{Call, Choice, Disk};
use crate::checks::{Lenders, Settings, Turn};
use crate::coverage::Coverage;
use crate::schedule::{Action, Prompt, Schedule};

/// A dead link is noticed in 25 s, an attempt fails in 15 s, and the longest backoff is 30 s.
const RECONNECTS_WITHIN: Ms = 75_000;
/// Longer than a block, a silent turn and a chain of repeated calls together.
const SETTLES_WITHIN: Ms = 1_800_000;

/// Something that is due at a later time. Numbers index the [`World`]'s lists.
enum Happening {
    ToRelay { socket: usize, message: Up },
    ToClient { socket: usize, message: Down, arrived: Option<Ms> },
    RelayDrops { socket: usize },
    GatewayGoesOn { socket: usize, script: u32 },
    GatewayAnswers { socket: usize, gateway: u32, line: String },
    AgentCalls(Call),
    AgentGivesUp { request: usize },
    Local(Local),
}

/// What happens on the laptop, and so waits while it sleeps.
enum Local {
    Wakes,
    PairingChanges,
    WorkEnds {
        node: usize,
        dispatch: usize,
    },
    Seeks {
        process: usize,
    },
    /// `None` is a hang-up.
    ToService {
        front: usize,
        request: Option<Request>,
    },
    ToFront {
        front: usize,
        notice: Option<(Notice, Lenders)>,
    },
    UserAnswers {
        node: usize,
        question: QuestionId,
        choice: Choice,
    },
    UserPrompts {
        node: usize,
        prompt: Prompt,
    },
    UserInterrupts {
        node: usize,
        turn: usize,
    },
}

pub(crate) struct World<'t> {
    clock: Clock,
    rng: Rng,
    network: Network,
    relay: Relay,
    sockets: Vec<Socket>,
    processes: Vec<Process>,
    nodes: Vec<Node>,
    fronts: Vec<Front>,
    turns: Vec<Turn>,
    disk: Disk,
    /// The node that holds the seat lock.
    seat: Option<usize>,
    /// The daemon that has claimed the host.
    claim: Option<usize>,
    stored: Settings,
    stored_token: String,
    seen: Coverage,
    trace: Option<&'t mut Vec<String>>,
}

impl<'t> World<'t> {
    pub(crate) fn new(schedule: &Schedule, trace: Option<&'t mut Vec<String>>) -> Self {
        let relay = Relay::new();
        Self {
            clock: Clock::new(),
            rng: Rng::with_seed(!schedule.seed),
            network: Network::new(schedule.trust),
            stored_token: relay.token(),
            relay,
            sockets: Vec::new(),
            processes: Vec::new(),
            nodes: Vec::new(),
            fronts: Vec::new(),
            turns: Vec::new(),
            disk: Disk::new(),
            seat: None,
            claim: None,
            stored: Settings {
                access: schedule.access,
                book: Rulebook::default(),
                sandbox: schedule.sandbox,
            },
            seen: Coverage::default(),
            trace,
        }
    }

    pub(crate) fn play(mut self, schedule: &Schedule) -> Coverage {
        for &(pause, action) in &schedule.steps {
            self.run_until(self.clock.now + pause);
            // The agent and the network go on while the laptop sleeps. The user has to wake it.
            if !matches!(action, Action::Call(_) | Action::Cut | Action::HalfOpen) {
                self.run_until(self.clock.wakes.max(self.clock.now));
            }
            note!(self, "== {action:?}");
            self.perform(action);
        }
        self.settle();
        self.nodes.iter().for_each(|node| node.ledger.add_coverage_to(&mut self.seen));
        self.seen
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Start { program, lag } => self.start(program, lag),
            Action::Exit(pick) => self.pick(pick, Self::exit),
            Action::Crash(pick) => self.pick(pick, Self::crash),
            Action::Prompt(pick, prompt) => self.prompt_one(pick, prompt),
            Action::SetAccess(access) => {
                self.stored.access = access;
                self.command(Request::Reload);
            }
            Action::Toggle(setting) => {
                setting.toggle(&mut self.stored.book);
                self.command(Request::Reload);
            }
            Action::EmergencyStop => self.command(Request::EmergencyStop),
            Action::GuessSecret => self.guess_secret(),
            Action::ChangeFile(path) => self.disk.change(path),
            Action::Relink(target) => self.disk.link_target = target,
            Action::Sleep { lasts, noticed } => self.sleep(lasts, noticed),
            Action::Call(call) => self.agent_calls(call),
            Action::Flood(call, count) => (0..count).for_each(|_| self.agent_calls(call)),
            Action::DuplicateCall => self.resend_last_call(),
            Action::CancelCall => self.cancel_last_call(),
            Action::Cut => self.cut("reset"),
            Action::HalfOpen => self.half_open(),
            Action::Freeze(lasts) => self.network.freeze(self.clock.now + lasts),
            Action::Outage(obstacle, lasts) => self.outage(obstacle, lasts),
            Action::Revoke => self.relay.revoke(),
        }
    }

    /// With no more trouble to come, everything must come right by itself.
    fn settle(&mut self) {
        self.run_until(self.network.heals().max(self.clock.wakes).max(self.clock.now));
        let healed = self.clock.uptime();
        loop {
            self.run_until(self.clock.now + 5_000);
            let overdue = self.clock.uptime() > healed + SETTLES_WITHIN;
            let mut settled =
                self.seat_is_settled() && self.desktops().count() == usize::from(self.seat.is_some());
            require!(settled || !overdue, "one process ends up serving, the daemon if there is one");
            for node in self.nodes.iter().filter(|node| node.alive) {
                let connected =
                    node.stopped || node.socket.is_some_and(|socket| self.sockets[socket].works());
                let due = healed.max(node.may_dial) + RECONNECTS_WITHIN;
                require!(
                    connected || node.closing || self.clock.uptime() < due,
                    "the client reconnects once the network heals"
                );
                require!(node.turn.is_none() || !overdue, "every turn ends");
                require!(node.ledger.is_settled() || !overdue, "every call and question ends");
                settled &= connected && node.turn.is_none() && node.ledger.is_settled();
            }
            if settled && self.relay.is_idle() {
                return;
            }
        }
    }

    fn run_until(&mut self, end: Ms) {
        loop {
            let timers = self.nodes.iter().enumerate().filter_map(|(index, node)| Some((node.timer?, index)));
            let timer = timers
                .min()
                .map(|(uptime, node)| (self.clock.fires(uptime), node))
                .filter(|&(at, _)| at <= end);
            if let Some((order, happening)) = self.clock.next(timer.map_or(end, |(at, _)| at)) {
                self.happen(order, happening);
            } else if let Some((at, node)) = timer {
                self.clock.now = at;
                self.time_out(node);
            } else {
                return self.clock.now = end;
            }
        }
    }

    fn happen(&mut self, order: u64, happening: Happening) {
        let (now, thaws, wakes) = (self.clock.now, self.network.thaws, self.clock.wakes);
        match happening {
            Happening::ToRelay { .. } | Happening::ToClient { arrived: None, .. } if now < thaws => {
                self.clock.postpone(thaws, order, happening);
            }
            Happening::ToClient { socket, message, arrived } if self.clock.is_asleep() => {
                self.clock.postpone(
                    wakes,
                    order,
                    Happening::ToClient { socket, message, arrived: arrived.or(Some(now)) },
                );
            }
            Happening::Local(_) if self.clock.is_asleep() => self.clock.postpone(wakes, order, happening),
            Happening::ToRelay { socket, message } => self.relay_receives(socket, message),
            Happening::ToClient { socket, message, arrived } => {
                self.client_receives(socket, message, arrived.unwrap_or(now))
            }
            Happening::RelayDrops { socket } => self.relay_closes(socket, "no heartbeat"),
            Happening::GatewayGoesOn { socket, script } => self.gateway_goes_on(socket, script),
            Happening::GatewayAnswers { socket, gateway, line } => self.gateway_says(socket, gateway, line),
            Happening::AgentCalls(call) => self.agent_calls_again(call),
            Happening::AgentGivesUp { request } => self.agent_gives_up(request),
            Happening::Local(local) => self.happen_locally(local),
        }
    }

    fn happen_locally(&mut self, local: Local) {
        match local {
            Local::Wakes => (0..self.nodes.len()).for_each(|node| self.time_out(node)),
            Local::PairingChanges => self.renew_pairing(),
            Local::WorkEnds { node, dispatch } => self.work_ends(node, dispatch),
            Local::Seeks { process } => self.seek(process),
            Local::ToService { front, request } => self.service_receives(front, request),
            Local::ToFront { front, notice } => self.front_receives(front, notice),
            Local::UserAnswers { node, question, choice } => self.user_answers(node, question, choice),
            Local::UserPrompts { node, prompt } => self.prompt(node, prompt),
            Local::UserInterrupts { node, turn } => self.interrupt(node, turn),
        }
    }

    fn later(&mut self, delay: Ms, local: Local) {
        self.clock.after(delay, Happening::Local(local));
    }

    /// Unless the driver has `noticed` the waking, the core learns of it from its next input.
    fn sleep(&mut self, lasts: Ms, noticed: bool) {
        self.clock.sleep(lasts);
        self.nodes.iter_mut().for_each(|node| node.ledger.excuse_all());
        self.miss_heartbeats(lasts);
        if noticed {
            self.later(lasts, Local::Wakes);
        }
    }
}
