//! Requests, and the three things that can come of one.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

use crate::secret::SessionToken;
use crate::text;

pub(super) const UNAUTHORIZED: u16 = 401;
/// How long a request may take, beyond any time for which the server was asked to hold it.
const LIMIT: Duration = Duration::from_secs(15);
/// The longest `Retry-After` that is believed.
const LONGEST_WAIT: Duration = Duration::from_hours(1);
/// How many characters of a server's complaint are kept.
const COMPLAINT: usize = 300;

/// What to ask the messenger. A redirect must not be followed.
#[derive(Clone)]
pub struct Request {
    /// The path below the origin, with any query.
    pub path: String,
    /// JSON to `POST`. Without it, the request is a `GET`.
    pub body: Option<String>,
    /// For `Authorization: Bearer`.
    pub bearer: Option<SessionToken>,
    /// For `Idempotency-Key`.
    pub key: Option<String>,
    /// When to give up on it.
    pub limit: Duration,
}

/// What the messenger answered, whatever its status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// The seconds in `Retry-After`.
    pub retry_after: Option<u64>,
    /// The body.
    pub body: Vec<u8>,
}

/// A response, or why there is none.
pub type Outcome = Result<Response, String>;

pub(super) enum Reply {
    Good(Vec<u8>),
    /// Worth another try, though not before `wait`.
    Passing {
        why: String,
        wait: Option<Duration>,
    },
    Refused(Refusal),
}

pub(super) struct Refusal {
    pub(super) status: u16,
    /// `{code, message, details}`, or null.
    pub(super) error: Value,
}

impl Request {
    pub(super) fn get(path: String) -> Self {
        Self { path, body: None, bearer: None, key: None, limit: LIMIT }
    }

    pub(super) fn post(path: String, body: &Value) -> Self {
        Self { body: Some(body.to_string()), ..Self::get(path) }
    }

    pub(super) fn held_for(self, seconds: u64) -> Self {
        Self { limit: LIMIT + Duration::from_secs(seconds), ..self }
    }

    pub(super) fn with_key(self, key: &str) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub(super) fn with_bearer(self, token: &SessionToken) -> Self {
        Self { bearer: Some(token.clone()), ..self }
    }
}

impl From<Outcome> for Reply {
    fn from(outcome: Outcome) -> Self {
        let Response { status, retry_after, body } = match outcome {
            Ok(Response { status: 200..300, body, .. }) => return Self::Good(body),
            Ok(response) => response,
            Err(why) => return Self::Passing { why, wait: None },
        };
        let error = serde_json::from_slice::<Value>(&body).unwrap_or_default()["error"].clone();
        let refusal = Refusal { status, error };
        if (400..500).contains(&status) && !matches!(status, 408 | 429) {
            return Self::Refused(refusal);
        }
        let wait = retry_after.map(|seconds| Duration::from_secs(seconds).min(LONGEST_WAIT));
        Self::Passing { why: refusal.to_string(), wait }
    }
}

impl Refusal {
    pub(super) fn code(&self) -> &str {
        self.error["code"].as_str().unwrap_or_default()
    }

    /// Whether this is how a server says that it has no such route.
    pub(super) fn is_unknown_route(&self) -> bool {
        matches!(self.status, 404 | 405 | 410)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HTTP {}", self.status)?;
        self.error["message"].as_str().map_or(Ok(()), |why| write!(f, ": {}", text::shorten(why, COMPLAINT)))
    }
}

/// An opaque id, as one segment of a path.
pub(super) fn segment(id: &str) -> String {
    url::form_urlencoded::byte_serialize(id.as_bytes())
        .collect::<String>()
        .replace('+', "%20")
        .replace('.', "%2E")
}
