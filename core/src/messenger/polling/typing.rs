//! The typing indicator. Each conversation has one call out at a time, so a stop is never overtaken.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::http::{Reply, Request, segment};
use super::pace::{Budget, backoff};
use super::wire::invoked;
use crate::messenger::Address;
use crate::{Time, text};

const LABEL: usize = 80;
const REFRESH: Duration = Duration::from_secs(20);
/// The least time between two labels.
const RELABEL: Duration = Duration::from_millis(2500);
const CALLS: usize = 120;
/// The rest of the limit is left for stops.
const STARTS: usize = 100;
const WINDOW: Duration = Duration::from_mins(1);
const STOP_TRIES: u32 = 3;

#[derive(Default)]
pub(super) struct Typing {
    signs: BTreeMap<String, Sign>,
    /// Whether each call that is out is a stop.
    calls: BTreeMap<String, bool>,
    budget: Budget,
}

struct Sign {
    to: Address,
    state: State,
    due: Time,
}

enum State {
    Shown { label: String, last_sent: Option<Time> },
    Hiding { failures: u32 },
}

impl Typing {
    pub(super) fn is_empty(&self) -> bool {
        self.signs.is_empty()
    }

    /// In a group, typing can be stopped only while the invocation is unspent.
    pub(super) fn delays(&self, post: &Address) -> bool {
        let sign = self.signs.get(&post.conversation).filter(|_| post.is_group());
        sign.is_some_and(|sign| matches!(sign.state, State::Hiding { .. }))
    }

    pub(super) fn show(&mut self, now: Time, to: &Address, wanted: &str) {
        let wanted = text::shorten(wanted, LABEL);
        match self.signs.get_mut(&to.conversation) {
            Some(Sign { to: shown, state: State::Shown { label, last_sent }, due }) if shown == to => {
                if *label != wanted {
                    (*label, *due) = (wanted.into(), last_sent.map_or(*due, |sent| sent + RELABEL));
                }
            }
            _ => self.set(now, to, State::Shown { label: wanted.into(), last_sent: None }),
        }
    }

    pub(super) fn hide(&mut self, now: Time, to: &Address) {
        self.set(now, to, State::Hiding { failures: 0 });
    }

    pub(super) fn due(&self) -> Option<Time> {
        self.candidates().map(|(_, due)| due).reduce(Time::earlier)
    }

    pub(super) fn poll(&mut self, now: Time) -> Option<(String, Request)> {
        let conversation = self.candidates().find(|(_, due)| now.reached(*due))?.0.clone();
        let sign = self.signs.get_mut(&conversation)?;
        let (route, fields) = match &mut sign.state {
            State::Hiding { .. } => ("typing", json!({"started": false})),
            State::Shown { label, last_sent } => {
                sign.due = now + REFRESH;
                match last_sent.replace(now) {
                    None => ("responding", json!({"message_id": sign.to.message, "label": label})),
                    Some(_) => ("typing", json!({"started": true, "label": label})),
                }
            }
        };
        self.budget.spend(now, 1, WINDOW);
        self.calls.insert(conversation.clone(), matches!(sign.state, State::Hiding { .. }));
        let path = format!("/v1/conversations/{}/{route}", segment(&conversation));
        Some((conversation, Request::post(path, &invoked(&sign.to, fields))))
    }

    pub(super) fn handle(&mut self, now: Time, conversation: &str, reply: &Reply, rng: &mut Rng) {
        let may_pass = if let Reply::Passing { wait, .. } = reply { Some(*wait) } else { None };
        self.budget.bar(now, may_pass.flatten());
        if self.calls.remove(conversation) == Some(true)
            && let Some(Sign { to, state: State::Hiding { failures }, due }) =
                self.signs.get_mut(conversation)
        {
            *failures += 1;
            // A group's reply waits for this, and matters more.
            match may_pass.filter(|_| *failures < STOP_TRIES && !to.is_group()) {
                Some(wait) => *due = now + backoff(*failures, wait, rng),
                None => _ = self.signs.remove(conversation),
            }
        }
    }

    fn set(&mut self, now: Time, to: &Address, state: State) {
        self.signs.insert(to.conversation.clone(), Sign { to: to.clone(), state, due: now });
    }

    fn candidates(&self) -> impl Iterator<Item = (&String, Time)> {
        let free = self.signs.iter().filter(|(conversation, _)| !self.calls.contains_key(*conversation));
        free.map(|(conversation, sign)| {
            let limit = if matches!(sign.state, State::Hiding { .. }) { CALLS } else { STARTS };
            (conversation, self.budget.allows_at(sign.due, 1, limit))
        })
    }
}
