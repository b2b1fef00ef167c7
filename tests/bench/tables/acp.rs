//! What `acp` adds between an editor and the agent.

use std::sync::{Mutex, mpsc};
use std::time::Instant;

use hermes_relay_loopback::Relay;

use crate::harness::{Editor, PATIENCE};
use crate::kit::{Bench, Figure, Gauge, Sample, Site};

/// How many pieces each reply has. The next is sent when the editor has the last.
const PIECES: usize = 21;

/// What a row measures.
#[derive(Clone, Copy)]
enum Span {
    Prompt,
    Piece,
    Idle,
}

pub(super) fn run(bench: &Bench) {
    let about = "One message at a time through `acp`. The times include the loopback relay's and the pipe's.";
    let mut table = bench.table("Editors", about, [("alone", false), ("beside the daemon", true)]);
    let spans = [
        ("From the editor's prompt until the agent has it", Span::Prompt),
        ("From a piece of the reply until the editor has it", Span::Piece),
        ("Idle after a turn", Span::Idle),
    ];
    for (name, span) in spans {
        table.fixed(name, |has_daemon, _| {
            let ((stamp, stamps), (go_on, leave)) = (mpsc::channel(), mpsc::channel());
            let leave = Mutex::new(leave);
            let relay = Relay::builder().agent(move |turn| {
                stamp.send(Instant::now()).unwrap();
                for piece in 0..PIECES {
                    leave.lock().unwrap().recv_timeout(PATIENCE).unwrap();
                    let sent = Instant::now();
                    turn.say(&format!("{piece} "));
                    stamp.send(sent).unwrap();
                }
            });
            let site = Site::new(&bench.binary, relay.start().unwrap(), "full-access");
            let site = if has_daemon { site.serving() } else { site };
            let mut editor = Editor::start(site.command(&["acp"]));
            let session = editor.open(&site.pc.project);
            move |_| {
                let (_site, prompted) = (&site, Instant::now());
                let prompt = editor.prompt(&session, "Count.");
                let delivery = stamps.recv_timeout(PATIENCE).unwrap() - prompted;
                let mut delays: [_; PIECES] = std::array::from_fn(|piece| {
                    go_on.send(()).unwrap();
                    let (read, text) = editor.piece();
                    assert_eq!(text, format!("{piece} "));
                    read - stamps.recv_timeout(PATIENCE).unwrap()
                });
                assert_eq!(editor.reply(&session, prompt), "");
                delays.sort();
                match span {
                    Span::Prompt => delivery.into(),
                    Span::Piece => delays[PIECES / 2].into(),
                    Span::Idle => Sample::default().with(Figure::Memory, Gauge(editor.pid()).memory()),
                }
            }
        });
    }
}
