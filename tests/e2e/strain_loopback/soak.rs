//! One daemon, in rounds of mixed calls. Each round has a dropped link, a change of policy, an approval and a chat.

use std::io::{self, Write};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use hermes_relay_loopback::CallError;
use serde_json::{Value, json};

use super::footprint::{Footprint, memory};
use super::{host, random, setting};
use crate::harness::{Host, PATIENCE, Pc, wait_until, within_patience};

const ROUND: usize = 1000;
const CALLERS: usize = 4;
/// What may stay in use, in KiB: recent request ids, buffers, and pages that are part full. Over a million calls
/// it is four bytes for each.
const SLACK: usize = 4096;
/// Taken in turn. They concern only commands and the file `guarded`.
const CHANGES: [&str; 4] = [
    "rules deny read guarded",
    "hosts capability commands disabled",
    "rules remove deny read guarded",
    "hosts access full-access --yes",
];

struct Soak {
    pc: Pc,
    host: Host,
    large: String,
    /// Odd while the relay is cutting its connections.
    cutting: AtomicUsize,
    begun: AtomicUsize,
    answered: AtomicUsize,
    cut_off: AtomicUsize,
}

#[test]
fn mixed_calls_are_answered_once_and_leave_the_daemon_as_it_began() {
    let rounds = setting("CALLS", 4000).div_ceil(ROUND);
    let (soak, mut random) = (Soak::new(), random());
    let daemon = soak.pc.start_daemon(&soak.host);
    let footprint = || Footprint::of(&soak.pc, daemon);
    // The checks for programs such as adb, and the front of `daemon start`, end by themselves.
    let is_idle =
        |it: &Footprint| !it.threads.iter().any(|name| name == "tool" || name.starts_with("control-"));
    let began = within_patience(|| Some(footprint()).filter(|it| is_idle(it) && it.processes == 1)).unwrap();
    let cold = memory(daemon);

    for round in 0..rounds {
        soak.round(round, &mut random);
        if round % 50 == 49 {
            _ = writeln!(io::stderr(), "soak: {} calls, {} KiB", (round + 1) * ROUND, memory(daemon));
        }
    }

    within_patience(|| {
        thread::sleep(Duration::from_millis(200));
        (footprint() == began && memory(daemon) <= cold + SLACK).then_some(())
    });
    let (ended, answered, cut_off) = (memory(daemon), soak.answered.load(SeqCst), soak.cut_off.load(SeqCst));
    _ = writeln!(
        io::stderr(),
        "soak: {answered} calls answered and {cut_off} cut off, in {rounds} rounds; {cold} KiB at the start, \
         {ended} at the end; {} threads and {} descriptors",
        began.threads.len(),
        began.descriptors.len()
    );
    assert_eq!(footprint(), began);
    assert!(ended <= cold + SLACK, "memory grew from {cold} to {ended} KiB");
    assert_eq!(soak.host.relay().counters().stray_replies, 0);
    assert!(cut_off > 0, "no drop met a call");
}

impl Soak {
    fn new() -> Self {
        let host = host();
        let pc = Pc::paired(&host, "full-access");
        let large = "a line of text\n".repeat(10_000);
        for (name, content) in
            [("tree/small", "needle\n"), ("large", &large), ("guarded", "kept"), ("asked", "yes")]
        {
            pc.write(name, content);
        }
        pc.run(&["rules", "ask", "read", "asked"]).success();
        let [cutting, begun, answered, cut_off] = Default::default();
        Self { pc, host, large, cutting, begun, answered, cut_off }
    }

    fn round(&self, round: usize, random: &mut Rng) {
        self.begun.store(0, SeqCst);
        let mut disturbances = [Self::drop_link, Self::change_policy];
        random.shuffle(&mut disturbances);
        let moments = [random.usize(..ROUND / 2), random.usize(ROUND / 2..ROUND * 9 / 10)];
        thread::scope(|scope| {
            for caller in 0..CALLERS {
                let mut random = random.fork();
                scope.spawn(move || {
                    while self.begun.fetch_add(1, SeqCst) < ROUND {
                        self.call_at_random(caller, &mut random);
                    }
                });
            }
            for (disturb, moment) in disturbances.into_iter().zip(moments) {
                assert!(self.host.relay().wait_for(PATIENCE, |_| self.begun.load(SeqCst) >= moment));
                disturb(self, round);
            }
            scope.spawn(|| self.pc.run(&["grants", "approve", &self.pc.wait_for_request()]).success());
            assert_eq!(self.call("read_file", json!({"path": "asked"})), Some(Ok("yes".into())));
        });
    }

