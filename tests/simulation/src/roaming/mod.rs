//! A second world for each seed: a laptop that moves among networks, and a host with several routes.
//!
//! A daemon and a chat share one pairing on disk. The checks are in [`process`], which watches the clients,
//! and in [`World::check`], which holds them to their times.

mod internet;
mod process;

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::Time;
use hermes_relay_core::routes::Route;
use internet::{Health, Place, Relay, Socket, Way};
use process::Process;

use crate::Ms;
use crate::coverage::{Coverage, Seen};

const DAEMON: usize = 0;
const RECONNECT: Ms = 5_000;

/// What happens to the laptop, each after a pause.
#[derive(Clone, Debug)]
pub(crate) struct Journey {
    seed: u64,
    /// Each with its level.
    ways: Vec<(Way, usize)>,
    pub(crate) actions: Vec<(Ms, Action)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Move {
        to: Place,
        tailnet: bool,
        asleep: Ms,
    },
    Route(usize, Health),
    HalfOpen,
    SessionExpires,
    TerminalGrantExpires,
    Revoke,
    Crash(usize),
    /// The next process to take the refresh token crashes soon after.
    Jinx,
}

enum Happening {
    NetworkChangeIsNoticed,
    Crash(usize),
    Whereabouts {
        process: usize,
        asked: u64,
    },
    ToServer {
        socket: usize,
        message: Option<String>,
    },
    ToClient {
        socket: usize,
        message: internet::Down,
    },
    /// It is void if the schedule has done anything since.
    Check {
        promise: Promise,
        since_action: usize,
    },
}

#[derive(Clone, Copy, Debug)]
enum Promise {
    Connected(usize),
    DeadLinksNoticed,
    RevocationNoticed,
    Settled,
}

struct World {
    rng: fastrand::Rng,
    origin: Instant,
    /// The time that the laptop has been awake, and asleep.
    now: Ms,
    slept: Ms,
    queue: BTreeMap<(Ms, u64), Happening>,
    queued: u64,
    actions: usize,
    routes: Vec<(Way, Route, Health)>,
    place: Place,
    tailnet: bool,
    noticed_change: Option<Ms>,
    relay: Relay,
    sockets: Vec<Socket>,
    processes: Vec<Process>,
    /// The numbers of the session token and the refresh token on disk.
    stored: (u32, Option<u32>),
    refresh_lock: Option<usize>,
    jinxed: bool,
    seen: Coverage,
}

impl Journey {
    pub(crate) fn generate(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(!seed);
        let mut ways = Way::ALL.to_vec();
        rng.shuffle(&mut ways);
        let ways: Vec<_> = ways.into_iter().take(rng.usize(1..=5)).map(|way| (way, rng.usize(..4))).collect();
        let action = |_| {
            let pause = [50, 3_000, 12_000, 70_000][rng.usize(..4)];
            let action = match rng.u8(..25) {
                0..8 => Action::Move {
                    to: [Place::Home, Place::Home, Place::Cafe, Place::Nowhere][rng.usize(..4)],
                    tailnet: rng.bool(),
                    asleep: [0, 0, 2_000, 8 * 3_600_000][rng.usize(..4)],
                },
                8..16 => Action::Route(rng.usize(..ways.len()), Health::ANY[rng.usize(..Health::ANY.len())]),
                16..18 => Action::HalfOpen,
                18..20 => Action::SessionExpires,
                20 => Action::TerminalGrantExpires,
                21 => Action::Revoke,
                22 => Action::Jinx,
                _ => Action::Crash(rng.usize(..2)),
            };
            (rng.u64(..pause), action)
        };
        Self { seed, actions: (0..seed % 12 + 1).map(action).collect(), ways }
    }

    pub(crate) fn play(&self) -> Coverage {
        let mut world = World {
            rng: fastrand::Rng::with_seed(self.seed),
            origin: Instant::now(),
            now: 0,
            slept: 0,
            queue: BTreeMap::new(),
            queued: 0,
            actions: 0,
            routes: self.ways.iter().map(|&(way, level)| (way, way.route(level), Health::Up)).collect(),
            place: Place::Home,
            tailnet: true,
            noticed_change: None,
            relay: Relay::default(),
            sockets: Vec::new(),
            processes: Vec::new(),
            stored: (0, Some(0)),
            refresh_lock: None,
            jinxed: false,
            seen: Coverage::default(),
        };
        (0..2).for_each(|process| world.start(process));
        for &(pause, action) in &self.actions {
            world.run_for(pause);
            world.act(action);
        }
        world.run_for(70_000);
        world.routes.iter_mut().for_each(|(_, _, health)| *health = Health::Up);
        world.act(Action::Move { to: Place::Home, tailnet: true, asleep: 0 });
        world.promise(130_000, Promise::Settled);
        world.run_for(130_000);
        // A move has every client choose afresh. Only an outage leaves the daemon a better route to notice.
        let best = world.best_rank();
        let best: Vec<_> = (0..world.routes.len()).filter(|&route| Some(world.rank(route)) == best).collect();
        for health in [Health::Refusing, Health::Up] {
            best.iter().for_each(|&route| world.act(Action::Route(route, health)));
            if health == Health::Up {
                world.promise(70_000, Promise::Settled);
            }
            world.run_for(70_000);
        }
        world.seen
    }
}

impl World {
    fn time(&self) -> Time {
        let wall = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        Time {
            monotonic: self.origin + Duration::from_millis(self.now),
            wall: wall + Duration::from_millis(self.now + self.slept),
        }
    }

