//! The binary on Windows: tools through `cmd`, approvals over the pipe, and a daemon that is elevated.

use std::ffi::OsStr;
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::harness::{BINARY, Finished, Host, Pc, Process, call_prompt, is_running, wait_for};

/// Has the agent write `note`, and lets `user` act on the id of the question.
fn asked(pc: &Pc, host: &Host, user: impl FnOnce(&str)) -> Value {
    thread::scope(|scope| {
        let call =
            scope.spawn(|| pc.call(host, "desktop_write_file", json!({"path": "note", "content": "hi"})));
        let request = wait_for("a request", || {
            let mut files = fs::read_dir(pc.state("grant-bridge")).ok()?.flatten();
            files.find_map(|it| {
                Some(it.file_name().to_str()?.strip_prefix("request-")?.strip_suffix(".json")?.to_owned())
            })
        });
        user(&request);
        call.join().unwrap()
    })
}

#[test]
fn the_demo_fixes_its_test() {
    Pc::new().run(&["demo", "--yes"]).success().prints("1 test passed");
}

#[test]
fn a_chat_runs_a_command_in_its_directory() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    pc.run(&[&call_prompt("desktop_terminal", json!({"command": "echo done> made"}))]).success();
    assert_eq!(pc.read("made"), "done\r\n");
}

#[test]
fn a_daemon_serves_files_and_commands_and_follows_its_policy() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    let pid = pc.start_daemon(&host);

    pc.result(&host, "desktop_write_file", json!({"path": "a b.txt", "content": "hello"}));
    assert_eq!(
        pc.result(&host, "desktop_terminal", json!({"command": r#"type "a b.txt""#}))["stdout"],
        "hello"
    );
    let tokens = json!({"path": r"~\.HERMES\remote-sessions.json"});
    assert!(pc.refusal(&host, "desktop_read_file", tokens).contains("belongs to hermes-relay"));

    pc.run(&["hosts", "access", "ask-every-time", "--yes"]).success();
    assert_eq!(asked(&pc, &host, |id| _ = pc.run(&["grants", "approve", id]).success())["ok"], true);

    pc.run(&["daemon", "stop", "--emergency"]).success();
    assert!(!is_running(pid));
}

#[test]
fn an_ordinary_daemon_takes_an_answer_from_the_bridge() {
    let host = Host::start();
    let pc = Pc::paired(&host, "ask-every-time");
    pc.start_daemon(&host);
    let approve = |id: &str| {
        _ = pc.write(pc.state(&format!("grant-bridge/response-{id}.json")), r#"{"approved": true}"#)
    };
    assert_eq!(asked(&pc, &host, approve)["ok"], true);
}

mod elevated {
    use super::*;

    fn unelevated(pc: &Pc, program: impl AsRef<OsStr>, args: &[&str]) -> Finished {
        let launcher = env::var_os("HERMES_RELAY_E2E_UNELEVATED").unwrap();
        Process::spawn(pc.program(launcher).arg(program).args(args)).finish()
    }

    #[test]
    #[ignore = "needs ELEVATED=1 .ci/cross windows"]
    fn only_our_own_program_can_approve_and_no_file_can() {
        let host = Host::start();
        let pc = Pc::paired(&host, "ask-every-time");
        let copy = pc.home.join("hermes-relay.exe");
        fs::copy(BINARY, &copy).unwrap();
        pc.start_daemon(&host);

        let reply = asked(&pc, &host, |id| {
            pc.write(pc.state(&format!("grant-bridge/response-{id}.json")), r#"{"approved": true}"#);
            unelevated(&pc, &copy, &["grants", "approve", id]).exits(1);
            assert!(!pc.exists("note"));
            unelevated(&pc, BINARY, &["grants", "approve", id]).success();
        });
        assert_eq!(reply["ok"], true);
    }

    #[test]
    #[ignore = "needs ELEVATED=1 .ci/cross windows"]
    fn its_policy_cannot_be_loosened_until_it_returns_to_user_mode() {
        let host = Host::start();
        let pc = Pc::paired(&host, "standard");
        pc.run(&["daemon", "start", "--user"]).exits(1).says("from an ordinary one");
        pc.run(&["daemon", "start", "--administrator"]).success();
        pc.wait_for_desktop(&host);
        unelevated(&pc, BINARY, &["daemon", "status"]).success().prints("(Administrator)");

        unelevated(&pc, BINARY, &["hosts", "access", "full-access", "--yes"]).success();
        assert_eq!(pc.call(&host, "desktop_terminal", json!({"command": "echo"}))["ok"], false);

        unelevated(&pc, BINARY, &["daemon", "restart", "--user"]).success();
        pc.run(&["daemon", "status"]).success().prints("(User)");
        pc.wait_for_desktop(&host);
        pc.result(&host, "desktop_terminal", json!({"command": "echo"}));
    }
}
