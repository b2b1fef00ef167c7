//! Reading a command line: which programs it starts, and which files it redirects to.
//!
//! Only syntax that is positively understood counts. Anything else leaves a [`Doubt`], and what could still
//! be made out is kept, so that a deny rule can see it.

mod grammar;
mod line;
mod programs;
mod tokens;

use std::path::Path;

pub(crate) use programs::program_name;
pub use programs::{names_a_program, starts_programs};

use crate::device::{SYSTEM, System};
use crate::plan::{Command, Shell};

/// What a command line would do, as far as its text says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// Each command's words. One that a wrapper such as `env` starts is here beside the wrapper's own.
    pub commands: Vec<Vec<Word>>,
    /// The files that the shell itself opens.
    pub redirections: Vec<Redirection>,
    /// The gravest thing that is not certain.
    pub doubt: Option<Doubt>,
}

/// A word of a command, with its quotes removed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Word {
    /// Exactly this.
    Known(String),
    /// A pattern or a substitution, which can become any number of words.
    Unknown,
}

/// A file that the shell opens for a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirection {
    /// Whether it is written, and not read.
    pub writes: bool,
    /// Its path, absolute or from the call's directory. `None` if the text does not say.
    pub path: Option<String>,
}

/// What a [`Reading`] cannot vouch for, with the words that name its cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Every command is listed, but what it does depends on more than its words.
    Varies(&'static str),
    /// There may be commands or redirections that are not listed.
    Hides(&'static str),
}

impl Reading {
    /// Reads a line of bash, in which `~` stands for `home`.
    pub fn of_bash(script: &str, home: &Path) -> Self {
        let mut reader = Reader::new(home);
        reader.script(script);
        reader.finish()
    }

    pub(crate) fn of_command(command: &Command, home: &Path) -> Self {
        let mut reader = Reader::new(home);
        match command.shell {
            Shell::System if SYSTEM != System::Windows => reader.script(&command.script),
            Shell::System | Shell::PowerShell => reader.plain_words(&command.script),
        }
        command.env.iter().for_each(|(name, _)| reader.assign(name));
        if command.stdin.is_some() {
            reader.varies("input of its own");
        }
        reader.finish()
    }

    /// Reads a program that is started with no shell.
    pub(crate) fn of_program(program: &str, arguments: &[String], home: &Path) -> Self {
        let words = [program].into_iter().chain(arguments.iter().map(String::as_str));
        let mut reader = Reader::new(home);
        reader.command(words.map(|word| Word::Known(word.into())).collect());
        reader.finish()
    }
}

/// The words of `text`, if it is one command with nothing to substitute or redirect.
pub fn literal_words(text: &str, home: &Path) -> Option<Vec<String>> {
    let mut reader = Reader::new(home);
    let words = reader.tokens(text).into_iter().enumerate().map(|(at, token)| match token {
        tokens::Token::Word(spelling) if at > 0 || spelling.assigns.is_none() => {
            spelling.word().known().map(Into::into)
        }
        _ => None,
    });
    let words: Vec<String> = words.collect::<Option<_>>()?;
    (names_a_program(words.first()?) && reader.reading.doubt.is_none()).then_some(words)
}

impl Word {
    /// The word, if it is known.
    pub fn known(&self) -> Option<&str> {
        match self {
            Self::Known(word) => Some(word),
            Self::Unknown => None,
        }
    }
}

impl Doubt {
    /// What the line has, such as `a substitution`.
    pub fn cause(self) -> &'static str {
        let (Self::Varies(cause) | Self::Hides(cause)) = self;
        cause
    }
}

/// How deep substitutions, wrappers and shells may nest.
const DEPTH: usize = 8;
/// How many commands a line may have.
const COMMANDS: usize = 256;
const UNKNOWN_SYNTAX: &str = "syntax that rules do not cover";

struct Reader<'a> {
    home: &'a Path,
    reading: Reading,
    budget: grammar::Budget,
    depth: usize,
    /// Whether some command changes directory, after which a relative path could be anywhere.
    moves: bool,
    /// Whether a program has started, which could put a link where a redirection leads.
    has_run: bool,
    /// Whether commands repeat or run side by side, so that a later one can act first.
    out_of_order: bool,
}

impl<'a> Reader<'a> {
    fn new(home: &'a Path) -> Self {
        let (reading, budget) = Default::default();
        Self { home, reading, budget, depth: 0, moves: false, has_run: false, out_of_order: false }
    }

    /// `cmd` and PowerShell are understood only as far as one command of bare words.
    fn plain_words(&mut self, script: &str) {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || br" -./:\_".contains(&byte);
        if script.len() > crate::limits::JUDGED_COMMAND || !script.trim().bytes().all(is_plain) {
            return self.hides("more than one plain command");
        }
        self.command(script.split_whitespace().map(|word| Word::Known(word.into())).collect());
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth == DEPTH || self.reading.commands.len() >= COMMANDS {
            return self.hides("too many commands, or too deep a nesting");
        }
        self.depth += 1;
        read(self);
        self.depth -= 1;
    }

    fn varies(&mut self, cause: &'static str) {
        self.reading.doubt.get_or_insert(Doubt::Varies(cause));
    }

    fn hides(&mut self, cause: &'static str) {
        if !matches!(self.reading.doubt, Some(Doubt::Hides(_))) {
            self.reading.doubt = Some(Doubt::Hides(cause));
        }
    }

    fn finish(mut self) -> Reading {
        if self.out_of_order && self.has_run && !self.reading.redirections.is_empty() {
            self.varies(line::MOVABLE_TARGET);
        }
        for Redirection { path, .. } in &mut self.reading.redirections {
            path.take_if(|path| self.moves && !path.starts_with('/'));
        }
        self.reading
    }
}
