//! A conversation with the agent, through the gateway that a relay starts for this socket.
//!
//! ```text
//! tui.attach → gateway.ready → session.create → prompt.submit → … → message.complete
//! ```

mod event;
mod gateway;
mod reply;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
pub use event::{ChatEvent, ConversationId, PromptError, TurnError};
use reply::Reply;
use serde_json::{Value, json};

use crate::connection::Failure;
use crate::wire::{self, Inbound, System, Tui};
use crate::{Time, limits};

/// How long the gateway has to answer a request, by default.
pub const RPC_TIMEOUT: Duration = Duration::from_secs(120);

/// A cold gateway takes up to 30 s.
const START_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECTION_WAIT: Duration = Duration::from_secs(60);
const SILENT_TURN: Duration = Duration::from_secs(600);
/// An interrupt during the agent's start-up ends the turn with no event.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(3);
const PROBE_AFTER: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(12);
/// Room for the envelope and ids around a prompt.
const WRAPPING: usize = 1024;

/// How to open a conversation.
#[derive(Clone, Debug)]
pub struct Conversation {
    /// The one to resume. With none, a new one is made.
    pub resume: Option<ConversationId>,
    /// The terminal's width.
    pub columns: u16,
    /// Whether to report the gateway's events as they are, in [`ChatEvent::Json`].
    pub json: bool,
    /// How long the gateway has to answer a request.
    pub rpc_timeout: Duration,
}

impl Default for Conversation {
    fn default() -> Self {
        Self { resume: None, columns: 80, json: false, rpc_timeout: RPC_TIMEOUT }
    }
}

/// The state machine behind the `tui` channel. It is called in the same order as a [`Client`](crate::Client).
///
/// No gateway is started until the first prompt, and no prompt is ever sent twice.
pub struct Chat {
    settings: Conversation,
    online: bool,
    gateway: Gateway,
    opened: Option<ConversationId>,
    turn: Turn,
    requests: u64,
    events: VecDeque<ChatEvent>,
    outbox: VecDeque<Bytes>,
}

enum Gateway {
    Detached,
    Starting { deadline: Time },
    Opening { request: u64, deadline: Time },
    Ready(LiveId),
}

/// A conversation's id inside one gateway process.
struct LiveId(String);

enum Turn {
    Idle,
    Queued { prompt: String, since: Time },
    Running(Running),
}

struct Running {
    request: u64,
    reply: Reply,
    last_event: Time,
    interrupted: Option<Time>,
    watch: Watch,
}

/// Tells a thinking agent from a relay that has dropped the gateway's output, which it does in silence.
///
/// The gateway's time to answer is counted between two pongs. Counted on the clock alone, it could all be
/// spent on a link that had frozen, with the probe still on its way.
enum Watch {
    Quiet {
        since: Time,
    },
    /// A request that any live gateway answers at once is out.
    Probed {
        since: Time,
    },
    /// So is a ping, whose pong will show that the relay has the probe.
    Pinged {
        id: String,
    },
    Delivered {
        since: Time,
    },
    /// If this ping's pong also comes first, the link works and the gateway's channel does not.
    PingedAgain {
        id: String,
    },
}

impl Chat {
    /// A conversation that is not yet connected.
    pub fn new(settings: Conversation) -> Self {
        Self {
            settings,
            online: false,
            gateway: Gateway::Detached,
            opened: None,
            turn: Turn::Idle,
            requests: 0,
            events: VecDeque::new(),
            outbox: VecDeque::new(),
        }
    }

    /// Starts a turn. The prompt waits here until the connection and the gateway are ready.
    pub fn submit(&mut self, now: Time, prompt: String) -> Result<(), PromptError> {
        if !matches!(self.turn, Turn::Idle) {
            return Err(PromptError::Busy);
        }
        if json!(prompt).to_string().len() > limits::OUTBOUND_MESSAGE - WRAPPING {
            return Err(PromptError::TooLarge);
        }
        self.turn = Turn::Queued { prompt, since: now };
        self.advance(now);
        Ok(())
    }

