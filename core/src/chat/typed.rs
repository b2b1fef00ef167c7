//! A conversation over the relay's `chat` channel, which streams typed events and needs no gateway.
//!
//! It has no interrupt, no questions and no attachments.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::gateway::read;
use super::queue::Events;
use super::reply::Reply;
use super::{
    CONNECTION_WAIT, ChatEvent, Conversation, ConversationId, Prompt, PromptError, SILENT_TURN, TurnError,
};
use crate::Time;
use crate::connection::Failure;
use crate::wire::{self, Frame, StreamEvent, Text};

/// Starts each `chat.send`'s id, which the relay repeats on that turn's events.
const TURN: &str = "turn-";
/// The relay cuts every string to this many characters.
const PREVIEW: usize = 1600;
/// A turn has one run. This bounds what a server that claims otherwise can make the client remember.
const RUNS: usize = 64;

/// The state machine behind the `chat` channel. It is called in the same order as a [`Chat`](super::Chat).
pub struct TypedChat {
    settings: Conversation,
    online: bool,
    turn: Turn,
    turns: u64,
    events: Events,
    outbox: VecDeque<Bytes>,
}

enum Turn {
    Idle,
    Queued { prompt: String, since: Time },
    Running(Running),
}

struct Running {
    id: String,
    reply: Reply,
    /// The last `seq` of each run.
    sequences: BTreeMap<String, u64>,
    heard: Time,
}

type Envelope<'a> = Frame<'a, Text<'a>, Body<'a>>;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Body<'a> {
    session_id: Option<Text<'a>>,
    run_id: Option<Text<'a>>,
    seq: Option<u64>,
    event: Text<'a>,
    payload: Option<&'a RawValue>,
    message: Option<Text<'a>>,
    model: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    delta: Option<Text<'a>>,
    content: Option<Text<'a>>,
    text: Option<Text<'a>>,
}

/// A delta's payload, as a gateway has it.
#[derive(Serialize)]
struct GatewayDelta<'a> {
    text: &'a str,
}

impl TypedChat {
    /// A conversation that is not yet connected.
    pub fn new(settings: Conversation) -> Self {
        let (events, outbox) = Default::default();
        Self { settings, online: false, turn: Turn::Idle, turns: 0, events, outbox }
    }

    /// The id under which the conversation can be resumed, once the server has made one.
    pub fn conversation(&self) -> Option<&ConversationId> {
        self.settings.resume.as_ref()
    }

    /// Has the next prompt continue `conversation`, or start a new one.
    pub fn open(&mut self, conversation: Option<ConversationId>) {
        self.settings.resume = conversation;
    }

    /// Starts a turn. The prompt waits here until there is a connection.
    pub fn submit(&mut self, now: Time, prompt: impl Into<Prompt>) -> Result<(), PromptError> {
        let prompt = prompt.into();
        match self.turn {
            Turn::Idle if prompt.attachments.is_empty() => prompt.check_size()?,
            Turn::Idle => return Err(PromptError::NoAttachments),
            Turn::Queued { .. } | Turn::Running(_) => return Err(PromptError::Busy),
        }
        self.turn = Turn::Queued { prompt: prompt.text, since: now };
        self.advance(now);
        Ok(())
    }

    /// Ends the turn here. Returns whether the agent is still at it, and stops only if the socket is closed.
    #[must_use]
    pub fn interrupt(&mut self) -> bool {
        let running = matches!(self.turn, Turn::Running(_));
        self.end(Err(TurnError::Interrupted));
        running
    }

    /// A socket has authenticated.
    pub fn handle_connected(&mut self, now: Time) {
        self.online = true;
        self.advance(now);
    }

    /// The socket is gone. A prompt that has not been sent waits for the next one.
    pub fn handle_disconnected(&mut self, cause: Option<Failure>) {
        self.online = false;
        self.outbox.clear();
        if matches!(self.turn, Turn::Running(_)) {
            self.end(Err(TurnError::CutOff(cause)));
        }
    }

    /// There will be no other socket.
    pub fn handle_stopped(&mut self) {
        self.end(Err(TurnError::NotSent));
    }

    /// A text message from the relay. Those of other channels, and of earlier turns, are ignored.
    pub fn handle_text(&mut self, now: Time, text: &str) {
        let (Turn::Running(turn), Some(envelope)) = (&mut self.turn, Envelope::parse(text)) else {
            return;
        };
        let Envelope { channel, kind, id, payload: Some(body) } = envelope else { return };
        if channel != "chat" || id.is_some_and(|id| id.0.starts_with(TURN) && id.0 != turn.id) {
            return;
        }
        turn.heard = now;
        match &*kind {
            "stream.event" => self.handle_event(&body),
            "chat.session" => {
                let id = body.session_id.filter(|id| !id.0.is_empty()).map(|id| ConversationId(id.0.into()));
                self.settings.resume.clone_from(&id);
                self.events.push_back(ChatEvent::Opened { conversation: id, model: body.model });
            }
            "chat.error" => {
                let message = body.message.unwrap_or_default().0.into_owned();
                let began = !turn.sequences.is_empty();
                self.report(&body.session_id, "error", json!({ "message": message }), None);
                self.end(Err(if began {
                    TurnError::Failed(message)
                } else {
                    TurnError::NoTypedStream(message)
                }));
            }
            "chat.delta" | "chat.completed" => {
                self.end(Err(TurnError::NoTypedStream("it sends only the older, untyped events".into())));
            }
            _ => {}
        }
    }