    fn after(&mut self, delay: Ms, happening: Happening) {
        self.queued += 1;
        self.queue.insert((self.now + delay, self.queued), happening);
    }

    fn promise(&mut self, within: Ms, promise: Promise) {
        self.after(within, Happening::Check { promise, since_action: self.actions });
    }

    fn run_for(&mut self, span: Ms) {
        let end = self.now + span;
        for _ in 0..100_000 {
            let timers = (0..self.processes.len()).filter_map(|index| {
                let due = self.processes[index].client.poll_timeout()?.saturating_duration_since(self.origin);
                Some((due.as_nanos().div_ceil(1_000_000) as Ms, Some(index)))
            });
            let next = timers.chain(self.queue.keys().next().map(|&(at, _)| (at, None))).min();
            let Some((at, timer)) = next.filter(|&(at, _)| at <= end) else {
                self.now = end;
                return;
            };
            self.now = self.now.max(at);
            match timer {
                Some(process) => self.with_client(process, |client, now| client.handle_timeout(now)),
                None => {
                    let (_, happening) = self.queue.pop_first().expect("it was just seen");
                    self.happen(happening);
                }
            }
        }
        require!(false, "no timer spins");
    }

    fn act(&mut self, action: Action) {
        self.actions += 1;
        match action {
            Action::Move { to, tailnet, asleep } => {
                (self.place, self.tailnet, self.slept) = (to, tailnet, self.slept + asleep);
                self.noticed_change = None;
                self.sever(|_| true);
                let lag = self.rng.u64(..300);
                self.after(lag, Happening::NetworkChangeIsNoticed);
                self.seen.saw_if(asleep > 0, Seen::WokeElsewhere);
            }
            Action::Route(route, health) => {
                let was = std::mem::replace(&mut self.routes[route].2, health);
                if health != Health::Up {
                    self.sever(|socket| socket.route == route);
                } else if was != Health::NoSocket
                    && self.noticed_change.is_some_and(|at| self.now < at + 50_000)
                {
                    self.promise_connection(false);
                }
            }
            Action::HalfOpen => {
                self.sever(|_| true);
                self.promise(30_000, Promise::DeadLinksNoticed);
            }
            Action::SessionExpires => self.relay.expire(),
            Action::TerminalGrantExpires => self.relay.terminal_grant = false,
            Action::Revoke => {
                self.revoke();
                self.promise(60_000, Promise::RevocationNoticed);
            }
            Action::Crash(process) => self.crash(process),
            Action::Jinx => self.jinxed = true,
        }
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::NetworkChangeIsNoticed => {
                (0..2).for_each(|process| self.notice_change(process));
                self.noticed_change = Some(self.now);
                self.promise_connection(true);
            }
            Happening::Crash(process) => self.act(Action::Crash(process)),
            Happening::Whereabouts { process, asked } => self.answer_whereabouts(process, asked),
            Happening::ToServer { socket, message } => self.server_receives(socket, message.as_deref()),
            Happening::ToClient { socket, message } => self.client_receives(socket, message),
            Happening::Check { promise, since_action } if since_action == self.actions => self.check(promise),
            Happening::Check { .. } => {}
        }
    }

    /// A renewal takes more round trips, and only a change of network makes a client doubt a quiet socket.
    fn promise_connection(&mut self, after_change: bool) {
        let is_plain_sailing = self.relay.session == Some(self.stored.0) && self.refresh_lock.is_none();
        for index in 0..2 {
            let process = &self.processes[index];
            let is_waiting = after_change || process.noticed_change && !self.holds_dead_socket(index);
            if is_plain_sailing && is_waiting && process.token == self.stored.0 && self.best_rank().is_some()
            {
                self.promise(RECONNECT, Promise::Connected(index));
            }
        }
    }

    fn check(&mut self, promise: Promise) {
        match promise {
            Promise::Connected(process) if !self.processes[process].stopped => {
                require!(
                    self.processes[process].connected_at + RECONNECT >= self.now
                        || self.working_route(process).is_some(),
                    "a client is back within 5 s of a route being reachable",
                    "process {process}"
                );
                self.seen.saw(Seen::BackInFiveSeconds);
            }
            Promise::Connected(_) => {}
            Promise::DeadLinksNoticed => {
                require!(
                    (0..2).all(|process| !self.holds_dead_socket(process)),
                    "a half-open link is noticed in 30 s"
                );
            }
            Promise::RevocationNoticed => {
                require!(
                    !self.processes[DAEMON].client.is_online(),
                    "a revoked daemon stops serving in a minute"
                );
                self.seen.saw(Seen::RevocationNoticed);
            }
            Promise::Settled if self.relay.is_lost() => {}
            Promise::Settled => {
                for (index, process) in self.processes.iter().enumerate() {
                    let route = self.working_route(index);
                    require!(
                        route.is_some() || process.gave_up_on_key,
                        "a pairing outlives its session token"
                    );
                    let is_best = route.is_none_or(|route| Some(self.rank(route)) == self.best_rank());
                    require!(is_best || index != DAEMON, "an idle daemon moves back to the best route");
                }
            }
        }
    }

    fn rank(&self, route: usize) -> (bool, usize) {
        (self.routes[route].0 == Way::Reach, self.routes[route].1.level)
    }

    fn best_rank(&self) -> Option<(bool, usize)> {
        (0..self.routes.len()).filter(|&route| self.leads_to_relay(route)).map(|route| self.rank(route)).min()
    }
}
