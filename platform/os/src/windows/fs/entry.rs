//! One entry of an open directory, through the native calls, which alone take a directory's handle.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use hermes_relay_core::windows::paths;
use windows_sys::Wdk::Foundation::OBJECT_ATTRIBUTES;
use windows_sys::Wdk::Storage::FileSystem::{
    FILE_CREATE, FILE_DISPOSITION_DELETE, FILE_DISPOSITION_IGNORE_READONLY_ATTRIBUTE,
    FILE_DISPOSITION_POSIX_SEMANTICS, FILE_INFORMATION_CLASS, FILE_OPEN, FILE_OPEN_REPARSE_POINT,
    FILE_RENAME_IGNORE_READONLY_ATTRIBUTE, FILE_RENAME_INFORMATION, FILE_RENAME_POSIX_SEMANTICS,
    FILE_RENAME_REPLACE_IF_EXISTS, FILE_SYNCHRONOUS_IO_NONALERT, FileDispositionInformation,
    FileDispositionInformationEx, FileRenameInformation, FileRenameInformationEx, NtCreateFile,
    NtSetInformationFile,
};
use windows_sys::Win32::Foundation::{
    ERROR_CANT_RESOLVE_FILENAME, OBJ_CASE_INSENSITIVE, RtlNtStatusToDosError, STATUS_FILE_IS_A_DIRECTORY,
    STATUS_INVALID_INFO_CLASS, STATUS_INVALID_PARAMETER, STATUS_NOT_IMPLEMENTED, STATUS_NOT_SUPPORTED,
    UNICODE_STRING,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_REPARSE_POINT, FILE_READ_ATTRIBUTES, FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE,
    GetFinalPathNameByHandleW, SYNCHRONIZE,
};
use windows_sys::Win32::System::IO::IO_STATUS_BLOCK;

use super::status::{facts, status_of};
use crate::fs::Kind;
use crate::sys::handle::aligned;
use crate::sys::security::Descriptor;

const LONGEST_PATH: usize = 1 << 15;

/// Opens what `name` holds. It fails for a link or a junction.
pub(super) fn open(dir: &File, name: &OsStr, access: u32, options: u32) -> io::Result<File> {
    let file = open_itself(dir, name, access, options)?;
    if facts(&file)?.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT == 0 {
        return Ok(file);
    }
    // Files in the cloud and compressed ones are reparse points too, and have their content only if followed.
    let itself = status_of(&file)?;
    if itself.kind != Kind::Link {
        let followed = native(dir, name, access, options, None)?;
        if status_of(&followed)?.id == itself.id {
            return Ok(followed);
        }
    }
    Err(io::Error::from_raw_os_error(ERROR_CANT_RESOLVE_FILENAME as i32))
}

/// Opens `name` even if it is a link. It fails for a short name, which the policy would not have known.
pub(super) fn open_itself(dir: &File, name: &OsStr, access: u32, options: u32) -> io::Result<File> {
    let file = native(dir, name, access, options | FILE_OPEN_REPARSE_POINT, None)?;
    if paths::may_be_short(&name.to_string_lossy())
        && let Some(long) = final_path(&file)?.file_name().filter(|long| !long.eq_ignore_ascii_case(name))
    {
        let problem = format!("{} is a short name for {}; use that", name.display(), long.display());
        return Err(io::Error::new(ErrorKind::PermissionDenied, problem));
    }
    Ok(file)
}

/// Creates `name`, with the access list of its directory unless it is given one.
pub(super) fn create(
    dir: &File,
    name: &OsStr,
    access: u32,
    options: u32,
    list: Option<&Descriptor>,
) -> io::Result<File> {
    native(dir, name, access, options | FILE_OPEN_REPARSE_POINT, Some(list))
}

/// A second handle to `dir`, with other rights.
pub(super) fn reopen(dir: &File, access: u32) -> io::Result<File> {
    call(dir, &[], access, 0, None)
}

/// Names `file` `name` in `dir`, replacing what is there even while that is open.
pub(super) fn rename(file: &File, dir: &File, name: &OsStr) -> io::Result<()> {
    let name = units(name)?;
    let bytes = size_of::<FILE_RENAME_INFORMATION>() + size_of_val(&name[..]);
    let mut room = aligned(bytes);
    let order = room.as_mut_ptr().cast::<FILE_RENAME_INFORMATION>();
    // SAFETY: the buffer holds the structure and the name after it. The lowest of the flags is also the older
    // class's `ReplaceIfExists`.
    unsafe {
        (*order).Anonymous.Flags = FILE_RENAME_REPLACE_IF_EXISTS
            | FILE_RENAME_POSIX_SEMANTICS
            | FILE_RENAME_IGNORE_READONLY_ATTRIBUTE;
        (*order).RootDirectory = dir.as_raw_handle();
        (*order).FileNameLength = size_of_val(&name[..]) as u32;
        (&raw mut (*order).FileName).cast::<u16>().copy_from(name.as_ptr(), name.len());
    }
    set(file, [FileRenameInformationEx, FileRenameInformation], &room)
}

