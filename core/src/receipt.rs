//! Knowing that the relay has taken the last results, before the socket is closed on purpose.
//!
//! A relay acts on a reply later than it reads it, and on a close at once. If it reads the two together, it
//! tells the agent that a finished call was cut off. It has acted by the time that its pong comes back.

use std::time::Duration;

use bytes::Bytes;

use crate::{Time, wire};

/// After this long, the socket is closed without one.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Receipt {
    state: State,
    pings: u64,
}

#[derive(Default)]
enum State {
    #[default]
    Settled,
    Owed,
    Asked {
        id: String,
        until: Time,
    },
}

impl Receipt {
    /// A result may be on its way.
    pub(crate) fn owe(&mut self) {
        self.state = State::Owed;
    }

    pub(crate) fn waive(&mut self) {
        self.state = State::Settled;
    }

    pub(crate) fn is_settled(&self) -> bool {
        matches!(self.state, State::Settled)
    }

    /// The ping to send after the results, unless none is needed or it is out already.
    pub(crate) fn ask(&mut self, now: Time) -> Option<Bytes> {
        matches!(self.state, State::Owed).then(|| {
            self.pings += 1;
            let id = format!("receipt-{}", self.pings);
            let ping = wire::ping(now, &id);
            self.state = State::Asked { id, until: now + PATIENCE };
            ping
        })
    }

    pub(crate) fn handle_pong(&mut self, pong: &str) {
        if matches!(&self.state, State::Asked { id, .. } if id == pong) {
            self.waive();
        }
    }

    pub(crate) fn handle_timeout(&mut self, now: Time) {
        if self.deadline().is_some_and(|until| now.reached(until)) {
            self.waive();
        }
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        if let State::Asked { until, .. } = self.state { Some(until) } else { None }
    }
}
