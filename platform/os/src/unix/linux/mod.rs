//! What only Linux does this way.

pub(crate) mod cached;
pub(crate) mod control;
pub(crate) mod file_events;
pub(crate) mod login_service;
pub(super) mod menu;
pub(crate) mod network;
pub(super) mod orphans;
pub(crate) mod ports;
pub(crate) mod process_table;

pub(crate) use control::window_manager;
