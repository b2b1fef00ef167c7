//! One end of a JSON-RPC connection.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Number, Value};

use super::lines::{Line, Lines};
use super::{Call, Method};
use crate::{limits, text};

/// Frames, numbers and matches the messages of one connection. Each request that it sends carries a `Tag`, which
/// comes back with the response.
///
/// Give it what was read with [`handle_bytes`](Self::handle_bytes), take everything from
/// [`poll_incoming`](Self::poll_incoming), then write out [`poll_transmit`](Self::poll_transmit). It answers by
/// itself a request that it cannot read, and drops a response that nothing waits for.
pub struct Peer<Tag> {
    lines: Lines,
    requests: u64,
    awaited: BTreeMap<u64, Tag>,
    outbox: Vec<u8>,
}

/// What the other end has sent. Each end numbers its own requests, so an id alone says nothing.
#[derive(Debug)]
pub enum Incoming<Tag> {
    /// It wants exactly one [`Peer::respond`] or [`Peer::refuse`].
    Request(Id, Call),
    /// It wants no answer.
    Notification(Call),
    /// The answer to the request that was sent with this tag.
    Response(Tag, Answer),
    /// A line that is no message and names no request. JSON-RPC has a server refuse it under [`Id::Null`].
    Junk(RpcError),
}

/// A request's id, as its sender chose it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Id {
    /// A number.
    Number(Number),
    /// A string.
    Text(String),
    /// None could be read.
    Null,
}

/// A response whose result has not been read yet.
#[derive(Debug)]
pub struct Answer(Result<Box<RawValue>, RpcError>);

/// Why a request failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    /// One of the constants here, or the other end's own.
    pub code: i64,
    /// A sentence for the user.
    #[serde(default)]
    pub message: String,
    /// Details. Some agents put the cause here, and only `Internal error` in the message.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

impl RpcError {
    /// The line is not JSON.
    pub const PARSE: i64 = -32700;
    /// The line is not a request, or not one that can be taken now.
    pub const INVALID_REQUEST: i64 = -32600;
    /// There is no such method.
    pub const METHOD_NOT_FOUND: i64 = -32601;
    /// The parameters do not fit the method.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The request was understood, and failed.
    pub const INTERNAL: i64 = -32603;
    /// The user has to sign in first.
    pub const AUTH_REQUIRED: i64 = -32000;
    /// There is no such session or file.
    pub const NOT_FOUND: i64 = -32002;
    /// Its sender withdrew the request.
    pub const CANCELLED: i64 = -32800;

    /// An error with no details. The message can quote a server, and some editors run in a terminal.
    pub fn new(code: i64, message: impl fmt::Display) -> Self {
        Self { code, message: text::prose(&message.to_string()).into(), data: Value::Null }
    }

    /// The answer to a method that this end does not serve.
    pub fn method_not_found(method: &str) -> Self {
        Self::new(
            Self::METHOD_NOT_FOUND,
            format_args!("Method not found: {}", text::shorten(method, limits::NAME)),
        )
    }
}

impl Answer {
    /// The result as a `T`. A null reads as an empty object, and another shape is an error.
    pub fn read<T: DeserializeOwned>(self) -> Result<T, RpcError> {
        serde_json::from_str(object(Some(&self.0?))).map_err(|error| {
            RpcError::new(RpcError::INTERNAL, format_args!("the answer is malformed: {error}"))
        })
    }
}

impl<Tag> Default for Peer<Tag> {
    fn default() -> Self {
        Self { lines: Lines::default(), requests: 0, awaited: BTreeMap::new(), outbox: Vec::new() }
    }
}

impl<Tag> Peer<Tag> {
    /// Bytes from the other end, cut anywhere.
    pub fn handle_bytes(&mut self, bytes: &[u8]) {
        self.lines.push(bytes);
    }

    /// The other end has closed its stream. A last line without a line feed still counts.
    pub fn handle_end(&mut self) {
        self.lines.end_line();
    }

    /// Sends a request, and returns its id.
    pub fn request<M: Method>(&mut self, params: &M, tag: Tag) -> Id {
        self.requests += 1;
        self.awaited.insert(self.requests, tag);
        let id = Id::Number(self.requests.into());
        self.send(Some(&id), Body::Call { method: M::NAME, params });
        id
    }

    /// Sends a notification.
    pub fn notify<M: Method>(&mut self, params: &M) {
        self.send(None, Body::Call { method: M::NAME, params });
    }

    /// Answers a request.
    pub fn respond(&mut self, id: &Id, result: &impl Serialize) {
        self.send(Some(id), Body::Result { result });
    }

