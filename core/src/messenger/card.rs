//! How an approval is put to the owner, and how an answer is recognised.

use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;

use crate::acp::{ToolCall, ToolContent, ToolKind};
use crate::text;
use crate::work::Existing;

/// There is no `l`, which a phone shows like `I` and `1`.
const LETTERS: &[u8] = b"abcdefghijkmnopqrstuvwxyz";
const ID_LENGTH: usize = 5;
const TOOL: usize = 100;
const DESCRIPTION: usize = 500;
const PREVIEW: usize = 6000;
/// In a long edit, an argument with more characters than this is taken for text that the diff shows.
const ARGUMENT: usize = 500;

/// A request for approval. What is active or invisible in the agent's text has been spelled out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Card {
    /// What the owner answers with.
    pub id: String,
    /// The tool.
    pub tool: String,
    /// What the agent says about it. It may be empty.
    pub description: String,
    /// The whole operation.
    pub preview: String,
}

/// The owner's answer to a [`Card`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// The card's id.
    pub id: String,
    /// Whether it is a yes.
    pub allows: bool,
}

impl Card {
    /// Fails, with the reason, for an operation that cannot be shown whole. `choice` names the option that a yes
    /// selects, if there are several that it could mean.
    pub(super) fn new(id: String, call: &ToolCall, choice: Option<&str>) -> Result<Self, &'static str> {
        let (input, changes) = (call.raw_input.as_ref().map(fields).unwrap_or_default(), changes(call));
        if input.is_empty() && changes.is_empty() {
            return Err("the agent did not say what exactly it would do");
        }
        let paths = call.locations.iter().flatten();
        let paths: String = paths.map(|it| format!("path: {}\n", text::exact_line(&it.path))).collect();
        let choice = choice.map(|name| format!("a yes chooses: {}\n", text::exact_line(name)));
        let whole = |input: &str| format!("{input}{paths}{changes}{}", choice.as_deref().unwrap_or_default());
        // An edit's input repeats whole files. Its short arguments can hold what no diff shows, such as a warning.
        let is_edit = call.kind == Some(ToolKind::Edit) && !changes.is_empty();
        let shorter = call.raw_input.iter().filter(|_| is_edit).map(|input| whole(&fields(&abridged(input))));
        let mut previews = [whole(&input)].into_iter().chain(shorter);
        let preview = previews
            .find(|preview| preview.chars().count() <= PREVIEW)
            .ok_or("it is over 6,000 characters, too long to show whole; ask for it in smaller steps")?;
        let said = call.raw_input.as_ref().and_then(|input| input["description"].as_str());
        Ok(Self {
            id,
            tool: tool_name(call),
            description: text::shorten(&text::exact_line(said.unwrap_or_default()), DESCRIPTION).into(),
            preview: preview.trim_end().into(),
        })
    }

    pub(super) fn new_id(rng: &mut Rng) -> String {
        (0..ID_LENGTH).map(|_| char::from(LETTERS[rng.usize(..LETTERS.len())])).collect()
    }

    /// All of it in words, for an app that shows no buttons.
    pub(super) fn question(&self, engine: &str, is_for_group: bool, window: Duration) -> String {
        let Self { id, tool, preview, .. } = self;
        let whence = if is_for_group { ", for a group" } else { "" };
        format!(
            "{engine} asks{whence}: {tool}\n\n{preview}\n\nReply \"yes {id}\" or \"no {id}\" within {}.",
            span(window)
        )
    }
}

impl Verdict {
    /// Reads a whole message such as `yes kqzta` or `N KQZTA`.
    pub fn parse(message: &str) -> Option<Self> {
        let mut words = message.split_whitespace();
        let (Some(answer), Some(id), None) = (words.next(), words.next(), words.next()) else { return None };
        let (id, allows) = (id.to_ascii_lowercase(), Self::word(answer)?);
        let is_id = id.len() == ID_LENGTH && id.bytes().all(|letter| LETTERS.contains(&letter));
        is_id.then_some(Self { id, allows })
    }

    /// Reads `y`, `yes`, `n` or `no`, in any case.
    pub fn word(word: &str) -> Option<bool> {
        match word.to_ascii_lowercase().as_str() {
            "y" | "yes" => Some(true),
            "n" | "no" => Some(false),
            _ => None,
        }
    }
}

pub(super) fn tool_name(call: &ToolCall) -> String {
    text::shorten(&text::exact_line(call.title.as_deref().unwrap_or("a tool")), TOOL).into()
}

pub(super) fn span(window: Duration) -> String {
    match window.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds => format!("{} minutes", seconds / 60),
    }
}

pub(super) fn has_changes(call: &ToolCall) -> bool {
    call.content.iter().flatten().any(|content| matches!(content, ToolContent::Diff { .. }))
}

/// A unified diff of each file that the call changes.
pub(super) fn changes(call: &ToolCall) -> String {
    let diffs = call.content.iter().flatten().filter_map(|content| {
        let ToolContent::Diff { path, old_text, new_text } = content else { return None };
        let old = old_text.clone().map_or(Existing::Nothing, |old| Existing::File(old.into()));
        Some(format!("file: {}\n{}", text::exact_line(path), text::exact(&old.difference(new_text))))
    });
    diffs.collect()
}

fn abridged(input: &Value) -> Value {
    match input {
        Value::String(text) if text.chars().nth(ARGUMENT).is_some() => "(see the diff)".into(),
        Value::Array(items) => items.iter().map(abridged).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name.as_str(), abridged(value))).collect()
        }
        other => other.clone(),
    }
}

/// A line for each argument. Further lines are indented, so that none can pass for another argument.
fn fields(input: &Value) -> String {
    let line = |name: &str, value: &Value| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!("{}: {}\n", text::exact_line(name), text::exact(&value).replace('\n', "\n    "))
    };
    match input {
        Value::Null => String::new(),
        Value::Object(fields) => fields.iter().map(|(name, value)| line(name, value)).collect(),
        other => line("input", other),
    }
}
