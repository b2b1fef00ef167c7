//! What each of the gateway's events and responses means for the turn.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::opening::Gateway;
use super::requests::Refusal;
use super::{Chat, ChatEvent, ConversationId, Following, Running, Turn, TurnError};
use crate::Time;
use crate::wire::{GatewayEvent, Rpc, Text};

/// The bytes of a delta's payload that are not its text.
const DELTA_WRAPPING: usize = r#"{"text": ""}"#.len();

#[derive(Default, Deserialize)]
struct Said<'a> {
    #[serde(borrow)]
    text: Option<Text<'a>>,
    #[serde(borrow)]
    status: Option<Text<'a>>,
    #[serde(default)]
    already_streamed: bool,
}

impl Chat {
    pub(super) fn handle_event(&mut self, now: Time, event: &GatewayEvent<'_>) {
        let named = event.session_id.as_ref().map(|id| &*id.0);
        let ours = match (&self.gateway, named) {
            (Gateway::Detached, _) => false,
            (Gateway::Starting { .. }, _) if event.kind == "gateway.ready" => true,
            // With no conversation open, this is from an earlier gateway or an earlier user of this one.
            (_, Some(named)) => named.is_empty() || named == self.live_id(),
            (_, None) => true,
        };
        if !ours {
            return;
        }
        let is_detail =
            self.detailed && matches!(&*event.kind, "tool.start" | "tool.complete" | "session.title");
        if is_detail || (self.settings.json && event.kind != "gateway.ready") {
            self.events.push_json(&event.kind, named, event.payload);
        }
        match (&*event.kind, &mut self.gateway, &self.turn) {
            ("gateway.ready", Gateway::Starting { .. }, _) => self.handle_gateway_ready(),
            ("session.info", ..) => self.handle_info(&read(event.payload)),
            (kind, Gateway::Ready(open), _) if open.earlier.is_some() => {
                let ended = matches!(kind, "message.complete" | "error");
                open.earlier.take_if(|earlier| {
                    (earlier.heard, earlier.turns) = (now, earlier.turns - u8::from(ended));
                    earlier.turns == 0
                });
            }
            ("error", _, Turn::Queued(_)) => {
                self.withdraw_prompt(TurnError::Failed(string(&read(event.payload), "message")));
            }
            ("error", ..) => self.end(Err(TurnError::Failed(string(&read(event.payload), "message")))),
            (kind, _, Turn::Running(_)) => self.handle_turn_event(now, kind, event.payload),
            ("message.start", Gateway::Ready(_), Turn::Idle) if self.following != Following::No => {
                self.turn = Turn::Running(Running::new(now, None));
                self.events.push_back(ChatEvent::Unprompted);
            }
            // A slash command can ask for a secret between turns.
            (kind, Gateway::Ready(_), _) => self.handle_question_event(kind, &read(event.payload)),
            _ => {}
        }
    }

    pub(super) fn handle_rpc(&mut self, now: Time, rpc: Rpc<'_>) {
        if let Some(method) = &rpc.method {
            return self.handle_server_request(rpc.id, method, &read(rpc.params));
        }
        let Some(id) = rpc.id.as_u64() else { return };
        self.closing.take_if(|closing| *closing == id);
        let outcome = match rpc.error {
            Some(error) => {
                let code = error.code.and_then(|code| i64::deserialize(code).ok()).unwrap_or_default();
                Err(Refusal { code, message: error.message.0.into_owned() })
            }
            None => Ok(read(rpc.result)),
        };
        match (&self.gateway, &self.turn) {
            (Gateway::Opening { request, .. }, _) if *request == id => {
                self.handle_opened(now, outcome.map_err(|refusal| refusal.message));
            }
            (_, Turn::Queued(queued)) if queued.awaits(id) => self.handle_uploaded(now, outcome),
            (Gateway::Ready(open), Turn::Running(turn)) if turn.request == Some(id) => match outcome {
                // The server stores a conversation when it takes its first prompt, so only now can it be resumed.
                Ok(_) => {
                    let stored = open.conversation.stored.clone().map(ConversationId);
                    self.settings.resume = stored.or(self.settings.resume.take());
                }
                Err(refusal) => self.end(Err(TurnError::Failed(refusal.message))),
            },
            _ => self.handle_answer(id, outcome),
        }
    }

