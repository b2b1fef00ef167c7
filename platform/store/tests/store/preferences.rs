use std::path::Path;

use hermes_relay_core::access::Preset;
use hermes_relay_store::{Error, Retention, Store};
use serde_json::json;

use crate::home::{HOST, Home, POLICY, as_other_process, url};

#[test]
fn everyone_who_asks_at_once_gets_the_same_device_id() {
    let home = Home::new();
    let ids = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| home.device_id().unwrap())).map(|asker| asker.join().unwrap())
    });
    assert!(ids.iter().all(|id| format!("{id}\n") == home.text("desktop-device-id")));
}

#[test]
fn a_device_id_is_read_in_any_case_and_junk_is_replaced() {
    let home = Home::new();
    home.write("desktop-device-id", "\u{feff}8C440296-D848-4D27-9E85-DFF34A2B8A09\r\n");
    assert_eq!(home.device_id().unwrap(), "8c440296-d848-4d27-9e85-dff34a2b8a09");

    home.write("desktop-device-id", "unknown");
    assert_eq!(home.device_id().unwrap().len(), 36);
}

#[test]
fn only_a_paired_host_is_selected_or_named() {
    let home = Home::paired();
    home.write("desktop-control.json", json!({ "blocked_apps": ["bank"] }));
    assert!(matches!(home.select(&url("ws://stranger")), Err(Error::NotPaired(_))));
    for bad in [" ", "a\tb", &"x".repeat(65)] {
        assert!(matches!(home.rename(&url(HOST), bad), Err(Error::InvalidAlias)));
    }
    home.select(&url("ws://NAS.test:8767/")).unwrap();
    home.rename(&url(HOST), " Büro ").unwrap();

    let expected = json!({ "blocked_apps": ["bank"], "relay_url": HOST, "host_aliases": { HOST: "Büro" } });
    assert_eq!(home.json("desktop-control.json"), expected);
    assert_eq!(home.hosts().unwrap().alias(&url(HOST)), Some("Büro"));
}

#[test]
fn settings_have_safe_defaults_and_keep_unknown_keys() {
    let home = Home::new();
    let odd =
        json!({ "computer_use_enabled": "yes", "activity_screenshot_retention_days": 12, "theme": "dark" });
    home.write("desktop-settings.json", odd);
    let settings = home.settings().unwrap();
    assert_eq!((settings.computer_use, settings.retention), (false, Retention::Week));

    home.update_settings(|settings| settings.retention = Retention::Month).unwrap();
    assert_eq!(home.settings().unwrap().retention.days(), 30);
    assert_eq!(home.json("desktop-settings.json")["theme"], "dark");
}

#[test]
fn a_number_in_quotes_is_still_that_number() {
    let home = Home::new();
    home.write("desktop-settings.json", json!({ "activity_screenshot_retention_days": "1" }));
    assert_eq!(home.settings().unwrap().retention, Retention::Day);
}

#[test]
fn a_moved_file_is_used_and_guarded_in_both_places() {
    if let Some(default) = as_other_process() {
        let store = Store::from_env().unwrap();
        store.set_access(&url(HOST), Preset::Standard.into()).unwrap();
        let guarded = |path: &Path| store.own_paths().iter().any(|own| path.starts_with(own));
        let home = default.root().parent().unwrap();
        for name in ["moved/policy.json", ".hermes/desktop-host-access.json", "programs/hermes-relay"] {
            assert!(guarded(&home.join(name)), "{name}");
        }
        for name in ["notes.txt", "programs/other", ".hermes/config.yaml"] {
            assert!(!guarded(&home.join(name)), "{name}");
        }
        return;
    }
    let home = Home::paired();
    let mut other = home.other_process();
    other.current_dir(home.scratch.path()).env("HERMES_RELAY_HOST_ACCESS_POLICY_PATH", "moved/policy.json");
    other.env("HERMES_RELAY_INSTALL_DIR", "programs").env("HERMES_RELAY_GRANT_BRIDGE_DIR", "");
    assert!(other.output().unwrap().status.success());

    assert_eq!(home.json("../moved/policy.json")["hosts"][HOST]["access_mode"], "structured");
    assert_eq!(home.json(POLICY)["hosts"][HOST]["access_mode"], "ask_every_time");
}

#[test]
fn everything_that_the_store_writes_is_guarded() {
    let home = Home::paired();
    home.device_id().unwrap();
    home.select(&url(HOST)).unwrap();
    home.update_settings(|settings| settings.computer_use = true).unwrap();
    home.append_audit(&mut [Default::default()]).unwrap();
    home.append_daemon_log("started").unwrap();
    home.cancel_grants("enough").unwrap();
    let _held = (home.lock_daemon_instance().unwrap(), home.lock_daemon_lifecycle("daemon start").unwrap());

    let own = home.own_paths();
    for entry in home.root().read_dir().unwrap() {
        let path = entry.unwrap().path();
        assert!(own.contains(&path), "{}", path.display());
    }
}
