//! Requests to the gateway other than prompts: any method, and the server's slash commands.

use serde_json::{Value, json};

use super::opening::Gateway;
use super::watch::Patience;
use super::{Chat, ChatEvent, ConversationId, TurnError};
use crate::Time;

pub(super) const UNKNOWN_METHOD: i64 = -32601;
/// What `slash.exec` answers for a command that `command.dispatch` runs.
const NOT_FOR_THE_WORKER: i64 = 4018;
/// The user's own aliases can form a loop.
const ALIASES: u8 = 8;

/// Names a request, in the event that answers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestId(u64);

/// Why a request has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    /// The gateway has no such method.
    #[error("the host has no {0}; hermes-agent there needs updating")]
    Unsupported(String),
    /// The gateway refused it, in these words.
    #[error("{0}")]
    Refused(String),
    /// No answer came.
    #[error("no answer came: {0}")]
    Unanswered(TurnError),
}

/// What a slash command leaves for the client to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Commanded {
    /// Show this.
    Output(String),
    /// Send this as a prompt.
    Submit(String),
    /// Put this in the editor.
    Prefill(String),
}

/// A stored conversation.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    /// What resumes it.
    pub id: ConversationId,
    /// Its title, else the start of its first prompt.
    pub title: String,
    /// When it began, in epoch seconds.
    pub started_at: Option<f64>,
}

impl Listed {
    /// The method that lists conversations, last active first. Its parameter is `limit`.
    pub const METHOD: &str = "session.list";

    /// The conversations in that method's result.
    pub fn read(result: &Value) -> Vec<Self> {
        let read = |row: &Value| {
            let mut titles = ["title", "preview"].into_iter().filter_map(|key| row[key].as_str());
            Some(Self {
                id: ConversationId(row["id"].as_str()?.into()),
                title: titles.find(|title| !title.trim().is_empty()).unwrap_or("(untitled)").into(),
                started_at: row["started_at"].as_f64(),
            })
        };
        result["sessions"].as_array().into_iter().flatten().filter_map(read).collect()
    }
}

pub(super) struct Refusal {
    pub(super) code: i64,
    pub(super) message: String,
}

pub(super) struct Pending {
    id: RequestId,
    ask: Ask,
    /// Its JSON-RPC id, once it is sent.
    sent: Option<u64>,
    pub(super) deadline: Time,
}

enum Ask {
    Method(String, Value),
    Command { line: String, dispatch: bool, aliases: u8 },
}

impl Pending {
    pub(super) fn was_sent(&self) -> bool {
        self.sent.is_some()
    }

    pub(super) fn needs_conversation(&self) -> bool {
        matches!(self.ask, Ask::Command { .. })
    }

    pub(super) fn patience(&self) -> Option<Patience> {
        self.sent.map(|_| if self.needs_conversation() { Patience::Blocked } else { Patience::Loading })
    }
}

impl Chat {
    /// Calls a method that needs no conversation, such as `tools.list`. [`ChatEvent::Answered`] follows.
    pub fn request(&mut self, now: Time, method: &str, params: Value) -> RequestId {
        self.enqueue(now, Ask::Method(method.into(), params))
    }

    /// Runs one of the server's slash commands in the conversation. [`ChatEvent::Commanded`] follows.
    pub fn command(&mut self, now: Time, line: &str) {
        self.enqueue(now, Ask::Command { line: line.into(), dispatch: false, aliases: 0 });
    }

    pub(super) fn advance_requests(&mut self) {
        let mut pending = std::mem::take(&mut self.pending);
        for request in pending.iter_mut().filter(|request| !request.was_sent()) {
            request.sent = match (&request.ask, &mut self.gateway) {
                (Ask::Method(method, params), Gateway::Attached | Gateway::Ready(_)) => {
                    Some(self.call(method, params.clone()))
                }
                (Ask::Command { line, dispatch, .. }, Gateway::Ready(open)) => {
                    // Some commands change the whole process.
                    (open.used, self.reusable) = (true, false);
                    let ((name, arg), live) = (split(line), self.live_id());
                    Some(if *dispatch {
                        self.call("command.dispatch", json!({ "session_id": live, "name": name, "arg": arg }))
                    } else {
                        self.call("slash.exec", json!({ "session_id": live, "command": line }))
                    })
                }
                _ => None,
            };
        }
        self.pending = pending;
    }

