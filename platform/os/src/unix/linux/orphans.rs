//! A supervisor adopts each descendant whose parent has gone, so all that it has to wait for are children.

use std::io;
use std::time::Duration;

use rustix::process::{getpid, set_child_subreaper};

pub(crate) fn adopt() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// How soon to look again, if descendants are running that are not children.
pub(crate) fn recheck() -> Option<Duration> {
    None
}
