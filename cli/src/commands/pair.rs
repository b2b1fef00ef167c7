use clap::Args;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::secret::Credential;
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Result};

#[derive(Args)]
pub(crate) struct Pair {
    /// The six-character code [env: HERMES_RELAY_CODE]
    #[arg(value_name = "CODE")]
    positional_code: Option<String>,
    /// The code, as an option
    #[arg(long, conflicts_with = "positional_code")]
    code: Option<String>,
    /// Ask now whether chats may serve tools to this host
    #[arg(long)]
    grant_tools: bool,
    /// Agree to that unasked. The host's access level still applies
    #[arg(long)]
    auto_grant_tools: bool,
}

pub(super) fn run(context: &Context, arguments: Pair) -> Result {
    let Context { app, terminal, .. } = context;
    let code = context.code(arguments.positional_code.or(arguments.code))?;
    let url = match &context.options.remote {
        Some(url) => RelayUrl::for_pairing(url).map_err(Failure::usage)?,
        None => context.host_or_ask()?,
    };
    let code = code.map_or_else(|| context.ask_for_code(&url), Ok)?;
    let session = app.pair(&url, Credential::Code(code))?;
    let (host, access) = (&session.url, app.store().access(&session.url).access);
    let version = session.server_version.as_deref().unwrap_or("unknown");
    let security = if url.is_tls() { "encrypted, with its key pinned" } else { "not encrypted" };
    context.done(
        &json!({ "ok": true, "url": host.as_str(), "server_version": session.server_version, "access_mode": access.stored_name() }),
        &format!(
            "Paired. Token stored in ~/.hermes/remote-sessions.json\n  Server  {version}\n  Relay   {host} ({security})\n  Access  {}",
            access.title()
        ),
    )?;
    if arguments.auto_grant_tools {
        app.consent(host)?;
    } else if arguments.grant_tools && terminal.is_interactive() {
        context.ask_for_consent(host)?;
    } else if arguments.grant_tools {
        terminal
            .tell(&terminal.warning("--grant-tools needs a terminal to ask on; --auto-grant-tools does not"));
    }
    Ok(())
}
