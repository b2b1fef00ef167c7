use clap::Subcommand;
use hermes_relay_app::Report;
use hermes_relay_core::text;
use serde_json::Value;

use crate::ages;
use crate::context::Context;
use crate::failure::Result;
use crate::table::{joined, plain, rows};
use crate::terminal::Style;

/// The longest preview of a queued message, in characters.
const PREVIEW: usize = 100;

#[derive(Subcommand)]
pub(crate) enum RelayAction {
    /// Show its version, health and load (the default)
    #[command(after_help = "Example:\n  hermes-relay relay info --json")]
    Info,
    /// Show its security switches. Works only on the relay's host
    #[command(after_help = "Example:\n  hermes-relay relay security --remote ws://127.0.0.1:8767")]
    Security,
    /// Show what it adds to the agent's prompt
    #[command(after_help = "Example:\n  hermes-relay relay context")]
    Context,
    /// Show the messages that wait for the phone. Works only on the relay's host
    #[command(after_help = "Examples:\n  hermes-relay relay queue\n  hermes-relay relay queue --cancel ID")]
    Queue {
        /// Cancel them all
        #[arg(long)]
        clear: bool,
        /// Cancel this one
        #[arg(long, value_name = "ID", conflicts_with = "clear", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        cancel: Option<String>,
    },
}

pub(super) fn run(context: &Context, action: Option<RelayAction>) -> Result {
    let pairing = context.pairing()?;
    let (report, describe): (_, fn(&Context, &Value) -> String) = match action.unwrap_or(RelayAction::Info) {
        RelayAction::Info => (Report::Info, info),
        RelayAction::Security => (Report::Security, security),
        RelayAction::Context => (Report::Context, injected),
        RelayAction::Queue { clear: false, cancel: None } => (Report::Queue, queue),
        RelayAction::Queue { cancel, .. } => {
            let reply = context.app.cancel_queued(&pairing, cancel.as_deref())?;
            return context.done(
                &reply,
                &format!("Messages cancelled: {}", reply["cancelled"].as_u64().unwrap_or_default()),
            );
        }
    };
    let body = context.app.report(&pairing, report)?;
    if context.options.json {
        return context.terminal.print_json(&body);
    }
    let heading = context.terminal.out.paint(Style::Strong, &text::line(pairing.host.as_str()));
    context.terminal.print(&format!("{heading}\n{}", describe(context, &body)))
}

fn info(_: &Context, body: &Value) -> String {
    rows([
        ("version", plain(&body["version"])),
        ("health", plain(&body["health"])),
        ("up for", body["uptime_seconds"].as_f64().map(ages::span)),
        ("sessions", plain(&body["session_count"])),
        ("devices", plain(&body["paired_device_count"])),
        ("pending commands", plain(&body["pending_commands"])),
        ("media entries", plain(&body["media_entry_count"])),
        ("capabilities", plain(&body["capabilities"])),
        ("profiles", joined(items(&body["profiles"]).map(|profile| plain(&profile["name"])))),
    ])
}

fn security(_: &Context, body: &Value) -> String {
    rows([
        ("takes the API key over plain HTTP", plain(&body["allow_insecure_api_bearer"])),
        ("trusts proxy headers", plain(&body["trust_proxy_headers"])),
        ("scope", plain(&body["scope"])),
    ])
}

fn injected(context: &Context, body: &Value) -> String {
    let blocks = items(&body["blocks"]).map(|block| {
        let [name, content] = ["name", "text"].map(|key| block[key].as_str().unwrap_or_default());
        let lines: String = text::prose(content).lines().map(|line| format!("  {line}\n")).collect();
        format!("\n{}\n{lines}", context.terminal.out.paint(Style::Accent, &text::line(name)))
    });
    rows([("enabled", plain(&body["enabled"]))]) + &blocks.collect::<String>()
}

fn queue(_: &Context, body: &Value) -> String {
    let messages = items(&body["messages"]).map(|message| {
        let [id, content] = ["message_id", "text"].map(|key| plain(&message[key]).unwrap_or_default());
        format!("  {}  {}\n", text::line(&id), text::line(&text::shorten(&content, PREVIEW)))
    });
    rows([("queued", plain(&body["queued"]))]) + &messages.collect::<String>()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
