//! What hermes-relay needs from the operating system, behind one interface.
//!
//! Each public module is the same on every system and calls into that system's folder, which holds all
//! of the workspace's `cfg(target_os)` and `unsafe`.

pub mod apps;
pub mod autostart;
pub mod clipboard;
pub mod console;
pub mod control;
pub mod elevation;
pub mod fs;
pub mod identity;
pub mod interrupt;
pub mod ipc;
pub mod keyboard;
pub mod login_service;
pub mod network;
pub mod notification;
#[cfg(feature = "tray")]
pub mod panel;
pub mod process;
pub mod program;
pub mod raw;
pub mod sandbox;
pub mod screen;
pub mod signals;
pub mod terminal_window;
pub mod watch;
pub mod window_manager;

mod portable;

#[cfg(unix)]
#[path = "unix/mod.rs"]
mod sys;

#[cfg(windows)]
#[path = "windows/mod.rs"]
mod sys;

#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
compile_error!("hermes-relay has no backend for this operating system");
