//! One running driver, spoken to in JSON-RPC on its standard streams.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdout, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use hermes_relay_core::computer::driver::{self, CURSOR_TOOL, MESSAGE};
use hermes_relay_core::tools::ToolError;
use hermes_relay_os::process;
use serde_json::{Value, json};

use super::program::{self, Check, Running};
use super::{PATIENCE, Ready};
use crate::computer::GLANCE;

/// How long it gets to exit by itself.
const FAREWELL: Duration = Duration::from_secs(1);

/// Dropping it ends the driver.
pub(in crate::computer) struct Session {
    child: Running,
    /// A thread does the writing, as a driver that hangs reads nothing. `None` once it has failed.
    requests: Option<Sender<String>>,
    replies: Receiver<Value>,
    sent: u64,
    run: u64,
    name: Option<String>,
}

impl Session {
    /// Starts a driver, and in it the session called `name`.
    pub(in crate::computer) fn start(
        ready: &Ready,
        name: &str,
        cursor: bool,
        check: Check<'_>,
    ) -> Result<Self, ToolError> {
        let mut session = Self::open(ready, check)?;
        session.call("start_session", json!({ "session": name, "capture_scope": "window" }), check)?;
        session.name = Some(name.into());
        if ready.has_cursor {
            session.call(CURSOR_TOOL, json!({ "session": name, "enabled": cursor }), check)?;
        }
        Ok(session)
    }

    pub(super) fn open(ready: &Ready, check: Check<'_>) -> Result<Self, ToolError> {
        let mut session =
            Self::spawn(ready).map_err(|error| ToolError(format!("cannot start the CUA driver: {error}")))?;
        if !driver::greets_as(&session.request("initialize", driver::greeting(), check)?, ready.version) {
            return Err(ToolError::new(
                "the CUA driver speaks another protocol, or is not the version that it claimed",
            ));
        }
        session.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        Ok(session)
    }

    /// Tells this start of the driver from every other.
    pub(in crate::computer) fn run(&self) -> u64 {
        self.run
    }

    pub(in crate::computer) fn is_broken(&self) -> bool {
        self.requests.is_none()
    }

    pub(in crate::computer) fn call(
        &mut self,
        tool: &str,
        arguments: Value,
        check: Check<'_>,
    ) -> Result<Value, ToolError> {
        let reply = self.request("tools/call", json!({ "name": tool, "arguments": arguments }), check)?;
        driver::content(reply).ok_or_else(|| ToolError(format!("CUA Driver {tool} rejected the action")))
    }

    fn spawn(ready: &Ready) -> io::Result<Self> {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        let mut command = program::command(&ready.path);
        let mut child =
            Running(command.args(&ready.arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let (mut input, output) = child.0.stdin.take().zip(child.0.stdout.take()).expect("both are piped");
        let ((requests, unsent), (heard, replies)) = (mpsc::channel::<String>(), mpsc::sync_channel(0));
        let write = move || unsent.iter().try_for_each(|line| input.write_all(line.as_bytes()));
        thread::Builder::new().name("driver-input".into()).spawn(write)?;
        thread::Builder::new().name("driver-output".into()).spawn(move || listen(output, &heard))?;
        Ok(Self {
            child,
            requests: Some(requests),
            replies,
            sent: 0,
            run: RUNS.fetch_add(1, Ordering::Relaxed),
            name: None,
        })
    }

    /// A request that is given up on may still be acted on, so the driver is then done for.
    fn request(&mut self, method: &str, params: Value, check: Check<'_>) -> Result<Value, ToolError> {
        check()?;
        self.ask(method, params);
        let started = Instant::now();
        let failure = loop {
            match (self.replies.recv_timeout(GLANCE), check()) {
                (Ok(mut reply), _) if reply["id"] == self.sent && reply["method"].is_null() => {
                    return Ok(reply["result"].take());
                }
                (_, Err(aborted)) => break aborted,
                (Err(RecvTimeoutError::Disconnected), _) => {
                    break ToolError::new(
                        "the CUA driver has crashed, or sent too long a message; take a new snapshot",
                    );
                }
                _ if started.elapsed() > PATIENCE => {
                    break ToolError::new(
                        "the CUA driver did not answer in time, and was ended; take a new snapshot",
                    );
                }
                _ => {}
            }
        };
        self.requests = None;
        Err(failure)
    }

    fn ask(&mut self, method: &str, params: Value) {
        self.sent += 1;
        self.send(&json!({ "jsonrpc": "2.0", "id": self.sent, "method": method, "params": params }));
    }

    fn send(&self, message: &Value) {
        self.requests.iter().for_each(|requests| _ = requests.send(format!("{message}\n")));
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(name) = self.name.take() {
            self.ask("tools/call", json!({ "name": "end_session", "arguments": { "session": name } }));
        }
        if self.requests.take().is_some() {
            _ = process::wait_for_exit(self.child.0.id(), FAREWELL);
        }
    }
}

/// Passes on each line that is a JSON object, until the end or one that is too long.
fn listen(output: ChildStdout, heard: &SyncSender<Value>) {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while (&mut output).take(MESSAGE as u64 + 1).read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n")
    {
        if serde_json::from_slice(&line)
            .ok()
            .filter(Value::is_object)
            .is_some_and(|message| heard.send(message).is_err())
        {
            return;
        }
        line.clear();
    }
}
