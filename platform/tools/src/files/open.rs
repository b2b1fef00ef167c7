//! Opening files for a call: only regular ones, never the client's own, and through no link.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::OnceLock;

use hermes_relay_core::policy::{Guard, Reason};
use hermes_relay_core::tools::ToolError;
use hermes_relay_os::fs::{self, Dir, FileId, Kind, Status};

use super::tree::{self, Tree};
use crate::Call;
use crate::errno::At;
use crate::undo::New;

/// One call's way to files.
pub(super) struct Opener<'a> {
    call: &'a Call<'a>,
    /// The client's own files. They are listed only when the call meets a file with several names.
    own: OnceLock<BTreeSet<FileId>>,
}

impl<'a> Opener<'a> {
    pub(super) fn new(call: &'a Call<'a>) -> Self {
        Self { call, own: OnceLock::new() }
    }

    /// Opens a path that the call names.
    pub(super) fn open(&self, path: &Path) -> Result<(File, Status), ToolError> {
        // Merely opening a device can act on it.
        require_regular(path, &Status::at(path).at("open", path)?)?;
        self.open_listed(path)
    }

    /// Opens a path that a listing has just shown to be a regular file.
    pub(super) fn open_listed(&self, path: &Path) -> Result<(File, Status), ToolError> {
        self.call.permit.check_read(path)?;
        let (file, status) = open_regular(path)?;
        self.refuse_own(path, &status)?;
        Ok((file, status))
    }

    /// Refuses what may not be read.
    fn check(&self, path: &Path, status: &Status) -> Result<(), ToolError> {
        self.call.permit.check_read(path)?;
        self.refuse_own(path, status)
    }

    /// Refuses a hard link to one of the client's own files.
    pub(super) fn refuse_own(&self, path: &Path, status: &Status) -> Result<(), ToolError> {
        let own = || self.own.get_or_init(|| own_files(self.call.permit.guard()));
        if status.kind == Kind::File && status.hard_linked && own().contains(&status.id) {
            return Err(ToolError(Reason::OwnState(path.into()).to_string()));
        }
        Ok(())
    }

    /// Lists a tree that the call names, less what may not be read in it.
    pub(super) fn list(&self, root: &Path, follow_links: bool) -> Result<Tree, ToolError> {
        self.check(root, &Status::at(root).at("open", root)?)?;
        tree::list(root, follow_links, &|path, status| {
            self.call.check().map(|()| self.check(path, status).is_ok())
        })
    }
}

/// A reader that fails once its check does, so that a long read ends with the call.
pub(super) struct Checked<R, F>(pub(super) R, pub(super) F);

impl<R: Read, F: Fn() -> Result<(), ToolError>> Read for Checked<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1().map_err(io::Error::other)?;
        self.0.read(buffer)
    }
}

/// Opens the regular file at the real `path`, whoever it belongs to.
pub(crate) fn open_regular(path: &Path) -> Result<(File, Status), ToolError> {
    let file = fs::open_real(path).at("open", path)?;
    let status = Status::of(&file).at("stat", path)?;
    require_regular(path, &status)?;
    Ok((file, status))
}

pub(super) fn require_regular(path: &Path, status: &Status) -> Result<(), ToolError> {
    if status.kind == Kind::File { Ok(()) } else { Err(not_regular(path)) }
}

pub(super) fn not_regular(path: &Path) -> ToolError {
    ToolError(format!("not a regular file: {}", path.display()))
}

/// Opens the directory at the real `path`, creating what is missing of it.
pub(super) fn create_dirs(call: &Call<'_>, path: &Path, permissions: u32) -> io::Result<Dir> {
    match (Dir::open(path), path.parent().zip(path.file_name())) {
        (Err(error), Some((parent, name))) if error.kind() == ErrorKind::NotFound => {
            let parent = create_dirs(call, parent, 0o777)?;
            call.keep(path, &parent, name, New::Directory)?;
            match parent.create_dir(name, permissions) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
                _ => parent.open_dir(name),
            }
        }
        (result, _) => result,
    }
}

fn own_files(guard: &Guard) -> BTreeSet<FileId> {
    // The guard covers each path's siblings too, such as its backup.
    let parents: BTreeSet<_> = guard.own_state().iter().filter_map(|path| path.parent()).collect();
    let mut pending: Vec<_> = parents.into_iter().map(Path::to_owned).collect();
    let mut files = BTreeSet::new();
    while let Some(folder) = pending.pop() {
        for (path, kind) in tree::children(&folder).into_iter().flatten() {
            match kind {
                _ if !guard.protects(&path) => {}
                Kind::Directory => pending.push(path),
                _ => files.extend(Status::at(&path).map(|status| status.id)),
            }
        }
    }
    files
}
