//! Pasted text that may hold an invite.
#![no_main]

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use hermes_relay_core::invite::{self, Invite};
use hermes_relay_core::routes::Via;
use serde_json::Value;

const KEY: &str = "the-api-key-2b7e1516";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(invite) = Invite::parse(text) else { return };
    for prefer_secure in [false, true] {
        let routes = invite.routes(prefer_secure);
        assert!(!routes.is_empty(), "an invite that is accepted has a route");
        assert!(routes.is_sorted_by_key(|route| (route.broker().is_some(), route.level)), "Reach is last");
        for route in routes {
            assert!(route.via == Via::Direct || route.url.is_tls() && route.pin.is_some());
            assert!(route.broker().is_none_or(|broker| broker.url.is_tls()));
            assert!(!route.url.socket_url().ends_with("/api/plugins/hermes-relay/transport/ws"));
        }
    }

    let Ok(Value::Object(mut json)) = serde_json::from_str(text) else { return };
    if !json.contains_key("hermes") || text.contains("2b7e1516") || text.len() > invite::LONGEST / 16 {
        return;
    }
    json.insert("key".into(), KEY.into());
    let json = Value::from(json).to_string();
    let link =
        format!("Scan this:\r\nhermes-relay://pair?payload={}\r\nthanks", URL_SAFE_NO_PAD.encode(&json));
    for form in [&json, &link, &STANDARD.encode(&json)] {
        let again = Invite::parse(form).expect("every form of an invite is one");
        assert!(again.code == invite.code && again.routes(true) == invite.routes(true));
        assert!(!Value::from(again.candidates).to_string().contains(KEY), "the API key is kept");
    }
});
