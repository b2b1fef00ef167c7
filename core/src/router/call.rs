//! One call's way through its stages.

use std::any::Any;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::computer::{Clearance, Visit};
use super::{Router, ToolEvent};
use crate::access::{Gate, Level};
use crate::audit::{self, Entry, Outcome};
use crate::grants::Asker;
use crate::plan::Plan;
use crate::policy::{Decision, Reason};
use crate::tools::{Args, Parsed, ToolError};
use crate::work::{Approval, CallId, Done, Fingerprint, Permit, Step, Subject, Survey, Work};
use crate::{Time, limits, text, wire};

/// The reply leaves this long before the relay gives up, to allow for the way there and back.
const TRANSIT: Duration = Duration::from_secs(1);
/// An executor's own deadline is this much earlier, so that what it has to say beats a bare `aborted`.
const WRAP_UP: Duration = Duration::from_millis(500);
/// A call stops waiting for an answer this much earlier, so that no yes is spent on a call with no time to run.
const TIME_TO_RUN: Duration = Duration::from_secs(2);
/// The longest error in a reply, in characters.
const ERROR: usize = 16 * 1024;
/// The longest id that gets a reply, in bytes. A reply holds it twice, and escaping can make it six times as long.
const ECHOED_ID: usize = 16 * 1024;

pub(super) const COMPUTER_USE_IS_OFF: &str = "computer use is off; see `hermes-relay computer-use`";
const SLEPT: &str =
    "aborted: this computer slept, or its clock jumped; repeat the call if it is still needed";
const PAUSED: &str = "desktop tools are paused by a conversation that runs with --no-tools";

pub(super) struct Call {
    pub(super) request_id: Arc<str>,
    pub(super) stage: Stage,
    pub(super) gate: Gate,
    pub(super) reason: Option<String>,
    pub(super) visit: Option<Box<Visit>>,
    /// Whether its executor may put window titles in its result.
    pub(super) names_windows: bool,
    pub(super) arguments: Arc<dyn Any + Send + Sync>,
    pub(super) logged: &'static [&'static str],
    pub(super) arrived: Time,
    wait: Duration,
    pub(super) entry: Box<Entry>,
}

pub(super) enum Stage {
    Resolving,
    Previewing(Arc<Plan>),
    Asking,
    Running(Arc<Plan>, Approval),
    /// It has had its reply, but its work has not come back.
    Abandoned,
}

impl Stage {
    pub(super) fn is_abandoned(&self) -> bool {
        matches!(self, Self::Abandoned)
    }
}

impl Call {
    /// When it must have its reply.
    pub(super) fn gives_up(&self) -> Option<Time> {
        match self.stage {
            Stage::Abandoned => None,
            Stage::Asking => Some(self.with_margin(TRANSIT + TIME_TO_RUN)),
            _ => Some(self.with_margin(TRANSIT)),
        }
    }

    /// No margin takes more than half of the wait, however short that is set.
    fn with_margin(&self, margin: Duration) -> Time {
        let scale = (self.wait.as_secs_f64() / 2.0 / (TRANSIT + TIME_TO_RUN).as_secs_f64()).min(1.0);
        self.arrived + (self.wait - margin.mul_f64(scale))
    }
}

impl Router {
    /// A piece of [`ToolEvent::Work`] has come back.
    pub fn handle_done(&mut self, now: Time, done: Done) {
        // A timer can be late, and no call is judged under a lease that has run out.
        self.expire_leases(now);
        let id = done.call;
        let Some(call) = self.calls.get(&id) else { return };
        match (&call.stage, done.result) {
            (Stage::Abandoned, result) => {
                let call = self.calls.remove(&id).expect("the call was just found");
                // The agent was told that it failed, but it happened, and the log must say so.
                if let Ok(Step::Finished { mut outcome, .. }) = result {
                    outcome.summary = Some("finished after it was aborted".into());
                    self.record(now, call.arrived, call.entry, Ok(*outcome));
                }
            }
            (Stage::Resolving, Ok(Step::Resolved(plan))) => self.judge(now, id, Arc::new(plan)),
            (Stage::Previewing(plan), Ok(Step::Previewed(preview))) => {
                self.ask(now, id, Arc::clone(plan), preview);
            }
            (Stage::Running(..), Ok(Step::Finished { reply, outcome })) => {
                let call = self.calls.remove(&id).expect("the call was just found");
                self.outbox.push_back(reply);
                self.conclude(now, call.visit, &outcome);
                self.record(now, call.arrived, call.entry, Ok(*outcome));
            }
            (Stage::Resolving | Stage::Previewing(_) | Stage::Running(..), Err(error)) => {
                self.refuse(now, id, error);
            }
            // A survey can be run twice, and only its first result counts.
            _ => {}
        }
    }

