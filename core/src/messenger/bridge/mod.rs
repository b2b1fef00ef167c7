//! Joins a messenger to an agent, so that a crash at any point loses nothing and repeats nothing.

mod approvals;
mod intake;
mod turns;

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use approvals::Ask;
pub use approvals::Settlement;
use fastrand::Rng;
use turns::Turn;

use super::{Address, Card, Care, Engine, Halt, Ledger, Messenger, News, Order, Post, Preset, Verdict};
use crate::Time;
use crate::acp::Implementation;

/// Messages that are no further apart than this make one prompt.
pub const GATHERING: Duration = Duration::from_millis(800);
/// With this many messages and posts waiting, the rest stay with the messenger.
const BACKLOG: usize = 1000;
/// How long the last posts get when the bridge shuts down.
const FAREWELL: Duration = Duration::from_secs(3);

/// The messenger bridge.
///
/// After each input or command, carry out everything from [`poll_action`](Self::poll_action), and then wait for
/// the messenger, the agent, or [`poll_timeout`](Self::poll_timeout). An [`Action::Save`] comes before every action
/// that relies on it, and must have finished before the next is taken. If it fails, drop the bridge.
///
/// | Before | This is saved |
/// | --- | --- |
/// | Events are acknowledged | The messages, their ids and the cursor |
/// | A prompt is sent | Which messages it holds. Found at startup, they are reported and never run again |
/// | A reply is posted | The reply and its key. It is the post that is retried |
pub struct Bridge<M> {
    setup: Setup,
    messenger: M,
    engine: Engine,
    ledger: Ledger,
    is_saved: bool,
    owes_acknowledgement: bool,
    life: Life,
    /// Until when each conversation's last message may be joined by another.
    gathering: BTreeMap<String, Time>,
    turns: BTreeMap<String, Turn>,
    asks: BTreeMap<String, Ask>,
    events: VecDeque<Event>,
    rng: Rng,
}

/// What a bridge is for.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The agent.
    pub preset: Preset,
    /// The absolute path that it works in.
    pub cwd: String,
    /// The one user who is heard.
    pub owner: String,
}

/// Something for the driver to do.
#[derive(Debug)]
pub enum Action<Transmit> {
    /// Put [`Bridge::ledger`] on disk, whole or not at all.
    Save,
    /// Do this with the agent's process.
    Engine(Order),
    /// Send this to the messenger.
    Messenger(Transmit),
    /// Tell the user.
    Tell(Event),
}

/// What someone at the keyboard may want to know. Its text can be an agent's or a server's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The messenger is reachable.
    Online,
    /// It has stopped being so, for this reason.
    Offline(String),
    /// The agent is running.
    EngineReady(Implementation),
    /// Its process is gone, for this reason. The next turn starts another.
    EngineGone(String),
    /// A message was passed over, as [`Ledger::skip_backlog`] asked.
    Skipped,
    /// The agent was given a prompt in this conversation.
    TurnStarted(String),
    /// That turn is over, well or with this failure.
    TurnEnded(String, Option<String>),
    /// The owner is being asked, and [`Bridge::handle_verdict`] can answer too.
    Asked(Card),
    /// The request with this id is closed. One that could not be asked was never [`Asked`](Self::Asked).
    Settled(String, Settlement),
    /// A post was refused for good, or had nowhere to go.
    Unposted {
        /// The reason.
        why: String,
        /// What the owner has not been shown.
        text: String,
    },
    /// The bridge is done: as it was told to be, or for this reason.
    Stopped(Option<Halt>),
}

enum Life {
    /// The agent has never been ready.
    Starting,
    Running,
    Closing {
        deadline: Time,
        cause: Option<Halt>,
    },
    Over,
}

impl<M: Messenger> Bridge<M> {
    /// Takes up where `ledger` leaves off. `messenger` must start from its cursor.
    pub fn new(now: Time, setup: Setup, ledger: Ledger, messenger: M, seed: u64) -> Self {
        let mut bridge = Self {
            engine: Engine::new(setup.cwd.clone()),
            // A `/stop` may be waiting at the messenger.
            gathering: ledger.conversations.keys().map(|id| (id.clone(), now + GATHERING)).collect(),
            setup,
            messenger,
            ledger,
            is_saved: false,
            owes_acknowledgement: false,
            life: Life::Starting,
            turns: BTreeMap::new(),
            asks: BTreeMap::new(),
            events: VecDeque::new(),
            rng: Rng::with_seed(seed),
        };
        bridge.recover(now);
        bridge.engine.start(now);
        bridge.advance(now);
        bridge
    }

    /// What [`Action::Save`] saves.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Something came of an [`Action::Messenger`].
    pub fn handle_messenger(&mut self, now: Time, input: M::Input) {
        self.messenger.handle_input(now, input);
        self.advance(now);
    }

    /// The agent wrote this.
    pub fn handle_output(&mut self, now: Time, bytes: &[u8]) {
        self.engine.handle_output(now, bytes);
        self.advance(now);
    }

    /// The agent has exited, closed its output, or could not be started.
    pub fn handle_exit(&mut self, now: Time, how: String) {
        self.engine.handle_exit(how);
        self.advance(now);
    }

    /// The user answered at the keyboard. The first answer wins, so this may be too late.
    pub fn handle_verdict(&mut self, now: Time, verdict: &Verdict) {
        self.expire_asks(now);
        self.settle(now, &verdict.id, Settlement::AtKeyboard(verdict.allows));
        self.advance(now);
    }

