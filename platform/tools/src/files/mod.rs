//! The file tools.
//!
//! They act on the real paths in their permit and follow no link on the way, so a link swapped in after a
//! call was judged makes it fail.

mod archive;
mod checksum;
mod copy;
mod destination;
mod entry;
mod open;
mod ordered;
mod pack;
mod read;
mod search;
mod tree;
mod unpack;
mod write;

use std::path::Path;

use hermes_relay_core::plan::Source;
use hermes_relay_core::tools::ToolError;
pub(crate) use open::open_regular;
pub(crate) use write::{Target, copy_one, overwrite};

use crate::Toolbox;

/// The most bytes moved by one system call. From 128 KiB, glibc puts a buffer 16 bytes into a page, where AMD's
/// processors copy a file several times as slowly.
pub(crate) const CHUNK: usize = 64 * 1024;

pub(crate) fn add_editing(toolbox: &mut Toolbox) {
    toolbox.add_json(read::read_file);
    toolbox.add_shortcut(read::read_cached);
    toolbox.add(write::write_file);
    toolbox.add(write::patch);
    toolbox.add(search::search_files);
}

pub(crate) fn add_transfer(toolbox: &mut Toolbox) {
    toolbox.add(copy::copy_directory);
    toolbox.add(pack::zip);
    toolbox.add(unpack::unzip);
    toolbox.add(checksum::checksum);
}

/// The names of the entries that a copy or an extraction of `path` would write.
pub(crate) fn entry_names(
    path: &Path,
    source: Source,
    visit: &mut dyn FnMut(&Path),
) -> Result<(), ToolError> {
    match source {
        Source::Tree { follow_links } => {
            let tree = tree::list(path, follow_links, &|_, _| Ok(true))?;
            tree.found.iter().for_each(|found| visit(&found.entry.name));
            Ok(())
        }
        Source::Archive => archive::read(&open_regular(path)?.0, path, &|| Ok(()), &mut |entry, _| {
            visit(&entry.name);
            Ok(())
        }),
    }
}
