//! Where a copy or an extraction puts its entries. Every entry is checked before the first is written.

use std::collections::BTreeMap;
use std::io::{self, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hermes_relay_core::tools::ToolError;
use hermes_relay_os::fs::{Dir, Kind, Mode, Replacement, Status};

use super::entry::{Content, Entry, Tally, under};
use super::open::{Checked, Opener, create_dirs, not_regular};
use crate::Call;
use crate::errno::At;
use crate::undo::New;

/// What an entry takes of the disk beside its content, at a guess.
const BLOCK: u64 = 4096;

/// The entries that are to be written, and what they need.
pub(super) struct Layout<'a> {
    call: &'a Call<'a>,
    opener: &'a Opener<'a>,
    root: &'a Path,
    overwrite: bool,
    /// What each name will be, and its size.
    claimed: BTreeMap<PathBuf, (Kind, u64)>,
    tally: Tally,
    bytes: u64,
}

impl<'a> Layout<'a> {
    pub(super) fn new(call: &'a Call<'a>, opener: &'a Opener<'a>, root: &'a Path, overwrite: bool) -> Self {
        Self { call, opener, root, overwrite, claimed: BTreeMap::new(), tally: Tally::default(), bytes: 0 }
    }

    /// Checks `entry` against the permit, the disk and the entries before it.
    pub(super) fn add(&mut self, entry: &Entry) -> Result<(), ToolError> {
        self.call.check()?;
        let is_directory = |name: &Path| matches!(self.claimed.get(name), Some((Kind::Directory, _)));
        let parents: Vec<_> = entry.name.ancestors().skip(1).take_while(|name| !is_directory(name)).collect();
        for parent in parents.into_iter().rev() {
            self.claim(parent, Kind::Directory, 0)?;
        }
        let (kind, len) = match &entry.content {
            Content::Directory => (Kind::Directory, 0),
            Content::File(len) => (Kind::File, *len),
            Content::Link(_) => (Kind::Link, 0),
            Content::SameAs(earlier) => match self.claimed.get(earlier) {
                Some(&file @ (Kind::File, _)) => file,
                _ => {
                    let name = entry.name.display();
                    return Err(ToolError(format!(
                        "{name} is a hard link to no earlier file in the archive"
                    )));
                }
            },
        };
        self.claim(&entry.name, kind, len)
    }

    /// Checks that the disk has room, with a tenth of its free space to spare.
    pub(super) fn finish(self) -> Result<Destination<'a>, ToolError> {
        let free = self.root.ancestors().find_map(|path| Dir::open(path).ok()).map(|dir| dir.free_space());
        let free = free.expect("the root directory can be opened").at("statfs", self.root)?;
        if self.bytes > free - free / 10 {
            let (needed, root) = (self.bytes, self.root.display());
            return Err(ToolError(format!(
                "ENOSPC: {needed} bytes would fill the disk ({free} free), write '{root}'"
            )));
        }
        Ok(Destination {
            call: self.call,
            root: self.root,
            bytes_left: self.bytes,
            written: 0,
            dated: Vec::new(),
        })
    }

    fn claim(&mut self, name: &Path, kind: Kind, len: u64) -> Result<(), ToolError> {
        let path = under(self.root, name);
        let permit = self.call.permit;
        if kind == Kind::Link { permit.check_link(&path) } else { permit.check_write(&path) }?;
        self.tally.count(name)?;
        self.bytes = self.bytes.saturating_add(len).saturating_add(BLOCK);
        let present = match self.claimed.insert(name.into(), (kind, len)) {
            Some((earlier, _)) => earlier,
            None => match Status::at(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
                status => {
                    let status = status.at("open", &path)?;
                    self.opener.refuse_own(&path, &status)?;
                    status.kind
                }
            },
        };
        let problem = match (kind, present) {
            (_, Kind::Special) => return Err(not_regular(&path)),
            (Kind::Directory, Kind::Directory) => return Ok(()),
            (Kind::Directory, Kind::Link) => "ENOTDIR: nothing is written through a link",
            (Kind::Directory, _) => "ENOTDIR: a file is where a directory belongs",
            (_, Kind::Directory) => "EISDIR: a directory is where a file belongs",
            _ if self.overwrite => return Ok(()),
            _ => "EEXIST: file already exists (pass overwrite to replace it)",
        };
        Err(ToolError(format!("{problem}, write '{}'", path.display())))
    }
}

