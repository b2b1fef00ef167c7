use std::collections::VecDeque;
use std::time::Instant;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use crate::Time;
use crate::channel::{Channel, Envelopes};
use crate::chat::{Chat, ChatEvent, Conversation, PromptError};
use crate::connection::{Connection, ConnectionEvent, Failure, Need, SocketId, Target, Transmit};
use crate::device::Device;
use crate::host::{Pin, Route};
use crate::network::Whereabouts;
use crate::receipt::Receipt;
use crate::router::{Router, ToolEvent, Tools};
use crate::routes::Probe;
use crate::secret::{RefreshToken, SessionToken};
use crate::terminal::{Message, Task, Terminal, TerminalEvent};
use crate::wire::{Inbound, System};
use crate::work::Done;

/// Everything that a [`Client`] is made from.
#[derive(Clone)]
pub struct Config {
    /// Who this is.
    pub device: Device,
    /// Where to connect.
    pub target: Target,
    /// The conversation that [`Client::submit`] takes part in.
    pub conversation: Conversation,
    /// The tools to serve. With none, the client never speaks on the `desktop` channel.
    ///
    /// Give tools to one client per relay and device: a second makes the relay refuse calls to both.
    pub tools: Option<Tools>,
}

impl Config {
    /// A client with a new conversation and no tools.
    pub fn new(device: Device, target: Target) -> Self {
        Self { device, target, conversation: Conversation::default(), tools: None }
    }
}

/// Something that a [`Client`] has to tell its host.
#[derive(Debug)]
pub enum Event {
    /// The connection changed.
    Connection(ConnectionEvent),
    /// The conversation moved on.
    Chat(ChatEvent),
    /// A tool call needs something, or has ended.
    Tools(ToolEvent),
    /// The terminal has news.
    Terminal(TerminalEvent),
    /// Messages have come on a channel that the client only [carries](Client::carry).
    Envelopes(Envelopes),
}

/// A connection, a conversation, a terminal and a tool router, as one state machine.
///
/// | Methods | Purpose |
/// | --- | --- |
/// | `handle_*` | Tell it what happened: on a socket, on a worker, or on the clock |
/// | [`submit`](Self::submit), [`interrupt`](Self::interrupt), [`tools`](Self::tools), [`close`](Self::close) | Tell it what the user wants |
/// | `poll_*` | Ask it what to do |
///
/// After any call of the first two kinds:
///
/// 1. Call [`poll_event`](Self::poll_event) until it returns `None`.
/// 2. Call [`poll_transmit`](Self::poll_transmit) until it returns `None`.
/// 3. Wait for input, or until [`poll_timeout`](Self::poll_timeout).
///
/// Acting on an event may call it again, so start over until both are empty.
pub struct Client {
    connection: Connection,
    chat: Chat,
    router: Option<Router>,
    terminal: Option<Terminal>,
    carried: Carried,
    receipt: Receipt,
    /// It closes once it has the receipt.
    leaving: bool,
    /// The socket that the chat and the router believe to be up.
    socket: Option<SocketId>,
    now: Time,
}

/// The traffic of machines that run outside the client.
#[derive(Default)]
struct Carried {
    channels: Vec<Channel>,
    in_use: bool,
    inbox: VecDeque<Envelopes>,
    outbox: VecDeque<Bytes>,
}

impl Client {
    /// Starts dialling. `seed` must be random and secret.
    pub fn new(now: Time, config: Config, seed: [u8; 32]) -> Self {
        let Config { device, target, conversation, tools } = config;
        // A relay can watch the jitter, and must learn nothing of the seed from it.
        let jitter = u64::from_le_bytes(*Sha256::digest(seed).first_chunk().expect("SHA-256 gives 32 bytes"));
        let mut connection = Connection::new(now, device.clone(), target, jitter);
        connection.serves = tools.is_some();
        Self {
            router: tools.map(|tools| Router::new(now, device, tools, seed)),
            connection,
            chat: Chat::new(conversation),
            terminal: None,
            carried: Carried::default(),
            receipt: Receipt::default(),
            leaving: false,
            socket: None,
            now,
        }
    }

    /// Whether a socket is authenticated.
    pub fn is_online(&self) -> bool {
        self.socket.is_some()
    }

