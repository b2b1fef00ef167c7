//! A shell between any keyboard and any relay.
//!
//! A line that starts with `{` is from the relay, `-` is an outage, `+` is a wait, and any other is typed.
#![no_main]

use std::time::Duration;

use hermes_relay_core::terminal::{Modes, SessionName, Size, Task, Terminal, TerminalEvent};
use serde_json::Value;

/// No key can make this, since the keyboard's lines are typed without their dollar signs.
const START: &str = "$start";

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    let task = Task::Shell { name: SessionName::default(), size: Size::default(), start: Some(START.into()) };
    let (mut terminal, mut now, mut modes) =
        (Terminal::new(task), hermes_relay_fuzz::start(), Modes::default());
    let (mut typed, mut attached, mut ended) = (String::new(), false, false);
    terminal.handle_connected(now);
    for line in script.split(|byte| *byte == b'\n') {
        match line.first() {
            Some(b'{') => terminal.handle_text(now, &String::from_utf8_lossy(line)),
            Some(b'-') => {
                terminal.handle_disconnected();
                terminal.handle_connected(now);
            }
            Some(b'+') => {
                now = now + Duration::from_secs(1);
                terminal.handle_timeout(now);
            }
            _ => terminal
                .handle_keys(now, &line.iter().copied().filter(|byte| *byte != b'$').collect::<Vec<_>>()),
        }
        while let Some(event) = terminal.poll_event() {
            assert!(!ended, "{event:?} came after the end");
            match event {
                TerminalEvent::Attached { .. } | TerminalEvent::Restored { .. } => attached = true,
                TerminalEvent::Lost => attached = false,
                TerminalEvent::Output(output) => modes.observe(&output),
                TerminalEvent::Ended(_) => ended = true,
                TerminalEvent::KeysDropped | TerminalEvent::Chord(_) => {}
            }
        }
        while let Some(message) = terminal.poll_transmit() {
            if let Some(data) = serde_json::from_slice::<Value>(&message).unwrap()["payload"]["data"].as_str()
            {
                assert!(attached && data.len() <= 1024);
                typed += data;
            }
        }
    }
    assert!(typed.matches(START).count() <= 1);
    modes.observe(&modes.undo());
    assert_eq!(modes.redo(), "");
});
