use clap::Subcommand;
use hermes_relay_app::{DriverSource, DriverState, DriverUpdate};
use hermes_relay_core::computer::driver::{MINIMUM, Version};
use hermes_relay_core::text;
use hermes_relay_tools::cua::Unready;
use serde_json::{Value, json};

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::terminal::Style;

#[derive(Subcommand)]
pub(crate) enum CuaAction {
    /// Show whether it is installed and can be used (the default)
    #[command(after_help = "Example:\n  hermes-relay computer-use cua status --json")]
    Status,
    /// Ask it whether accessibility works
    #[command(after_help = "Example:\n  hermes-relay computer-use cua health")]
    Health,
    /// Ask it whether there is a newer release
    #[command(after_help = "Example:\n  hermes-relay computer-use cua check-update")]
    CheckUpdate,
    /// Install or repair it, on Windows (needs --yes)
    #[command(after_help = "Example:\n  hermes-relay computer-use cua install --yes")]
    Install,
    /// Install its newest release, on Windows (needs --yes)
    #[command(after_help = "Example:\n  hermes-relay computer-use cua update --yes")]
    Update,
}

pub(super) fn run(context: &Context, action: Option<CuaAction>) -> Result {
    let app = &context.app;
    match action.unwrap_or(CuaAction::Status) {
        CuaAction::Status => report(context, &app.driver(), None, ""),
        CuaAction::Health => health(context),
        CuaAction::CheckUpdate => {
            let state = app.driver();
            let update = app.check_driver_update(&state);
            let sentence = match &update {
                Ok(DriverUpdate { latest, is_newer: true, .. }) if *latest < MINIMUM => {
                    format!("{latest} is out, and is not supported.")
                }
                Ok(DriverUpdate { latest, is_newer: true, .. }) => {
                    format!("{latest} is out: hermes-relay computer-use cua update --yes")
                }
                Ok(_) => "There is no newer release.".into(),
                Err(error) => format!("No update was found: {error}."),
            };
            let found = update.as_ref().ok();
            let fields = json!({
                "checked_at": now(),
                "current_version": state.version().map(|version| version.to_string()),
                "latest_version": found.map(|update| update.latest.to_string()),
                "update_available": found.is_some_and(|update| update.is_newer),
                "compatible": found.is_some_and(|update| update.latest >= MINIMUM),
                "release_notes_url": found.and_then(|update| update.notes.as_ref()),
                "error": update.as_ref().err().map(ToString::to_string),
            });
            report(context, &state, Some(("update", fields)), &sentence)
        }
        CuaAction::Install => {
            let (source, state) = (source(context)?, app.driver());
            match state.readiness {
                Ok(_) => report(context, &state, None, "Nothing had to be installed."),
                Err(_) => install(context, &source, "install", MINIMUM),
            }
        }
        CuaAction::Update => {
            let (source, state) = (source(context)?, app.driver());
            match app.check_driver_update(&state)? {
                update if update.is_newer => install(context, &source, "update", update.latest),
                _ => report(context, &state, None, "There is no newer release."),
            }
        }
    }
}

fn source(context: &Context) -> Result<DriverSource> {
    if !context.options.yes {
        return Err(Failure::new(
            "this downloads and runs the installer of trycua/cua. Add --yes to confirm",
        ));
    }
    Ok(DriverSource::official()?)
}

fn install(context: &Context, source: &DriverSource, kind: &str, version: Version) -> Result {
    if !context.options.quiet {
        context
            .terminal
            .tell(&context.terminal.remark(Style::Faint, &format!("Installing CUA driver {version}…")));
    }
    let state = context.app.install_driver(source, version, &mut |_| {})?;
    let operation = json!({
        "kind": kind, "state": "completed", "version": version.to_string(),
        "release_manifest_verified": true, "installer_checksum_verified": true, "runtime_verified": true,
    });
    report(context, &state, Some(("operation", operation)), "Its installer matched the release's checksum.")
}

/// It exits 0 whatever it finds, as it changes nothing.
fn health(context: &Context) -> Result {
    let (state, overall, reason) = match context.app.driver_health() {
        Ok(report) if report["overall"] == "ok" => ("healthy", report["overall"].clone(), None),
        Ok(report) => {
            ("degraded", report["overall"].clone(), Some(format!("the driver reports {}", report["overall"])))
        }
        Err(error) => ("error", Value::Null, Some(error.to_string())),
    };
    if !context.options.json {
        let reason = reason.map(|reason| format!(": {}", text::line(&reason))).unwrap_or_default();
        return context.terminal.print(&format!("{state}{reason}\n"));
    }
    context.terminal.print_json(&json!({
        "state": state, "checkedAt": now(), "overall": overall, "reason": reason, "temporaryWindowsCompatibility": true,
    }))
}

fn report(context: &Context, state: &DriverState, extra: Option<(&str, Value)>, sentence: &str) -> Result {
    let shim = state.on_path.as_ref().filter(|found| state.path.as_ref() != Some(found));
    if !context.options.json {
        let standing = match &state.readiness {
            Ok(ready) => format!("CUA driver {} is ready, at {}", ready.version, ready.path.display()),
            Err(why) => format!("Not ready: {why}"),
        };
        let shim = shim.map(|path| format!("The copy on the PATH is never used: {}", path.display()));
        let lines = [standing, shim.unwrap_or_default(), sentence.into()];
        let shown =
            lines.iter().filter(|line| !line.is_empty()).map(|line| text::line(line).into_owned() + "\n");
        return context.terminal.print(&shown.collect::<String>());
    }
    let mut status = json!({
        "installed": !matches!(state.readiness, Err(Unready::Absent)),
        "canonical_path": state.path.as_ref().map(|path| path.to_string_lossy()),
        "discovered_path": state.on_path.as_ref().map(|path| path.to_string_lossy()),
        "stale_path_shim": shim.is_some(),
        "current_version": state.version().map(|version| version.to_string()),
        "compatible": state.readiness.is_ok(),
        "compatibility_reason": state.readiness.as_ref().err().map(ToString::to_string),
        "binary_sha256": state.digest(),
        "release_source": "trycua/cua",
        "telemetry_enabled": false,
        "bundled": false,
        "supported_range": { "minimum": MINIMUM.to_string(), "maximum_exclusive": null },
    });
    extra.into_iter().for_each(|(name, fields)| status[name] = fields);
    context.terminal.print_json(&status)
}

fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
