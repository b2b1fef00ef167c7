//! Choosing a host and its credential, and pairing.

use std::future::poll_fn;
use std::iter;

use hermes_relay_core::connection::{ConnectionEvent, Session, Target};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::invite::Invite;
use hermes_relay_core::network::Whereabouts;
use hermes_relay_core::routes::{Probe, Route, Via, needs_dashboard};
use hermes_relay_core::secret::{Credential, SessionToken};
use hermes_relay_core::{Config, Event};
use hermes_relay_os::network;
use hermes_relay_smol::{Driver, now};
use hermes_relay_store::Login;

use crate::{App, Error, Result};

/// A host, and all that it takes to connect to it.
#[derive(Clone)]
pub struct Pairing {
    /// The address that it was paired at. Its policy and its tool service belong to this.
    pub host: RelayUrl,
    /// The route that was named.
    pub(crate) route: Route,
    /// The routes to choose among, best first. There is at least one.
    pub(crate) routes: Vec<Route>,
    pub(crate) token: SessionToken,
    /// Whether the token is the stored one, and not one that the user passed.
    pub(crate) stored: bool,
    /// Whether its plain routes are for confirmed networks only.
    pub(crate) guarded: bool,
}

impl Pairing {
    /// The pairing with only the route that was named, on any network: the user chose address and token.
    #[must_use]
    pub fn as_given(self) -> Self {
        Self { routes: vec![self.route.clone()], guarded: false, ..self }
    }
}

impl App {
    /// The host to use: the one `named`, else the selected one, else the only one.
    pub fn choose_host(&self, named: Option<RelayUrl>) -> Result<RelayUrl> {
        if let Some(url) = named {
            // Pairing adds the usual port to an address that has none, and the user need not remember that.
            let with_port = RelayUrl::for_pairing(url.as_str()).ok().filter(|other| *other != url);
            return Ok(match with_port {
                Some(other)
                    if self.store.session(&url)?.is_none() && self.store.session(&other)?.is_some() =>
                {
                    other
                }
                _ => url,
            });
        }
        let mut paired: Vec<_> = self.store.sessions()?.into_iter().map(|session| session.url).collect();
        if paired.len() > 1 {
            let selected = self.store.hosts()?.selected.and_then(|url| self.store.session(&url).transpose());
            return selected.transpose()?.map(|session| session.url).ok_or(Error::SeveralHosts(paired));
        }
        paired.pop().ok_or(Error::NoHost)
    }

    /// The stored pairing for `url`, with `token` in place of its own if one is given. No socket is opened.
    ///
    /// Naming another of the host's routes than the one it was paired at puts that route first.
    pub fn pairing(&self, url: &RelayUrl, token: Option<SessionToken>) -> Result<Pairing> {
        let Some(session) = self.store.session(url)? else {
            let token = token.ok_or_else(|| Error::NotPaired(url.clone().into()))?;
            let route = Route::from(url.clone());
            let routes = vec![route.clone()];
            return Ok(Pairing { host: url.clone(), route, routes, token, stored: false, guarded: false });
        };
        let damaged = |error| Error::Pin(url.clone().into(), error);
        let (route, mut routes) = (session.route(url).map_err(damaged)?, session.routes().map_err(damaged)?);
        if url.id() != session.url.id() {
            routes
                .iter_mut()
                .for_each(|other| other.level = if other.is(&route) { 0 } else { other.level + 1 });
            routes.sort_by_key(|route| (route.broker().is_some(), route.level));
        }
        Ok(Pairing {
            route,
            routes,
            guarded: true,
            stored: token.as_ref().is_none_or(|token| *token == session.token),
            token: token.unwrap_or(session.token),
            host: session.url,
        })
    }

