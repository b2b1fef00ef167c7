//! Judging the app that a call opens. One that is never opened has been refused by the survey.

use super::{Decision, Policy, Reason, is_within};
use crate::access::Capability;
use crate::autopilot::launch::Launch;
use crate::shell::Word;

impl Policy {
    pub(super) fn judge_launch(&self, launch: &Launch) -> Decision {
        let access = self.settle(Capability::ScreenInput, None);
        let Some(start) = &launch.start else { return access.and(Decision::Ask(Reason::UnusualApp)) };
        // Where a file tool can have written the menu's entry or the program, its name says nothing of what it runs.
        let path = &start.program.path;
        let is_exposed = (is_within(path, self.guard.home()) && !self.guard.runs_later(path))
            || start.entry.as_ref().is_some_and(|entry| !entry.is_protected);
        let is_genuine = !is_exposed || self.runs_anything();
        let own = match (self.rulebook().folders.is_empty(), start.is_everyday && is_genuine) {
            (false, _) => Decision::Ask(Reason::UnconfinedApp),
            (true, false) => Decision::Ask(Reason::UnusualApp),
            (true, true) => Decision::Allow,
        };
        // A rule against a command holds for the app too. One that allows a command is not about apps.
        let ruled = start.names().into_iter().chain([launch.app.clone()]).map(|name| {
            let words: Vec<_> = [name].into_iter().chain(start.arguments.clone()).map(Word::Known).collect();
            self.judge_words(&words, &Decision::Allow)
        });
        ruled.chain([access, own]).fold(Decision::Allow, Decision::and)
    }
}
