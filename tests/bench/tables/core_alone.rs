//! The core with no socket and no disk, fed messages that are spelled as a relay spells them.

#[allow(dead_code, unfulfilled_lint_expectations, reason = "it is the core's, whose tests use all of it")]
#[path = "../../../core/tests/core/world.rs"]
mod world;

use std::time::Instant;

use hermes_relay_core::Event;
use hermes_relay_core::access::Preset;
use hermes_relay_core::chat::ChatEvent;
use hermes_relay_core::connection::Transmit;
use hermes_relay_core::policy::Rulebook;
use hermes_relay_core::router::ToolEvent;
use hermes_relay_core::terminal::{SessionName, Size, Task, TerminalEvent};
use hermes_relay_core::work::Work;
use serde_json::{Value, json};
use world::World;

use crate::kit::{Bench, Figure, Sample, inputs};

/// What came out of the core.
#[derive(Default)]
struct Tally {
    /// Bytes of a reply or of terminal output.
    shown: usize,
    /// Audit entries of calls that succeeded.
    audited: usize,
    sent: usize,
}

pub(super) fn run(bench: &Bench) {
    let about = "One `Client` in one thread. An executor answers at once. Memory is the most that the messages made it hold.";
    let mut table = bench.table("The core alone", about, [("", ())]);

    table.row("10,000 deltas of a reply", |(), size| {
        let reply = inputs::prose(size.of(100_000));
        let delta = |text| {
            let params = format!(
                r#"{{"type": "message.delta", "session_id": "live", "payload": {{"text": {}}}}}"#,
                json!(text)
            );
            envelope(
                "tui",
                "tui.rpc.event",
                &format!(r#"{{"jsonrpc": "2.0", "method": "event", "params": {params}}}"#),
            )
        };
        let messages: Vec<_> = inputs::deltas(&reply).into_iter().map(delta).collect();
        move |_| {
            let (tally, sample) = feed(World::in_turn(), &messages);
            assert_eq!(tally.shown, reply.len());
            sample
        }
    });
    table.row("2,000 lines of terminal output", |(), size| {
        let output = inputs::prose(size.of(130_000));
        let line = |data| {
            envelope(
                "terminal",
                "terminal.output",
                &json!({"data": data, "session_name": "work"}).to_string(),
            )
        };
        let messages: Vec<_> = output.split_inclusive('\n').map(line).collect();
        move |_| {
            let mut world = World::online(world::config());
            let task = Task::Shell { name: SessionName::new("work"), size: Size::default(), start: None };
            world.act(|client, now, _| client.open_terminal(now, task));
            world.relay_sends("terminal", "terminal.attached", json!({"session_name": "work"}));
            let (tally, sample) = feed(world, &messages);
            assert_eq!(tally.shown, output.len());
            sample
        }
    });
    let (read, command) =
        (json!({"path": "src/main.rs"}), json!({"command": "cargo test --lib 2>&1 | tail -n 20"}));
    for (tool, args) in [("read_file", &read), ("terminal", &command)] {
        table.row(&format!("1,000 calls of `{tool}`"), |(), size| calls(tool, args, size.of(1000), 0));
        table.row(&format!("100 calls of `{tool}` under 100 rules, which grow"), |(), size| {
            calls(tool, args, 100, size.of(100))
        });
    }
}

fn calls(tool: &str, args: &Value, count: usize, rules: usize) -> impl FnMut(usize) -> Sample + use<> {
    let call = |number| {
        let payload =
            json!({"request_id": format!("call-{number}"), "tool": format!("desktop_{tool}"), "args": args});
        envelope("desktop", "desktop.command", &payload.to_string())
    };
    let messages: Vec<_> = (0..count).map(call).collect();
    move |_| {
        let mut tools = world::tools(Preset::FullAccess);
        let rules = inputs::rules(rules, world::PROJECT.as_ref()).collect();
        tools.policy = tools.policy.with_rulebook(Rulebook { rules, ..Rulebook::default() });
        let config = hermes_relay_core::Config { tools: Some(tools), ..world::config() };
        let (tally, sample) = feed(World::online(config), &messages);
        assert_eq!((tally.audited, tally.sent), (count, count));
        sample
    }
}

fn envelope(channel: &str, kind: &str, payload: &str) -> String {
    let id = "0f8fad5b-d9cb-469f-a165-70867728950e";
    format!(r#"{{"channel": "{channel}", "type": "{kind}", "id": "{id}", "payload": {payload}}}"#)
}

/// The world only set the client up: its own loop keeps a record of everything, which would be timed too.
fn feed(world: World, messages: &[String]) -> (Tally, Sample) {
    let (socket, World { mut client, now, disk, .. }) = (world.socket(), world);
    let (mut tally, began) = (Tally::default(), Instant::now());
    let heap = allocation_counter::measure(|| {
        for message in messages {
            client.handle_text(now, socket, message);
            while let Some(event) = client.poll_event() {
                match event {
                    Event::Chat(ChatEvent::Text(text)) => tally.shown += text.len(),
                    Event::Terminal(TerminalEvent::Output(text)) => tally.shown += text.len(),
                    Event::Tools(ToolEvent::Work(Work::Survey(survey))) => {
                        client.handle_done(now, survey.run(&disk))
                    }
                    Event::Tools(ToolEvent::Work(Work::Execute(permit))) => {
                        client.handle_done(now, permit.finish(Ok("done".into())));
                    }
                    Event::Tools(ToolEvent::Audit(entry)) => tally.audited += usize::from(entry.ok),
                    _ => {}
                }
            }
            while let Some(transmit) = client.poll_transmit() {
                tally.sent += usize::from(matches!(transmit, Transmit::Text(..)));
            }
        }
    });
    let (time, count) = (began.elapsed(), messages.len() as f64);
    let sample = Sample::from(time).with(Figure::Rate, count / time.as_secs_f64());
    (
        tally,
        sample
            .with(Figure::Memory, heap.bytes_max as f64)
            .with(Figure::Allocations, heap.count_total as f64 / count),
    )
}
