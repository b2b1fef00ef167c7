use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::patch;
use crate::plan::Change;

/// One text file before and after a change, for an editor that draws its own diffs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    /// The file's real path.
    pub path: String,
    /// Its text before. `None` if there was no file.
    pub old: Option<String>,
    /// Its text after.
    pub new: String,
}

impl Edit {
    /// The most bytes that either text may have.
    pub const BYTES: usize = 1 << 20;

    /// What `change` makes of a file that holds `old`. `None` if it does not apply, or a side is not such a text.
    pub fn of(path: &Path, old: Option<&[u8]>, change: &Change) -> Option<Self> {
        let text = |bytes: &[u8]| {
            Some(str::from_utf8(Some(bytes).filter(|it| it.len() <= Self::BYTES)?).ok()?.to_owned())
        };
        let old_text = if let Some(old) = old { Some(text(old)?) } else { None };
        let new = match change {
            Change::Content(new) => text(new.as_bytes())?,
            Change::Patch(diff) => text(&patch::apply(diff, old).ok()?.content)?,
            Change::Generated | Change::Entries(_) => return None,
        };
        Some(Self { path: path.to_str()?.into(), old: old_text, new })
    }
}
