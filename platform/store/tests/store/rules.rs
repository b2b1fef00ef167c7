use std::sync::mpsc;

use hermes_relay_core::access::{Access, Preset};
use hermes_relay_core::policy::{Rule, Rulebook, Scope, Verdict};
use hermes_relay_store::{Changed, Error};
use serde_json::json;

use crate::home::{HOST, Home, PATIENCE, login, url};

const RULES: &str = "relay-client/rules.json";
const OTHER: &str = "ws://other.test:8767";

fn no_pushing(rulebook: &mut Rulebook) {
    rulebook
        .rules
        .insert(Rule { verdict: Verdict::Deny, scope: Scope::Command(vec!["git".into(), "push".into()]) });
}

#[test]
#[cfg(unix)] // It needs bash.
fn rules_belong_to_one_host_and_go_when_it_is_forgotten() {
    let home = Home::paired();
    home.save_pairing(&url(OTHER), &login("other")).unwrap();
    home.change_rulebook(&url(HOST), no_pushing).unwrap();
    home.change_rulebook(&url(OTHER), |book| book.folders.insert("/work".into())).unwrap();

    let denial = json!({"verdict": "deny", "command": ["git", "push"]});
    assert_eq!(home.json(RULES)["hosts"][HOST], json!({"rules": [denial], "folders": [], "caches": []}));
    #[cfg(unix)]
    assert_eq!(home.mode(RULES), 0o600);
    assert!(home.access(&url(OTHER)).rulebook.rules.is_empty());

    home.forget(&url(HOST)).unwrap();
    home.save_pairing(&url(HOST), &login("again")).unwrap();
    assert_eq!(home.access(&url(HOST)).rulebook, Rulebook::default());
    assert_eq!(home.access(&url(OTHER)).rulebook.folders.len(), 1);
}

#[test]
#[cfg(unix)] // It needs bash.
fn a_file_that_is_not_wholly_understood_means_restricted_and_is_kept() {
    let home = Home::paired();
    home.set_access(&url(HOST), Preset::FullAccess.into()).unwrap();
    let record = |record| json!({"version": 1, "hosts": {HOST: record}}).to_string();
    let rule = |rule| record(json!({"rules": [rule]}));
    for content in [
        String::new(),
        "{".into(),
        json!({"version": 2, "hosts": {}}).to_string(),
        json!({"version": 1, "hosts": []}).to_string(),
        json!({"version": 1, "hosts": {HOST: {}, HOST.to_uppercase(): {}}}).to_string(),
        record(json!([])),
        record(json!({"folders": ["relative"]})),
        record(json!({"folder": ["/work"]})),
        record(json!({"folders": "/work"})),
        record(json!({"caches": ["/home/me/work/.."]})),
        rule(json!({"verdict": "deny", "read": "/a//b"})),
        rule(json!({"verdict": "deny", "command": ["git push"]})),
        rule(json!({"verdict": "never", "read": "/a"})),
        rule(json!({"verdict": "deny", "command": []})),
        rule(json!({"verdict": "deny", "read": "/a", "write": "/a"})),
    ] {
        home.write(RULES, &content);

        let found = home.access(&url(HOST));
        assert_eq!(found.access, Access::RESTRICTED, "{content}");
        assert!(found.problem.unwrap().to_string().contains("rules.json is damaged"));
        assert!(home.change_rulebook(&url(HOST), no_pushing).is_err());
        assert_eq!(home.text(RULES), content);
    }
}

#[test]
fn losing_the_record_of_a_limited_host_means_restricted_until_the_user_agrees() {
    let home = Home::paired();
    home.set_access(&url(HOST), Preset::FullAccess.into()).unwrap();
    home.change_rulebook(&url(HOST), no_pushing).unwrap();
    home.write(RULES, json!({"version": 1, "host": home.json(RULES)["hosts"]}).to_string());
    assert_eq!(home.access(&url(HOST)).access, Access::RESTRICTED);
    let Err(Error::LimitsGone { path, mark, .. }) = home.change_rulebook(&url(HOST), no_pushing) else {
        panic!("a change must not start afresh");
    };

    std::fs::remove_file(path).unwrap();
    assert_eq!(home.access(&url(HOST)).access, Access::RESTRICTED);

    std::fs::remove_file(mark).unwrap();
    assert_eq!(home.access(&url(HOST)).access, Preset::FullAccess.into());
}

#[test]
fn a_change_keeps_unknown_keys_and_is_reported_to_a_watch() {
    let home = Home::paired();
    home.write(RULES, format!("\u{feff}{}\r\n", json!({"version": 1, "a": 1, "hosts": {OTHER: {"b": 2}}})));
    let (sender, changes) = mpsc::channel();
    let _watch = home.watch(move |changed| drop(sender.send(changed))).unwrap();

    home.change_rulebook(&url(HOST), no_pushing).unwrap();

    assert!(matches!(changes.recv_timeout(PATIENCE), Ok(Changed::Policy)));
    let file = home.json(RULES);
    assert_eq!((&file["a"], &file["hosts"][OTHER]["b"]), (&json!(1), &json!(2)));
}
