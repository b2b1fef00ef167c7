//! Comparing paths in the way that errs on the safe side: without regard to case.

use std::borrow::Borrow;
use std::path::{self, Path};
use std::str::Utf8Chunk;

/// A path in lower case, with `/` for each separator and none at the end. The root of Unix is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(Vec<u8>);

impl Key {
    pub(super) fn of(path: &Path) -> Self {
        let path = path.components().as_path();
        let mut bytes = path.as_os_str().as_encoded_bytes().to_ascii_lowercase();
        // Windows and macOS ignore the case of every letter. To macOS even `ſ` is an `s`.
        if !bytes.is_ascii() {
            let fold = |chunk: Utf8Chunk<'_>| {
                let letters = chunk.valid().chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
                [letters.collect::<String>().as_bytes(), chunk.invalid()].concat()
            };
            bytes = bytes.utf8_chunks().flat_map(fold).collect();
        }
        bytes.iter_mut().filter(|byte| path::is_separator(char::from(**byte))).for_each(|byte| *byte = b'/');
        bytes.pop_if(|last| *last == b'/');
        Self(bytes)
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/').filter(|part| !matches!(part, [] | [b'.']))
    }

    /// The bytes of each key that this one [is within](Self::is_within).
    pub(super) fn ancestors(&self) -> impl Iterator<Item = &[u8]> {
        let ends = (0..=self.0.len()).filter(|&end| matches!(self.0.get(end), None | Some(b'/')));
        ends.map(|end| &self.0[..end])
    }

    pub(super) fn is_within(&self, folder: &Self) -> bool {
        matches!(self.after(folder), Some([] | [b'/', ..]))
    }

    /// Beside `notes` are `notes.bak` and `notes.1.tmp`.
    pub(super) fn is_within_or_beside(&self, other: &Self) -> bool {
        matches!(self.after(other), Some([] | [b'/' | b'.', ..]))
    }

    pub(super) fn is_above(&self, inner: &Self) -> bool {
        matches!(inner.after(self), Some([b'/', ..]))
    }

    fn after(&self, prefix: &Self) -> Option<&[u8]> {
        self.0.strip_prefix(prefix.0.as_slice())
    }
}

impl Borrow<[u8]> for Key {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}
