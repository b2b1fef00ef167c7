//! The CUA driver, as a stand-in that behaves, hangs, crashes or lies.

use std::fs;

use serde_json::{Value, json};

use crate::pc::{Pc, wait_for};
use crate::stand_in::StandIn;

fn controlling() -> (Pc, StandIn) {
    let pc = Pc::serving(vec![("CUA_DRIVER_PERMISSION_MODE", "unrestricted".into())]);
    let driver = StandIn::install(pc.home(), json!({}));
    pc.grant(json!({ "mode": "control", "scope": { "app": "notes" } }));
    (pc, driver)
}

fn window(id: u64) -> Value {
    json!({ "pid": 40, "window_id": id, "include_screenshot": false })
}

fn token(pc: &Pc) -> Value {
    pc.done("screenshot", window(1))["elements"][1]["snapshot_token"].take()
}

fn click(token: &Value) -> Value {
    json!({ "action": "click_element", "pid": 40, "window_id": 1, "snapshot_token": token })
}

#[test]
fn an_element_is_acted_on_in_the_background_and_its_token_works_once() {
    let (pc, driver) = controlling();
    let token = token(&pc);
    let set =
        json!({ "action": "set_value", "value": "milk", "pid": 40, "window_id": 1, "snapshot_token": token });

    let result = pc.done("action", set.clone());
    assert_eq!(result["verification_snapshot"]["elements"][1]["value"], "milk");
    assert!(!result.to_string().contains("element_token"), "{result}");
    assert_eq!(driver.steps("set_value")[0]["arguments"]["element_token"], "s00000001:1");
    assert_eq!(pc.refused("action", set), "invalid_or_stale_snapshot");

    pc.done("action", click(&result["verification_snapshot"]["elements"][0]["snapshot_token"]));
    assert_eq!(driver.steps("click")[0]["arguments"]["delivery_mode"], "background");
    assert_eq!(pc.refused("action", click(&json!("s00000002:0"))), "invalid_or_stale_snapshot");
    assert_eq!(
        pc.refused("action", json!({ "action": "click", "x": 1, "y": 1 })),
        "cua_structured_action_required"
    );
    let environment = &driver.heard()[0]["environment"];
    assert_eq!(environment["CUA_DRIVER_RS_TELEMETRY_ENABLED"], "0");
    assert!(environment["CUA_DRIVER_PERMISSION_MODE"].is_null());
    let log = pc.audit();
    assert!(log.contains(r#""dispatch":"background""#), "{log}");
    assert!(
        !["milk", "on the screen", "Shopping", "hermes-snapshot"].iter().any(|secret| log.contains(secret)),
        "{log}"
    );
}

#[test]
fn only_listed_harmless_windows_in_scope_are_read() {
    let (pc, driver) = controlling();

    let codes = [2, 3, 4, 5].map(|id| pc.refused("screenshot", window(id)));
    assert_eq!(
        codes,
        ["sensitive_target_blocked", "sensitive_target_blocked", "grant_target_mismatch", "target_not_found"]
    );
    let listed = pc.call("screenshot", json!({ "pid": 40 }))["windows"].take();
    assert_eq!(listed, json!([{ "window_id": 1, "app": "Notes", "title": "Shopping list" }]));
    assert_eq!(pc.refused("screenshot", json!({ "window_id": 1 })), "invalid_target");
    pc.session.set(None);
    pc.grant(json!({ "mode": "observe" }));
    assert_eq!(pc.refused("screenshot", window(1)), "authenticated_control_session_required");
    assert!(driver.steps("get_window_state").is_empty());
}

#[test]
fn each_session_has_its_own_driver_which_ends_with_its_grant() {
    let (pc, driver) = controlling();
    let first = token(&pc);
    pc.run(&["computer-use", "cursor", "on"]);
    pc.session.set(Some("second"));
    pc.grant(json!({ "mode": "control" }));

    assert_eq!(pc.refused("action", click(&first)), "invalid_or_stale_snapshot");
    driver.wait_until_running(2);
    let cursors = driver.steps("set_agent_cursor_enabled");
    assert_eq!([0, 1].map(|at| cursors[at]["arguments"]["enabled"] == true), [false, true]);
    assert_ne!(cursors[0]["arguments"]["session"], cursors[1]["arguments"]["session"]);
    assert_eq!(pc.run(&["computer-use"])["computer_control_engine"]["active_sessions"], 2);

    assert_eq!(pc.done("cancel", json!({}))["cancelled"], true);
    driver.wait_until_running(1);
    driver.follow(json!({ "at": { "end_session": "hang" } }));
    pc.run(&["daemon", "stop", "--emergency"]);
    driver.wait_until_running(0);
}

#[test]
fn a_session_keeps_the_backend_that_it_began_with() {
    let pc = Pc::serving(Vec::new());
    pc.grant(json!({ "mode": "control" }));
    let wait = json!({ "action": "wait", "duration_ms": 0 });
    assert_eq!(pc.done("action", wait.clone())["phase"], "pre_session_safe_fallback");

    let _driver = StandIn::install(pc.home(), json!({}));
    assert_eq!(pc.done("status", json!({}))["computer_control_engine"]["effective"], "cua");
    assert_eq!(pc.refused("screenshot", window(1)), "cua_unavailable");

    pc.run(&["computer-use", "engine", "legacy"]);
    pc.session.set(Some("second"));
    pc.grant(json!({ "mode": "control" }));
    assert_eq!(pc.done("action", wait)["phase"], "explicit_compatibility");
}

#[test]
fn a_driver_that_crashes_hangs_or_floods_is_replaced_and_its_tokens_die_with_it() {
    let (pc, driver) = controlling();

    for (fault, says) in [("crash", "crashed"), ("flood", "too long"), ("hang", "did not answer")] {
        let (used, spare) = (token(&pc), token(&pc));
        driver.follow(json!({ "at": { "click": fault } }));
        let result = pc.call("action", click(&used));
        assert!(result["error"].as_str().is_some_and(|error| error.contains(says)), "{fault}: {result}");
        driver.wait_until_running(0);

        driver.follow(json!({}));
        assert_eq!(pc.refused("action", click(&spare)), "invalid_or_stale_snapshot");
        assert_eq!(
            pc.refused("action", json!({ "action": "type", "text": "a" })),
            "cua_structured_action_required"
        );
    }
    assert_eq!(driver.steps("click").len(), 3);
}

#[test]
fn a_cancel_ends_a_driver_in_the_middle_of_an_action() {
    let (pc, driver) = controlling();
    let token = token(&pc);
    driver.follow(json!({ "at": { "click": "hang" } }));
    let call = pc.send("action", click(&token), |_| {});
    wait_for("the click", || driver.steps("click").pop());

    pc.run(&["computer-use", "cancel"]);

    assert!(pc.reply(&call)["error"].is_string());
    driver.wait_until_running(0);
}

#[test]
fn what_a_running_driver_says_is_not_taken_on_trust() {
    let (pc, driver) = controlling();
    let lie = |step: &str, lie: Value| driver.follow(json!({ "lies": { step: lie } }));

    lie("initialize", json!({ "serverInfo": { "version": "9.9.9" } }));
    assert!(pc.call("screenshot", window(1))["error"].as_str().unwrap().contains("not the version"));
    lie("list_windows", json!({ "windows": "many" }));
    assert_eq!(pc.refused("screenshot", window(1)), "invalid_backend_response");
    lie("list_windows", json!({ "windows": [{ "window_id": 1, "pid": 41, "app_name": "Notes" }] }));
    assert_eq!(pc.refused("screenshot", window(1)), "target_not_found");
    for state in [json!({ "snapshot_id": null }), json!({ "window_id": 2 }), json!({ "elements": 7 })] {
        lie("get_window_state", state);
        assert_eq!(pc.refused("screenshot", window(1)), "invalid_backend_response");
    }
    driver.follow(json!({ "picture": "bm90IGEgcGljdHVyZQ==" }));
    assert_eq!(pc.refused("screenshot", json!({ "pid": 40, "window_id": 1 })), "invalid_backend_response");
    driver.follow(json!({ "at": { "get_window_state": "refuse" } }));
    assert_eq!(pc.call("screenshot", window(1))["error"], "CUA Driver get_window_state rejected the action");
}

#[test]
fn a_snapshot_that_is_too_large_is_cut_to_fit() {
    let (pc, driver) = controlling();
    let elements: Vec<_> = (0..1001).map(|index| json!({ "element_token": format!("e{index}") })).collect();
    driver.follow(json!({ "side": 900, "lies": { "get_window_state": { "elements": elements } } }));

    let snapshot = pc.done("screenshot", json!({ "pid": 40, "window_id": 1 }));

    assert_eq!(
        json!([snapshot["elements"].as_array().unwrap().len(), snapshot["truncated"]]),
        json!([1000, true])
    );
    assert!(
        snapshot["screenshot_width"].as_u64().unwrap() < 900
            && snapshot["screenshot_scale"].as_f64().unwrap() < 1.0
    );
}

#[test]
fn a_driver_is_ready_only_if_it_passes_every_check() {
    let pc = Pc::new(Vec::new());
    let state = || pc.run(&["computer-use"])["computer_control_engine"]["state"].take();
    assert_eq!(state(), "not_installed");
    let driver = StandIn::install(pc.home(), json!({}));
    assert_eq!(state(), "ready");
    let manifest = |lie: Value| (json!({ "lies": { "manifest": lie } }), "incompatible");
    let faults = [
        (json!({ "version": "0.19.9" }), "incompatible"),
        (json!({ "lacks": "set_value" }), "incompatible"),
        manifest(json!({ "schema_version": 1 })),
        manifest(json!({ "binary_version": "0.22.0" })),
        manifest(json!({ "binary_path": "/bin/sh" })),
        manifest(json!({ "subcommands": [] })),
        manifest(json!({ "mcp_invocation": { "args": [] } })),
        manifest(json!({ "mcp_invocation": { "args": ["mcp", "--permission-mode=unrestricted"] } })),
        (json!({ "at": { "--version": "crash" } }), "error"),
        (json!({ "at": { "manifest": "flood" } }), "error"),
        (json!({ "at": { "list-tools": "hang" } }), "error"),
    ];

    for (script, expected) in faults {
        driver.follow(script.clone());
        assert_eq!(state(), expected, "{script}");
    }
    driver.follow(json!({ "version": "0.19.9" }));
    assert_eq!(pc.attempt(&["computer-use", "engine", "cua"]).status.code(), Some(1));
    assert_eq!(pc.attempt(&["computer-use", "cursor", "on"]).status.code(), Some(1));
    assert!(driver.steps("health_report").is_empty());
}

#[test]
fn a_driver_outside_the_releases_is_reported_and_never_run() {
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let stray = StandIn::at(scratch.path(), json!({}));
    let pc = Pc::new(vec![("PATH", scratch.path().display().to_string())]);
    fs::create_dir_all(pc.home().join(".cua-driver/packages/releases")).unwrap();
    std::os::unix::fs::symlink(scratch.path(), pc.home().join(".cua-driver/packages/current")).unwrap();

    let status = pc.run(&["computer-use", "cua", "check-update"]);

    assert_eq!([&status["compatible"], &status["stale_path_shim"]], [false, true]);
    assert!(stray.heard().is_empty());
}

#[test]
fn health_and_updates_are_reported_and_change_nothing() {
    let pc = Pc::new(Vec::new());
    let cua = |verb: &str| pc.run(&["computer-use", "cua", verb]);
    assert_eq!(cua("health")["state"], "error");
    let driver = StandIn::install(pc.home(), json!({ "latest": "0.100.0" }));

    assert_eq!(cua("health")["state"], "healthy");
    assert_eq!(cua("check-update")["update"]["update_available"], true);
    driver.follow(json!({ "latest": "0.21.0", "lies": { "health_report": { "overall": "failed" } } }));
    assert_eq!(cua("health")["state"], "degraded");
    assert_eq!(cua("check-update")["update"]["update_available"], false);
    for (arguments, says) in [(&["install"][..], "--yes"), (&["update", "--yes"], "Windows only")] {
        let refused = pc.attempt(&[&["computer-use", "cua"], arguments].concat());
        assert!(refused.status.code() == Some(1) && String::from_utf8_lossy(&refused.stderr).contains(says));
    }
}
