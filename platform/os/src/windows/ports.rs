//! The IP helper's tables of sockets.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, SocketAddr};

use windows_sys::Win32::Foundation::ERROR_INSUFFICIENT_BUFFER;
use windows_sys::Win32::NetworkManagement::IpHelper::{
    GetExtendedTcpTable, GetExtendedUdpTable, MIB_TCP6ROW_OWNER_PID, MIB_TCPROW_OWNER_PID,
    MIB_UDP6ROW_OWNER_PID, MIB_UDPROW_OWNER_PID, TCP_TABLE_OWNER_PID_LISTENER, UDP_TABLE_OWNER_PID,
};
use windows_sys::Win32::Networking::WinSock::{AF_INET, AF_INET6};

use super::handle::check_code;
use crate::process::{Listener, Transport};

pub(crate) fn listeners(transport: Transport, port: u16) -> io::Result<Vec<Listener>> {
    let mut found = BTreeSet::new();
    let mut add = |ip: IpAddr, bound: u32, pid| {
        let address = SocketAddr::new(ip, u16::from_be(bound as u16));
        found
            .extend((address.port() == port).then_some(Listener { pid: (pid != 0).then_some(pid), address }));
    };
    macro_rules! read {
        ($family:ident, $row:ty, $it:ident => $ip:expr) => {
            // SAFETY: the row is the one that this table has.
            for $it in unsafe { table::<$row>(transport, $family) }? {
                add($ip.into(), $it.dwLocalPort, $it.dwOwningPid);
            }
        };
    }
    if transport == Transport::Tcp {
        read!(AF_INET, MIB_TCPROW_OWNER_PID, row => row.dwLocalAddr.to_ne_bytes());
        read!(AF_INET6, MIB_TCP6ROW_OWNER_PID, row => row.ucLocalAddr);
    } else {
        read!(AF_INET, MIB_UDPROW_OWNER_PID, row => row.dwLocalAddr.to_ne_bytes());
        read!(AF_INET6, MIB_UDP6ROW_OWNER_PID, row => row.ucLocalAddr);
    }
    Ok(found.into_iter().collect())
}

/// # Safety
/// `Row` is the row, with its owner's id, of that transport and family.
unsafe fn table<Row: Copy>(transport: Transport, family: u16) -> io::Result<Vec<Row>> {
    let mut words = vec![0_u32; 1024];
    loop {
        let (to, mut bytes, family) =
            (words.as_mut_ptr().cast(), size_of_val(&words[..]) as u32, family.into());
        // SAFETY: the buffer is passed with its own size.
        let code = unsafe {
            match transport {
                Transport::Tcp => {
                    GetExtendedTcpTable(to, &mut bytes, 0, family, TCP_TABLE_OWNER_PID_LISTENER, 0)
                }
                Transport::Udp => GetExtendedUdpTable(to, &mut bytes, 0, family, UDP_TABLE_OWNER_PID, 0),
            }
        };
        if code != ERROR_INSUFFICIENT_BUFFER {
            check_code(code)?;
            // SAFETY: a table is a count and then that many rows, which are aligned as the count is.
            return Ok(
                unsafe { std::slice::from_raw_parts(words[1..].as_ptr().cast(), words[0] as usize) }.to_vec()
            );
        }
        words.resize(bytes as usize / 2, 0);
    }
}
