//! Tells a thinking agent from a relay that has dropped the gateway's output, which it does in silence.
//!
//! The gateway's time to answer is counted between two pongs. Counted on the clock alone, it could all be
//! spent on a link that had frozen, with the probe still on its way.

use std::time::Duration;

use serde_json::json;

use super::{Chat, TurnError};
use crate::{Time, wire};

const PING_AFTER: Duration = Duration::from_secs(1);

pub(super) enum Watch {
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

/// What the gateway is doing, from the least to the most excuse for a slow answer. A false alarm costs a turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Patience {
    /// Streaming a message that will silence it when it is repeated whole.
    Doomed,
    Working,
    /// Importing the agent, which starves its other threads.
    Loading,
    /// Serving a request for which its reader waits up to 30 s for the agent.
    Blocked,
}

impl Patience {
    /// How long it may be quiet, and how long it then has to answer.
    fn spans(self) -> [Duration; 2] {
        let seconds = match self {
            Self::Doomed => [1, 2],
            Self::Working => [2, 5],
            Self::Loading => [3, 12],
            Self::Blocked => [3, 35],
        };
        seconds.map(Duration::from_secs)
    }
}

impl Chat {
    pub(crate) fn handle_pong(&mut self, now: Time, pong: &str) {
        match &self.watch {
            Some(Watch::Pinged { id }) if id == pong => self.watch = Some(Watch::Delivered { since: now }),
            Some(Watch::PingedAgain { id }) if id == pong => {
                self.abandon_gateway(TurnError::Stalled);
                self.advance(now);
            }
            _ => {}
        }
    }

    pub(super) fn watch_deadline(&self) -> Option<Time> {
        let [quiet, answer] = self.patience()?.spans();
        match *self.watch.as_ref()? {
            Watch::Quiet { since } => Some(since + quiet),
            Watch::Probed { since } => Some(since + PING_AFTER),
            Watch::Delivered { since } => Some(since + answer),
            Watch::Pinged { .. } | Watch::PingedAgain { .. } => None,
        }
    }

    pub(super) fn probe(&mut self, now: Time) {
        self.watch = Some(if let Some(Watch::Quiet { .. }) = self.watch {
            // With no conversation open the answer is an error, which does as well.
            self.call(
                "terminal.resize",
                json!({ "session_id": self.live_id(), "cols": self.settings.columns }),
            );
            Watch::Probed { since: now }
        } else {
            let id = format!("chat-{}", self.requests);
            self.outbox.push_back(wire::ping(now, &id));
            match self.watch {
                Some(Watch::Probed { .. }) => Watch::Pinged { id },
                _ => Watch::PingedAgain { id },
            }
        });
    }
}
