//! Sends, in order within each conversation, and within its rate limit.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::http::{Reply, Request};
use super::pace::{Budget, backoff};
use super::wire;
use crate::Time;
use crate::messenger::{Address, Care, News, Post};

/// Each part of a send counts as a message.
const MESSAGES: usize = 30;
const WINDOW: Duration = Duration::from_secs(10);
const URGENT_TRIES: u32 = 3;

#[derive(Default)]
pub(super) struct Outbox {
    queue: Vec<Sending>,
    budgets: BTreeMap<String, Budget>,
}

struct Sending {
    key: String,
    to: Address,
    request: Request,
    cost: usize,
    care: Care,
    failures: u32,
    /// `None` while a request is out.
    due: Option<Time>,
}

impl Outbox {
    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(super) fn push(&mut self, now: Time, post: Post, care: Care) {
        let parts = wire::parts(&post);
        let (cost, Post { key, to, .. }) = (parts.len().min(MESSAGES), post);
        let body = wire::invoked(&to, json!({"conversation_id": to.conversation, "parts": parts}));
        let request = Request::post("/v1/messages".into(), &body).with_key(&key);
        self.budgets.entry(to.conversation.clone()).or_default();
        self.queue.push(Sending { key, to, request, cost, care, failures: 0, due: Some(now) });
    }

    pub(super) fn withdraw(&mut self, key: &str) {
        self.queue.retain(|sending| sending.key != key);
    }

    pub(super) fn due(&self, is_delayed: impl Fn(&Address) -> bool) -> Option<Time> {
        self.candidates(is_delayed).map(|(_, due)| due).reduce(Time::earlier)
    }

    pub(super) fn poll(
        &mut self,
        now: Time,
        is_delayed: impl Fn(&Address) -> bool,
    ) -> Option<(String, Request)> {
        let ready = self.candidates(is_delayed).filter(|(_, due)| now.reached(*due));
        let (at, _) = ready.min_by_key(|(at, _)| self.queue[*at].care != Care::Urgent)?;
        let sending = &mut self.queue[at];
        sending.due = None;
        self.budgets.get_mut(&sending.to.conversation)?.spend(now, sending.cost, WINDOW);
        Some((sending.key.clone(), sending.request.clone()))
    }

    pub(super) fn handle(&mut self, now: Time, key: String, reply: Reply, rng: &mut Rng) -> Option<News> {
        let sending = self.queue.iter_mut().find(|sending| sending.key == key)?;
        let outcome = match reply {
            Reply::Good(_) => Ok(()),
            // A kept post's key names what it answers, so that has had its answer.
            Reply::Refused(it) if it.code() == "idempotency_conflict" && sending.care == Care::Kept => Ok(()),
            Reply::Refused(refusal) => Err(refusal.to_string()),
            Reply::Passing { why, wait } => {
                self.budgets.get_mut(&sending.to.conversation)?.bar(now, wait);
                sending.failures = sending.failures.saturating_add(1);
                if sending.care == Care::Kept
                    || sending.care == Care::Urgent && sending.failures < URGENT_TRIES
                {
                    sending.due = Some(now + backoff(sending.failures, wait, rng));
                    return None;
                }
                Err(why)
            }
        };
        self.withdraw(&key);
        Some(News::Posted(key, outcome))
    }

    /// The place of each send that waits only for time, and that time.
    fn candidates(&self, is_delayed: impl Fn(&Address) -> bool) -> impl Iterator<Item = (usize, Time)> {
        let mut lanes = Vec::new();
        self.queue.iter().enumerate().filter_map(move |(at, sending)| {
            let conversation = &sending.to.conversation;
            if sending.care != Care::Urgent {
                if lanes.contains(&conversation) {
                    return None;
                }
                lanes.push(conversation);
            }
            let due = sending.due.filter(|_| !is_delayed(&sending.to))?;
            Some((at, self.budgets.get(conversation)?.allows_at(due, sending.cost, MESSAGES)))
        })
    }
}