    /// The tool router, to answer its questions or change its policy. `None` if the client serves no tools.
    pub fn tools(&mut self) -> Option<&mut Router> {
        self.router.as_mut()
    }

    /// Starts a task on the `terminal` channel, in place of any earlier one. It waits for the connection.
    pub fn open_terminal(&mut self, now: Time, task: Task) {
        self.now = now;
        let terminal = self.terminal.insert(Terminal::new(task));
        if self.socket.is_some() {
            terminal.handle_connected(now);
        }
    }

    /// The terminal, to type into it. `None` until [`open_terminal`](Self::open_terminal).
    pub fn terminal(&mut self) -> Option<&mut Terminal> {
        self.terminal.as_mut()
    }

    /// The conversation, for its questions, requests and attachments.
    pub fn chat(&mut self) -> &mut Chat {
        &mut self.chat
    }

    /// From now on, hands over the messages of `channel` as [`Event::Envelopes`], and does not read them.
    pub fn carry(&mut self, channel: Channel) {
        if !self.carried.channels.contains(&channel) {
            self.carried.channels.push(channel);
        }
    }

    /// Says whether a carried channel is in use. While one is, the socket is not given up for a better route.
    pub fn set_in_use(&mut self, in_use: bool) {
        self.carried.in_use = in_use;
    }

    /// Sends a message of a carried channel. With no socket it is dropped, never kept for the next.
    pub fn send(&mut self, message: Bytes) {
        self.carried.outbox.extend(self.socket.map(|_| message));
    }

    /// Starts a turn. The prompt waits until the connection and the agent are ready.
    pub fn submit(&mut self, now: Time, prompt: impl Into<String>) -> Result<(), PromptError> {
        self.chat.submit(now, Into::<String>::into(prompt))?;
        self.settle(now);
        Ok(())
    }

    /// Asks the agent to stop its turn.
    pub fn interrupt(&mut self, now: Time) {
        self.chat.interrupt(now);
    }

    /// Cuts short the wait before the next attempt to connect, unless the relay imposed it. Returns whether it did.
    pub fn retry_now(&mut self, now: Time) -> bool {
        self.connection.retry_now(now)
    }

    /// Uses these routes and this token from the next attempt on, as after the host was paired again.
    pub fn set_pairing(&mut self, routes: Vec<Route>, token: SessionToken) {
        self.connection.set_pairing(routes, token);
    }

    /// Aborts whatever is under way, tells the relay so, and closes the socket.
    /// [`ConnectionEvent::Stopped`] follows within two seconds.
    ///
    /// A router that has [stopped accepting](Router::set_accepting) and finished its calls first gets up to two
    /// more, for the relay to take their results. A second call ends that wait.
    pub fn close(&mut self, now: Time) {
        if self.leaving || !self.router.as_ref().is_some_and(Router::is_drained) {
            self.receipt.waive();
        }
        if let Some(router) = &mut self.router {
            router.abort_all(now);
        }
        self.leaving = true;
        self.settle(now);
    }

    /// The WebSocket is open. For `wss`, `pin` is that of the key that the server proved in the handshake.
    pub fn handle_opened(&mut self, now: Time, socket: SocketId, pin: Option<Pin>) {
        self.connection.handle_opened(now, socket, pin);
        self.settle(now);
    }

    /// A text message has arrived. Junk and unknown types are ignored.
    pub fn handle_text(&mut self, now: Time, socket: SocketId, text: &str) {
        self.connection.handle_alive(now, socket);
        if let Some(envelope) =
            Envelopes::pick(text, &self.carried.channels).filter(|_| self.socket == Some(socket))
        {
            let is_shared = envelope.channel.is_none();
            self.carried.inbox.push_back(envelope);
            if !is_shared {
                return self.settle(now);
            }
        }
        match (Inbound::parse(text), &mut self.router) {
            (Some(Inbound::System(message)), _) => {
                if let System::Pong { id } = &message {
                    self.chat.handle_pong(now, id);
                    self.receipt.handle_pong(id);
                }
                self.connection.handle_message(now, socket, message);
            }
            _ if self.socket != Some(socket) => {}
            (Some(Inbound::Tui(message)), _) => self.chat.handle_message(now, message),
            (Some(Inbound::Terminal(message)), router) => {
                if router.is_some() && matches!(message, Message::GrantExpired) {
                    self.connection.check_refused(now);
                }
                if let Some(terminal) = &mut self.terminal {
                    terminal.handle_message(now, message);
                }
            }
            (Some(Inbound::Desktop(message)), Some(router)) => {
                router.handle_message(now, self.connection.arrival(now), message);
            }
            (Some(Inbound::Desktop(_)), None) | (None, _) => {}
        }
        self.settle(now);
    }

