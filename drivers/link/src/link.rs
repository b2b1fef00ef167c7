use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};

use bytes::Bytes;
use hermes_relay_core::connection::Failure;
use hermes_relay_core::host::{Pin, Route};
use hermes_relay_core::limits;
use tungstenite::Utf8Bytes;

use crate::tls::Tls;
use crate::websocket::{Incoming, Pipe, WebSocket};
use crate::{Flow, Trust};

/// Room for the largest message. What a backlog took beyond this is given back once it has left.
const KEPT_BUFFER: usize = limits::OUTBOUND_MESSAGE + 1;

/// The layers of one socket: a WebSocket, in TLS for a `wss` route.
pub(crate) struct Link {
    websocket: WebSocket,
    plain: Pipe,
    tls: Option<Tls>,
    life: Life,
    /// Whether the last write left bytes that the stream would not take.
    pub(crate) held_up: bool,
}

enum Life {
    Live,
    /// The stream has ended. What it brought before that is still delivered.
    Ending(Failure),
    Reported,
}

pub(crate) enum News {
    Opened(Option<Pin>),
    Text(Utf8Bytes),
    Ended(Failure),
}

impl Link {
    pub(crate) fn new(route: &Route, trust: &Trust) -> Self {
        let mut plain = Pipe::default();
        let websocket = WebSocket::request(&route.url, &mut plain);
        let (tls, life) = match route.url.is_tls().then(|| Tls::new(route, trust)).transpose() {
            Ok(tls) => (tls, Life::Live),
            Err(cause) => (None, Life::Ending(cause)),
        };
        Self { websocket, plain, tls, life, held_up: false }
    }

    pub(crate) fn unsent(&self) -> usize {
        self.plain.outgoing.len()
    }

    pub(crate) fn send(&mut self, text: &Bytes) {
        self.websocket.send(text.clone(), &mut self.plain);
    }

    pub(crate) fn close(&mut self) {
        self.websocket.close(&mut self.plain);
    }

    pub(crate) fn poll(&mut self) -> Option<News> {
        let cause = match (&self.life, self.websocket.receive(&mut self.plain)) {
            (Life::Reported, _) | (Life::Live, Ok(None)) => return None,
            (_, Ok(Some(Incoming::Upgraded))) => {
                return Some(News::Opened(self.tls.as_ref().and_then(Tls::pin)));
            }
            (_, Ok(Some(Incoming::Text(text)))) => return Some(News::Text(text)),
            (Life::Ending(cause), Ok(None)) => cause.clone(),
            (_, Err(cause)) => cause,
        };
        self.life = Life::Reported;
        Some(News::Ended(cause))
    }

    pub(crate) fn read_from(&mut self, stream: &mut impl Read, scratch: &mut [u8]) -> Flow {
        if !matches!(self.life, Life::Live) {
            return Flow::Idle;
        }
        let received = match (stream.read(scratch), &mut self.tls) {
            (Err(error), _) => return self.stumble(&error),
            (Ok(0), _) => Err(self.lost("the relay hung up")),
            (Ok(count), Some(tls)) => tls.decrypt(&scratch[..count], &mut self.plain.incoming),
            (Ok(count), None) => {
                self.plain.incoming.extend(&scratch[..count]);
                Ok(())
            }
        };
        if let Err(cause) = received {
            self.life = Life::Ending(cause);
        }
        Flow::Moved
    }

    pub(crate) fn write_to(&mut self, stream: &mut impl Write) -> Flow {
        if !matches!(self.life, Life::Live) {
            return Flow::Idle;
        }
        let written = match &mut self.tls {
            Some(tls) => tls.encrypt(&mut self.plain.outgoing, stream),
            None => self.plain.drain_to(stream),
        };
        let flow = written.map_or_else(|error| self.stumble(&error), |()| Flow::Idle);
        self.held_up = flow == Flow::Blocked;
        if self.plain.outgoing.is_empty() {
            self.plain.outgoing.shrink_to(KEPT_BUFFER);
        }
        flow
    }

    fn stumble(&mut self, error: &io::Error) -> Flow {
        match error.kind() {
            ErrorKind::WouldBlock => return Flow::Blocked,
            ErrorKind::Interrupted => {}
            _ => self.life = Life::Ending(self.lost(error)),
        }
        Flow::Moved
    }

    /// A TLS server hangs up on plain HTTP without a word, and so does a port forward with nothing behind it.
    fn lost(&self, why: impl Display) -> Failure {
        Failure::Lost(match self.websocket {
            WebSocket::Upgrading { .. } => {
                format!("{why}, before any answer; check that it is running, and ws:// against wss://")
            }
            _ => why.to_string(),
        })
    }
}
