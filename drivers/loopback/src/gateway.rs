//! The `tui` channel: JSON-RPC as hermes-agent 0.19.0 answers it.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use uuid::Uuid;

use crate::accounts::text;
use crate::host::{Host, lock};
use crate::python_json::dumps_utf8;
use crate::timings::epoch_seconds;
use crate::transport::Outbox;
use crate::{SERVER_VERSION, Turn};

/// asyncio's default limit, with which the relay reads the gateway's output.
const MAX_LINE: usize = 64 << 10;
pub(crate) const MODEL: &str = "scripted";

type Reply = Result<Value, (i32, String)>;

/// What stands for one socket's gateway process.
pub(crate) struct Gateway {
    pub(crate) host: Arc<Host>,
    state: Mutex<State>,
    changed: Condvar,
}

/// A stored conversation, which outlives its gateway.
pub(crate) struct Conversation {
    id: String,
    started_at: f64,
    messages: Vec<Value>,
}

struct State {
    /// Gone once the gateway has stopped, or has written too long a line.
    outbox: Option<Outbox>,
    sessions: BTreeMap<String, Session>,
}

/// A live session.
#[derive(Default)]
pub(crate) struct Session {
    stored_id: String,
    announced: bool,
    running: bool,
    queued: Option<String>,
    pub(crate) interrupted: bool,
    pub(crate) approval: Approval,
    /// What goes with the next prompt, in words.
    attached: String,
}

#[derive(Default, PartialEq)]
pub(crate) enum Approval {
    #[default]
    Idle,
    Open,
    Answered(String),
}

impl Gateway {
    pub(crate) fn attach(host: Arc<Host>, outbox: Outbox) -> Arc<Self> {
        host.update(|state| state.counters.gateways += 1);
        let attached = json!({"pid": std::process::id(), "server_version": SERVER_VERSION});
        outbox.envelope("tui", "tui.attached", None, &attached);
        let mut state = State { outbox: Some(outbox), sessions: BTreeMap::new() };
        state.notify(json!({"type": "gateway.ready", "payload": {"skin": {"name": "default"}}}));
        Arc::new(Self { host, state: Mutex::new(state), changed: Condvar::new() })
    }

    pub(crate) fn request(self: &Arc<Self>, request: &Value) {
        let mut state = lock(&self.state);
        let id = &request["id"];
        let response =
            match self.answer(&mut state, text(&request["method"]).unwrap_or(""), &request["params"]) {
                Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
                Err((code, message)) => {
                    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
                }
            };
        state.write("tui.rpc.response", &response);
        self.changed.notify_all();
    }

    pub(crate) fn stop(&self) {
        let mut state = lock(&self.state);
        state.outbox = None;
        state.sessions.values_mut().for_each(Session::interrupt);
        self.changed.notify_all();
    }

    pub(crate) fn event(&self, session_id: &str, kind: &str, payload: Value) {
        lock(&self.state).event(session_id, kind, payload);
    }

    /// Spells all the events first, and gives the moment that they left.
    pub(crate) fn burst(
        &self,
        session_id: &str,
        kind: &str,
        payloads: impl Iterator<Item = Value>,
    ) -> Instant {
        let bytes = Outbox::collect(|outbox| {
            let mut draft = State { outbox: Some(outbox), sessions: BTreeMap::new() };
            payloads.for_each(|payload| draft.event(session_id, kind, payload));
        });
        let began = Instant::now();
        if let Some(outbox) = &lock(&self.state).outbox {
            outbox.bytes(bytes);
        }
        began
    }

    pub(crate) fn with_session<T>(&self, id: &str, action: impl FnOnce(&mut Session) -> T) -> T {
        action(lock(&self.state).session(id))
    }

    pub(crate) fn wait_until(&self, id: &str, timeout: Duration, done: impl Fn(&Session) -> bool) {
        let waited =
            self.changed.wait_timeout_while(lock(&self.state), timeout, |state| !done(state.session(id)));
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }

