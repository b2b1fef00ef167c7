//! Tools that run a command and wait for it.
