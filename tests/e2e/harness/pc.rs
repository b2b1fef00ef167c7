//! One user's machine: a scratch home and project, and an environment that holds nothing else.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hermes_relay_os::process::{self, Force, Identity};
use serde_json::Value;
use tempfile::TempDir;

use super::{Finished, Host, Process, json_lines, wait_for, wait_until, within_patience};

/// Names the file of a program that was built to count what it runs, for coverage or for a release.
pub(super) const COUNTS: &str = "LLVM_PROFILE_FILE";

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_hermes-relay");

/// Dropping it kills every process that was started on it, daemons and jobs too.
pub(crate) struct Pc {
    pub(crate) home: PathBuf,
    /// Where commands run.
    pub(crate) project: PathBuf,
    binary: PathBuf,
    variables: BTreeMap<OsString, OsString>,
    root: TempDir,
}

/// Setting up.
impl Pc {
    /// It runs the program that `HERMES_RELAY_E2E_BINARY` names, else this build.
    pub(crate) fn new() -> Self {
        Self::with_binary(std::env::var_os("HERMES_RELAY_E2E_BINARY").unwrap_or(BINARY.into()).as_ref())
    }

    /// With another build, or another client with the same commands.
    pub(crate) fn with_binary(binary: &Path) -> Self {
        let root = tempfile::Builder::new().prefix("e2e").tempdir().unwrap();
        let [home, project, bin, tmp] = ["home", "project", "bin", "tmp"].map(|name| {
            let path = hermes_relay_os::fs::real_path(root.path()).unwrap().join(name);
            fs::create_dir(&path).unwrap();
            path
        });
        let mut pc =
            Self { home: home.clone(), project, binary: binary.into(), variables: BTreeMap::new(), root };
        if cfg!(windows) {
            for name in ["PATH", "PATHEXT", "SystemRoot", "ComSpec"] {
                pc.set(name, std::env::var_os(name).unwrap());
            }
            pc.set("USERPROFILE", home).set("TMP", tmp);
            return pc;
        }
        pc.set("HOME", home).set("TMPDIR", tmp).set("PATH", format!("{}:/usr/bin:/bin", bin.display()));
        pc.set("LANG", "C.UTF-8").set("TERM", "xterm-256color").set("SHELL", "/bin/bash");
        pc
    }

    /// Paired with `host`, which has this `access` (as `hosts access` spells it).
    #[track_caller]
    pub(crate) fn paired(host: &Host, access: &str) -> Self {
        let pc = Self::new();
        pc.pair(host);
        pc.run(&["hosts", "access", access, "--yes"]).success();
        pc
    }

    #[track_caller]
    pub(crate) fn pair(&self, host: &Host) -> Finished {
        self.run(&["pair", &host.new_code(), "--remote", host.url()]).success()
    }

    /// Sets a variable for every later command.
    pub(crate) fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.variables.insert(name.into(), value.as_ref().into());
        self
    }

    /// Puts a bash script first on the `PATH`, and gives its path.
    #[cfg(unix)]
    pub(crate) fn install(&self, name: &str, script: &str) -> PathBuf {
        let path = self.home.with_file_name("bin").join(name);
        // Written by a child: a file that this process had open while another test forked could not be run.
        let mut writer = self.program("bash");
        writer.args(["-c", r#"printf '#!/bin/bash\n%s\n' "$1" > "$0""#]).arg(&path).arg(script);
        Process::spawn(&mut writer).finish().success();
        fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
        path
    }
}

/// Running.
impl Pc {
    /// Runs the binary to its end, with empty input and no terminal.
    #[track_caller]
    pub(crate) fn run(&self, args: &[&str]) -> Finished {
        self.spawn(args).finish()
    }

    /// Like [`run`](Self::run), with `input` piped in.
    #[track_caller]
    pub(crate) fn pipe(&self, input: impl AsRef<[u8]>, args: &[&str]) -> Finished {
        let mut process = Process::spawn(self.command(args).stdin(Stdio::piped()));
        process.feed_and_close(input.as_ref().to_vec());
        process.finish()
    }

    /// Runs a bash `script` in which `$HERMES` is the binary, for pipelines and redirections.
    #[track_caller]
    pub(crate) fn bash(&self, script: &str) -> Finished {
        Process::spawn(self.program("bash").env("HERMES", &self.binary).args(["-c", script])).finish()
    }

    pub(crate) fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(&mut self.command(args))
    }

    /// Starts the binary at a terminal of its own.
    #[cfg(unix)]
    pub(crate) fn terminal(&self, args: &[&str]) -> super::Pty {
        super::Pty::spawn(&self.command(args))
    }

    /// To be adjusted, and then given to [`Process::spawn`] or [`Pty::spawn`].
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(args);
        command
    }

    pub(crate) fn binary(&self) -> &Path {
        &self.binary
    }

    /// Any program, in this PC's environment.
    pub(crate) fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(&self.project).stdin(Stdio::null());
        command.envs(std::env::vars_os().filter(|(name, _)| name == COUNTS));
        process::detach(&mut command);
        command
    }

    /// Runs `daemon start`, waits until `host` knows the daemon, and gives its pid.
    #[track_caller]
    pub(crate) fn start_daemon(&self, host: &Host) -> u32 {
        let started = self.run(&["daemon", "start", "--json", "--remote", host.url()]).success().json();
        self.wait_for_desktop(host);
        started["pid"].as_u64().unwrap().try_into().unwrap()
    }

    /// The live processes that descend from this PC's commands: those with its `HOME` or its `TMPDIR`.
    pub(crate) fn processes(&self) -> Vec<Identity> {
        let marks = ["HOME", "TMPDIR"]
            .map(|name| format!("{name}={}/", self.home.parent().unwrap().display()).into_bytes());
        let own = |pid: &u32| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment.split(|byte| *byte == 0).any(|entry| marks.iter().any(|mark| entry.starts_with(mark)))
        };
        let pids =
            fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        pids.filter(own).filter_map(Identity::of).collect()
    }
}

