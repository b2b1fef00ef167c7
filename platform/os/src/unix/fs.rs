use std::ffi::{OsStr, OsString};
use std::fs::{DirBuilder, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{self, AtFlags, CWD, FileType, OFlags, Stat};
use rustix::io::Errno;

use crate::fs::{FileId, Kind, Mode, Status};

pub(crate) type Dir = OwnedFd;

const NO_MODE: fs::Mode = fs::Mode::empty();
const OPEN: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NOCTTY).union(OFlags::NONBLOCK);

/// `O_PATH` lets us pass through a directory that we may enter but not list.
#[cfg(target_os = "linux")]
const DIRECTORY: OFlags =
    OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
#[cfg(not(target_os = "linux"))]
const DIRECTORY: OFlags = OPEN.union(OFlags::DIRECTORY);

pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

pub(crate) fn is_free_of_links(path: &Path) -> bool {
    cfg_select! {
        target_os = "linux" => {
            let flags = OFlags::PATH | OFlags::CLOEXEC;
            matches!(fs::openat2(CWD, path, flags, NO_MODE, fs::ResolveFlags::NO_SYMLINKS), Ok(_) | Err(Errno::NOENT))
        }
        _ => {
            _ = path;
            false
        }
    }
}

pub(crate) fn create_private_dir_all(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub(crate) fn append_private(path: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).mode(0o600).open(path)
}

pub(crate) fn open_real(path: &Path) -> io::Result<File> {
    open_without_links(path, OPEN).map(File::from)
}

pub(crate) fn open_dir(path: &Path) -> io::Result<Dir> {
    open_without_links(path, DIRECTORY)
}

fn open_without_links(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    match fs::openat2(CWD, path, flags, NO_MODE, fs::ResolveFlags::NO_SYMLINKS) {
        // Kernels before 5.6 lack the call, and some container filters refuse it.
        Err(Errno::NOSYS | Errno::PERM) => {}
        result => return Ok(result?),
    }
    Ok(match path.parent().zip(path.file_name()) {
        Some((parent, name)) => fs::openat(open_dir(parent)?, name, flags, NO_MODE)?,
        None => fs::open(path, flags, NO_MODE)?,
    })
}

pub(crate) fn open_dir_in(dir: &Dir, name: &OsStr) -> io::Result<Dir> {
    Ok(fs::openat(dir, name, DIRECTORY, NO_MODE)?)
}

pub(crate) fn open_to_read(dir: &Dir, name: &OsStr) -> io::Result<File> {
    Ok(fs::openat(dir, name, OPEN, NO_MODE)?.into())
}

pub(crate) fn open_to_edit(dir: &Dir, name: &OsStr) -> io::Result<File> {
    Ok(fs::openat(dir, name, OPEN | OFlags::RDWR, NO_MODE)?.into())
}

/// Creates `name`, which is to replace `replaced`.
pub(crate) fn create(dir: &Dir, name: &OsStr, replaced: &OsStr, mode: Mode) -> io::Result<File> {
    let old = (mode == Mode::Keep).then(|| fs::statat(dir, replaced, AtFlags::SYMLINK_NOFOLLOW).ok());
    let old = old.flatten().filter(|old| FileType::from_raw_mode(old.st_mode).is_file());
    let bits = match mode {
        Mode::Bits(bits) => bits,
        Mode::Keep if old.is_none() => 0o666,
        Mode::Keep | Mode::Private => 0o600,
    };
    let file = fs::openat(dir, name, OPEN | OFlags::RDWR | OFlags::CREATE | OFlags::EXCL, permissions(bits))?;
    if let Some(old) = old {
        // Only root may give a file away, and file systems such as FAT have no owners or modes to keep.
        let (owner, group) = (Some(fs::Uid::from_raw(old.st_uid)), Some(fs::Gid::from_raw(old.st_gid)));
        _ = fs::fchown(&file, owner, group).or_else(|_| fs::fchown(&file, None, group));
        _ = open_to_read(dir, replaced).map(|old| super::attributes::copy(old, &file));
        _ = fs::fchmod(&file, permissions(status(old).permissions));
    }
    Ok(file.into())
}

pub(crate) fn create_dir(dir: &Dir, name: &OsStr, bits: u32) -> io::Result<()> {
    Ok(fs::mkdirat(dir, name, permissions(bits))?)
}

pub(crate) fn symlink(dir: &Dir, name: &OsStr, target: &Path) -> io::Result<()> {
    Ok(fs::symlinkat(target, dir, name)?)
}

