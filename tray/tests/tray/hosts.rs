use egui::Key;
use hermes_relay_core::access::{Capability, Level, Preset};
use hermes_relay_loopback::Relay;
use hermes_relay_tray::{Mood, Pane};
use serde_json::json;

use crate::pc::Pc;
use crate::screen::Screen;

#[test]
fn a_pasted_invite_pairs_and_connects() {
    let pc = Pc::new();
    let mut screen = Screen::open(&pc);
    screen.see("No host is paired yet").picture("overview-empty").press("Pair a host…").picture("pair");

    screen
        .fill("Paste invite", "hello")
        .press("Pair")
        .see("That is not a whole invite")
        .picture("pair-error");
    let code = pc.relay.new_code();
    screen.fill("Paste invite", &json!({ "relay": { "url": pc.relay.url(), "code": code } }).to_string());
    assert!(!screen.words().contains(&code));
    screen.key(Key::Enter).see("The agent has").see("Ask Every Time");
    pc.wait_for_desktop();

    screen.press("Disconnect").see("Not connected").until("the daemon to end", |_| pc.daemon().is_none());
    assert_eq!(screen.tray.borrow().mood(), Mood::Stopped);
}

#[test]
fn a_wrong_code_is_explained_and_the_form_keeps_what_was_typed() {
    let pc = Pc::new();
    let mut screen = Screen::open(&pc);
    screen.press("Pair a host…").press("Pair with: Address and code").fill("Relay address", &pc.relay.url());

    screen.fill("Six-character code", "WRONG1").press("Pair").see("A code works once").picture("pair-code");
    screen.fill("Six-character code", &pc.relay.new_code()).press("Pair").see("The agent has");
}

#[test]
fn looking_at_a_host_changes_nothing_and_choosing_it_moves_the_daemon() {
    let (pc, other) = (Pc::connected(Preset::Standard), Relay::start().unwrap());
    let name = "خادم المكتب الرئيسي · 東京オフィスのビルドサーバー · a very long name";
    let (url, daemon) = (pc.pair(&other, name), pc.daemon());
    let mut screen = Screen::open(&pc);

    screen
        .press("Hosts")
        .see("Connected")
        .picture("hosts")
        .press(name)
        .see("Not connected")
        .picture("host-long");
    assert_eq!(pc.daemon(), daemon);

    screen.press("Overview").press("Host").see("Pair another host…").picture("overview-selector").press(name);
    screen.until("the daemon to move", |_| other.desktops().len() == 1 && pc.relay.desktops().is_empty());
    screen.see("Ask Every Time").see("The agent has").picture("overview-long");
    assert_eq!(pc.app.choose_host(None).unwrap(), url);
}

#[test]
fn a_host_is_renamed_tested_and_forgotten() {
    let pc = Pc::paired(Preset::AskEveryTime);
    let mut screen = Screen::open(&pc);
    screen.press("Hosts").press("Home server").see(&format!("Address: {}", pc.url)).picture("host");

    screen
        .press("Rename")
        .fill("Name on this computer", &"x".repeat(65))
        .press("Save")
        .see("1 to 64 characters");
    screen
        .picture("host-error")
        .press("Dismiss")
        .press("Rename")
        .fill("Name on this computer", "NAS")
        .picture("host-rename");
    screen.key(Key::Enter).lose("Home server").see("NAS");

    screen.press("Test connection").see(" ms").see("Not encrypted").picture("routes");
    pc.relay.go_away();
    screen.press("Test again").see("Failed").picture("routes-failed").key(Key::Escape);

    screen.press("Forget host…").see("Forget NAS?").picture("dialog").press("Cancel").lose("Forget NAS?");
    assert!(pc.app.paired(&pc.url).is_ok());
    screen.press("Forget host…").press("Forget").see("No host is paired yet");
    assert!(pc.app.paired(&pc.url).is_err());
}

