//! The agent's questions. Up to 0.19.0 each is an event, answered by a request; later it is a request itself.

use serde_json::{Value, json};

use super::requests::UNKNOWN_METHOD;
use super::{Chat, ChatEvent};
use crate::limits;

/// Names one of the agent's questions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AskId(u64);

/// A question that the agent is waiting on. All text in it is the server's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentQuestion {
    /// What to give [`Chat::respond`].
    pub id: AskId,
    /// What is asked.
    pub asks: Asks,
}

/// What the agent wants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Asks {
    /// Leave to run a command on the server.
    Approval {
        /// The command.
        command: String,
        /// Why it needs leave.
        description: String,
        /// The approvals that are on offer.
        scopes: Vec<Scope>,
    },
    /// An answer to each of these.
    Clarify(Vec<Query>),
    /// The server's sudo password, for this command if it says.
    Sudo(Option<String>),
    /// A secret, which the server saves.
    Secret {
        /// The variable that will hold it.
        variable: String,
        /// What it is.
        prompt: String,
    },
}

/// One thing that the agent wants cleared up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    /// The question.
    pub question: String,
    /// Suggested answers. Any other will do too.
    pub choices: Vec<String>,
    /// Whether several may be chosen.
    pub multiple: bool,
}

/// How long an approval lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// For this command.
    Once,
    /// For commands like it, in this conversation.
    Session,
    /// For commands like it, from now on.
    Always,
}

/// The user's response. It has no `Debug`, as it can hold a password. One that does not fit its question declines.
#[derive(Clone)]
pub enum Response {
    /// No, or no answer.
    Decline,
    /// Yes, to [`Asks::Approval`].
    Approve(Scope),
    /// One [`Query::answer`] for each query, where an empty one skips it.
    Answers(Vec<String>),
    /// For [`Asks::Sudo`] and [`Asks::Secret`].
    Secret(String),
}

pub(super) struct Open {
    question: AgentQuestion,
    form: Form,
    /// The `qid` of each query of a batch. A lone clarification has none, and is answered in another shape.
    qids: Vec<String>,
}

enum Form {
    /// With its `request_id`, which an approval lacks.
    Event(Value),
    /// With its JSON-RPC id.
    Request(Value),
}

impl Asks {
    /// What is wanted, to follow "the agent asked for".
    pub fn summary(&self) -> String {
        match self {
            Self::Approval { command, .. } => format!("leave to run `{command}` on the server"),
            Self::Clarify(queries) => {
                format!("an answer to \"{}\"", queries.first().map_or("", |query| &query.question))
            }
            Self::Sudo(_) => "the server's sudo password".into(),
            Self::Secret { variable, .. } => format!("the secret {variable}"),
        }
    }

    fn read(kind: &str, params: &Value) -> Option<Self> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let query = |query: &Value| Query {
            question: text(&query["question"]),
            choices: query["choices"].as_array().into_iter().flatten().map(text).collect(),
            multiple: query["multi_select"] == true && query["choices"].get(0).is_some(),
        };
        Some(match kind {
            "approval" => {
                let offered = |scope: &Scope| match params["choices"].as_array() {
                    Some(choices) => choices.iter().any(|choice| choice == scope.word()),
                    None => *scope != Scope::Always || params["allow_permanent"] == true,
                };
                Self::Approval {
                    command: text(&params["command"]),
                    description: text(&params["description"]),
                    scopes: [Scope::Once, Scope::Session, Scope::Always]
                        .into_iter()
                        .filter(offered)
                        .collect(),
                }
            }
            "clarify" => Self::Clarify(match params["questions"].as_array() {
                Some(queries) => queries.iter().map(query).collect(),
                None => vec![query(params)],
            }),
            "sudo" => Self::Sudo(params["command"].as_str().map(String::from)),
            "secret" => Self::Secret { variable: text(&params["env_var"]), prompt: text(&params["prompt"]) },
            _ => return None,
        })
    }
}

impl Query {
    /// The answer that `typed` stands for: choices by their numbers, with commas between them, or else itself.
    pub fn answer(&self, typed: &str) -> String {
        let typed = typed.trim();
        let choice = |number: &str| {
            self.choices.get(number.trim().parse::<usize>().ok()?.checked_sub(1)?).map(String::as_str)
        };
        if !self.multiple || typed.is_empty() {
            return choice(typed).unwrap_or(typed).into();
        }
        // The agent wants a JSON array, since a choice can hold a comma.
        let chosen: Option<Vec<_>> = typed.split(',').map(choice).collect();
        json!(chosen.unwrap_or_else(|| vec![typed])).to_string()
    }
}

impl Scope {
    fn word(self) -> &'static str {
        ["once", "session", "always"][self as usize]
    }
}

impl Chat {
    /// Responds to a question. A response to one that has been withdrawn is ignored.
    pub fn respond(&mut self, id: AskId, response: Response) {
        if let Some(at) = self.questions.iter().position(|open| open.question.id == id) {
            let open = self.questions.remove(at);
            self.send_response(open, response);
        }
    }

