//! Jobs, ours and those that the TypeScript client left.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::router::RELAY_WAIT;
use hermes_relay_os::process::Force;
use hermes_relay_tools::stop_jobs;
use serde_json::{Value, json};

use super::{PATIENCE, TREE, assert_end, final_status, noted, tree};
use crate::bench::{Bench, assert_fails};

fn start(bench: &mut Bench, command: &str) -> Value {
    bench.call("job_start", json!({"command": command})).unwrap()["job_id"].take()
}

fn state(bench: &mut Bench, id: &str) -> Value {
    bench.call("job_status", json!({"job_id": id})).unwrap()["state"].take()
}

/// Writes a job's folder as the TypeScript client does.
fn foreign(bench: &Bench, id: &str, fields: Value) {
    let mut meta =
        json!({"job_id": id, "command": "make", "cwd": "/", "shell": "bash", "started_at_ms": 1000});
    meta.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    bench.put(
        bench.home.join(format!(".hermes/desktop-jobs/{id}/meta.json")),
        format!("\u{feff}{meta:#}\r\n"),
    );
}

#[test]
fn a_job_gets_its_input_and_variables_and_stores_neither() {
    let mut bench = Bench::new();
    let input = "s3cret".repeat(100_000);
    let env = json!({"KEY": "s3cret", "PORT": 80, "PATH": "/nowhere"});
    let command = "read -r line; echo ${#line} ${#KEY} $PORT";
    let started = bench.call("job_start", json!({"command": command, "stdin": input, "env": env})).unwrap();
    assert_eq!(started["job_id"].as_str().unwrap().len(), 16);

    let status = final_status(&mut bench, &started["job_id"]);

    assert_eq!((&status["state"], &status["exit_code"]), (&json!("exited"), &json!(0)));
    assert_eq!((&status["had_stdin"], &status["env_keys"]), (&json!(true), &json!(["KEY", "PATH", "PORT"])));
    let log = bench.path(started["log_paths"]["stdout"].as_str().unwrap());
    assert_eq!(bench.text(&log), "600000 6 80\n");
    for file in fs::read_dir(log.parent().unwrap()).unwrap().map(Result::unwrap) {
        assert!(!bench.text(file.path()).contains("s3cret"));
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn an_exit_is_recorded_with_no_client_there() {
    let mut bench = Bench::new();
    let id = start(&mut bench, "until [ -e go ]; do sleep 0.05; done; exit 7");
    bench.restart(RELAY_WAIT);
    assert_eq!(state(&mut bench, id.as_str().unwrap()), "running");
    bench.put("go", "");

    let status = final_status(&mut bench, &id);
    assert_eq!((&status["state"], &status["exit_code"]), (&json!("failed"), &json!(7)));
}

#[test]
fn a_job_that_dies_of_a_signal_is_killed() {
    let mut bench = Bench::new();
    let id = start(&mut bench, "kill -USR1 $$");
    let status = final_status(&mut bench, &id);
    assert_eq!([&status["state"], &status["signal"], &status["killed_by"]], ["killed", "SIGUSR1", "signal"]);
    assert_eq!(status["exit_code"], Value::Null);
}

#[test]
fn a_detached_spawn_is_a_job_with_one_log() {
    let mut bench = Bench::new();
    let started = bench.call("spawn_detached", json!({"command": "echo a; echo b >&2; echo c"})).unwrap();
    assert_eq!((started["job_id"].as_str().unwrap().len(), &started["detached"]), (12, &json!(true)));
    assert!(started["log_path"].as_str().unwrap().ends_with("/combined.log"));

    assert_eq!(final_status(&mut bench, &started["job_id"])["state"], "exited");
    let logs = bench.call("job_logs", json!({"job_id": started["job_id"]})).unwrap();
    assert_eq!([&logs["stdout"]["content"], &logs["stderr"]["content"]], ["a\nb\nc\n", ""]);
}

#[test]
fn what_refuses_a_cancel_keeps_the_job_running_until_it_is_forced() {
    let mut bench = Bench::new();
    let id = start(&mut bench, TREE);
    let [shell, child, orphan] = tree(&mut bench);

    let asked = bench.call("job_cancel", json!({"job_id": id})).unwrap();
    assert_eq!(asked, json!({"job_id": id, "ok": true, "signaled": "TERM", "already_exited": false}));
    assert_end(&[shell, child]);
    assert_eq!(state(&mut bench, id.as_str().unwrap()), "running");

    assert_eq!(bench.call("job_cancel", json!({"job_id": id, "force": true})).unwrap()["signaled"], "KILL");
    assert_end(&[orphan]);
    let status = final_status(&mut bench, &id);
    assert_eq!([&status["state"], &status["killed_by"]], ["killed", "user"]);
    let again = bench.call("job_cancel", json!({"job_id": id})).unwrap();
    assert_eq!(again, json!({"job_id": id, "ok": false, "signaled": null, "already_exited": true}));
}

#[test]
fn a_job_whose_keeper_was_killed_can_still_be_cancelled() {
    let mut bench = Bench::new();
    let id = start(&mut bench, "echo $PPID > keeper; echo $$ > shell; exec sleep 300");
    let (keeper, shell) = (noted(&mut bench, "keeper"), noted(&mut bench, "shell"));
    keeper.signal(Force::Kill).unwrap();
    assert_end(&[keeper]);

    assert_eq!(bench.call("job_cancel", json!({"job_id": id})).unwrap()["ok"], true);

    assert_end(&[shell]);
    assert_eq!(final_status(&mut bench, &id)["state"], "killed");
}

#[test]
fn an_emergency_stop_kills_every_running_job() {
    let mut bench = Bench::new();
    let jobs = bench.home.join(".hermes/desktop-jobs");
    assert_eq!(stop_jobs(&jobs), 0);
    let finished = start(&mut bench, "true");
    final_status(&mut bench, &finished);
    let running = [start(&mut bench, TREE), start(&mut bench, "sleep 300")];
    let processes = tree(&mut bench);
    bench.put(jobs.join("damaged/meta.json"), "{");

    assert_eq!(stop_jobs(&jobs), 2);

    assert_end(&processes);
    assert_eq!(running.map(|id| final_status(&mut bench, &id)["state"].take()), ["killed", "killed"]);
    assert_eq!(final_status(&mut bench, &finished)["state"], "exited");
}

const LEAVES_ONE: &str =
    "setsid bash -c 'echo $$ > stray; until [ -e go ]; do sleep 0.05; done; echo late; exec sleep 300' &";

#[test]
fn what_a_finished_job_left_running_is_logged_and_can_be_cancelled() {
    let mut bench = Bench::new();
    let (job, args) = (json!({"job_id": "serve"}), json!({"job_id": "serve", "command": LEAVES_ONE}));
    bench.call("job_start", args.clone()).unwrap();
    let (stray, status) = (noted(&mut bench, "stray"), final_status(&mut bench, &job["job_id"]));
    assert_eq!((&status["state"], &status["left_running"]), (&json!("exited"), &json!(true)));
    assert_fails(bench.call("job_start", args), "is still running");
    bench.put("go", "");
    bench.run_until(|bench| bench.text(bench.home.join(".hermes/desktop-jobs/serve/stdout.log")) == "late\n");

    assert_eq!(bench.call("job_cancel", job.clone()).unwrap()["signaled"], "TERM");

    assert_end(&[stray]);
    assert_eq!(state(&mut bench, "serve"), "exited");
}

#[test]
fn an_emergency_stop_kills_what_a_finished_job_or_command_left_running() {
    for tool in ["job_start", "terminal"] {
        let mut bench = Bench::new();
        let result =
            bench.call(tool, json!({"command": format!("echo $PPID > keeper; {LEAVES_ONE}")})).unwrap();
        result.get("job_id").map(|id| final_status(&mut bench, id));
        let processes = ["stray", "keeper"].map(|name| noted(&mut bench, name));
        let jobs = bench.home.join(".hermes/desktop-jobs");

        assert_eq!(stop_jobs(&jobs), 1, "{tool}");

        assert_end(&processes);
        assert_eq!(fs::read_dir(jobs.join(".strays")).unwrap().count(), 0);
    }
}

#[test]
fn a_long_log_keeps_its_end_and_its_offsets() {
    const SEGMENT: u64 = 32 << 20;
    let line = |number: u64| format!("{}\n", 10_000_000 + number);
    let mut bench = Bench::new();
    bench.call("spawn_detached", json!({"command": "seq 10000000 19999999", "job_id": "long"})).unwrap();
    final_status(&mut bench, &json!("long"));
    let mut window = |offset: Option<u64>| {
        bench.call("job_logs", json!({"job_id": "long", "offset": offset, "limit": 18})).unwrap()["stdout"]
            .take()
    };

    let content = line(9_999_998) + &line(9_999_999);
    let end =
        json!({"content": content, "total_bytes": 90_000_000, "truncated": false, "offset": 90_000_000});
    assert_eq!(window(None), end);
    let across = 2 * SEGMENT / 9;
    assert_eq!(window(Some(across * 9))["content"], line(across) + &line(across + 1));
    let oldest = window(Some(0));
    assert_eq!([&oldest["dropped_bytes"], &oldest["offset"]], [SEGMENT, SEGMENT + 18]);
    let files = fs::read_dir(bench.home.join(".hermes/desktop-jobs/long")).unwrap();
    assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 2 * SEGMENT);

    bench.call("spawn_detached", json!({"command": "echo new", "job_id": "long"})).unwrap();
    final_status(&mut bench, &json!("long"));
    assert_eq!(bench.call("job_logs", json!({"job_id": "long"})).unwrap()["stdout"]["total_bytes"], 4);
}

#[test]
fn writing_to_a_stream_by_its_name_erases_nothing() {
    let mut bench = Bench::new();
    let id = start(&mut bench, "echo first >&2; echo second > /dev/stderr");
    final_status(&mut bench, &id);
    assert_eq!(
        bench.call("job_logs", json!({"job_id": id})).unwrap()["stderr"]["content"],
        "first\nsecond\n"
    );
}

#[test]
fn an_id_is_refused_while_it_runs_and_starts_afresh_after() {
    let mut bench = Bench::new();
    let args = json!({"command": "echo old; sleep 300", "job_id": "build"});
    let tickets = [(); 4].map(|()| bench.start("job_start", args.clone()));
    let refused: Vec<_> = tickets.into_iter().filter_map(|ticket| bench.wait(ticket).err()).collect();
    assert_eq!(refused, ["job_id build is still running; cancel it or choose another id"; 3]);
    bench.call("job_cancel", json!({"job_id": "build", "force": true})).unwrap();
    final_status(&mut bench, &json!("build"));

    bench.call("job_start", json!({"command": "echo new", "job_id": "build"})).unwrap();

    assert_eq!(final_status(&mut bench, &json!("build"))["state"], "exited");
    assert_eq!(bench.call("job_logs", json!({"job_id": "build"})).unwrap()["stdout"]["content"], "new\n");
}

#[test]
fn a_log_is_read_in_windows_that_split_no_character() {
    let mut bench = Bench::new();
    foreign(&bench, "done", json!({"ended_at_ms": 2000, "exit_code": 0}));
    bench.put(bench.home.join(".hermes/desktop-jobs/done/stdout.log"), "ab€cd€");
    for (offset, limit, content, next) in [
        (None, 100, "ab€cd€", 10),
        (None, 6, "cd€", 10),
        (Some(0), 4, "ab", 2),
        (Some(2), 4, "€c", 6),
        (Some(2), 1, "\u{fffd}", 3),
        (Some(-5), 2, "cd", 7),
        (Some(-99), 1, "a", 1),
        (Some(99), 4, "", 10),
    ] {
        let args = json!({"job_id": "done", "stream": "stdout", "offset": offset, "limit": limit});
        let window = json!({"content": content, "total_bytes": 10, "truncated": next < 10, "offset": next});
        let expected = json!({"job_id": "done", "state": "exited", "exit_code": 0, "stdout": window});
        assert_eq!(bench.call("job_logs", args).unwrap(), expected);
    }
}

#[test]
fn a_window_too_large_for_a_reply_is_shortened() {
    let mut bench = Bench::new();
    let id = start(&mut bench, "head -c 5000000 /dev/zero; head -c 5000000 /dev/zero >&2");
    final_status(&mut bench, &id);

    let logs = bench.call("job_logs", json!({"job_id": id, "offset": 0, "limit": 1e15})).unwrap();

    assert_eq!(logs["stderr"]["offset"], logs["stderr"]["content"].as_str().unwrap().len());
    assert_eq!(logs["stderr"]["truncated"], true);
}

#[test]
fn the_other_clients_jobs_are_listed_newest_first() {
    let mut bench = Bench::new();
    assert_eq!(
        bench.call("job_list", json!({})).unwrap(),
        json!({"jobs": [], "count": 0, "truncated": false})
    );
    let ended = |at, code: Value, signal: Value| json!({"started_at_ms": at, "ended_at_ms": 9, "exit_code": code, "signal": signal});
    foreign(&bench, "a", ended(1, json!(0), Value::Null));
    foreign(&bench, "b", ended(2, json!(1), Value::Null));
    foreign(&bench, "c", ended(3, Value::Null, json!("SIGSEGV")));
    foreign(&bench, "d", json!({"started_at_ms": 4, "pid": null, "detached": true, "killed_by": null}));
    bench.put(bench.home.join(".hermes/desktop-jobs/damaged/meta.json"), "{");
    let mut list = |args| {
        let listed = bench.call("job_list", args).unwrap();
        let states = listed["jobs"].as_array().unwrap().iter().map(|job| job["state"].clone());
        (states.collect::<Value>(), listed["truncated"] == true)
    };

    assert_eq!(list(json!({})), (json!(["unknown", "killed", "failed", "exited"]), false));
    assert_eq!(list(json!({"limit": 1})), (json!(["unknown"]), true));
    assert_eq!(list(json!({"since_ms": 3})), (json!(["unknown", "killed"]), false));
    assert_eq!(list(json!({"state": "failed"})), (json!(["failed"]), false));
    assert_fails(bench.call("job_status", json!({"job_id": "damaged"})), "meta.json is damaged");
}

#[test]
fn the_other_clients_job_is_told_from_a_stranger_with_its_pid() {
    let mut bench = Bench::new();
    let mut shell = Command::new("bash");
    shell.args(["-c", "sleep 300 & echo $! > child; wait"]).current_dir(&bench.project);
    let mut shell = shell.spawn().unwrap();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    foreign(&bench, "old", json!({"pid": shell.id(), "started_at_ms": now - 3_600_000}));
    foreign(&bench, "live", json!({"pid": shell.id(), "started_at_ms": now}));
    let child = noted(&mut bench, "child");

    assert_eq!(state(&mut bench, "old"), "unknown");
    assert_eq!(bench.call("job_cancel", json!({"job_id": "old"})).unwrap()["already_exited"], true);
    assert_eq!(state(&mut bench, "live"), "running");
    assert_eq!(bench.call("job_cancel", json!({"job_id": "live"})).unwrap()["ok"], true);

    assert!(!shell.wait().unwrap().success());
    assert_end(&[child]);
    assert_eq!(state(&mut bench, "live"), "killed");
}

#[test]
fn bad_input_is_named() {
    let mut bench = Bench::new();
    for id in ["../up", "a/b", ".hidden", "..", &"x".repeat(129)] {
        for tool in ["job_start", "spawn_detached", "job_status", "job_logs", "job_cancel"] {
            assert_fails(bench.call(tool, json!({"command": "true", "job_id": id})), r#"invalid "job_id""#);
        }
    }
    for (tool, args, error) in [
        ("job_status", json!({"job_id": "nope"}), "unknown job_id: nope"),
        ("job_cancel", json!({"id": "nope"}), r#"missing or invalid "job_id""#),
        ("job_logs", json!({"job_id": "a", "stream": "all"}), r#""stream" must be"#),
        ("job_list", json!({"state": "done"}), r#""state" must be"#),
        ("job_start", json!({"command": "true", "env": {"A=B": "c"}}), r#"invalid "env""#),
        ("job_start", json!({"command": "true", "env": ["A"]}), r#"invalid "env""#),
        ("spawn_detached", json!({"command": "#".repeat(1_000_000)}), "spawn failed: E2BIG"),
    ] {
        assert_fails(bench.call(tool, args), error);
    }
    assert_eq!(bench.call("job_list", json!({})).unwrap()["count"], 0);
}

const DAY_MS: u64 = 24 * 3_600_000;

/// Writes a job that ran between these ages. With `expires` it is one of ours, which says that of itself.
fn finished(bench: &Bench, id: &str, [started, ended]: [u64; 2], expires: Option<bool>) {
    let now_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let folder = bench.home.join(".hermes/desktop-jobs").join(id);
    foreign(
        bench,
        id,
        json!({"started_at_ms": now_ms - started, "ended_at_ms": now_ms - ended, "exit_code": 0}),
    );
    bench.put(folder.join("stdout.log"), "output");
    if let Some(expires) = expires {
        let mut processes =
            json!({"version": 1, "started_at_ms": now_ms - started, "keeper_pid": 0, "keeper_started": 0});
        if expires {
            processes["expires"] = true.into();
        }
        bench.put(folder.join("processes.json"), processes.to_string());
    }
    let written = SystemTime::UNIX_EPOCH + Duration::from_millis(now_ms - ended);
    fs::File::open(folder.join("meta.json")).unwrap().set_modified(written).unwrap();
}

/// Jobs go from the newest to the oldest.
fn await_removal(bench: &Bench, oldest: &str) {
    let (folder, began) = (bench.home.join(".hermes/desktop-jobs").join(oldest), Instant::now());
    while folder.exists() {
        assert!(began.elapsed() < PATIENCE, "{oldest} is still there");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_short_list_has_the_last_to_start_whenever_they_ended() {
    let (mut bench, mut random) = (Bench::new(), fastrand::Rng::with_seed(1));
    for age in 1..=60 {
        finished(&bench, &age.to_string(), [age * DAY_MS, random.u64(..=age) * DAY_MS], None);
    }

    for limit in [1, 5, 59, 60, 61] {
        let listed = bench.call("job_list", json!({ "limit": limit })).unwrap();
        let ids: Vec<_> =
            listed["jobs"].as_array().unwrap().iter().map(|job| job["job_id"].clone()).collect();
        assert_eq!(ids, (1..=limit.min(60)).map(|age| age.to_string()).collect::<Vec<_>>());
        assert_eq!(listed["truncated"], limit < 60);
    }
}

#[test]
fn only_our_own_jobs_expire_and_never_the_latest_hundred() {
    let mut bench = Bench::new();
    let jobs = bench.home.join(".hermes/desktop-jobs");
    let days = |count: u64| [count * DAY_MS; 2];
    // With the job that is started below, these are the latest hundred.
    for number in 0..99 {
        finished(&bench, &format!("latest-{number}"), days(31 + number % 2), Some(true));
    }
    finished(&bench, "foreign", days(40), None);
    finished(&bench, "promised", days(40), Some(false));
    finished(&bench, "annotated", days(40), Some(true));
    bench.put(jobs.join("annotated/notes"), "mine");
    foreign(&bench, "no-end", json!({}));
    fs::File::open(jobs.join("no-end/meta.json")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    finished(&bench, "expired", days(50), Some(true));

    let id = start(&mut bench, "true");
    await_removal(&bench, "expired");

    assert_eq!(bench.call("job_list", json!({"limit": 200})).unwrap()["count"], 103);
    assert_eq!(bench.text(jobs.join("annotated/notes")), "mine");
    assert!(
        bench.text(jobs.join(id.as_str().unwrap()).join("processes.json")).contains(r#""expires": true"#)
    );
}

#[test]
fn a_job_is_kept_for_thirty_days_after_its_end_however_many_follow() {
    let mut bench = Bench::new();
    for number in 0..120 {
        finished(&bench, &number.to_string(), [60 * DAY_MS, 29 * DAY_MS], Some(true));
    }
    finished(&bench, "expired", [31 * DAY_MS; 2], Some(true));

    start(&mut bench, "true");
    await_removal(&bench, "expired");

    assert_eq!(bench.call("job_list", json!({"limit": 200})).unwrap()["count"], 121);
}
