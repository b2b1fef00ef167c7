//! A machine with a client on it, and the relay that it is paired with.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use hermes_relay_app::App;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::policy::Rulebook;
use hermes_relay_loopback::Relay;
use hermes_relay_os::process::usage::children;
use hermes_relay_os::process::wait_for_exit;
use serde_json::Value;

use super::{Display, Figure, Gauge, Sample, timed, usage};
use crate::harness::{Finished, Host, PATIENCE, Pc, Process, Pty};

/// Whatever runs tools.
pub(crate) trait Agent {
    /// The machine that they run on.
    fn pc(&self) -> &Pc;

    /// The result of a call of `desktop_<tool>` that must succeed, and what it cost.
    fn call(&self, tool: &str, args: Value) -> (Value, Sample);
}

pub(crate) struct Site {
    daemon: Option<Process>,
    pub(crate) pc: Pc,
    pub(crate) host: Host,
}

/// Setting up.
impl Site {
    pub(crate) fn new(binary: &Path, relay: Relay, access: &str) -> Self {
        let site = Self { daemon: None, pc: Pc::with_binary(binary), host: Host::loopback(relay) };
        site.pc
            .run(&["pair", &site.host.new_code(), "--remote", site.host.url(), "--non-interactive"])
            .success();
        site.pc.run(&["hosts", "access", access, "--remote", site.host.url(), "--yes"]).success();
        site
    }

    /// With a daemon that has advertised its tools.
    pub(crate) fn serving(mut self) -> Self {
        self.daemon = Some(self.start_daemon());
        self
    }

    /// A daemon in the foreground, which has just advertised its tools.
    pub(crate) fn start_daemon(&self) -> Process {
        let daemon = Process::spawn(&mut self.command(&["daemon", "--remote", self.host.url()]));
        let has_tools = |relay: &Relay| relay.desktops().iter().any(|it| it["advertised_tools"].is_array());
        assert!(self.relay().wait_for(PATIENCE, has_tools), "no tools from {daemon:?}");
        daemon
    }

    pub(crate) fn set_rulebook(&self, rulebook: Rulebook) {
        self.app().store().change_rulebook(&self.url(), |stored| *stored = rulebook).unwrap();
    }

    /// The operations behind the CLI and the tray, in this process, on this machine's home.
    pub(crate) fn app(&self) -> App {
        App::at(self.pc.home.clone())
    }

    pub(crate) fn url(&self) -> RelayUrl {
        self.host.url().parse().unwrap()
    }

    pub(crate) fn relay(&self) -> &Relay {
        self.host.relay()
    }

    pub(crate) fn daemon(&self) -> Gauge {
        Gauge(self.daemon.as_ref().expect("the site is serving").pid())
    }
}

/// Timing commands. Round 0, which does not count for time, measures memory.
impl Site {
    /// Runs the client to its end, which must be a success.
    #[track_caller]
    pub(crate) fn run(&self, round: usize, args: &[&str]) -> (Finished, Sample) {
        let (finished, _, sample) = self.run_until(round, args);
        (finished, sample)
    }

    /// Like [`run`](Self::run), and also says when it exited.
    #[track_caller]
    pub(crate) fn run_until(&self, round: usize, args: &[&str]) -> (Finished, Instant, Sample) {
        let (finished, exited, sample) =
            self.watch(round, args, Process::spawn, Process::pid, Process::finish);
        (finished.success(), exited, sample)
    }

    /// The same at a terminal, which bash sets up within the time. Gives the text on the screen.
    #[track_caller]
    pub(crate) fn run_at_terminal(&self, round: usize, args: &[&str]) -> (String, Instant, Sample) {
        self.watch(round, args, |command| Pty::spawn(command), Pty::pid, |mut pty| pty.exits(0).text())
    }

    /// The client, ready to start.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(self.pc.binary());
        command.args(args);
        command
    }

    /// Unlike [`Pc::program`] it gets no session of its own. That takes a fork, whose time grows with our memory.
    pub(crate) fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let (model, mut command) = (self.pc.program(&program), Command::new(&program));
        command.env_clear().envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(&self.pc.project).stdin(Stdio::null());
        command
    }

    /// A program with that display for its desktop.
    pub(crate) fn on_display(&self, program: &Path, display: &Display) -> Command {
        let mut command = self.program(program);
        // Nothing listens there. Without it, the machine's own session bus could be found.
        command.env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}/bus", self.pc.home.display()));
        command.env_remove("WAYLAND_DISPLAY").env("DISPLAY", &display.name);
        command
    }

    fn watch<P, T>(
        &self,
        round: usize,
        args: &[&str],
        spawn: fn(&mut Command) -> P,
        pid: fn(&P) -> u32,
        finish: fn(P) -> T,
    ) -> (T, Instant, Sample) {
        let (report, mut command) = (self.pc.home.join("peak"), self.command(args));
        if round == 0 {
            let [weigher, words @ ..] = usage::weigher(&report);
            command = self.program(weigher);
            command.args(words).arg(self.pc.binary()).args(args);
        }
        let cpu = children().cpu;
        let (process, sample) = timed(|| {
            let process = spawn(&mut command);
            assert!(wait_for_exit(pid(&process), PATIENCE).unwrap(), "no end to {args:?}");
            process
        });
        let (exited, output) = (Instant::now(), finish(process));
        let mut sample = sample.with(Figure::Cpu, (children().cpu - cpu).as_secs_f64());
        if round == 0 {
            sample = sample.with(Figure::Memory, fs::read_to_string(report).unwrap().parse().unwrap());
        }
        (output, exited, sample)
    }
}

impl Agent for Site {
    fn pc(&self) -> &Pc {
        &self.pc
    }

    #[track_caller]
    fn call(&self, tool: &str, args: Value) -> (Value, Sample) {
        let (daemon, name) = (self.daemon(), format!("desktop_{tool}"));
        daemon.forget_peak();
        let (response, sample) = daemon.during(|| self.relay().call(&name, args));
        (result_of(tool, response.unwrap()), sample.with(Figure::Memory, daemon.peak()))
    }
}

/// The `result` in the response to a call that must succeed.
#[track_caller]
pub(crate) fn result_of(tool: &str, mut response: Value) -> Value {
    assert!(response["ok"] == true, "{tool}: {}", response["error"]);
    response["result"].take()
}
