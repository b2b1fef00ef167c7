//! The real binary, driven as a user drives it. One module for each behaviour; `docs/testing.md` says
//! how to run them against a real relay.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod folders;
mod harness;
mod rules;
mod sandbox;
mod undo;

mod access;
mod approvals;
mod audit;
mod chat_loopback;
mod daemon;
mod daemon_loopback;
mod demo_loopback;
mod every_tool;
mod inspection;
mod lifetimes;
mod local_commands;
mod one_pc;
mod one_pc_loopback;
mod one_shot;
mod one_shot_loopback;
mod pairing;
mod repl_loopback;
mod shell_loopback;
mod tls_loopback;
mod warm_loopback;
