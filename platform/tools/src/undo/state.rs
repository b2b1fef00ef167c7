//! What a path holds, in enough detail to know it again.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};

use hermes_relay_os::fs::{Dir, Kind, Status};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    Absent,
    Directory,
    Link(#[serde(with = "path_text")] PathBuf),
    File {
        len: u64,
        digest: String,
        permissions: u32,
    },
    /// Something whose content was not kept, and that so cannot be brought back.
    Unkept,
}

impl State {
    /// What `name` holds. `read` is given it if it is a regular file.
    pub(super) fn at(
        dir: &Dir,
        name: &OsStr,
        read: impl FnOnce(&File) -> io::Result<Self>,
    ) -> io::Result<Self> {
        match dir.status(name).map(|status| status.kind) {
            Ok(Kind::File) => read(&dir.open_file(name)?),
            Ok(Kind::Link) => Ok(Self::Link(dir.read_link(name)?.into())),
            Ok(Kind::Directory) => Ok(Self::Directory),
            Ok(Kind::Special) => Ok(Self::Unkept),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::Absent),
            Err(error) => Err(error),
        }
    }

    /// Reads `file` from its start.
    pub(super) fn of_file(mut file: &File) -> io::Result<Self> {
        let status = Status::of(file)?;
        let mut buffer = vec![0; status.len.min(crate::files::CHUNK as u64) as usize + 1];
        let (mut hasher, mut len) = (XxHash3_128::new(), 0);
        file.rewind()?;
        while let count @ 1.. = file.read(&mut buffer)? {
            hasher.write(&buffer[..count]);
            len += count as u64;
        }
        Ok(Self::file(len, hasher.finish_128(), status.permissions))
    }

    pub(super) fn of_content(content: &[u8], permissions: u32) -> Self {
        Self::file(content.len() as u64, XxHash3_128::oneshot(content), permissions)
    }

    /// Whether the two hold the same. A `chmod` is no reason to call a file changed.
    pub(super) fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { len, digest, .. }, Self::File { len: other_len, digest: other_digest, .. }) => {
                (len, digest) == (other_len, other_digest)
            }
            (Self::Unkept, _) => false,
            _ => self == other,
        }
    }

    pub(super) fn permissions(&self) -> Option<u32> {
        if let Self::File { permissions, .. } = self { Some(*permissions) } else { None }
    }

    /// The size of a file, and 0 for anything else.
    pub(super) fn len(&self) -> u64 {
        if let Self::File { len, .. } = self { *len } else { 0 }
    }

    fn file(len: u64, digest: u128, permissions: u32) -> Self {
        Self::File { len, digest: format!("{digest:032x}"), permissions }
    }
}

/// The directory that holds `path`, reached through no link, and its name there.
pub(super) fn locate(path: &Path) -> io::Result<(Dir, &OsStr)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
    Ok((Dir::open(parent)?, name))
}

/// A path as a JSON string, or in the system's own units if it is not Unicode.
pub(super) mod path_text {
    use serde::{Deserializer, Serializer};

    use super::{Deserialize, OsString, Path, PathBuf, Serialize};

    pub(crate) fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => text.serialize(to),
            None => path.as_os_str().serialize(to),
        }
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Spelling {
            Text(String),
            Units(OsString),
        }
        Ok(match Spelling::deserialize(from)? {
            Spelling::Text(text) => text.into(),
            Spelling::Units(units) => units.into(),
        })
    }
}
