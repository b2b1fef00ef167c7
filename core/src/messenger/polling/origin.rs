use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

/// Where the messenger's API is: a scheme, a host and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    text: String,
    is_loopback: bool,
}

/// Why some text is not an origin. The text is not repeated, as it may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it {0}; it should look like https://host or https://host:port")]
pub struct InvalidOrigin(&'static str);

impl Origin {
    /// The messenger's own.
    pub const PUBLIC: &str = "https://api.relayapp.im";

    /// The same for every spelling, with no trailing slash.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it is this machine.
    pub fn is_loopback(&self) -> bool {
        self.is_loopback
    }
}

impl FromStr for Origin {
    type Err = InvalidOrigin;

    fn from_str(text: &str) -> Result<Self, InvalidOrigin> {
        let url = Url::parse(text.trim()).map_err(|_| InvalidOrigin("is not a URL"))?;
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback) {
            return Err(InvalidOrigin("must be HTTPS, unless it is this machine"));
        }
        let text = url.origin().ascii_serialization();
        if url.as_str().strip_suffix('/') != Some(&text) {
            return Err(InvalidOrigin("must hold no user name, path, query or fragment"));
        }
        Ok(Self { text, is_loopback })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