pub(crate) fn read_link(dir: &Dir, name: &OsStr) -> io::Result<OsString> {
    Ok(OsString::from_vec(fs::readlinkat(dir, name, Vec::new())?.into_bytes()))
}

pub(crate) fn rename(dir: &Dir, from: &OsStr, to: &OsStr) -> io::Result<()> {
    Ok(fs::renameat(dir, from, dir, to)?)
}

pub(crate) fn remove(dir: &Dir, name: &OsStr) -> io::Result<()> {
    Ok(fs::unlinkat(dir, name, AtFlags::empty())?)
}

pub(crate) fn remove_dir(dir: &Dir, name: &OsStr) -> io::Result<()> {
    Ok(fs::unlinkat(dir, name, AtFlags::REMOVEDIR)?)
}

pub(crate) fn set_permissions(file: &File, bits: u32) -> io::Result<()> {
    Ok(fs::fchmod(file, permissions(bits))?)
}

pub(crate) fn sync_dir(dir: &Dir) -> io::Result<()> {
    match fs::fsync(reopen(dir)?) {
        // Some network file systems cannot sync a directory.
        Err(Errno::INVAL) => Ok(()),
        result => Ok(result?),
    }
}

pub(crate) fn entries(dir: &Dir) -> io::Result<Vec<(OsString, Kind)>> {
    let mut entries = Vec::new();
    for entry in fs::Dir::new(reopen(dir)?)? {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        match entry.file_type() {
            _ if name == "." || name == ".." => {}
            FileType::Unknown => entries.push((name.into(), status_in(dir, name)?.kind)),
            known => entries.push((name.into(), kind(known))),
        }
    }
    Ok(entries)
}

pub(crate) fn set_modified(dir: &Dir, name: &OsStr, time: SystemTime) -> io::Result<()> {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let times = fs::Timestamps {
        last_access: fs::Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT },
        last_modification: since.try_into().map_err(io::Error::other)?,
    };
    Ok(fs::utimensat(dir, name, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

pub(crate) fn free_space(dir: &Dir) -> io::Result<u64> {
    let disk = fs::fstatvfs(dir)?;
    // A file system that reports no size at all, as some FUSE ones do, is not full.
    Ok(if disk.f_blocks == 0 { u64::MAX } else { disk.f_bavail.saturating_mul(disk.f_frsize) })
}

pub(crate) fn status_in(dir: &Dir, name: &OsStr) -> io::Result<Status> {
    Ok(status(fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW)?))
}

pub(crate) fn status_at(path: &Path) -> io::Result<Status> {
    Ok(status(fs::statat(CWD, path, AtFlags::SYMLINK_NOFOLLOW)?))
}

pub(crate) fn status_of(file: &File) -> io::Result<Status> {
    Ok(status(fs::fstat(file)?))
}

pub(crate) fn errno_name(error: &io::Error) -> Option<&'static str> {
    macro_rules! names {
        ($($name:ident)*) => {
            match Errno::from_io_error(error)? {
                Errno::ACCESS => Some("EACCES"),
                Errno::TOOBIG => Some("E2BIG"),
                $(Errno::$name => Some(concat!("E", stringify!($name))),)*
                _ => None,
            }
        };
    }
    names!(
        AGAIN BADF BUSY DQUOT EXIST FBIG INTR INVAL IO ISDIR LOOP MFILE MLINK NAMETOOLONG NFILE NODEV NOENT
        NOEXEC NOMEM NOSPC NOSYS NOTDIR NOTEMPTY NOTSUP NXIO PERM PIPE ROFS SRCH STALE TIMEDOUT TXTBSY XDEV
    )
}

fn reopen(dir: &Dir) -> io::Result<OwnedFd> {
    Ok(fs::openat(dir, c".", OPEN | OFlags::DIRECTORY, NO_MODE)?)
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
fn status(stat: Stat) -> Status {
    let since = Duration::new(stat.st_mtime.try_into().unwrap_or_default(), stat.st_mtime_nsec as u32);
    Status {
        kind: kind(FileType::from_raw_mode(stat.st_mode)),
        id: FileId(stat.st_dev as u64, stat.st_ino as u64),
        len: stat.st_size as u64,
        hard_linked: stat.st_nlink > 1,
        permissions: stat.st_mode as u32 & 0o777,
        modified: UNIX_EPOCH + since,
    }
}

fn kind(file_type: FileType) -> Kind {
    match file_type {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Directory,
        FileType::Symlink => Kind::Link,
        _ => Kind::Special,
    }
}

fn permissions(bits: u32) -> fs::Mode {
    fs::Mode::from_raw_mode((bits & 0o777) as fs::RawMode)
}
