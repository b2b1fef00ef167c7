//! What undo adds to a tool, and the client to a write. A daemon always keeps undo records, so these run in process.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Write;
use std::sync::Arc;

use hermes_relay_core::access::Preset;
use hermes_relay_core::device::Device;
use hermes_relay_core::policy::{Guard, Policy};
use hermes_relay_core::router::{RELAY_WAIT, Router, ToolEvent, Tools};
use hermes_relay_smol::now;
use hermes_relay_tools::undo::{Journal, Retention};
use hermes_relay_tools::{Cancel, LocalMachine, Setup, Toolbox};
use serde_json::{Value, json};

use crate::harness::Pc;
use crate::kit::{Agent, Bench, PerSize, Sample, inputs, result_of, timed};

struct Embedded {
    router: RefCell<Router>,
    toolbox: Toolbox,
    pc: Pc,
}

pub(super) fn run(bench: &Bench) {
    let [without, with] = [false, true].map(|has_undo| PerSize::new(move |_| Embedded::new(has_undo)));
    let about = "The router and the executors in one thread, from the parsed call to its reply.";
    super::tools::write(
        &mut bench.table("Undo", about, [("Off", &without), ("On", &with)]).with_ratio("Cost"),
    );

    let about =
        "`write_file` in the same way, with undo, beside a bare write, sync and rename on the same disk.";
    let mut table =
        bench.table("A write", about, [("Bare", true), ("This client", false)]).with_ratio("Cost");
    for (name, bytes) in [("100 bytes", 100), ("10 kB", 10_000), ("100 kB", 100_000)] {
        table.row(name, |is_bare, size| {
            let (client, text) = (with.get(size), inputs::code(size.of(bytes)));
            let [path, staged] =
                [format!("{is_bare}.rs"), "staged".into()].map(|name| client.pc.project.join(name));
            move |round| {
                let content = format!("{round}{text}");
                let write_bare = || {
                    let mut file = File::create(&staged).unwrap();
                    file.write_all(content.as_bytes()).and_then(|()| file.sync_all()).unwrap();
                    fs::rename(&staged, &path).unwrap();
                };
                let sample = match is_bare {
                    true => timed(write_bare).1,
                    false => client.call("write_file", json!({"path": path, "content": content})).1,
                };
                assert!(client.pc.read(&path) == content);
                sample
            }
        });
    }
}

/// The standard tools on `pc`, with Full Access. They can run no command.
pub(super) fn file_tools(pc: &Pc) -> (Toolbox, Tools) {
    let toolbox = Toolbox::standard(&Setup { jobs: pc.state("desktop-jobs"), keeper: Vec::new() });
    let guard = Arc::new(Guard::new(&pc.home, &[pc.state("")], &[], &LocalMachine));
    let tools = Tools {
        catalog: toolbox.catalog(),
        policy: Policy::new(Preset::FullAccess.into(), guard),
        host: "loopback".into(),
        home: pc.home.clone(),
        directory: pc.project.clone(),
        relay_wait: RELAY_WAIT,
    };
    (toolbox, tools)
}

impl Embedded {
    fn new(has_undo: bool) -> Self {
        let pc = Pc::new();
        let (mut toolbox, tools) = file_tools(&pc);
        if has_undo {
            toolbox = toolbox.with_undo(Journal::at(&pc.state("undo"), Retention::default()));
        }
        let mut router = Router::new(now(), Device::default(), tools, [0; 32]);
        router.handle_connected(now());
        Self { router: router.into(), toolbox, pc }
    }
}

impl Agent for Embedded {
    fn pc(&self) -> &Pc {
        &self.pc
    }

    fn call(&self, tool: &str, args: Value) -> (Value, Sample) {
        let (id, mut router) = (fastrand::u64(..).to_string(), self.router.borrow_mut());
        let payload = json!({"request_id": id, "tool": format!("desktop_{tool}"), "args": args});
        let message = json!({"channel": "desktop", "type": "desktop.command", "payload": payload});
        router.handle_text(now(), &message.to_string());
        let (sent, sample) = timed(|| {
            while let Some(event) = router.poll_event() {
                if let ToolEvent::Work(work) = event {
                    let done = self.toolbox.run(work, &Cancel::default());
                    router.handle_done(now(), done);
                }
            }
            std::iter::from_fn(|| router.poll_transmit()).collect::<Vec<_>>()
        });
        let mut payloads =
            sent.iter().map(|text| serde_json::from_slice::<Value>(text).unwrap()["payload"].take());
        (result_of(tool, payloads.find(|payload| payload["request_id"] == id).unwrap()), sample)
    }
}
