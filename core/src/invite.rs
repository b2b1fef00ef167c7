//! The invite that `hermes pair` prints: a code, and the routes to its host.

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use serde_json::{Value, json};

use crate::routes::{self, Route};
use crate::secret::PairingCode;

/// The longest text that is searched for an invite, in bytes.
pub const LONGEST: usize = 256 * 1024;
/// How many routes of an invite are kept. All are probed at once.
const ROUTES: usize = 16;
/// How many places in the text are tried as the start of an invite.
const STARTS: usize = 32;

/// What is needed of an invite. The Hermes API key that it also holds is dropped while reading it.
#[derive(Clone)]
pub struct Invite {
    /// The pairing code.
    pub code: PairingCode,
    /// The host's routes, as the sessions file spells them. One may hold a Reach credential.
    pub candidates: Vec<Value>,
}

/// Why some text cannot be paired with. The text is never repeated, as it holds secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidInvite {
    /// It is longer than [`LONGEST`].
    #[error("that is too long for an invite; paste only the hermes-relay://pair link")]
    TooLong,
    /// No invite was found in it.
    #[error("that is not a whole invite; copy all of the hermes-relay://pair link that `hermes pair` prints")]
    Unreadable,
    /// Its version is below 1, or no number.
    #[error("the invite's version is not valid; make a new one with `hermes pair` on the host")]
    Version,
    /// It has no relay, or no usable code.
    #[error(
        "the invite holds no relay pairing code; start the relay on the host, then run `hermes pair` again"
    )]
    NoCode,
    /// Every route leads through the Dashboard.
    #[error(
        "the invite holds only Dashboard routes, which need a Dashboard sign-in that this client cannot make. \
         Ask the host for a direct route: `hermes pair --legacy-direct-relay`, or the Dashboard's CLI+UI choice"
    )]
    DashboardOnly,
    /// No route is well formed.
    #[error("the invite holds no usable relay address; make a new one with `hermes pair` on the host")]
    NoRoute,
}

impl Invite {
    /// Finds an invite in `text`: a link, JSON or base64, with anything around it.
    ///
    /// ```
    /// # use hermes_relay_core::invite::Invite;
    /// let invite = Invite::parse(r#"Here: {"relay": {"url": "ws://nas.local:8767", "code": "abc123"}}"#)?;
    /// assert_eq!(invite.routes(true)[0].label(), "LAN");
    /// # Ok::<(), hermes_relay_core::invite::InvalidInvite>(())
    /// ```
    pub fn parse(text: &str) -> Result<Self, InvalidInvite> {
        if text.len() > LONGEST {
            return Err(InvalidInvite::TooLong);
        }
        let invite = find(text).ok_or(InvalidInvite::Unreadable)?;
        if !invite["hermes"].is_null() && invite["hermes"].as_f64().is_none_or(|version| version < 1.0) {
            return Err(InvalidInvite::Version);
        }
        let listed = invite["endpoints"].as_array().into_iter().flatten();
        let mut candidates: Vec<_> = listed.filter_map(routes::stored_form).take(ROUTES).collect();
        if candidates.iter().all(routes::is_dashboard) {
            candidates.extend(only_candidate(&invite["relay"]));
        }
        if !candidates.is_empty() && candidates.iter().all(routes::is_dashboard) {
            return Err(InvalidInvite::DashboardOnly);
        }
        let code = invite["relay"]["code"].as_str().and_then(|code| PairingCode::parse(code).ok());
        let code = code.ok_or(InvalidInvite::NoCode)?;
        if candidates.is_empty() { Err(InvalidInvite::NoRoute) } else { Ok(Self { code, candidates }) }
    }

    /// The routes to try, best first. There is at least one.
    pub fn routes(&self, prefer_secure: bool) -> Vec<Route> {
        routes::from_candidates(&self.candidates, prefer_secure)
    }
}

/// Every form is JSON or its base64, which starts with `ey` or `ew`; a link is only text around that.
fn find(text: &str) -> Option<Value> {
    let bytes = text.as_bytes();
    let starts_word = |at: usize| at == 0 || !bytes[at - 1].is_ascii_alphanumeric();
    let objects = (0..bytes.len()).filter_map(|at| match bytes[at..] {
        [b'{', ..] => Some(first_value(&bytes[at..])),
        [b'e', b'y' | b'w', ..] if starts_word(at) => Some(first_value(&decode(&bytes[at..]))),
        _ => None,
    });
    objects.take(STARTS).flatten().find(|object| {
        ["/hermes", "/key", "/endpoints", "/relay/code"].iter().any(|field| object.pointer(field).is_some())
    })
}

fn first_value(json: &[u8]) -> Option<Value> {
    serde_json::Deserializer::from_slice(json).into_iter().next()?.ok()
}

/// Reads on across line ends, where a terminal wrapped it. Words that follow only add bytes after the JSON.
fn decode(text: &[u8]) -> Vec<u8> {
    let digits = text.iter().filter(|byte| !byte.is_ascii_whitespace()).map_while(|&byte| match byte {
        b'+' | b'-' => Some(b'-'),
        b'/' | b'_' => Some(b'_'),
        _ => byte.is_ascii_alphanumeric().then_some(byte),
    });
    let mut digits: Vec<_> = digits.collect();
    digits.resize(digits.len().next_multiple_of(4), b'A');
    GeneralPurpose::new(&URL_SAFE, NO_PAD).decode(digits).expect("whole groups of digits are base64")
}

/// Versions 1 and 2 name one address.
fn only_candidate(relay: &Value) -> Option<Value> {
    let route = Route::from(relay["url"].as_str()?.parse::<crate::host::RelayUrl>().ok()?);
    let role = if route.role == "tailscale" { "tailscale" } else { "lan" };
    routes::stored_form(&json!({ "role": role, "relay": relay }))
}
