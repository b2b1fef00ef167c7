use clap::Subcommand;
use hermes_relay_app::Program;
use hermes_relay_core::text;
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Result};

#[derive(Subcommand)]
pub(crate) enum UiAction {
    /// Show its window, and start it if need be (the default)
    #[command(after_help = "Example:\n  hermes-relay ui open")]
    Open,
    /// Say where it is installed, and whether it is running
    #[command(after_help = "Example:\n  hermes-relay ui status --json")]
    Status,
    /// Install or repair the tray of this version, from its release
    #[command(after_help = "Example:\n  hermes-relay ui install --yes")]
    Install,
}

pub(super) fn run(context: &Context, action: Option<UiAction>) -> Result {
    match action.unwrap_or(UiAction::Open) {
        UiAction::Status => status(context),
        UiAction::Install => super::update::install_tray(context),
        UiAction::Open => {
            let started = context.app.open_tray()?;
            let sentence = if started { "Started the tray" } else { "The tray was asked to show its window" };
            context.done(&json!({ "ok": true, "started": started }), sentence)
        }
    }
}

fn status(context: &Context) -> Result {
    let (found, running) = (context.app.locate(Program::Tray), context.app.store().is_tray_running()?);
    if context.options.json {
        let path = found.as_ref().ok().map(|path| path.to_string_lossy());
        context
            .terminal
            .print_json(&json!({ "installed": found.is_ok(), "path": path, "running": running }))?;
        return found.map(drop).map_err(|_| Failure::status(1));
    }
    let state = if running { "running" } else { "installed, and not running" };
    context.terminal.print(&format!("state:   {state}\npath:    {}\n", text::line(&found?.to_string_lossy())))
}
