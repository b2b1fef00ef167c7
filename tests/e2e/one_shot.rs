//! One turn: from arguments or a pipe, as text or JSON.

use std::ffi::OsStr;
use std::fs;
#[cfg(unix)]
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

#[cfg(unix)]
use crate::harness::Signal;
use crate::harness::{Host, Pc, Process, call_prompt, is_running, wait_until};

#[test]
fn standard_output_holds_the_reply_alone() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");

    let chat = pc.run(&["good", "morning"]).success().says("Connected via").says("handlers advertised");
    assert_eq!(chat.stdout, "You said: good morning\n");

    let quiet = pc.run(&["--quiet", "chat", "status"]).success();
    assert_eq!((&*quiet.stdout, &*quiet.stderr), ("You said: status\n", ""));
}

#[test]
fn piped_input_follows_the_prompt() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    assert_eq!(pc.pipe("\u{feff}a diff\n", &["review"]).success().stdout, "You said: review\n\na diff\n");
}

#[test]
#[cfg(unix)] // It needs bash.
fn no_input_sends_nothing_and_endless_input_is_refused() {
    let pc = Pc::new();
    assert_eq!(pc.pipe(" \n", &["chat"]).success().stdout, "");
    pc.bash("yes | $HERMES chat").exits(1).says("larger than the 4 MiB");
}

#[test]
fn json_is_one_gateway_event_to_a_line() {
    let host = Host::start();
    let events = Pc::paired(&host, "standard").run(&["--json", "SAY 3"]).success().json_lines();

    let texts = |kind: &str| -> String {
        let of_kind = events.iter().filter(|event| event["type"] == kind);
        of_kind.map(|event| event["payload"]["text"].as_str().unwrap()).collect()
    };
    assert_eq!(texts("message.delta").trim(), "word0 word1 word2");
    assert_eq!(texts("message.complete"), "word0 word1 word2");
}

#[test]
fn a_failed_turn_exits_1() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    assert_eq!(pc.run(&["FAIL"]).exits(1).says("scripted failure").stdout, "");
    assert!(!pc.run(&["--json", "FAIL"]).exits(1).json_lines().is_empty());
}

#[test]
#[cfg(unix)] // It needs bash.
fn the_agent_reads_patches_and_runs_in_the_working_directory() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    pc.write("a.txt", "one\n");
    let turn = |tool, args| pc.run(&[&call_prompt(tool, args)]).success().says(&format!("✓ {tool}"));

    turn("desktop_read_file", json!({"path": "a.txt"})).prints(r"one\n");
    turn("desktop_patch", json!({"path": "a.txt", "patch": "@@ -1 +1 @@\n-one\n+two\n"}));
    turn("desktop_terminal", json!({"command": "cat a.txt"})).prints(r"two\n");

    pc.wait_for_no_desktop(&host);
    wait_until("every process to end", || pc.processes().is_empty());
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_closed_stdout_is_no_error_and_a_full_one_is() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");

    let closed = pc.bash("exec 3> >(:); wait $!; $HERMES -q 'SAY 500' >&3 && $HERMES status >&3").success();
    assert_eq!(closed.stderr, "");
    pc.bash("$HERMES hello >/dev/full").exits(1).says("cannot write to standard output");
}

#[test]
#[cfg(unix)] // It needs Unix signals.
fn a_signal_ends_the_turn_and_its_commands_and_sets_the_exit_status() {
    let host = Host::start();
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let pc = Pc::paired(&host, "full-access");
        let command = json!({"command": "echo $$ > pid; exec sleep 300"});
        let chat = pc.spawn(&[&call_prompt("desktop_terminal", command)]);
        let sleeper = pc.wait_for_line("pid").parse().unwrap();

        chat.signal(signal);

        chat.finish().exits(status);
        wait_until("the command's end", || !is_running(sleeper));
        pc.wait_for_no_desktop(&host);
    }
}

#[test]
#[cfg(unix)] // It needs Unix files.
fn a_directory_whose_name_is_not_text_is_an_error_and_no_hang() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    let directory = pc.project.join(OsStr::from_bytes(b"caf\xe9"));
    fs::create_dir(&directory).unwrap();
    let chat = || Process::spawn(pc.command(&["hello"]).current_dir(&directory)).finish();

    chat().exits(1).says("invalid UTF-8");
    pc.start_daemon(&host);
    chat().exits(1).says("invalid UTF-8");
}

#[test]
fn a_home_too_long_for_a_socket_address_still_serves_tools() {
    let (host, mut pc) = (Host::start(), Pc::new());
    pc.home.push("long".repeat(40));
    let home = pc.home.clone();
    fs::create_dir(&home).unwrap();
    pc.set("HOME", home).pair(&host);
    pc.run(&["hosts", "access", "standard"]).success();

    pc.run(&["hello"]).success().says("handlers advertised");
}

#[test]
fn mistakes_exit_2_and_having_no_host_exits_1() {
    let pc = Pc::new();
    for mistake in
        [&["--bogus", "hello"][..], &["daemon", "bogus"], &["grants", "approve"], &["audit", "--limit", "x"]]
    {
        assert_eq!(pc.run(mistake).exits(2).stdout, "");
    }
    pc.run(&["hello"]).exits(1).says("no relay is paired").says("hermes-relay pair");
}

#[test]
fn the_version_can_be_asked_for_anywhere_among_the_flags() {
    let pc = Pc::new();
    for line in [&["-v"][..], &["status", "-v"], &["--version", "chat"], &["hosts", "list", "--json", "-v"]] {
        assert_eq!(pc.run(line).success().stdout, concat!("hermes-relay ", env!("CARGO_PKG_VERSION"), "\n"));
    }
    pc.run(&["chat", "--", "-v"]).exits(1).says("no relay is paired");
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_command_can_tell_whether_the_daemon_runs_it() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    let call = call_prompt("desktop_terminal", json!({ "command": "echo \"<$HERMES_RELAY_DAEMON>\"" }));
    pc.run(&[&call]).success().prints("<>");
    pc.wait_for_no_desktop(&host);
    pc.start_daemon(&host);
    pc.run(&[&call]).success().prints("<1>");
}
