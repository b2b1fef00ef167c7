//! The format of a journal's files: lines of JSON, each step followed by the bytes of the file that it replaces.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use hermes_relay_core::limits;
use serde::{Deserialize, Serialize};

use super::state::{State, path_text};

/// More than three paths of the greatest length take, with every byte escaped.
const LONGEST_LINE: u64 = 128 * 1024;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    /// Starts a change. The records up to the next of these are part of it.
    Change(Header),
    Step(Step),
    /// Ends an undo, once for each change that it took back.
    Reverted(Mark),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) id: String,
    /// Epoch microseconds.
    pub(super) at_us: u64,
    /// Stands in for `at_us` in the order of changes, where that is not past every earlier one's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) order: Option<u64>,
    pub(super) tool: String,
    #[serde(with = "path_text")]
    pub(super) path: PathBuf,
}

/// One path that is about to change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Step {
    #[serde(with = "path_text")]
    pub(super) path: PathBuf,
    pub(super) before: State,
    pub(super) after: State,
    /// Whether the file is rewritten where it lies, so that its other names see the change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) in_place: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) id: String,
    /// Whether nothing was left alone.
    pub(super) whole: bool,
}

/// Where the bytes that follow a record are.
#[derive(Clone, Debug)]
pub(super) struct Kept {
    file: Arc<Path>,
    offset: u64,
}

impl Record {
    pub(super) fn write(&self, content: &[u8], mut to: &File) -> io::Result<()> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        to.write_all(&line)?;
        to.write_all(content)
    }

    /// Calls `visit` with each record up to the first that is cut short or damaged.
    pub(super) fn read_all(file: &File, path: &Path, mut visit: impl FnMut(Self, Kept)) -> io::Result<()> {
        let (path, end) = (Arc::<Path>::from(path), file.metadata()?.len());
        let (mut reader, mut line, mut offset) = (BufReader::new(file), Vec::new(), 0);
        loop {
            line.clear();
            offset += reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64;
            let record = line.strip_suffix(b"\n").and_then(|line| serde_json::from_slice::<Self>(line).ok());
            let Some(record) = record else { return Ok(()) };
            let len = match &record {
                Self::Step(step) if !is_real_form(&step.path) => return Ok(()),
                Self::Step(step) => step.before.len(),
                Self::Change(_) | Self::Reverted(_) => 0,
            };
            if len > limits::UNDO_CHANGE || offset + len > end {
                return Ok(());
            }
            visit(record, Kept { file: Arc::clone(&path), offset });
            reader.seek_relative(len as i64)?;
            offset += len;
        }
    }
}

impl Kept {
    /// The content of the file that `state` describes. A journal is not synced, so a power cut can spoil it.
    pub(super) fn read(&self, state: &State) -> io::Result<Vec<u8>> {
        let mut file = File::open(&self.file)?;
        let mut content = vec![0; state.len() as usize];
        file.seek(SeekFrom::Start(self.offset))?;
        file.read_exact(&mut content)?;
        if !State::of_content(&content, 0).matches(state) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the kept copy is damaged"));
        }
        Ok(content)
    }
}

fn is_real_form(path: &Path) -> bool {
    path.is_absolute() && path.components().all(|part| part != Component::ParentDir)
}
