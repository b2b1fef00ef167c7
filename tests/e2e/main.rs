//! The real binary, driven as a user drives it. One module for each behaviour; `docs/testing.md` says
//! how to run them against a real relay.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports, reason = "some tests are left out"))]

mod harness;

mod access;
mod acp_loopback;
#[cfg(unix)] // It needs bash or a Unix terminal.
mod approvals;
mod audit;
#[cfg(unix)] // It needs bash or a Unix terminal.
mod autopilot_loopback;
#[cfg(target_os = "linux")] // Its agent is played through /proc.
mod bridge_loopback;
#[cfg(windows)]
mod bundle_loopback;
mod chat_loopback;
mod companion;
mod daemon;
mod daemon_loopback;
#[cfg(unix)] // It needs bash or a Unix terminal.
mod demo_loopback;
#[cfg(unix)] // It needs bash or a Unix terminal.
mod every_tool;
#[cfg(unix)] // It needs bash or a Unix terminal.
mod folders;
mod inspection;
#[cfg(unix)] // It needs bash or a Unix terminal.
mod json_keys;
#[cfg(unix)] // It needs bash or a Unix terminal.
mod lifetimes;
#[cfg(unix)] // It needs bash or a Unix terminal.
mod local_commands;
#[cfg(target_os = "linux")] // It needs systemd.
mod login_loopback;
#[cfg(target_os = "linux")] // It needs network namespaces.
mod networks_loopback;
#[cfg(unix)] // It needs bash or a Unix terminal.
mod one_pc;
mod one_pc_loopback;
mod one_shot;
mod one_shot_loopback;
mod pairing;
#[cfg(unix)] // It needs bash or a Unix terminal.
mod paste_loopback;
mod reference;
#[cfg(target_os = "linux")] // It needs the Linux release.
mod release_loopback;
#[cfg(unix)] // It needs bash or a Unix terminal.
mod repl_loopback;
mod reports;
mod routes_loopback;
#[cfg(unix)] // It needs bash or a Unix terminal.
mod rules;
#[cfg(target_os = "linux")] // It needs Landlock.
mod sandbox;
mod secure_link_loopback;
#[cfg(unix)] // It needs bash or a Unix terminal.
mod shell_loopback;
#[cfg(target_os = "linux")] // It needs /proc, strace and mount namespaces.
mod strain_loopback;
mod tls_loopback;
mod undo;
mod voice_loopback;
mod warm_loopback;
#[cfg(windows)]
mod windows_loopback;
