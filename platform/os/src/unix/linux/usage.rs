//! What processes have used, finer than `/proc` gives it. Only Linux has this module, for the benchmark.
#![allow(unsafe_code, reason = "rustix has neither call")]

use std::io;
use std::time::Duration;

/// What all the children that have been waited for used, with theirs.
#[derive(Clone, Copy, Debug)]
pub struct Children {
    /// Their CPU time together.
    pub cpu: Duration,
    /// The most resident bytes of any one. A child starts with its parent's figure.
    pub peak_memory: u64,
}

/// The CPU time of a process, with that of its threads that have ended and none of its children's.
pub fn cpu_time(pid: u32) -> io::Result<Duration> {
    let (mut clock, mut time) = (0, libc::timespec::default());
    // SAFETY: `clock` outlives the call.
    match unsafe { libc::clock_getcpuclockid(pid.cast_signed(), &raw mut clock) } {
        0 => {}
        code => return Err(io::Error::from_raw_os_error(code)),
    }
    // SAFETY: `time` outlives the call.
    match unsafe { libc::clock_gettime(clock, &raw mut time) } {
        0 => Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32)),
        _ => Err(io::Error::last_os_error()),
    }
}

/// What this process's children have used.
pub fn children() -> Children {
    let mut usage = libc::rusage::default();
    // SAFETY: `usage` outlives the call, which fails only for a bad pointer or an unknown selector.
    unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage) };
    let span = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    Children { cpu: span(usage.ru_utime) + span(usage.ru_stime), peak_memory: usage.ru_maxrss as u64 * 1024 }
}
