//! What the relay is told about where the user is working.

use serde::{Deserialize, Serialize};

use crate::router::Directory;

/// One such piece of news.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hint {
    /// The directory, and its repository.
    Workspace(Box<Workspace>),
    /// What the user has open.
    Editor(ActiveEditor),
}

/// The latest of each kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Hints {
    pub(crate) workspace: Option<Box<Workspace>>,
    pub(crate) editor: Option<ActiveEditor>,
}

impl Hints {
    /// Of what several processes have said: a description of the directory in use, and the newest editor.
    pub(crate) fn about<'a>(directory: &Directory, all: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let is_in_use = |workspace: &Workspace| matches!(directory, Directory::Known(path) if path.to_string_lossy() == workspace.cwd);
        let workspaces = all.clone().filter_map(|hints| hints.workspace.as_ref());
        Self {
            workspace: workspaces.filter(|workspace| is_in_use(workspace)).last().cloned(),
            editor: all.filter_map(|hints| hints.editor.as_ref()).max_by_key(|editor| editor.ts).cloned(),
        }
    }

    pub(crate) fn take(&mut self, hint: Hint) {
        match hint {
            Hint::Workspace(workspace) => self.workspace = Some(workspace),
            Hint::Editor(editor) => self.editor = Some(editor),
        }
    }
}

/// The payload of `desktop.workspace`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workspace {
    /// Always 1.
    pub version: u8,
    /// The working directory.
    pub cwd: String,
    /// The machine's name.
    pub hostname: String,
    /// Its system, in Node's words.
    pub platform: String,
    /// Its processor, in Node's words.
    pub arch: String,
    /// The base name of the user's shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_shell: Option<String>,
    /// The repository that the directory is in.
    #[serde(flatten)]
    pub repository: Option<Repository>,
}

/// A git work tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    /// Its top directory.
    pub git_root: String,
    /// That directory's name.
    pub repo_name: String,
    /// The branch, or `HEAD` when on none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git_branch: Option<String>,
    /// What has changed, if git said so in time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git_status_summary: Option<Changes>,
}

/// Counts of files, and of commits against the upstream branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes {
    /// Files changed in the index.
    pub staged: usize,
    /// Files changed in the work tree.
    pub modified: usize,
    /// Files that git does not know.
    pub untracked: usize,
    /// Commits that upstream lacks, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ahead: Option<usize>,
    /// Commits that only upstream has, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behind: Option<usize>,
}

impl Changes {
    /// Reads the output of `git status --porcelain=v2 --branch`.
    pub fn parse(status: &str) -> Self {
        let count = |signed: &str| signed.get(1..)?.parse().ok().filter(|count| *count > 0);
        let mut changes = Self::default();
        for line in status.lines() {
            match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
                ["#", "branch.ab", ahead, behind] => {
                    (changes.ahead, changes.behind) = (count(ahead), count(behind))
                }
                ["1" | "2" | "u", state, ..] => {
                    changes.staged += usize::from(!state.starts_with('.'));
                    changes.modified += usize::from(!state.ends_with('.'));
                }
                ["?", ..] => changes.untracked += 1,
                _ => {}
            }
        }
        changes
    }
}

/// The payload of `desktop.active_editor`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActiveEditor {
    /// Always 1.
    pub version: u8,
    /// When it was seen, in epoch milliseconds.
    pub ts: u64,
    /// How it was found: `tmux`, `vscode_env` or `none`.
    pub source: String,
    /// Its directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The program in the active tmux pane.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The editor, if it is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub editor: Option<String>,
}
