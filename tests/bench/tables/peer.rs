//! What both clients do, side by side.

use std::path::Path;
use std::thread;
use std::time::Duration;

use hermes_relay_loopback::Relay;
use serde_json::json;

use super::rendering::Speaker;
use crate::harness::PATIENCE;
use crate::kit::{Agent, Bench, Figure, Gauge, PerSize, Sample, Site, Size, inputs, timed};

/// How long a daemon is left alone before it counts as idle.
const SETTLING: Duration = Duration::from_secs(1);

struct Client<'a> {
    binary: &'a Path,
    /// With no daemon.
    alone: PerSize<'a, Site>,
    serving: PerSize<'a, Site>,
}

pub(super) fn run(bench: &Bench) {
    let (ours, peer) = (Client::new(&bench.binary), bench.peer().map(Client::new));
    let clients = [("this client", &ours)].into_iter().chain(peer.iter().map(|peer| ("peer", peer)));
    let about =
        "A reply is timed from its first byte to the client's exit. The gain is in time, where there is one.";
    let mut table = bench.table("Beside the peer", about, clients).with_ratio("Gain");

    table.fixed("`--version`", |client, size| {
        let site = client.alone.get(size);
        move |round| {
            let (finished, sample) = site.run(round, &["--version"]);
            finished.prints("hermes-relay ");
            sample
        }
    });
    table.fixed("`status`", |client, size| {
        let site = client.alone.get(size);
        move |round| {
            let (finished, sample) = site.run(round, &["status", "--json"]);
            finished.prints(site.host.url());
            sample
        }
    });
    for (name, with_daemon) in [("A one-shot prompt", false), ("The same, beside a daemon", true)] {
        table.fixed(name, |client, size| {
            let site = if with_daemon { client.serving.get(size) } else { client.alone.get(size) };
            move |round| {
                let (finished, sample) = site.run(round, &["chat", "hello", "--remote", site.host.url()]);
                finished.prints("You said: hello");
                sample
            }
        });
    }
    table.row("A 100 kB reply in 10,000 deltas, to a pipe", |client, size| {
        let reply = inputs::prose(size.of(100_000));
        let speaker = Speaker::new(client.binary, reply.clone());
        move |round| {
            let site = &speaker.site;
            let (finished, exited, sample) =
                site.run_until(round, &["chat", "go", "--remote", site.host.url()]);
            assert!(finished.stdout.trim() == reply.trim(), "{finished:?}");
            speaker.since_first_byte(exited, sample)
        }
    });
    table.fixed("Starting the daemon, until its tools are advertised", |client, _| {
        let site = site(client.binary);
        move |_| {
            let (daemon, sample) = timed(|| site.start_daemon());
            let sample = sample.with(Figure::Cpu, Gauge(daemon.pid()).cpu().as_secs_f64());
            drop(daemon);
            assert!(site.relay().wait_for(PATIENCE, |relay| relay.desktops().is_empty()));
            sample
        }
    });
    table.fixed("An idle daemon", |client, size| {
        let site = site(client.binary).serving();
        move |round| {
            if round == 0 && size != Size::Smoke {
                thread::sleep(SETTLING);
            }
            Sample::default().with(Figure::Memory, site.daemon().memory())
        }
    });
    table.row("`read_file`, 10 kB", |client, size| {
        let (site, text) = (client.serving.get(size), inputs::code(size.of(10_000)));
        let path = site.pc.write("read.rs", &text);
        move |_| {
            let (read, sample) = site.call("read_file", json!({ "path": path }));
            assert!(read == text);
            sample
        }
    });
}

impl<'a> Client<'a> {
    fn new(binary: &'a Path) -> Self {
        let (alone, serving) = (PerSize::new(|_| site(binary)), PerSize::new(|_| site(binary).serving()));
        Self { binary, alone, serving }
    }
}

fn site(binary: &Path) -> Site {
    Site::new(binary, Relay::start().unwrap(), "full-access")
}
