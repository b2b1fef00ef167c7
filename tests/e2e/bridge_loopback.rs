//! The messenger bridge, against the loopback messenger.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use hermes_relay_loopback::messenger::Sent;
use serde_json::{Value, json};

use crate::harness::bridged::Bridged;
use crate::harness::{Host, PATIENCE, Pc, Signal, call_prompt, is_running, signal, wait_until};

/// The one file whose name starts like this.
fn file(it: &Bridged, start: &str) -> PathBuf {
    let files =
        fs::read_dir(it.pc.state("relay-client/messenger")).unwrap().map(|entry| entry.unwrap().path());
    let fits = |name: &str| name.starts_with(start) && name.ends_with(".json") && !name.contains("damaged");
    let found: Vec<_> = files.filter(|path| fits(path.file_name().unwrap().to_str().unwrap())).collect();
    <[_; 1]>::try_from(found).unwrap()[0].clone()
}

fn text_of(prompt: &Value) -> &str {
    prompt["params"]["prompt"][0]["text"].as_str().unwrap()
}

fn id_of(question: &Sent) -> &str {
    question.data().unwrap()["request_id"].as_str().unwrap()
}

#[test]
fn pairing_shows_the_code_and_keeps_the_token_to_itself() {
    let it = Bridged::new(Pc::new());
    it.server.with(|service| service.is_claimed = false);

    let pairing = it.pc.spawn(&["bridge", "pair", "--name", "laptop"]);
    pairing.expect("relay://pair/amber-otter-lamp-4821");
    it.server.with(|service| service.is_claimed = true);
    let paired = pairing.finish().success().says("█ ▄▄▄▄▄ █").prints("Paired as @agent1");

    assert!(!format!("{paired:?}").contains("rly_secret"));
    assert_eq!(fs::metadata(file(&it, "account")).unwrap().permissions().mode() & 0o777, 0o600);
    it.pc.run(&["bridge", "pair"]).success().prints("Already paired as @agent1");
    assert_eq!(
        it.server.with(|it| it.pairings.clone()),
        [json!({"engine": "hermes", "device_name": "laptop"})]
    );
}

#[test]
fn pairing_without_an_owner_starts_nothing_and_is_resumed() {
    let it = Bridged::new(Pc::new());
    it.server.with(|service| service.hides_owner = true);

    it.pc.run(&["bridge", "pair"]).exits(1).says("RELAY_OWNER_USER_ID");
    it.pc.run(&["bridge", "start"]).exits(1).says("hermes-relay bridge pair");

    it.server.with(|service| service.hides_owner = false);
    assert_eq!(it.pc.run(&["bridge", "pair", "--json"]).success().json()["owner_user_id"], "usr_owner");
    assert_eq!(it.server.with(|service| service.pairings.len()), 1);
}

#[test]
fn a_revoked_token_stops_the_bridge_and_pairing_replaces_it() {
    let it = Bridged::paired(Pc::new());
    let (bridge, agent) = it.start();

    it.server.with(|service| service.tokens.clear());
    bridge.finish().exits(1).says("no longer accepts").says("hermes-relay bridge pair");

    assert!(!is_running(agent.pid));
    it.pc.run(&["bridge", "pair"]).success().prints("Paired as @agent2");
}

#[test]
fn a_service_that_has_moved_on_is_named_as_such() {
    let it = Bridged::paired(Pc::new());
    it.server.with(|service| service.has_moved = true);

    it.pc
        .run(&["bridge", "pair", "--again"])
        .exits(1)
        .says("does not know the route /v1/pairings")
        .says("August 2026");
    it.pc
        .run(&["bridge", "start"])
        .exits(1)
        .says("does not know the route /v1/events")
        .says("relayapp-platform");
}

#[test]
fn a_token_goes_only_to_the_origin_and_the_engine_that_it_was_made_for() {
    let (mut it, other) = (Bridged::paired(Pc::new()), Bridged::new(Pc::new()));

    it.pc.run(&["bridge", "start", "--engine", "codex"]).exits(1).says("bridge pair --engine codex");
    it.pc
        .set("RELAY_API_ORIGIN", other.server.origin())
        .run(&["bridge", "start"])
        .exits(1)
        .says("not paired");
    let with_path = format!("{}/v1", other.server.origin());
    it.pc.set("RELAY_API_ORIGIN", with_path).run(&["bridge", "pair"]).exits(2).says("no user name, path");
}

