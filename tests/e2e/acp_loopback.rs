//! `acp`, with the test or the protocol's own SDK as the editor.

use std::path::Path;
use std::sync::Barrier;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::chat_loopback::{RED, scripted, with_agent};
use crate::harness::{BINARY, Editor, Host, PATIENCE, Pc, Process, call_prompt, is_running, wait_until};
#[cfg(target_os = "linux")]
use crate::harness::{Signal, signal};
use crate::secure_link_loopback::paired_over_reach;

fn editor(pc: &Pc) -> (Editor, String) {
    let mut editor = Editor::start(pc.command(&["acp"]));
    let session = editor.open(&pc.project);
    (editor, session)
}

fn cancel(editor: &mut Editor, session: &str, prompt: u64) {
    editor.send(json!({ "method": "session/cancel", "params": { "sessionId": session } }));
    assert_eq!(editor.response(prompt)["result"]["stopReason"], "cancelled");
}

fn message(response: &Value) -> &str {
    response["error"]["message"].as_str().unwrap_or_else(|| panic!("{response}"))
}

#[test]
#[cfg(unix)] // Its agent runs `sleep`.
#[ignore = "needs the Python package agent-client-protocol"]
fn the_official_sdk_takes_a_turn_with_a_permission_a_cancel_and_a_reload() {
    let python =
        std::env::var_os("HERMES_RELAY_ACP_PYTHON").expect("a Python that has agent-client-protocol");
    let host = Host::start();
    let pc = Pc::paired(&host, "ask-every-time");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/e2e/acp_editor.py");

    Process::spawn(pc.program(python).arg(script).arg(BINARY)).finish().success().prints("reloaded");
}

#[test]
fn relative_paths_start_in_the_sessions_project_and_edits_show_whole_texts() {
    let (_host, pc) = scripted("full-access");
    let path = pc.write(Path::new("app").join("a.txt"), "one\ntwo\n");
    let mut editor = Editor::start(pc.command(&["acp"]));
    let session = editor.open(&pc.project.join("app"));

    for (tool, args, old, new) in [
        (
            "desktop_patch",
            json!({ "path": "a.txt", "patch": "@@ -2 +2 @@\n-two\n+2\n" }),
            "one\ntwo\n",
            "one\n2\n",
        ),
        ("desktop_write_file", json!({ "path": "a.txt", "content": "new\n" }), "one\n2\n", "new\n"),
    ] {
        editor.turn(&session, &call_prompt(tool, args));
        let update = editor.updates(&session, "tool_call_update").pop().unwrap();
        assert_eq!(
            update["content"],
            json!([{ "type": "diff", "path": path, "oldText": old, "newText": new }])
        );
        assert_eq!((&update["status"], pc.read(&path)), (&json!("completed"), new.into()));
    }
    assert_eq!(editor.leave(), Some(0));
}

#[test]
fn a_local_approval_shows_the_diff_and_only_a_yes_writes() {
    for has_daemon in [false, true] {
        let (host, pc) = scripted("ask-every-time");
        has_daemon.then(|| pc.start_daemon(&host));
        let path = pc.write("a.txt", "old\n");
        let (mut editor, session) = editor(&pc);
        let write = call_prompt("desktop_write_file", json!({ "path": "a.txt", "content": "new\n" }));

        for (option, said, content) in
            [("reject", "rejected locally", "old\n"), ("allow_once", "bytes_written", "new\n")]
        {
            let prompt = editor.prompt(&session, &write);
            let diff = json!({ "type": "diff", "path": path, "oldText": "old\n", "newText": "new\n" });
            assert_eq!(editor.choose(option)["content"][1], diff);
            assert!(editor.reply(&session, prompt).contains(said));
            assert_eq!(pc.read("a.txt"), content);
        }
    }
}