    /// Asks the agent to stop. The turn ends within a few seconds.
    pub fn interrupt(&mut self, now: Time) {
        match &mut self.turn {
            Turn::Queued { .. } => self.end(Err(TurnError::Interrupted)),
            Turn::Running(turn) if turn.interrupted.is_none() => {
                turn.interrupted = Some(now);
                self.request("session.interrupt", json!({ "session_id": self.live_id() }));
            }
            Turn::Idle | Turn::Running(_) => {}
        }
    }

    /// A socket has authenticated.
    pub fn handle_connected(&mut self, now: Time) {
        self.online = true;
        self.advance(now);
    }

    /// The socket is gone, and its gateway with it. A prompt that has not been sent waits for the next one.
    pub fn handle_disconnected(&mut self, cause: Option<Failure>) {
        (self.online, self.gateway) = (false, Gateway::Detached);
        self.outbox.clear();
        if matches!(self.turn, Turn::Running(_)) {
            self.end(Err(TurnError::CutOff(cause)));
        }
    }

    /// There will be no other socket.
    pub fn handle_stopped(&mut self) {
        self.end(Err(TurnError::NotSent));
    }

    /// A text message from the relay. Those of other channels are ignored.
    pub fn handle_text(&mut self, now: Time, text: &str) {
        match Inbound::parse(text) {
            Some(Inbound::Tui(message)) => self.handle_message(now, message),
            Some(Inbound::System(System::Pong { id })) => self.handle_pong(now, &id),
            _ => {}
        }
    }

    /// The time from [`poll_timeout`](Self::poll_timeout) has come, or the machine has woken from sleep.
    pub fn handle_timeout(&mut self, now: Time) {
        if let Some((_, error)) = self.limits().find(|(deadline, _)| now.reached(*deadline)) {
            return self.abandon_gateway(error);
        }
        let Turn::Running(turn) = &mut self.turn else { return };
        match turn.watch {
            _ if !turn.watch.deadline().is_some_and(|deadline| now.reached(deadline)) => {}
            Watch::Quiet { .. } => {
                turn.watch = Watch::Probed { since: now };
                let params = json!({ "session_id": self.live_id(), "cols": self.settings.columns });
                self.request("terminal.resize", params);
            }
            _ => {
                let id = format!("chat-{}", self.requests);
                self.outbox.push_back(wire::ping(now, &id));
                let is_first = matches!(turn.watch, Watch::Probed { .. });
                turn.watch = if is_first { Watch::Pinged { id } } else { Watch::PingedAgain { id } };
            }
        }
    }

    /// The next message for the relay.
    pub fn poll_transmit(&mut self) -> Option<Bytes> {
        self.outbox.pop_front()
    }

    /// The next thing that happened in the conversation.
    pub fn poll_event(&mut self) -> Option<ChatEvent> {
        self.events.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.deadlines().map(|deadline| deadline.monotonic).min()
    }

    pub(crate) fn deadlines(&self) -> impl Iterator<Item = Time> {
        let watch = if let Turn::Running(turn) = &self.turn { turn.watch.deadline() } else { None };
        self.limits().map(|(deadline, _)| deadline).chain(watch)
    }

    pub(crate) fn handle_message(&mut self, now: Time, message: Tui<'_>) {
        if let Turn::Running(turn) = &mut self.turn {
            turn.watch = Watch::Quiet { since: now };
        }
        match message {
            Tui::Event(event) => self.handle_event(now, &event),
            Tui::Rpc(rpc) => self.handle_rpc(now, rpc),
            Tui::Error(_) if matches!(self.gateway, Gateway::Detached) => {}
            Tui::Error(message) => self.abandon_gateway(TurnError::Gateway(message)),
        }
    }

    pub(crate) fn handle_pong(&mut self, now: Time, pong: &str) {
        let Turn::Running(turn) = &mut self.turn else { return };
        match &turn.watch {
            Watch::Pinged { id } if id == pong => turn.watch = Watch::Delivered { since: now },
            Watch::PingedAgain { id } if id == pong => self.abandon_gateway(TurnError::Stalled),
            _ => {}
        }
    }

