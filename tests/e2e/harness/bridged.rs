//! A PC beside a loopback messenger, with a `hermes` whose every word is the test's.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Instant;

use hermes_relay_loopback::messenger::{OWNER, Sent, Server};
use serde_json::{Value, json};

use super::{PATIENCE, Pc, Process};

/// The owner's direct conversation.
pub(crate) const HOME: &str = "cnv_home";

/// It only holds its pipes open, and a [`Puppet`] takes them over through `/proc`.
const PUPPET: &str = r#"[ "$2" = --check ] && exit
echo "$*" > arguments; env > variables; echo $$ > agent.pid; exec sleep 1000"#;

pub(crate) struct Bridged {
    pub(crate) pc: Pc,
    pub(crate) server: Server,
}

/// The agent's end of ACP.
pub(crate) struct Puppet {
    pub(crate) pid: u32,
    heard: Receiver<(Value, Instant)>,
    output: File,
}

impl Bridged {
    /// The owner claims each code at once.
    pub(crate) fn new(mut pc: Pc) -> Self {
        let server = Server::start().unwrap();
        server.with(|service| service.is_claimed = true);
        pc.set("RELAY_API_ORIGIN", server.origin()).install("hermes", PUPPET);
        Self { pc, server }
    }

    #[track_caller]
    pub(crate) fn paired(pc: Pc) -> Self {
        let bridged = Self::new(pc);
        bridged.pc.run(&["bridge", "pair"]).success();
        bridged
    }

    /// A bridge that is listening, and its agent.
    #[track_caller]
    pub(crate) fn start(&self) -> (Process, Puppet) {
        let bridge = self.pc.spawn(&["bridge", "start"]);
        let agent = self.agent();
        bridge.expect("Listening");
        (bridge, agent)
    }

    /// Waits for the next process of the agent, and answers its greeting.
    #[track_caller]
    pub(crate) fn agent(&self) -> Puppet {
        let pid = self.pc.wait_for_line("agent.pid").parse().unwrap();
        // By then it has stopped redirecting its output.
        super::wait_until("the agent", || fs::read(format!("/proc/{pid}/comm")).unwrap() == b"sleep\n");
        fs::remove_file(self.pc.project.join("agent.pid")).unwrap();
        let (input, (hear, heard)) = (File::open(format!("/proc/{pid}/fd/0")).unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut lines = BufReader::new(input).lines().map_while(Result::ok);
            lines.try_for_each(|line| hear.send((serde_json::from_str(&line).unwrap(), Instant::now())))
        });
        let agent = Puppet {
            pid,
            heard,
            output: File::options().write(true).open(format!("/proc/{pid}/fd/1")).unwrap(),
        };
        agent.respond(
            &agent.expect("initialize"),
            json!({
                "protocolVersion": 1,
                "agentInfo": {"name": "hermes-agent", "version": "0.19.0"},
                "agentCapabilities": {"loadSession": true},
            }),
        );
        agent
    }

    /// The owner writes at home.
    pub(crate) fn write(&self, text: &str) {
        self.server.with(|service| service.write(OWNER, HOME, text));
    }

    /// Waits for a send that holds `text`, and gives the latest.
    #[track_caller]
    pub(crate) fn posted(&self, text: &str) -> Sent {
        let found =
            self.server.wait(PATIENCE, |it| it.sent.iter().rfind(|sent| sent.text().contains(text)).cloned());
        let (sent, breaches) = self
            .server
            .with(|service| (found.is_none().then(|| service.sent.clone()), service.breaches.clone()));
        assert_eq!(breaches, [""; 0]);
        found.unwrap_or_else(|| panic!("no {text:?} in {sent:#?}"))
    }
}

impl Puppet {
    /// The client's next message, and when it came.
    #[track_caller]
    pub(crate) fn next(&self) -> (Value, Instant) {
        self.heard.recv_timeout(PATIENCE).unwrap()
    }

    #[track_caller]
    pub(crate) fn expect(&self, method: &str) -> Value {
        let (message, _) = self.next();
        assert_eq!(message["method"], method, "{message}");
        message
    }

    /// Opens the session `s1`, and gives its first prompt.
    #[track_caller]
    pub(crate) fn first_prompt(&self) -> Value {
        self.respond(&self.expect("session/new"), json!({"sessionId": "s1"}));
        self.expect("session/prompt")
    }

    /// Ends the turn of `prompt` with this answer.
    pub(crate) fn answer(&self, prompt: &Value, text: &str) {
        let end = json!({"jsonrpc": "2.0", "id": prompt["id"], "result": {"stopReason": "end_turn"}});
        self.send(&format!("{}{end}\n", Self::chunk(prompt, text)));
    }

    /// A line with a piece of the answer to `prompt`.
    pub(crate) fn chunk(prompt: &Value, text: &str) -> String {
        let update =
            json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}});
        let params = json!({"sessionId": prompt["params"]["sessionId"], "update": update});
        format!("{}\n", json!({"jsonrpc": "2.0", "method": "session/update", "params": params}))
    }

    /// Asks to run `command`, with the options `yes` and `no`.
    pub(crate) fn ask(&self, prompt: &Value, command: &str) {
        let params = json!({
            "sessionId": prompt["params"]["sessionId"],
            "toolCall": {"toolCallId": "perm", "title": "terminal", "rawInput": {"command": command}},
            "options": [
                {"optionId": "yes", "name": "Allow", "kind": "allow_once"},
                {"optionId": "no", "name": "Deny", "kind": "reject_once"},
            ],
        });
        self.send(&format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": 0, "method": "session/request_permission", "params": params})
        ));
    }

    pub(crate) fn respond(&self, request: &Value, result: Value) {
        self.send(&format!("{}\n", json!({"jsonrpc": "2.0", "id": request["id"], "result": result})));
    }

    pub(crate) fn send(&self, lines: &str) {
        (&self.output).write_all(lines.as_bytes()).unwrap();
    }
}