    /// The time from [`poll_timeout`](Self::poll_timeout) has come. An early call does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        self.engine.handle_timeout(now);
        self.advance(now);
    }

    /// Ends the agent, tells the owner of each turn that this cuts short, and stops.
    pub fn shut_down(&mut self, now: Time) {
        self.close(now, None);
        self.advance(now);
    }

    /// The next thing to do.
    pub fn poll_action(&mut self, now: Time) -> Option<Action<M::Transmit>> {
        if !std::mem::replace(&mut self.is_saved, true) {
            return Some(Action::Save);
        }
        let mut order = || self.engine.poll_order().map(Action::Engine);
        let mut transmit = || self.messenger.poll_transmit(now).map(Action::Messenger);
        let action = match self.life {
            Life::Starting | Life::Running => order().or_else(transmit),
            // Ending the agent can take most of the time that the last posts have.
            Life::Closing { .. } => transmit().or_else(order),
            Life::Over => order(),
        };
        action.or_else(|| self.events.pop_front().map(Action::Tell))
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        let closing = match self.life {
            Life::Over => return None,
            Life::Closing { deadline, .. } => Some(deadline),
            Life::Starting | Life::Running => None,
        };
        let deadlines =
            [closing, self.engine.poll_timeout(), self.messenger.poll_timeout()].into_iter().flatten();
        deadlines
            .chain(self.gathering.values().copied())
            .chain(self.asks.values().map(|ask| ask.deadline))
            .chain(self.turns.values().filter_map(Turn::progress_due))
            .map(|deadline| deadline.monotonic)
            .min()
    }

    fn recover(&mut self, now: Time) {
        self.ledger.asks.clear();
        if self.ledger.owner != self.setup.owner {
            // Nothing of a former owner's is run, and no question goes to them.
            self.ledger.owner.clone_from(&self.setup.owner);
            self.ledger.home = None;
            self.ledger.conversations.values_mut().for_each(|conversation| conversation.waiting.clear());
        }
        for post in self.ledger.outbox.clone() {
            self.messenger.hide_work(now, &post.to);
            self.messenger.post(now, post, Care::Kept);
        }
        self.abandon_turns(now, turns::BRIDGE_STOPPED);
    }

    fn advance(&mut self, now: Time) {
        while let Some(event) = self.engine.poll_event() {
            self.follow_engine(now, event);
        }
        self.expire_asks(now);
        self.gathering.retain(|_, until| !now.reached(*until));
        while let Some(news) = self.messenger.poll_news() {
            self.follow_messenger(now, news);
        }
        match &mut self.life {
            Life::Starting | Life::Running => {
                self.start_turns(now);
                self.show_progress(now);
                if self.owes_acknowledgement && self.ledger.queued() + self.ledger.unposted() < BACKLOG {
                    self.owes_acknowledgement = false;
                    self.messenger.acknowledge(now);
                }
            }
            Life::Closing { deadline, cause } if self.messenger.is_quiet() || now.reached(*deadline) => {
                self.events.push_back(Event::Stopped(cause.take()));
                self.life = Life::Over;
            }
            Life::Closing { .. } | Life::Over => {}
        }
    }

    fn follow_messenger(&mut self, now: Time, news: News) {
        match news {
            // It is not acknowledged, so the next bridge receives it.
            News::Received(..) if !self.is_open() => {}
            News::Received(messages, cursor) => {
                messages.into_iter().for_each(|message| self.receive(now, message));
                if self.ledger.cursor != cursor {
                    self.record().cursor = cursor;
                }
                self.owes_acknowledgement = true;
            }
            News::Gap(history) => self.report_gap(now, history),
            News::Online => {
                if self.ledger.skipping && self.is_open() {
                    self.record().skipping = false;
                }
                self.events.push_back(Event::Online);
            }
            News::Offline(why) => self.events.push_back(Event::Offline(why)),
            News::Posted(key, outcome) => self.posted(now, &key, outcome),
            News::Stopped(cause) => self.close(now, Some(cause)),
        }
    }

    fn posted(&mut self, now: Time, key: &str, outcome: Result<(), String>) {
        let Some(at) = self.ledger.outbox.iter().position(|post| post.key == key) else {
            self.turns.values_mut().for_each(|turn| turn.posted(key));
            return self.question_posted(now, key, outcome);
        };
        let Post { to, text, .. } = self.record().outbox.remove(at);
        match (outcome, self.home().filter(|_| to.is_group())) {
            (Ok(()), _) => {}
            (Err(why), Some(home)) => {
                self.keep(
                    now,
                    Post::new(home, [key], &format!("A group did not take this ({why}):\n\n{text}")),
                );
            }
            (Err(why), None) => self.events.push_back(Event::Unposted { why, text }),
        }
    }

    /// Posts something that must outlive this process.
    fn keep(&mut self, now: Time, post: Post) {
        if self.ledger.outbox.iter().all(|kept| kept.key != post.key) {
            self.record().outbox.push(post.clone());
            self.messenger.post(now, post, Care::Kept);
        }
    }

    /// The only way to change the ledger, so that no action overtakes the change.
    fn record(&mut self) -> &mut Ledger {
        self.is_saved = false;
        &mut self.ledger
    }

    fn home(&self) -> Option<Address> {
        self.ledger.home.as_deref().map(Address::direct)
    }

    /// Where something about the message `at` can be said without spending a group's one send.
    fn aside(&self, at: &Address) -> Option<Address> {
        if at.is_group() { self.home() } else { Some(Address::direct(&at.conversation)) }
    }

    fn is_open(&self) -> bool {
        matches!(self.life, Life::Starting | Life::Running)
    }

    fn close(&mut self, now: Time, cause: Option<Halt>) {
        if self.is_open() {
            self.life = Life::Closing { deadline: now + FAREWELL, cause };
            self.engine.end();
            self.abandon_turns(now, turns::BRIDGE_STOPPED);
        }
    }
}
