//! Listing what is under a directory.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use hermes_relay_core::tools::ToolError;
use hermes_relay_os::fs::{Dir, Kind, Status};
use serde_json::Value;

use super::entry::{Content, Entry, Tally};
use super::open::not_regular;
use crate::errno::At;

/// How many of the paths that were left out a result names.
const SKIPPED_SHOWN: usize = 100;

/// A directory and all that is under it, or one file.
#[derive(Default)]
pub(super) struct Tree {
    /// The root first, and each directory before what it holds.
    pub(super) found: Vec<Found>,
    /// Pipes, sockets, devices, and what was not admitted.
    skipped: Vec<String>,
}

pub(super) struct Found {
    pub(super) entry: Entry,
    /// Where it is, with no link on the way.
    pub(super) path: PathBuf,
}

impl Tree {
    /// Tells the agent, in `result`, if anything was left out.
    pub(super) fn report_skipped(self, mut result: Value) -> Value {
        if !self.skipped.is_empty() {
            result["skipped"] = self.skipped.into();
        }
        result
    }
}

/// Lists the real path `root`, leaving out whatever `admits` does not.
pub(super) fn list(
    root: &Path,
    follow_links: bool,
    admits: &dyn Fn(&Path, &Status) -> Result<bool, ToolError>,
) -> Result<Tree, ToolError> {
    let (mut tree, mut tally, mut above) = (Tree::default(), Tally::default(), Vec::new());
    let mut pending = vec![(root.to_owned(), PathBuf::new(), 0)];
    while let Some((listed, name, depth)) = pending.pop() {
        let (mut path, mut status) = (listed.clone(), Status::at(&listed).at("open", &listed)?);
        if status.kind == Kind::Link && follow_links && depth > 0 {
            path = hermes_relay_os::fs::real_path(&listed).at("follow", &listed)?;
            status = Status::at(&path).at("open", &path)?;
        }
        let content = match status.kind {
            Kind::Link | Kind::Special if depth == 0 => return Err(not_regular(root)),
            _ if !admits(&path, &status)? => None,
            Kind::Special => None,
            Kind::File => Some(Content::File(status.len)),
            Kind::Link => Some(Content::Link(read_link(&path).at("readlink", &path)?)),
            Kind::Directory => {
                above.truncate(depth);
                if above.contains(&status.id) {
                    let link = listed.display();
                    return Err(ToolError(format!("ELOOP: {link} leads to a directory that holds it")));
                }
                above.push(status.id);
                for (child, _) in children(&path).at("open", &path)?.into_iter().rev() {
                    let name = name.join(child.file_name().expect("a child has a name"));
                    tally.count(&name)?;
                    pending.push((child, name, depth + 1));
                }
                Some(Content::Directory)
            }
        };
        match content {
            Some(content) => {
                let (permissions, modified) = (Some(status.permissions), Some(status.modified));
                tree.found.push(Found { entry: Entry { name, content, permissions, modified }, path });
            }
            None if tree.skipped.len() < SKIPPED_SHOWN => tree.skipped.push(listed.to_string_lossy().into()),
            None => {}
        }
    }
    Ok(tree)
}

/// What the directory at the real `path` holds, by name.
pub(super) fn children(path: &Path) -> io::Result<Vec<(PathBuf, Kind)>> {
    let mut entries = Dir::open(path)?.entries()?;
    entries.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    let child = |name: OsString| {
        let mut child = PathBuf::with_capacity(path.as_os_str().len() + 1 + name.len());
        child.extend([path, name.as_ref()]);
        child
    };
    Ok(entries.into_iter().map(|(name, kind)| (child(name), kind)).collect())
}

fn read_link(path: &Path) -> io::Result<PathBuf> {
    let (parent, name) = path.parent().zip(path.file_name()).expect("a link is not the root");
    Dir::open(parent)?.read_link(name).map(PathBuf::from)
}
