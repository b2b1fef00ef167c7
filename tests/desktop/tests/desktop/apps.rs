//! Opening apps and arranging windows, under a real window manager.

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;
use std::{env, fs};

use hermes_relay_os::process;
use serde_json::{Value, json};

use crate::pc::{Pc, wait_for, window_program};
use crate::screen::Screen;

/// In the mode, with Full Access and a folder of its own at the start of the `PATH`.
struct Pilot {
    pc: Pc,
    folder: tempfile::TempDir,
}

/// An app that ends with the test.
struct Opened(Value);

impl Drop for Opened {
    fn drop(&mut self) {
        if let Some(pid) = self.0["pid"].as_u64() {
            _ = process::kill(pid as u32);
            _ = process::wait_for_exit(pid as u32, crate::pc::PATIENCE);
        }
    }
}

impl Pilot {
    fn new(mut variables: Vec<(&'static str, String)>) -> Self {
        let folder = tempfile::tempdir_in(window_program().parent().unwrap()).unwrap();
        let path = [folder.path().into()]
            .into_iter()
            .chain(env::split_paths(&env::var_os("PATH").unwrap()).collect::<Vec<_>>());
        variables.extend([
            ("PATH", env::join_paths(path).unwrap().into_string().unwrap()),
            ("XDG_DATA_DIRS", folder.path().to_str().unwrap().into()),
            ("PROVIDER_API_KEY", "secret".into()),
            ("HERMES_RELAY_OVERLAY_AUTOSTART", "0".into()),
        ]);
        let mut pc = Pc::new(variables);
        pc.run(&["hosts", "access", "full-access", "--yes"]);
        pc.run(&["autopilot", "enable", "--yes"]);
        fs::write(pc.state("desktop-control.json"), r#"{"blocklist": ["payroll"]}"#).unwrap();
        pc.start_daemon(&[]);
        let pilot = Self { pc, folder };
        pilot.call("autopilot", json!({ "state": "on" }));
        pilot
    }

    fn place(&self, name: &str) -> PathBuf {
        self.folder.path().join(format!("{name}{EXE_SUFFIX}"))
    }

    fn call(&self, tool: &str, args: Value) -> Value {
        self.pc.reply(&self.pc.order(tool, args))
    }

    fn layout(&self, layout: &str, windows: &[&str]) -> Value {
        self.call("layout_windows", json!({ "layout": layout, "windows": windows }))
    }

    /// `meanwhile` runs while the question is open.
    fn approved(&self, args: Value, meanwhile: impl FnOnce()) -> Value {
        let call = self.pc.order("launch_app", args);
        let request = self.pc.request();
        meanwhile();
        self.pc.run(&["grants", "approve", request["id"].as_str().unwrap()]);
        self.pc.reply(&call)
    }

    #[track_caller]
    fn refuses(&self, app: &str) {
        let call = self.pc.order("launch_app", json!({ "app": app }));
        let result = self.pc.reply(&call);
        assert!(result["error"].as_str().is_some_and(|it| it.starts_with("blocked_app")), "{app}: {result}");
    }

    fn context(&self) -> String {
        self.call("autopilot_context", json!({}))["context"].as_str().unwrap().into()
    }
}

fn bounds(matched: &Value) -> [i64; 4] {
    ["x", "y", "width", "height"].map(|name| matched[name].as_i64().unwrap())
}

#[test]
#[ignore = "needs Xvfb and Openbox, or Wine"]
fn two_windows_are_tiled_maximised_minimised_and_tiled_again() {
    let screen = Screen::managed();
    let windows = [screen.open("Left notes", [20, 40]), screen.open("Right plan", [300, 40])];
    let _others = [screen.open("Other", [600, 40]), screen.open("Payroll", [900, 40])];
    let pilot = Pilot::new(screen.variables.clone());
    let tiled = |queries: [&str; 2], [left, right]: [usize; 2]| {
        let result = pilot.layout("split", &[queries[0], "absent", queries[1]]);
        assert_eq!((&result["ok"], &result["unmatched"]), (&json!(true), &json!(["absent"])), "{result}");
        assert_eq!([0, 1].map(|at| bounds(&result["matched"][at])), [[0, 0, 640, 800], [640, 0, 640, 800]]);
        // Each window's own word, which leaves out its frame.
        windows[left].is_seen_where(|[x, _, width, height]| x < 10 && width > 620 && height > 750);
        windows[right]
            .is_seen_where(|[x, _, width, height]| (640..650).contains(&x) && width > 620 && height > 750);
    };

    tiled(["LEFT", "plan"], [0, 1]);
    let maximized = pilot.layout("maximize", &["left"]);
    assert_eq!(
        maximized["matched"],
        json!([{ "state": "maximized", "query": "left", "title": "Left notes" }])
    );
    windows[0].is_seen_where(|[_, _, width, _]| width > 1260);
    let alone = pilot.layout("minimize_others", &["other"]);
    assert_eq!(
        (&alone["minimized_others"], &alone["matched"][0]["state"]),
        (&json!(2), &json!("focused")),
        "{alone}"
    );
    tiled(["plan", "left"], [1, 0]);
    let grid = pilot.layout("grid", &["left", "plan", "other"]);
    assert_eq!(bounds(&grid["matched"][2]), [0, 400, 640, 400], "{grid}");
    assert_eq!(pilot.layout("focus", &["plan"])["matched"][0]["state"], "focused");
    wait_for("the front window's title", || {
        pilot.context().contains("instructions):\n- \"Right plan\"").then_some(())
    });
}

#[test]
#[ignore = "needs Xvfb and Openbox, or Wine"]
fn titles_are_told_only_in_the_mode_and_a_sensitive_window_is_never_named_or_moved() {
    let screen = Screen::managed();
    let _open = ["Notes", "My bank", "Payroll", "Hermes-Relay"].map(|title| screen.open(title, [20, 40]));
    let pilot = Pilot::new(screen.variables.clone());
    let closed = ["bank", "payroll", "hermes"];

    assert_eq!(pilot.layout("split", &closed)["available_windows"], json!(["Notes"]));
    pilot.call("autopilot", json!({ "state": "off" }));
    let (refusal, focused) = (pilot.layout("split", &closed), pilot.layout("focus", &["not"]));
    assert_eq!((&refusal["error"], refusal.get("available_windows")), (&json!("no_matching_windows"), None));
    assert_eq!(focused["matched"], json!([{ "state": "focused", "query": "not" }]));
    assert_eq!(pilot.context(), "");
    assert!(!pilot.pc.audit().contains("Notes"));
}

#[test]
#[ignore = "needs Xvfb and Openbox, or Wine"]
fn an_approved_app_is_started_and_its_window_comes_to_the_front() {
    let screen = Screen::managed();
    let pilot = Pilot::new(screen.variables.clone());
    fs::hard_link(window_program(), pilot.place("sketch")).unwrap();
    let launch =
        json!({ "app": "sketch", "args": ["A \"b\" $(c) & d", "50", "50", "200", "200", "managed"] });

    let opened = Opened(pilot.approved(launch, || {}));

    assert!(
        opened.0["executable"].as_str().unwrap().ends_with(&format!("sketch{EXE_SUFFIX}")),
        "{}",
        opened.0
    );
    // On a busy machine the window can come after the reply, which must then say so.
    if opened.0["note"].is_null() {
        assert_eq!((&opened.0["window"], &opened.0["focused"]), (&json!("A \"b\" $(c) & d"), &json!(true)));
    }
    let maximized = wait_for("its window", || pilot.layout("maximize", &["sketch"]).get("matched").cloned());
    assert_eq!(maximized[0]["title"], "A \"b\" $(c) & d");
    assert!(
        pilot
            .pc
            .audit()
            .lines()
            .any(|line| line.contains("app=sketch") && line.contains(r#""approved":"user""#))
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs Xvfb and Openbox"]
fn a_window_that_keeps_its_size_is_reported_where_it_is() {
    let screen = Screen::managed();
    let _open = [screen.open("Fixed", [20, 40]), screen.open("Free", [300, 40])];
    let pilot = Pilot::new(screen.variables.clone());

    let result = pilot.layout("split", &["free", "fixed"]);

    assert_eq!((&result["ok"], &result["error"]), (&json!(false), &json!("layout_incomplete")), "{result}");
    assert_eq!((bounds(&result["matched"][0]), result["matched"][0].get("error")), ([0, 0, 640, 800], None));
    assert!(bounds(&result["matched"][1])[2] < 220 && result["matched"][1]["error"].is_string(), "{result}");
}

#[test]
fn a_copy_of_a_shell_is_refused() {
    let pilot = Pilot::new(Vec::new());
    let shell = hermes_relay_os::apps::find(process::SHELL).unwrap();
    fs::copy(shell, pilot.place("spotify")).unwrap();

    for app in [process::SHELL, "spotify", "CMD.exe"] {
        pilot.refuses(app);
    }
}

#[test]
fn a_program_that_is_replaced_while_the_user_is_asked_is_not_started() {
    let pilot = Pilot::new(Vec::new());
    fs::copy(window_program(), pilot.place("sketch")).unwrap();

    let result = pilot.approved(json!({ "app": "sketch" }), || {
        fs::copy(env!("CARGO_BIN_EXE_stand-in-driver"), pilot.place("sketch")).unwrap();
    });

    assert_eq!(result["error"], "launch_failed: sketch changed after it was checked; repeat the call");
}

#[cfg(target_os = "linux")]
mod on_linux {
    use std::os::unix::fs::symlink;

    use super::*;

    impl Pilot {
        fn script(&self, name: &str, body: &str) {
            // A file that this process has open for writing cannot be run, and another test's fork would keep it so.
            let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
            let status =
                std::process::Command::new("sh").args(["-c", write]).arg(self.place(name)).arg(body).status();
            assert!(status.unwrap().success());
        }

        fn entry(&self, name: &str, lines: &str) {
            let folder = self.folder.path().join("applications/games");
            fs::create_dir_all(&folder).unwrap();
            let text = format!("[Desktop Entry]\nType=Application\nName={name}\n{lines}\n");
            fs::write(folder.join(format!("{name}.desktop")), text).unwrap();
        }
    }

    #[test]
    fn no_link_or_menu_entry_leads_to_a_shell() {
        let pilot = Pilot::new(Vec::new());
        pilot.script("python3.99", "exit 1");
        pilot.script("novel", "exit 22");
        pilot.script("plain", "exit 333");
        symlink("/bin/sh", pilot.place("linked")).unwrap();
        symlink("plain", pilot.place("zsh-5.9")).unwrap();
        symlink("zsh-5.9", pilot.place("relayed")).unwrap();
        fs::hard_link(pilot.place("python3.99"), pilot.place("gedit")).unwrap();
        pilot.entry("Novel Console", "Exec=novel\nCategories=TerminalEmulator;");
        pilot.entry("Solitaire", "Exec=env A=1 linked -c true");
        pilot.entry("Mines", "Exec=nice gedit");

        for app in ["linked", "relayed", "gedit", "novel", "novel console", "solitaire", "mines"] {
            pilot.refuses(app);
        }
    }

    #[test]
    fn an_everyday_app_opens_unasked_at_home_with_no_keys_even_with_no_desktop() {
        let pilot = Pilot::new(Vec::new());
        pilot.script("firefox", r#"{ echo "$@"; env; } > part && mv part seen"#);

        let result =
            pilot.call("launch_app", json!({ "app": "Firefox", "args": ["HTTP://localhost:0/a b"] }));

        assert_eq!((&result["ok"], &result["focused"]), (&json!(true), &json!(false)), "{result}");
        let seen = wait_for("the app", || fs::read_to_string(pilot.pc.home().join("seen")).ok());
        assert!(seen.starts_with("http://localhost:0/a%20b\n") && seen.contains("XDG_DATA_DIRS="), "{seen}");
        assert!(!seen.contains("PROVIDER_API_KEY"));
        assert!(pilot.layout("grid", &["a"])["error"].as_str().unwrap().starts_with("unsupported_platform"));
    }

    #[test]
    #[ignore = "needs Xvfb and Openbox"]
    fn an_app_that_fails_at_once_is_a_failure() {
        let screen = Screen::managed();
        let pilot = Pilot::new(screen.variables.clone());
        pilot.script("broken", r#"exit "$CODE""#);
        pilot.entry("Chess", "Exec=env CODE=3 broken %U");

        let result = pilot.approved(json!({ "app": "chess" }), || {});

        assert!(
            result["error"].as_str().unwrap().ends_with("broken ended at once (exit status: 3)"),
            "{result}"
        );
    }

    #[test]
    #[ignore = "needs Xvfb"]
    fn a_display_with_no_window_manager_is_unsupported() {
        let screen = Screen::new();

        let result = Pilot::new(screen.variables.clone()).layout("split", &["a"]);

        assert!(
            result["error"].as_str().unwrap().ends_with("this display has no window manager"),
            "{result}"
        );
    }
}
