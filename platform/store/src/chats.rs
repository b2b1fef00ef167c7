//! What chat remembers between runs: each host's last conversation, and the lines typed at the REPL.

use std::io::Write;
use std::path::PathBuf;

use hermes_relay_core::chat::ConversationId;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_os::fs::append_private;
use serde_json::json;

use crate::error::Attempt;
use crate::{Result, Store, document};

/// How many lines are kept. The file is cut back to this when it holds twice as many.
const HISTORY: usize = 1000;
/// A longer line is a paste, and is not kept.
const LINE: usize = 16 << 10;

impl Store {
    /// The conversation in which this machine last took a turn with `host`.
    pub fn last_conversation(&self, host: &RelayUrl) -> Result<Option<ConversationId>> {
        let file = document::read(&self.last_conversation_path(host))?;
        Ok(document::text(&file, "id").map(|id| ConversationId(id.into())))
    }

    /// Records that conversation.
    pub fn save_last_conversation(&self, host: &RelayUrl, id: &ConversationId) -> Result<()> {
        document::publish(&self.last_conversation_path(host), &json!({ "version": 1, "id": id.0 }))
    }

    /// The lines typed at the REPL, oldest first.
    pub fn chat_history(&self) -> Result<Vec<String>> {
        let path = self.history_path();
        let text = document::read_text(&path)?.unwrap_or_default();
        let lines: Vec<_> = text.lines().collect();
        let kept = &lines[lines.len().saturating_sub(HISTORY)..];
        if lines.len() > 2 * HISTORY {
            document::write(&path, (kept.join("\n") + "\n").as_bytes())?;
        }
        Ok(kept.iter().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }

    /// Adds a line to those. Several REPLs can do so at once.
    pub fn add_to_chat_history(&self, line: &str) -> Result<()> {
        if line.len() > LINE {
            return Ok(());
        }
        let (path, record) = (self.history_path(), format!("{}\n", json!(line)));
        document::in_directory(&path, || append_private(&path)?.write_all(record.as_bytes()))
            .to("write", &path)
    }

    fn history_path(&self) -> PathBuf {
        self.0.ours.join("chat").join("history-v1.jsonl")
    }

    fn last_conversation_path(&self, host: &RelayUrl) -> PathBuf {
        self.0.ours.join("chat").join(format!("{}.json", crate::seat::file_stem(&host.id())))
    }
}
