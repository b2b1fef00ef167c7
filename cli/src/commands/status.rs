use hermes_relay_core::access::Access;
use hermes_relay_core::text;
use hermes_relay_store::{HostAccess, Session};

use crate::ages;
use crate::context::Context;
use crate::failure::Result;
use crate::terminal::Style;

pub(super) const NOTHING_PAIRED: &str =
    "No relay is paired. To pair: hermes-relay pair CODE --remote ws://HOST:8767\n";

pub(super) fn run(context: &Context, reveal_tokens: bool) -> Result {
    let (terminal, sessions) = (context.terminal, context.app.store().sessions()?);
    let access = access_of(context, &sessions);
    if context.options.json {
        let by_url =
            sessions.iter().map(|session| (session.url.as_str(), session.status_json(reveal_tokens)));
        return terminal.print_json(&by_url.collect());
    }
    if sessions.is_empty() {
        return terminal.print(NOTHING_PAIRED);
    }
    let blocks = sessions.iter().zip(access).map(|(session, access)| {
        let rows = rows(session, access.title(), reveal_tokens)
            .map(|(label, value)| format!("  {label:<8} {}\n", text::line(&value)));
        terminal.out.paint(Style::Strong, &text::line(session.url.as_str()))
            + "\n"
            + &rows.collect::<String>()
    });
    terminal.print(&blocks.collect::<Vec<_>>().join("\n"))
}

/// Each host's access. If a damaged file has locked one, the user is told.
pub(super) fn access_of(context: &Context, sessions: &[Session]) -> Vec<Access> {
    let terminal = context.terminal;
    let tell = |(session, found): (&Session, HostAccess)| {
        if let Some(problem) = found.problem {
            terminal.tell(&terminal.warning(&format!("{} is Restricted because {problem}", session.url)));
        }
        found.access
    };
    sessions.iter().zip(context.app.store().accesses(sessions)).map(tell).collect()
}

fn rows(session: &Session, access: &str, reveal_token: bool) -> impl Iterator<Item = (&'static str, String)> {
    let grants: Vec<_> =
        session.grants.iter().map(|(name, until)| format!("{name} {}", ages::expiry(*until))).collect();
    let pin =
        session.route(&session.url).map(|route| route.pin.map_or("none yet".into(), |pin| pin.to_string()));
    let consent = if session.tools_consented { "agreed" } else { "not agreed; a chat asks first" };
    let rows = [
        ("server", session.server_version.clone()),
        ("paired", session.paired_at.map(|at| format!("{} ago", ages::since(at)))),
        ("token", Some(if reveal_token { session.token.expose().into() } else { session.token.masked() })),
        ("expires", Some(ages::expiry(session.expires_at))),
        ("route", session.endpoint_role.clone()),
        ("grants", Some(grants.join(", ")).filter(|grants| !grants.is_empty())),
        ("pin", session.url.is_tls().then(|| pin.unwrap_or("damaged; pair again".into()))),
        ("access", Some(access.into())),
        ("tools", Some(consent.into())),
    ];
    rows.into_iter().filter_map(|(label, value)| Some((label, value?)))
}
