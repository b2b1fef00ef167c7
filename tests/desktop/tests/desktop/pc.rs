//! A scratch home that is paired with a loopback relay, and its daemon.

use std::cell::Cell;
use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use hermes_relay_loopback::Relay;
use serde_json::{Value, json};
use tempfile::TempDir;

/// How long anything may take. Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(180);

/// A child that ends with the test.
pub(crate) struct Started(pub(crate) Child);

impl Drop for Started {
    fn drop(&mut self) {
        // Given the chance, a display or a bus removes its socket, and a daemon closes its drivers.
        let asked = hermes_relay_os::process::terminate(self.0.id());
        if !asked
            .and_then(|()| hermes_relay_os::process::wait_for_exit(self.0.id(), PATIENCE / 9))
            .unwrap_or(false)
        {
            _ = self.0.kill();
        }
        _ = self.0.wait();
    }
}

pub(crate) struct Pc {
    daemon: Option<Started>,
    pub(crate) relay: Relay,
    /// The control session of later calls.
    pub(crate) session: Cell<Option<&'static str>>,
    variables: Vec<(&'static str, String)>,
    sent: Cell<u32>,
    home: TempDir,
}

impl Pc {
    /// Paired, with Ask Every Time. Its programs find a desktop only through `variables`.
    pub(crate) fn new(variables: Vec<(&'static str, String)>) -> Self {
        // On the disk of the stand-in driver, which is linked into it.
        let home = tempfile::tempdir_in(window_program().parent().unwrap()).unwrap();
        let (session, sent) = (Cell::new(Some("first")), Cell::new(0));
        let pc = Self { daemon: None, relay: Relay::start().unwrap(), session, variables, sent, home };
        pc.run(&["pair", &pc.relay.new_code(), "--remote", &pc.relay.url()]);
        pc
    }

    /// With computer use enabled, and a daemon.
    pub(crate) fn serving(variables: Vec<(&'static str, String)>) -> Self {
        let mut pc = Self::new(variables);
        pc.run(&["computer-use", "enable", "--yes"]);
        pc.start_daemon(&[]);
        pc
    }

    pub(crate) fn start_daemon(&mut self, flags: &[&str]) {
        self.daemon = None;
        wait_for("no desktop", || self.relay.desktops().is_empty().then_some(()));
        let mut command = self.command(&["daemon", "run", "--log-to-file"]);
        self.daemon =
            Some(Started(command.args(flags).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()));
        wait_for("the daemon", || self.relay.desktops().first()?["advertised_tools"].as_array().map(drop));
    }

    pub(crate) fn home(&self) -> &Path {
        self.home.path()
    }

    pub(crate) fn state(&self, name: &str) -> PathBuf {
        self.home().join(".hermes").join(name)
    }

    pub(crate) fn attempt(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Runs a command that must succeed, and gives its JSON.
    #[track_caller]
    pub(crate) fn run(&self, arguments: &[&str]) -> Value {
        let output = self.command(arguments).arg("--json").output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Sends a call of `desktop_computer_<tool>`, and gives its id. `tamper` may change the relay's binding.
    pub(crate) fn send(&self, tool: &str, args: Value, tamper: impl FnOnce(&mut Value)) -> String {
        let id = self.next_id();
        let mut binding = json!(self.session.get().map(|session| json!({
            "version": 1, "id": session, "request_id": id, "requester_device_id": session,
            "target_device_id": self.device(), "run_id": "run",
        })));
        tamper(&mut binding);
        let tool = format!("desktop_computer_{tool}");
        self.say(
            "desktop.command",
            json!({ "request_id": id, "tool": tool, "args": args, "control_session": binding }),
        );
        id
    }

    /// Sends a call of `desktop_<tool>`, which belongs to no control session, and gives its id.
    pub(crate) fn order(&self, tool: &str, args: Value) -> String {
        let id = self.next_id();
        self.say(
            "desktop.command",
            json!({ "request_id": id, "tool": format!("desktop_{tool}"), "args": args }),
        );
        id
    }

    fn next_id(&self) -> String {
        format!("call-{}", self.sent.replace(self.sent.get() + 1))
    }

    pub(crate) fn say(&self, kind: &str, payload: Value) {
        self.relay.send_text(&json!({ "channel": "desktop", "type": kind, "payload": payload }).to_string());
    }

    pub(crate) fn device(&self) -> String {
        fs::read_to_string(self.state("desktop-device-id")).unwrap().trim().into()
    }

    /// The result of a call, or `{"error": …}` if it failed.
    #[track_caller]
    pub(crate) fn reply(&self, id: &str) -> Value {
        let mut reply =
            wait_for(id, || self.relay.responses().into_iter().find(|reply| reply["request_id"] == id));
        if reply["ok"] == true { reply["result"].take() } else { json!({ "error": reply["error"] }) }
    }

    #[track_caller]
    pub(crate) fn call(&self, tool: &str, args: Value) -> Value {
        self.reply(&self.send(tool, args, |_| {}))
    }

    /// The result of a call that must succeed.
    #[track_caller]
    pub(crate) fn done(&self, tool: &str, args: Value) -> Value {
        let result = self.call(tool, args);
        assert_eq!(result["ok"], true, "{result}");
        result
    }

    /// The code of a call that must be refused.
    #[track_caller]
    pub(crate) fn refused(&self, tool: &str, args: Value) -> String {
        let result = self.call(tool, args);
        result["code"].as_str().unwrap_or_else(|| panic!("{result}")).into()
    }

    /// The agent asks for a grant, and the user approves it.
    #[track_caller]
    pub(crate) fn grant(&self, terms: Value) -> Value {
        let call = self.send("grant_request", terms, |_| {});
        self.run(&["grants", "approve", self.request()["id"].as_str().unwrap()]);
        let result = self.reply(&call);
        assert_eq!(result["grant"]["active"], true, "{result}");
        result
    }

    #[track_caller]
    pub(crate) fn request(&self) -> Value {
        wait_for("a request", || self.run(&["grants"]).get(0).cloned())
    }

    /// The audit log's text, once it holds every call so far.
    pub(crate) fn audit(&self) -> String {
        let last = format!("\"call-{}\"", self.sent.get() - 1);
        wait_for("the log", || {
            fs::read_to_string(self.state("desktop-audit.jsonl")).ok().filter(|log| log.contains(&last))
        })
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(window_program().with_file_name(format!("hermes-relay{EXE_SUFFIX}")));
        let is_foreign = |name: &str| {
            ["HERMES", "DISPLAY", "WAYLAND", "DBUS", "XDG"].iter().any(|it| name.starts_with(it))
        };
        // Wine finds its own display by that variable.
        for (name, _) in
            std::env::vars().filter(|(name, _)| is_foreign(name) && !(cfg!(windows) && name == "DISPLAY"))
        {
            command.env_remove(name);
        }
        command
            .env("HOME", self.home())
            .env("USERPROFILE", self.home())
            .env("HERMES_RELAY_WARM_GATEWAY", "0");
        // An unoptimised build on a busy machine can take a minute to encode a screen.
        command.env("HERMES_RELAY_TOOL_WAIT_MS", "170000");
        command.envs(self.variables.clone()).current_dir(self.home()).stdin(Stdio::null()).args(arguments);
        command
    }
}

pub(crate) fn window_program() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_test-window"))
}

#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        let is_late = started.elapsed() > PATIENCE;
        match probe() {
            Some(found) => return found,
            None if is_late => panic!("gave up waiting for {what}"),
            None => thread::sleep(Duration::from_millis(15)),
        }
    }
}

/// Starts a server, and reads the line in which it says where it is.
#[cfg(target_os = "linux")]
pub(crate) fn announce(command: &mut Command) -> (Started, String) {
    use std::io::BufRead;
    let mut server = Started(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let line = std::io::BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    (server, line)
}
