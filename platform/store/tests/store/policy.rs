use hermes_relay_core::access::{Access, Capability, Level, Preset};
use hermes_relay_store::{Error, HostAccess};
use serde_json::json;

use crate::home::{HOST, Home, POLICY, SESSIONS, login, url};

const ROUTE: &str = "ws://100.64.0.9:8767";

fn consented() -> Home {
    let home = Home::new();
    let record =
        json!({ "token": "t", "tools_consented": true, "route_candidates": [{ "relay": { "url": ROUTE } }] });
    home.write(SESSIONS, json!({ "sessions": { HOST: record } }));
    home
}

fn access(home: &Home) -> Access {
    home.access(&url(HOST)).access
}

#[test]
fn a_new_host_asks_every_time_and_pairing_again_keeps_its_policy() {
    let home = Home::paired();
    assert_eq!(access(&home), Preset::AskEveryTime.into());

    home.set_access(&url(HOST), Preset::Standard.into()).unwrap();
    home.save_pairing(&url(HOST), &login("second")).unwrap();
    assert_eq!(access(&home), Preset::Standard.into());
}

#[test]
fn every_stored_form_is_read() {
    let standard = Access::from(Preset::Standard);
    let forms = [
        (json!({ "hosts": { HOST: "structured" } }), standard),
        (json!({ HOST: { "mode": "structured" } }), standard),
        (json!({ "hosts": { "WS://NAS.test:8767/": "ask" } }), Access::RESTRICTED),
        (json!({ "full_access_hosts": [HOST] }), Preset::FullAccess.into()),
        (json!({ "trusted_hosts": [HOST], "full_access_hosts": [HOST] }), Preset::Trusted.into()),
        (
            json!({ HOST: "structured", format!("{HOST}/"): "ask_every_time" }),
            standard.with(Capability::Files, Level::Ask),
        ),
        (
            json!({ HOST: { "access_mode": "structured", "capabilities": { "usb": "disabled", "files": 3 } } }),
            standard.with(Capability::Usb, Level::Disabled),
        ),
        (
            json!({ HOST: { "access_mode": "custom", "capabilities": { "files": "ask" } } }),
            Access::RESTRICTED.with(Capability::Files, Level::Ask),
        ),
        (
            json!({ HOST: { "access_mode": "full_access", "capabilities": { "usb": "ask" } } }),
            Preset::FullAccess.into(),
        ),
    ];
    for (file, expected) in forms {
        let home = consented();
        home.write(POLICY, &file);
        let found = home.access(&url(HOST));
        assert_eq!((found.access, found.recorded), (expected, true), "{file}");
    }
}

#[test]
fn only_consent_with_no_record_at_all_is_trusted() {
    let home = consented();
    assert_eq!(access(&home), Preset::Trusted.into());
    home.set_consent(&url(HOST), false).unwrap();
    assert_eq!(access(&home), Access::RESTRICTED);
}

