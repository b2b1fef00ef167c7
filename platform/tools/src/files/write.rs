use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Seek, Write};
use std::path::Path;

use hermes_relay_core::patch::{PatchError, validate};
use hermes_relay_core::plan::Change;
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::files::{Patch, WriteFile};
use hermes_relay_core::work::{Approval, Machine};
use hermes_relay_os::fs::{Dir, Mode, Replacement, Status};
use serde_json::{Value, json};

use super::open::{Checked, Opener, create_dirs, not_regular, open_regular, require_regular};
use crate::errno::{At, describe};
use crate::undo::New;
use crate::{Call, LocalMachine};

pub(super) fn write_file(args: &WriteFile, call: &Call<'_>) -> Result<Value, ToolError> {
    let path = call.path(&args.path);
    if args.path.requested().ends_with(std::path::is_separator) {
        return Err(not_regular(path));
    }
    Target::open(call, path, args.create_dirs)?.write(call, args.content.as_bytes())?;
    Ok(json!({ "ok": true, "bytes_written": args.content.len(), "path": path.to_string_lossy() }))
}

pub(super) fn patch(args: &Patch, call: &Call<'_>) -> Result<Value, ToolError> {
    let path = call.path(&args.path);
    let Some((_, Change::Patch(diff))) = call.permit.plan().writes().next() else {
        unreachable!("a patch's plan holds its diff");
    };
    if call.permit.approval() == Approval::Edited
        && let Err(PatchError::Unclean(problem)) = validate(diff)
    {
        return Err(ToolError(format!("edited patch did not parse: {problem}")));
    }
    let target = Target::open(call, path, false)?;
    let patched = LocalMachine.existing(path)?.patched(path, diff)?;
    target.write(call, &patched.content)?;
    let (path, approved) = (path.to_string_lossy(), call.permit.approval());
    Ok(json!({ "ok": true, "hunks_applied": patched.hunks, "path": path, "approved": approved }))
}

/// Puts the file at the real `from`, or an empty directory if it is one, at the real `to`.
pub(crate) fn copy_one(call: &Call<'_>, from: &Path, to: &Path) -> Result<(), ToolError> {
    if from.is_dir() {
        return create_dirs(call, to, 0o777).map(drop).at("mkdir", to);
    }
    let mut content = open_regular(from)?.0;
    Target::open(call, to, false)?
        .fill(call, |mut file| io::copy(&mut content, &mut file).map(drop).at("write", to))
}

/// A file that a call names and may write.
pub(crate) struct Target<'a> {
    path: &'a Path,
    dir: Dir,
    name: &'a OsStr,
    /// The file there now, if it has other names, which a replacement would leave with the old content.
    shared: Option<File>,
}

impl<'a> Target<'a> {
    pub(crate) fn open(call: &Call<'_>, path: &'a Path, create_parents: bool) -> Result<Self, ToolError> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or_else(|| not_regular(path))?;
        let dir = if create_parents { create_dirs(call, parent, 0o777) } else { Dir::open(parent) };
        let mut target = Self { path, dir: dir.at("open", path)?, name, shared: None };
        match target.dir.status(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(target),
            status => require_regular(path, &status.at("open", path)?)?,
        }
        // A rename would succeed on a read-only file too, so this open is the test of leave to write.
        let file = match target.dir.open_file_to_edit(name) {
            Err(error) if error.kind() == ErrorKind::ExecutableFileBusy => return Ok(target),
            file => file.at("open", path)?,
        };
        let status = Status::of(&file).at("stat", path)?;
        require_regular(path, &status)?;
        Opener::new(call).refuse_own(path, &status)?;
        target.shared = (status.hard_linked && call.permit.may_write_through_hard_links()).then_some(file);
        Ok(target)
    }

    pub(crate) fn write(&self, call: &Call<'_>, content: &[u8]) -> Result<(), ToolError> {
        self.fill(call, |mut file| file.write_all(content).at("write", self.path))
    }

    /// Gives the target what `make` writes to an empty file. If anything fails, it keeps what it held.
    pub(super) fn fill<T>(
        &self,
        call: &Call<'_>,
        make: impl FnOnce(&File) -> Result<T, ToolError>,
    ) -> Result<T, ToolError> {
        let new = Replacement::begin(&self.dir, self.name, Mode::Keep).at("open", self.path)?;
        let made = make(new.file())?;
        call.check()?;
        let kind = if self.shared.is_some() { New::InPlace } else { New::File };
        call.keep(self.path, &self.dir, self.name, kind(new.file())).at("back up", self.path)?;
        match &self.shared {
            Some(file) => self.rewrite(call, file, new.file())?,
            None => new.commit().at("write", self.path)?,
        }
        Ok(made)
    }

    fn rewrite(&self, call: &Call<'_>, file: &File, new: &File) -> Result<(), ToolError> {
        let saved = Replacement::begin(&self.dir, self.name, Mode::Private).at("open", self.path)?;
        let save = io::copy(&mut Checked(file, || call.check()), &mut saved.file());
        save.and_then(|_| saved.file().sync_all()).at("back up", self.path)?;
        let Err(error) = overwrite(file, new) else { return Ok(()) };
        let error = describe(&error, "write", self.path);
        if overwrite(file, saved.file()).is_ok() {
            return Err(error);
        }
        let saved = self.path.with_file_name(saved.keep());
        Err(ToolError(format!("{error}. The old content is in {}", saved.display())))
    }
}

/// Gives `file` the `content` of another where it lies, so that all of its names see that.
pub(crate) fn overwrite(mut file: &File, mut content: &File) -> io::Result<()> {
    file.rewind()?;
    content.rewind()?;
    let len = io::copy(&mut content, &mut file)?;
    file.set_len(len)?;
    file.sync_all()
}