    pub(super) fn handle_answer(&mut self, request: u64, outcome: Result<Value, Refusal>) {
        let Some(at) = self.pending.iter().position(|pending| pending.sent == Some(request)) else { return };
        let pending = self.pending.remove(at);
        let again = match (pending.ask, outcome) {
            (Ask::Method(method, _), outcome) => {
                let outcome = outcome.map_err(|refusal| refusal.into_error(&method));
                return self.events.push_back(ChatEvent::Answered(pending.id, outcome));
            }
            (
                Ask::Command { line, dispatch: false, aliases },
                Err(Refusal { code: NOT_FOR_THE_WORKER | UNKNOWN_METHOD, .. }),
            ) => Ask::Command { line, dispatch: true, aliases },
            (Ask::Command { line, aliases, .. }, Ok(result))
                if result["type"] == "alias" && aliases < ALIASES =>
            {
                let target = result["target"].as_str().unwrap_or_default().trim_start_matches('/');
                let line = format!("/{target} {}", split(&line).1).trim_end().into();
                Ask::Command { line, dispatch: false, aliases: aliases + 1 }
            }
            (Ask::Command { .. }, outcome) => {
                let outcome = outcome.map_err(|refusal| refusal.into_error("slash commands"));
                let commanded = outcome.and_then(|result| self.read_command(&result));
                return self.events.push_back(ChatEvent::Commanded(commanded));
            }
        };
        self.pending.push(Pending { ask: again, sent: None, ..pending });
    }

    pub(super) fn expire_requests(&mut self, now: Time) {
        let late = |pending: &Pending| now.reached(pending.deadline);
        self.reusable &= !self.pending.iter().any(late);
        self.fail_requests(&TurnError::TimedOut(self.settings.rpc_timeout), late);
    }

    pub(super) fn fail_requests(&mut self, why: &TurnError, picks: impl Fn(&Pending) -> bool) {
        let failed = self.pending.extract_if(.., |pending| picks(pending));
        self.events.extend(failed.map(|pending| {
            match (pending.ask, RequestError::Unanswered(why.clone())) {
                (Ask::Method(..), error) => ChatEvent::Answered(pending.id, Err(error)),
                (Ask::Command { .. }, error) => ChatEvent::Commanded(Err(error)),
            }
        }));
    }

    fn enqueue(&mut self, now: Time, ask: Ask) -> RequestId {
        self.requests += 1;
        let id = RequestId(self.requests);
        self.pending.push(Pending { id, ask, sent: None, deadline: now + self.settings.rpc_timeout });
        self.advance(now);
        id
    }

    fn read_command(&mut self, result: &Value) -> Result<Commanded, RequestError> {
        let text = |key: &str| result[key].as_str().unwrap_or_default().to_owned();
        let remarks = ["notice", "warning"].map(text).into_iter().filter(|remark| !remark.is_empty());
        self.events.extend(remarks.map(ChatEvent::Status));
        match result["type"].as_str() {
            Some("send" | "skill") => Ok(Commanded::Submit(text("message"))),
            Some("prefill") => Ok(Commanded::Prefill(text("message"))),
            Some("alias") => Err(RequestError::Refused("the command's aliases form a loop".into())),
            _ => Ok(Commanded::Output(text("output"))),
        }
    }
}

impl Refusal {
    fn into_error(self, feature: &str) -> RequestError {
        match self.code {
            UNKNOWN_METHOD => RequestError::Unsupported(feature.into()),
            _ => RequestError::Refused(self.message),
        }
    }
}

/// A command's name, with no slash, and its argument.
fn split(line: &str) -> (&str, &str) {
    let line = line.trim_start_matches('/');
    line.split_once(char::is_whitespace).map_or((line, ""), |(name, arg)| (name, arg.trim()))
}
