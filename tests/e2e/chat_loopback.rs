//! One-shots: the agent's questions, attachments, rendering, `-c`, `--relay-chat` and `tools`.

use hermes_relay_loopback::{Relay, Turn};
#[cfg(unix)]
use rustix::termios::LocalModes;
use serde_json::json;

use crate::harness::{BINARY, Host, Pc, call_prompt};
#[cfg(unix)]
use crate::harness::{Pty, Signal};

/// A PNG of 8 by 8 red pixels.
pub(crate) const RED: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x08\0\0\0\x08\x08\x02\0\0\0Km)\xdc\0\0\0\x12IDATx\x9cc\xf8\xcf\xc0\x80\x15a\x17\x1d\xb4\x12\0(\xff?\xc1n\xec\xdfa\0\0\0\0IEND\xaeB`\x82";

pub(crate) fn with_agent(access: &str, agent: impl Fn(&mut Turn) + Send + Sync + 'static) -> (Host, Pc) {
    let host = Host::loopback(Relay::builder().agent(agent).start().unwrap());
    let pc = Pc::paired(&host, access);
    (host, pc)
}

pub(crate) fn scripted(access: &str) -> (Host, Pc) {
    with_agent(access, hermes_relay_loopback::scripted_agent)
}

fn wants_approval(turn: &mut Turn) {
    let choice = turn.ask_approval("rm -r build", "recursive delete");
    turn.say(&format!("choice: {choice}"));
}

#[test]
#[cfg(unix)] // It needs a Unix terminal.
fn yes_approves_once_and_enter_alone_rejects() {
    let (_host, pc) = with_agent("full-access", wants_approval);
    for (keys, choice) in [("y\r", "choice: once"), ("\r", "choice: deny")] {
        pc.terminal(&["go"]).expect("rm -r build").expect("Approve?").send(keys).expect(choice).exits(0);
    }
}

#[test]
#[cfg(unix)] // It needs a Unix terminal.
fn a_choice_is_made_by_number_and_a_secret_is_never_echoed() {
    let (_host, pc) = with_agent("full-access", |turn| {
        let database =
            turn.ask("clarify", json!({ "question": "Which?", "choices": ["SQLite", "Postgres"] }));
        let password = turn.ask("sudo", json!({}));
        turn.say(&format!("{} and {} letters", database.unwrap(), password.unwrap().len()));
    });
    let mut user = pc.terminal(&["go"]);
    user.expect("2. Postgres").expect("(Enter skips)").send("2\r");
    user.expect("Password (not shown").send("hunter2\r").expect("Postgres and 7 letters").exits(0);

    assert!(!user.text().contains("hunter2"));
    assert!(user.termios().local_modes.contains(LocalModes::ECHO));
}

#[test]
#[cfg(unix)] // It needs a Unix terminal.
fn with_every_stream_redirected_questions_go_to_the_controlling_terminal() {
    let (host, pc) = with_agent("ask-every-time", |turn| {
        turn.call("desktop_terminal", json!({ "command": "touch ran" }));
        wants_approval(turn);
    });
    pc.start_daemon(&host);
    let mut user = Pty::spawn(pc.program("bash").args(["-c", r#"echo go | "$0" chat >out 2>err"#, BINARY]));
    user.expect("touch ran").expect("Approve?").send("y\r");
    user.expect("rm -r build").expect("Approve?").send("y\r").exits(0);

    assert!(pc.exists("ran"));
    assert_eq!(pc.read("out"), "choice: once\n");
}

#[test]
fn with_no_terminal_a_question_is_declined_and_that_is_said() {
    let (_host, pc) = with_agent("full-access", wants_approval);
    pc.run(&["go", "--quiet"]).success().prints("choice: deny").says("no terminal to ask at");
}

#[test]
#[cfg(unix)] // It needs a Unix terminal.
fn markdown_is_rendered_on_a_terminal_and_untouched_in_a_pipe() {
    let (_host, pc) = scripted("full-access");
    assert_eq!(pc.run(&["a **bold** move"]).success().stdout, "You said: a **bold** move\n");

    let mut user = pc.terminal(&["a **bold** move"]);
    user.expect("You said: a bold move").exits(0);
    assert!(String::from_utf8_lossy(&user.raw()).contains("\x1b[1mbold\x1b[0m"));
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_command_that_fails_is_shown_as_failed() {
    let (_host, pc) = scripted("full-access");
    let prompt = call_prompt("desktop_terminal", json!({ "command": "exit 3" }));
    pc.run(&[&prompt]).success().says("✗ desktop_terminal — exit code 3");
}

#[test]
fn attachments_are_sent_as_bytes_under_their_bare_names() {
    let (_host, pc) = scripted("full-access");
    let (image, notes) = (pc.write("deep/red.png", RED), pc.write("deep/notes.txt", "hi"));
    let done = pc.run(&["look", "--attach", image.to_str().unwrap(), "--attach", notes.to_str().unwrap()]);

    assert_eq!(done.success().stdout, "You said: look\n@file:notes.txt [image red.png, 75 bytes]\n");
    pc.write("big.bin", vec![0; 4 << 20]);
    pc.run(&["look", "--attach", "big.bin"]).exits(1).says("it is over 3.1 MB");
}

#[test]
fn continuing_takes_up_the_last_conversation() {
    let (_host, pc) = scripted("full-access");
    pc.run(&["-c", "again"]).exits(1).says("no conversation");
    let id = |args: &[&str]| {
        let stderr = pc.run(args).success().stderr;
        stderr.lines().find(|line| line.starts_with("Conversation ")).unwrap().to_owned()
    };
    let (first, second) = (id(&["one", "--verbose"]), id(&["two", "--verbose"]));

    assert_ne!(first, second);
    assert_eq!(id(&["-c", "three", "--verbose"]), second);
}

#[test]
fn a_conversation_that_cannot_be_resumed_is_explained_and_does_not_become_the_last() {
    let (host, pc) = scripted("full-access");
    pc.run(&["first"]).success();
    pc.run(&["chat", "more", "--conversation", "nonesuch"])
        .exits(1)
        .says("cannot resume conversation nonesuch");

    pc.run(&["-c", "SAY 9000"]).exits(1).prints("word8999").says("64 KiB");
    pc.run(&["-c", "more"]).exits(1).says("is over 64 KiB").says("hermes-relay shell --conversation");
    assert_eq!(host.relay().counters().prompts, 2);
}

#[test]
fn a_misspelt_command_is_not_sent_to_the_model() {
    let (host, pc) = scripted("full-access");
    pc.run(&["stauts", "--json"]).exits(2).says("Did you mean `status`?");
    assert_eq!(host.relay().counters().prompts, 0);

    pc.run(&["chat", "stauts"]).success().prints("You said: stauts");
    pc.run(&["stauts", "please"]).success().prints("You said: stauts please");
}

#[test]
fn tools_lists_the_toolsets() {
    let (_host, pc) = scripted("full-access");
    pc.run(&["tools", "--verbose"])
        .success()
        .prints("Toolsets: 2 (1 enabled)")
        .prints("○ web")
        .prints("web_search");
    assert_eq!(pc.run(&["tools", "--json"]).success().json()[0]["name"], "desktop");
}

#[test]
#[cfg(unix)] // It needs Unix signals.
fn relay_chat_streams_cancels_and_explains_a_refusal() {
    let (host, pc) = scripted("full-access");
    let start = || {
        let chat = pc.spawn(&["go", "--relay-chat"]);
        chat.expect("Connected via");
        chat
    };
    let send = |kind: &str, payload| {
        host.relay().send_text(&json!({ "channel": "chat", "type": kind, "payload": payload }).to_string());
    };
    let event = |seq: u8, event: &str| {
        send(
            "stream.event",
            json!({ "run_id": "r", "seq": seq, "event": event, "payload": { "delta": seq.to_string() } }),
        );
    };

    let chat = start();
    [1, 1, 3].into_iter().for_each(|seq| event(seq, "assistant.delta"));
    event(4, "done");
    assert_eq!(chat.finish().success().says("may have a gap").stdout, "13\n");

    let chat = start();
    chat.signal(Signal::INT);
    chat.finish().exits(130);

    let chat = start();
    send("chat.error", json!({ "message": "Invalid API key" }));
    chat.finish().exits(1).says("Invalid API key").says("Leave out --relay-chat");
    assert_eq!(host.relay().counters().gateways, 0);
}
