//! Credentials. None has `Debug` or `Display`, so none reaches a log by accident.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

/// The bearer of a pairing: it authenticates the socket and HTTP calls until it expires or is revoked.
#[derive(Clone, PartialEq, Eq)]
pub struct SessionToken(String);

impl SessionToken {
    /// Wraps a token.
    pub fn new(token: impl Into<String>) -> Self {
        Self(token.into())
    }

    /// The token itself, for the wire and the sessions file.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Names the token in a file that must not hold it.
    pub fn digest(&self) -> String {
        STANDARD.encode(Sha256::digest(&self.0))
    }

    /// Enough to recognise the token by, such as `79d2cf41…8d8c`. Nothing of a short one is shown.
    pub fn masked(&self) -> String {
        let tail = self.0.len().saturating_sub(4);
        match (self.0.get(..8), self.0.get(tail..)) {
            (Some(head), Some(tail)) if self.0.len() >= 32 => format!("{head}…{tail}"),
            _ => "(redacted)".into(),
        }
    }
}

/// Can be traded once for a new [`SessionToken`] and a new one of its own kind.
#[derive(Clone, PartialEq, Eq)]
pub struct RefreshToken(String);

impl RefreshToken {
    /// Wraps a token.
    pub fn new(token: impl Into<String>) -> Self {
        Self(token.into())
    }

    /// The token itself, for the wire and its file.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

/// Six letters or digits that can be traded once for a [`SessionToken`].
#[derive(Clone, PartialEq, Eq)]
pub struct PairingCode(String);

/// The text is not a pairing code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a pairing code is six letters or digits; `hermes pair` on the relay's host makes one")]
pub struct InvalidCode;

impl PairingCode {
    /// Reads a code as people type it: in any case, with spaces or dashes.
    pub fn parse(text: &str) -> Result<Self, InvalidCode> {
        let code = text.replace(|c: char| c.is_whitespace() || c == '-', "").to_ascii_uppercase();
        let valid = code.len() == 6 && code.bytes().all(|byte| byte.is_ascii_alphanumeric());
        valid.then_some(Self(code)).ok_or(InvalidCode)
    }

    /// The code itself, for the wire.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

/// What the client proves itself with.
#[derive(Clone, PartialEq, Eq)]
pub enum Credential {
    /// A code. It is sent at most once, and the token that it earns is used from then on.
    Code(PairingCode),
    /// The token of an earlier pairing.
    Token(SessionToken),
}

/// The variables that may hold a credential, which no child process inherits.
pub const VARIABLES: [&str; 3] = ["HERMES_RELAY_TOKEN", "HERMES_RELAY_CODE", "HERMES_RELAY_PAIR_QR"];
