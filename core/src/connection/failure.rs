use std::time::Duration;

use crate::host::Pin;
use crate::network::NetworkId;
use crate::routes::{Refusal, Route};

/// Why a socket could not be opened, or has ended. Any text in it may be the server's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The name did not resolve, or nothing took the connection.
    #[error("cannot connect: {0}")]
    Unreachable(String),
    /// The certificate did not pass. A captive portal causes this, so it is worth another try.
    #[error("the server's certificate is not trusted: {0}")]
    Untrusted(String),
    /// The certificate passed, but its key is not the pinned one. No credential was sent.
    #[error("the server's key has changed from {pinned} to {found}")]
    KeyChanged {
        /// The key that was expected.
        pinned: Pin,
        /// The key that the server holds.
        found: Pin,
    },
    /// The server answered the upgrade with HTTP 429.
    #[error("the relay has blocked this address for a few minutes, after too many failed sign-ins")]
    RateLimited,
    /// The server answered, but not as a relay does.
    #[error("the server is not a relay: {0}")]
    NotARelay(String),
    /// Dialling and authenticating took longer than this.
    #[error("auth timed out after {}ms", .0.as_millis())]
    TimedOut(Duration),
    /// The code or token is unknown, expired or revoked. The relay does not say which.
    #[error("relay rejected credentials: {0}")]
    Rejected(String),
    /// A ping went unanswered.
    #[error("the relay stopped answering")]
    Silent,
    /// The socket was closed or broke.
    #[error("the connection was lost: {0}")]
    Lost(String),
    /// A probe or a request went unanswered for this long.
    #[error("no answer in {} s", .0.as_secs())]
    NoAnswer(Duration),
    /// The route is plain, and the user has not said that it leads to the host on this network. It was not dialled.
    #[error(
        "this network ({0}) is not confirmed for an unencrypted route; see `hermes-relay hosts trust-network`"
    )]
    Unconfirmed(NetworkId),
    /// A Reach broker made no match.
    #[error(transparent)]
    Broker(Refusal),
    /// Each of several routes failed, for these reasons.
    #[error("no route works{}", .0.iter().map(|(route, why)| format!("; {}: {why}", route.label())).collect::<String>())]
    NoRoute(Vec<(Route, Failure)>),
    /// The relay no longer knows the session behind an open socket, or could not be asked whether it does.
    #[error("the session may have expired or been revoked")]
    SessionOver,
    /// The session is over, and its refresh token was kept back, as the tokens that replace it could not be stored.
    #[error("the session cannot be renewed yet: {0}")]
    CannotRenew(String),
    /// The socket was closed on purpose.
    #[error("moving to a better route")]
    BetterRoute,
}

impl Failure {
    /// Whether trying again is useless. Repeating a rejected token also gets the whole address blocked.
    pub fn is_final(&self) -> bool {
        self.causes().all(|cause| {
            matches!(
                cause,
                Self::Rejected(_)
                    | Self::KeyChanged { .. }
                    | Self::Broker(Refusal::Credential(_) | Refusal::Version)
            )
        })
    }

    /// The network whose confirmation would open a route.
    pub fn unconfirmed(&self) -> Option<&NetworkId> {
        self.causes()
            .find_map(|cause| if let Self::Unconfirmed(network) = cause { Some(network) } else { None })
    }

    /// The reason for each route, best first.
    pub fn causes(&self) -> impl Iterator<Item = &Self> {
        let (own, routes) =
            if let Self::NoRoute(routes) = self { (None, &routes[..]) } else { (Some(self), &[][..]) };
        own.into_iter().chain(routes.iter().map(|(_, cause)| cause))
    }
}
