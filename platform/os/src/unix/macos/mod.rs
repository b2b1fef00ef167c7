//! What only macOS does this way.

pub(crate) mod control;
pub(super) mod menu;
pub(crate) mod network;
pub(super) mod orphans;
pub(crate) mod ports;
pub(crate) mod process_table;
pub(crate) mod window_manager;

pub(crate) use crate::portable::{file_events, login_service, no_cache as cached};
