//! The backend for Linux and macOS.
pub(crate) mod fs;
pub(crate) mod process;
pub(crate) mod process_table;