#[test]
fn another_client_is_deauthorized_after_a_confirmation() {
    let (pc, phone) = (Pc::paired(Preset::AskEveryTime), Pc::new());
    phone.pair(&pc.relay, "Theirs");
    let theirs = phone.app.pairing(&pc.url, None).unwrap();
    let devices = phone.app.devices(&theirs, false).unwrap();
    let device = devices.iter().find(|it| it["is_current"] == true).unwrap();
    let [name, prefix] = ["device_name", "token_prefix"].map(|key| device[key].as_str().unwrap());
    let mut screen = Screen::open(&pc);

    screen
        .press("Hosts")
        .press("Home server")
        .press("Authorized clients")
        .see("This computer")
        .picture("clients");
    screen
        .press(&format!("Deauthorize {name} {prefix}"))
        .press("Deauthorize")
        .see("This computer")
        .lose(prefix);

    assert_eq!(pc.app.devices(&pc.app.pairing(&pc.url, None).unwrap(), false).unwrap().len(), 1);
}

#[test]
fn access_follows_presets_and_capabilities_and_loosening_asks_first() {
    let pc = Pc::paired(Preset::AskEveryTime);
    let mut screen = Screen::open(&pc);
    screen
        .press("Access")
        .picture("access")
        .press("Standard")
        .until("Standard", |_| pc.access() == Preset::Standard.into());

    screen.press("Full Access").see("no sandbox").key(Key::Escape).lose("no sandbox").see("Capabilities");
    assert_eq!(pc.access(), Preset::Standard.into());
    screen
        .press("Full Access")
        .press("Give Full Access")
        .until("Full Access", |_| pc.access() == Preset::FullAccess.into());

    screen.press("Restricted").see("No tools").press("Capabilities").see("Microphone\nUnavailable");
    for capability in ["Commands", "Files", "Screen & Input"] {
        screen.press(&format!("{capability}: Ask"));
    }
    screen
        .see("Custom · Home server")
        .picture("capabilities")
        .press("Raw USB: Ask")
        .see("Ask Every Time · Home server");
    screen
        .press("Files: Allow")
        .press("Allow")
        .until("files", |_| pc.access().level(Capability::Files) == Level::Allow);
}

#[test]
fn rules_and_folders_are_added_and_removed() {
    let pc = Pc::paired(Preset::AskEveryTime);
    let (mut screen, book) = (Screen::open(&pc), || pc.app.rulebook(&pc.url).unwrap());
    screen.press("Hosts").press("Home server").press("Rules").see("No rules").picture("rules-empty");

    screen
        .fill("Commands that start with", "ls | wc")
        .press("Add rule")
        .see("is not the start of one command");
    screen.fill("Commands that start with", "bash").press("Add rule").see("can start any program");
    screen
        .press("Verdict: Deny")
        .press("About: Read")
        .fill("File or folder", "~/site/秘密の鍵")
        .press("Add rule");
    screen
        .see("Remove deny read")
        .picture("rules")
        .press("Remove allow command \"bash\"")
        .lose("command \"bash\"");
    let rules: Vec<_> = book().rules.into_iter().map(|rule| rule.scope).collect();
    assert_eq!(rules, [hermes_relay_core::policy::Scope::Read(pc.home.join("site").join("秘密の鍵"))]);

    screen.press("Back").press("Folders").see("not confined").picture("folders-empty");
    screen.fill("Path", "site").press("Add folder").see("Give the whole path");
    screen.fill("Path", "~/site").press("Add folder").see("File tools work only").picture("folders");
    assert!(book().folders.iter().eq([&pc.home.join("site")]));
    screen.press(&format!("Remove {}", pc.home.join("site").display())).press("Remove").see("not confined");
}

#[test]
fn the_keyboard_alone_reaches_a_setting() {
    let pc = Pc::paired(Preset::AskEveryTime);
    let mut screen = Screen::open(&pc);
    let tab_to = |screen: &mut Screen, name: &str| {
        assert!(
            (0..30).any(|_| screen.key(Key::Tab).control(name).is_some_and(|it| it.is_focused())),
            "{name}"
        );
    };

    tab_to(&mut screen, "Access");
    screen.key(Key::Enter);
    tab_to(&mut screen, "Restricted");
    screen
        .picture("keyboard")
        .key(Key::Space)
        .until("Restricted", |_| pc.access() == Preset::Restricted.into());
    screen.key(Key::Escape).see("Recent activity").key(Key::Escape);
    assert!(!screen.tray.borrow().wants(Pane::Panel));
}
