//! The backend for Linux and macOS.

mod attributes;
pub(crate) mod cached;
pub(crate) mod clipboard;
pub(crate) mod console;
mod desktop;
pub(crate) mod file_events;
pub(crate) mod fs;
pub(crate) mod identity;
pub(crate) mod interrupt;
pub(crate) mod ipc;
pub(crate) mod keyboard;
pub(crate) mod network;
pub(crate) mod notification;
pub(crate) mod ports;
pub(crate) mod process;
pub(crate) mod process_table;
pub(crate) mod raw;
pub(crate) mod sandbox;
pub(crate) mod screen;
pub(crate) mod signals;
pub(crate) mod supervisor;
mod x11_clipboard;
