//! What is made from the command line's grammar: completions, man pages and the command reference.

use std::fs;
use std::path::PathBuf;

use clap::{Arg, Args, Command};
use clap_complete::Shell;

use crate::arguments;
use crate::context::Context;
use crate::failure::{Result, trying};

const PREFACE: &str = "\
# Commands

Generated from the command line's definitions. To regenerate it:

    cargo run -- man --markdown > docs/commands.md

With no arguments, `hermes-relay` is `hermes-relay shell`. A first word that is no command starts a prompt for
`chat`. Options may come before or after the command, and `--` ends them. Results go to standard output, and all
else to standard error.

| Exit status | Meaning |
| --- | --- |
| 0 | Success |
| 1 | Failure |
| 2 | A bad argument, or a missing `--yes` |
| 129, 130, 143 | Ended by SIGHUP, SIGINT or SIGTERM |

Variables that stand in for an option are named beside it, and [Files](files.md) has those that move a file.

| Variable | Effect |
| --- | --- |
| `HERMES_RELAY_AUTH_TIMEOUT_MS` | How long signing in may take: 15000 by default, and at least 5000 |
| `HERMES_RELAY_RPC_TIMEOUT_MS` | How long a request to the agent may take: 120000 by default, and at least 30000 |
| `NODE_EXTRA_CA_CERTS` | A PEM file of roots to trust besides the system's |
| `FORCE_COLOR` | `0` turns colour off, and any other value turns it on in a pipe too |
| `HERMES_DEBUG` | An error is followed by its inner structure, which holds no credential |
";

#[derive(Args)]
pub(crate) struct Man {
    /// Write a page for every command into this folder, in place of printing the main one
    folder: Option<PathBuf>,
    /// Print all the pages as one Markdown document
    #[arg(long, conflicts_with = "folder")]
    markdown: bool,
}

pub(super) fn completions(context: &Context, shell: Shell) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut arguments::grammar(), "hermes-relay", &mut script);
    context.terminal.print(&String::from_utf8_lossy(&script))
}

pub(super) fn man(context: &Context, arguments: Man) -> Result {
    let mut grammar = arguments::grammar().disable_help_subcommand(true);
    if arguments.markdown {
        grammar.build();
        return context.terminal.print(&format!("{PREFACE}{}", section(&mut grammar, 0)));
    }
    let Some(folder) = arguments.folder else {
        let mut page = Vec::new();
        clap_mangen::Man::new(grammar).render(&mut page).map_err(trying("make the man page"))?;
        return context.terminal.print(&String::from_utf8_lossy(&page));
    };
    let written = fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(grammar, &folder));
    written.map_err(trying(&format!("write man pages into {}", folder.display())))?;
    let json = serde_json::json!({ "ok": true, "folder": folder.to_string_lossy() });
    context.done(&json, &format!("Wrote the man pages into {}", folder.display()))
}

/// A command and those under it. Options for every command are listed only at the top.
fn section(command: &mut Command, depth: usize) -> String {
    let name = command.get_bin_name().unwrap_or(command.get_name()).to_owned();
    let usage = command.render_usage().to_string();
    let usage: String =
        usage.trim_start_matches("Usage:").lines().map(|line| format!("    {}\n", line.trim())).collect();
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let mut out =
        format!("\n{} `{name}`\n\n{}.\n\n{usage}", "#".repeat(depth.max(1) + 1), about.trim_end_matches('.'));
    for alias in command.get_visible_aliases() {
        out += &format!("\nAlso spelled `{alias}`.\n");
    }
    let is_listed =
        |arg: &&Arg| !arg.is_hide_set() && arg.get_id() != "help" && (depth == 0 || !arg.is_global_set());
    let rows: String = command.get_arguments().filter(is_listed).map(row).collect();
    if !rows.is_empty() {
        out += &format!("\n| Argument | Meaning |\n| --- | --- |\n{rows}");
    }
    if let Some(notes) = command.get_after_help() {
        // Two more spaces make the examples a code block.
        let notes = notes.to_string().replace(":\n  ", ":\n\n  ").replace("\n  ", "\n    ");
        out += &format!("\n{notes}\n");
    }
    let inner = command.get_subcommands_mut().filter(|inner| !inner.is_hide_set());
    inner.fold(out, |out, inner| out + &section(inner, depth + 1))
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().filter(|_| arg.get_long().is_some()).map(|short| format!("`-{short}`, "));
    let mut meaning = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if arg.get_action().takes_values() {
        let values: Vec<_> =
            arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
        meaning.extend((!values.is_empty()).then(|| format!(": {}", values.join(", "))));
        meaning
            .extend(arg.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
    }
    format!("| {}`{arg}` | {} |\n", short.unwrap_or_default(), meaning.replace('|', "\\|"))
}
