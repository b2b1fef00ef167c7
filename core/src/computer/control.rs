//! The control sessions, and the one place where a computer tool's call is cleared.

use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::grant::Terms;
use super::tokens::{Mint, Tokens};
use super::{
    Activity, Backend, Binding, Code, Deed, Grant, LastAction, Order, Preferences, Refusal, Request, Scope,
    SessionId, Status, Task, Tenure, Warrant, refusal,
};
use crate::access::{Access, Capability, Level, Preset};
use crate::tools::ToolError;
use crate::{Time, limits, time};

/// What the policy allows with no grant, at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub(crate) access: Access,
    pub(crate) seeing: bool,
    pub(crate) input: bool,
    /// Whether someone is there to answer a question.
    pub(crate) interactive: bool,
}

pub(crate) enum Cleared {
    /// Nothing is left to do but to send this result.
    Answered(Value),
    Warranted(Arc<Warrant>),
}

/// What has ended. The router must stop the calls that rest on it.
pub(crate) enum Ended {
    Session(SessionId),
    Tenure(Tenure),
}

pub(crate) struct Control {
    pub(crate) preferences: Preferences,
    /// What the conversations under way want, which beats the stored preference.
    pub(crate) wish: Option<bool>,
    pub(crate) device: String,
    pub(super) host: String,
    mint: Mint,
    counter: u64,
    pub(super) sessions: BTreeMap<SessionId, Session>,
    /// A call that needs no grant counts as activity until its deadline, which also bridges the agent's pauses.
    lingering: BTreeMap<Activity, Time>,
    last_action: Option<LastAction>,
    ended_sessions: Vec<SessionId>,
    ended_tenures: Vec<Tenure>,
}

pub(super) struct Session {
    binding: Option<Binding>,
    /// Orders the sessions by their latest call.
    touched: u64,
    /// An executor settles it, as only that can ask the driver.
    backend: Arc<OnceLock<Backend>>,
    term: Term,
}

/// All that ends with a grant.
#[derive(Default)]
struct Term {
    grant: Option<(Grant, Time)>,
    /// `None` until a warrant has been made.
    tenure: Option<Tenure>,
    tokens: Tokens,
}

impl Session {
    pub(super) fn grant(&self) -> Option<&Grant> {
        self.term.grant.as_ref().map(|(grant, _)| grant)
    }
}

impl Control {
    pub(crate) fn new(device: String, host: String, seed: [u8; 32]) -> Self {
        Self {
            preferences: Preferences::default(),
            wish: None,
            device,
            host,
            mint: Mint::new(seed),
            counter: 0,
            sessions: BTreeMap::new(),
            lingering: BTreeMap::new(),
            last_action: None,
            ended_sessions: Vec::new(),
            ended_tenures: Vec::new(),
        }
    }

    /// A no from any side wins, then a yes, then Full Access.
    pub(crate) fn is_enabled(&self, access: Access) -> bool {
        let chosen = [self.wish, self.preferences.enabled].into_iter().flatten().min();
        access.level(Capability::ScreenInput) != Level::Disabled
            && chosen.unwrap_or(access == Preset::FullAccess.into())
    }

    /// Finds or opens the session that the relay's `claim` names.
    pub(crate) fn enter(
        &mut self,
        claim: Option<&Value>,
        request_id: &str,
    ) -> Result<Option<Binding>, ToolError> {
        let binding = claim.map(|claim| Binding::read(claim, request_id, &self.device)).transpose()?;
        let id = binding.as_ref().map(Binding::session).unwrap_or_default();
        if self.sessions.len() >= limits::CONTROL_SESSIONS && !self.sessions.contains_key(&id) {
            let oldest = self.sessions.iter().min_by_key(|(_, session)| session.touched);
            self.end_session(&oldest.expect("there are sessions").0.clone());
        }
        let session = self.sessions.entry(id).or_insert_with(|| Session {
            binding: binding.clone(),
            touched: 0,
            backend: Arc::default(),
            term: Term::default(),
        });
        if session.binding != binding {
            return Err(Binding::invalid());
        }
        self.counter += 1;
        session.touched = self.counter;
        Ok(binding)
    }

