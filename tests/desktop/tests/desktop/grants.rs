//! Enabling, sessions and grants. A `wait` stands for input, as it needs the same grant and no desktop.

use std::fs;

use serde_json::{Value, json};

use crate::pc::{Pc, wait_for};

fn may_act(pc: &Pc) -> bool {
    let result = pc.call("action", json!({ "action": "wait", "duration_ms": 0 }));
    assert!(result["ok"] == true || result["code"] == "grant_required", "{result}");
    result["ok"] == true
}

#[track_caller]
fn wait_until_offered(pc: &Pc, offered: bool) {
    wait_for("the advertisement", || {
        let status = pc.relay.desktops().pop()?;
        let names = status["advertised_tools"].as_array()?.iter().filter_map(Value::as_str);
        let count = names.filter(|name| name.starts_with("desktop_computer_")).count();
        ((count, status["computer_use"].is_object()) == (if offered { 5 } else { 0 }, offered)).then_some(())
    });
}

#[test]
fn it_is_off_until_enabled_and_a_running_daemon_follows() {
    let mut pc = Pc::new(Vec::new());
    pc.start_daemon(&[]);
    assert!(pc.call("status", json!({}))["error"].as_str().unwrap().starts_with("unknown tool"));
    assert_eq!(pc.attempt(&["computer-use", "enable"]).status.code(), Some(1));
    wait_until_offered(&pc, false);

    assert_eq!(pc.run(&["computer-use", "enable", "--yes"])["restart_required"], false);
    wait_until_offered(&pc, true);
    assert_eq!(pc.done("status", json!({}))["permissions"]["input"], "not_granted");
    pc.grant(json!({ "mode": "control" }));

    pc.run(&["computer-use", "disable"]);
    wait_until_offered(&pc, false);
    pc.run(&["computer-use", "enable", "--yes"]);
    assert!(!may_act(&pc));
}

#[test]
fn the_flag_beats_full_access_which_needs_no_grant() {
    let mut pc = Pc::new(vec![("HERMES_RELAY_COMPUTER_USE", "Yes".into())]);
    pc.start_daemon(&[]);
    wait_until_offered(&pc, true);
    pc.run(&["hosts", "access", "full-access", "--yes"]);
    assert!(may_act(&pc));
    assert_eq!(pc.done("grant_request", json!({ "mode": "control" }))["full_access"], true);
    assert_eq!(pc.run(&["computer-use"])["activity"], "controlling");

    pc.start_daemon(&["--no-computer-use"]);
    wait_until_offered(&pc, false);
}

#[test]
fn a_block_list_that_cannot_be_read_turns_it_off() {
    let pc = Pc::serving(Vec::new());

    fs::write(pc.state("desktop-control.json"), r#"{"blocklist": "payroll"}"#).unwrap();

    wait_until_offered(&pc, false);
    assert!(String::from_utf8_lossy(&pc.attempt(&["computer-use"]).stderr).contains("blocklist"));
    wait_for("the reason", || {
        fs::read_to_string(pc.state("daemon.log")).ok().filter(|log| log.contains("blocklist"))
    });
}

#[test]
fn the_user_sees_the_terms_and_a_no_is_a_result() {
    let pc = Pc::serving(Vec::new());
    let terms = json!({ "mode": "assist", "scope": { "app": "Notes" }, "duration_seconds": 99999, "reason": "to help" });
    let call = pc.send("grant_request", terms, |_| {});

    let request = pc.request();
    let preview = request["scope"]["preview"].as_str().unwrap();
    assert!(
        ["assist", "app \"Notes\"", "3600 s", "first"].iter().all(|term| preview.contains(term)),
        "{preview}"
    );
    assert_eq!(
        json!([request["mode"], request["duration_seconds"], request["scope"]["app"]]),
        json!(["assist", 3600, "Notes"])
    );
    pc.run(&["grants", "reject", request["id"].as_str().unwrap(), "--reason", "not now"]);

    let result = pc.reply(&call);
    assert_eq!(
        [&result["code"], &result["message"], &result["requested_mode"]],
        ["rejected", "not now", "assist"]
    );
    assert!(!may_act(&pc));
}

#[test]
fn a_grant_belongs_to_one_session_and_ends_with_it() {
    let pc = Pc::serving(Vec::new());
    let end = |device: &str| {
        pc.say(
            "desktop.control_session_end",
            json!({ "version": 1, "id": "first", "target_device_id": device }),
        )
    };
    pc.grant(json!({ "mode": "control" }));

    for other in [Some("second"), None] {
        pc.session.set(other);
        assert!(!may_act(&pc));
        assert_eq!(pc.done("cancel", json!({}))["cancelled"], false);
    }
    pc.session.set(Some("first"));
    end("another computer");
    assert!(may_act(&pc));
    end(&pc.device());
    assert!(!may_act(&pc));
}

#[test]
fn a_binding_that_does_not_fit_is_refused() {
    let pc = Pc::serving(Vec::new());
    pc.grant(json!({ "mode": "control" }));
    let faults = [
        ("version", json!(2)),
        ("request_id", json!("another")),
        ("target_device_id", json!("another")),
        ("run_id", json!("another")),
        ("id", json!("a\nb")),
        ("id", json!("x".repeat(257))),
        ("requester_device_id", Value::Null),
    ];

    for (field, value) in faults {
        let call = pc.send("status", json!({}), |binding| binding[field] = value);
        assert_eq!(pc.reply(&call)["error"], "invalid server control_session binding", "{field}");
    }
    assert!(may_act(&pc));
}

#[test]
fn a_script_can_read_the_grant_and_cancel_it_by_file() {
    let pc = Pc::serving(Vec::new());
    let published = || serde_json::from_slice::<Value>(&fs::read(pc.state("daemon-status.json")).ok()?).ok();
    pc.grant(json!({ "mode": "control" }));
    wait_for("the grant", || published().filter(|status| status["computer_grant"]["mode"] == "control"));

    fs::write(pc.state("grant-bridge/cancel-active.json"), r#"{"reason": "script"}"#).unwrap();

    wait_for("its end", || published().filter(|status| status["computer_grant"]["active"] == false));
    assert!(!may_act(&pc));
}

#[test]
fn arguments_that_make_no_sense_are_refused_before_anything_is_asked() {
    let pc = Pc::serving(Vec::new());
    let actions = [
        json!({}),
        json!({ "action": "drag" }),
        json!({ "action": "click", "x": 1 }),
        json!({ "action": "click", "coordinate": [1, "2"] }),
        json!({ "action": "key", "keys": "alt+f4" }),
        json!({ "action": "type", "text": "" }),
        json!({ "action": "type", "text": "\u{1b}" }),
        json!({ "action": "type", "text": "é".repeat(501) }),
        json!({ "action": "scroll", "delta_y": 0 }),
        json!({ "action": "scroll", "scroll": { "dx": -5001 } }),
        json!({ "action": "wait", "duration_ms": 10_001 }),
        json!({ "action": "press_key", "key": "f13" }),
        json!({ "action": "scroll_element", "direction": "up", "amount": 21 }),
    ];
    let grants =
        [json!({ "mode": "root" }), json!({ "mode": "control", "scope": { "application": "Notes" } })];

    for (tool, args) in
        actions.map(|args| ("action", args)).into_iter().chain(grants.map(|args| ("grant_request", args)))
    {
        assert_eq!(pc.refused(tool, args.clone()), "invalid_request", "{args}");
    }
    assert_eq!(pc.refused("screenshot", json!({ "region": {} })), "not_implemented");
    assert_eq!(pc.refused("screenshot", json!({ "save_to": "a.png" })), "grant_required");
}
