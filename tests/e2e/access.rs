//! Consent, and a policy that applies the moment that it changes.

use std::fs;

use serde_json::json;

use crate::harness::{Host, Pc, call_prompt, is_running, wait_until};

const POLICY: &str = "desktop-host-access.json";

fn offers(pc: &Pc, host: &Host, tool: &str) -> bool {
    pc.wait_for_desktop(host).iter().any(|name| name == tool)
}

fn consented(pc: &Pc, host: &Host) -> bool {
    pc.run(&["status", "--json"]).json()[host.url()]["toolsConsented"] == true
}

#[test]
fn with_no_consent_and_no_terminal_a_chat_serves_no_tools() {
    let (host, pc) = (Host::start(), Pc::new());
    pc.pair(&host);
    pc.run(&["hello"]).success().says("Desktop tools: off");
    assert!(!consented(&pc, &host));
}

#[test]
#[cfg(unix)] // It needs a Unix terminal.
fn only_the_word_yes_consents_and_it_is_asked_for_once() {
    let (host, pc) = (Host::start(), Pc::new());
    pc.pair(&host);

    pc.terminal(&["hello"]).expect("Type yes to agree: ").send("y\r").expect("Desktop tools: off").exits(0);
    assert!(!consented(&pc, &host));
    pc.terminal(&["hello"])
        .expect("Type yes to agree: ")
        .send("yes\r")
        .expect("handlers advertised")
        .exits(0);
    pc.terminal(&["hello"]).expect("handlers advertised").exits(0);

    pc.run(&["hosts"]).prints("Ask Every Time");
}

#[test]
#[cfg(unix)] // It needs bash.
fn consent_given_at_pairing_approves_no_call() {
    let (host, pc) = (Host::start(), Pc::new());
    pc.run(&["pair", &host.new_code(), "--remote", host.url(), "--auto-grant-tools"]).success();
    assert!(consented(&pc, &host));

    let chat = pc.run(&[&call_prompt("desktop_terminal", json!({"command": "touch ran"}))]);

    chat.success().prints("nobody can approve this");
    assert!(!pc.exists("ran"));
}

#[test]
#[cfg(unix)] // It needs bash.
fn each_change_by_command_applies_to_the_running_daemon() {
    let host = Host::start();
    let pc = Pc::paired(&host, "restricted");
    pc.start_daemon(&host);
    let touch = |name: &str| pc.call(&host, "desktop_terminal", json!({"command": format!("touch {name}")}));
    assert_eq!(pc.wait_for_desktop(&host), [""; 0]);
    assert_eq!(touch("restricted")["ok"], false);

    let changed = pc.run(&["hosts", "access", "full-access", "--yes", "--json"]).success().json();
    assert_eq!(changed["restart_required"], false);
    assert_eq!(touch("full")["ok"], true);

    pc.run(&["hosts", "access", "standard"]).success();
    assert_eq!(touch("standard")["ok"], false);
    wait_until("a shorter list", || !offers(&pc, &host, "desktop_terminal"));
    pc.result(&host, "desktop_write_file", json!({"path": "written", "content": ""}));

    pc.run(&["hosts", "capability", "files", "disabled"]).success();
    pc.refusal(&host, "desktop_read_file", json!({"path": "written"}));
    assert_eq!(["restricted", "full", "standard"].map(|name| pc.exists(name)), [false, true, false]);
}

#[test]
#[cfg(unix)] // It needs bash.
fn taking_access_away_kills_the_command_that_is_running() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    pc.start_daemon(&host);
    let call = pc.begin_call(&host, "desktop_terminal", json!({"command": "echo $$ > pid; exec sleep 300"}));
    let sleeper = pc.wait_for_line("pid").parse().unwrap();

    pc.run(&["hosts", "access", "restricted"]).success();

    assert_eq!(call.join().unwrap()["ok"], false);
    wait_until("the command's end", || !is_running(sleeper));
}

#[test]
#[cfg(unix)] // It needs bash.
fn an_edit_by_hand_applies_and_a_damaged_policy_locks_the_host() {
    let host = Host::start();
    let pc = Pc::paired(&host, "standard");
    pc.start_daemon(&host);
    let widened = json!({"hosts": {host.url(): "full_access"}}).to_string();

    pc.write(pc.state(POLICY), &widened);
    wait_until("a longer list", || offers(&pc, &host, "desktop_terminal"));

    pc.write(pc.state(POLICY), &widened[1..]);
    wait_until("an empty list", || pc.wait_for_desktop(&host).is_empty());
    pc.refusal(&host, "desktop_terminal", json!({"command": "true"}));
    pc.run(&["hosts"]).success().prints("Restricted").says(POLICY);
    pc.run(&["status"]).success().prints("Restricted").says(POLICY);
    pc.run(&["hosts", "access", "standard"]).exits(1).says(POLICY);
    assert_eq!(pc.read(pc.state(POLICY)), widened[1..]);
}

