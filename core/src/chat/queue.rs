//! The queue of a conversation's events. Pieces of a reply that nobody has taken yet are joined, so that a fast
//! stream costs an allocation and a write for each read of the socket, not for each piece.

use std::collections::VecDeque;

use serde::Serialize;

use super::ChatEvent;
use crate::text;

#[derive(Default)]
pub(super) struct Events {
    queue: VecDeque<ChatEvent>,
    scratch: Vec<u8>,
}

#[derive(Serialize)]
struct Line<'a, P> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<P>,
}

impl Events {
    pub(super) fn push_back(&mut self, event: ChatEvent) {
        self.queue.push_back(event);
    }

    pub(super) fn extend(&mut self, events: impl IntoIterator<Item = ChatEvent>) {
        self.queue.extend(events);
    }

    pub(super) fn push_text(&mut self, piece: &str) {
        match self.queue.back_mut() {
            _ if piece.is_empty() => {}
            Some(ChatEvent::Text(earlier)) => earlier.push_str(piece),
            _ => self.queue.push_back(ChatEvent::Text(piece.into())),
        }
    }

    pub(super) fn push_json(
        &mut self,
        kind: &str,
        session_id: Option<&str>,
        payload: Option<impl Serialize>,
    ) {
        self.scratch.clear();
        serde_json::to_writer(&mut self.scratch, &Line { kind, session_id, payload })
            .expect("strings and raw JSON serialise");
        let line = text::json(str::from_utf8(&self.scratch).expect("JSON is UTF-8"));
        match self.queue.back_mut() {
            Some(ChatEvent::Json(earlier)) => earlier.extend(["\n", &line]),
            _ => self.queue.push_back(ChatEvent::Json(line.into())),
        }
    }

    pub(super) fn pop_front(&mut self) -> Option<ChatEvent> {
        self.queue.pop_front()
    }
}
