//! Here a program with more rights runs as another user, so no process of a user's is above the others.

use std::io::{self, ErrorKind};
use std::path::Path;

pub(crate) const IS_AVAILABLE: bool = false;

pub(crate) fn is_elevated() -> bool {
    false
}

pub(crate) fn account() -> String {
    rustix::process::geteuid().as_raw().to_string()
}

pub(crate) fn run(_: &Path, _: &[&str], _: &Path) -> io::Result<Option<i32>> {
    Err(io::Error::new(ErrorKind::Unsupported, "only Windows has UAC"))
}
