//! Programs, and the menu of desktop entries or bundles.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{Access, access};

pub(crate) use super::kernel::menu::menu;

pub(crate) fn system_folders() -> impl Iterator<Item = PathBuf> {
    ["/usr/bin", "/bin"].into_iter().map(PathBuf::from)
}

pub(crate) fn file_name(name: &str) -> String {
    name.into()
}

pub(crate) fn registered(_: &Path) -> Vec<PathBuf> {
    Vec::new()
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

pub(crate) fn shells_and_terminals() -> Vec<PathBuf> {
    let shells = std::fs::read_to_string("/etc/shells").unwrap_or_default();
    let menu = menu().unwrap_or_default();
    let terminals = menu.iter().filter(|entry| entry.is_terminal).filter_map(|entry| entry.program());
    shells
        .lines()
        .filter(|line| line.starts_with('/'))
        .chain(terminals)
        .filter_map(crate::apps::find)
        .collect()
}

pub(crate) fn start_as(command: &mut Command, name: &Path) {
    command.arg0(name);
}
