//! Linux's table of processes, read from `/proc`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::{PidfdFlags, pidfd_open, pidfd_send_signal};
use rustix::time::{ClockId, clock_gettime};

use crate::process::{Description, Entry, Force, Identity};
use crate::sys::identity::name_of;
use crate::sys::process::{signal_for, single, target};

/// `PF_KTHREAD` among a process's flags.
const KERNEL_THREAD: u64 = 0x0020_0000;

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
    Some(Description { name, started: stat.identity().started })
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

pub(crate) fn age(process: Identity) -> Option<Duration> {
    Stat::read(process.pid).filter(|stat| stat.identity() == process).map(|stat| stat.age())
}

pub(crate) fn signal(process: Identity, force: Force) -> io::Result<()> {
    // The handle is taken before the check, so the id cannot pass to another process in between.
    let handle = pidfd_open(target(process.pid)?, PidfdFlags::empty())?;
    age(process).ok_or(Errno::SRCH)?;
    Ok(pidfd_send_signal(handle, signal_for(force))?)
}

pub(crate) fn list() -> io::Result<Vec<Entry>> {
    let mut users = BTreeMap::new();
    let entry = |stat: Stat| {
        let owner = if stat.is_kernel { 0 } else { fs::metadata(format!("/proc/{}", stat.pid)).ok()?.uid() };
        Some(Entry {
            identity: stat.identity(),
            parent: stat.parent,
            user: users.entry(owner).or_insert_with(|| name_of(owner)).clone(),
            cpu_time: ticks(stat.cpu_ticks),
            age: stat.age(),
            resident_bytes: stat.resident_pages * page_size() as u64,
            command: stat.command_line().unwrap_or_else(|| format!("[{}]", stat.name)),
        })
    };
    Ok(pids()?.filter_map(Stat::read).filter_map(entry).collect())
}

/// The descendants of `root`, and the members of the session that it leads with theirs. Parents come first.
pub(crate) fn tree(root: u32) -> io::Result<Vec<Identity>> {
    // Everything descends from the first process.
    target(root)?;
    let mut rest: Vec<_> = pids()?.filter(|&pid| pid != root).filter_map(Stat::read).collect();
    let (mut found, mut parents) = (Vec::new(), BTreeSet::from([root]));
    while !parents.is_empty() {
        let generation = rest.extract_if(.., |stat| parents.contains(&stat.parent) || stat.session == root);
        let generation: Vec<_> = generation.map(|stat| stat.identity()).collect();
        parents = generation.iter().map(|process| process.pid).collect();
        found.extend(generation);
    }
    Ok(found)
}

pub(super) fn pids() -> io::Result<impl Iterator<Item = u32>> {
    Ok(fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()))
}

fn ticks(count: u64) -> Duration {
    Duration::from_millis(count * 1000 / clock_ticks_per_second())
}

/// The fields of `/proc/PID/stat` that are used here.
struct Stat {
    pid: u32,
    name: String,
    parent: u32,
    session: u32,
    is_kernel: bool,
    cpu_ticks: u64,
    start_ticks: u64,
    resident_pages: u64,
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
        Some(Self {
            pid,
            name: name.into(),
            parent: number(4)? as u32,
            session: number(6)? as u32,
            is_kernel: number(9)? & KERNEL_THREAD != 0,
            cpu_ticks: number(14)? + number(15)?,
            start_ticks: number(22)?,
            resident_pages: number(24)?,
        })
    }

    fn identity(&self) -> Identity {
        Identity { pid: self.pid, started: *BOOT ^ self.start_ticks }
    }

    fn age(&self) -> Duration {
        let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
        uptime.saturating_sub(ticks(self.start_ticks))
    }

    fn command_line(&self) -> Option<String> {
        if self.is_kernel {
            return None;
        }
        let words = fs::read(format!("/proc/{}/cmdline", self.pid)).ok()?;
        let line = String::from_utf8_lossy(&words).trim_end_matches('\0').replace('\0', " ");
        Some(line).filter(|line| !line.is_empty())
    }
}
