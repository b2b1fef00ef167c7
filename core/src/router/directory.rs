use std::path::{Path, PathBuf};

use crate::plan::{Effect, Plan};
use crate::tools::ToolError;
use crate::windows::paths;

/// Where a call's relative paths start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Directory {
    /// In this absolute directory.
    Known(PathBuf),
    /// Nowhere: calls name no conversation, and the conversations under way are in different places.
    Ambiguous,
}

impl Directory {
    /// Makes each of the plan's paths absolute.
    pub(super) fn anchor(&self, plan: &mut Plan, home: &Path) -> Result<(), ToolError> {
        for place in plan.effects.iter_mut().filter_map(Effect::place_mut) {
            let requested = Path::new(&place.requested);
            let named = match (requested.strip_prefix("~"), self) {
                (Ok(rest), _) => home.join(rest),
                _ if requested.is_absolute() => requested.into(),
                (_, Self::Known(directory)) => directory.join(requested),
                (_, Self::Ambiguous) => {
                    return Err(ToolError(format!(
                        "the relative path \"{}\" is ambiguous: conversations on this computer are in different \
                         directories. Give an absolute path or cwd",
                        place.requested
                    )));
                }
            };
            let trusted = [home, self.known().unwrap_or(home)].map(Path::to_string_lossy);
            paths::enforce(&named, |named| paths::check_named(named, &[&trusted[0], &trusted[1]]))?;
            place.named = named.components().collect();
        }
        Ok(())
    }

    fn known(&self) -> Option<&Path> {
        match self {
            Self::Known(directory) => Some(directory),
            Self::Ambiguous => None,
        }
    }
}
