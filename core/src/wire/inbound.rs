use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Text, streamed};
use crate::terminal;
use crate::tools::{Args, ToolError};

/// A message from the relay that this client acts on.
pub(crate) enum Inbound<'a> {
    System(System<'a>),
    Desktop(Desktop),
    Tui(Tui<'a>),
    Terminal(terminal::Message<'a>),
}

pub(crate) enum System<'a> {
    AuthOk(Box<AuthOk>),
    AuthFail(String),
    Ping { id: String, payload: &'a RawValue },
    Pong { id: String },
}

#[derive(Deserialize)]
pub(crate) struct AuthOk {
    pub(crate) session_token: String,
    pub(crate) server_version: Option<String>,
    pub(crate) expires_at: Option<f64>,
    pub(crate) grants: Option<BTreeMap<String, Option<f64>>>,
    #[serde(default)]
    pub(crate) refresh_token: Value,
    #[serde(default)]
    pub(crate) route_credential: Value,
}

pub(crate) enum Desktop {
    Command(Command),
    Cancel { request_id: String },
    EndSession(Value),
}

/// A call with a usable id. Whatever else is wrong with it is reported in its reply.
pub(crate) struct Command {
    pub(crate) request_id: String,
    pub(crate) tool: String,
    pub(crate) args: Result<Args, ToolError>,
    pub(crate) control_session: Option<Value>,
}

pub(crate) enum Tui<'a> {
    Error(String),
    Event(GatewayEvent<'a>),
    Rpc(Rpc<'a>),
}

#[derive(Deserialize)]
pub(crate) struct GatewayEvent<'a> {
    #[serde(rename = "type", borrow)]
    pub(crate) kind: Cow<'a, str>,
    #[serde(borrow)]
    pub(crate) session_id: Option<Text<'a>>,
    #[serde(borrow)]
    pub(crate) payload: Option<&'a RawValue>,
}

/// A JSON-RPC response, or a request from the gateway if it has a method.
#[derive(Deserialize)]
pub(crate) struct Rpc<'a> {
    pub(crate) id: Value,
    pub(crate) method: Option<String>,
    #[serde(borrow)]
    pub(crate) params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(crate) result: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(crate) error: Option<Explanation<'a>>,
}

#[derive(Deserialize)]
pub(crate) struct Explanation<'a> {
    #[serde(default, borrow, alias = "reason")]
    pub(crate) message: Text<'a>,
    #[serde(borrow)]
    pub(crate) code: Option<&'a RawValue>,
}

impl<'a> Inbound<'a> {
    /// Reads one message. Junk and unknown types give `None`.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        if let Some(event) = streamed::gateway_event(text) {
            return Some(Self::Tui(Tui::Event(event)));
        }
        let mut json = serde_json::Deserializer::from_str(text);
        match json.deserialize_map(Envelope).and_then(|message| json.end().map(|()| message)) {
            Ok(message) => message,
            Err(error) => salvage_command(text, &error),
        }
    }
}

/// Python writes `NaN` and `Infinity`, which JSON lacks. The agent is waiting, so the call still gets its reply.
fn salvage_command(text: &str, error: &serde_json::Error) -> Option<Inbound<'static>> {
    let member = |text: &str, key: &str| {
        let value = text.split_once(key)?.1.trim_start().strip_prefix(':')?;
        String::deserialize(&mut serde_json::Deserializer::from_str(value)).ok()
    };
    if member(text, "\"type\"")? != "desktop.command" {
        return None;
    }
    Some(Inbound::Desktop(Desktop::Command(Command {
        request_id: member(text, "\"request_id\"")?,
        tool: member(text, "\"tool\"").unwrap_or_default(),
        args: Err(unreadable(error)),
        control_session: None,
    })))
}

fn unreadable(error: &serde_json::Error) -> ToolError {
    ToolError(format!("the arguments are not a valid JSON object: {error}"))
}

/// Reads an envelope in one pass when, as a relay always does, it names its type before its payload.
struct Envelope;

impl<'de> Visitor<'de> for Envelope {
    type Value = Option<Inbound<'de>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an envelope")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        #[derive(Deserialize)]
        #[serde(field_identifier, rename_all = "lowercase")]
        enum Key {
            Channel,
            Type,
            Id,
            Payload,
            #[serde(other)]
            Other,
        }
        #[derive(Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

