//! The agent's side of a turn, and the default script.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use uuid::Uuid;

use crate::gateway::{Approval, Gateway, MODEL};
use crate::host::Host;
use crate::plugin;
use crate::python_json::dumps;

/// One prompt being answered. When the agent returns, the turn ends with `message.complete`.
///
/// Each turn runs on a thread of its own, so the agent may block.
pub struct Turn<'a> {
    gateway: &'a Gateway,
    session_id: &'a str,
    prompt: String,
    /// What was said since the last tool call, which is all that `message.complete` repeats.
    said: String,
    calls: u32,
    failure: Option<String>,
}

/// The default agent. The prompt `CALL name {json}` makes it call that tool and quote the reply
/// after `Tool said: `; `SAY n` streams `word0 word1 …`; `FAIL` fails as a model provider would.
/// Anything else is echoed after `You said: `.
///
/// Like the real agent, it fills in the default arguments of `desktop_read_file`, `write_file`,
/// `patch`, `search_files` and `terminal`, and refuses any that the real one does not know.
pub fn scripted_agent(turn: &mut Turn) {
    let prompt = turn.prompt().to_owned();
    let reply = if let Some((tool, args)) = parse_call(&prompt) {
        format!("Tool said: {}", clip(&dumps(&turn.use_tool(tool, args, plugin::invoke)), 2000))
    } else if let Some(count) = parse_say(&prompt) {
        (0..count).map(|n| format!("word{n}")).collect::<Vec<_>>().join(" ")
    } else if prompt.contains("FAIL") {
        return turn.fail("HTTP 400: scripted failure");
    } else {
        format!("You said: {}", clip(&prompt, 2000))
    };
    let mut start = 0;
    for end in reply.match_indices(' ').map(|(at, _)| at).chain([reply.len()]) {
        if turn.interrupted() {
            return;
        }
        turn.say(&reply[start..end]);
        start = end;
    }
}

impl<'a> Turn<'a> {
    /// What the user asked.
    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    /// Streams `text` as one `message.delta`. After a tool call it starts a new paragraph.
    pub fn say(&mut self, text: &str) {
        let gap = if self.calls > 0 && self.said.is_empty() { "\n\n" } else { "" };
        self.event("message.delta", json!({"text": format!("{gap}{text}")}));
        self.said.push_str(text);
    }

