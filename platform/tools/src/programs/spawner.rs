//! The one way that a tool starts a program.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, SystemTime};

use hermes_relay_core::plan::Place;
use hermes_relay_core::secret;
use hermes_relay_core::tools::{Tool, ToolError};
use hermes_relay_os::process::{self, Force, Supervisor};
use hermes_relay_os::sandbox::Sandbox;
use serde::Serialize;

use super::jobs::Jobs;
use super::keeper::protocol::{Ending, Launch, Manner, Order, Ran, Report, Task};
use super::walls::Walls;
use crate::errno::At;
use crate::{Call, Setup, Toolbox};

/// How many keepers may wait for an order.
const MOST_IDLE: usize = 4;
const DISTANT: Duration = Duration::from_hours(1);
const NO_PANIC: &str = "nothing panics under a spawner's locks";

/// A command for `program` that inherits no credential. Every child starts from one of these.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    // Any change makes a spawn copy the whole environment, and a keeper's is clean already.
    for name in secret::VARIABLES.into_iter().filter(|name| std::env::var_os(name).is_some()) {
        command.env_remove(name);
    }
    command
}

/// Starts a program that no keeper stays with, confined as the call's permit says. Keep the sandbox until it
/// exits.
pub(super) fn start_unkept(
    command: &mut Command,
    call: &Call<'_>,
) -> Result<(Child, Option<Sandbox>), ToolError> {
    command.envs(call.variables.iter().cloned());
    let sandbox = Walls::of(call)?.map(|walls| walls.enclose(command, None)).transpose()?;
    let child = process::detach(command).spawn();
    Ok((child.at("run", command.get_program().as_ref())?, sandbox))
}

/// The program called `name` on the `PATH`. A relative entry leads to where the agent works, and is skipped.
pub fn on_path(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    which::which_all_global(name).ok()?.find(|found| found.is_absolute())
}

/// Like [`on_path`], for a program that a call cannot do without.
pub(crate) fn required(name: &str) -> Result<PathBuf, ToolError> {
    on_path(name).ok_or_else(|| ToolError(format!("spawn failed: ENOENT: {name} is not on PATH; install it")))
}

/// Where a program is to run. A failed spawn would not say whether this or the program was missing.
pub(crate) fn directory(call: &Call<'_>, cwd: &Place) -> Result<OsString, ToolError> {
    let path = call.path(cwd);
    path.join(".").metadata().at("chdir", path)?;
    Ok(path.into())
}

/// Hands orders to keepers, and holds on to those that can take another.
pub(crate) struct Spawner {
    pub(super) jobs: Jobs,
    keeper: Vec<OsString>,
    idle: Arc<Mutex<Vec<Keeper>>>,
}

struct Keeper {
    pid: u32,
    orders: ChildStdin,
    reports: BufReader<ChildStdout>,
}

impl Spawner {
    pub(crate) fn new(setup: &Setup) -> Arc<Self> {
        Arc::new(Self { jobs: Jobs::at(&setup.jobs), keeper: setup.keeper.clone(), idle: Arc::default() })
    }

    /// Adds a tool whose executor needs the spawner.
    pub(super) fn add<T: Tool, R: Serialize>(
        self: &Arc<Self>,
        toolbox: &mut Toolbox,
        execute: impl Fn(&Self, &T, &Call<'_>) -> Result<R, ToolError> + Send + Sync + 'static,
    ) {
        let spawner = Arc::clone(self);
        toolbox.add(move |tool: &T, call: &Call<'_>| execute(&spawner, tool, call));
    }

    /// Has a keeper run a program, confined as the call's permit says, and returns [`Report::Started`] or
    /// [`Report::Ran`].
    pub(super) fn order(
        &self,
        mut launch: Launch,
        manner: Manner,
        call: &Call<'_>,
    ) -> Result<Report, ToolError> {
        launch.env.splice(..0, call.variables.iter().cloned());
        let order =
            Order { task: Task { launch, walls: Walls::of(call)?, strays: self.jobs.strays() }, manner };
        loop {
            call.check()?;
            let waiting = self.idle.lock().expect(NO_PANIC).pop();
            let is_new = waiting.is_none();
            let mut keeper = waiting.map_or_else(|| self.start_keeper(), Ok)?;
            if order.write(&mut keeper.orders).is_err() && !is_new {
                continue;
            }
            match self.await_report(keeper, call)? {
                Report::Retired => {}
                Report::Failed(reason) => return Err(ToolError(reason)),
                report => return Ok(report),
            }
        }
    }

    /// Whether a program that the client runs for itself exits with 0 in time.
    pub(super) fn succeeds(&self, launch: Launch, timeout: Duration) -> bool {
        let task = Task { launch, walls: None, strays: self.jobs.strays() };
        // No call waits for it, so the time that a keeper takes to start does not count.
        let manner = Manner::Attended { timeout, reply_by: SystemTime::now() + DISTANT, then: None };
        self.start_keeper().is_ok_and(|mut keeper| {
            let sent = Order { task, manner }.write(&mut keeper.orders);
            let report = sent.and_then(|()| Report::read(&mut keeper.reports));
            matches!(report, Ok(Report::Ran(Ran { ending: Ending::Exited(0), .. })))
        })
    }

    fn await_report(&self, keeper: Keeper, call: &Call<'_>) -> Result<Report, ToolError> {
        let Keeper { pid, orders, mut reports } = keeper;
        let orders = Arc::new(Mutex::new(Some(orders)));
        let hang_up = Arc::clone(&orders);
        call.cancel.on_cancel(move || *hang_up.lock().expect(NO_PANIC) = None);
        let report = Report::read(&mut reports);
        let orders = orders.lock().expect(NO_PANIC).take();
        match (&report, orders) {
            (Ok(Report::Ran(Ran { reusable: true, .. })), Some(orders)) => {
                let mut idle = self.idle.lock().expect(NO_PANIC);
                idle.push(Keeper { pid, orders, reports });
                if idle.len() > MOST_IDLE {
                    idle.remove(0);
                }
            }
            // If the keeper was killed, nothing else will end its command.
            (Err(_), _) => _ = process::signal_tree(pid, Force::Kill),
            _ => {}
        }
        report.map_err(|_| {
            let ended = "the process that supervises the command was ended, and the command with it";
            call.check().err().unwrap_or_else(|| ToolError::new(ended))
        })
    }

    fn start_keeper(&self) -> Result<Keeper, ToolError> {
        let (program, arguments) = self.keeper.split_first().ok_or_else(|| {
            ToolError::new("spawn failed: this client was set up with no program to supervise commands")
        })?;
        let start = || -> io::Result<Keeper> {
            let mut keeper = command(program);
            keeper.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
            Supervisor::prepare(&mut keeper);
            let mut child = keeper.spawn()?;
            let (orders, reports) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
            let pid = child.id();
            let idle = Arc::downgrade(&self.idle);
            thread::Builder::new().name("reaper".into()).spawn(move || {
                _ = child.wait();
                idle.upgrade()
                    .inspect(|idle| idle.lock().expect(NO_PANIC).retain(|keeper| keeper.pid != pid));
            })?;
            Ok(Keeper { pid, orders, reports: BufReader::new(reports) })
        };
        start().at("run", Path::new(program)).map_err(|error| ToolError(format!("spawn failed: {error}")))
    }
}
