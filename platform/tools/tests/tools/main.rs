//! The tools as the agent meets them: through a real router, on real files and processes.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod archives;
mod bash;
mod bench;
mod clipboard;
mod copying;
mod desktop;
mod guards;
mod programs;
mod reading;
mod screenshots;
mod searching;
mod undo;
mod writing;
