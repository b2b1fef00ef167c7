//! From a call to its question, and from a yes to the reply.

use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use hermes_relay_app::{Pending, Sighting};
use hermes_relay_core::grants::Answer;
use serde_json::json;

use crate::harness::{PATIENCE, Pty};
use crate::kit::{Bench, Figure, PerSize, Sample, Site, inputs, result_of};

/// What a row times.
#[derive(Clone, Copy)]
enum Span {
    Asking,
    Card,
    Command,
    Terminal,
}

pub(super) fn run(bench: &Bench) {
    let about = "The agent rewrites a file of 30 kB, changing one line in ten, under Ask Every Time. CPU time is the daemon's, for the whole call.";
    let sites = PerSize::new(|_| bench.site("ask-every-time").serving());
    let mut table = bench.table("Approvals", about, [("", &sites)]);
    let spans = [
        ("From the call until the tray has the question", Span::Asking, 10),
        ("The same, when every line changes", Span::Asking, 1),
        ("From the tray's yes to the reply", Span::Card, 10),
        ("From the start of `grants approve` to the reply", Span::Command, 10),
        ("From `y` at a terminal to the reply", Span::Terminal, 10),
    ];
    for (name, span, every) in spans {
        table.row(name, |sites, size| {
            let (site, before, (seen, sightings)) =
                (sites.get(size), inputs::code(size.of(30_000)), mpsc::channel());
            let monitor = site.app().monitor(move |sighting| _ = seen.send(sighting)).unwrap();
            let mut last = None;
            move |round| {
                let (_watching, path) = (&monitor, site.pc.write("approved.rs", &before));
                let edit = |(at, line)| {
                    if at % every == 0 { format!("// {round} {line}\n") } else { format!("{line}\n") }
                };
                let after: String = before.lines().enumerate().map(edit).collect();
                let args = json!({"path": path, "content": after});
                thread::scope(|scope| {
                    let (called, cpu) = (Instant::now(), site.daemon().cpu());
                    let call =
                        scope.spawn(|| (site.relay().call("desktop_write_file", args), Instant::now()));
                    let pending = loop {
                        if let Sighting::Situation(situation) = sightings.recv_timeout(PATIENCE).unwrap()
                            && let Some(pending) =
                                situation.pending.iter().find(|it| Some(*it) != last.as_ref())
                        {
                            break pending.clone();
                        }
                    };
                    let asking = called.elapsed();
                    assert!(site.pc.read(&path) == before);
                    let approved = approve(site, last.insert(pending), span);
                    let (response, replied) = call.join().unwrap();
                    result_of("write_file", response.unwrap());
                    assert!(site.pc.read(&path) == after);
                    Sample::from(if matches!(span, Span::Asking) { asking } else { replied - approved })
                        .with(Figure::Cpu, (site.daemon().cpu() - cpu).as_secs_f64())
                })
            }
        });
    }
}

/// Gives the moment of the user's yes.
fn approve(site: &Site, pending: &Pending, span: Span) -> Instant {
    let mut approved = Instant::now();
    match span {
        Span::Asking | Span::Card => site.app().answer(pending, Answer::Approve).unwrap(),
        Span::Command => _ = site.run(1, &["grants", "approve", pending.request.id.as_str()]),
        Span::Terminal => {
            let mut terminal = Pty::spawn(&site.command(&["grants"]));
            terminal.expect("[r]eject with a reason");
            approved = Instant::now();
            terminal.send("y\r").exits(0);
        }
    }
    approved
}
