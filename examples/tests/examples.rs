//! Runs each example, as a user would, against the loopback relay.
#![cfg(test)]

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{fs, thread};

use hermes_relay_loopback::Relay;
use serde_json::json;

const CHAT: &str = env!("CARGO_BIN_EXE_chat");
const BLOCKING: &str = env!("CARGO_BIN_EXE_blocking");
const TOOL_SERVER: &str = env!("CARGO_BIN_EXE_tool-server");

#[test]
fn chat_answers_each_line_and_outlives_a_failed_turn() {
    let relay = Relay::start().unwrap();
    let mut chat = example(CHAT, &relay).spawn().unwrap();

    chat.stdin.take().unwrap().write_all(b"one\x1b[2J\nFAIL\ntwo\n").unwrap();

    let printed = success(chat.wait_with_output().unwrap());
    assert_eq!(printed, ["You said: one[2J\nYou said: two\n", "HTTP 400: scripted failure\n"]);
}

#[test]
fn blocking_prints_one_reply() {
    let relay = Relay::start().unwrap();

    let printed = success(example(BLOCKING, &relay).arg("hello").output().unwrap());

    assert_eq!(printed, ["You said: hello\n", ""]);
}

#[test]
fn blocking_fits_in_a_hundred_lines() {
    assert!(include_str!("../src/blocking.rs").lines().count() < 100);
}

#[test]
fn the_tool_server_runs_only_what_is_approved() {
    let (relay, home) = (Relay::start().unwrap(), tempfile::tempdir().unwrap());
    fs::write(home.path().join("poem"), "a\nb\nc").unwrap();
    let mut command = example(TOOL_SERVER, &relay);
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
    let mut server = command.env("HOME", home.path()).current_dir(&home).spawn().unwrap();
    let mut keyboard = server.stdin.take().unwrap();
    let mut screen = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(relay.wait_for(Duration::from_secs(90), |relay| !relay.desktops().is_empty()));

    let mut call = |tool, args, answer| {
        thread::scope(|scope| {
            let call = scope.spawn(|| relay.call(tool, args).unwrap());
            screen.find(|line| line.ends_with("[y/N]")).unwrap();
            writeln!(keyboard, "{answer}").unwrap();
            call.join().unwrap()
        })
    };
    assert_eq!(call("desktop_count_lines", json!({ "path": "poem" }), "y")["result"], json!({ "lines": 3 }));
    assert_eq!(call("desktop_count_lines", json!({ "path": "poem" }), "n")["ok"], false);
    assert_eq!(call("desktop_terminal", json!({ "command": "echo hi" }), "y")["result"]["stdout"], "hi\n");

    drop(keyboard);
    assert!(server.wait().unwrap().success());
}

#[test]
fn each_example_says_why_a_code_was_refused() {
    let (relay, home) = (Relay::start().unwrap(), tempfile::tempdir().unwrap());
    for (program, prompt) in [(CHAT, None), (BLOCKING, Some("hello")), (TOOL_SERVER, None)] {
        let mut command = Command::new(program);
        command.args([&relay.url(), "WRONG1"]).args(prompt).env("HOME", home.path());
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _still_open = child.stdin.take();

        let Output { status, stderr, .. } = child.wait_with_output().unwrap();

        assert!(!status.success());
        assert!(String::from_utf8(stderr).unwrap().contains("relay rejected credentials"), "{program}");
    }
}

fn example(program: &str, relay: &Relay) -> Command {
    let mut command = Command::new(program);
    command.args([relay.url(), relay.new_code()]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn success(output: Output) -> [String; 2] {
    assert!(output.status.success(), "{output:?}");
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}
