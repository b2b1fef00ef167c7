//! `kill -9` in the middle of each kind of write. strace sends it as a chosen system call begins.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use super::{host, random, setting};
use crate::harness::{Pc, Process, Signal, is_running, signal, wait_until};

/// The system calls by which files change.
const WRITES: &str = "/^(openat|write|fsync|fdatasync|rename.*|unlink.*|mkdir.*|ftruncate)$";
const SETTINGS: [&str; 5] = [
    "remote-sessions.json",
    "desktop-host-access.json",
    "desktop-control.json",
    "desktop-settings.json",
    "relay-client/rules.json",
];

/// A system call's name, and which of a thread's calls to it is meant.
type Point = (String, usize);

/// At how many points each command is killed, at the most.
fn kills() -> usize {
    setting("KILLS", 3)
}

impl Pc {
    fn traced(&self, options: &[&str], line: &str) -> std::process::ExitStatus {
        let mut strace = self.program("strace");
        strace.args(["-f", "-e", &format!("trace={WRITES}"), "-o", "../trace"]).args(options);
        Process::spawn(strace.arg(self.binary()).args(line.split(' '))).finish().status
    }

    /// Runs `line` to its end, and gives the points at which it changed a file.
    fn write_points(&self, line: &str) -> Vec<Point> {
        assert!(self.traced(&["-y"], line).success(), "{line}");
        let (trace, mut counts) = (self.read("../trace"), BTreeMap::new());
        let root = self.home.parent().unwrap().to_str().unwrap();
        let points = trace.lines().filter_map(|line| {
            let (thread, rest) = line.split_once(' ')?;
            let (name, arguments) =
                rest.trim_start().split_once('(').filter(|(name, _)| !name.contains(' '))?;
            let count = counts.entry((thread, name)).and_modify(|count| *count += 1).or_insert(1);
            (arguments.contains(root) && (name != "openat" || arguments.contains("O_CREAT")))
                .then(|| (name.to_owned(), *count))
        });
        points.collect()
    }

    /// Returns whether it got as far as that point: threads can take turns in another way.
    fn kill_at(&self, (name, count): &Point, line: &str) -> bool {
        self.traced(&["-e", &format!("inject={name}:signal=KILL:when={count}")], line).signal() == Some(9)
    }

    #[track_caller]
    fn assert_files_are_whole(&self, moment: &str) {
        for path in
            files(&self.state("")).iter().filter(|path| path.extension().is_some_and(|it| it == "json"))
        {
            // A job's keeper, which lives on, may be replacing its files.
            let Ok(bytes) = fs::read(path) else { continue };
            assert!(serde_json::from_slice::<Value>(&bytes).is_ok(), "{} is torn {moment}", path.display());
        }
        for words in [&["hosts", "--json"][..], &["audit", "--json"], &["undo", "--list", "--json"]] {
            assert_eq!(self.run(words).success().stderr, "", "{moment}");
        }
    }

