//! The relay's envelopes: `{"channel", "type", "id", "payload"}`, one to a WebSocket text message.

mod frame;
mod inbound;
mod outbound;
mod streamed;
mod text;

pub(crate) use frame::Frame;
pub(crate) use inbound::*;
pub(crate) use outbound::*;
pub(crate) use streamed::{StreamEvent, stream_event};
pub(crate) use text::Text;
