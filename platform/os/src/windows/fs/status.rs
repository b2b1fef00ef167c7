//! The facts about files, in POSIX's terms.

use std::ffi::OsString;
use std::fs::{File, FileType};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_ATTRIBUTE_DIRECTORY, FILE_ATTRIBUTE_READONLY,
    FILE_ATTRIBUTE_REPARSE_POINT, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT,
    FILE_READ_ATTRIBUTES, GetDiskFreeSpaceExW, GetFileInformationByHandle,
};

use super::entry::final_path;
use crate::fs::{FileId, Kind, Status};
use crate::sys::handle::{check, wide};
use crate::sys::process_table::{moment, ticks};

pub(crate) fn status_at(path: &Path) -> io::Result<Status> {
    status_of(&look_at(path)?)
}

pub(crate) fn status_of(file: &File) -> io::Result<Status> {
    let facts = facts(file)?;
    let has = |attribute| facts.dwFileAttributes & attribute != 0;
    let joined = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    let (kind, permissions) = match has(FILE_ATTRIBUTE_DIRECTORY) {
        _ if has(FILE_ATTRIBUTE_REPARSE_POINT) && file.metadata()?.is_symlink() => (Kind::Link, 0o777),
        true => (Kind::Directory, 0o755),
        false => (Kind::File, if has(FILE_ATTRIBUTE_READONLY) { 0o444 } else { 0o644 }),
    };
    Ok(Status {
        kind,
        id: FileId(facts.dwVolumeSerialNumber.into(), joined(facts.nFileIndexHigh, facts.nFileIndexLow)),
        len: joined(facts.nFileSizeHigh, facts.nFileSizeLow),
        hard_linked: facts.nNumberOfLinks > 1,
        permissions,
        modified: moment(ticks(facts.ftLastWriteTime)),
    })
}

/// Only names are learnt by path. Whatever is then done to an entry goes through the handle.
pub(crate) fn entries(dir: &File) -> io::Result<Vec<(OsString, Kind)>> {
    let kind = |it: FileType| match it.is_dir() {
        _ if it.is_symlink() => Kind::Link,
        true => Kind::Directory,
        false => Kind::File,
    };
    final_path(dir)?
        .read_dir()?
        .map(|entry| entry.and_then(|it| Ok((it.file_name(), kind(it.file_type()?)))))
        .collect()
}

pub(crate) fn free_space(dir: &File) -> io::Result<u64> {
    let (path, mut free) = (wide(final_path(dir)?.join("")), 0);
    // SAFETY: the path ends with a zero, and the counts that are not wanted may be null.
    check(unsafe { GetDiskFreeSpaceExW(path.as_ptr(), &mut free, null_mut(), null_mut()) }).map(|()| free)
}

/// Opens a file, a directory or a link with no right to its content.
pub(super) fn look_at(path: &Path) -> io::Result<File> {
    let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
    File::options().access_mode(FILE_READ_ATTRIBUTES).custom_flags(flags).open(path)
}

pub(super) fn facts(file: &File) -> io::Result<BY_HANDLE_FILE_INFORMATION> {
    let mut facts = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the file is open.
    check(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut facts) }).map(|()| facts)
}
