//! The tools on Windows: its paths, `cmd`, and job objects.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use hermes_relay_core::access::Preset;
use hermes_relay_core::grants::Answer;
use hermes_relay_os::process::{Identity, wait_for_exit};
use serde_json::{Value, json};

use crate::bench::{Bench, assert_fails};

const PATIENCE: Duration = Duration::from_secs(60);
/// Set in a test's second and third processes.
const ROLE: &str = "HERMES_RELAY_TEST_ROLE";

/// A call that runs the current test again, which starts an orphan and waits. Each notes its id.
fn tree() -> Value {
    let (program, test) = (env::current_exe().unwrap(), thread::current().name().unwrap().to_owned());
    json!({"command": format!(r#"set {ROLE}=child&& "{}" --exact {test}"#, program.display()), "timeout": 600})
}

/// Says whether this process was one of the tree.
fn play_in_tree() -> bool {
    let Ok(role) = env::var(ROLE) else { return false };
    let start = |role| {
        let mut next = Command::new(env::current_exe().unwrap());
        next.args(env::args().skip(1)).env(ROLE, role).stdout(Stdio::null()).spawn().unwrap()
    };
    match &*role {
        "parent" => return start("orphan").try_wait().is_ok(),
        "child" => assert!(start("parent").wait().unwrap().success()),
        _ => {}
    }
    fs::write(role, format!("{}\n", std::process::id())).unwrap();
    thread::sleep(5 * PATIENCE);
    true
}

fn members(bench: &mut Bench) -> [Identity; 2] {
    ["child", "orphan"].map(|name| {
        let read =
            |bench: &Bench| fs::read_to_string(bench.path(name)).ok()?.strip_suffix('\n')?.parse().ok();
        bench.run_until(|bench| read(bench).is_some());
        Identity::of(read(bench).unwrap()).unwrap()
    })
}

fn have_ended(processes: [Identity; 2]) -> bool {
    processes.iter().all(|process| process.age().is_none() || wait_for_exit(process.pid, PATIENCE).unwrap())
}

#[test]
fn cmd_runs_a_line_in_the_project_and_reports_both_streams_and_its_code() {
    let mut bench = Bench::new();
    for _ in 0..2 {
        let result = bench.call("terminal", json!({"command": r#"cd&& >&2 echo "naïve"&& exit 3"#})).unwrap();
        assert_eq!(result["stdout"], format!("{}\r\n", bench.project.display()));
        assert_eq!((&result["stderr"], &result["exit_code"]), (&json!("\"naïve\"\r\n"), &json!(3)));
    }
    assert_fails(bench.call("terminal", json!({"command": "echo one\necho two"})), "only the first line");
}

#[test]
fn cancelling_a_call_ends_even_its_orphans() {
    if play_in_tree() {
        return;
    }
    let mut bench = Bench::new();
    bench.restart(5 * PATIENCE);
    let ticket = bench.start("terminal", tree());
    let members = members(&mut bench);
    assert!(bench.cancel(ticket).is_err());
    assert!(have_ended(members));
}

#[test]
fn a_job_outlives_its_client_and_another_can_cancel_it() {
    if play_in_tree() {
        return;
    }
    let mut bench = Bench::new();
    let job = json!({"job_id": bench.call("job_start", tree()).unwrap()["job_id"]});
    let members = members(&mut bench);
    bench.restart(PATIENCE);
    assert_eq!(bench.call("job_status", job.clone()).unwrap()["state"], "running");
    bench.call("job_cancel", job.clone()).unwrap();
    assert!(have_ended(members));
    while bench.call("job_status", job.clone()).unwrap()["state"] == "running" {}
    assert_eq!(bench.call("job_status", job).unwrap()["state"], "killed");
}

#[test]
fn no_spelling_reaches_the_clients_own_files() {
    let mut bench = Bench::new();
    let tokens = bench.put(bench.home.join(r".hermes\remote-sessions.json"), "secret").display().to_string();
    let own = "belongs to hermes-relay";
    let spellings = [
        (tokens.to_uppercase(), own),
        (tokens.replace('\\', "/"), own),
        (tokens[2..].into(), own),
        (r"..\home\.HERMES\remote-sessions.json".into(), own),
        (format!("{tokens}."), "drops a dot"),
        (format!("{tokens}::$DATA"), "data stream"),
        (format!(r"\\?\{tokens}"), "device path"),
        (format!(r"\\localhost\{}${}", &tokens[..1], &tokens[2..]), "network path"),
        (format!(r"{}..\home\.hermes\remote-sessions.json", &tokens[..2]), "needs its root"),
    ];
    for (path, refusal) in spellings {
        assert_fails(bench.call("read_file", json!({"path": path})), refusal);
        assert_fails(bench.call("write_file", json!({"path": path, "content": ""})), refusal);
    }
    assert_eq!(bench.text(tokens), "secret");
}

#[test]
fn what_windows_runs_at_sign_in_is_asked_about() {
    let mut bench = Bench::with(Preset::Standard);
    let path = "~/AppData/Roaming/Microsoft/Windows/START MENU/Programs/Startup/run.cmd";
    let write = json!({"path": path, "content": "", "create_dirs": true});
    assert!(bench.call_asking("write_file", write, |_| Answer::Reject(None)).is_err());
    assert!(!bench.home.join("AppData").exists());
}

#[test]
fn an_archive_cannot_reach_a_start_up_file_by_another_name() {
    let mut bench = Bench::with(Preset::Standard);
    for name in [".bashrc.", ".git./hooks/pre-commit", ".bashrc::$DATA"] {
        let mut archive = zip::ZipWriter::new(fs::File::create(bench.path("a.zip")).unwrap());
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(b"run me").unwrap();
        archive.finish().unwrap();
        assert_fails(bench.call("unzip", json!({"source": "a.zip", "dest": "out"})), "EINVAL");
        assert!(!bench.path("out/.bashrc").exists() && !bench.path("out/.git").exists());
    }
}
