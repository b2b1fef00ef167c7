//! One module for each command.

mod audit;
mod chat;
mod daemon;
mod demo;
mod grants;
mod hosts;
mod pair;
mod status;

use std::path::PathBuf;

use clap::Subcommand;

use crate::context::Context;
use crate::failure::Result;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Pair with a relay
    #[command(after_help = "`hermes pair` on the relay's host makes a code.\n\n\
        Example:\n  hermes-relay pair ABC123 --remote ws://host:8767")]
    Pair(pair::Pair),
    /// Send the agent a prompt, and print its reply
    #[command(
        after_help = "Examples:\n  hermes-relay \"why does the build fail?\"\n  git diff | hermes-relay \"review this\""
    )]
    Chat(chat::Chat),
    /// Serve tools with no conversation open
    #[command(after_help = "Examples:\n  hermes-relay daemon start\n  hermes-relay daemon stop --emergency")]
    Daemon(daemon::DaemonArguments),
    /// Review what waits for approval
    #[command(
        after_help = "Examples:\n  hermes-relay grants\n  hermes-relay grants reject ID --reason \"not on main\""
    )]
    Grants(grants::Grants),
    /// List paired hosts, and set what each may do
    #[command(
        after_help = "Examples:\n  hermes-relay hosts access standard\n  hermes-relay hosts capability commands ask"
    )]
    Hosts {
        #[command(subcommand)]
        action: Option<hosts::HostsAction>,
    },
    /// Show what the agent has done on this machine
    #[command(
        after_help = "Examples:\n  hermes-relay audit --follow\n  hermes-relay audit screenshots off --yes"
    )]
    Audit(audit::Audit),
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

pub(crate) fn run(context: &Context, command: Command) -> Result {
    match command {
        Command::Pair(arguments) => pair::run(context, arguments),
        Command::Chat(arguments) => chat::run(context, arguments),
        Command::Daemon(arguments) => daemon::run(context, &arguments),
        Command::Grants(arguments) => grants::run(context, arguments),
        Command::Hosts { action } => hosts::run(context, action),
        Command::Audit(arguments) => audit::run(context, arguments),
        Command::Status { reveal_tokens } => status::run(context, reveal_tokens),
        Command::Demo { scratch } => demo::run(context, scratch),
    }
}
