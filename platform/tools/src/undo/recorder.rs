//! Writing one change to the journal.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use hermes_relay_core::limits;
use hermes_relay_core::plan::Plan;
use hermes_relay_core::work::TOO_LARGE_TO_UNDO;
use hermes_relay_os::fs::{Dir, Status};

use super::journal::{Journal, Segment};
use super::record::{Header, Mark, Record, Step};
use super::state::State;

const UNREADABLE: &str = "a file that this replaces cannot be read, so it cannot be undone";
const NO_PANIC: &str = "nothing panics while a change is locked";

/// What a path is about to hold.
#[derive(Clone, Copy)]
pub(crate) enum New<'a> {
    /// This file, which is complete.
    File(&'a File),
    /// The content of this file, written into the one that is there.
    InPlace(&'a File),
    Link(&'a Path),
    Directory,
    Nothing,
}

/// One change. It enters the journal with its first step, so a call that fails before that leaves no trace.
pub(crate) struct Recorder<'a> {
    journal: &'a Journal,
    progress: Mutex<Progress>,
}

struct Progress {
    phase: Phase,
    /// How many more bytes may be kept.
    room: u64,
    loss: Option<&'static str>,
}

enum Phase {
    Unwritten(Header),
    Writing(Segment),
    Failed,
}

impl<'a> Recorder<'a> {
    /// The change that `plan` makes, if it writes anything.
    pub(crate) fn of(journal: &'a Journal, plan: &Plan) -> Option<Self> {
        let (place, _) = plan.writes().next()?;
        Some(Self::new(journal, Header::now(plan.tool, place.path())))
    }

    pub(super) fn new(journal: &'a Journal, header: Header) -> Self {
        let progress = Progress { phase: Phase::Unwritten(header), room: limits::UNDO_CHANGE, loss: None };
        Self { journal, progress: Mutex::new(progress) }
    }

    /// Keeps what `path`, which is `name` in `dir`, holds now. Change it only if this succeeds.
    pub(crate) fn keep(&self, path: &Path, dir: &Dir, name: &OsStr, new: New<'_>) -> io::Result<()> {
        let after = match new {
            New::File(file) | New::InPlace(file) => State::of_file(file)?,
            New::Link(target) => State::Link(target.into()),
            New::Directory => State::Directory,
            New::Nothing => State::Absent,
        };
        let mut progress = self.progress.lock().expect(NO_PANIC);
        let mut content = Vec::new();
        let before = match State::at(dir, name, |file| progress.read(file, &mut content)) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => progress.lose(UNREADABLE),
            before => before?,
        };
        if before == after {
            return Ok(());
        }
        progress.room -= before.len();
        let step = Step { path: path.into(), before, after, in_place: matches!(new, New::InPlace(_)) };
        self.append(&mut progress.phase, &Record::Step(step), &content)
    }

    /// Why part of the change cannot be undone, if that is so.
    pub(crate) fn loss(&self) -> Option<&'static str> {
        self.progress.lock().expect(NO_PANIC).loss
    }

    pub(super) fn mark(&self, mark: Mark) -> io::Result<()> {
        self.append(&mut self.progress.lock().expect(NO_PANIC).phase, &Record::Reverted(mark), &[])
    }

    fn append(&self, phase: &mut Phase, record: &Record, content: &[u8]) -> io::Result<()> {
        let mut attempt = || {
            let segment = match std::mem::replace(phase, Phase::Failed) {
                Phase::Unwritten(mut header) => {
                    let segment = self.journal.borrow()?;
                    header.order = self.journal.place_in_order(header.at_us)?;
                    Record::Change(header).write(&[], &segment.file)?;
                    segment
                }
                Phase::Writing(segment) => segment,
                Phase::Failed => return Err(io::Error::other("an earlier write to it failed")),
            };
            record.write(content, &segment.file)?;
            *phase = Phase::Writing(segment);
            Ok(())
        };
        attempt().map_err(|error| {
            let (cause, folder) = (crate::errno::name_and_text(&error), self.journal.folder.display());
            io::Error::other(hermes_relay_core::tools::ToolError(format!(
                "{cause}, keeping an undo record in '{folder}'. No file is changed without one"
            )))
        })
    }
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        if let Ok(progress) = self.progress.get_mut()
            && let Phase::Writing(segment) = std::mem::replace(&mut progress.phase, Phase::Failed)
        {
            self.journal.give_back(segment);
        }
    }
}

impl Progress {
    fn read(&mut self, file: &File, content: &mut Vec<u8>) -> io::Result<State> {
        let status = Status::of(file)?;
        if status.len <= self.room {
            content.reserve_exact(status.len as usize + 1);
            if file.take(self.room + 1).read_to_end(content)? as u64 <= self.room {
                return Ok(State::of_content(content, status.permissions));
            }
            content.clear();
        }
        Ok(self.lose(TOO_LARGE_TO_UNDO))
    }

    fn lose(&mut self, why: &'static str) -> State {
        self.loss = Some(why);
        State::Unkept
    }
}

impl Header {
    pub(super) fn now(tool: &str, path: &Path) -> Self {
        Self {
            id: format!("{:010x}", fastrand::u64(..1 << 40)),
            at_us: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64,
            order: None,
            tool: tool.into(),
            path: path.into(),
        }
    }
}
