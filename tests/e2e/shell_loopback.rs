//! The shell at a pseudo-terminal, against sessions that echo.

use std::thread;

use hermes_relay_loopback::{Relay, Shell};
use rustix::termios::LocalModes;
use serde_json::json;

use crate::harness::{Host, Pc, Pty, Signal, call_prompt, wait_until};

const START: &str = "clear; exec hermes\n";

fn paired(access: &str) -> (Host, Pc) {
    let host = Host::loopback(Relay::start().unwrap());
    let pc = Pc::paired(&host, access);
    (host, pc)
}

fn open(pc: &Pc, args: &[&str]) -> Pty {
    let mut shell = pc.terminal(args);
    shell.expect("$ ");
    shell
}

fn session(host: &Host) -> Shell {
    host.relay().shells().remove("default").unwrap_or_default()
}

#[track_caller]
fn assert_restored(shell: &Pty) {
    assert!(shell.termios().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG));
    let written = String::from_utf8(shell.raw()).unwrap();
    for mode in [1000, 1006, 1049, 2004] {
        assert!(
            written.rfind(&format!("?{mode}l")) > written.rfind(&format!("?{mode}h")),
            "mode {mode} is on"
        );
    }
}

#[test]
fn no_arguments_start_hermes_once_and_come_back_to_it() {
    let (host, pc) = paired("restricted");
    let mut first = open(&pc, &[]);
    first
        .expect("exec hermes")
        .send("hello")
        .expect("hello")
        .send("\x01.")
        .expect("Detached from default")
        .exits(0);
    assert_restored(&first);
    assert!(!session(&host).is_attached());

    let mut second = pc.terminal(&[]);
    second.expect("Reattached to default").expect("hello").expect("$ ").send("!").expect("!");
    assert_eq!(session(&host).typed, format!("{START}hello!"));
}

#[test]
fn a_new_user_is_welcomed_and_paired_on_the_way() {
    let (host, pc) = (Host::loopback(Relay::start().unwrap()), Pc::new());
    let mut shell = pc.terminal(&[]);

    shell.expect("Welcome").expect("Relay URL").send(format!("{}\r", host.url()));
    shell.expect("Pairing code").send(format!("{}\r", host.new_code()));
    shell.expect("Type yes").send("yes\r").expect("exec hermes");
}

#[test]
fn with_no_session_on_record_it_offers_the_conversations() {
    let (host, pc) = paired("restricted");
    pc.run(&["plan the trip"]).success();

    pc.terminal(&[]).expect("plan the trip").expect("q quits").send("q\r").exits(0);
    assert!(host.relay().shells().is_empty());

    pc.terminal(&[]).expect("q quits").send("1\r").expect("exec hermes --resume '").send("\x01.").exits(0);
    assert!(!pc.terminal(&[]).expect("Reattached to session-").text().contains("q quits"));
}

#[test]
fn a_conversations_id_is_quoted_for_the_remote_shell() {
    let (_host, pc) = paired("restricted");

    pc.terminal(&["--conversation", "it's"])
        .expect("New session session-")
        .expect(r"exec hermes --resume 'it'\''s'");
}

#[test]
fn the_terminal_is_restored_however_the_shell_ends() {
    let (host, pc) = paired("restricted");
    assert_restored(open(&pc, &["--raw"]).send("exit\r").exits(0));
    assert_restored(open(&pc, &["--raw"]).send("\x01k").expect("Killed default").exits(0));
    assert!(host.relay().shells().is_empty());

    let mut signalled = open(&pc, &["--raw"]);
    signalled.signal(Signal::TERM);
    assert_restored(signalled.exits(143));

    let mut revoked = open(&pc, &["--raw"]);
    host.relay().revoke(&pc.token(&host));
    assert_restored(revoked.send("x").expect("error:").exits(1));
}

#[test]
fn a_resize_reaches_the_session() {
    let (host, pc) = paired("restricted");
    let shell = open(&pc, &["--raw"]);
    assert_eq!(session(&host).size, (100, 40));

    shell.resize(120, 50);
    wait_until("the new size", || session(&host).size == (120, 50));
}

#[test]
fn an_outage_is_shown_and_heals_and_takes_no_keys() {
    let (host, pc) = paired("restricted");
    let mut shell = open(&pc, &[]);
    shell.expect("exec hermes");

    host.relay().go_away();
    // The chord's notice shows that the keys before it have been read.
    shell.expect("Reconnecting").send("reboot\r\x01x").expect("No such chord");
    host.relay().come_back().unwrap();
    shell.expect("$ ").send("back").expect("back");
    assert_eq!(session(&host).typed, format!("{START}back"));

    host.relay().lose_shells();
    host.relay().drop_connections();
    shell.expect("The old session is gone");
    assert_eq!(session(&host).typed, "");
}