    /// The result for a call that cannot go ahead whatever the user would say, if this is one.
    pub(crate) fn obstacle(&self, id: &SessionId, request: &Request, allowance: Allowance) -> Option<Value> {
        let refusal = match request {
            Ok(order) => self.basis(id, order, allowance).err()?,
            Err(refusal) => refusal.clone(),
        };
        Some(self.refusal(id, refusal, allowance))
    }

    /// Acts on a call that the policy or the user has let through. Call [`expire`](Self::expire) first.
    pub(crate) fn clear(
        &mut self,
        now: Time,
        deadline: Time,
        id: &SessionId,
        request: &Request,
        allowance: Allowance,
    ) -> Cleared {
        let cleared = request.clone().and_then(|order| Ok((self.basis(id, &order, allowance)?, order)));
        let (basis, order) = match cleared {
            Ok(cleared) => cleared,
            Err(refusal) => return Cleared::Answered(self.refusal(id, refusal, allowance)),
        };
        let activity = if order.needs().1 { Activity::Controlling } else { Activity::Watching };
        if order.uses_grant() && basis.is_none() {
            let until = self.lingering.entry(activity).or_insert(deadline);
            if deadline.reached(*until) {
                *until = deadline;
            }
        }
        let task = match order {
            Order::Grant(terms) => return Cleared::Answered(self.grant(now, id, terms, allowance)),
            Order::Cancel(reason) => return Cleared::Answered(self.cancel(id, &reason, allowance)),
            Order::Status => Task::Status(self.report(id, allowance)),
            Order::Capture(capture) => Task::Capture(capture),
            Order::Snapshot(snapshot) => Task::Snapshot(snapshot),
            Order::Native(native) => Task::Native(native),
            Order::Element(element) => Task::Element(element),
        };
        let summary = self.summary(id, allowance);
        let Session { binding, backend, term, .. } = self.sessions.get_mut(id).expect(IN_SESSION);
        let (scope, ends) = basis.unzip();
        self.counter += 1;
        Cleared::Warranted(Arc::new(Warrant {
            spent: if let Task::Element(element) = &task { term.tokens.spend(&element.token) } else { None },
            task,
            tenure: *term.tenure.get_or_insert(Tenure(self.counter)),
            session: binding.as_ref().map(|it| (Arc::clone(&it.id), it.driver_session(&self.host))),
            summary,
            scope: scope.unwrap_or_default(),
            ends,
            preferences: self.preferences.clone(),
            backend: Arc::clone(backend),
            seed: self.mint.seed(),
            issued: OnceLock::new(),
        }))
    }

    /// A warrant's call has succeeded.
    pub(crate) fn conclude(&mut self, now: Time, id: &SessionId, warrant: &Warrant, deed: &Deed) {
        if deed.dispatch.is_some() {
            self.last_action =
                Some(LastAction { deed: deed.clone(), occurred_at: time::iso(now.epoch_ms()) });
        }
        if let Some((session, batch)) = self.sessions.get_mut(id).zip(warrant.issued.get())
            && session.term.tenure == Some(warrant.tenure)
        {
            session.term.tokens.add(now, batch.clone());
        }
    }

    pub(crate) fn refusal(&self, id: &SessionId, refusal: Refusal, allowance: Allowance) -> Value {
        refusal::result(Err(refusal), self.summary(id, allowance))
    }

    pub(crate) fn expire(&mut self, now: Time) {
        self.lingering.retain(|_, until| !now.reached(*until));
        for Session { term, .. } in self.sessions.values_mut() {
            term.tokens.expire(now);
            if term.grant.as_ref().is_some_and(|(_, ends)| now.reached(*ends)) {
                self.ended_tenures.extend(mem::take(term).tenure);
            }
        }
    }

    /// Ends every grant. The sessions keep their backends.
    pub(crate) fn end_grants(&mut self) {
        self.lingering.clear();
        let terms = self.sessions.values_mut().map(|session| mem::take(&mut session.term));
        self.ended_tenures.extend(terms.filter_map(|term| term.tenure));
    }

    pub(crate) fn end_session(&mut self, id: &SessionId) {
        if let Some(session) = self.sessions.remove(id) {
            self.ended_sessions.push(id.clone());
            self.ended_tenures.extend(session.term.tenure);
        }
    }

    pub(crate) fn end_sessions(&mut self) {
        self.end_grants();
        self.ended_sessions.extend(mem::take(&mut self.sessions).into_keys());
    }