    /// Whether an [`Event::Envelopes`] is waiting, to which [`gather`](Self::gather) might add.
    pub fn is_gathering(&self) -> bool {
        !self.carried.inbox.is_empty()
    }

    /// Offers the text message that came right after the last. If it is not taken, it is for
    /// [`handle_text`](Self::handle_text). Optional: it makes one event of a burst on a carried channel.
    pub fn gather(&mut self, socket: SocketId, text: &str) -> bool {
        self.socket == Some(socket) && self.carried.inbox.back_mut().is_some_and(|last| last.gather(text))
    }

    /// Bytes arrived, or ones that had been held up left. Optional: without it, a message that takes
    /// 25 s to transfer looks like a dead link.
    pub fn handle_alive(&mut self, now: Time, socket: SocketId) {
        self.connection.handle_alive(now, socket);
        self.settle(now);
    }

    /// This many bytes are waiting to be written. Say so again as they leave, down to 0: a backlog that does not
    /// shrink for 30 s ends the link. Optional: a transport that blocks has none.
    pub fn handle_backlog(&mut self, now: Time, socket: SocketId, bytes: usize) {
        if let Some(router) = self.router.as_mut().filter(|_| self.socket == Some(socket)) {
            router.set_backlog(bytes);
        }
        self.connection.handle_backlog(now, socket, bytes);
        self.settle(now);
    }

    /// The socket could not be opened, or has ended.
    pub fn handle_closed(&mut self, now: Time, socket: SocketId, cause: Failure) {
        self.connection.handle_closed(now, socket, cause);
        self.settle(now);
    }

    /// The machine has joined or left a network, or woken from sleep. Optional: without it, a link that this
    /// killed takes up to 25 s to be noticed.
    pub fn handle_network_change(&mut self, now: Time) {
        self.connection.handle_network_change(now);
        self.settle(now);
    }

    /// The answer to [`Need::Whereabouts`].
    pub fn handle_whereabouts(&mut self, now: Time, whereabouts: &Whereabouts) {
        self.connection.handle_whereabouts(now, whereabouts);
        self.settle(now);
    }

    /// The answer to [`Need::Renewal`]: the pairing's refresh token, if it
    /// has one. Returns whether it will be used.
    pub fn handle_renewal(&mut self, now: Time, refresh: Option<RefreshToken>) -> bool {
        let is_used = self.connection.handle_renewal(now, refresh);
        self.settle(now);
        is_used
    }

    /// The other answer to [`Need::Renewal`]: new tokens could not be stored now, so none is spent.
    pub fn put_off_renewal(&mut self, now: Time, why: String) {
        self.connection.put_off_renewal(now, why);
        self.settle(now);
    }

    /// A piece of [`ToolEvent::Work`] has come back.
    pub fn handle_done(&mut self, now: Time, done: Done) {
        self.now = now;
        if let Some(router) = &mut self.router {
            router.handle_done(now, done);
            self.receipt.owe();
        }
    }

