//! The steps that touch the disk or take long, which the host runs off its loop.

use std::path::{Path, PathBuf};

use super::{Agent, Key, Output, Record, prompts};
use crate::Time;
use crate::acp::{Block, RpcError};
use crate::chat::Prompt;
use crate::grants::Edit;
use crate::plan::Change;

/// What an [`Errand`] asks of the machine. None of it changes anything.
pub trait Disk {
    /// The content of the regular file at `path`, if it has at most `limit` bytes.
    fn read(&self, path: &Path, limit: usize) -> Option<Vec<u8>>;

    /// An image within `budget` bytes, and its format, or why there is none.
    fn fit_picture(&self, bytes: Vec<u8>, budget: usize) -> Result<(&'static str, Vec<u8>), String>;

    /// The latest edit in which a tool made this `change` to `path`. The server names the path, so the answer
    /// comes from the record of what the tools did, and never from the file.
    fn edit(&self, path: &Path, change: &Change) -> Option<Edit>;

    /// Each session's latest [`Output::Remember`], oldest first.
    fn records(&self) -> Result<Vec<Record>, String>;
}

/// Something for the host to do. It may block.
#[derive(Debug)]
pub struct Errand(Task);

/// The result of an [`Errand`].
#[derive(Debug)]
pub struct Done(Found);

#[derive(Debug)]
pub(super) enum Task {
    Compose { session: Key, prompt: Key, blocks: Vec<Block> },
    Edit { session: Key, card: Key, path: PathBuf, change: Change },
    RecallSession(Key),
    RecallForListing(Key),
}

#[derive(Debug)]
enum Found {
    Composed { session: Key, prompt: Key, composed: Result<Prompt, RpcError> },
    Edit { session: Key, card: Key, edit: Option<Edit> },
    Session(Key, Result<Vec<Record>, RpcError>),
    Listing(Key, Result<Vec<Record>, RpcError>),
}

impl Errand {
    /// Does it.
    pub fn run(self, disk: &dyn Disk) -> Done {
        let records = || disk.records().map_err(|why| RpcError::new(RpcError::INTERNAL, why));
        Done(match self.0 {
            Task::Compose { session, prompt, blocks } => {
                Found::Composed { session, prompt, composed: prompts::compose(blocks, disk) }
            }
            Task::Edit { session, card, path, change } => {
                Found::Edit { session, card, edit: disk.edit(&path, &change) }
            }
            Task::RecallSession(session) => Found::Session(session, records()),
            Task::RecallForListing(listing) => Found::Listing(listing, records()),
        })
    }
}

impl Agent {
    /// An [`Output::Errand`] has come back.
    pub fn handle_done(&mut self, now: Time, done: Done) {
        match done.0 {
            Found::Composed { session, prompt, composed } => self.handle_composed(session, prompt, composed),
            Found::Edit { session, card, edit } => self.handle_edit(now, session, card, edit),
            Found::Session(session, records) => self.handle_recalled(session, records),
            Found::Listing(listing, records) => self.handle_records(listing, records),
        }
        self.settle(now);
    }

    pub(super) fn send_errand(&mut self, task: Task) {
        self.outputs.push_back(Output::Errand(Errand(task)));
    }
}
