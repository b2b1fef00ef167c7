//! However many processes run, the relay sees one PC.

use serde_json::json;

use crate::harness::{Host, Pc, Process, call_prompt, wait_until};

/// A chat in `directory` whose turn lasts until the file `go` is there.
fn chat_in(pc: &Pc, directory: &str) -> Process {
    let path = pc.write(format!("{directory}/name"), directory).with_file_name("");
    let command =
        json!({"command": "echo > begun; until [ -e go ]; do sleep 0.05; done; cat name", "cwd": path});
    let chat = Process::spawn(pc.command(&[&call_prompt("desktop_terminal", command)]).current_dir(&path));
    pc.wait_for_line(path.join("begun"));
    chat
}

fn release(pc: &Pc, directory: &str, chat: Process) {
    pc.write(format!("{directory}/go"), "");
    chat.finish().success().prints(&format!(r#""stdout": "{directory}""#));
}

#[test]
fn a_chat_lends_the_daemon_its_directory_for_the_turn() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    pc.write("name", "daemon");
    pc.start_daemon(&host);
    let name = || pc.call(&host, "desktop_read_file", json!({"path": "name"}))["result"].clone();

    let chat = chat_in(&pc, "left");
    chat.expect("advertised by the daemon");
    assert_eq!((host.desktops(&pc.device()).len(), name()), (1, json!("left")));

    release(&pc, "left", chat);
    wait_until("the loan's end", || name() == "daemon");
}

#[test]
fn two_chats_share_one_socket_and_a_relative_path_between_them_is_refused() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    let (left, right) = (chat_in(&pc, "left"), chat_in(&pc, "right"));

    assert_eq!(host.desktops(&pc.device()).len(), 1);
    assert!(pc.refusal(&host, "desktop_read_file", json!({"path": "name"})).contains("ambiguous"));

    // The first chat serves, and stays until the second one's call has ended.
    pc.write("left/go", "");
    left.expect("Tool said");
    release(&pc, "right", right);
    release(&pc, "left", left);
    pc.wait_for_no_desktop(&host);
}

#[test]
fn a_daemon_takes_over_from_a_chat_once_its_call_has_ended() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    let chat = chat_in(&pc, "left");

    let start = pc.spawn(&["daemon", "start"]);
    pc.wait_for_line(pc.state("daemon.log"));
    assert_eq!(host.desktops(&pc.device()).len(), 1);
    release(&pc, "left", chat);

    start.finish().success();
    pc.wait_for_desktop(&host);
    // For a moment it refuses calls, in case the chat comes back to lend its directory.
    wait_until("a call to succeed", || {
        pc.call(&host, "desktop_terminal", json!({"command": "true"}))["ok"] == true
    });
}
