use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;

/// An envelope for a reader that knows the one shape of its payload, or leaves that unread.
#[derive(Deserialize)]
pub(crate) struct Frame<'a, Id = IgnoredAny, Payload = IgnoredAny> {
    #[serde(borrow)]
    pub(crate) channel: Cow<'a, str>,
    #[serde(rename = "type", borrow)]
    pub(crate) kind: Cow<'a, str>,
    pub(crate) id: Option<Id>,
    pub(crate) payload: Option<Payload>,
}
