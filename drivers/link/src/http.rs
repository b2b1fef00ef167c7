//! One HTTP request and its response. A redirect is never followed: it could lead the bearer anywhere.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::time::Instant;

use hermes_relay_core::connection::Failure;
use hermes_relay_core::host::{Pin, RelayUrl};
use hermes_relay_core::limits;
use hermes_relay_core::routes::Route;
use hermes_relay_core::secret::SessionToken;
use ureq_proto::client::state::{RecvBody, RecvResponse};
use ureq_proto::client::{Call, RecvResponseResult, SendRequestResult};
pub use ureq_proto::http::Method;
use ureq_proto::http::header;
use ureq_proto::{BodyMode, http};

use crate::link::{Link, News};
use crate::websocket::{HEAD, Pipe};
use crate::{Address, Flow, Trust};

const CHUNK: usize = 16 * 1024;

/// What to ask a relay.
#[derive(Clone)]
pub struct Request {
    /// The method.
    pub method: Method,
    /// The path below the relay's base, from its `/`, with any query.
    pub path: String,
    /// The session token, if the path wants one.
    pub bearer: Option<SessionToken>,
    /// What to send, with its content type.
    pub body: Option<(String, Vec<u8>)>,
}

/// What a server answered, whatever its status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// The body, of at most [`limits::INBOUND_MESSAGE`] bytes.
    pub body: Vec<u8>,
    /// The key that the server proved, on a `wss` route.
    pub pin: Option<Pin>,
}

/// A request on a stream of its own, under the same trust as the route's WebSocket.
pub struct Exchange {
    link: Link,
    address: Address,
    scratch: Box<[u8]>,
}

impl Request {
    /// The probe of a route, and the route to send it on: through a broker, that is the broker's own.
    pub fn probe(route: &Route) -> (Route, Self) {
        let hop = route.broker().map_or_else(|| route.clone(), |broker| broker.url.clone().into());
        (hop, Self { method: Method::GET, path: "/health".into(), bearer: None, body: None })
    }
}

impl Response {
    /// Whether a probe has passed.
    pub fn health(&self) -> Result<(), Failure> {
        let passed = (200..300).contains(&self.status).then_some(());
        passed.ok_or_else(|| Failure::NotARelay(format!("its health check answered HTTP {}", self.status)))
    }
}

impl Exchange {
    /// Prepares `request`. Nothing of it is written before the server has passed its checks.
    pub fn new(route: &Route, trust: &Trust, request: &Request) -> Self {
        let link = Link::request(route, trust, request);
        Self { link, address: Address::of(route.first_hop()), scratch: vec![0; CHUNK].into() }
    }

    /// Where to open the stream.
    pub fn address(&self) -> Address {
        self.address.clone()
    }

    /// Writes what is waiting, until the non-blocking `stream` takes no more.
    pub fn write_to(&mut self, now: Instant, stream: &mut impl Write) -> Flow {
        self.link.write_to(now, stream)
    }

    /// Reads once from the non-blocking `stream`.
    pub fn read_from(&mut self, stream: &mut impl Read) -> Flow {
        self.link.read_from(stream, &mut self.scratch)
    }

    /// The outcome, once.
    pub fn poll(&mut self) -> Option<Result<Response, Failure>> {
        match self.link.poll()? {
            News::Response(response) => Some(Ok(response)),
            News::Ended(cause) => Some(Err(cause)),
            News::Opened(_) | News::Text(_) | News::Binary(_) => None,
        }
    }
}

/// A response on its way in.
pub(crate) enum Http {
    Head(Box<Call<RecvResponse>>),
    Body(Box<Call<RecvBody>>, Response),
    Over,
}

impl Http {
    pub(crate) fn send(url: &RelayUrl, request: &Request, pipe: &mut Pipe) -> Result<Self, Failure> {
        let call = write_request(url, request, &mut pipe.outgoing);
        call.map(Box::new).map(Self::Head).map_err(|why| Failure::Unreachable(format!("bad request: {why}")))
    }

    /// `ended` says that nothing more will come, which is how a body with no length ends.
    pub(crate) fn receive(
        &mut self,
        incoming: &mut VecDeque<u8>,
        ended: bool,
    ) -> Result<Option<Response>, Failure> {
        let invalid =
            |_| Failure::NotARelay("it does not speak HTTP here; check ws:// against wss://".into());
        let too_long = || Err(Failure::NotARelay("its answer is too long".into()));
        loop {
            match std::mem::replace(self, Self::Over) {
                Self::Over => return Ok(None),
                Self::Head(mut call) => {
                    let (used, head) =
                        call.try_response(incoming.make_contiguous(), false).map_err(invalid)?;
                    incoming.drain(..used);
                    let Some(head) = head.filter(|_| call.can_proceed()) else {
                        *self = Self::Head(call);
                        match used {
                            0 if incoming.len() > HEAD => return too_long(),
                            0 => return Ok(None),
                            _ => continue,
                        }
                    };
                    let response = Response { status: head.status().as_u16(), body: Vec::new(), pin: None };
                    match call.proceed() {
                        Some(RecvResponseResult::RecvBody(call)) => *self = Self::Body(call.into(), response),
                        _ => return Ok(Some(response)),
                    }
                }
                Self::Body(mut call, mut response) => {
                    let mut chunk = [0; CHUNK];
                    let (used, made) = call.read(incoming.make_contiguous(), &mut chunk).map_err(invalid)?;
                    incoming.drain(..used);
                    response.body.extend(&chunk[..made]);
                    let open_ended = call.body_mode() == BodyMode::CloseDelimited;
                    if response.body.len() + incoming.len() > limits::INBOUND_MESSAGE {
                        return too_long();
                    } else if if open_ended { ended && used == 0 } else { call.can_proceed() } {
                        return Ok(Some(response));
                    }
                    *self = Self::Body(call, response);
                    if used == 0 {
                        return Ok(None);
                    }
                }
            }
        }
    }
}

fn write_request(
    url: &RelayUrl,
    request: &Request,
    outgoing: &mut VecDeque<u8>,
) -> Result<Call<RecvResponse>, Box<dyn std::error::Error>> {
    let Request { method, path, bearer, body } = request;
    let uri = url.join(path).replacen("ws", "http", 1);
    let mut head = http::Request::builder().method(method).uri(uri).header(header::CONNECTION, "close");
    if let Some(token) = bearer {
        head = head.header(header::AUTHORIZATION, format!("Bearer {}", token.expose()));
    }
    let (content_type, body) =
        body.as_ref().map_or(("application/json", &[][..]), |(content_type, body)| (content_type, body));
    if !body.is_empty() || [Method::POST, Method::PUT, Method::PATCH].contains(method) {
        head = head.header(header::CONTENT_TYPE, content_type).header(header::CONTENT_LENGTH, body.len());
    }
    let mut call = Call::new(head.body(())?)?;
    if !body.is_empty() {
        call.force_send_body();
    }
    let (mut call, mut chunk) = (call.proceed(), [0; CHUNK]);
    while !call.can_proceed() {
        let length = call.write(&mut chunk)?;
        outgoing.extend(&chunk[..length]);
    }
    match call.proceed()? {
        Some(SendRequestResult::RecvResponse(call)) => Ok(call),
        Some(SendRequestResult::SendBody(mut call)) => {
            outgoing.extend(body);
            call.consume_direct_write(body.len())?;
            Ok(call.proceed().expect("the whole body was written"))
        }
        _ => unreachable!("the head was written, and expects no 100"),
    }
}
