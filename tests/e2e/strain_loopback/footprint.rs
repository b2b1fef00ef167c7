//! What a process holds of the machine, as `/proc` shows it.

use std::fs;

use crate::harness::Pc;

/// How many files of undo records a process keeps open for its next changes.
const UNDO_FILES: usize = 8;

/// All that must be as it was once a load has passed.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Footprint {
    pub(super) threads: Vec<String>,
    /// What each leads to, with no inode number.
    pub(super) descriptors: Vec<String>,
    /// Its children, reaped or not.
    pub(super) children: usize,
    /// Every process of its PC.
    pub(super) processes: usize,
}

impl Footprint {
    pub(super) fn of(pc: &Pc, pid: u32) -> Self {
        let each = |folder: &str| fs::read_dir(format!("/proc/{pid}/{folder}")).unwrap().flatten();
        let of_threads =
            |name| each("task").filter_map(move |task| fs::read_to_string(task.path().join(name)).ok());
        let mut threads: Vec<_> = of_threads("comm").map(|name| name.trim().to_owned()).collect();
        let mut descriptors: Vec<_> = each("fd")
            .filter_map(|fd| Some(fs::read_link(fd.path()).ok()?.to_str()?.split(":[").next()?.to_owned()))
            .collect();
        let undo_files = descriptors.extract_if(.., |path| path.contains("/undo/v1/")).count();
        descriptors.extend((UNDO_FILES..undo_files).map(|_| "a file of undo records too many".into()));
        // A log is renamed, and then removed, under the descriptor that a daemon was started with.
        descriptors
            .iter_mut()
            .filter(|path| path.contains("daemon.log"))
            .for_each(|path| *path = "its log".into());
        threads.sort();
        descriptors.sort();
        let children = of_threads("children").map(|list| list.split_whitespace().count()).sum();
        Self { threads, descriptors, children, processes: pc.processes().len() }
    }
}

/// The memory that is its own, resident or swapped, in KiB.
pub(super) fn memory(pid: u32) -> usize {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let field = |name| status.split_once(name).unwrap().1.split_whitespace().next().unwrap().parse::<usize>();
    field("RssAnon:").unwrap() + field("VmSwap:").unwrap()
}
