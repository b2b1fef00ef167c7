//! XDG autostart entries, and LaunchAgents.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::autostart::Record;
use crate::identity;

const IS_MAC: bool = cfg!(target_os = "macos");

pub(crate) fn record(home: &Path, name: &str, words: &[&str]) -> Record {
    let content = if IS_MAC { launch_agent(name, words) } else { desktop_entry(name, words) };
    Record { place: file(home, name).to_string_lossy().into(), content }
}

pub(crate) fn register(home: &Path, name: &str, record: Record) -> io::Result<()> {
    fs::create_dir_all(folder(home))?;
    crate::fs::write(&file(home, name), record.content.as_bytes())
}

pub(crate) fn unregister(home: &Path, name: &str) -> io::Result<()> {
    fs::remove_file(file(home, name))
}

pub(crate) fn is_enabled(home: &Path, name: &str) -> io::Result<bool> {
    let is_off = |line: &str| matches!(line.trim(), "Hidden=true" | "X-GNOME-Autostart-enabled=false");
    Ok(!fs::read_to_string(file(home, name))?.lines().any(is_off))
}

fn folder(home: &Path) -> PathBuf {
    if IS_MAC { home.join("Library/LaunchAgents") } else { config_folder(home).join("autostart") }
}

pub(crate) fn config_folder(home: &Path) -> PathBuf {
    let is_own = |config: &PathBuf| config.is_absolute() && identity::home().as_deref() == Some(home);
    let moved = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(is_own);
    moved.unwrap_or_else(|| home.join(".config"))
}

fn file(home: &Path, name: &str) -> PathBuf {
    folder(home).join(format!("{name}.{}", if IS_MAC { "plist" } else { "desktop" }))
}

/// `Exec` is unescaped twice: once as a string value, and once as a command line.
fn desktop_entry(name: &str, words: &[&str]) -> String {
    let quote = |word: &&str| {
        let escaped = word.replace('\\', r"\\\\").replace('%', "%%");
        format!("\"{}\"", escaped.replace('"', r#"\\""#).replace('`', r"\\`").replace('$', r"\\$"))
    };
    let line = words.iter().map(quote).collect::<Vec<_>>().join(" ");
    format!("[Desktop Entry]\nType=Application\nName={name}\nExec={line}\nTerminal=false\n")
}

fn launch_agent(name: &str, words: &[&str]) -> String {
    let string = |text: &&str| {
        format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
    };
    let (label, arguments) = (string(&name), words.iter().map(string).collect::<String>());
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>{label}
  <key>ProgramArguments</key><array>{arguments}</array>
  <key>RunAtLoad</key><true/>
  <key>AbandonProcessGroup</key><true/>
</dict>
</plist>
"#
    )
}
