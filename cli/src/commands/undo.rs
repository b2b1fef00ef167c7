use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use clap::Args;
use hermes_relay_core::text;
use hermes_relay_tools::undo::{Action, Change, Left, Reversal, Reverted, Selection, Standing};
use serde_json::{Value, json};

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::terminal::{Palette, Style};
use crate::{ages, review};

const NOT_COVERED: &str = "Changes made by commands aren't covered: only those of the file tools are.";
/// How many files are shown as diffs. The rest are only named.
const DIFFS: usize = 50;

#[derive(Args)]
pub(crate) struct Undo {
    /// The change or undo to revert, in place of the newest change
    #[arg(conflicts_with_all = ["list", "since"])]
    id: Option<String>,
    /// List the changes that are kept, newest first
    #[arg(long)]
    list: bool,
    /// Take every change of at most this age, such as 90s, 10m, 2h or 1d
    #[arg(long, value_name = "AGE", value_parser = age)]
    since: Option<Duration>,
}

pub(super) fn run(context: &Context, Undo { id, list, since }: Undo) -> Result {
    let history = context.app.changes()?;
    if list {
        let is_recent =
            |change: &&Change| since.is_none_or(|age| change.time().elapsed().unwrap_or_default() <= age);
        return print_list(context, &history.changes().iter().filter(is_recent).collect::<Vec<_>>());
    }
    let selection = id.map(Selection::Id).or(since.map(Selection::Since)).unwrap_or(Selection::Newest);
    let Some(reversal) = history.reversal(&selection).map_err(Failure::new)? else {
        let nothing = Reverted { id: None, done: Vec::new(), left: BTreeMap::new() };
        return context.done(&result_json(&[], &nothing), &format!("Nothing to undo. {NOT_COVERED}"));
    };
    if !agreed(context, &reversal)? {
        return Err(Failure::new("nothing was changed"));
    }
    let changes: Vec<_> = reversal.changes().iter().map(change_json).collect();
    let reverted = context.app.undo(reversal)?;
    report(context, &changes, &reverted)
}

/// Shows what would happen, and gets leave for it.
fn agreed(context: &Context, reversal: &Reversal) -> Result<bool> {
    let Context { terminal, options, .. } = context;
    if !options.yes && terminal.is_interactive() {
        terminal.tell(&describe(terminal.err, reversal));
        let prompt = if reversal.items().is_empty() { "Pass over it? [y/N]: " } else { "Undo? [y/N]: " };
        let answer = terminal.ask(prompt)?.unwrap_or_default().to_lowercase();
        return Ok(matches!(answer.as_str(), "y" | "yes"));
    }
    if !options.json {
        terminal.print(&describe(terminal.out, reversal))?;
    } else if !options.yes {
        terminal.print_json(&preview_json(reversal))?;
    }
    context.confirmed("nothing was changed").map(|()| true)
}

fn describe(palette: Palette, reversal: &Reversal) -> String {
    let mut out = String::new();
    for change in reversal.changes() {
        let heading = format!("{} {}, {}", change.id(), tool(change), when(change));
        out +=
            &format!("{}  {}\n", palette.paint(Style::Strong, &text::line(&heading)), shown(change.path()));
    }
    for (index, item) in reversal.items().iter().enumerate() {
        out += &format!("{:<8} {}\n", word(item.action()), shown(item.path()));
        out.extend((index < DIFFS).then(|| item.diff()).flatten().map(|diff| review::diff(palette, &diff)));
    }
    for (path, why) in reversal.left() {
        out += &format!("{} {}\n", palette.paint(Style::Caution, "leave   "), with_reason(path, why));
    }
    if !reversal.is_revertible() {
        out += &palette.paint(Style::Caution, "These files are too large to keep, so this undo is final.\n");
    }
    out + &palette.paint(Style::Faint, NOT_COVERED) + "\n"
}

fn report(context: &Context, changes: &[Value], reverted: &Reverted) -> Result {
    let sentence = match (&reverted.id, reverted.done.len()) {
        (None, _) => "No file was changed. `hermes-relay undo` now goes further back".into(),
        (Some(id), 1) => format!("Reverted 1 path. To take that back: hermes-relay undo {id}"),
        (Some(id), count) => format!("Reverted {count} paths. To take that back: hermes-relay undo {id}"),
    };
    context.done(&result_json(changes, reverted), &sentence)?;
    if reverted.left.is_empty() {
        return Ok(());
    }
    let left: Vec<_> = reverted.left.iter().map(|(path, why)| with_reason(path, why)).collect();
    Err(Failure::new(format!("left alone:\n{}", left.join("\n"))))
}

