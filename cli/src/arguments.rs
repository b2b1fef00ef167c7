//! The command line's grammar.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

/// Commands of the TypeScript client that this one lacks. Someone who types one means no prompt.
const ABSENT: [&str; 15] = [
    "banner",
    "computer-use",
    "devices",
    "doctor",
    "logo",
    "paste",
    "plugins",
    "relay",
    "sessions",
    "shell",
    "tools",
    "ui",
    "update",
    "voice",
    "workspace",
];

/// Gives a Hermes agent on a server a pair of hands on this machine.
#[derive(Parser)]
#[command(name = "hermes-relay", version, disable_version_flag = true, arg_required_else_help = true)]
#[command(override_usage = "hermes-relay [OPTIONS] <COMMAND>\n       hermes-relay [OPTIONS] <PROMPT>...")]
#[command(after_help = "Examples:
  hermes-relay demo
  hermes-relay pair ABC123 --remote ws://host:8767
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

#[derive(Args, Clone)]
#[command(next_help_heading = "Options for every command")]
pub(crate) struct Options {
    /// The relay's address [env: HERMES_RELAY_URL]
    #[arg(long, global = true, value_name = "URL")]
    pub(crate) remote: Option<String>,
    /// A session token to use in place of the stored one [env: HERMES_RELAY_TOKEN]
    #[arg(long, global = true)]
    pub(crate) token: Option<String>,
    /// Serve no tools
    #[arg(long, global = true)]
    pub(crate) no_tools: bool,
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

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Pair with a relay
    #[command(after_help = "`hermes pair` on the relay's host makes a code.\n\n\
        Example:\n  hermes-relay pair ABC123 --remote ws://host:8767")]
    Pair(Pair),
    /// Send the agent a prompt, and print its reply
    #[command(
        after_help = "Examples:\n  hermes-relay \"why does the build fail?\"\n  git diff | hermes-relay \"review this\""
    )]
    Chat(Chat),
    /// Serve tools with no conversation open
    #[command(after_help = "Examples:\n  hermes-relay daemon start\n  hermes-relay daemon stop --emergency")]
    Daemon(Daemon),
    /// Review what waits for approval
    #[command(
        after_help = "Examples:\n  hermes-relay grants\n  hermes-relay grants reject ID --reason \"not on main\""
    )]
    Grants(Grants),
    /// List paired hosts, and set what each may do
    #[command(
        after_help = "Examples:\n  hermes-relay hosts access standard\n  hermes-relay hosts capability commands ask"
    )]
    Hosts {
        #[command(subcommand)]
        action: Option<HostsAction>,
    },
    /// Show what the agent has done on this machine
    #[command(
        after_help = "Examples:\n  hermes-relay audit --follow\n  hermes-relay audit screenshots off --yes"
    )]
    Audit(Audit),
    /// Show the stored pairings
    #[command(after_help = "Example:\n  hermes-relay status --json")]
    Status {
        /// Print whole tokens
        #[arg(long)]
        reveal_tokens: bool,
    },
    /// Try it all with a scripted agent, in a scratch folder
    #[command(after_help = "With --yes, each request is approved for you.\n\nExample:\n  hermes-relay demo")]
    Demo {
        #[arg(long, hide = true)]
        scratch: Option<PathBuf>,
    },
}

#[derive(Args)]
pub(crate) struct Pair {
    /// The six-character code [env: HERMES_RELAY_CODE]
    #[arg(value_name = "CODE")]
    pub(crate) positional_code: Option<String>,
    /// The code, as an option
    #[arg(long, conflicts_with = "positional_code")]
    pub(crate) code: Option<String>,
    /// Ask now whether chats may serve tools to this host
    #[arg(long)]
    pub(crate) grant_tools: bool,
    /// Agree to that unasked. The host's access level still applies
    #[arg(long)]
    pub(crate) auto_grant_tools: bool,
}

#[derive(Args, Default)]
pub(crate) struct Chat {
    /// The prompt. Piped input is sent with it
    pub(crate) prompt: Vec<String>,
    /// Resume this conversation
    #[arg(long, alias = "session", value_name = "ID")]
    pub(crate) conversation: Option<String>,
    /// Start a new conversation (the default)
    #[arg(long, conflicts_with = "conversation")]
    pub(crate) new: bool,
    /// Pair with this code first [env: HERMES_RELAY_CODE]
    #[arg(long)]
    pub(crate) code: Option<String>,
    /// Show the agent's reasoning, and the conversation's id
    #[arg(long)]
    pub(crate) verbose: bool,
}

