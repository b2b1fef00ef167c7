use std::sync::mpsc::{self, RecvTimeoutError};

use hermes_relay_core::access::Preset;
use hermes_relay_store::{Changed, DaemonStatus};

use crate::home::{HOST, Home, PATIENCE, login, url};

#[test]
fn each_kind_of_change_is_reported_from_an_empty_home_on() {
    let home = Home::new();
    let (sender, changes) = mpsc::channel();
    let _watch = home.watch(move |changed| drop(sender.send(changed))).unwrap();
    let until = |wanted: fn(&Changed) -> bool| while !wanted(&changes.recv_timeout(PATIENCE).unwrap()) {};

    home.save_pairing(&url(HOST), &login("t")).unwrap();
    until(|changed| matches!(changed, Changed::Sessions));
    home.cancel_grants("enough").unwrap();
    until(|changed| matches!(changed, Changed::Grants));
    home.set_access(&url(HOST), Preset::Standard.into()).unwrap();
    until(|changed| matches!(changed, Changed::Policy));
}

#[test]
fn logs_and_status_are_not_reported_and_dropping_ends_the_watch() {
    let home = Home::paired();
    let (sender, changes) = mpsc::channel();
    let watch = home.watch(move |changed| drop(sender.send(changed))).unwrap();
    home.append_audit(&mut [Default::default()]).unwrap();
    home.write_daemon_status(&mut DaemonStatus::starting(&url(HOST))).unwrap();
    home.cancel_grants("the marker").unwrap();

    assert!(matches!(changes.recv_timeout(PATIENCE), Ok(Changed::Grants)));
    drop(watch);
    let end = std::iter::repeat_with(|| changes.recv_timeout(PATIENCE))
        .find(|it| !matches!(it, Ok(Changed::Grants)));
    assert!(matches!(end, Some(Err(RecvTimeoutError::Disconnected))));
}