#[test]
#[cfg(unix)] // Rules are offered for bash.
fn always_stores_the_rule_that_was_shown() {
    let (_host, pc) = scripted("ask-every-time");
    let (mut editor, session) = editor(&pc);
    let status = call_prompt("desktop_terminal", json!({ "command": "git status" }));
    let prompt = editor.prompt(&session, &status);

    let shown = editor.choose("allow_always")["content"][0]["content"]["text"].take();
    editor.reply(&session, prompt);
    assert!(shown.as_str().unwrap().contains("allow command \"git status\""), "{shown}");
    pc.run(&["rules", "list"]).success().prints("git status");
}

#[test]
fn a_question_that_is_answered_elsewhere_is_withdrawn() {
    let (_host, pc) = scripted("ask-every-time");
    let (mut editor, session) = editor(&pc);
    let prompt =
        editor.prompt(&session, &call_prompt("desktop_write_file", json!({ "path": "a", "content": "" })));
    let request = editor.expect("session/request_permission");

    let pending = pc.run(&["grants", "--json"]).success().json();
    pc.run(&["grants", "approve", pending[0]["id"].as_str().unwrap_or_else(|| panic!("{pending}"))])
        .success();

    assert_eq!(editor.expect("$/cancel_request")["params"]["requestId"], request["id"]);
    editor.reply(&session, prompt);
    assert!(pc.exists("a"));
}

#[test]
fn between_turns_the_editor_does_not_count_as_someone_to_ask() {
    let (host, pc) = scripted("ask-every-time");
    let (_editor, _) = editor(&pc);
    pc.wait_for_desktop(&host);

    let refusal = pc.refusal(&host, "desktop_write_file", json!({ "path": "a", "content": "" }));
    assert!(refusal.contains("nobody can approve this"), "{refusal}");
}

