use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use super::{Dir, real_path};
use crate::sys;

/// How much of a name its temporary file repeats. With the suffix, that is within every file system's limit.
const STEM_BYTES: usize = 200;

/// Replaces `path` with `content`, which only this user can read, and has it on disk before returning.
/// A link is written through. A failure leaves the old file.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    stage(path, content, Mode::Private, |new| {
        let dir = new.dir;
        new.commit()?;
        sys::fs::sync_dir(&dir.0)
    })
}

/// Like [`write_private`] without waiting for the disk, for a file that means nothing after a power cut.
pub fn write_private_unsynced(path: &Path, content: &[u8]) -> io::Result<()> {
    stage(path, content, Mode::Private, |new| new.commit_unsynced())
}

/// Replaces `path` with `content` and keeps its permissions. A link is written through. A failure leaves
/// the old file.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    stage(path, content, Mode::Keep, |new| new.commit())
}

/// The permissions that a [`Replacement`] gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Only this user can read it.
    Private,
    /// Those of the file that it replaces, with its owner and extended attributes where we may set them; else the
    /// user's default.
    Keep,
    /// These POSIX permission bits, less what the user's default withholds.
    Bits(u32),
}

/// A file being written beside the one that it will replace, as `<name>.<random>.tmp`.
///
/// Readers see the old file or the new one, never a part. Dropping this removes it and leaves the old file.
#[derive(Debug)]
pub struct Replacement<'a> {
    dir: &'a Dir,
    name: &'a OsStr,
    file: File,
    temporary: Option<OsString>,
}

impl<'a> Replacement<'a> {
    /// Starts to replace or create `name` in `dir`. A link of that name is replaced, not followed.
    pub fn begin(dir: &'a Dir, name: &'a OsStr, mode: Mode) -> io::Result<Self> {
        let temporary = temporary_name(name);
        let file = sys::fs::create(&dir.0, &temporary, name, mode)?;
        Ok(Self { dir, name, file, temporary: Some(temporary) })
    }

    /// If `name` is that of such a file, as a process that is killed leaves one, the name that it was to take.
    pub fn target_of(name: &str) -> Option<&str> {
        let (target, random) = name.strip_suffix(".tmp")?.rsplit_once('.')?;
        (random.len() == 12 && random.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(target)
    }

    /// The new file, open for reading and writing.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Waits for the new file to reach the disk, then puts it in place.
    pub fn commit(self) -> io::Result<()> {
        self.file.sync_all()?;
        self.commit_unsynced()
    }

    /// Puts the new file in place at once.
    pub fn commit_unsynced(mut self) -> io::Result<()> {
        let temporary = self.temporary.as_ref().expect("only a commit takes the name");
        sys::fs::rename(&self.dir.0, temporary, self.name)?;
        self.temporary = None;
        Ok(())
    }

    /// Leaves the new file beside the old one, and returns its name.
    pub fn keep(mut self) -> OsString {
        self.temporary.take().expect("only a commit takes the name")
    }
}

impl Drop for Replacement<'_> {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            _ = sys::fs::remove(&self.dir.0, temporary);
        }
    }
}

pub(super) fn temporary_name(name: &OsStr) -> OsString {
    let name = name.to_string_lossy();
    format!("{}.{:012x}.tmp", &name[..name.floor_char_boundary(STEM_BYTES)], fastrand::u64(..1 << 48)).into()
}

fn stage(
    path: &Path,
    content: &[u8],
    mode: Mode,
    commit: impl FnOnce(Replacement<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let path = real_path(path).or_else(|_| std::path::absolute(path))?;
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::IsADirectory)?;
    let dir = Dir::open(&real_path(parent)?)?;
    let new = Replacement::begin(&dir, name, mode)?;
    new.file().write_all(content)?;
    commit(new)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    #[cfg(unix)]
    fn a_private_write_tightens_the_mode_and_goes_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::write(root.join("real"), "old").unwrap();
        Dir::open(&root).unwrap().link("link".as_ref(), "real".as_ref()).unwrap();

        write_private(&root.join("link"), b"new").unwrap();

        assert_eq!(fs::read(root.join("real")).unwrap(), b"new");
        assert_eq!(crate::fs::Status::at(&root.join("real")).unwrap().permissions, 0o600);
    }

    #[test]
    fn a_write_that_fails_leaves_the_old_entry_and_no_temporary_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("taken");
        fs::create_dir(&path).unwrap();

        assert_eq!(write(&path, b"new").unwrap_err().kind(), ErrorKind::IsADirectory);

        assert!(path.is_dir());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
