//! The bytes that a server sends, into an `Endpoint`.
//!
//! The first byte says how far a well-behaved relay has come before the rest: `H` has sent nothing, `U` has
//! upgraded, `T` has started a turn, and `S` is to speak TLS. The second is the size of each read. `$A` stands
//! for the right `Sec-WebSocket-Accept`, which no fuzzer could guess.
#![no_main]

use std::io::Cursor;
use std::sync::LazyLock;

use hermes_relay_core::access::Preset;
use hermes_relay_core::connection::{ConnectionEvent, Retry};
use hermes_relay_core::{Client, Event};
use hermes_relay_fuzz::{config, relay, start};
use hermes_relay_link::{Action, Endpoint, Flow, Trust};
use tungstenite::error::{Error, ProtocolError};
use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{Data, OpCode};
use tungstenite::protocol::{Role, WebSocket};

const UPGRADE: &str = "HTTP/1.1 101 Switching Protocols\r\nSec-WebSocket-Accept: $A\r\n\r\n";
static TRUST: LazyLock<Trust> = LazyLock::new(Trust::default);

struct Seen {
    events: Vec<String>,
    /// What the client wrote before it had read anything, and after.
    request: Vec<u8>,
    written: Vec<u8>,
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [stage, size, bytes @ ..] = input else { return };
    let size = usize::from(*size) + 1;
    let mut stream = Vec::new();
    match stage {
        b'S' => return check_tls(bytes, size),
        b'H' => {}
        b'U' => stream.extend(UPGRADE.bytes()),
        _ => {
            stream.extend(UPGRADE.bytes());
            for text in relay::opening() {
                Frame::message(text, OpCode::Data(Data::Text), true).format(&mut stream).unwrap();
            }
        }
    }
    stream.extend(bytes);

    let (whole, pieces) = (serve("ws", &stream, usize::MAX), serve("ws", &stream, size));
    assert_eq!(whole.events, pieces.events, "the size of the reads changed the outcome");
    if find(&stream, b"$A").is_none() {
        assert!(pieces.written.is_empty(), "something was sent with no valid upgrade");
    }
    let mut server = WebSocket::from_raw_socket(Cursor::new(pieces.written), Role::Server, None);
    loop {
        match server.read() {
            // Reading one makes tungstenite write its answer over what is still to be read.
            Ok(message) => assert!(!message.is_ping() && !message.is_close()),
            Err(Error::Protocol(ProtocolError::ResetWithoutClosingHandshake)) => break,
            Err(error) => panic!("the client wrote a bad frame: {error}"),
        }
    }
});

fn check_tls(bytes: &[u8], size: usize) {
    let seen = serve("wss", bytes, size);
    assert!(find(&[seen.request, seen.written].concat(), b"GET /ws").is_none(), "plain text left");
    assert!(!seen.events.iter().any(|event| event.contains("Connected(")));
}

/// Feeds `stream` to a new client, at most `size` bytes at a time, and then hangs up.
fn serve(scheme: &str, stream: &[u8], size: usize) -> Seen {
    let now = start();
    let mut config = config(&format!("{scheme}://relay.invalid"), Preset::Restricted);
    (config.target.retry, config.conversation.json) = (Retry::Never, true);
    let mut endpoint = Endpoint::new(Client::new(now, config, [7; 32]), TRUST.clone());
    endpoint.client().submit(now, "hello").unwrap();
    let Some(Action::Connect(socket, _)) = endpoint.poll_action() else { panic!("it did not dial") };
    let mut seen = Seen { events: Vec::new(), request: Vec::new(), written: Vec::new() };
    endpoint.write_to(now, socket, &mut seen.request);

    let stream = with_accept_key(stream, &seen.request);
    let mut rest = &stream[..];
    loop {
        while let Some(event) = endpoint.poll_event(now) {
            seen.events.push(format!("{event:?}"));
            if let Event::Connection(ConnectionEvent::Stopped(cause)) = event {
                assert!(cause.is_some());
                return seen;
            }
        }
        assert_eq!(endpoint.poll_action(), None);
        endpoint.write_to(now, socket, &mut seen.written);
        let mut piece = &rest[..size.min(rest.len())];
        let offered = piece.len();
        assert_eq!(endpoint.read_from(now, socket, &mut piece), Flow::Moved, "it neither reads nor ends");
        rest = &rest[offered - piece.len()..];
    }
}

fn with_accept_key(stream: &[u8], request: &[u8]) -> Vec<u8> {
    let request = String::from_utf8_lossy(request);
    let key = request.lines().find_map(|line| line.strip_prefix("Sec-WebSocket-Key: "));
    match key.zip(find(stream, b"$A")) {
        Some((key, at)) => {
            [&stream[..at], derive_accept_key(key.as_bytes()).as_bytes(), &stream[at + 2..]].concat()
        }
        None => stream.into(),
    }
}

fn find(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    bytes.windows(wanted.len()).position(|window| window == wanted)
}
