use std::time::Duration;

use clap::Args;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::invite::Invite;
use hermes_relay_core::routes::Route;
use hermes_relay_core::secret::Credential;
use hermes_relay_store::Session;
use serde_json::json;

use crate::ages;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::invitation::{describe, or_stdin};

/// Text longer than this is no mistyped code.
const LONGEST_CODE: usize = 20;
/// A lifetime within this many seconds of the host's is the same one.
const CLOCK_SKEW: f64 = 60.0;

#[derive(Args)]
pub(crate) struct Pair {
    /// An invite, - to read one from standard input, or a six-character code [env: HERMES_RELAY_CODE]
    #[arg(value_name = "INVITE|CODE")]
    positional_code: Option<String>,
    /// The code, as an option
    #[arg(long, conflicts_with = "positional_code")]
    code: Option<String>,
    /// Keep the invite's order of routes, and do not put encrypted ones first
    #[arg(long)]
    prefer_direct: bool,
    /// End the pairing after this long at the most, and never renew it: seconds, or a number with s, m, h, d or w
    #[arg(long, value_parser = lifetime)]
    ttl: Option<Duration>,
    /// Ask now whether chats may serve tools to this host
    #[arg(long)]
    grant_tools: bool,
    /// Agree to that unasked. The host's access level still applies
    #[arg(long)]
    auto_grant_tools: bool,
}

pub(super) fn run(context: &Context, arguments: Pair) -> Result {
    let Context { app, terminal, .. } = context;
    let (session, route) =
        match (arguments.positional_code.or(arguments.code), context.options.pair_qr.is_some()) {
            (Some(_), true) => return Err(Failure::usage("give an invite or a code, and not both")),
            (Some(text), _) if text == "-" || text.len() > LONGEST_CODE => {
                let invite = Invite::parse(&or_stdin(text, *terminal)?).map_err(Failure::new)?;
                context.accept(invite, !arguments.prefer_direct)?
            }
            (None, _) if let Some(invite) = context.invite()? => {
                context.accept(invite, !arguments.prefer_direct)?
            }
            (code, _) => with_code(context, code)?,
        };
    let expiry = arguments.ttl.map(|ttl| limit(context, &session, ttl)).transpose()?;
    let expiry = expiry.map(|when| format!("\n  Expires {when}")).unwrap_or_default();
    let (host, access) = (&session.url, app.store().access(&session.url).access);
    let version = session.server_version.as_deref().unwrap_or("unknown");
    let security = if route.url.is_tls() { "encrypted, with its key pinned" } else { route.security() };
    context.done(
        &json!({ "ok": true, "url": host.as_str(), "route": route.role, "server_version": session.server_version, "access_mode": access.stored_name() }),
        &format!(
            "Paired. Token stored in ~/.hermes/remote-sessions.json\n  Server  {version}\n  Relay   {host} ({security})\n  Route   {}\n  Access  {}{expiry}",
            describe(&route),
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

fn with_code(context: &Context, code: Option<String>) -> Result<(Session, Route)> {
    // Scripts know one status for a pairing that fails, also when the code or the address is mistyped.
    let code = context.code(code).map_err(Failure::general)?;
    let url = match &context.options.remote {
        Some(url) => RelayUrl::for_pairing(url).map_err(Failure::new)?,
        None => context.host_or_ask()?,
    };
    let code = code.map_or_else(|| context.ask_for_code(&url), Ok)?;
    let session = context.app.pair(&url, Credential::Code(code))?;
    let route = session.route(&url).unwrap_or_else(|_| url.into());
    Ok((session, route))
}

/// The relay ignores a lifetime that comes with the code, so the new session is shortened. Says when it ends.
fn limit(context: &Context, session: &Session, ttl: Duration) -> Result<String> {
    let Context { app, terminal, .. } = context;
    let (pairing, granted) = (app.pairing(&session.url, None)?, ages::expiry(session.expires_at));
    let prefix: String = session.token.expose().chars().take(8).collect();
    let spare = session.expires_at.unwrap_or(f64::INFINITY) - ages::now() - ttl.as_secs_f64();
    let shortened = (spare > CLOCK_SKEW).then(|| app.set_device_expiry(&pairing, &prefix, ttl)).transpose();
    app.forgo_renewal(&pairing)?;
    match shortened {
        Ok(Some(_)) => Ok(format!("in {}", ages::span(ttl.as_secs_f64()))),
        Ok(None) => {
            if spare < -CLOCK_SKEW {
                let warning = "the host allows less than --ttl. For more, run `hermes pair --ttl` there";
                terminal.tell(&terminal.warning(warning));
            }
            Ok(granted)
        }
        Err(error) => Err(Failure::new(format!(
            "paired, but --ttl did not take effect, and the pairing expires {granted}: {error}\n\
             To shorten it later: hermes-relay devices extend {prefix} --ttl {}",
            ttl.as_secs()
        ))),
    }
}

fn lifetime(text: &str) -> std::result::Result<Duration, &'static str> {
    Some(ages::parse(text)?)
        .filter(|ttl| !ttl.is_zero())
        .ok_or("only the host can make a pairing last for ever; leave --ttl out")
}
