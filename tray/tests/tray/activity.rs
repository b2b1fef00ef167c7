use std::fs;

use egui::Key;
use hermes_relay_core::access::Preset;
use hermes_relay_core::audit::{Entry, Outcome};
use hermes_relay_tray::Pane;
use serde_json::json;

use crate::pc::Pc;
use crate::screen::Screen;

#[cfg(unix)]
#[test]
fn a_call_shows_while_it_runs_and_then_with_its_outcome() {
    let pc = Pc::connected(Preset::FullAccess);
    let mut screen = Screen::open(&pc);
    screen.see("The agent has").press("Activity");

    let command =
        "until [ -e go ]; do sleep 0.1; done; echo 构建完成; echo 'warning: 2 tests failed' >&2; exit 3";
    let call = pc.call("desktop_terminal", json!({ "command": command, "timeout": 600 }));
    screen.see("Running").see("until [ -e go ]").picture("activity-running");
    fs::write(pc.home.join("go"), "").unwrap();
    call.join().unwrap();
    pc.call("desktop_read_file", json!({ "path": "site/missing.txt" })).join().unwrap();
    screen.lose("Running").see("Exit 3").see("Failed").picture("activity");

    screen
        .press("Show: Issues")
        .see("missing.txt")
        .lose("Exit 3")
        .press("Read file")
        .picture("event-failed")
        .key(Key::Escape);
    screen.press("Show: Commands").lose("missing.txt").press("Terminal command");
    screen
        .see("Allowed without asking")
        .see("Exit status: 3")
        .see("构建完成\n")
        .see("Request id")
        .picture("event");
    assert!(!screen.words().contains("\"command\""));
    screen.press("Request").see("\"command\"").key(Key::End).picture("event-open");
}

#[test]
fn a_change_to_a_file_is_undone_from_its_event() {
    let pc = Pc::connected(Preset::Standard);
    let (mut screen, file) = (Screen::open(&pc), pc.home.join("site/index.html"));
    fs::write(&file, "<h1>Before</h1>\n").unwrap();
    pc.call("desktop_read_file", json!({ "path": file })).join().unwrap();
    pc.call("desktop_write_file", json!({ "path": file, "content": "<h1>After</h1>\n" })).join().unwrap();

    screen
        .see("The agent has")
        .see("Write file")
        .picture("overview")
        .press("Write file")
        .see("Changed 1 path")
        .picture("event-file");
    screen.press("Undo…").see("+<h1>Before</h1>").picture("undo");
    assert_eq!(fs::read_to_string(&file).unwrap(), "<h1>After</h1>\n");
    screen.press("Undo this change").see("Reverted 1 path").press("Back").see("Undone");
    assert_eq!(fs::read_to_string(&file).unwrap(), "<h1>Before</h1>\n");
}

#[test]
fn a_screenshot_opens_in_the_viewer_until_activity_is_cleared() {
    let (pc, id) = (Pc::paired(Preset::Standard), "ab".repeat(16));
    fs::create_dir(pc.home.join(".hermes/activity-evidence")).unwrap();
    let file = pc.home.join(format!(".hermes/activity-evidence/{id}.png"));
    let stripes: Vec<_> =
        (0..1280 * 720_u32).map(|at| if (at % 1280 + at / 1280) % 160 < 80 { 90 } else { 200 }).collect();
    png::Encoder::new(fs::File::create(&file).unwrap(), 1280, 720)
        .write_header()
        .unwrap()
        .write_image_data(&stripes)
        .unwrap();
    let outcome = Outcome { screenshot_evidence_id: Some(id), ..Outcome::default() };
    let entry = Entry {
        tool: "desktop_screenshot".into(),
        category: "screen".into(),
        ok: true,
        outcome,
        ..Entry::default()
    };
    pc.app.store().append_audit(&mut [entry]).unwrap();
    let mut screen = Screen::open(&pc);

    screen.press("Activity").press("Screenshot");
    for _ in 0..2 {
        let mut viewer = screen.press("View screenshot").pane(Pane::Viewer);
        viewer.see("1280 by 720").picture("viewer").key(Key::Escape);
        assert!(!viewer.tray.borrow().wants(Pane::Viewer));
    }
    fs::write(&file, "not a picture").unwrap();
    screen.press("View screenshot").pane(Pane::Viewer).see("is damaged");

    screen.press("Back").press("Clear activity…").press("Clear").lose("Screenshot").see("Activity clear");
    assert!(!file.exists());
    assert_eq!(pc.app.store().audit(10).unwrap().len(), 1);
    screen.press("Show: Issues").see("No issues").picture("activity-empty");
}

#[test]
fn a_computer_action_shows_what_was_recorded_and_guesses_nothing() {
    let pc = Pc::new();
    let line = json!({ "ts": u64::MAX, "tool": "desktop_computer_action", "ok": true, "backend": "cua", "target_app": "Notes" });
    fs::write(pc.app.store().audit_path(), format!("not JSON\n{line}\n")).unwrap();
    let mut screen = Screen::open(&pc);

    screen.press("Activity").press("Computer action").see("Backend: cua").see("Application: Notes");

    assert!(!screen.words().contains("Verification") && !screen.words().contains("Allowed"));
}
