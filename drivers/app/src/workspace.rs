//! Finds out where the user is working.

use std::env;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use hermes_relay_core::hints::{ActiveEditor, Changes, Repository, Workspace};
use hermes_relay_os::identity;
use hermes_relay_smol::now;

use crate::error::spawn;

/// How long all of git's queries may take together.
const GIT: Duration = Duration::from_secs(2);
const TMUX: Duration = Duration::from_millis(750);
const LONGEST_OUTPUT: u64 = 16 << 20;
const EDITORS: [&str; 7] = ["vim", "nvim", "emacs", "helix", "hx", "nano", "micro"];

/// Describes `directory`, in at most two seconds.
pub fn workspace(directory: &Path) -> Workspace {
    let shell = env::var_os("SHELL").or_else(|| env::var_os("COMSPEC"));
    Workspace {
        version: 1,
        cwd: directory.to_string_lossy().into(),
        hostname: identity::hostname(),
        platform: identity::platform().into(),
        arch: identity::arch().into(),
        active_shell: shell.and_then(|shell| base_name(Path::new(&shell))),
        repository: Git { directory, deadline: Instant::now() + GIT }.repository(),
    }
}

/// What is in the active tmux pane, else the editor whose terminal this is.
pub fn active_editor() -> ActiveEditor {
    let hint = |source: &str, cwd, command, editor: Option<&str>| ActiveEditor {
        version: 1,
        ts: now().epoch_ms(),
        source: source.into(),
        cwd,
        command,
        editor: editor.map(String::from),
    };
    let mut tmux = Command::new("tmux");
    tmux.args(["display-message", "-p", "#{pane_current_command}|#{pane_current_path}"]);
    let pane = env::var_os("TMUX").and_then(|_| output(tmux, Instant::now() + TMUX));
    if let Some((command, cwd)) = pane.as_ref().and_then(|pane| pane.trim_end().split_once('|')) {
        let editor = EDITORS.into_iter().find(|editor| editor.eq_ignore_ascii_case(command));
        return hint("tmux", Some(cwd.into()), Some(command.into()), editor);
    }
    if env::var_os("VSCODE_IPC_HOOK_CLI").is_none() {
        return hint("none", None, None, None);
    }
    let program = env::var("TERM_PROGRAM").unwrap_or_default().to_lowercase();
    let editor = ["cursor", "windsurf"].into_iter().find(|name| program.contains(name)).unwrap_or("code");
    hint("vscode_env", env::var("PWD").ok(), None, Some(editor))
}

/// The first line that `program --version` prints.
pub fn version_of(program: &str) -> Option<String> {
    let mut command = Command::new(program);
    command.arg("--version");
    output(command, Instant::now() + GIT)?.lines().next().map(String::from)
}

/// Asks git about a directory that may have come from anyone, so it runs nothing that a repository names.
struct Git<'a> {
    directory: &'a Path,
    deadline: Instant,
}

impl Git<'_> {
    fn repository(&self) -> Option<Repository> {
        let line =
            |arguments| self.ask(&[], arguments).map(|line| line.trim_end_matches(['\r', '\n']).to_owned());
        let git_root = line(&["rev-parse", "--show-toplevel"])?;
        let branch = line(&["branch", "--show-current"]);
        Some(Repository {
            repo_name: base_name(Path::new(&git_root)).unwrap_or_default(),
            git_root,
            git_branch: branch.map(|branch| if branch.is_empty() { "HEAD".into() } else { branch }),
            git_status_summary: self.changes(),
        })
    }

    /// `status` runs the clean filter of any file whose date has changed. No switch turns all filters off,
    /// so each is emptied by name; with a name that `-c` cannot spell, there are no counts.
    fn changes(&self) -> Option<Changes> {
        let keys = self.ask(&[], &["config", "--list", "--name-only", "--null"])?;
        let filters: Vec<_> = keys.split('\0').filter(|key| key.starts_with("filter.")).collect();
        if filters.iter().any(|key| key.contains(['=', char::REPLACEMENT_CHARACTER])) {
            return None;
        }
        // A submodule has filters of its own.
        let status = ["status", "--porcelain=v2", "--branch", "--no-renames", "--ignore-submodules=all"];
        self.ask(&filters, &status).map(|status| Changes::parse(&status))
    }

    fn ask(&self, emptied: &[&str], arguments: &[&str]) -> Option<String> {
        let mut git = Command::new("git");
        // Without the optional lock the index is not rewritten, and so no hook runs.
        git.current_dir(self.directory).args(["--no-pager", "--no-optional-locks"]);
        for key in emptied.iter().chain(&["core.fsmonitor"]) {
            git.arg("-c").arg(format!("{key}="));
        }
        // A partial clone fetches what it lacks, through a program of its choosing.
        git.env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_ALLOW_PROTOCOL", "")
            .env_remove("GIT_CONFIG")
            .args(arguments);
        output(git, self.deadline)
    }
}

/// What a program printed, if it succeeded by the deadline.
fn output(mut command: Command, deadline: Instant) -> Option<String> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let (pipe, (sender, printed)) = (child.stdout.take()?, mpsc::channel());
    _ = spawn("output", move || {
        let mut bytes = Vec::new();
        _ = sender.send(pipe.take(LONGEST_OUTPUT).read_to_end(&mut bytes).map(|_| bytes));
    });
    let printed = printed.recv_timeout(deadline.saturating_duration_since(Instant::now()));
    if printed.is_err() {
        _ = child.kill();
    }
    let succeeded = child.wait().ok()?.success();
    Some(String::from_utf8_lossy(&printed.ok()?.ok().filter(|_| succeeded)?).into())
}

fn base_name(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_string_lossy().into())
}
