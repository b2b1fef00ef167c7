//! The real programs on a display of the test's own, used with the pointer and the keyboard.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use hermes_relay_loopback::Relay;
use hermes_relay_os::process::{self, Force, Identity};
use serde_json::{Value, json};
use tempfile::TempDir;
use zbus::zvariant::OwnedValue;

use crate::pc::{PATIENCE, TRAY, call, wait_until};

const PANEL: &str = "^Hermes-Relay$";
pub(crate) const CARD: &str = "^Hermes-Relay approval$";
/// The folder with the Windows build of both programs.
const WINDOWS_BUILD: &str = "HERMES_RELAY_WINDOWS_BUILD";

/// Dropping it kills the display, and whatever was started on it.
pub(crate) struct Desktop {
    server: Child,
    display: String,
    pub(crate) home: TempDir,
    programs: PathBuf,
    /// A copy of the prefix, if the programs are for Windows.
    wine: Option<PathBuf>,
}

impl Desktop {
    pub(crate) fn start() -> Self {
        let mut server = Command::new("Xvfb");
        server.args(["-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp", "-noreset"]);
        let (mut server, mut number) =
            (server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(), String::new());
        BufReader::new(server.stdout.take().unwrap()).read_line(&mut number).unwrap();
        let (home, programs) = (tempfile::tempdir().unwrap(), Path::new(TRAY).parent().unwrap().into());
        Self { server, display: format!(":{}", number.trim()), home, programs, wine: None }
    }

    fn with_wine() -> Self {
        let variable = |name| std::env::var_os(name).unwrap_or_else(|| panic!("{name} is not set"));
        let mut desktop = Self::start();
        let prefix = desktop.home.path().join("wine");
        assert!(
            Command::new("cp").arg("-a").arg(variable("WINEPREFIX")).arg(&prefix).status().unwrap().success()
        );
        (desktop.programs, desktop.wine) = (variable(WINDOWS_BUILD).into(), Some(prefix));
        desktop
    }

    /// Nothing listens there unless the test starts a bus.
    fn bus(&self) -> String {
        format!("unix:path={}/bus", self.home.path().display())
    }

    pub(crate) fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.home.path())
            .env("DISPLAY", &self.display);
        // Without this, the machine's own session bus could be found.
        command.env("DBUS_SESSION_BUS_ADDRESS", self.bus());
        command.env("LC_ALL", "C.UTF-8").current_dir(self.home.path()).stdin(Stdio::null());
        command
    }

    /// Runs `hermes-relay` for its JSON. That goes to a file, since Wine's own processes would hold a pipe open.
    #[track_caller]
    pub(crate) fn cli(&self, arguments: &[&str]) -> Value {
        let mut command = self.program(self.programs.join("hermes-relay"));
        if let Some(prefix) = &self.wine {
            command = self.program("wine");
            command.env("WINEPREFIX", prefix).env("WINEDEBUG", "-all");
            command.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d");
            command.arg(self.programs.join("hermes-relay.exe"));
        }
        let [out, err] = ["out", "err"].map(|name| self.home.path().join(name));
        command
            .args(arguments)
            .arg("--json")
            .stdout(fs::File::create(&out).unwrap())
            .stderr(fs::File::create(&err).unwrap());
        assert!(command.status().unwrap().success(), "{arguments:?}: {}", fs::read_to_string(err).unwrap());
        serde_json::from_slice(&fs::read(out).unwrap()).unwrap()
    }

    pub(crate) fn xdotool(&self, words: &str) -> String {
        String::from_utf8(self.program("xdotool").args(words.split('|')).output().unwrap().stdout).unwrap()
    }

    pub(crate) fn windows(&self, title: &str) -> Vec<String> {
        self.xdotool(&format!("search|--onlyvisible|--name|{title}")).lines().map(Into::into).collect()
    }

    /// Clicks at a place that is measured from the window's bottom right corner.
    pub(crate) fn click(&self, window: &str, left: i32, up: i32) {
        let geometry = self.xdotool(&format!("getwindowgeometry|--shell|{window}"));
        let length = |name| geometry.lines().find_map(|line| line.strip_prefix(name)?.parse::<i32>().ok());
        if let (Some(width), Some(height)) = (length("WIDTH="), length("HEIGHT=")) {
            self.xdotool(&format!("mousemove|--window|{window}|{}|{}|click|1", width - left, height - up));
        }
    }

    /// Pairs, starts the daemon and the tray, and answers two calls from the card.
    fn approves_and_rejects(&self, folder: &str) {
        let relay = Arc::new(Relay::start().unwrap());
        self.cli(&["pair", &relay.new_code(), "--remote", &relay.url()]);
        self.cli(&["daemon", "start"]);
        assert_eq!(self.cli(&["ui", "status"])["running"], false);
        assert_eq!(self.cli(&["ui", "open"])["started"], true);
        assert_eq!(self.cli(&["ui", "open"])["started"], false);
        assert_eq!(self.cli(&["ui", "status"])["running"], true);
        wait_until("the window", || self.windows(PANEL).len() == 1);
        wait_until("the relay to see the daemon", || relay.desktops().len() == 1);
        fs::create_dir_all(self.home.path().join("work/site")).unwrap();

        for (name, from_right, is_approved) in [("yes.txt", 110, true), ("no.txt", 310, false)] {
            let file = self.home.path().join("work/site").join(name);
            let args = json!({ "path": format!("{folder}/work/site/{name}"), "content": "from the agent" });
            let reply = call(Arc::clone(&relay), "desktop_write_file", args);
            wait_until("the card", || self.windows(CARD).len() == 1);
            assert!(!file.exists());
            // A click that comes too early is ignored, and makes the card wait again.
            let mut pause = Duration::from_secs(1);
            wait_until("the card to go", || {
                std::thread::sleep(pause);
                pause += Duration::from_secs(1);
                self.windows(CARD).first().map(|card| self.click(card, from_right, 71)).is_none()
            });
            assert_eq!(reply.join().unwrap()["ok"], is_approved);
            assert_eq!(fs::read_to_string(file).ok().as_deref(), is_approved.then_some("from the agent"));
        }
    }
}

