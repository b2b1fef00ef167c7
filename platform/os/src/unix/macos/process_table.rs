//! macOS's table of processes. Only root may look at another user's, so those are left out.

#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::time::{Duration, Instant, UNIX_EPOCH};

use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};
use rustix::io::Errno;
use rustix::process::getsid;

use crate::process::{Description, Entry, Force, Identity};
use crate::sys::identity::name_of;
use crate::sys::process::{send, single, target};

pub(crate) fn describe(pid: u32) -> Option<Description> {
    let facts = facts(pid)?;
    let mut path = [0_u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the buffer is passed with its own length. A failure leaves it empty.
    unsafe { libc::proc_pidpath(pid.cast_signed(), path.as_mut_ptr().cast(), path.len() as u32) };
    let path = CStr::from_bytes_until_nul(&path).ok()?.to_string_lossy();
    let name = path.rsplit_once('/').map_or_else(|| short_name(&facts), |(_, name)| name.into());
    Some(Description { name, started: identity(&facts).started })
}

pub(crate) fn wait_for_exit(pid: u32, timeout: Duration) -> io::Result<bool> {
    let Some(pid) = single(pid) else { return Ok(true) };
    let exit = EventFilter::Proc { pid, flags: ProcessEvents::EXIT };
    let (queue, began, wish) = (kqueue()?, Instant::now(), [Event::new(exit, EventFlags::ADD, null_mut())]);
    loop {
        let mut heard = [MaybeUninit::<Event>::uninit()];
        // SAFETY: the wish names a process, and no descriptor that could be closed.
        match unsafe { kevent(&queue, &wish, &mut heard, Some(timeout.saturating_sub(began.elapsed()))) } {
            Err(Errno::INTR) => {}
            // A process that has gone already is reported as an event too.
            heard => return Ok(!heard?.0.is_empty()),
        }
    }
}

pub(crate) fn age(process: Identity) -> Option<Duration> {
    facts(process.pid).filter(|facts| identity(facts) == process).map(|_| since(process))
}

/// macOS has no handle to a process, so an id could be reused between the check and the signal.
pub(crate) fn signal(process: Identity, force: Force) -> io::Result<()> {
    target(process.pid)?;
    age(process).ok_or(Errno::SRCH)?;
    send(process.pid, force)
}

pub(crate) fn list() -> io::Result<Vec<Entry>> {
    let mut users = BTreeMap::new();
    let entry = |facts: libc::proc_bsdinfo| {
        // SAFETY: the structure is the one that the flavour names.
        let task: libc::proc_taskinfo = unsafe { ask(facts.pbi_pid, libc::PROC_PIDTASKINFO) }?;
        Some(Entry {
            identity: identity(&facts),
            parent: facts.pbi_ppid,
            user: users.entry(facts.pbi_uid).or_insert_with(|| name_of(facts.pbi_uid)).clone(),
            cpu_time: ticks(task.pti_total_user + task.pti_total_system),
            age: since(identity(&facts)),
            resident_bytes: task.pti_resident_size,
            command: command_line(facts.pbi_pid).unwrap_or_else(|| format!("[{}]", short_name(&facts))),
        })
    };
    Ok(all()?.into_iter().filter_map(entry).collect())
}

/// The descendants of `root`, and the members of the session that it leads with theirs. Parents come first.
pub(crate) fn tree(root: u32) -> io::Result<Vec<Identity>> {
    let leader = target(root)?;
    let mut rest = all()?;
    rest.retain(|facts| facts.pbi_pid != root);
    let (mut found, mut parents) = (Vec::new(), BTreeSet::from([root]));
    while !parents.is_empty() {
        let belongs = |it: &mut libc::proc_bsdinfo| {
            parents.contains(&it.pbi_ppid) || getsid(single(it.pbi_pid)) == Ok(leader)
        };
        let generation: Vec<_> = rest.extract_if(.., belongs).map(|facts| identity(&facts)).collect();
        parents = generation.iter().map(|process| process.pid).collect();
        found.extend(generation);
    }
    found.sort_by_key(|process| process.started);
    Ok(found)
}

fn all() -> io::Result<Vec<libc::proc_bsdinfo>> {
    // SAFETY: with no buffer the call only counts. The second is given a buffer and its size.
    let pids = unsafe {
        let mut pids = vec![0_u32; 2 * libc::proc_listallpids(null_mut(), 0).max(1) as usize];
        let count = libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as c_int);
        pids.truncate(usize::try_from(count).map_err(|_| io::Error::last_os_error())?);
        pids
    };
    Ok(pids.into_iter().filter(|&pid| pid > 0).filter_map(facts).collect())
}

fn facts(pid: u32) -> Option<libc::proc_bsdinfo> {
    // SAFETY: the structure is the one that the flavour names.
    unsafe { ask::<libc::proc_bsdinfo>(pid, libc::PROC_PIDTBSDINFO) }
        .filter(|it| it.pbi_status != libc::SZOMB)
}

/// # Safety
/// `T` is the structure that `flavour` names.
unsafe fn ask<T>(pid: u32, flavour: c_int) -> Option<T> {
    let (pid, mut answer, size) = (pid.try_into().ok()?, MaybeUninit::<T>::uninit(), size_of::<T>() as c_int);
    // SAFETY: the answer is read only if the call has filled all of it.
    unsafe {
        (libc::proc_pidinfo(pid, flavour, 0, answer.as_mut_ptr().cast(), size) == size)
            .then(|| answer.assume_init())
    }
}

/// The kernel gives a count of words, the program's path, some zeroes, the words, and the environment.
fn command_line(pid: u32) -> Option<String> {
    let (mut name, mut length) = ([libc::CTL_KERN, libc::KERN_PROCARGS2, pid.cast_signed()], 0);
    // SAFETY: the first call only measures. The second is given a buffer and its length.
    let bytes = unsafe {
        (libc::sysctl(name.as_mut_ptr(), 3, null_mut(), &mut length, null_mut(), 0) == 0).then_some(())?;
        let mut bytes = vec![0_u8; length];
        (libc::sysctl(name.as_mut_ptr(), 3, bytes.as_mut_ptr().cast(), &mut length, null_mut(), 0) == 0)
            .then_some(bytes)?
    };
    let (count, strings) = bytes.get(..length)?.split_first_chunk()?;
    let words = strings.split(|&byte| byte == 0).skip(1).skip_while(|word| word.is_empty());
    let words: Vec<_> =
        words.take(u32::from_ne_bytes(*count) as usize).map(String::from_utf8_lossy).collect();
    Some(words.join(" ")).filter(|line| !line.is_empty())
}

fn short_name(facts: &libc::proc_bsdinfo) -> String {
    let bytes = facts.pbi_comm.map(i8::cast_unsigned);
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

fn identity(facts: &libc::proc_bsdinfo) -> Identity {
    Identity { pid: facts.pbi_pid, started: facts.pbi_start_tvsec * 1_000_000 + facts.pbi_start_tvusec }
}

fn since(process: Identity) -> Duration {
    (UNIX_EPOCH + Duration::from_micros(process.started)).elapsed().unwrap_or_default()
}

/// A tick is a nanosecond only on Intel processors.
fn ticks(count: u64) -> Duration {
    unsafe extern "C" {
        safe fn mach_timebase_info(fraction: &mut [u32; 2]) -> c_int;
    }
    let mut fraction = [1, 1];
    mach_timebase_info(&mut fraction);
    Duration::from_nanos(count / u64::from(fraction[1]) * u64::from(fraction[0]))
}
