//! One [`Client`] with its driver: the loop that an embedder writes, watched by the checks.

use std::time::Duration;

use hermes_relay_core::chat::ChatEvent;
use hermes_relay_core::connection::{ConnectionEvent, Failure, Retry, Target, Transmit};
use hermes_relay_core::device::Device;
use hermes_relay_core::secret::{Credential, SessionToken};
use hermes_relay_core::service::Service;
use hermes_relay_core::{Client, Config, Event, limits};

use super::seat::Post;
use super::wire::{Down, Rpc, Up, envelope};
use super::{Local, World};
use crate::Ms;
use crate::checks::{Ledger, Turn};
use crate::coverage::Seen;
use crate::schedule::{Prompt, Trust};

const BLOCKED_FOR: Ms = 300_000;

pub(super) struct Node {
    pub(super) client: Client,
    pub(super) process: usize,
    /// The tool service, for as long as this client holds the seat.
    pub(super) post: Option<Post>,
    pub(super) ledger: Ledger,
    pub(super) socket: Option<usize>,
    /// The uptime at which it wants to be woken.
    pub(super) timer: Option<Ms>,
    pub(super) turn: Option<usize>,
    /// The uptime at which it started, or at which its timer ends a block.
    pub(super) may_dial: Ms,
    pub(super) alive: bool,
    pub(super) closing: bool,
    pub(super) stopped: bool,
    pub(super) knows_key: bool,
    pub(super) gateway_died: bool,
    blocked_until: Ms,
    /// The stored token, as it last read it.
    token: String,
    json: bool,
    was_connected: bool,
    code_sent: bool,
    rejected: bool,
    /// Whether it has been given a pairing that it has yet to try.
    repaired: bool,
}

