use clap::{Subcommand, ValueEnum};
use hermes_relay_app::{ComputerUse, DriverState};
use hermes_relay_core::computer::{Activity, Grant};
use hermes_relay_core::text;
use hermes_relay_store::Engine;
use hermes_relay_tools::cua::{self, Unready};
use serde_json::{Value, json};

use super::cua::CuaAction;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::terminal::Style;

#[derive(Subcommand)]
pub(crate) enum ComputerAction {
    /// Show the preference, the grants and the engine (the default)
    #[command(after_help = "Example:\n  hermes-relay computer-use status --json")]
    Status,
    /// Offer the agent the screen, pointer and keyboard, under grants
    #[command(after_help = "Example:\n  hermes-relay computer-use enable --yes")]
    Enable,
    /// Stop offering them, and end every grant
    #[command(after_help = "Example:\n  hermes-relay computer-use disable")]
    Disable,
    /// End every grant now
    #[command(after_help = "Example:\n  hermes-relay computer-use cancel")]
    Cancel,
    /// Choose what new control sessions act through
    #[command(after_help = "Example:\n  hermes-relay computer-use engine legacy")]
    Engine {
        /// The engine
        #[arg(ignore_case = true)]
        engine: EngineName,
    },
    /// Show or hide the CUA driver's own pointer
    #[command(after_help = "Example:\n  hermes-relay computer-use cursor on")]
    Cursor {
        /// Whether it is shown
        #[arg(ignore_case = true, value_parser = ["on", "off"])]
        state: String,
    },
    /// Check, install or update the CUA driver
    #[command(
        after_help = "Examples:\n  hermes-relay computer-use cua\n  hermes-relay computer-use cua install --yes"
    )]
    Cua {
        #[command(subcommand)]
        action: Option<CuaAction>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum EngineName {
    /// The CUA driver, in the background
    Cua,
    /// The real pointer and keyboard
    Legacy,
}

pub(super) fn run(context: &Context, action: Option<ComputerAction>) -> Result {
    let app = &context.app;
    match action.unwrap_or(ComputerAction::Status) {
        ComputerAction::Status => status(context),
        ComputerAction::Enable => enable(context),
        ComputerAction::Disable => {
            app.enable_computer_use(false)?;
            let sentence = match app.computer_use()?.live.enabled {
                true => {
                    "Disabled, and every grant is ended. A running service still offers it, through Full Access \
                         or a flag. To stop that: hermes-relay hosts capability screen-input disabled"
                }
                false => "Computer use is disabled, and every grant is ended",
            };
            context.done(&json!({ "ok": true, "enabled": false }), sentence)
        }
        ComputerAction::Cancel => {
            // Looking first could wait on a stuck service, while input goes on in another.
            app.cancel_computer_use()?;
            let sentence = "Every grant is ended. A host whose Screen & Input is `allow` needs none";
            context.done(&json!({ "ok": true }), sentence)
        }
        ComputerAction::Engine { engine } => {
            let (engine, sentence) = match engine {
                EngineName::Cua => (Engine::Cua, "New control sessions use the CUA driver"),
                EngineName::Legacy => {
                    (Engine::Legacy, "New control sessions use the real pointer and keyboard")
                }
            };
            app.choose_engine(engine)?;
            context.done(&json!({ "ok": true, "engine": name(engine == Engine::Cua) }), sentence)
        }
        ComputerAction::Cursor { state } => {
            let shown = state.eq_ignore_ascii_case("on");
            app.show_agent_cursor(shown)?;
            let sentence = format!(
                "The agent's pointer is {} from its next grant",
                if shown { "shown" } else { "hidden" }
            );
            context.done(&json!({ "ok": true, "cursor_enabled": shown }), &sentence)
        }
        ComputerAction::Cua { action } => super::cua::run(context, action),
    }
}

fn enable(context: &Context) -> Result {
    if !context.options.yes {
        if !context.terminal.is_interactive() {
            return Err(Failure::new(
                "this lets an agent ask for your screen, pointer and keyboard. Add --yes to confirm",
            ));
        }
        context.terminal.tell(&format!(
            "{}\nAn agent will be able to ask to see your screen, and to click and type as you. You approve each\n\
             grant, unless its host's Screen & Input is `allow`. To end one: hermes-relay computer-use cancel\n",
            context.terminal.err.paint(Style::Caution, "Enable computer use?"),
        ));
        if !context.agrees()? {
            return Err(Failure::new("computer use was not enabled"));
        }
    }
    context.app.enable_computer_use(true)?;
    let restart = needs_restart(&context.app.computer_use()?);
    let advice =
        if restart { ". The daemon does not offer it yet. Try: hermes-relay daemon restart" } else { "" };
    context.done(
        &json!({ "ok": true, "enabled": true, "restart_required": restart }),
        &format!("Computer use is enabled{advice}"),
    )
}

fn status(context: &Context) -> Result {
    // A list that cannot be read turns the tools off, whatever is shown below.
    context.app.store().blocklist()?;
    let (state, driver) = (context.app.computer_use()?, context.app.driver());
    let ComputerUse { settings, live, daemon, pending } = &state;
    let privilege = daemon.as_ref().and_then(|daemon| daemon.privilege.as_deref());
    let verdict = cua::verdict((settings.engine == Engine::Cua).then_some(&driver.readiness));
    if context.options.json {
        // The TypeScript client's daemon tells only through its status file.
        let foreign = daemon.as_ref().and_then(|daemon| daemon.other.get("computer_grant"));
        let foreign = foreign.filter(|grant| grant["active"] == true && context.app.has_foreign_daemon());
        return context.terminal.print_json(&json!({
            "enabled": settings.computer_use,
            "daemon_alive": daemon.is_some(),
            "daemon_privilege": privilege,
            "daemon_computer_use_enabled": daemon.as_ref().is_some_and(|it| it.computer_use_enabled == Some(true)),
            "active_grant": live.grants.first().map(|grant| Grant::summary(Some(grant))).or(foreign.cloned()),
            "pending_grants": pending,
            "restart_required": needs_restart(&state),
            "computer_control_engine": engine(&state, &driver, &verdict),
            "activity": live.activity,
        }));
    }
    let preference = match (settings.computer_use, live.enabled) {
        (true, _) => "enabled",
        (false, true) => "disabled, but on offer through Full Access or a flag",
        (false, false) => "disabled",
    };
    let screen = match live.activity {
        Activity::Idle => "not in use",
        Activity::Watching => "an agent can see it",
        Activity::Controlling => "an agent can see it, click and type",
    };
    let daemon = daemon
        .as_ref()
        .map_or("not running".into(), |_| format!("running as {}", privilege.unwrap_or("user")));
    let mut rows = vec![
        ("Computer use", preference.into()),
        ("Screen", screen.into()),
        ("Daemon", daemon),
        ("Engine", verdict),
    ];
    let describe = |grant: &Grant| {
        format!("{} over {} until {}: {}", grant.mode, grant.scope, grant.expires_at, grant.reason)
    };
    rows.extend(live.grants.iter().map(|grant| ("Grant", describe(grant))));
    rows.extend((*pending > 0).then(|| ("Waiting", format!("{pending}; see `hermes-relay grants`"))));
    let row = |(label, value): &(&str, String)| {
        format!(
            "{} {}\n",
            context.terminal.out.paint(Style::Faint, &format!("{label:<13}")),
            text::line(value)
        )
    };
    context.terminal.print(&rows.iter().map(row).collect::<String>())?;
    if privilege == Some("administrator") && live.activity == Activity::Controlling {
        let warning = "an agent can click and type with administrator rights. To end that: hermes-relay computer-use cancel";
        context.terminal.tell(&context.terminal.warning(warning));
    }
    Ok(())
}

/// Our own daemon follows the setting at once, unless it is elevated or was started with `--no-computer-use`.
fn needs_restart(ComputerUse { settings, live, daemon, .. }: &ComputerUse) -> bool {
    let lacks_it = daemon
        .as_ref()
        .is_some_and(|it| it.computer_use_enabled != Some(true) && it.tools_enabled == Some(true));
    settings.computer_use && lacks_it && !live.enabled
}

fn engine(ComputerUse { settings, live, .. }: &ComputerUse, driver: &DriverState, verdict: &str) -> Value {
    let state = match &driver.readiness {
        Ok(_) => "ready",
        Err(Unready::Absent) => "not_installed",
        Err(Unready::Incompatible(..)) => "incompatible",
        Err(Unready::Broken(_)) => "error",
    };
    let control = live.control();
    json!({
        "selected": name(settings.engine == Engine::Cua),
        "effective": name(settings.engine == Engine::Cua && driver.readiness.is_ok()),
        "available": state != "not_installed",
        "state": state,
        "version": driver.version().map(|version| version.to_string()),
        "health": driver.readiness.is_ok().then_some("not_checked"),
        "path": driver.path.as_ref().map(|path| path.to_string_lossy()),
        "cursor_enabled": settings.agent_cursor,
        "active_sessions": control["active_sessions"],
        "active_backend": control["active_backend"],
        "last_action": control["last_action"],
        "foreground_escalation_enabled": false,
        "message": verdict,
    })
}

fn name(is_driver: bool) -> &'static str {
    if is_driver { "cua" } else { "legacy" }
}
