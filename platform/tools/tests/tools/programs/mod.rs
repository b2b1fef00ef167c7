//! The tools that start, list and end programs. Every process that a test ends is one that it started.

mod devices;
mod editor;
mod jobs;
mod lifetimes;
mod powershell;
mod processes;
mod sandbox;
mod terminal;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use hermes_relay_os::process::{Force, Identity, wait_for_exit};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::bench::Bench;

const PATIENCE: Duration = Duration::from_secs(60);
/// Set in a test's second process, to a folder that is first on its `PATH`.
const SCRATCH: &str = "HERMES_RELAY_TEST_SCRATCH";

/// Starts a tree that resists, and writes the ids of its shell, a child, and an orphan in a session of its own.
const TREE: &str = r#"
    (setsid bash -c 'trap "" TERM HUP; echo $$ > orphan; exec sleep 300' &)
    sleep 300 & echo $! > child
    echo $$ > shell
    wait"#;

/// The process whose id a command writes to the file `name`.
fn noted(bench: &mut Bench, name: &str) -> Identity {
    let read = |bench: &Bench| fs::read_to_string(bench.path(name)).ok()?.strip_suffix('\n')?.parse().ok();
    bench.run_until(|bench| read(bench).is_some());
    Identity::of(read(bench).unwrap()).unwrap()
}

fn tree(bench: &mut Bench) -> [Identity; 3] {
    ["shell", "child", "orphan"].map(|name| noted(bench, name))
}

#[track_caller]
fn assert_end(processes: &[Identity]) {
    for process in processes {
        if process.age().is_some() && !wait_for_exit(process.pid, PATIENCE).unwrap() {
            processes.iter().for_each(|process| _ = process.signal(Force::Kill));
            panic!("{process:?} is still running");
        }
    }
}

/// A job's status once it has ended.
fn final_status(bench: &mut Bench, id: &Value) -> Value {
    for _ in 0..PATIENCE.as_millis() / 20 {
        let status = bench.call("job_status", json!({"job_id": id})).unwrap();
        if status["state"] != "running" {
            return status;
        }
        thread::sleep(Duration::from_millis(20));
    }
    panic!("job {id} never ended");
}

/// A relay wait that leaves a tool `seconds` to work in.
fn allowing(seconds: u64) -> Duration {
    Duration::from_millis(seconds * 1000 + 1500)
}

/// The current test again, in a process of its own, with nothing on its `PATH` but `scratch` and a few basics.
fn rerun(scratch: &Path) -> Command {
    for program in ["bash", "cat", "env", "mkdir", "sleep"] {
        std::os::unix::fs::symlink(which::which(program).unwrap(), scratch.join(program)).unwrap();
    }
    let mut test = Command::new(env::current_exe().unwrap());
    test.args(["--exact", "--include-ignored", thread::current().name().unwrap()]);
    test.env_remove("VISUAL").env_remove("EDITOR").env_remove("HERMES_RELAY_ADB_PATH");
    test.env(SCRATCH, scratch).env("PATH", scratch).env("HOME", scratch);
    test
}

/// Runs `test` in a process of its own with these variables. It gets the only folder on that `PATH`.
fn with_environment(variables: &[(&str, &str)], test: impl FnOnce(&Path)) {
    if let Some(scratch) = env::var_os(SCRATCH) {
        return test(Path::new(&scratch));
    }
    let scratch = TempDir::new().unwrap();
    let output = rerun(scratch.path()).envs(variables.iter().copied()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}

fn install(folder: &Path, name: &str, script: &str) -> PathBuf {
    let path = folder.join(name);
    fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}
