use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};

use bytes::Bytes;
use hermes_relay_core::connection::Failure;
use hermes_relay_core::limits;
use tungstenite::client::IntoClientRequest;
use tungstenite::handshake::client::{Response, generate_request};
use tungstenite::handshake::derive_accept_key;
use tungstenite::handshake::machine::TryParse;
use tungstenite::http::{StatusCode, header};
use tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tungstenite::protocol::frame::{CloseFrame, Frame};
use tungstenite::protocol::{Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Error, Message, Utf8Bytes};

/// The longest response head that is waited for.
pub(crate) const HEAD: usize = 64 * 1024;
/// tungstenite clears this much memory before each read, however little there is to read.
const READ_BUFFER: usize = 16 * 1024;

/// The plain bytes on their way to and from a stream.
#[derive(Default)]
pub(crate) struct Pipe {
    pub(crate) incoming: VecDeque<u8>,
    pub(crate) outgoing: VecDeque<u8>,
}

pub(crate) enum WebSocket {
    Upgrading { accept: String },
    Open(Box<WebSocketContext>),
    Failed(Failure),
}

pub(crate) enum Incoming {
    Upgraded,
    Text(Utf8Bytes),
    Binary(Bytes),
}

impl WebSocket {
    /// Queues the upgrade request. It offers no extension: tungstenite has no permessage-deflate.
    pub(crate) fn request(url: &str, pipe: &mut Pipe) -> Self {
        match url.into_client_request().and_then(generate_request) {
            Ok((request, key)) => {
                pipe.outgoing.extend(request);
                Self::Upgrading { accept: derive_accept_key(key.as_bytes()) }
            }
            Err(error) => Self::Failed(Failure::Unreachable(error.to_string())),
        }
    }

    pub(crate) fn send(&mut self, text: Bytes, pipe: &mut Pipe) {
        // As a frame, it is not checked again for the UTF-8 that the core has just produced.
        self.write(Message::Frame(Frame::message(text, OpCode::Data(Data::Text), true)), pipe);
    }

    pub(crate) fn send_binary(&mut self, bytes: Bytes, pipe: &mut Pipe) {
        self.write(Message::Binary(bytes), pipe);
    }

    pub(crate) fn close(&mut self, pipe: &mut Pipe) {
        self.write(
            Message::Close(Some(CloseFrame { code: CloseCode::Normal, reason: Utf8Bytes::default() })),
            pipe,
        );
    }

    pub(crate) fn receive(&mut self, pipe: &mut Pipe) -> Result<Option<Incoming>, Failure> {
        match self {
            Self::Upgrading { accept } => {
                if !upgraded(accept, &mut pipe.incoming)? {
                    return Ok(None);
                }
                let config = WebSocketConfig::default()
                    .read_buffer_size(READ_BUFFER)
                    .write_buffer_size(0)
                    .max_frame_size(Some(limits::INBOUND_MESSAGE))
                    .max_message_size(Some(limits::INBOUND_MESSAGE));
                *self = Self::Open(Box::new(WebSocketContext::new(Role::Client, Some(config))));
                Ok(Some(Incoming::Upgraded))
            }
            Self::Open(context) => loop {
                return match context.read(pipe) {
                    Ok(Message::Text(text)) => Ok(Some(Incoming::Text(text))),
                    Ok(Message::Binary(bytes)) => Ok(Some(Incoming::Binary(bytes))),
                    Ok(Message::Close(frame)) => Err(closed(frame)),
                    Ok(_) => continue,
                    Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => Ok(None),
                    Err(error) => Err(Failure::Lost(error.to_string())),
                };
            },
            Self::Failed(cause) => Err(cause.clone()),
        }
    }

    fn write(&mut self, message: Message, pipe: &mut Pipe) {
        if let Self::Open(context) = self
            && let Err(error) = context.write(pipe, message)
        {
            *self = Self::Failed(Failure::Lost(error.to_string()));
        }
    }
}

/// Takes the response head from `incoming`, if all of it is there.
fn upgraded(accept: &str, incoming: &mut VecDeque<u8>) -> Result<bool, Failure> {
    let refuse = |why: String| Err(Failure::NotARelay(why));
    let (length, response) = match Response::try_parse(incoming.make_contiguous()) {
        Ok(Some(parsed)) => parsed,
        Ok(None) if incoming.len() <= HEAD => return Ok(false),
        Ok(None) | Err(_) => return refuse("it does not speak HTTP here; check ws:// against wss://".into()),
    };
    incoming.drain(..length);
    let headers = response.headers();
    match response.status() {
        StatusCode::TOO_MANY_REQUESTS => Err(Failure::RateLimited),
        StatusCode::SWITCHING_PROTOCOLS
            if headers.get(header::SEC_WEBSOCKET_ACCEPT).is_some_and(|key| key == accept)
                && !headers.contains_key(header::SEC_WEBSOCKET_EXTENSIONS) =>
        {
            Ok(true)
        }
        StatusCode::SWITCHING_PROTOCOLS => refuse("its WebSocket handshake is not valid".into()),
        status => refuse(format!("it answered HTTP {status}")),
    }
}

fn closed(frame: Option<CloseFrame>) -> Failure {
    let detail = frame.map(|frame| format!(" with code {} {}", frame.code, frame.reason)).unwrap_or_default();
    Failure::Lost(format!("the relay closed it{}", detail.trim_end()))
}

impl Pipe {
    pub(crate) fn drain_to(&mut self, stream: &mut impl Write) -> io::Result<()> {
        while !self.outgoing.is_empty() {
            match stream.write(self.outgoing.as_slices().0)? {
                0 => return Err(ErrorKind::WriteZero.into()),
                count => _ = self.outgoing.drain(..count),
            }
        }
        Ok(())
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.incoming.is_empty() { Err(ErrorKind::WouldBlock.into()) } else { self.incoming.read(buffer) }
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outgoing.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
