//! The daemon's life: starting, stopping, crashing, and what it says of itself.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::harness::{Host, Pc, Process, is_running, json_lines, wait_until};
#[cfg(unix)]
use crate::harness::{Signal, signal};

fn events(log: &[Value]) -> Vec<&str> {
    let lifecycle = ["starting", "authed", "ready", "ready_locked", "shutdown"];
    log.iter().filter_map(|line| line["event"].as_str()).filter(|event| lifecycle.contains(event)).collect()
}

#[test]
fn start_status_restart_and_stop() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    pc.run(&["daemon", "status"]).exits(1).prints("not running");
    pc.run(&["daemon", "stop"]).exits(1).says("not running");

    let first = pc.start_daemon(&host);
    let status = pc.run(&["daemon", "--status", "--json"]).success().json();
    assert_eq!(json!([status["pid"], status["state"], status["alive"]]), json!([first, "connected", true]));
    assert_eq!(status["advertised_tools"], pc.wait_for_desktop(&host).len());
    pc.run(&["daemon", "--detach"]).exits(1).says(&format!("already running (pid {first})"));

    let second = pc.run(&["daemon", "restart", "--json"]).success().json()["pid"].as_u64().unwrap() as u32;
    assert_eq!([first, second].map(is_running), [false, true]);

    pc.run(&["daemon", "stop"]).success();
    assert!(!is_running(second) && !pc.exists(pc.state("daemon-status.json")));
    assert_eq!(pc.run(&["daemon", "status", "--json"]).exits(1).json(), json!({"alive": false}));
    pc.wait_for_no_desktop(&host);
    assert_eq!(events(&pc.log("daemon.log")), ["starting", "authed", "ready", "shutdown"].repeat(2));
    #[cfg(unix)]
    assert_eq!(fs::metadata(pc.state("daemon.log")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
#[cfg(unix)] // It needs Unix signals.
fn in_the_foreground_it_logs_json_and_exits_0_when_asked_to() {
    let host = Host::start();
    let pc = Pc::paired(&host, "restricted");
    let daemon = pc.spawn(&["daemon"]);
    daemon.expect("ready_locked");
    let rival = json_lines(&pc.run(&["daemon"]).exits(1).stderr);
    assert_eq!(rival.last().unwrap()["event"], "instance_lock_failed");

    daemon.signal(Signal::TERM);

    let ended = daemon.finish().success();
    let log = json_lines(&ended.stderr);
    assert_eq!(events(&log), ["starting", "authed", "ready_locked", "shutdown"]);
    assert!(
        log.iter().all(|line| line["ts"].is_string() && line["level"] == "info") && ended.stdout.is_empty()
    );
}

#[test]
fn with_no_pairing_it_says_so_and_exits_1() {
    let (host, pc) = (Host::start(), Pc::new());
    let event = |args| json_lines(&pc.run(args).exits(1).stderr)[0]["event"].clone();
    assert_eq!(event(&["daemon"]), "config_missing");
    assert_eq!(event(&["daemon", "--remote", host.url()]), "no_credentials");
    pc.run(&["daemon", "start"]).exits(1).says("no relay is paired");
    pc.run(&["daemon", "--allow-tools"]).exits(2).says("needs --token");
}

#[test]
#[cfg(unix)] // It needs /proc.
fn starts_at_the_same_moment_give_one_daemon() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");

    let starts = [(); 4].map(|()| pc.spawn(&["daemon", "start"]));
    let mut codes = starts.map(|start| start.finish().status.code().unwrap());

    codes.sort_unstable();
    assert_eq!(codes, [0, 1, 1, 1]);
    pc.wait_for_desktop(&host);
    wait_until("one process", || pc.processes().len() == 1);
}

#[test]
#[cfg(unix)] // It needs Unix signals.
fn a_crash_blocks_no_start_and_leaves_no_request() {
    let host = Host::start();
    let pc = Pc::paired(&host, "ask-every-time");
    let crashed = pc.start_daemon(&host);
    let call = pc.begin_call(&host, "desktop_terminal", json!({"command": "true"}));
    let request = pc.state(&format!("grant-bridge/request-{}.json", pc.wait_for_request()));
    wait_until("the request's file", || request.exists());

    signal(crashed, Signal::KILL);
    wait_until("the crash", || !is_running(crashed));

    assert_eq!(call.join().unwrap()["ok"], false);
    pc.run(&["daemon", "status"]).exits(1).prints("not running");
    assert_eq!(pc.run(&["grants", "--json"]).json(), json!([]));
    assert_ne!(pc.start_daemon(&host), crashed);
}

#[test]
#[cfg(unix)] // It needs Unix signals.
fn a_stranger_with_the_pid_of_a_dead_daemon_is_left_alone() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    let crashed = pc.start_daemon(&host);
    signal(crashed, Signal::KILL);
    wait_until("the crash", || !is_running(crashed));
    // The same program, so that its name cannot tell them apart.
    let stranger = pc.spawn(&["audit", "--follow"]);
    stranger.expect("WHEN");
    let stale = ["daemon-status.json", "daemon-instance.lock/owner.json"].map(|name| {
        let mut file = pc.read_json(pc.state(name));
        file["pid"] = stranger.pid().into();
        (pc.state(name), file.to_string())
    });

    for (command, code) in [("status", 1), ("stop", 0), ("stop --emergency", 0), ("restart", 0)] {
        stale.iter().for_each(|(path, content)| _ = pc.write(path, content));
        pc.run(&["daemon"].into_iter().chain(command.split(' ')).collect::<Vec<_>>()).exits(code);
    }

    assert!(is_running(stranger.pid()));
}

