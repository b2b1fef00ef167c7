//! Changes to the network, from Linux's routing socket, and waking from sleep, from its clock.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;

use rustix::event::epoll;
use rustix::io::Errno;
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, socket_with};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};

use crate::sys::interrupt::Interrupt;

const GROUPS: i32 = libc::RTMGRP_LINK
    | libc::RTMGRP_IPV4_IFADDR
    | libc::RTMGRP_IPV4_ROUTE
    | libc::RTMGRP_IPV6_IFADDR
    | libc::RTMGRP_IPV6_ROUTE;

pub(crate) struct Events {
    routing: OwnedFd,
    /// A timer that never fires. The kernel cancels it when the wall clock jumps, as it does after sleep.
    clock: OwnedFd,
    either: OwnedFd,
}

impl Events {
    pub(crate) fn open() -> io::Result<Self> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let routing = socket_with(AddressFamily::NETLINK, SocketType::RAW, flags, None)?;
        bind(&routing, &SocketAddrNetlink::new(0, GROUPS as u32))?;

        let clock = timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?;
        let it_value = Timespec { tv_sec: i64::MAX, tv_nsec: 0 };
        let never = Itimerspec { it_interval: Timespec::default(), it_value };
        timerfd_settime(&clock, TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET, &never)?;

        let either = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        for source in [&routing, &clock] {
            epoll::add(&either, source, epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
        }
        Ok(Self { routing, clock, either })
    }

    /// Waits for an event, and says whether the machine has slept. `None` if interrupted.
    pub(crate) fn wait(&self, interrupt: &Interrupt) -> io::Result<Option<bool>> {
        if !interrupt.until_readable(&self.either)? {
            return Ok(None);
        }
        let mut buffer = [MaybeUninit::uninit(); 64];
        while matches!(rustix::io::read(&self.routing, &mut buffer), Ok(_) | Err(Errno::NOBUFS)) {}
        Ok(Some(matches!(rustix::io::read(&self.clock, &mut buffer), Err(Errno::CANCELED))))
    }
}