#[test]
#[cfg(unix)] // It needs bash.
fn deleting_the_policy_locks_the_host() {
    let host = Host::start();
    for trusting in [false, true] {
        let pc = Pc::paired(&host, "ask-every-time");
        let token = pc.token(&host);
        let flags = if trusting { &["--allow-tools", "--token", &token][..] } else { &[] };
        pc.run(&[&["daemon", "start"], flags].concat()).success();
        wait_until("the tools", || offers(&pc, &host, "desktop_terminal"));

        fs::remove_file(pc.state(POLICY)).unwrap();

        wait_until("an empty list", || pc.wait_for_desktop(&host).is_empty());
        pc.refusal(&host, "desktop_terminal", json!({"command": "true"}));
        pc.run(&["hosts"]).success().prints("Restricted");
    }
}

#[test]
fn a_save_that_first_moves_the_old_file_away_disturbs_nothing() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    let daemon = pc.start_daemon(&host);
    let (sessions, narrowed) =
        (pc.state("remote-sessions.json"), json!({"hosts": {host.url(): "structured"}}));

    for (content, path) in [(pc.read(&sessions), sessions), (narrowed.to_string(), pc.state(POLICY))] {
        fs::rename(&path, path.with_added_extension("old")).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(10));
        pc.write(&path, content);
    }

    wait_until("the new policy", || {
        pc.run(&["daemon", "status", "--json"]).success().json()["access_mode"] == "structured"
    });
    assert!(is_running(daemon));
}

#[test]
fn forgetting_the_host_ends_its_daemon() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    let daemon = pc.start_daemon(&host);

    pc.run(&["hosts", "forget", host.url(), "--yes"]).success();

    wait_until("the daemon's end", || !is_running(daemon));
    pc.run(&["daemon", "status"]).exits(1).prints("is not paired");
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn no_file_tool_reaches_the_token_or_the_policy() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    pc.start_daemon(&host);
    let token = pc.token(&host);
    std::os::unix::fs::symlink(pc.state("remote-sessions.json"), pc.project.join("link")).unwrap();

    for path in ["~/.hermes/remote-sessions.json", "../home/.hermes/./daemon.log", "link"] {
        pc.refusal(&host, "desktop_read_file", json!({ "path": path }));
    }
    pc.refusal(&host, "desktop_write_file", json!({"path": pc.state(POLICY), "content": "{}"}));
    let found = pc.result(&host, "desktop_search_files", json!({"pattern": &token[..8], "cwd": "~/.hermes"}));
    assert_eq!(found["matches"], json!([]));
    pc.result(&host, "desktop_copy_directory", json!({"source": "~", "dest": "copy"}));
    assert!(!pc.exists("copy/.hermes/remote-sessions.json"));
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_host_that_never_had_a_policy_is_trusted_only_by_consent_or_by_flag() {
    let host = Host::start();
    let first = Pc::paired(&host, "standard");
    let token = first.token(&host);
    let runs_commands = |consent: Option<bool>, flags: &[&str]| {
        let mut pc = Pc::new();
        pc.write(pc.state("desktop-device-id"), first.device());
        if let Some(consent) = consent {
            let sessions = json!({"sessions": {host.url(): {"token": token, "tools_consented": consent}}});
            pc.write(pc.state("remote-sessions.json"), sessions.to_string());
        }
        pc.set("HERMES_RELAY_TOKEN", &token).set("HERMES_RELAY_URL", host.url());
        pc.run(&[&["daemon", "start"], flags].concat()).success();
        pc.wait_for_desktop(&host);
        let ran = pc.call(&host, "desktop_terminal", json!({"command": "true"}))["ok"] == true;
        pc.run(&["daemon", "stop"]).success();
        pc.wait_for_no_desktop(&host);
        ran
    };

    assert!(runs_commands(Some(true), &[]) && runs_commands(None, &["--allow-tools"]));
    assert!(!runs_commands(Some(false), &[]) && !runs_commands(None, &[]));
}