#[test]
fn a_damaged_status_file_blocks_neither_start_nor_stop() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    pc.write(pc.state("daemon-status.json"), "{");
    let daemon = pc.start_daemon(&host);
    pc.write(pc.state("daemon-status.json"), "{");

    pc.run(&["daemon", "stop"]).success();

    assert!(!is_running(daemon));
}

#[test]
fn a_large_log_is_rotated() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    pc.write(pc.state("daemon.log"), "{}\n".repeat(400_000));
    pc.start_daemon(&host);
    assert_eq!(events(&pc.log("daemon.log"))[0], "starting");
    assert!(pc.log("daemon.log").len() < 100 && pc.exists(pc.state("daemon.log.1")));
}

#[test]
#[cfg(unix)] // It needs bash.
fn the_token_is_in_no_log_report_command_line_or_child() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    let token = pc.token(&host);
    let started = pc.run(&["daemon", "start", "--token", &token]).success();
    let daemon = pc.run(&["daemon", "status", "--json"]).success();
    pc.wait_for_desktop(&host);
    let environment = pc.result(&host, "desktop_terminal", json!({"command": "env"}));
    pc.result(&host, "desktop_job_start", json!({"command": "echo > started; exec sleep 300"}));
    pc.wait_for_line("started");

    let mut texts = vec![started.stdout, started.stderr, daemon.stdout.clone(), environment.to_string()];
    for process in pc.processes() {
        let read = |name| {
            String::from_utf8_lossy(&fs::read(format!("/proc/{}/{name}", process.pid)).unwrap_or_default())
                .into()
        };
        texts.push(read("cmdline"));
        texts.extend((daemon.json()["pid"] != process.pid).then(|| read("environ")));
    }
    assert_eq!(texts.iter().find(|text| text.contains(&token)), None);

    pc.run(&["daemon", "stop", "--emergency"]).success();
    let holders =
        Process::spawn(pc.program("grep").args(["-rlF", "--", &token, ".hermes"]).current_dir(&pc.home));
    assert_eq!(holders.finish().stdout, ".hermes/remote-sessions.json\n");
}

#[test]
#[cfg(unix)] // It needs a Unix terminal.
fn it_outlives_the_terminal_that_started_it() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");

    // The end of a terminal's first process hangs up on all that still belongs to it.
    pc.terminal(&["daemon", "start"]).exits(0);

    pc.wait_for_desktop(&host);
    pc.result(&host, "desktop_terminal", json!({"command": "true"}));
}

#[test]
fn the_status_file_follows_the_policy_even_if_the_tools_stay_the_same() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    pc.start_daemon(&host);
    pc.run(&["hosts", "access", "ask-every-time"]).success();
    wait_until("the new mode", || {
        pc.read_json(pc.state("daemon-status.json"))["access_mode"] == "ask_every_time"
    });
}
