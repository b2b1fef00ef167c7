//! Where the system keeps its apps. Nothing here decides which may be opened.

use std::env;
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};
use std::process::Command;

use hermes_relay_core::autopilot::launch::Entry;

use crate::sys;

/// The folders that programs are found in: those on the `PATH`, then the system's own. A relative one would lead to
/// where the agent works, and is left out.
pub fn folders() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).chain(sys::apps::system_folders()).filter(|it| it.is_absolute()).collect()
}

/// The executable file with this name or absolute path. On Windows only an `.exe` counts, as others need a shell.
pub fn find(name: &str) -> Option<PathBuf> {
    let file = sys::apps::file_name(name);
    let file = Path::new(&file);
    // Even looking at a share sends it the user's credentials.
    let is_remote = matches!(file.components().next(), Some(Component::Prefix(it)) if !matches!(it.kind(), Prefix::Disk(_)));
    let places = match file.components().count() {
        _ if is_remote => Vec::new(),
        _ if file.is_absolute() => vec![file.into()],
        1 => folders().iter().map(|folder| folder.join(file)).chain(sys::apps::registered(file)).collect(),
        _ => Vec::new(),
    };
    places.into_iter().find(|path: &PathBuf| sys::apps::is_program(path))
}

/// The apps in the user's menu: desktop entries, bundles, or the Start menu's list.
pub fn menu() -> io::Result<Vec<Entry>> {
    sys::apps::menu()
}

/// The programs that the system itself lists as shells or as terminal programs.
pub fn shells_and_terminals() -> Vec<PathBuf> {
    sys::apps::shells_and_terminals()
}

/// Has `command` start under another name, which some programs act on. Windows has no such thing.
pub fn start_as(command: &mut Command, name: &Path) {
    sys::apps::start_as(command, name);
}
