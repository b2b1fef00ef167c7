//! Tools that read, write, search and archive files.
