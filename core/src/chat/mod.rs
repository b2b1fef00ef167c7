//! A conversation with the agent, through the gateway that a relay starts for this socket.
//!
//! ```text
//! tui.attach → gateway.ready → session.create → prompt.submit → … → message.complete
//! ```
//!
//! [`TypedChat`] holds one over the relay's `chat` channel instead.

mod event;
mod gateway;
mod opening;
mod prompt;
mod questions;
mod queue;
mod reply;
mod requests;
mod typed;
mod watch;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
pub use event::{ChatEvent, ConversationId, PromptError, TurnError};
pub(crate) use gateway::failure;
pub use opening::Warm;
use opening::{Gateway, How, Prepared};
use prompt::Queued;
pub use prompt::{ATTACHMENT_BYTES, Attachment, Prompt};
pub use questions::{AgentQuestion, AskId, Asks, Query, Response, Scope};
use queue::Events;
use reply::Reply;
pub use requests::{Commanded, Listed, RequestError, RequestId};
use serde_json::{Value, json};
pub use typed::TypedChat;
use watch::{Patience, Watch};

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
/// The longest line of a gateway's that a relay forwards.
const FORWARDED_LINE: usize = 64 << 10;
/// A message about this long cannot be repeated whole in such a line.
const DOOMED_MESSAGE: usize = FORWARDED_LINE - (4 << 10);

/// How to open a conversation.
#[derive(Clone, Debug)]
pub struct Conversation {
    /// The one to resume. With none, a new one is made.
    pub resume: Option<ConversationId>,
    /// The terminal's width.
    pub columns: u16,
    /// Whether to report the gateway's events as they are, in [`ChatEvent::Json`].
    pub json: bool,
    /// Whether to report the agent's questions, in [`ChatEvent::Asked`]. Otherwise they are declined.
    pub questions: bool,
    /// The server's profile to use, if not its default.
    pub profile: Option<String>,
    /// How long the gateway has to answer a request.
    pub rpc_timeout: Duration,
}

impl Default for Conversation {
    fn default() -> Self {
        Self {
            resume: None,
            columns: 80,
            json: false,
            questions: false,
            profile: None,
            rpc_timeout: RPC_TIMEOUT,
        }
    }
}

/// The state machine behind the `tui` channel. It is called in the same order as a [`Client`](crate::Client).
///
/// No gateway is started until one is needed, and no prompt is ever sent twice.
pub struct Chat {
    settings: Conversation,
    /// See [`Chat::detailed`].
    detailed: bool,
    online: bool,
    gateway: Gateway,
    /// A conversation in this gateway that nobody has used.
    spare: Option<Prepared>,
    /// An unanswered `session.close`. It can call a memory provider, and holds up every later request.
    closing: Option<u64>,
    /// Whether this gateway holds nothing that another user of it should not meet.
    reusable: bool,
    following: Following,
    turn: Turn,
    pending: Vec<requests::Pending>,
    questions: Vec<questions::Open>,
    watch: Option<Watch>,
    requests: u64,
    events: Events,
    outbox: VecDeque<Bytes>,
}

/// Whether the conversation is kept open between turns.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Following {
    No,
    /// It is to be opened now.
    Due,
    Yes,
}

enum Turn {
    Idle,
    Queued(Queued),
    Running(Running),
}

struct Running {
    /// The `prompt.submit`, unless the agent began the turn.
    request: Option<u64>,
    reply: Reply,
    last_event: Time,
    interrupted: Option<Time>,
    /// The size of the message being streamed. `None` until the model has produced something.
    streamed: Option<usize>,
    tools_running: usize,
}

impl Chat {
    /// A conversation that is not yet connected.
    pub fn new(settings: Conversation) -> Self {
        Self {
            settings,
            detailed: false,
            online: false,
            gateway: Gateway::Detached,
            spare: None,
            closing: None,
            reusable: false,
            following: Following::No,
            turn: Turn::Idle,
            pending: Vec::new(),
            questions: Vec::new(),
            watch: None,
            requests: 0,
            events: Events::default(),
            outbox: VecDeque::new(),
        }
    }

    /// One that also reports, in [`ChatEvent::Json`], the whole of each `tool.start`, `tool.complete` and
    /// `session.title`, and a resumed conversation's messages as `session.resumed`.
    pub(crate) fn detailed(settings: Conversation) -> Self {
        Self { detailed: true, ..Self::new(settings) }
    }

    /// Whether a turn has reached the agent, and has not ended.
    pub(crate) fn is_running(&self) -> bool {
        matches!(self.turn, Turn::Running(_))
    }

    /// The id under which the conversation can be resumed, once the server has stored it.
    pub fn conversation(&self) -> Option<&ConversationId> {
        self.settings.resume.as_ref()
    }

    /// Starts a turn. The prompt waits here until the connection and the gateway are ready.
    pub fn submit(&mut self, now: Time, prompt: impl Into<Prompt>) -> Result<(), PromptError> {
        if !matches!(self.turn, Turn::Idle) {
            return Err(PromptError::Busy);
        }
        self.turn = Turn::Queued(Queued::new(now, prompt.into())?);
        self.advance(now);
        Ok(())
    }

    /// Asks the agent to stop. The turn ends within a few seconds.
    pub fn interrupt(&mut self, now: Time) {
        match &mut self.turn {
            Turn::Queued(_) => self.withdraw_prompt(TurnError::Interrupted),
            Turn::Running(turn) if turn.interrupted.is_none() => {
                (turn.interrupted, self.reusable) = (Some(now), false);
                self.call("session.interrupt", json!({ "session_id": self.live_id() }));
                self.withdraw_questions(|_| true);
            }
            Turn::Idle | Turn::Running(_) => {}
        }
        self.advance(now);
    }

