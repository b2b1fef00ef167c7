//! Permission requests: the tool service's questions, and the server's approvals and clarifications.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use super::cards::{self, Card};
use super::{Agent, Awaited, Key, Output};
use crate::acp::{
    self, CancelRequest, Id, Location, OptionKind, Outcome, PermissionOption, Permitted, RequestPermission,
    ToolCall, ToolKind, ToolStatus, Update,
};
use crate::chat::{AgentQuestion, AskId, Asks, Query, Response, Scope};
use crate::grants::{Answer, Question, QuestionId};
use crate::{Time, text};

/// A question and the start of its call come by different ways, so the one waits this long for the other.
const MATCHING: Duration = Duration::from_millis(250);

/// What a model is told when it wants an answer that no option can give.
const ASK_IN_THE_REPLY: &str = "(No answer yet: the user can type one only after this turn. Ask the question in your \
                                reply, and end the turn.)";

/// An open question of the tool service's.
pub(super) struct Local {
    question: Arc<Question>,
    /// When to show it even with no call to go with. `None` if it is being shown, or came between turns.
    due: Option<Time>,
    /// Whether it is left from an earlier turn, perhaps another session's. Only a call that fits then shows it.
    is_old: bool,
}

/// A permission request that the editor has not answered.
pub(super) struct Ask {
    session: Key,
    request: Id,
    /// The call that it is shown on: one of the turn's, or one made for it.
    card: Key,
    about: About,
    options: Vec<(PermissionOption, Choice)>,
}

enum About {
    Local(QuestionId),
    Approval(AskId),
    /// One query at a time, with the answers to those before it.
    Clarification(AskId, Vec<Query>, Vec<String>),
}

enum Choice {
    Local(Answer),
    Approve(Scope),
    Answer(String),
    No,
}

impl Local {
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.due.map(|due| due.monotonic)
    }
}

impl Ask {
    pub(super) fn is_servers(&self, id: AskId) -> bool {
        matches!(self.about, About::Approval(own) | About::Clarification(own, ..) if own == id)
    }

    fn is_local(&self, id: &QuestionId) -> bool {
        matches!(&self.about, About::Local(own) if own == id)
    }
}

impl Agent {
    /// The tool service has a question. Calls name no conversation, so it may be another caller's.
    pub fn handle_question(&mut self, now: Time, question: Arc<Question>) {
        if self.questions.iter().all(|open| open.question.id != question.id) {
            let due = self.loan.is_some().then_some(now + MATCHING);
            self.questions.push(Local { question, due, is_old: false });
            self.settle(now);
        }
    }

    /// That question is closed: it was answered, here or elsewhere, or has run out.
    pub fn handle_closed(&mut self, now: Time, id: &QuestionId) {
        self.questions.retain(|open| open.question.id != *id);
        if let Some(session) = self.asks.values().find(|ask| ask.is_local(id)).map(|ask| ask.session) {
            self.withdraw_asks(session, |ask| ask.is_local(id));
        }
        self.settle(now);
    }

    /// A call of `tool` has started. If it repeats one that timed out, it joins that one's question in silence.
    pub(super) fn expect_question(&mut self, now: Time, tool: &str) {
        for open in self.questions.iter_mut().filter(|open| open.question.tool == tool) {
            open.is_old |= open.due.is_none();
            open.due.get_or_insert(now + MATCHING);
        }
    }

    pub(super) fn show_questions(&mut self, now: Time) {
        for at in 0..self.questions.len() {
            let Local { question, due: Some(due), is_old } = &self.questions[at] else { continue };
            let (question, is_late) = (Arc::clone(question), now.reached(*due));
            let needs_no_call = is_late && !is_old;
            let is_shown = self.asks.values().any(|ask| ask.is_local(&question.id));
            let place =
                self.place_for(&question).filter(|(_, card)| !is_shown && (card.is_some() || needs_no_call));
            self.questions[at].due.take_if(|_| is_shown || is_late || place.is_some());
            if let Some((session, card)) = place {
                let about = About::Local(question.id.clone());
                self.ask(session, card, describe(&question), about, local_options(&question));
            }
        }
    }

