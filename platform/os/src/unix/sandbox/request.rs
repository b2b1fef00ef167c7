//! What a system call that changes a file's metadata asks for, read from the process that waits in it.

use std::ffi::{CStr, CString, OsStr};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, PermissionsExt, chown};
use std::path::Path;

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, c_long, seccomp_notif};
use rustix::fs::{
    AtFlags, CWD, Mode, OFlags, ResolveFlags, Timespec, Timestamps, UTIME_NOW, XattrFlags, open, openat2,
    removexattr, setxattr, utimensat,
};
use rustix::io::Errno;

const LONGEST_PATH: usize = 4096;
const LARGEST_ATTRIBUTE: u64 = 1 << 16;
const SYS_FCHMODAT2: c_long = 452;
/// C libraries reach a descriptor's file by these names, which here would lead to our own descriptors.
const OWN_DESCRIPTORS: [&str; 3] = ["/proc/self/fd", "/proc/thread-self/fd", "/dev/fd"];

/// Each call, how its first arguments name a file, and what the rest are.
pub(super) const CALLS: &[(c_long, Naming, Kind)] = &[
    (libc::SYS_fchmod, Naming::Descriptor, Kind::Mode),
    (libc::SYS_fchmodat, Naming::At, Kind::Mode),
    (SYS_FCHMODAT2, Naming::AtWithFlags(3), Kind::Mode),
    (libc::SYS_fchown, Naming::Descriptor, Kind::Owner),
    (libc::SYS_fchownat, Naming::AtWithFlags(4), Kind::Owner),
    (libc::SYS_utimensat, Naming::AtWithFlags(3), Kind::Times(Some(1))),
    (libc::SYS_setxattr, Naming::Path, Kind::Attribute),
    (libc::SYS_lsetxattr, Naming::Link, Kind::Attribute),
    (libc::SYS_fsetxattr, Naming::Descriptor, Kind::Attribute),
    (libc::SYS_removexattr, Naming::Path, Kind::NoAttribute),
    (libc::SYS_lremovexattr, Naming::Link, Kind::NoAttribute),
    (libc::SYS_fremovexattr, Naming::Descriptor, Kind::NoAttribute),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Naming::Path, Kind::Mode),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, Naming::Path, Kind::Owner),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, Naming::Link, Kind::Owner),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utime, Naming::Path, Kind::Times(None)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utimes, Naming::Path, Kind::Times(Some(1000))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_futimesat, Naming::At, Kind::Times(Some(1000))),
];

#[derive(Clone, Copy)]
pub(super) enum Naming {
    Descriptor,
    Path,
    /// A path whose last link is not followed.
    Link,
    /// A directory's descriptor, and a path from there.
    At,
    /// The same, with flags in the argument at this position.
    AtWithFlags(usize),
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Mode,
    Owner,
    /// If its times have a fraction, the nanoseconds in a unit of that.
    Times(Option<i64>),
    Attribute,
    NoAttribute,
}

pub(super) enum Change {
    Mode(u32),
    Owner(u32, u32),
    Times(Timestamps),
    Attribute(CString, Vec<u8>, XattrFlags),
    NoAttribute(CString),
}

/// The file that `call` is about, and what it wants changed.
pub(super) fn read(call: &seccomp_notif) -> io::Result<(OwnedFd, Change)> {
    let known = CALLS.iter().find(|(number, ..)| *number == c_long::from(call.data.nr));
    let &(_, naming, kind) = known.ok_or(Errno::NOSYS)?;
    let caller = Caller { thread: call.pid, memory: File::open(format!("/proc/{}/mem", call.pid))? };
    let arguments @ [first, second, ..] = call.data.args;
    let at = |flags| match (second, kind) {
        (0, Kind::Times(_)) if first as i32 != AT_FDCWD => caller.descriptor(first as i32),
        _ => caller.find(first as i32, second, flags),
    };
    let (file, rest) = match naming {
        Naming::Descriptor => (caller.descriptor(first as i32)?, &arguments[1..]),
        Naming::Path => (caller.find(AT_FDCWD, first, 0)?, &arguments[1..]),
        Naming::Link => (caller.find(AT_FDCWD, first, AT_SYMLINK_NOFOLLOW)?, &arguments[1..]),
        Naming::At => (at(0)?, &arguments[2..]),
        Naming::AtWithFlags(position) => (at(arguments[position] as i32)?, &arguments[2..]),
    };
    let change = match kind {
        Kind::Mode => Change::Mode(rest[0] as u32),
        Kind::Owner => Change::Owner(rest[0] as u32, rest[1] as u32),
        Kind::Times(unit) => Change::Times(caller.times(rest[0], unit)?),
        Kind::Attribute if rest[2] > LARGEST_ATTRIBUTE => return Err(Errno::TOOBIG.into()),
        Kind::Attribute => Change::Attribute(
            caller.text(rest[0])?,
            caller.bytes(rest[1], rest[2] as usize)?,
            XattrFlags::from_bits_retain(rest[3] as u32),
        ),
        Kind::NoAttribute => Change::NoAttribute(caller.text(rest[0])?),
    };
    Ok((file, change))
}

