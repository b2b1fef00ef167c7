//! Channels whose messages a [`Client`](crate::Client) can carry unread, for a machine that runs elsewhere.

use std::borrow::Cow;

use serde::de::IntoDeserializer;
use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};

use crate::limits;

/// A channel that can be carried. `desktop` and `system` cannot: they speak for the socket itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    /// The agent's gateway.
    Tui,
    /// The typed stream.
    Chat,
    /// Shells on the server.
    Terminal,
}

/// A message from the relay, as it came.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// Its channel. `None` for a pong or an error on `system`, which can concern any of them.
    pub channel: Option<Channel>,
    /// Its JSON.
    pub text: String,
}

#[derive(Deserialize)]
struct Head<'a> {
    #[serde(borrow)]
    channel: Cow<'a, str>,
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
}

impl Channel {
    /// Whether whoever uses this channel may send `text`: a message of its own, or a ping.
    pub(crate) fn permits(self, text: &str) -> bool {
        text.len() <= limits::OUTBOUND_MESSAGE
            && serde_json::from_str(text).is_ok_and(|Head { channel, kind }| {
                Self::named(&channel) == Some(self) || (channel == "system" && kind == "ping")
            })
    }

    fn named(name: &str) -> Option<Self> {
        let name: StrDeserializer<'_, Error> = name.into_deserializer();
        Self::deserialize(name).ok()
    }
}

impl Envelope {
    /// `text`, if it is for those who use the `carried` channels.
    pub(crate) fn pick(text: &str, carried: &[Channel]) -> Option<Self> {
        if carried.is_empty() {
            return None;
        }
        let head = || serde_json::from_str::<Head<'_>>(text).ok();
        let name = leading_channel(text).map(Cow::from).or_else(|| Some(head()?.channel))?;
        let channel = match &*name {
            "desktop" => return None,
            "system" => head().filter(|head| matches!(&*head.kind, "pong" | "error")).map(|_| None)?,
            name => Some(Channel::named(name).filter(|channel| carried.contains(channel))?),
        };
        Some(Self { channel, text: text.into() })
    }
}

/// A relay names the channel first, which spares a stream from being parsed twice.
fn leading_channel(text: &str) -> Option<&str> {
    let name = text.strip_prefix(r#"{"channel":"#)?.trim_start().strip_prefix('"')?;
    Some(name.split_once('"')?.0)
}