#[test]
fn the_servers_approval_is_a_permission_request() {
    let (_host, pc) = with_agent("full-access", |turn| {
        let choice = turn.ask_approval("rm -r build", "recursive delete");
        turn.say(&choice);
    });
    let (mut editor, session) = editor(&pc);
    let prompt = editor.prompt(&session, "clean up");

    assert_eq!(editor.choose("allow_session")["rawInput"]["command"], "rm -r build");
    assert_eq!(editor.reply(&session, prompt), "session");
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_cancel_ends_the_running_command_and_the_session_goes_on() {
    let (_host, pc) = scripted("full-access");
    let (mut editor, session) = editor(&pc);
    let sleep = call_prompt("desktop_terminal", json!({ "command": "echo $$ > pid; exec sleep 600" }));
    let prompt = editor.prompt(&session, &sleep);
    let pid = pc.wait_for_line("pid").parse().unwrap();

    cancel(&mut editor, &session, prompt);
    wait_until("the command to end", || !is_running(pid));
    assert!(editor.turn(&session, "SAY 2").ends_with("word0 word1"));
}

#[test]
fn sessions_in_two_projects_run_at_once_and_a_relative_path_is_then_refused() {
    let both = Barrier::new(2);
    let (_host, pc) = with_agent("full-access", move |turn| {
        both.wait();
        let (name, read) =
            (turn.prompt()[..3].to_owned(), turn.call("desktop_read_file", json!({ "path": "a" })));
        both.wait();
        turn.say(&format!("{name}: {}", read["error"]));
    });
    let (mut editor, first) = editor(&pc);
    let second = editor.open(&pc.home);
    let prompts = [editor.prompt(&first, "one"), editor.prompt(&second, "two")];

    assert!(editor.reply(&second, prompts[1]).contains(r#"two: "the relative path \"a\" is ambiguous"#));
    assert!(editor.reply(&first, prompts[0]).contains("one: "));
}

#[test]
fn a_reply_that_silences_one_sessions_gateway_spares_the_others() {
    let (_host, pc) = with_agent("full-access", |turn| match turn.prompt().starts_with("long") {
        true => turn.say(&"a".repeat(70_000)),
        false => turn.say("short"),
    });
    let (mut editor, first) = editor(&pc);
    let second = editor.open(&pc.project);
    let prompt = editor.prompt(&first, "long");

    assert!(message(&editor.response(prompt)).contains("more than 64 KiB"));
    assert_eq!(editor.turn(&second, "hello"), "short");
}

#[test]
fn over_reach_sessions_take_turns_on_the_one_socket() {
    let (_host, _link, broker, pc) = paired_over_reach();
    let (mut editor, first) = editor(&pc);
    let second = editor.open(&pc.project);

    for session in [&first, &second, &first] {
        editor.turn(session, &call_prompt("desktop_write_file", json!({ "path": session, "content": "" })));
        assert!(pc.exists(session));
    }
    assert_eq!(broker.streams(), 1);
}

#[test]
fn no_tools_pauses_the_daemon_for_the_turn() {
    let (host, pc) = scripted("full-access");
    pc.start_daemon(&host);
    let mut editor = Editor::start(pc.command(&["acp", "--no-tools"]));
    let session = editor.open(&pc.project);

    let reply =
        editor.turn(&session, &call_prompt("desktop_write_file", json!({ "path": "a", "content": "" })));
    assert!(reply.contains("paused") && !pc.exists("a"), "{reply}");
}

#[test]
#[cfg(target_os = "linux")] // It needs Unix signals and /proc.
fn a_prompt_waits_until_the_service_has_taken_the_project() {
    let (host, pc) = scripted("full-access");
    let daemon = pc.start_daemon(&host);
    wait_until("a gateway", || host.relay().counters().gateways == 1);
    // The first session borrows the daemon's socket, so only the second can overtake it.
    let (mut editor, _) = editor(&pc);
    let written = pc.write(Path::new("app").join("a"), "old");
    let session = editor.open(&pc.project.join("app"));
    signal(daemon, Signal::STOP);
    wait_until("the daemon to stop", || pc.read(format!("/proc/{daemon}/stat")).contains(") T "));

    let write = call_prompt("desktop_write_file", json!({ "path": "a", "content": "new" }));
    let prompt = editor.prompt(&session, &write);
    std::thread::sleep(std::time::Duration::from_millis(300));
    let early = host.relay().counters().prompts;
    signal(daemon, Signal::CONT);

    editor.reply(&session, prompt);
    assert_eq!((early, pc.read(&written)), (0, "new".into()));
}

#[test]
fn the_daemons_gateway_is_borrowed_and_given_back() {
    let (host, pc) = scripted("full-access");
    pc.start_daemon(&host);
    wait_until("a gateway", || host.relay().counters().gateways == 1);
    let before = host.relay().counters().connections;

    let (mut editor, session) = editor(&pc);
    assert_eq!(editor.turn(&session, "SAY 2"), "word0 word1");
    assert_eq!(editor.leave(), Some(0));
    pc.run(&["next"]).success();

    assert_eq!((host.relay().counters().gateways, host.relay().counters().connections), (1, before));
}

#[test]
fn a_later_process_lists_and_loads_a_session() {
    let (_host, pc) = scripted("full-access");
    let (mut first, session) = editor(&pc);
    first.turn(&session, "SAY 2");
    first.leave();
    let records = pc.state("relay-client/acp").read_dir().unwrap().next().unwrap().unwrap().path();
    pc.write(&records, format!("\u{feff}{}\r\n{{\"id\":\"cut sh", pc.read(&records).trim()));

    let mut editor = Editor::start(pc.command(&["acp"]));
    let listed = editor.call("session/list", json!({ "cwd": pc.project }))["result"]["sessions"].take();
    assert_eq!((&listed[0]["sessionId"], &listed[0]["title"]), (&json!(session), &json!("SAY 2")));
    let load = |id: &str| json!({ "sessionId": id, "cwd": pc.project, "mcpServers": [] });
    assert_eq!(editor.call("session/load", load("nowhere"))["error"]["code"], -32002);
    assert_eq!(editor.call("session/load", load(&session))["result"], json!({}));

    assert_eq!(editor.updates(&session, "user_message_chunk")[0]["content"]["text"], "SAY 2");
    assert_eq!(editor.turn(&session, "SAY 1"), "word0 word1word0");
}

#[test]
fn an_image_and_a_linked_file_reach_the_agent() {
    let (_host, pc) = scripted("full-access");
    let uri =
        format!("file:///{}", pc.write("notes.md", "the content").to_str().unwrap().trim_start_matches('/'));
    let (mut editor, session) = editor(&pc);
    let blocks = json!([
        { "type": "resource_link", "name": "notes.md", "uri": uri },
        { "type": "image", "mimeType": "image/png", "data": STANDARD.encode(RED) },
    ]);
    let prompt = editor.request("session/prompt", json!({ "sessionId": session, "prompt": blocks }));

    let reply = editor.reply(&session, prompt);
    assert!(reply.contains("\nthe content\n") && reply.ends_with("[image image-1.png, 75 bytes]"), "{reply}");
}

#[test]
fn a_cut_link_fails_the_turn_once_and_the_next_prompt_reconnects() {
    let (host, pc) = with_agent("full-access", |turn| {
        turn.say("heard");
        if turn.prompt().starts_with("wait") {
            turn.pause(PATIENCE);
        }
    });
    let (mut editor, session) = editor(&pc);
    let prompt = editor.prompt(&session, "wait");
    editor.piece();
    host.relay().drop_connections();

    assert!(message(&editor.response(prompt)).contains("its prompt was not sent again"));
    assert_eq!(editor.turn(&session, "again"), "heard");
    assert_eq!(host.relay().counters().prompts, 2);
}

#[test]
fn an_unpaired_machine_names_the_command_and_works_once_it_is_paired() {
    let (host, pc) = (Host::start(), Pc::new());
    let mut editor = Editor::start(pc.command(&["acp"]));
    let refused = editor.call("session/new", json!({ "cwd": pc.project, "mcpServers": [] }));
    assert!(message(&refused).contains("hermes-relay pair CODE"));
    pc.run(&["acp", "--check"]).exits(1).says("hermes-relay pair CODE");

    pc.pair(&host);
    let session = editor.open(&pc.project);
    let reply = editor.turn(&session, "SAY 1");
    assert!(
        reply.contains("hermes-relay hosts access ask-every-time") && reply.ends_with("word0"),
        "{reply}"
    );
}

#[test]
fn a_relay_that_is_away_fails_the_check_and_the_session_until_it_is_back() {
    let (host, pc) = scripted("standard");
    pc.run(&["acp", "--check"]).success().prints("its gateway answers").prints("Ready for an editor.");
    host.relay().go_away();
    assert_eq!(pc.run(&["acp", "--check", "--json"]).exits(1).json()["ready"], false);

    let mut editor = Editor::start(pc.command(&["acp"]));
    let refused = editor.call("session/new", json!({ "cwd": pc.project, "mcpServers": [] }));
    assert!(message(&refused).contains("Is the relay running"), "{refused}");
    host.relay().come_back().unwrap();
    editor.open(&pc.project);
}

#[test]
fn the_emergency_stop_cancels_the_turn_and_ends_the_process() {
    let (_host, pc) = with_agent("full-access", |turn| {
        turn.say("working");
        turn.pause(PATIENCE);
    });
    let (mut editor, session) = editor(&pc);
    let prompt = editor.prompt(&session, "go");
    editor.piece();
    pc.run(&["daemon", "stop", "--emergency"]).success();

    assert_eq!(editor.response(prompt)["result"]["stopReason"], "cancelled");
    assert_eq!(editor.leave(), Some(1));
}

#[test]
fn junk_is_refused_and_the_last_line_needs_no_ending() {
    let input = "\u{feff}hello\r\n{\"id\":1,\"method\":\"nope\"}\r\n{\"id\":2,\"method\":\"initialize\",\"params\":{\"protocolVersion\":1}}";
    let answers = Pc::new().pipe(input, &["acp"]).success().json_lines();

    let summary: Vec<_> = answers.iter().map(|it| json!([it["id"], it["error"]["code"]])).collect();
    assert_eq!(summary, [json!([null, -32700]), json!([1, -32601]), json!([2, null])]);
}
