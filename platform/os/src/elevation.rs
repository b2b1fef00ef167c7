//! Windows' User Account Control, under which some of a user's processes have more rights than the rest.

use std::io;
use std::path::Path;

use crate::sys;

/// Whether this system has it.
pub const IS_AVAILABLE: bool = sys::elevation::IS_AVAILABLE;

/// Whether this process has rights that its user's other processes get only through a prompt.
pub fn is_elevated() -> bool {
    sys::elevation::is_elevated()
}

/// Stands for the account that this process runs as. At the prompt, a user can name another.
pub fn account() -> String {
    sys::elevation::account()
}

/// Prompts, runs `program` elevated and unseen, and waits for its exit code. `None` if the user declines.
///
/// It inherits neither the environment nor the standard streams.
pub fn run(program: &Path, arguments: &[&str], directory: &Path) -> io::Result<Option<i32>> {
    sys::elevation::run(program, arguments, directory)
}
