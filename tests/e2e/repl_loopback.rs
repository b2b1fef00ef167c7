//! The REPL, at a pseudo-terminal.

use std::thread;

use rustix::termios::LocalModes;
use serde_json::json;

use crate::chat_loopback::{RED, scripted, with_agent};
use crate::harness::{PATIENCE, Pc, Pty, Signal, call_prompt};

pub(crate) fn repl(pc: &Pc) -> Pty {
    let mut user = pc.terminal(&["chat", "--new"]);
    user.expect("on scripted").expect("> ");
    user
}

/// Types a line, and waits for `reply` and the next prompt.
pub(crate) fn say(user: &mut Pty, keys: &str, reply: &str) {
    user.send(keys).send("\r").expect(reply).expect("> ");
}

#[test]
fn a_paste_is_one_prompt_and_history_outlives_the_process() {
    let (host, pc) = scripted("full-access");
    let mut user = repl(&pc);
    say(&mut user, "\x1b[200~one\rtwo\x1b[201~", "You said: one\ntwo");
    say(&mut user, " private", "You said:  private");
    user.send("\x04").exits(0);
    assert_eq!(host.relay().counters().prompts, 2);

    say(&mut repl(&pc), "\x1b[A!", "You said: one\ntwo!");
}

#[test]
fn the_terminal_is_restored_however_it_ends() {
    let (_host, pc) = scripted("full-access");
    type End = fn(&mut Pty);
    let endings: [(End, i32); 3] = [
        (|user| _ = user.send("/quit\r"), 0),
        (|user| _ = user.send("\x03"), 0),
        (|user| user.signal(Signal::TERM), 143),
    ];
    for (end, code) in endings {
        let mut user = repl(&pc);
        end(&mut user);
        user.exits(code);
        assert!(user.termios().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON));
        assert!(user.raw().ends_with(b"\x1b[?2004l"));
    }
}

#[test]
fn ctrl_c_stops_the_turn_and_the_conversation_goes_on() {
    let (_host, pc) = with_agent("full-access", |turn| match turn.prompt() {
        "wait" => turn.pause(PATIENCE),
        _ => turn.say("still here"),
    });
    let mut user = repl(&pc);
    user.send("wait\r").expect("Thinking…").send("\x03").expect("[interrupted]").expect("> ");
    say(&mut user, "again", "still here");
}

#[test]
fn slash_commands_complete_and_run_here_or_on_the_server() {
    let (_host, pc) = scripted("full-access");
    pc.write("red one.png", RED);
    let mut user = repl(&pc);
    say(&mut user, "/plan a trip", r#"You said: Use the skill "plan" on "a trip""#);
    say(&mut user, "/sta\t", "Model: scripted");
    say(&mut user, "/ima\tre\t", "[📎 red one.png 8×8, 1 KB — attached to next message]");
    say(&mut user, "/etc/hosts is odd", "You said: /etc/hosts is odd [image red one.png, 75 bytes]");
    say(&mut user, "/image none.png", "error: cannot attach none.png");
}

#[test]
fn the_picker_resumes_and_the_printed_id_does_too() {
    let (_host, pc) = scripted("full-access");
    pc.run(&["the first one"]).success();
    let mut user = pc.terminal(&["chat"]);
    user.expect("the first one").expect("q quits: ").send("1\r").expect("Hermes: You said: the first one");
    user.expect("> ").send("\x04").exits(0);

    let text = user.text();
    let id = text.split("--conversation ").last().unwrap().trim();
    pc.run(&["chat", "more", "--verbose", "--conversation", id])
        .success()
        .says(&format!("Conversation {id}"));
}

#[test]
fn continuing_is_offered_only_for_the_conversation_that_it_would_take() {
    let (_host, pc) = scripted("full-access");
    let ids = ["older", "newer"].map(|prompt| {
        pc.run(&["--json", prompt]).success().json_lines()[0]["payload"]["stored_session_id"].clone()
    });
    for (id, hint) in ids.iter().zip(["Continue with --conversation", "Continue with -c, or"]) {
        let mut user = pc.terminal(&["chat", "--conversation", id.as_str().unwrap()]);
        user.expect("Hermes: ").expect("> ").send("\x04").expect(hint).exits(0);
    }
}

#[test]
fn an_approval_that_comes_while_typing_leaves_the_line_as_it_was() {
    let (host, pc) = scripted("ask-every-time");
    let mut user = repl(&pc);
    user.send("half a sen").expect("half a sen");
    thread::scope(|scope| {
        let call = scope.spawn(|| pc.call(&host, "desktop_terminal", json!({ "command": "touch ran" })));
        user.expect("touch ran").expect("Approve?").send("y\r").expect("> half a sen");
        assert_eq!(call.join().unwrap()["ok"], true);
    });
    say(&mut user, "tence", "You said: half a sentence");
}

#[test]
fn the_directory_is_lent_for_a_turn_and_not_in_between() {
    let (host, pc) = scripted("full-access");
    pc.start_daemon(&host);
    let elsewhere = pc.write("elsewhere/file", "").parent().unwrap().to_owned();
    let mut user = Pty::spawn(pc.command(&["chat", "--new"]).current_dir(&elsewhere));
    user.expect("on scripted").expect("> ");
    let is_lent = || {
        pc.result(&host, "desktop_terminal", json!({ "command": "pwd" })).to_string().contains("elsewhere")
    };

    assert!(!is_lent());
    say(&mut user, &call_prompt("desktop_terminal", json!({ "command": "pwd" })), "project/elsewhere");
    assert!(!is_lent());
}

#[test]
fn after_a_dropped_link_the_conversation_resumes_and_nothing_is_resubmitted() {
    let (host, pc) = with_agent("full-access", |turn| {
        turn.say(&format!("heard {}.", turn.prompt()));
        if turn.prompt() == "one" {
            turn.pause(PATIENCE);
        }
    });
    let mut user = repl(&pc);
    user.send("one\r").expect("heard one.");
    host.relay().drop_connections();
    user.expect("the turn was cut off").expect("You: one");
    say(&mut user, "two", "heard two.");

    assert_eq!(user.text().matches("econnecting").count(), 1, "{}", user.text());
    assert_eq!(host.relay().counters().prompts, 2);
}

#[test]
fn half_a_password_goes_nowhere_when_its_question_closes() {
    let (host, pc) = with_agent("full-access", |turn| match turn.prompt() {
        "sudo" => _ = turn.ask("sudo", json!({})),
        other => turn.say(&format!("heard <{other}>")),
    });
    let mut user = repl(&pc);
    user.send("sudo\r").expect("Enter declines): ").send("hunter");
    host.relay().drop_connections();
    user.expect("That question is closed").expect("the turn was cut off").expect("You: sudo");
    say(&mut user, "next", "heard <next>");

    assert!(!user.text().contains("hunter"));
}

#[test]
fn a_reply_that_silences_the_gateway_is_kept_and_the_repl_recovers() {
    let (_host, pc) = scripted("full-access");
    let mut user = repl(&pc);
    user.send("SAY 9000\r").expect("word8999").expect("64 KiB").expect("Starting a new conversation");
    say(&mut user, "hello", "You said: hello");
}