    /// The time from [`poll_timeout`](Self::poll_timeout) has come.
    pub fn handle_timeout(&mut self, now: Time) {
        if let Some((_, error)) = self.limit().filter(|(deadline, _)| now.reached(*deadline)) {
            self.end(Err(error));
        }
    }

    /// The next message for the relay.
    pub fn poll_transmit(&mut self) -> Option<Bytes> {
        self.outbox.pop_front()
    }

    /// The next thing that happened in the conversation.
    pub fn poll_event(&mut self) -> Option<ChatEvent> {
        self.events.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.limit().map(|(deadline, _)| deadline.monotonic)
    }

    fn limit(&self) -> Option<(Time, TurnError)> {
        match &self.turn {
            Turn::Idle => None,
            Turn::Queued { since, .. } => Some((*since + CONNECTION_WAIT, TurnError::NotSent)),
            // If the stream behind the relay ends early, nothing at all is sent.
            Turn::Running(turn) => Some((turn.heard + SILENT_TURN, TurnError::TimedOut(SILENT_TURN))),
        }
    }

    fn advance(&mut self, now: Time) {
        let (Turn::Queued { prompt, .. }, true) = (&self.turn, self.online) else { return };
        self.turns += 1;
        // A borrowed socket can still carry the turn of the process that had it before.
        let id = format!("{TURN}{}-{}", now.epoch_ms(), self.turns);
        let mut send = json!({ "message": prompt });
        let stored = self.settings.resume.as_ref().map(|id| &id.0);
        for (key, value) in [("session_id", stored), ("profile", self.settings.profile.as_ref())] {
            value.into_iter().for_each(|value| send[key] = value.as_str().into());
        }
        self.outbox.push_back(wire::envelope("chat", "chat.send", &id, &send));
        self.turn =
            Turn::Running(Running { id, reply: Reply::default(), sequences: BTreeMap::new(), heard: now });
    }

    fn handle_event(&mut self, body: &Body<'_>) {
        let Turn::Running(turn) = &mut self.turn else { return };
        match turn.count(body) {
            None => return,
            Some(0) => {}
            Some(missed) => {
                let text = format!("{missed} of the relay's events did not arrive; the reply may have a gap");
                self.status(body, "relay-gap", text);
            }
        }
        if body.event.0 != "assistant.delta" {
            return self.handle_rare_event(body, &read(body.payload));
        }
        let delta = body.payload.and_then(|raw| Delta::deserialize(raw).ok()).unwrap_or_default();
        let (Turn::Running(turn), Some(Text(text))) =
            (&mut self.turn, delta.delta.or(delta.content).or(delta.text))
        else {
            return;
        };
        if self.settings.json {
            let session = body.session_id.as_ref().map(|id| &*id.0);
            self.events.push_json("message.delta", session, Some(GatewayDelta { text: &text }));
        } else {
            turn.reply.streamed(&text);
            self.events.push_text(&text);
        }
    }

