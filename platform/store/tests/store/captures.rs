//! Files that the TypeScript client really wrote.

use std::path::PathBuf;
use std::process::Command;

use hermes_relay_core::access::{Access, Capability, Level, Preset};
use hermes_relay_store::{DaemonState, GrantResponse, Login};

use crate::home::{Home, POLICY, SESSIONS, url};

const HOST: &str = "ws://127.0.0.1:8767";

fn captured() -> Home {
    let captures = PathBuf::from(std::env::var_os("HERMES_RELAY_CAPTURES").expect("it names the captures"));
    let home = Home::new();
    let copy = Command::new("cp")
        .args(["-R", "--no-preserve=mode"])
        .arg(captures.join("state"))
        .arg(home.root())
        .status();
    assert!(copy.is_ok_and(|status| status.success()));
    home
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn every_captured_file_is_understood() {
    let home = captured();
    let session = home.session(&url(HOST)).unwrap().unwrap();
    assert_eq!((session.server_version.as_deref(), session.grants.len()), (Some("1.9.0"), 8));
    assert_eq!(home.device_id().unwrap(), home.text("desktop-device-id").trim());
    let hosts = home.hosts().unwrap();
    assert_eq!((hosts.alias(&session.url), &hosts.selected), (Some("homelab"), &Some(url(HOST))));
    assert_eq!(
        home.access(&url(HOST)).access,
        Access::from(Preset::FullAccess).with(Capability::Usb, Level::Ask)
    );
    assert!(home.settings().unwrap().computer_use);
    assert_eq!(home.audit(usize::MAX).unwrap().len(), home.text("desktop-audit.jsonl").lines().count());

    let status = home.daemon_status().unwrap().unwrap();
    assert_eq!(status.state, DaemonState::Connected);
    assert_eq!(serde_json::to_value(&status).unwrap(), home.json("daemon-status.json"));

    let request = home.grant_requests().unwrap().remove(0);
    assert_eq!(
        serde_json::to_value(&request).unwrap(),
        home.json(&format!("grant-bridge/request-{}.json", request.id))
    );
    assert_eq!(home.take_grant_response(&request.id).unwrap(), Some(GrantResponse::Approved));
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn saving_what_is_already_there_changes_only_the_date() {
    let home = captured();
    let (sessions, mut policy) = (home.text(SESSIONS), home.json(POLICY));
    let session = home.sessions().unwrap().remove(0);
    let login = Login {
        server_version: session.server_version,
        expires_at: session.expires_at,
        grants: session.grants,
        ..Login::new(session.token)
    };
    home.save_login(&url(HOST), &login.token, &login).unwrap();
    home.set_access(&url(HOST), home.access(&url(HOST)).access).unwrap();

    assert_eq!(home.text(SESSIONS), sessions);
    policy["hosts"][HOST]["updated_at"] = home.json(POLICY)["hosts"][HOST]["updated_at"].take();
    assert_eq!(home.json(POLICY), policy);
}
