//! What the owner is shown of one turn: the answer at its end, and plans and diffs on the way.

use std::collections::BTreeMap;
use std::mem::take;

use super::{POST_BYTES, card};
use crate::acp::{Block, PlanEntry, PlanStatus, ToolCall, ToolStatus, Update};
use crate::{limits, text};

/// How many characters of one plan or diff are shown.
const EXCERPT: usize = 1200;
/// How many diffs go in one message.
const CHANGES: usize = 4;

#[derive(Default)]
pub(super) struct Report {
    answer: String,
    /// A tool was used since the last piece of the answer.
    starts_paragraph: bool,
    open_calls: BTreeMap<String, ToolCall>,
    /// The title of the call that seems to be running.
    doing: Option<String>,
    plan: String,
    plan_is_new: bool,
    changes: Vec<String>,
    more_changes: usize,
}

impl Report {
    pub(super) fn add(&mut self, update: Update) {
        match update {
            Update::AgentMessageChunk { content: Block::Text { text } } => self.say(&text),
            Update::ToolCall(call) | Update::ToolCallUpdate(call) => self.track(call),
            Update::Plan { entries } => {
                let plan = describe(&entries);
                self.plan_is_new = !entries.is_empty() && (self.plan_is_new || plan != self.plan);
                self.plan = plan;
            }
            _ => {}
        }
    }

    /// A request for approval may say only what is new about a call that was announced.
    pub(super) fn complete(&self, asked: ToolCall) -> ToolCall {
        let Some(mut call) = self.open_calls.get(&asked.tool_call_id).cloned() else { return asked };
        call.merge(asked);
        call
    }

    pub(super) fn doing(&self) -> Option<&str> {
        self.doing.as_deref()
    }

    pub(super) fn answer(&self) -> &str {
        self.answer.trim()
    }

    pub(super) fn has_progress(&self) -> bool {
        self.plan_is_new || !self.changes.is_empty()
    }

    /// The diffs and the plan that have not been shown yet.
    pub(super) fn take_progress(&mut self) -> String {
        let more = Some(take(&mut self.more_changes)).filter(|more| *more > 0);
        let more = more.map(|more| format!("Changes not shown: {more}."));
        let plan = take(&mut self.plan_is_new).then(|| self.plan.clone());
        take(&mut self.changes).into_iter().chain(more).chain(plan).collect::<Vec<_>>().join("\n\n")
    }

    /// Hermes leaves some calls open, among them writes that succeeded.
    pub(super) fn close_calls(&mut self) {
        take(&mut self.open_calls)
            .values()
            .for_each(|call| self.note_changes(call, " (outcome not reported)"));
    }

    fn say(&mut self, piece: &str) {
        self.doing = None;
        if self.answer.len() > POST_BYTES {
            return;
        }
        if take(&mut self.starts_paragraph) && !self.answer.is_empty() {
            self.answer.replace_range(self.answer.trim_end().len().., "\n\n");
        }
        self.answer += &text::prose(piece);
    }

    fn track(&mut self, update: ToolCall) {
        self.starts_paragraph = true;
        let id = update.tool_call_id.clone();
        let mut call = self.open_calls.remove(&id).unwrap_or_default();
        // A closing update often has only the tool's output, in place of the diff.
        let announced = call.content.clone().filter(|_| update.status == Some(ToolStatus::Completed));
        call.merge(update);
        self.doing = None;
        match call.status {
            Some(ToolStatus::Failed) => {}
            Some(ToolStatus::Completed) => {
                if !card::has_changes(&call) {
                    call.content = announced;
                }
                self.note_changes(&call, "");
            }
            _ => {
                self.doing = Some(card::tool_name(&call));
                if self.open_calls.len() < limits::CALLS {
                    self.open_calls.insert(id, call);
                }
            }
        }
    }

    fn note_changes(&mut self, call: &ToolCall, remark: &str) {
        match card::has_changes(call) {
            false => {}
            true if self.changes.len() == CHANGES => self.more_changes += 1,
            true => {
                let (tool, diff) = (card::tool_name(call), card::changes(call));
                self.changes.push(format!("{tool}{remark}\n{}", text::shorten(diff.trim_end(), EXCERPT)));
            }
        }
    }
}

fn describe(entries: &[PlanEntry]) -> String {
    let steps = entries.iter().map(|entry| {
        let mark = match entry.status {
            PlanStatus::Completed => '✓',
            PlanStatus::InProgress => '→',
            PlanStatus::Pending => '·',
        };
        format!("\n{mark} {}", text::line(&entry.content))
    });
    format!("Plan{}", text::shorten(&steps.collect::<String>(), EXCERPT))
}