    /// The times at which to give up, each with its reason.
    fn limits(&self) -> impl Iterator<Item = (Time, TurnError)> + use<> {
        let gateway = match self.gateway {
            Gateway::Starting { deadline } => Some((deadline, TurnError::TimedOut(START_TIMEOUT))),
            Gateway::Opening { deadline, .. } => {
                Some((deadline, TurnError::TimedOut(self.settings.rpc_timeout)))
            }
            Gateway::Detached | Gateway::Ready(_) => None,
        };
        let turn = match &self.turn {
            Turn::Queued { since, .. } if !self.online => {
                Some((*since + CONNECTION_WAIT, TurnError::NotSent))
            }
            Turn::Running(Running { interrupted: Some(at), .. }) => {
                Some((*at + INTERRUPT_TIMEOUT, TurnError::Interrupted))
            }
            Turn::Running(turn) => Some((turn.last_event + SILENT_TURN, TurnError::TimedOut(SILENT_TURN))),
            Turn::Idle | Turn::Queued { .. } => None,
        };
        gateway.into_iter().chain(turn)
    }

    /// Takes a waiting prompt one step on.
    fn advance(&mut self, now: Time) {
        let Turn::Queued { prompt, .. } = &mut self.turn else { return };
        match &self.gateway {
            Gateway::Detached if self.online => {
                let size = json!({ "cols": self.settings.columns, "rows": 24 });
                self.outbox.push_back(wire::envelope("tui", "tui.attach", "attach", &size));
                self.gateway = Gateway::Starting { deadline: now + START_TIMEOUT };
            }
            Gateway::Ready(live) => {
                let params = json!({ "session_id": live.0, "text": std::mem::take(prompt) });
                let request = self.request("prompt.submit", params);
                let (reply, watch) = (Reply::default(), Watch::Quiet { since: now });
                self.turn =
                    Turn::Running(Running { request, reply, last_event: now, interrupted: None, watch });
            }
            _ => {}
        }
    }

    fn open_conversation(&mut self, now: Time) {
        let columns = self.settings.columns;
        let request = match &self.settings.resume {
            Some(stored) => {
                self.request("session.resume", json!({ "session_id": stored.0, "cols": columns }))
            }
            None => self.request("session.create", json!({ "cols": columns })),
        };
        self.gateway = Gateway::Opening { request, deadline: now + self.settings.rpc_timeout };
    }

    /// Ends the turn and its gateway, whose late events would otherwise be taken for the next turn's.
    fn abandon_gateway(&mut self, error: TurnError) {
        if !matches!(std::mem::replace(&mut self.gateway, Gateway::Detached), Gateway::Detached) {
            self.outbox.push_back(wire::envelope("tui", "tui.detach", "detach", &json!({})));
        }
        self.end(Err(error));
    }

    fn end(&mut self, outcome: Result<(), TurnError>) {
        if !matches!(std::mem::replace(&mut self.turn, Turn::Idle), Turn::Idle) {
            self.events.push_back(ChatEvent::Ended(outcome));
        }
    }

    fn live_id(&self) -> &str {
        if let Gateway::Ready(live) = &self.gateway { &live.0 } else { "" }
    }

    fn request(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.send(&json!({ "jsonrpc": "2.0", "id": self.requests, "method": method, "params": params }));
        self.requests
    }

    fn send(&mut self, rpc: &Value) {
        let message = wire::envelope("tui", "tui.rpc.request", "rpc", rpc);
        // Requests repeat ids that the server chose. One too long to send goes unanswered, and the turn times out.
        if message.len() <= limits::OUTBOUND_MESSAGE {
            self.outbox.push_back(message);
        }
    }
}

impl Watch {
    fn deadline(&self) -> Option<Time> {
        match self {
            Self::Quiet { since } | Self::Probed { since } => Some(*since + PROBE_AFTER),
            Self::Delivered { since } => Some(*since + PROBE_TIMEOUT),
            Self::Pinged { .. } | Self::PingedAgain { .. } => None,
        }
    }
}
