//! What ends a command, what a job survives, and the emergency stop.

use std::thread::JoinHandle;

use serde_json::{Value, json};

use crate::harness::{Host, Pc, Signal, call_prompt, is_running, signal, wait_for, wait_until};

const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.05; done";

/// A call whose command has started a child that left its session and ignores polite signals.
pub(crate) struct Tree {
    call: JoinHandle<Value>,
    pids: [u32; 2],
}

impl Tree {
    pub(crate) fn start(pc: &Pc, host: &Host, timeout: u32) -> Self {
        let command = r#"(setsid bash -c 'trap "" TERM HUP; echo $$ > orphan; exec sleep 300' &)
            echo $$ > shell; sleep 300"#;
        let call = pc.begin_call(host, "desktop_terminal", json!({"command": command, "timeout": timeout}));
        Self { call, pids: ["shell", "orphan"].map(|name| pc.wait_for_line(name).parse().unwrap()) }
    }

    pub(crate) fn wait_for_its_end(&self) {
        wait_until("the tree's end", || !self.pids.into_iter().any(is_running));
    }

    fn assert_dies(self) -> Value {
        self.wait_for_its_end();
        let reply = self.call.join().unwrap();
        assert_eq!(reply["ok"], false, "{reply}");
        reply
    }
}

fn running() -> (Host, Pc, u32) {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    let daemon = pc.start_daemon(&host);
    (host, pc, daemon)
}

fn ended_job(pc: &Pc, host: &Host, id: &Value) -> Value {
    let status = || pc.result(host, "desktop_job_status", json!({ "job_id": id }));
    wait_for("the job's end", || Some(status()).filter(|job| job["state"] != "running"))
}

#[test]
fn the_end_of_the_daemon_kills_the_whole_tree() {
    for ending in [Signal::TERM, Signal::KILL] {
        let (host, pc, daemon) = running();
        let tree = Tree::start(&pc, &host, 30);
        signal(daemon, ending);
        tree.assert_dies();
        wait_until("every process to end", || pc.processes().is_empty());
    }
}

#[test]
fn a_timeout_kills_the_whole_tree() {
    let (host, pc, _) = running();
    let reply = Tree::start(&pc, &host, 5).assert_dies();
    assert!(reply["error"].as_str().unwrap().starts_with("timed out after 5000ms"), "{reply}");
}

#[test]
fn a_child_in_the_background_holds_up_no_reply() {
    let (host, pc, _) = running();
    let result = pc.result(&host, "desktop_terminal", json!({"command": "sleep 300 & echo $!"}));
    assert_eq!(result["exit_code"], 0);
    assert!(is_running(result["stdout"].as_str().unwrap().trim().parse().unwrap()));
}

#[test]
fn a_command_that_outlasts_the_relays_wait_becomes_a_job() {
    let host = Host::start();
    let mut pc = Pc::paired(&host, "full-access");
    pc.set("HERMES_RELAY_TOOL_WAIT_MS", "5000").start_daemon(&host);

    let command = format!("echo before; {UNTIL_GO}; echo after; exit 3");
    let result = pc.result(&host, "desktop_terminal", json!({"command": command, "timeout": 300}));
    assert_eq!(result["still_running"], true);
    pc.write("go", "");

    assert_eq!(ended_job(&pc, &host, &result["job_id"])["exit_code"], 3);
    let logs = pc.result(&host, "desktop_job_logs", json!({"job_id": result["job_id"]}));
    assert_eq!(logs["stdout"]["content"], "before\nafter\n");
}

#[test]
fn a_job_outlives_the_daemon_with_its_exit_status() {
    let (host, pc, _) = running();
    let job = pc.result(&host, "desktop_job_start", json!({"command": format!("{UNTIL_GO}; exit 7")}));
    let pid = job["pid"].as_u64().unwrap() as u32;

    pc.run(&["daemon", "stop"]).success();
    assert!(is_running(pid));
    pc.write("go", "");
    wait_until("the job's end", || !is_running(pid));

    pc.start_daemon(&host);
    let job = ended_job(&pc, &host, &job["job_id"]);
    assert_eq!(json!([job["state"], job["exit_code"]]), json!(["failed", 7]));
}

#[test]
fn the_emergency_stop_ends_every_call_job_request_and_chat() {
    let (host, pc, _) = running();
    pc.result(&host, "desktop_job_start", json!({"command": "trap '' TERM; sleep 300"}));
    pc.run(&["hosts", "capability", "files", "ask"]).success();
    let tree = Tree::start(&pc, &host, 30);
    let chat = pc.spawn(&[&call_prompt("desktop_write_file", json!({"path": "written", "content": ""}))]);
    pc.wait_for_request();

    let stopped = pc.run(&["daemon", "stop", "--emergency", "--json"]).success().json();

    assert_eq!(json!([stopped["services"], stopped["jobs"]]), json!([1, 1]));
    tree.assert_dies();
    // The agent may finish its turn on hearing that its call was aborted, so the exit status varies.
    chat.finish();
    wait_until("every process to end", || pc.processes().is_empty());
    assert_eq!(pc.run(&["grants", "--json"]).json(), json!([]));
    assert!(!pc.exists("written"));
}

#[test]
fn the_emergency_stop_ends_a_chat_that_serves_and_is_suspended() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    let chat =
        pc.spawn(&[&call_prompt("desktop_terminal", json!({"command": "echo $$ > pid; exec sleep 300"}))]);
    pc.wait_for_line("pid");
    chat.signal(Signal::STOP);

    pc.run(&["daemon", "stop", "--emergency"]).success();

    wait_until("every process to end", || pc.processes().is_empty());
}

#[test]
fn the_emergency_stop_needs_no_daemon_and_no_readable_file() {
    let pc = Pc::new();
    for name in ["remote-sessions.json", "desktop-host-access.json", "daemon-status.json"] {
        pc.write(pc.state(name), "{");
    }
    pc.run(&["daemon", "stop", "--emergency"]).success();
}
