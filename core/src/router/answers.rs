//! Asking the user about a call, and acting on what they say.

use std::sync::Arc;

use super::call::Stage;
use super::{Router, ToolEvent};
use crate::grants::{Answer, Asker, Open, Question, QuestionId, Subject};
use crate::plan::{Change, Effect, Plan};
use crate::policy::{Decision, Reason};
use crate::tools::ToolError;
use crate::work::{Approval, CallId, Preview};
use crate::{Time, limits};

impl Router {
    /// The user has answered. Returns whether the question was still open, and offered that answer.
    pub fn handle_answer(&mut self, now: Time, id: &QuestionId, answer: Answer) -> bool {
        // A timer can be late, most of all after sleep, and an answer must not get in ahead of it.
        self.handle_timeout(now);
        let is_answered = |open: &Open| open.question.id == *id && open.question.takes(&answer);
        let Some(Open { question, subject, asker }) = self.close_questions(is_answered).pop() else {
            return false;
        };
        let verdict = match answer.clone() {
            Answer::Approve | Answer::ForAWhile | Answer::Always => Ok(None),
            Answer::Edit(diff) if question.diff.as_ref() == Some(&diff) && question.editable => Ok(None),
            Answer::Edit(diff) if question.editable && !diff.trim().is_empty() => Ok(Some(diff)),
            Answer::Edit(_) => Err(None),
            Answer::Reject(reason) => Err(reason.filter(|reason| !reason.trim().is_empty())),
        };
        match (asker, verdict) {
            (Asker::Waiting(call), Ok(edit)) => self.run_approved(now, call, subject, edit),
            (Asker::Waiting(call), Err(reason)) => {
                let error = rejection(&question, self.setting_that_asks(call), reason);
                self.reject(now, call, error);
            }
            (Asker::Gone { .. }, Ok(edit)) => self.grants.issue_pass(now, subject, edit),
            (Asker::Gone { .. }, Err(_)) => {}
        }
        match answer {
            Answer::ForAWhile => self.lease(now, &question.offer),
            Answer::Always => self.remember(now, &question.offer),
            Answer::Approve | Answer::Edit(_) | Answer::Reject(_) => {}
        }
        true
    }

    /// Rejects every open question, for want of someone to answer it.
    pub(crate) fn reject_questions(&mut self, now: Time, why: &str) {
        let rejection = |open: &Open| {
            let reason = match open.asker {
                Asker::Waiting(call) => Some(format!("{why} ({})", self.setting_that_asks(call))),
                Asker::Gone { .. } => None,
            };
            (open.question.id.clone(), Answer::Reject(reason))
        };
        for (id, answer) in self.grants.open().iter().map(rejection).collect::<Vec<_>>() {
            self.handle_answer(now, &id, answer);
        }
    }

    /// Not the question's own: a call can join one that was opened under an earlier policy.
    fn setting_that_asks(&self, call: CallId) -> &str {
        self.calls[&call].entry.request.setting.as_deref().expect("asking names a setting")
    }

    pub(super) fn ask(&mut self, now: Time, id: CallId, plan: Arc<Plan>, preview: Preview) {
        let why = match self.decide(&self.calls[&id], &plan) {
            Decision::Allow => return self.permit(now, id, plan, Approval::Auto, Vec::new()),
            Decision::Deny(reason) => return self.deny(now, id, &reason),
            Decision::Ask(why) => why,
        };
        self.call(id).stage = Stage::Asking;
        self.call(id).entry.request.blame(&why);
        if self.calls[&id].gives_up().is_some_and(|at| now.reached(at)) {
            return self.refuse(now, id, ToolError::aborted());
        }
        self.expire_grants(now);
        let subject = Subject { plan, replaced: preview.replaced };
        if let Some(pass) = self.grants.spend_pass(&subject) {
            return self.run_approved(now, id, subject, pass.edit);
        }
        if self.grants.join(&subject, id) {
            return;
        }
        let Some(question_id) = self.grants.next_id() else {
            let limit = limits::APPROVALS;
            let error =
                format!("{limit} requests are already waiting for local approval; repeat this one later");
            return self.refuse(now, id, ToolError(error));
        };
        let (call, plan) = (&self.calls[&id], &subject.plan);
        let capability = call.gate.capability(self.policy.access);
        let question = Arc::new(Question {
            id: question_id,
            host: self.host.clone(),
            tool: plan.tool.into(),
            capability,
            action: plan.action.into(),
            details: Question::details_of(plan),
            diff: preview.diff,
            edit: preview.edit.map(|edit| *edit),
            editable: matches!(plan.writes().collect::<Vec<_>>()[..], [(_, Change::Patch(_))]),
            warning: (why != Reason::Asks(capability)).then(|| why.to_string()),
            offer: self.policy.propose(plan),
            terms: call.visit.as_ref().and_then(|visit| visit.terms()).cloned(),
            reason: call.reason.clone(),
            asked_ms: now.epoch_ms(),
        });
        self.grants.ask(Arc::clone(&question), subject, id);
        self.events.push_back(ToolEvent::Ask(question));
    }

    pub(super) fn expire_grants(&mut self, now: Time) {
        let closed = self.grants.expire(now);
        self.announce(&closed);
    }

    pub(super) fn close_questions(&mut self, picks: impl Fn(&Open) -> bool) -> Vec<Open> {
        let closed = self.grants.close(picks);
        self.announce(&closed);
        closed
    }

    fn announce(&mut self, closed: &[Open]) {
        self.events.extend(closed.iter().map(|open| ToolEvent::Closed(open.question.id.clone())));
    }

    fn run_approved(&mut self, now: Time, id: CallId, subject: Subject, edit: Option<String>) {
        let Subject { mut plan, replaced } = subject;
        let approval = if edit.is_some() { Approval::Edited } else { Approval::User };
        if let Some(edit) = edit {
            for effect in &mut Arc::make_mut(&mut plan).effects {
                if let Effect::Write(_, Change::Patch(diff)) = effect {
                    *diff = edit.as_str().into();
                }
            }
        }
        self.permit(now, id, plan, approval, replaced);
    }
}

fn rejection(question: &Question, setting: &str, reason: Option<String>) -> ToolError {
    let subject = match question.tool.as_str() {
        tool if tool.starts_with("desktop_adb_") => "ADB",
        tool if tool.starts_with("desktop_usb_") => "Raw USB",
        _ => question.capability.stored_name(),
    };
    let reason = reason.unwrap_or_else(|| format!("{subject} request rejected locally ({setting})"));
    ToolError(if question.editable { format!("patch rejected: {reason}") } else { reason })
}
