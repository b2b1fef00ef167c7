//! Where a relay is, and how it is recognised.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};
use url::Url;

pub use crate::routes::Route;

/// The port that a relay listens on unless it is told otherwise.
const DEFAULT_PORT: u16 = 8767;

/// A relay's address, checked, and still spelled as the user gave it.
///
/// ```
/// # use hermes_relay_core::host::RelayUrl;
/// let url: RelayUrl = "wss://Relay.example/hermes/health".parse()?;
/// assert_eq!(url.socket_url(), "wss://relay.example/hermes/ws");
/// # Ok::<(), hermes_relay_core::host::InvalidUrl>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RelayUrl {
    typed: String,
    parsed: Url,
}

/// Why some text is not a relay's address. The text is not repeated, as it may hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the relay URL {0}; it should look like ws://host:8767 or wss://host")]
pub struct InvalidUrl(&'static str);

impl RelayUrl {
    /// Parses an address typed while pairing, where `ws://` with no port means the relay's usual one.
    pub fn for_pairing(text: &str) -> Result<Self, InvalidUrl> {
        let mut url: Self = text.parse()?;
        // The parser forgets a port that is the scheme's default.
        let typed_80 = url.typed.split('/').nth(2).is_some_and(|authority| authority.ends_with(":80"));
        if !url.is_tls() && url.parsed.port().is_none() && !typed_80 {
            url.parsed.set_port(Some(DEFAULT_PORT)).expect("a ws URL has a host");
            url.typed = url.parsed.as_str().trim_end_matches('/').into();
        }
        Ok(url)
    }

    /// The address as it was given, trimmed. The sessions file is keyed by this.
    pub fn as_str(&self) -> &str {
        &self.typed
    }

    /// The same for every spelling of this address. The policy file is keyed by this.
    pub fn id(&self) -> HostId {
        HostId(self.parsed.as_str().trim_end_matches('/').into())
    }

    /// Whether the route is `wss`.
    pub fn is_tls(&self) -> bool {
        self.parsed.scheme() == "wss"
    }

    /// The host name or IP address, without brackets.
    pub fn host(&self) -> &str {
        self.parsed.host_str().expect("a ws URL has a host").trim_matches(['[', ']'])
    }

    /// The TCP port.
    pub fn port(&self) -> u16 {
        self.parsed.port_or_known_default().expect("ws and wss have default ports")
    }

    /// The URL to upgrade to a WebSocket.
    pub fn socket_url(&self) -> String {
        self.join("/ws")
    }

    /// The URL of `route`, such as `/health`, below the relay's base. Its scheme is still `ws` or `wss`.
    pub fn join(&self, route: &str) -> String {
        let path = self.parsed.path().trim_end_matches('/');
        let base = path.strip_suffix("/ws").or_else(|| path.strip_suffix("/health")).unwrap_or(path);
        format!("{}{base}{route}", &self.parsed[..url::Position::BeforePath])
    }
}

impl FromStr for RelayUrl {
    type Err = InvalidUrl;

    fn from_str(text: &str) -> Result<Self, InvalidUrl> {
        let typed = text.trim();
        let lower = typed.to_ascii_lowercase();
        let refuse = |why| Err(InvalidUrl(why));
        if !lower.starts_with("ws://") && !lower.starts_with("wss://") {
            return refuse("must start with ws:// or wss://");
        }
        // The URL parser would silently rewrite these, and the result would not be what was shown.
        let dotted = lower.split('/').any(|segment| matches!(segment, "." | ".."));
        let encoded = ["%2f", "%5c", "%2e"].iter().any(|escape| lower.contains(escape));
        if dotted || encoded || typed.contains(|c: char| c.is_control() || c.is_whitespace() || c == '\\') {
            return refuse("must not hold spaces, backslashes, dot segments or encoded separators");
        }
        let Ok(parsed) = Url::parse(typed) else { return refuse("has no valid host and port") };
        if !parsed.username().is_empty() || parsed.password().is_some() {
            return refuse("must not hold a user name or password");
        }
        if parsed.query().is_some() || parsed.fragment().is_some() {
            return refuse("must not hold a query or fragment");
        }
        Ok(Self { typed: typed.into(), parsed })
    }
}

impl fmt::Display for RelayUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.typed)
    }
}

/// A host's canonical URL: scheme and name in lower case, no default port, no trailing slash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostId(String);

impl HostId {
    /// The canonical URL.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// The SHA-256 of a certificate's public key, written `sha256/<base64>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pin([u8; 32]);

/// The text is not a certificate pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a certificate pin is `sha256/` and 44 characters of base64")]
pub struct InvalidPin;

impl Pin {
    /// The pin of a DER-encoded SubjectPublicKeyInfo.
    pub fn of(spki: &[u8]) -> Self {
        Self(Sha256::digest(spki).into())
    }
}

impl FromStr for Pin {
    type Err = InvalidPin;

    fn from_str(text: &str) -> Result<Self, InvalidPin> {
        let encoded = text.trim().strip_prefix("sha256/").ok_or(InvalidPin)?;
        let digest = STANDARD.decode(encoded).map_err(|_| InvalidPin)?;
        digest.try_into().map(Self).map_err(|_| InvalidPin)
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256/{}", STANDARD.encode(self.0))
    }
}
