use std::any::Any;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::{CallId, Done, Fingerprint, Machine, Step};
use crate::audit::Outcome;
use crate::autopilot::Briefing;
use crate::computer::{self, Warrant};
use crate::plan::{Change, Effect, Place, Plan};
use crate::policy::{Confinement, Decision, Guard, Policy, Reason, Touch, Verdict, is_within};
use crate::tools::{Tool, ToolError};
use crate::{Time, wire};

/// Leave to carry out one plan, once, before a deadline. Only the router makes one, after the policy
/// allowed the plan or the user approved it.
pub struct Permit {
    pub(crate) call: CallId,
    pub(crate) request_id: Arc<str>,
    pub(crate) arguments: Arc<dyn Any + Send + Sync>,
    pub(crate) logged: &'static [&'static str],
    pub(crate) plan: Arc<Plan>,
    pub(crate) policy: Policy,
    pub(crate) approval: Approval,
    /// What each of the plan's writes held when the user was asked. Empty if nobody was.
    pub(crate) shown: Vec<Fingerprint>,
    pub(crate) deadline: Time,
    pub(crate) warrant: Option<Arc<Warrant>>,
    pub(crate) briefing: Option<Box<Briefing>>,
}

/// Who let a plan run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    /// The policy.
    Auto,
    /// The user.
    User,
    /// The user, after editing the patch.
    Edited,
}

impl Approval {
    pub(crate) fn word(self) -> &'static str {
        ["auto", "user", "edited"][self as usize]
    }
}

impl Permit {
    /// The call that it belongs to.
    pub fn call(&self) -> CallId {
        self.call
    }

    /// What may be done. A patch that the user edited is here, and not in the arguments.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The call's arguments, if it is a call of `T`.
    pub fn arguments<T: Tool>(&self) -> Option<&T> {
        self.arguments.downcast_ref()
    }

    /// What a computer tool may do, if it is a call of one.
    pub fn warrant(&self) -> Option<&Warrant> {
        self.warrant.as_deref()
    }

    /// How Autopilot stands, if it is a call of one of its tools.
    pub fn briefing(&self) -> Option<&Briefing> {
        self.briefing.as_deref()
    }

    /// Who let it run.
    pub fn approval(&self) -> Approval {
        self.approval
    }

    /// Start nothing after this, and finish by it: there is then still time for the reply.
    pub fn deadline(&self) -> Time {
        self.deadline
    }

    /// The places that the policy guards.
    pub fn guard(&self) -> &Guard {
        &self.policy.guard
    }

    /// Where one of the call's path arguments leads.
    ///
    /// # Panics
    /// If the tool left that path out of its effects.
    pub fn place(&self, argument: &Place) -> &Place {
        let found = self.plan.places().find(|place| place.requested == argument.requested);
        found.expect("a tool declares every path that it uses")
    }

    /// Where the programs that this call starts may write.
    pub fn confinement(&self) -> Confinement {
        self.policy.confinement()
    }

    /// Whether the host has folders, even if this machine cannot hold a program to them.
    pub fn has_folders(&self) -> bool {
        !self.policy.rulebook().folders.is_empty()
    }

    /// Checks a real path that was found under one of the plan's directories, before it is read.
    pub fn check_read(&self, path: &Path) -> Result<(), ToolError> {
        self.check(Touch::Read, path)
    }

    /// Checks everything under the real `path` at once, for a program that reads it by itself.
    pub fn check_read_all(&self, path: &Path) -> Result<(), ToolError> {
        let own = self.policy.guard.own_state().iter().map(PathBuf::as_path);
        let ruled = self.policy.rulebook().rules.iter().filter_map(|rule| rule.folder(Touch::Read));
        own.chain(ruled).filter(|inner| is_within(inner, path)).try_for_each(|inner| self.check_read(inner))
    }

    /// Checks a real path under one of the plan's directories, before it is created or replaced.
    pub fn check_write(&self, path: &Path) -> Result<(), ToolError> {
        self.check(Touch::Write, path)?;
        if !self.plan.writes().any(|(place, _)| path.starts_with(&place.path)) {
            let path = path.display();
            return Err(ToolError(format!("EACCES: permission denied: {path} is outside the destination")));
        }
        Ok(())
    }

