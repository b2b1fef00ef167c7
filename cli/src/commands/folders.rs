use std::path::{Path, PathBuf};

use clap::Subcommand;
use hermes_relay_app::FolderKind;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::policy::Rulebook;
use hermes_relay_core::text;
use serde_json::{Value, json};

use super::hosts::changed;
use crate::context::Context;
use crate::failure::{Failure, Result};

#[derive(Subcommand)]
pub(crate) enum FoldersAction {
    /// List them (the default)
    #[command(after_help = "Example:\n  hermes-relay hosts folders list --json")]
    List,
    /// Add a folder. With the first, nothing outside can be written
    #[command(after_help = "Example:\n  hermes-relay hosts folders add --cache ~/.npm")]
    Add {
        /// An existing directory
        folder: PathBuf,
        /// Let only commands write there, as in ~/.cargo/registry or ~/.npm
        #[arg(long)]
        cache: bool,
    },
    /// Remove a folder. Removing the last opens the whole machine again (needs --yes)
    #[command(after_help = "Example:\n  hermes-relay hosts folders remove ~/work/shop")]
    Remove {
        /// As `hosts folders` lists it
        folder: PathBuf,
    },
}

pub(super) fn run(context: &Context, action: Option<FoldersAction>) -> Result {
    let host = context.app.paired(&context.host()?)?.url;
    match action.unwrap_or(FoldersAction::List) {
        FoldersAction::List if context.options.json => {
            context.terminal.print_json(&describe(context, &host)?.0)
        }
        FoldersAction::List => context.terminal.print(&(text::prose(&describe(context, &host)?.1) + "\n")),
        FoldersAction::Add { folder, cache } => {
            add(context, &host, &folder, if cache { FolderKind::Cache } else { FolderKind::Work })
        }
        FoldersAction::Remove { folder } => remove(context, &host, &folder),
    }
}

fn add(context: &Context, host: &RelayUrl, typed: &Path, kind: FolderKind) -> Result {
    let folder = context.app.real_path(typed)?;
    context.app.add_folder(host, &folder, kind)?;
    let guard = context.app.guard();
    if let Some(inner) = guard.run_later_in(&folder) {
        context.terminal.tell(&context.terminal.warning(&format!(
            "what a command writes to {} is run later, outside the sandbox. Consider a narrower folder",
            inner.display()
        )));
    }
    report(context, host)
}

fn remove(context: &Context, host: &RelayUrl, typed: &Path) -> Result {
    let Rulebook { folders, caches, .. } = context.app.rulebook(host)?;
    // A folder that has become a link is still removed by the name that the list shows.
    let is_listed = folders.contains(typed) || caches.contains(typed);
    let folder = if is_listed { typed.into() } else { context.app.real_path(typed)? };
    if folders.iter().eq([&folder]) {
        context.confirmed(&format!("this is the last folder of {host}, which could then work anywhere"))?;
    }
    if !context.app.remove_folder(host, &folder)? {
        let folder = folder.display();
        return Err(Failure::new(format!(
            "{folder} is not a folder of {host}. See: hermes-relay hosts folders"
        )));
    }
    report(context, host)
}

fn report(context: &Context, host: &RelayUrl) -> Result {
    let (mut json, words) = describe(context, host)?;
    json["ok"] = true.into();
    changed(context, json, words)
}

fn describe(context: &Context, host: &RelayUrl) -> Result<(Value, String)> {
    let Rulebook { folders, caches, .. } = context.app.rulebook(host)?;
    let sandbox = hermes_relay_os::sandbox::is_available();
    let mut lines = vec![match (folders.is_empty(), sandbox) {
        (true, _) => format!("{host} has no folders, so it can work anywhere that its access allows"),
        (false, true) => format!("{host} is confined to these folders, and its commands run in a sandbox"),
        (false, false) => format!(
            "{host} has file tools only in these folders. This computer has no sandbox, so each command is \
             unconfined and asks first"
        ),
    }];
    let name = |folder: &PathBuf| text::line(&folder.to_string_lossy()).into_owned();
    lines.extend(folders.iter().map(|folder| format!("  {}", name(folder))));
    lines.extend(caches.iter().map(|folder| format!("  {}  (cache)", name(folder))));
    Ok((
        json!({ "url": host.as_str(), "folders": folders, "caches": caches, "sandbox": sandbox }),
        lines.join("\n"),
    ))
}
