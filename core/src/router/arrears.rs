//! Refusing calls while the audit log cannot be written, so that none takes effect unrecorded.

use super::{Router, ToolEvent};
use crate::audit::Entry;
use crate::{Time, limits, wire};

const UNRECORDED: &str = "this computer cannot write its audit log, and runs nothing until it can; its disk may be \
                          full or read-only. The user can check with `hermes-relay doctor`";

impl Router {
    /// This many audit entries wait in memory because writing them failed. From [`limits::UNWRITTEN_ENTRIES`] on,
    /// calls are refused, and share one entry when the log works again.
    pub fn set_unwritten(&mut self, now: Time, entries: usize) {
        if entries >= limits::UNWRITTEN_ENTRIES {
            self.refused_unrecorded.get_or_insert(0);
        } else if let Some(count @ 1..) = self.refused_unrecorded.take() {
            let summary = format!("refused {count} calls while this log could not be written");
            let entry = Entry::management(now, "activity.unwritable", Some(&self.host), summary);
            self.events.push_back(ToolEvent::Audit(entry.into()));
        }
    }

    /// Returns whether the call was refused.
    pub(super) fn refuse_if_unrecorded(&mut self, request_id: &str) -> bool {
        let Some(count) = &mut self.refused_unrecorded else { return false };
        *count += 1;
        self.outbox.push_back(wire::failure(request_id, UNRECORDED));
        true
    }
}
