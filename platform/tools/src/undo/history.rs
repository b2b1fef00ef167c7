//! Reading the journal.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::journal::{Journal, is_older};
use super::record::{Header, Kept, Mark, Record, Step};
use super::state::State;
use super::{Error, Reversal, in_journal};

/// What an undo has in place of a tool's name.
pub(super) const UNDO: &str = "undo";

/// The changes that a journal held when it was read.
#[derive(Debug)]
pub struct History {
    /// Newest first.
    changes: Vec<Change>,
}

/// All that one tool call, or one undo, did to files.
#[derive(Clone, Debug)]
pub struct Change {
    pub(super) header: Header,
    pub(super) steps: Vec<(Step, Kept)>,
    marks: Vec<Mark>,
    standing: Standing,
}

/// Whether a change is still in effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// No undo has touched it, or that undo was reverted.
    Applied,
    /// An undo left some of it alone. It can be tried again by its id.
    PartlyUndone,
    /// The undo with this id took all of it back.
    Undone(String),
}

/// Which changes to take back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    /// The newest that a tool made and that no undo has touched.
    Newest,
    /// All such changes of at most this age.
    Since(Duration),
    /// This one, which may be an undo.
    Id(String),
}

impl Journal {
    /// Drops what is past its bounds and reads the rest. It waits for any change that is being made.
    pub fn history(&self) -> Result<History, Error> {
        let mut changes = Vec::new();
        for path in self.prune().map_err(in_journal(&self.folder))? {
            match read_changes(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                read => changes.extend(read.map_err(in_journal(&path))?),
            }
        }
        changes.retain(|change| !is_older(change.time(), self.retention.age));
        changes.sort_by_key(|change| Reverse(change.header.order.unwrap_or(change.header.at_us)));
        settle_standings(&mut changes);
        changes.retain(|change| !change.steps.is_empty());
        Ok(History { changes })
    }
}

impl History {
    /// Every change, newest first.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// What taking back `selection` would do to the files as they are now. `None` if it selects nothing.
    pub fn reversal(self, selection: &Selection) -> Result<Option<Reversal>, Error> {
        let mut all = self.changes.into_iter();
        let is_due = |change: &Change| change.standing == Standing::Applied && change.tool() != UNDO;
        let chosen: Vec<_> = match selection {
            Selection::Newest => all.find(is_due).into_iter().collect(),
            Selection::Since(age) => {
                all.filter(|change| is_due(change) && !is_older(change.time(), *age)).collect()
            }
            Selection::Id(id) => match all.find(|change| change.id().eq_ignore_ascii_case(id)) {
                None => return Err(Error::Unknown(id.clone())),
                Some(Change { standing: Standing::Undone(by), .. }) => {
                    return Err(Error::AlreadyUndone(id.clone(), by));
                }
                Some(change) => vec![change],
            },
        };
        Ok((!chosen.is_empty()).then(|| Reversal::of(chosen)))
    }
}

impl Change {
    /// Its name, for [`Selection::Id`].
    pub fn id(&self) -> &str {
        &self.header.id
    }

    /// When it began.
    pub fn time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_micros(self.header.at_us)
    }

    /// The tool's name on the wire, or `undo`.
    pub fn tool(&self) -> &str {
        &self.header.tool
    }

    /// The file or directory that its plan named.
    pub fn path(&self) -> &Path {
        &self.header.path
    }

    /// How many files, links and directories it changed.
    pub fn entries(&self) -> usize {
        self.steps.len()
    }

    /// Whether all that it replaced was kept.
    pub fn is_kept(&self) -> bool {
        self.steps.iter().all(|(step, _)| step.before != State::Unkept)
    }

    /// Whether it is still in effect.
    pub fn standing(&self) -> &Standing {
        &self.standing
    }

    /// If it is an undo, the ids of the changes that it took back.
    pub fn reverts(&self) -> impl Iterator<Item = &str> {
        self.marks.iter().map(|mark| mark.id.as_str())
    }
}

fn read_changes(path: &Path) -> io::Result<Vec<Change>> {
    let file = File::open(path)?;
    file.lock_shared()?;
    let mut changes = Vec::<Change>::new();
    let read = Record::read_all(&file, path, |record, kept| match (record, changes.last_mut()) {
        (Record::Change(header), _) => {
            changes.push(Change {
                header,
                steps: Vec::new(),
                marks: Vec::new(),
                standing: Standing::Applied,
            });
        }
        (Record::Step(step), Some(change)) => change.steps.push((step, kept)),
        (Record::Reverted(mark), Some(change)) => change.marks.push(mark),
        (_, None) => {}
    });
    // Wine reports a failure even when it has unlocked.
    _ = file.unlock();
    read.map(|()| changes)
}

/// An undo is newer than what it took back, and counts only while it has not been taken back itself.
fn settle_standings(newest_first: &mut [Change]) {
    let mut standings = BTreeMap::new();
    for change in newest_first {
        change.standing = standings.remove(change.id()).unwrap_or(Standing::Applied);
        for mark in change.marks.iter().filter(|_| change.standing == Standing::Applied) {
            let standing =
                if mark.whole { Standing::Undone(change.id().into()) } else { Standing::PartlyUndone };
            standings.entry(mark.id.clone()).or_insert(standing);
        }
    }
}
