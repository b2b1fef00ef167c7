//! Whatever breaks shows as what it is, with a way forward.

use std::fs;

use hermes_relay_core::access::Preset;
use hermes_relay_os::process;
use hermes_relay_store::{DaemonState, DaemonStatus};
use hermes_relay_tray::{Cue, Mood, Pane};
use serde_json::json;

use crate::pc::Pc;
use crate::screen::Screen;

#[test]
fn a_killed_daemon_takes_its_card_with_it_and_can_be_started_again() {
    let pc = Pc::connected(Preset::AskEveryTime);
    let mut screen = Screen::open(&pc);
    pc.call("desktop_terminal", json!({ "command": "echo" }));
    screen.pane(Pane::Card);

    process::kill(pc.daemon().unwrap()).unwrap();
    screen.see("Stopped unexpectedly").picture("overview-died");
    assert!(!screen.tray.borrow().wants(Pane::Card));
    assert_eq!(screen.tray.borrow().mood(), Mood::Stopped);

    screen.press("Connect").see("The agent has").press("Emergency stop").see("Not connected");
    screen.until("the relay to lose it", |_| pc.relay.desktops().is_empty());
}

#[test]
fn someone_who_is_not_looking_is_told_of_each_change_once() {
    let pc = Pc::paired(Preset::AskEveryTime);
    let mut screen = Screen::open(&pc);
    screen.tray.borrow_mut().close(Pane::Panel);
    let told = |screen: &Screen| -> Vec<_> {
        screen
            .cues
            .iter()
            .filter_map(|cue| if let Cue::Notify(title, _) = cue { Some(*title) } else { None })
            .collect()
    };

    screen.tray.borrow_mut().restart_daemon();
    screen.see("The agent has");
    pc.relay.go_away();
    screen.see("Attempt ").picture("overview-reconnecting");
    assert_eq!(screen.tray.borrow().mood(), Mood::Reconnecting);
    pc.relay.come_back().unwrap();
    screen.see("The agent has").tray.borrow_mut().emergency_stop();
    screen.see("Not connected");

    assert_eq!(told(&screen), ["Connected", "Connection interrupted", "Connection restored", "Disconnected"]);
}

#[test]
fn a_stale_or_damaged_status_is_not_taken_for_a_connection() {
    let pc = Pc::paired(Preset::AskEveryTime);
    let (mut screen, file) = (Screen::open(&pc), pc.home.join(".hermes/daemon-status.json"));
    screen.see("Not connected").picture("overview-stopped");

    let mut sleeper = pc.app.command(hermes_relay_app::Program::Cli).unwrap();
    let mut sleeper =
        sleeper.args(["audit", "--follow"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    let mut status =
        DaemonStatus { state: DaemonState::Connected, updated_at: 1, ..DaemonStatus::starting(&pc.url) };
    status.owner.pid = sleeper.id();
    status.owner.process_started = process::describe(sleeper.id()).map(|it| it.started.to_string());
    fs::write(&file, json!(status).to_string()).unwrap();
    screen.see("Not responding").press("Disconnect").see("Not connected");
    sleeper.wait().unwrap();

    fs::write(&file, "{ torn").unwrap();
    screen.see("status file is damaged").press("Connect").see("The agent has");
}

#[test]
fn a_damaged_file_is_named_and_left_alone() {
    let pc = Pc::paired(Preset::FullAccess);
    let (mut screen, file) = (Screen::open(&pc), pc.home.join(".hermes/desktop-host-access.json"));
    let whole = fs::read(&file).unwrap();

    fs::write(&file, "{ torn").unwrap();
    screen.see("desktop-host-access.json is damaged").see("Restricted").picture("overview-damaged");
    screen.press("Access").press("Standard").see("That did not work");
    assert_eq!(fs::read_to_string(&file).unwrap(), "{ torn");
    assert!(fs::read_to_string(pc.app.store().tray_log_path()).unwrap().contains("is damaged"));

    fs::write(&file, whole).unwrap();
    screen.press("Back").press("Dismiss").lose("is damaged").see("Full Access");
}

#[test]
fn a_relay_that_hangs_freezes_nothing() {
    let pc = Pc::paired(Preset::AskEveryTime);
    let mut screen = Screen::open(&pc);
    pc.relay.freeze();

    screen.press("Connect").see("Connecting…").press("Access").press("Restricted");
    screen.until("the change", |_| pc.access() == Preset::Restricted.into());

    pc.relay.thaw();
    screen.press("Back").lose("Connecting…");
}

#[test]
fn an_open_page_asks_for_no_more_frames() {
    let pc = Pc::connected(Preset::AskEveryTime);
    let mut screen = Screen::open(&pc);
    for tab in ["Hosts", "Activity", "Settings", "Overview"] {
        screen.press(tab).until("rest", |screen| {
            screen
                .harness
                .output()
                .viewport_output
                .values()
                .all(|it| it.repaint_delay == std::time::Duration::MAX)
        });
    }
}