    pub(super) fn receive(&mut self, now: Time, arrived: Time, command: wire::Command) {
        let request_id: Arc<str> = command.request_id.into();
        let mut entry = Box::new(Entry::call(&command.tool, &request_id, &self.host));
        if request_id.len() > ECHOED_ID {
            return self.record(now, arrived, entry, Err("the request_id is too long to answer"));
        }
        if self.refuse_if_unrecorded(&request_id) {
            return;
        }
        let mut reason = None;
        if let Ok(args) = &command.args {
            entry.request = audit::Request::of(args);
            reason = args.optional_text("reason").ok().flatten();
        }
        let admitted = self.admit(&request_id, &command.tool, command.args, &mut entry).and_then(
            |(gate, mut parsed)| {
                let visit =
                    self.enter(now, &request_id, command.control_session.as_ref(), &mut parsed, &mut entry)?;
                Ok((gate, parsed, visit))
            },
        );
        match admitted {
            Ok((gate, parsed, visit)) => {
                self.received += 1;
                let id = CallId(self.received);
                let Parsed { arguments, plan, logged, server_wait } = parsed;
                let wait = server_wait.unwrap_or_default().max(self.relay_wait);
                let stage = Stage::Resolving;
                self.calls.insert(
                    id,
                    Call {
                        request_id,
                        stage,
                        gate,
                        reason,
                        visit,
                        names_windows: false,
                        arguments,
                        logged,
                        arrived,
                        wait,
                        entry,
                    },
                );
                self.survey(id, Subject::Resolve(plan, self.policy.clone()));
            }
            Err(error) => self.reply_with_error(now, arrived, &request_id, entry, &error),
        }
    }

    fn admit(
        &mut self,
        request_id: &Arc<str>,
        tool: &str,
        args: Result<Args, ToolError>,
        entry: &mut Entry,
    ) -> Result<(Gate, Parsed), ToolError> {
        let usable = !request_id.trim().is_empty() && request_id.trim().chars().nth(limits::NAME).is_none();
        if !usable || !self.recent.insert(request_id) {
            return Err(ToolError::new("duplicate or invalid desktop request_id"));
        }
        let args = args?;
        if self.paused {
            entry.request.blame(PAUSED);
            return Err(ToolError::new(PAUSED));
        }
        let declared = self.catalog.find(tool).ok_or_else(|| ToolError(format!("unknown tool: {tool}")))?;
        if let Some(reason) = self.disabling(declared.gate) {
            entry.request.blame(&reason);
            return Err(ToolError(format!("unknown tool: {tool} ({reason})")));
        }
        if let Some(reason) = self.withholding(tool) {
            entry.request.blame(reason);
            return Err(ToolError(format!("unknown tool: {tool} ({reason})")));
        }
        if !self.accepting {
            return Err(ToolError::new("this computer is reconnecting; repeat the call in a few seconds"));
        }
        if self.calls.len() >= limits::CALLS {
            let limit = limits::CALLS;
            return Err(ToolError(format!(
                "{limit} calls are already in flight; repeat this one when some end"
            )));
        }
        if self.backlog > limits::BACKLOG {
            return Err(ToolError::new("earlier results are still on their way; repeat the call in a while"));
        }
        let mut parsed = (declared.parse)(&args)?;
        self.directory.anchor(&mut parsed.plan, &self.home)?;
        Ok((declared.gate, parsed))
    }

    /// The policy's verdict, in which a tool that is no longer on offer is denied whatever its effects.
    pub(super) fn decide(&self, call: &Call, plan: &Plan) -> Decision {
        self.disabling(call.gate).map_or_else(|| self.decide_beside_grant(call, plan), Decision::Deny)
    }

    fn disabling(&self, gate: Gate) -> Option<Reason> {
        let access = self.policy.access;
        (gate.level(access) == Level::Disabled).then(|| Reason::Disabled(gate.capability(access)))
    }

    fn judge(&mut self, now: Time, id: CallId, plan: Arc<Plan>) {
        self.call(id).entry.request.paths =
            plan.places().map(|place| place.path.display().to_string()).collect();
        match self.decide(&self.calls[&id], &plan) {
            Decision::Allow => self.permit(now, id, plan, Approval::Auto, Vec::new()),
            Decision::Deny(reason) => self.deny(now, id, &reason),
            Decision::Ask(_) => {
                if self.turn_away(now, id) {
                    return;
                }
                self.call(id).stage = Stage::Previewing(Arc::clone(&plan));
                self.survey(id, Subject::Preview(plan));
            }
        }
    }

