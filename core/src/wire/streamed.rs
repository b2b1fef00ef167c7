//! A short cut through the envelopes of which a reply has thousands.
//!
//! A relay spells them in one way, so their fixed parts are compared and not parsed. Any other spelling gives
//! `None`, and is left to the general reader.

use serde_json::value::RawValue;

use super::{GatewayEvent, Text};

/// An event of the `chat` channel's stream.
pub(crate) struct StreamEvent<'a> {
    pub(crate) id: &'a str,
    pub(crate) session_id: &'a str,
    pub(crate) run_id: &'a str,
    pub(crate) seq: u64,
    pub(crate) event: &'a str,
    pub(crate) payload: &'a RawValue,
}

pub(super) fn gateway_event(text: &str) -> Option<GatewayEvent<'_>> {
    let mut rest = Rest(text);
    rest.name_after(r#"{"channel": "tui", "type": "tui.rpc.event", "id": ""#)?;
    let kind =
        rest.name_after(r#"", "payload": {"jsonrpc": "2.0", "method": "event", "params": {"type": ""#)?;
    let session_id = rest.name_after(r#"", "session_id": ""#)?;
    let payload = Some(rest.payload_before("}}}")?);
    Some(GatewayEvent { kind: kind.into(), session_id: Some(Text(session_id.into())), payload })
}

pub(crate) fn stream_event(text: &str) -> Option<StreamEvent<'_>> {
    let mut rest = Rest(text);
    let id = rest.name_after(r#"{"channel": "chat", "type": "stream.event", "id": ""#)?;
    let session_id =
        rest.name_after(r#"", "payload": {"type": "stream.event", "schema_version": 1, "session_id": ""#)?;
    let run_id = rest.name_after(r#"", "run_id": ""#)?;
    let seq = rest.run_after(r#"", "seq": "#, |byte| byte.is_ascii_digit())?;
    let seq = seq.parse().ok().filter(|_| !seq.starts_with('0'))?;
    let event = rest.name_after(r#", "event": ""#)?;
    rest.name_after(r#"", "ts": ""#)?;
    Some(StreamEvent { id, session_id, run_id, seq, event, payload: rest.payload_before("}}")? })
}

struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    /// A string's content, up to its closing quote or its first escape. After an escape, nothing will match.
    fn name_after(&mut self, fixed: &str) -> Option<&'a str> {
        self.run_after(fixed, |byte| byte >= b' ' && byte != b'"' && byte != b'\\')
    }

    fn run_after(&mut self, fixed: &str, belongs: impl Fn(u8) -> bool) -> Option<&'a str> {
        let rest = self.0.strip_prefix(fixed)?;
        let run;
        (run, self.0) = rest.split_at_checked(rest.bytes().position(|byte| !belongs(byte))?)?;
        Some(run)
    }

    fn payload_before(self, end: &str) -> Option<&'a RawValue> {
        let payload = self.0.strip_prefix(r#"", "payload": "#)?.strip_suffix(end)?;
        serde_json::from_str::<Option<_>>(payload).ok()?
    }
}
