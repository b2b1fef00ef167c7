//! What a command is given, and what comes back.

use std::time::Duration;

use hermes_relay_core::access::Preset;
use hermes_relay_core::grants::Answer;
use hermes_relay_core::{limits, secret};
use serde_json::{Value, json};

use super::with_environment;
use crate::bench::{Bench, assert_fails};

fn run(bench: &mut Bench, command: &str) -> Value {
    bench.call("terminal", json!({"command": command})).unwrap()
}

#[test]
fn a_command_runs_in_a_login_shell_in_its_directory() {
    let mut bench = Bench::new();
    bench.put(bench.home.join(".profile"), "export GREETING=hello\n");
    bench.put("sub/file", "");

    let args = json!({"command": "echo $GREETING; pwd; echo oops >&2; exit 3", "cwd": "sub"});
    let result = bench.call("terminal", args).unwrap();

    assert_eq!(result["stdout"], format!("hello\n{}\n", bench.path("sub").display()));
    assert_eq!((&result["stderr"], &result["exit_code"]), (&json!("oops\n"), &json!(3)));
    assert_eq!(result["truncated"], false);
    assert_eq!(result["output"]["stderr"], json!({"bytes": 5, "captured_bytes": 5, "truncated": false}));
    assert_eq!(bench.audit.len(), 1);
}

#[test]
fn a_command_has_empty_input_and_no_terminal() {
    let result = run(&mut Bench::new(), "wc -c; (: < /dev/tty) 2>/dev/null || echo none");
    assert_eq!(result["stdout"], "0\nnone\n");
}

#[test]
fn a_command_that_starts_with_a_dash_is_no_option_to_the_shell() {
    assert_eq!(run(&mut Bench::new(), "--version 2>/dev/null; echo ran")["stdout"], "ran\n");
}

#[test]
fn death_by_a_signal_is_128_plus_its_number() {
    let mut bench = Bench::new();
    assert_eq!(run(&mut bench, "kill -TERM $$")["exit_code"], 143);
    assert_eq!(run(&mut bench, "kill -KILL 0")["exit_code"], 137);
    assert_eq!(run(&mut bench, "yes | head -1 >/dev/null; exit ${PIPESTATUS[0]}")["exit_code"], 141);
}

#[test]
fn no_credential_reaches_a_command_or_its_keeper() {
    let mut variables = secret::VARIABLES.map(|name| (name, "s3cret")).to_vec();
    variables.push(("HERMES_RELAY_HARMLESS", "inherited"));
    with_environment(&variables, |_| {
        let result = run(&mut Bench::new(), "env; cat /proc/$PPID/environ");
        let seen = result["stdout"].as_str().unwrap();
        assert!(seen.matches("inherited").count() == 2 && !seen.contains("s3cret"), "{seen}");
    });
}

#[test]
fn a_flood_is_counted_in_bounded_memory() {
    let flood = "yes | head -c 500000000; grep VmHWM /proc/$PPID/status >&2";
    let mut bench = Bench::new();
    bench.restart(Duration::from_secs(85));
    let result = bench.call("terminal", json!({"command": flood, "timeout": 80})).unwrap();

    assert_eq!(result["stdout"].as_str().unwrap().len(), 1 << 20);
    let counts = json!({"bytes": 500_000_000, "captured_bytes": 1 << 20, "truncated": true});
    assert_eq!(result["output"]["stdout"], counts);
    assert_eq!(result["truncation_reason"], "output_limit");
    let peak_kb: u64 = result["stderr"].as_str().unwrap().split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(peak_kb < 32_000, "the keeper grew to {peak_kb} kB");
}

#[test]
fn output_that_grows_when_escaped_is_cut_to_fit_the_reply() {
    let mut bench = Bench::new();
    let both = run(&mut bench, "head -c 1000000 /dev/zero; head -c 1000000 /dev/zero | tr '\\0' '\\377' >&2");
    assert_eq!(both["output"]["stdout"]["captured_bytes"], both["stdout"].as_str().unwrap().len());
    assert_eq!(both["output"]["stderr"]["truncated"], true);

    let one = run(&mut bench, "echo small; head -c 1000000 /dev/zero >&2");
    assert_eq!(one["stdout"], "small\n");
    for result in [both, one] {
        assert!(result.to_string().len() > limits::REPLY * 9 / 10, "more was cut than had to be");
    }
}

#[test]
fn characters_survive_split_writes_and_the_cap() {
    let mut bench = Bench::new();
    assert_eq!(run(&mut bench, r"printf '\342\202'; sleep 0.1; printf '\254\377'")["stdout"], "€\u{fffd}");

    let capped = run(&mut bench, r"yes € | tr -d '\n' | head -c 1200000");
    assert!(capped["stdout"] == "€".repeat((1 << 20) / 3));
}

#[test]
fn parallel_commands_each_get_their_own_output() {
    let mut bench = Bench::new();
    let meet = "until [ $(ls | wc -l) = 8 ]; do sleep 0.05; done";
    let start = |n| bench.start("terminal", json!({"command": format!("touch {n}; {meet}; echo {n}")}));
    let tickets: Vec<_> = (0..8).map(start).collect();
    for (n, ticket) in tickets.into_iter().enumerate() {
        assert_eq!(bench.wait(ticket).unwrap()["stdout"], format!("{n}\n"));
    }
}

#[test]
fn a_rejected_command_never_runs() {
    let mut bench = Bench::with(Preset::AskEveryTime);
    let reply = bench.call_asking("terminal", json!({"command": "touch ran"}), |_| Answer::Reject(None));
    assert_fails(reply, "rejected");
    assert!(!bench.path("ran").exists());
}

#[test]
fn bad_input_is_named() {
    let mut bench = Bench::new();
    bench.put("file", "");
    for (args, error) in [
        (json!({}), r#"missing or invalid "command""#),
        (json!({"command": "a\0b"}), r#"missing or invalid "command""#),
        (json!({"command": "true", "timeout": "soon"}), r#"missing or invalid "timeout""#),
        (json!({"command": "true", "cwd": "nowhere"}), "ENOENT: no such file or directory, chdir"),
        (json!({"command": "true", "cwd": "file"}), "ENOTDIR"),
        (json!({"command": "#".repeat(1_000_000)}), "Write the command to a file"),
    ] {
        assert_fails(bench.call("terminal", args), error);
    }
    for timeout in [0.0, -5.0, 1e300] {
        assert_eq!(
            bench.call("terminal", json!({"command": "true", "timeout": timeout})).unwrap()["exit_code"],
            0
        );
    }
}