#[test]
fn a_record_that_was_written_or_seen_and_is_gone_means_restricted() {
    let histories: [fn(&Home); 4] = [
        |home| home.set_access(&url(HOST), Preset::FullAccess.into()).unwrap(),
        |home| _ = (home.write(POLICY, json!({ "hosts": { HOST: "ask_every_time" } })), access(home)),
        |home| _ = (home.write(POLICY, json!({ "full_access_hosts": [HOST] })), home.access(&url("ws://b"))),
        |home| _ = (home.write(POLICY, "{"), access(home)),
    ];
    for history in histories {
        let home = consented();
        history(&home);

        home.write(POLICY, json!({ "hosts": {} }));
        assert_eq!(access(&home), Access::RESTRICTED);
        std::fs::remove_file(home.path(POLICY)).unwrap();
        assert_eq!(access(&home), Access::RESTRICTED);

        home.save_pairing(&url(HOST), &login("again")).unwrap();
        assert_eq!(access(&home), Preset::AskEveryTime.into());
    }
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn a_host_whose_past_cannot_be_read_is_not_trusted() {
    let home = consented();
    std::fs::create_dir_all(home.path("relay-client")).unwrap();
    std::os::unix::fs::symlink("recorded", home.path("relay-client/recorded")).unwrap();
    let found = home.access(&url(HOST));
    assert_eq!((found.access, found.problem.is_some()), (Access::RESTRICTED, true));
}

#[test]
fn a_policy_that_cannot_be_read_is_restricted_and_says_why() {
    let unknown_mode = json!({ "hosts": { HOST: { "access_mode": "restrcted" } } }).to_string();
    for damage in ["", "{", "[]", r#"{"hosts":[]}"#, &unknown_mode] {
        let home = consented();
        home.write(POLICY, damage);
        let found = home.access(&url(HOST));
        assert_eq!(found.access, Access::RESTRICTED, "{damage}");
        assert!(matches!(found.problem, Some(Error::Damaged { path, .. }) if path == home.path(POLICY)));
    }
}

#[test]
fn a_damaged_policy_is_kept_and_costs_no_pairing() {
    let home = Home::new();
    home.write(POLICY, "{");
    home.save_pairing(&url(HOST), &login("spent code")).unwrap();

    assert!(home.set_access(&url(HOST), Preset::FullAccess.into()).is_err());
    assert_eq!(home.text(POLICY), "{");
    assert!(!home.sessions().unwrap()[0].tools_consented);
}

#[test]
fn another_route_has_the_policy_of_its_host() {
    let home = consented();
    home.write(POLICY, json!({ "hosts": { HOST: "ask", ROUTE: "full_access" } }));
    assert_eq!(home.access(&url(ROUTE)).access, Access::RESTRICTED);
}

#[test]
fn setting_access_sets_consent_to_match() {
    let home = Home::paired();
    for (preset, consent) in [(Preset::Standard, true), (Preset::Restricted, false)] {
        home.set_access(&url(HOST), preset.into()).unwrap();
        assert_eq!(home.json(SESSIONS)["sessions"][HOST]["tools_consented"], consent);
        assert_eq!(home.json(POLICY)["hosts"][HOST]["access_mode"], preset.stored_name());
    }
}

#[test]
fn one_capability_can_be_taken_from_full_access() {
    let home = Home::paired();
    home.set_access(&url(HOST), Preset::FullAccess.into()).unwrap();
    home.set_capability(&url(HOST), Capability::Usb, Level::Ask).unwrap();
    assert_eq!(access(&home), Access::from(Preset::FullAccess).with(Capability::Usb, Level::Ask));
}

#[test]
fn writing_an_old_file_keeps_other_hosts_and_unknown_keys_at_every_level() {
    let home = consented();
    let record = json!({ "mode": "ask", "note": 2, "capabilities": { "printer": "ask" } });
    let file = json!({ "note": 1, format!("{HOST}/"): record, "ws://b": "structured", "trusted_hosts": [HOST, "ws://c"] });
    home.write(POLICY, file);
    home.set_access(&url(HOST), Preset::FullAccess.into()).unwrap();

    assert_eq!(access(&home), Preset::FullAccess.into());
    assert_eq!(home.access(&url("ws://b")).access, Preset::Standard.into());
    assert_eq!(home.access(&url("ws://c")).access, Preset::Trusted.into());
    let file = home.json(POLICY);
    let record = &file["hosts"][HOST];
    assert_eq!(
        json!([file["note"], record["note"], record["capabilities"]["printer"]]),
        json!([1, 2, "ask"])
    );
}

#[test]
fn forgetting_one_spelling_does_not_make_the_other_trusted() {
    let home = Home::new();
    let record = json!({ "token": "t", "tools_consented": true });
    home.write(SESSIONS, json!({ "sessions": { HOST: record, format!("{HOST}/"): record } }));
    home.set_access(&url(HOST), Preset::AskEveryTime.into()).unwrap();

    home.forget(&url(&format!("{HOST}/"))).unwrap();
    assert_eq!(access(&home), Preset::AskEveryTime.into());
}

#[test]
fn many_hosts_read_together_get_what_each_gets_alone() {
    let (home, host) = (Home::new(), |name: &str| format!("ws://{name}.test:8767"));
    let names = ["standard", "unknown-mode", "bad-rules", "trusted", "twice"];
    let record = json!({ "token": "t", "tools_consented": true });
    let sessions: serde_json::Map<_, _> = names.iter().map(|name| (host(name), record.clone())).collect();
    home.write(SESSIONS, json!({ "sessions": sessions }));
    let hosts = json!({
        host("standard"): "structured", host("unknown-mode"): "?", host("bad-rules"): "full_access",
        host("twice"): "full_access", host("TWICE"): "ask_every_time",
    });
    home.write(POLICY, json!({ "hosts": hosts }));
    let rules = json!({ host("bad-rules"): { "rules": 1 }, host("standard"): { "rules": [{ "verdict": "deny", "command": ["rm"] }] } });
    home.write("relay-client/rules.json", json!({ "version": 1, "hosts": rules }));
    let outline = |found: HostAccess| (found.access, found.rulebook.rules.len(), found.problem.is_some());
    let sessions = home.sessions().unwrap();
    let assert_both = |expected: [_; 5]| {
        assert_eq!(home.accesses(&sessions).into_iter().map(outline).collect::<Vec<_>>(), expected);
        assert_eq!(names.map(|name| outline(home.access(&url(&host(name))))), expected);
    };

    let (locked, open) =
        ((Access::RESTRICTED, 0, true), |preset: Preset, rules| (preset.into(), rules, false));
    assert_both([
        open(Preset::Standard, 1),
        locked,
        locked,
        open(Preset::Trusted, 0),
        open(Preset::AskEveryTime, 0),
    ]);
    home.write(POLICY, "{");
    assert_both([locked; 5]);
}
