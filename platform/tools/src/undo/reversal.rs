//! Taking changes back.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use hermes_relay_core::limits;
use hermes_relay_core::work::Machine;
use hermes_relay_os::fs::{self, Dir, Mode, Replacement};

use super::history::{Change, UNDO};
use super::record::{Header, Kept, Mark, Step};
use super::state::{State, locate};
use super::{Error, Journal, New, Recorder, in_journal};
use crate::{LocalMachine, files};

/// The largest file that is shown as a diff.
const DIFFED_BYTES: u64 = 1 << 20;

/// What taking some changes back would do. Making one changes nothing.
#[derive(Debug)]
pub struct Reversal {
    changes: Vec<Change>,
    items: Vec<Item>,
    left: BTreeMap<PathBuf, Left>,
}

/// One path that would change.
#[derive(Debug)]
pub struct Item {
    path: PathBuf,
    now: State,
    then: State,
    /// Where the content of `then` is, and whether it was replaced in place.
    source: Option<(Kept, bool)>,
}

/// What happens to an [`Item`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It gets back what it held.
    Restore,
    /// It did not exist before.
    Remove,
}

/// Why a path is left alone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Left {
    /// It holds later work.
    #[error("changed since")]
    Changed,
    /// It is a directory that holds later work.
    #[error("holds other files now")]
    NotEmpty,
    /// The journal has no copy.
    #[error("its earlier content was too large to keep, or could not be read")]
    NotKept,
    /// The system refused, in these words.
    #[error("{0}")]
    Failed(String),
}

/// What a [`Reversal`] did.
#[derive(Debug)]
pub struct Reverted {
    /// The id by which it can itself be reverted, if it changed anything.
    pub id: Option<String>,
    /// The paths that it changed.
    pub done: Vec<(PathBuf, Action)>,
    /// Those that it left alone.
    pub left: BTreeMap<PathBuf, Left>,
}

impl Reversal {
    /// Plays the steps backwards over what the paths hold now, so that each path is written once.
    pub(super) fn of(newest_first: Vec<Change>) -> Self {
        let (mut items, mut left) = (BTreeMap::<&Path, Item>::new(), BTreeMap::new());
        for (step, kept) in newest_first.iter().flat_map(|change| change.steps.iter().rev()) {
            let item = items.entry(&step.path).or_insert_with(|| {
                let now = observe(&step.path).unwrap_or_else(|error| {
                    left.insert(step.path.clone(), error.into());
                    State::Unkept
                });
                Item { path: step.path.clone(), then: now.clone(), now, source: None }
            });
            if let Err(why) = item.step_back(step, kept) {
                left.entry(step.path.clone()).or_insert(why);
            }
        }
        // Removals run deepest first, so that a directory is empty by its turn, and the rest outermost first.
        let changing = items.into_values().filter(|item| item.then != item.now);
        let (mut items, restored): (Vec<_>, Vec<_>) = changing.partition(|item| item.then == State::Absent);
        items.reverse();
        spare_occupied_directories(&mut items, &mut left);
        items.extend(restored);
        Self { changes: newest_first, items, left }
    }

    /// The changes that it takes back, newest first.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The paths that it would change.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// The paths that it would leave alone.
    pub fn left(&self) -> &BTreeMap<PathBuf, Left> {
        &self.left
    }

    /// Whether what it replaces is small enough to keep, so that it can be reverted in turn.
    pub fn is_revertible(&self) -> bool {
        self.items.iter().map(|item| item.now.len()).sum::<u64>() <= limits::UNDO_CHANGE
    }

    /// Carries it out, as a change of its own in `journal`. Each path is checked again just before it is
    /// changed. The changes count as undone only at the end, so a second run finishes one that was cut short.
    pub fn apply(self, journal: &Journal) -> Result<Reverted, Error> {
        let Self { changes, items, mut left } = self;
        let newest = changes.first().expect("a reversal is of at least one change");
        let mut header = Header::now(UNDO, newest.path());
        // Standings are worked out in order of time, whatever has been done to the clock.
        header.at_us = header.at_us.max(newest.header.at_us.saturating_add(1));
        let id = header.id.clone();
        let recorder = Recorder::new(journal, header);

        let mut done = Vec::new();
        for item in items {
            match item.apply(&recorder) {
                Ok(()) => done.push((item.path.clone(), item.action())),
                Err(why) => _ = left.insert(item.path, why),
            }
        }
        for change in &changes {
            let whole = change.steps.iter().all(|(step, _)| !left.contains_key(&step.path));
            recorder.mark(Mark { id: change.id().into(), whole }).map_err(in_journal(&journal.folder))?;
        }
        Ok(Reverted { id: (!done.is_empty()).then_some(id), done, left })
    }
}

