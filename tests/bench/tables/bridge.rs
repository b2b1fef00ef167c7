//! What the messenger bridge adds between a messenger and an agent that both answer at once.

use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};
use std::{fs, thread};

use hermes_relay_loopback::messenger::OWNER;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::bridged::{Bridged, Puppet};
use crate::harness::{Pc, Process};
use crate::kit::{Bench, Figure, Gauge, Sample};

/// Lets the bridge finish what the last step left it, as it has time to between a person's messages.
const LULL: Duration = Duration::from_millis(5);
const CHUNKS: usize = 20_000;

struct Running {
    bridge: Process,
    agent: Puppet,
    world: Bridged,
    _state: Option<TempDir>,
}

pub(super) fn run(bench: &Bench) {
    let about = "Each of the first four rows includes HTTP on loopback, and saves the state once before it acts. With the state in \
        memory, that save waits for no disk; the difference is the cost of the synced write. Only the row that \
        says so includes the 800 ms for which the bridge waits for further messages.";
    let mut table =
        bench.table("Messenger bridge", about, [("State in memory", true), ("State on disk", false)]);
    let steps = [
        "From a message to the agent's prompt",
        "From the agent's request to the question",
        "From the owner's yes to the agent",
        "From the end of the turn to the reply",
    ];
    for (step, name) in steps.into_iter().enumerate() {
        table.fixed(name, |in_memory, _| {
            let running = Running::start(bench, in_memory);
            move |round| running.exchange(round)[step].into()
        });
    }
    table.fixed("From a message to the agent's prompt, with the gathering", |in_memory, _| {
        let running = Running::start(bench, in_memory);
        move |round| running.plain_turn(round, 0).0.into()
    });
    table.fixed("One streamed piece of an answer, among 20,000", |in_memory, _| {
        let running = Running::start(bench, in_memory);
        move |round| (running.plain_turn(round, CHUNKS).1 / CHUNKS as u32).into()
    });
    drop(table);

    let mut table =
        bench.table("Idle messenger bridge", "Without its agent, which is another program.", [("", ())]);
    table.fixed("After some turns with approvals", |(), _| {
        let running = Running::start(bench, false);
        move |round| {
            running.exchange(round);
            // The threads that made its requests leave after half a second.
            thread::sleep(Duration::from_millis(600));
            Sample::default().with(Figure::Memory, Gauge(running.bridge.pid()).memory())
        }
    });
}

impl Running {
    fn start(bench: &Bench, in_memory: bool) -> Self {
        let (pc, state) =
            (Pc::with_binary(&bench.binary), in_memory.then(|| TempDir::new_in("/dev/shm").unwrap()));
        if let Some(state) = &state {
            fs::create_dir_all(pc.state("relay-client")).unwrap();
            symlink(state, pc.state("relay-client/messenger")).unwrap();
        }
        let world = Bridged::paired(pc);
        let (bridge, agent) = world.start();
        Self { bridge, agent, world, _state: state }
    }

    /// A turn with an approval, and the time of each of its four steps. A command is a prompt by itself, so the one
    /// that follows it ends the gathering at once.
    fn exchange(&self, round: usize) -> [Duration; 4] {
        self.open(round, "/first");
        let written = self.write(round, "/second");
        let (prompt, prompted) = self.hear("session/prompt".into());
        assert_eq!(prompt["params"]["prompt"][0]["text"], "/first");

        let asked = lull();
        self.agent.ask(&prompt, &format!("make {round};"));
        let (question, shown) = (self.world.posted(&format!("make {round};")), Instant::now());

        let approved =
            self.write(round, &format!("yes {}", question.data().unwrap()["request_id"].as_str().unwrap()));
        let (verdict, heard) = self.hear(Value::Null);
        assert_eq!(verdict["result"]["outcome"]["optionId"], "yes");

        let replying = self.finish(round, &prompt, 0);
        self.write(round, "/stop");
        [prompted - written, shown - asked, heard - approved, replying]
    }

    /// The time until the prompt, and from there until the reply.
    fn plain_turn(&self, round: usize, chunks: usize) -> (Duration, Duration) {
        let written = self.open(round, "hello");
        let (prompt, prompted) = self.hear("session/prompt".into());
        (prompted - written, self.finish(round, &prompt, chunks))
    }

    /// Each round has a conversation of its own, which keeps it within the messenger's rate limit.
    fn open(&self, round: usize, text: &str) -> Instant {
        let written = self.write(round, text);
        self.agent.respond(&self.hear("session/new".into()).0, json!({"sessionId": round.to_string()}));
        written
    }

    fn finish(&self, round: usize, prompt: &Value, chunks: usize) -> Duration {
        let (stream, last) = (Puppet::chunk(prompt, "word ").repeat(chunks), format!("Done with {round}."));
        let began = lull();
        self.agent.send(&stream);
        self.agent.answer(prompt, &last);
        let (reply, took) = (self.world.posted(&last), began.elapsed());
        assert_eq!(reply.text().len(), "word ".len() * chunks + last.len());
        took
    }

    fn write(&self, round: usize, text: &str) -> Instant {
        let written = lull();
        self.world.server.with(|service| service.write(OWNER, &format!("cnv_{round}"), text));
        written
    }

    /// On a slow machine, an earlier round's `/second` can start before its `/stop` arrives.
    fn hear(&self, method: Value) -> (Value, Instant) {
        loop {
            let (message, at) = self.agent.next();
            if message["params"]["prompt"][0]["text"] == "/second" {
                self.agent.answer(&message, "Too late.");
            } else if message["method"] == method {
                return (message, at);
            }
        }
    }
}

fn lull() -> Instant {
    thread::sleep(LULL);
    Instant::now()
}
