mod demo;

use std::path::PathBuf;

use clap::Subcommand;
use hermes_relay_core::autopilot::catalogue::commands as says;
use hermes_relay_core::autopilot::{Check, CheckStatus, Language, Order, Overlay, Summary};
use hermes_relay_core::text;
use serde_json::{Value, json};

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::terminal::Style;

#[derive(Subcommand)]
pub(crate) enum AutopilotAction {
    /// Show the mode, the panels and the overlay (the default)
    #[command(after_help = "Example:\n  hermes-relay autopilot status --json")]
    Status,
    /// Offer the agent Autopilot's tools, after saying what they disclose
    #[command(after_help = "Example:\n  hermes-relay autopilot enable --yes")]
    Enable,
    /// Withdraw them, end the mode and close every panel
    #[command(after_help = "Example:\n  hermes-relay autopilot disable")]
    Disable,
    /// Enter the mode
    #[command(after_help = "Example:\n  hermes-relay autopilot on")]
    On,
    /// Leave the mode, and close its panels
    #[command(after_help = "Example:\n  hermes-relay autopilot off")]
    Off,
    /// Say what is missing and how to supply it, and exit 1 if anything is
    #[command(after_help = "Example:\n  hermes-relay autopilot check")]
    Check,
    /// Show that checklist on the desktop
    #[command(after_help = "Example:\n  hermes-relay autopilot setup")]
    Setup,
    /// Try again to start the overlay
    #[command(after_help = "Example:\n  hermes-relay autopilot retry")]
    Retry,
    /// Show the welcome guide on the desktop
    #[command(after_help = "Example:\n  hermes-relay autopilot tour")]
    Tour,
    /// Show or choose Autopilot's language
    #[command(
        after_help = "Examples:\n  hermes-relay autopilot lang es\n  hermes-relay autopilot lang reset"
    )]
    Lang {
        /// English, Spanish, or the system's
        #[arg(ignore_case = true, value_parser = ["en", "es", "reset"])]
        language: Option<String>,
    },
    /// Have a scripted agent draw each kind of panel, with no host
    #[command(
        after_help = "With --yes, it does not pause between panels.\n\nExample:\n  hermes-relay autopilot demo"
    )]
    Demo {
        #[arg(long, hide = true)]
        scratch: Option<PathBuf>,
    },
}

pub(super) fn run(context: &Context, action: Option<AutopilotAction>) -> Result {
    let app = &context.app;
    let order = match action.unwrap_or(AutopilotAction::Status) {
        AutopilotAction::Status => return status(context),
        AutopilotAction::Check => return check(context),
        AutopilotAction::Enable => return enable(context),
        AutopilotAction::Disable => {
            app.enable_autopilot(false)?;
            let sentence = says::DISABLED.text(app.autopilot()?.language);
            return context.done(&json!({ "ok": true, "enabled": false }), sentence);
        }
        AutopilotAction::Lang { language } => {
            language.map(|word| app.choose_autopilot_language(Language::parse(&word))).transpose()?;
            let language = app.autopilot()?.language;
            return context.done(&json!({ "ok": true, "language": language }), says::LANGUAGE.text(language));
        }
        AutopilotAction::Demo { scratch } => return demo::run(context, scratch),
        AutopilotAction::On => Order::Mode(true),
        AutopilotAction::Off => Order::Mode(false),
        AutopilotAction::Setup => Order::Setup,
        AutopilotAction::Retry => Order::Retry,
        AutopilotAction::Tour => Order::Tour,
    };
    give(context, &order)
}

fn enable(context: &Context) -> Result {
    let language = context.app.autopilot()?.language;
    context.terminal.tell(&format!("{}\n", says::DISCLOSURE.text(language)));
    if !context.options.yes {
        if !context.terminal.is_interactive() {
            return Err(Failure::usage(says::NEEDS_YES.text(language)));
        }
        let answer = context.terminal.ask(says::CONFIRM.text(language))?.unwrap_or_default().to_lowercase();
        if !matches!(answer.as_str(), "yes" | "sí" | "si") {
            return Err(Failure::new(says::UNCHANGED.text(language)));
        }
    }
    context.app.enable_autopilot(true)?;
    context.done(&json!({ "ok": true, "enabled": true }), says::ENABLED.text(language))
}

fn give(context: &Context, order: &Order) -> Result {
    let host = context.host()?;
    let (done, mut summary) = context.app.order_autopilot(&host, order)?;
    let language = summary.language;
    if !done {
        return Err(Failure::new(says::NOT_ENABLED.text(language)));
    }
    if summary.overlay == Overlay::Starting {
        summary = context.app.await_overlay(&host)?;
    }
    let overlay = summary.overlay_check();
    let sentence = match order {
        Order::Mode(true) => says::IS_ON,
        Order::Mode(false) => return context.done(&as_json(&summary), says::IS_OFF.text(language)),
        // All that these do is to show something.
        _ if overlay.is_missing() => return Err(Failure::new(explained(&overlay))),
        Order::Tour => says::GUIDE_OPENED,
        Order::Setup => says::CHECKLIST_OPENED,
        _ => says::OVERLAY_RUNS,
    };
    if overlay.is_missing() {
        context.terminal.tell(&context.terminal.warning(&explained(&overlay)));
    }
    context.done(&as_json(&summary), sentence.text(language))
}

fn status(context: &Context) -> Result {
    let summary = summary(context)?;
    if context.options.json {
        return context.terminal.print_json(&as_json(&summary));
    }
    let language = summary.language;
    if !summary.enabled {
        return context.terminal.print(&format!("{}\n", says::NOT_ENABLED.text(language)));
    }
    let panels = match summary.surfaces.join(", ") {
        none if none.is_empty() => "0".into(),
        ids => text::line(&ids).into_owned(),
    };
    context.terminal.print(&format!(
        "{}\n{}\n{}\n{}\n",
        if summary.on { says::IS_ON } else { says::IS_OFF }.text(language),
        says::SURFACES.with(language, &panels),
        explained(&summary.overlay_check()),
        says::LANGUAGE.text(language),
    ))
}

fn check(context: &Context) -> Result {
    let checklist = summary(context)?.checklist();
    let is_ready = !checklist.items.iter().any(Check::is_missing);
    if context.options.json {
        context.terminal.print_json(&json!({ "ok": is_ready, "items": checklist.items }))?;
    } else {
        let line = |check: &Check| {
            let (style, mark) = match check.status {
                CheckStatus::Ok => (Style::Good, "✓"),
                CheckStatus::Warn => (Style::Caution, "!"),
                CheckStatus::Info => (Style::Strong, "·"),
            };
            format!("{} {}\n", context.terminal.out.paint(style, mark), explained(check))
        };
        let lines: String = checklist.items.iter().map(line).collect();
        context.terminal.print(&format!("{lines}\n{}\n", checklist.subtitle))?;
    }
    if is_ready { Ok(()) } else { Err(Failure::status(1)) }
}

fn summary(context: &Context) -> Result<Summary> {
    Ok(context.app.order_autopilot(&context.host()?, &Order::Summarise)?.1)
}

fn explained(check: &Check) -> String {
    let words: Vec<_> = check.detail.iter().chain(&check.fix).map(String::as_str).collect();
    format!("{}: {}", check.label, words.join(" "))
}

fn as_json(summary: &Summary) -> Value {
    json!({
        "ok": true,
        "enabled": summary.enabled,
        "on": summary.on,
        "language": summary.language,
        "surfaces": summary.surfaces,
        "overlay": summary.overlay.code(),
        "serving": summary.online == Some(true),
        "plugin_heard": summary.plugin,
    })
}