#[test]
fn an_agent_that_is_not_ready_is_not_started() {
    let it = Bridged::paired(Pc::new());
    it.pc.run(&["bridge", "pair", "--engine", "claude"]).success();

    it.pc.install("hermes", r#"[ "$2" = --check ] || touch started; echo "No module named acp" >&2; exit 1"#);
    it.pc
        .run(&["bridge", "start"])
        .exits(1)
        .says("No module named acp")
        .says("`hermes acp --check` by itself");
    assert!(!it.pc.exists("started"));

    it.pc
        .run(&["bridge", "start", "--engine", "claude"])
        .exits(1)
        .says("@agentclientprotocol/claude-agent-acp");
    it.pc.install("claude-agent-acp", "echo 'Please sign in' >&2; exit 3");
    it.pc
        .run(&["bridge", "start", "--engine", "claude"])
        .exits(1)
        .says("exit status: 3")
        .says("Please sign in");
}

#[test]
fn a_turn_with_an_approval_gets_one_reply() {
    let it = Bridged::paired(Pc::new());
    let (_bridge, agent) = it.start();

    it.write("deploy $(touch ran)");
    let prompt = agent.first_prompt();
    assert_eq!(text_of(&prompt), "deploy $(touch ran)");
    agent.ask(&prompt, "make deploy");
    it.write(&format!("YES {}", id_of(&it.posted("command: make deploy"))));
    assert_eq!(agent.next().0["result"]["outcome"]["optionId"], "yes");
    agent.answer(&prompt, "Deployed.");

    assert_eq!(it.posted("Deployed.").text(), "Deployed.");
    assert_eq!(it.server.wait(PATIENCE, |it| it.typing.is_empty().then_some(it.sent.len())), Some(2));
    assert!(!it.pc.exists("ran"));
}

#[test]
fn the_keyboard_can_answer_first_and_enter_alone_is_no_answer() {
    let it = Bridged::paired(Pc::new());
    let mut terminal = it.pc.terminal(&["bridge", "start"]);
    let agent = it.agent();
    it.write("deploy");
    let prompt = agent.first_prompt();

    agent.ask(&prompt, "make \x1b[2Jdeploy");
    let question = it.posted("Hermes asks");
    terminal.expect(r"make \u{1b}[2Jdeploy").expect("[n]o: ").send("\r").expect("[n]o: ").send("y\r");
    assert_eq!(agent.next().0["result"]["outcome"]["optionId"], "yes");
    it.posted("allowed once at the keyboard");
    it.write(&format!("no {}", id_of(&question)));
    it.posted("none with the id");

    agent.ask(&prompt, "rm -r build");
    terminal.expect("rm -r build").expect("[n]o: ");
    it.write(&format!("no {}", id_of(&it.posted("rm -r build"))));
    terminal.expect("denied in the messenger").send("\x03").exits(0);
}

#[test]
fn the_agent_inherits_only_what_is_listed_and_never_the_token() {
    let mut it = Bridged::paired(Pc::new());
    it.pc.set("AWS_SECRET", "a").set("HERMES_HOME", "b").set("MY_KEY", "c").set("HERMES_RELAY_TOKEN", "d");
    it.pc.set("MY_COPY", "rly_secret_1").set("RELAYMESSENGER_ENGINE_ENV", "OTHER, MY_*");

    let _running = it.start();

    let variables = it.pc.read("variables");
    let has = |name: &&str| variables.lines().any(|line| line.starts_with(&format!("{name}=")));
    let names =
        ["AWS_SECRET", "HERMES_HOME", "MY_KEY", "HERMES_RELAY_TOKEN", "MY_COPY", "RELAY_API_ORIGIN", "HOME"];
    assert_eq!(names.into_iter().filter(has).collect::<Vec<_>>(), ["HERMES_HOME", "MY_KEY", "HOME"]);
    assert_eq!(it.pc.read("arguments"), "acp\n");
}

#[test]
fn a_turn_cut_short_by_a_kill_is_reported_and_its_session_goes_on() {
    let it = Bridged::paired(Pc::new());
    let (bridge, agent) = it.start();
    it.write("migrate the database");
    agent.first_prompt();
    it.pc.run(&["bridge", "start"]).exits(1).says("already running");

    bridge.signal(Signal::KILL);
    bridge.finish();
    it.write("is it done?");
    let (_bridge, agent) = it.start();

    assert!(it.posted("may have partly run").text().ends_with("> migrate the database"));
    let load = agent.expect("session/load");
    assert_eq!(load["params"], json!({"sessionId": "s1", "cwd": it.pc.project, "mcpServers": []}));
    agent.respond(&load, json!({"modes": {}}));
    let prompt = agent.expect("session/prompt");
    assert!(text_of(&prompt).ends_with("]\n\nis it done?"), "{prompt}");
}

#[test]
fn a_reply_that_could_not_be_posted_outlives_the_bridge() {
    let it = Bridged::paired(Pc::new());
    let (bridge, agent) = it.start();
    it.server.with(|service| service.fails_sends = Some(503));
    it.write("hello");
    agent.answer(&agent.first_prompt(), "Hello to you.");
    bridge.expect("answered");

    bridge.signal(Signal::KILL);
    bridge.finish();
    it.server.with(|service| service.fails_sends = None);
    let _running = it.start();

    it.posted("Hello to you.");
    assert_eq!(it.server.with(|service| service.sent.len()), 1);
}

#[test]
fn an_agent_that_dies_is_started_again_for_the_next_message() {
    let it = Bridged::paired(Pc::new());
    let (bridge, agent) = it.start();
    it.write("one");
    agent.first_prompt();

    signal(agent.pid, Signal::KILL);
    it.posted("The agent ended during this turn");
    it.write("two");
    let agent = it.agent();
    agent.respond(&agent.expect("session/load"), json!({}));
    agent.respond(&agent.expect("session/new"), json!({"sessionId": "s2"}));
    agent.answer(&agent.expect("session/prompt"), "Two it is.");

    assert!(it.posted("Two it is.").text().contains("has started a new one"));
    bridge.expect("the agent has ended");
}

#[test]
fn shutting_down_ends_all_that_the_agent_started_and_tells_the_owner() {
    let it = Bridged::paired(Pc::new());
    it.pc.install(
        "hermes",
        r#"[ "$2" = --check ] && exit
trap '' TERM; sleep 1000 & echo $! > tool.pid; echo $$ > agent.pid; exec sleep 1000"#,
    );
    let (bridge, agent) = it.start();
    it.write("work for a while");
    agent.first_prompt();

    bridge.signal(Signal::TERM);
    bridge.finish();

    let tool = it.pc.wait_for_line("tool.pid").parse().unwrap();
    wait_until("the agent's end", || !is_running(agent.pid) && !is_running(tool));
    it.posted("The bridge stopped during this turn");
}

#[test]
fn damaged_state_is_set_aside_and_never_taken_for_the_beginning() {
    let it = Bridged::paired(Pc::new());
    let state = file(&it, "state");
    it.write("an old order");
    fs::write(&state, r#"{"version": 1, "cursor": 7"#).unwrap();

    it.pc
        .run(&["bridge", "start"])
        .exits(1)
        .says("state is damaged")
        .says(".damaged-")
        .says("--skip-backlog");
    it.pc.run(&["bridge", "pair"]).success();
    it.pc.run(&["bridge", "start"]).exits(1).says("state is missing");

    let bridge = it.pc.spawn(&["bridge", "start", "--skip-backlog"]);
    let agent = it.agent();
    bridge.expect("Listening");
    it.write("a new order");
    assert_eq!(text_of(&agent.first_prompt()), "a new order");
}

#[test]
fn state_of_a_later_release_is_left_alone() {
    let it = Bridged::paired(Pc::new());
    let state = it.pc.write(file(&it, "state"), "\u{feff}{\"version\": 2}\r\n");

    it.pc.run(&["bridge", "start", "--skip-backlog"]).exits(1).says("is of version 2");

    assert_eq!(it.pc.read(state), "\u{feff}{\"version\": 2}\r\n");
}

#[test]
fn doctor_checks_everything_and_leaves_a_running_bridge_alone() {
    let it = Bridged::paired(Pc::new());
    let (_bridge, agent) = it.start();
    it.write("hello");
    let prompt = agent.first_prompt();

    let doctor = it.pc.spawn(&["bridge", "doctor"]);
    let _greeted = it.agent();
    let report = doctor.finish().success().prints("usr_owner, of @agent1").prints("accepts the token");
    report.prints("cursor 1; messages queued: 1").prints("hermes-agent 0.19.0 is ready");
    agent.answer(&prompt, "Still here.");
    it.posted("Still here.");

    fs::set_permissions(file(&it, "account"), fs::Permissions::from_mode(0o644)).unwrap();
    it.server.with(|service| service.tokens.clear());
    it.pc.install("hermes", "exit 1");
    let checks = it.pc.run(&["bridge", "doctor", "--json"]).exits(1).json();
    let failed = checks["checks"].as_array().unwrap().iter().filter(|check| check["verdict"] == "failed");
    assert_eq!(failed.map(|check| &check["subject"]).collect::<Vec<_>>(), ["token", "messenger", "agent"]);
}

#[test]
fn the_remote_hermes_works_here_with_the_owners_approval() {
    let host = Host::loopback(hermes_relay_loopback::Relay::start().unwrap());
    let it = Bridged::new(Pc::paired(&host, "ask-every-time"));
    it.pc.run(&["bridge", "pair", "--engine", "acp"]).success();
    let _bridge = it.pc.spawn(&["bridge", "start", "--engine", "acp"]);

    it.write(&call_prompt("desktop_write_file", json!({"path": "note.txt", "content": "from the phone\n"})));
    let question = it.posted("+from the phone");
    assert!(!it.pc.exists("note.txt"));
    it.write(&format!("yes {}", id_of(&question)));

    it.posted("Tool said: ");
    assert_eq!(it.pc.read("note.txt"), "from the phone\n");
}

#[test]
fn no_tools_holds_for_the_remote_hermes_and_is_refused_for_an_engine_that_it_cannot_limit() {
    let host = Host::loopback(hermes_relay_loopback::Relay::start().unwrap());
    let it = Bridged::new(Pc::paired(&host, "full-access"));
    it.pc.run(&["bridge", "start", "--no-tools"]).exits(2).says("only for --engine acp");
    it.pc.run(&["bridge", "pair", "--engine", "acp"]).success();
    it.pc.start_daemon(&host);
    let _bridge = it.pc.spawn(&["bridge", "start", "--engine", "acp", "--no-tools"]);

    it.write(&call_prompt("desktop_write_file", json!({"path": "note.txt", "content": ""})));

    assert!(it.posted("Tool said: ").text().contains("paused") && !it.pc.exists("note.txt"));
}
