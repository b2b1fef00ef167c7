//! Tools for commands that outlive their call.
