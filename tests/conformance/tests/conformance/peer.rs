//! A client on a driver, serving one tool from worker threads.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use hermes_relay_core::access::{Gate, Preset};
use hermes_relay_core::chat::{ChatEvent, TurnError};
use hermes_relay_core::connection::{ConnectionEvent, Failure, Session};
use hermes_relay_core::device::Device;
use hermes_relay_core::plan::Effect;
use hermes_relay_core::policy::{Guard, Policy};
use hermes_relay_core::router::{ToolEvent, Tools};
use hermes_relay_core::tools::{Args, Tool, ToolError};
use hermes_relay_core::work::Work;
use hermes_relay_core::{Client, Config, Event};
use hermes_relay_tools::{LocalMachine, Toolbox, Workers};

use crate::drivers::{Driver, Post, now};
use crate::world::{PATIENCE, Setup};

/// Replies with `text`, `times` over. With `hold` it waits to be cancelled first.
struct Repeat {
    text: String,
    times: usize,
    hold: bool,
}

pub(crate) const REPEAT: &str = Repeat::NAME;

pub(crate) struct Peer {
    driver: Box<dyn Driver>,
    post: Post,
    workers: Workers,
    /// Events that no wait has taken yet.
    events: VecDeque<Event>,
    /// How many calls have reached their executor.
    executed: usize,
}

impl Peer {
    pub(crate) fn start(Setup { target, trust, resolver, runtime }: Setup) -> Self {
        let mut toolbox = Toolbox::default();
        toolbox.add(|repeat: &Repeat, call| {
            if repeat.hold {
                let (sender, cancelled) = mpsc::channel();
                call.cancel.on_cancel(move || _ = sender.send(()));
                cancelled.recv().unwrap();
            }
            Ok(repeat.text.repeat(repeat.times))
        });
        let home = Path::new("/nonexistent");
        let guard = Arc::new(Guard::new(home, &[], &[], &LocalMachine));
        let tools = Tools {
            catalog: toolbox.catalog(),
            policy: Policy { access: Preset::FullAccess.into(), guard },
            host: "loopback".into(),
            home: home.into(),
            directory: home.into(),
            relay_wait: PATIENCE,
        };
        let config = Config { tools: Some(tools), ..Config::new(Device::default(), target) };
        let (driver, post) = runtime.start(config, trust, resolver);
        let deliver = Arc::clone(&post);
        let workers = Workers::new(toolbox, move |done| deliver(Some(done)));
        Self { driver, post, workers, events: VecDeque::new(), executed: 0 }
    }

    pub(crate) fn client(&mut self) -> &mut Client {
        self.driver.client()
    }

    pub(crate) fn connected(&mut self) -> Session {
        match self.change() {
            ConnectionEvent::Connected(session) => *session,
            other => panic!("expected a connection, got {other:?}"),
        }
    }

    pub(crate) fn retrying(&mut self) -> (Failure, Duration) {
        match self.change() {
            ConnectionEvent::Retrying { cause, delay, .. } => (cause, delay),
            other => panic!("expected a retry, got {other:?}"),
        }
    }

    pub(crate) fn stopped(&mut self) -> Option<Failure> {
        match self.change() {
            ConnectionEvent::Stopped(cause) => cause,
            other => panic!("expected the end, got {other:?}"),
        }
    }

    /// The reply to one prompt.
    pub(crate) fn ask(&mut self, prompt: &str) -> Result<String, TurnError> {
        self.client().submit(now(), prompt).unwrap();
        let mut reply = String::new();
        loop {
            match self.take(|event| matches!(event, Event::Chat(_))) {
                Event::Chat(ChatEvent::Text(text)) => reply.push_str(&text),
                Event::Chat(ChatEvent::Ended(outcome)) => return outcome.map(|()| reply),
                _ => {}
            }
        }
    }

    /// Waits until a call has been answered, and gives its error.
    pub(crate) fn answered(&mut self) -> Option<String> {
        match self.take(|event| matches!(event, Event::Tools(ToolEvent::Audit(_)))) {
            Event::Tools(ToolEvent::Audit(entry)) => entry.error,
            _ => unreachable!("only an audit entry is taken"),
        }
    }

    /// Waits until this many calls have reached their executor.
    pub(crate) fn executing(&mut self, calls: usize) {
        self.run_until(|peer| (peer.executed >= calls).then_some(()));
    }

    /// Runs the client while `blocking` runs on another thread.
    pub(crate) fn during<T: Send>(&mut self, blocking: impl FnOnce() -> T + Send) -> T {
        let ((sender, result), post) = (mpsc::channel(), Arc::clone(&self.post));
        thread::scope(|scope| {
            scope.spawn(move || {
                _ = sender.send(blocking());
                post(None);
            });
            self.run_until(|_| result.try_recv().ok())
        })
    }

    /// Runs the client until its next event, a wake or the timeout, and says whether there was an event.
    pub(crate) fn step(&mut self, timeout: Duration) -> bool {
        let Some(event) = self.driver.next(timeout) else { return false };
        match event {
            Event::Tools(ToolEvent::Work(work)) => {
                self.executed += usize::from(matches!(work, Work::Execute(_)));
                if let Some(done) = self.workers.submit(work) {
                    self.client().handle_done(now(), done);
                }
            }
            Event::Tools(ToolEvent::Cancel(call)) => self.workers.cancel(call),
            event => self.events.push_back(event),
        }
        true
    }

    fn change(&mut self) -> ConnectionEvent {
        match self.take(|event| matches!(event, Event::Connection(_))) {
            Event::Connection(event) => event,
            _ => unreachable!("only a connection event is taken"),
        }
    }

    fn take(&mut self, wanted: impl Fn(&Event) -> bool) -> Event {
        self.run_until(|peer| peer.events.remove(peer.events.iter().position(&wanted)?))
    }

    fn run_until<T>(&mut self, mut reached: impl FnMut(&mut Self) -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            // Before the condition, so that a driver which missed its wake-up cannot pass late.
            let left = PATIENCE.checked_sub(started.elapsed());
            let left = left.unwrap_or_else(|| panic!("it never happened; untaken: {:?}", self.events));
            if let Some(result) = reached(self) {
                return result;
            }
            self.step(left);
        }
    }
}

impl Tool for Repeat {
    const NAME: &str = "desktop_repeat";
    const ACTION: &str = "Repeat text";
    const GATE: Gate = Gate::Files;

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Ok(Self {
            text: args.text("text")?,
            times: args.optional("times")?.unwrap_or(1),
            hold: args.optional("hold")?.unwrap_or(false),
        })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Custom(Self::GATE, "repeat some text".into())]
    }
}
