//! Feeds input to the relay no faster than its terminal takes it.
//!
//! The relay makes one non-blocking write of each message, and loses what does not fit. Pauses alone are
//! no cure, since a network that stalls delivers the pieces together. So after each window of input comes a
//! `terminal.list`, which the relay answers only after a round trip through the tmux that reads that input.

use std::time::Duration;

use crate::{Time, limits};

/// What the smallest pseudo-terminal buffer on Linux holds.
const WINDOW: usize = 4095;
/// Linux hands a longer write to its reader in parts, and tmux drops a character that is split between two.
const PIECE: usize = 1024;
/// tmux is set to wait for no escape sequence, so one of up to this length must not be cut.
const SEQUENCE: usize = 32;
/// How long a relay that has never sent a receipt gets for its first.
const FIRST_RECEIPT: Duration = Duration::from_secs(2);
/// The pause between windows for as long as that one has not come.
const PAUSE: Duration = Duration::from_millis(10);

pub(super) enum Step {
    Type(String),
    AskReceipt,
}

#[derive(Default)]
pub(super) struct Typist {
    queue: String,
    /// How much of the queue is sent.
    sent: usize,
    /// How much of that came after the last request for a receipt.
    unconfirmed: usize,
    /// How much of the queue is the start command.
    preface: usize,
    gate: Gate,
    receipts: Receipts,
}

#[derive(Clone, Copy, Default)]
enum Gate {
    #[default]
    Open,
    Settling(Time),
    Receipt(Option<Time>),
}

#[derive(Clone, Copy, Default)]
enum Receipts {
    #[default]
    Untried,
    Overdue,
    Coming,
}

impl Typist {
    /// Types `text` at that time, and nothing before it.
    pub(super) fn begin_with(&mut self, text: &str, at: Time) {
        (self.queue, self.preface, self.gate) = (text.into(), text.len(), Gate::Settling(at));
    }

    /// Queues `text`, and says whether there was room.
    pub(super) fn push(&mut self, text: &str) -> bool {
        (self.queue.len() + text.len() <= limits::PASTE).then(|| self.queue.push_str(text)).is_some()
    }

    /// Whether any of the user's keys are waiting.
    pub(super) fn has_keys(&self) -> bool {
        self.queue.len() > self.sent.max(self.preface)
    }

    pub(super) fn handle_receipt(&mut self) {
        if let Gate::Receipt(_) = self.gate {
            (self.gate, self.receipts) = (Gate::Open, Receipts::Coming);
        }
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        match self.gate {
            Gate::Open | Gate::Receipt(None) => None,
            Gate::Settling(at) | Gate::Receipt(Some(at)) => Some(at),
        }
    }

    pub(super) fn poll(&mut self, now: Time) -> Option<Step> {
        match std::mem::take(&mut self.gate) {
            Gate::Open => {}
            Gate::Settling(at) if now.reached(at) => {}
            Gate::Receipt(Some(at)) if now.reached(at) => self.receipts = Receipts::Overdue,
            closed => {
                self.gate = closed;
                return None;
            }
        }
        let rest = &self.queue[self.sent..];
        if rest.is_empty() {
            (self.queue, self.sent, self.preface) = (String::new(), 0, 0);
            return None;
        }
        let piece = piece(rest, PIECE.min(WINDOW - self.unconfirmed));
        if piece.is_empty() {
            self.unconfirmed = 0;
            self.gate = Gate::Receipt(match self.receipts {
                Receipts::Untried => Some(now + FIRST_RECEIPT),
                Receipts::Overdue => Some(now + PAUSE),
                Receipts::Coming => None,
            });
            return Some(Step::AskReceipt);
        }
        self.sent += piece.len();
        self.unconfirmed += piece.len();
        Some(Step::Type(piece.into()))
    }
}

/// As much of `text` as fits in `room`, ending neither inside a character nor inside an escape sequence.
fn piece(text: &str, room: usize) -> &str {
    if text.len() <= room {
        return text;
    }
    let fits = &text[..text.floor_char_boundary(room)];
    &fits[..fits.rfind('\x1b').filter(|at| fits.len() - at < SEQUENCE).unwrap_or(fits.len())]
}
