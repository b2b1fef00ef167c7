//! What the bridge keeps on disk. It is always written whole, so each step is either recorded or not.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Address, Post};

/// How many event ids are remembered, to skip repeats.
const SEEN: usize = 2000;
/// How many messages make one prompt at most.
const BATCH: usize = 32;

/// The state of one agent's bridge. The default is that of an agent that has received nothing yet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    pub(super) cursor: u64,
    /// Whose messages these are.
    pub(super) owner: String,
    /// The first direct conversation that the owner wrote in, where a group's approvals are asked.
    pub(super) home: Option<String>,
    /// Nothing that is received is run, until the messenger has no more waiting.
    pub(super) skipping: bool,
    pub(super) conversations: BTreeMap<String, Conversation>,
    /// Finished replies and notices that the messenger has not confirmed, oldest first.
    pub(super) outbox: Vec<Post>,
    /// The ids of the open approvals.
    pub(super) asks: Vec<String>,
    seen: VecDeque<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Conversation {
    pub(super) binding: Option<Binding>,
    /// The highest sequence among the owner's messages.
    pub(super) heard: u64,
    pub(super) waiting: Vec<Entry>,
    /// The messages that the agent may have been given.
    pub(super) running: Vec<Entry>,
    /// The session was replaced, and the owner has not been told.
    pub(super) restarted: bool,
    /// The last prompt got no answer, so Hermes would read it as a part of the next.
    pub(super) unanswered: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Binding {
    pub(super) engine: String,
    pub(super) session_id: String,
    pub(super) cwd: String,
}

/// A message of the owner's that has no answer yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) event: String,
    pub(super) at: Address,
    pub(super) text: String,
    /// It came so soon after the one before that they are one prompt.
    pub(super) joins: bool,
}

impl Ledger {
    /// Where to go on receiving.
    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    /// How many messages have no answer yet.
    pub fn queued(&self) -> usize {
        self.conversations.values().map(|it| it.waiting.len() + it.running.len()).sum()
    }

    /// How many finished replies and notices are still to be posted.
    pub fn unposted(&self) -> usize {
        self.outbox.len()
    }

    /// How many approvals are open.
    pub fn open_approvals(&self) -> usize {
        self.asks.len()
    }

    /// Has the next bridge run none of the messages that are waiting, here or at the messenger.
    pub fn skip_backlog(&mut self) {
        self.skipping = true;
        self.conversations.values_mut().for_each(|conversation| conversation.waiting.clear());
    }

    /// Notes an event, and says whether it is new.
    pub(super) fn see(&mut self, event: &str) -> bool {
        if self.seen.iter().any(|seen| seen == event) {
            return false;
        }
        self.seen.push_back(event.into());
        self.seen.drain(..self.seen.len().saturating_sub(SEEN));
        true
    }

    pub(super) fn conversation(&mut self, id: &str) -> &mut Conversation {
        self.conversations.entry(id.into()).or_default()
    }
}

impl Conversation {
    /// How many of the waiting messages the next turn takes.
    pub(super) fn batch_len(&self) -> usize {
        let pairs = self.waiting.array_windows().take_while(|[before, entry]| entry.goes_with(before));
        (pairs.count() + 1).min(self.waiting.len()).min(BATCH)
    }

    pub(super) fn take_batch(&mut self) -> Vec<Entry> {
        self.waiting.drain(..self.batch_len()).collect()
    }
}

impl Entry {
    /// Whether it is one of the agent's own commands, which must be all of their prompt.
    pub(super) fn is_command(&self) -> bool {
        let name = self.text.strip_prefix('/').and_then(|rest| rest.split(char::is_whitespace).next());
        name.is_some_and(|name| !name.is_empty() && !name.contains('/'))
    }

    fn goes_with(&self, before: &Self) -> bool {
        match self.at.invocation {
            Some(_) => self.at.invocation == before.at.invocation,
            None => self.joins && !self.is_command() && !before.is_command(),
        }
    }
}
