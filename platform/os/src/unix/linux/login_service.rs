//! A systemd user unit.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::autostart::{Autostart, Record, plain_words};
use crate::login_service::{Launch, LoginService};
use crate::sys::autostart::config_folder;

const SHELL: &str = "/bin/sh";
const DESKTOP_VARIABLES: &str = "DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_CURRENT_DESKTOP XDG_SESSION_TYPE";

pub(crate) fn records(service: LoginService<'_>, launch: Launch<'_>) -> io::Result<Vec<Record>> {
    let unit = Record { place: unit_path(service).to_string_lossy().into(), content: unit(launch)? };
    Ok(vec![unit, desktop_item(service).record(SHELL.as_ref(), &["-c", &join_desktop(service)])?])
}

pub(crate) fn install(service: LoginService<'_>, launch: Launch<'_>) -> io::Result<()> {
    let (path, unit) = (unit_path(service), unit(launch)?);
    // First, so that nothing is written where there is no user manager to read it.
    systemctl(&["daemon-reload"])?;
    fs::create_dir_all(path.parent().expect("a unit is in a folder"))?;
    crate::fs::write(&path, unit.as_bytes())?;
    systemctl(&["enable", &unit_name(service)])?;
    desktop_item(service).register(SHELL.as_ref(), &["-c", &join_desktop(service)])
}

/// It needs no user manager, so that it works from a session that has none.
pub(crate) fn uninstall(service: LoginService<'_>) -> io::Result<bool> {
    let remove = |path: PathBuf| match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true),
    };
    desktop_item(service).unregister()?;
    remove(unit_path(service).with_file_name("default.target.wants").join(unit_name(service)))?;
    remove(unit_path(service))
}

fn unit(launch: Launch<'_>) -> io::Result<String> {
    let quote =
        |word: &str| format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"));
    // systemd refuses a quote or a backslash in the name of the program itself, but not in an argument.
    let words = plain_words(launch.program, launch.foreground)?;
    let line: Vec<_> = plain_words("/usr/bin/env".as_ref(), launch.variables)?
        .iter()
        .chain(&words)
        .map(|word| quote(word))
        .collect();
    Ok(format!(
        "[Unit]
Description=Hermes-Relay client

[Service]
ExecStart=:{}
# Status 1 is final, such as a revoked token, and trying that again would get this address blocked.
Restart=on-abnormal
RestartForceExitStatus=101
RestartSec=5
# Jobs outlive the daemon.
KillMode=process

[Install]
WantedBy=default.target
",
        line.join(" ")
    ))
}

/// The unit starts before any desktop, and not every desktop tells systemd of itself. All run autostart entries.
fn join_desktop(service: LoginService<'_>) -> String {
    format!(
        "systemctl --user import-environment {DESKTOP_VARIABLES}; systemctl --user try-restart {}",
        unit_name(service)
    )
}

fn desktop_item(service: LoginService<'_>) -> Autostart<'_> {
    Autostart::new(service.home, service.name)
}

fn unit_name(service: LoginService<'_>) -> String {
    format!("{}.service", service.name)
}

fn unit_path(service: LoginService<'_>) -> PathBuf {
    config_folder(service.home).join("systemd/user").join(unit_name(service))
}

fn systemctl(words: &[&str]) -> io::Result<()> {
    let failed = |why: &str| {
        io::Error::other(format!("`systemctl --user {}` failed: {}", words.join(" "), why.trim()))
    };
    let ran = Command::new("systemctl").arg("--user").args(words).stdin(Stdio::null()).output();
    let output = ran.map_err(|error| failed(&error.to_string()))?;
    output.status.success().ok_or_else(|| failed(&String::from_utf8_lossy(&output.stderr)))
}
