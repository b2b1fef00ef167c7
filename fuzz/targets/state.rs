//! One file of the state folder, beside a sound pairing. The first line says which, and the rest is its content.
#![no_main]

use std::fmt::Debug;
use std::fs;
use std::path::PathBuf;

use hermes_relay_core::access::{Access, Preset};
use hermes_relay_core::audit::Entry;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::secret::SessionToken;
use hermes_relay_fuzz::{scratch, start};
use hermes_relay_store::{Error, GrantId, GrantResponse, Login, Store};
use serde_json::{Map, Value};

const PAIRED: &str = r#"{"version":1,"sessions":{"ws://a":{"token":"t"},"ws://b":{"token":"u"}}}"#;
const BOM: &[u8] = "\u{feff}".as_bytes();

struct Case<'a> {
    store: Store,
    path: PathBuf,
    content: &'a [u8],
    /// The content, if it is a JSON object.
    object: Option<Map<String, Value>>,
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(end) = input.iter().position(|&byte| byte == b'\n') else { return };
    let (name, check): (_, fn(&Case)) = match &input[..end] {
        b"sessions" => ("remote-sessions.json", sessions),
        b"policy" => ("desktop-host-access.json", policy),
        b"control" => ("desktop-control.json", control),
        b"settings" => ("desktop-settings.json", settings),
        b"audit" => ("desktop-audit.jsonl", audit),
        b"request" => ("grant-bridge/request-g.json", request),
        b"response" => ("grant-bridge/response-g.json", response),
        b"status" => ("daemon-status.json", status),
        _ => return,
    };
    let (root, content) = (scratch(), &input[end + 1..]);
    let text = str::from_utf8(content).unwrap_or_default().trim_start_matches('\u{feff}');
    let (store, path) = (Store::at(root.path()), root.path().join(name));
    fs::write(store.sessions_path(), PAIRED).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    check(&Case { store, path, content, object: serde_json::from_str(text).ok() });
});

fn sessions(case @ Case { store, .. }: &Case) {
    let others = || {
        let all = store.sessions().unwrap_or_default();
        let others = all.iter().filter(|session| session.token.expose() != "new token");
        others.map(|session| (session.url.clone(), session.status_json(true))).collect::<Vec<_>>()
    };
    let mut before = case.read(others);
    if store.sessions().is_err() {
        assert_eq!(store.access(&url("a")).access, Access::RESTRICTED);
    }
    for session in store.sessions().unwrap_or_default() {
        assert_eq!(session.status_json(false)["token"], "(redacted)");
        let pinned = session.status_json(false)["certPinSha256"].is_string();
        assert!(!pinned || !session.route(&session.url).is_ok_and(|route| route.pin.is_none()));
    }
    let replaced = store.session(&url("a")).ok().flatten().map(|session| session.status_json(true));
    let login = Login::new(SessionToken::new("new token"));
    if let Some(saved) = case.change(&["sessions"], || store.save_pairing(&url("a"), &login)) {
        assert!(saved.token == login.token);
        let after = others();
        before.retain(|(_, status)| Some(status) != replaced.as_ref());
        assert!(before.iter().all(|other| after.contains(other)), "pairing changed another pairing");
    }
}

fn policy(case @ Case { store, .. }: &Case) {
    let access = |host| store.access(&url(host));
    let (a, b) = case.read(|| (access("a").access, access("b").access));
    if case.object.is_none() || access("a").problem.is_some() {
        assert_eq!(a, Access::RESTRICTED, "damage did not fail closed");
    }
    // Records at the top level move into `hosts`.
    let keys = case.object.iter().flat_map(Map::keys).map(String::as_str);
    let moved = keys.filter(|key| key.contains(':'));
    let ours: Vec<_> = moved.chain(["hosts", "version", "trusted_hosts", "full_access_hosts"]).collect();
    if case.change(&ours, || store.set_access(&url("a"), Preset::Standard.into())).is_some() {
        assert_eq!(access("a").access, Preset::Standard.into());
        assert_eq!(access("b").access, b, "one host's access changed another's");
    }
}