impl Drop for Desktop {
    /// Only what this test started has its scratch folder for a home.
    fn drop(&mut self) {
        let mark = format!("HOME={}", self.home.path().display());
        for entry in fs::read_dir("/proc").unwrap().flatten() {
            let environment = fs::read(entry.path().join("environ")).unwrap_or_default();
            let pid = entry.file_name().to_string_lossy().parse().ok();
            if environment.split(|&byte| byte == 0).any(|variable| variable == mark.as_bytes()) {
                _ = pid.and_then(Identity::of).map(|process| process.signal(Force::Kill));
            }
        }
        _ = process::terminate(self.server.id());
        _ = self.server.wait();
    }
}

#[test]
#[ignore = "needs Xvfb and xdotool"]
fn a_real_call_is_answered_from_the_card() {
    let desktop = Desktop::start();
    desktop.approves_and_rejects(&desktop.home.path().to_string_lossy());
}

/// Stands for the desktop's tray, and passes on each icon that registers.
struct Watcher(mpsc::Sender<String>);

#[zbus::interface(name = "org.kde.StatusNotifierWatcher")]
impl Watcher {
    fn register_status_notifier_item(&self, service: String) {
        _ = self.0.send(service);
    }

    #[zbus(property)]
    fn is_status_notifier_host_registered(&self) -> bool {
        true
    }
}

#[test]
#[ignore = "needs Xvfb, xdotool and dbus-daemon"]
fn the_icon_shows_the_state_toggles_the_popup_and_has_the_emergency_stop() {
    let (desktop, relay, (registered, icons)) = (Desktop::start(), Relay::start().unwrap(), mpsc::channel());
    let (address, mut bus) = (desktop.bus(), desktop.program("dbus-daemon"));
    let mut bus = bus
        .args(["--session", "--print-address", "--address", &address])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(bus.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let session = zbus::blocking::connection::Builder::address(&*address)
        .unwrap()
        .name("org.kde.StatusNotifierWatcher");
    let session =
        session.unwrap().serve_at("/StatusNotifierWatcher", Watcher(registered)).unwrap().build().unwrap();
    let mut tray = desktop.program(TRAY).spawn().unwrap();

    let icon = icons.recv_timeout(PATIENCE).unwrap();
    let proxy = |path: &'static str, interface: &'static str| {
        zbus::blocking::Proxy::new(&session, &*icon, path, interface).unwrap()
    };
    let item = || proxy("/StatusNotifierItem", "org.kde.StatusNotifierItem");
    let says = |state: &str| {
        wait_until(state, || {
            format!("{:?}", item().get_property::<OwnedValue>("ToolTip")).contains(&format!(": {state}"))
        });
    };
    let menu = proxy("/MenuBar", "com.canonical.dbusmenu");
    let choose = |label: &str| {
        let items: Vec<(i32, BTreeMap<String, OwnedValue>)> =
            menu.call("GetGroupProperties", &((1..=6).collect::<Vec<i32>>(), vec!["label"])).unwrap();
        let (id, _) = items.iter().find(|(_, fields)| format!("{fields:?}").contains(label)).unwrap();
        _ = menu.call_method("Event", &(id, "clicked", OwnedValue::from(0), 0_u32));
    };
    says("not connected");
    desktop.cli(&["pair", &relay.new_code(), "--remote", &relay.url()]);
    choose("Restart daemon");
    says("connected");
    assert_eq!(desktop.windows(PANEL).len(), 0);

    for count in [1, 0, 1] {
        item().call_method("Activate", &(1200, 780)).unwrap();
        wait_until("the popup to toggle", || desktop.windows(PANEL).len() == count);
    }
    let place = desktop.xdotool(&format!("getwindowgeometry|{}", desktop.windows(PANEL)[0]));
    assert!(place.contains("Position: 888,128") && place.contains("380x620"), "{place}");

    choose("Emergency stop");
    says("not connected");
    wait_until("the relay to lose this machine", || relay.desktops().is_empty());
    choose("Quit");
    assert!(tray.wait().unwrap().success());
    bus.kill().and_then(|()| bus.wait()).unwrap();
}

#[test]
#[ignore = "needs Wine, Xvfb, xdotool and the Windows build"]
fn the_windows_build_does_the_same_under_wine() {
    let desktop = Desktop::with_wine();
    desktop.approves_and_rejects(&format!("Z:{}", desktop.home.path().display()));
}

#[test]
fn with_no_desktop_ui_open_fails_and_the_log_says_why() {
    let home = tempfile::tempdir().unwrap();
    let mut open = Command::new(Path::new(TRAY).with_file_name("hermes-relay"));

    let output = open.args(["ui", "open"]).env_clear().env("HOME", home.path()).output().unwrap();

    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("the tray did not start"), "{output:?}");
    assert!(
        fs::read_to_string(home.path().join(".hermes/tray.log")).unwrap().contains("needs X11 or XWayland")
    );
    assert!(!home.path().join(".hermes/tray-show-request").exists());
}
