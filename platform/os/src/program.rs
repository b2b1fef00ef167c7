//! A program's own file, and installing one.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sys;

/// A path at which this process can start another of its program. On Linux that stays this very version
/// when an update replaces the file.
pub fn running() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// Call this first in `main`. It keeps a static glibc from loading the name services of the system, which were built
/// for another version and can crash it. Hosts are then found in `/etc/hosts` and DNS, and users in `/etc/passwd`.
pub fn prepare() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    sys::program::use_built_in_name_services();
}

/// Creates a file that can be run, and has it on disk before returning.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = sys::program::create(path)?;
    file.write_all(content)?;
    file.sync_all()
}

/// Moves `new` over `installed`, which is on the same disk and may be running. A failure leaves the old one.
pub fn replace(new: &Path, installed: &Path) -> io::Result<()> {
    sys::program::replace(new, installed)
}

/// A command that has this project's Windows installer put the programs in `folder`, with no window.
pub fn silent_installer(installer: &Path, folder: &Path) -> io::Result<Command> {
    sys::program::silent_installer(installer, folder)
}

/// Adds `folder` to the `PATH` that Windows keeps for this user, or takes it out. Other systems keep none.
pub fn set_on_path(folder: &Path, wanted: bool) -> io::Result<()> {
    sys::program::set_on_path(folder, wanted)
}
