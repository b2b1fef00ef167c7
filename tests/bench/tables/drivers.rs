//! The library on each driver, over `ws` and `wss`.

#[path = "../../conformance/tests/conformance/drivers.rs"]
mod either;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Instant;

use either::{Driver, Post, Runtime, Trust, now};
use hermes_relay_core::chat::ChatEvent;
use hermes_relay_core::connection::{ConnectionEvent, Target};
use hermes_relay_core::device::Device;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::router::{ToolEvent, Tools};
use hermes_relay_core::secret::{Credential, SessionToken};
use hermes_relay_core::{Config, Event};
use hermes_relay_loopback::{Builder, Certs, Relay};
use hermes_relay_tools::Workers;
use serde_json::json;

use super::undo::file_tools;
use crate::harness::{PATIENCE, Pc};
use crate::kit::{Bench, Sample, inputs, result_of, timed};

#[derive(Clone, Copy)]
struct Way {
    runtime: Runtime,
    is_tls: bool,
}

/// A relay, and the way to it.
struct Line {
    relay: Relay,
    trust: Trust,
    token: String,
    runtime: Runtime,
}

/// A client that serves the file tools.
struct Server {
    driver: Box<dyn Driver>,
    post: Post,
    workers: Workers,
}

pub(super) fn run(bench: &Bench) {
    let way = |runtime, is_tls| Way { runtime, is_tls };
    let ways = [
        ("smol, `ws`", way(Runtime::Smol, false)),
        ("smol, `wss`", way(Runtime::Smol, true)),
        ("mio, `ws`", way(Runtime::Mio, false)),
        ("mio, `wss`", way(Runtime::Mio, true)),
    ];
    let about = "An embedded client and the relay, in one process. The times include the relay's work.";
    let mut table = bench.table("Drivers", about, ways);

    table.fixed("Connecting and signing in", |way, _| {
        let line = Line::new(way, Relay::builder());
        move |_| timed(|| line.connect(None)).1
    });
    let reads = [
        ("Reading 1 kB", 1000, 1),
        ("Reading 100 kB", 99_000, 1),
        ("Reading 1 kB 160 times, 16 at once", 1000, 16),
    ];
    for (name, bytes, callers) in reads {
        table.row(name, |way, size| {
            let (line, pc) = (Line::new(way, Relay::builder()), Pc::new());
            let (bytes, calls) = if callers == 1 { (size.of(bytes), 1) } else { (bytes, size.of(10)) };
            let (text, mut server) = (inputs::code(bytes), Server::start(&line, &pc));
            pc.write("read.rs", &text);
            move |_| {
                let read = || {
                    for _ in 0..calls {
                        let response =
                            line.relay.call("desktop_read_file", json!({"path": pc.project.join("read.rs")}));
                        assert!(result_of("read_file", response.unwrap()) == text);
                    }
                };
                let read_at_once = || thread::scope(|scope| (0..callers).for_each(|_| _ = scope.spawn(read)));
                server.during(|| if callers == 1 { timed(read).1 } else { timed(read_at_once).1 })
            }
        });
    }
    table.row("A 20 kB reply in 2,000 deltas", |way, size| {
        let (reply, (begin, began)) = (inputs::prose(size.of(20_000)), mpsc::channel());
        let spoken = reply.clone();
        let line = Line::new(
            way,
            Relay::builder().agent(move |turn| _ = begin.send(turn.pour(inputs::deltas(&spoken)))),
        );
        move |_| {
            let ((mut driver, _post), mut heard) = (line.connect(None), String::new());
            driver.client().submit(now(), "go").unwrap();
            loop {
                match driver.next(PATIENCE).expect("the turn ends") {
                    Event::Chat(ChatEvent::Text(text)) => heard += &text,
                    Event::Chat(ChatEvent::Ended(outcome)) => break outcome.unwrap(),
                    _ => {}
                }
            }
            let ended = Instant::now();
            assert!(heard == reply);
            Sample::from(ended - began.recv().unwrap())
        }
    });
}

impl Line {
    fn new(Way { runtime, is_tls }: Way, mut relay: Builder) -> Self {
        let mut trust = Trust::default();
        if is_tls {
            let certs = Certs::generate().unwrap();
            (trust, relay) =
                (Trust::with_extra_roots(&certs.ca_pem).unwrap(), relay.tls(certs.server_config));
        }
        let relay = relay.start().unwrap();
        Self { token: relay.issue_token(), relay, trust, runtime }
    }

    fn connect(&self, tools: Option<Tools>) -> (Box<dyn Driver>, Post) {
        let url: RelayUrl = self.relay.url().parse().unwrap();
        let target = Target::new(url, Credential::Token(SessionToken::new(&self.token)));
        let config = Config { tools, ..Config::new(Device::default(), target) };
        let (mut driver, post) = self.runtime.start(config, self.trust.clone(), None);
        match driver.next(PATIENCE) {
            Some(Event::Connection(ConnectionEvent::Connected(_))) => (driver, post),
            other => panic!("expected a connection, got {other:?}"),
        }
    }
}

impl Server {
    fn start(line: &Line, pc: &Pc) -> Self {
        let (toolbox, tools) = file_tools(pc);
        let (driver, post) = line.connect(Some(tools));
        let deliver = Arc::clone(&post);
        let mut server =
            Self { driver, post, workers: Workers::new(toolbox, move |done| deliver(Some(done))) };
        assert!(server.during(|| line.relay.wait_for(PATIENCE, |relay| !relay.desktops().is_empty())));
        server
    }

    /// Serves while `work` runs on another thread.
    fn during<T: Send>(&mut self, work: impl FnOnce() -> T + Send) -> T {
        let ((sender, outcome), post) = (mpsc::channel(), Arc::clone(&self.post));
        thread::scope(|scope| {
            scope.spawn(move || {
                _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
                post(None);
            });
            loop {
                if let Ok(outcome) = outcome.try_recv() {
                    return outcome.unwrap_or_else(|panic| resume_unwind(panic));
                }
                if let Some(Event::Tools(ToolEvent::Work(work))) = self.driver.next(PATIENCE)
                    && let Some(done) = self.workers.submit(work)
                {
                    self.driver.client().handle_done(now(), done);
                }
            }
        })
    }
}