    fn answer(self: &Arc<Self>, state: &mut State, method: &str, params: &Value) -> Reply {
        let id = text(&params["session_id"]).unwrap_or("");
        let live = state.sessions.get_mut(id).ok_or((4001, "session not found".to_owned()));
        match method {
            "session.create" => {
                let stored_id = Uuid::new_v4().simple().to_string();
                Ok(json!({
                    "session_id": state.open(&stored_id),
                    "stored_session_id": stored_id,
                    "message_count": 0,
                    "messages": [],
                    "info": lazy_info(),
                }))
            }
            "session.resume" => self.resume(state, id),
            "session.list" => Ok(self.list(params["limit"].as_u64().map_or(200, |limit| limit as usize))),
            "prompt.submit" => Ok(self.submit(id, live?, params["text"].as_str().unwrap_or("").to_owned())),
            "session.close" => Ok(json!({"closed": live.map(Session::interrupt).is_ok()})),
            "tools.list" => Ok(json!({"toolsets": [
                {"name": "desktop", "description": "The user's machine", "tool_count": 1, "enabled": true, "tools": ["desktop_terminal"]},
                {"name": "web", "description": "Search", "tool_count": 1, "enabled": false, "tools": ["web_search"]},
            ]})),
            "commands.catalog" => Ok(json!({"pairs": [["/status", "Show the session"], ["/plan", "Make a plan"]]})),
            "slash.exec" if params["command"] == "/status" => Ok(json!({"output": format!("Model: {MODEL}")})),
            "slash.exec" => Err((4018, "skill command: use command.dispatch".to_owned())),
            "command.dispatch" => {
                Ok(json!({"type": "skill", "message": format!("Use the skill {} on {}", params["name"], params["arg"])}))
            }
            "image.attach_bytes" => {
                let size = text(&params["content_base64"]).unwrap_or("").trim_end_matches('=').len() * 3 / 4;
                live?.attached += &format!(" [image {}, {size} bytes]", text(&params["filename"]).unwrap_or(""));
                Ok(json!({"attached": true}))
            }
            "file.attach" => {
                live.map(|_| json!({"attached": true, "ref_text": format!("@file:{}", text(&params["name"]).unwrap_or(""))}))
            }
            // A question's id is its session's.
            "clarify.respond" | "sudo.respond" | "secret.respond" => {
                let session = state.sessions.get_mut(text(&params["request_id"]).unwrap_or(""));
                let session = session.filter(|it| it.approval == Approval::Open).ok_or((4009, "nothing pending".to_owned()))?;
                let answer = ["answer", "password", "value"].into_iter().find_map(|key| params[key].as_str());
                session.approval = Approval::Answered(answer.unwrap_or("").to_owned());
                Ok(json!({"status": "ok"}))
            }
            "session.interrupt" => {
                live?.interrupt();
                Ok(json!({"status": "interrupted"}))
            }
            "terminal.resize" => live.map(|_| json!({"cols": params["cols"]})),
            "approval.respond" => {
                let approval = &mut live?.approval;
                let open = *approval == Approval::Open;
                if open {
                    *approval = Approval::Answered(text(&params["choice"]).unwrap_or("deny").to_owned());
                }
                Ok(json!({"resolved": u8::from(open)}))
            }
            _ => Err((-32601, format!("unknown method: {method}"))),
        }
    }

    fn resume(&self, state: &mut State, stored_id: &str) -> Reply {
        if stored_id.is_empty() {
            return Err((4006, "session_id required".to_owned()));
        }
        let host = self.host.state();
        let found = host.conversations.iter().find(|conversation| conversation.id == stored_id);
        let conversation = found.ok_or((4007, "session not found".to_owned()))?;
        Ok(json!({
            "session_id": state.open(stored_id),
            "resumed": stored_id,
            "message_count": conversation.messages.len(),
            "messages": conversation.messages,
            "info": lazy_info(),
            "inflight": null,
            "running": false,
            "session_key": stored_id,
            "started_at": conversation.started_at,
            "status": "idle",
        }))
    }

