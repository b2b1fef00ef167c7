//! Who may use a page that the client serves on loopback.
//!
//! Every program on the machine, and every site that its browser visits, can reach that port. So a request needs
//! the secret path, a `Host` that no other site's name can be rebound to, and the page's own `Origin`.

use sha2::{Digest, Sha256};

/// Guards one port.
pub struct Gate {
    port: u16,
    secret: String,
    ticket: Option<String>,
}

/// What of a request decides whether it is let in.
#[derive(Clone, Copy)]
pub struct Knock<'a> {
    /// Its method.
    pub method: &'a str,
    /// Its path, with any query.
    pub target: &'a str,
    /// Its `Host` header.
    pub host: Option<&'a str>,
    /// Its `Origin` header.
    pub origin: Option<&'a str>,
}

/// What to do with a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    /// Serve what has this name below the secret path.
    Serve(String),
    /// It has spent the ticket. Send it on to this path.
    Forward(String),
    /// It comes from another site.
    Foreign,
    /// It does not know the secret.
    Unknown,
}

impl Gate {
    /// `secret` must be random.
    pub fn new(port: u16, secret: [u8; 16]) -> Self {
        Self { port, secret: hex(secret), ticket: None }
    }

    /// The page's address.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/v/{}/", self.port, self.secret)
    }

    /// An address that leads to the page once, for a browser's command line, which other users can read.
    pub fn issue_ticket(&mut self, random: [u8; 16]) -> String {
        format!("http://127.0.0.1:{}/t/{}", self.port, self.ticket.insert(hex(random)))
    }

    /// Judges a request.
    pub fn admit(&mut self, Knock { method, target, host, origin }: Knock<'_>) -> Admission {
        let Some(host) = host.filter(|host| self.is_own(host)) else { return Admission::Foreign };
        // A browser names the origin of everything but a plain GET.
        if !origin.map_or(method == "GET", |origin| origin.strip_prefix("http://") == Some(host)) {
            return Admission::Foreign;
        }
        let path = target.split('?').next().unwrap_or_default();
        match path.splitn(4, '/').collect::<Vec<_>>()[..] {
            ["", "v", secret, name] if same(secret, &self.secret) => Admission::Serve(name.into()),
            ["", "t", ticket] if self.ticket.take_if(|own| same(ticket, own)).is_some() => {
                Admission::Forward(format!("/v/{}/", self.secret))
            }
            _ => Admission::Unknown,
        }
    }

    fn is_own(&self, host: &str) -> bool {
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        matches!(name, "127.0.0.1" | "localhost") && port == self.port.to_string()
    }
}

fn hex(bytes: [u8; 16]) -> String {
    format!("{:032x}", u128::from_be_bytes(bytes))
}

/// How long this takes says nothing of how much was guessed.
fn same(presented: &str, own: &str) -> bool {
    Sha256::digest(presented) == Sha256::digest(own)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = "/v/07070707070707070707070707070707/";
    const OWN: Knock<'_> = Knock { method: "GET", target: PAGE, host: Some("127.0.0.1:4000"), origin: None };

    #[test]
    fn only_the_page_itself_is_let_in() {
        let mut gate = Gate::new(4000, [7; 16]);
        let post = Knock { method: "POST", origin: Some("http://127.0.0.1:4000"), ..OWN };
        assert_eq!(gate.url(), format!("http://127.0.0.1:4000{PAGE}"));
        assert_eq!(gate.admit(OWN), Admission::Serve(String::new()));
        let turn = format!("{PAGE}turn?x=1");
        assert_eq!(gate.admit(Knock { target: &turn, ..post }), Admission::Serve("turn".into()));

        for host in [None, Some("rebound.test:4000"), Some("127.0.0.1:4001"), Some("127.0.0.1")] {
            assert_eq!(gate.admit(Knock { host, ..OWN }), Admission::Foreign, "{host:?}");
        }
        for origin in [None, Some("null"), Some("http://127.0.0.1:4001"), Some("https://127.0.0.1:4000")] {
            assert_eq!(gate.admit(Knock { origin, ..post }), Admission::Foreign, "{origin:?}");
        }
        for target in ["/", "", "/v//", "/t/", "/v/0707/", PAGE.trim_end_matches('/')] {
            assert_eq!(gate.admit(Knock { target, ..OWN }), Admission::Unknown, "{target}");
        }
    }

    #[test]
    fn a_ticket_works_once_and_a_wrong_one_does_not_spend_it() {
        let mut gate = Gate::new(4000, [7; 16]);
        let url = gate.issue_ticket([9; 16]);
        let ticket = Knock { target: url.strip_prefix("http://127.0.0.1:4000").unwrap(), ..OWN };

        assert_eq!(gate.admit(Knock { target: "/t/00", ..OWN }), Admission::Unknown);
        assert_eq!(gate.admit(ticket), Admission::Forward(PAGE.into()));
        assert_eq!(gate.admit(ticket), Admission::Unknown);
    }
}