#[derive(Args)]
pub(crate) struct Daemon {
    /// What to do
    #[arg(value_enum, default_value_t, default_value_ifs = [("detach", "true", "start"), ("status", "true", "status")])]
    pub(crate) action: DaemonAction,
    /// With `stop`: end every call, job and grant, in chats too
    #[arg(long)]
    pub(crate) emergency: bool,
    /// With --token: let a host that has no policy use files and commands unasked
    #[arg(long)]
    pub(crate) allow_tools: bool,
    /// Log JSON lines (the default off a terminal)
    #[arg(long)]
    pub(crate) log_json: bool,
    /// Log plain lines (the default on a terminal)
    #[arg(long, conflicts_with = "log_json")]
    pub(crate) log_human: bool,
    /// The same as `start`
    #[arg(long, conflicts_with_all = ["action", "status"])]
    detach: bool,
    /// The same as `status`
    #[arg(long, conflicts_with = "action")]
    status: bool,
    /// Write to the daemon's log file, and rotate it
    #[arg(long, hide = true)]
    pub(crate) log_to_file: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum DaemonAction {
    /// Run in the foreground, as a service manager wants
    #[default]
    Run,
    /// Run in the background, and return once connected
    Start,
    /// Stop it
    Stop,
    /// Stop it, then start it
    Restart,
    /// Show how it is doing
    Status,
}

#[derive(Args)]
pub(crate) struct Grants {
    /// With `reject`: what to tell the agent
    #[arg(long, global = true)]
    pub(crate) reason: Option<String>,
    #[command(subcommand)]
    pub(crate) action: Option<GrantsAction>,
}

#[derive(Subcommand)]
pub(crate) enum GrantsAction {
    /// Show each request, and ask nothing
    List,
    /// Ask about each request in turn (the default at a terminal)
    Review,
    /// Approve a request, once
    Approve { id: String },
    /// Reject a request
    Reject { id: String },
}

#[derive(Subcommand)]
pub(crate) enum HostsAction {
    /// List them (the default)
    List,
    /// Choose the host to use when --remote is not given
    Select { url: String },
    /// Set all that a host may do
    Access {
        /// restricted, ask-every-time, standard, or full-access (needs --yes)
        mode: String,
    },
    /// Set one capability
    Capability {
        /// commands, files, screen-input or usb
        name: String,
        /// disabled, ask, or allow (needs --yes)
        mode: String,
    },
    /// Give a host a name on this machine
    Rename {
        url: String,
        #[arg(required = true)]
        name: Vec<String>,
    },
    /// Remove a host's pairing and policy from this machine (needs --yes)
    Forget { url: String },
}

#[derive(Args)]
pub(crate) struct Audit {
    /// How many entries to show
    #[arg(long, default_value_t = 50, value_name = "N")]
    pub(crate) limit: usize,
    /// Go on showing entries as they are made
    #[arg(short, long)]
    pub(crate) follow: bool,
    /// With `screenshots`: how long to keep them (1, 7 or 30)
    #[arg(long, global = true, value_name = "N")]
    pub(crate) days: Option<u64>,
    #[command(subcommand)]
    pub(crate) action: Option<AuditAction>,
}

#[derive(Subcommand)]
pub(crate) enum AuditAction {
    /// Show or set whether the agent's screenshots are kept (a change needs --yes)
    Screenshots {
        /// on or off
        keep: Option<String>,
    },
}

/// Reads the command line. For help, the version or a mistake, it prints and exits.
pub(crate) fn parse(mut words: Vec<OsString>) -> (Options, Command) {
    let mut grammar = Line::command();
    // Flags may come before the command, and a first word that is no command starts a prompt.
    match first_word(&grammar, &words) {
        Some(at) if words[at] == "help" || grammar.find_subcommand(&words[at]).is_some() => {
            words[1..=at].rotate_right(1)
        }
        Some(at) if ABSENT.iter().any(|name| words[at] == *name) => {
            let name = words[at].display();
            let message = format!(
                "this version has no `{name}` command. To send it as a prompt: hermes-relay chat {name}"
            );
            grammar.error(ErrorKind::InvalidSubcommand, message).exit();
        }
        Some(_) => words.insert(1, "chat".into()),
        None => {}
    }
    let line = Line::from_arg_matches(&grammar.get_matches_from(words)).unwrap_or_else(|error| error.exit());
    (line.options, line.command)
}

/// The position of the first word that is neither a flag nor a flag's value.
fn first_word(grammar: &clap::Command, words: &[OsString]) -> Option<usize> {
    let takes_value = |word: &str| {
        let mut flags = grammar.get_subcommands().chain([grammar]).flat_map(clap::Command::get_arguments);
        flags.any(|flag| {
            flag.get_long().is_some_and(|name| Some(name) == word.strip_prefix("--"))
                && flag.get_action().takes_values()
        })
    };
    let mut at = 1;
    loop {
        match &*words.get(at)?.to_string_lossy() {
            word if word == "--" || !word.starts_with('-') => return Some(at),
            word => at += if takes_value(word) { 2 } else { 1 },
        }
    }
}