    /// Whether a write may show through a file's other names. Nothing says where those are, so it may not
    /// once folders or rules tell one place from another.
    pub fn may_write_through_hard_links(&self) -> bool {
        let rulebook = self.policy.rulebook();
        rulebook.folders.is_empty() && rulebook.rules.iter().all(|rule| rule.folder(Touch::Write).is_none())
    }

    /// What the policy would ask about passes only if the user has approved a plan that showed it.
    fn check(&self, touch: Touch, path: &Path) -> Result<(), ToolError> {
        let unapproved = |reason: Reason| {
            ToolError(format!("EACCES: permission denied: {reason}, and {} was not approved", path.display()))
        };
        let reason = match self.policy.judge_path(touch, path, path) {
            Decision::Allow => return Ok(()),
            Decision::Deny(reason) => return Err(ToolError(reason.to_string())),
            Decision::Ask(reason) if self.approval == Approval::Auto => return Err(unapproved(reason)),
            Decision::Ask(reason) => reason,
        };
        let shown = || {
            let touched = self.plan.effects.iter().filter_map(|effect| match (effect, touch) {
                (Effect::Read(place), Touch::Read) | (Effect::Write(place, _), Touch::Write) => {
                    Some(&*place.path)
                }
                _ => None,
            });
            touched.filter(|place| path.starts_with(place))
        };
        if matches!(reason, Reason::RunsLater(_)) && !shown().any(|place| self.policy.runs_later(place)) {
            return Err(unapproved(reason));
        }
        let asking = self.policy.rules_over(path).into_iter().filter(|rule| rule.verdict == Verdict::Ask);
        let mut unmet = asking.filter(|rule| {
            rule.folder(touch).is_some_and(|folder| {
                is_within(path, folder) && !shown().any(|place| is_within(place, folder))
            })
        });
        unmet.next().map_or(Ok(()), |rule| Err(unapproved(Reason::Rule(rule.clone()))))
    }

    /// Like [`check_write`](Self::check_write), for a link. One put above a guarded place would move that
    /// place to where the agent can write.
    pub fn check_link(&self, path: &Path) -> Result<(), ToolError> {
        self.check_write(path)?;
        let guard = &self.policy.guard;
        let moves_run_later =
            !self.policy.runs_anything() && !guard.runs_later(path) && guard.leads_to_run_later(path);
        if moves_run_later || guard.leads_to_own_state(path) {
            let path = path.display();
            return Err(ToolError(format!(
                "EACCES: permission denied: a link at {path} would redirect start-up files or the client's own"
            )));
        }
        Ok(())
    }

    /// Checks that the files about to be replaced are as the user saw them. A patch needs no such check:
    /// it is the change that was approved, and its context has to match again.
    pub fn confirm(&self, machine: &dyn Machine) -> Result<(), ToolError> {
        for ((place, change), shown) in self.plan.writes().zip(&self.shown) {
            let replaces = matches!(change, Change::Content(_) | Change::Generated);
            if replaces && Fingerprint::from(&machine.existing(&place.path)?) != *shown {
                let path = place.path.display();
                return Err(ToolError(format!(
                    "{path} changed while waiting for approval; read it again and retry"
                )));
            }
        }
        Ok(())
    }

    /// Ends the call. The reply is encoded and bounded here, so that the event loop only has to send it.
    pub fn finish(self, result: Result<Value, ToolError>) -> Done {
        let result = result.and_then(|value| {
            let reply = wire::success(&self.request_id, &value)?;
            let is_screenshot = self.plan.effects.contains(&Effect::SeeScreen);
            let outcome = match self.warrant {
                Some(_) => computer::outcome(&value),
                None if self.briefing.is_some() => Outcome::of_autopilot(&value, self.logged),
                None => Outcome::of(&value, self.logged, is_screenshot),
            };
            Ok(Step::Finished { reply, outcome: Box::new(outcome) })
        });
        Done { call: self.call, result }
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("call", &self.call).field("plan", &self.plan).finish_non_exhaustive()
    }
}
