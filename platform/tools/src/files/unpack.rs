use std::path::Path;

use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::files::Unzip;
use hermes_relay_core::work::Machine;
use serde_json::{Value, json};

use super::archive;
use super::destination::Layout;
use super::entry::{Content, Entry, under};
use super::open::Opener;
use crate::{Call, LocalMachine};

pub(super) fn unzip(args: &Unzip, call: &Call<'_>) -> Result<Value, ToolError> {
    let (source, dest) = (call.path(&args.source), call.path(&args.dest));
    let opener = Opener::new(call);
    let (file, _) = opener.open(source)?;
    let check = || call.check();
    let root = Entry { name: "".into(), content: Content::Directory, permissions: None, modified: None };

    let mut layout = Layout::new(call, &opener, dest, true);
    layout.add(&root)?;
    archive::read(&file, source, &check, &mut |entry, _| {
        layout.add(entry)?;
        refuse_leading_out(dest, entry)
    })?;

    let mut destination = layout.finish()?;
    let outcome = destination.put(&root, &mut std::io::empty()).and_then(|()| {
        archive::read(&file, source, &check, &mut |entry, content| destination.put(entry, content))
    });
    destination.finish(outcome)?;
    Ok(json!({ "ok": true, "dest": dest.to_string_lossy(), "impl": "native" }))
}

/// Refuses a link that stays inside by its text, but leaves through a link that `dest` already holds.
fn refuse_leading_out(dest: &Path, entry: &Entry) -> Result<(), ToolError> {
    let Content::Link(target) = &entry.content else { return Ok(()) };
    let leads_to = LocalMachine.real_path(&under(dest, &entry.name).with_file_name(target));
    if leads_to.is_ok_and(|path| !path.starts_with(dest)) {
        return Err(archive::unsafe_entry(&entry.name, "is a link that leads outside the destination"));
    }
    Ok(())
}
