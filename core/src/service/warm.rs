//! Keeps a gateway started, with a conversation created, for the next local chat.
//!
//! Only a gateway that is being prepared has timers, and a failure is not retried until something changes.

use std::time::Instant;

use crate::channel::Envelopes;
use crate::chat::{Chat, ChatEvent, Conversation, Warm};
use crate::{Client, Time};

#[derive(Default)]
pub(super) struct Keeper {
    state: State,
    /// What was advertised when the gateway started, which is all that it will ever offer the agent.
    tools: Vec<&'static str>,
}

#[derive(Default)]
enum State {
    /// A new gateway is due. Attaching it ends whatever a borrower left running.
    #[default]
    Wanted,
    Preparing(Box<Chat>),
    Ready(Warm),
    Failed,
    Lent,
}

pub(super) enum Offer {
    Warm(Warm),
    /// The borrower has to start a gateway itself.
    Cold,
    NotYet,
}

impl Keeper {
    pub(super) fn tend(&mut self, now: Time, client: &mut Client, paused: bool) {
        if let State::Preparing(chat) = &mut self.state {
            std::iter::from_fn(|| chat.poll_transmit()).for_each(|message| client.send(message));
            let outcome = std::iter::from_fn(|| chat.poll_event()).find_map(|event| match event {
                ChatEvent::Opened { .. } => Some(true),
                ChatEvent::NotOpened(_) => Some(false),
                _ => None,
            });
            if let Some(opened) = outcome {
                self.state = chat.hand_back().filter(|_| opened).map_or(State::Failed, State::Ready);
            }
        }
        let due = match self.state {
            State::Wanted => true,
            // A pause lasts for one turn, and then the list is as it was.
            State::Ready(_) | State::Failed => !paused && self.tools != advertised(client),
            State::Preparing(_) | State::Lent => false,
        };
        if due {
            self.tools = advertised(client);
            self.prepare(now, None);
            self.tend(now, client, paused);
        }
    }

    pub(super) fn lend(&mut self, client: &mut Client) -> Offer {
        match std::mem::replace(&mut self.state, State::Lent) {
            State::Ready(warm) if self.tools == advertised(client) => Offer::Warm(warm),
            preparing @ State::Preparing(_) => {
                self.state = preparing;
                Offer::NotYet
            }
            _ => {
                // The borrower's gateway can come back to be kept.
                self.tools = advertised(client);
                Offer::Cold
            }
        }
    }

    pub(super) fn take_back(&mut self, now: Time, warm: Option<Warm>) {
        match warm {
            Some(warm) => self.prepare(now, Some(warm)),
            None => self.state = State::Wanted,
        }
    }

    /// Returns whether the gateway is being prepared, and so whether the messages can have mattered.
    pub(super) fn handle_lines(&mut self, now: Time, lines: &str) -> bool {
        let State::Preparing(chat) = &mut self.state else { return false };
        Envelopes::split(lines).for_each(|text| chat.handle_text(now, text));
        true
    }

    pub(super) fn handle_timeout(&mut self, now: Time) {
        if let State::Preparing(chat) = &mut self.state {
            chat.handle_timeout(now);
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        if let State::Preparing(chat) = &self.state { chat.poll_timeout() } else { None }
    }

    fn prepare(&mut self, now: Time, warm: Option<Warm>) {
        let mut chat = Chat::new(Conversation { questions: true, ..Conversation::default() });
        match warm {
            Some(warm) => chat.adopt(now, warm),
            None => chat.handle_connected(now),
        }
        chat.open(now, None);
        self.state = State::Preparing(Box::new(chat));
    }
}

fn advertised(client: &mut Client) -> Vec<&'static str> {
    super::router(client).advertised()
}
