use std::cell::Cell;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use hermes_relay_core::autopilot::launch::Apps;
use hermes_relay_core::limits;
use hermes_relay_core::plan::{Process, Selector, Source};
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::work::{Done, Existing, Machine, Survey};
use hermes_relay_os::fs::{self, Kind, Status};

use crate::errno::At;
use crate::files;

/// How many links one path may pass through, as on Linux.
pub(crate) const LINKS: usize = 40;

/// The machine that this process runs on.
#[derive(Clone, Copy, Debug)]
pub struct LocalMachine;

impl Machine for LocalMachine {
    fn real_path(&self, path: &Path) -> Result<PathBuf, ToolError> {
        if let Some(real) = as_spelt(path).filter(|_| fs::is_free_of_links(path)) {
            return Ok(real);
        }
        match fs::real_path(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => resolve_missing(path, &mut 0),
            result => result,
        }
        .at("open", path)
    }

    fn existing(&self, path: &Path) -> Result<Existing, ToolError> {
        let status = match Status::at(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Existing::Nothing),
            result => result.at("open", path)?,
        };
        let limit = limits::EDITABLE_FILE as u64;
        let mut len = status.len;
        if status.kind == Kind::File && len <= limit {
            let mut content = Vec::with_capacity(len as usize);
            files::open_regular(path)?.0.take(limit + 1).read_to_end(&mut content).at("read", path)?;
            len = content.len() as u64;
            if len <= limit {
                return Ok(Existing::File(content));
            }
        }
        Ok(Existing::Other { len, modified: status.modified })
    }

    fn file_len(&self, path: &Path) -> u64 {
        Status::at(path).ok().filter(|status| status.kind == Kind::File).map_or(0, |status| status.len)
    }

    fn entries(&self, path: &Path, source: Source, visit: &mut dyn FnMut(&Path)) -> Result<(), ToolError> {
        files::entry_names(path, source, visit)
    }

    fn processes(&self, selector: &Selector) -> Result<Vec<Process>, ToolError> {
        crate::programs::select(selector)
    }

    fn apps(&self) -> Result<&dyn Apps, ToolError> {
        Ok(&crate::windows::Installed)
    }
}

/// Where `path` leads if it has no link, unless that takes the working directory or a step back.
fn as_spelt(path: &Path) -> Option<PathBuf> {
    let mut real = PathBuf::with_capacity(path.as_os_str().len());
    let is_direct = path.components().all(|part| {
        real.push(part);
        part != Component::ParentDir
    });
    (is_direct && path.is_absolute()).then_some(real)
}

/// Follows the links in a path that does not exist as a whole, one part at a time.
fn resolve_missing(path: &Path, links: &mut usize) -> io::Result<PathBuf> {
    let mut real = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(part);
        // Without its root, a drive stands for a directory on it.
        if matches!(part, Component::Prefix(_)) {
            continue;
        }
        match Status::at(&real) {
            Ok(Status { kind: Kind::Link, .. }) if *links < LINKS => {
                *links += 1;
                real = resolve_missing(&real.with_file_name(real.read_link()?), links)?;
            }
            // This spells the name as the disk does, or reports that the links go round.
            Ok(_) => real = fs::real_path(&real)?,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(real)
}

/// The part of [`LocalMachine`] that the kernel has in memory.
#[derive(Default)]
pub(crate) struct CachedMachine {
    missed: Cell<bool>,
}

impl CachedMachine {
    /// The survey's result, if every question in it could be answered without waiting.
    pub(crate) fn answer(survey: &Survey) -> Option<Done> {
        let machine = Self::default();
        let surveyed = survey.run(&machine);
        (!machine.missed.get()).then_some(surveyed)
    }

    fn miss<T>(&self) -> Result<T, ToolError> {
        self.missed.set(true);
        Err(ToolError::aborted())
    }
}

impl Machine for CachedMachine {
    fn real_path(&self, path: &Path) -> Result<PathBuf, ToolError> {
        as_spelt(path).filter(|_| fs::cached::is_real(path)).map_or_else(|| self.miss(), Ok)
    }

    fn existing(&self, _: &Path) -> Result<Existing, ToolError> {
        self.miss()
    }

    fn entries(&self, _: &Path, _: Source, _: &mut dyn FnMut(&Path)) -> Result<(), ToolError> {
        self.miss()
    }

    fn processes(&self, _: &Selector) -> Result<Vec<Process>, ToolError> {
        self.miss()
    }

    fn apps(&self) -> Result<&dyn Apps, ToolError> {
        self.miss()
    }
}
