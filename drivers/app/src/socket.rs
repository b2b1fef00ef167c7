//! The one way to a paired host's socket.

use std::task::{Context, Poll, ready};

use hermes_relay_core::connection::{ConnectionEvent, Retry, Target};
use hermes_relay_core::secret::Credential;
use hermes_relay_core::{Client, Config, Event};
use hermes_relay_smol::Driver;

use crate::login::login;
use crate::{App, Error, Pairing, Result};

/// A [`Driver`] that keeps its pairing's files up to date. It is polled in the same way.
pub(crate) struct Socket {
    app: App,
    pairing: Pairing,
    driver: Driver,
    trouble: Option<Error>,
}

impl App {
    /// Starts connecting to a paired host. `configure` adds the conversation or the tools.
    pub(crate) fn connect(
        &self,
        pairing: &Pairing,
        retry: Retry,
        configure: impl FnOnce(Config) -> Config,
    ) -> Result<Socket> {
        let target = Target::new(pairing.route.clone(), Credential::Token(pairing.token.clone()));
        let target = Target { retry, auth_timeout: self.settings.auth_timeout, ..target };
        let config = configure(Config::new(self.device()?, target));
        let driver = Driver::new(config, self.settings.trust(&pairing.route.url)?);
        Ok(Socket { app: self.clone(), pairing: pairing.clone(), driver, trouble: None })
    }
}

impl Socket {
    pub(crate) fn client(&mut self) -> &mut Client {
        self.driver.client()
    }

    /// A login is stored before it is reported.
    pub(crate) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Event> {
        let event = ready!(self.driver.poll_next(context));
        if let Event::Connection(ConnectionEvent::Connected(session)) = &event {
            let Pairing { route, token, .. } = &self.pairing;
            self.trouble =
                self.app.store.save_login(&route.url, token, &login(session)).err().map(Into::into);
        }
        Poll::Ready(event)
    }

    /// What went wrong on this machine without ending the connection. Ask after each `Connected`.
    pub(crate) fn take_trouble(&mut self) -> Option<Error> {
        self.trouble.take()
    }

    /// Follows the stored pairing, from the next attempt on. Fails if there is none any more.
    pub(crate) fn reload(&mut self) -> Result<()> {
        if self.pairing.stored {
            self.pairing = self.app.pairing(&self.pairing.route.url, None)?;
            self.driver.client().set_pairing(self.pairing.route.clone(), self.pairing.token.clone());
        }
        Ok(())
    }
}
