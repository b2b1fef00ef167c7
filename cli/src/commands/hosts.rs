use std::cmp::Reverse;

use clap::Subcommand;
use hermes_relay_core::access::{Access, Capability, Level, Preset};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::text;
use serde_json::{Value, json};

use super::status::{NOTHING_PAIRED, access_of};
use super::{folders, routes};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::terminal::Style;

#[derive(Subcommand)]
pub(crate) enum HostsAction {
    /// List them (the default)
    #[command(after_help = "Example:\n  hermes-relay hosts list --json")]
    List,
    /// Choose the host to use when --remote is not given
    #[command(after_help = "Example:\n  hermes-relay hosts select ws://host:8767")]
    Select {
        /// Its address
        url: String,
    },
    /// Set all that a host may do
    #[command(after_help = "Example:\n  hermes-relay hosts access standard --remote ws://host:8767")]
    Access {
        /// restricted, ask-every-time, standard, or full-access (needs --yes)
        mode: String,
    },
    /// Set one capability
    #[command(after_help = "Example:\n  hermes-relay hosts capability commands ask")]
    Capability {
        /// commands, files, screen-input or usb
        name: String,
        /// disabled, ask, or allow (needs --yes)
        mode: String,
    },
    /// Confine a host's file tools and commands to some folders
    #[command(
        after_help = "Examples:\n  hermes-relay hosts folders add ~/work/shop\n  hermes-relay hosts folders"
    )]
    Folders {
        #[command(subcommand)]
        action: Option<folders::FoldersAction>,
    },
    /// Give a host a name on this machine
    #[command(after_help = "Example:\n  hermes-relay hosts rename ws://host:8767 Home server")]
    Rename {
        /// Its address
        url: String,
        /// The name, of up to 64 characters
        #[arg(required = true)]
        name: Vec<String>,
    },
    /// Try each of a host's routes
    #[command(after_help = "Example:\n  hermes-relay hosts test")]
    Test,
    /// Accept a host's new TLS key, after seeing it
    #[command(after_help = "Example:\n  hermes-relay hosts repin --remote wss://host:8767")]
    Repin,
    /// Let a host's unencrypted routes be used on this network
    #[command(after_help = "Example:\n  hermes-relay hosts trust-network")]
    TrustNetwork,
    /// Remove a host's pairing and policy from this machine (needs --yes)
    #[command(after_help = "Example:\n  hermes-relay hosts forget ws://host:8767 --yes")]
    Forget {
        /// Its address
        url: String,
    },
}

pub(super) fn run(context: &Context, action: Option<HostsAction>) -> Result {
    let app = &context.app;
    match action.unwrap_or(HostsAction::List) {
        HostsAction::List => list(context),
        HostsAction::Test => routes::test(context),
        HostsAction::Repin => routes::repin(context),
        HostsAction::TrustNetwork => routes::trust_network(context),
        HostsAction::Select { url } => {
            let host = app.select(&context.named_host(&url)?)?;
            context.done(&json!({ "ok": true, "active_url": host.as_str() }), &format!("Selected {host}"))
        }
        HostsAction::Access { mode } => set_access(context, &mode),
        HostsAction::Capability { name, mode } => set_capability(context, &name, &mode),
        HostsAction::Folders { action } => folders::run(context, action),
        HostsAction::Rename { url, name } => {
            let (url, name) = (context.named_host(&url)?, name.join(" "));
            let host = app.rename(&url, &name).map_err(|error| match error {
                hermes_relay_app::Error::Store(error @ hermes_relay_store::Error::InvalidAlias) => {
                    Failure::usage(error)
                }
                error => error.into(),
            })?;
            let name = name.trim();
            context.done(
                &json!({ "ok": true, "url": host.as_str(), "host": name }),
                &format!("{host} is now called {name}"),
            )
        }
        HostsAction::Forget { url } => {
            let url = app.paired(&context.named_host(&url)?)?.url;
            context.confirmed(&format!(
                "this removes the pairing with {url}, and only a new code brings it back"
            ))?;
            let host = app.forget(&url)?;
            let active = app.choose_host(None).ok().map(|url| url.to_string());
            let json = json!({ "ok": true, "forgotten_url": host.as_str(), "active_url": active });
            changed(
                context,
                json,
                format!("Forgot {host}. Its session on the server stays until it expires or is revoked"),
            )
        }
    }
}

