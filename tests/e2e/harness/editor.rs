//! An editor that speaks the Agent Client Protocol to the binary.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

use super::{PATIENCE, wait_for};

/// The agent is killed when this is dropped.
pub(crate) struct Editor {
    child: Child,
    lines: Receiver<(Instant, String)>,
    /// What has been read and not yet waited for.
    unclaimed: Vec<(Instant, Value)>,
    requests: u64,
}

impl Editor {
    /// Starts the agent and initializes it.
    pub(crate) fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|it| sender.send((Instant::now(), it)))
        });
        let mut editor = Self { child, lines, unclaimed: Vec::new(), requests: 0 };
        assert_eq!(
            editor.call("initialize", json!({ "protocolVersion": 1 }))["result"]["protocolVersion"],
            1
        );
        editor
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Opens a session, and gives its id.
    #[track_caller]
    pub(crate) fn open(&mut self, project: &Path) -> String {
        let opened = self.call("session/new", json!({ "cwd": project, "mcpServers": [] }));
        opened["result"]["sessionId"].as_str().unwrap_or_else(|| panic!("{opened}")).into()
    }

    /// Starts a turn, and gives the request's id.
    pub(crate) fn prompt(&mut self, session: &str, words: &str) -> u64 {
        self.request(
            "session/prompt",
            json!({ "sessionId": session, "prompt": [{ "type": "text", "text": words }] }),
        )
    }

    /// Waits for a turn to end well, and gives its session's reply.
    #[track_caller]
    pub(crate) fn reply(&mut self, session: &str, prompt: u64) -> String {
        let response = self.response(prompt);
        assert_eq!(response["result"]["stopReason"], "end_turn", "{response}");
        let chunks = self.updates(session, "agent_message_chunk");
        chunks.iter().map(|chunk| chunk["content"]["text"].as_str().unwrap()).collect()
    }

    /// Takes a whole turn.
    #[track_caller]
    pub(crate) fn turn(&mut self, session: &str, words: &str) -> String {
        let prompt = self.prompt(session, words);
        self.reply(session, prompt)
    }

    /// Takes the updates of this kind that have been read so far.
    pub(crate) fn updates(&mut self, session: &str, kind: &str) -> Vec<Value> {
        let is_one = |it: &Value| {
            it["params"]["sessionId"] == session && it["params"]["update"]["sessionUpdate"] == kind
        };
        self.unclaimed
            .extract_if(.., |(_, it)| is_one(it))
            .map(|(_, mut it)| it["params"]["update"].take())
            .collect()
    }

    /// Waits for a piece of a reply, and gives it with the moment that it was read.
    #[track_caller]
    pub(crate) fn piece(&mut self) -> (Instant, String) {
        let (at, piece) =
            self.await_message(|it| it["params"]["update"]["sessionUpdate"] == "agent_message_chunk");
        (at, piece["params"]["update"]["content"]["text"].as_str().unwrap().into())
    }

    /// Waits for a request or a notification of the agent's.
    #[track_caller]
    pub(crate) fn expect(&mut self, method: &str) -> Value {
        self.await_message(|it| it["method"] == method).1
    }

    /// Waits for a permission request, chooses an option, and gives the call that it was about.
    #[track_caller]
    pub(crate) fn choose(&mut self, option: &str) -> Value {
        let mut request = self.expect("session/request_permission");
        let outcome = json!({ "outcome": "selected", "optionId": option });
        self.send(json!({ "id": request["id"], "result": { "outcome": outcome } }));
        request["params"]["toolCall"].take()
    }

    #[track_caller]
    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        self.response(id)
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": params }));
        self.requests
    }

    #[track_caller]
    pub(crate) fn response(&mut self, id: u64) -> Value {
        self.await_message(|it| it["id"] == id && it["method"].is_null()).1
    }

    pub(crate) fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// Closes the agent's input, and gives its exit status.
    #[track_caller]
    pub(crate) fn leave(&mut self) -> Option<i32> {
        self.child.stdin = None;
        wait_for("the agent to exit", || self.child.try_wait().unwrap()).code()
    }

    #[track_caller]
    fn await_message(&mut self, is_it: impl Fn(&Value) -> bool) -> (Instant, Value) {
        let mut found = self.unclaimed.iter().position(|(_, it)| is_it(it));
        while found.is_none() {
            let Ok((at, line)) = self.lines.recv_timeout(PATIENCE) else {
                panic!("no more came after {:#?}", self.unclaimed)
            };
            let message = serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error} in {line:?}"));
            found = is_it(&message).then_some(self.unclaimed.len());
            self.unclaimed.push((at, message));
        }
        self.unclaimed.remove(found.unwrap())
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
