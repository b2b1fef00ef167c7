//! When commands and their keepers end, and when they don't.

use std::process::Stdio;
use std::{env, fs};

use hermes_relay_core::router::RELAY_WAIT;
use hermes_relay_os::process::{Force, Identity};
use serde_json::json;
use tempfile::TempDir;

use super::{SCRATCH, TREE, allowing, assert_end, final_status, noted, rerun, tree};
use crate::bench::{Bench, assert_fails};

fn keeper_in_use(bench: &mut Bench) -> Identity {
    bench.call("terminal", json!({"command": "echo $PPID > keeper"})).unwrap();
    noted(bench, "keeper")
}

#[test]
fn a_timeout_kills_the_whole_tree_and_tells_the_end_of_the_output() {
    let mut bench = Bench::new();
    let command = format!("seq 500000; echo stuck >&2; {TREE}");
    let ticket = bench.start("terminal", json!({"command": command, "timeout": 99, "timeout_ms": 4000}));
    let processes = tree(&mut bench);

    let error = bench.wait(ticket).unwrap_err();

    assert!(error.starts_with("timed out after 4000ms\n"), "{error}");
    assert!(error.ends_with("\n500000\n--- end of stderr ---\nstuck") && error.len() < 5000, "{error}");
    assert_end(&processes);
}

#[test]
fn endless_output_does_not_put_off_the_timeout() {
    let reply = Bench::new().call("terminal", json!({"command": "yes & yes >&2", "timeout": 0.5}));
    assert_fails(reply, "timed out after 500ms");
}

#[test]
fn a_cancel_kills_the_whole_tree() {
    let mut bench = Bench::new();
    let ticket = bench.start("terminal", json!({"command": TREE}));
    let processes = tree(&mut bench);

    assert_fails(bench.cancel(ticket), "aborted");

    assert_end(&processes);
}

#[test]
fn a_killed_client_takes_its_commands_and_keepers_with_it_but_not_its_jobs() {
    if let Some(scratch) = env::var_os(SCRATCH) {
        let (mut bench, cwd) = (Bench::new(), scratch.to_str());
        let job = "echo $$ > job; exec sleep 300";
        bench.call("job_start", json!({"command": job, "cwd": cwd})).unwrap();
        let ticket =
            bench.start("terminal", json!({"command": format!("echo $PPID > keeper; {TREE}"), "cwd": cwd}));
        panic!("the client outlived its command: {:?}", bench.wait(ticket));
    }
    for force in [Force::Ask, Force::Kill] {
        let (mut bench, temporary) = (Bench::new(), TempDir::new().unwrap());
        let mut client = rerun(&bench.project);
        client.env("PATH", env::var_os("PATH").unwrap()).env("TMPDIR", temporary.path());
        let mut client = client.stdout(Stdio::null()).spawn().unwrap();
        let (processes, keeper, job) =
            (tree(&mut bench), noted(&mut bench, "keeper"), noted(&mut bench, "job"));

        Identity::of(client.id()).unwrap().signal(force).unwrap();
        client.wait().unwrap();

        assert_end(&processes);
        assert_end(&[keeper]);
        job.signal(Force::Kill).expect("the job was still running");
    }
}

#[test]
fn a_killed_keeper_fails_its_call_and_leaves_no_command_behind() {
    let mut bench = Bench::new();
    let keeper = keeper_in_use(&mut bench);
    let ticket = bench.start("terminal", json!({"command": "echo $$ > shell; exec sleep 300"}));
    let shell = noted(&mut bench, "shell");

    keeper.signal(Force::Kill).unwrap();

    assert_fails(bench.wait(ticket), "was ended");
    assert_end(&[shell]);
}

#[test]
fn a_background_process_neither_holds_the_reply_nor_dies_of_it() {
    let mut bench = Bench::new();
    let server = "until [ -e go ]; do sleep 0.05; done; seq 100000 && seq 100000 >&2 && touch wrote";
    let result = bench.call("terminal", json!({"command": format!("({server}) & echo started")})).unwrap();
    assert_eq!(result["stdout"], "started\n");

    assert_fails(bench.call("terminal", json!({"command": "sleep 300", "timeout": 0.1})), "timed out");
    bench.restart(RELAY_WAIT);
    bench.put("go", "");

    bench.run_until(|bench| bench.path("wrote").exists());
}

#[test]
fn a_keeper_is_reused_replaced_if_it_dies_and_gone_with_the_client() {
    let mut bench = Bench::new();
    let first = keeper_in_use(&mut bench);
    assert_eq!(keeper_in_use(&mut bench), first);

    first.signal(Force::Kill).unwrap();
    assert_end(&[first]);
    let second = keeper_in_use(&mut bench);

    drop(bench);
    assert_end(&[second]);
}

#[test]
#[ignore = "needs 30 s"]
fn an_idle_keeper_goes_away() {
    let mut bench = Bench::new();
    let first = keeper_in_use(&mut bench);
    assert_end(&[first]);
    assert_ne!(keeper_in_use(&mut bench), first);
}

#[test]
fn a_command_that_outlasts_its_call_becomes_a_job_with_all_of_its_output() {
    let mut bench = Bench::new();
    bench.restart(allowing(3));
    let command = "echo early; until [ -e go ]; do sleep 0.05; done; echo late; echo oops >&2; exit 4";

    let result = bench.call("terminal", json!({"command": command, "timeout": 300})).unwrap();
    assert_eq!((&result["still_running"], &result["stdout"]), (&json!(true), &json!("early\n")));
    assert_eq!(result.get("exit_code"), None);
    bench.restart(RELAY_WAIT);
    bench.put("go", "");

    let status = final_status(&mut bench, &result["job_id"]);
    assert_eq!((&status["state"], &status["exit_code"]), (&json!("failed"), &json!(4)));
    assert_eq!(status["command"], command);
    let logs = bench.call("job_logs", json!({"job_id": result["job_id"]})).unwrap();
    assert_eq!([&logs["stdout"]["content"], &logs["stderr"]["content"]], ["early\nlate\n", "oops\n"]);
}

#[test]
fn a_command_that_became_a_job_keeps_its_timeout_without_the_client() {
    let mut bench = Bench::new();
    bench.restart(allowing(2));
    let result = bench.call("terminal", json!({"command": TREE, "timeout": 6})).unwrap();
    let processes = tree(&mut bench);
    bench.restart(RELAY_WAIT);

    let status = final_status(&mut bench, &result["job_id"]);

    assert_eq!([&status["state"], &status["killed_by"], &status["signal"]], ["killed", "timeout", "SIGKILL"]);
    assert_end(&processes);
}

#[test]
fn a_command_with_little_time_left_at_the_deadline_times_out() {
    let mut bench = Bench::new();
    bench.restart(allowing(3));
    assert_fails(bench.call("terminal", json!({"command": "sleep 300", "timeout": 3.5})), "timed out after");
    assert!(fs::read_dir(bench.home.join(".hermes/desktop-jobs")).is_err());
}
