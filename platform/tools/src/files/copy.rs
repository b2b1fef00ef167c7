use std::io::{self, Read};

use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::files::CopyDirectory;
use serde_json::{Value, json};

use super::destination::Layout;
use super::entry::{Content, under};
use super::open::Opener;
use super::tree::Found;
use crate::Call;

pub(super) fn copy_directory(args: &CopyDirectory, call: &Call<'_>) -> Result<Value, ToolError> {
    let (source, dest) = (call.path(&args.source), call.path(&args.dest));
    let opener = Opener::new(call);
    let mut tree = opener.list(source, args.dereference)?;

    let mut layout = Layout::new(call, &opener, dest, args.overwrite);
    for Found { entry, .. } in &mut tree.found {
        if under(dest, &entry.name).starts_with(source) {
            let (source, dest) = (source.display(), dest.display());
            return Err(ToolError(format!("EINVAL: cannot copy '{source}' into itself, at '{dest}'")));
        }
        entry.modified = entry.modified.filter(|_| args.preserve_timestamps);
        layout.add(entry)?;
    }

    let mut destination = layout.finish()?;
    let outcome = tree.found.iter().try_for_each(|Found { entry, path }| match entry.content {
        // A log that is growing is copied as far as it went when it was listed.
        Content::File(len) => destination.put(entry, &mut opener.open_listed(path)?.0.take(len)),
        _ => destination.put(entry, &mut io::empty()),
    });
    destination.finish(outcome)?;

    let directories = tree.found.iter().filter(|found| found.entry.content == Content::Directory).count();
    let result = json!({
        "ok": true,
        "source": source.to_string_lossy(),
        "dest": dest.to_string_lossy(),
        "files_copied": tree.found.len() - directories,
        "dirs_copied": directories.saturating_sub(1),
    });
    Ok(tree.report_skipped(result))
}
