//! What each of the gateway's events and responses means for the turn.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Chat, ChatEvent, ConversationId, Gateway, LiveId, Turn, TurnError};
use crate::wire::{GatewayEvent, Rpc, Text};
use crate::{Time, text};

/// The agent's questions: the event, the method that answers it, the answer's field, and what was asked for.
const QUESTIONS: [(&str, &str, &str, &str); 4] = [
    ("clarify.request", "clarify.respond", "answer", "an answer"),
    ("sudo.request", "sudo.respond", "password", "the server's sudo password"),
    ("secret.request", "secret.respond", "value", "a secret"),
    ("terminal.read.request", "terminal.read.respond", "text", "the terminal's contents"),
];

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
        let ours = match (&self.gateway, &event.session_id) {
            (Gateway::Detached, _) => false,
            // A gateway that is starting has no conversation, so this is the last of the one before it.
            (Gateway::Starting { .. }, Some(named)) => named.0.is_empty(),
            (Gateway::Ready(live), Some(named)) => named.0.is_empty() || live.0 == named.0,
            _ => true,
        };
        if !ours {
            return;
        }
        if self.settings.json {
            self.events.push_back(ChatEvent::Json(json_line(event)));
        }
        match (&*event.kind, &self.gateway, &self.turn) {
            ("gateway.ready", Gateway::Starting { .. }, _) => self.open_conversation(now),
            ("error", _, Turn::Queued { .. } | Turn::Running(_)) => {
                self.end(Err(TurnError::Failed(string(&read(event.payload), "message"))));
            }
            (kind, _, Turn::Running(_)) => self.handle_turn_event(now, kind, event.payload),
            _ => {}
        }
    }

    pub(super) fn handle_rpc(&mut self, now: Time, rpc: Rpc<'_>) {
        if rpc.method.is_some() {
            let error = json!({ "code": -32601, "message": "this client answers no requests" });
            return self.send(&json!({ "jsonrpc": "2.0", "id": rpc.id, "error": error }));
        }
        let error = rpc.error.map(|error| error.message.0.into_owned());
        match (&self.gateway, &self.turn, error) {
            (Gateway::Opening { request, .. }, _, Some(error)) if rpc.id == *request => {
                self.abandon_gateway(TurnError::Failed(error));
            }
            (Gateway::Opening { request, .. }, _, None) if rpc.id == *request => {
                self.opened(now, read(rpc.result))
            }
            (_, Turn::Running(turn), Some(error)) if rpc.id == turn.request => {
                self.end(Err(TurnError::Failed(error)))
            }
            // The server stores a conversation when it takes its first prompt, so only now can it be resumed.
            (_, Turn::Running(turn), None) if rpc.id == turn.request => {
                self.settings.resume = self.opened.clone().or(self.settings.resume.take());
            }
            _ => {}
        }
    }

    fn opened(&mut self, now: Time, result: Opened) {
        let Some(live) = result.session_id else {
            return self.abandon_gateway(TurnError::Gateway("it opened a conversation with no id".into()));
        };
        self.gateway = Gateway::Ready(LiveId(live));
        self.opened = result.stored_session_id.or(result.resumed).map(ConversationId);
        let model = result.info.and_then(|info| info.model);
        self.events.push_back(ChatEvent::Opened { conversation: self.opened.clone(), model });
        self.advance(now);
    }

    fn handle_turn_event(&mut self, now: Time, kind: &str, payload: Option<&RawValue>) {
        let Turn::Running(turn) = &mut self.turn else { return };
        turn.last_event = now;
        let said = || payload.and_then(|raw| Said::deserialize(raw).ok()).unwrap_or_default();
        let text = |said: Said<'_>| said.text.map(|text| text.0.into_owned()).filter(|text| !text.is_empty());
        let shown = match kind {
            "message.delta" if self.settings.json => None,
            "message.delta" => text(said()).inspect(|delta| turn.reply.streamed(delta)).map(ChatEvent::Text),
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
                let tool = read(payload);
                Some(ChatEvent::ToolStarted {
                    name: string(&tool, "name"),
                    context: string(&tool, "context"),
                })
            }
            "tool.complete" => Some(tool_finished(&read(payload))),
            _ => return self.decline(kind, payload),
        };
        self.show(shown);
    }

    fn show(&mut self, event: Option<ChatEvent>) {
        self.events.extend(event.filter(|_| !self.settings.json));
    }

    /// Says no to a question of the agent's, which would otherwise wait for minutes.
    fn decline(&mut self, kind: &str, payload: Option<&RawValue>) {
        let wanted = if kind == "approval.request" {
            self.request("approval.respond", json!({ "session_id": self.live_id(), "choice": "deny" }));
            format!("leave to run `{}` on the server", string(&read(payload), "command"))
        } else if let Some(&(_, method, field, wanted)) = QUESTIONS.iter().find(|question| question.0 == kind)
        {
            let question: Value = read(payload);
            self.request(method, json!({ "request_id": question["request_id"], field: "" }));
            question["question"].as_str().map_or(wanted.into(), |asked| format!("{wanted} to \"{asked}\""))
        } else {
            return;
        };
        self.events.push_back(ChatEvent::Status(format!("declined: the agent asked for {wanted}")));
    }
}

#[derive(Default, Deserialize)]
struct Opened {
    session_id: Option<String>,
    stored_session_id: Option<String>,
    resumed: Option<String>,
    info: Option<Info>,
}

#[derive(Deserialize)]
struct Info {
    model: Option<String>,
}

fn tool_finished(tool: &Value) -> ChatEvent {
    // The gateway has no field for failure, so it is looked for in the result.
    let outcome = match tool["result"]["error"].as_str() {
        Some(error) if !error.is_empty() => Err(error.into()),
        _ => Ok(string(tool, "summary")),
    };
    ChatEvent::ToolFinished { name: string(tool, "name"), outcome }
}

fn json_line(event: &GatewayEvent<'_>) -> String {
    #[derive(serde::Serialize)]
    struct Line<'a> {
        #[serde(rename = "type")]
        kind: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        session_id: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        payload: Option<&'a RawValue>,
    }
    let line = Line {
        kind: &event.kind,
        session_id: event.session_id.as_ref().map(|id| &*id.0),
        payload: event.payload,
    };
    let line = serde_json::to_string(&line).expect("strings and raw JSON serialise");
    match text::json(&line) {
        std::borrow::Cow::Borrowed(_) => line,
        std::borrow::Cow::Owned(filtered) => filtered,
    }
}

fn read<T: DeserializeOwned + Default>(raw: Option<&RawValue>) -> T {
    raw.and_then(|raw| T::deserialize(raw).ok()).unwrap_or_default()
}

fn string(object: &Value, field: &str) -> String {
    object[field].as_str().unwrap_or_default().into()
}
