//! The editor's agent between any editor and any gateway.
//!
//! Input that starts with `{` is a stream of the protocol, for either end. Any other is a schedule: pairs of an
//! action and what it acts on.
#![no_main]

#[allow(dead_code, reason = "the core's stories use the rest")]
#[path = "../../core/tests/core/acp/desk.rs"]
mod desk;

use hermes_relay_core::acp::{Empty, Incoming, ListSessions, Peer};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if input.starts_with(b"{") {
        assert_eq!(read(input, input.len()), read(input, 7), "the size of the reads changes nothing");
        serve(input);
    } else {
        desk::play(
            &input.as_chunks().0.iter().take(200).map(|&[action, pick]| (action, pick)).collect::<Vec<_>>(),
        );
    }
});

/// What a peer makes of the stream, and what it writes back.
fn read(stream: &[u8], size: usize) -> (Vec<String>, Vec<u8>) {
    let mut peer = Peer::default();
    peer.request(&ListSessions::default(), ());
    stream.chunks(size).for_each(|piece| peer.handle_bytes(piece));
    peer.handle_end();
    let mut heard = Vec::new();
    while let Some(incoming) = peer.poll_incoming() {
        if let Incoming::Request(id, _) = &incoming {
            peer.respond(id, &Empty {});
        }
        heard.push(format!("{incoming:?}"));
    }
    (heard, peer.poll_transmit().unwrap())
}

/// By the time that it is closed, the agent has answered as often as a peer that answers at once.
fn serve(stream: &[u8]) {
    let mut desk = desk::Desk::new();
    desk.agent.handle_bytes(desk.now, stream);
    desk.agent.close(desk.now, "closing");
    let responses = |written: Vec<u8>| {
        let messages =
            serde_json::Deserializer::from_slice(&written).into_iter::<Value>().map(Result::unwrap);
        messages.filter(|message| message["method"].is_null() && !message["id"].is_null()).count()
    };
    assert_eq!(
        responses(desk.agent.poll_transmit().unwrap_or_default()),
        responses(read(stream, stream.len()).1)
    );
}
