//! A service that is an item among those that start at sign-in.

use std::io;
use std::path::Path;

use crate::autostart::{Autostart, Record};
use crate::login_service::{Launch, LoginService};

pub(crate) fn records(service: LoginService<'_>, launch: Launch<'_>) -> io::Result<Vec<Record>> {
    with_command(launch, |program, words| Ok(vec![item(service).record(program, words)?]))
}

pub(crate) fn install(service: LoginService<'_>, launch: Launch<'_>) -> io::Result<()> {
    with_command(launch, |program, words| item(service).register(program, words))
}

pub(crate) fn uninstall(service: LoginService<'_>) -> io::Result<bool> {
    let was_there = item(service).is_registered()?;
    item(service).unregister().map(|()| was_there)
}

fn item(service: LoginService<'_>) -> Autostart<'_> {
    Autostart::new(service.home, service.name)
}

/// Windows gives such an item the user's variables, and launchd does not.
fn with_command<T>(launch: Launch<'_>, then: impl FnOnce(&Path, &[&str]) -> io::Result<T>) -> io::Result<T> {
    if cfg!(windows) {
        return then(launch.program, launch.background);
    }
    let program = launch.program.to_string_lossy();
    then("/usr/bin/env".as_ref(), &[launch.variables, &[&*program], launch.foreground].concat())
}
