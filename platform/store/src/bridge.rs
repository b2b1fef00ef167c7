//! `grant-bridge/`: asking for approval, and answering, through files.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use hermes_relay_core::text;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::document::{self, flag};
use crate::{Error, Owner, Result, Store, stamp};

/// A request's id, which is safe to put in a file name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct GrantId(String);

/// A request for approval. It serialises as its file does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GrantRequest {
    /// Its id.
    pub id: GrantId,
    /// What is asked for, such as `commands.terminal`.
    pub mode: String,
    /// How long it stays open, or how long the grant would last.
    pub duration_seconds: u64,
    /// Why, perhaps in the agent's words.
    pub reason: String,
    /// What exactly would be done.
    #[serde(default)]
    pub scope: Value,
    /// When it was made, in ISO 8601.
    pub created_at: String,
    /// The process that waits for the answer. The TypeScript client doesn't say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    /// The other fields, such as `kind`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// The answer to a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GrantResponse {
    /// Yes.
    Approved,
    /// No, for this reason, which may be empty.
    Rejected(String),
}

impl GrantId {
    /// A new id that can't be guessed.
    pub fn random() -> Self {
        Self(format!("grant-{}", &stamp::random_hex()[..20]))
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for GrantId {
    type Error = Error;

    fn try_from(id: String) -> Result<Self> {
        let plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if plain && (1..=96).contains(&id.len()) {
            Ok(Self(id))
        } else {
            Err(Error::NoSuchRequest(text::line(&id).into()))
        }
    }
}

impl FromStr for GrantId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        id.to_owned().try_into()
    }
}

impl fmt::Display for GrantId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl GrantRequest {
    /// A request made now by this process, with a new id.
    pub fn new(mode: String, duration_seconds: u64, reason: String, scope: Value) -> Self {
        Self {
            id: GrantId::random(),
            mode,
            duration_seconds,
            reason,
            scope,
            created_at: stamp::iso(),
            owner: Some(Owner::current()),
            other: Map::from_iter([("kind".into(), "computer_grant_request".into())]),
        }
    }
}

impl Store {
    /// Offers a request to reviewers.
    pub fn write_grant_request(&self, request: &GrantRequest) -> Result<()> {
        document::publish(&self.grant_file("request", &request.id), request)
    }

    /// Withdraws a request, and any answer to it.
    pub fn remove_grant_request(&self, id: &GrantId) -> Result<()> {
        let _lock = self.lock()?;
        document::remove(&self.grant_file("request", id))?;
        document::remove(&self.grant_file("response", id)).map(drop)
    }

    /// The answer to a request, if one has come. Both files are then removed.
    pub fn take_grant_response(&self, id: &GrantId) -> Result<Option<GrantResponse>> {
        let answer: Map<_, _> = match document::read_as(&self.grant_file("response", id)) {
            // A script may be half-way through writing it.
            Ok(None) | Err(Error::Damaged { .. }) => return Ok(None),
            Ok(Some(answer)) => answer,
            Err(error) => return Err(error),
        };
        self.remove_grant_request(id)?;
        Ok(Some(match flag(&answer, "approved") {
            Some(true) => GrantResponse::Approved,
            _ => GrantResponse::Rejected(document::text(&answer, "reason").unwrap_or_default().into()),
        }))
    }

    /// The requests that something still waits on, oldest first.
    pub fn grant_requests(&self) -> Result<Vec<GrantRequest>> {
        let files = document::list(&self.0.bridge, "request-", ".json")?;
        let mut requests: Vec<_> =
            files.iter().filter_map(|(id, _)| self.pending(&id.parse().ok()?)).collect();
        requests.sort_by(|a, b| (&a.created_at, &a.id).cmp(&(&b.created_at, &b.id)));
        Ok(requests)
    }

    /// Deletes the requests of processes that crashed. They hold commands, variables and parts of files.
    pub fn prune_grant_requests(&self) -> Result<()> {
        for (id, path) in document::list(&self.0.bridge, "request-", ".json")? {
            let request: Option<GrantRequest> = document::read_as(&path).ok().flatten();
            let is_orphaned =
                request.and_then(|request| request.owner).is_some_and(|owner| !owner.is_alive());
            if let (true, Ok(id)) = (is_orphaned, id.parse()) {
                self.remove_grant_request(&id)?;
            }
        }
        Ok(())
    }

    /// Answers a request, and returns it. Only the first answer counts.
    pub fn resolve_grant(&self, id: &GrantId, response: &GrantResponse) -> Result<GrantRequest> {
        let _lock = self.lock()?;
        let request = self.pending(id).ok_or_else(|| Error::NoSuchRequest(id.to_string()))?;
        let (approved, reason) = match response {
            GrantResponse::Approved => (true, ""),
            GrantResponse::Rejected(reason) => (false, reason.as_str()),
        };
        let answer = json!({ "approved": approved, "reason": reason, "resolved_at_ms": stamp::epoch_ms() });
        document::publish(&self.grant_file("response", id), &answer)?;
        document::remove(&self.grant_file("request", id))?;
        Ok(request)
    }

    /// Asks the daemon to end every grant.
    pub fn cancel_grants(&self, reason: &str) -> Result<()> {
        document::publish(&self.0.cancel, &json!({ "reason": reason, "requested_at": stamp::iso() }))
    }

    /// The reason for a request to end every grant, given once. One that makes no sense still counts.
    pub fn take_grant_cancellation(&self) -> Result<Option<String>> {
        let request = document::read(&self.0.cancel).unwrap_or_default();
        let reason = document::text(&request, "reason").unwrap_or("cancelled locally");
        Ok(document::remove(&self.0.cancel)?.then(|| reason.into()))
    }

    fn pending(&self, id: &GrantId) -> Option<GrantRequest> {
        let request: GrantRequest = document::read_as(&self.grant_file("request", id)).ok()??;
        (request.id == *id && request.owner.as_ref().is_none_or(Owner::is_alive)).then_some(request)
    }

    fn grant_file(&self, kind: &str, id: &GrantId) -> PathBuf {
        self.0.bridge.join(format!("{kind}-{id}.json"))
    }
}
