//! The messenger bridge, between any messenger and any agent.
//!
//! A line that starts with three digits answers the poll with that status and body, and one that starts with `>`
//! and three digits answers every other request. `+` is a wait, `-` the agent's exit, `!` a restart from the saved
//! ledger, and any other line is the agent's.
#![no_main]

use std::time::Duration;

use hermes_relay_core::Time;
use hermes_relay_core::messenger::{
    Action, Bridge, Event, Ledger, Order, Polling, Preset, Request, Response, Setup,
};
use hermes_relay_core::secret::SessionToken;
use hermes_relay_core::text;
use serde_json::Value;

fn start(now: Time, saved: &[u8], seed: u64) -> Bridge<Polling> {
    let ledger: Ledger = serde_json::from_slice(saved).unwrap();
    let messenger = Polling::new(now, SessionToken::new("token"), ledger.cursor(), seed);
    Bridge::new(
        now,
        Setup { preset: Preset::Hermes, cwd: "/".into(), owner: "owner".into() },
        ledger,
        messenger,
        seed,
    )
}

fn response(line: &[u8]) -> Option<Response> {
    let (status, body) = line.split_at_checked(3)?;
    Some(Response {
        status: str::from_utf8(status).ok()?.parse().ok()?,
        retry_after: None,
        body: body.into(),
    })
}

fn check_send(body: &str) {
    let send: Value = serde_json::from_str(body).unwrap();
    let parts = send["parts"].as_array().unwrap();
    assert!((1..=30).contains(&parts.len()));
    for part in parts {
        assert!(part["data"].to_string().len() <= 16_000);
        assert!(part["text"].as_str().is_none_or(|it| it.len() <= 8_000 && text::prose(it) == it));
    }
}

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    let (mut now, mut saved) = (hermes_relay_fuzz::start(), serde_json::to_vec(&Ledger::default()).unwrap());
    let (mut bridge, mut polls, mut others) = (start(now, &saved, 0), Vec::new(), Vec::new());
    // An escape could spell the owner's id in another way.
    let may_be_owner = script.array_windows().any(|it| it == b"owner") || script.contains(&b'\\');
    let mut is_over = false;
    for (number, line) in (1..).zip(script.split(|byte| *byte == b'\n')) {
        while let Some(action) = bridge.poll_action(now) {
            assert!(!is_over, "something came after the end");
            match action {
                Action::Save => saved = serde_json::to_vec(bridge.ledger()).unwrap(),
                Action::Messenger((ticket, Request { path, body: Some(body), key, .. }))
                    if !path.contains("/v1/events") =>
                {
                    assert!(may_be_owner, "a stranger was answered");
                    key.inspect(|_| check_send(&body));
                    others.push(ticket);
                }
                Action::Messenger((ticket, _)) => polls.push(ticket),
                Action::Engine(Order::Write(bytes)) => {
                    let mut messages = serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>();
                    assert!(messages.all(|it| may_be_owner || it.unwrap()["method"] != "session/prompt"));
                }
                Action::Tell(Event::Asked(card)) => {
                    assert!(
                        card.preview.chars().count() <= 6_000 && text::exact(&card.preview) == card.preview
                    );
                }
                Action::Tell(Event::Stopped(_)) => is_over = true,
                Action::Engine(_) | Action::Tell(_) => {}
            }
        }
        assert!(polls.len() <= 1);
        assert!(bridge.poll_timeout().is_none_or(|due| due > now.monotonic), "a timer spins");
        match (line.first(), response(line.strip_prefix(b">").unwrap_or(line))) {
            (Some(b'>'), Some(it)) => {
                others.drain(..).for_each(|ticket| bridge.handle_messenger(now, (ticket, Ok(it.clone()))))
            }
            (Some(b'+'), _) => {
                now = now + Duration::from_secs(line.len() as u64);
                bridge.handle_timeout(now);
            }
            (Some(b'-'), _) => bridge.handle_exit(now, "gone".into()),
            (Some(b'!'), _) => {
                (bridge, polls, others, is_over) = (start(now, &saved, number), Vec::new(), Vec::new(), false)
            }
            (_, Some(it)) => {
                polls.drain(..).for_each(|ticket| bridge.handle_messenger(now, (ticket, Ok(it.clone()))))
            }
            (_, None) => bridge.handle_output(now, &[line, b"\n"].concat()),
        }
    }
});
