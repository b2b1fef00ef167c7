//! The long poll, and the way back when the server refuses its cursor.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::http::{Refusal, Reply, Request, segment};
use super::pace::backoff;
use super::wire;
use crate::Time;
use crate::messenger::{Halt, Message, News};

const HOLD_SECONDS: u64 = 25;
/// A server that will not hold a poll is asked no more often than this.
const IDLE_POLL: Duration = Duration::from_secs(1);
/// A route that has worked may be missing for a moment, while the service is deployed.
const DOUBTS: u32 = 5;

pub(super) struct Inbox {
    cursor: u64,
    step: Step,
    phase: Phase,
    failures: u32,
    /// Until an empty page proves it, polls are not held, so that the news comes at once.
    is_online: bool,
    knows_route: bool,
}

enum Phase {
    Due(Time),
    Asking {
        since: Time,
    },
    /// The next poll would acknowledge a page, so it waits until that page is kept.
    Unacknowledged {
        not_before: Time,
    },
}

enum Step {
    Poll,
    List(Repair),
    /// Never empty: the last is being read.
    Read(Repair, Vec<(String, bool)>, Vec<Message>),
    Reconcile {
        expired: u64,
    },
}

#[derive(Clone, Copy)]
enum Repair {
    /// The cursor is ahead of the server's.
    Rewind { to: u64 },
    /// The events after the cursor have expired.
    Skip { expired: u64 },
}

/// Why a step did not get on.
enum Setback {
    Retry(String, Option<Duration>),
    Stop(Halt),
}

impl Inbox {
    pub(super) fn new(now: Time, cursor: u64) -> Self {
        Self {
            cursor,
            step: Step::Poll,
            phase: Phase::Due(now),
            failures: 0,
            is_online: false,
            knows_route: false,
        }
    }

    pub(super) fn knows_route(&self) -> bool {
        self.knows_route
    }

    pub(super) fn due(&self) -> Option<Time> {
        if let Phase::Due(due) = self.phase { Some(due) } else { None }
    }

    pub(super) fn acknowledge(&mut self, now: Time) {
        if let Phase::Unacknowledged { not_before } = self.phase {
            self.phase = Phase::Due(now + now.until(not_before));
        }
    }

    pub(super) fn poll(&mut self, now: Time) -> Option<Request> {
        self.due().filter(|due| now.reached(*due))?;
        self.phase = Phase::Asking { since: now };
        Some(match &self.step {
            Step::Poll => {
                let hold = if self.is_online { HOLD_SECONDS } else { 0 };
                Request::get(format!("/v1/events?cursor={}&timeout={hold}&limit=100", self.cursor))
                    .held_for(hold)
            }
            Step::List(_) => Request::get("/v1/conversations?limit=100".into()),
            Step::Read(_, unread, _) => {
                let (id, _) = unread.last().expect("reading ends with the last conversation");
                Request::get(format!("/v1/conversations/{}/messages?limit=100", segment(id)))
            }
            Step::Reconcile { expired } => {
                let body = json!({"expired_cursor": expired, "history_reconciled": true});
                // Two gaps in a row can name the same expired cursor, and must not share an answer.
                let key = format!("reconcile-{}-{expired}", self.cursor);
                Request::post("/v1/events/reconcile".into(), &body).with_key(&key)
            }
        })
    }

    pub(super) fn handle(
        &mut self,
        now: Time,
        reply: Reply,
        news: &mut VecDeque<News>,
        rng: &mut Rng,
    ) -> Result<(), Halt> {
        let Phase::Asking { since } = self.phase else { return Ok(()) };
        self.phase = Phase::Due(now);
        let outcome = match reply {
            Reply::Good(body) => self.read(since, &body, news),
            Reply::Refused(refusal) => self.refused(since, &refusal, news),
            Reply::Passing { why, wait } => Err(Setback::Retry(why, wait)),
        };
        match outcome {
            Ok(()) => {}
            Err(Setback::Stop(halt)) => return Err(halt),
            Err(Setback::Retry(why, wait)) => {
                news.extend((self.failures == 0).then_some(News::Offline(why)));
                (self.failures, self.is_online) = (self.failures.saturating_add(1), false);
                self.phase = Phase::Due(now + backoff(self.failures, wait, rng));
            }
        }
        Ok(())
    }