    /// Trades a code, or a token from elsewhere, for a stored pairing. It replaces the host's old one and
    /// its pin, but only once the relay has accepted the credential.
    pub fn pair(&self, url: &RelayUrl, credential: Credential) -> Result<hermes_relay_store::Session> {
        if needs_dashboard(url) {
            return Err(Error::Dashboard(url.clone().into()));
        }
        // Nothing but its pin vouches for a Secure Link address, so that one is kept, with the routes around it.
        let known = self.store.session(url)?.and_then(|old| {
            let route = old.route(url).ok().filter(|route| route.via != Via::Direct)?;
            Some((route, old.candidates().cloned().collect(), old.prefers_secure()))
        });
        let (route, candidates, prefer_secure) =
            known.unwrap_or_else(|| (url.clone().into(), Vec::new(), false));
        let paired = self.pair_among(&[route], credential, candidates, prefer_secure, |_| {});
        paired.map(|(session, _)| session)
    }

    /// Pairs over the best of an invite's routes that answers, which it returns too, and stores them all.
    pub fn accept_invite(
        &self,
        invite: Invite,
        prefer_secure: bool,
        show: impl FnMut(&Probe),
    ) -> Result<(hermes_relay_store::Session, Route)> {
        let routes = invite.routes(prefer_secure);
        self.pair_among(&routes, Credential::Code(invite.code), invite.candidates, prefer_secure, show)
    }

    /// The pairing as it is stored now: its token may have been renewed since it was read.
    pub(crate) fn latest(&self, pairing: &Pairing) -> Result<Pairing> {
        if !pairing.stored {
            return Ok(pairing.clone());
        }
        let latest = self.pairing(&pairing.route.url, None)?;
        Ok(if pairing.guarded { latest } else { latest.as_given() })
    }

    pub(crate) fn target(&self, routes: &[Route], credential: Credential) -> Target {
        let target =
            Target::among(routes.to_vec(), credential).expect("a pairing and an invite have a route");
        Target { auth_timeout: self.settings.auth_timeout, ..target }
    }

    fn pair_among(
        &self,
        routes: &[Route],
        credential: Credential,
        candidates: Vec<serde_json::Value>,
        prefer_secure: bool,
        mut show: impl FnMut(&Probe),
    ) -> Result<(hermes_relay_store::Session, Route)> {
        // A code works once, so what would stop its token being saved must come out before it is spent.
        self.store.check_pairing_files()?;
        self.store.check_room()?;
        let interfaces =
            if routes.iter().any(Route::is_exposed) { network::interfaces() } else { Vec::new() };
        let networks = Whereabouts { interfaces, confirmed: Vec::new() }.unconfirmed(routes);
        let config = Config::new(self.device()?, self.target(routes, credential));
        let mut driver = Driver::new(config, self.settings.trust(routes)?);
        let accepted = loop {
            let event = poll_fn(|context| {
                let event = driver.poll_next(context);
                iter::from_fn(|| driver.client().poll_probe()).for_each(|probe| show(&probe));
                event
            });
            match smol::block_on(event) {
                Event::Connection(ConnectionEvent::Connected(session)) => break session,
                Event::Connection(ConnectionEvent::Stopped(Some(cause))) => {
                    return Err(Error::Pair(routes[0].url.clone().into(), cause));
                }
                _ => {}
            }
        };
        let endpoint_role = (!candidates.is_empty()).then(|| accepted.route.role.clone());
        let login = Login { endpoint_role, candidates, prefer_secure, networks, ..login(&accepted) };
        let saved = self.store.save_pairing(&accepted.route.url, &login);
        driver.client().close(now());
        while !matches!(smol::block_on(driver.next()), Event::Connection(ConnectionEvent::Stopped(_))) {}
        let session = saved?;
        self.announce(&session.url, "host.pair", "paired".into());
        Ok((session, accepted.route))
    }
}

pub(crate) fn login(session: &Session) -> Login {
    Login {
        server_version: session.server_version.clone(),
        expires_at: session.expires_at,
        grants: session.grants.clone().unwrap_or_default(),
        pin: session.pin,
        refresh_token: session.refresh_token.clone(),
        broker: session.broker.clone(),
        ..Login::new(session.token.clone())
    }
}
