//! The bundles in the folders for applications.

use std::path::{Path, PathBuf};
use std::{fs, io};

use hermes_relay_core::autopilot::launch::{Entry, Opening};

use crate::identity;

const FINDER: &str = "/System/Library/CoreServices/Finder.app";

pub(crate) fn menu() -> io::Result<Vec<Entry>> {
    let folders = ["/System/Applications", "/Applications"].map(PathBuf::from).into_iter();
    let folders = folders.chain(identity::home().map(|home| home.join("Applications")));
    // Utilities, and some makers' suites, are one folder further down.
    let found = folders.flat_map(|folder| children(&folder));
    let found = found.flat_map(|path| if is_bundle(&path) { vec![path] } else { children(&path) });
    Ok(found.chain([FINDER.into()]).filter(|path| is_bundle(path)).filter_map(|path| read(&path)).collect())
}

fn is_bundle(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "app")
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    found.sort();
    found
}

/// A bundle can be renamed or linked to, but its programs keep their names.
fn read(bundle: &Path) -> Option<Entry> {
    let real = crate::fs::real_path(bundle).ok()?;
    let programs = children(&real.join("Contents/MacOS"));
    let targets: Vec<_> = programs.iter().filter_map(|path| crate::fs::real_path(path).ok()).collect();
    let names = programs.iter().chain(&targets).filter_map(|path| Some(path.file_name()?.to_str()?.into()));
    Some(Entry {
        name: bundle.file_stem()?.to_str()?.into(),
        other_names: Vec::new(),
        id: real.file_stem()?.to_str()?.into(),
        opening: Opening::Bundle { path: real.to_str()?.into(), executables: names.collect() },
        is_terminal: false,
        is_protected: real.starts_with("/System"),
    })
}
