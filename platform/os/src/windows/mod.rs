//! The backend for Windows 10 and later.

#![allow(unsafe_code, reason = "every call to the system is foreign")]

pub(crate) mod apps;
pub(crate) mod autostart;
pub(crate) mod clipboard;
pub(crate) mod console;
pub(crate) mod control;
pub(crate) mod elevation;
mod folders;
pub(crate) mod fs;
mod handle;
pub(crate) mod identity;
pub(crate) mod interrupt;
pub(crate) mod ipc;
mod job;
pub(crate) mod keyboard;
pub(crate) mod network;
pub(crate) mod notification;
#[cfg(feature = "tray")]
pub(crate) mod panel;
pub(crate) mod ports;
pub(crate) mod process;
pub(crate) mod process_table;
pub(crate) mod program;
pub(crate) mod raw;
pub(crate) mod screen;
mod security;
pub(crate) mod signals;
pub(crate) mod supervisor;
pub(crate) mod terminal_window;
pub(crate) mod window_manager;

pub(crate) use crate::portable::{file_events, login_service, no_cache as cached, no_sandbox as sandbox};