    fn list(&self, limit: usize) -> Value {
        let host = self.host.state();
        let rows =
            host.conversations.iter().rev().take(limit).map(|Conversation { id, started_at, messages }| {
                let first = messages.first().and_then(|message| text(&message["text"])).unwrap_or("");
                json!({
                    "id": id,
                    "title": "",
                    "preview": first.chars().take(60).collect::<String>(),
                    "started_at": started_at,
                    "message_count": messages.len(),
                    "source": "tui",
                })
            });
        json!({"sessions": rows.collect::<Vec<_>>()})
    }

    fn submit(self: &Arc<Self>, id: &str, session: &mut Session, prompt: String) -> Value {
        self.host.update(|state| state.counters.prompts += 1);
        session.queued = Some(prompt + &std::mem::take(&mut session.attached));
        if session.running {
            session.interrupted = true;
            return json!({"status": "queued"});
        }
        session.running = true;
        session.interrupted = false;
        let (gateway, id, prompt) = (self.clone(), id.to_owned(), session.queued.take());
        // Never joined: an agent that is stuck on something of its own must not hang the relay's owner.
        thread::spawn(move || gateway.run_turns(&id, prompt));
        json!({"status": "streaming"})
    }

    fn run_turns(&self, id: &str, mut next: Option<String>) {
        let (stored_id, announced) = self.with_session(id, |session| {
            (session.stored_id.clone(), std::mem::replace(&mut session.announced, true))
        });
        let info = |running| json!({"model": MODEL, "provider": "custom", "stored_session_id": stored_id, "running": running});
        if !announced {
            self.event(id, "session.info", info(true));
        }
        while let Some(prompt) = next {
            self.store(&stored_id, "user", &json!(prompt));
            let complete = Turn::run(self, id, prompt);
            self.store(&stored_id, "assistant", &complete["text"]);

            // One lock covers these, so a prompt sent on seeing `message.complete` finds the session idle.
            let mut state = lock(&self.state);
            state.event(id, "message.complete", complete);
            state.event(id, "session.info", info(false));
            let session = state.session(id);
            next = session.queued.take();
            session.running = next.is_some();
            session.interrupted = false;
        }
    }

    fn store(&self, stored_id: &str, role: &str, text: &Value) {
        let conversations = &mut self.host.state().conversations;
        let found = conversations.extract_if(.., |conversation| conversation.id == stored_id).next();
        let mut conversation = found.unwrap_or_else(|| Conversation {
            id: stored_id.to_owned(),
            started_at: epoch_seconds(),
            messages: Vec::new(),
        });
        conversation.messages.push(json!({"role": role, "text": text}));
        conversations.push(conversation);
    }
}

impl State {
    fn open(&mut self, stored_id: &str) -> String {
        let id = format!("{:08x}", Uuid::new_v4().as_fields().0);
        self.sessions.insert(id.clone(), Session { stored_id: stored_id.to_owned(), ..Session::default() });
        id
    }

    fn session(&mut self, id: &str) -> &mut Session {
        self.sessions.get_mut(id).expect("a live session lasts as long as its gateway")
    }

    fn event(&mut self, session_id: &str, kind: &str, payload: Value) {
        let mut params = json!({"type": kind, "session_id": session_id});
        if !payload.is_null() {
            params["payload"] = payload;
        }
        self.notify(params);
    }

    fn notify(&mut self, params: Value) {
        let mut line = json!({"jsonrpc": "2.0", "method": "event"});
        line["params"] = params;
        self.write("tui.rpc.event", &line);
    }

    fn write(&mut self, kind: &str, line: &Value) {
        self.outbox.take_if(|_| dumps_utf8(line).len() > MAX_LINE);
        if let Some(outbox) = &self.outbox {
            outbox.envelope("tui", kind, None, line);
        }
    }
}

impl Session {
    fn interrupt(&mut self) {
        self.interrupted = true;
        self.queued = None;
    }
}

fn lazy_info() -> Value {
    json!({"model": MODEL, "tools": {}, "skills": {}, "cwd": "/", "branch": "", "lazy": true, "profile_name": "default"})
}
