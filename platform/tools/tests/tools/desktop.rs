//! Desktops of the tests' own. The environment names the desktop, so each test runs in its own process.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

const INSIDE: &str = "DESKTOP_TEST_SCRATCH";

pub(crate) enum Desktop {
    /// A new Xvfb, 1280 by 800.
    X11,
    /// No compositor, and no program but those that [`install`] makes.
    Wayland,
    Headless,
}

impl Desktop {
    /// Runs the calling test again on this desktop, where it runs `test`.
    pub(crate) fn run(self, test: impl FnOnce()) {
        if env::var_os(INSIDE).is_some() {
            return test();
        }
        let scratch = tempfile::tempdir().unwrap();
        let mut again = Command::new(env::current_exe().unwrap());
        again.args([thread::current().name().unwrap(), "--exact", "--include-ignored"]);
        again.env(INSIDE, scratch.path()).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        let mut server = None;
        match self {
            Self::X11 => {
                let mut xvfb = Command::new("Xvfb");
                xvfb.args(["-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp", "-noreset"]);
                let xvfb = server.insert(xvfb.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
                let number = BufReader::new(xvfb.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
                again.env("DISPLAY", format!(":{number}"));
            }
            Self::Wayland => {
                again.env("WAYLAND_DISPLAY", "none").env("PATH", scratch.path());
                again.env("HERMES_RELAY_TOKEN", "secret");
            }
            Self::Headless => {}
        }
        let output = again.output().unwrap();
        if let Some(mut server) = server {
            hermes_relay_os::process::terminate(server.id()).and_then(|()| server.wait()).unwrap();
        }
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && report.contains("1 passed"), "{report}");
    }
}

/// Makes a shell script the program `name` on the Wayland desktop, and returns its path.
pub(crate) fn install(name: &str, script: &str) -> PathBuf {
    let path = PathBuf::from(env::var_os(INSIDE).unwrap()).join(name);
    fs::write(&path, format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}
