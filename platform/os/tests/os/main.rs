//! The operating system's side of each interface.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports, reason = "some tests are left out"))]

mod autostart;
#[cfg(target_os = "linux")] // It needs Linux's terminals, signals or D-Bus.
mod console;
#[cfg(unix)] // It needs uname and id.
mod identity;
mod ipc;
#[cfg(target_os = "linux")] // It needs Linux's terminals, signals or D-Bus.
mod notification;
mod second_process;
#[cfg(target_os = "linux")] // It needs Linux's terminals, signals or D-Bus.
mod signals;
mod watch;
#[cfg(windows)]
mod windows;
