//! The `terminal` channel: a tmux session on the relay's host, shown on this machine.

mod event;
mod keys;
mod message;
mod modes;
mod name;
mod typist;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
pub use event::{Chord, Ending, ListedSession, TerminalError, TerminalEvent};
use keys::{Key, Keys};
pub(crate) use message::Message;
pub use modes::Modes;
pub use name::SessionName;
use serde_json::{Value, json};
use typist::{Step, Typist};

use crate::Time;
use crate::wire::{self, Inbound};

/// How long the relay gets to attach or to list.
const ANSWER: Duration = Duration::from_secs(30);
/// How long it gets to confirm a kill.
const CONFIRM: Duration = Duration::from_secs(5);
/// How long it gets to confirm a detach. If the socket closes first, it drops the request and keeps the terminal.
const PARTING: Duration = Duration::from_secs(1);
/// A new tmux client throws away what is typed before it has set up its terminal.
const SETTLE: Duration = Duration::from_millis(350);
/// A relay that lets go of an attachment is usually about to close the socket too.
const REATTACH: Duration = Duration::from_secs(1);
/// How the relay starts to say that it found nothing to kill.
const NOT_FOUND: &str = "no tmux session";

/// The size of a terminal, in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// Its width.
    pub columns: u16,
    /// Its height.
    pub rows: u16,
}

impl Default for Size {
    fn default() -> Self {
        Self { columns: 80, rows: 24 }
    }
}

/// What a [`Terminal`] is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task {
    /// Attach to a session, making it if there is none, and stay attached through outages.
    Shell {
        /// The session.
        name: SessionName,
        /// The size of the local terminal.
        size: Size,
        /// The command that replaces the login shell of a new session. It is typed at most once.
        start: Option<String>,
    },
    /// List the sessions.
    List,
    /// Destroy the session with exactly this name.
    Kill(SessionName),
}

/// The state machine behind the `terminal` channel. It is called in the same order as a
/// [`Client`](crate::Client), and its last event is [`TerminalEvent::Ended`].
pub struct Terminal {
    goal: Goal,
    name: SessionName,
    size: Size,
    phase: Phase,
    start: Start,
    was_attached: bool,
    keys: Keys,
    outbox: VecDeque<Bytes>,
    events: VecDeque<TerminalEvent>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    Shell,
    List,
    Kill,
}

enum Phase {
    Offline,
    Listing {
        deadline: Time,
    },
    Attaching {
        deadline: Time,
        size: Size,
    },
    /// What is typed lives only here, so none of it outlasts the attachment that it was meant for.
    Attached(Typist),
    Resting {
        until: Time,
    },
    Killing {
        deadline: Time,
        /// Whether the session is known to exist.
        found: bool,
    },
    Detaching {
        deadline: Time,
    },
    Ended,
}

/// The start command.
enum Start {
    /// For a session that the next attachment turns out to make.
    IfNew(String),
    /// The session is ours, and the link may yet fail before this is typed.
    Due(String),
    Over,
}

impl Terminal {
    /// A terminal that waits for [`handle_connected`](Self::handle_connected).
    pub fn new(task: Task) -> Self {
        let (goal, name, size, start) = match task {
            Task::Shell { name, size, start } => (Goal::Shell, name, size, start),
            Task::List => (Goal::List, SessionName::default(), Size::default(), None),
            Task::Kill(name) => (Goal::Kill, name, Size::default(), None),
        };
        Self {
            goal,
            name,
            size,
            phase: Phase::Offline,
            start: start.map_or(Start::Over, Start::IfNew),
            was_attached: false,
            keys: Keys::default(),
            outbox: VecDeque::new(),
            events: VecDeque::new(),
        }
    }

    /// A socket has authenticated.
    pub fn handle_connected(&mut self, now: Time) {
        match (&self.phase, self.goal) {
            (Phase::Offline, Goal::Shell) => self.attach(now),
            (Phase::Offline, Goal::List | Goal::Kill) => {
                self.send("terminal.list", &json!({}));
                self.phase = Phase::Listing { deadline: now + ANSWER };
            }
            _ => {}
        }
    }

    /// The socket is gone.
    pub fn handle_disconnected(&mut self) {
        self.outbox.clear();
        match self.phase {
            Phase::Ended => {}
            // Attaching again would make anew what the kill may have destroyed.
            Phase::Killing { .. } => self.end(Err(TerminalError::Unconfirmed)),
            Phase::Detaching { .. } => self.end(Ok(Ending::Detached)),
            _ => self.lose(Phase::Offline),
        }
    }

    /// A text message. Those of other channels are ignored.
    pub fn handle_text(&mut self, now: Time, text: &str) {
        if let Some(Inbound::Terminal(message)) = Inbound::parse(text) {
            self.handle_message(now, message);
        }
    }

