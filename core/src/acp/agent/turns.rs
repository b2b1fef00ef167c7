//! A turn from its start to its one answer, and what the gateway's events mean for the editor.

use serde_json::Value;

use super::cards::Card;
use super::{Agent, Key, Output};
use crate::acp::{Block, Id, Prompted, RpcError, StopReason, Update};
use crate::chat::{ChatEvent, TurnError};
use crate::{Time, limits, text};

pub(super) struct Turn {
    /// The `session/prompt`, unless the agent began the turn by itself.
    pub(super) request: Option<Id>,
    pub(super) is_cancelled: bool,
    /// The tool calls that the editor shows as open.
    pub(super) cards: Vec<Card>,
    /// How it went, once the gateway is done and only the diffs of its edits are awaited.
    outcome: Option<Result<(), RpcError>>,
}

impl Turn {
    pub(super) fn new(request: Option<Id>) -> Self {
        Self { request, is_cancelled: false, cards: Vec::new(), outcome: None }
    }

    pub(super) fn takes_questions(&self) -> bool {
        !self.is_cancelled && self.outcome.is_none()
    }
}

impl Agent {
    pub(super) fn handle_event(&mut self, now: Time, key: Key, event: ChatEvent) {
        match event {
            ChatEvent::Opened { conversation, .. } => self.handle_opened(now, key, conversation),
            ChatEvent::NotOpened(error) => self.fail_opening(key, &explain(&error)),
            ChatEvent::Unprompted if self.session(key).opening.is_none() => {
                self.finish_turn(now, key);
                self.session(key).turn = Some(Turn::new(None));
            }
            ChatEvent::Json(lines) => {
                for line in lines.lines() {
                    self.handle_detail(now, key, &serde_json::from_str(line).unwrap_or_default());
                }
            }
            ChatEvent::Asked(question) => self.ask_for_server(key, question),
            ChatEvent::Withdrawn(id) => self.withdraw_asks(key, |ask| ask.is_servers(id)),
            _ if self.turn(key).is_none() => {}
            ChatEvent::Text(piece) => self.tell(key, Update::AgentMessageChunk { content: prose(&piece) }),
            ChatEvent::Reasoning(piece) => {
                self.tell(key, Update::AgentThoughtChunk { content: prose(&piece) })
            }
            ChatEvent::Status(status) => {
                self.tell(key, Update::AgentThoughtChunk { content: prose(&format!("\n\n{status}\n\n")) });
            }
            ChatEvent::Ended(outcome) => {
                self.note_conversation(now, key);
                // The server, too, can interrupt a turn.
                let is_interrupted = outcome == Err(TurnError::Interrupted);
                self.turn(key).into_iter().for_each(|turn| turn.is_cancelled |= is_interrupted);
                self.end_turn(now, key, outcome.map_err(|error| explain(&error)));
            }
            _ => {}
        }
    }

    /// Asks the agent to stop. The turn ends within a few seconds, and its prompt is then answered.
    pub(super) fn cancel_turn(&mut self, now: Time, key: Key) {
        let Some(turn) = self.turn(key).filter(|turn| !turn.is_cancelled) else { return };
        turn.is_cancelled = true;
        if turn.outcome.is_some() {
            return self.finish_turn(now, key);
        }
        self.reject_local_asks(key);
        // Calls name no conversation, so those in flight could be another turn's.
        if self.sessions.values().filter(|session| session.turn.is_some()).count() == 1 {
            self.outputs.push_back(Output::Abandon);
        }
        self.chat(key).into_iter().for_each(|chat| chat.interrupt(now));
    }

    pub(super) fn end_turn(&mut self, now: Time, key: Key, outcome: Result<(), RpcError>) {
        if let Some(turn) = self.turn(key) {
            turn.outcome.get_or_insert(outcome);
            self.finish_turn_if_due(now, key);
        }
    }

    pub(super) fn finish_turn_if_due(&mut self, now: Time, key: Key) {
        let is_due = |turn: &mut Turn| {
            turn.outcome.is_some() && (turn.is_cancelled || !turn.cards.iter().any(Card::awaits_edit))
        };
        if self.turn(key).is_some_and(is_due) {
            self.finish_turn(now, key);
        }
    }

    /// Tells the user something of our own, set off from the agent's words.
    pub(super) fn remark(&mut self, key: Key, remark: &str) {
        let content = Block::text(format!("\n\n> {}\n\n", text::line(remark)));
        self.tell(key, Update::AgentMessageChunk { content });
    }

    pub(super) fn turn(&mut self, key: Key) -> Option<&mut Turn> {
        self.sessions.get_mut(&key)?.turn.as_mut()
    }

    fn finish_turn(&mut self, now: Time, key: Key) {
        self.withdraw_asks(key, |_| true);
        let Some(Turn { request, is_cancelled, cards, outcome }) = self.session(key).turn.take() else {
            return;
        };
        let outcome = outcome.unwrap_or(Ok(()));
        let is_whole = outcome.is_ok() && !is_cancelled;
        cards.into_iter().for_each(|card| self.tell(key, card.last_update(is_whole)));
        self.session(key).is_briefed |= is_whole && request.is_some() && self.service.has_tools;
        self.remember(now, key);
        match (request, outcome) {
            (Some(id), _) if is_cancelled => {
                self.editor.respond(&id, &Prompted { stop_reason: StopReason::Cancelled })
            }
            (Some(id), Ok(())) => self.editor.respond(&id, &Prompted { stop_reason: StopReason::EndTurn }),
            (Some(id), Err(error)) => self.editor.refuse(&id, &error),
            (None, Err(error)) if !is_cancelled => self.remark(key, &error.message),
            (None, _) => {}
        }
    }

    fn handle_detail(&mut self, now: Time, key: Key, event: &Value) {
        let payload = &event["payload"];
        match event["type"].as_str().unwrap_or_default() {
            "tool.start" => self.open_card(now, key, payload),
            "tool.complete" => self.complete_card(now, key, payload),
            "session.resumed" => self.handle_resumed(key, payload),
            "session.title" => {
                let Some(title) = payload["title"].as_str() else { return };
                let title = Some(text::shorten(&text::line(title), limits::NAME).into_owned());
                self.session(key).title.clone_from(&title);
                self.remember(now, key);
                self.tell(key, Update::SessionInfoUpdate { title });
            }
            _ => {}
        }
    }
}

/// Some editors run in a terminal.
pub(super) fn prose(words: &str) -> Block {
    Block::text(text::prose(words))
}

fn explain(error: &TurnError) -> RpcError {
    let (code, next) = match error {
        TurnError::Failed(why) if why.starts_with("cannot resume") && why.ends_with("not found") => {
            (RpcError::NOT_FOUND, ". Start a new one".into())
        }
        TurnError::TooLong(id) => (
            RpcError::INTERNAL,
            format!(
                ". Start a new one. It is intact, and opens with: hermes-relay shell --conversation {}",
                id.0
            ),
        ),
        TurnError::CutOff(_) | TurnError::Stalled => {
            (RpcError::INTERNAL, ". The prompt was not sent again".into())
        }
        _ => (RpcError::INTERNAL, String::new()),
    };
    RpcError::new(code, format_args!("{error}{next}"))
}
