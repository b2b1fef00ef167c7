//! Files. Of POSIX's permission bits, two things carry over: with none for other users a file gets a private
//! access list, and with none for writing it is read-only.

mod entry;
mod status;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::windows::fs::{symlink_dir, symlink_file};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use hermes_relay_core::windows::paths;
pub(crate) use status::{entries, free_space, status_at, status_of};
use windows_sys::Wdk::Storage::FileSystem::{FILE_DIRECTORY_FILE, FILE_NON_DIRECTORY_FILE};
use windows_sys::Win32::Foundation::{
    ERROR_CANT_RESOLVE_FILENAME, ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION,
};
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_GENERIC_READ, FILE_GENERIC_WRITE, FILE_WRITE_ATTRIBUTES, READ_CONTROL,
};

use super::security::Descriptor;
use crate::fs::{Kind, Mode, Status};

pub(crate) type Dir = File;

const EDIT: u32 = FILE_GENERIC_READ | FILE_GENERIC_WRITE;
/// The waits, in milliseconds, for a virus scanner or an indexer to let go of a file that has just changed.
const SCANNER_WAITS: [u64; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512];

pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    let verbatim = path.canonicalize()?;
    Ok(verbatim.to_str().and_then(paths::without_verbatim_prefix).map_or(verbatim.clone(), PathBuf::from))
}

pub(crate) fn is_free_of_links(_: &Path) -> bool {
    false
}

pub(crate) fn create_private_dir_all(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let Some(parent) = path.parent().filter(|_| !path.is_dir()) else { return path.metadata().map(drop) };
    create_private_dir_all(parent)?;
    let (dir, name) = split(&path)?;
    create_dir(&dir, &name, 0o700).or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
}

pub(crate) fn append_private(path: &Path) -> io::Result<File> {
    let open = || File::options().read(true).append(true).open(path);
    match open() {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        opened => return opened,
    }
    let (dir, name) = split(&std::path::absolute(path)?)?;
    match create(&dir, &name, &name, Mode::Private) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => open(),
    }
}

pub(crate) fn open_real(path: &Path) -> io::Result<File> {
    match path.parent().zip(path.file_name()) {
        Some((parent, name)) => open_to_read(&open_dir(parent)?, name),
        None => entry::reopen(&status::look_at(path)?, FILE_GENERIC_READ),
    }
}

pub(crate) fn open_dir(path: &Path) -> io::Result<Dir> {
    let Some((parent, name)) = path.parent().zip(path.file_name()) else { return status::look_at(path) };
    match open_dir(parent) {
        // A user may pass through a directory that they may not even look at. Then where it led is checked.
        Err(error) if error.raw_os_error().is_some() && error.kind() == ErrorKind::PermissionDenied => {
            let dir = status::look_at(path)?;
            let reached = paths::without_verbatim_prefix(&entry::final_path(&dir)?.to_string_lossy());
            let is_it = reached.is_some_and(|reached| Path::new(&reached) == path);
            if is_it && status_of(&dir)?.kind == Kind::Directory { Ok(dir) } else { Err(error) }
        }
        parent => open_dir_in(&parent?, name),
    }
}

pub(crate) fn open_dir_in(dir: &Dir, name: &OsStr) -> io::Result<Dir> {
    entry::open(dir, name, 0, FILE_DIRECTORY_FILE)
}

pub(crate) fn open_to_read(dir: &Dir, name: &OsStr) -> io::Result<File> {
    entry::open(dir, name, FILE_GENERIC_READ, 0)
}

pub(crate) fn open_to_edit(dir: &Dir, name: &OsStr) -> io::Result<File> {
    entry::open(dir, name, EDIT, FILE_NON_DIRECTORY_FILE)
}

/// Creates `name`, which is to replace `replaced`.
pub(crate) fn create(dir: &Dir, name: &OsStr, replaced: &OsStr, mode: Mode) -> io::Result<File> {
    let old = || entry::open(dir, replaced, READ_CONTROL, FILE_NON_DIRECTORY_FILE).ok();
    let (list, bits) = match mode {
        Mode::Private => (private_if(0o600, false)?, 0o600),
        Mode::Bits(bits) => (private_if(bits, false)?, bits),
        // A file system such as FAT has no list to keep.
        Mode::Keep => match old() {
            Some(old) => (Descriptor::like(&old).ok(), status_of(&old)?.permissions),
            None => (None, 0o666),
        },
    };
    let file = entry::create(dir, name, EDIT, FILE_NON_DIRECTORY_FILE, list.as_ref())?;
    if bits & 0o200 == 0 {
        set_permissions(&file, bits)?;
    }
    Ok(file)
}

pub(crate) fn create_dir(dir: &Dir, name: &OsStr, bits: u32) -> io::Result<()> {
    entry::create(dir, name, 0, FILE_DIRECTORY_FILE, private_if(bits, true)?.as_ref()).map(drop)
}

