//! Starting and stopping the daemon from another process.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::secret::{self, SessionToken};
use hermes_relay_core::service::control::Request;
use hermes_relay_os::process;
use hermes_relay_store::{DaemonState, DaemonStatus, Owner};

use crate::error::trying;
use crate::front::{Front, PATIENCE, is_timeout};
use crate::presence::BETWEEN_HOLDERS;
use crate::programs::reap;
use crate::{App, Error, Result};

/// On top of connecting: a chat that hands over may first have a call to finish.
const START_MARGIN: Duration = Duration::from_secs(5);
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
/// After this many looks, a holder that cannot be reached is not merely leaving.
const LOOKS_AT_A_LEAVER: u32 = 20;

/// What an emergency stop ended.
pub struct Stopped {
    /// Tool services, in the daemon or in chats.
    pub services: usize,
    /// Background jobs.
    pub jobs: usize,
}

impl App {
    /// Runs `daemon`, a command that serves `url`, apart from this terminal. Returns once it is connected,
    /// or waits for the network to be confirmed.
    /// With `replace`, a running daemon is stopped first.
    pub fn start_daemon(
        &self,
        url: &RelayUrl,
        token: Option<&SessionToken>,
        mut daemon: Command,
        replace: bool,
    ) -> Result<DaemonStatus> {
        let pairing = self.pairing(url, token.cloned())?;
        let purpose = if replace { "restart" } else { "start" };
        let _lock = self.store.lock_daemon_lifecycle(&format!("daemon {purpose}"))?;
        match self.running_daemon() {
            Some(running) if replace => self.end(&running)?,
            Some(running) => return Err(Error::DaemonRunning(running.pid)),
            None => {}
        }
        secret::VARIABLES.iter().for_each(|name| _ = daemon.env_remove(name));
        // Every user can read a command line, and only this one can read the environment.
        daemon.envs(token.map(|token| ("HERMES_RELAY_TOKEN", token.expose())));
        let mut child = process::spawn_detached(daemon, self.store.open_daemon_log()?)
            .map_err(trying("start the daemon"))?;
        let has_predecessor = self.store.seat_holder(&pairing.host.id())?.is_some();
        let draining = if has_predecessor { self.settings.relay_wait } else { Duration::ZERO };
        let deadline = Instant::now() + self.settings.auth_timeout + draining + START_MARGIN;
        let why = loop {
            let exited = child.try_wait().map_err(trying("wait for the daemon"))?;
            let status =
                self.store.daemon_status().ok().flatten().filter(|status| status.owner.pid == child.id());
            match (exited, status) {
                // Before its first connection, a daemon retries only while a network waits to be confirmed.
                (None, Some(status))
                    if matches!(status.state, DaemonState::Connected | DaemonState::Reconnecting)
                        && status.is_alive() =>
                {
                    self.record(
                        &format!("daemon.{purpose}"),
                        Some(pairing.host.as_str()),
                        format!("pid {}", child.id()),
                    );
                    return reap(child).map(|()| status);
                }
                (Some(exit), status) => {
                    break status.and_then(|status| status.last_error).unwrap_or(exit.to_string());
                }
                (None, _) if Instant::now() >= deadline => {
                    _ = child.kill().and_then(|()| child.wait());
                    break "it did not connect in time".into();
                }
                (None, _) => thread::sleep(Duration::from_millis(2)),
            }
        };
        Err(Error::DaemonFailed(why, self.store.daemon_log_path().into()))
    }

    /// Stops the daemon and returns its process id, or `None` if only the status of a dead one was left.
    pub fn stop_daemon(&self) -> Result<Option<u32>> {
        // The lock has to be written, and a full disk must not keep a daemon running.
        let _lock = match self.store.lock_daemon_lifecycle("daemon stop") {
            Err(hermes_relay_store::Error::Io { .. }) => None,
            lock => Some(lock?),
        };
        let running = self.running_daemon();
        match &running {
            Some(daemon) => {
                self.end(daemon)?;
                self.record("daemon.stop", None, format!("pid {}", daemon.pid));
            }
            None if matches!(self.store.daemon_status(), Ok(None)) => return Err(Error::NoDaemon),
            None => {}
        }
        // On a read-only disk the status stays, and reads as that of a daemon that has ended.
        self.store.clear_daemon_status().or_else(|error| running.as_ref().map(drop).ok_or(error))?;
        Ok(running.map(|daemon| daemon.pid))
    }

    /// Ends every tool service, call, job and grant. It takes no lock, and no failure spares the rest.
    pub fn emergency_stop(&self) -> Result<Stopped> {
        let stop_jobs = || hermes_relay_tools::stop_jobs(self.store.jobs_path());
        let (services, jobs) = thread::scope(|scope| {
            let jobs = scope.spawn(stop_jobs);
            (self.stop_services(), jobs.join().expect("stopping jobs does not panic"))
        });
        let daemon = self.running_daemon().map_or(Ok(()), |daemon| self.end(&daemon));
        // A call that was in flight may have started one since.
        let stopped = Stopped { jobs: jobs + stop_jobs(), services: services? };
        self.record(
            "daemon.stop",
            None,
            format!("emergency stop: {} services, {} jobs", stopped.services, stopped.jobs),
        );
        _ = self.store.clear_daemon_status();
        daemon.map(|()| stopped)
    }

    /// A chat that was between two services hears no order, and takes a seat just after. So this looks
    /// again until it finds every seat empty.
    fn stop_services(&self) -> Result<usize> {
        let mut stopped = Vec::new();
        let deadline = Instant::now() + 2 * PATIENCE;
        for round in 0.. {
            let holders = self.store.seat_holders()?;
            if holders.is_empty() && round > 0 {
                break;
            }
            if let Some(holder) = holders.first().filter(|_| Instant::now() >= deadline) {
                return Err(Error::Unresponsive(holder.pid));
            }
            thread::scope(|scope| {
                for holder in &holders {
                    scope.spawn(|| {
                        let sent =
                            Front::visit(holder).and_then(|mut front| front.request(&Request::EmergencyStop));
                        // It still holds the seat's lock, so the id is its own. Its commands die with it.
                        if sent.is_err_and(|error| is_timeout(&error) || round >= LOOKS_AT_A_LEAVER) {
                            _ = process::kill(holder.pid);
                        }
                    });
                }
            });
            stopped.extend(holders.into_iter().map(|holder| (holder.pid, holder.host)));
            thread::sleep(5 * BETWEEN_HOLDERS);
        }
        stopped.sort();
        stopped.dedup();
        Ok(stopped.len())
    }

    pub(super) fn running_daemon(&self) -> Option<Owner> {
        let by_status = || Some(self.store.daemon_status().ok()??.owner).filter(Owner::is_alive);
        self.store.daemon_process().or_else(by_status)
    }

    fn end(&self, daemon: &Owner) -> Result<()> {
        for signal in [process::terminate, process::kill] {
            match signal(daemon.pid).and_then(|()| process::wait_for_exit(daemon.pid, STOP_TIMEOUT)) {
                _ if !daemon.is_alive() => return Ok(()),
                Err(error) => return Err(Error::System("stop the daemon", error)),
                Ok(_) => {}
            }
        }
        Err(Error::Unresponsive(daemon.pid))
    }
}
