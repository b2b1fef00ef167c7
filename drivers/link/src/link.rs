use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::time::Instant;

use bytes::Bytes;
use hermes_relay_core::connection::Failure;
use hermes_relay_core::host::{Pin, Route};
use hermes_relay_core::limits;
use hermes_relay_core::routes::Via;
use tungstenite::Utf8Bytes;

use crate::http::Http;
use crate::tls::Tls;
use crate::tunnel::Tunnel;
use crate::websocket::{Incoming, Pipe, WebSocket};
use crate::{Flow, Request, Response, Trust};

/// Room for the largest message. What a backlog took beyond this is given back once it has left.
const KEPT_BUFFER: usize = limits::OUTBOUND_MESSAGE + 1;

/// The layers of one socket: a WebSocket or an HTTP exchange, in TLS for a `wss` route, in a tunnel for Reach.
pub(crate) struct Link {
    protocol: Protocol,
    plain: Pipe,
    tls: Option<Tls>,
    tunnel: Option<Box<Tunnel>>,
    life: Life,
    /// What was decoded and offered, and not taken.
    declined: Option<News>,
    /// Whether the last write left bytes that the stream would not take.
    pub(crate) held_up: bool,
}

enum Protocol {
    WebSocket(WebSocket),
    Http(Http),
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
    Binary(Bytes),
    Response(Response),
    Ended(Failure),
}

impl Link {
    pub(crate) fn socket(route: &Route, trust: &Trust) -> Self {
        Self::socket_at(route, trust, &route.url.socket_url())
    }

    pub(crate) fn socket_at(route: &Route, trust: &Trust, url: &str) -> Self {
        Self::new(route, trust, |plain| Ok(Protocol::WebSocket(WebSocket::request(url, plain))))
    }

    pub(crate) fn request(route: &Route, trust: &Trust, request: &Request) -> Self {
        Self::new(route, trust, |plain| Http::send(&route.url, request, plain).map(Protocol::Http))
    }

    pub(crate) fn unsent(&self) -> usize {
        self.plain.outgoing.len() + self.tunnel.as_ref().map_or(0, |tunnel| tunnel.outer.unsent())
    }

    /// When a tunnel's pace lets it write again.
    pub(crate) fn resume_at(&self) -> Option<Instant> {
        self.tunnel.as_ref()?.resume_at
    }

    pub(crate) fn resume(&mut self) {
        self.tunnel.iter_mut().for_each(|tunnel| tunnel.resume_at = None);
    }

    pub(crate) fn send(&mut self, text: &Bytes) {
        if let Protocol::WebSocket(websocket) = &mut self.protocol {
            websocket.send(text.clone(), &mut self.plain);
        }
    }

    pub(crate) fn send_binary(&mut self, bytes: Bytes) {
        if let Protocol::WebSocket(websocket) = &mut self.protocol {
            websocket.send_binary(bytes, &mut self.plain);
        }
    }

    pub(crate) fn close(&mut self) {
        if let Protocol::WebSocket(websocket) = &mut self.protocol {
            websocket.close(&mut self.plain);
        }
    }

    /// Hands over the text messages that have already arrived, for as long as `takes` them.
    pub(crate) fn offer_texts(&mut self, mut takes: impl FnMut(&str) -> bool) {
        self.declined =
            std::iter::from_fn(|| self.poll()).find(|news| !matches!(news, News::Text(text) if takes(text)));
    }

    pub(crate) fn poll(&mut self) -> Option<News> {
        if self.declined.is_some() {
            return self.declined.take();
        }
        if let Err(cause) = self.take_from_tunnel() {
            self.life = Life::Ending(cause);
        }
        let cause = match (self.receive(), &self.life) {
            (_, Life::Reported) | (Ok(None), Life::Live) => return None,
            (Ok(Some(news)), _) => return Some(news),
            (Ok(None), Life::Ending(cause)) => cause.clone(),
            (Err(cause), _) => cause,
        };
        self.life = Life::Reported;
        Some(News::Ended(cause))
    }

    pub(crate) fn read_from(&mut self, stream: &mut impl Read, scratch: &mut [u8]) -> Flow {
        if !matches!(self.life, Life::Live) {
            return Flow::Idle;
        }
        if let Some(tunnel) = &mut self.tunnel {
            return tunnel.outer.read_from(stream, scratch);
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

    pub(crate) fn write_to(&mut self, now: Instant, stream: &mut impl Write) -> Flow {
        if !matches!(self.life, Life::Live) {
            return Flow::Idle;
        }
        let written = match (&mut self.tls, &mut self.tunnel) {
            (Some(tls), Some(tunnel)) => Ok(tunnel.write_to(now, tls, &mut self.plain.outgoing, stream)),
            (Some(tls), None) => tls.encrypt(&mut self.plain.outgoing, stream).map(|()| Flow::Idle),
            (None, _) => self.plain.drain_to(stream).map(|()| Flow::Idle),
        };
        let flow = written.unwrap_or_else(|error| self.stumble(&error));
        self.held_up = flow == Flow::Blocked || self.resume_at().is_some();
        if self.plain.outgoing.is_empty() {
            self.plain.outgoing.shrink_to(KEPT_BUFFER);
        }
        flow
    }

    fn new(route: &Route, trust: &Trust, begin: impl FnOnce(&mut Pipe) -> Result<Protocol, Failure>) -> Self {
        let (mut plain, tunnel) =
            (Pipe::default(), route.broker().map(|broker| Tunnel::new(broker, trust).into()));
        let needs_tls = route.url.is_tls() || route.via != Via::Direct;
        let tls = needs_tls.then(|| Tls::new(route, trust)).transpose();
        let (tls, protocol, life) = match tls.and_then(|tls| Ok((tls, begin(&mut plain)?))) {
            Ok((tls, protocol)) => (tls, protocol, Life::Live),
            Err(cause) => (None, Protocol::Http(Http::Over), Life::Ending(cause)),
        };
        Self { protocol, plain, tls, tunnel, life, declined: None, held_up: false }
    }

    fn take_from_tunnel(&mut self) -> Result<(), Failure> {
        if let (Some(tunnel), Some(tls), Life::Live) = (&mut self.tunnel, &mut self.tls, &self.life) {
            while let Some(records) = tunnel.receive()? {
                tls.decrypt(&records, &mut self.plain.incoming)?;
            }
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<Option<News>, Failure> {
        let pin = || self.tls.as_ref().and_then(Tls::pin);
        Ok(match &mut self.protocol {
            Protocol::WebSocket(websocket) => {
                websocket.receive(&mut self.plain)?.map(|incoming| match incoming {
                    Incoming::Upgraded => News::Opened(pin()),
                    Incoming::Text(text) => News::Text(text),
                    Incoming::Binary(bytes) => News::Binary(bytes),
                })
            }
            Protocol::Http(http) => http
                .receive(&mut self.plain.incoming, !matches!(self.life, Life::Live))?
                .map(|response| News::Response(Response { pin: pin(), ..response })),
        })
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
        Failure::Lost(match self.protocol {
            Protocol::WebSocket(WebSocket::Upgrading { .. }) | Protocol::Http(Http::Head(_)) => {
                format!("{why}, before any answer; check that it is running, and ws:// against wss://")
            }
            _ => why.to_string(),
        })
    }
}
