//! Turning computer use on and off, and ending its grants, in every tool service.

mod cua;

pub use cua::{DriverSource, DriverState, DriverUpdate};
use hermes_relay_core::computer::{Preferences, Status};
use hermes_relay_core::service::control::{Notice, Request};
use hermes_relay_store::{DaemonStatus, Engine, Settings};

use crate::front::{Front, is_timeout};
use crate::{App, Error, Result};

/// How computer use stands on this machine.
pub struct ComputerUse {
    /// What is stored.
    pub settings: Settings,
    /// The running tool services, taken together.
    pub live: Status,
    /// The daemon, if one is running.
    pub daemon: Option<DaemonStatus>,
    /// How many requests wait for an answer.
    pub pending: usize,
}

impl App {
    /// This installation, with computer use on or off for this process whatever is stored.
    #[must_use]
    pub fn with_computer_use(mut self, enabled: Option<bool>) -> Self {
        self.settings.computer_use = enabled.or(self.settings.computer_use);
        self
    }

    /// The stored choices, and the grants and sessions of every tool service.
    pub fn computer_use(&self) -> Result<ComputerUse> {
        let mut live = Status::default();
        for holder in self.store.seat_holders()? {
            let notices = match Front::visit(&holder) {
                Err(error) if is_timeout(&error) => return Err(Error::Unresponsive(holder.pid)),
                visit => visit.map(|mut front| front.take_notices()).unwrap_or_default(),
            };
            let status = |notice| if let Notice::Status(status) = notice { Some(status) } else { None };
            notices
                .into_iter()
                .filter_map(status)
                .next_back()
                .into_iter()
                .for_each(|it| live.merge(*it.computer));
        }
        let daemon = self.store.daemon_status().ok().flatten().filter(DaemonStatus::is_alive);
        Ok(ComputerUse { settings: self.store.settings()?, live, daemon, pending: self.pending()?.len() })
    }

    /// Stores whether the computer tools are offered. Turning them off also ends every grant.
    pub fn enable_computer_use(&self, enabled: bool) -> Result<()> {
        let event = if enabled { "enabled" } else { "disabled" };
        let stored = self.change_computer_use(event, |settings| settings.computer_use = enabled);
        // A settings file that cannot be written is no reason to leave a grant alive.
        let cancelled = if enabled { Ok(()) } else { self.cancel_computer_use() };
        stored.and(cancelled)
    }

    /// Ends every grant, and stops the input that is under way. One service that is stuck spares no other.
    pub fn cancel_computer_use(&self) -> Result<()> {
        let told = self.tell_services(&Request::CancelComputerUse);
        if self.has_foreign_daemon() {
            self.store.cancel_grants("cancelled from the command line")?;
        }
        self.record("computer.cancel", None, "ended every grant".into());
        told
    }

    /// Chooses what later sessions act through. The CUA driver must be ready.
    pub fn choose_engine(&self, engine: Engine) -> Result<()> {
        if engine == Engine::Cua {
            self.ready_driver()?;
        }
        let event = if engine == Engine::Cua { "engine cua" } else { "engine legacy" };
        self.change_computer_use(event, |settings| settings.engine = engine)
    }

    /// Chooses whether the driver shows a pointer of its own. For that it must be chosen, and ready.
    pub fn show_agent_cursor(&self, shown: bool) -> Result<()> {
        if shown && self.store.settings()?.engine != Engine::Cua {
            return Err(Error::Driver(
                "only the CUA driver has a pointer of its own, and it is not the engine".into(),
            ));
        }
        if shown {
            self.ready_driver()?;
        }
        self.change_computer_use(if shown { "cursor on" } else { "cursor off" }, |settings| {
            settings.agent_cursor = shown
        })
    }

    /// What a tool service is to go by.
    pub(crate) fn computer_preferences(&self) -> Result<Preferences> {
        let stored = self.store.settings()?;
        Ok(Preferences {
            enabled: self.settings.computer_use.or(stored.computer_use.then_some(true)),
            driver: stored.engine == Engine::Cua,
            cursor: stored.agent_cursor,
            blocklist: self.store.blocklist()?.into(),
        })
    }

    /// Acts on a script's `cancel-active.json`. The service that takes the file tells the others.
    pub(crate) fn heed_cancel_file(&self) -> Result<()> {
        if self.has_foreign_daemon() || self.store.take_grant_cancellation()?.is_none() {
            return Ok(());
        }
        self.cancel_computer_use()
    }

    fn change_computer_use(&self, summary: &str, change: impl FnOnce(&mut Settings)) -> Result<()> {
        self.store.update_settings(change)?;
        self.record("computer.settings", None, summary.into());
        // A service that misses this learns of the change from the file.
        _ = self.tell_services(&Request::Reload);
        Ok(())
    }

    pub(crate) fn tell_services(&self, request: &Request) -> Result<()> {
        let tell = |holder| match Front::visit(&holder).and_then(|mut front| front.request(request)) {
            // One that has left the seat has no grants.
            Err(_) if self.store.seat_holders()?.iter().any(|it| it.address == holder.address) => {
                Err(Error::Unresponsive(holder.pid))
            }
            _ => Ok(()),
        };
        self.store.seat_holders()?.into_iter().map(tell).fold(Ok(()), Result::and)
    }
}
