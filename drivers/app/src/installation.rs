//! What ties the installed programs into the system: the daemon at login, and the installers' errands.

use std::path::Path;
use std::{env, fs};

use hermes_relay_core::host::RelayUrl;
use hermes_relay_os::autostart::Record;
use hermes_relay_os::login_service::{Launch, LoginService};
use hermes_relay_os::program;
use hermes_relay_store::PATH_VARIABLES;

use crate::error::trying;
use crate::{App, Error, Result};

/// Given this, the daemon works from the home folder, and waits for a relay that it cannot reach at first.
pub const AT_LOGIN_ARGUMENT: &str = "--at-login";

/// Without these, the daemon would find other programs or trust other roots than the user sees.
const KEPT_VARIABLES: [&str; 3] = ["PATH", "NODE_EXTRA_CA_CERTS", "HERMES_RELAY_ADB_PATH"];

/// What the daemon that starts at login serves.
pub struct AtLogin<'a> {
    /// The host, or else the one that is selected by then.
    pub host: Option<&'a RelayUrl>,
    /// More flags for `hermes-relay daemon`.
    pub flags: &'a [&'a str],
}

impl App {
    /// What [`install_daemon`](Self::install_daemon) writes.
    pub fn daemon_records(&self, options: &AtLogin<'_>) -> Result<Vec<Record>> {
        self.with_launch(options, |launch| {
            self.login_service().records(launch).map_err(trying("describe the service"))
        })
    }

    /// Has the daemon started at each login, with the `PATH` of this process.
    pub fn install_daemon(&self, options: &AtLogin<'_>) -> Result<()> {
        self.with_launch(options, |launch| {
            self.login_service().install(launch).map_err(Error::LoginService)
        })?;
        self.record("daemon.install", options.host.map(RelayUrl::as_str), "start at login on".into());
        Ok(())
    }

    /// Undoes that, and says whether there was anything to undo.
    pub fn uninstall_daemon(&self) -> Result<bool> {
        let removed = self.login_service().uninstall().map_err(trying("remove the service"))?;
        if removed {
            self.record("daemon.uninstall", None, "start at login off".into());
        }
        Ok(removed)
    }

    /// For an installer that has put this program in place: adds its folder to the `PATH` on Windows, and
    /// replaces a running tray. A daemon runs on, since a restart would abort its calls.
    pub fn after_installing(&self) -> Result<()> {
        let own = self.own_cli()?;
        program::set_on_path(folder_of(&own), true).map_err(trying("change the PATH"))?;
        if self.stop_overlay()? {
            _ = self.start_overlay().map(crate::programs::reap);
        }
        if self.stop_tray()? {
            self.open_tray()?;
        }
        Ok(())
    }

    /// For an installer that is about to delete this program: ends and unregisters all that would run it.
    pub fn before_removing(&self) -> Result<()> {
        self.uninstall_daemon()?;
        if self.tray_starts_at_sign_in()? {
            self.start_tray_at_sign_in(false)?;
        }
        self.stop_tray()?;
        self.stop_overlay()?;
        // Jobs too: afterwards there would be no command to stop them with.
        self.emergency_stop()?;
        let own = self.own_cli()?;
        let is_ours = |entry: fs::DirEntry| entry.file_name().to_string_lossy().contains("hermes");
        let mut entries = fs::read_dir(folder_of(&own)).map_err(trying("list this program's folder"))?;
        // Other programs in the folder still need its entry.
        if entries.all(|entry| entry.is_ok_and(is_ours)) {
            program::set_on_path(folder_of(&own), false).map_err(trying("change the PATH"))?;
        }
        Ok(())
    }

    fn login_service(&self) -> LoginService<'_> {
        LoginService { home: &self.home, name: "hermes-relay" }
    }

    fn with_launch<T>(&self, options: &AtLogin<'_>, then: impl FnOnce(Launch<'_>) -> Result<T>) -> Result<T> {
        let mut flags = vec![AT_LOGIN_ARGUMENT];
        flags.extend(options.host.into_iter().flat_map(|url| ["--remote", url.as_str()]));
        flags.extend(options.flags.iter().filter(|flag| **flag != AT_LOGIN_ARGUMENT));
        let assignment = |name: &&str| Some(format!("{name}={}", env::var_os(name)?.display()));
        let variables: Vec<_> = KEPT_VARIABLES.iter().chain(&PATH_VARIABLES).filter_map(assignment).collect();
        then(Launch {
            program: &self.own_cli()?,
            foreground: &[&["daemon", "--log-to-file"], &flags[..]].concat(),
            background: &[&["daemon", "start"], &flags[..]].concat(),
            variables: &variables.iter().map(String::as_str).collect::<Vec<_>>(),
        })
    }
}

fn folder_of(program: &Path) -> &Path {
    program.parent().expect("a program is in a folder")
}
