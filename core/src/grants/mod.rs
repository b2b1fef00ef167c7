//! Questions for the user, and what their answers allow.
//!
//! A relay waits 30 s for a call, and people take longer. So a question outlives its call, and a late yes
//! becomes a pass for the agent's repeat of that call.

mod edit;
mod lease;
mod question;

use std::sync::Arc;
use std::time::Duration;

pub use edit::Edit;
pub(crate) use lease::Leases;
pub use lease::{LEASE, Lease};
pub use question::{Question, QuestionId};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::plan::Plan;
use crate::work::{CallId, Fingerprint};
use crate::{Time, limits};

/// How long a question stays open after its call has given up, and how long a pass is good for.
pub const GRACE: Duration = Duration::from_secs(120);

/// The answer to a question that nobody is there to see.
pub(crate) const NOBODY_TO_ASK: &str = "non-interactive mode: nobody can approve this. Run hermes-relay at a terminal, \
                                        or start its daemon and answer with `hermes-relay grants`";

/// The user's answer to a [`Question`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// Do it, once.
    Approve,
    /// Do it, and add the rules of [`Question::offer`] for [`LEASE`], for any caller on that host.
    ForAWhile,
    /// Do it, and add those rules for good. Whoever gives the router its policy must store them.
    Always,
    /// Apply this diff in place of the agent's. For anything but a patch, or with no text, it is a no.
    Edit(String),
    /// Don't, for this reason. The agent is told the reason.
    Reject(Option<String>),
}

/// Exactly what the user is asked about: the plan, and the contents of the files that it replaces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Subject {
    pub(crate) plan: Arc<Plan>,
    pub(crate) replaced: Vec<Fingerprint>,
}

pub(crate) struct Open {
    pub(crate) question: Arc<Question>,
    pub(crate) subject: Subject,
    pub(crate) asker: Asker,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Asker {
    Waiting(CallId),
    Gone { closes: Time },
}

/// A yes that came with no call waiting.
pub(crate) struct Pass {
    subject: Subject,
    pub(crate) edit: Option<String>,
    expires: Time,
}

pub(crate) struct Grants {
    open: Vec<Open>,
    passes: Vec<Pass>,
    seed: [u8; 32],
    asked: u64,
}

impl Grants {
    pub(crate) fn new(seed: [u8; 32]) -> Self {
        Self { open: Vec::new(), passes: Vec::new(), seed, asked: 0 }
    }

    pub(crate) fn open(&self) -> &[Open] {
        &self.open
    }

    /// An id for a new question, or `None` if too many are open. Knowing one id reveals no other.
    pub(crate) fn next_id(&mut self) -> Option<QuestionId> {
        self.asked += 1;
        let digest = Sha256::new().chain_update(self.seed).chain_update(self.asked.to_le_bytes()).finalize();
        let number = u128::from_le_bytes(*digest.first_chunk().expect("SHA-256 gives 32 bytes"));
        (self.open.len() < limits::APPROVALS).then(|| QuestionId::from(format!("grant-{number:032x}")))
    }

    pub(crate) fn ask(&mut self, question: Arc<Question>, subject: Subject, call: CallId) {
        self.open.push(Open { question, subject, asker: Asker::Waiting(call) });
    }

    /// Makes `call` the asker of an open question about `subject` whose own call has given up.
    pub(crate) fn join(&mut self, subject: &Subject, call: CallId) -> bool {
        let orphaned =
            |open: &&mut Open| matches!(open.asker, Asker::Gone { .. }) && open.subject == *subject;
        self.open.iter_mut().find(orphaned).map(|open| open.asker = Asker::Waiting(call)).is_some()
    }

    /// Keeps the question of `call` open without it.
    pub(crate) fn orphan(&mut self, now: Time, call: CallId) {
        for open in self.open.iter_mut().filter(|open| open.asker == Asker::Waiting(call)) {
            open.asker = Asker::Gone { closes: now + GRACE };
        }
    }

    pub(crate) fn close(&mut self, picks: impl Fn(&Open) -> bool) -> Vec<Open> {
        self.open.extract_if(.., |open| picks(open)).collect()
    }

    pub(crate) fn issue_pass(&mut self, now: Time, subject: Subject, edit: Option<String>) {
        if self.passes.len() == limits::APPROVALS {
            self.passes.remove(0);
        }
        self.passes.push(Pass { subject, edit, expires: now + GRACE });
    }

    pub(crate) fn spend_pass(&mut self, subject: &Subject) -> Option<Pass> {
        let found = self.passes.iter().position(|pass| pass.subject == *subject)?;
        Some(self.passes.remove(found))
    }

    pub(crate) fn void_passes(&mut self) {
        self.passes.clear();
    }

    pub(crate) fn void_passes_for(&mut self, picks: impl Fn(&Plan) -> bool) {
        self.passes.retain(|pass| !picks(&pass.subject.plan));
    }

    /// Drops the passes whose time is up, and closes such questions.
    pub(crate) fn expire(&mut self, now: Time) -> Vec<Open> {
        self.passes.retain(|pass| !now.reached(pass.expires));
        self.close(|open| matches!(open.asker, Asker::Gone { closes } if now.reached(closes)))
    }

    pub(crate) fn deadlines(&self) -> impl Iterator<Item = Time> {
        let closing = self.open.iter().filter_map(|open| match open.asker {
            Asker::Gone { closes } => Some(closes),
            Asker::Waiting(_) => None,
        });
        closing.chain(self.passes.iter().map(|pass| pass.expires))
    }
}
