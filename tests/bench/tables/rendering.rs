//! Replies at a terminal.

use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use hermes_relay_loopback::Relay;

use crate::harness::PATIENCE;
use crate::kit::{Bench, Figure, Sample, Site, inputs};

/// A site whose agent gives one long reply to any prompt, faster than a client can read it.
pub(super) struct Speaker {
    pub(super) site: Site,
    began: Receiver<Instant>,
}

/// Makes a reply of about this many bytes.
type Reply = fn(usize) -> String;

pub(super) fn run(bench: &Bench) {
    let about = "A reply of 100 kB in 10,000 deltas, from its first byte to the client's exit.";
    let mut table = bench.table("Chat at a terminal", about, [("", ())]);
    let replies: [(_, Reply); 8] = [
        ("Plain text", inputs::prose),
        ("Markdown of every kind", inputs::markdown),
        ("One code block", |bytes| format!("```\n{}```\n", inputs::code(bytes))),
        ("One line of code", |bytes| format!("```\n{}\n```\n", inputs::code(bytes).replace('\n', ""))),
        ("One table", |bytes| {
            let row = |line: &str| format!("| {} |\n", line.replacen(' ', " | ", 2));
            format!(
                "| a | b | c |\n| - | - | - |\n{}",
                inputs::prose(bytes).lines().map(row).collect::<String>()
            )
        }),
        ("Code with no fence", inputs::code),
        ("One line of dashes", |bytes| format!("Above\n{}\nbelow\n", "-".repeat(bytes))),
        ("A table with one huge cell", |bytes| {
            format!("| {} | b |\n| - | - |\n{}", "a".repeat(bytes / 2), "| c | d |\n".repeat(bytes / 20))
        }),
    ];
    for (name, reply) in replies {
        table.row(name, |(), size| {
            let reply = reply(size.of(100_000));
            let (expected, speaker) = (letters(&reply), Speaker::new(&bench.binary, reply));
            move |round| {
                let (screen, exited, sample) = speaker.site.run_at_terminal(round, &["chat", "go"]);
                assert!(letters(&screen).contains(&expected), "the reply is not all on the screen");
                speaker.since_first_byte(exited, sample)
            }
        });
    }
}

impl Speaker {
    pub(super) fn new(binary: &Path, reply: String) -> Self {
        let (begin, began) = mpsc::channel();
        let relay = Relay::builder().agent(move |turn| _ = begin.send(turn.pour(inputs::deltas(&reply))));
        Self { site: Site::new(binary, relay.start().unwrap(), "full-access"), began }
    }

    /// Leaves out the time that the relay took to spell the reply.
    pub(super) fn since_first_byte(&self, exited: Instant, sample: Sample) -> Sample {
        sample.with(Figure::Time, (exited - self.began.recv_timeout(PATIENCE).unwrap()).as_secs_f64())
    }
}

/// What is left of a text whichever way it is laid out.
fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}
