//! Where the calls of the computer tools meet their control sessions.

use std::any::Any;
use std::sync::Arc;

use serde_json::Value;

use super::call::Call;
use super::{Router, ToolEvent};
use crate::audit::{Entry, Outcome};
use crate::computer::{
    self, Allowance, Binding, Cleared, Code, ComputerEvent, Ended, Order, Preferences, Request, SessionId,
    Status, Terms, Warrant,
};
use crate::grants::{Asker, NOBODY_TO_ASK};
use crate::plan::{Effect, Plan};
use crate::policy::Decision;
use crate::tools::{Parsed, ToolError};
use crate::work::CallId;
use crate::{Time, text};

/// The longest reason for a rejection that the agent is told, in characters.
const REASON: usize = 2000;

/// A call's place in a control session.
pub(super) struct Visit {
    session: SessionId,
    request: Request,
    warrant: Option<Arc<Warrant>>,
}

impl Visit {
    /// The grant that it asks for.
    pub(super) fn terms(&self) -> Option<&Terms> {
        if let Ok(Order::Grant(terms)) = &self.request { Some(terms) } else { None }
    }
}

/// Whether a call goes on to its executor.
pub(super) enum Clearance {
    Go(Option<Arc<Warrant>>),
    Answered,
}

impl Router {
    /// The state of computer use. [`ComputerEvent::Changed`] reports each change.
    pub fn computer(&self) -> &Status {
        &self.computer
    }

    /// Applies the user's choices. Turning computer use off ends every grant, and a change of the block
    /// list stops the calls that are running under the old one.
    pub fn set_computer_preferences(&mut self, now: Time, preferences: Preferences) {
        if preferences.blocklist != self.control.preferences.blocklist {
            self.abort_visits(now, |visit| visit.warrant.is_some());
        }
        self.control.preferences = preferences;
        self.apply_switch(now);
    }

    /// Turns computer use on or off for the conversations under way. A no from either side wins.
    pub fn set_computer_wish(&mut self, now: Time, wish: Option<bool>) {
        if self.control.wish != wish {
            self.control.wish = wish;
            self.apply_switch(now);
        }
    }

    /// Ends every grant, every request for one, and every call of a computer tool.
    pub fn cancel_computer_use(&mut self, now: Time) {
        self.abort_visits(now, |_| true);
        self.forget_requests();
        self.end_grants(now);
    }

    pub(super) fn offers(&self, tool: &str) -> bool {
        !computer::tools::is_one(tool) || self.control.is_enabled(self.policy.access)
    }

    pub(super) fn computer_heartbeat(&self) -> Option<Value> {
        self.control.is_enabled(self.policy.access).then(|| self.control.heartbeat(self.allowance()))
    }

    /// Puts a computer tool's call into the session that the relay's `claim` names.
    pub(super) fn enter(
        &mut self,
        now: Time,
        request_id: &str,
        claim: Option<&Value>,
        parsed: &mut Parsed,
        entry: &mut Entry,
    ) -> Result<Option<Box<Visit>>, ToolError> {
        let arguments: &dyn Any = &*parsed.arguments;
        let Some(request) = computer::tools::request(arguments).cloned() else { return Ok(None) };
        let binding = self.control.enter(claim, request_id)?;
        self.settle_control(now);
        entry.request.caller = binding.as_ref().map(Binding::caller).unwrap_or_default();
        // In the plan, so that a late yes is no pass for another conversation.
        let requester = entry.request.caller.requester_device_id.clone();
        parsed.plan.options.extend(requester.map(|name| ("Requester", name)));
        let session = binding.as_ref().and_then(Binding::session);
        Ok(Some(Box::new(Visit { session, request, warrant: None })))
    }

    /// The policy's verdict on `plan`, but for the questions that a grant settles.
    pub(super) fn decide_beside_grant(&self, call: &Call, plan: &Plan) -> Decision {
        if !call.visit.as_ref().is_some_and(|visit| visit.request.as_ref().is_ok_and(Order::uses_grant)) {
            return self.policy.decide(plan);
        }
        let mut rest = plan.clone();
        rest.effects.retain(|effect| {
            !matches!(effect, Effect::SeeScreen | Effect::SendInput)
                || matches!(self.policy.judge(effect), Decision::Deny(_))
        });
        self.policy.decide(&rest)
    }

    /// Answers a call that lacks its grant, so that nobody is asked about it in vain. Returns whether it did.
    pub(super) fn turn_away(&mut self, now: Time, id: CallId) -> bool {
        let obstacle =
            |visit: &Visit| self.control.obstacle(&visit.session, &visit.request, self.allowance());
        let result = self.calls[&id].visit.as_deref().and_then(obstacle);
        result.map(|result| self.answer(now, id, &result)).is_some()
    }

