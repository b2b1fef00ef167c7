use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;

use hermes_relay_os::ipc::Stream;
use hermes_relay_store::Store;

use crate::home::{HOST, Home, PATIENCE, as_other_process, crash, hold, url};

#[test]
fn each_host_has_one_seat_whose_holder_can_be_reached() {
    let (home, host) = (Home::new(), url(HOST).id());
    let seat = home.try_take_seat(&host).unwrap().unwrap();
    assert!(home.try_take_seat(&url("ws://NAS.test:8767/").id()).unwrap().is_none());
    let _other = home.try_take_seat(&url("ws://other.test").id()).unwrap().unwrap();

    let holder = home.seat_holder(&host).unwrap().unwrap();
    assert!(seat.secret().matches(holder.secret.expose()));
    let _stream = Stream::connect(&holder.address).unwrap();
    assert!(seat.listener().accept().unwrap().is_some());
    #[cfg(unix)]
    assert_eq!(home.mode(holder.address.with_extension("json").to_str().unwrap()), 0o600);
    let hosts: Vec<_> = home.seat_holders().unwrap().into_iter().map(|holder| holder.host).collect();
    assert_eq!(hosts, [HOST, "ws://other.test"]);
}

#[test]
fn a_successor_has_a_new_secret_and_keeps_its_socket() {
    let (home, host) = (Home::new(), url(HOST).id());
    let first = home.take_seat(&host).unwrap();
    let (old_listener, old_secret) = (first.listener(), first.secret().clone());
    drop(first);
    assert!(old_listener.accept().unwrap().is_none());
    assert!(home.seat_holder(&host).unwrap().is_none());

    let second = home.take_seat(&host).unwrap();
    drop(old_listener);
    assert!(!second.secret().matches(old_secret.expose()));
    assert!(Stream::connect(&home.seat_holder(&host).unwrap().unwrap().address).is_ok());
}

#[test]
fn a_crash_frees_the_claim_and_hands_the_seat_to_a_waiter() {
    let host = url(HOST).id();
    if let Some(store) = as_other_process() {
        return hold((store.try_claim(&host).unwrap().unwrap(), store.take_seat(&host).unwrap()));
    }
    let home = Home::new();
    let daemon = home.holding_process();
    assert!(home.is_claimed(&host).unwrap() && home.try_claim(&host).unwrap().is_none());
    let (store, waiter_host, (sender, seated)) = (Store::clone(&home), host.clone(), mpsc::channel());
    thread::spawn(move || sender.send(store.take_seat(&waiter_host).unwrap()).is_ok());
    assert_eq!(home.seat_holder(&host).unwrap().unwrap().pid, daemon.id());

    crash(daemon);
    let _seat = seated.recv_timeout(PATIENCE).unwrap();
    assert!(!home.is_claimed(&host).unwrap());
    assert_eq!(home.seat_holder(&host).unwrap().unwrap().pid, std::process::id());
}

#[test]
fn a_crashed_holder_is_not_listed() {
    if let Some(store) = as_other_process() {
        return hold(store.take_seat(&url(HOST).id()).unwrap());
    }
    let home = Home::new();
    crash(home.holding_process());
    assert!(home.seat_holders().unwrap().is_empty());
}

#[test]
fn asking_about_a_claim_never_makes_one_fail() {
    let (home, host, done) = (Home::new(), url(HOST).id(), AtomicBool::new(false));
    let failures = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                home.is_claimed(&host).unwrap();
            }
        });
        let failures = (0..2000).filter(|_| !matches!(home.try_claim(&host), Ok(Some(_)))).count();
        done.store(true, Ordering::Relaxed);
        failures
    });
    assert_eq!(failures, 0);
}