    /// Streams each piece as a `message.delta`, all in one write, and gives the moment that it began.
    ///
    /// This outruns any client. `message.complete` does not repeat the pieces, so they may be of any length together.
    pub fn pour<'t>(&mut self, pieces: impl IntoIterator<Item = &'t str>) -> Instant {
        self.gateway.burst(
            self.session_id,
            "message.delta",
            pieces.into_iter().map(|text| json!({"text": text})),
        )
    }

    /// Calls a tool on the desktop, between `tool.start` and `tool.complete`.
    ///
    /// Gives what [`Relay::call`](crate::Relay::call) does, with an error as `{"ok": false, "error": …}`.
    pub fn call(&mut self, tool: &str, args: Value) -> Value {
        self.use_tool(tool, args, plugin::forward)
    }

    /// Sends `approval.request` for a command on the server, and gives the user's choice.
    /// That is `deny` after an interrupt or a timeout.
    pub fn ask_approval(&mut self, command: &str, description: &str) -> String {
        let request = json!({
            "command": command,
            "pattern_key": description,
            "pattern_keys": [description],
            "description": description,
            "allow_permanent": true,
            "choices": ["once", "session", "always", "deny"],
        });
        self.ask("approval", request).unwrap_or_else(|| "deny".to_owned())
    }

    /// Sends the request of this `kind`, such as `clarify`, `sudo` or `secret`, and gives the user's answer.
    /// There is none after an interrupt or a timeout.
    pub fn ask(&mut self, kind: &str, mut request: Value) -> Option<String> {
        let Self { gateway, session_id, .. } = *self;
        gateway.with_session(session_id, |session| session.approval = Approval::Open);
        if kind != "approval" {
            request["request_id"] = session_id.into();
        }
        self.event(&format!("{kind}.request"), request);
        let timeout = gateway.host.timings.approval;
        gateway.wait_until(session_id, timeout, |session| {
            session.interrupted || session.approval != Approval::Open
        });
        match gateway.with_session(session_id, |session| std::mem::take(&mut session.approval)) {
            Approval::Answered(answer) => Some(answer),
            Approval::Idle | Approval::Open => None,
        }
    }

    /// Sends any gateway event for this session. A null payload is left out.
    pub fn event(&mut self, kind: &str, payload: Value) {
        self.gateway.event(self.session_id, kind, payload);
    }

    /// Makes the turn end with `status: "error"` and this text.
    pub fn fail(&mut self, text: &str) {
        self.failure = Some(text.to_owned());
    }

    /// Whether the user has interrupted the turn, or its socket has gone.
    pub fn interrupted(&self) -> bool {
        self.gateway.with_session(self.session_id, |session| session.interrupted)
    }

    /// Waits this long, or until the turn is interrupted.
    pub fn pause(&self, duration: Duration) {
        self.gateway.wait_until(self.session_id, duration, |session| session.interrupted);
    }

    /// Runs the agent, and gives the payload of `message.complete`.
    pub(crate) fn run(gateway: &'a Gateway, session_id: &'a str, prompt: String) -> Value {
        let mut turn = Self { gateway, session_id, prompt, said: String::new(), calls: 0, failure: None };
        turn.event("message.start", Value::Null);
        turn.start_thinking();
        // A failed assertion in a test's agent should fail the turn, not leave the client waiting.
        if catch_unwind(AssertUnwindSafe(|| (gateway.host.agent)(&mut turn))).is_err() {
            turn.fail("the scripted agent panicked");
        }
        let (status, text) = if let Some(failure) = turn.failure.take() {
            turn.event("status.update", json!({"kind": "lifecycle", "text": format!("❌ {failure}")}));
            ("error", failure)
        } else if turn.interrupted() {
            turn.event("thinking.delta", json!({"text": ""}));
            ("interrupted", turn.said)
        } else {
            turn.stop_thinking();
            ("complete", turn.said)
        };
        let usage = json!({"model": MODEL, "input": 0, "output": 0, "total": 0, "calls": turn.calls + 1});
        json!({"text": text.trim(), "usage": usage, "status": status})
    }

    fn use_tool(&mut self, tool: &str, args: Value, send: fn(&Host, &str, &Value) -> Value) -> Value {
        self.event("tool.generating", json!({"name": tool}));
        self.stop_thinking();
        if !self.said.is_empty() {
            let said = std::mem::take(&mut self.said);
            self.event("message.interim", json!({"text": said.trim(), "already_streamed": true}));
        }
        let tool_id = format!("call_{:08x}", Uuid::new_v4().as_fields().0);
        let context = ["command", "pattern", "path"].iter().find_map(|key| args[key].as_str()).unwrap_or("");
        self.event("tool.start", json!({"tool_id": tool_id, "name": tool, "context": clip(context, 80)}));

        let started = Instant::now();
        let result = send(&self.gateway.host, tool, &args);
        let duration_s = started.elapsed().as_secs_f64();
        self.event(
            "tool.complete",
            json!({"tool_id": tool_id, "name": tool, "args": args, "duration_s": duration_s, "result": result}),
        );
        self.calls += 1;
        self.start_thinking();
        result
    }

    fn start_thinking(&mut self) {
        self.event("thinking.delta", json!({"text": "(•_•) thinking..."}));
        self.event("thinking.delta", json!({"text": ""}));
    }

    /// The real agent repeats the start of its reply as reasoning, which a client must not print again.
    fn stop_thinking(&mut self) {
        self.event("thinking.delta", json!({"text": ""}));
        if !self.said.is_empty() {
            self.event("reasoning.available", json!({"text": clip(self.said.trim(), 500)}));
        }
    }
}

fn parse_call(prompt: &str) -> Option<(&str, Value)> {
    prompt.match_indices("CALL ").find_map(|(at, word)| {
        let (tool, rest) = prompt[at + word.len()..].split_once(' ')?;
        Some((tool, Value::Object(serde_json::from_str(&rest[..=rest.rfind('}')?]).ok()?)))
    })
}

fn parse_say(prompt: &str) -> Option<u32> {
    prompt
        .split("SAY ")
        .skip(1)
        .find_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}

fn clip(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}
