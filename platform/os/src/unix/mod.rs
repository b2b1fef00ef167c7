//! The backend for Linux and macOS.
pub(crate) mod fs;
