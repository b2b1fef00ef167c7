use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::server::{TRAY, VERSION, programs, signed};
use super::{Customer, Flaw, NEWER};
use crate::harness::{Host, Pc, Process, Pty};

#[test]
fn a_build_with_no_release_key_says_how_to_upgrade() {
    let pc = Pc::new();
    pc.run(&["update", "--check"]).exits(1).says("no release repository").says("cargo install --locked");
    pc.run(&["ui", "install"]).exits(1).says("no release repository");
    assert!(
        pc.run(&["update", "--json"]).exits(1).json()["error"].as_str().unwrap().contains("cannot update")
    );
}

#[test]
#[ignore = "needs minisign and curl"]
fn the_highest_version_on_any_page_is_installed_only_when_asked() {
    let customer = Customer::with_release_installed();
    customer.run(&["update"]).success().prints("is the latest release");
    ["9.0.0-beta.9", NEWER, "9.0.0-alpha.11", "8.20.0"]
        .into_iter()
        .for_each(|version| customer.publish(version));

    let report = customer.run(&["update", "--check", "--json"]).success().json();
    assert_eq!((&report["latest_version"], &report["up_to_date"]), (&json!(NEWER), &json!(false)));
    assert_eq!(
        (&report["is_prerelease"], &report["asset_name"]),
        (&json!(true), &json!("hermes-relay-linux-x64"))
    );
    customer.run(&["update"]).exits(2).says("--yes");
    let kept = customer.run(&["update", "--download-only", "--json"]).success().json();
    assert!(customer.pc.read(kept["installed_path"].as_str().unwrap()).contains(NEWER));
    customer.run(&["--version"]).prints(VERSION);

    let mut update = Pty::spawn(customer.pc.program(customer.bin("hermes-relay")).arg("update"));
    update.expect("Install it?").send("y\r").expect("100%").exits(0);
    customer.run(&["--version"]).prints(NEWER);
}

#[test]
#[ignore = "needs minisign and curl"]
fn a_flawed_release_leaves_the_old_version_working() {
    for (flaw, cause) in [
        (Flaw::Checksum, "does not match its signed checksum"),
        (Flaw::ChangedSums, "is not signed"),
        (Flaw::Stranger, "is not signed"),
        (Flaw::Replayed, "is not signed"),
        (Flaw::Unsigned, "404"),
        (Flaw::NoSums, "404"),
        (Flaw::Cut, "cannot download"),
        (Flaw::DoesNotRun, "does not run here"),
    ] {
        let customer = Customer::with_release_installed();
        customer.publish_flawed(flaw);
        customer.run(&["update", "--yes"]).exits(1).says(cause);
        customer.run(&["--version"]).success().prints(VERSION);
        assert_eq!(customer.installed_files(), ["hermes-relay"], "{flaw:?}");
    }
}

#[test]
#[ignore = "needs root, minisign and curl"]
fn an_unwritable_folder_is_named() {
    let customer = Customer::with_release_installed();
    customer.publish(NEWER);
    fs::set_permissions(customer.bin(""), Permissions::from_mode(0o555)).unwrap();

    let mut update = customer.pc.program("setpriv");
    update.arg("--bounding-set=-dac_override").arg(customer.bin("hermes-relay")).args(["update", "--yes"]);
    Process::spawn(&mut update).finish().exits(1).says("cannot write in").says(".hermes/bin");
    customer.run(&["--version"]).success().prints(VERSION);
}

#[test]
#[ignore = "needs minisign and curl"]
fn an_older_release_is_installed_only_by_force() {
    let customer = Customer::with_release_installed();
    customer.server.withdraw(&format!("desktop-v{VERSION}"));
    customer.publish("0.0.9");

    assert_eq!(customer.run(&["update", "--yes", "--json"]).success().json()["ahead_of_latest"], true);
    customer.run(&["--version"]).prints(VERSION);
    customer.run(&["update", "--yes", "--force"]).success();
    customer.run(&["--version"]).prints("0.0.9");
}

#[test]
#[ignore = "needs minisign and curl"]
fn the_tray_is_installed_in_the_matching_version_and_updated_with_the_command_line() {
    let customer = Customer::with_release_installed();
    let mut files = programs(VERSION);
    files.insert(super::CLI.into(), fs::read(customer.bin("hermes-relay")).unwrap());
    customer.server.withdraw(&format!("desktop-v{VERSION}"));
    customer.server.publish(&format!("desktop-v{VERSION}"), signed(files, VERSION, "publisher"));
    customer.publish(NEWER);

    customer.run(&["ui", "install", "--yes"]).success();
    assert_eq!(fs::read(customer.bin("hermes-relay-tray")).unwrap(), programs(VERSION)[TRAY]);
    customer.run(&["update", "--yes"]).success();
    assert_eq!(fs::read(customer.bin("hermes-relay-tray")).unwrap(), programs(NEWER)[TRAY]);
}

#[test]
#[ignore = "needs minisign and curl"]
fn a_running_daemon_serves_on_through_an_update() {
    let (customer, host) = (Customer::with_release_installed(), Host::start());
    customer.pc.pair(&host);
    customer.run(&["hosts", "access", "full-access", "--yes"]).success();
    customer.run(&["daemon", "start"]).success();
    customer.pc.wait_for_desktop(&host);
    customer.publish(NEWER);

    assert_eq!(customer.run(&["update", "--yes", "--json"]).success().json()["needs_restart"], true);
    let ran = customer.pc.result(&host, "desktop_terminal", json!({"command": "echo still here"}));
    assert_eq!(ran["stdout"], "still here\n");
}
