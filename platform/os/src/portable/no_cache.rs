//! A system that cannot be asked to answer only from memory.

use std::fs::File;
use std::path::Path;

pub(crate) fn is_real(_: &Path) -> Option<()> {
    None
}

pub(crate) fn read(_: &Path, _: usize) -> Option<Vec<u8>> {
    None
}

pub(crate) fn admit(_: &File) -> Option<()> {
    None
}
