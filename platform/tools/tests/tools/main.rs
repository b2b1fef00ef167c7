//! The tools as the agent meets them: through a real router, on real files and processes.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports, reason = "some tests are left out"))]

mod archives;
#[cfg(unix)] // It needs bash.
mod bash;
mod bench;
#[cfg(target_os = "linux")] // It needs X11.
mod clipboard;
mod copying;
#[cfg(target_os = "linux")] // It needs X11.
mod desktop;
mod guards;
#[cfg(target_os = "linux")] // It needs bash, setsid and /proc.
mod programs;
mod reading;
#[cfg(target_os = "linux")] // It needs X11.
mod screenshots;
mod searching;
mod undo;
#[cfg(windows)]
mod windows;
mod writing;
