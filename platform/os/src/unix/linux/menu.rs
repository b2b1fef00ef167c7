//! The desktop entries in the XDG data folders.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{env, fs};

use hermes_relay_core::autopilot::launch::Entry;

use crate::identity;

/// Translations make the largest about 50 KiB.
const ENTRY_BYTES: u64 = 1 << 20;
/// How deep entries are looked for. A link can make folders go round.
const DEPTH: usize = 4;

pub(crate) fn menu() -> io::Result<Vec<Entry>> {
    let setting = |name| env::var_os(name).filter(|value| !value.is_empty());
    let own =
        setting("XDG_DATA_HOME").map(PathBuf::from).or_else(|| Some(identity::home()?.join(".local/share")));
    let shared = setting("XDG_DATA_DIRS").unwrap_or_else(|| "/usr/local/share:/usr/share".into());
    let mut files = BTreeMap::new();
    for folder in own.into_iter().chain(env::split_paths(&shared)).filter(|it| it.is_absolute()) {
        gather(&folder.join("applications"), "", DEPTH, &mut files);
    }
    Ok(files.iter().filter_map(|(id, path)| read(id, path)).collect())
}

/// The first file with an id hides the others, even if it only says that the app is deleted.
fn gather(folder: &Path, prefix: &str, depth: usize, files: &mut BTreeMap<String, PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (name, path) = (format!("{prefix}{}", entry.file_name().display()), entry.path());
        match name.strip_suffix(".desktop") {
            Some(id) if path.is_file() => _ = files.entry(id.into()).or_insert(path),
            None if depth > 0 && path.is_dir() => gather(&path, &format!("{name}-"), depth - 1, files),
            _ => {}
        }
    }
}

fn read(id: &str, path: &Path) -> Option<Entry> {
    let mut content = Vec::new();
    File::open(path).ok()?.take(ENTRY_BYTES).read_to_end(&mut content).ok()?;
    let is_writable = |path: &Path| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok();
    let is_protected = !path.ancestors().any(is_writable);
    Some(Entry { is_protected, ..Entry::parse(id, &String::from_utf8_lossy(&content))? })
}
