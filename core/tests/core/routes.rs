//! Choosing among routes, and the networks on which a plain one may be dialled.

use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::Time;
use hermes_relay_core::connection::{Failure, SocketId, Transmit};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::network::{Interface, NetworkId, Whereabouts};
use hermes_relay_core::routes::{Choice, Chooser, PROBE_TIMEOUT, Route};

fn route(url: &str) -> Route {
    url.parse::<RelayUrl>().expect("the URL is valid").into()
}

/// A round that has just begun among routes of these levels, with the probe of each.
#[expect(clippy::disallowed_methods, reason = "virtual time needs an origin")]
fn round(levels: &[usize]) -> (Chooser, Vec<(SocketId, Route)>, Time) {
    let now = Time { monotonic: Instant::now(), wall: SystemTime::UNIX_EPOCH };
    let routes =
        levels.iter().enumerate().map(|(at, &level)| Route { level, ..route(&format!("wss://{at}.test")) });
    let mut chooser = Chooser::new(routes.collect());
    chooser.begin(now, |_| None);
    assert_eq!(chooser.choose(now), Choice::Pending);
    let probes = probes(&mut chooser);
    (chooser, probes, now)
}

fn probes(chooser: &mut Chooser) -> Vec<(SocketId, Route)> {
    let transmits = std::iter::from_fn(|| chooser.poll_transmit());
    transmits
        .filter_map(|each| if let Transmit::Probe(id, route) = each { Some((id, route)) } else { None })
        .collect()
}

fn interface(name: &str, address: &str, gateway: Option<u8>) -> Interface {
    let addresses = vec!["fe80::1/64".parse().expect("it is valid"), address.parse().expect("it is valid")];
    Interface {
        name: name.into(),
        addresses,
        gateway: gateway.map(|byte| [byte; 6]),
        is_default: gateway.is_some(),
    }
}

fn to_confirm(interfaces: &[Interface], url: &str) -> Option<String> {
    let here = Whereabouts { interfaces: interfaces.into(), confirmed: Vec::new() };
    here.unconfirmed([&route(url)]).pop().map(|network| network.0)
}

#[test]
fn three_dead_routes_cost_one_timeout() {
    let (mut chooser, probes, now) = round(&[0, 1, 2, 3]);

    chooser.handle_answer(now, probes[3].0, Ok(()));

    assert_eq!((chooser.choose(now), chooser.deadline()), (Choice::Pending, Some(now + PROBE_TIMEOUT)));
    chooser.handle_timeout(now + PROBE_TIMEOUT);
    assert_eq!(chooser.choose(now + PROBE_TIMEOUT), Choice::Take(probes[3].1.clone()));
}

#[test]
fn a_slow_route_beats_a_quick_one_of_a_later_level_but_not_of_its_own() {
    let (mut chooser, probes, now) = round(&[0, 0, 1]);
    let later = now + Duration::from_secs(3);

    chooser.handle_answer(now, probes[2].0, Ok(()));
    assert_eq!(chooser.choose(now), Choice::Pending);
    chooser.handle_answer(later, probes[1].0, Ok(()));

    assert_eq!(chooser.choose(later), Choice::Take(probes[1].1.clone()));
}

#[test]
fn an_answer_counts_for_a_minute() {
    let (mut chooser, first, now) = round(&[0, 1]);
    chooser.handle_answer(now, first[0].0, Ok(()));
    chooser.handle_answer(now, first[1].0, Err(Failure::Silent));

    for (seconds, new_probes) in [(59, 0), (60, 2)] {
        let later = now + Duration::from_secs(seconds);
        chooser.begin(later, |_| None);
        chooser.choose(later);
        assert_eq!(probes(&mut chooser).len(), new_probes);
    }
}

#[test]
fn a_network_is_named_by_the_interface_that_leads_to_the_route() {
    let here = [interface("wlan0", "192.168.1.23/24", Some(10)), interface("wg0", "10.8.0.2/24", None)];
    let wifi = "192.168.1.0/24 behind 0a:0a:0a:0a:0a:0a";

    assert_eq!(to_confirm(&here, "ws://192.168.1.100:8767").as_deref(), Some(wifi));
    assert_eq!(to_confirm(&here, "ws://nas.local:8767").as_deref(), Some(wifi));
    assert_eq!(to_confirm(&here, "ws://10.8.0.1:8767").as_deref(), Some("10.8.0.0/24 on wg0"));
    let confirmed = Whereabouts { interfaces: here.into(), confirmed: vec![NetworkId(wifi.into())] };
    assert_eq!(confirmed.bar(&route("ws://nas.local:8767")), None);
}

#[test]
fn only_loopback_tls_and_a_tailnet_that_is_up_need_no_confirmation() {
    let carrier = interface("wwan0", "100.70.0.2/10", Some(1));
    for url in ["ws://localhost:8767", "ws://127.0.0.1", "ws://[::1]", "wss://192.168.1.100"] {
        assert_eq!(Whereabouts::default().bar(&route(url)), None);
    }
    for url in ["ws://100.64.0.7:8767", "ws://nas.tail1.ts.net:8767"] {
        assert_ne!(to_confirm(std::slice::from_ref(&carrier), url), None);
        assert_eq!(to_confirm(&[carrier.clone(), interface("tailscale0", "100.64.0.9/32", None)], url), None);
    }
}
