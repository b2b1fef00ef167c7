//! The relay's envelopes: `{"channel", "type", "id", "payload"}`, one to a WebSocket text message.

mod inbound;
mod outbound;

pub(crate) use inbound::*;
pub(crate) use outbound::*;
