use std::fs;

use egui::{Event, Key};
use egui_kittest::kittest::Queryable;
use hermes_relay_core::access::Preset;
use hermes_relay_core::grants::Answer;
use hermes_relay_tray::{Mood, Pane};
use serde_json::json;

use crate::pc::Pc;
use crate::screen::Screen;

const REASON: &str = "Она попросила: أريد تحديث الملفات (اليوم) and 请帮我整理文件";

fn is_up(screen: &Screen) -> bool {
    screen.tray.borrow().wants(Pane::Card)
}

#[test]
fn a_change_is_shown_as_a_diff_and_made_once_it_is_approved() {
    let pc = Pc::connected(Preset::AskEveryTime);
    let (mut panel, file) = (Screen::open(&pc), pc.home.join("site/config.toml"));
    fs::write(&file, "[server]\nport = 8080\nworkers = 2\ntls = true\n").unwrap();
    let content = "[server]\nport = 8443\nworkers = 2\ntls = true\nkeep_alive = 30\n";

    let call = pc.call("desktop_write_file", json!({ "path": file, "content": content }));
    let mut card = panel.pane(Pane::Card);
    card.see("Write file").see("-port = 8080\n+port = 8443").see("From Home server · 2:");
    card.until("the buttons", |card| card.control("Reject").is_some()).picture("card-diff");
    assert_eq!(card.tray.borrow().mood(), Mood::Waiting);
    assert!(fs::read_to_string(&file).unwrap().contains("8080"));

    card.press("Approve once").until("the card to go", |card| !is_up(card));
    assert_eq!(call.join().unwrap()["ok"], true);
    assert_eq!(fs::read_to_string(&file).unwrap(), content);
    assert_eq!(card.tray.borrow().mood(), Mood::Connected);
    assert!(pc.app.rulebook(&pc.url).unwrap().rules.is_empty());
}

#[test]
fn requests_queue_and_an_answer_from_anywhere_dismisses_them() {
    let pc = Pc::connected(Preset::AskEveryTime);
    let mut panel = Screen::open(&pc);
    let first = pc.call(
        "desktop_terminal",
        json!({ "command": "cargo test --workspace", "reason": REASON, "cwd": pc.home.join("site") }),
    );
    let mut card = panel.pane(Pane::Card);
    let second = pc.call("desktop_terminal", json!({ "command": "echo second" }));
    card.see("1 of 2").see("cargo test --workspace").see("allow command \"cargo test\"");
    card.until("the buttons", |card| card.control("Reject").is_some()).picture("card-command");

    card.press("Next request").see("2 of 2").see("echo second").press("Decide later");
    assert!(!is_up(&card));
    panel.see("2 requests waiting for you").picture("overview-waiting").press("Review");
    card.see("cargo test --workspace").press("Reject").see("echo second");
    assert!(first.join().unwrap()["error"].as_str().unwrap().contains("rejected locally"));

    pc.app.answer(&pc.app.pending().unwrap()[0], Answer::Approve).unwrap();
    card.until("the card to go", |card| !is_up(card));
    assert_eq!(second.join().unwrap()["result"]["stdout"].as_str().unwrap().trim(), "second");
}

#[test]
fn for_a_while_and_always_add_the_rule_that_the_card_shows() {
    let pc = Pc::connected(Preset::AskEveryTime);
    let mut panel = Screen::open(&pc);
    let write =
        |path: &str| pc.call("desktop_write_file", json!({ "path": pc.home.join(path), "content": "x" }));
    fs::create_dir(pc.home.join("notes")).unwrap();

    let call = write("site/a");
    panel.pane(Pane::Card).see("allow write").press("Allow for 15 minutes");
    assert_eq!(call.join().unwrap()["ok"], true);
    assert_eq!(write("site/b").join().unwrap()["ok"], true);
    assert!(pc.app.rulebook(&pc.url).unwrap().rules.is_empty());
    panel.press("Hosts").press("Home server").press("Rules").see("Allow until");

    let call = write("notes/a");
    panel.pane(Pane::Card).see("notes").press("Always allow");
    assert_eq!(call.join().unwrap()["ok"], true);
    panel.until("the rule", |_| pc.app.rulebook(&pc.url).unwrap().rules.len() == 1);
}

#[test]
fn keys_and_clicks_meant_for_another_window_answer_nothing() {
    let pc = Pc::connected(Preset::AskEveryTime);
    let mut panel = Screen::open(&pc);
    let call = pc.call("desktop_terminal", json!({ "command": "echo approved" }));
    let mut card = panel.pane(Pane::Card);

    for _ in 0..10 {
        card.harness.get_by_label("Approve once").click();
        card.step();
    }
    for key in [Key::Tab, Key::Enter, Key::Tab, Key::Space].repeat(5) {
        card.key(key);
    }
    assert!(card.control("Approve once").is_none());

    card.until("the buttons", |card| card.control("Approve once").is_some());
    card.key(Key::Enter).key(Key::Space).key(Key::Tab).key(Key::Tab);
    card.harness.event(Event::Text("y".into()));
    card.key(Key::Enter);
    assert!(card.control("Approve once").is_none());

    card.until("the buttons", |card| card.control("Approve once").is_some());
    card.harness.remove_cursor();
    card.step();
    card.harness.event(Event::WindowFocused(true));
    card.key(Key::Tab).key(Key::Tab).key(Key::Enter);
    assert!(card.control("Approve once").is_none());
    assert_eq!(pc.app.pending().unwrap().len(), 1);

    card.until("the buttons", |card| card.control("Approve once").is_some()).key(Key::Tab);
    assert!(card.control("Reject").unwrap().is_focused());
    card.key(Key::Tab).key(Key::Enter);
    assert!(card.control("Approve once").is_none());

    card.until("the buttons", |card| card.control("Approve once").is_some()).key(Key::Tab).key(Key::Tab);
    (0..60).for_each(|_| card.step());
    card.key(Key::Enter).until("the card to go", |card| !is_up(card));
    assert_eq!(call.join().unwrap()["ok"], true);
}

#[test]
fn nothing_in_a_long_or_disguised_command_is_hidden() {
    let pc = Pc::connected(Preset::AskEveryTime);
    pc.app.rename(&pc.url, "研究室のサーバー — a name that goes on for a great deal longer").unwrap();
    let mut panel = Screen::open(&pc);
    let scripts = "echo '日本語 한국어 Привет مرحبا بالعالم שלום עולם नमस्ते สวัสดี 🚀'\necho safe\u{202e}\rrm\u{200b} \u{10fffd}";
    let command = format!("{scripts}\necho {}{}echo the-very-end", "long ".repeat(40), "\n".repeat(5000));
    pc.call("desktop_terminal", json!({ "command": command }));

    let mut card = panel.pane(Pane::Card);
    card.see(r"safe\u{202e}\u{d}rm\u{200b}").see("the-very-end").see("There is more").picture("card-long");
    card.until("the buttons", |card| card.control("Reject").is_some());
    // No rule is offered for several lines of cmd.
    let approve = if cfg!(unix) { "Approve once" } else { "Approve" };
    assert!(card.control(approve).is_none() && card.control("Always allow").is_none());
    card.key(Key::End).lose("There is more").until("the rest", |card| card.control(approve).is_some());
    assert_eq!(card.control("Always allow").is_some(), cfg!(unix));
}
