//! Lets this client's own chat drive the orb and the artifacts, so that neither needs the host's plugin.

use super::{Orb, Order, artifact};
use crate::chat::ChatEvent;
use crate::limits;

/// Follows one turn, which begins with the orb thinking, and says what to tell the tool service.
#[derive(Debug, Default)]
pub struct Narrator {
    open_calls: usize,
    reply: String,
}

impl Narrator {
    /// The orders that follow from `event`.
    pub fn hear(&mut self, event: &ChatEvent) -> Vec<Order> {
        match event {
            ChatEvent::Text(text) if self.reply.len() < limits::OUTBOUND_MESSAGE => self.reply.push_str(text),
            ChatEvent::ToolStarted { .. } => {
                // A fence opens only at the start of a line, and so does the next message.
                self.reply.push('\n');
                self.open_calls += 1;
                return vec![Order::Orb(Orb::Acting)];
            }
            ChatEvent::ToolFinished { .. } => {
                self.open_calls = self.open_calls.saturating_sub(1);
                return Vec::from_iter((self.open_calls == 0).then_some(Order::Orb(Orb::Thinking)));
            }
            ChatEvent::Ended(outcome) => {
                let reply = Some(std::mem::take(self).reply);
                let reply = reply.filter(|reply| outcome.is_ok() && !artifact::find(reply).is_empty());
                return [Order::Orb(Orb::Idle)].into_iter().chain(reply.map(Order::Reply)).collect();
            }
            _ => {}
        }
        Vec::new()
    }
}
