use clap::{Args, Subcommand};
use hermes_relay_core::text;
use hermes_relay_store::{AuditRecord, Retention};
use serde_json::json;

use crate::ages;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::terminal::{Palette, Style};

const DETAIL: usize = 120;

#[derive(Args)]
pub(crate) struct Audit {
    /// How many entries to show
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: usize,
    /// Go on showing entries as they are made
    #[arg(short, long)]
    follow: bool,
    /// With `screenshots`: how long to keep them (1, 7 or 30)
    #[arg(long, global = true, value_name = "N")]
    days: Option<u64>,
    #[command(subcommand)]
    action: Option<AuditAction>,
}

#[derive(Subcommand)]
pub(crate) enum AuditAction {
    /// Show or set whether the agent's screenshots are kept (a change needs --yes)
    #[command(after_help = "Example:\n  hermes-relay audit screenshots on --days 1 --yes")]
    Screenshots {
        /// on or off
        keep: Option<String>,
    },
}

pub(super) fn run(context: &Context, arguments: Audit) -> Result {
    match arguments.action {
        Some(AuditAction::Screenshots { keep }) => screenshots(context, keep.as_deref(), arguments.days),
        None if arguments.days.is_some() => Err(Failure::usage("--days belongs to `audit screenshots`")),
        None if arguments.follow => follow(context, arguments.limit),
        None => list(context, arguments.limit),
    }
}

pub(super) fn list(context: &Context, limit: usize) -> Result {
    let (terminal, records) = (context.terminal, context.app.store().audit(limit)?);
    if context.options.json {
        return terminal.print_json(&records.into_iter().map(|record| record.raw).collect());
    }
    if records.is_empty() {
        return terminal.print("Nothing has been recorded yet.\n");
    }
    terminal.print(
        &records.iter().fold(heading(terminal.out), |table, record| table + &row(terminal.out, record)),
    )
}

fn follow(context: &Context, limit: usize) -> Result {
    let (terminal, json) = (context.terminal, context.options.json);
    let (newest, mut follower) = context.app.store().follow_audit(limit)?;
    let line = |record: &AuditRecord| {
        if json { text::json(&record.raw.to_string()).into_owned() + "\n" } else { row(terminal.out, record) }
    };
    let mut lines = if json { String::new() } else { heading(terminal.out) };
    lines.extend(newest.iter().map(line));
    while terminal.print_if_read(&lines)?
        && let Some(records) = follower.wait()?
    {
        lines = records.iter().map(line).collect();
    }
    Ok(())
}

fn heading(palette: Palette) -> String {
    palette.paint(Style::Faint, &format!("{:<8} {:<24} {:<9} DETAIL", "WHEN", "TOOL", "STATUS")) + "\n"
}

fn row(palette: Palette, AuditRecord { entry, .. }: &AuditRecord) -> String {
    let (mark, style) = match entry.status() {
        "ok" => ('●', Style::Good),
        "aborted" => ('○', Style::Caution),
        _ => ('✗', Style::Bad),
    };
    // `exit 0` alone would not say what ran.
    let detail = match &entry.request.args_preview {
        Some(asked) if entry.outcome.exit_code.is_some() => format!("{}: {asked}", entry.detail()),
        _ if entry.outcome.undo.is_some() => format!("cannot be fully undone: {}", entry.detail()),
        _ => entry.detail().into(),
    };
    format!(
        "{:<8} {:<24} {} {}\n",
        ages::since(entry.ts / 1000) + " ago",
        text::line(&entry.tool),
        palette.paint(style, &format!("{mark} {:<7}", entry.status())),
        text::line(&text::shorten(&detail, DETAIL)),
    )
}

fn screenshots(context: &Context, keep: Option<&str>, days: Option<u64>) -> Result {
    let store = context.app.store();
    let keep = keep.map(|word| match word.to_lowercase().as_str() {
        "on" => Ok(true),
        "off" => Ok(false),
        _ => Err(Failure::new(format!("`{word}` is neither on nor off"))),
    });
    let retention =
        days.map(|days| Retention::from_days(days).ok_or_else(|| Failure::new("--days must be 1, 7 or 30")));
    let settings = match (keep.transpose()?, retention.transpose()?) {
        (None, None) => store.settings()?,
        _ if !context.options.yes => {
            return Err(Failure::new("this can delete screenshots. Add --yes to confirm"));
        }
        (keep, retention) => context.app.keep_screenshots(keep, retention)?,
    };
    let (usage, enabled, days) =
        (store.evidence_usage()?, settings.keep_screenshots, settings.retention.days());
    let policy = if enabled {
        format!("kept for {days} day{}", if days == 1 { "" } else { "s" })
    } else {
        "not kept".into()
    };
    context.done(
        &json!({ "enabled": enabled, "days": days, "count": usage.count, "bytes": usage.bytes }),
        &format!("Screenshots are {policy}. Stored now: {} ({} bytes)", usage.count, usage.bytes),
    )
}