/// Its side of the relay.
impl Pc {
    pub(crate) fn device(&self) -> String {
        self.read(self.state("desktop-device-id")).trim().into()
    }

    /// Calls a tool on this PC through the relay, and gives the whole response.
    pub(crate) fn call(&self, host: &Host, tool: &str, args: Value) -> Value {
        host.call(&self.device(), tool, args)
    }

    /// The `result` of a call that must succeed.
    #[track_caller]
    pub(crate) fn result(&self, host: &Host, tool: &str, args: Value) -> Value {
        let mut response = self.call(host, tool, args);
        assert_eq!(response["ok"], true, "{tool}: {response}");
        response["result"].take()
    }

    /// The `error` of a call that must fail.
    #[track_caller]
    pub(crate) fn refusal(&self, host: &Host, tool: &str, args: Value) -> String {
        let response = self.call(host, tool, args);
        assert_eq!(response["ok"], false, "{tool}: {response}");
        response["error"].as_str().unwrap().into()
    }

    /// Waits until this PC has exactly one socket on the desktop channel, and gives the tools it advertises.
    #[track_caller]
    pub(crate) fn wait_for_desktop(&self, host: &Host) -> Vec<String> {
        wait_for("one desktop", || {
            <[_; 1]>::try_from(host.desktops(&self.device())).ok().map(|[tools]| tools)
        })
    }

    #[track_caller]
    pub(crate) fn wait_for_no_desktop(&self, host: &Host) {
        wait_until("the desktop to leave", || host.desktops(&self.device()).is_empty());
    }
}

/// Files. A relative path is in the project.
impl Pc {
    /// A path in `~/.hermes`.
    pub(crate) fn state(&self, name: &str) -> PathBuf {
        self.home.join(".hermes").join(name)
    }

    /// Writes a file and the folders above it, and gives its path.
    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub(crate) fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.project.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    #[track_caller]
    pub(crate) fn read_json(&self, path: impl AsRef<Path>) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    pub(crate) fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.project.join(path).exists()
    }

    /// Waits until a file holds a whole line, and gives that: what `echo $$ > path` wrote, say.
    #[track_caller]
    pub(crate) fn wait_for_line(&self, path: impl AsRef<Path>) -> String {
        let path = self.project.join(path);
        wait_for(&path.to_string_lossy(), || Some(fs::read_to_string(&path).ok()?.split_once('\n')?.0.into()))
    }

    /// The whole lines of a JSON log in `~/.hermes`; none if it is not there.
    #[track_caller]
    pub(crate) fn log(&self, name: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.state(name)).unwrap_or_default();
        json_lines(text.rsplit_once('\n').unwrap_or_default().0)
    }

    /// The stored session token for `host`.
    #[track_caller]
    pub(crate) fn token(&self, host: &Host) -> String {
        self.read_json(self.state("remote-sessions.json"))["sessions"][host.url()]["token"]
            .as_str()
            .unwrap()
            .into()
    }
}

impl Drop for Pc {
    fn drop(&mut self) {
        // Only Linux shows a process's environment.
        if !cfg!(target_os = "linux") {
            if self.exists(self.state("daemon-status.json")) || self.exists(self.state("desktop-jobs")) {
                _ = self.command(&["daemon", "stop", "--emergency"]).output();
            }
            return;
        }
        // One may start another just before it dies, so look until none is left.
        within_patience(|| {
            let left = self.processes();
            left.iter().for_each(|process| _ = process.signal(Force::Kill));
            left.is_empty().then_some(())
        });
    }
}
