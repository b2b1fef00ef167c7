//! The steps of a tool call that touch the machine, which the host runs off its event loop.
//!
//! The router hands out [`Work`]. Each piece turns into exactly one [`Done`], which goes back to it.

mod permit;
mod resolve;
mod undo;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::Bytes;
pub use permit::{Approval, Permit};
pub use resolve::Survey;
pub(crate) use resolve::{Subject, resolve};
use sha2::{Digest, Sha256};
pub use undo::TOO_LARGE_TO_UNDO;

use crate::audit::Outcome;
use crate::autopilot::launch::Apps;
use crate::grants::Edit;
use crate::plan::{Plan, Process, Selector, Source};
use crate::tools::ToolError;

/// Names one call for as long as the client lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(crate) u64);

/// Something for the host to do. It may block.
#[derive(Debug)]
pub enum Work {
    /// Look at the machine and change nothing.
    Survey(Survey),
    /// Carry out a plan.
    Execute(Permit),
}

impl Work {
    /// The call that it belongs to.
    pub fn call(&self) -> CallId {
        match self {
            Self::Survey(survey) => survey.call,
            Self::Execute(permit) => permit.call,
        }
    }

    /// Gives up without doing it.
    pub fn fail(self, error: ToolError) -> Done {
        Done { call: self.call(), result: Err(error) }
    }
}

/// The result of a piece of [`Work`].
pub struct Done {
    pub(crate) call: CallId,
    pub(crate) result: Result<Step, ToolError>,
}

impl Done {
    /// The call that it belongs to.
    pub fn call(&self) -> CallId {
        self.call
    }

    /// The error, if the work failed.
    pub fn error(&self) -> Option<&ToolError> {
        self.result.as_ref().err()
    }
}

impl fmt::Debug for Done {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Done").field("call", &self.call).field("error", &self.error()).finish()
    }
}

pub(crate) enum Step {
    Resolved(Plan),
    Previewed(Preview),
    Finished { reply: Bytes, outcome: Box<Outcome> },
}

/// What the files that a plan replaces hold now, and how they would change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Preview {
    /// One for each of the plan's writes.
    pub(crate) replaced: Vec<Fingerprint>,
    pub(crate) diff: Option<String>,
    pub(crate) edit: Option<Box<Edit>>,
}

/// The questions that planning asks of the machine. None of them changes it.
pub trait Machine {
    /// Where the absolute `path` leads, with every link followed and no `.` or `..` left. The path need
    /// not exist, and a dangling link leads to its missing target.
    fn real_path(&self, path: &Path) -> Result<PathBuf, ToolError>;

    /// What is at the real `path` now.
    fn existing(&self, path: &Path) -> Result<Existing, ToolError>;

    /// The size of the regular file at the real `path`, or 0 if there is none.
    fn file_len(&self, path: &Path) -> u64 {
        match self.existing(path) {
            Ok(Existing::File(content)) => content.len() as u64,
            Ok(Existing::Other { len, .. }) => len,
            Ok(Existing::Nothing) | Err(_) => 0,
        }
    }

    /// Calls `visit` with the relative name of each entry in the directory or archive at the real `path`.
    fn entries(&self, path: &Path, source: Source, visit: &mut dyn FnMut(&Path)) -> Result<(), ToolError>;

    /// The processes that `selector` names.
    fn processes(&self, selector: &Selector) -> Result<Vec<Process>, ToolError>;

    /// The apps that are installed.
    fn apps(&self) -> Result<&dyn Apps, ToolError> {
        Err(ToolError::new("unsupported_platform: this client cannot open apps"))
    }
}

/// What a write would replace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Existing {
    /// Nothing.
    Nothing,
    /// A regular file of at most [`EDITABLE_FILE`](crate::limits::EDITABLE_FILE) bytes.
    File(Vec<u8>),
    /// A larger file, a directory, or anything else.
    Other {
        /// Its size in bytes.
        len: u64,
        /// When it last changed.
        modified: SystemTime,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fingerprint {
    Nothing,
    Digest([u8; 32]),
    Stamp(u64, SystemTime),
}

impl From<&Existing> for Fingerprint {
    fn from(existing: &Existing) -> Self {
        match existing {
            Existing::Nothing => Self::Nothing,
            Existing::File(content) => Self::Digest(Sha256::digest(content).into()),
            Existing::Other { len, modified } => Self::Stamp(*len, *modified),
        }
    }
}
