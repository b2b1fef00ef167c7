//! The daemon: a tool service with no conversation, one for each user.

mod journal;
mod launch;
mod lifecycle;

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use hermes_relay_core::connection::Retry;
use hermes_relay_core::service::control::{Ending, Notice, Request};
use hermes_relay_store::Seat;
use journal::Journal;
pub use journal::LogLine;
pub use launch::daemon_command;
pub use lifecycle::Stopped;

use crate::front::{Front, is_timeout};
use crate::presence::BETWEEN_HOLDERS;
use crate::service::{Grant, Report, Terms};
use crate::{App, Error, Pairing, Partner, Result};

/// Scripts take a status that is three times this old for stale.
const STATUS_INTERVAL: Duration = Duration::from_secs(30);
/// How often a daemon that waits for another process to hand over looks for a request to stop.
const HAND_OVER_CHECK: Duration = Duration::from_millis(250);

/// How to run a daemon.
#[derive(Clone)]
pub struct DaemonOptions {
    /// Where relative paths start when no conversation lends its directory.
    pub directory: PathBuf,
    /// Connect locked, whatever the policy.
    pub no_tools: bool,
    /// Trust a host that has no policy record.
    pub allow_tools: bool,
    /// Work from the home folder instead, and wait for a relay that cannot be reached at first.
    pub at_login: bool,
    /// Serve the push-to-talk page.
    pub voice: bool,
    /// The flags that it was started with, for a restart to keep.
    pub flags: Vec<&'static str>,
}

/// A daemon that has not yet run.
pub struct Daemon {
    sender: Sender<Input>,
    inputs: Receiver<Input>,
}

#[allow(clippy::large_enum_variant, reason = "all but one of a daemon's inputs are reports")]
enum Input {
    Report(Report),
    Stop,
}

impl Default for Daemon {
    fn default() -> Self {
        let (sender, inputs) = mpsc::channel();
        Self { sender, inputs }
    }
}

impl Daemon {
    /// A function that ends the daemon from another thread.
    pub fn stopper(&self) -> impl Fn() + Send + use<> {
        let sender = self.sender.clone();
        move || _ = sender.send(Input::Stop)
    }

    /// Serves until it is stopped or fails for good. Every failure is in the log too.
    pub fn run(
        self,
        app: &App,
        pairing: &Pairing,
        options: DaemonOptions,
        log: &mut dyn FnMut(LogLine),
    ) -> Result<()> {
        let _instance = app.store.lock_daemon_instance().map_err(|error| {
            let error =
                app.store.daemon_process().map_or(error.into(), |other| Error::DaemonRunning(other.pid));
            log(LogLine::failure("instance_lock_failed", &error));
            error
        })?;
        let mut journal = Journal::open(app, pairing, &options.flags, log);
        let outcome = self.serve(app, pairing, options, &mut journal);
        journal.close(&outcome);
        outcome.map(drop)
    }

    fn serve(
        &self,
        app: &App,
        pairing: &Pairing,
        options: DaemonOptions,
        journal: &mut Journal<'_>,
    ) -> Result<Ending> {
        // The instance lock keeps out every other daemon, so the claim is free.
        let _claim = app.store.try_claim(&pairing.host.id())?;
        let Some((seat, lenders)) = self.take_seat(app, pairing)? else { return Ok(Ending::Left) };
        let grant = match options {
            DaemonOptions { no_tools: true, .. } => Grant::Nothing,
            DaemonOptions { allow_tools: true, .. } => Grant::PolicyOrTrust,
            DaemonOptions { .. } => Grant::Policy,
        };
        let (retry, directory) = match options.at_login {
            true => (Retry::Always, app.home.clone()),
            false => (Retry::OnceConnected, options.directory),
        };
        let voice = options.voice.then(|| app.voice(pairing, 0, Partner::OnDemand(directory.clone())));
        voice.iter().for_each(|voice| journal.note_voice(voice));
        let terms = Terms { pairing: pairing.clone(), daemon: true, retry, directory, lenders, grant };
        let sender = self.sender.clone();
        let service = app.serve(seat, terms, move |report| _ = sender.send(Input::Report(report)))?;
        let mut due = Instant::now() + STATUS_INTERVAL;
        loop {
            match self.inputs.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Ok(Input::Stop) => service.stop(),
                Ok(Input::Report(Report::Ended(ending, failure))) => {
                    service.wait();
                    // Whoever pulled the stop cannot end the jobs of a daemon that is elevated.
                    if ending == Ending::Emergency && hermes_relay_os::elevation::is_elevated() {
                        hermes_relay_tools::stop_jobs(app.store.jobs_path());
                    }
                    return match (ending, failure) {
                        (_, Some(cause)) => Err(Error::Connect(pairing.route.url.clone().into(), cause)),
                        (Ending::Unpaired, _) => Err(Error::NotPaired(pairing.host.clone().into())),
                        (ending, _) => Ok(ending),
                    };
                }
                Ok(Input::Report(report)) => journal.note(report),
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {
                    journal.tick();
                    hermes_relay_os::process::memory::give_back();
                    due = Instant::now() + STATUS_INTERVAL;
                }
            }
        }
    }

    /// Takes the seat, from a chat if need be, with the number of lenders to expect. `None` if stopped first.
    fn take_seat(&self, app: &App, pairing: &Pairing) -> Result<Option<(Seat, usize)>> {
        let (host, mut lenders) = (pairing.host.id(), 0);
        loop {
            if let Some(seat) = app.store.try_take_seat(&host)? {
                return Ok(Some((seat, lenders)));
            }
            if let Some(holder) = app.store.seat_holder(&host)? {
                match Front::visit(&holder)
                    .and_then(|mut front| front.request(&Request::HandOver).map(|_| front))
                {
                    Err(error) if is_timeout(&error) => return Err(Error::Unresponsive(holder.pid)),
                    Err(_) => {}
                    Ok(mut front) => loop {
                        match front.notice(Some(HAND_OVER_CHECK)) {
                            Ok(Notice::Status(status)) => lenders = status.lenders,
                            Ok(Notice::Ended(Ending::Emergency)) => return Ok(None),
                            Ok(_) => {}
                            Err(error) if !is_timeout(&error) => break,
                            Err(_) if self.inputs.try_recv().is_ok() => return Ok(None),
                            Err(_) => {}
                        }
                    },
                }
            }
            if self.inputs.recv_timeout(BETWEEN_HOLDERS).is_ok() {
                return Ok(None);
            }
        }
    }
}
