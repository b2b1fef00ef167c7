//! Which network this machine is on, and whether a plain route may be used there.
//!
//! A plain route cannot prove who answers, and `192.168.1.100` is someone else on another network. This
//! stops accidents, not an attacker, who can copy a gateway's hardware address.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use crate::connection::Failure;
use crate::host::RelayUrl;
use crate::routes::Route;

/// Carriers use this range too, so an address in it proves no tailnet.
const TAILNET_V4: IpNet = IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(100, 64, 0, 0), 10));
const TAILNET_V6: IpNet =
    IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::new(0xfd7a, 0x115c, 0xa1e0, 0, 0, 0, 0, 0), 48));

/// An interface that is up, other than loopback.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// The system's name for it.
    pub name: String,
    /// Its addresses, each with its subnet's length.
    pub addresses: Vec<IpNet>,
    /// The hardware address of its gateway.
    pub gateway: Option<[u8; 6]>,
    /// Whether the default route leaves by it.
    pub is_default: bool,
}

/// Names a network: by its gateway's hardware address and its subnet, else by interface and subnet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NetworkId(pub String);

/// Where this machine is, and where the user has said that a host is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Whereabouts {
    /// The interfaces as they are now.
    pub interfaces: Vec<Interface>,
    /// The networks on which the user paired with this host, or confirmed it.
    pub confirmed: Vec<NetworkId>,
}

impl Whereabouts {
    /// Why `route` may not be dialled from here.
    pub fn bar(&self, route: &Route) -> Option<Failure> {
        let on_tailnet =
            place(&route.url) == Place::Tailnet && self.interfaces.iter().any(Interface::is_tailnet);
        if !route.is_exposed() || on_tailnet {
            return None;
        }
        match self.network_towards(&route.url) {
            None => Some(Failure::Unreachable("this machine is on no network".into())),
            Some(network) => (!self.confirmed.contains(&network)).then_some(Failure::Unconfirmed(network)),
        }
    }

    /// The networks that would have to be confirmed for all of `routes` to be dialled from here.
    pub fn unconfirmed<'a>(&self, routes: impl IntoIterator<Item = &'a Route>) -> Vec<NetworkId> {
        let mut networks: Vec<_> =
            routes.into_iter().filter_map(|route| self.bar(route)?.unconfirmed().cloned()).collect();
        networks.sort();
        networks.dedup();
        networks
    }

    /// The network that holds the address, else the one that the default route leaves by.
    fn network_towards(&self, url: &RelayUrl) -> Option<NetworkId> {
        let address = address(url);
        let closeness = |interface: &&Interface| {
            let holding =
                interface.addresses.iter().filter(|net| address.is_some_and(|ip| net.contains(&ip)));
            (holding.map(IpNet::prefix_len).max(), interface.is_default, interface.gateway.is_some())
        };
        self.interfaces
            .iter()
            .filter(|interface| interface.subnet().is_some())
            .max_by_key(closeness)?
            .network()
    }
}

impl Interface {
    fn network(&self) -> Option<NetworkId> {
        let subnet = self.subnet()?;
        Some(NetworkId(match self.gateway {
            Some(gateway) => {
                format!("{subnet} behind {}", gateway.map(|byte| format!("{byte:02x}")).join(":"))
            }
            None => format!("{subnet} on {}", self.name),
        }))
    }

    /// IPv4 sorts first, and is the steadier: providers renumber IPv6.
    fn subnet(&self) -> Option<IpNet> {
        let is_everywhere =
            |net: &&IpNet| matches!(net, IpNet::V6(net) if net.addr().is_unicast_link_local());
        self.addresses.iter().filter(|net| !is_everywhere(net)).map(IpNet::trunc).min()
    }

    fn is_tailnet(&self) -> bool {
        let has = |range: IpNet| self.addresses.iter().any(|net| range.contains(&net.addr()));
        has(TAILNET_V6) || has(TAILNET_V4) && self.name.to_ascii_lowercase().starts_with("tailscale")
    }
}

impl fmt::Display for NetworkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Where an address is, as far as its spelling tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// This machine.
    Loopback,
    /// A Tailscale network.
    Tailnet,
    /// A private network.
    Local,
    /// Anywhere else.
    Public,
}

/// Where `url` points.
pub fn place(url: &RelayUrl) -> Place {
    let name = url.host().trim_end_matches('.');
    match address(url) {
        Some(ip) if ip.is_loopback() => Place::Loopback,
        Some(ip) if TAILNET_V4.contains(&ip) || TAILNET_V6.contains(&ip) => Place::Tailnet,
        Some(IpAddr::V4(ip)) if ip.is_private() || ip.is_link_local() => Place::Local,
        Some(IpAddr::V6(ip)) if ip.is_unique_local() || ip.is_unicast_link_local() => Place::Local,
        None if name == "localhost" => Place::Loopback,
        None if name.ends_with(".ts.net") => Place::Tailnet,
        None if name.ends_with(".local") => Place::Local,
        _ => Place::Public,
    }
}

fn address(url: &RelayUrl) -> Option<IpAddr> {
    url.host().parse().ok().map(|ip: IpAddr| ip.to_canonical())
}
