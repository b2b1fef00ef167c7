use hermes_relay_core::VERSION;
use hermes_relay_core::access::Preset;
use hermes_relay_store::Retention;
use hermes_relay_tray::{Mood, Pane};
use serde_json::json;

use crate::pc::Pc;
use crate::screen::Screen;

#[test]
fn the_daemon_is_started_restarted_and_stopped_and_only_what_applies_is_offered() {
    let pc = Pc::paired(Preset::AskEveryTime);
    let mut screen = Screen::open(&pc);
    screen.press("Settings").see("Stopped");
    assert!(screen.control("Stop daemon").is_none() && screen.control("Restart daemon").is_none());

    screen.press("Start daemon").see("Running").picture("settings");
    let first = pc.daemon().unwrap();
    assert!(screen.control("Start daemon").is_none());
    screen.press("Restart daemon").until("another", |_| pc.daemon().is_some_and(|pid| pid != first));
    screen.press("View daemon log").see("access_mode: ask_every_time").picture("log").press("Back");
    screen.press("Stop daemon").see("Stopped").until("its end", |_| pc.daemon().is_none());
}

/// On Windows, this would change the sign-in items of whoever runs it.
#[cfg(unix)]
#[test]
fn starting_at_sign_in_and_starting_the_daemon_are_separate_and_off_until_chosen() {
    let pc = Pc::paired(Preset::AskEveryTime);
    let chosen = || {
        (pc.app.tray_starts_at_sign_in().unwrap(), pc.app.store().tray_preferences().unwrap().start_daemon)
    };
    let mut screen = Screen::open(&pc);
    screen.press("Settings");
    assert_eq!((chosen(), pc.daemon()), ((false, false), None));

    screen.press("Start UI at sign-in").until("the first", |_| chosen() == (true, false));
    screen.press("Start daemon with UI").until("both", |_| chosen() == (true, true));
    screen.until("the switch", |screen| screen.is_on("Start UI at sign-in"));
    screen.press("Start UI at sign-in").until("the second", |_| chosen() == (false, true));
    assert_eq!(pc.daemon(), None);

    Screen::open(&pc).see("The agent has");
}

#[test]
fn appearance_and_evidence_are_stored() {
    let pc = Pc::new();
    let (mut screen, settings) = (Screen::open(&pc), || pc.app.store().settings().unwrap());

    screen
        .press("Settings")
        .press("Screenshot evidence: 30 days")
        .until("30", |_| settings().retention == Retention::Month);
    screen
        .picture("settings-middle")
        .press("Screenshot evidence: Off")
        .until("off", |_| !settings().keep_screenshots);
    screen.key(egui::Key::End).picture("settings-end");
    for (choice, theme) in
        [("Appearance: Light", egui::Theme::Light), ("Appearance: Dark", egui::Theme::Dark)]
    {
        screen.press(choice).until(choice, |screen| screen.harness.ctx.theme() == theme);
    }
}

#[test]
fn help_gives_the_versions_and_diagnostics_name_the_fault() {
    let pc = Pc::paired(Preset::AskEveryTime);
    let mut screen = Screen::open(&pc);

    screen
        .press("Settings")
        .press("Help & About")
        .see(&format!("CLI: {VERSION}"))
        .see("Relay: 1.")
        .picture("about");
    screen.press("View UI log").see("The log is empty").press("Back");
    screen.press("Run diagnostics").see("Accepted by server").picture("diagnostics");
    pc.relay.go_away();
    screen.press("Run again").see("to look at").see("Is the relay running").picture("diagnostics-failed");
}

#[test]
fn computer_use_is_enabled_granted_from_the_card_shown_and_cancelled() {
    let pc = Pc::connected(Preset::AskEveryTime);
    let mut screen = Screen::open(&pc);
    screen.press("Settings").press("Computer control").see("Not ready").picture("computer");
    assert!(
        screen.control("Animated agent cursor").is_none()
            && screen.control("Allow foreground escalation").is_none()
    );

    screen.press("Pointer and keyboard").until("the engine", |screen| screen.is_on("Pointer and keyboard"));
    screen.press("CUA driver").see("That did not work").press("Enable computer use").press("Enable");
    screen.until("the tools", |_| {
        json!(pc.relay.desktops()).to_string().contains("desktop_computer_grant_request")
    });

    let call =
        pc.call("desktop_computer_grant_request", json!({ "mode": "control", "reason": "Fill in the form" }));
    let mut card = screen.pane(Pane::Card);
    card.see("Fill in the form")
        .until("the buttons", |card| card.control("Approve").is_some())
        .picture("card-grant");
    card.press("Approve");
    assert_eq!(call.join().unwrap()["result"]["ok"], true);
    screen.press("Overview").see("An agent controls your screen").picture("overview-controlling");
    assert_eq!(screen.tray.borrow().mood(), Mood::Controlling);

    screen.press("Cancel active desktop grant").lose("An agent controls");
    assert!(pc.app.computer_use().unwrap().live.grants.is_empty());
}

#[test]
fn a_build_with_no_release_key_says_how_to_upgrade() {
    let pc = Pc::paired(Preset::AskEveryTime);
    let mut screen = Screen::open(&pc);
    screen.press("Settings").press("Check for updates").see("Cannot check for updates").picture("updates");
    screen.see("cargo install --locked --path tray");
}
