//! `demo`, which brings its own relay.

use std::fs;

use crate::harness::{Pc, Signal, wait_until};

const PROMPT: &str = "[y]es once";

fn assert_no_trace(pc: &Pc) {
    wait_until("every process to end", || pc.processes().is_empty());
    for folder in [&pc.home, &pc.project, &pc.home.with_file_name("tmp")] {
        assert_eq!(fs::read_dir(folder).unwrap().count(), 0, "{}", folder.display());
    }
}

#[test]
fn unattended_it_fixes_the_test_and_touches_nothing_of_the_users() {
    let mut pc = Pc::new();
    let policy = pc.home.join("policy.json");
    pc.set("HERMES_RELAY_HOST_ACCESS_POLICY_PATH", policy).set("HERMES_RELAY_URL", "ws://127.0.0.1:1");

    let demo = pc.run(&["demo", "--yes"]).success().says("the agent is scripted").prints("1 test passed");

    for tool in ["desktop_search_files", "desktop_patch", "desktop_terminal"] {
        assert!(demo.stdout.lines().any(|line| line.contains(tool) && line.contains("● ok")), "{demo:?}");
    }
    assert_no_trace(&pc);
}

#[test]
fn at_a_terminal_each_step_waits_for_the_user() {
    let pc = Pc::new();
    let mut demo = pc.terminal(&["demo"]);
    demo.expect(PROMPT).send("y\r").expect("+    echo \"Hello, $1!\"").expect(PROMPT).send("y\r");
    demo.expect("sh test.sh").expect(PROMPT).send("\r").expect("I'll stop here").expect("✗ error").exits(0);
    assert_no_trace(&pc);
}

#[test]
fn ctrl_c_leaves_nothing_behind() {
    let pc = Pc::new();
    pc.terminal(&["demo"]).expect(PROMPT).send("\x03").exits(130);
    assert_no_trace(&pc);
}

#[test]
fn an_interrupt_that_is_passed_on_to_the_child_still_exits_130() {
    let pc = Pc::new();
    let mut demo = pc.terminal(&["demo"]);
    demo.expect(PROMPT).signal(Signal::INT);
    demo.exits(130);
    assert_no_trace(&pc);
}

#[test]
fn unattended_it_exits_1_if_a_step_fails() {
    let mut pc = Pc::new();
    pc.set("PATH", "/nonexistent").run(&["demo", "--yes"]).exits(1).says("I'll stop here");
    assert_no_trace(&pc);
}
