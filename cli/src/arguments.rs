//! The command line's grammar.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{ArgAction, Args, CommandFactory, FromArgMatches, Parser};

use crate::commands::Command;
use crate::logo;
use crate::terminal::Terminal;

const NAME: &str = "hermes-relay";
/// With one of these and no command, it is a chat that is wanted and not the shell.
const CHAT_ONLY: [&str; 4] = ["-c", "--continue", "--attach", "--relay-chat"];

/// Gives a Hermes agent on a server a pair of hands on this machine.
#[derive(Parser)]
#[command(name = NAME, version, disable_version_flag = true)]
#[command(override_usage = "hermes-relay [OPTIONS] [COMMAND]\n       hermes-relay [OPTIONS] <PROMPT>...")]
#[command(after_help = "Examples:
  hermes-relay demo
  hermes-relay pair ABC123 --remote ws://host:8767
  hermes-relay
  hermes-relay \"find the failing test in this project and fix it\"
  hermes-relay daemon start")]
struct Line {
    /// Print the version
    #[arg(short = 'v', long, action = ArgAction::Version)]
    version: (),
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Options for every command")]
pub(crate) struct Options {
    /// The relay's address [env: HERMES_RELAY_URL]
    #[arg(long, global = true, value_name = "URL")]
    pub(crate) remote: Option<String>,
    /// A session token to use in place of the stored one [env: HERMES_RELAY_TOKEN]
    #[arg(long, global = true)]
    pub(crate) token: Option<String>,
    /// Pair with this invite first; - reads it from standard input [env: HERMES_RELAY_PAIR_QR]
    #[arg(long, global = true, value_name = "INVITE")]
    pub(crate) pair_qr: Option<String>,
    /// Serve no tools
    #[arg(long, global = true)]
    pub(crate) no_tools: bool,
    /// Offer the computer tools in this process [env: HERMES_RELAY_COMPUTER_USE]
    #[arg(long, global = true, alias = "allow-computer-use")]
    pub(crate) experimental_computer_use: bool,
    /// Do not offer them, whatever else says to
    #[arg(long, global = true)]
    pub(crate) no_computer_use: bool,
    /// Print JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Confirm a change that needs it
    #[arg(long, global = true)]
    pub(crate) yes: bool,
    /// Print no status lines
    #[arg(short, long, global = true)]
    pub(crate) quiet: bool,
    /// Never prompt
    #[arg(long, global = true)]
    pub(crate) non_interactive: bool,
    /// Print no colour [env: NO_COLOR]
    #[arg(long, global = true)]
    pub(crate) no_color: bool,
}

impl Options {
    /// The given flags about tools, for a process that serves them in place of this one.
    pub(crate) fn tool_flags(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            (self.no_tools, "--no-tools"),
            (self.experimental_computer_use, "--experimental-computer-use"),
            (self.no_computer_use, "--no-computer-use"),
        ];
        flags.into_iter().filter_map(|(given, flag)| given.then_some(flag))
    }
}

pub(crate) fn grammar() -> clap::Command {
    Line::command()
}

/// Reads the command line. For help, the version or a mistake, it prints and exits.
pub(crate) fn parse(mut words: Vec<OsString>) -> (Options, Command) {
    let mut grammar = grammar();
    if words.iter().any(|word| word == "help" || word == "--help" || word == "-h") {
        let no_color = words.iter().any(|word| word == "--no-color");
        let heading = logo::heading(Terminal::new(&Options { no_color, ..Options::default() }).out);
        if !heading.is_empty() {
            grammar = grammar.about(heading.trim_end().to_owned());
        }
    }
    if asks_for_version(&grammar, &words) {
        words.splice(1.., ["--version".into()]);
    }
    // Flags may come before the command, and a first word that is no command starts a prompt.
    match first_word(&grammar, &words) {
        Some(at) if words[at] == "help" => words[1..=at].rotate_right(1),
        Some(at) if grammar.find_subcommand(&words[at]).is_some() => {
            commands_first(&grammar, &grammar, &mut words);
        }
        Some(at) => {
            if let Some(meant) = misspelt_command(&grammar, &words, at) {
                let typed = words[at].display();
                let message = format!(
                    "there is no `{typed}` command. Did you mean `{meant}`? To send it as a prompt: hermes-relay chat {typed}"
                );
                grammar.error(ErrorKind::InvalidSubcommand, message).exit();
            }
            words.insert(1, "chat".into());
        }
        None if words.iter().any(|word| ["-h", "--help", "--version"].iter().any(|flag| word == flag)) => {}
        None if words.iter().any(|word| CHAT_ONLY.iter().any(|flag| word == flag)) => {
            words.insert(1, "chat".into());
        }
        None => words.insert(words.len().min(1), "shell".into()),
    }
    let matches = narrowed(grammar, words.get(1)).get_matches_from(words);
    let line = Line::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    (line.options, line.command)
}