    /// Compressing a conversation gives it a new stored id.
    fn handle_info(&mut self, info: &Value) {
        if let (Gateway::Ready(open), Some(stored)) = (&mut self.gateway, info["stored_session_id"].as_str())
            && !stored.is_empty()
        {
            open.conversation.stored = Some(stored.into());
            self.settings.resume.iter_mut().for_each(|resume| resume.0 = stored.into());
        }
    }

    fn handle_turn_event(&mut self, now: Time, kind: &str, payload: Option<&RawValue>) {
        let Turn::Running(turn) = &mut self.turn else { return };
        turn.last_event = now;
        let said = || payload.and_then(|raw| Said::deserialize(raw).ok()).unwrap_or_default();
        let text = |said: Said<'_>| said.text.map(|text| text.0.into_owned()).filter(|text| !text.is_empty());
        let shown = match kind {
            "message.delta" => {
                let size = payload.map_or(0, |raw| raw.get().len().saturating_sub(DELTA_WRAPPING));
                *turn.streamed.get_or_insert(0) += size;
                if !self.settings.json
                    && let Some(Text(delta)) = said().text
                {
                    turn.reply.streamed(&delta);
                    self.events.push_text(&delta);
                }
                return;
            }
            "message.interim" => {
                let whole = Some(said()).filter(|said| !said.already_streamed).and_then(text);
                let rest = whole.and_then(|whole| turn.reply.rest_of(&whole));
                turn.reply.end_message();
                rest.map(ChatEvent::Text)
            }
            "message.complete" => {
                let Said { text: whole, status, .. } = said();
                let (whole, status) = (whole.unwrap_or_default().0, status.unwrap_or_default().0);
                let (rest, outcome) = match &*status {
                    "error" if whole.trim().is_empty() => {
                        (None, Err(TurnError::Failed("the agent failed".into())))
                    }
                    "error" => (None, Err(TurnError::Failed(whole.into()))),
                    "interrupted" => (None, Err(TurnError::Interrupted)),
                    _ => (turn.reply.rest_of(&whole), Ok(())),
                };
                self.show(rest.map(ChatEvent::Text));
                return self.end(outcome);
            }
            "reasoning.delta" => text(said()).map(ChatEvent::Reasoning),
            "status.update" | "notification.show" => text(said()).map(ChatEvent::Status),
            "tool.start" => {
                turn.reply.end_message();
                (turn.streamed, turn.tools_running) = (Some(0), turn.tools_running + 1);
                let tool = read(payload);
                Some(ChatEvent::ToolStarted {
                    name: string(&tool, "name"),
                    context: string(&tool, "context"),
                })
            }
            "tool.complete" => {
                turn.tools_running = turn.tools_running.saturating_sub(1);
                if turn.tools_running == 0 {
                    self.handle_tools_returned();
                }
                let tool: Value = read(payload);
                let outcome = failure(&tool["result"]).map_or_else(|| Ok(string(&tool, "summary")), Err);
                self.show(Some(ChatEvent::ToolFinished { name: string(&tool, "name"), outcome }));
                tool["inline_diff"].as_str().map(|diff| ChatEvent::Diff(diff.into()))
            }
            _ => return self.handle_question_event(kind, &read(payload)),
        };
        self.show(shown);
    }

    fn show(&mut self, event: Option<ChatEvent>) {
        self.events.extend(event.filter(|_| !self.settings.json));
    }
}

/// The gateway has no field for failure, so it is looked for in the result, and in a desktop tool's within that.
pub(crate) fn failure(result: &Value) -> Option<String> {
    [result, &result["result"]].into_iter().find_map(|result| {
        match (&result["error"], result["exit_code"].as_i64()) {
            (Value::String(error), _) if !error.is_empty() => Some(error.clone()),
            (_, Some(code)) if code != 0 => Some(format!("exit code {code}")),
            _ => (result["ok"] == false || result["success"] == false).then(|| "failed".into()),
        }
    })
}

pub(super) fn read<T: DeserializeOwned + Default>(raw: Option<&RawValue>) -> T {
    raw.and_then(|raw| T::deserialize(raw).ok()).unwrap_or_default()
}

fn string(object: &Value, field: &str) -> String {
    object[field].as_str().unwrap_or_default().into()
}
