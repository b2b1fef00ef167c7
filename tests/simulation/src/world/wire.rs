//! What travels on a socket. The core gets and gives real JSON; the models work on what it means.

use std::borrow::Cow;

use hermes_relay_core::connection::Failure;
use hermes_relay_core::host::Pin;
use serde::Deserialize;

/// From the relay to the client.
pub(super) enum Down {
    Opened(Option<Pin>),
    Closed(Failure),
    Text(String),
    Command { request: usize },
    Cancel { request: usize },
}

/// From the client to the relay.
pub(super) enum Up {
    Dial,
    Close,
    Token(String),
    Code(String),
    Ping(String),
    Status(Vec<String>),
    Workspace,
    Check,
    Reply { request: usize, error: Option<String> },
    Attach,
    Detach,
    Rpc { id: u64, request: Rpc },
}

pub(super) enum Rpc {
    Create,
    Resume { conversation: usize },
    Submit { turn: usize },
    Interrupt,
    Other,
}

pub(super) fn envelope(channel: &str, kind: &str, id: &str, payload: &str) -> String {
    [r#"{"channel":""#, channel, r#"","type":""#, kind, r#"","id":""#, id, r#"","payload":"#, payload, "}"]
        .concat()
}

impl Up {
    pub(super) fn parse(text: &[u8]) -> Self {
        let Envelope { channel, kind, id, payload } =
            serde_json::from_slice(text).expect("the core sends envelopes");
        let number = |text: &str| text.parse().expect("the core repeats the models' numbers");
        match (channel, kind) {
            ("system", "auth") => match (payload.session_token, payload.pairing_code) {
                (Some(token), None) => Self::Token(token),
                (None, Some(code)) => Self::Code(code),
                _ => panic!("an auth holds exactly one credential"),
            },
            ("system", "ping") => Self::Ping(id.into()),
            ("desktop", "desktop.status") => {
                Self::Status(payload.advertised_tools.expect("a status lists tools"))
            }
            ("desktop", "desktop.workspace") => Self::Workspace,
            ("desktop", "desktop.response") => {
                Self::Reply { request: number(payload.request_id), error: payload.error }
            }
            ("terminal", "terminal.check") => Self::Check,
            ("tui", "tui.attach") => Self::Attach,
            ("tui", "tui.detach") => Self::Detach,
            ("tui", "tui.rpc.request") => Self::Rpc {
                id: payload.id,
                request: match payload.method {
                    "session.create" => Rpc::Create,
                    "session.resume" => Rpc::Resume { conversation: number(payload.params.session_id) },
                    "prompt.submit" => Rpc::Submit { turn: number(&payload.params.text) },
                    "session.interrupt" => Rpc::Interrupt,
                    _ => Rpc::Other,
                },
            },
            _ => panic!("a relay does not know {channel}/{kind}"),
        }
    }

    pub(super) fn is_on_desktop_channel(&self) -> bool {
        matches!(self, Self::Status(_) | Self::Workspace | Self::Reply { .. })
    }
}

#[derive(Deserialize)]
struct Envelope<'a> {
    channel: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    id: &'a str,
    payload: Payload<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload<'a> {
    session_token: Option<String>,
    pairing_code: Option<String>,
    advertised_tools: Option<Vec<String>>,
    request_id: &'a str,
    error: Option<String>,
    id: u64,
    method: &'a str,
    params: Parameters<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters<'a> {
    session_id: &'a str,
    #[serde(borrow)]
    text: Cow<'a, str>,
}