/// Takes `file`'s name away, at once even while it is open elsewhere.
pub(super) fn delete(file: &File) -> io::Result<()> {
    let flags = FILE_DISPOSITION_DELETE
        | FILE_DISPOSITION_POSIX_SEMANTICS
        | FILE_DISPOSITION_IGNORE_READONLY_ATTRIBUTE;
    set(file, [FileDispositionInformationEx, FileDispositionInformation], &[flags])
}

/// Where `file` is now, in the verbatim form.
pub(super) fn final_path(file: &File) -> io::Result<PathBuf> {
    let mut path = vec![0; LONGEST_PATH];
    // SAFETY: the buffer is passed with its own length, and no path is longer.
    match unsafe {
        GetFinalPathNameByHandleW(file.as_raw_handle(), path.as_mut_ptr(), LONGEST_PATH as u32, 0)
    } {
        0 => Err(io::Error::last_os_error()),
        length => Ok(OsString::from_wide(&path[..length as usize]).into()),
    }
}

/// The native calls take names that no other program could then open, and read a colon as naming a stream.
pub(super) fn units(name: &OsStr) -> io::Result<Vec<u16>> {
    paths::check_name(&name.to_string_lossy())
        .map_err(|problem| io::Error::new(ErrorKind::InvalidInput, problem))?;
    Ok(name.encode_wide().collect())
}

fn native(
    dir: &File,
    name: &OsStr,
    access: u32,
    options: u32,
    new: Option<Option<&Descriptor>>,
) -> io::Result<File> {
    call(dir, &units(name)?, access, options, new)
}

fn call(
    dir: &File,
    name: &[u16],
    access: u32,
    options: u32,
    new: Option<Option<&Descriptor>>,
) -> io::Result<File> {
    let length = u16::try_from(size_of_val(name)).or(Err(ErrorKind::InvalidFilename))?;
    let name = UNICODE_STRING { Length: length, MaximumLength: length, Buffer: name.as_ptr().cast_mut() };
    let object = OBJECT_ATTRIBUTES {
        Length: size_of::<OBJECT_ATTRIBUTES>() as u32,
        RootDirectory: dir.as_raw_handle(),
        ObjectName: &name,
        Attributes: OBJ_CASE_INSENSITIVE,
        SecurityDescriptor: new.flatten().map_or(null(), |list| list.as_ptr().cast()),
        SecurityQualityOfService: null(),
    };
    let (access, options) =
        (access | FILE_READ_ATTRIBUTES | SYNCHRONIZE, options | FILE_SYNCHRONOUS_IO_NONALERT);
    let (shared, how) =
        (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, new.map_or(FILE_OPEN, |_| FILE_CREATE));
    let (mut file, mut result) = (null_mut(), IO_STATUS_BLOCK::default());
    // SAFETY: all that `object` points to outlives the call, and after a success the handle is new.
    unsafe {
        outcome(NtCreateFile(
            &mut file,
            access,
            &object,
            &mut result,
            null(),
            0,
            shared,
            how,
            options,
            null(),
            0,
        ))?;
        Ok(File::from_raw_handle(file))
    }
}

/// Tries the class with POSIX semantics, and on a file system without them, such as FAT, the older one.
fn set<T>(file: &File, [newer, older]: [FILE_INFORMATION_CLASS; 2], order: &[T]) -> io::Result<()> {
    let (file, length) = (file.as_raw_handle(), size_of_val(order) as u32);
    // SAFETY: the order is passed with its own length, and holds no pointer.
    let attempt = |class| unsafe {
        NtSetInformationFile(file, &mut IO_STATUS_BLOCK::default(), order.as_ptr().cast(), length, class)
    };
    outcome(match attempt(newer) {
        STATUS_INVALID_INFO_CLASS
        | STATUS_INVALID_PARAMETER
        | STATUS_NOT_IMPLEMENTED
        | STATUS_NOT_SUPPORTED => attempt(older),
        status => status,
    })
}

fn outcome(status: i32) -> io::Result<()> {
    match status {
        0.. => Ok(()),
        // Windows would call it a denial of access.
        STATUS_FILE_IS_A_DIRECTORY => Err(ErrorKind::IsADirectory.into()),
        // SAFETY: the call only looks up a number.
        _ => Err(io::Error::from_raw_os_error(unsafe { RtlNtStatusToDosError(status) }.cast_signed())),
    }
}
