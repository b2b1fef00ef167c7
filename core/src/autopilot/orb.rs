//! What the agent is doing, as the orb shows it.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Time;

/// The agent runs no hook for a turn that fails or is interrupted, so one that is silent for this long is over.
const SILENCE: Duration = Duration::from_secs(180);
/// How many turns are followed, and how many calls in each. One more takes the place of the oldest.
const FOLLOWED: usize = 32;

/// The orb's state. Of several at once, it shows the greatest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Orb {
    /// Nothing is going on.
    #[default]
    Idle,
    /// This computer's microphone is open.
    Listening,
    /// A turn is under way.
    Thinking,
    /// A tool call is under way.
    Acting,
}

/// A step of a turn, as the plugin on the host reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    TurnStarted,
    ToolStarted,
    ToolFinished,
    TurnEnded,
}

/// The turns that the plugin has reported and not ended, the most recently heard of last.
#[derive(Default)]
pub(super) struct Turns(VecDeque<Turn>);

struct Turn {
    session: String,
    calls: VecDeque<String>,
    lapses: Time,
}

impl Turns {
    pub(super) fn hear(&mut self, now: Time, step: Step, session: &str, call: &str) {
        let known = self.0.iter().position(|turn| turn.session == session).and_then(|at| self.0.remove(at));
        let calls = match (step, known) {
            // Reports can overtake each other, and a late one must not open its turn again.
            (Step::TurnEnded, _) | (Step::ToolFinished, None) => return,
            (Step::TurnStarted, _) => VecDeque::new(),
            (Step::ToolStarted, known) => {
                let mut calls = known.map(|turn| turn.calls).unwrap_or_default();
                push(&mut calls, call.into());
                calls
            }
            (Step::ToolFinished, Some(Turn { mut calls, .. })) => {
                calls.iter().position(|open| open == call).map(|at| calls.remove(at));
                calls
            }
        };
        push(&mut self.0, Turn { session: session.into(), calls, lapses: now + SILENCE });
    }

    pub(super) fn expire(&mut self, now: Time) {
        self.0.retain(|turn| !now.reached(turn.lapses));
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        self.0.front().map(|turn| turn.lapses)
    }

    pub(super) fn orb(&self) -> Orb {
        let orb = |turn: &Turn| if turn.calls.is_empty() { Orb::Thinking } else { Orb::Acting };
        self.0.iter().map(orb).max().unwrap_or_default()
    }
}

fn push<T>(queue: &mut VecDeque<T>, item: T) {
    if queue.len() == FOLLOWED {
        queue.pop_front();
    }
    queue.push_back(item);
}
