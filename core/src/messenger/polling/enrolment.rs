//! Pairing: a code that the owner claims in the app, the token that it earns, and who that owner is.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::http::{Outcome, Refusal, Reply, Request, UNAUTHORIZED, segment};
use crate::messenger::{Halt, Preset};
use crate::secret::SessionToken;
use crate::{Time, text};

const DEVICE_NAME: usize = 80;
const HOLD_SECONDS: u64 = 30;
const LIFETIME: u64 = 600;
const RETRY: Duration = Duration::from_secs(2);
/// For a server that will not hold the poll.
const PENDING: Duration = Duration::from_millis(250);
/// For the steps that have no expiry to go on until.
const TRIES: u32 = 3;

/// Gets an agent's token, or checks one. It has one request out at a time: wait until [`due`](Self::due), make
/// [`request`](Self::request), and give what came of it to [`handle_outcome`](Self::handle_outcome).
pub struct Enrolment {
    step: Step,
    due: Time,
    failures: u32,
}

/// A step of an [`Enrolment`] that is done.
pub enum Enrolled {
    /// Show these to the owner.
    Offered {
        /// What to type in the app.
        code: String,
        /// What to open or scan in its place.
        url: String,
    },
    /// Store this before the next request: the server forgets its copy once it is used.
    Claimed(SessionToken),
    /// The token works, the routes are known, and there are no more steps.
    Known(Agent),
}

/// An account at the messenger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    /// Its id.
    pub id: String,
    /// Its name in the app.
    pub handle: String,
    /// The user who claimed it.
    pub owner: Option<String>,
}

enum Step {
    Offer(Value),
    Wait {
        id: String,
        token: SessionToken,
        expiry: Time,
    },
    Identify(SessionToken),
    /// A later API may know the agent, and none of the other routes.
    Probe(SessionToken, Agent),
}

impl Enrolment {
    /// Pairs a new agent.
    pub fn new(now: Time, device: &str, preset: Preset) -> Self {
        let (mut body, name) = (json!({"engine": preset.name()}), text::line(device));
        if !name.trim().is_empty() {
            body["device_name"] = text::shorten(name.trim(), DEVICE_NAME).into();
        }
        Self { step: Step::Offer(body), due: now, failures: 0 }
    }

    /// Learns whose a token is. It acknowledges no event, so a running bridge does not notice.
    pub fn resume(now: Time, token: SessionToken) -> Self {
        Self { step: Step::Identify(token), due: now, failures: 0 }
    }

    /// When to make the next request.
    pub fn due(&self) -> Time {
        self.due
    }

    /// The next request.
    pub fn request(&self) -> Request {
        match &self.step {
            Step::Offer(body) => Request::post("/v1/pairings".into(), body),
            Step::Wait { id, token, .. } => Request::get(format!("/v1/pairings/{}?wait=true", segment(id)))
                .held_for(HOLD_SECONDS)
                .with_bearer(token),
            Step::Identify(token) => Request::get("/v1/agents/me".into()).with_bearer(token),
            Step::Probe(token, _) => Request::get("/v1/conversations?limit=1".into()).with_bearer(token),
        }
    }

    /// Takes what came of that request.
    pub fn handle_outcome(&mut self, now: Time, outcome: Outcome) -> Result<Option<Enrolled>, Halt> {
        match Reply::from(outcome) {
            Reply::Good(body) => {
                self.failures = 0;
                let unreadable = Halt::Unavailable(format!("{} did not answer as documented", self.route()));
                let done =
                    self.read(now, &serde_json::from_slice(&body).unwrap_or_default()).ok_or(unreadable)?;
                if done.is_some() {
                    return Ok(done);
                }
            }
            Reply::Refused(refusal) => return Err(self.refused(&refusal)),
            Reply::Passing { why, wait } => {
                self.failures += 1;
                if self.failures >= TRIES && !matches!(self.step, Step::Wait { .. }) {
                    return Err(Halt::Unavailable(why));
                }
                self.due = now + wait.unwrap_or_default().max(RETRY);
            }
        }
        match self.step {
            Step::Wait { expiry, .. } if now.reached(expiry) => Err(Halt::Lapsed("the code expired")),
            _ => Ok(None),
        }
    }

    /// `None` if the answer lacks something.
    fn read(&mut self, now: Time, answer: &Value) -> Option<Option<Enrolled>> {
        let field = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        Some(match &self.step {
            Step::Offer(_) => {
                let (id, token) =
                    (field(&answer["pairing_id"])?, SessionToken::new(field(&answer["poll_token"])?));
                let lifetime = answer["expires_in"].as_u64().unwrap_or(LIFETIME).min(6 * LIFETIME);
                self.step = Step::Wait { id, token, expiry: now + Duration::from_secs(lifetime) };
                Some(Enrolled::Offered { code: field(&answer["code"])?, url: field(&answer["url"])? })
            }
            Step::Wait { .. } if answer["status"] == "claimed" => {
                let token = SessionToken::new(field(&answer["agent_token"])?);
                self.step = Step::Identify(token.clone());
                Some(Enrolled::Claimed(token))
            }
            Step::Wait { .. } => {
                self.due = now + PENDING;
                None
            }
            Step::Identify(token) => {
                let agent = &answer["agent"];
                let handle = field(&agent["handle"]).unwrap_or_default();
                let agent = Agent { id: field(&agent["id"])?, handle, owner: field(&agent["owner_user_id"]) };
                self.step = Step::Probe(token.clone(), agent);
                None
            }
            Step::Probe(_, agent) => Some(Enrolled::Known(agent.clone())),
        })
    }

    fn refused(&self, refusal: &Refusal) -> Halt {
        match (&self.step, refusal.status) {
            (Step::Wait { .. }, 404) => Halt::Lapsed("the code expired"),
            (Step::Wait { .. }, 409) => Halt::Lapsed("another program is waiting for the same code"),
            (Step::Wait { .. }, 410) => {
                Halt::Lapsed("the code was claimed, and its token can no longer be had")
            }
            // The route wants no token, so a server that asks for one does not have it.
            (Step::Offer(_), status @ UNAUTHORIZED) => Halt::UnknownRoute(self.route(), status),
            (Step::Identify(_) | Step::Probe(..), UNAUTHORIZED) => Halt::Revoked,
            (_, status) if refusal.is_unknown_route() => Halt::UnknownRoute(self.route(), status),
            _ => Halt::Unavailable(refusal.to_string()),
        }
    }

    fn route(&self) -> &'static str {
        match self.step {
            Step::Offer(_) | Step::Wait { .. } => "/v1/pairings",
            Step::Identify(_) => "/v1/agents/me",
            Step::Probe(..) => "/v1/conversations",
        }
    }
}
