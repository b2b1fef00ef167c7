//! Judging a read or a write of one path.

use std::path::Path;

use super::guard::is_within;
use super::{Decision, Policy, Reason, Rule, Scope, Verdict};
use crate::access::Capability;

/// What is done to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Touch {
    Read,
    Write,
}

impl Policy {
    /// Judges a file tool's use of `named`, which leads to `real`.
    pub(crate) fn judge_path(&self, touch: Touch, named: &Path, real: &Path) -> Decision {
        let rule = self.path_rule(touch, named, real);
        match self.settle(Capability::Files, rule) {
            disabled @ Decision::Deny(Reason::Disabled(_)) => disabled,
            _ if either(named, real, |path| self.guard.protects(path)) => {
                Decision::Deny(Reason::OwnState(named.into()))
            }
            _ if !self.rulebook().admits(real) => {
                let folders = self.rulebook().folders.iter().cloned().collect();
                Decision::Deny(Reason::OutsideFolders { path: real.into(), folders })
            }
            denial @ Decision::Deny(_) => denial,
            _ if touch == Touch::Write && either(named, real, |path| self.runs_later(path)) => {
                Decision::Ask(Reason::RunsLater(named.into()))
            }
            decision => decision,
        }
    }

    /// The strictest rule about a path. Only where it really leads can allow it; either name can stop it.
    pub(crate) fn path_rule(&self, touch: Touch, named: &Path, real: &Path) -> Option<&Rule> {
        let mut near = self.rules_over(real);
        if named.as_os_str() != real.as_os_str() {
            near.extend(self.rules_over(named));
        }
        let applying = near.into_iter().filter(|rule| match (rule.folder(touch), rule.verdict) {
            (None, _) => false,
            (Some(folder), Verdict::Allow) => real.starts_with(folder),
            (Some(folder), _) => either(named, real, |path| is_within(path, folder)),
        });
        applying.min()
    }

    /// The rules about `path` or a folder above it, in any case.
    pub(crate) fn rules_over(&self, path: &Path) -> Vec<&Rule> {
        self.guard.index.over(path)
    }
}

impl Rule {
    /// The folder in which this rule governs `touch`.
    pub(crate) fn folder(&self, touch: Touch) -> Option<&Path> {
        match (&self.scope, touch) {
            (Scope::Read(folder), Touch::Read) | (Scope::Write(folder), Touch::Write) => Some(folder),
            _ => None,
        }
    }
}

fn either(named: &Path, real: &Path, holds: impl Fn(&Path) -> bool) -> bool {
    holds(real) || (named.as_os_str() != real.as_os_str() && holds(named))
}
