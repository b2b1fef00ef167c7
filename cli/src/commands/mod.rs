//! One module for each command.

mod acp;
mod audit;
mod autopilot;
mod bridge;
mod chat;
mod companion;
mod computer;
mod cua;
mod daemon;
mod demo;
mod devices;
mod doctor;
mod elevation;
mod folders;
mod grants;
mod hosts;
mod manual;
mod pair;
mod paste;
mod plugins;
mod relay;
mod routes;
mod rules;
mod sessions;
mod setup;
mod shell;
mod status;
mod tools;
mod ui;
mod undo;
mod update;
mod voice;
mod workspace;

use std::path::PathBuf;

use clap::Subcommand;

use crate::context::Context;
use crate::failure::Result;

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Pair with a relay
    #[command(after_help = "`hermes pair` on the relay's host makes an invite and a code.\n\n\
        Examples:\n  hermes-relay pair 'hermes-relay://pair?payload=...'\n  hermes-relay pair ABC123 --remote ws://host:8767")]
    Pair(pair::Pair),
    /// Open the agent's own interface, in tmux on the relay's host (the default)
    #[command(
        after_help = "Ctrl+A then `.` leaves the session running, `k` kills it, and `?` shows the rest.\n\n\
        Examples:\n  hermes-relay\n  hermes-relay --new\n  hermes-relay shell --session admin --raw"
    )]
    Shell(shell::Shell),
    /// List, resume and kill the tmux sessions on the relay's host
    #[command(after_help = "Examples:\n  hermes-relay sessions\n  hermes-relay sessions resume work")]
    Sessions {
        #[command(subcommand)]
        action: Option<sessions::SessionsAction>,
    },
    /// Chat with the agent, or send it one prompt and print its reply
    #[command(
        after_help = "Examples:\n  hermes-relay \"why does the build fail?\"\n  git diff | hermes-relay \"review this\"\n  \
        hermes-relay --attach plot.png \"what is wrong here?\"\n  hermes-relay -c \"now fix it\"\n  hermes-relay chat"
    )]
    Chat(chat::Chat),
    /// Be the agent of Zed or another editor, over the Agent Client Protocol
    #[command(after_help = "An editor starts it, and speaks to it on standard input and output.\n\n\
        Examples:\n  hermes-relay acp --check\n  hermes-relay acp --remote ws://host:8767")]
    Acp(acp::Acp),
    /// List the agent's toolsets on the relay's host
    #[command(after_help = "Examples:\n  hermes-relay tools\n  hermes-relay tools --verbose")]
    Tools(tools::Toolsets),
    /// Serve tools with no conversation open
    #[command(after_help = "Examples:\n  hermes-relay daemon start\n  hermes-relay daemon stop --emergency")]
    Daemon(daemon::DaemonArguments),
    /// Talk to an agent on this machine from the Relay messenger
    #[command(
        after_help = "The messenger is a phone app, and no part of a Hermes-Relay server. Hermes can also join it\n\
        with no bridge, through the messenger's own channel plugin, relayapp-platform.\n\n\
        Examples:\n  hermes-relay bridge pair\n  hermes-relay bridge start --dir ~/project"
    )]
    Bridge {
        #[command(subcommand)]
        action: bridge::BridgeAction,
    },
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
    /// Allow, ask about or deny particular commands and paths
    #[command(after_help = "Deny beats ask, and ask beats allow.\n\n\
        Examples:\n  hermes-relay rules allow command \"cargo test\"\n  hermes-relay rules deny read ~/.ssh")]
    Rules {
        #[command(subcommand)]
        action: Option<rules::RulesAction>,
    },
    /// Revert what the file tools changed
    #[command(after_help = "Changes made by commands aren't covered.\n\n\
        Examples:\n  hermes-relay undo\n  hermes-relay undo --list\n  hermes-relay undo --since 10m")]
    Undo(undo::Undo),
    /// Let the agent see the screen, click and type, or stop it
    #[command(
        after_help = "Examples:\n  hermes-relay computer-use enable\n  hermes-relay computer-use cancel"
    )]
    ComputerUse {
        #[command(subcommand)]
        action: Option<computer::ComputerAction>,
    },
    /// Let the agent show panels over the desktop, open apps and arrange windows
    #[command(after_help = "Examples:\n  hermes-relay autopilot enable\n  hermes-relay autopilot demo")]
    Autopilot {
        #[command(subcommand)]
        action: Option<autopilot::AutopilotAction>,
    },
    /// On the Hermes host: install the plugin that tells the model about Autopilot and four more tools
    #[command(
        after_help = "The four read and write the clipboard, take a screenshot and open the editor.\n\n\
        Examples:\n  hermes-relay companion install\n  hermes-relay companion"
    )]
    Companion(companion::Companion),
    /// Show what the agent has done on this machine
    #[command(
        after_help = "Examples:\n  hermes-relay audit --follow\n  hermes-relay audit screenshots off --yes"
    )]
    Audit(audit::Audit),
    /// Open the tray, which shows what the agent does and asks for approval
    #[command(after_help = "Examples:\n  hermes-relay ui\n  hermes-relay ui status")]
    Ui {
        #[command(subcommand)]
        action: Option<ui::UiAction>,
    },
    /// Show the stored pairings
    #[command(after_help = "Example:\n  hermes-relay status --json")]
    Status {
        /// Print whole tokens
        #[arg(long)]
        reveal_tokens: bool,
    },
    /// List the devices that are paired with the relay, and end or shorten their pairings
    #[command(after_help = "Examples:\n  hermes-relay devices\n  hermes-relay devices revoke 79d2cf41")]
    Devices(devices::Devices),
    /// Ask the relay about itself
    #[command(after_help = "Examples:\n  hermes-relay relay\n  hermes-relay relay context")]
    Relay {
        #[command(subcommand)]
        action: Option<relay::RelayAction>,
    },
    /// Talk to the agent, or show the relay's speech providers
    #[command(after_help = "Example:\n  hermes-relay voice mode")]
    Voice {
        #[command(subcommand)]
        action: Option<voice::VoiceAction>,
    },
    /// Send the clipboard's image to the relay's host, for the next /paste there
    #[command(after_help = "With no image on the clipboard, it exits 2.\n\nExample:\n  hermes-relay paste")]
    Paste,
    /// Check this installation, and name the fix for what is wrong
    #[command(after_help = "Examples:\n  hermes-relay doctor\n  hermes-relay doctor --online")]
    Doctor {
        /// Also test each host's routes, trust, credential and tools, and exit 1 if a check fails
        #[arg(long)]
        online: bool,
    },
    /// Show what the relay is told about this directory
    #[command(after_help = "Example:\n  hermes-relay workspace --json")]
    Workspace,
    /// Install and run other interfaces to the agent
    #[command(after_help = "Examples:\n  hermes-relay plugins\n  hermes-relay plugins launch herm")]
    Plugins {
        #[command(subcommand)]
        action: Option<plugins::PluginsAction>,
    },
    /// Install the latest release
    #[command(after_help = "Examples:\n  hermes-relay update --check\n  hermes-relay update --yes")]
    Update(update::Update),
    /// Run an errand for an installer
    #[command(hide = true, after_help = "Example:\n  hermes-relay setup installed")]
    Setup {
        /// What is happening
        errand: setup::Errand,
    },
    /// Print a completion script
    #[command(after_help = "Examples:\n  \
        hermes-relay completions bash > ~/.local/share/bash-completion/completions/hermes-relay\n  \
        hermes-relay completions fish > ~/.config/fish/completions/hermes-relay.fish")]
    Completions {
        /// The shell that it is for
        shell: clap_complete::Shell,
    },
    /// Print or install the man pages
    #[command(
        after_help = "Examples:\n  hermes-relay man | man -l -\n  hermes-relay man ~/.local/share/man/man1"
    )]
    Man(manual::Man),
    /// Print the logo
    #[command(alias = "banner", after_help = "Example:\n  hermes-relay logo")]
    Logo,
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
        Command::Shell(arguments) => shell::run(context, arguments),
        Command::Sessions { action } => sessions::run(context, action),
        Command::Chat(arguments) => chat::run(context, arguments),
        Command::Acp(arguments) => acp::run(context, arguments),
        Command::Tools(arguments) => tools::run(context, arguments),
        Command::Daemon(arguments) => daemon::run(context, &arguments),
        Command::Bridge { action } => bridge::run(context, action),
        Command::Grants(arguments) => grants::run(context, arguments),
        Command::Hosts { action } => hosts::run(context, action),
        Command::Rules { action } => rules::run(context, action),
        Command::Undo(arguments) => undo::run(context, arguments),
        Command::ComputerUse { action } => computer::run(context, action),
        Command::Autopilot { action } => autopilot::run(context, action),
        Command::Companion(arguments) => companion::run(context, arguments),
        Command::Audit(arguments) => audit::run(context, arguments),
        Command::Status { reveal_tokens } => status::run(context, reveal_tokens),
        Command::Ui { action } => ui::run(context, action),
        Command::Devices(arguments) => devices::run(context, arguments),
        Command::Relay { action } => relay::run(context, action),
        Command::Voice { action: None | Some(voice::VoiceAction::Status) } => voice::run(context),
        Command::Voice { action: Some(voice::VoiceAction::Mode(spoken)) } => {
            chat::spoken::run(context, spoken)
        }
        Command::Paste => paste::run(context),
        Command::Doctor { online } => doctor::run(context, online),
        Command::Workspace => workspace::run(context),
        Command::Plugins { action } => plugins::run(context, action),
        Command::Update(arguments) => update::run(context, &arguments),
        Command::Setup { errand } => setup::run(context, errand),
        Command::Completions { shell } => manual::completions(context, shell),
        Command::Man(arguments) => manual::man(context, arguments),
        Command::Logo => crate::logo::print(context),
        Command::Demo { scratch } => demo::run(context, scratch),
    }
}
