//! The real binary, driven as a user drives it. One module for each behaviour; `docs/testing.md` says
//! how to run them against a real relay.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod harness;

mod access;
mod approvals;
mod audit;
mod chat_loopback;
mod daemon;
mod daemon_loopback;
mod demo_loopback;
mod every_tool;
mod folders;
mod inspection;
mod json_keys;
mod lifetimes;
mod local_commands;
mod networks_loopback;
mod one_pc;
mod one_pc_loopback;
mod one_shot;
mod one_shot_loopback;
mod pairing;
mod paste_loopback;
mod reference;
mod repl_loopback;
mod reports;
mod routes_loopback;
mod rules;
mod sandbox;
mod secure_link_loopback;
mod shell_loopback;
mod tls_loopback;
mod undo;
mod warm_loopback;
