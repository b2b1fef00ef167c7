use std::time::Duration;

use crate::host::Pin;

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
}

impl Failure {
    /// Whether trying again is useless. Repeating a rejected token also gets the whole address blocked.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Rejected(_) | Self::KeyChanged { .. })
    }
}
