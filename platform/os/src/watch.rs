//! Learning that files changed, without polling.
//!
//! A path is watched through its own inode, and through a directory above only while it is missing. So
//! work on its neighbours wakes nobody.

use std::io;
use std::path::{Path, PathBuf};

use crate::interrupt::Interrupt;
use crate::sys;

/// What counts as a change, beside the path being created, replaced or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// A writer has finished with the file.
    Saved,
    /// Anything was written to the file.
    Appended,
    /// An entry of the directory was added, saved or removed.
    Entries,
}

/// Watches paths, which need not exist.
#[derive(Debug)]
pub struct Watcher {
    queue: sys::file_events::Queue,
    targets: Vec<Target>,
}

#[derive(Debug)]
struct Target {
    path: PathBuf,
    interest: Interest,
    exists: bool,
    marks: Vec<sys::file_events::Mark>,
}

impl Watcher {
    /// Starts watching. No change after this returns is missed.
    pub fn new(paths: impl IntoIterator<Item = (PathBuf, Interest)>) -> io::Result<Self> {
        let target = |(path, interest)| {
            Ok(Target {
                path: std::path::absolute::<PathBuf>(path)?,
                interest,
                exists: false,
                marks: Vec::new(),
            })
        };
        let targets = paths.into_iter().map(target).collect::<io::Result<_>>()?;
        let mut watcher = Self { queue: sys::file_events::Queue::new()?, targets };
        (0..watcher.targets.len()).try_for_each(|index| watcher.mark(index))?;
        Ok(watcher)
    }

    /// Waits for changes, and gives the positions of the paths that may have changed. `None` if interrupted.
    pub fn wait(&mut self, interrupt: &Interrupt) -> io::Result<Option<Vec<usize>>> {
        while let Some(fired) = self.queue.wait(&interrupt.0)? {
            let mut changed = Vec::new();
            for index in 0..self.targets.len() {
                let existed = self.targets[index].exists;
                if self.targets[index].marks.iter().any(|mark| fired.includes(mark)) {
                    self.mark(index)?;
                    changed.extend((existed || self.targets[index].exists).then_some(index));
                }
            }
            if !changed.is_empty() {
                return Ok(Some(changed));
            }
        }
        Ok(None)
    }

    /// Marks what the path leads to now, and drops the marks that nothing needs any more.
    fn mark(&mut self, index: usize) -> io::Result<()> {
        let target = &mut self.targets[index];
        let mut old = std::mem::take(&mut target.marks);
        loop {
            let nearest = nearest_existing(&target.path);
            target.exists = nearest == target.path;
            let marked =
                self.queue.mark(nearest, target.exists.then_some(target.interest), &mut target.marks);
            // The path can come or go between looking and marking.
            match marked {
                Ok(()) if nearest_existing(&target.path) == nearest => break,
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => old.append(&mut target.marks),
            }
        }
        for mark in &old {
            self.queue.unmark(mark, self.targets.iter().flat_map(|target| &target.marks));
        }
        Ok(())
    }
}

fn nearest_existing(path: &Path) -> &Path {
    path.ancestors().find(|path| path.exists()).expect("an absolute path starts at a root, which exists")
}