    /// Bytes from the keyboard, cut anywhere. With no attachment, only chords have any effect.
    pub fn handle_keys(&mut self, now: Time, bytes: &[u8]) {
        for key in self.keys.read(bytes) {
            match key {
                _ if matches!(self.phase, Phase::Ended) => {}
                Key::Text(text) => self.type_text(now, &text),
                Key::Detach => self.detach(now),
                Key::Kill if matches!(self.phase, Phase::Attached(_)) => self.kill(now),
                Key::Kill => self.events.push_back(TerminalEvent::KeysDropped),
                Key::Chord(chord) => self.events.push_back(TerminalEvent::Chord(chord)),
            }
        }
    }

    /// The time from [`poll_timeout`](Self::poll_timeout) has come.
    pub fn handle_timeout(&mut self, now: Time) {
        match self.phase {
            _ if !self.deadline().is_some_and(|deadline| now.reached(deadline)) => {}
            Phase::Attached(_) => self.flush(now),
            Phase::Resting { .. } => self.attach(now),
            Phase::Killing { .. } => self.end(Err(TerminalError::Unconfirmed)),
            Phase::Detaching { .. } => self.end(Ok(Ending::Detached)),
            _ => self.end(Err(TerminalError::TimedOut)),
        }
    }

    /// Types `text` as it is, with no chords.
    pub fn type_text(&mut self, now: Time, text: &str) {
        if let Phase::Attached(typist) = &mut self.phase
            && typist.push(text)
        {
            return self.flush(now);
        }
        self.keys.abandon_paste();
        if !matches!(self.phase, Phase::Killing { .. } | Phase::Detaching { .. } | Phase::Ended) {
            self.events.push_back(TerminalEvent::KeysDropped);
        }
    }

    /// The local terminal has this size now.
    pub fn resize(&mut self, size: Size) {
        self.size = size;
        self.send_size(size);
    }

    /// Makes tmux draw the whole screen again, after something local was written over it.
    pub fn repaint(&mut self) {
        // Only a change of size signals tmux. A wider screen cuts nothing off.
        self.send_size(Size { columns: self.size.columns.saturating_add(1), ..self.size });
        self.send_size(self.size);
    }

    /// Leaves, and lets the session run on.
    pub fn detach(&mut self, now: Time) {
        match self.phase {
            Phase::Killing { .. } | Phase::Detaching { .. } | Phase::Ended => {}
            Phase::Attaching { .. } | Phase::Attached(_) => {
                self.send_named("terminal.detach", json!({}));
                self.phase = Phase::Detaching { deadline: now + PARTING };
            }
            Phase::Offline | Phase::Listing { .. } | Phase::Resting { .. } => self.end(Ok(Ending::Detached)),
        }
    }

    /// The next message for the relay.
    pub fn poll_transmit(&mut self) -> Option<Bytes> {
        self.outbox.pop_front()
    }

    /// The next thing to show or do.
    pub fn poll_event(&mut self) -> Option<TerminalEvent> {
        self.events.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.deadline().map(|deadline| deadline.monotonic)
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        match &self.phase {
            Phase::Listing { deadline }
            | Phase::Attaching { deadline, .. }
            | Phase::Resting { until: deadline }
            | Phase::Detaching { deadline }
            | Phase::Killing { deadline, .. } => Some(*deadline),
            Phase::Attached(typist) => typist.deadline(),
            Phase::Offline | Phase::Ended => None,
        }
    }

