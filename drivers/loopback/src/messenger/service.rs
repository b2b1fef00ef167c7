//! Routes, tokens and pairing.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::events::Log;
use super::sending::{Sent, Window};

/// The user who claims every code.
pub const OWNER: &str = "usr_owner";

/// The messenger. Its public fields are for a test to set and to read.
#[derive(Default)]
pub struct Service {
    /// Every send that was committed, oldest first. A repeat of a key adds none.
    pub sent: Vec<Sent>,
    /// The label of each conversation in which the agent is typing.
    pub typing: BTreeMap<String, String>,
    /// Every label that has been shown.
    pub labels: Vec<String>,
    /// Each way in which a client has broken the contract.
    pub breaches: Vec<String>,
    /// The bodies of the requests to pair.
    pub pairings: Vec<Value>,
    /// The owner has entered the code.
    pub is_claimed: bool,
    /// The tokens that work.
    pub tokens: Vec<String>,
    /// `/v1/agents/me` names no owner.
    pub hides_owner: bool,
    /// Polls are refused.
    pub has_webhook: bool,
    /// It knows none of these routes, as a later version of the service might not.
    pub has_moved: bool,
    /// Sends fail with this status.
    pub fails_sends: Option<u16>,
    pub(super) log: Log,
    pub(super) windows: BTreeMap<String, Window>,
}

/// A request.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The path and the query.
    pub target: String,
    /// The body of a `POST`. `None` makes it a `GET`.
    pub body: Option<Value>,
    /// The token in `Authorization`.
    pub bearer: Option<String>,
    /// `Idempotency-Key`.
    pub key: Option<String>,
    /// Tells a poll that is asked again from a newer one, which has a higher number.
    pub number: u64,
    /// When it arrived, in milliseconds.
    pub arrived: u64,
}

/// A response.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// The status code.
    pub status: u16,
    /// The seconds in `Retry-After`.
    pub retry_after: Option<u64>,
    /// The body.
    pub body: Value,
}

impl Service {
    /// Answers `call` at `now`, in milliseconds. A call that is held gives the time by which to ask again; ask
    /// sooner if anything changes.
    pub fn answer(&mut self, now: u64, call: &Call) -> Result<Answer, u64> {
        let path = call.target.split('?').next().unwrap_or_default();
        let route: Vec<_> = path.strip_prefix("/v1/").unwrap_or_default().split('/').collect();
        let is_known = call.bearer.as_ref().is_some_and(|token| self.tokens.contains(token));
        Ok(match (&route[..], &call.body) {
            _ if self.has_moved => Answer::error(404, "not_found", "no such route"),
            (["pairings"], Some(body)) => self.offer(body),
            (["pairings", id], None) => return self.await_claim(now, id, call),
            _ if !is_known => Answer::error(401, "unauthorized", "missing, malformed or revoked token"),
            (["agents", "me"], None) => Answer::of(200, json!({"agent": self.agent(call.bearer.as_deref())})),
            (["events"], None) if self.has_webhook => Answer::error(409, "conflict", "a webhook is enabled"),
            (["events"], None) => return self.log.poll(now, call),
            (["events", "reconcile"], Some(body)) => {
                self.log.reconcile(call, body).unwrap_or_else(|breach| self.refuse(422, breach))
            }
            (["conversations"], None) => self.log.conversations(),
            (["conversations", id, "messages"], None) => self.log.history(id),
            (["conversations", id, "typing" | "responding"], Some(body)) => self.set_typing(now, id, body),
            (["messages"], Some(body)) => self.send(now, call, body),
            _ => Answer::error(404, "not_found", "no such route"),
        })
    }

    /// Refuses a request that no client should have made.
    pub(super) fn refuse(&mut self, status: u16, breach: &str) -> Answer {
        self.breaches.push(breach.into());
        Answer::error(status, if status == 403 { "forbidden" } else { "invalid_request" }, breach)
    }

    fn offer(&mut self, body: &Value) -> Answer {
        if body["device_name"].as_str().is_some_and(|name| !(1..=80).contains(&name.chars().count())) {
            return self.refuse(422, "device_name is 1 to 80 characters");
        }
        self.pairings.push(body.clone());
        let (number, code) = (self.pairings.len(), "amber-otter-lamp-4821");
        let offer = json!({
            "pairing_id": format!("pair_{number}"), "code": code, "url": format!("relay://pair/{code}"),
            "poll_token": format!("poll_{number}"), "expires_in": 600,
        });
        Answer::of(201, offer)
    }

    fn await_claim(&mut self, now: u64, id: &str, call: &Call) -> Result<Answer, u64> {
        let number = id.strip_prefix("pair_").unwrap_or_default();
        if call.bearer != Some(format!("poll_{number}")) {
            return Ok(Answer::error(404, "not_found", "no such pairing"));
        }
        if !self.is_claimed {
            let until = call.arrived + 30_000;
            return if now < until { Err(until) } else { Ok(Answer::of(200, json!({"status": "pending"}))) };
        }
        let token = format!("rly_secret_{number}");
        self.tokens.push(token.clone());
        Ok(Answer::of(
            200,
            json!({"status": "claimed", "agent": self.agent(Some(&token)), "agent_token": token}),
        ))
    }

    fn agent(&self, token: Option<&str>) -> Value {
        let number = token.and_then(|token| token.rsplit('_').next()).unwrap_or_default();
        let owner = (!self.hides_owner).then_some(OWNER);
        json!({"id": format!("agt_{number}"), "handle": format!("agent{number}"), "owner_user_id": owner})
    }
}

impl Call {
    pub(super) fn query(&self, name: &str) -> Option<u64> {
        let mut pairs = form_urlencoded::parse(self.target.split_once('?')?.1.as_bytes());
        pairs.find(|(key, _)| key == name)?.1.parse().ok()
    }

    pub(super) fn valid_key(&self) -> Result<&str, &'static str> {
        let key = self.key.as_deref().filter(|key| (8..=255).contains(&key.len()));
        key.ok_or("Idempotency-Key is required, and 8 to 255 characters")
    }
}

impl Answer {
    pub(super) fn of(status: u16, body: Value) -> Self {
        Self { status, retry_after: None, body }
    }

    /// An error in the API's envelope.
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::of(status, json!({"error": {"code": code, "message": message}}))
    }

    pub(super) fn with_details(mut self, details: Value) -> Self {
        self.body["error"]["details"] = details;
        self
    }
}
