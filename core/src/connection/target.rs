use std::time::Duration;

use super::AUTH_TIMEOUT;
use crate::routes::Route;
use crate::secret::Credential;

/// When to dial again after a failure. A rejected credential or a changed key is always final.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// Never.
    Never,
    /// For ever, once there has been one connection, or while a network waits to be confirmed.
    OnceConnected,
    /// For ever.
    Always,
}

/// Where to connect, and as whom.
#[derive(Clone)]
pub struct Target {
    /// The relay.
    pub route: Route,
    /// The host's other routes. With any, each attempt probes them all and takes the best that answers.
    pub other_routes: Vec<Route>,
    /// A pairing code or a session token.
    pub credential: Credential,
    /// When to dial again.
    pub retry: Retry,
    /// How long dialling a route and authenticating may take.
    pub auth_timeout: Duration,
    /// Whether plain routes are for confirmed networks only. The host must then answer [`Need::Whereabouts`].
    pub guarded: bool,
    /// Whether a rejected token may be renewed. The host must then answer [`Need::Renewal`].
    pub renewable: bool,
}

impl Target {
    /// One attempt at one route, with the default timeout.
    pub fn new(route: impl Into<Route>, credential: Credential) -> Self {
        Self {
            route: route.into(),
            other_routes: Vec::new(),
            credential,
            retry: Retry::Never,
            auth_timeout: AUTH_TIMEOUT,
            guarded: false,
            renewable: false,
        }
    }

    /// One attempt at the best of `routes`. `None` if there are none.
    pub fn among(routes: impl IntoIterator<Item = Route>, credential: Credential) -> Option<Self> {
        let mut routes = routes.into_iter();
        let first = Self::new(routes.next()?, credential);
        Some(Self { other_routes: routes.collect(), ..first })
    }
}

/// Something that only the host can find out. Each takes the place of one that is still unanswered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Look at the network as it is now, and call `handle_whereabouts`.
    Whereabouts,
    /// The token was rejected. Call `handle_renewal`, after `set_pairing` if another process has renewed it.
    /// No other process may use the refresh token until the attempt's outcome is stored.
    Renewal,
}