    /// The time from [`poll_timeout`](Self::poll_timeout) has come, or the machine has woken from sleep.
    /// An early call does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        self.connection.handle_timeout(now);
        self.receipt.handle_timeout(now);
        self.settle(now);
        self.chat.handle_timeout(now);
        self.terminal.iter_mut().for_each(|terminal| terminal.handle_timeout(now));
        if let Some(router) = &mut self.router {
            router.handle_timeout(now);
        }
    }

    /// The next thing for the host to do or know. [`ConnectionEvent::Stopped`] comes after all that led to it.
    pub fn poll_event(&mut self) -> Option<Event> {
        if self.connection.next_event().is_some_and(|event| !matches!(event, ConnectionEvent::Stopped(_))) {
            return self.connection.poll_event().map(Event::Connection);
        }
        (self.router.as_mut().and_then(Router::poll_event).map(Event::Tools))
            .or_else(|| self.chat.poll_event().map(Event::Chat))
            .or_else(|| self.carried.inbox.pop_front().map(Event::Envelopes))
            .or_else(|| self.terminal.as_mut()?.poll_event().map(Event::Terminal))
            .or_else(|| self.connection.poll_event().map(Event::Connection))
    }

    /// What it waits for the host to find out. Only a [`Target`] that is `guarded` or `renewable` has needs.
    pub fn poll_need(&mut self) -> Option<Need> {
        self.connection.poll_need()
    }

    /// Whether [`poll_need`](Self::poll_need) has one to give.
    pub fn has_need(&self) -> bool {
        self.connection.has_need()
    }

    /// The next news of one of several routes, in the latest attempt. Optional: it is only for showing.
    pub fn poll_probe(&mut self) -> Option<Probe> {
        self.connection.poll_probe()
    }

    /// The next thing to do with a socket.
    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        self.connection.poll_transmit().or_else(|| Some(Transmit::Text(self.socket?, self.next_text()?)))
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        let tools = self.router.iter().flat_map(Router::deadlines);
        let terminal = self.terminal.as_ref().and_then(Terminal::deadline);
        let deadlines = tools
            .chain(terminal)
            .chain(self.chat.deadlines())
            .chain(self.connection.deadline())
            .chain(self.receipt.deadline());
        // After sleep the wall clock is the nearer to a deadline, and timers do not follow it.
        deadlines.map(|deadline| self.now.monotonic + self.now.until(deadline)).min()
    }

    /// Tools go first: a gateway offers only those that were advertised when it started.
    fn next_text(&mut self) -> Option<Bytes> {
        self.router
            .as_mut()
            .and_then(Router::poll_transmit)
            .or_else(|| self.chat.poll_transmit())
            .or_else(|| self.terminal.as_mut()?.poll_transmit())
            .or_else(|| self.carried.outbox.pop_front())
    }

    /// Queues all that is waiting, ahead of a close.
    fn flush(&mut self) {
        while let Some(text) = self.next_text() {
            self.connection.send_text(text);
        }
    }

    /// Like [`flush`](Self::flush), and says whether the relay has every result. If not, a pong will tell.
    fn flush_and_confirm(&mut self, now: Time) -> bool {
        if self.connection.online().is_none() {
            self.receipt.waive();
        }
        self.flush();
        self.receipt.ask(now).map(|ping| self.connection.send_text(ping));
        self.receipt.is_settled()
    }

    /// Whether closing the socket would cut nothing short.
    fn is_idle(&self) -> bool {
        // A turn always has a deadline.
        self.router.as_ref().is_none_or(Router::is_idle)
            && self.chat.deadlines().next().is_none()
            && self.terminal.is_none()
            && !self.carried.in_use
    }

    /// Tells the chat and the router what has become of the connection.
    fn settle(&mut self, now: Time) {
        self.now = now;
        if self.leaving {
            if self.flush_and_confirm(now) {
                self.leaving = false;
                self.connection.close(now);
            }
        } else if self.connection.should_move(now) && self.is_idle() && self.flush_and_confirm(now) {
            self.connection.move_on(now);
        }
        let online = self.connection.online();
        if self.socket != online {
            self.socket = online;
            self.receipt.waive();
            (self.carried.inbox, self.carried.outbox) = Default::default();
            let router = self.router.as_mut();
            if online.is_some() {
                router.into_iter().for_each(|router| router.handle_connected(now));
                self.chat.handle_connected(now);
                self.terminal.iter_mut().for_each(|terminal| terminal.handle_connected(now));
            } else {
                router.into_iter().for_each(|router| router.handle_disconnected(now));
                self.chat.handle_disconnected(self.connection.last_failure().cloned());
                self.terminal.iter_mut().for_each(Terminal::handle_disconnected);
            }
        }
        if self.connection.is_over() {
            self.chat.handle_stopped();
        }
    }
}
