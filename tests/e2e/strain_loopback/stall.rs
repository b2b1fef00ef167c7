//! A relay that goes on sending calls, and reads no reply.

use std::thread;
use std::time::Duration;

use serde_json::json;

use super::footprint::memory;
use super::host;
use crate::harness::{Pc, wait_until};

/// In KiB: the 32 MiB that may wait, the replies that were under way by then, and a buffer that has doubled.
const MOST_MEMORY: usize = 128 << 10;

#[test]
fn a_relay_that_stops_reading_is_dropped_and_dialled_again() {
    let host = host();
    let (pc, relay) = (Pc::paired(&host, "full-access"), host.relay());
    pc.write("large", "a line of text\n".repeat(60_000));
    let daemon = pc.start_daemon(&host);
    let read = json!({"path": "large", "max_bytes": 1_000_000});

    relay.freeze();
    let mut sent = 0;
    wait_until("the daemon to give up", || {
        // One at a time, or on a slow machine the calls under way would be what takes the memory.
        if pc.log("desktop-audit.jsonl").iter().filter(|entry| entry["tool"] == "desktop_read_file").count()
            == sent
        {
            sent += 1;
            let payload = json!({"request_id": sent.to_string(), "tool": "desktop_read_file", "args": read});
            relay.send_text(
                &json!({"channel": "desktop", "type": "desktop.command", "payload": payload}).to_string(),
            );
        }
        thread::sleep(Duration::from_millis(100));
        assert!(memory(daemon) < MOST_MEMORY, "{} KiB after {sent} calls", memory(daemon));
        pc.log("daemon.log").iter().any(|line| line["event"] == "reconnecting")
    });
    pc.run(&["daemon", "status"]).prints("the relay has stopped reading");

    relay.thaw();
    wait_until("a call to be served", || pc.call(&host, "desktop_read_file", read.clone())["ok"] == true);
}
