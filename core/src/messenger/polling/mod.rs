//! The Relay messenger's HTTP API as it was documented on 22 August 2026, with events by long poll.

mod enrolment;
mod http;
mod inbox;
mod origin;
mod outbox;
mod pace;
mod typing;
mod wire;

use std::collections::VecDeque;

pub use enrolment::{Agent, Enrolled, Enrolment};
use fastrand::Rng;
use http::Reply;
pub use http::{Outcome, Request, Response};
use inbox::Inbox;
pub use origin::{InvalidOrigin, Origin};
use outbox::Outbox;
use typing::Typing;

use super::{Address, Care, Halt, Messenger, News, Post};
use crate::Time;
use crate::secret::SessionToken;

/// A [`Messenger`] over HTTP. Its driver makes each [`Request`] at once, beside any others, and brings back exactly
/// one [`Outcome`] for it, with its [`Ticket`].
pub struct Polling {
    token: SessionToken,
    inbox: Inbox,
    outbox: Outbox,
    typing: Typing,
    is_stopped: bool,
    news: VecDeque<News>,
    rng: Rng,
}

/// Says which request an outcome is of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ticket(Purpose);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Purpose {
    Inbox,
    /// With the post's key.
    Post(String),
    /// With the conversation.
    Typing(String),
}

impl Polling {
    /// Receives the events after `cursor`.
    pub fn new(now: Time, token: SessionToken, cursor: u64, seed: u64) -> Self {
        Self {
            token,
            inbox: Inbox::new(now, cursor),
            outbox: Outbox::default(),
            typing: Typing::default(),
            is_stopped: false,
            news: VecDeque::new(),
            rng: Rng::with_seed(seed),
        }
    }

    /// A service with other routes would refuse every post for good, so none is risked on it.
    fn may_send(&self) -> bool {
        self.inbox.knows_route()
    }
}

impl Messenger for Polling {
    type Transmit = (Ticket, Request);
    type Input = (Ticket, Outcome);

    fn handle_input(&mut self, now: Time, (Ticket(purpose), outcome): Self::Input) {
        let mut halt = None;
        match (Reply::from(outcome), purpose) {
            _ if self.is_stopped => {}
            (Reply::Refused(refusal), _) if refusal.status == http::UNAUTHORIZED => {
                halt = Some(Halt::Revoked)
            }
            (reply, Purpose::Inbox) => {
                halt = self.inbox.handle(now, reply, &mut self.news, &mut self.rng).err()
            }
            (reply, Purpose::Post(key)) => {
                self.news.extend(self.outbox.handle(now, key, reply, &mut self.rng))
            }
            (reply, Purpose::Typing(conversation)) => {
                self.typing.handle(now, &conversation, &reply, &mut self.rng)
            }
        }
        self.is_stopped |= halt.is_some();
        self.news.extend(halt.map(News::Stopped));
    }

    fn acknowledge(&mut self, now: Time) {
        self.inbox.acknowledge(now);
    }

    fn post(&mut self, now: Time, post: Post, care: Care) {
        self.outbox.push(now, post, care);
    }

    fn withdraw(&mut self, key: &str) {
        self.outbox.withdraw(key);
    }

    fn show_work(&mut self, now: Time, to: &Address, label: &str) {
        self.typing.show(now, to, label);
    }

    fn hide_work(&mut self, now: Time, to: &Address) {
        self.typing.hide(now, to);
    }

    fn poll_news(&mut self) -> Option<News> {
        self.news.pop_front()
    }

    fn poll_transmit(&mut self, now: Time) -> Option<Self::Transmit> {
        if self.is_stopped {
            return None;
        }
        let mut next = None;
        if self.may_send() {
            let post = self.outbox.poll(now, |to| self.typing.delays(to));
            next = post.map(|(key, request)| (Purpose::Post(key), request)).or_else(|| {
                self.typing.poll(now).map(|(conversation, request)| (Purpose::Typing(conversation), request))
            });
        }
        let (purpose, request) = next.or_else(|| Some((Purpose::Inbox, self.inbox.poll(now)?)))?;
        Some((Ticket(purpose), request.with_bearer(&self.token)))
    }

    fn poll_timeout(&self) -> Option<Time> {
        let sending = [self.outbox.due(|to| self.typing.delays(to)), self.typing.due()];
        let sending = sending.into_iter().flatten().filter(|_| self.may_send());
        sending.chain(self.inbox.due()).filter(|_| !self.is_stopped).reduce(Time::earlier)
    }

    fn is_quiet(&self) -> bool {
        self.is_stopped || self.outbox.is_empty() && self.typing.is_empty()
    }
}
