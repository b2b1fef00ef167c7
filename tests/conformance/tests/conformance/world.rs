//! One case's relay, scheme and driver.

use std::net::SocketAddr;
use std::time::Duration;

use hermes_relay_core::connection::{Retry, Target};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::secret::{Credential, PairingCode, SessionToken};
use hermes_relay_loopback::{Certs, Relay, Timings};

use crate::drivers::{Resolver, Runtime, Trust};
use crate::peer::Peer;

/// How long a case waits for anything before it fails.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) struct World {
    pub(crate) relay: Relay,
    /// `None` over `ws`.
    pub(crate) certs: Option<Certs>,
    runtime: Runtime,
}

/// A client that has yet to start.
pub(crate) struct Setup {
    pub(crate) target: Target,
    pub(crate) trust: Trust,
    pub(crate) resolver: Option<Resolver>,
    pub(crate) runtime: Runtime,
}

impl World {
    pub(crate) fn ws(runtime: Runtime) -> Self {
        Self::new(runtime, None)
    }

    pub(crate) fn wss(runtime: Runtime) -> Self {
        Self::new(runtime, Some(Certs::generate().unwrap()))
    }

    fn new(runtime: Runtime, certs: Option<Certs>) -> Self {
        let mut relay = Relay::builder().timings(Timings { call: PATIENCE, ..Timings::default() });
        if let Some(certs) = &certs {
            relay = relay.tls(certs.server_config.clone());
        }
        Self { relay: relay.start().unwrap(), certs, runtime }
    }

    /// A client that will pair with a new code, in one attempt.
    pub(crate) fn setup(&self) -> Setup {
        let code = Credential::Code(PairingCode::parse(&self.relay.new_code()).unwrap());
        let target = Target::new(self.relay.url().parse::<RelayUrl>().unwrap(), code);
        let trust = self.certs.as_ref().map(|certs| Trust::with_extra_roots(&certs.ca_pem).unwrap());
        Setup {
            target: Target { auth_timeout: PATIENCE, ..target },
            trust: trust.unwrap_or_default(),
            resolver: None,
            runtime: self.runtime,
        }
    }

    /// Waits until the relay has seen the client's tools.
    pub(crate) fn serving(&self, mut peer: Peer) -> Peer {
        peer.connected();
        let advertised =
            |relay: &Relay| matches!(&relay.desktops()[..], [one] if one["advertised_tools"].is_array());
        assert!(peer.during(|| self.relay.wait_for(PATIENCE, advertised)));
        peer
    }
}

impl Setup {
    pub(crate) fn token(mut self, token: &str) -> Self {
        self.target.credential = Credential::Token(SessionToken::new(token));
        self
    }

    pub(crate) fn retrying(mut self) -> Self {
        self.target.retry = Retry::Always;
        self
    }

    /// Dials `authority`, a host and port, with the same scheme.
    pub(crate) fn via(mut self, authority: impl std::fmt::Display) -> Self {
        let scheme = if self.target.route.url.is_tls() { "wss" } else { "ws" };
        self.target.route.url = format!("{scheme}://{authority}").parse().unwrap();
        self
    }

    /// Dials `name`, which `resolver` looks up.
    pub(crate) fn named(
        mut self,
        name: &'static str,
        resolver: impl Fn() -> std::io::Result<Vec<SocketAddr>> + Send + Sync + 'static,
    ) -> Self {
        self.resolver = Some(Box::new(move |asked, port| {
            assert_eq!((asked, port), (name, 8767));
            resolver()
        }));
        self.via(format!("{name}:8767"))
    }

    pub(crate) fn start(self) -> Peer {
        Peer::start(self)
    }
}
