//! Tool calls as an editor shows them, and the plan that the `todo` tool keeps.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::errands::Task;
use super::{Agent, Key};
use crate::acp::{
    Block, Location, PlanEntry, PlanStatus, Priority, ToolCall, ToolContent, ToolKind, ToolStatus, Update,
};
use crate::grants::Edit;
use crate::plan::Change;
use crate::tools::Tool;
use crate::tools::files::{Patch, WriteFile};
use crate::{Time, chat, limits, text};

/// The longest title, in characters.
const TITLE: usize = 200;
/// How much of a tool's output is shown, in characters.
const OUTPUT: usize = 16 * 1024;

/// A call that the editor has been told of, and not yet of its end.
pub(super) struct Card {
    /// The editor's name for it. A model's own ids can repeat.
    pub(super) key: Key,
    tool_id: Value,
    pub(super) tool: String,
    /// The start of its most telling argument.
    pub(super) context: String,
    stage: Stage,
}

enum Stage {
    Running,
    /// It has changed a file, whose old text is being fetched.
    Edited(ToolCall),
    /// The update is kept back while a permission request is open on it, as an editor would drop that.
    Ended(ToolCall),
}

impl Card {
    pub(super) fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running)
    }

    pub(super) fn awaits_edit(&self) -> bool {
        matches!(self.stage, Stage::Edited(_))
    }

    /// A gateway does not report the end of every call.
    pub(super) fn last_update(self, turn_is_whole: bool) -> Update {
        Update::ToolCallUpdate(match self.stage {
            Stage::Running => with_status(self.key, outcome(turn_is_whole)),
            Stage::Edited(update) | Stage::Ended(update) => update,
        })
    }
}

impl Agent {
    pub(super) fn open_card(&mut self, now: Time, session: Key, start: &Value) {
        let (key, tool, context) = (self.next_key(), string(&start["name"]), string(&start["context"]));
        let Some(turn) = self.turn(session).filter(|turn| turn.cards.len() < limits::CALLS) else { return };
        let (tool_id, stage) = (start["tool_id"].clone(), Stage::Running);
        turn.cards.push(Card { key, tool_id, tool: tool.into(), context: context.into(), stage });
        self.tell(session, Update::ToolCall(heading(key, tool, context, ToolStatus::InProgress)));
        self.expect_question(now, tool);
    }

    pub(super) fn complete_card(&mut self, now: Time, session: Key, end: &Value) {
        let is_it = |card: &Card| card.is_running() && card.tool_id == end["tool_id"];
        // With tool progress turned off, a gateway reports only the ends of edits.
        if self.turn(session).is_some_and(|turn| !turn.cards.iter().any(is_it)) {
            self.open_card(now, session, end);
        }
        let project = self.session(session).cwd.clone();
        let Some(card) = self.turn(session).and_then(|turn| turn.cards.iter_mut().find(|card| is_it(card)))
        else {
            return;
        };
        let (key, failure) = (card.key, chat::failure(&end["result"]));
        let path = local_path(&card.tool, &project, end);
        let change = change(&card.tool, &end["args"]).filter(|_| failure.is_none());
        let update = ToolCall {
            content: Some(output(end, failure.as_deref(), change.as_ref())),
            locations: path.clone().map(|path| vec![Location { path }]),
            raw_input: end.get("args").cloned(),
            ..heading(key, &card.tool, &card.context, outcome(failure.is_none()))
        };
        if let Some((path, change)) = path.zip(change) {
            card.stage = Stage::Edited(update);
            self.send_errand(Task::Edit { session, card: key, path: path.into(), change });
        } else {
            card.stage = Stage::Ended(update);
            self.release_card(session, key);
        }
        if let Some(todos) = end["todos"].as_array() {
            self.tell(session, Update::Plan { entries: todos.iter().map(step).collect() });
        }
    }

    pub(super) fn handle_edit(&mut self, now: Time, session: Key, key: Key, edit: Option<Edit>) {
        let Some(card) = self.card(session, key) else { return };
        if let Stage::Edited(update) = &mut card.stage {
            update.content = edit.map(|edit| vec![difference(edit)]).or(update.content.take());
            card.stage = Stage::Ended(std::mem::take(update));
        }
        self.release_card(session, key);
        self.finish_turn_if_due(now, session);
    }

    /// Closes a call that has ended, unless a permission request is open on it.
    pub(super) fn release_card(&mut self, session: Key, key: Key) {
        let is_asked = self.is_asked(key);
        let is_due = |card: &mut Card| card.key == key && matches!(card.stage, Stage::Ended(_)) && !is_asked;
        if let Some(card) = self.turn(session).and_then(|turn| turn.cards.extract_if(.., is_due).next()) {
            self.tell(session, card.last_update(true));
        }
    }

