//! The backend for Linux and macOS.

pub(crate) mod apps;
mod attributes;
pub(crate) mod autostart;
pub(crate) mod clipboard;
pub(crate) mod console;
mod desktop;
pub(crate) mod elevation;
pub(crate) mod fs;
pub(crate) mod identity;
pub(crate) mod interrupt;
pub(crate) mod ipc;
pub(crate) mod keyboard;
pub(crate) mod notification;
#[cfg(feature = "tray")]
pub(crate) mod panel;
pub(crate) mod process;
pub(crate) mod program;
pub(crate) mod raw;
pub(crate) mod sandbox;
pub(crate) mod screen;
pub(crate) mod signals;
pub(crate) mod supervisor;
pub(crate) mod terminal_window;
mod x11_clipboard;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos/mod.rs")]
mod kernel;

pub(crate) use kernel::{
    cached, control, file_events, login_service, network, ports, process_table, window_manager,
};
