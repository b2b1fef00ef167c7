//! A tool service that is elevated, on Windows.
//!
//! Its files and its control socket are open to all of its user's programs, and those are not elevated. So it
//! takes from them only what makes it do less. Otherwise any of them could get past UAC with no prompt.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::access::Access;
use crate::grants::Answer;
use crate::policy::{Policy, Rule, Rulebook, Verdict};
use crate::service::control::{Loan, Request};

/// The process at the other end of the control socket, as the system names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    /// Whether it is elevated too.
    pub elevated: bool,
    /// Its executable.
    pub program: PathBuf,
}

/// The names of our programs, which are installed side by side.
const OUR_PROGRAMS: [&str; 2] = ["hermes-relay.exe", "hermes-relay-tray.exe"];

impl Peer {
    /// Whether an elevated service that runs from `own_program` takes its word for the user's.
    pub fn may_approve(&self, own_program: &Path) -> bool {
        let is = |path: &Path| path.as_os_str().eq_ignore_ascii_case(&self.program);
        self.elevated
            || is(own_program)
            || OUR_PROGRAMS.iter().any(|name| is(&own_program.with_file_name(name)))
    }
}

/// Whether an elevated service takes `request` from any of the user's programs. A directory or a channel that
/// is lent would steer the agent's calls, so those are for our own programs too.
pub(crate) fn is_open_to_all(request: &Request) -> bool {
    matches!(
        request,
        Request::Hello { loan: None | Some(Loan::Pause), .. }
            | Request::Answer(_, Answer::Reject(_))
            | Request::EndLease(_)
            | Request::Reload
            | Request::OfferComputerUse(false)
            | Request::CancelComputerUse
            | Request::EmergencyStop
    )
}

/// The most that an elevated service allows: the policy that it started with, and the rules that approvals add.
#[derive(Clone, Debug)]
pub struct Ceiling {
    access: Access,
    rulebook: Rulebook,
}

impl Ceiling {
    /// The ceiling of a service that starts under `policy`.
    pub fn new(policy: &Policy) -> Self {
        Self { access: policy.access, rulebook: policy.rulebook().clone() }
    }

    /// Takes in rules that the user has approved at a question.
    pub fn raise(&mut self, rules: &[Rule]) {
        self.rulebook.rules.extend(rules.iter().cloned());
    }

    /// The `stored` policy, less whatever it allows beyond the ceiling.
    pub fn limit(&self, stored: Policy) -> Policy {
        let (ours, theirs) = (&self.rulebook, stored.rulebook());
        let in_force = |rule: &&Rule| {
            rule.verdict != Verdict::Allow || (ours.rules.contains(rule) && theirs.rules.contains(rule))
        };
        let rules = ours.rules.union(&theirs.rules).filter(in_force).cloned().collect();
        let (folders, caches) = match (ours.folders.is_empty(), theirs.folders.is_empty()) {
            (true, _) => (theirs.folders.clone(), theirs.caches.clone()),
            (false, true) => (ours.folders.clone(), ours.caches.clone()),
            (false, false) => {
                (overlap(&ours.folders, &theirs.folders), overlap(&ours.caches, &theirs.caches))
            }
        };
        // An empty list of folders would mean everywhere.
        let has_nowhere = folders.is_empty() && !ours.folders.is_empty();
        let access = if has_nowhere { Access::RESTRICTED } else { self.access.stricter(stored.access) };
        Policy { access, ..stored }.with_rulebook(Rulebook { rules, folders, caches })
    }
}

/// The folders of each that are inside the other's.
fn overlap(a: &BTreeSet<PathBuf>, b: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let is_in =
        |folders: &BTreeSet<PathBuf>, path: &Path| folders.iter().any(|folder| path.starts_with(folder));
    a.union(b).filter(|path| is_in(a, path) && is_in(b, path)).cloned().collect()
}

/// The rights that a daemon is asked to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    /// Those of the user's ordinary programs.
    User,
    /// An administrator's.
    Administrator,
}

/// Who carries out an order to start or stop the daemon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    /// The process that was given it.
    Caller,
    /// A copy of that, behind a prompt.
    ElevatedCopy,
    /// Nobody: a process cannot start one with fewer rights than its own.
    Nobody,
}

impl Actor {
    /// For an order that asks for `privilege`. Rights are never carried over from an earlier daemon.
    pub fn choose(privilege: Option<Privilege>, caller_is_administrator: bool) -> Self {
        match (privilege, caller_is_administrator) {
            (Some(Privilege::Administrator), false) => Self::ElevatedCopy,
            (Some(Privilege::User), true) => Self::Nobody,
            _ => Self::Caller,
        }
    }
}
