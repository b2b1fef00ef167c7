//! Tools that list and end processes.