/// Takes the entries that its [`Layout`] checked.
pub(super) struct Destination<'a> {
    call: &'a Call<'a>,
    root: &'a Path,
    bytes_left: u64,
    written: usize,
    /// Directories get their times last, because filling one changes its time.
    dated: Vec<(PathBuf, SystemTime)>,
}

impl Destination<'_> {
    /// Writes one entry. A file gets `content`, whole or not at all.
    pub(super) fn put(&mut self, entry: &Entry, content: &mut dyn Read) -> Result<(), ToolError> {
        self.call.check()?;
        // The source may have changed since the layout was made, so the checks that matter are made again.
        let path = under(self.root, &entry.name);
        self.call.permit.check_write(&path)?;
        match &entry.content {
            Content::Directory => {
                // We have to be able to fill it.
                create_dirs(self.call, &path, entry.permissions.map_or(0o777, |bits| bits | 0o700))
                    .at("mkdir", &path)?;
                self.dated.extend(entry.modified.map(|time| (path, time)));
            }
            Content::Link(target) => {
                self.call.permit.check_link(&path)?;
                let linked = in_parent(self.call, &path, |dir, name| {
                    self.call.keep(&path, dir, name, New::Link(target))?;
                    dir.link(name, target)
                });
                linked.at("symlink", &path)?;
                date(self.call, &path, entry.modified);
            }
            Content::File(len) => self.put_file(&path, entry, *len, content).at("write", &path)?,
            Content::SameAs(earlier) => {
                let (mut file, status) = Opener::new(self.call).open(&under(self.root, earlier))?;
                self.put_file(&path, entry, status.len, &mut file).at("write", &path)?;
            }
        }
        self.written += 1;
        Ok(())
    }

    /// Ends the writing. An error is extended to say how far it got.
    pub(super) fn finish(self, outcome: Result<(), ToolError>) -> Result<(), ToolError> {
        match outcome {
            Ok(()) => self.dated.iter().for_each(|(path, time)| date(self.call, path, Some(*time))),
            Err(error) if self.written == 0 || error == ToolError::aborted() => return Err(error),
            Err(error) => {
                return Err(ToolError(format!("{error}. Entries already written: {}", self.written)));
            }
        }
        Ok(())
    }

    fn put_file(&mut self, path: &Path, entry: &Entry, len: u64, content: &mut dyn Read) -> io::Result<()> {
        let too_long =
            || io::Error::new(ErrorKind::InvalidData, "the entry is longer than it was said to be");
        self.bytes_left = self.bytes_left.checked_sub(len).ok_or_else(too_long)?;
        in_parent(self.call, path, |dir, name| {
            let new = Replacement::begin(dir, name, entry.permissions.map_or(Mode::Keep, Mode::Bits))?;
            let content = Checked(content.take(len.saturating_add(1)), || self.call.check());
            let mut content = BufReader::with_capacity(len.min(super::CHUNK as u64) as usize + 1, content);
            if io::copy(&mut content, &mut new.file())? > len {
                return Err(too_long());
            }
            // A time is not worth failing for, and some file systems take none.
            _ = entry.modified.map(|time| new.file().set_modified(time));
            self.call.keep(path, dir, name, New::File(new.file()))?;
            // A power cut can cost a new file nothing that was there before, and a sync for each takes too long.
            if dir.status(name).is_ok() { new.commit() } else { new.commit_unsynced() }
        })
    }
}

fn date(call: &Call<'_>, path: &Path, modified: Option<SystemTime>) {
    _ = modified.map(|time| in_parent(call, path, |dir, name| dir.set_modified(name, time)));
}

fn in_parent(
    call: &Call<'_>,
    path: &Path,
    act: impl FnOnce(&Dir, &std::ffi::OsStr) -> io::Result<()>,
) -> io::Result<()> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::IsADirectory)?;
    act(&create_dirs(call, parent, 0o777)?, name)
}
