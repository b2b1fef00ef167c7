//! The tools that start, list and end programs.
//!
//! The client starts no command itself. Its [`Spawner`] hands each to a [`keeper`], a process that stays with
//! the command whatever becomes of the client.

mod adb;
mod commands;
mod editor;
mod jobs;
mod keeper;
mod output;
mod powershell;
mod processes;
mod spawner;
mod usb;
mod walls;

use std::sync::Arc;

pub use editor::{EditError, edit_text};
pub use jobs::stop_jobs;
pub use keeper::keep;
pub(crate) use processes::select;
pub use spawner::on_path;
pub(crate) use spawner::{Spawner, command};

use crate::Toolbox;

pub(crate) fn add_commands(toolbox: &mut Toolbox, spawner: &Arc<Spawner>) {
    spawner.add(toolbox, commands::terminal);
    spawner.add(toolbox, powershell::run);
    spawner.add(toolbox, jobs::spawn_detached);
    toolbox.add(processes::list);
    toolbox.add(processes::kill);
    toolbox.add(processes::find_by_port);
    spawner.add(toolbox, jobs::start);
    spawner.add(toolbox, jobs::status);
    spawner.add(toolbox, jobs::logs);
    spawner.add(toolbox, jobs::cancel);
    spawner.add(toolbox, jobs::list);
}

pub(crate) fn add_editor_and_devices(toolbox: &mut Toolbox, spawner: &Arc<Spawner>) {
    toolbox.add(editor::open);
    spawner.add(toolbox, usb::devices);
    spawner.add(toolbox, usb::run);
    adb::add(toolbox, spawner);
}
