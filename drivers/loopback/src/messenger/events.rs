//! The log of events, its cursor, and the history that outlives it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::service::{Answer, Call, Service};

#[derive(Default)]
pub(super) struct Log {
    /// An event's cursor is its place, counted from 1.
    events: Vec<Value>,
    /// The events up to here are past retention.
    expired: u64,
    delivered: u64,
    acknowledged: u64,
    latest_poll: u64,
    history: BTreeMap<String, Vec<Value>>,
    has_read_history: bool,
    reconciled: BTreeMap<String, u64>,
    pub(super) groups: BTreeSet<String>,
    /// The invocations that have not been spent.
    pub(super) invocations: BTreeSet<String>,
}

/// What people do, and what happens to the service.
impl Service {
    /// `sender` writes in a direct conversation. An id that starts with `agt_` is an agent's.
    pub fn write(&mut self, sender: &str, conversation: &str, text: &str) {
        self.deliver(sender, conversation, json!([{"type": "text", "text": text}]), None);
    }

    /// `sender` invokes the agent in a group. Returns the invocation.
    pub fn invoke(&mut self, sender: &str, group: &str, text: &str) -> String {
        let invocation = format!("ivk_{}", self.log.events.len());
        self.deliver(sender, group, json!([{"type": "text", "text": text}]), Some(&invocation));
        invocation
    }

    /// A message with any parts. An invocation makes its conversation a group.
    pub fn deliver(&mut self, sender: &str, conversation: &str, parts: Value, invocation: Option<&str>) {
        let (log, kind) = (&mut self.log, if sender.starts_with("agt_") { "agent" } else { "user" });
        let history = log.history.entry(conversation.into()).or_default();
        let mut data = json!({"message": {
            "id": format!("msg_{}", log.events.len()), "conversation_id": conversation, "sequence": history.len() + 1,
            "sender": {"kind": kind, "id": sender}, "parts": parts, "fallback_text": "", "reply_to": null,
        }});
        history.push(data["message"].clone());
        if let Some(invocation) = invocation {
            data["invocation_id"] = invocation.into();
            log.groups.insert(conversation.into());
            log.invocations.insert(invocation.into());
        }
        self.emit("message.received", data);
    }

    /// An event of any type.
    pub fn emit(&mut self, kind: &str, data: Value) {
        let id = format!("evt_{}", self.log.events.len());
        self.log.events.push(json!({"event_id": id, "event_type": kind, "agent_id": "agt_1", "data": data}));
    }

    /// Delivers the latest event once more, as "at least once" allows.
    pub fn repeat_event(&mut self) {
        self.log.events.extend(self.log.events.last().cloned());
    }

    /// Seven days pass for every event so far.
    pub fn expire_events(&mut self) {
        (self.log.expired, self.log.has_read_history) = (self.log.events.len() as u64, false);
    }

    /// The service is restored from a backup that knows of `count` fewer deliveries.
    pub fn forget_deliveries(&mut self, count: u64) {
        self.log.delivered =
            self.log.delivered.saturating_sub(count).max(self.log.expired.min(self.log.delivered));
        self.log.acknowledged = self.log.acknowledged.min(self.log.delivered);
    }

    /// Whether a poll has acknowledged every event.
    pub fn is_drained(&self) -> bool {
        self.log.acknowledged == self.log.events.len() as u64
    }
}

impl Log {
    pub(super) fn poll(&mut self, now: u64, call: &Call) -> Result<Answer, u64> {
        let (cursor, limit) = (call.query("cursor").unwrap_or(0), call.query("limit").unwrap_or(100));
        let Some(timeout) = call.query("timeout").filter(|it| *it <= 30 && (1..=100).contains(&limit)) else {
            return Ok(Answer::error(422, "invalid_request", "timeout or limit is out of bounds"));
        };
        if call.number < self.latest_poll {
            return Ok(Answer::error(409, "terminated_by_other_consumer", "a newer poll took over"));
        }
        self.latest_poll = call.number;
        if cursor > self.delivered {
            let ahead = Answer::error(422, "invalid_request", "the cursor has not been delivered");
            return Ok(ahead.with_details(json!({"highest_delivered_cursor": self.delivered})));
        }
        if cursor < self.expired {
            let details =
                json!({"highest_delivered_cursor": self.delivered, "reconciliation_required": true});
            return Ok(
                Answer::error(410, "cursor_expired", "the cursor is past retention").with_details(details)
            );
        }
        self.acknowledged = self.acknowledged.max(cursor);
        let page: Vec<_> = self.events.iter().skip(cursor as usize).take(limit as usize).collect();
        if page.is_empty() && now < call.arrived + timeout * 1000 {
            return Err(call.arrived + timeout * 1000);
        }
        let next = cursor + page.len() as u64;
        self.delivered = self.delivered.max(next);
        Ok(Answer::of(200, json!({"events": page, "next_cursor": next})))
    }

    pub(super) fn reconcile(&mut self, call: &Call, body: &Value) -> Result<Answer, &'static str> {
        let key = call.valid_key()?;
        if body["history_reconciled"] != true {
            return Err("history_reconciled must be true");
        }
        if !self.reconciled.contains_key(key) {
            if body["expired_cursor"] != self.delivered || !self.has_read_history {
                return Ok(Answer::error(409, "conflict", "that is not the gap that remains"));
            }
            self.delivered = self.delivered.max(self.expired);
            self.reconciled.insert(key.into(), self.expired);
        }
        Ok(Answer::of(200, json!({"reconciled": true, "resume_cursor": self.reconciled[key]})))
    }

    pub(super) fn conversations(&mut self) -> Answer {
        self.has_read_history = true;
        let kind = |id| if self.groups.contains(id) { "group" } else { "direct" };
        let all: Vec<_> = self.history.keys().map(|id| json!({"id": id, "kind": kind(id)})).collect();
        Answer::of(200, json!({"conversations": all}))
    }

    pub(super) fn history(&self, conversation: &str) -> Answer {
        match self.history.get(conversation) {
            Some(all) => Answer::of(200, json!({"messages": all.iter().rev().take(100).collect::<Vec<_>>()})),
            None => Answer::error(403, "forbidden", "the agent is not a participant"),
        }
    }

    pub(super) fn knows(&self, conversation: &str) -> bool {
        self.history.contains_key(conversation)
    }
}
