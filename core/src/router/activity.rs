//! What a router is in the middle of, for someone who is watching.

use serde::{Deserialize, Serialize};

use super::Router;
use super::call::Stage;
use crate::grants::{Asker, GRACE, QuestionId};

/// The calls that are running, and the time that each open question has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    /// Oldest first.
    pub running: Vec<RunningCall>,
    /// One for each open question.
    pub countdowns: Vec<Countdown>,
}

/// A call that has its permit, and has not ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunningCall {
    /// The tool's name on the wire.
    pub tool: String,
    /// Its most telling arguments, as the audit log will have them. They are the agent's text, unfiltered.
    pub preview: String,
}

/// When a question stops mattering, in epoch milliseconds. A repeat of its call moves both times on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Countdown {
    /// The question.
    pub question: QuestionId,
    /// When its call gives up. `None` if it has, so that a yes only lets the agent's repeat through.
    pub call_ends_ms: Option<u64>,
    /// When it closes unanswered.
    pub closes_ms: u64,
}

impl Router {
    /// What is under way now.
    pub fn activity(&self) -> Activity {
        let running =
            self.calls.values().filter(|call| matches!(call.stage, Stage::Running(..))).map(|call| {
                let preview = call.entry.request.args_preview.clone().unwrap_or_default();
                RunningCall { tool: call.entry.tool.clone(), preview }
            });
        let countdowns = self.grants.open().iter().filter_map(|open| {
            let (call_ends, closes) = match open.asker {
                Asker::Waiting(id) => self.calls.get(&id)?.gives_up().map(|at| (Some(at), at + GRACE))?,
                Asker::Gone { closes } => (None, closes),
            };
            Some(Countdown {
                question: open.question.id.clone(),
                call_ends_ms: call_ends.map(|at| at.epoch_ms()),
                closes_ms: closes.epoch_ms(),
            })
        });
        Activity { running: running.collect(), countdowns: countdowns.collect() }
    }
}
