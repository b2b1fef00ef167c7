//! What becomes of each message: nothing, a verdict, a stop, or a place in the queue.

use std::collections::BTreeMap;

use super::{Bridge, Event, GATHERING};
use crate::Time;
use crate::messenger::ledger::Entry;
use crate::messenger::{Message, Messenger, Post, Verdict};

const STOP: &str = "/stop";

impl<M: Messenger> Bridge<M> {
    pub(super) fn receive(&mut self, now: Time, message: Message) {
        // The gate comes first, so that a stranger cannot even push an id out of the ledger.
        if !self.is_owners(&message) || !self.record().see(&message.event) {
            return;
        }
        let Message { event, at, sequence, text, pressed, .. } = message;
        let ledger = self.record();
        if !at.is_group() {
            ledger.home.get_or_insert_with(|| at.conversation.clone());
        }
        let conversation = ledger.conversation(&at.conversation);
        conversation.heard = conversation.heard.max(sequence);
        if ledger.skipping {
            return self.events.push_back(Event::Skipped);
        }

        let words = if at.is_group() { without_mentions(&text) } else { text.trim() };
        if let Some(verdict) = pressed.or_else(|| Verdict::parse(words)) {
            if !self.take_verdict(now, &at, &verdict) {
                let notice = format!(
                    "That reads as the answer to an approval, but none with the id \"{}\" is open here. Nothing \
                     was done. If it was meant for the agent, word it differently.",
                    verdict.id
                );
                self.keep(now, Post::new(at, [event.as_str()], &notice));
            }
        } else if words.eq_ignore_ascii_case(STOP) {
            if !self.stop(now, &at.conversation) {
                self.keep(now, Post::new(at, [event.as_str()], "Nothing is running here."));
            }
        } else if text.trim().is_empty() {
            if let Some(to) = self.aside(&at) {
                self.keep(now, Post::new(to, [event.as_str()], "Only text is passed on to the agent."));
            }
        } else {
            let joins = self.gathering.insert(at.conversation.clone(), now + GATHERING).is_some();
            let entry = Entry { event, at: at.clone(), text: text.trim().into(), joins };
            self.record().conversation(&at.conversation).waiting.push(entry);
        }
    }

    /// Tells the owner about each conversation in whose history they wrote something that has not come here.
    pub(super) fn report_gap(&mut self, now: Time, history: Vec<Message>) {
        let heard = |id: &str| self.ledger.conversations.get(id).map_or(0, |conversation| conversation.heard);
        let mut missed = BTreeMap::<_, Vec<_>>::new();
        for message in history.into_iter().filter(|it| self.is_owners(it) && !self.ledger.skipping) {
            if message.sequence > heard(&message.at.conversation) {
                missed.entry(message.at.conversation.clone()).or_default().push(message);
            }
        }
        for messages in missed.into_values() {
            let last = messages.iter().max_by_key(|message| message.sequence).expect("each list has one");
            let notice = format!(
                "The messenger could not hand over everything since the bridge last ran. Up to {} of your messages \
                 {} may never reach the agent. Send again any that gets no answer.",
                messages.len(),
                if last.at.is_group() { "in a group" } else { "here" },
            );
            match self.aside(&last.at) {
                Some(to) => self.keep(now, Post::new(to, ["gap", &last.at.message], &notice)),
                None => self.events.push_back(Event::Unposted {
                    why: "there is no direct conversation".into(),
                    text: notice,
                }),
            }
        }
    }

    fn is_owners(&self, message: &Message) -> bool {
        message.user.as_ref() == Some(&self.setup.owner)
    }
}

/// In a group, a message starts with the name that invoked the agent.
fn without_mentions(text: &str) -> &str {
    let mut text = text.trim();
    while let Some((_, rest)) = text.strip_prefix('@').and_then(|rest| rest.split_once(char::is_whitespace)) {
        text = rest.trim_start();
    }
    text
}