/// It takes an administrator, or Developer Mode.
pub(crate) fn symlink(dir: &Dir, name: &OsStr, target: &Path) -> io::Result<()> {
    entry::units(name)?;
    // A link that holds a forward slash leads nowhere.
    let (dir, target): (_, PathBuf) = (real_path(&entry::final_path(dir)?)?, target.components().collect());
    if dir.join(&target).is_dir() {
        symlink_dir(target, dir.join(name))
    } else {
        symlink_file(target, dir.join(name))
    }
}

pub(crate) fn read_link(dir: &Dir, name: &OsStr) -> io::Result<OsString> {
    entry::units(name)?;
    Ok(entry::final_path(dir)?.join(name).read_link()?.into())
}

pub(crate) fn rename(dir: &Dir, from: &OsStr, to: &OsStr) -> io::Result<()> {
    // This also refuses a short name.
    match status_in(dir, to) {
        Ok(Status { kind: Kind::Directory, .. }) => return Err(ErrorKind::IsADirectory.into()),
        Err(error) if error.raw_os_error().is_none() => return Err(error),
        _ => {}
    }
    patiently(|| entry::rename(&entry::open_itself(dir, from, DELETE, 0)?, dir, to))
}

pub(crate) fn remove(dir: &Dir, name: &OsStr) -> io::Result<()> {
    // A link to a directory is a directory too.
    let only = if status_in(dir, name)?.kind == Kind::Link { 0 } else { FILE_NON_DIRECTORY_FILE };
    patiently(|| entry::delete(&entry::open_itself(dir, name, DELETE, only)?))
}

pub(crate) fn remove_dir(dir: &Dir, name: &OsStr) -> io::Result<()> {
    patiently(|| entry::delete(&entry::open(dir, name, DELETE, FILE_DIRECTORY_FILE)?))
}

pub(crate) fn set_permissions(file: &File, bits: u32) -> io::Result<()> {
    let mut permissions = file.metadata()?.permissions();
    permissions.set_readonly(bits & 0o200 == 0);
    file.set_permissions(permissions)
}

/// Windows cannot flush a directory. NTFS records a rename in its journal.
pub(crate) fn sync_dir(_: &Dir) -> io::Result<()> {
    Ok(())
}

pub(crate) fn set_modified(dir: &Dir, name: &OsStr, time: SystemTime) -> io::Result<()> {
    entry::open_itself(dir, name, FILE_WRITE_ATTRIBUTES, 0)?.set_modified(time)
}

pub(crate) fn status_in(dir: &Dir, name: &OsStr) -> io::Result<Status> {
    status_of(&entry::open_itself(dir, name, 0, 0)?)
}

pub(crate) fn errno_name(error: &io::Error) -> Option<&'static str> {
    Some(match (error.raw_os_error()?.cast_unsigned(), error.kind()) {
        (ERROR_CANT_RESOLVE_FILENAME, _) => "ELOOP",
        (ERROR_SHARING_VIOLATION | ERROR_LOCK_VIOLATION, _) | (_, ErrorKind::ResourceBusy) => "EBUSY",
        (_, ErrorKind::BrokenPipe) => "EPIPE",
        (_, ErrorKind::CrossesDevices) => "EXDEV",
        (_, ErrorKind::DirectoryNotEmpty) => "ENOTEMPTY",
        (_, ErrorKind::FileTooLarge) => "EFBIG",
        (_, ErrorKind::InvalidFilename) => "EINVAL",
        (_, ErrorKind::OutOfMemory) => "ENOMEM",
        (_, ErrorKind::QuotaExceeded) => "EDQUOT",
        (_, ErrorKind::ReadOnlyFilesystem) => "EROFS",
        (_, ErrorKind::StorageFull) => "ENOSPC",
        (_, ErrorKind::TimedOut) => "ETIMEDOUT",
        _ => return None,
    })
}

fn private_if(bits: u32, is_directory: bool) -> io::Result<Option<Descriptor>> {
    (bits & 0o077 == 0).then(|| Descriptor::private_file(is_directory)).transpose()
}

/// The directory that holds the absolute `path`, whatever links lead to it, and the name in that.
fn split(path: &Path) -> io::Result<(Dir, OsString)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::IsADirectory)?;
    Ok((status::look_at(&parent.canonicalize()?)?, name.into()))
}

fn patiently(attempt: impl Fn() -> io::Result<()>) -> io::Result<()> {
    for wait in SCANNER_WAITS {
        match attempt() {
            Err(error)
                if error.kind() == ErrorKind::PermissionDenied || errno_name(&error) == Some("EBUSY") => {}
            result => return result,
        }
        thread::sleep(Duration::from_millis(wait));
    }
    attempt()
}