#[test]
fn a_megabyte_paste_arrives_whole() {
    let (host, pc) = paired("restricted");
    let paste = format!("\x1b[200~{}\x1b[201~", "café ✓ 日本語 \x01k\n".repeat(45_000));
    let mut shell = open(&pc, &["--raw"]);

    shell.send(&paste);
    wait_until("the paste's end", || session(&host).typed.ends_with("\x1b[201~"));
    assert!(session(&host).typed == paste);
}

#[test]
fn approvals_are_answered_without_leaving_the_shell() {
    let (host, pc) = paired("ask-every-time");
    let mut shell = open(&pc, &["--raw"]);
    pc.wait_for_desktop(&host);

    for (keys, approved) in [("\x03", false), ("y\r", true)] {
        thread::scope(|scope| {
            let call =
                scope.spawn(|| pc.call(&host, "desktop_terminal", json!({"command": "echo hi > proof"})));
            shell.expect("[y]es once").send(keys);
            assert_eq!(call.join().unwrap()["ok"], approved);
        });
        assert_eq!(pc.exists("proof"), approved);
        wait_until("raw mode", || !shell.termios().local_modes.contains(LocalModes::ICANON));
    }
    // Keys that arrive while the mode is changing are discarded.
    wait_until("the session's screen", || {
        String::from_utf8_lossy(&shell.raw()).matches("?1049h").count() == 3
    });
    shell.send("onward").expect("onward");
    assert_eq!(session(&host).typed, "onward");
}

#[test]
fn a_shell_lends_its_directory_and_a_turn_takes_precedence() {
    let (host, pc) = paired("full-access");
    pc.start_daemon(&host);
    let lent = pc.write("shell/place", "the shell's");
    pc.write("place", "the chat's");
    let mut shell = Pty::spawn(pc.command(&["--raw"]).current_dir(lent.parent().unwrap()));
    shell.expect("$ ");
    let read = || pc.call(&host, "desktop_read_file", json!({"path": "place"}))["result"].to_string();

    wait_until("the shell's directory", || read().contains("the shell's"));
    pc.run(&[&call_prompt("desktop_read_file", json!({"path": "place"}))]).success().prints("the chat's");
    wait_until("the shell's directory again", || read().contains("the shell's"));
}

#[test]
fn the_repository_and_the_editor_reach_the_relay_through_the_daemon() {
    let (host, mut pc) = paired("standard");
    pc.start_daemon(&host);
    pc.install("git", r#"case "$*" in *rev-parse*) echo /src/app ;; *show-current*) echo main ;; esac"#);
    pc.set("VSCODE_IPC_HOOK_CLI", "/socket").set("TERM_PROGRAM", "Cursor");
    let _shell = open(&pc, &["--raw", "--watch-editor"]);

    let hint = |kind, key: &str| host.relay().hint(kind)[key].clone();
    wait_until("the hints", || {
        hint("workspace", "git_branch") == "main" && hint("active_editor", "editor") == "cursor"
    });
    assert_eq!(host.relay().desktops().len(), 1);
}

#[test]
fn sessions_are_listed_and_killed_by_their_whole_name() {
    let (host, pc) = paired("restricted");
    open(&pc, &["sessions", "new", "release 1.2", "--raw"]).send("\x01.").exits(0);
    pc.run(&["sessions"]).success().prints("● release_1_2").prints("detached");

    pc.run(&["sessions", "kill"]).exits(2);
    pc.run(&["sessions", "kill", "release"]).exits(1).says("no session named release");
    assert_eq!(host.relay().shells().len(), 1);

    pc.run(&["sessions", "kill", "release 1.2"]).success();
    let listed = pc.run(&["sessions", "--json"]).success().json();
    assert_eq!(listed, json!({"url": host.url(), "active": null, "sessions": []}));
}

#[test]
fn with_no_terminal_the_shell_points_to_chat() {
    Pc::new().run(&[]).exits(1).says("needs a terminal").says("hermes-relay chat");
}

#[test]
fn half_an_answer_does_not_reach_the_session_when_its_request_closes() {
    let (host, pc) = paired("ask-every-time");
    let mut shell = open(&pc, &["--raw"]);
    pc.wait_for_desktop(&host);
    thread::scope(|scope| {
        scope.spawn(|| pc.call(&host, "desktop_terminal", json!({ "command": "true" })));
        shell.expect("Approve?").send("half").expect("half");
        pc.run(&["grants", "reject", &pc.wait_for_request()]).success();
        shell.expect("That request is closed");
    });
    wait_until("raw mode", || !shell.termios().local_modes.contains(LocalModes::ICANON));
    shell.send("after").expect("after");

    assert_eq!(session(&host).typed, "after");
}

#[test]
fn the_state_of_the_tools_is_told_once() {
    let (host, pc) = paired("full-access");
    pc.start_daemon(&host);
    let mut shell = open(&pc, &["--raw"]);
    shell.send("\x01.").exits(0);
    assert!(shell.text().matches("Desktop tools").count() <= 1, "{}", shell.text());
}