    pub(super) fn ask_for_server(&mut self, session: Key, AgentQuestion { id, asks }: AgentQuestion) {
        match asks {
            _ if !self.turn(session).is_some_and(|turn| turn.takes_questions()) => {
                self.respond(session, id, Response::Decline);
            }
            Asks::Approval { command, description, scopes } => {
                let whole = format!("Command: {}\nWhy: {description}", indented(&command));
                let call = ToolCall {
                    title: Some(cards::title("Run on the server", &command)),
                    kind: Some(ToolKind::Execute),
                    content: Some(vec![cards::verbatim("", &text::exact(&whole))]),
                    raw_input: Some(json!({ "command": command, "description": description })),
                    ..ToolCall::default()
                };
                let options = scopes.into_iter().map(|scope| {
                    let (id, name, kind) = match scope {
                        Scope::Once => ("allow_once", "Allow once", OptionKind::AllowOnce),
                        Scope::Session => {
                            ("allow_session", "Allow in this conversation", OptionKind::AllowAlways)
                        }
                        Scope::Always => ("allow_always", "Always allow", OptionKind::AllowAlways),
                    };
                    (option(id, name, kind), Choice::Approve(scope))
                });
                let card = self.sole_card(session, |card| !card.tool.starts_with("desktop_"));
                self.ask(
                    session,
                    card,
                    call,
                    About::Approval(id),
                    options.chain([refusal("Reject")]).collect(),
                );
            }
            Asks::Clarify(queries) => self.clarify(session, id, queries, Vec::new()),
            secret @ (Asks::Sudo(_) | Asks::Secret { .. }) => {
                let wanted = secret.summary();
                let remark =
                    format!("Declined: the agent asked for {wanted}. Give it in `hermes-relay chat`.");
                self.remark(session, &remark);
                self.respond(session, id, Response::Decline);
            }
        }
    }

    /// An error, a cancellation and an option that was not offered are all a no.
    pub(super) fn handle_decision(&mut self, key: Key, answer: acp::Answer) {
        let Some(Ask { session, card, about, options, .. }) = self.asks.remove(&key) else { return };
        let chosen = match answer.read() {
            Ok(Permitted { outcome: Outcome::Selected { option_id } }) => {
                options.into_iter().find(|(option, _)| option.option_id == option_id)
            }
            _ => None,
        };
        let choice = chosen.map_or(Choice::No, |(_, choice)| choice);
        self.leave_card(session, card, !matches!(choice, Choice::No));
        match (about, choice) {
            (About::Local(id), choice) => {
                self.questions.retain(|open| open.question.id != id);
                let answer = if let Choice::Local(answer) = choice { answer } else { Answer::Reject(None) };
                self.outputs.push_back(Output::Answer(id, answer));
            }
            (About::Approval(id), Choice::Approve(scope)) => {
                self.respond(session, id, Response::Approve(scope))
            }
            (About::Approval(id), _) => self.respond(session, id, Response::Decline),
            (About::Clarification(id, queries, mut answers), choice) => {
                answers.push(if let Choice::Answer(answer) = choice { answer } else { String::new() });
                self.clarify(session, id, queries, answers);
            }
        }
    }

    pub(super) fn reject_local_asks(&mut self, session: Key) {
        for ask in self.asks.values().filter(|ask| ask.session == session) {
            if let About::Local(id) = &ask.about {
                self.questions.retain(|open| open.question.id != *id);
                self.outputs.push_back(Output::Answer(
                    id.clone(),
                    Answer::Reject(Some("the turn was cancelled".into())),
                ));
            }
        }
        self.withdraw_asks(session, |ask| matches!(ask.about, About::Local(_)));
    }