fn print_list(context: &Context, changes: &[&Change]) -> Result {
    let terminal = context.terminal;
    if context.options.json {
        let changes: Value = changes.iter().copied().map(change_json).collect();
        return terminal.print_json(&json!({ "changes": changes, "note": NOT_COVERED }));
    }
    let row = |[id, when, tool, entries, state, path]: [&str; 6]| {
        format!("{id:<10}  {when:<8} {tool:<15} {entries:>6}  {state:<13} {path}")
    };
    let mut out = match changes {
        [] => "No changes are kept.".into(),
        _ => terminal.out.paint(Style::Faint, &row(["ID", "WHEN", "TOOL", "PATHS", "STATE", "PATH"])),
    };
    for change in changes {
        let state = match change.standing() {
            Standing::Applied if !change.is_kept() => "not all kept".into(),
            standing => standing_word(standing).replace('_', " "),
        };
        let (when, entries, path) = (when(change), change.entries().to_string(), shown(change.path()));
        out +=
            &format!("\n{}", text::line(&row([change.id(), &when, tool(change), &entries, &state, &path])));
    }
    terminal.print(&format!("{out}\n{}\n", terminal.out.paint(Style::Faint, NOT_COVERED)))
}

fn change_json(change: &Change) -> Value {
    json!({
        "id": change.id(),
        "ts": epoch(change).as_millis() as u64,
        "tool": change.tool(),
        "path": change.path().to_string_lossy(),
        "paths": change.entries(),
        "kept": change.is_kept(),
        "state": standing_word(change.standing()),
        "reverts": change.reverts().collect::<Vec<_>>(),
    })
}

fn preview_json(reversal: &Reversal) -> Value {
    let files = reversal.items().iter().enumerate().map(|(index, item)| {
        let mut file = file_json(item.path(), item.action());
        file["diff"] = (index < DIFFS).then(|| item.diff()).flatten().into();
        file
    });
    let changes: Vec<_> = reversal.changes().iter().map(change_json).collect();
    outcome_json(None, &changes, files.collect(), reversal.left())
}

fn result_json(changes: &[Value], reverted: &Reverted) -> Value {
    let files = reverted.done.iter().map(|(path, action)| file_json(path, *action));
    outcome_json(reverted.id.as_deref(), changes, files.collect(), &reverted.left)
}

fn outcome_json(id: Option<&str>, changes: &[Value], files: Value, left: &BTreeMap<PathBuf, Left>) -> Value {
    let left =
        left.iter().map(|(path, why)| json!({ "path": path.to_string_lossy(), "reason": why.to_string() }));
    json!({ "id": id, "changes": changes, "files": files, "left": left.collect::<Value>(), "note": NOT_COVERED })
}

fn file_json(path: &Path, action: Action) -> Value {
    json!({ "path": path.to_string_lossy(), "action": word(action) })
}

fn word(action: Action) -> &'static str {
    match action {
        Action::Restore => "restore",
        Action::Remove => "remove",
    }
}

fn standing_word(standing: &Standing) -> &'static str {
    match standing {
        Standing::Applied => "applied",
        Standing::PartlyUndone => "partly_undone",
        Standing::Undone(_) => "undone",
    }
}

fn tool(change: &Change) -> &str {
    change.tool().trim_start_matches("desktop_")
}

fn epoch(change: &Change) -> Duration {
    change.time().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

fn when(change: &Change) -> String {
    ages::since(epoch(change).as_secs()) + " ago"
}

/// The agent chose the name, so it is kept to one line, with nothing in it hidden.
fn shown(path: &Path) -> String {
    text::exact_line(&path.to_string_lossy())
}

fn with_reason(path: &Path, why: &Left) -> String {
    format!("{}: {}", shown(path), text::line(&why.to_string()))
}

fn age(text: &str) -> std::result::Result<Duration, &'static str> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
    let seconds = |(unit, each): (char, u64)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(each);
    let seconds = units.into_iter().find_map(seconds);
    seconds.map(Duration::from_secs).ok_or("give a whole number and a unit, such as 90s, 10m, 2h or 1d")
}
