//! What undo adds to a write, and the sandbox to a command: `cargo bench -p hermes-relay-tools`.
//!
//! The two sides of each comparison take turns, so that a busy machine slows both. Files go in `TMPDIR`.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by panicking")]

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::Time;
use hermes_relay_core::access::Preset;
use hermes_relay_core::device::Device;
use hermes_relay_core::policy::{Guard, Policy, Rulebook};
use hermes_relay_core::router::{RELAY_WAIT, Router, ToolEvent, Tools};
use hermes_relay_tools::undo::{Journal, Retention};
use hermes_relay_tools::{Cancel, LocalMachine, Setup, Toolbox};
use serde_json::{Value, json};

const ROUNDS: usize = 400;

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let home = scratch.path().canonicalize().unwrap();
    let project = home.join("project");
    fs::create_dir(&project).unwrap();
    let mut free = Client::new(&home, Rulebook::default());

    for size in [100, 10_000, 100_000, 1_000_000] {
        let content = |round: usize| format!("{round:010}").repeat(size / 10);
        compare(&format!("write of {size} bytes, bare and with undo"), |round| {
            let (content, staged, began) = (content(round), project.join("staged"), Instant::now());
            let mut file = File::create(&staged).unwrap();
            file.write_all(content.as_bytes()).and_then(|()| file.sync_all()).unwrap();
            fs::rename(staged, project.join("bare")).unwrap();
            drop(file);
            let bare = began.elapsed();
            (bare, free.time("desktop_write_file", json!({"path": "ours", "content": content})))
        });
    }
    if hermes_relay_os::sandbox::is_available() {
        let mut confined = Client::new(&home, Rulebook { folders: [project].into(), ..Rulebook::default() });
        let run = |client: &mut Client| client.time("desktop_terminal", json!({"command": "true"}));
        compare("`true`, unconfined and confined", |_| (run(&mut free), run(&mut confined)));
    }
}

fn compare(title: &str, round: impl FnMut(usize) -> (Duration, Duration)) {
    let sides: (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
    let [first, second] = [sides.0, sides.1].map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
    println!("{title}: medians {first:.2?} and {second:.2?}, {:.2}x", second.div_duration_f64(first));
}

struct Client {
    router: Router,
    toolbox: Toolbox,
}

impl Client {
    fn new(home: &Path, rulebook: Rulebook) -> Self {
        let (state, variable) = (home.join(".hermes"), format!("HOME={}", home.display()));
        let keeper =
            ["/usr/bin/env", &variable, env!("CARGO_BIN_EXE_hermes-relay-keeper")].map(Into::into).into();
        let journal = Journal::at(&state.join("undo"), Retention::default());
        let toolbox = Toolbox::standard(&Setup { jobs: state.join("jobs"), keeper }).with_undo(journal);
        let guard = Arc::new(Guard::new(home, &[state], &[], &LocalMachine));
        let tools = Tools {
            catalog: toolbox.catalog(),
            policy: Policy::new(Preset::FullAccess.into(), guard).with_rulebook(rulebook).with_sandbox(true),
            host: "ws://127.0.0.1:8767".into(),
            home: home.into(),
            directory: home.join("project"),
            relay_wait: RELAY_WAIT,
        };
        let mut router = Router::new(now(), Device::default(), tools, [0; 32]);
        router.handle_connected(now());
        Self { router, toolbox }
    }

    /// From the parsed call to its reply.
    fn time(&mut self, tool: &str, args: Value) -> Duration {
        let payload = json!({"request_id": fastrand::u64(..).to_string(), "tool": tool, "args": args});
        let message = json!({"channel": "desktop", "type": "desktop.command", "id": "-", "payload": payload});
        self.router.handle_text(now(), &message.to_string());
        let began = Instant::now();
        while let Some(event) = self.router.poll_event() {
            match event {
                ToolEvent::Work(work) => {
                    let done = self.toolbox.run(work, &Cancel::default());
                    self.router.handle_done(now(), done);
                }
                ToolEvent::Audit(entry) => assert!(entry.ok, "{}", entry.detail()),
                _ => {}
            }
        }
        while self.router.poll_transmit().is_some() {}
        began.elapsed()
    }
}

fn now() -> Time {
    Time { monotonic: Instant::now(), wall: SystemTime::now() }
}
