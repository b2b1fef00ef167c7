#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, symlink};

use hermes_relay_core::host::Pin;
use hermes_relay_store::{Error, Login};
use serde_json::json;

use crate::home::{HOST, Home, POLICY, SESSIONS, as_other_process, login, url};

const TAILNET: &str = "wss://nas.tailnet.test/relay/ws";
const BROKER_TOKEN: &str = "broker-0123456789abcdef0123456789abcdef";

fn with_routes() -> Home {
    let home = Home::new();
    let candidate = json!({
        "role": "reach",
        "relay": { "url": TAILNET },
        "proxy": { "pinSha256": Pin::of(b"invite").to_string() },
        "broker": { "token": BROKER_TOKEN },
    });
    let record = json!({
        "token": "79d2cf41-0000-4000-8000-000000008d8c",
        "ttl_expires_at": 1801677478.5,
        "route_candidates": [candidate],
        "later": { "nested": 1 },
    });
    home.write(SESSIONS, json!({ "version": 1, "note": "mine", "sessions": { HOST: record, "junk": 7 } }));
    home
}

#[test]
fn reading_an_empty_home_creates_nothing() {
    let home = Home::new();
    assert!(home.sessions().unwrap().is_empty());
    assert!(home.hosts().unwrap().selected.is_none());
    assert!(home.access(&url(HOST)).problem.is_none());
    assert!(home.audit(50).unwrap().is_empty());
    assert!(home.daemon_status().unwrap().is_none());
    assert!(home.grant_requests().unwrap().is_empty());
    assert!(home.seat_holders().unwrap().is_empty());
    assert!(!home.is_claimed(&url(HOST).id()).unwrap());
    assert!(!home.root().exists());
}

#[test]
#[cfg(unix)] // It needs POSIX modes.
fn a_pairing_is_private_even_where_the_old_file_was_not() {
    let home = Home::paired();
    assert_eq!([home.mode(""), home.mode(SESSIONS), home.mode(POLICY)], [0o700, 0o600, 0o600]);

    let home = with_routes();
    home.set_consent(&url(HOST), true).unwrap();
    assert_eq!(home.mode(SESSIONS), 0o600);
}

#[test]
fn a_host_is_found_exactly_then_by_route_then_by_any_spelling() {
    let home = Home::new();
    let routed = json!({ "token": "routed", "route_candidates": [{ "relay": { "url": "ws://B:1" } }] });
    let sessions =
        json!({ "ws://b:1": { "token": "bare" }, "ws://b:1/": { "token": "slash" }, "ws://a:1": routed });
    home.write(SESSIONS, json!({ "sessions": sessions }));
    let token = |text| home.session(&url(text)).unwrap().map(|session| session.token.expose().to_owned());

    assert_eq!(token("ws://b:1/").unwrap(), "slash");
    assert_eq!(token("ws://B:1").unwrap(), "routed");
    assert_eq!(token("WS://b:1//").unwrap(), "bare");
    assert_eq!(token("wss://b:1"), None);
}

#[test]
fn a_route_has_its_own_pin_and_a_broken_pin_is_never_taken_for_none() {
    let home = with_routes();
    let session = home.session(&url(TAILNET)).unwrap().unwrap();
    assert_eq!(session.url, url(HOST));
    assert_eq!(session.route(&url(TAILNET)).unwrap().pin, Some(Pin::of(b"invite")));
    assert_eq!(session.route(&url(HOST)).unwrap().pin, None);

    home.write(
        SESSIONS,
        json!({ "sessions": { TAILNET: { "token": "t", "cert_pin_sha256": "sha256/cut" } } }),
    );
    assert!(home.session(&url(TAILNET)).unwrap().unwrap().route(&url(TAILNET)).is_err());
}

#[test]
fn pairing_again_keeps_unknown_keys_and_nothing_stale() {
    let home = with_routes();
    home.save_pairing(&url(HOST), &Login { pin: Some(Pin::of(b"old")), ..login("second") }).unwrap();
    let session = home.save_pairing(&url("ws://NAS.test:8767/"), &login("third")).unwrap();

    assert_eq!((session.token.expose(), session.expires_at), ("third", None));
    assert_eq!(session.route(&url(HOST)).unwrap().pin, None);
    assert_eq!(session.other_urls().count(), 0);
    let file = home.json(SESSIONS);
    assert_eq!(file["sessions"].as_object().unwrap().keys().collect::<Vec<_>>(), [HOST, "junk"]);
    assert_eq!((&file["note"], &file["sessions"][HOST]["later"]), (&json!("mine"), &json!({ "nested": 1 })));
}

#[test]
#[cfg(unix)] // It needs POSIX modes.
fn a_login_that_tells_nothing_new_writes_nothing() {
    let home = Home::new();
    let same =
        Login { expires_at: Some(1801677478.8247137), grants: [("chat".into(), None)].into(), ..login("t") };
    home.save_pairing(&url(HOST), &same).unwrap();
    let inode = || home.path(SESSIONS).metadata().unwrap().ino();
    let before = inode();

    home.save_login(&url(HOST), &same.token, &same).unwrap();
    assert_eq!(inode(), before);

    home.save_login(&url(HOST), &same.token, &Login { expires_at: None, ..same.clone() }).unwrap();
    assert_eq!(home.sessions().unwrap()[0].expires_at, None);
}