    /// The files that hold the user's choices, without what differs from one run to the next.
    fn choices(&self) -> Vec<String> {
        let is_passing = |line: &&str| {
            line.contains("_at\"")
                || line.contains("\"token\"")
                || line.ends_with(|c: char| c.is_ascii_digit())
        };
        let lines = |name| fs::read_to_string(self.state(name)).unwrap_or_default();
        let kept = |text: String| {
            let lines = text.lines().map(|line| line.trim_end_matches(','));
            lines.filter(|line| !is_passing(line)).collect::<String>()
        };
        SETTINGS.into_iter().map(lines).map(kept).collect()
    }
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
#[ignore = "needs strace"]
fn a_killed_command_costs_no_pairing_and_can_be_run_again() {
    let [kept, forgotten, new] = [(); 3].map(|()| host());
    let pc = Pc::paired(&forgotten, "full-access");
    pc.run(&["rules", "allow", "command", "make"]).success();
    pc.pair(&kept);
    pc.run(&["hosts", "select", kept.url()]).success();
    pc.run(&["hosts", "access", "full-access", "--yes"]).success();
    pc.write("notes", "old");
    pc.start_daemon(&kept);
    pc.result(&kept, "desktop_write_file", json!({"path": "notes", "content": "new"}));
    pc.run(&["daemon", "stop"]).success();
    pc.bash("cp -a ~/.hermes ../saved").success();
    let restore = || pc.bash("rm -r ~/.hermes && cp -a ../saved ~/.hermes && printf new > notes").success();
    let (token, mut random) = (pc.token(&kept), random());

    let forget = format!("hosts forget {} --yes", forgotten.url());
    for template in [
        &format!("pair CODE --remote {}", new.url()),
        &format!("hosts select {}", forgotten.url()),
        &format!("hosts rename {} office", kept.url()),
        &forget,
        "hosts access restricted",
        "hosts capability commands ask",
        "hosts folders add .",
        "rules deny command rm",
        "audit screenshots off --yes",
        "undo --yes",
        "chat hello",
    ] {
        let line = || template.replace("CODE", &new.new_code());
        restore();
        let mut points = pc.write_points(&line());
        let (done, notes) = (pc.choices(), pc.read("notes"));
        random.shuffle(&mut points);
        let mut killed = 0;
        for point in points {
            restore();
            killed += usize::from(pc.kill_at(&point, &line()));

            let moment = format!("after `{template}` was killed at {point:?}");
            pc.assert_files_are_whole(&moment);
            assert_eq!(pc.token(&kept), token, "{moment}");
            assert!(["old", "new"].contains(&&*pc.read("notes")), "{moment}");
            let again = pc.run(&line().split(' ').collect::<Vec<_>>());
            let was_done =
                (template == forget && again.stderr.contains("not paired")) || template.starts_with("undo");
            assert!(again.status.success() || was_done, "{moment}: {again:?}");
            assert_eq!((pc.choices(), pc.read("notes")), (done.clone(), notes.clone()), "{moment}");
            let left = files(&pc.state(""));
            assert!(
                !left.iter().any(|path| path.to_str().unwrap().contains("sessions.json.")),
                "{moment}: {left:?}"
            );
            if killed == kills() {
                break;
            }
        }
        assert!(killed > 0, "`{template}` was never killed");
    }
    pc.run(&["devices", "--json"]).success();
}

/// The relay replaces a refresh token as it answers, so nothing can save a pairing between that and the first write.
#[test]
#[ignore = "needs strace"]
fn a_killed_renewal_keeps_the_pairing_unless_the_relays_answer_died_with_it() {
    let (host, pc) = (host(), Pc::new());
    let expire = || {
        pc.pair(&host);
        assert!(host.relay().expire(&pc.token(&host)));
    };
    let line = "chat --no-tools hello";
    expire();
    let mut points = pc.write_points(line);
    random().shuffle(&mut points);
    let mut recovered = 0;
    for point in points {
        expire();
        let state =
            || (host.relay().counters().auth_ok, pc.read(pc.state("relay-client/refresh-tokens.json")));
        let before = state();
        let is_killed = pc.kill_at(&point, line);

        pc.assert_files_are_whole(&format!("at {point:?}"));
        let after = state();
        if is_killed && (after.0 == before.0 || after.1 != before.1) {
            pc.run(&["chat", "hello"]).success();
            recovered += 1;
        }
        if recovered == kills() {
            break;
        }
    }
    assert!(recovered > 0);
}

#[test]
fn a_daemon_that_is_killed_at_work_leaves_whole_files_and_starts_again() {
    const LENGTH: usize = 300_000;
    let (host, mut random) = (host(), random());
    let pc = Pc::paired(&host, "full-access");
    pc.write("notes", "a".repeat(LENGTH));
    pc.write("asked", "");
    pc.run(&["rules", "ask", "read", "asked"]).success();
    let token = pc.token(&host);

    for round in 0..kills() {
        let daemon = pc.start_daemon(&host);
        let relay = host.relay();
        let write =
            |letter: &str| ("desktop_write_file", json!({"path": "notes", "content": letter.repeat(LENGTH)}));
        let job = ("desktop_job_start", json!({"command": "echo done"}));
        thread::scope(|scope| {
            for (tool, args) in [write("b"), write("c"), job, ("desktop_read_file", json!({"path": "asked"}))]
            {
                scope.spawn(move || while relay.call(tool, args.clone()).is_ok() {});
            }
            thread::sleep(Duration::from_micros(random.u64(..300_000)));
            signal(daemon, Signal::KILL);
        });
        wait_until("the daemon's end", || !is_running(daemon));

        pc.assert_files_are_whole(&format!("in round {round}"));
        let notes = pc.read("notes");
        assert!(notes == notes[..1].repeat(LENGTH), "the file is torn in round {round}");
        assert_eq!(pc.run(&["grants", "--json"]).success().json(), json!([]));
    }
    assert_eq!(pc.token(&host), token);
    pc.start_daemon(&host);
    pc.result(&host, "desktop_job_list", json!({}));
}
