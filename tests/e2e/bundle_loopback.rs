//! The Windows installer, and the daemon's sign-in item. These change the user's registry, so run them
//! under Wine or on a throwaway machine.

use std::path::Path;
use std::{env, fs};

use serde_json::json;

use crate::harness::{Finished, Host, Pc, Process, is_running, wait_until};

const ENVIRONMENT: &str = r"HKCU\Environment";
const RUN: &str = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run";
const ENTRY: &str = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Uninstall\HermesRelayClient";

fn run(pc: &Pc, program: impl AsRef<Path>, words: &[&str]) -> Finished {
    Process::spawn(pc.program(program.as_ref()).args(words)).finish()
}

fn registry(pc: &Pc, key: &str, name: &str) -> Option<String> {
    let found = run(pc, "reg", &["query", key, "/v", name]);
    Some(found.stdout.split_once("_SZ")?.1.trim().into())
}

#[test]
#[ignore = "needs HERMES_RELAY_BUNDLE, and a throwaway registry"]
fn the_bundle_installs_updates_and_uninstalls_silently() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    let folder = pc.home.join("Hermes Relay");
    let cli = folder.join("hermes-relay.exe");
    let install = || {
        let bundle = env::var_os("HERMES_RELAY_BUNDLE").expect("HERMES_RELAY_BUNDLE names the installer");
        let command = hermes_relay_os::program::silent_installer(bundle.as_ref(), &folder);
        let mut command = command.unwrap();
        Process::spawn(command.env("USERPROFILE", &pc.home)).finish().success();
    };
    // Longer than a string in NSIS, and with a variable that must stay one.
    let path = format!(r"%SystemRoot%\x{}", r";C:\some\other\folder".repeat(60));
    run(&pc, "reg", &["add", ENVIRONMENT, "/v", "Path", "/t", "REG_EXPAND_SZ", "/d", &path, "/f"]).success();

    install();
    assert_eq!(run(&pc, &cli, &["ui", "status", "--json"]).success().json()["installed"], true);
    assert!(
        registry(&pc, ENTRY, "DisplayVersion").is_some_and(|version| version == env!("CARGO_PKG_VERSION"))
    );
    run(&pc, &cli, &["daemon", "install"]).success();
    let item = format!(r#""{}" daemon start --at-login"#, cli.display());
    assert_eq!(
        registry(&pc, RUN, "hermes-relay").map(|line| line.replace('"', "")),
        Some(item.replace('"', ""))
    );
    let daemon = run(&pc, &cli, &["daemon", "start", "--at-login", "--json"]).success().json()["pid"].take();
    pc.wait_for_desktop(&host);

    install();
    assert_eq!(registry(&pc, ENVIRONMENT, "Path"), Some(format!("{path};{}", folder.display())));
    assert_eq!(pc.result(&host, "desktop_terminal", json!({"command": "echo on"}))["exit_code"], 0);

    fs::write(folder.join("hermes-relay-windows-x64-setup.exe"), "as `update` leaves it").unwrap();
    fs::write(folder.join("hermes.cmd"), "@\"%~dp0hermes-relay.exe\" %*\r\n").unwrap();
    // It goes on from a copy of itself, so that it can delete the original.
    run(&pc, folder.join("uninstall-hermes-relay.exe"), &["/S"]).success();
    wait_until("the folder to go", || !fs::exists(&folder).unwrap());
    assert!(!is_running(daemon.as_u64().unwrap().try_into().unwrap()));
    assert_eq!(registry(&pc, ENVIRONMENT, "Path"), Some(path));
    assert_eq!((registry(&pc, RUN, "hermes-relay"), registry(&pc, ENTRY, "DisplayVersion")), (None, None));
    assert!(!pc.token(&host).is_empty());
    run(&pc, "reg", &["delete", ENVIRONMENT, "/v", "Path", "/f"]).success();
}