    pub(super) fn handle_question_event(&mut self, kind: &str, payload: &Value) {
        let id = &payload["request_id"];
        match kind.rsplit_once('.') {
            Some(("terminal.read", "request")) => {
                self.call("terminal.read.respond", json!({ "request_id": id, "text": "" }));
            }
            // The server applies an answer to its oldest approval, and drops one that has waited too long
            // without a word. With two open, a yes could reach the one that the user has not seen.
            Some(("approval", "request")) if self.questions.iter().any(Open::is_nameless) => {
                self.withdraw_questions(Open::is_nameless);
                let all = json!({ "session_id": self.live_id(), "choice": "deny", "all": true });
                self.call("approval.respond", all);
                let why = "declined: two approvals were open at once, and this host cannot tell their answers apart";
                self.events.push_back(ChatEvent::Status(why.into()));
            }
            Some((kind, "request")) => {
                Asks::read(kind, payload)
                    .into_iter()
                    .for_each(|asks| self.ask(asks, Form::Event(id.clone()), payload));
            }
            Some((_, "expire")) => {
                self.withdraw_questions(|open| matches!(&open.form, Form::Event(own) if own == id))
            }
            Some(("request", "cancel")) => {
                self.withdraw_questions(
                    |open| matches!(&open.form, Form::Request(own) if *own == payload["id"]),
                );
            }
            _ => {}
        }
    }

    pub(super) fn handle_server_request(&mut self, id: Value, method: &str, params: &Value) {
        let ours = params["session_id"].as_str().is_none_or(|named| named == self.live_id());
        match Asks::read(method, params).filter(|_| ours && self.settings.questions) {
            Some(asks) => self.ask(asks, Form::Request(id), params),
            None => {
                let error = json!({ "code": UNKNOWN_METHOD, "message": "this client does not answer that" });
                self.send(&json!({ "jsonrpc": "2.0", "id": id, "error": error }));
            }
        }
    }

    /// An approval or a clarification that times out is not announced, but the tool that asked then returns.
    pub(super) fn handle_tools_returned(&mut self) {
        self.withdraw_questions(|open| matches!(open.form, Form::Event(_)));
    }

    pub(super) fn withdraw_questions(&mut self, picks: impl Fn(&Open) -> bool) {
        let withdrawn = self.questions.extract_if(.., |open| picks(open));
        self.events.extend(withdrawn.map(|open| ChatEvent::Withdrawn(open.question.id)));
    }

    fn ask(&mut self, asks: Asks, form: Form, params: &Value) {
        self.requests += 1;
        let queries = params["questions"].as_array().into_iter().flatten();
        let qids = queries.map(|query| query["qid"].as_str().unwrap_or_default().into()).collect();
        let open = Open { question: AgentQuestion { id: AskId(self.requests), asks }, form, qids };
        if self.settings.questions && self.questions.len() < limits::APPROVALS {
            self.events.push_back(ChatEvent::Asked(open.question.clone()));
            self.questions.push(open);
        } else {
            let remark = format!("declined: the agent asked for {}", open.question.asks.summary());
            self.events.push_back(ChatEvent::Status(remark));
            self.send_response(open, Response::Decline);
        }
    }

    fn send_response(&mut self, Open { question, form, qids }: Open, response: Response) {
        let (mut answers, mut secret, mut choice) = (Vec::new(), String::new(), "deny");
        match (&question.asks, response) {
            (Asks::Approval { scopes, .. }, Response::Approve(scope)) if scopes.contains(&scope) => {
                choice = scope.word();
            }
            (Asks::Clarify(_), Response::Answers(given)) => answers = given,
            // The gateway keeps it in memory.
            (Asks::Sudo(_) | Asks::Secret { .. }, Response::Secret(given)) => {
                (secret, self.reusable) = (given, false)
            }
            _ => {}
        }
        let is_batch = !qids.is_empty() && !answers.is_empty();
        let batch = qids.iter().cloned().zip(answers.iter().cloned().chain(std::iter::repeat(String::new())));
        match form {
            // An answer with no `question_id` would cancel the whole batch.
            Form::Event(id) if is_batch => {
                for (qid, answer) in batch {
                    self.call(
                        "clarify.respond",
                        json!({ "request_id": id, "question_id": qid, "answer": answer }),
                    );
                }
            }
            Form::Event(id) => {
                let (method, params) = match question.asks {
                    Asks::Approval { .. } => {
                        ("approval.respond", json!({ "session_id": self.live_id(), "choice": choice }))
                    }
                    Asks::Clarify(_) => {
                        ("clarify.respond", json!({ "request_id": id, "answer": answers.concat() }))
                    }
                    Asks::Sudo(_) => ("sudo.respond", json!({ "request_id": id, "password": secret })),
                    Asks::Secret { .. } => ("secret.respond", json!({ "request_id": id, "value": secret })),
                };
                self.call(method, params);
            }
            Form::Request(id) => {
                let result = match question.asks {
                    Asks::Approval { .. } => json!({ "choice": choice }),
                    Asks::Clarify(_) if is_batch => json!({ "answers": Value::from_iter(batch) }),
                    Asks::Clarify(_) if qids.is_empty() => json!({ "answer": answers.concat() }),
                    Asks::Clarify(_) => json!({}),
                    Asks::Sudo(_) | Asks::Secret { .. } => json!({ "value": secret }),
                };
                self.send(&json!({ "jsonrpc": "2.0", "id": id, "result": result }));
            }
        }
    }
}

impl Open {
    fn is_nameless(&self) -> bool {
        matches!((&self.form, &self.question.asks), (Form::Event(_), Asks::Approval { .. }))
    }
}
