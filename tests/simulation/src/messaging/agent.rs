//! An agent with the habits of `hermes acp`. It reads and writes plain JSON, and shares no code with the client.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Script;
use super::checks::Checks;
use crate::Ms;

/// What outlives its process.
#[derive(Default)]
pub(super) struct Memory {
    pub(super) sessions: BTreeSet<String>,
    made: u64,
}

/// One process.
#[derive(Default)]
pub(super) struct Agent {
    turns: BTreeMap<String, Turn>,
    /// The sessions in which a turn has failed.
    wedged: BTreeSet<String>,
    output: String,
}

struct Turn {
    request: Value,
    script: Script,
    said: String,
    /// When it ends by itself.
    due: Option<Ms>,
    /// The request for permission that it waits for.
    ask: Option<u64>,
}

impl Agent {
    pub(super) fn read(&mut self, now: Ms, bytes: &[u8], memory: &mut Memory, checks: &mut Checks) {
        for line in bytes.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
            let message: Value = serde_json::from_slice(line).expect("the client writes JSON");
            let (id, session) = (&message["id"], message["params"]["sessionId"].as_str().unwrap_or_default());
            match message["method"].as_str() {
                Some("initialize") => self.respond(id, json!({
                    "protocolVersion": 1, "agentInfo": {"name": "hermes-agent"}, "agentCapabilities": {"loadSession": true},
                })),
                Some("session/new") => {
                    memory.made += 1;
                    memory.sessions.insert(format!("session{}", memory.made));
                    self.respond(id, json!({"sessionId": format!("session{}", memory.made)}));
                }
                Some("session/load") if memory.sessions.contains(session) => {
                    self.say(session, "agent_message_chunk", "HISTORY");
                    self.respond(id, json!({"modes": {}}));
                }
                Some("session/load") => self.respond(id, json!({})),
                Some("session/prompt") => {
                    require!(!self.turns.contains_key(session), "a session has one prompt in flight");
                    require!(!self.wedged.contains(session), "no prompt goes to a session that is left busy");
                    require!(self.turns.len() < 4, "at most four turns run at once");
                    checks.saw_turns(self.turns.len() + 1);
                    let text = message["params"]["prompt"][0]["text"].as_str().unwrap_or_default();
                    let (script, said) = checks.prompted(session, text, &memory.sessions);
                    self.begin(now, session, Turn { request: id.clone(), script, said, due: None, ask: None }, checks);
                }
                Some("session/cancel") => {
                    if self.turns.get(session).is_some_and(|turn| turn.script != Script::Stuck) {
                        self.end(session, "cancelled");
                    }
                }
                Some(other) => require!(false, "the client calls only what an agent has", "{other}"),
                None => {
                    checks.answered(id.as_u64().unwrap_or_default(), &message["result"]["outcome"]);
                    let waiting = self.turns.values_mut().find(|turn| turn.ask == id.as_u64());
                    waiting.into_iter().for_each(|turn| turn.due = Some(now + 20));
                }
            }
        }
    }

    pub(super) fn due(&self, now: Ms) -> Option<Ms> {
        let output = (!self.output.is_empty()).then_some(now);
        self.turns.values().filter_map(|turn| turn.due).chain(output).min()
    }

    /// What it has written by `now`.
    pub(super) fn work(&mut self, now: Ms) -> String {
        let due = self.turns.iter().filter(|(_, turn)| turn.due.is_some_and(|due| due <= now));
        for (session, script, said) in
            due.map(|(id, it)| (id.clone(), it.script, it.said.clone())).collect::<Vec<_>>()
        {
            match script {
                Script::Silent => {}
                Script::Long => {
                    self.say(&session, "agent_message_chunk", &format!("{said} {}", "é".repeat(4_500)))
                }
                _ => self.say(&session, "agent_message_chunk", &said),
            }
            self.end(&session, "end_turn");
        }
        std::mem::take(&mut self.output)
    }

    fn begin(&mut self, now: Ms, session: &str, mut turn: Turn, checks: &mut Checks) {
        self.say(session, "agent_thought_chunk", "REASONING");
        turn.due = Some(
            now + match turn.script {
                Script::Slow | Script::Edit => 5_000,
                Script::Hang | Script::Stuck => 60_000,
                _ => 150,
            },
        );
        if turn.script == Script::Edit {
            let diff = json!([{"type": "diff", "path": "/a", "oldText": "old\n", "newText": "new\n"}]);
            self.update(
                session,
                json!({"sessionUpdate": "tool_call", "toolCallId": "tc", "title": "edit", "content": diff}),
            );
            let step = json!({"content": "edit", "priority": "medium", "status": "in_progress"});
            self.update(session, json!({"sessionUpdate": "plan", "entries": [step]}));
        } else if turn.script == Script::Ask {
            let number = checks.asked();
            (turn.due, turn.ask) = (None, Some(number));
            let option = |id: &str, kind: &str| json!({"optionId": id, "name": id, "kind": kind});
            self.write(&json!({"id": number, "method": "session/request_permission", "params": {
                "sessionId": session,
                "toolCall": {"toolCallId": "perm", "title": number.to_string(), "rawInput": {"command": "deploy"}},
                "options": [option("always", "allow_always"), option("once", "allow_once"), option("deny", "reject_once")],
            }}));
        }
        self.turns.insert(session.into(), turn);
    }

    fn end(&mut self, session: &str, reason: &str) {
        let Turn { request, script, .. } = self.turns.remove(session).expect("it has a turn");
        if script == Script::Fail || script == Script::Edit && reason == "cancelled" {
            self.wedged.insert(session.into());
            return self.write(&json!({"id": request, "error": {"code": -32603, "message": "broken"}}));
        }
        self.respond(&request, json!({"stopReason": reason}));
    }

    fn say(&mut self, session: &str, kind: &str, text: &str) {
        self.update(session, json!({"sessionUpdate": kind, "content": {"type": "text", "text": text}}));
    }

    fn update(&mut self, session: &str, update: Value) {
        self.write(&json!({"method": "session/update", "params": {"sessionId": session, "update": update}}));
    }

    fn respond(&mut self, id: &Value, result: Value) {
        self.write(&json!({"id": id, "result": result}));
    }

    fn write(&mut self, message: &Value) {
        self.output += &format!("{message}\n");
    }
}