    pub(crate) fn handle_message(&mut self, now: Time, message: Message<'_>) {
        // A borrowed socket can carry another shell's session too.
        if message.session().is_some_and(|name| name != self.name.as_str() && name != self.name.pattern()) {
            return;
        }
        match (&mut self.phase, message) {
            (Phase::Attached(_) | Phase::Killing { .. }, Message::Output(output)) => {
                if self.goal == Goal::Shell {
                    self.events.push_back(TerminalEvent::Output(output.data.0.into_owned()));
                }
            }
            (Phase::Attached(typist), Message::Sessions(_) | Message::Error(_)) => {
                typist.handle_receipt();
                self.flush(now);
            }
            (Phase::Attached(_), Message::Detached(detached)) => match detached.reason.as_str() {
                "pty closed" | "eof" => self.end(Ok(Ending::Exited)),
                "client kill" => self.end(Ok(Ending::Killed)),
                _ => self.lose(Phase::Resting { until: now + REATTACH }),
            },
            (&mut Phase::Attaching { size, .. }, Message::Attached(attached)) => {
                self.handle_attached(now, attached);
                if size != self.size {
                    self.send_size(self.size);
                }
            }
            (Phase::Listing { .. }, Message::Sessions(sessions)) => self.handle_list(now, sessions),
            // Relays 1.9.0 and 1.13.1 fail to list while any session is detached.
            (Phase::Listing { .. }, Message::Error(_)) if self.goal == Goal::Kill => {
                self.send("terminal.kill", &json!({ "session_name": self.name.pattern() }));
                self.phase = Phase::Killing { deadline: now + CONFIRM, found: false };
            }
            (Phase::Killing { .. }, Message::Detached(_)) => self.end(Ok(Ending::Killed)),
            (Phase::Killing { found: false, .. }, Message::Error(message))
                if message.starts_with(NOT_FOUND) =>
            {
                self.end(Err(self.no_such_session()));
            }
            // The relay ignores a detach that overtakes its attach.
            (Phase::Detaching { .. }, Message::Attached(_)) => self.send_named("terminal.detach", json!({})),
            (Phase::Detaching { .. }, Message::Detached(_)) => self.end(Ok(Ending::Detached)),
            (Phase::Offline | Phase::Detaching { .. } | Phase::Ended, _) => {}
            (_, Message::GrantExpired) => self.end(Err(TerminalError::GrantExpired)),
            (_, Message::Error(message)) => self.end(Err(TerminalError::Refused(message))),
            _ => {}
        }
    }

    fn handle_attached(&mut self, now: Time, attached: message::Attached<'_>) {
        let mut typist = Typist::default();
        self.start = match std::mem::replace(&mut self.start, Start::Over) {
            Start::IfNew(_) if attached.reattach => Start::Over,
            Start::IfNew(command) | Start::Due(command) => {
                typist.begin_with(&format!("clear; exec {command}\n"), now + SETTLE);
                Start::Due(command)
            }
            Start::Over => Start::Over,
        };
        self.phase = Phase::Attached(typist);
        let (existed, tmux) = (attached.reattach, attached.tmux_available);
        let event = if std::mem::replace(&mut self.was_attached, true) {
            TerminalEvent::Restored { survived: existed || matches!(self.start, Start::Due(_)) }
        } else {
            let scrollback = attached.replay.unwrap_or_default().0.trim_end().into();
            TerminalEvent::Attached { existed, tmux, scrollback }
        };
        self.events.push_back(event);
    }

    fn handle_list(&mut self, now: Time, mut sessions: Vec<ListedSession>) {
        if self.goal == Goal::List {
            sessions.sort_by(|a, b| a.name.cmp(&b.name));
            self.end(Ok(Ending::Listed(sessions)));
        } else if sessions.iter().any(|session| session.name == self.name.as_str()) {
            self.kill(now);
        } else {
            self.end(Err(self.no_such_session()));
        }
    }

    fn attach(&mut self, now: Time) {
        self.send_named("terminal.attach", json!({ "cols": self.size.columns, "rows": self.size.rows }));
        self.phase = Phase::Attaching { deadline: now + ANSWER, size: self.size };
    }

    fn kill(&mut self, now: Time) {
        self.send_named("terminal.kill", json!({}));
        self.phase = Phase::Killing { deadline: now + CONFIRM, found: true };
    }

    fn flush(&mut self, now: Time) {
        while let Phase::Attached(typist) = &mut self.phase
            && let Some(step) = typist.poll(now)
        {
            self.start = Start::Over;
            match step {
                Step::Type(data) => self.send_named("terminal.input", json!({ "data": data })),
                Step::AskReceipt => self.send("terminal.list", &json!({})),
            }
        }
    }

    fn lose(&mut self, next: Phase) {
        if let Phase::Attached(typist) = std::mem::replace(&mut self.phase, next) {
            self.keys.abandon_paste();
            self.events.push_back(TerminalEvent::Lost);
            self.events.extend(typist.has_keys().then_some(TerminalEvent::KeysDropped));
        }
    }

    fn end(&mut self, outcome: Result<Ending, TerminalError>) {
        self.phase = Phase::Ended;
        self.events.push_back(TerminalEvent::Ended(outcome));
    }

    fn no_such_session(&self) -> TerminalError {
        TerminalError::NoSuchSession(self.name.clone())
    }

    fn send_size(&mut self, size: Size) {
        if matches!(self.phase, Phase::Attached(_)) {
            self.send_named("terminal.resize", json!({ "cols": size.columns, "rows": size.rows }));
        }
    }

    fn send_named(&mut self, kind: &str, mut payload: Value) {
        payload["session_name"] = self.name.as_str().into();
        self.send(kind, &payload);
    }

    fn send(&mut self, kind: &str, payload: &Value) {
        self.outbox.push_back(wire::envelope("terminal", kind, "terminal", payload));
    }
}
