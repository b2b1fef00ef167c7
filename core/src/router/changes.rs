//! Changing the policy under calls that are in flight.

use std::sync::Arc;

use super::call::Stage;
use super::{Router, ToolEvent};
use crate::Time;
use crate::access::Access;
use crate::audit::Entry;
use crate::grants::{Asker, LEASE, Lease};
use crate::policy::{Decision, Policy, Rule};
use crate::tools::{Catalog, ToolError};
use crate::work::{Approval, CallId};

impl Router {
    /// The host's own policy, whether or not the router is paused, and without its leases.
    pub fn own_policy(&self) -> &Policy {
        &self.own
    }

    /// The rules that approvals have added for a while.
    pub fn leases(&self, now: Time) -> Vec<Lease> {
        let live = self.leases.iter().filter(|&(_, ends)| !now.reached(ends));
        live.map(|(rule, ends)| Lease { rule: rule.clone(), until_ms: ends.epoch_ms() }).collect()
    }

    /// Applies a new policy at once: passes are void, and what is no longer allowed is aborted. A change of
    /// access or of folders ends every lease too, since those were given on other terms.
    pub fn set_policy(&mut self, now: Time, policy: Policy) {
        self.expire_leases(now);
        if policy.access != self.own.access || policy.rulebook().folders != self.own.rulebook().folders {
            self.end_leases(now, |_, _| true);
        }
        self.own = policy;
        self.enforce(now);
    }

    /// [`set_policy`](Self::set_policy), with only the access changed.
    pub fn set_access(&mut self, now: Time, access: Access) {
        let mut policy = self.own.clone();
        policy.access = access;
        self.set_policy(now, policy);
    }

    /// Changes which tools later calls can name, and tells the relay if that changes the offer.
    pub fn set_catalog(&mut self, now: Time, catalog: Catalog) {
        let before = self.advertised();
        self.catalog = catalog;
        if self.online && self.advertised() != before {
            self.advertise(now);
        }
    }

    /// Whether it takes no more calls, and has none left.
    pub(crate) fn is_drained(&self) -> bool {
        !self.accepting && self.is_idle()
    }

    /// While paused, the router behaves as if the host were Restricted.
    pub fn set_paused(&mut self, now: Time, paused: bool) {
        if self.paused != paused {
            self.expire_leases(now);
            self.paused = paused;
            self.enforce(now);
        }
    }

    /// Ends a lease early, as a change of policy. Returns whether there was one.
    pub fn end_lease(&mut self, now: Time, rule: &Rule) -> bool {
        self.expire_leases(now);
        let ended = self.end_leases(now, |leased, _| leased == rule);
        self.enforce(now);
        ended
    }

    /// A call that has started under a lease may finish.
    pub(super) fn expire_leases(&mut self, now: Time) {
        if self.end_leases(now, |_, ends| now.reached(ends)) {
            self.policy = self.in_force();
        }
    }

    pub(super) fn lease(&mut self, now: Time, rules: &[Rule]) {
        for rule in rules {
            self.leases.grant(now, rule.clone());
            self.note(now, "rule.add", format!("added {rule} for {} minutes", LEASE.as_secs() / 60));
        }
        self.loosen(now);
    }

    pub(super) fn remember(&mut self, now: Time, rules: &[Rule]) {
        self.own = self.own.clone().with_rules(rules.iter().cloned());
        self.loosen(now);
    }

    fn end_leases(&mut self, now: Time, picks: impl Fn(&Rule, Time) -> bool) -> bool {
        let ended = self.leases.end(picks);
        for rule in &ended {
            self.note(now, "rule.remove", format!("ended {rule}"));
        }
        !ended.is_empty()
    }

    fn note(&mut self, now: Time, event: &str, summary: String) {
        let entry = Entry::management(now, event, Some(&self.host), summary);
        self.events.push_back(ToolEvent::Audit(entry.into()));
    }

    fn in_force(&self) -> Policy {
        let mut policy = self.own.clone().with_rules(self.leases.iter().map(|(rule, _)| rule.clone()));
        if self.paused {
            policy.access = Access::RESTRICTED;
        }
        policy
    }

    /// An answer only adds allow rules, so it voids nothing, and settles the other questions that they cover.
    fn loosen(&mut self, now: Time) {
        self.policy = self.in_force();
        let policy = self.policy.clone();
        for open in self.close_questions(|open| policy.decide(&open.subject.plan) == Decision::Allow) {
            if let Asker::Waiting(id) = open.asker {
                self.permit(now, id, open.subject.plan, Approval::Auto, Vec::new());
            }
        }
    }

    fn enforce(&mut self, now: Time) {
        let policy = self.in_force();
        if self.policy == policy {
            return;
        }
        let before = std::mem::replace(&mut self.policy, policy);
        self.restart_control(now);
        self.settle_pilot(now);
        self.grants.void_passes();
        self.close_questions(|open| matches!(open.asker, Asker::Gone { .. }));
        for id in self.calls.keys().copied().collect::<Vec<_>>() {
            self.judge_again(now, id, &before);
        }
        if self.online && self.policy.access != before.access {
            self.advertise(now);
        }
    }

    fn judge_again(&mut self, now: Time, id: CallId, before: &Policy) {
        let call = &self.calls[&id];
        let asked = self.grants.open().iter().find(|open| open.asker == Asker::Waiting(id));
        let (plan, approval) = match (&call.stage, asked) {
            (Stage::Running(plan, approval), _) => (Arc::clone(plan), Some(*approval)),
            (Stage::Asking, Some(open)) => (Arc::clone(&open.subject.plan), None),
            // Any other stage is judged when its survey comes back.
            _ => return,
        };
        let reason = match (self.decide(call, &plan), approval) {
            (Decision::Deny(reason), _) | (Decision::Ask(reason), Some(Approval::Auto)) => Some(reason),
            (_, Some(_)) => self.policy.narrowing(before, &plan),
            (Decision::Ask(_), None) => None,
            (Decision::Allow, None) => {
                self.close_questions(|open| open.asker == Asker::Waiting(id));
                return self.permit(now, id, plan, Approval::Auto, Vec::new());
            }
        };
        if let Some(reason) = reason {
            self.call(id).entry.request.blame(&reason);
            self.fail(now, id, ToolError(format!("aborted: {reason}")));
        }
    }
}