    /// A socket has authenticated.
    pub fn handle_connected(&mut self, now: Time) {
        self.online = true;
        self.reopen();
        self.advance(now);
    }

    /// The socket is gone, and its gateway with it. A prompt that has not been sent waits for the next one.
    pub fn handle_disconnected(&mut self, cause: Option<Failure>) {
        self.online = false;
        self.outbox.clear();
        self.forget_gateway();
        let error = TurnError::CutOff(cause);
        self.fail_requests(&error, requests::Pending::was_sent);
        if matches!(self.turn, Turn::Running(_)) {
            self.end(Err(error));
        }
    }

    /// There will be no other socket.
    pub fn handle_stopped(&mut self) {
        self.fail_requests(&TurnError::NotSent, |_| true);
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
        self.expire_requests(now);
        if let Some((_, error)) = self.limits().find(|(deadline, _)| now.reached(*deadline)) {
            self.abandon_gateway(error);
        } else if self.watch_deadline().is_some_and(|deadline| now.reached(deadline)) {
            self.probe(now);
        }
        self.advance(now);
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
        let requests = self.pending.iter().map(|pending| pending.deadline);
        self.limits().map(|(deadline, _)| deadline).chain(self.watch_deadline()).chain(requests)
    }

    pub(crate) fn handle_message(&mut self, now: Time, message: Tui<'_>) {
        self.watch = None;
        match message {
            Tui::Event(event) => self.handle_event(now, &event),
            Tui::Rpc(rpc) => self.handle_rpc(now, rpc),
            Tui::Error(_) if matches!(self.gateway, Gateway::Detached) => {}
            Tui::Error(message) => self.abandon_gateway(TurnError::Gateway(message)),
        }
        self.advance(now);
    }

    /// The times at which to give up, each with its reason.
    fn limits(&self) -> impl Iterator<Item = (Time, TurnError)> + use<> {
        let timed_out = |since: Time, limit| Some((since + limit, TurnError::TimedOut(limit)));
        let gateway = match &self.gateway {
            Gateway::Starting { since } => timed_out(*since, START_TIMEOUT),
            Gateway::Opening { since, .. } => timed_out(*since, self.settings.rpc_timeout),
            Gateway::Ready(open) => open.earlier.and_then(|earlier| timed_out(earlier.heard, SILENT_TURN)),
            Gateway::Detached | Gateway::Attached => None,
        };
        let turn = match &self.turn {
            Turn::Queued(queued) if !self.online => {
                Some((queued.since + CONNECTION_WAIT, TurnError::NotSent))
            }
            Turn::Queued(queued) => {
                queued.uploading_since().and_then(|since| timed_out(since, self.settings.rpc_timeout))
            }
            Turn::Running(Running { interrupted: Some(at), .. }) => {
                Some((*at + INTERRUPT_TIMEOUT, TurnError::Interrupted))
            }
            Turn::Running(turn) => timed_out(turn.last_event, SILENT_TURN),
            Turn::Idle => None,
        };
        gateway.into_iter().chain(turn)
    }

    /// How long the gateway may leave a probe unanswered. `None` if nothing is expected of it.
    fn patience(&self) -> Option<Patience> {
        let turn = match &self.turn {
            Turn::Running(Running { streamed: Some(DOOMED_MESSAGE..), .. }) => Some(Patience::Doomed),
            Turn::Running(Running { streamed: Some(_), .. }) => Some(Patience::Working),
            Turn::Running(_) => Some(Patience::Loading),
            Turn::Queued(queued) => queued.uploading_since().map(|_| Patience::Blocked),
            Turn::Idle => None,
        };
        let opening = match self.gateway {
            Gateway::Opening { .. } if self.closing.is_some() => Some(Patience::Blocked),
            // A resume runs beside the gateway's reader, and is answered before the agent is loaded.
            Gateway::Opening { how: How::Resume(_), .. } => Some(Patience::Working),
            Gateway::Opening { .. } => Some(Patience::Loading),
            _ => None,
        };
        turn.max(opening).max(self.pending.iter().filter_map(requests::Pending::patience).max())
    }

    /// Takes whatever is waiting one step on.
    fn advance(&mut self, now: Time) {
        if !matches!((&self.turn, &*self.pending), (Turn::Running(_), [])) {
            self.advance_gateway(now);
            self.advance_requests();
            self.advance_prompt(now);
        }
        self.watch = self.patience().map(|_| self.watch.take().unwrap_or(Watch::Quiet { since: now }));
    }

    fn end(&mut self, outcome: Result<(), TurnError>) {
        self.withdraw_questions(|_| true);
        if !matches!(std::mem::replace(&mut self.turn, Turn::Idle), Turn::Idle) {
            self.events.push_back(ChatEvent::Ended(outcome));
        }
    }

    fn live_id(&self) -> &str {
        if let Gateway::Ready(open) = &self.gateway { &open.conversation.live } else { "" }
    }

    fn call(&mut self, method: &str, params: Value) -> u64 {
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

impl Running {
    fn new(now: Time, request: Option<u64>) -> Self {
        let reply = Reply::default();
        Self { request, reply, last_event: now, interrupted: None, streamed: None, tools_running: 0 }
    }
}