/// Only what `first` needs of the grammar. clap would copy the common options into every command.
fn narrowed(grammar: clap::Command, first: Option<&OsString>) -> clap::Command {
    let bare = clap::Command::new(NAME);
    match first.map(|word| (word, grammar.find_subcommand(word))) {
        Some((_, Some(command))) => Options::augment_args(bare).subcommand(command.clone()),
        Some((word, _)) if word == "--version" => bare.version(env!("CARGO_PKG_VERSION")),
        _ => grammar,
    }
}

/// clap would know the flag only before the command.
fn asks_for_version(grammar: &clap::Command, words: &[OsString]) -> bool {
    let before_prompt = words.split(|word| word == "--").next().unwrap_or_default();
    before_prompt.array_windows().any(|[before, word]| {
        (word == "-v" || word == "--version") && !takes_value(grammar, &before.to_string_lossy())
    })
}

/// Moves the names of the command and its subcommands ahead of all flags, since clap knows a flag only after them.
fn commands_first(grammar: &clap::Command, parent: &clap::Command, words: &mut [OsString]) {
    if let Some(at) = first_word(grammar, words)
        && let Some(command) = parent.find_subcommand(&words[at])
    {
        words[1..=at].rotate_right(1);
        commands_first(grammar, &built(command), &mut words[1..]);
    }
}

/// The command that the word `at` is one slip away from (two, if it is long), unless more words follow it.
fn misspelt_command(grammar: &clap::Command, words: &[OsString], at: usize) -> Option<String> {
    let is_prompt = first_word(grammar, &words[at..]).is_some() || words.iter().any(|word| word == "-c");
    let typed = words[at].to_str().filter(|word| !is_prompt && word.len() > 3)?;
    let names = grammar.get_subcommands().map(clap::Command::get_name).chain(["help"]);
    let (slips, nearest) = names.map(|name| (strsim::osa_distance(typed, name), name)).min()?;
    (slips <= if nearest.len() > 7 { 2 } else { 1 }).then(|| nearest.into())
}

/// The position of the first word that is neither a flag nor a flag's value.
fn first_word(grammar: &clap::Command, words: &[OsString]) -> Option<usize> {
    let mut at = 1;
    loop {
        match &*words.get(at)?.to_string_lossy() {
            word if word == "--" || !word.starts_with('-') => return Some(at),
            word => at += if takes_value(grammar, word) { 2 } else { 1 },
        }
    }
}

/// Whether `word` is a flag with a value, for any command.
fn takes_value(grammar: &clap::Command, word: &str) -> bool {
    fn find(command: &clap::Command, name: &str) -> Option<bool> {
        let own = command.get_arguments().find(|flag| flag.get_long() == Some(name));
        let inner = command.get_subcommands().filter_map(|inner| find(inner, name));
        own.map(|flag| flag.get_action().takes_values()).into_iter().chain(inner).max()
    }
    word.strip_prefix("--").and_then(|name| find(grammar, name).or_else(|| find(&built(grammar), name)))
        == Some(true)
}

/// A command's flags and subcommands are made only when needed, since making all takes longer than most commands do.
fn built(command: &clap::Command) -> clap::Command {
    let mut command = command.clone();
    command.build();
    command
}