    /// The last step before a permit. The call has no work out.
    pub(super) fn clear(&mut self, now: Time, id: CallId, deadline: Time) -> Clearance {
        if self.calls[&id].visit.is_none() {
            return Clearance::Go(None);
        }
        // A timer can be late, and no input goes out under a grant that has run out.
        self.expire_control(now);
        let allowance = self.allowance();
        let call = self.calls.get_mut(&id).expect("a call with no warrant outlasts any grant");
        let visit = call.visit.as_mut().expect("it was just seen");
        let clearance = match self.control.clear(now, deadline, &visit.session, &visit.request, allowance) {
            Cleared::Warranted(warrant) => {
                if warrant.ends.is_some() && call.entry.request.paths.is_empty() {
                    call.entry.request.approved = Some("grant".into());
                }
                Clearance::Go(Some(Arc::clone(visit.warrant.insert(warrant))))
            }
            Cleared::Answered(result) => {
                let cancelled = matches!(visit.request, Ok(Order::Cancel(_))).then(|| visit.session.clone());
                self.answer(now, id, &result);
                if let Some(session) = cancelled {
                    self.abort_visits(now, |visit| visit.session == session && visit.terms().is_some());
                }
                Clearance::Answered
            }
        };
        self.settle_control(now);
        clearance
    }

    /// The user said no. To a request for a grant, that is a result and not an error.
    pub(super) fn reject(&mut self, now: Time, id: CallId, error: ToolError) {
        let Some(Visit { session, request: Ok(Order::Grant(terms)), .. }) = self.calls[&id].visit.as_deref()
        else {
            return self.refuse(now, id, error);
        };
        let code = if error.0 == NOBODY_TO_ASK { Code::NotInteractive } else { Code::Rejected };
        let refusal =
            code.because(text::shorten(&error.0, REASON)).with("requested_mode", terms.mode.to_string());
        let result = self.control.refusal(session, refusal, self.allowance());
        self.answer(now, id, &result);
    }

    /// A call's executor has finished in time.
    pub(super) fn conclude(&mut self, now: Time, visit: Option<Box<Visit>>, outcome: &Outcome) {
        if let Some(Visit { session, warrant: Some(warrant), .. }) = visit.as_deref() {
            self.control.conclude(now, session, warrant, &outcome.deed);
            self.settle_control(now);
        }
    }

    /// The relay has sent `desktop.control_session_end`.
    pub(super) fn end_session(&mut self, now: Time, message: &Value) {
        if let Some(session) = Binding::ended_by(message, &self.control.device) {
            self.control.end_session(&session);
            self.settle_control(now);
        }
    }

    pub(super) fn end_sessions(&mut self, now: Time) {
        self.control.end_sessions();
        self.settle_control(now);
    }

    /// The policy has changed, and the grants were given under another.
    pub(super) fn restart_control(&mut self, now: Time) {
        if !self.control.is_enabled(self.policy.access) {
            self.abort_visits(now, |_| true);
        }
        self.end_grants(now);
    }

    fn end_grants(&mut self, now: Time) {
        self.control.end_grants();
        self.settle_control(now);
    }

    pub(super) fn expire_control(&mut self, now: Time) {
        self.control.expire(now);
        self.settle_control(now);
    }

    fn apply_switch(&mut self, now: Time) {
        let (was_enabled, is_enabled) = (self.computer.enabled, self.control.is_enabled(self.policy.access));
        if was_enabled && !is_enabled {
            self.cancel_computer_use(now);
        }
        self.settle_control(now);
        if self.online && was_enabled != is_enabled {
            self.advertise(now);
        }
    }

    /// Stops what rested on the grants and sessions that have ended, and reports the new state.
    fn settle_control(&mut self, now: Time) {
        while let Some(ended) = self.control.poll_ended() {
            match ended {
                Ended::Session(session) => self.abort_visits(now, |visit| visit.session == session),
                Ended::Tenure(tenure) => {
                    self.abort_visits(now, |visit| {
                        visit.warrant.as_ref().is_some_and(|it| it.rests_on(tenure))
                    });
                    self.events.push_back(ToolEvent::Computer(ComputerEvent::Released(tenure)));
                }
            }
        }
        let status = self.control.status(self.policy.access);
        if self.computer != status {
            self.computer = status.clone();
            self.events.push_back(ToolEvent::Computer(ComputerEvent::Changed(status.into())));
        }
    }

    fn abort_visits(&mut self, now: Time, picks: impl Fn(&Visit) -> bool) {
        let picked = |call: &Call| call.visit.as_deref().is_some_and(&picks);
        for id in self.calls.iter().filter(|(_, call)| picked(call)).map(|(&id, _)| id).collect::<Vec<_>>() {
            self.abort(now, id);
        }
    }

    /// Closes the questions that have outlived their calls, and voids the late answers to such questions.
    fn forget_requests(&mut self) {
        let is_ours = |plan: &Plan| computer::tools::is_one(plan.tool);
        self.close_questions(|open| matches!(open.asker, Asker::Gone { .. }) && is_ours(&open.subject.plan));
        self.grants.void_passes_for(is_ours);
    }

    fn allowance(&self) -> Allowance {
        let allows = |effect| self.policy.judge(&effect) == Decision::Allow;
        Allowance {
            access: self.policy.access,
            seeing: allows(Effect::SeeScreen),
            input: allows(Effect::SendInput),
            interactive: self.heartbeat.interactive,
        }
    }

    fn answer(&mut self, now: Time, id: CallId, result: &Value) {
        self.answer_with(now, id, result, computer::outcome(result));
    }
}
