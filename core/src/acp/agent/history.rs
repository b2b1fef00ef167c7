//! Stored conversations: remembering their projects, listing them and replaying them.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cards::{heading, string};
use super::errands::Task;
use super::prompts::without_briefing;
use super::turns::prose;
use super::{Agent, GatewayId, Key, Output, Stage};
use crate::acp::{Id, ListSessions, RpcError, SessionInfo, SessionList, ToolStatus, Update};
use crate::chat::{ChatEvent, ConversationId, Listed, RequestId};
use crate::{Time, iso, text};

/// How many conversations the server is asked for. All must fit in the 64 KiB line that a relay forwards.
const LISTED: usize = 100;

/// What this machine keeps about a session. The server knows no project of ours.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The editor's name for it.
    pub id: String,
    /// The server's. It differs after a compression, or if the first gateway went before the first prompt.
    pub conversation: String,
    /// Its project.
    pub cwd: String,
    /// The server's title, else the start of its first prompt.
    pub title: Option<String>,
    /// When it was last used, in epoch milliseconds.
    pub used_ms: u64,
}

/// A `session/list` that is not answered yet.
pub(super) struct Listing {
    request: Id,
    project: Option<String>,
    /// `None` until they have been read.
    records: Option<Vec<Record>>,
    asked: Option<(GatewayId, RequestId)>,
}

impl Agent {
    pub(super) fn list(
        &mut self,
        request: &Id,
        ListSessions { cwd, cursor }: ListSessions,
    ) -> Result<(), RpcError> {
        if cursor.is_some() {
            return Err(RpcError::new(
                RpcError::INVALID_PARAMS,
                "the list has one page, so it takes no cursor",
            ));
        }
        let key = self.next_key();
        self.listings
            .insert(key, Listing { request: request.clone(), project: cwd, records: None, asked: None });
        self.send_errand(Task::RecallForListing(key));
        Ok(())
    }

    pub(super) fn handle_records(&mut self, key: Key, records: Result<Vec<Record>, RpcError>) {
        let Some(listing) = self.listings.get_mut(&key) else { return };
        match records {
            Ok(records) => listing.records = Some(records),
            Err(error) => {
                self.editor.refuse(&listing.request, &error);
                self.listings.remove(&key);
            }
        }
    }

    /// Asks the server for a listing that is ready for it. Returns whether it did.
    pub(super) fn advance_listings(&mut self, now: Time) -> bool {
        let due =
            self.listings.iter().find(|(_, listing)| listing.records.is_some() && listing.asked.is_none());
        let Some(key) = due.map(|(key, _)| *key) else { return false };
        let Some(gateway) = self.any_gateway(now) else { return false };
        let request = self.gateway(gateway).chat.request(now, Listed::METHOD, json!({ "limit": LISTED }));
        self.listings.entry(key).and_modify(|listing| listing.asked = Some((gateway, request)));
        true
    }

    /// Takes the server's answer to a listing, and gives back any other event.
    pub(super) fn handle_listed(&mut self, gateway: GatewayId, event: ChatEvent) -> Option<ChatEvent> {
        let ChatEvent::Answered(request, result) = event else { return Some(event) };
        let (_, listing) =
            self.listings.extract_if(.., |_, it| it.asked == Some((gateway, request))).next()?;
        match result {
            Ok(result) => {
                let records = listing.records.unwrap_or_default();
                let sessions = merge(
                    &Listed::read(&result),
                    &records,
                    listing.project.as_deref(),
                    &self.setup.directory,
                );
                self.editor.respond(&listing.request, &SessionList { sessions, next_cursor: None });
            }
            Err(error) => self.editor.refuse(&listing.request, &RpcError::new(RpcError::INTERNAL, error)),
        }
        None
    }

    pub(super) fn reissue_listings(&mut self, gateway: GatewayId) {
        for listing in self.listings.values_mut() {
            listing.asked.take_if(|(asked, _)| *asked == gateway);
        }
    }

    pub(super) fn fail_listings(&mut self, error: &RpcError, picks: impl Fn(Option<GatewayId>) -> bool) {
        for (_, listing) in self.listings.extract_if(.., |_, it| picks(it.asked.map(|(gateway, _)| gateway)))
        {
            self.editor.refuse(&listing.request, error);
        }
    }

