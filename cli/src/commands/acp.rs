//! The paired Hermes as an editor's agent. Standard input and output belong to the protocol.

use std::cell::OnceCell;
use std::io::{self, IsTerminal};
use std::sync::{Arc, OnceLock};

use clap::Args;
use hermes_relay_app::{Check, EditorAgent, EditorOptions, Pairing, Tools, Verdict};
use hermes_relay_core::host::RelayUrl;
use serde_json::json;

use super::{chat, doctor};
use crate::arguments::Options;
use crate::context::{Context, on_signal, working_directory};
use crate::failure::{Failure, Result};
use crate::terminal::Terminal;

#[derive(Args)]
pub(crate) struct Acp {
    /// Test the pairing, the connection and the tools, and exit 1 if an editor could not work
    #[arg(long)]
    check: bool,
    /// Use this profile of the server's
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
}

pub(super) fn run(context: &Context, Acp { check, profile }: Acp) -> Result {
    let options = Options { non_interactive: true, ..context.options.clone() };
    let context = &Context { app: context.app.clone(), terminal: Terminal::new(&options), options };
    if check {
        return report(context);
    }
    let terminal = context.terminal;
    if io::stdin().is_terminal() {
        terminal.tell("This command is for an editor to start. To test it: hermes-relay acp --check\n");
    }
    let (agent, signal, host) = (EditorAgent::default(), Arc::new(OnceLock::new()), OnceCell::new());
    let (stop, seen) = (agent.stopper(), Arc::clone(&signal));
    on_signal(move |signal| {
        seen.get_or_init(|| signal);
        stop();
    })?;
    let options = EditorOptions {
        profile,
        directory: working_directory()?,
        sign_in: &|| sign_in(context, &host).map_err(|failure| failure.in_full()),
        trouble: &|error| terminal.tell(&terminal.warning(&error.to_string())),
    };
    agent.run(&context.app, options, io::stdin(), io::stdout())?;
    signal.get().map_or(Ok(()), |signal| Err(Failure::status(signal.exit_code())))
}

/// Sessions belong to one host, so the first that is paired stays, whichever the user selects later.
fn sign_in(context: &Context, host: &OnceCell<RelayUrl>) -> Result<(Pairing, Tools)> {
    let url = host.get().cloned().map_or_else(|| context.host(), Ok)?;
    let pairing = context.cleared(context.app.pairing(&url, context.token())?)?;
    host.get_or_init(|| url);
    let tools = chat::tools(context, &pairing.host)?;
    Ok((pairing, tools))
}

fn report(context: &Context) -> Result {
    let (pairing, tools) = sign_in(context, &OnceCell::new())?;
    let mut checks = context.app.examine(&pairing);
    if tools == Tools::JoinOnly {
        checks.push(Check::warning(
            "project",
            "the agent reaches it only while the daemon runs, as this host has no consent to use tools",
            format!("To give it: hermes-relay hosts access ask-every-time --remote {}", pairing.host),
        ));
    }
    let has_failed = |checks: &[Check]| checks.iter().any(|check| check.verdict == Verdict::Failed);
    if !has_failed(&checks) {
        checks.push(match context.app.conversations(&pairing, 1) {
            Ok(_) => Check::good("agent", "its gateway answers"),
            Err(error) => Check::error("agent", &error),
        });
    }
    let is_ready = !has_failed(&checks);
    if context.options.json {
        context
            .terminal
            .print_json(&json!({ "ready": is_ready, "host": pairing.host.as_str(), "checks": checks }))?;
    } else {
        let verdict = if is_ready { "\nReady for an editor.\n" } else { "" };
        context.terminal.print(&format!("{}{verdict}", doctor::describe(context.terminal.out, &checks)))?;
    }
    if is_ready { Ok(()) } else { Err(Failure::status(1)) }
}