    fn handle_rare_event(&mut self, body: &Body<'_>, payload: &Value) {
        let Turn::Running(turn) = &mut self.turn else { return };
        let first = |keys: &[&str]| keys.iter().find_map(|key| payload[key].as_str()).map(String::from);
        let text = |keys: &[&str]| first(keys).unwrap_or_default();
        let name = first(&["tool_name", "name"]).unwrap_or("tool".into());
        let tool_id = first(&["call_id", "tool_call_id", "id"]).unwrap_or("tool".into());
        let (kind, fields, shown) = match &*body.event.0 {
            "run.started" => ("status.update", json!({ "kind": "run", "text": "run started" }), None),
            "message.started" => ("message.start", Value::Null, None),
            "message.interim" => {
                let whole = text(&["text", "message", "preview", "rendered"]);
                let rest = turn.rest_of(&whole);
                turn.reply.end_message();
                ("message.interim", json!({ "text": whole }), rest)
            }
            "assistant.completed" => {
                let whole = text(&["text", "content", "message"]);
                let previewed = payload["response_previewed"] == true;
                (
                    "message.complete",
                    json!({ "text": whole, "response_previewed": previewed }),
                    turn.rest_of(&whole),
                )
            }
            "tool.progress" => {
                let progress = text(&["delta", "text", "preview"]);
                // The agent repeats the start of its reply as the progress of this pretended tool.
                let shown = (name != "_thinking").then(|| ChatEvent::Status(format!("{name}: {progress}")));
                ("status.update", json!({ "kind": "tool-progress", "text": progress }), shown)
            }
            "tool.pending" => return self.status(body, "tool-pending", format!("preparing {name}")),
            "tool.started" => {
                turn.reply.end_message();
                let context = text(&["preview"]);
                let fields = json!({ "tool_id": tool_id, "name": name, "context": context });
                ("tool.start", fields, Some(ChatEvent::ToolStarted { name, context }))
            }
            kind @ ("tool.completed" | "tool.failed") => {
                let summary = first(&["result_preview", "result", "summary"]);
                let error = (kind == "tool.failed" || payload["success"] == false)
                    .then(|| first(&["error", "message"]).unwrap_or("failed".into()));
                let fields = json!({ "tool_id": tool_id, "name": name, "summary": summary, "error": error });
                let outcome = error.map_or(Ok(summary.unwrap_or_default()), Err);
                ("tool.complete", fields, Some(ChatEvent::ToolFinished { name, outcome }))
            }
            "artifact.created" => {
                let title = first(&["title", "name"]).unwrap_or("artifact".into());
                let fields = json!({ "title": title, "url": payload["url"], "path": payload["path"] });
                (
                    "artifact.created",
                    fields,
                    Some(ChatEvent::Artifact { title, place: first(&["url", "path"]) }),
                )
            }
            kind @ ("memory.updated" | "skill.loaded") => {
                let detail = text(&["name", "title", "detail"]);
                let remark = format!("{} {detail}", kind.replace('.', " "));
                (kind, json!({ "detail": detail }), Some(ChatEvent::Status(remark.trim_end().into())))
            }
            "run.completed" | "done" => return self.end(Ok(())),
            "error" => {
                let message = first(&["message", "error"]).unwrap_or("the agent failed".into());
                self.report(&body.session_id, "error", json!({ "message": message }), None);
                return self.end(Err(TurnError::Failed(message)));
            }
            _ => return,
        };
        self.report(&body.session_id, kind, fields, shown);
    }

    fn status(&mut self, body: &Body<'_>, kind: &str, text: String) {
        let fields = json!({ "kind": kind, "text": text });
        self.report(&body.session_id, "status.update", fields, Some(ChatEvent::Status(text)));
    }

    /// Reports an event as the gateway's of the same meaning, or as `shown`.
    fn report(
        &mut self,
        session: &Option<Text<'_>>,
        kind: &str,
        mut fields: Value,
        shown: Option<ChatEvent>,
    ) {
        if !self.settings.json {
            return self.events.extend(shown);
        }
        fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        self.events.push_json(
            kind,
            session.as_ref().map(|id| &*id.0),
            Some(&fields).filter(|fields| !fields.is_null()),
        );
    }

    fn end(&mut self, outcome: Result<(), TurnError>) {
        if !matches!(std::mem::replace(&mut self.turn, Turn::Idle), Turn::Idle) {
            self.events.push_back(ChatEvent::Ended(outcome));
        }
    }
}

impl<'a> Envelope<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let Some(StreamEvent { id, session_id, run_id, seq, event, payload }) = wire::stream_event(text)
        else {
            return serde_json::from_str(text).ok();
        };
        let [id, session_id, run_id] = [id, session_id, run_id].map(|name| Some(Text(name.into())));
        let (seq, event, payload) = (Some(seq), Text(event.into()), Some(payload));
        let payload = Some(Body { session_id, run_id, seq, event, payload, ..Body::default() });
        Some(Self { channel: "chat".into(), kind: "stream.event".into(), id, payload })
    }
}

impl Running {
    /// How many events were missed before this one. `None` if it is a repeat.
    fn count(&mut self, body: &Body<'_>) -> Option<u64> {
        let Some(seq) = body.seq else { return Some(0) };
        let run = body.run_id.as_ref().or(body.session_id.as_ref()).map_or("", |id| &id.0);
        if let Some(last) = self.sequences.get_mut(run) {
            let missed = seq.checked_sub(*last)?.checked_sub(1)?;
            *last = seq;
            return Some(missed);
        }
        if self.sequences.len() < RUNS {
            self.sequences.insert(run.into(), seq);
        }
        Some(0)
    }

    /// A copy that the relay has cut says nothing new about a message that was streamed.
    fn rest_of(&mut self, whole: &str) -> Option<ChatEvent> {
        let is_cut = whole.chars().count() >= PREVIEW;
        if is_cut && self.reply.has_begun() { None } else { self.reply.rest_of(whole).map(ChatEvent::Text) }
    }
}
