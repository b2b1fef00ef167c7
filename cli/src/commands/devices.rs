use std::time::Duration;

use clap::{Args, Subcommand};
use hermes_relay_app::{Error, Pairing};
use hermes_relay_core::text;
use serde_json::Value;

use crate::ages;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::table::{joined, plain, rows};
use crate::terminal::Style;

#[derive(Args)]
pub(crate) struct Devices {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print this device's whole token. The relay tells only the start of the others'
    #[arg(long, global = true)]
    reveal_tokens: bool,
}

#[derive(Subcommand)]
enum Action {
    /// List them (the default)
    #[command(after_help = "Example:\n  hermes-relay devices list --json")]
    List,
    /// End a device's pairing
    #[command(after_help = "Example:\n  hermes-relay devices revoke 79d2cf41")]
    Revoke {
        /// The start of its token, as `devices` shows it
        #[arg(value_parser = prefix)]
        prefix: String,
    },
    /// Set when a pairing expires. The relay lets a device only shorten its own
    #[command(after_help = "Shortening this device's pairing asks first, or needs --yes.\n\n\
        Example:\n  hermes-relay devices extend 79d2cf41 --ttl 7d")]
    Extend {
        /// The start of its token, as `devices` shows it
        #[arg(value_parser = prefix)]
        prefix: String,
        /// How long from now: seconds, or a number with s, m, h, d or w. 0 is for ever
        #[arg(long, default_value = "1d", value_parser = ages::parse)]
        ttl: Duration,
    },
}

pub(super) fn run(context: &Context, arguments: Devices) -> Result {
    let pairing = context.pairing()?;
    let devices = context.app.devices(&pairing, arguments.reveal_tokens)?;
    match arguments.action.unwrap_or(Action::List) {
        Action::List => list(context, devices),
        Action::Revoke { prefix } => {
            let name = name(find(&devices, &prefix)?);
            let reply = context.app.revoke_device(&pairing, &prefix)?;
            let own = if reply["revoked_self"] == true {
                ". That is this device: pair it again to go on"
            } else {
                ""
            };
            context.done(&reply, &format!("Revoked {name}{own}"))
        }
        Action::Extend { prefix, ttl } => extend(context, &pairing, find(&devices, &prefix)?, &prefix, ttl),
    }
}

fn list(context: &Context, devices: Vec<Value>) -> Result {
    let terminal = context.terminal;
    if context.options.json {
        return terminal.print_json(&devices.into());
    }
    let blocks = devices.iter().map(|device| {
        let grants = device["grants"].as_object().into_iter().flatten();
        let facts = rows([
            ("token", plain(&device["token"])),
            (
                "kind",
                joined(["client_surface", "device_model", "device_platform"].map(|key| plain(&device[key]))),
            ),
            ("last seen", device["last_seen"].as_f64().map(|at| format!("{} ago", ages::since(at as u64)))),
            ("expires", Some(ages::expiry(device["expires_at"].as_f64()))),
            ("paired over", plain(&device["transport_hint"])),
            (
                "grants",
                joined(grants.map(|(name, until)| Some(format!("{name} {}", ages::expiry(until.as_f64()))))),
            ),
        ]);
        let (mark, note) = if is_own(device) { ('●', " (this device)") } else { ('○', "") };
        format!("{mark} {}{note}\n{facts}", terminal.out.paint(Style::Strong, &text::line(&name(device))))
    });
    terminal.print(&blocks.collect::<Vec<_>>().join("\n"))
}

fn extend(context: &Context, pairing: &Pairing, device: &Value, prefix: &str, ttl: Duration) -> Result {
    let (before, after) = (device["expires_at"].as_f64(), ages::now() + ttl.as_secs_f64());
    let shortens_own = is_own(device) && !ttl.is_zero() && before.is_none_or(|before| after < before);
    if shortens_own {
        let change = format!(
            "this shortens this device's pairing, from expiring {} to {}, and only pairing again undoes that",
            ages::expiry(before),
            // The moments that pass must not turn `1d` into `23h`.
            ages::expiry(Some(after + 1.0)),
        );
        if context.options.yes || !context.terminal.is_interactive() {
            context.confirmed(&change)?;
        } else {
            context.terminal.tell(&context.terminal.warning(&change));
            if !context.agrees()? {
                return Ok(());
            }
        }
    }
    let reply = context.app.set_device_expiry(pairing, prefix, ttl).map_err(|error| match error {
        Error::Refused { status: 403, .. } => Failure::new(format!(
            "{error}\nA device may only shorten its own pairing. For a longer one, run `hermes pair --ttl 90d` on \
             the relay's host, and pair that device again."
        )),
        error => error.into(),
    })?;
    if shortens_own {
        context.app.forgo_renewal(pairing)?;
    }
    context.done(
        &reply,
        &format!(
            "{} expires {}",
            name(device),
            ages::expiry(reply["expires_at"].as_f64().map(|at| at + 1.0))
        ),
    )
}

/// The relay's own refusal of an ambiguous prefix does not say which devices it fits.
fn find<'a>(devices: &'a [Value], prefix: &str) -> Result<&'a Value> {
    let fits = |known: &str| known.starts_with(prefix) || prefix.starts_with(known);
    match devices
        .iter()
        .filter(|device| device["token_prefix"].as_str().is_some_and(fits))
        .collect::<Vec<_>>()[..]
    {
        [device] => Ok(device),
        [] => Err(Failure::new("no device's token starts with that\nTo list them: hermes-relay devices")),
        ref several => {
            let names: String =
                several.iter().map(|device| format!("\n{}", text::line(&name(device)))).collect();
            Err(Failure::new(format!("{prefix} fits several devices. Give all 8 characters:{names}")))
        }
    }
}

fn name(device: &Value) -> String {
    ["token_prefix", "device_name"].iter().filter_map(|key| plain(&device[key])).collect::<Vec<_>>().join(" ")
}

fn is_own(device: &Value) -> bool {
    device["is_current"] == true
}

/// It goes into a URL's path, and an empty one would fit every device.
fn prefix(text: &str) -> std::result::Result<String, &'static str> {
    let is_valid =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    is_valid.then(|| text.into()).ok_or("give the start of a token, such as 79d2cf41")
}
