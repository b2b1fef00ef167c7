//! The one way to a paired host's socket. It finds out what the core cannot, and stores what it learns.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hermes_relay_core::connection::{ConnectionEvent, Failure, Need, Retry, Session, Target};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::network::{Place, Whereabouts, place};
use hermes_relay_core::secret::{Credential, RefreshToken, SessionToken};
use hermes_relay_core::{Client, Config, Event};
use hermes_relay_os::elevation::is_elevated;
use hermes_relay_os::network::Watch;
use hermes_relay_smol::{Driver, now};
use hermes_relay_store::{Login, RefreshTurn};
use smol::channel::{self, Receiver};
use smol::future::FutureExt;
use smol::stream::Stream;
use smol::{Task, Timer};

use crate::error::trying;
use crate::login::login;
use crate::{App, Error, Pairing, Result};

const SAVE_AGAIN: Duration = Duration::from_secs(2);

/// A [`Driver`] that follows the network, renews its token and keeps its pairing's files up to date. It is
/// polled in the same way.
pub(crate) struct Socket {
    app: App,
    pairing: Pairing,
    driver: Driver,
    network: Option<(Watch, Pin<Box<Receiver<()>>>)>,
    /// The answer to a need, which may have to wait for a lock or for a gateway.
    errand: Option<Task<Finding>>,
    /// The refresh token that this attempt presents, which no other process may meanwhile.
    refreshing: Option<(RefreshTurn, RefreshToken)>,
    /// Whether the last attempt lacked the user's word for this network.
    unconfirmed: bool,
    unsaved: Option<Unsaved>,
    trouble: Option<Error>,
}

/// A login that the disk has not taken. It may hold the pairing's only tokens that still work.
struct Unsaved {
    route: RelayUrl,
    /// The token that the disk has.
    replaces: SessionToken,
    login: Login,
    retry: Timer,
}

enum Finding {
    Whereabouts(Result<Whereabouts>),
    Turn(hermes_relay_store::Result<RefreshTurn>),
}

impl App {
    /// Starts connecting to a paired host. `configure` adds the conversation or the tools.
    pub(crate) fn connect(
        &self,
        pairing: &Pairing,
        retry: Retry,
        configure: impl FnOnce(Config) -> Config,
    ) -> Result<Socket> {
        let pairing = self.latest(pairing)?;
        let target = self.target(&pairing.routes, Credential::Token(pairing.token.clone()));
        let target = Target { retry, guarded: pairing.guarded, renewable: pairing.stored, ..target };
        let config = configure(Config::new(self.device()?, target));
        let driver = Driver::new(config, self.settings.trust(&pairing.routes)?);
        let mut socket = Socket {
            app: self.clone(),
            pairing,
            driver,
            network: None,
            errand: None,
            refreshing: None,
            unconfirmed: false,
            unsaved: None,
            trouble: None,
        };
        socket.watch_network();
        Ok(socket)
    }
}

impl Socket {
    pub(crate) fn client(&mut self) -> &mut Client {
        self.driver.client()
    }

    /// A login is on disk before it is reported, and before anything more is sent.
    pub(crate) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Event> {
        loop {
            while let Some((_, changes)) = &mut self.network
                && changes.as_mut().poll_next(context) == Poll::Ready(Some(()))
            {
                self.driver.client().handle_network_change(now());
            }
            while self.unsaved.as_mut().is_some_and(|unsaved| unsaved.retry.poll(context).is_ready()) {
                self.save_again();
            }
            if let Poll::Ready(event) = self.driver.poll_next(context) {
                if let Event::Connection(event) = &event {
                    self.note(event);
                }
                return Poll::Ready(event);
            }
            if let Some(need) = self.driver.client().poll_need() {
                self.look_into(need);
            }
            let Some(errand) = &mut self.errand else { return Poll::Pending };
            let finding = ready!(errand.poll(context));
            self.errand = None;
            self.answer(finding);
        }
    }

    /// What went wrong on this machine without ending the connection. Ask after each connection event.
    pub(crate) fn take_trouble(&mut self) -> Option<Error> {
        self.trouble.take()
    }

