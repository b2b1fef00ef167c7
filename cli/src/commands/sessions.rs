use clap::Subcommand;
use hermes_relay_core::terminal::{ListedSession, SessionName};
use hermes_relay_core::text;
use hermes_relay_store::ActiveShell;
use serde_json::{Value, json};

use super::shell::{self, Shell, Start};
use crate::ages;
use crate::context::Context;
use crate::failure::Result;
use crate::terminal::Style;

#[derive(Subcommand)]
pub(crate) enum SessionsAction {
    /// List them (the default)
    #[command(after_help = "Example:\n  hermes-relay sessions list --json")]
    List,
    /// Attach to one
    #[command(after_help = "Example:\n  hermes-relay sessions resume work")]
    Resume {
        /// Its name [default: the last one used]
        name: Option<String>,
        #[command(flatten)]
        start: Start,
    },
    /// Start one, and attach to it
    #[command(after_help = "Example:\n  hermes-relay sessions new logs --exec \"journalctl -f\"")]
    New {
        /// Its name [default: one is made up]
        name: Option<String>,
        #[command(flatten)]
        start: Start,
    },
    /// Destroy one, and whatever runs in it
    #[command(after_help = "Example:\n  hermes-relay sessions kill work")]
    Kill {
        /// Its whole name
        name: String,
    },
}

pub(super) fn run(context: &Context, action: Option<SessionsAction>) -> Result {
    match action.unwrap_or(SessionsAction::List) {
        SessionsAction::List => list(context),
        SessionsAction::Resume { name, start } => {
            shell::run(context, Shell { session: name, new: false, start })
        }
        SessionsAction::New { name, start } => shell::run(context, Shell { session: name, new: true, start }),
        SessionsAction::Kill { name } => {
            let (pairing, name) = (context.pairing()?, SessionName::new(&name));
            context.app.kill_shell(&pairing, &name)?;
            let json = json!({ "ok": true, "url": pairing.host.as_str(), "killed": name.as_str() });
            context.done(&json, &format!("Killed {name}"))
        }
    }
}

fn list(context: &Context) -> Result {
    let (terminal, pairing) = (context.terminal, context.pairing()?);
    let (sessions, active) =
        (context.app.shells(&pairing)?, context.app.store().active_shell(&pairing.host)?);
    if context.options.json {
        let active = active.as_ref().map(active_json);
        return terminal
            .print_json(&json!({ "url": pairing.host.as_str(), "active": active, "sessions": sessions }));
    }
    if sessions.is_empty() {
        return terminal.print("No sessions. To start one: hermes-relay\n");
    }
    let lines = sessions.iter().map(|session| {
        let is_active = active.as_ref().is_some_and(|active| active.name.as_str() == session.name);
        let name = terminal.out.paint(Style::Strong, &text::line(&session.name));
        format!("{} {name}  {}\n", if is_active { '●' } else { '○' }, text::line(&summary(session)))
    });
    terminal.print(&lines.collect::<String>())
}

fn active_json(active: &ActiveShell) -> Value {
    json!({
        "name": active.name.as_str(),
        "conversationId": active.conversation,
        "endpointRole": active.endpoint_role,
        "serverVersion": active.server_version,
        "status": active.status(),
        "lastAttachedAt": active.attached_ms,
    })
}

fn summary(session: &ListedSession) -> String {
    let count = |key: &str| session.details.get(key).and_then(Value::as_u64);
    let facts = [
        session.details.get("tmux_name").and_then(Value::as_str).map(|name| format!("tmux {name}")),
        count("attached")
            .map(|clients| if clients == 0 { "detached".into() } else { format!("{clients} attached") }),
        count("windows").map(|windows| format!("{windows} window{}", if windows == 1 { "" } else { "s" })),
        count("created_at").map(|at| format!("made {} ago", ages::since(at))),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
