//! Choosing a host and its credential, and pairing.

use hermes_relay_core::connection::{ConnectionEvent, Session, Target};
use hermes_relay_core::host::{RelayUrl, Route};
use hermes_relay_core::secret::{Credential, SessionToken};
use hermes_relay_core::{Config, Event};
use hermes_relay_smol::{Driver, now};
use hermes_relay_store::Login;

use crate::{App, Error, Result};

/// A host, and all that it takes to connect to it.
#[derive(Clone)]
pub struct Pairing {
    /// The address that it was paired at. Its policy and its tool service belong to this.
    pub host: RelayUrl,
    pub(crate) route: Route,
    pub(crate) token: SessionToken,
    /// Whether the token is the stored one, and not one that the user passed.
    pub(crate) stored: bool,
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
    pub fn pairing(&self, url: &RelayUrl, token: Option<SessionToken>) -> Result<Pairing> {
        let Some(session) = self.store.session(url)? else {
            let token = token.ok_or_else(|| Error::NotPaired(url.clone().into()))?;
            return Ok(Pairing { host: url.clone(), route: url.clone().into(), token, stored: false });
        };
        Ok(Pairing {
            route: session.route(url).map_err(|error| Error::Pin(url.clone().into(), error))?,
            stored: token.as_ref().is_none_or(|token| *token == session.token),
            token: token.unwrap_or(session.token),
            host: session.url,
        })
    }

    /// Trades a code, or a token from elsewhere, for a stored pairing. It replaces the host's old one and
    /// its pin, but only once the relay has accepted the credential.
    pub fn pair(&self, url: &RelayUrl, credential: Credential) -> Result<hermes_relay_store::Session> {
        // A code works once, so what would stop its token being saved must come out before it is spent.
        self.store.sessions()?;
        let target =
            Target { auth_timeout: self.settings.auth_timeout, ..Target::new(url.clone(), credential) };
        let mut driver = Driver::new(Config::new(self.device()?, target), self.settings.trust(url)?);
        let mut saved = None;
        loop {
            match smol::block_on(driver.next()) {
                Event::Connection(ConnectionEvent::Connected(session)) => {
                    saved = Some(self.store.save_pairing(url, &login(&session)));
                    driver.client().close(now());
                }
                Event::Connection(ConnectionEvent::Stopped(Some(cause))) => {
                    return Err(Error::Pair(url.clone().into(), cause));
                }
                Event::Connection(ConnectionEvent::Stopped(None)) => {
                    let session = saved.expect("the socket is closed only after it connected")?;
                    self.announce(&session.url, "host.pair", "paired".into());
                    return Ok(session);
                }
                _ => {}
            }
        }
    }
}

pub(crate) fn login(session: &Session) -> Login {
    Login {
        server_version: session.server_version.clone(),
        expires_at: session.expires_at,
        grants: session.grants.clone().unwrap_or_default(),
        pin: session.pin,
        ..Login::new(session.token.clone())
    }
}