    /// Follows the stored pairing, from the next attempt on. Fails if there is none any more.
    pub(crate) fn reload(&mut self) -> Result<()> {
        self.save_again();
        let mut latest = self.app.latest(&self.pairing);
        if let (Ok(latest), Some(unsaved)) = (&mut latest, &self.unsaved)
            && latest.token == unsaved.replaces
        {
            latest.token = unsaved.login.token.clone();
        }
        if matches!(latest, Err(Error::NotPaired(_))) {
            _ = self.app.store.prune_refresh_tokens(None);
        }
        // Any of the user's programs could point the file at another relay.
        self.pairing = match latest? {
            latest if is_elevated() => Pairing { token: latest.token, ..self.pairing.clone() },
            latest => latest,
        };
        self.driver.client().set_pairing(self.pairing.routes.clone(), self.pairing.token.clone());
        self.watch_network();
        if std::mem::take(&mut self.unconfirmed) {
            self.driver.client().retry_now(now());
        }
        Ok(())
    }

    fn watch_network(&mut self) {
        let is_local = self.pairing.routes.iter().all(|route| place(route.first_hop()) == Place::Loopback);
        if self.network.is_none() && !is_local {
            let (changed, changes) = channel::bounded(1);
            let watch = Watch::start(move || _ = changed.try_send(())).map_err(trying("watch the network"));
            self.network = self.or_trouble(watch).map(|watch| (watch, Box::pin(changes)));
        }
    }

    fn look_into(&mut self, need: Need) {
        let (app, host) = (self.app.clone(), self.pairing.host.clone());
        self.refreshing.take_if(|_| need == Need::Renewal);
        self.errand = Some(smol::unblock(move || match need {
            Need::Whereabouts => Finding::Whereabouts(app.whereabouts(&host)),
            Need::Renewal => {
                Finding::Turn(app.store.refresh_turn().and_then(|turn| app.store.check_room().map(|()| turn)))
            }
        }));
    }

    fn answer(&mut self, finding: Finding) {
        match finding {
            Finding::Whereabouts(found) => {
                let whereabouts = self.or_trouble(found).unwrap_or_default();
                self.driver.client().handle_whereabouts(now(), &whereabouts);
            }
            Finding::Turn(Err(error)) => self.driver.client().put_off_renewal(now(), error.to_string()),
            Finding::Turn(Ok(turn)) => {
                let token = self.refresh_token();
                let found = Some(turn).zip(self.or_trouble(token).flatten());
                let taken = self
                    .driver
                    .client()
                    .handle_renewal(now(), found.as_ref().map(|(_, token)| token.clone()));
                self.refreshing = found.filter(|_| taken);
            }
        }
    }

    fn refresh_token(&mut self) -> Result<Option<RefreshToken>> {
        self.reload()?;
        Ok(self.app.store.refresh_token(&self.app.paired(&self.pairing.host)?)?)
    }

    fn note(&mut self, event: &ConnectionEvent) {
        let cause = match event {
            ConnectionEvent::Connected(session) => {
                self.save(session);
                None
            }
            ConnectionEvent::Retrying { cause, .. } => Some(cause),
            ConnectionEvent::Stopped(cause) => cause.as_ref(),
        };
        self.unconfirmed = cause.and_then(Failure::unconfirmed).is_some();
        if let (Some((_turn, token)), Some(Failure::Rejected(_))) = (self.refreshing.take(), cause) {
            let pruned = self.app.store.prune_refresh_tokens(Some(&token));
            self.or_trouble(pruned.map_err(Error::from));
        }
    }

    fn save(&mut self, session: &Session) {
        let used = std::mem::replace(&mut self.pairing.token, session.token.clone());
        let replaces = self.unsaved.take().map_or(used, |earlier| earlier.replaces);
        self.unsaved = Some(Unsaved {
            route: session.route.url.clone(),
            replaces,
            login: login(session),
            retry: Timer::interval(SAVE_AGAIN),
        });
        self.save_again();
    }

    /// Stores the last login, if the disk refused it before.
    fn save_again(&mut self) {
        let Some(Unsaved { route, replaces, login, .. }) = &self.unsaved else { return };
        let saved = self.app.store.save_login(route, replaces, login);
        if self.or_trouble(saved.map_err(Error::from)).is_some() {
            self.unsaved = None;
        }
    }

    fn or_trouble<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.trouble = Some(error)).ok()
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.save_again();
    }
}
