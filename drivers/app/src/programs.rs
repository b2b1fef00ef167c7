//! The two programs of an installation, and how each starts the other.

use std::env;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use hermes_relay_core::secret;
use hermes_relay_os::autostart::Autostart;
use hermes_relay_os::{identity, process, terminal_window};
use hermes_relay_store::Owner;

use crate::error::{spawn, trying};
use crate::{App, Error, Result};

/// Given this, the tray opens its window.
pub const SHOW_ARGUMENT: &str = "--show";

/// The TypeScript client's tray registers under this name, so that only one of the two starts.
const TRAY_AT_SIGN_IN: &str = "HermesRelayTray";
pub(crate) const TRAY_START: Duration = Duration::from_secs(30);

/// One of the installation's programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// The command line, which is also the daemon.
    Cli,
    /// The tray.
    Tray,
}

impl Program {
    /// Its name, with no extension.
    pub fn name(self) -> &'static str {
        ["hermes-relay", "hermes-relay-tray"][self as usize]
    }

    pub(crate) fn file_name(self) -> String {
        format!("{}{}", self.name(), env::consts::EXE_SUFFIX)
    }
}

impl App {
    /// Where a program is: as its variable says, in `HERMES_RELAY_INSTALL_DIR`, beside this one, or in
    /// `~/.hermes/bin`. The `PATH` is not searched, since it may lead to a folder that the agent writes in.
    pub fn locate(&self, program: Program) -> Result<PathBuf> {
        let file = program.file_name();
        let named = self.settings.tray.clone().filter(|_| program == Program::Tray);
        let beside = env::current_exe().ok().and_then(|own| Some(own.parent()?.into()));
        let usual = self.store.root().join("bin");
        let moved = Some(self.store.install_path().to_owned()).filter(|folder| *folder != usual);
        let folders = [moved, beside, Some(usual)];
        let mut places =
            named.into_iter().chain(folders.into_iter().flatten().map(|folder| folder.join(&file)));
        places.find(|path| path.is_file()).ok_or(Error::NotInstalled(program.name()))
    }

    /// The command line's own file: this program, under whatever name it was given, unless this is the tray.
    pub(crate) fn own_cli(&self) -> Result<PathBuf> {
        let own = env::current_exe().map_err(trying("find this program"))?;
        let own = if own.is_symlink() {
            hermes_relay_os::fs::real_path(&own).map_err(trying("find this program"))?
        } else {
            own
        };
        let is_tray =
            own.file_name().is_some_and(|name| name.to_string_lossy().starts_with(Program::Tray.name()));
        if is_tray { self.locate(Program::Cli) } else { Ok(own) }
    }

    /// Ends the tray, and says whether it was running.
    pub(crate) fn stop_tray(&self) -> Result<bool> {
        end(self.store.tray_process()?)
    }

    /// Ends the overlay, and says whether it was running.
    pub fn stop_overlay(&self) -> Result<bool> {
        end(self.store.overlay_process()?)
    }

    /// A command that runs a program for this installation, in the home folder.
    pub fn command(&self, program: Program) -> Result<Command> {
        let mut command = Command::new(self.locate(program)?);
        command.current_dir(&self.home);
        secret::VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        if identity::home().as_ref() != Some(&self.home) {
            command.env("HOME", &self.home).env("USERPROFILE", &self.home);
        }
        Ok(command)
    }

    /// Shows the tray's window, and starts the tray if it is not running. Returns whether it was started.
    pub fn open_tray(&self) -> Result<bool> {
        if self.store.is_tray_running()? {
            return Ok(self.store.request_show().map(|()| false)?);
        }
        let mut command = self.command(Program::Tray)?;
        command.arg(SHOW_ARGUMENT);
        let log = self.store.open_tray_log()?;
        self.store.request_show()?;
        let mut tray = process::spawn_detached(command, log).map_err(trying("start the tray"))?;
        // It takes the request once it has a desktop to draw on, and exits if it has none.
        let deadline = Instant::now() + TRAY_START;
        let why = loop {
            match tray.try_wait().map_err(trying("wait for the tray"))? {
                Some(exit) if !exit.success() => break exit.to_string(),
                _ if !self.store.is_show_requested() => return Ok(true),
                _ if Instant::now() >= deadline => break "it shows no window".into(),
                _ => thread::sleep(Duration::from_millis(10)),
            }
        };
        _ = self.store.take_show_request();
        Err(Error::TrayFailed(why, self.store.tray_log_path().into()))
    }

    /// Opens a terminal window in the home folder: on the agent's interface, or else at a prompt.
    pub fn open_terminal(&self, agent: bool) -> Result<()> {
        let program = agent.then(|| self.locate(Program::Cli)).transpose()?;
        reap(terminal_window::open(&self.home, program.as_deref()).map_err(trying("open a terminal"))?)
    }

    /// Whether the tray starts when the user signs in.
    pub fn tray_starts_at_sign_in(&self) -> Result<bool> {
        Autostart::new(&self.home, TRAY_AT_SIGN_IN).is_registered().map_err(trying("read the sign-in items"))
    }

    /// Sets whether it does.
    pub fn start_tray_at_sign_in(&self, on: bool) -> Result<()> {
        let item = Autostart::new(&self.home, TRAY_AT_SIGN_IN);
        let changed = if on { item.register(&self.locate(Program::Tray)?, &[]) } else { item.unregister() };
        changed.map_err(trying("change the sign-in items"))?;
        self.record("startup.change", None, format!("start at sign-in {}", if on { "on" } else { "off" }));
        Ok(())
    }

    /// Sets whether the tray starts the daemon when it starts itself.
    pub fn start_daemon_with_tray(&self, on: bool) -> Result<()> {
        self.store.update_tray_preferences(|preferences| preferences.start_daemon = on)?;
        self.record(
            "daemon.autostart",
            None,
            format!("start daemon with UI {}", if on { "on" } else { "off" }),
        );
        Ok(())
    }
}

/// The tray's program keeps nothing in memory that is not stored, and a request to close would only hide a window.
fn end(owner: Option<Owner>) -> Result<bool> {
    let Some(Owner { pid, .. }) = owner else { return Ok(false) };
    process::kill(pid).and_then(|()| process::wait_for_exit(pid, TRAY_START)).map_err(trying("stop the tray"))
}

/// Waits for `child` on a thread, so that a process that lives for weeks collects no zombies.
pub(crate) fn reap(mut child: Child) -> Result<()> {
    spawn("reap", move || child.wait()).map(drop)
}
