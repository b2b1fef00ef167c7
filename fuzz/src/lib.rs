//! What several fuzz targets share.

mod host;
pub mod relay;

use std::path::Path;

pub use host::{Host, config, start};
use tempfile::TempDir;

/// A new empty directory, in memory where the system has a place for that.
pub fn scratch() -> TempDir {
    let memory = Path::new("/dev/shm");
    if memory.is_dir() { TempDir::new_in(memory) } else { TempDir::new() }.unwrap()
}
