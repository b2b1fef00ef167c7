//! Channels whose messages a [`Client`](crate::Client) can carry unread, for a machine that runs elsewhere.

use std::borrow::Cow;

use serde::de::IntoDeserializer;
use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};

use crate::limits;
use crate::wire::Frame;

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

/// Messages from the relay, unread. Those that arrive together travel together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelopes {
    /// Their channel. `None` for a pong or an error on `system`, which can concern any of them.
    pub channel: Option<Channel>,
    /// Their JSON, one to a line.
    pub lines: String,
}

impl Channel {
    /// Whether whoever uses this channel may send `text`: a message of its own, or a ping.
    pub(crate) fn permits(self, text: &str) -> bool {
        text.len() <= limits::OUTBOUND_MESSAGE
            && serde_json::from_str::<Frame<'_>>(text).is_ok_and(|Frame { channel, kind, .. }| {
                Self::named(&channel) == Some(self) || (channel == "system" && kind == "ping")
            })
    }

    fn named(name: &str) -> Option<Self> {
        let name: StrDeserializer<'_, Error> = name.into_deserializer();
        Self::deserialize(name).ok()
    }
}

impl Envelopes {
    /// Each message in [`lines`](Self::lines). It finds them several times as fast as [`str::lines`].
    pub fn split(lines: &str) -> impl Iterator<Item = &str> {
        let ends = memchr::memchr_iter(b'\n', lines.as_bytes()).chain([lines.len()]);
        ends.scan(0, |start, end| Some(&lines[std::mem::replace(start, end + 1)..end]))
    }

    /// `text`, if it is for those who use the `carried` channels.
    pub(crate) fn pick(text: &str, carried: &[Channel]) -> Option<Self> {
        if carried.is_empty() {
            return None;
        }
        let head = || serde_json::from_str::<Frame<'_>>(text).ok();
        let name = leading_channel(text).map(Cow::from).or_else(|| Some(head()?.channel))?;
        let channel = match &*name {
            "desktop" => return None,
            "system" => head().filter(|head| matches!(&*head.kind, "pong" | "error")).map(|_| None)?,
            name => Some(Channel::named(name).filter(|channel| carried.contains(channel))?),
        };
        Some(Self { channel, lines: one_line(text).into() })
    }

    /// Adds `text` if it is plainly of the same channel, and says whether it was.
    pub(crate) fn gather(&mut self, text: &str) -> bool {
        let belongs =
            self.channel.is_some() && leading_channel(text).and_then(Channel::named) == self.channel;
        if belongs {
            self.lines.extend(["\n", &one_line(text)]);
        }
        belongs
    }
}

/// In JSON a line feed can only be white space.
fn one_line(text: &str) -> Cow<'_, str> {
    if memchr::memchr(b'\n', text.as_bytes()).is_some() {
        text.replace('\n', " ").into()
    } else {
        text.into()
    }
}

/// A relay names the channel first, which spares a stream from being parsed twice.
fn leading_channel(text: &str) -> Option<&str> {
    let name = text.strip_prefix(r#"{"channel":"#)?.trim_start().strip_prefix('"')?;
    Some(name.split_once('"')?.0)
}