impl Item {
    /// The path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What happens to it.
    pub fn action(&self) -> Action {
        if self.then == State::Absent { Action::Remove } else { Action::Restore }
    }

    /// How it would change, if it is text of a size to read. The text is the file's, unfiltered.
    pub fn diff(&self) -> Option<String> {
        let is_shown = |state: &State| {
            matches!(state, State::Absent | State::File { .. }) && state.len() <= DIFFED_BYTES
        };
        if !is_shown(&self.now) || !is_shown(&self.then) || self.now.matches(&self.then) {
            return None;
        }
        let then = if self.then == State::Absent { Vec::new() } else { self.content().ok()? };
        let now = LocalMachine.existing(&self.path).ok()?;
        Some(now.difference(str::from_utf8(&then).ok()?))
    }

    fn step_back(&mut self, step: &Step, kept: &Kept) -> Result<(), Left> {
        if !self.then.matches(&step.after) {
            // The step was recorded and never taken, or someone has put the path back already.
            return if self.then.matches(&step.before) { Ok(()) } else { Err(Left::Changed) };
        }
        let later_permissions =
            self.then.permissions().filter(|&bits| Some(bits) != step.after.permissions());
        self.then = match step.before.clone() {
            State::Unkept => return Err(Left::NotKept),
            State::File { len, digest, permissions } => {
                State::File { len, digest, permissions: later_permissions.unwrap_or(permissions) }
            }
            before => before,
        };
        self.source = Some((kept.clone(), step.in_place));
        Ok(())
    }

    fn apply(&self, recorder: &Recorder<'_>) -> Result<(), Left> {
        let (dir, name) = locate(&self.path)?;
        let keep = |new| self.check_and_keep(recorder, &dir, name, new);
        match &self.then {
            State::Absent if self.now == State::Directory => {
                keep(New::Nothing).map(|()| dir.remove_dir(name))
            }
            State::Absent => keep(New::Nothing).map(|()| dir.remove(name)),
            State::Directory => keep(New::Directory).map(|()| dir.create_dir(name, 0o777)),
            State::Link(target) => keep(New::Link(target)).map(|()| dir.link(name, target)),
            State::File { permissions, .. } => return self.restore_file(recorder, &dir, name, *permissions),
            State::Unkept => unreachable!("no step leads back to what was not kept"),
        }??;
        Ok(())
    }

    fn restore_file(&self, recorder: &Recorder<'_>, dir: &Dir, name: &OsStr, bits: u32) -> Result<(), Left> {
        let new = Replacement::begin(dir, name, Mode::Keep)?;
        // File systems such as FAT have no permissions to set.
        _ = fs::set_permissions(new.file(), bits);
        new.file().write_all(&self.content()?)?;
        if matches!(self.source, Some((_, true))) && dir.status(name).is_ok_and(|now| now.hard_linked) {
            self.check_and_keep(recorder, dir, name, New::InPlace(new.file()))?;
            return Ok(files::overwrite(&dir.open_file_to_edit(name)?, new.file())?);
        }
        // The wait for the disk comes first, to leave the least time between the check and the rename.
        new.file().sync_all()?;
        self.check_and_keep(recorder, dir, name, New::File(new.file()))?;
        Ok(new.commit_unsynced()?)
    }

    fn check_and_keep(
        &self,
        recorder: &Recorder<'_>,
        dir: &Dir,
        name: &OsStr,
        new: New<'_>,
    ) -> Result<(), Left> {
        if State::at(dir, name, State::of_file)? != self.now {
            return Err(Left::Changed);
        }
        Ok(recorder.keep(&self.path, dir, name, new)?)
    }

    fn content(&self) -> io::Result<Vec<u8>> {
        self.source.as_ref().expect("an item differs only by a step").0.read(&self.then)
    }
}

impl From<io::Error> for Left {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::DirectoryNotEmpty => Self::NotEmpty,
            _ => Self::Failed(error.to_string()),
        }
    }
}

fn observe(path: &Path) -> io::Result<State> {
    match locate(path) {
        Ok((dir, name)) => State::at(&dir, name, State::of_file),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(State::Absent),
        Err(error) => Err(error),
    }
}

fn spare_occupied_directories(deepest_first: &mut Vec<Item>, left: &mut BTreeMap<PathBuf, Left>) {
    let mut going = BTreeSet::new();
    deepest_first.retain(|Item { path, now, .. }| {
        let stays = |(name, _): &(_, _)| !going.contains(&path.join(name));
        let is_occupied = *now == State::Directory
            && Dir::open(path).and_then(|dir| dir.entries()).is_ok_and(|entries| entries.iter().any(stays));
        if is_occupied {
            left.insert(path.clone(), Left::NotEmpty);
        } else {
            going.insert(path.clone());
        }
        !is_occupied
    });
}
