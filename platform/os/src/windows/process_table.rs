//! The table of processes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, OwnedHandle};
use std::path::PathBuf;
use std::ptr::null_mut;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessCommandLineInformation};
use windows_sys::Win32::Foundation::{ERROR_INVALID_PARAMETER, FILETIME, HWND, LPARAM, UNICODE_STRING};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, PROCESS_TERMINATE,
    QueryFullProcessImageNameW, TerminateProcess,
};
use windows_sys::Win32::UI::WindowsAndMessaging::{
    EnumWindows, GetWindowThreadProcessId, IsWindowVisible, PostMessageW, WM_CLOSE,
};

use super::handle::{aligned, check, first_signalled, from_wide, owned, wide};
use super::job::Job;
use super::security::Token;
use super::signals;
use crate::process::{Description, Entry, Force, Identity};

/// The kernel's id. The one below it is the idle process's.
const SYSTEM: u32 = 4;
/// What a killed process exits with: 128 and the number of `SIGKILL`, as a POSIX shell would say.
const KILLED: u32 = 137;
const LONGEST_STRING: usize = 1 << 15;
/// Windows counts from 1601.
const BEFORE_1970: Duration = Duration::from_secs(11_644_473_600);

pub(crate) fn describe(pid: u32) -> Option<Description> {
    let process = Process::open(pid, 0).ok().filter(Process::is_running)?;
    let name = process.program()?.file_name()?.to_string_lossy().into();
    Some(Description { name, started: process.times().0 })
}

pub(crate) fn wait_for_exit(pid: u32, timeout: Duration) -> io::Result<bool> {
    match Process::open(pid, 0) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
        process => Ok(first_signalled([process?.as_handle()], Some(timeout))?.is_some()),
    }
}

pub(crate) fn age(identity: Identity) -> Option<Duration> {
    Process::find(identity, 0).ok().map(|_| since(identity.started))
}

/// A console program cannot be asked from outside its console, so one that is not ours is killed either way.
pub(crate) fn signal(identity: Identity, force: Force) -> io::Result<()> {
    refuse_system(identity.pid)?;
    // While a process is open, its id cannot pass to another.
    let _held = Process::find(identity, 0)?;
    if force == Force::Ask && (signals::ask_to_stop(identity) || close_windows(identity.pid)) {
        return Ok(());
    }
    let process = Process::find(identity, PROCESS_TERMINATE)?;
    // SAFETY: the process is open.
    check(unsafe { TerminateProcess(process.0.as_raw_handle(), KILLED) }).or_else(|error| {
        // One that is exiting already refuses.
        first_signalled([process.as_handle()], Some(Duration::from_secs(1)))?.map(drop).ok_or(error)
    })
}

pub(crate) fn list() -> io::Result<Vec<Entry>> {
    let mut names = BTreeMap::new();
    let entry = |row: PROCESSENTRY32W| {
        let (pid, parent, command) = (row.th32ProcessID, row.th32ParentProcessID, from_wide(&row.szExeFile));
        let (user, cpu_time, age) = Default::default();
        let identity = Identity { pid, started: 0 };
        let bare = Entry { identity, parent, user, cpu_time, age, resident_bytes: 0, command };
        // Another user's process shows only its name.
        let Ok(process) = Process::open(pid, 0) else { return Some(bare) };
        let (started, cpu_time) = process.times();
        let account = Token::of(process.as_handle()).and_then(|token| token.account()).ok();
        let user = account.map(|it| names.entry(it).or_insert_with_key(|it| it.name()).clone());
        process.is_running().then(|| Entry {
            identity: Identity { pid, started },
            parent,
            user: user.unwrap_or_default(),
            cpu_time,
            age: since(started),
            resident_bytes: process.resident_bytes(),
            command: process.command_line().unwrap_or(bare.command),
        })
    };
    Ok(snapshot()?.into_iter().filter_map(entry).collect())
}

/// The members of `root`'s job if it is a supervisor, else its descendants. Parents come first.
pub(crate) fn tree(root: u32) -> io::Result<Vec<Identity>> {
    refuse_system(root)?;
    let Some(root) = Identity::of(root) else { return Ok(Vec::new()) };
    if let Some(job) = Job::of(root) {
        let members = job.members()?.into_iter().filter(|&pid| pid != root.pid);
        let mut members: Vec<_> = members.filter_map(Identity::of).collect();
        members.sort_by_key(|member| member.started);
        return Ok(members);
    }
    let (mut rest, mut found, mut visited) = (snapshot()?, vec![root], 0);
    while let Some(&parent) = found.get(visited) {
        let children = rest.extract_if(.., |row| row.th32ParentProcessID == parent.pid);
        // A process keeps its parent's id after that has passed to another.
        let children = children.filter_map(|row| Identity::of(row.th32ProcessID));
        found.extend(children.filter(|child| child.started >= parent.started));
        visited += 1;
    }
    Ok(found.split_off(1))
}

pub(super) fn this_process() -> Identity {
    Identity::of(std::process::id()).expect("a process may look at itself")
}

/// The name of a kernel object that belongs to `owner`. It is the same in every session.
pub(super) fn object_name(purpose: &str, owner: Identity) -> Vec<u16> {
    wide(format!(r"Global\hermes-relay-{purpose}-{}-{}", owner.pid, owner.started))
}

