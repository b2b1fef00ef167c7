//! Linux's tables of sockets, read from `/proc`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::{fs, io};

use super::process_table::pids;
use crate::process::{Listener, Transport};

const TCP_LISTEN: &str = "0A";

pub(crate) fn listeners(transport: Transport, port: u16) -> io::Result<Vec<Listener>> {
    let table = if transport == Transport::Tcp { "/proc/net/tcp" } else { "/proc/net/udp" };
    let v4 = fs::read_to_string(table)?;
    let v6 = match fs::read_to_string(format!("{table}6")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read?,
    };
    let sockets = v4.lines().chain(v6.lines()).filter_map(|row| socket(row, transport));
    let sockets: BTreeMap<_, _> = sockets.filter(|(_, address)| address.port() == port).collect();
    if sockets.is_empty() {
        return Ok(Vec::new());
    }

    let (mut found, mut unclaimed) = (BTreeSet::new(), sockets.clone());
    for pid in pids()? {
        for inode in open_sockets(pid) {
            found.extend(sockets.get(&inode).map(|&address| Listener { pid: Some(pid), address }));
            unclaimed.remove(&inode);
        }
    }
    found.extend(unclaimed.into_values().map(|address| Listener { pid: None, address }));
    Ok(found.into_iter().collect())
}

/// A row's inode and local address, if it listens.
fn socket(row: &str, transport: Transport) -> Option<(u64, SocketAddr)> {
    let fields: Vec<_> = row.split_whitespace().collect();
    if transport == Transport::Tcp && *fields.get(3)? != TCP_LISTEN {
        return None;
    }
    let (ip, port) = fields.get(1)?.split_once(':')?;
    // The kernel prints the address as 32-bit words in the machine's own byte order.
    let word = |at: usize| Some(u32::from_str_radix(ip.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let words = (0..ip.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?;
    let ip = match words[..] {
        [v4] => IpAddr::from(v4),
        _ => IpAddr::from(<[u8; 16]>::try_from(words.as_flattened()).ok()?),
    };
    Some((fields.get(9)?.parse().ok()?, SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?)))
}

fn open_sockets(pid: u32) -> impl Iterator<Item = u64> {
    fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().filter_map(|descriptor| {
        let target = fs::read_link(descriptor.ok()?.path()).ok()?;
        target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    })
}