fn control(case @ Case { store, .. }: &Case) {
    let before = case.read(|| store.hosts().ok());
    if case.change(&["host_aliases"], || store.rename(&url("a"), "attic")).is_some() {
        let (before, after) = (before.unwrap(), store.hosts().unwrap());
        assert_eq!(after.alias(&url("a")), Some("attic"));
        assert_eq!((after.alias(&url("b")), &after.selected), (before.alias(&url("b")), &before.selected));
    }
}

fn settings(case @ Case { store, .. }: &Case) {
    let before = case.read(|| store.settings().ok());
    let enabled = case.object.as_ref().and_then(|file| file.get("computer_use_enabled")?.as_bool());
    assert_eq!(before.is_some_and(|settings| settings.computer_use), enabled == Some(true));
    let ours = [
        "computer_use_enabled",
        "computer_control_engine",
        "cua_cursor_enabled",
        "activity_screenshot_retention_enabled",
        "activity_screenshot_retention_days",
        "updated_at",
    ];
    if case.change(&ours, || store.update_settings(|settings| settings.agent_cursor ^= true)).is_some() {
        let mut expected = before.unwrap();
        expected.agent_cursor ^= true;
        assert_eq!(store.settings().unwrap(), expected);
    }
}

fn audit(case @ Case { store, .. }: &Case) {
    let before = case.read(|| store.audit(usize::MAX).unwrap());
    let entry = Entry::management(start(), "test", None, "appended".into());
    store.append_audit(&mut [entry.clone()]).unwrap();
    let mut after = store.audit(usize::MAX).unwrap();
    assert_eq!(after.pop().unwrap().entry, entry, "what was there swallowed a new entry");
    assert_eq!(after, before);
}

fn request(case @ Case { store, .. }: &Case) {
    let listed = case.read(|| store.grant_requests().unwrap());
    let resolved = store.resolve_grant(&grant(), &GrantResponse::Approved).ok();
    assert_eq!(resolved.as_slice(), listed, "what can be answered differs from what is listed");
    assert!(listed.iter().all(|request| request.id == grant()));
    assert!(store.resolve_grant(&grant(), &GrantResponse::Approved).is_err(), "answered twice");
}

fn response(case @ Case { store, .. }: &Case) {
    let taken = case.read(|| store.take_grant_response(&grant()).unwrap());
    let says_yes = case.object.as_ref().is_some_and(|file| file.get("approved") == Some(&true.into()));
    assert_eq!(taken == Some(GrantResponse::Approved), says_yes);
    assert_eq!(store.take_grant_response(&grant()).unwrap(), None, "an answer counted twice");
}

fn status(case @ Case { store, .. }: &Case) {
    if let Some(mut status) = case.read(|| store.daemon_status().ok().flatten()) {
        store.write_daemon_status(&mut status).unwrap();
        assert!(!status.is_stale());
        assert_eq!(store.daemon_status().unwrap(), Some(status));
    }
}

impl Case<'_> {
    /// Puts the content in place and reads it, with a byte-order mark and without.
    fn read<T: PartialEq + Debug>(&self, read: impl Fn() -> T) -> T {
        let [marked, plain] = [BOM, b""].map(|mark| {
            fs::write(&self.path, [mark, self.content].concat()).unwrap();
            read()
        });
        assert_eq!(marked, plain, "a byte-order mark changed the meaning");
        plain
    }

    /// A change either refuses and leaves the file alone, or keeps every key but `ours`.
    fn change<T>(&self, ours: &[&str], change: impl FnOnce() -> Result<T, Error>) -> Option<T> {
        let result = change();
        let written = fs::read(&self.path).unwrap();
        if let Err(error) = &result {
            assert!(matches!(error, Error::Damaged { .. }), "{error}");
            assert_eq!(written, self.content, "a damaged file was overwritten");
            return None;
        }
        let before = self.object.as_ref().expect("a file that does not parse was overwritten");
        let written = str::from_utf8(&written).unwrap().trim_start_matches('\u{feff}');
        let after: Map<String, Value> = serde_json::from_str(written).unwrap();
        for (key, value) in before.iter().filter(|(key, _)| !ours.contains(&key.as_str())) {
            assert_eq!(after.get(key), Some(value), "{key} was not kept");
        }
        result.ok()
    }
}

fn url(host: &str) -> RelayUrl {
    format!("ws://{host}").parse().unwrap()
}

fn grant() -> GrantId {
    "g".parse().unwrap()
}
