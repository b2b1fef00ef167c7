//! The backend for Linux and macOS.
