use std::fs::{self, File};
use std::io;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::Command;

use windows_sys::Win32::UI::WindowsAndMessaging::{
    HWND_BROADCAST, SMTO_ABORTIFHUNG, SendMessageTimeoutW, WM_SETTINGCHANGE,
};
use windows_sys::w;

/// The ending of a program that was replaced while it ran. The installer and the scripts use it too.
const REPLACED: &str = ".hermes-relay.old";

pub(crate) fn create(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

/// A running program can be renamed, though not replaced or deleted.
pub(crate) fn replace(new: &Path, installed: &Path) -> io::Result<()> {
    let old = installed.with_file_name(format!("{:x}{REPLACED}", fastrand::u64(..)));
    fs::rename(installed, &old)?;
    fs::rename(new, installed).inspect_err(|_| _ = fs::rename(&old, installed))?;
    let beside = installed.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
    for entry in beside.filter(|entry| entry.file_name().to_string_lossy().ends_with(REPLACED)) {
        // One that is still running goes at a later update.
        _ = fs::remove_file(entry.path());
    }
    Ok(())
}

pub(crate) fn silent_installer(installer: &Path, folder: &Path) -> io::Result<Command> {
    let mut command = Command::new(installer);
    // NSIS takes the rest of the line as it is, quotes included.
    command.raw_arg("/S /D=".chars().chain(folder.to_string_lossy().chars()).collect::<String>());
    Ok(command)
}

pub(crate) fn set_on_path(folder: &Path, wanted: bool) -> io::Result<()> {
    let key = windows_registry::CURRENT_USER.create("Environment")?;
    let is_there = key.values()?.any(|(name, _)| name.eq_ignore_ascii_case("Path"));
    let path = if is_there { key.get_string("Path")? } else { String::new() };
    let folder = folder.to_string_lossy();
    let is_ours = |entry: &&str| entry.trim_end_matches('\\').to_lowercase() == folder.to_lowercase();
    let mut entries: Vec<_> = path.split_terminator(';').collect();
    match (wanted, entries.iter().any(is_ours)) {
        (true, false) => entries.push(&folder),
        (false, true) => entries.retain(|entry| !is_ours(entry)),
        _ => return Ok(()),
    }
    key.set_expand_string("Path", entries.join(";"))?;
    let area = w!("Environment") as isize;
    // SAFETY: the text is static, and the result is not asked for.
    unsafe {
        SendMessageTimeoutW(
            HWND_BROADCAST,
            WM_SETTINGCHANGE,
            0,
            area,
            SMTO_ABORTIFHUNG,
            1000,
            std::ptr::null_mut(),
        )
    };
    Ok(())
}
