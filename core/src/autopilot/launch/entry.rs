//! The apps in a system's menu, and the desktop entries that make up Linux's.

use super::{Apps, Start, refused};
use crate::shell::program_name;
use crate::tools::ToolError;

/// An app in the user's menu.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// What the menu calls it.
    pub name: String,
    /// What it calls it in Spanish, and what kind of app it says that it is.
    pub other_names: Vec<String>,
    /// The system's name for it.
    pub id: String,
    /// How it is started.
    pub opening: Opening,
    /// Whether it is a terminal emulator, or runs in one.
    pub is_terminal: bool,
    /// Whether only the system can have put it there, and no file tool.
    pub is_protected: bool,
}

/// How a menu's entry is started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Opening {
    /// By the words of a desktop entry's `Exec`, with their field codes.
    Words(Vec<String>),
    /// By Explorer, from the Start menu's id.
    StartMenu {
        /// Where Explorer is.
        explorer: String,
    },
    /// By `open`, from a macOS bundle.
    Bundle {
        /// Where it is.
        path: String,
        /// The names of the programs in it.
        executables: Vec<String>,
    },
}

impl Entry {
    /// Reads the desktop entry called `id`, unless it is no app, is deleted, or has no command that can be read.
    pub fn parse(id: &str, text: &str) -> Option<Self> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let group = lines.skip_while(|line| *line != "[Desktop Entry]").skip(1);
        let pairs = group.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
        let pairs: Vec<_> = pairs.map(|(key, value)| (key.trim_end(), value.trim_start())).collect();
        // Where a key is repeated, desktops take the last.
        let get =
            |wanted: &str| pairs.iter().rfind(|(key, _)| *key == wanted).map(|(_, value)| unescape(value));
        let is_set = |key| get(key).is_some_and(|value| value == "true" || value == "1");
        if get("Type")? != "Application" || is_set("Hidden") {
            return None;
        }
        let is_emulator =
            get("Categories").is_some_and(|all| all.split(';').any(|it| it == "TerminalEmulator"));
        Some(Self {
            name: get("Name")?,
            other_names: ["Name[es]", "GenericName", "GenericName[es]"].into_iter().filter_map(get).collect(),
            id: id.into(),
            opening: Opening::Words(split(&get("Exec")?)?),
            is_terminal: is_emulator || is_set("Terminal"),
            is_protected: false,
        })
    }

    /// The program that a desktop entry runs, after any `env`.
    pub fn program(&self) -> Option<&str> {
        let Opening::Words(words) = &self.opening else { return None };
        Some(&words[after_variables(words)])
    }

    /// Whether the system starts it for us, so that its program and process are not known.
    pub fn is_opened_by_system(&self) -> bool {
        !matches!(self.opening, Opening::Words(_))
    }

    /// `name` is in lower case. What kind of app it is does not count.
    pub(super) fn is_called(&self, name: &str) -> bool {
        self.name.to_lowercase() == name || self.id.to_lowercase() == name
    }

    pub(super) fn start(&self, given: Vec<String>, apps: &dyn Apps) -> Result<Start, ToolError> {
        let (mut variables, owned) = (Vec::new(), |word: &str| word.to_owned());
        let (program, arguments) = match &self.opening {
            _ if self.is_terminal => return Err(refused::because(&self.name)),
            Opening::Words(words) => {
                let (before, command) = words.split_at(after_variables(words));
                let assigned = before.iter().skip(1).filter_map(|word| word.split_once('='));
                variables.extend(assigned.map(|(name, value)| (owned(name), owned(value))));
                (command[0].as_str(), fill_in(&command[1..], given))
            }
            Opening::StartMenu { explorer } if given.is_empty() => {
                (explorer.as_str(), vec![format!(r"shell:AppsFolder\{}", self.id)])
            }
            Opening::StartMenu { .. } => {
                let name = &self.name;
                return Err(ToolError(format!(
                    "invalid_args_list: {name} opens from the Start menu, which passes no arguments; leave them out"
                )));
            }
            Opening::Bundle { path, .. } => {
                // Files and addresses are opened in the app, also if it is running. An option would be `open`'s own.
                let options = given.iter().any(|word| word.starts_with('-')).then_some("--args");
                ("/usr/bin/open", ["-a", path].into_iter().chain(options).map(owned).chain(given).collect())
            }
        };
        let program = apps.program(program).ok_or_else(|| {
            ToolError(format!(
                "app_not_found: {} is in the menu, but its program {program} is missing",
                self.name
            ))
        })?;
        Ok(Start { program, arguments, variables, entry: Some(self.clone()), is_everyday: false })
    }
}

/// The entry that `name`, which is in lower case, fits best: as a whole, at the start, or at a later word.
pub(super) fn closest<'a>(menu: &'a [Entry], name: &str) -> Option<&'a Entry> {
    let distance = |entry: &Entry| {
        let own = entry.name.to_lowercase();
        let fits = [
            entry.is_called(name),
            entry.other_names.iter().any(|other| other.to_lowercase() == name),
            own.starts_with(name),
            own.match_indices(name).any(|(at, _)| !own[..at].ends_with(char::is_alphanumeric)),
        ];
        Some((fits.iter().position(|&fits| fits)?, own.len()))
    };
    menu.iter().filter_map(|entry| Some((distance(entry)?, entry))).min_by_key(|it| it.0).map(|it| it.1)
}

/// Where the program is in `words`. An `env` that does more than set variables is the program itself.
fn after_variables(words: &[String]) -> usize {
    let is_assignment = |word: &String| word.contains('=') && !word.starts_with(['-', '=']);
    let next = words.iter().skip(1).position(|word| !is_assignment(word)).map(|at| at + 1);
    next.filter(|&at| program_name(&words[0]) == "env" && !words[at].starts_with('-')).unwrap_or(0)
}

/// Puts `given` where the entry takes files or addresses, or else at the end. What is given is never read for codes.
fn fill_in(words: &[String], mut given: Vec<String>) -> Vec<String> {
    let mut filled = Vec::new();
    for word in words {
        if matches!(word.as_str(), "%f" | "%F" | "%u" | "%U") {
            filled.append(&mut given);
            continue;
        }
        let (mut plain, mut letters) = (String::new(), word.chars());
        while let Some(letter) = letters.next() {
            plain.extend((letter != '%' || letters.next() == Some('%')).then_some(letter));
        }
        filled.extend((plain == *word || !plain.is_empty()).then_some(plain));
    }
    filled.append(&mut given);
    filled
}

/// The escapes of any string value. Others are kept, for the quoting of `Exec`.
fn unescape(value: &str) -> String {
    let plain =
        |part: &str| part.replace(r"\s", " ").replace(r"\n", "\n").replace(r"\t", "\t").replace(r"\r", "\r");
    value.split(r"\\").map(plain).collect::<Vec<_>>().join(r"\")
}

/// The words of a command, unless it has none or leaves a quote open. Desktops take single quotes too.
fn split(line: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        match (letter, quote) {
            ('\0', _) => return None,
            (' ' | '\t' | '\n', None) => words.extend(word.take()),
            ('"' | '\'', None) => (quote, _) = (Some(letter), word.get_or_insert_default()),
            (_, Some(open)) if letter == open => quote = None,
            ('\\', None | Some('"')) => {
                word.get_or_insert_default().push(letters.next().filter(|&it| it != '\0')?)
            }
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
    (quote.is_none() && !words.is_empty()).then_some(words)
}
