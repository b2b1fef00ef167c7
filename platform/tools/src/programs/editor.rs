//! The user's editor.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::{env, fs, thread};

use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::editor::OpenInEditor;
use serde_json::{Value, json};

use super::spawner;
use crate::Call;
use crate::errno::At;

const KNOWN: [&str; 5] = ["code", "cursor", "subl", "nvim", "vim"];

/// Why text could not be edited.
#[derive(Debug, thiserror::Error)]
pub enum EditError {
    /// The editor did not start.
    #[error("cannot start the editor {program}: {source}; set VISUAL or EDITOR to one that is installed")]
    Start {
        /// The editor.
        program: String,
        /// The cause.
        source: io::Error,
    },
    /// The editor reported a failure, which is how a user calls an edit off.
    #[error("the editor ended with {0}, so the edit was dropped")]
    Abandoned(ExitStatus),
    /// The file to edit could not be written or read back.
    #[error("cannot use a temporary file for the editor: {0}")]
    File(#[from] io::Error),
}

/// Lets the user edit `text` on this terminal, in a private file whose name ends in `suffix`, such as `.diff`.
pub fn edit_text(text: &str, suffix: &str) -> Result<String, EditError> {
    // Editors leave swap files beside what they edit, and these go with the folder.
    let folder = tempfile::TempDir::with_prefix("hermes-relay-")?;
    let mut file = tempfile::Builder::new().prefix("edit-").suffix(suffix).tempfile_in(&folder)?;
    file.write_all(text.as_bytes())?;
    let path = file.into_temp_path();

    let editor = Editor::of_user();
    let status = editor.command(&path, None, true).status();
    let status = status.map_err(|source| EditError::Start { program: editor.program, source })?;
    if !status.success() {
        return Err(EditError::Abandoned(status));
    }
    Ok(fs::read_to_string(&path)?.trim_start_matches('\u{feff}').into())
}

/// The editor is the user's, with their unsaved work in it, so no timeout or cancel ever ends it.
pub(super) fn open(tool: &OpenInEditor, call: &Call<'_>) -> Result<Value, ToolError> {
    let path = call.path(&tool.path);
    if !path.try_exists().at("stat", path)? {
        return Err(ToolError(format!("path does not exist: {}", path.display())));
    }
    let cwd = path.parent().filter(|_| !path.is_dir()).unwrap_or(path);
    let editor = Editor::of_user();
    let failed = |error| ToolError(format!("editor spawn failed: {error}; set VISUAL or EDITOR"));
    let mut command = editor.command(path, tool.line.map(|line| (line, tool.col.unwrap_or(1))), tool.wait);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).current_dir(cwd);
    let (mut child, sandbox) = spawner::start_unkept(&mut command, call).map_err(failed)?;
    let is_confined = sandbox.is_some();

    let pid = child.id();
    let (closed, waiting) = mpsc::channel();
    let cancelled = closed.clone();
    thread::spawn(move || {
        let ended = child.wait();
        drop(sandbox);
        closed.send(ended.is_ok())
    });
    call.cancel.on_cancel(move || _ = cancelled.send(false));
    let waited = tool.wait && waiting.recv_timeout(call.time_left()).unwrap_or(false);
    let mut result = json!({
        "launcher": editor.launcher(),
        "cwd": cwd.to_string_lossy(),
        "resolved_path": path.to_string_lossy(),
        "pid": pid,
        "waited": waited,
    });
    if is_confined {
        result["sandbox"] = "The editor ran in this host's sandbox, where it cannot open a window.".into();
    }
    Ok(result)
}

struct Editor {
    program: String,
    arguments: Vec<String>,
}

impl Editor {
    fn of_user() -> Self {
        let configured = ["VISUAL", "EDITOR"].into_iter().find_map(|name| Self::parse(&env::var(name).ok()?));
        configured.unwrap_or_else(|| {
            let last_resort = if env::consts::OS == "windows" { "notepad" } else { "nano" };
            let found = KNOWN.into_iter().find(|name| spawner::on_path(name).is_some());
            Self { program: found.unwrap_or(last_resort).into(), arguments: Vec::new() }
        })
    }

    /// Splits at spaces outside double quotes. A backslash is only part of a Windows path.
    fn parse(setting: &str) -> Option<Self> {
        let mut quoted = false;
        let parts = setting.split(|c: char| {
            quoted ^= c == '"';
            c.is_whitespace() && !quoted
        });
        let mut words = parts.filter(|part| !part.is_empty()).map(|part| part.replace('"', ""));
        Some(Self { program: words.next()?, arguments: words.collect() })
    }

    fn launcher(&self) -> &'static str {
        let name = Path::new(&self.program).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        match name.as_str() {
            "code-insiders" => "code",
            "sublime_text" => "subl",
            "vi" => "vim",
            name => {
                KNOWN.into_iter().chain(["nano", "notepad"]).find(|&known| known == name).unwrap_or("generic")
            }
        }
    }

    /// `path` is absolute, so no editor takes it for an option.
    fn command(&self, path: &Path, position: Option<(u32, u32)>, wait: bool) -> Command {
        let program = spawner::on_path(&self.program).map_or((&self.program).into(), OsString::from);
        let mut command = spawner::command(program);
        command.args(&self.arguments);
        match self.launcher() {
            "code" | "cursor" if wait => _ = command.arg("--wait"),
            "subl" if wait => _ = command.arg("-w"),
            _ => {}
        }
        let mut target = OsString::from(path);
        match (self.launcher(), position) {
            ("code" | "cursor" | "subl", Some((line, col))) => {
                // Sublime Text reads a position after any path, and has no such option.
                command.args((self.launcher() != "subl").then_some("-g"));
                target.push(format!(":{line}:{col}"));
            }
            ("nvim" | "vim", Some((line, _))) => _ = command.arg(format!("+{line}")),
            _ => {}
        }
        command.arg(target);
        command
    }
}
