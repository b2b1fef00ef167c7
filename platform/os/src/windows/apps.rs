//! Programs, the registry's App Paths, and the Start menu.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use hermes_relay_core::autopilot::launch::{Entry, Opening};
use windows_registry::{CURRENT_USER, LOCAL_MACHINE};

use super::folders::{powershell, system};
use crate::portable::bounded::run;

const APP_PATHS: &str = r"Software\Microsoft\Windows\CurrentVersion\App Paths";
const WAIT: Duration = Duration::from_secs(15);
const KEPT_FOR: Duration = Duration::from_mins(10);
const LIST: &str = concat!(
    "[Console]::OutputEncoding = [Text.UTF8Encoding]::new($false);",
    "Get-StartApps | ForEach-Object { [Console]::WriteLine($_.AppID + [char]9 + $_.Name) }",
);

pub(crate) fn system_folders() -> impl Iterator<Item = PathBuf> {
    let system = system();
    [system.clone(), system.with_file_name(""), powershell().with_file_name("")].into_iter()
}

pub(crate) fn file_name(name: &str) -> String {
    if name.to_ascii_lowercase().ends_with(".exe") { name.into() } else { format!("{name}.exe") }
}

pub(crate) fn registered(file: &Path) -> Vec<PathBuf> {
    let key = format!(r"{APP_PATHS}\{}", file.display());
    let values = [CURRENT_USER, LOCAL_MACHINE]
        .into_iter()
        .filter_map(|root| root.open(&key).ok()?.get_string("").ok());
    let expand = |(at, part): (usize, &str)| match at % 2 {
        0 => part.into(),
        _ => std::env::var(part).unwrap_or_else(|_| format!("%{part}%")),
    };
    let paths =
        values.map(|value| value.trim_matches('"').split('%').enumerate().map(expand).collect::<String>());
    paths
        .filter(|path| *path == file_name(path))
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .collect()
}

/// A packaged app's alias is a kind of link that cannot be followed.
pub(crate) fn is_program(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| !found.is_dir())
}

/// The list takes seconds to make, so it is kept for a while.
pub(crate) fn menu() -> io::Result<Vec<Entry>> {
    static KEPT: Mutex<Option<(Instant, Vec<Entry>)>> = Mutex::new(None);
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, menu)) = kept.as_ref().filter(|(made, _)| made.elapsed() < KEPT_FOR) {
        return Ok(menu.clone());
    }
    let mut listed = Vec::new();
    run(Command::new(powershell()).args(["-NoProfile", "-NonInteractive", "-Command", LIST]), b"", WAIT)?
        .read_to_end(&mut listed)?;
    let explorer = system().with_file_name("explorer.exe").to_string_lossy().into_owned();
    let entry = |(id, name): (&str, &str)| Entry {
        name: name.into(),
        other_names: Vec::new(),
        id: id.into(),
        opening: Opening::StartMenu { explorer: explorer.clone() },
        is_terminal: false,
        // A shortcut can claim any id, a packaged app's too.
        is_protected: false,
    };
    let listed = String::from_utf8_lossy(&listed);
    let menu: Vec<_> = listed.lines().filter_map(|line| line.split_once('\t')).map(entry).collect();
    *kept = Some((Instant::now(), menu.clone()));
    Ok(menu)
}

pub(crate) fn shells_and_terminals() -> Vec<PathBuf> {
    Vec::new()
}

pub(crate) fn start_as(_: &mut Command, _: &Path) {}