fn list(context: &Context) -> Result {
    let (store, terminal) = (context.app.store(), context.terminal);
    let (mut sessions, choices, active) =
        (store.sessions()?, store.hosts()?, context.app.choose_host(None).ok());
    sessions.sort_by_key(|session| (active.as_ref() != Some(&session.url), Reverse(session.paired_at)));
    let (mut hosts, mut lines) = (Vec::new(), String::new());
    for (session, access) in sessions.iter().zip(access_of(context, &sessions)) {
        let url = &session.url;
        let (name, is_active) = (choices.alias(url).unwrap_or(url.host()), active.as_ref() == Some(url));
        hosts.push(json!({
            "url": url.as_str(),
            "host": name,
            "server_version": session.server_version,
            "endpoint_role": session.endpoint_role,
            "paired_at": session.paired_at,
            "is_active": is_active,
            "access_mode": access.stored_name(),
            "capabilities": access,
            "broker_configured": session.has_broker(),
        }));
        let (mark, name) =
            (if is_active { '●' } else { '○' }, terminal.out.paint(Style::Strong, &text::line(name)));
        lines += &format!("{mark} {name}  {}\n  {}\n", text::line(url.as_str()), summary(access));
    }
    if context.options.json {
        return terminal.print_json(&json!({ "hosts": hosts }));
    }
    terminal.print(if lines.is_empty() { NOTHING_PAIRED } else { &lines })
}

fn set_access(context: &Context, mode: &str) -> Result {
    let unknown = || {
        Failure::usage(format!(
            "`{mode}` is no access mode. Use restricted, ask-every-time, standard or full-access"
        ))
    };
    let access = Access::from(Preset::parse(mode).ok_or_else(unknown)?);
    let url = context.app.paired(&context.host()?)?.url;
    if access.level(Capability::Commands) == Level::Allow {
        confirm_allowing(context, &url, Capability::Commands)?;
    }
    let host = context.app.set_access(&url, access)?;
    let json = json!({ "ok": true, "url": host.as_str(), "access_mode": access.stored_name() });
    changed(context, json, format!("{host}: {}", summary(access)))
}

fn set_capability(context: &Context, name: &str, mode: &str) -> Result {
    let capability = Capability::parse(name).ok_or_else(|| {
        Failure::usage(format!("`{name}` is no capability. Use commands, files, screen-input or usb"))
    })?;
    let level = Level::parse(mode)
        .ok_or_else(|| Failure::usage(format!("`{mode}` is no level. Use disabled, ask or allow")))?;
    if !capability.is_available() && level != Level::Disabled {
        return Err(Failure::usage(format!(
            "no tool uses the {}, so it can only be disabled",
            capability.stored_name()
        )));
    }
    let url = context.app.paired(&context.host()?)?.url;
    if level == Level::Allow {
        confirm_allowing(context, &url, capability)?;
    }
    let (host, access) = context.app.set_capability(&url, capability, level)?;
    let json = json!({
        "ok": true,
        "url": host.as_str(),
        "access_mode": access.stored_name(),
        "capability": capability,
        "mode": level,
        "capabilities": access,
    });
    changed(context, json, format!("{host}: {}", summary(access)))
}

fn confirm_allowing(context: &Context, url: &RelayUrl, capability: Capability) -> Result {
    context.confirmed(&format!("this lets the agent at {url} {}", context.app.when_allowed(url, capability)))
}

pub(super) fn changed(context: &Context, mut json: Value, mut sentence: String) -> Result {
    let restart_required = context.app.has_foreign_daemon();
    json["restart_required"] = restart_required.into();
    if restart_required {
        sentence += "\n  The TypeScript client's daemon is running, and won't notice. Run: hermes-relay daemon restart";
    }
    context.done(&json, &sentence)
}

fn summary(access: Access) -> String {
    let available = Capability::ALL.into_iter().filter(|capability| capability.is_available());
    let levels = available.map(|capability| {
        format!("{} {}", capability.stored_name().replace('_', "-"), access.level(capability).stored_name())
    });
    format!("{} ({})", access.title(), levels.collect::<Vec<_>>().join(", "))
}
