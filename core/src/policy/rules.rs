//! What the user has said about one host, beyond its access levels.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::text;

/// A host's rules and folders. Every path in it is absolute, with its links followed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rulebook {
    /// Exceptions to the host's access levels.
    pub rules: BTreeSet<Rule>,
    /// If there are any, file tools work only in these, and programs write only in these and the caches.
    pub folders: BTreeSet<PathBuf>,
    /// Further folders that programs may write in. File tools cannot reach them.
    pub caches: BTreeSet<PathBuf>,
}

/// An exception to a host's access levels. It reads as it is typed: `allow command "cargo test"`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rule {
    /// What happens.
    pub verdict: Verdict,
    /// To what.
    #[serde(flatten)]
    pub scope: Scope,
}

/// What a [`Rule`] says. An earlier one beats a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Refuse, even under Full Access.
    Deny,
    /// Ask, even under Full Access.
    Ask,
    /// Don't ask. A disabled capability stays disabled.
    Allow,
}

/// What a [`Rule`] is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Commands that start with these words.
    Command(Vec<String>),
    /// Reading this path, or anything under it.
    Read(PathBuf),
    /// Writing this path, or anything under it.
    Write(PathBuf),
    /// Looking at something that is not a file.
    See(Sight),
}

/// What a [`Scope::See`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sight {
    /// Processes, ports, jobs and their logs.
    Processes,
    /// The text on the clipboard.
    Clipboard,
    /// Screenshots.
    Screen,
}

impl Rulebook {
    /// Whether the folders let a file tool reach the real `path`.
    pub fn admits(&self, path: &Path) -> bool {
        self.folders.is_empty() || self.folders.iter().any(|folder| path.starts_with(folder))
    }

    /// The strictest rule that `applies`.
    pub(super) fn strictest(&self, applies: impl Fn(&Rule) -> bool) -> Option<&Rule> {
        self.rules.iter().find(|rule| applies(rule))
    }
}

impl Rule {
    /// The rule on one line, with nothing in it hidden. One that an approval added holds the agent's text.
    pub fn shown(&self) -> String {
        text::exact_line(&self.to_string())
    }

    /// The same beside a question that offers it, with how far it reaches.
    pub fn offered(&self) -> String {
        let reach = if matches!(self.scope, Scope::Command(_)) { ", with any further arguments" } else { "" };
        format!("{}{reach}", self.shown())
    }
}

impl Verdict {
    /// The word in files and on the command line.
    pub fn word(self) -> &'static str {
        ["deny", "ask", "allow"][self as usize]
    }
}

impl Sight {
    /// Every sight.
    pub const ALL: [Self; 3] = [Self::Processes, Self::Clipboard, Self::Screen];

    /// The word in files and on the command line.
    pub fn word(self) -> &'static str {
        ["processes", "clipboard", "screen"][self as usize]
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verdict.word(), self.scope)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(words) => {
                let words: Vec<_> = words.iter().map(|word| quoted(word)).collect();
                write!(f, "command \"{}\"", words.join(" "))
            }
            Self::Read(path) => write!(f, "read {}", quoted(&path.to_string_lossy())),
            Self::Write(path) => write!(f, "write {}", quoted(&path.to_string_lossy())),
            Self::See(sight) => write!(f, "see {}", sight.word()),
        }
    }
}

/// `word` as a shell would have to be given it.
fn quoted(word: &str) -> String {
    let is_bare = |letter: char| letter.is_alphanumeric() || "%+,-./:=@_".contains(letter);
    if !word.is_empty() && word.chars().all(is_bare) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
