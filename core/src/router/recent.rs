use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use crate::limits;

/// The latest request ids, kept to refuse repeats.
#[derive(Default)]
pub(super) struct RecentIds {
    known: BTreeSet<Arc<str>>,
    oldest_first: VecDeque<Arc<str>>,
}

impl RecentIds {
    /// Remembers `id`, and says whether it is new.
    pub(super) fn insert(&mut self, id: &Arc<str>) -> bool {
        if !self.known.insert(Arc::clone(id)) {
            return false;
        }
        self.oldest_first.push_back(Arc::clone(id));
        if self.oldest_first.len() > limits::REQUEST_IDS {
            self.known.remove(&self.oldest_first.pop_front().expect("the list is not empty"));
        }
        true
    }
}
