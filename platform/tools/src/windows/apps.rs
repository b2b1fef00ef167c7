//! The apps of this machine, for the core to choose from.

use std::fs;
use std::iter::successors;
use std::path::{Path, PathBuf};

use hermes_relay_core::autopilot::launch::{Apps, Entry, Program, is_dispatcher, is_refused};
use hermes_relay_core::tools::ToolError;
use hermes_relay_os::fs::real_path;
use hermes_relay_os::{apps, identity};

use crate::machine::LINKS;

pub(crate) struct Installed;

impl Apps for Installed {
    fn program(&self, name: &str) -> Option<Program> {
        let path = Path::new(name);
        let named = match path.is_relative() && path.components().count() > 1 {
            true => apps::find(identity::home()?.join(path).to_str()?)?,
            false => apps::find(name)?,
        };
        // The alias of a packaged app on Windows leads nowhere that can be looked at.
        let path = real_path(&named).unwrap_or_else(|_| named.clone());
        let file = path.symlink_metadata().ok()?;
        let follow = |link: &PathBuf| Some(link.with_file_name(link.read_link().ok()?));
        let links = successors(follow(&named), follow).take(LINKS).collect();
        Some(Program { named, links, path, len: file.len(), modified: file.modified().ok()? })
    }

    fn menu(&self) -> Result<Vec<Entry>, ToolError> {
        apps::menu().map_err(|error| {
            ToolError(format!(
                "app_not_found: no program has that name, and the menu cannot be read: {error}"
            ))
        })
    }

    fn refused_twin(&self, program: &Program) -> Option<PathBuf> {
        let listed = apps::folders().into_iter().flat_map(fs::read_dir).flatten().flatten();
        let refused =
            listed.filter(|entry| is_refused(&entry.file_name().to_string_lossy())).map(|it| it.path());
        let mut others = refused.chain(apps::shells_and_terminals()).chain(std::env::current_exe());
        others.find(|other| !is_dispatcher(&other.to_string_lossy()) && has_content_of(other, program))
    }
}

/// Sizes nearly always settle it. Those of Windows' aliases are all zero.
fn has_content_of(other: &Path, program: &Program) -> bool {
    let is_as_long = program.len > 0 && other.metadata().is_ok_and(|file| file.len() == program.len);
    is_as_long
        && (real_path(other).is_ok_and(|real| real == program.path)
            || fs::read(other).ok().zip(fs::read(&program.path).ok()).is_some_and(|(one, two)| one == two))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_relative_path_is_followed_from_where_an_app_starts() {
        let depth = real_path(&identity::home().unwrap()).unwrap().components().count();

        let found = Installed.program(&format!("{}bin/sh", "../".repeat(depth)));

        assert_eq!(found.unwrap().path, real_path("/bin/sh".as_ref()).unwrap());
    }
}
