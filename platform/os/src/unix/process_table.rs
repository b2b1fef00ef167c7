//! Linux's table of processes, read from `/proc`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{PidfdFlags, pidfd_open};

use super::process::single;
use crate::process::Description;

/// Start times count from boot, so a part of the boot's random id goes above them.
static BOOT: LazyLock<u64> = LazyLock::new(|| {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    id.get(..4).and_then(|hex| u64::from_str_radix(hex, 16).ok()).unwrap_or_default() << 36
});

pub(crate) fn describe(pid: u32) -> Option<Description> {
    let stat = Stat::read(pid)?;
    let executable = fs::read_link(format!("/proc/{pid}/exe")).ok();
    let name = executable.as_deref().and_then(|path| path.file_name()).map(|name| name.to_string_lossy());
    let name = name.as_deref().unwrap_or(&stat.name).trim_end_matches(" (deleted)").into();
    Some(Description { name, started: stat.started() })
}

pub(crate) fn wait_for_exit(pid: u32, timeout: Duration) -> io::Result<bool> {
    let handle = match single(pid).map(|pid| pidfd_open(pid, PidfdFlags::empty())) {
        None | Some(Err(Errno::SRCH)) => return Ok(true),
        Some(handle) => handle?,
    };
    let began = Instant::now();
    loop {
        let left = Timespec::try_from(timeout.saturating_sub(began.elapsed())).ok();
        match poll(&mut [PollFd::new(&handle, PollFlags::IN)], left.as_ref()) {
            Err(Errno::INTR) => {}
            ready => return Ok(ready? > 0),
        }
    }
}

/// The fields of `/proc/PID/stat` that are used here.
struct Stat {
    name: String,
    start_ticks: u64,
}

impl Stat {
    fn read(pid: u32) -> Option<Self> {
        let mut buffer = [0; 1024];
        let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut buffer).ok()?;
        let line = String::from_utf8_lossy(&buffer[..length]);
        // The name may hold spaces and parentheses of its own.
        let (name, rest) = line.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        // Numbered as in proc_pid_stat(5).
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        // A process whose first thread has ended reads as a zombie while its other threads run.
        if rest.starts_with(['Z', 'X']) && number(20)? <= 1 {
            return None;
        }
        Some(Self { name: name.into(), start_ticks: number(22)? })
    }

    fn started(&self) -> u64 {
        *BOOT ^ self.start_ticks
    }
}
