//! Reviewing what waits for approval, in every tool service and in the grant bridge.

use std::sync::Arc;

use hermes_relay_core::access::Capability;
use hermes_relay_core::grants::{Answer, GRACE, Question};
use hermes_relay_core::policy::Rule;
use hermes_relay_core::service::control::{Notice, Request};
use hermes_relay_core::text;
use hermes_relay_store::{GrantRequest, GrantResponse, Holder};
use serde_json::json;

use crate::error::trying;
use crate::front::Front;
use crate::{App, Error, Result};

/// A request for approval.
#[derive(Clone, PartialEq)]
pub struct Pending {
    /// As the grant bridge holds it, with a preview that may be cut.
    pub request: GrantRequest,
    /// All that is known of it. The TypeScript client offers no more than `request`.
    pub question: Arc<Question>,
    asker: Option<Holder>,
}

impl Pending {
    pub(crate) fn asked(question: Arc<Question>, asker: &Holder) -> Result<Self> {
        Ok(Self { request: bridge_request(&question)?, question, asker: Some(asker.clone()) })
    }

    pub(crate) fn bridged(request: GrantRequest) -> Self {
        Self { question: bridge_question(&request).into(), request, asker: None }
    }
}

impl App {
    /// Every request that waits for an answer, oldest first.
    pub fn pending(&self) -> Result<Vec<Pending>> {
        let mut pending = Vec::new();
        for holder in self.store.seat_holders()? {
            // A service that has just ended, or is suspended, can act on no answer.
            for notice in Front::visit(&holder).map(|mut front| front.take_notices()).unwrap_or_default() {
                if let Notice::Ask(question) = notice {
                    pending.push(Pending::asked(question, &holder)?);
                }
            }
        }
        for request in self.store.grant_requests()? {
            if !pending.iter().any(|known| known.request.id == request.id) {
                pending.push(Pending::bridged(request));
            }
        }
        pending.sort_by(|a, b| a.request.created_at.cmp(&b.request.created_at));
        Ok(pending)
    }

    /// Answers a request. It is an error if the request has been closed meanwhile, or does not offer that answer.
    pub fn answer(&self, pending: &Pending, answer: Answer) -> Result<()> {
        let Pending { request, question, asker } = pending;
        if !question.takes(&answer) {
            return Err(Error::OnlyOnce);
        }
        let is_for_good = answer == Answer::Always;
        let verb = if matches!(answer, Answer::Reject(_)) { "rejected" } else { "approved" };
        match (asker, answer) {
            (Some(holder), answer) => {
                let sent = Front::visit(holder)
                    .and_then(|mut front| front.request(&Request::Answer(question.id.clone(), answer)));
                if !sent.map_err(trying("reach the process that asked"))? {
                    return Err(hermes_relay_store::Error::NoSuchRequest(request.id.to_string()).into());
                }
            }
            (None, Answer::Approve) => _ = self.store.resolve_grant(&request.id, &GrantResponse::Approved)?,
            (None, Answer::Reject(Some(reason))) => {
                _ = self.store.resolve_grant(&request.id, &GrantResponse::Rejected(reason))?;
            }
            (None, _) => {
                _ = self.store.resolve_grant(&request.id, &GrantResponse::Rejected(String::new()))?
            }
        }
        let host = asker.as_ref().map(|_| question.host.as_str());
        self.record("grant.resolve", host, format!("{verb} {}", request.mode));
        if is_for_good && !self.has_stored(question) { Err(Error::NotRemembered) } else { Ok(()) }
    }

    fn has_stored(&self, question: &Question) -> bool {
        let stored = question.host.parse().ok().and_then(|host| self.rulebook(&host).ok());
        stored.is_some_and(|stored| question.offer.iter().all(|rule| stored.rules.contains(rule)))
    }
}

/// A question as scripts read it. They print what they find, so its text is made safe here.
pub(crate) fn bridge_request(question: &Question) -> Result<GrantRequest> {
    let reason = match &question.reason {
        Some(reason) => text::line(&text::shorten(reason, 500)).into_owned(),
        None => format!("Run {}", question.tool.replace('_', " ")),
    };
    let mut scope = json!({
        "capability": question.capability,
        "tool": question.tool,
        "action": question.action,
        "preview": question.preview(),
        "host": question.host,
        "offer": question.offer.iter().map(Rule::shown).collect::<Vec<_>>(),
    });
    let mut duration = GRACE;
    if let Some(terms) = &question.terms {
        duration = terms.duration;
        for (name, value) in json!(terms.scope).as_object().into_iter().flatten() {
            scope[name] = text::exact(value.as_str().unwrap_or_default()).into();
        }
    }
    Ok(GrantRequest {
        id: question.id.as_str().parse()?,
        created_at: hermes_relay_core::iso(question.asked_ms),
        ..GrantRequest::new(question.mode(), duration.as_secs(), reason, scope)
    })
}

fn bridge_question(request: &GrantRequest) -> Question {
    let scope = request.scope.as_object().into_iter().flatten();
    let scope =
        scope.map(|(key, value)| (key.clone(), value.as_str().map_or_else(|| value.to_string(), Into::into)));
    let duration = ("duration".into(), format!("{} s", request.duration_seconds));
    let capability = request.mode.split('.').next().and_then(Capability::parse);
    Question {
        id: request.id.to_string().into(),
        host: String::new(),
        tool: request.mode.clone(),
        capability: capability.unwrap_or(Capability::ScreenInput),
        action: request.mode.clone(),
        details: [duration].into_iter().chain(scope).collect(),
        diff: None,
        edit: None,
        editable: false,
        warning: None,
        terms: None,
        offer: Vec::new(),
        reason: Some(request.reason.clone()),
        asked_ms: 0,
    }
}
