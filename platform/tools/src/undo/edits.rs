//! The old and new text of a file that a tool has changed.

use std::path::Path;

use hermes_relay_core::grants::Edit;
use hermes_relay_core::plan::Change;

use super::History;
use super::state::State;

/// How many of a file's latest changes are tried. An agent can make several before the first is shown.
const TRIED: usize = 16;

impl History {
    /// The newest edit of `path` that came out as `change` would have made it.
    pub fn edit(&self, path: &Path, change: &Change) -> Option<Edit> {
        let steps =
            self.changes().iter().flat_map(|change| &change.steps).filter(|(step, _)| step.path == path);
        steps.take(TRIED).find_map(|(step, kept)| {
            let old = match step.before {
                State::Absent => None,
                State::File { len, .. } if len <= Edit::BYTES as u64 => Some(kept.read(&step.before).ok()?),
                _ => return None,
            };
            let edit = Edit::of(path, old.as_deref(), change)?;
            State::of_content(edit.new.as_bytes(), 0).matches(&step.after).then_some(edit)
        })
    }
}
