//! Gives each session that is in use a gateway of its own.
//!
//! One gateway could hold them all, but a relay stops forwarding a gateway's output after one long line, and a
//! long conversation cannot then be resumed. Shared, one session's large file would end the others for good.

use std::time::{Duration, Instant};

use super::{Agent, Key, Output, Stage};
use crate::Time;
use crate::acp::RpcError;
use crate::channel::Envelopes;
use crate::chat::{Chat, Conversation, TurnError, Warm};

/// How many gateways one agent keeps. Each is a Python process on the server.
pub const GATEWAYS: usize = 4;

/// How long the tool service and the channel get to come up.
const DIALLING: Duration = Duration::from_secs(60);

/// Names one `tui` channel, and the gateway behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GatewayId(u64);

pub(super) struct Gateway {
    pub(super) chat: Chat,
    session: Option<Key>,
    link: Link,
}

/// A channel is never redialled: the next request that needs one makes a new one.
enum Link {
    Dialling {
        until: Time,
    },
    Up,
    /// It counts until it has ended, since a route can allow only one.
    Closing,
}

impl Gateway {
    pub(super) fn deadline(&self) -> Option<Instant> {
        match self.link {
            Link::Dialling { until } => Some(until.monotonic),
            Link::Up => self.chat.poll_timeout(),
            Link::Closing => None,
        }
    }

    fn is_usable(&self) -> bool {
        !matches!(self.link, Link::Closing)
    }
}

impl Agent {
    /// A channel has come up, with a gateway that is already started or with none.
    pub fn handle_up(&mut self, now: Time, id: GatewayId, warm: Option<Warm>) {
        let Some(gateway) = self.gateways.get_mut(&id).filter(|gateway| gateway.is_usable()) else { return };
        // A connection that moves to another route leaves its gateway behind.
        if matches!(std::mem::replace(&mut gateway.link, Link::Up), Link::Up) {
            gateway.chat.handle_disconnected(None);
        }
        match warm {
            Some(warm) => gateway.chat.adopt(now, warm),
            None => gateway.chat.handle_connected(now),
        }
        self.settle(now);
    }

    /// Messages on a channel, one to a line.
    pub fn handle_envelopes(&mut self, now: Time, id: GatewayId, lines: &str) {
        if let Some(Gateway { chat, link: Link::Up, .. }) = self.gateways.get_mut(&id) {
            Envelopes::split(lines).for_each(|text| chat.handle_text(now, text));
            self.settle(now);
        }
    }

    /// A channel has ended, or could not be opened. `why` names the cause and the next step.
    pub fn handle_ended(&mut self, now: Time, id: GatewayId, why: &str) {
        self.lose(now, id, why);
        self.gateways.remove(&id);
        self.settle(now);
    }

    pub(super) fn expire_gateways(&mut self, now: Time) {
        for id in self.gateway_ids() {
            match self.gateway(id).link {
                Link::Dialling { until } if now.reached(until) => {
                    self.lose(now, id, "the relay did not answer in a minute. Try: hermes-relay acp --check");
                    self.hang_up(id);
                }
                Link::Up => self.gateway(id).chat.handle_timeout(now),
                Link::Dialling { .. } | Link::Closing => {}
            }
        }
    }

    pub(super) fn read_gateways(&mut self, now: Time) {
        for id in self.gateway_ids() {
            while let Some(event) = self.gateway(id).chat.poll_event() {
                if let Some(event) = self.handle_listed(id, event)
                    && let Some(session) = self.gateway(id).session
                {
                    self.handle_event(now, session, event);
                }
            }
            if let Some(session) = self.gateway(id).session {
                self.note_conversation(now, session);
            }
        }
    }

    /// Starts what waits to be opened or submitted, oldest first. Returns whether anything was.
    pub(super) fn advance_sessions(&mut self, now: Time) -> bool {
        let is_due = |session: &super::Session| match &session.opening {
            Some(opening) => opening.stage == Stage::Due,
            None => session.turn.is_none() && session.prompts.front().is_some_and(|next| next.is_ready()),
        };
        let mut due: Vec<_> =
            self.sessions.iter().filter(|(_, it)| is_due(it)).map(|(key, it)| (it.used, *key)).collect();
        due.sort();
        due.into_iter().any(|(_, key)| self.advance_session(now, key))
    }

    /// A gateway that can take a request with no conversation.
    pub(super) fn any_gateway(&mut self, now: Time) -> Option<GatewayId> {
        let usable = self.gateways.iter().filter(|(_, gateway)| gateway.is_usable());
        let quietest = usable.min_by_key(|(_, it)| it.session.map(|key| !self.sessions[&key].is_idle()));
        quietest.map(|(id, _)| *id).or_else(|| self.dial(now, self.setup.directory.clone()))
    }