    pub(crate) fn poll_ended(&mut self) -> Option<Ended> {
        self.ended_sessions.pop().map(Ended::Session).or_else(|| self.ended_tenures.pop().map(Ended::Tenure))
    }

    pub(crate) fn deadlines(&self) -> impl Iterator<Item = Time> {
        let terms = self.sessions.values().map(|session| &session.term);
        let ends =
            terms.flat_map(|term| term.grant.iter().map(|(_, ends)| *ends).chain(term.tokens.deadlines()));
        ends.chain(self.lingering.values().copied())
    }

    pub(crate) fn status(&self, access: Access) -> Status {
        let mut grants: Vec<_> = self.sessions.values().filter_map(Session::grant).cloned().collect();
        Grant::rank(&mut grants);
        let granted = |grant: &Grant| {
            if grant.mode.allows_input() { Activity::Controlling } else { Activity::Watching }
        };
        let backends = || self.sessions.values().filter_map(|session| session.backend.get());
        let driver_sessions = backends().filter(|backend| **backend == Backend::Driver).count();
        Status {
            enabled: self.is_enabled(access),
            activity: grants
                .iter()
                .map(granted)
                .chain(self.lingering.keys().copied())
                .max()
                .unwrap_or_default(),
            grants,
            driver_sessions,
            native_sessions: backends().filter(|backend| **backend != Backend::Driver).count(),
            cursor: self.preferences.cursor,
            last_action: self.last_action.clone(),
        }
    }

    /// The scope and the end of the grant that `order` rests on, or `None` if it needs no grant.
    fn basis(
        &self,
        id: &SessionId,
        order: &Order,
        allowance: Allowance,
    ) -> Result<Option<(Scope, Time)>, Refusal> {
        let (sees, acts) = order.needs();
        let (must_see, must_act) = (sees && !allowance.seeing, acts && !allowance.input);
        match &self.sessions.get(id).expect(IN_SESSION).term.grant {
            _ if !order.uses_grant() || !(must_see || must_act) => Ok(None),
            Some((grant, ends)) if !must_act || grant.mode.allows_input() => {
                Ok(Some((grant.scope.clone(), *ends)))
            }
            _ => {
                let modes = if must_act { "an assist or control" } else { "an observe, assist or control" };
                let message =
                    format!("This needs {modes} grant. Ask for one with desktop_computer_grant_request.");
                let refusal = Code::GrantRequired.because(message);
                Err(order
                    .action_name()
                    .into_iter()
                    .fold(refusal, |refusal, name| refusal.with("action", name)))
            }
        }
    }

    fn grant(&mut self, now: Time, id: &SessionId, terms: Terms, allowance: Allowance) -> Value {
        let Terms { mode, scope, duration, reason } = terms;
        // Nobody was asked, so a grant would only outlive the rule that let it through.
        if allowance.seeing && (allowance.input || !mode.allows_input()) {
            let message = "This host's access already allows that, so no grant is needed.";
            let own = json!({ "message": message, "full_access": allowance.is_full() });
            return refusal::result(Ok(own), self.summary(id, allowance));
        }
        let message = match scope.folder {
            Some(_) => {
                "Granted, but no window can be shown to lie in a folder. Ask again with an app as the scope."
            }
            None => "Granted until it expires or is cancelled.",
        };
        let ends = now + duration;
        let [created_at, expires_at] = [now, ends].map(|moment| time::iso(moment.epoch_ms()));
        let name = format!("computer-grant-{}", self.mint.id());
        let grant = Grant { id: name, mode, scope, reason, created_at, expires_at };
        self.replace_term(id, Term { grant: Some((grant, ends)), ..Term::default() });
        refusal::result(Ok(json!({ "message": message })), self.summary(id, allowance))
    }

    fn cancel(&mut self, id: &SessionId, reason: &str, allowance: Allowance) -> Value {
        let previous = self.replace_term(id, Term::default());
        let own = json!({ "cancelled": previous.is_some(), "previous_grant": previous, "reason": reason });
        refusal::result(Ok(own), self.summary(id, allowance))
    }

    fn replace_term(&mut self, id: &SessionId, term: Term) -> Option<Grant> {
        let old = mem::replace(&mut self.sessions.get_mut(id).expect(IN_SESSION).term, term);
        self.ended_tenures.extend(old.tenure);
        old.grant.map(|(grant, _)| grant)
    }
}

const IN_SESSION: &str = "a session's calls end with it";
