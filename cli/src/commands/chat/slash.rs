//! The REPL's slash commands, and their completion.

use serde_json::Value;

use super::attach::typed_path;
use crate::editor::Completion;

/// A command that the REPL runs itself. The server's worker would run the conversation's on a copy of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Local {
    Help,
    New,
    Resume,
    Paste,
    Screenshot,
    Image,
    File,
    Detach,
    Quit,
}

/// Each with its names, its argument and what it does.
const LOCAL: [(Local, &[&str], &str, &str); 9] = [
    (Local::Paste, &["/paste"], "", "Attach the image on the clipboard"),
    (Local::Screenshot, &["/screenshot"], "[primary|N]", "Attach every display, or one"),
    (Local::Image, &["/image"], "PATH", "Attach an image"),
    (Local::File, &["/file"], "PATH", "Attach any file"),
    (Local::Detach, &["/detach"], "", "Drop what is attached"),
    (Local::New, &["/new", "/clear", "/reset"], "", "Start a new conversation"),
    (Local::Resume, &["/resume", "/sessions"], "[ID]", "Take up an earlier conversation"),
    (Local::Help, &["/help"], "", "Show commands and keys"),
    (Local::Quit, &["/quit", "/exit", ":q"], "", "Leave"),
];

const KEYS: &str =
    "Enter sends. Alt+Enter, or \\ and Enter, starts a new line. Up and Down search the history.
Tab completes. Ctrl+C stops the agent or clears the line. Ctrl+D leaves.";

pub(super) enum Typed<'a> {
    Local(Local, &'a str),
    Server,
    Prompt,
}

pub(super) fn read(line: &str) -> Typed<'_> {
    let (word, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
    match LOCAL.iter().find(|(_, names, ..)| names.contains(&word)) {
        Some((local, ..)) => Typed::Local(*local, argument.trim()),
        // A line that starts with a path, such as `/etc/hosts is empty`, is a prompt.
        None if word.strip_prefix('/').is_some_and(is_name) => Typed::Server,
        None => Typed::Prompt,
    }
}

/// The server's commands, each with its description.
#[derive(Default)]
pub(super) struct Catalog(Vec<(String, String)>);

impl Catalog {
    pub(super) const METHOD: &str = "commands.catalog";

    pub(super) fn read(result: &Value) -> Self {
        let pair =
            |pair: &Value| Some((pair[0].as_str()?.to_owned(), pair[1].as_str().unwrap_or_default().into()));
        let pairs = result["pairs"].as_array().into_iter().flatten().filter_map(pair);
        Self(pairs.filter(|(name, _)| matches!(read(name), Typed::Server)).collect())
    }

    pub(super) fn help(&self) -> String {
        let usage = |(_, names, argument, help): &(_, &[&str], &str, &str)| {
            format!("{:<24} {help}\n", format!("{} {argument}", names[0]))
        };
        let others = match self.0.len() {
            0 => String::new(),
            count => format!("The server has {count} more: type / and press Tab.\n"),
        };
        format!("{}{others}\n{KEYS}\n", LOCAL.iter().map(usage).collect::<String>())
    }

    pub(super) fn complete(&self, line: &str) -> Vec<Completion> {
        if let (Typed::Local(Local::Image | Local::File, _), Some((command, path))) =
            (read(line), line.split_once(' '))
        {
            return complete_path(command, path);
        }
        let local = LOCAL.iter().map(|(_, names, _, help)| (names[0], *help));
        let commands = local.chain(self.0.iter().map(|(name, help)| (&**name, &**help)));
        let matching = commands.filter(|(name, _)| !line.is_empty() && name.starts_with(line));
        matching
            .map(|(name, help)| Completion {
                line: format!("{name} "),
                name: name.into(),
                description: help.into(),
            })
            .collect()
    }
}

fn complete_path(command: &str, typed: &str) -> Vec<Completion> {
    let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    let entries = typed_path(&format!("{folder}.")).read_dir().into_iter().flatten().flatten();
    let complete = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let is_wanted = name.starts_with(start) && (!name.starts_with('.') || start.starts_with('.'));
        let name = is_wanted.then(|| name + if entry.path().is_dir() { "/" } else { "" })?;
        Some(Completion { line: format!("{command} {folder}{name}"), name, description: String::new() })
    };
    let mut completions: Vec<_> = entries.filter_map(complete).collect();
    completions.sort_by(|one, other| one.name.cmp(&other.name));
    completions
}