    pub(super) fn hang_up(&mut self, id: GatewayId) {
        let gateway = self.gateways.get_mut(&id).expect("only a live gateway is hung up");
        if !matches!(std::mem::replace(&mut gateway.link, Link::Closing), Link::Closing) {
            gateway.session = None;
            let last = std::iter::from_fn(|| gateway.chat.poll_transmit());
            self.outputs.extend(last.map(|message| Output::Send(id, message)));
            self.outputs.push_back(Output::HangUp(id, gateway.chat.hand_back()));
            self.reissue_listings(id);
        }
    }

    pub(super) fn vacate(&mut self, session: Key) {
        if let Some(id) = self.gateway_of(session) {
            self.gateway(id).session = None;
        }
    }

    pub(super) fn chat(&mut self, session: Key) -> Option<&mut Chat> {
        self.gateway_of(session).map(|id| &mut self.gateway(id).chat)
    }

    pub(super) fn gateway(&mut self, id: GatewayId) -> &mut Gateway {
        self.gateways.get_mut(&id).expect("a gateway is removed only once it has ended")
    }

    pub(super) fn gateway_of(&self, session: Key) -> Option<GatewayId> {
        self.gateways.iter().find(|(_, gateway)| gateway.session == Some(session)).map(|(id, _)| *id)
    }

    pub(super) fn gateway_ids(&self) -> Vec<GatewayId> {
        self.gateways.keys().copied().collect()
    }

    fn advance_session(&mut self, now: Time, key: Key) -> bool {
        let own = self.gateway_of(key);
        let Some(id) = own.or_else(|| self.free_gateway(now, key)) else { return false };
        let session = self.session(key);
        let is_opening = session.opening.as_mut().map(|opening| opening.stage = Stage::Begun).is_some();
        if is_opening || own.is_none() {
            let conversation = session.conversation.clone();
            let gateway = self.gateway(id);
            // An unused conversation would be taken up again, under an id that another session has.
            gateway.chat.spend();
            gateway.chat.open(now, conversation);
            // What it says on leaving is not for this session.
            gateway.session = None;
            self.read_gateways(now);
            self.gateway(id).session = Some(key);
        }
        if !is_opening {
            self.submit(now, key);
        }
        true
    }

    /// One with no session, else a new one, else that of the idle session with the least to lose.
    fn free_gateway(&mut self, now: Time, key: Key) -> Option<GatewayId> {
        let usable = || self.gateways.iter().filter(|(_, gateway)| gateway.is_usable());
        let vacant = usable().find(|(_, gateway)| gateway.session.is_none()).map(|(id, _)| *id);
        let taken = usable().filter_map(|(id, gateway)| Some((*id, &self.sessions[&gateway.session?])));
        let idle = taken.filter(|(_, session)| session.is_idle());
        let spare =
            idle.min_by_key(|(_, session)| (session.conversation.is_some(), session.used)).map(|(id, _)| id);
        vacant.or_else(|| self.dial(now, self.sessions[&key].cwd.clone())).or(spare)
    }

    fn dial(&mut self, now: Time, project: String) -> Option<GatewayId> {
        if self.gateways.len() >= if self.service.is_exclusive { 1 } else { GATEWAYS } {
            return None;
        }
        let id = GatewayId(self.next_key().0);
        let settings =
            Conversation { resume: None, json: false, questions: true, ..self.setup.conversation.clone() };
        let link = Link::Dialling { until: now + DIALLING };
        self.gateways.insert(id, Gateway { chat: Chat::detailed(settings), session: None, link });
        self.outputs.push_back(Output::Dial(id, project.into()));
        Some(id)
    }

    /// Fails all that waits on a channel.
    fn lose(&mut self, now: Time, id: GatewayId, why: &str) {
        let Some(gateway) = self.gateways.get_mut(&id) else { return };
        let was_sent = gateway.chat.is_running();
        let error = RpcError::new(RpcError::INTERNAL, why);
        if let Some(key) = gateway.session.take() {
            let cut_off = format!("{}, and its prompt was not sent again: {why}", TurnError::CutOff(None));
            self.end_turn(
                now,
                key,
                Err(RpcError::new(RpcError::INTERNAL, if was_sent { &cut_off } else { why })),
            );
            self.fail_opening(key, &error);
        }
        self.fail_listings(&error, |gateway| gateway == Some(id));
    }
}