    fn read(&mut self, since: Time, body: &[u8], news: &mut VecDeque<News>) -> Result<(), Setback> {
        let unreadable = || Setback::Retry("its answer is not what the API documents".into(), None);
        match &mut self.step {
            Step::Poll => {
                let page =
                    wire::page(body).filter(|page| page.next_cursor >= self.cursor).ok_or_else(unreadable)?;
                let is_new = page.is_empty && !self.is_online;
                let stands_still = page.next_cursor == self.cursor && !is_new;
                self.move_to(
                    page.next_cursor,
                    page.messages,
                    if stands_still { since + IDLE_POLL } else { since },
                    news,
                );
                news.extend(is_new.then_some(News::Online));
                (self.failures, self.knows_route) = (0, true);
                self.is_online |= is_new;
            }
            &mut Step::List(repair) => {
                self.step = Step::Read(repair, wire::conversations(body).ok_or_else(unreadable)?, Vec::new());
                self.end_reading(since, news);
            }
            Step::Read(_, unread, found) => {
                let is_group = unread.last().is_some_and(|(_, is_group)| *is_group);
                found.extend(wire::history(body, is_group).ok_or_else(unreadable)?);
                unread.pop();
                self.end_reading(since, news);
            }
            Step::Reconcile { .. } => {
                let answer: Value = serde_json::from_slice(body).unwrap_or_default();
                let resume = answer["resume_cursor"].as_u64().filter(|resume| *resume > self.cursor);
                self.step = Step::Poll;
                self.move_to(resume.ok_or_else(unreadable)?, Vec::new(), since, news);
            }
        }
        Ok(())
    }

    fn refused(&mut self, since: Time, refusal: &Refusal, news: &mut VecDeque<News>) -> Result<(), Setback> {
        let (details, stop) = (&refusal.error["details"], |halt| Err(Setback::Stop(halt)));
        let highest = details["highest_delivered_cursor"].as_u64();
        let repair = match (&mut self.step, refusal.status, refusal.code()) {
            (Step::Poll, 409, "terminated_by_other_consumer") => return stop(Halt::Displaced),
            (Step::Poll, 409, "conflict") => return stop(Halt::Webhook),
            (Step::Poll, 422, _) => {
                let to = highest.or(details["latest_sequence"].as_u64());
                to.filter(|to| *to < self.cursor).map(|to| Repair::Rewind { to })
            }
            (Step::Poll, 410, "cursor_expired") => {
                let expired = highest.filter(|_| details["reconciliation_required"] == true);
                expired.map(|expired| Repair::Skip { expired })
            }
            (Step::Poll, status, _)
                if refusal.is_unknown_route() && (!self.knows_route || self.failures >= DOUBTS) =>
            {
                return stop(Halt::UnknownRoute("/v1/events", status));
            }
            // The agent has left that conversation.
            (Step::Read(_, unread, _), 403 | 404, _) => {
                unread.pop();
                self.end_reading(since, news);
                return Ok(());
            }
            // A new poll says how things stand now.
            _ => {
                self.step = Step::Poll;
                return Err(Setback::Retry(refusal.to_string(), None));
            }
        };
        self.step = Step::List(repair.ok_or_else(|| Setback::Stop(Halt::Cursor(refusal.to_string())))?);
        self.is_online = false;
        Ok(())
    }

    fn end_reading(&mut self, since: Time, news: &mut VecDeque<News>) {
        let Step::Read(repair, unread, found) = &mut self.step else { return };
        if !unread.is_empty() {
            return;
        }
        news.push_back(News::Gap(std::mem::take(found)));
        match *repair {
            Repair::Skip { expired } => self.step = Step::Reconcile { expired },
            Repair::Rewind { to } => {
                self.step = Step::Poll;
                self.move_to(to, Vec::new(), since, news);
            }
        }
    }

    fn move_to(&mut self, cursor: u64, messages: Vec<Message>, not_before: Time, news: &mut VecDeque<News>) {
        (self.cursor, self.phase) = (cursor, Phase::Unacknowledged { not_before });
        news.push_back(News::Received(messages, cursor));
    }
}
