//! What the relay says on the `terminal` channel.

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny};

use super::ListedSession;
use crate::wire::{Explanation, Text};

pub(crate) enum Message<'a> {
    Attached(Attached<'a>),
    Output(Output<'a>),
    Detached(Detached<'a>),
    Sessions(Vec<ListedSession>),
    Error(String),
    /// This one comes on `system`.
    GrantExpired,
}

#[derive(Deserialize)]
pub(crate) struct Attached<'a> {
    #[serde(borrow)]
    session_name: Option<Text<'a>>,
    #[serde(default)]
    pub(super) reattach: bool,
    #[serde(default)]
    pub(super) tmux_available: bool,
    #[serde(borrow)]
    pub(super) replay: Option<Text<'a>>,
}

#[derive(Deserialize)]
pub(crate) struct Output<'a> {
    #[serde(borrow)]
    session_name: Option<Text<'a>>,
    #[serde(borrow)]
    pub(super) data: Text<'a>,
}

#[derive(Deserialize)]
pub(crate) struct Detached<'a> {
    #[serde(borrow)]
    session_name: Option<Text<'a>>,
    #[serde(default)]
    pub(super) reason: String,
}

impl<'a> Message<'a> {
    /// Reads the payload of a message of this type. An unknown type gives `None`.
    pub(crate) fn read<D: Deserializer<'a>>(kind: &str, json: D) -> Result<Option<Self>, D::Error> {
        #[derive(Deserialize)]
        struct Listing {
            sessions: Vec<ListedSession>,
        }
        // A failed kill has both `message` and `reason`, which `Explanation` takes for the same field.
        #[derive(Deserialize)]
        struct Refusal<'a> {
            #[serde(default, borrow)]
            message: Text<'a>,
        }
        Ok(Some(match kind {
            "terminal.output" => Self::Output(Output::deserialize(json)?),
            "terminal.attached" => Self::Attached(Attached::deserialize(json)?),
            "terminal.detached" => Self::Detached(Detached::deserialize(json)?),
            "terminal.sessions" => Self::Sessions(Listing::deserialize(json)?.sessions),
            "terminal.error" => Self::Error(Refusal::deserialize(json)?.message.0.into_owned()),
            "error" => {
                let is_ours = Explanation::deserialize(json)?.message.0.starts_with("Terminal grant expired");
                return Ok(is_ours.then_some(Self::GrantExpired));
            }
            _ => return IgnoredAny::deserialize(json).map(|_| None),
        }))
    }

    /// The session that it is about, if it says.
    pub(super) fn session(&self) -> Option<&str> {
        match self {
            Self::Attached(Attached { session_name, .. })
            | Self::Output(Output { session_name, .. })
            | Self::Detached(Detached { session_name, .. }) => Some(&session_name.as_ref()?.0),
            Self::Sessions(_) | Self::Error(_) | Self::GrantExpired => None,
        }
    }
}
