//! macOS gives an orphan to `launchd`. A supervisor knows its own by their session, and hears of no exit.

use std::io;
use std::time::Duration;

use super::process_table::tree;

const RECHECK: Duration = Duration::from_millis(100);

pub(crate) fn adopt() -> io::Result<()> {
    Ok(())
}

/// How soon to look again, if descendants are running that are not children.
pub(crate) fn recheck() -> Option<Duration> {
    tree(std::process::id()).is_ok_and(|members| !members.is_empty()).then_some(RECHECK)
}