    /// Takes back permission requests. A later answer to one counts for nothing.
    pub(super) fn withdraw_asks(&mut self, session: Key, picks: impl Fn(&Ask) -> bool) {
        let withdrawn: Vec<_> =
            self.asks.extract_if(.., |_, ask| ask.session == session && picks(ask)).collect();
        for (_, Ask { request, card, .. }) in withdrawn {
            self.editor.forget(&request);
            self.editor.notify(&CancelRequest { request_id: request });
            self.leave_card(session, card, false);
        }
    }

    pub(super) fn is_asked(&self, card: Key) -> bool {
        self.asks.values().any(|ask| ask.card == card)
    }

    fn clarify(&mut self, session: Key, id: AskId, queries: Vec<Query>, mut answers: Vec<String>) {
        let unanswerable =
            queries[answers.len()..].iter().take_while(|query| query.choices.is_empty()).count();
        answers.extend(std::iter::repeat_n(ASK_IN_THE_REPLY.into(), unanswerable));
        let Some(query) = queries.get(answers.len()) else {
            return self.respond(session, id, Response::Answers(answers));
        };
        let call = ToolCall {
            title: Some(cards::title("Question", &query.question)),
            content: Some(vec![cards::verbatim("", &text::prose(&query.question))]),
            raw_input: Some(json!({ "question": query.question, "choices": query.choices })),
            ..ToolCall::default()
        };
        let choices = (1..).zip(&query.choices).map(|(number, choice): (u32, _)| {
            let option = option(&format!("choice_{number}"), &text::line(choice), OptionKind::AllowOnce);
            (option, Choice::Answer(query.answer(&number.to_string())))
        });
        let options = choices.chain([refusal("Skip")]).collect();
        self.ask(session, None, call, About::Clarification(id, queries, answers), options);
    }

    fn ask(
        &mut self,
        session: Key,
        card: Option<Key>,
        shown: ToolCall,
        about: About,
        options: Vec<(PermissionOption, Choice)>,
    ) {
        let key = self.next_key();
        let mut tool_call = cards::with_status(card.unwrap_or(key), ToolStatus::Pending);
        if card.is_none() {
            let heading = ToolCall { title: shown.title.clone(), kind: shown.kind, ..tool_call.clone() };
            self.tell(session, Update::ToolCall(heading));
        }
        tool_call.merge(shown);
        let session_id = self.session(session).id.clone().expect("a session in a turn is open");
        let offered = options.iter().map(|(option, _)| option.clone()).collect();
        let params = RequestPermission { session_id, tool_call, options: offered };
        let request = self.editor.request(&params, Awaited::Permission(key));
        self.asks.insert(key, Ask { session, request, card: card.unwrap_or(key), about, options });
    }

    /// A call that was made for the request ends with it. One of the turn's goes on, until the gateway says.
    fn leave_card(&mut self, session: Key, card: Key, is_granted: bool) {
        let status = match self.card(session, card) {
            Some(own) if own.is_running() => ToolStatus::InProgress,
            Some(_) => return self.release_card(session, card),
            None => cards::outcome(is_granted),
        };
        self.tell(session, Update::ToolCallUpdate(cards::with_status(card, status)));
    }

    /// The call that a question is about, if one fits. Else the turn that has called its tool, or the latest.
    fn place_for(&self, question: &Question) -> Option<(Key, Option<Key>)> {
        let squeezed = |words: &str| words.split_whitespace().collect::<String>();
        let details: String = question.details.iter().map(|(_, value)| squeezed(value)).collect();
        let places = self.sessions.iter().filter_map(|(key, session)| {
            let cards = &session.turn.as_ref().filter(|turn| turn.takes_questions())?.cards;
            let is_free =
                |card: &&Card| card.is_running() && card.tool == question.tool && !self.is_asked(card.key);
            let fits = |card: &&Card| details.contains(squeezed(&card.context).trim_matches(['.', '~']));
            let card = cards.iter().filter(is_free).find(fits).map(|card| card.key);
            Some(((card.is_some(), cards.iter().any(|card| is_free(&card)), session.used), (*key, card)))
        });
        places.max().map(|(_, place)| place)
    }

