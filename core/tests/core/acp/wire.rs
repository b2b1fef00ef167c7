//! Framing and message shapes, for either end.

use hermes_relay_core::acp::*;
use hermes_relay_core::limits;
use proptest::prelude::*;
use serde_json::{Value, json};

const CANCEL: &str = r#"{"jsonrpc":"2.0","method":"session/cancel","params":{"sessionId":"é"}}"#;

fn hears(peer: &mut Peer<u8>, line: impl ToString) -> Option<Incoming<u8>> {
    peer.handle_bytes(format!("{}\n", line.to_string()).as_bytes());
    peer.poll_incoming()
}

fn said(peer: &mut Peer<u8>) -> Value {
    serde_json::from_slice(&peer.poll_transmit().unwrap()).unwrap()
}

fn update(update: Value) -> Update {
    let line = json!({"method": "session/update", "params": {"sessionId": "s", "update": update}});
    match hears(&mut Peer::default(), line) {
        Some(Incoming::Notification(Call::SessionUpdate(notified))) => notified.update,
        other => panic!("{other:?}"),
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn lines_read_the_same_wherever_they_are_cut(size in 1..200_usize) {
        let mut peer = Peer::<u8>::default();
        for piece in format!("\u{feff}{CANCEL}\r\n\r\n\n{CANCEL}").as_bytes().chunks(size) {
            peer.handle_bytes(piece);
        }
        peer.handle_end();

        for _ in 0..2 {
            let Some(Incoming::Notification(call)) = peer.poll_incoming() else { panic!() };
            prop_assert_eq!(call, Call::Cancel(Cancel { session_id: "é".into() }));
        }
        prop_assert!(peer.poll_incoming().is_none());
    }
}

#[test]
fn a_request_with_the_id_of_one_of_ours_is_not_its_response() {
    let mut peer = Peer::default();
    peer.request(&ListSessions::default(), 7);
    assert_eq!(said(&mut peer), json!({"jsonrpc": "2.0", "id": 1, "method": "session/list", "params": {}}));

    let request = hears(&mut peer, json!({"id": 1, "method": "session/list"}));
    assert!(matches!(request, Some(Incoming::Request(_, Call::ListSessions(_)))));

    let Some(Incoming::Response(7, answer)) = hears(&mut peer, json!({"id": 1, "result": null})) else {
        panic!()
    };
    assert_eq!(answer.read(), Ok(Loaded::default()));
    assert!(hears(&mut peer, json!({"id": 1, "result": {}})).is_none(), "a repeat is dropped");
}

#[test]
fn a_request_that_cannot_be_read_is_refused_under_its_id() {
    for (line, code) in [
        (r#"{"id":"a","method":"terminal/create","params":{}}"#, RpcError::METHOD_NOT_FOUND),
        (r#"{"id":"a","method":"session/prompt","params":{"sessionId":1}}"#, RpcError::INVALID_PARAMS),
        (r#"{"id":"a","method":"session/prompt","params":{"sess"#, RpcError::PARSE),
        (r#"{"id":"a"}"#, RpcError::INVALID_REQUEST),
    ] {
        let mut peer = Peer::default();
        assert!(hears(&mut peer, line).is_none());
        let refusal = said(&mut peer);
        assert_eq!((&refusal["id"], &refusal["error"]["code"]), (&json!("a"), &json!(code)), "{line}");
    }
}

#[test]
fn junk_is_reported_and_an_unknown_notification_is_not() {
    let mut peer = Peer::default();
    assert!(matches!(
        hears(&mut peer, "Starting up..."),
        Some(Incoming::Junk(RpcError { code: -32700, .. }))
    ));
    assert!(matches!(hears(&mut peer, "[]"), Some(Incoming::Junk(RpcError { code: -32600, .. }))));
    assert!(hears(&mut peer, json!({"method": "_zed/hello"})).is_none());
    assert_eq!(peer.poll_transmit(), None);
}

#[test]
fn an_overlong_line_fails_its_request_before_it_ends_and_spares_the_next() {
    let mut peer = Peer::default();
    let filler = vec![b'a'; limits::ACP_LINE];
    peer.handle_bytes(br#"{"jsonrpc":"2.0","id":4,"method":"session/prompt","params":{"sessionId":""#);
    peer.handle_bytes(&filler);

    assert!(peer.poll_incoming().is_none());
    let error = json!({"code": -32600, "message": "the message is larger than 32 MiB"});
    assert_eq!(said(&mut peer), json!({"jsonrpc": "2.0", "id": 4, "error": error}));
    assert!(matches!(hears(&mut peer, format!("aaa\"}}}}\n{CANCEL}")), Some(Incoming::Notification(_))));

    peer.request(&ListSessions::default(), 7);
    peer.handle_bytes(br#"{"id":1,"result":""#);
    peer.handle_bytes(&filler);
    let Some(Incoming::Response(7, answer)) = peer.poll_incoming() else { panic!() };
    assert!(answer.read::<Empty>().unwrap_err().message.contains("32 MiB"));
}

#[test]
fn what_a_later_version_adds_is_read_as_other() {
    assert_eq!(update(json!({"sessionUpdate": "usage_update", "size": 1, "used": 1})), Update::Other);

    let content =
        json!([{"type": "terminal", "terminalId": "t"}, {"type": "diff", "path": "/a", "newText": "b"}]);
    let call = json!({"sessionUpdate": "tool_call", "toolCallId": "c", "kind": "dream", "title": null, "content": content});
    let diff = ToolContent::Diff { path: "/a".into(), old_text: None, new_text: "b".into() };
    let expected = ToolCall {
        tool_call_id: "c".into(),
        kind: Some(ToolKind::Other),
        content: Some(vec![ToolContent::Other, diff]),
        ..ToolCall::default()
    };
    assert_eq!(update(call), Update::ToolCall(expected));
}

#[test]
fn malformed_capabilities_are_none() {
    let capabilities = json!({"loadSession": true, "promptCapabilities": null, "sessionCapabilities": 3});
    let read: Initialized =
        serde_json::from_value(json!({"protocolVersion": 1, "agentCapabilities": capabilities})).unwrap();

    assert_eq!(read.agent_capabilities, AgentCapabilities { load_session: true, ..Default::default() });
}

#[test]
fn an_update_keeps_what_it_does_not_name() {
    let mut call =
        ToolCall { title: Some("ls".into()), status: Some(ToolStatus::Pending), ..Default::default() };
    call.merge(ToolCall { status: Some(ToolStatus::Failed), ..Default::default() });

    assert_eq!((call.title.as_deref(), call.status), (Some("ls"), Some(ToolStatus::Failed)));
}

#[test]
fn a_decision_has_the_protocols_shape() {
    let outcome = Outcome::Selected { option_id: "deny".into() };
    assert_eq!(json!(Permitted { outcome }), json!({"outcome": {"outcome": "selected", "optionId": "deny"}}));
    assert_eq!(
        json!(Permitted { outcome: Outcome::Cancelled }),
        json!({"outcome": {"outcome": "cancelled"}})
    );
}
