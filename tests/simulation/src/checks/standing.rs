//! What one tool service should be enforcing: the settings that it has read, and what answers have added.

use hermes_relay_core::access::{Access, Level};
use hermes_relay_core::grants::Answer;
use hermes_relay_core::policy::{Confinement, Rule, Scope, Verdict};
use hermes_relay_core::work::Permit;

use super::Settings;
use super::consent::Subject;
use crate::Ms;

const LEASE: Ms = 15 * 60_000;

#[derive(Clone)]
pub(super) struct Standing {
    pub(super) paused: bool,
    own: Settings,
    /// Each rule with its end. Those that have run out stay, as work that began under one may finish.
    leases: Vec<(Rule, Ms)>,
}

impl Standing {
    pub(super) fn new(own: Settings) -> Self {
        Self { paused: false, own, leases: Vec::new() }
    }

    pub(super) fn at(&self, now: Ms) -> Settings {
        let mut settings = self.own.clone();
        let live = self.leases.iter().filter(|(_, ends)| now < *ends);
        settings.book.rules.extend(live.map(|(rule, _)| rule.clone()));
        if self.paused {
            settings.access = Access::RESTRICTED;
        }
        settings
    }

    pub(super) fn verdict(&self, now: Ms, subject: Subject) -> Level {
        self.at(now).verdict(subject.deed, subject.path)
    }

    /// The verdict if nothing but the access levels were set.
    pub(super) fn bare_verdict(&self, subject: Subject) -> Level {
        Settings { book: Default::default(), ..self.at(0) }.verdict(subject.deed, subject.path)
    }

    pub(super) fn read(&mut self, own: Settings) {
        if (own.access, &own.book.folders) != (self.own.access, &self.own.book.folders) {
            self.leases.clear();
        }
        self.own = own;
    }

    pub(super) fn answered(&mut self, now: Ms, answer: &Answer, offer: Vec<Rule>) {
        match answer {
            Answer::ForAWhile => self.leases.extend(offer.into_iter().map(|rule| (rule, now + LEASE))),
            Answer::Always => self.own.book.rules.extend(offer),
            Answer::Approve | Answer::Edit(_) | Answer::Reject(_) => {}
        }
    }

    pub(super) fn check_offer(&self, now: Ms, subject: Subject, offer: &[Rule]) {
        let mut settings = self.at(now);
        settings.book.rules.extend(offer.iter().cloned());
        let suffices = settings.verdict(subject.deed, subject.path) == Level::Allow;
        require!(offer.is_empty() || suffices, "the rules on offer would allow the call", "{offer:?}");
        let is_narrow = |rule: &Rule| match &rule.scope {
            Scope::Command(words) => words[0] != "bash",
            Scope::Read(path) | Scope::Write(path) => {
                !["/", "/work", "/home/sam"].iter().any(|&wide| path == wide)
            }
            Scope::See(_) => true,
        };
        let is_fit = offer.iter().all(|rule| rule.verdict == Verdict::Allow && is_narrow(rule));
        require!(is_fit, "only narrow rules are offered", "{offer:?}");
    }

    /// Returns whether the program that `permit` runs has to be in a sandbox.
    pub(super) fn check_confinement(&self, permit: &Permit) -> bool {
        let folders = &self.own.book.folders;
        let must = self.own.sandbox && !folders.is_empty();
        let is_held = matches!(permit.confinement(), Confinement::Folders(open) if open.iter().all(|it| folders.contains(it)));
        require!(!must || is_held, "no call's program can write outside the folders");
        must
    }
}
