//! From a URL to an open socket: names, addresses and the wrong scheme.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use hermes_relay_core::connection::Failure;

use crate::drivers::now;
use crate::world::World;

cases!([ws, wss]:
    the_system_resolves_a_name,
    a_slow_look_up_is_waited_for,
    timers_fire_while_a_look_up_hangs,
    a_failed_look_up_is_reported_and_tried_again,
    addresses_that_refuse_are_passed_over,
    an_address_that_never_answers_is_passed_over,
    the_wrong_scheme_is_named_and_spends_no_code,
);

fn the_system_resolves_a_name(world: &World) {
    let mut peer = world.setup().via(format!("localhost:{}", world.relay.address().port())).start();

    assert_eq!(peer.ask("by name").unwrap(), "You said: by name");
}

fn a_slow_look_up_is_waited_for(world: &World) {
    let (answer, resolver) = held_resolver();
    let mut peer = world.setup().named("localhost", resolver).start();

    assert!(!peer.step(Duration::from_millis(50)));
    answer.send(Ok(vec![world.relay.address()])).unwrap();

    peer.connected();
}

fn timers_fire_while_a_look_up_hangs(world: &World) {
    let timeout = Duration::from_millis(50);
    let (answer, resolver) = held_resolver();
    let mut setup = world.setup().named("localhost", resolver).retrying();
    setup.target.auth_timeout = timeout;
    let mut peer = setup.start();

    // The second comes after the timer that starts the next attempt.
    assert_eq!(peer.retrying().0, Failure::TimedOut(timeout));
    assert_eq!(peer.retrying().0, Failure::TimedOut(timeout));

    peer.client().close(now());
    assert_eq!(peer.stopped(), None);
    answer.send(Ok(vec![world.relay.address()])).unwrap();
    assert!(!peer.step(timeout));
    assert_eq!(world.relay.counters().connections, 0, "a late answer was dialled");
}

fn a_failed_look_up_is_reported_and_tried_again(world: &World) {
    let (answer, resolver) = held_resolver();
    for found in [Err(io::Error::other("no such name")), Ok(Vec::new()), Ok(vec![world.relay.address()])] {
        answer.send(found).unwrap();
    }
    let mut peer = world.setup().named("localhost", resolver).retrying().start();

    for why in ["no such name", "the name has no address"] {
        assert_eq!(peer.retrying().0, Failure::Unreachable(why.into()));
        peer.client().retry_now(now());
    }

    peer.connected();
}

fn addresses_that_refuse_are_passed_over(world: &World) {
    // The near end of a connection holds a port on which nothing can listen.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let holder = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (closed, relay) = (holder.local_addr().unwrap(), world.relay.address());

    world.setup().named("localhost", move || Ok(vec![closed, closed, relay])).start().connected();

    let cause = world.setup().named("localhost", move || Ok(vec![closed, closed])).start().stopped();
    assert!(matches!(&cause, Some(Failure::Unreachable(why)) if why.contains("refused")), "{cause:?}");
}

fn an_address_that_never_answers_is_passed_over(world: &World) {
    // Once its queue is full, a listener's kernel drops further attempts in silence.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (silent, relay) = (listener.local_addr().unwrap(), world.relay.address());
    let fill = || TcpStream::connect_timeout(&silent, Duration::from_millis(200));
    assert_eq!(std::iter::repeat_with(fill).find_map(Result::err).unwrap().kind(), ErrorKind::TimedOut);

    world.setup().named("localhost", move || Ok(vec![silent, relay])).start().connected();
}

fn the_wrong_scheme_is_named_and_spends_no_code(world: &World) {
    let (right, mut wrong) = (world.setup(), world.setup());
    let scheme = if world.certs.is_some() { "ws" } else { "wss" };
    wrong.target.route.url = format!("{scheme}://{}", world.relay.address()).parse().unwrap();
    wrong.target.credential = right.target.credential.clone();

    let cause = wrong.start().stopped().unwrap();

    assert!(cause.to_string().contains("wss://"), "{cause}");
    right.start().connected();
}

type Found = io::Result<Vec<SocketAddr>>;

/// A resolver that blocks until it is sent its answer.
fn held_resolver() -> (mpsc::Sender<Found>, impl Fn() -> Found + Send + Sync + 'static) {
    let (sender, answers) = mpsc::channel();
    let answers = Mutex::new(answers);
    (sender, move || answers.lock().unwrap().recv().map_err(io::Error::other)?)
}
