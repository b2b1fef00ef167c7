//! USB and ADB tools, against stand-ins for `lsusb` and `adb`.

use std::fs;
use std::sync::mpsc;
use std::time::Duration;

use hermes_relay_core::access::Preset;
use hermes_relay_core::grants::Answer;
use hermes_relay_core::tools::Catalog;
use hermes_relay_tools::{Setup, Toolbox};
use serde_json::json;

use super::{allowing, install, with_environment};
use crate::bench::{Bench, assert_fails, keeper};

const ECHO: &str = r#"printf '%s|' "$@""#;

/// Pulls a file, or a folder that holds the file named after `/folder/`.
const PULL: &str = r#"
    [ "$1" = version ] && exit
    case "$4" in
        /folder/*) file="$5/${4#/folder/}"; mkdir -p "${file%/*}"; echo pulled > "$file";;
        /broken) echo part > "$5"; exit 1;;
        *) echo pulled > "$5";;
    esac"#;

fn advertised() -> Vec<&'static str> {
    names(&toolbox().catalog())
}

fn toolbox() -> Toolbox {
    Toolbox::standard(&Setup { jobs: "unused".into(), keeper: keeper("unused".as_ref()) })
}

fn names(catalog: &Catalog) -> Vec<&'static str> {
    let names = catalog.advertised(Preset::FullAccess.into());
    names.into_iter().map(|name| name.trim_start_matches("desktop_")).collect()
}

#[test]
fn adb_tools_are_advertised_last_and_only_if_adb_works() {
    with_environment(&[], |programs| {
        let without = advertised();
        let commands = "terminal powershell spawn_detached list_processes kill_process find_pid_by_port \
            job_start job_status job_logs job_cancel job_list";
        assert_eq!(without[4..15].join(" "), commands);
        assert!(without.ends_with(&["open_in_editor", "usb_devices", "usb_run"]));
        for broken in ["exit 1", "sleep 300"] {
            install(programs, "adb", broken);
            assert_eq!(advertised(), without);
        }
        install(programs, "adb", "true");
        let added = advertised()[without.len()..].join(" ");
        assert_eq!(added, "adb_devices adb_shell adb_push adb_pull adb_install adb_logcat");
    });
}

#[test]
fn a_slow_adb_holds_up_only_its_own_tools() {
    with_environment(&[], |programs| {
        let without = advertised();
        install(programs, "adb", r#"until [ -e "$HERMES_RELAY_TEST_SCRATCH/go" ]; do sleep 0.02; done"#);
        let (sender, later) = mpsc::channel();

        let first = toolbox().catalog_within(Duration::ZERO, move |catalog| sender.send(catalog).unwrap());
        fs::write(programs.join("go"), "").unwrap();

        assert_eq!(names(&first), without);
        assert_eq!(names(&later.recv().unwrap()).len(), without.len() + 6);
    });
}

#[test]
fn usb_devices_are_the_lines_of_lsusb() {
    with_environment(&[], |programs| {
        let mut bench = Bench::new();
        assert_fails(bench.call("usb_devices", json!({})), "lsusb is not on PATH");
        install(programs, "lsusb", r"printf 'Bus 001 Hub\r\n\nBus 002 Key\n'");

        let result = bench.call("usb_devices", json!({})).unwrap();

        assert_eq!(result["devices"], json!(["Bus 001 Hub", "Bus 002 Key"]));
        assert_eq!([&result["executable"], &result["format"]], ["lsusb", "lsusb-text"]);
    });
}

#[test]
fn a_usb_utility_gets_its_arguments_untouched_by_a_shell() {
    with_environment(&[], |_| {
        let mut bench = Bench::new();
        install(&bench.project, "flash", &format!("{ECHO}; exit 2"));
        let arguments = json!(["a b", "$(touch ran)", "", "*"]);

        let result = bench.call("usb_run", json!({"executable": "./flash", "arguments": arguments})).unwrap();

        assert_eq!((&result["stdout"], &result["exit_code"]), (&json!("a b|$(touch ran)||*|"), &json!(2)));
        assert_eq!(result["arguments"], arguments);
        let slow = json!({"executable": "sleep", "arguments": ["300"], "timeout": 0.2});
        assert_fails(bench.call("usb_run", slow), "USB utility timed out after 200ms");
    });
}

#[test]
fn a_known_utility_is_never_taken_from_the_agents_directory() {
    with_environment(&[("PATH", ".:")], |_| {
        let mut bench = Bench::new();
        install(&bench.project, "lsusb", "true");
        std::env::set_current_dir(&bench.project).unwrap();
        assert_fails(bench.call("usb_run", json!({"executable": "lsusb"})), "lsusb is not on PATH");
    });
}

#[test]
fn each_adb_tool_runs_its_own_command_line() {
    with_environment(&[("HERMES_RELAY_ADB_PATH", "other-adb")], |programs| {
        install(programs, "other-adb", ECHO);
        let mut bench = Bench::new();
        let apk = bench.put("-app.apk", "");
        for (tool, mut args, expected) in [
            ("adb_shell", json!({"command": "ls -l; id"}), "shell|ls -l; id"),
            ("adb_push", json!({"source": "-app.apk", "destination": "/sdcard"}), "push|APK|/sdcard"),
            ("adb_install", json!({"apk": "-app.apk"}), "install|-r|APK"),
            ("adb_install", json!({"apk": "-app.apk", "replace": false}), "install|APK"),
            ("adb_logcat", json!({}), "logcat|-d|-t|500"),
            ("adb_logcat", json!({"lines": 99999}), "logcat|-d|-t|5000"),
        ] {
            args["serial"] = "emulator-5554".into();
            let expected = format!("-s|emulator-5554|{}|", expected.replace("APK", apk.to_str().unwrap()));
            assert_eq!(bench.call(tool, args).unwrap()["stdout"], expected);
        }
    });
}

#[test]
fn adb_devices_are_parsed() {
    with_environment(&[], |programs| {
        let listing = "* daemon started successfully\nList of devices attached\n\
            R58 device usb:1-2 model:Pixel_8\n\
            X1 no permissions (udev); see [http://localhost/help] usb:1-3\n";
        install(programs, "adb", &format!("echo '{listing}'"));

        let devices = Bench::new().call("adb_devices", json!({})).unwrap()["devices"].take();

        let pixel = json!({"serial": "R58", "state": "device", "usb": "1-2", "model": "Pixel_8"});
        assert_eq!(devices, json!([pixel, {"serial": "X1", "state": "no permissions", "usb": "1-3"}]));
    });
}

#[test]
fn adb_has_its_own_timeout_and_not_the_relays_usual_one() {
    with_environment(&[], |programs| {
        install(programs, "adb", r#"[ "$1" = version ] || sleep 300"#);
        let mut bench = Bench::new();
        bench.restart(allowing(1));
        let reply = bench.call("adb_shell", json!({"serial": "a", "command": "top", "timeout": 2}));
        assert_fails(reply, "ADB timed out after 2000ms");
    });
}

#[test]
fn a_pull_lands_whole_or_not_at_all() {
    with_environment(&[], |programs| {
        install(programs, "adb", PULL);
        let mut bench = Bench::new();
        bench.put("old.txt", "old");
        let mut pull = |source, destination| {
            bench
                .call("adb_pull", json!({"serial": "a", "source": source, "destination": destination}))
                .unwrap()
        };

        pull("/file", "new.txt");
        pull("/folder/photos/one.jpg", ".");
        assert_eq!(pull("/broken", "old.txt")["exit_code"], 1);

        let texts = ["new.txt", "photos/one.jpg", "old.txt"].map(|name| bench.text(name));
        assert_eq!(texts, ["pulled\n", "pulled\n", "old"]);
        assert_eq!(fs::read_dir(&bench.project).unwrap().count(), 3);
        assert_eq!(crate::bench::journal(&bench.home).history().unwrap().changes().len(), 2);
    });
}

#[test]
fn adb_reaches_neither_the_clients_files_nor_what_is_run_later() {
    with_environment(&[], |programs| {
        install(programs, "adb", PULL);
        let mut bench = Bench::with(Preset::Standard);
        let sessions = bench.put(bench.home.join(".hermes/remote-sessions.json"), "token");
        for (tool, source, destination, error) in [
            ("adb_push", "~", "/sdcard", "belongs to hermes-relay"),
            ("adb_pull", "/folder/.hermes/remote-sessions.json", "~", "EACCES"),
            ("adb_pull", "/folder/.bashrc", "~", "can be run later"),
        ] {
            let args = json!({"serial": "a", "source": source, "destination": destination});
            assert_fails(bench.call_asking(tool, args, |_| Answer::Approve), error);
        }
        assert_eq!(bench.text(sessions), "token");
        assert_eq!(fs::read_dir(&bench.home).unwrap().count(), 1);
    });
}

#[test]
fn bad_input_is_named() {
    with_environment(&[], |programs| {
        install(programs, "adb", ECHO);
        let mut bench = Bench::new();
        for (tool, args, error) in [
            ("usb_run", json!({"executable": "x", "arguments": vec![""; 129]}), "at most 128 entries"),
            ("usb_run", json!({"executable": "x", "arguments": "-v"}), "must be an array"),
            ("usb_run", json!({"executable": "x", "arguments": ["", 1]}), "argument at index 1"),
            ("usb_run", json!({"executable": "x", "arguments": ["\0"]}), "argument at index 0"),
            ("usb_run", json!({"executable": "x", "arguments": ["x".repeat(8193)]}), "argument at index 0"),
            ("usb_run", json!({"executable": "./missing"}), "spawn failed: ENOENT"),
            ("adb_logcat", json!({"serial": "a b"}), "invalid ADB serial"),
            ("adb_pull", json!({"serial": "a", "source": "-a", "destination": "x"}), "start with a dash"),
            ("adb_install", json!({"serial": "a", "apk": "missing.apk"}), "ENOENT"),
        ] {
            assert_fails(bench.call(tool, args), error);
        }
    });
}
