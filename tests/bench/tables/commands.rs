//! Each command, in a crowded home.

use hermes_relay_loopback::Relay;
use serde_json::json;

use crate::harness::{PATIENCE, wait_until};
use crate::kit::{Bench, Crowd, Sample, Site, Table, timed};

/// Commands that can be repeated as they are, and what each prints. `URL` stands for the selected host.
const REPEATABLE: &[(&str, &str)] = &[
    ("--help", "Usage:"),
    ("hosts test", "✓"),
    ("hosts folders", "folder"),
    ("hosts repin", "No route"),
    ("hosts trust-network", "no network"),
    ("rules check ls", "llow"),
    ("audit screenshots", "Stored now: 0"),
    ("grants", "Nothing is waiting"),
    ("computer-use", "not in use"),
    ("computer-use cancel", "Every grant is ended"),
    ("computer-use cua", "not installed"),
    ("ui status", "state:"),
    ("devices", "●"),
    ("relay", "1.9.0"),
    ("relay queue --json", "queued"),
    ("voice", "speech to text"),
    ("tools", "Toolsets: 2"),
    ("sessions", "No sessions"),
    ("chat hello", "You said: hello"),
    ("paste", "8×8"),
    ("doctor", "paired"),
    ("workspace", "directory"),
    ("plugins", "herm-tui"),
    ("completions bash", "complete -F"),
    ("man", ".TH hermes-relay 1"),
    ("logo", "Hermes"),
    ("daemon stop --emergency", "Jobs killed: 0"),
];

/// Commands that change something, what each prints, and the command that takes the change back. `ROUND` stands
/// for the round's number.
const CHANGES: &[(&str, &str, &str)] = &[
    ("hosts select URL", "Selected", "hosts select URL"),
    ("hosts rename URL ROUND", "is now called", "hosts select URL"),
    ("hosts access standard", "Standard", "hosts access full-access --yes"),
    ("hosts capability usb ask", "ask", "hosts access full-access --yes"),
    ("hosts folders add .", "project", "hosts folders remove . --yes"),
    ("rules deny command shred", "shred", "rules remove deny command shred --yes"),
    ("computer-use enable --yes", "✓", "computer-use disable"),
];

/// How many entries a list must have.
type Fewest = fn(&Crowd) -> usize;

pub(super) fn run(bench: &Bench) {
    let about = format!("{} No daemon is running.", Crowd::ABOUT);
    let mut table = bench.table("Commands", &about, [("", ())]);

    let lists: [(_, _, Fewest); 6] = [
        ("status", "ws://127.0.0.1:", |crowd| crowd.hosts),
        ("hosts", "ws://127.0.0.1:", |crowd| crowd.hosts),
        ("rules", "\n", |crowd| crowd.rules),
        ("audit", " ago ", |crowd| crowd.entries.min(50)),
        ("audit --limit 100000", "desktop_terminal", |crowd| crowd.entries),
        ("undo --list", "write_file", |crowd| crowd.changes),
    ];
    for (line, entry, fewest) in lists {
        table.row(&format!("`{line}`"), |(), size| {
            let crowd = bench.crowd.get(size);
            move |round| {
                let (printed, sample) = type_in(&crowd.site, round, line);
                assert!(printed.matches(entry).count() >= fewest(crowd), "{printed:.1000}");
                sample
            }
        });
    }
    let repeatable = REPEATABLE.iter().map(|&(line, printed)| (line, printed, ""));
    for (line, expected, way_back) in repeatable.chain(CHANGES.iter().copied()) {
        table.row(&format!("`{}`", line.replace("ROUND", "NAME")), |(), size| {
            let site = &bench.crowd.get(size).site;
            move |round| {
                let (printed, sample) = type_in(site, round, line);
                if !way_back.is_empty() {
                    type_in(site, round, way_back);
                }
                assert!(printed.contains(expected), "no {expected:?} in {printed:.1000}");
                sample
            }
        });
    }
    come_and_go(bench, &mut table);
}

/// The commands that need something done before or after.
fn come_and_go(bench: &Bench, table: &mut Table<'_, ()>) {
    for (name, times_pairing) in [("`pair`", true), ("`hosts forget`", false)] {
        table.row(name, |(), size| {
            let (crowd, relay) = (bench.crowd.get(size), Relay::start().unwrap());
            move |round| {
                let (site, url) = (&crowd.site, relay.url());
                let count = || site.app().store().sessions().unwrap().len();
                let (_, pairing) = type_in(site, round, &format!("pair {} --remote {url}", relay.new_code()));
                assert_eq!(count(), crowd.hosts + 1);
                let (_, forgetting) = type_in(site, round, &format!("hosts forget {url} --yes"));
                assert_eq!(count(), crowd.hosts);
                site.app().select(&site.url()).unwrap();
                if times_pairing { pairing } else { forgetting }
            }
        });
    }
    let lifetime = ["daemon start", "daemon status", "daemon restart", "daemon stop"];
    for (at, line) in lifetime.iter().enumerate() {
        table.row(&format!("`{line}`"), |(), size| {
            let site = &bench.crowd.get(size).site;
            move |round| {
                let mut sample = Sample::default();
                for step in (0..4).filter(|step| [0, at, 3].contains(step)) {
                    let (_, cost) = type_in(site, round, lifetime[step]);
                    wait_until(lifetime[step], || site.relay().desktops().len() == usize::from(step < 3));
                    sample = if step == at { cost } else { sample };
                }
                sample
            }
        });
    }
    table.row("`undo --yes`", |(), size| {
        let site = &bench.crowd.get(size).site;
        move |round| {
            let path = site.pc.write("undone.rs", "before");
            let call = json!({"path": path, "content": "after"});
            site.run(round, &["chat", &format!("CALL desktop_write_file {call}")]);
            assert_eq!(site.pc.read(&path), "after");
            let (_, sample) = type_in(site, round, "undo --yes");
            assert_eq!(site.pc.read(&path), "before");
            sample
        }
    });
    table.row("`shell`, until it is attached", |(), size| {
        let site = &bench.crowd.get(size).site;
        move |_| {
            let is_attached = |relay: &Relay| relay.shells().values().any(|shell| shell.is_attached());
            let (mut shell, sample) = timed(|| {
                let shell = site.pc.terminal(&["shell", "--raw"]);
                assert!(site.relay().wait_for(PATIENCE, is_attached));
                shell
            });
            shell.expect("$ ").send("\x01k").exits(0);
            sample
        }
    });
    table.fixed("`demo`", |(), size| {
        let site = &bench.crowd.get(size).site;
        move |round| {
            let (printed, sample) = type_in(site, round, "demo --yes");
            assert!(printed.contains("hermes-relay pair"), "{printed}");
            sample
        }
    });
}

/// Runs a command that must succeed, and gives all that it printed.
#[track_caller]
fn type_in(site: &Site, round: usize, line: &str) -> (String, Sample) {
    let line = line.replace("URL", site.host.url()).replace("ROUND", &round.to_string());
    let (finished, sample) = site.run(round, &line.split(' ').collect::<Vec<_>>());
    (finished.stdout + &finished.stderr, sample)
}