impl Change {
    pub(super) fn make(&self, path: &Path) -> io::Result<()> {
        match self {
            Self::Mode(mode) => fs::set_permissions(path, Permissions::from_mode(*mode)),
            Self::Owner(user, group) => chown(path, Some(*user), Some(*group)),
            Self::Times(times) => Ok(utimensat(CWD, path, times, AtFlags::empty())?),
            Self::Attribute(name, value, flags) => Ok(setxattr(path, name, value, *flags)?),
            Self::NoAttribute(name) => Ok(removexattr(path, name)?),
        }
    }
}

struct Caller {
    thread: u32,
    memory: File,
}

impl Caller {
    fn find(&self, directory: i32, address: u64, flags: i32) -> io::Result<OwnedFd> {
        if flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0 {
            return Err(Errno::INVAL.into());
        }
        let text = self.text(address)?;
        let path = Path::new(OsStr::from_bytes(text.as_bytes()));
        let (directory, path, may_be_empty) = match through_descriptor(path) {
            Some((descriptor, rest)) => (descriptor, rest, true),
            None => (directory, path, flags & AT_EMPTY_PATH != 0),
        };
        let start = match directory == AT_FDCWD || path.is_absolute() {
            true => self.entry("cwd")?,
            false => self.descriptor(directory)?,
        };
        if may_be_empty && path.as_os_str().is_empty() {
            return Ok(start);
        }
        let mut how = OFlags::PATH | OFlags::CLOEXEC;
        how.set(OFlags::NOFOLLOW, flags & AT_SYMLINK_NOFOLLOW != 0);
        // Another process's root is open to us, and closed to the caller.
        Ok(openat2(start, path, how, Mode::empty(), ResolveFlags::NO_MAGICLINKS)?)
    }

    fn descriptor(&self, number: i32) -> io::Result<OwnedFd> {
        self.entry(&format!("fd/{number}")).map_err(|_| Errno::BADF.into())
    }

    fn entry(&self, name: &str) -> io::Result<OwnedFd> {
        Ok(open(format!("/proc/{}/{name}", self.thread), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
    }

    fn times(&self, address: u64, unit: Option<i64>) -> io::Result<Timestamps> {
        let number = |index: u64| -> io::Result<i64> {
            let bytes = self.bytes(address.wrapping_add(index * 8), 8)?;
            Ok(i64::from_ne_bytes(bytes.try_into().expect("eight bytes were read")))
        };
        let time = |index: u64| -> io::Result<Timespec> {
            let (tv_sec, tv_nsec) = match (address, unit) {
                (0, _) => (0, UTIME_NOW),
                (_, None) => (number(index)?, 0),
                (_, Some(unit)) => (number(2 * index)?, number(2 * index + 1)?.saturating_mul(unit)),
            };
            Ok(Timespec { tv_sec, tv_nsec })
        };
        Ok(Timestamps { last_access: time(0)?, last_modification: time(1)? })
    }

    fn text(&self, address: u64) -> io::Result<CString> {
        let mut bytes = [0; LONGEST_PATH];
        let len = self.memory.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        Ok(CStr::from_bytes_until_nul(&bytes[..len]).map_err(|_| Errno::NAMETOOLONG)?.into())
    }

    fn bytes(&self, address: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.memory.read_exact_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        Ok(bytes)
    }
}

/// The descriptor that `path` starts from, and the rest of it.
fn through_descriptor(path: &Path) -> Option<(i32, &Path)> {
    let mut parts = OWN_DESCRIPTORS.iter().find_map(|folder| path.strip_prefix(folder).ok())?.iter();
    Some((parts.next()?.to_str()?.parse().ok()?, parts.as_path()))
}