impl World<'_> {
    pub(super) fn add_node(
        &mut self,
        process: usize,
        credential: Credential,
        configure: impl FnOnce(&mut Config),
    ) -> usize {
        let target = Target {
            retry: Retry::Always,
            ..Target::new(self.network.route(self.network.trust == Trust::Pinned), credential)
        };
        let mut config = Config::new(Device::default(), target);
        configure(&mut config);
        self.nodes.push(Node {
            json: config.conversation.json,
            client: Client::new(self.clock.time(), config, [self.rng.u8(..); 32]),
            process,
            post: None,
            ledger: Ledger::new(self.stored.clone()),
            socket: None,
            timer: None,
            turn: None,
            may_dial: self.clock.uptime(),
            blocked_until: 0,
            token: self.stored_token.clone(),
            alive: true,
            closing: false,
            stopped: false,
            knows_key: self.network.trust == Trust::Pinned,
            gateway_died: false,
            was_connected: false,
            code_sent: false,
            rejected: false,
            repaired: false,
        });
        self.nodes.len() - 1
    }

    pub(super) fn client_receives(&mut self, socket: usize, message: Down, arrived: Ms) {
        let state = &self.sockets[socket];
        if state.severed || !state.held_by_client {
            return;
        }
        let (index, id, now) = (state.node, state.id, self.clock.time());
        let node = &mut self.nodes[index];
        let text = match message {
            Down::Opened(pin) => {
                node.client.handle_opened(now, id, pin);
                return self.pump(index);
            }
            Down::Closed(cause) => {
                node.client.handle_closed(now, id, cause);
                return self.pump(index);
            }
            Down::Text(text) => text,
            Down::Cancel { request } => {
                node.ledger.cancel_requested(request);
                envelope("desktop", "desktop.cancel", "", &format!(r#"{{"request_id":"{request}"}}"#))
            }
            Down::Command { request } => {
                let call = self.relay.requests[request].call;
                if let Some(Post { roster, .. }) = node.post.as_ref().filter(|_| node.client.is_online()) {
                    node.ledger.dispatched(&self.clock, (request, call), socket, arrived, roster.folder());
                    self.seen.saw_if(roster.awaited(self.clock.uptime()) != 0, Seen::HeldForLenders);
                }
                let (tool, args) = (call.deed.tool(), call.deed.arguments());
                let command = format!(r#"{{"request_id":"{request}","tool":"{tool}","args":{args}}}"#);
                envelope("desktop", "desktop.command", "", &command)
            }
        };
        note!(self, "client {index} <- {text}");
        node.rejected |= text.contains("auth.fail");
        node.client.handle_text(now, id, &text);
        self.pump(index);
    }

    pub(super) fn time_out(&mut self, index: usize) {
        let (node, now) = (&mut self.nodes[index], self.clock.time());
        if !node.alive {
            return;
        }
        node.client.handle_timeout(now);
        if let Some(post) = &mut node.post {
            post.service.handle_timeout(now, &mut node.client);
        }
        self.pump(index);
        require!(self.nodes[index].timer.is_none_or(|timer| timer > self.clock.uptime()), "no timer spins");
    }

    pub(super) fn prompt(&mut self, index: usize, prompt: Prompt) {
        let (node, turn) = (&mut self.nodes[index], self.turns.len());
        if !node.alive {
            return;
        }
        let taken = node.client.submit(self.clock.time(), turn.to_string()).is_ok();
        require!(taken == node.turn.is_none(), "a prompt is taken unless a turn is under way");
        if taken {
            node.turn = Some(turn);
            self.turns.push(Turn::new(turn, prompt, node.json));
            if let Some(delay) = prompt.interrupt_after {
                self.later(delay, Local::UserInterrupts { node: index, turn });
            }
            self.pump(index);
        }
    }

    pub(super) fn interrupt(&mut self, index: usize, turn: usize) {
        let node = &mut self.nodes[index];
        if node.alive && node.turn == Some(turn) {
            self.turns[turn].interrupted = true;
            node.client.interrupt(self.clock.time());
            self.pump(index);
        }
    }

    /// The service is told of the pairing that has just been stored.
    pub(super) fn renew_pairing(&mut self) {
        if let Some(node) =
            self.seat.map(|node| &mut self.nodes[node]).filter(|node| node.token != self.stored_token)
        {
            node.client.set_pairing(vec![self.network.route(true)], SessionToken::new(&self.stored_token));
            (node.token, node.repaired) = (self.stored_token.clone(), true);
        }
    }

    /// Does all that a client asks for after an input, and then checks the invariants.
    pub(super) fn pump(&mut self, index: usize) {
        loop {
            let node = &mut self.nodes[index];
            if let Some(event) = node.client.poll_event() {
                note!(self, "client {index}: {event:?}");
                if let Some(post) = &mut node.post {
                    post.service.handle_event(self.clock.time(), &mut node.client, &event);
                }
                match event {
                    Event::Connection(event) => self.connection_event(index, event),
                    Event::Chat(event) => self.chat_event(index, &event),
                    Event::Tools(event) => self.tool_event(index, event),
                    Event::Terminal(event) => unreachable!("no client here opens a terminal: {event:?}"),
                    Event::Envelopes(_) => unreachable!("no client here carries a channel"),
                }
            } else if let Some(transmit) = node.client.poll_transmit() {
                self.transmit(index, transmit);
            } else if let Some(output) = node.post.as_mut().and_then(|post| post.service.poll_output()) {
                self.service_output(index, output);
            } else {
                break;
            }
        }
        let node = &mut self.nodes[index];
        let service = node.post.as_ref().map(|post| &post.service).and_then(Service::poll_timeout);
        let timer = node.client.poll_timeout().into_iter().chain(service).min();
        node.timer = timer.map(|instant| self.clock.uptime_at(instant));
        require!(node.timer.is_some() || node.stopped, "a running client always has a deadline");
        if node.client.tools().is_some() {
            node.ledger.end_step(&self.clock, node.socket.filter(|_| node.client.is_online()));
        }
        if let Some(post) = &node.post {
            post.roster.end_step(node.ledger.consent.open_questions());
        }
    }

    pub(super) fn drop_socket(&mut self, index: usize) {
        if let Some(socket) = self.nodes[index].socket.take() {
            self.sockets[socket].held_by_client = false;
            self.nodes[index].ledger.disconnected(socket);
            self.send_up(socket, Up::Close);
        }
    }

    fn connection_event(&mut self, index: usize, event: ConnectionEvent) {
        let node = &mut self.nodes[index];
        require!(!node.stopped, "no connection event follows the last");
        match event {
            ConnectionEvent::Connected(session) => {
                self.seen.saw_if(node.was_connected, Seen::Reconnected);
                node.knows_key = self.network.trust != Trust::Plain;
                if !std::mem::replace(&mut node.was_connected, true) && node.code_sent {
                    self.stored_token = session.token.expose().into();
                    self.later(self.processes[self.nodes[index].process].lag, Local::PairingChanges);
                }
            }
            ConnectionEvent::Retrying { cause: Failure::RateLimited, .. } => {
                (node.blocked_until, node.may_dial) =
                    (self.clock.now + BLOCKED_FOR, self.clock.uptime() + BLOCKED_FOR);
                self.seen.saw(Seen::RateLimited);
            }
            ConnectionEvent::Retrying { cause, delay, .. } => {
                let reasonable = Duration::from_millis(500)..=Duration::from_secs(30);
                require!(reasonable.contains(&delay), "backoff neither hammers nor dawdles", "{delay:?}");
                self.seen.saw_if(cause == Failure::Silent, Seen::DeadLinkNoticed);
            }
            ConnectionEvent::Stopped(cause) => {
                node.stopped = true;
                require!(node.turn.is_none(), "a turn ends before its client stops");
                match cause {
                    None => {}
                    Some(_) if node.repaired => require!(false, "a new pairing is tried before giving up"),
                    Some(Failure::Rejected(_)) => self.seen.saw(Seen::CredentialRejected),
                    Some(Failure::KeyChanged { .. }) => self.seen.saw(Seen::WrongKeyRefused),
                    Some(cause) => {
                        require!(
                            node.code_sent && !node.was_connected,
                            "only a final failure ends the retries",
                            "{cause}"
                        );
                    }
                }
            }
        }
    }

    fn chat_event(&mut self, index: usize, event: &ChatEvent) {
        let node = &mut self.nodes[index];
        let Some(turn) = node.turn.map(|turn| &mut self.turns[turn]) else {
            return require!(
                !matches!(event, ChatEvent::Text(_) | ChatEvent::Ended(_)),
                "a turn ends once, and last"
            );
        };
        turn.heard(event, node.gateway_died, &mut self.seen);
        if matches!(event, ChatEvent::Ended(_)) {
            node.turn = None;
            if turn.prompt.followed {
                let prompt = Prompt { followed: false, interrupt_after: None, ..turn.prompt };
                self.later(0, Local::UserPrompts { node: index, prompt });
            }
        }
    }

    fn transmit(&mut self, index: usize, transmit: Transmit) {
        let node = &mut self.nodes[index];
        let named = |id| node.socket.filter(|&socket| self.sockets[socket].id == id);
        match transmit {
            Transmit::Dial(id, _) => {
                note!(self, "client {index} dials");
                require!(node.socket.is_none(), "a client holds one socket");
                require!(!node.rejected || node.repaired, "a rejected credential is not tried again");
                self.seen.saw_if(node.rejected, Seen::SavedByNewPairing);
                require!(self.clock.now >= node.blocked_until, "a blocked address is left alone");
                (node.rejected, node.repaired) = (false, false);
                self.nodes[index].socket = Some(self.dial(index, id));
            }
            Transmit::Probe(..) => require!(false, "one route costs no probe"),
            Transmit::Text(id, text) => {
                note!(self, "client {index} -> {}", String::from_utf8_lossy(&text));
                require!(text.len() <= limits::OUTBOUND_MESSAGE, "no message exceeds the relay's limit");
                require!(named(id).is_some(), "nothing is sent on a socket that is gone");
                let socket = named(id).expect("that was just required");
                self.send(socket, Up::parse(&text));
            }
            Transmit::Close(id) => {
                note!(self, "client {index} closes");
                let socket = named(id).expect("only an open socket is closed");
                require!(
                    !node.ledger.owes_replies_on(socket),
                    "every call is answered before an orderly close"
                );
                self.nodes[index].closing = true;
                self.send_up(socket, Up::Close);
            }
            Transmit::Drop(id) => {
                note!(self, "client {index} drops its socket");
                if named(id).is_some() {
                    self.drop_socket(index);
                }
            }
        }
    }

    fn send(&mut self, socket: usize, message: Up) {
        let state = &mut self.sockets[socket];
        let node = &mut self.nodes[state.node];
        require!(!state.impostor, "a credential goes only to the key that is trusted");
        let is_auth = matches!(message, Up::Token(_) | Up::Code(_));
        require!(is_auth != state.authenticated, "a socket authenticates first, and once");
        match &message {
            Up::Code(_) => require!(!std::mem::replace(&mut node.code_sent, true), "a code is sent once"),
            Up::Status(tools) => node.ledger.advertised = Some(tools.clone()),
            Up::Reply { request, error } => {
                node.ledger.replied(self.clock.now, socket, *request, error.as_deref())
            }
            Up::Rpc { request: Rpc::Submit { turn }, .. } => self.turns[*turn].submitted(),
            _ => {}
        }
        if message.is_on_desktop_channel() && !std::mem::replace(&mut state.spoke_on_desktop, true) {
            let voices =
                self.sockets.iter().filter(|socket| socket.held_by_client && socket.spoke_on_desktop);
            require!(voices.count() == 1, "this PC has one live socket on the desktop channel");
        }
        self.send_up(socket, message);
    }
}