    /// The only place where a permit is made. The call has no work out.
    pub(super) fn permit(
        &mut self,
        now: Time,
        id: CallId,
        plan: Arc<Plan>,
        approval: Approval,
        shown: Vec<Fingerprint>,
    ) {
        let policy = self.policy.clone();
        let call = self.call(id);
        let deadline = call.with_margin(TRANSIT + WRAP_UP);
        if now.reached(deadline) {
            return self.refuse(now, id, ToolError::aborted());
        }
        call.entry.request.approved = Some(approval.word().into());
        let ControlFlow::Continue(briefing) = self.fly(now, id) else { return };
        let Clearance::Go(warrant) = self.clear(now, id, deadline) else { return };
        let deadline = warrant.iter().filter_map(|warrant| warrant.ends).fold(deadline, Time::either);
        let call = self.call(id);
        call.stage = Stage::Running(Arc::clone(&plan), approval);
        let (request_id, arguments) = (Arc::clone(&call.request_id), Arc::clone(&call.arguments));
        let logged = call.logged;
        let permit = Permit {
            call: id,
            request_id,
            arguments,
            logged,
            plan,
            policy,
            approval,
            shown,
            deadline,
            warrant,
            briefing,
        };
        self.events.push_back(ToolEvent::Work(Work::Execute(permit)));
    }

    pub(super) fn time_out(&mut self, now: Time, id: CallId) {
        if matches!(self.calls[&id].stage, Stage::Asking) {
            self.grants.orphan(now, id);
            self.refuse(now, id, ToolError::new("waiting for local approval; repeat the identical call"));
        } else {
            self.abort(now, id);
        }
    }

    pub(super) fn abort(&mut self, now: Time, id: CallId) {
        self.fail(now, id, ToolError::aborted());
    }

    /// Ends a call in any stage.
    pub(super) fn fail(&mut self, now: Time, id: CallId, error: ToolError) {
        let queued =
            self.events.iter().position(|event| matches!(event, ToolEvent::Work(work) if work.call() == id));
        match (&self.calls[&id].stage, queued) {
            (Stage::Abandoned, _) => {}
            (Stage::Asking, _) => {
                self.close_questions(|open| open.asker == Asker::Waiting(id));
                self.refuse(now, id, error);
            }
            // The host has not seen this work, and now never will.
            (_, Some(queued)) => {
                self.events.remove(queued);
                self.refuse(now, id, error);
            }
            (_, None) => {
                let call = self.call(id);
                call.stage = Stage::Abandoned;
                let (arrived, request_id, entry) =
                    (call.arrived, Arc::clone(&call.request_id), call.entry.clone());
                self.events.push_back(ToolEvent::Cancel(id));
                self.reply_with_error(now, arrived, &request_id, entry, &error);
            }
        }
    }

    /// Like [`refuse`](Self::refuse), because of a setting.
    pub(super) fn deny(&mut self, now: Time, id: CallId, reason: &Reason) {
        self.call(id).entry.request.blame(reason);
        self.refuse(now, id, ToolError(reason.to_string()));
    }

    /// Ends a call that has no work out, with a result.
    pub(super) fn answer_with(&mut self, now: Time, id: CallId, result: &Value, outcome: Outcome) {
        let mut call = self.calls.remove(&id).expect("only a live call is answered");
        let reply = wire::success(&call.request_id, result).expect("these results hold only bounded text");
        self.outbox.push_back(reply);
        call.entry.request.approved.take_if(|_| outcome.refusal.is_some());
        self.record(now, call.arrived, call.entry, Ok(outcome));
    }

    /// Ends a call that has no work out.
    pub(super) fn refuse(&mut self, now: Time, id: CallId, error: ToolError) {
        let call = self.calls.remove(&id).expect("only a live call is refused");
        self.reply_with_error(now, call.arrived, &call.request_id, call.entry, &error);
    }

    pub(super) fn call(&mut self, id: CallId) -> &mut Call {
        self.calls.get_mut(&id).expect("only a live call moves on")
    }

    fn survey(&mut self, call: CallId, subject: Subject) {
        self.events.push_back(ToolEvent::Work(Work::Survey(Survey { call, subject })));
    }

    fn reply_with_error(
        &mut self,
        now: Time,
        arrived: Time,
        request_id: &str,
        entry: Box<Entry>,
        error: &ToolError,
    ) {
        let is_sleep = *error == ToolError::aborted() && now.slept_since(arrived) > TRANSIT;
        let error = text::shorten(if is_sleep { SLEPT } else { &error.0 }, ERROR);
        self.outbox.push_back(wire::failure(request_id, &error));
        self.heartbeat.note_error(now, &entry.tool, &error);
        self.record(now, arrived, entry, Err(&error));
    }

    pub(super) fn record(
        &mut self,
        now: Time,
        arrived: Time,
        mut entry: Box<Entry>,
        result: Result<Outcome, &str>,
    ) {
        entry.ts = now.epoch_ms();
        entry.duration_ms = Some(now.since(arrived).as_millis() as u64);
        entry.ok = result.as_ref().is_ok_and(|outcome| outcome.refusal.is_none());
        match result {
            Ok(mut outcome) => (entry.error, entry.outcome) = (outcome.refusal.take(), outcome),
            Err(error) => {
                entry.aborted = error.starts_with("aborted");
                entry.error = Some(audit::cut(error).0);
            }
        }
        self.events.push_back(ToolEvent::Audit(entry));
    }
}