        let (mut channel, mut kind) = (None::<Name<'_>>, None::<Name<'_>>);
        let (mut id, mut early, mut message) = (None::<&RawValue>, None::<&RawValue>, None);
        while let Some(key) = map.next_key()? {
            match (key, &channel, &kind) {
                (Key::Channel, ..) => channel = map.next_value()?,
                (Key::Type, ..) => kind = map.next_value()?,
                (Key::Id, ..) => id = map.next_value()?,
                (Key::Payload, Some(channel), Some(kind)) => {
                    message = map.next_value_seed(Payload(&channel.0, &kind.0))?;
                }
                (Key::Payload, ..) => early = map.next_value()?,
                (Key::Other, ..) => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        if let (Some(payload), Some(channel), Some(kind)) = (early, channel, kind) {
            message = Payload(&channel.0, &kind.0).deserialize(payload).ok().flatten();
        }
        if let Some(Inbound::System(System::Ping { id: echo, .. } | System::Pong { id: echo })) = &mut message
        {
            *echo = id.and_then(|id| String::deserialize(id).ok()).unwrap_or_default();
        }
        Ok(message)
    }
}

/// The payload of this channel and type.
struct Payload<'k>(&'k str, &'k str);

impl<'de> DeserializeSeed<'de> for Payload<'_> {
    type Value = Option<Inbound<'de>>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
        #[derive(Deserialize)]
        struct Notification<'a> {
            #[serde(borrow)]
            params: GatewayEvent<'a>,
        }
        let explanation = |json| Explanation::deserialize(json).map(|why| why.message.0.into_owned());
        Ok(Some(match (self.0, self.1) {
            ("tui", "tui.rpc.event") => Inbound::Tui(Tui::Event(Notification::deserialize(json)?.params)),
            ("tui", "tui.rpc.response") => Inbound::Tui(Tui::Rpc(Rpc::deserialize(json)?)),
            ("tui", "tui.error") => Inbound::Tui(Tui::Error(explanation(json)?)),
            ("desktop", "desktop.command") => {
                Inbound::Desktop(Desktop::Command(Call::deserialize(json)?.into()))
            }
            ("desktop", "desktop.cancel") => {
                Inbound::Desktop(Desktop::Cancel { request_id: Call::deserialize(json)?.request_id })
            }
            ("desktop", "desktop.control_session_end") => {
                Inbound::Desktop(Desktop::EndSession(Value::deserialize(json)?))
            }
            ("system", "auth.ok") => Inbound::System(System::AuthOk(Box::deserialize(json)?)),
            ("system", "auth.fail") => Inbound::System(System::AuthFail(explanation(json)?)),
            ("system", "ping") => {
                Inbound::System(System::Ping { id: String::new(), payload: Deserialize::deserialize(json)? })
            }
            ("system", "pong") => {
                IgnoredAny::deserialize(json)?;
                Inbound::System(System::Pong { id: String::new() })
            }
            ("terminal", kind) | ("system", kind @ "error") => {
                return terminal::Message::read(kind, json).map(|message| message.map(Inbound::Terminal));
            }
            _ => return IgnoredAny::deserialize(json).map(|_| None),
        }))
    }
}

#[derive(Deserialize)]
struct Call<'a> {
    request_id: String,
    #[serde(borrow)]
    tool: Option<&'a RawValue>,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
    #[serde(borrow)]
    control_session: Option<&'a RawValue>,
}

impl From<Call<'_>> for Command {
    fn from(call: Call<'_>) -> Self {
        let tool = call.tool.and_then(|tool| String::deserialize(tool).ok());
        // Strict on purpose: a lone surrogate mended here would be written to a file as something else.
        let args = match (&tool, call.args) {
            (None, _) => Err(ToolError::new("the command names no tool")),
            (_, None) => Err(ToolError::new("the command has no arguments object")),
            (_, Some(args)) => Map::deserialize(args).map(Args::from).map_err(|error| unreadable(&error)),
        };
        // One that cannot be read becomes `null`, which is a claim that fails, not the lack of one.
        let control_session = call.control_session.map(|claim| Value::deserialize(claim).unwrap_or_default());
        Self { request_id: call.request_id, tool: tool.unwrap_or_default(), args, control_session }
    }
}
