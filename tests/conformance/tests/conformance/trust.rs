//! Whom a `wss` client gives its credential to.

use std::sync::{Arc, Mutex};

use hermes_relay_core::connection::Failure;
use hermes_relay_core::host::Pin;
use hermes_relay_loopback::{Certs, Relay};

use crate::drivers::{Trust, now};
use crate::world::{Setup, World};

cases!([wss]:
    an_untrusted_certificate_gets_no_credential,
    a_pin_does_not_stand_in_for_trust,
    a_certificate_for_another_name_gets_no_credential,
    a_changed_key_gets_no_credential,
    the_first_key_is_pinned_for_later_connections,
);

fn an_untrusted_certificate_gets_no_credential(world: &World) {
    let cause = refused(world, |setup| Setup { trust: Trust::default(), ..setup });

    assert!(matches!(cause, Failure::Untrusted(_)), "{cause}");
}

fn a_pin_does_not_stand_in_for_trust(world: &World) {
    let cause = refused(world, |mut setup| {
        setup.target.route.pin = Some(pin(certs(world)));
        Setup { trust: Trust::with_extra_roots(&Certs::generate().unwrap().ca_pem).unwrap(), ..setup }
    });

    assert!(matches!(cause, Failure::Untrusted(_)), "{cause}");
}

fn a_certificate_for_another_name_gets_no_credential(world: &World) {
    let relay = world.relay.address();

    let cause = refused(world, |setup| setup.named("other.invalid", move || Ok(vec![relay])));

    assert!(matches!(&cause, Failure::Untrusted(why) if why.contains("other.invalid")), "{cause}");
}

fn a_changed_key_gets_no_credential(world: &World) {
    let pinned = Pin::of(b"an earlier key");

    let cause = refused(world, |mut setup| {
        setup.target.route.pin = Some(pinned);
        setup.retrying()
    });

    assert_eq!(cause, Failure::KeyChanged { pinned, found: pin(certs(world)) });
}

fn the_first_key_is_pinned_for_later_connections(world: &World) {
    let (first, second) = (certs(world), &Certs::generate().unwrap());
    let impostor = Relay::builder().tls(second.server_config.clone()).start().unwrap();
    let address = Arc::new(Mutex::new(world.relay.address()));
    let current = Arc::clone(&address);
    let setup = world.setup().named("localhost", move || Ok(vec![*current.lock().unwrap()])).retrying();
    let trust = Trust::with_extra_roots(&format!("{}{}", first.ca_pem, second.ca_pem)).unwrap();
    let mut peer = Setup { trust, ..setup }.start();
    assert_eq!(peer.connected().pin, Some(pin(first)));

    *address.lock().unwrap() = impostor.address();
    world.relay.drop_connections();
    peer.retrying();
    peer.client().retry_now(now());

    assert_eq!(peer.stopped(), Some(Failure::KeyChanged { pinned: pin(first), found: pin(second) }));
    impostor.go_away();
    assert_eq!(impostor.counters(), Default::default());
}

/// Why a client stops once `spoil` has changed it. The relay must not even have seen an upgrade, and the
/// single-use code must still be good.
fn refused(world: &World, spoil: impl FnOnce(Setup) -> Setup) -> Failure {
    let (mut sound, spoiled) = (world.setup(), spoil(world.setup()));
    sound.target.credential = spoiled.target.credential.clone();
    sound.target.route.pin = Some(pin(certs(world)));

    let cause = spoiled.start().stopped().unwrap();

    sound.start().connected();
    world.relay.go_away();
    let counters = world.relay.counters();
    assert_eq!((counters.connections, counters.auth_ok, counters.auth_failed), (1, 1, 0));
    cause
}

fn certs(world: &World) -> &Certs {
    world.certs.as_ref().unwrap()
}

fn pin(certs: &Certs) -> Pin {
    certs.pin.parse().unwrap()
}
