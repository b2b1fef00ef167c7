//! Lends the channels of a service's socket to its fronts, one front to a channel.
//!
//! A borrowing lasts for one socket, so nothing that a front wrote for one connection can reach the next.

use std::collections::{BTreeMap, VecDeque};

use serde_json::json;

use super::control::{Lent, Notice};
use super::warm::{Keeper, Offer};
use super::{FrontId, Output};
use crate::channel::Channel;
use crate::chat::Warm;
use crate::connection::ConnectionEvent;
use crate::{Client, Event, Time, wire};

#[derive(Default)]
pub(super) struct Lending {
    borrowers: BTreeMap<Channel, Borrower>,
    keeper: Option<Keeper>,
    /// What a borrower is told of the socket, while there is one.
    socket: Option<Lent>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Borrower {
    /// For the socket, or for the warm gateway.
    Waiting(FrontId),
    Using(FrontId),
}

impl Lending {
    pub(super) fn keep_warm(&mut self, client: &mut Client) {
        client.carry(Channel::Tui);
        self.keeper = Some(Keeper::default());
    }

    /// Whether the channel was free.
    pub(super) fn borrow(&mut self, client: &mut Client, front: FrontId, channel: Channel) -> bool {
        let free = !self.borrowers.contains_key(&channel) && self.channel_of(front).is_none();
        if free {
            client.carry(channel);
            self.borrowers.insert(channel, Borrower::Waiting(front));
        }
        free
    }

    pub(super) fn send(&self, client: &mut Client, front: FrontId, text: String) {
        if let Some((channel, Borrower::Using(_))) = self.channel_of(front)
            && channel.permits(&text)
        {
            client.send(text.into());
        }
    }

    /// The front has hung up, or has returned its channel in good order, with the gateway if that is fit to keep.
    pub(super) fn take_back(&mut self, now: Time, client: &mut Client, front: FrontId, how: Parting) {
        let Some((channel, borrower)) = self.channel_of(front) else { return };
        self.borrowers.remove(&channel);
        match (borrower, channel, &mut self.keeper, how) {
            (Borrower::Waiting(_), ..) => {}
            (_, Channel::Tui, Some(keeper), Parting::Returned(warm)) => keeper.take_back(now, warm),
            (_, Channel::Tui, Some(keeper), Parting::HungUp) => keeper.take_back(now, None),
            // The socket stays open, so the relay does not end these by itself.
            (_, Channel::Tui, None, _) => {
                client.send(wire::envelope("tui", "tui.detach", "detach", &json!({})))
            }
            (_, Channel::Terminal, _, Parting::HungUp) => {
                client.send(wire::envelope("terminal", "terminal.detach", "detach", &json!({})));
            }
            (_, Channel::Terminal | Channel::Chat, ..) => {}
        }
    }

    /// Returns whether [`settle`](Self::settle) may have something to do.
    pub(super) fn handle_event(&mut self, now: Time, event: &Event, outputs: &mut VecDeque<Output>) -> bool {
        match event {
            Event::Envelopes(envelopes) => {
                for (&channel, borrower) in &self.borrowers {
                    if let Borrower::Using(front) = *borrower
                        && envelopes.channel.is_none_or(|named| named == channel)
                    {
                        outputs.push_back(Output::Notify(front, Notice::Envelopes(envelopes.lines.clone())));
                    }
                }
                self.keeper.as_mut().is_some_and(|keeper| keeper.handle_lines(now, &envelopes.lines))
            }
            Event::Connection(ConnectionEvent::Connected(session)) => {
                self.recall("the connection has moved", outputs);
                let (server_version, route) = (session.server_version.clone(), session.route.url.to_string());
                self.socket = Some(Lent { server_version, route, warm: None });
                true
            }
            Event::Connection(ConnectionEvent::Retrying { cause, .. }) => {
                self.recall(&cause.to_string(), outputs);
                false
            }
            _ => false,
        }
    }

    pub(super) fn handle_timeout(&mut self, now: Time) {
        self.keeper.iter_mut().for_each(|keeper| keeper.handle_timeout(now));
    }

    pub(super) fn deadline(&self) -> Option<std::time::Instant> {
        self.keeper.as_ref()?.deadline()
    }

    /// Tends the warm gateway, and starts the borrowings that can start.
    pub(super) fn settle(
        &mut self,
        now: Time,
        client: &mut Client,
        paused: bool,
        outputs: &mut VecDeque<Output>,
    ) {
        client.set_in_use(!self.borrowers.is_empty());
        let Some(socket) = self.socket.as_ref().filter(|_| client.is_online()) else { return };
        if let Some(keeper) = &mut self.keeper {
            keeper.tend(now, client, paused);
        }
        for (&channel, borrower) in &mut self.borrowers {
            let Borrower::Waiting(front) = *borrower else { continue };
            let warm = match self.keeper.as_mut().filter(|_| channel == Channel::Tui).map(|k| k.lend(client))
            {
                Some(Offer::NotYet) => continue,
                Some(Offer::Warm(warm)) => Some(warm),
                Some(Offer::Cold) | None => None,
            };
            *borrower = Borrower::Using(front);
            let lent = Lent { warm, ..socket.clone() };
            outputs.push_back(Output::Notify(front, Notice::Lent(Box::new(lent))));
        }
    }

    /// The socket is gone, and the gateway with it.
    fn recall(&mut self, why: &str, outputs: &mut VecDeque<Output>) {
        self.socket = None;
        self.keeper.iter_mut().for_each(|keeper| *keeper = Keeper::default());
        self.borrowers.retain(|_, borrower| {
            let Borrower::Using(front) = *borrower else { return true };
            outputs.push_back(Output::Notify(front, Notice::Recalled(why.into())));
            false
        });
    }

    fn channel_of(&self, front: FrontId) -> Option<(Channel, Borrower)> {
        let mut borrowers = self.borrowers.iter().map(|(&channel, &borrower)| (channel, borrower));
        borrowers.find(|(_, borrower)| [Borrower::Waiting(front), Borrower::Using(front)].contains(borrower))
    }
}

pub(super) enum Parting {
    Returned(Option<Warm>),
    HungUp,
}
