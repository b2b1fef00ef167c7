use hermes_relay_app::{active_editor, workspace};
use hermes_relay_core::hints::{Changes, Workspace};
use serde_json::json;

use crate::context::{Context, working_directory};
use crate::failure::Result;
use crate::table::{Row, rows};

pub(super) fn run(context: &Context) -> Result {
    let (workspace, editor) = (workspace(&working_directory()?), active_editor());
    if context.options.json {
        return context.terminal.print_json(&json!({ "workspace": workspace, "active_editor": editor }));
    }
    let machine = [
        ("host", Some(workspace.hostname.clone())),
        ("platform", Some(format!("{} {}", workspace.platform, workspace.arch))),
        ("shell", workspace.active_shell.clone()),
        ("editor", editor.editor.map(|name| format!("{name} (sent only with --watch-editor)"))),
    ];
    context.terminal.print(&rows(place(&workspace).into_iter().chain(machine)))
}

/// The directory and its repository.
pub(super) fn place(workspace: &Workspace) -> [Row; 4] {
    let repository = workspace.repository.as_ref();
    [
        ("directory", Some(workspace.cwd.clone())),
        ("repository", repository.map(|it| format!("{} ({})", it.repo_name, it.git_root))),
        ("branch", repository.and_then(|it| it.git_branch.clone())),
        ("changes", repository.and_then(|it| it.git_status_summary).map(changes)),
    ]
}

fn changes(Changes { staged, modified, untracked, ahead, behind }: Changes) -> String {
    let commits =
        [ahead.map(|count| format!(", {count} ahead")), behind.map(|count| format!(", {count} behind"))];
    format!(
        "{staged} staged, {modified} modified, {untracked} untracked{}",
        commits.into_iter().flatten().collect::<String>()
    )
}
