//! Telling the user, before they agree, that a change cannot be taken back.

use std::path::Path;

use super::Machine;
use crate::limits;
use crate::plan::{Change, Effect, Plan};

/// What an approval, a result and an audit entry say of a change that replaces more than
/// [`UNDO_CHANGE`](limits::UNDO_CHANGE) bytes.
pub const TOO_LARGE_TO_UNDO: &str = "what this replaces is too large to keep, so it cannot be fully undone";

/// Whether the files that `plan` would replace are too large to keep.
pub(super) fn is_too_large(plan: &Plan, machine: &dyn Machine) -> bool {
    let Some((to, change)) = plan.writes().next() else { return false };
    let mut bytes = machine.file_len(to.path());
    if let (Change::Entries(source), Some(Effect::Read(from))) = (change, plan.effects.first()) {
        let mut count = |name: &Path| {
            if !name.as_os_str().is_empty() {
                bytes = bytes.saturating_add(machine.file_len(&to.path().join(name)));
            }
        };
        // A source that cannot be listed fails the call later, and only once the user has let it be read.
        _ = machine.entries(from.path(), *source, &mut count);
    }
    bytes > limits::UNDO_CHANGE
}
