//! What the backends of several systems share.

pub(crate) mod bounded;
#[cfg(not(target_os = "linux"))]
pub(crate) mod file_events;
#[cfg(not(target_os = "linux"))]
pub(crate) mod login_service;
#[cfg(not(target_os = "linux"))]
pub(crate) mod no_cache;
#[cfg(windows)]
pub(crate) mod no_sandbox;
