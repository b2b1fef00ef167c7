//! The machine's network interfaces, and learning of a change without polling.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6, UdpSocket};
use std::thread;
use std::time::Duration;

use hermes_relay_core::network::Interface;

use crate::interrupt::Interrupt;
use crate::sys;

/// How long, step by step, a gateway gets to give its hardware address.
const GATEWAY_WAITS: [u64; 4] = [5, 25, 120, 350];
const DISCARD_PORT: u16 = 9;

/// The interfaces that are up, other than loopback.
///
/// Just after joining a network, the system has yet to learn the gateway's hardware address. An empty
/// datagram then makes it ask, and this waits up to half a second for the answer.
pub fn interfaces() -> Vec<Interface> {
    let mut found = active();
    for wait in GATEWAY_WAITS {
        let unknown = found.iter().filter(|interface| hardware_address(interface).is_none());
        if unknown.filter_map(nudge_gateway).count() == 0 {
            break;
        }
        thread::sleep(Duration::from_millis(wait));
        found = active();
    }
    let describe = |interface: &netdev::Interface| Interface {
        name: interface.name.clone(),
        addresses: interface.ip_addrs_with_prefix(),
        gateway: hardware_address(interface),
        is_default: interface.default,
    };
    found.iter().map(describe).collect()
}

/// Keeps a watch on the network going, until it is dropped.
#[derive(Debug)]
pub struct Watch(Interrupt);

impl Watch {
    /// Calls `report`, on a thread of its own, when an address or gateway changes or the machine wakes from sleep.
    pub fn start(report: impl Fn() + Send + 'static) -> io::Result<Self> {
        let (events, interrupt) = (sys::network::Events::open()?, Interrupt::new()?);
        let watch = Self(interrupt.clone());
        let run = move || {
            let mut before = outline();
            // Most events are about something else, such as a Wi-Fi scan or a renewed lease.
            while let Ok(Some(woke)) = events.wait(&interrupt.0) {
                if std::mem::replace(&mut before, outline()) != before || woke {
                    report();
                }
            }
        };
        thread::Builder::new().name("network".into()).spawn(run)?;
        Ok(watch)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.raise();
    }
}

fn active() -> Vec<netdev::Interface> {
    let all = netdev::interfaces();
    all.filter(|interface| interface.is_up() && interface.is_running() && !interface.is_loopback()).collect()
}

/// What a route depends on. A container's interface, with only a link-local address, is left out.
fn outline() -> Vec<(u32, bool, Vec<IpAddr>)> {
    let outline = |interface: &netdev::Interface| {
        let mut addresses = interface.ip_addrs();
        addresses.retain(|ip| !matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local()));
        addresses.extend(gateway(interface).map(|gateway| gateway.ip()));
        (!addresses.is_empty()).then_some((interface.index, interface.default, addresses))
    };
    active().iter().filter_map(outline).collect()
}

fn hardware_address(interface: &netdev::Interface) -> Option<[u8; 6]> {
    Some(interface.gateway.as_ref()?.mac_addr.octets()).filter(|octets| *octets != [0; 6])
}

fn gateway(interface: &netdev::Interface) -> Option<SocketAddr> {
    let gateway = interface.gateway.as_ref()?;
    let v6 = || Some(SocketAddrV6::new(*gateway.ipv6.first()?, DISCARD_PORT, 0, interface.index).into());
    gateway.ipv4.first().map(|&ip| (ip, DISCARD_PORT).into()).or_else(v6)
}

/// A tunnel's gateway has no hardware address to give.
fn nudge_gateway(interface: &netdev::Interface) -> Option<usize> {
    let gateway = gateway(interface).filter(|_| interface.is_broadcast())?;
    let any: IpAddr =
        if gateway.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    UdpSocket::bind((any, 0)).and_then(|socket| socket.send_to(&[], gateway)).ok()
}