    /// Fails a request.
    pub fn refuse(&mut self, id: &Id, error: &RpcError) {
        self.send(Some(id), Body::<()>::Error { error });
    }

    /// Stops waiting for the answer to a request of ours, and returns its tag if it was still open.
    pub fn forget(&mut self, id: &Id) -> Option<Tag> {
        let Id::Number(number) = id else { return None };
        self.awaited.remove(&number.as_u64()?)
    }

    /// The next message.
    pub fn poll_incoming(&mut self) -> Option<Incoming<Tag>> {
        loop {
            let line = self.lines.pop()?;
            if let Some(incoming) = self.read(&line) {
                return Some(incoming);
            }
        }
    }

    /// Whole lines to write to the other end.
    pub fn poll_transmit(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.outbox)).filter(|bytes| !bytes.is_empty())
    }

    fn read(&mut self, line: &Line) -> Option<Incoming<Tag>> {
        let (Line::Whole(bytes) | Line::TooLong(bytes)) = line;
        let mut fields = Fields::default();
        let mut json = serde_json::Deserializer::from_slice(bytes);
        let flaw = match (json.deserialize_map(&mut fields).and_then(|()| json.end()), line) {
            (_, Line::TooLong(_)) => Some(RpcError::new(
                RpcError::INVALID_REQUEST,
                format_args!("the message is larger than {} MiB", limits::ACP_LINE >> 20),
            )),
            (Err(error), _) if error.is_data() => Some(RpcError::new(RpcError::INVALID_REQUEST, error)),
            (Err(error), _) => Some(RpcError::new(RpcError::PARSE, error)),
            (Ok(()), _) => None,
        };

        if fields.is_response && fields.method.is_none() {
            let tag = self.forget(&fields.id?)?;
            let result = fields.result.unwrap_or(RawValue::NULL);
            let outcome = flaw.or(fields.error).map_or_else(|| Ok(result.to_owned()), Err);
            return Some(Incoming::Response(tag, Answer(outcome)));
        }
        let call = match (flaw, &fields.method) {
            (Some(flaw), _) => Err(flaw),
            (None, Some(method)) => Call::parse(method, object(fields.params)),
            (None, None) => Err(RpcError::new(RpcError::INVALID_REQUEST, "the message names no method")),
        };
        match (fields.id, call) {
            (Some(id), Ok(call)) => Some(Incoming::Request(id, call)),
            (None, Ok(call)) => Some(Incoming::Notification(call)),
            (Some(id), Err(error)) => {
                self.refuse(&id, &error);
                None
            }
            (None, Err(error)) => {
                let is_notification =
                    matches!(error.code, RpcError::METHOD_NOT_FOUND | RpcError::INVALID_PARAMS);
                (!is_notification).then_some(Incoming::Junk(error))
            }
        }
    }

    fn send<T: Serialize>(&mut self, id: Option<&Id>, body: Body<'_, T>) {
        serde_json::to_writer(&mut self.outbox, &Outgoing { jsonrpc: "2.0", id, body })
            .expect("every message has string keys");
        self.outbox.push(b'\n');
    }
}

#[derive(Serialize)]
struct Outgoing<'a, T> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a Id>,
    #[serde(flatten)]
    body: Body<'a, T>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body<'a, T> {
    Call { method: &'static str, params: &'a T },
    Result { result: &'a T },
    Error { error: &'a RpcError },
}

/// A message's members, up to the first flaw. So a request that is cut short can still be refused under its id,
/// and its sender does not wait for ever.
#[derive(Default)]
struct Fields<'a> {
    id: Option<Id>,
    method: Option<String>,
    params: Option<&'a RawValue>,
    is_response: bool,
    result: Option<&'a RawValue>,
    error: Option<RpcError>,
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
enum Key {
    Id,
    Method,
    Params,
    Result,
    Error,
    #[serde(other)]
    Other,
}

impl<'a> Visitor<'a> for &mut Fields<'a> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON-RPC message")
    }

    fn visit_map<Map: MapAccess<'a>>(self, mut map: Map) -> Result<(), Map::Error> {
        while let Some(key) = map.next_key()? {
            self.is_response |= matches!(key, Key::Result | Key::Error);
            match key {
                Key::Id => self.id = Some(map.next_value()?),
                Key::Method => self.method = map.next_value()?,
                Key::Params => self.params = map.next_value()?,
                Key::Result => self.result = map.next_value()?,
                Key::Error => self.error = map.next_value()?,
                Key::Other => map.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }
}

fn object(raw: Option<&RawValue>) -> &str {
    raw.map(RawValue::get).filter(|json| *json != "null").unwrap_or("{}")
}
