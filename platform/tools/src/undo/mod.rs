//! What the file tools changed, and the way back.
//!
//! Before a tool changes a path, a record of what is there and of what will be is appended to the
//! [`Journal`]. Nothing says afterwards that the change was made: a [`Reversal`] looks at the path itself. So
//! a process can die at any point, and what it leaves needs no repair.

mod edits;
mod history;
mod journal;
mod record;
mod recorder;
mod reversal;
mod state;

use std::io;
use std::path::PathBuf;

pub use history::{Change, History, Selection, Standing};
pub use journal::{Journal, Retention};
pub(crate) use recorder::{New, Recorder};
pub use reversal::{Action, Item, Left, Reversal, Reverted};

/// Why the journal could not be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// One of its files could not be read or written.
    #[error("cannot use the undo records in {}: {source}", path.display())]
    Journal {
        /// The file or folder.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// No change has this id.
    #[error("no change has the id {0}, or it is no longer kept. `hermes-relay undo --list` shows the ids")]
    Unknown(String),
    /// The change with the first id was undone by the one with the second.
    #[error("{0} is already undone. To bring it back: hermes-relay undo {1}")]
    AlreadyUndone(String, String),
}

fn in_journal(path: &std::path::Path) -> impl Fn(io::Error) -> Error {
    move |source| Error::Journal { path: path.into(), source }
}
