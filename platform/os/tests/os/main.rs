//! The operating system's side of each interface.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod autostart;
mod console;
mod identity;
mod ipc;
mod notification;
mod second_process;
mod signals;
mod watch;
