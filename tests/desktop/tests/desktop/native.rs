//! The real pointer and keyboard, on real windows.

use serde_json::{Value, json};

use crate::pc::Pc;
use crate::screen::{Screen, colour};

const WHITE: [u8; 3] = [255; 3];
const PAINTED_OVER: [u8; 3] = [32; 3];
const NOTHING: [&str; 0] = [];

fn click(place: [i32; 2]) -> Value {
    json!({ "action": "click", "coordinate": place })
}

fn typing(text: &str) -> Value {
    json!({ "action": "type", "text": text })
}

fn controlling(screen: &Screen) -> Pc {
    let pc = Pc::serving(screen.variables.clone());
    pc.grant(json!({ "mode": "control" }));
    pc
}

#[test]
#[ignore = "needs Xvfb, or Wine"]
fn a_grant_lets_the_agent_see_click_and_type_until_it_is_cancelled() {
    const TEXT: &str = "Hello, Wörld! Ж€ $(x) {a}";
    let screen = Screen::new();
    let (notes, other) = (screen.open("Notes", [20, 20]), screen.open("Other", [300, 20]));
    let pc = Pc::serving(screen.variables.clone());
    assert_eq!(pc.refused("screenshot", json!({})), "grant_required");
    assert_eq!(pc.refused("action", click([50, 50])), "grant_required");

    pc.grant(json!({ "mode": "control", "reason": "write a note" }));
    assert_eq!(pc.run(&["computer-use"])["activity"], "controlling");
    let shot = pc.done("screenshot", json!({}));
    assert_eq!(colour(&shot, [120, 150]), WHITE);
    assert_ne!(colour(&shot, [260, 150]), WHITE);
    assert_eq!(pc.done("action", click([120, 150]))["target_pid"], notes.pid());
    assert_eq!(notes.next(), json!({ "button": "left", "at": [120, 150] }));
    pc.done("action", typing(TEXT));
    assert_eq!(notes.text_after(TEXT.chars().count()), TEXT);

    pc.run(&["computer-use", "cancel"]);
    assert_eq!(pc.run(&["computer-use"])["activity"], "idle");
    assert_eq!(pc.refused("screenshot", json!({})), "grant_required");
    assert_eq!(pc.refused("action", click([120, 150])), "grant_required");
    assert_eq!(pc.refused("action", typing("late")), "grant_required");

    pc.grant(json!({ "mode": "assist" }));
    pc.done("action", json!({ "action": "key", "keys": "Backspace" }));
    assert_eq!(notes.text_after(1), TEXT.trim_end_matches('}'));
    assert_eq!(other.close(), NOTHING);
    let log = pc.audit();
    assert!(log.contains(r#""action":"type""#) && log.contains(r#""error":"grant_required""#), "{log}");
    assert!(!["Hello", "Notes", "iVBOR"].iter().any(|secret| log.contains(secret)), "{log}");
    assert_eq!(pc.run(&["audit", "screenshots"])["count"], 1);
}

#[test]
#[ignore = "needs Xvfb, or Wine"]
fn a_password_manager_is_painted_over_and_gets_no_input_even_under_full_access() {
    let screen = Screen::new();
    let (notes, vault) = (screen.open("Notes", [20, 20]), screen.open("Home.kdbx - KeePassXC", [300, 20]));
    let pc = controlling(&screen);

    for access in ["ask-every-time", "full-access"] {
        pc.run(&["hosts", "access", access, "--yes"]);
        let shot = pc.done("screenshot", json!({ "redact_sensitive": false }));
        assert_eq!([[120, 150], [400, 150]].map(|place| colour(&shot, place)), [WHITE, PAINTED_OVER]);
        assert_eq!(shot["redaction"]["applied"], true);
        // While it is in front, it could have seized the pointer.
        for action in
            [click([400, 150]), typing("a"), json!({ "action": "key", "key": "ctrl+c" }), click([120, 150])]
        {
            let result = pc.call("action", action);
            assert_eq!(
                [&result["code"], &result["reason"]],
                ["sensitive_target_blocked", "sensitive_target"]
            );
        }
    }

    let front = screen.open("In front", [250, 100]);
    assert_eq!(pc.refused("action", click([480, 50])), "sensitive_target_blocked");
    let shot = pc.done("screenshot", json!({}));
    assert_eq!([[400, 200], [480, 50]].map(|place| colour(&shot, place)), [WHITE, PAINTED_OVER]);
    pc.done("action", click([400, 200]));
    assert_eq!(front.next()["at"], json!([400, 200]));
    assert_eq!([vault.close(), notes.close()], [NOTHING; 2]);
}

#[test]
#[ignore = "needs Xvfb, or Wine"]
fn typing_stops_when_the_window_turns_sensitive() {
    let screen = Screen::new();
    let page = screen.open("Shop", [20, 20]);
    let pc = controlling(&screen);

    pc.done("action", typing("me\n"));
    assert_eq!(page.text_after(3), "me");

    assert_eq!(pc.refused("action", typing("hunter2")), "sensitive_target_blocked");
    assert_eq!(page.close(), NOTHING);
}

#[test]
#[ignore = "needs Xvfb, or Wine"]
fn scope_mode_and_the_block_list_hold_for_the_real_pointer_and_keyboard() {
    let screen = Screen::new();
    let window = screen.open("Payroll", [20, 20]);
    let pc = Pc::serving(screen.variables.clone());

    pc.grant(json!({ "mode": "observe" }));
    assert_eq!(pc.refused("action", click([50, 50])), "grant_required");
    for scope in [json!({ "app": "paint" }), json!({ "display": "7" }), json!({ "folder": "/" })] {
        pc.grant(json!({ "mode": "control", "scope": scope }));
        assert_eq!(pc.refused("action", click([50, 50])), "grant_target_mismatch");
        assert_eq!(pc.refused("action", typing("a")), "grant_target_mismatch");
    }
    assert_eq!(colour(&pc.done("screenshot", json!({})), [120, 150]), PAINTED_OVER);

    pc.grant(json!({ "mode": "control", "scope": { "app": "TEST-window", "display": "primary" } }));
    let result =
        pc.done("action", json!({ "action": "right_click", "x": 60.4, "y": 70, "return_screenshot": true }));
    assert_eq!(window.next(), json!({ "button": "right", "at": [60, 70] }));
    let after = &result["after_screenshot"];
    assert_eq!([[120, 150], [400, 150]].map(|place| colour(after, place)), [WHITE, PAINTED_OVER]);
    pc.done("action", json!({ "action": "scroll", "delta_y": -120 }));
    assert_eq!(window.next(), json!({ "button": "down", "at": [60, 70] }));
    assert_eq!(pc.refused("action", click([-5, 50])), "coordinate_out_of_bounds");
    assert_eq!(pc.call("action", click([400, 300]))["ok"], false);

    // In one step: a file caught half written is a damaged one, which ends the grant.
    let list = "\u{feff}{\"blocklist\": [\"payROLL\"]}\r\n";
    hermes_relay_os::fs::write(&pc.state("desktop-control.json"), list.as_bytes()).unwrap();
    pc.run(&["computer-use", "engine", "legacy"]);
    assert_eq!(pc.refused("action", typing("a")), "sensitive_target_blocked");
    assert_eq!(window.close(), NOTHING);
}

#[cfg(unix)]
#[test]
#[ignore = "needs Xvfb"]
fn a_screen_too_large_for_a_reply_is_scaled_and_the_scale_leads_back_to_the_place() {
    use x11rb::connection::Connection;
    use x11rb::protocol::xproto::{ConnectionExt, CreateGCAux, ImageFormat};

    let screen = Screen::new();
    let window = screen.open("Notes", [1000, 500]);
    let (server, _) = x11rb::connect(Some(&screen.variables[0].1)).unwrap();
    let (root, brush) = (server.setup().roots[0].root, server.generate_id().unwrap());
    let mut noise = vec![0; 1280 * 800 * 4];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    server.create_gc(brush, root, &CreateGCAux::new()).unwrap();
    server
        .put_image(ImageFormat::Z_PIXMAP, root, brush, 1280, 800, 0, 0, 0, 24, &noise)
        .unwrap()
        .check()
        .unwrap();
    let pc = controlling(&screen);

    let shot = pc.done("screenshot", json!({ "display": "all" }));

    assert!(shot["display"]["scale"].as_f64().unwrap() < 0.95 && shot["note"].is_string());
    assert_eq!([[1004, 504], [1195, 695]].map(|place| colour(&shot, place)), [WHITE; 2]);
    assert_ne!(colour(&shot, [995, 495]), WHITE);
    pc.done("action", click([1004, 504]));
    assert_eq!(window.next()["at"], json!([1004, 504]));
}