    fn sole_card(&self, session: Key, picks: impl Fn(&Card) -> bool) -> Option<Key> {
        let cards = &self.sessions[&session].turn.as_ref()?.cards;
        let mut running = cards.iter().filter(|card| card.is_running() && picks(card));
        running.next().map(|card| card.key).filter(|card| running.next().is_none() && !self.is_asked(*card))
    }

    fn respond(&mut self, session: Key, id: AskId, response: Response) {
        if let Some(chat) = self.chat(session) {
            chat.respond(id, response);
        }
    }
}

/// All of a question. Some editors show only the title, so that holds the start of its subject.
fn describe(question: &Question) -> ToolCall {
    let mut lines: Vec<(&str, String)> = Vec::new();
    lines.extend(question.warning.iter().map(|warning| ("Warning", warning.clone())));
    lines.extend(question.details.iter().map(|(label, value)| (label.as_str(), value.clone())));
    lines.extend(question.reason.iter().map(|reason| ("Agent says", reason.clone())));
    let mut input = Map::new();
    for (label, value) in &lines {
        let key = label.to_lowercase();
        let earlier = input.get(&key).and_then(Value::as_str);
        let value = earlier.map_or_else(|| value.clone(), |earlier| format!("{earlier}\n{value}"));
        input.insert(key, value.into());
    }
    let rules =
        question.offer.iter().map(|rule| format!("\n{}", rule.offered())).reduce(|all, next| all + &next);
    lines.extend(rules.map(|rules| ("For 15 minutes or always, for any caller on this host", rules)));
    let whole: Vec<_> = lines.iter().map(|(label, value)| format!("{label}: {}", indented(value))).collect();

    let mut content = vec![cards::verbatim("", &text::exact(&whole.join("\n")))];
    content.extend(question.edit.clone().map(cards::difference));
    if let Some(diff) = &question.diff {
        // An editor's own diff may hide what is invisible.
        let plain = diff.replace("\r\n", "\n");
        if question.edit.is_none() || text::exact(&plain) != plain {
            content.push(cards::verbatim("diff", &text::exact(diff)));
        }
        if question.edit.is_none() {
            input.insert("diff".into(), diff.as_str().into());
        }
    }
    let subject =
        question.details.iter().find(|(label, _)| label != "Directory").map_or("", |(_, value)| value);
    ToolCall {
        title: Some(cards::title(&question.action, subject)),
        kind: cards::heading(Key(0), &question.tool, "", ToolStatus::Pending).kind,
        content: Some(content),
        locations: question.edit.as_ref().map(|edit| vec![Location { path: edit.path.clone() }]),
        raw_input: Some(input.into()),
        ..ToolCall::default()
    }
}

/// No line of the agent's can then pass for a label of ours.
fn indented(value: &str) -> String {
    value.replace('\n', "\n    ")
}

fn local_options(question: &Question) -> Vec<(PermissionOption, Choice)> {
    let all = [
        (option("allow_once", "Allow once", OptionKind::AllowOnce), Answer::Approve),
        (option("allow_a_while", "Allow for 15 minutes", OptionKind::AllowAlways), Answer::ForAWhile),
        (option("allow_always", "Always allow", OptionKind::AllowAlways), Answer::Always),
    ];
    let offered = all.into_iter().filter(|(_, answer)| question.takes(answer));
    offered.map(|(option, answer)| (option, Choice::Local(answer))).chain([refusal("Reject")]).collect()
}

fn refusal(name: &str) -> (PermissionOption, Choice) {
    (option("reject", name, OptionKind::RejectOnce), Choice::No)
}

fn option(id: &str, name: &str, kind: OptionKind) -> PermissionOption {
    PermissionOption { option_id: id.into(), name: name.into(), kind }
}