    pub(super) fn card(&mut self, session: Key, key: Key) -> Option<&mut Card> {
        self.turn(session)?.cards.iter_mut().find(|card| card.key == key)
    }
}

/// A call's title says on which machine it acts, where that could be either.
pub(super) fn heading(key: Key, tool: &str, context: &str, status: ToolStatus) -> ToolCall {
    let local = tool.strip_prefix("desktop_");
    let name = local.unwrap_or(tool);
    let kind = match name {
        "read_file" | "checksum" => ToolKind::Read,
        "write_file" | "patch" | "copy_directory" | "zip" | "unzip" => ToolKind::Edit,
        "search_files" => ToolKind::Search,
        "terminal" | "powershell" | "execute_code" | "process" | "spawn_detached" | "job_start" => {
            ToolKind::Execute
        }
        "todo" => ToolKind::Think,
        _ if name.starts_with("web_") || name.starts_with("browser_") => ToolKind::Fetch,
        _ => ToolKind::Other,
    };
    let could_be_either =
        matches!(kind, ToolKind::Read | ToolKind::Edit | ToolKind::Search | ToolKind::Execute);
    let place = if local.is_none() && could_be_either { " on the server" } else { "" };
    let title = title(&format!("{}{place}", name.replace('_', " ")), context);
    ToolCall { title: Some(title), kind: Some(kind), ..with_status(key, status) }
}

pub(super) fn title(action: &str, subject: &str) -> String {
    let whole = if subject.is_empty() { action.into() } else { format!("{action}: {subject}") };
    text::shorten(&text::exact_line(&text::shorten(&whole, TITLE)), TITLE).into()
}

pub(super) fn with_status(key: Key, status: ToolStatus) -> ToolCall {
    ToolCall { tool_call_id: format!("call-{}", key.0), status: Some(status), ..ToolCall::default() }
}

pub(super) fn outcome(succeeded: bool) -> ToolStatus {
    if succeeded { ToolStatus::Completed } else { ToolStatus::Failed }
}

pub(super) fn difference(Edit { path, old, new }: Edit) -> ToolContent {
    ToolContent::Diff { path, old_text: old, new_text: new }
}

/// Text that an editor must not read as Markdown.
pub(super) fn verbatim(language: &str, content: &str) -> ToolContent {
    ToolContent::Content { content: Block::text(fenced(language, content)) }
}

/// A code block that nothing in `content` can end.
pub(super) fn fenced(language: &str, content: &str) -> String {
    let longest = content.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", content.strip_suffix('\n').unwrap_or(content))
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The file on this machine that a call was about. A server's paths would lead the editor to the wrong file.
fn local_path(tool: &str, project: &str, end: &Value) -> Option<String> {
    let resolved =
        [&end["result"]["result"]["path"], &end["result"]["path"]].into_iter().find_map(Value::as_str);
    let named = resolved.or(end["args"]["path"].as_str()).filter(|path| !path.starts_with('~'))?;
    tool.starts_with("desktop_").then(|| Path::new(project).join(named).to_string_lossy().into())
}

fn change(tool: &str, args: &Value) -> Option<Change> {
    match tool {
        WriteFile::NAME => Some(Change::Content(args["content"].as_str()?.into())),
        Patch::NAME => Some(Change::Patch(args["patch"].as_str()?.into())),
        _ => None,
    }
}

fn output(end: &Value, failure: Option<&str>, change: Option<&Change>) -> Vec<ToolContent> {
    let results = [&end["result"], &end["result"]["result"]];
    let printed =
        results.into_iter().flat_map(|result| ["output", "stdout", "stderr"].map(|key| string(&result[key])));
    let lines = printed.chain([failure.unwrap_or(string(&end["summary"]))]).map(str::trim_end);
    let printed = lines.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
    let diff = if let Some(Change::Patch(diff)) = change { diff } else { string(&end["inline_diff"]) };
    let parts = [("diff", diff), ("", &printed)].into_iter().filter(|(_, part)| !part.is_empty());
    parts
        .map(|(language, part)| verbatim(language, &text::shorten(&text::uncoloured(part), OUTPUT)))
        .collect()
}

fn step(todo: &Value) -> PlanEntry {
    let content = text::line(string(&todo["content"]));
    // The protocol has no status for a step that was dropped.
    let (content, status) = match &todo["status"] {
        status if status == "cancelled" => (format!("[cancelled] {content}"), PlanStatus::Completed),
        status => (content.into(), PlanStatus::deserialize(status).unwrap_or(PlanStatus::Pending)),
    };
    PlanEntry { content, priority: Priority::Medium, status }
}