    fn drop_link(&self, _: usize) {
        self.cutting.fetch_add(1, SeqCst);
        self.host.relay().drop_connections();
        self.cutting.fetch_add(1, SeqCst);
        // A chat has the daemon dial at once. One that joins before the daemon has seen the drop is cut off too.
        wait_until("a chat's reply", || self.pc.run(&["chat", "hello"]).stdout.contains("You said: hello"));
    }

    fn change_policy(&self, round: usize) {
        self.pc.run(&CHANGES[round % CHANGES.len()].split(' ').collect::<Vec<_>>()).success();
    }

    fn call_at_random(&self, caller: usize, random: &mut Rng) {
        let word = format!("word{}", random.u64(..));
        let own = format!("written{caller}");
        // The tool, its arguments, where to look in the result and for what, and the refusal that it may get instead.
        let (tool, args, pointer, expected, refusal): (_, _, _, Option<Value>, _) = match random.u32(..1000) {
            0..600 => ("read_file", json!({"path": "tree/small"}), "", Some("needle\n".into()), None),
            600..610 => ("read_file", json!({"path": "large"}), "", Some(self.large.as_str().into()), None),
            610..700 => {
                ("read_file", json!({"path": "guarded"}), "", Some("kept".into()), Some("`deny read"))
            }
            700..760 => ("read_file", json!({ "path": word }), "", None, Some(word.as_str())),
            760..800 => ("read_file", json!({"path": [7]}), "", None, Some("path")),
            800..860 => ("checksum", json!({"path": "tree/small"}), "/size_bytes", Some(7.into()), None),
            860..900 => (
                "search_files",
                json!({"pattern": "ne+dle", "cwd": "tree"}),
                "/matches/0/text",
                Some("needle".into()),
                None,
            ),
            900..940 => (
                "write_file",
                json!({"path": own, "content": word}),
                "/bytes_written",
                Some(word.len().into()),
                None,
            ),
            940..945 => (
                "zip",
                json!({"source": "tree", "dest": own + ".zip", "overwrite": true}),
                "/ok",
                Some(true.into()),
                None,
            ),
            945..998 => {
                let args = json!({"command": format!("printf {word}")});
                ("terminal", args, "/stdout", Some(word.as_str().into()), Some("is disabled"))
            }
            _ => {
                let args = json!({"command": "echo done", "job_id": word});
                ("job_start", args, "/job_id", Some(word.as_str().into()), Some("is disabled"))
            }
        };
        match self.call(tool, args) {
            Some(Ok(result)) => assert!(
                expected.is_some() && result.pointer(pointer) == expected.as_ref(),
                "{tool}: {result}"
            ),
            Some(Err(error)) => {
                assert!(refusal.is_some_and(|refusal| error.contains(refusal)), "{tool}: {error}")
            }
            None => {}
        }
    }

    /// The result or the error, or `None` if the relay did not send the call or a drop cut it off.
    fn call(&self, tool: &str, args: Value) -> Option<Result<Value, String>> {
        let relay = self.host.relay();
        loop {
            let cutting = self.cutting.load(SeqCst);
            match relay.call(&format!("desktop_{tool}"), args.clone()) {
                Ok(mut reply) => {
                    self.answered.fetch_add(1, SeqCst);
                    return Some(match reply["error"].as_str() {
                        Some(error) => Err(error.into()),
                        None => Ok(reply["result"].take()),
                    });
                }
                Err(CallError::Disconnected) if cutting % 2 == 1 || self.cutting.load(SeqCst) != cutting => {
                    self.cut_off.fetch_add(1, SeqCst);
                    return None;
                }
                Err(CallError::NoDesktop) => {
                    assert!(relay.wait_for(PATIENCE, |it| !it.desktops().is_empty()))
                }
                // Another call takes its place.
                Err(CallError::NotAdvertised(_)) if matches!(tool, "terminal" | "job_start") => {
                    self.begun.fetch_sub(1, SeqCst);
                    return None;
                }
                Err(error) => panic!("{tool}: {error}"),
            }
        }
    }
}