    /// An id with no record is taken for the server's own, as that of a chat at a terminal is.
    pub(super) fn handle_recalled(&mut self, key: Key, records: Result<Vec<Record>, RpcError>) {
        let Some(session) = self.sessions.get_mut(&key) else { return };
        let records = match records {
            Ok(records) => records,
            Err(error) => return self.fail_opening(key, &error),
        };
        let record = records.into_iter().rfind(|record| Some(&record.id) == session.id.as_ref());
        let (conversation, title) = record.map(|record| (record.conversation, record.title)).unzip();
        (session.conversation, session.title) =
            (conversation.or(session.id.clone()).map(ConversationId), title.flatten());
        session.opening.iter_mut().for_each(|opening| opening.stage = Stage::Due);
    }

    /// Follows the id under which the server stores a session.
    pub(super) fn note_conversation(&mut self, now: Time, key: Key) {
        let Some(gateway) = self.gateway_of(key) else { return };
        let stored = self.gateways[&gateway].chat.conversation();
        if stored.is_some() && stored != self.sessions[&key].conversation.as_ref() {
            self.session(key).conversation = stored.cloned();
            self.remember(now, key);
        }
    }

    pub(super) fn remember(&mut self, now: Time, key: Key) {
        let session = &self.sessions[&key];
        if let (Some(id), Some(ConversationId(conversation))) =
            (session.id.clone(), session.conversation.clone())
        {
            let (cwd, title, used_ms) = (session.cwd.clone(), session.title.clone(), now.epoch_ms());
            self.outputs.push_back(Output::Remember(Record { id, conversation, cwd, title, used_ms }));
        }
    }

    /// The server keeps no outcome of a tool call here, so each shows as completed.
    pub(super) fn replay(&mut self, key: Key, messages: &Value) {
        let mut last_role = "";
        for message in messages.as_array().into_iter().flatten() {
            let (role, said) = (string(&message["role"]), string(&message["text"]));
            // An editor joins the chunks of one speaker.
            let gap = if role == last_role { "\n\n" } else { "" };
            match role {
                "user" => {
                    let content = prose(&format!("{gap}{}", without_briefing(said)));
                    self.tell(key, Update::UserMessageChunk { content });
                }
                "assistant" => {
                    if let Some(thought) =
                        ["reasoning", "reasoning_content"].iter().find_map(|it| message[it].as_str())
                    {
                        self.tell(key, Update::AgentThoughtChunk { content: prose(thought) });
                    }
                    if !said.is_empty() {
                        self.tell(key, Update::AgentMessageChunk { content: prose(&format!("{gap}{said}")) });
                    }
                }
                "tool" => {
                    let (name, context) = (string(&message["name"]), string(&message["context"]));
                    let call = heading(self.next_key(), name, context, ToolStatus::Completed);
                    self.tell(key, Update::ToolCall(call));
                }
                _ => continue,
            }
            last_role = role;
        }
    }
}

/// The server's conversations in its order, and then the recorded ones that its list was too short for.
fn merge(rows: &[Listed], records: &[Record], project: Option<&str>, elsewhere: &str) -> Vec<SessionInfo> {
    let ours = |record: &Record| SessionInfo {
        session_id: record.id.clone(),
        cwd: record.cwd.clone(),
        title: record.title.clone(),
        updated_at: Some(iso(record.used_ms)),
    };
    let listed = rows.iter().filter_map(|row| {
        let Some(record) = records.iter().rfind(|record| record.conversation == row.id.0) else {
            return project.is_none().then(|| SessionInfo {
                session_id: row.id.0.clone(),
                cwd: elsewhere.into(),
                title: Some(text::line(&row.title).into()),
                updated_at: row.started_at.map(|at| iso((at * 1000.0) as u64)),
            });
        };
        let known = ours(record);
        Some(SessionInfo { title: known.title.or_else(|| Some(text::line(&row.title).into())), ..known })
    });
    let is_older =
        |record: &&Record| rows.len() >= LISTED && rows.iter().all(|row| row.id.0 != record.conversation);
    let all = listed.chain(records.iter().rev().filter(is_older).map(ours));
    all.filter(|session| project.is_none_or(|project| Path::new(project) == Path::new(&session.cwd)))
        .collect()
}
