//! The benchmark: `cargo bench --bench speed`. `docs/performance.md` says how to run and read it.
//!
//! Each module in `tables` prints one table or a few, and `kit` is what they are written with.

#![allow(clippy::unwrap_used, reason = "a wrong answer is a panic, which fails its row")]
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "printing is its job")]

use std::process::ExitCode;

#[cfg(target_os = "linux")]
#[path = "../e2e/harness/mod.rs"]
mod harness;
#[cfg(target_os = "linux")]
mod kit;
#[cfg(target_os = "linux")]
mod tables;

fn main() -> ExitCode {
    cfg_select! {
        target_os = "linux" => kit::run(tables::ALL),
        _ => {
            eprintln!("The benchmark reads /proc, so it needs Linux.");
            ExitCode::FAILURE
        }
    }
}
