//! What prompts and updates carry: blocks, tool calls and plans.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A piece of a prompt or a reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Block {
    /// Text, which clients show as Markdown.
    Text {
        /// The text.
        text: String,
    },
    /// A picture.
    Image {
        /// Its bytes, in base64.
        data: String,
        /// Such as `image/png`.
        mime_type: String,
    },
    /// A file or a page, by its address.
    ResourceLink {
        /// Where it is.
        uri: String,
        /// What it is called.
        name: String,
    },
    /// A file or a page, with its content.
    Resource {
        /// The address and the content.
        resource: Resource,
    },
    /// Audio, or a block of a later version.
    #[serde(other)]
    Other,
}

impl Block {
    /// A block of text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }
}

/// The content of a file or a page, as either text or bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    /// Where it is from.
    pub uri: String,
    /// Its text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Its bytes, in base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blob: Option<String>,
    /// Such as `application/pdf`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
}

/// Something that happened in a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Update {
    /// A piece of an earlier prompt, while a session loads.
    UserMessageChunk {
        /// The piece.
        content: Block,
    },
    /// The next piece of the reply.
    AgentMessageChunk {
        /// The piece.
        content: Block,
    },
    /// The next piece of the agent's reasoning.
    AgentThoughtChunk {
        /// The piece.
        content: Block,
    },
    /// The agent has called a tool. The call has a title.
    ToolCall(ToolCall),
    /// What has changed about a call: see [`ToolCall::merge`].
    ToolCallUpdate(ToolCall),
    /// The agent's plan, in place of the last one.
    Plan {
        /// Its steps.
        entries: Vec<PlanEntry>,
    },
    /// The commands that a prompt may start with.
    AvailableCommandsUpdate {
        /// All of them.
        available_commands: Vec<AvailableCommand>,
    },
    /// The session has a new title.
    SessionInfoUpdate {
        /// The title.
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<String>,
    },
    /// Usage, modes, or an update of a later version.
    #[serde(other)]
    Other,
}

/// A tool call, or as much of one as has changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    /// Its id within the session.
    pub tool_call_id: String,
    /// What it does, in a line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What sort of thing it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<ToolKind>,
    /// How far it has got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<ToolStatus>,
    /// What it has produced, or would.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Vec<ToolContent>>,
    /// The files that it touches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locations: Option<Vec<Location>>,
    /// Its arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_input: Option<Value>,
}

impl ToolCall {
    /// Takes over each member that `update` has.
    pub fn merge(&mut self, update: ToolCall) {
        self.title = update.title.or(self.title.take());
        self.kind = update.kind.or(self.kind);
        self.status = update.status.or(self.status);
        self.content = update.content.or(self.content.take());
        self.locations = update.locations.or(self.locations.take());
        self.raw_input = update.raw_input.or(self.raw_input.take());
    }
}

/// What sort of thing a tool does. Clients choose an icon by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    /// Reads files or data.
    Read,
    /// Changes files.
    Edit,
    /// Removes files.
    Delete,
    /// Moves files.
    Move,
    /// Searches.
    Search,
    /// Runs a program.
    Execute,
    /// Reasons or plans.
    Think,
    /// Fetches from the network.
    Fetch,
    /// Changes the session's mode.
    SwitchMode,
    /// Anything else.
    #[serde(other)]
    Other,
}

/// How far a call has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    /// It is running.
    InProgress,
    /// It has succeeded.
    Completed,
    /// It has failed.
    Failed,
    /// It has not started, or has a status of a later version.
    #[serde(other)]
    Pending,
}

/// Something that a call has produced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum ToolContent {
    /// A block.
    Content {
        /// The block.
        content: Block,
    },
    /// A change to a file.
    Diff {
        /// The file's absolute path.
        path: String,
        /// Its text before. `None` if it is new.
        #[serde(skip_serializing_if = "Option::is_none")]
        old_text: Option<String>,
        /// Its text after.
        new_text: String,
    },
    /// A terminal of the client's, or content of a later version.
    #[serde(other)]
    Other,
}

/// A file that a call touches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// Its absolute path.
    pub path: String,
}

/// One step of a plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlanEntry {
    /// What is to be done.
    pub content: String,
    /// How much it matters.
    pub priority: Priority,
    /// How far it has got.
    pub status: PlanStatus,
}

/// How much a step matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    /// More than most.
    High,
    /// Less than most.
    Low,
    /// As much as most.
    #[serde(other)]
    Medium,
}

/// How far a step has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanStatus {
    /// It is being done.
    InProgress,
    /// It is done.
    Completed,
    /// It has not begun.
    #[serde(other)]
    Pending,
}

/// A command that a prompt may start with, after a `/`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AvailableCommand {
    /// Its name, without the slash.
    pub name: String,
    /// What it does.
    pub description: String,
}