pub(super) fn refuse_system(pid: u32) -> io::Result<()> {
    if pid > SYSTEM {
        return Ok(());
    }
    Err(io::Error::new(ErrorKind::InvalidInput, format!("pid {pid} may not be signalled")))
}

pub(super) fn no_such_process() -> io::Error {
    io::Error::new(ErrorKind::NotFound, "no such process")
}

/// An open process, which may have exited.
pub(super) struct Process(OwnedHandle);

impl Process {
    /// With the rights to look at it and to wait for it, and `rights`.
    pub(super) fn open(pid: u32, rights: u32) -> io::Result<Self> {
        // Windows ignores an id's two lowest bits, so that 101 would open 100.
        if !pid.is_multiple_of(4) {
            return Err(no_such_process());
        }
        let rights = rights | PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE;
        // SAFETY: the handle is new.
        match unsafe { owned(OpenProcess(rights, 0, pid)) } {
            Err(error) if error.raw_os_error() == Some(ERROR_INVALID_PARAMETER as i32) => {
                Err(no_such_process())
            }
            opened => opened.map(Self),
        }
    }

    pub(super) fn program(&self) -> Option<PathBuf> {
        let (mut path, mut length) = (vec![0; LONGEST_STRING], LONGEST_STRING as u32);
        // SAFETY: the buffer is passed with its own length.
        check(unsafe {
            QueryFullProcessImageNameW(self.0.as_raw_handle(), 0, path.as_mut_ptr(), &mut length)
        })
        .ok()?;
        Some(OsString::from_wide(&path[..length as usize]).into())
    }

    fn find(identity: Identity, rights: u32) -> io::Result<Self> {
        let process = Self::open(identity.pid, rights)?;
        let is_it = process.is_running() && process.times().0 == identity.started;
        if is_it { Ok(process) } else { Err(no_such_process()) }
    }

    fn is_running(&self) -> bool {
        matches!(first_signalled([self.as_handle()], Some(Duration::ZERO)), Ok(None))
    }

    /// When it started, and the processor time that it has used.
    fn times(&self) -> (u64, Duration) {
        let [mut started, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: the process is open, and each pointer is to a live structure.
        unsafe { GetProcessTimes(self.0.as_raw_handle(), &mut started, &mut ended, &mut kernel, &mut user) };
        (ticks(started), duration(ticks(kernel) + ticks(user)))
    }

    fn resident_bytes(&self) -> u64 {
        let mut memory = PROCESS_MEMORY_COUNTERS::default();
        // SAFETY: the structure is passed with its own size. A failure leaves it as zeroes.
        unsafe { K32GetProcessMemoryInfo(self.0.as_raw_handle(), &mut memory, size_of_val(&memory) as u32) };
        memory.WorkingSetSize as u64
    }

    fn command_line(&self) -> Option<String> {
        let bytes = size_of::<UNICODE_STRING>() + 2 * LONGEST_STRING;
        let (process, mut room) = (self.0.as_raw_handle(), aligned(bytes));
        let line = room.as_mut_ptr().cast::<UNICODE_STRING>();
        // SAFETY: the buffer holds `bytes`. The answer is a string whose text is further on in it.
        unsafe {
            let status = NtQueryInformationProcess(
                process,
                ProcessCommandLineInformation,
                line.cast(),
                bytes as u32,
                null_mut(),
            );
            let length = usize::from((*line).Length) / 2;
            (status >= 0 && length > 0).then(|| from_wide(std::slice::from_raw_parts((*line).Buffer, length)))
        }
    }
}

impl AsHandle for Process {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.0.as_handle()
    }
}

/// A count of tenths of a microsecond.
pub(super) fn ticks(time: FILETIME) -> u64 {
    u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)
}

pub(super) fn moment(ticks: u64) -> SystemTime {
    UNIX_EPOCH + duration(ticks).saturating_sub(BEFORE_1970)
}

fn duration(ticks: u64) -> Duration {
    Duration::new(ticks / 10_000_000, (ticks % 10_000_000) as u32 * 100)
}

fn since(ticks: u64) -> Duration {
    moment(ticks).elapsed().unwrap_or_default()
}

fn snapshot() -> io::Result<Vec<PROCESSENTRY32W>> {
    let mut row = PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..Default::default() };
    let mut rows = Vec::new();
    // SAFETY: the snapshot's handle is new, and the row states its own size.
    unsafe {
        let snapshot = owned(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0))?;
        let mut found = Process32FirstW(snapshot.as_raw_handle(), &mut row);
        while found != 0 {
            rows.push(row);
            found = Process32NextW(snapshot.as_raw_handle(), &mut row);
        }
    }
    Ok(rows)
}

/// Does what a click on the close button of each of its windows would, and says whether it has any.
fn close_windows(pid: u32) -> bool {
    unsafe extern "system" fn visit(window: HWND, search: LPARAM) -> i32 {
        let mut owner = 0;
        // SAFETY: `search` is the pair below, and the calls fail for a window that has gone.
        unsafe {
            let (pid, closed) = &mut *(search as *mut (u32, bool));
            GetWindowThreadProcessId(window, &mut owner);
            *closed |=
                owner == *pid && IsWindowVisible(window) != 0 && PostMessageW(window, WM_CLOSE, 0, 0) != 0;
        }
        1
    }
    let mut search = (pid, false);
    // SAFETY: the pair outlives the enumeration.
    unsafe { EnumWindows(Some(visit), &raw mut search as LPARAM) };
    search.1
}
