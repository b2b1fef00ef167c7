//! The relay's `system` and `desktop` channels, and the agent that calls through it.

use hermes_relay_core::connection::Failure;

use super::wire::{Down, Up, envelope};
use super::{Happening, World};
use crate::call::Call;
use crate::coverage::Seen;

pub(super) struct Relay {
    /// Each call that the agent has made, under its request id.
    pub(super) requests: Vec<Request>,
    /// Whether each conversation has been stored, as it is at its first prompt.
    pub(super) stored: Vec<bool>,
    /// The number of the one token that is valid.
    session: u32,
    codes: Vec<String>,
    repeats_to_come: usize,
}

pub(super) struct Request {
    pub(super) call: Call,
    socket: Option<usize>,
    pending: bool,
}

impl Relay {
    pub(super) fn new() -> Self {
        Self { requests: Vec::new(), stored: Vec::new(), session: 0, codes: Vec::new(), repeats_to_come: 0 }
    }

    pub(super) fn token(&self) -> String {
        format!("token-{}", self.session)
    }

    pub(super) fn register(&mut self, code: &str) {
        self.codes.push(code.into());
    }

    pub(super) fn revoke(&mut self) {
        self.session += 1;
    }

    pub(super) fn restart(&mut self) {
        self.codes.clear();
    }

    pub(super) fn is_idle(&self) -> bool {
        self.repeats_to_come == 0 && self.requests.iter().all(|request| !request.pending)
    }
}

impl World<'_> {
    /// The sockets that the relay takes for a PC, dead ones that it has yet to drop included.
    pub(super) fn desktops(&self) -> impl Iterator<Item = usize> {
        (0..self.sockets.len())
            .filter(|&at| self.sockets[at].held_by_relay && self.sockets[at].heard_on_desktop)
    }

    pub(super) fn relay_receives(&mut self, socket: usize, message: Up) {
        let state = &mut self.sockets[socket];
        if !matches!(message, Up::Dial) && (state.severed || !state.held_by_relay) {
            return;
        }
        state.heard_on_desktop |= message.is_on_desktop_channel();
        match message {
            Up::Dial => self.answer_dial(socket),
            Up::Close => self.relay_closes(socket, "closed"),
            Up::Token(token) => self.authenticate(socket, token == self.relay.token()),
            Up::Code(code) => {
                let known = self.relay.codes.extract_if(.., |known| *known == code).count() > 0;
                // Pairing ends the device's other sessions.
                self.relay.session += u32::from(known);
                self.seen.saw_if(known, Seen::CodeSpent);
                self.authenticate(socket, known);
            }
            Up::Ping(id) => self.send_down(socket, Down::Text(envelope("system", "pong", &id, "{}"))),
            Up::Status(_) | Up::Workspace | Up::Check => {}
            Up::Reply { request, .. } => self.conclude(request),
            Up::Attach => self.attach(socket),
            Up::Detach => state.gateway.stop(),
            Up::Rpc { id, request } => self.gateway_receives(socket, id, request),
        }
    }

    pub(super) fn relay_closes(&mut self, socket: usize, why: &str) {
        if std::mem::take(&mut self.sockets[socket].held_by_relay) {
            self.sockets[socket].gateway.stop();
            self.send_down(socket, Down::Closed(Failure::Lost(why.into())));
            for request in 0..self.relay.requests.len() {
                if self.relay.requests[request].socket == Some(socket) {
                    self.conclude(request);
                }
            }
        }
    }

    pub(super) fn agent_calls(&mut self, call: Call) {
        let (request, desktops) = (self.relay.requests.len(), self.desktops().count());
        let socket = self.desktops().next().filter(|_| desktops == 1);
        self.seen.saw_if(desktops > 1, Seen::DuplicateDesktop);
        self.relay.requests.push(Request { call, socket, pending: true });
        match socket {
            Some(socket) => {
                self.send_down(socket, Down::Command { request });
                self.clock.after(call.deed.wait(), Happening::AgentGivesUp { request });
            }
            None => self.conclude(request),
        }
    }

    pub(super) fn agent_calls_again(&mut self, call: Call) {
        self.relay.repeats_to_come -= 1;
        self.agent_calls(call);
    }

    pub(super) fn agent_gives_up(&mut self, request: usize) {
        self.seen.saw_if(self.relay.requests[request].pending, Seen::RelayGaveUp);
        self.conclude(request);
    }

    pub(super) fn resend_last_call(&mut self) {
        self.send_about_last_call(|request| Down::Command { request });
    }

    pub(super) fn cancel_last_call(&mut self) {
        self.send_about_last_call(|request| Down::Cancel { request });
    }

    fn send_about_last_call(&mut self, message: fn(usize) -> Down) {
        let desktop = self.desktops().last();
        if let Some((request, socket)) = self.relay.requests.len().checked_sub(1).zip(desktop) {
            self.send_down(socket, message(request));
        }
    }

    fn authenticate(&mut self, socket: usize, valid: bool) {
        let (kind, payload) = if valid {
            ("auth.ok", format!(r#"{{"session_token":"{}"}}"#, self.relay.token()))
        } else {
            ("auth.fail", r#"{"reason":"Invalid pairing code or session token"}"#.into())
        };
        self.sockets[socket].authenticated = valid;
        self.send_down(socket, Down::Text(envelope("system", kind, "", &payload)));
        if !valid {
            self.relay_closes(socket, "closed");
        }
    }

    /// The agent has its answer, whatever that is, and may make the same call again.
    fn conclude(&mut self, request: usize) {
        let Request { call, pending, .. } = &mut self.relay.requests[request];
        if std::mem::take(pending) && call.repeats > 0 {
            self.relay.repeats_to_come += 1;
            self.clock
                .after(call.repeat_after, Happening::AgentCalls(Call { repeats: call.repeats - 1, ..*call }));
        }
    }
}