#[test]
fn a_login_adds_a_pin_but_never_replaces_one() {
    let (home, host) = (Home::new(), url(TAILNET));
    home.save_pairing(&host, &login("t")).unwrap();
    for pin in [Some(Pin::of(b"first")), Some(Pin::of(b"second")), None] {
        home.save_login(&host, &login("t").token, &Login { pin, ..login("t") }).unwrap();
        assert_eq!(home.sessions().unwrap()[0].route(&host).unwrap().pin, Some(Pin::of(b"first")));
    }
}

#[test]
fn a_late_login_undoes_neither_a_new_pairing_nor_forgetting() {
    let home = Home::paired();
    home.save_pairing(&url(HOST), &login("second")).unwrap();
    home.save_login(&url(HOST), &login("first").token, &login("first")).unwrap();
    assert_eq!(home.sessions().unwrap()[0].token.expose(), "second");

    home.forget(&url(HOST)).unwrap();
    home.save_login(&url(HOST), &login("second").token, &login("second")).unwrap();
    assert!(home.sessions().unwrap().is_empty());
}

#[test]
fn a_damaged_file_is_named_unquoted_and_never_overwritten() {
    for damage in
        [r#"{"sessions":{"ws://a":{"token":"secret""#, "", r#""secret""#, r#"{"sessions":["secret"]}"#]
    {
        let home = Home::new();
        home.write(SESSIONS, damage);
        let error = home.save_pairing(&url(HOST), &login("new")).err().unwrap();

        assert!(matches!(&error, Error::Damaged { path, .. } if *path == home.path(SESSIONS)));
        assert!(!error.to_string().contains("secret"), "{error}");
        assert_eq!(home.text(SESSIONS), damage);
    }
}

#[test]
fn a_byte_order_mark_and_crlf_read_like_a_clean_file() {
    let home = Home::paired();
    home.write(SESSIONS, format!("\u{feff}{}", home.text(SESSIONS).replace('\n', "\r\n")));
    home.set_consent(&url(HOST), true).unwrap();
    assert_eq!(home.json(SESSIONS)["sessions"][HOST]["token"], "first");
}

#[test]
#[cfg(unix)] // It needs symbolic links.
fn a_file_that_is_a_link_stays_one() {
    let home = Home::paired();
    let elsewhere = home.scratch.path().join("dotfiles.json");
    std::fs::rename(home.path(SESSIONS), &elsewhere).unwrap();
    symlink(&elsewhere, home.path(SESSIONS)).unwrap();

    home.save_pairing(&url(HOST), &login("second")).unwrap();
    assert!(std::fs::read_to_string(elsewhere).unwrap().contains("second"));
}

#[test]
fn processes_that_pair_at_once_lose_no_pairing() {
    if let Some(store) = as_other_process() {
        for port in 1..=10 {
            store
                .save_pairing(&url(&format!("ws://p{}.test:{port}", std::process::id())), &login("t"))
                .unwrap();
        }
        return;
    }
    let home = Home::new();
    let children: Vec<_> = (0..4).map(|_| home.other_process().spawn().unwrap()).collect();
    children.into_iter().for_each(|child| assert!(child.wait_with_output().unwrap().status.success()));

    assert_eq!(home.sessions().unwrap().len(), 40);
    assert_eq!(home.json(POLICY)["hosts"].as_object().unwrap().len(), 40);
}

#[test]
fn forgetting_removes_the_alias_and_policy_and_selects_the_next_host() {
    let home = Home::paired();
    home.save_pairing(&url(TAILNET), &login("other")).unwrap();
    home.select(&url(HOST)).unwrap();
    home.rename(&url(HOST), "nas").unwrap();

    home.forget(&url(HOST)).unwrap();
    assert_eq!(home.json("desktop-control.json"), json!({ "relay_url": TAILNET }));
    assert_eq!(home.json(POLICY)["hosts"].as_object().unwrap().keys().collect::<Vec<_>>(), [TAILNET]);
    assert!(matches!(home.forget(&url(HOST)), Err(Error::NotPaired(_))));
}

#[test]
fn forgetting_that_cannot_finish_keeps_the_pairing() {
    for damaged in [POLICY, "desktop-control.json"] {
        let home = Home::paired();
        home.write(damaged, "{");
        assert!(home.forget(&url(HOST)).is_err());
        assert_eq!(home.sessions().unwrap().len(), 1);
    }
}

#[test]
fn status_masks_every_token_unless_asked() {
    let session = with_routes().sessions().unwrap().remove(0);
    let masked = session.status_json(false);
    assert_eq!((&masked["token"], &masked["ttlExpiresAt"]), (&json!("(redacted)"), &json!(1801677478.5)));
    assert!(!masked.to_string().contains(BROKER_TOKEN));
    assert_eq!(session.status_json(true)["routeCandidates"][0]["broker"]["token"], BROKER_TOKEN);
}
