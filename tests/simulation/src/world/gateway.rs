//! The agent's process behind the `tui` channel.

use std::collections::VecDeque;

use super::wire::{Down, Rpc, envelope};
use super::{Happening, World};
use crate::Ms;
use crate::checks::word;
use crate::coverage::Seen;
use crate::schedule::Reply;

/// The gateway is another process, so the relay answers a ping sooner than it answers a request.
const ANSWER_TAKES: Ms = 20;

#[derive(Default)]
pub(super) struct Gateway {
    /// Counts the processes on this socket. It is also the conversation's live id.
    process: u32,
    forwarding: bool,
    conversation: usize,
    turn: Option<usize>,
    script: VecDeque<(Ms, Line)>,
    scripts: u32,
}

enum Line {
    Ready,
    Event(&'static str, String),
    /// The event that ends the turn.
    Last(&'static str, String),
    /// A line of more than 64 KiB, after which the relay forwards nothing.
    Oversize,
    Exit,
}

impl Gateway {
    pub(super) fn stop(&mut self) {
        *self = Self { process: self.process + 1, scripts: self.scripts + 1, ..Self::default() };
    }
}

impl World<'_> {
    pub(super) fn attach(&mut self, socket: usize) {
        self.sockets[socket].gateway.stop();
        self.sockets[socket].gateway.forwarding = true;
        self.send_down(socket, Down::Text(envelope("tui", "tui.attached", "", "{}")));
        let start_takes = match self.rng.u8(..40) {
            0 => 70_000,
            1 | 2 => self.rng.u64(..30_000),
            _ => self.rng.u64(..900),
        };
        self.play_script(socket, [(start_takes, Line::Ready)].into());
    }

    pub(super) fn gateway_receives(&mut self, socket: usize, id: u64, request: Rpc) {
        let gateway = &mut self.sockets[socket].gateway;
        if !gateway.forwarding {
            return;
        }
        let live = gateway.process;
        let outcome = match request {
            Rpc::Create => {
                gateway.conversation = self.relay.stored.len();
                self.relay.stored.push(false);
                format!(
                    r#""result":{{"session_id":"{live}","stored_session_id":"{}"}}"#,
                    gateway.conversation
                )
            }
            Rpc::Resume { conversation } if self.relay.stored[conversation] => {
                gateway.conversation = conversation;
                self.seen.saw(Seen::ConversationResumed);
                format!(r#""result":{{"session_id":"{live}","resumed":"{conversation}"}}"#)
            }
            Rpc::Resume { .. } => r#""error":{"code":4007,"message":"session not found"}"#.into(),
            Rpc::Submit { turn } => {
                require!(gateway.turn.replace(turn).is_none(), "no prompt is sent into a running turn");
                self.relay.stored[gateway.conversation] = true;
                let prompt = self.turns[turn].prompt;
                self.play_script(
                    socket,
                    script(turn, prompt.reply).into_iter().map(|line| (prompt.pace, line)).collect(),
                );
                r#""result":{"status":"streaming"}"#.into()
            }
            Rpc::Interrupt if gateway.turn.is_some_and(|turn| !self.turns[turn].prompt.ignores_interrupt) => {
                let last = Line::Last("message.complete", r#"{"text":null,"status":"interrupted"}"#.into());
                self.play_script(socket, [(100, last)].into());
                r#""result":{"status":"interrupted"}"#.into()
            }
            Rpc::Interrupt | Rpc::Other => r#""result":{}"#.into(),
        };
        let line = envelope("tui", "tui.rpc.response", "", &format!(r#"{{"id":{id},{outcome}}}"#));
        self.clock.after(ANSWER_TAKES, Happening::GatewayAnswers { socket, gateway: live, line });
    }

    pub(super) fn gateway_goes_on(&mut self, socket: usize, script: u32) {
        let gateway = &mut self.sockets[socket].gateway;
        let Some((_, line)) = gateway.script.pop_front_if(|_| gateway.scripts == script) else { return };
        if let Some(&(delay, _)) = gateway.script.front() {
            self.clock.after(delay, Happening::GatewayGoesOn { socket, script });
        }
        let live = gateway.process;
        gateway.turn.take_if(|_| matches!(line, Line::Last(..)));
        let params = match line {
            Line::Ready => r#""type":"gateway.ready""#.into(),
            Line::Event(kind, payload) | Line::Last(kind, payload) => {
                format!(r#""type":"{kind}","session_id":"{live}","payload":{payload}"#)
            }
            Line::Oversize => return gateway.forwarding = false,
            Line::Exit => {
                gateway.stop();
                self.nodes[self.sockets[socket].node].gateway_died = true;
                return self.send_down(
                    socket,
                    Down::Text(envelope("tui", "tui.error", "", r#"{"message":"gone"}"#)),
                );
            }
        };
        self.gateway_says(
            socket,
            live,
            envelope("tui", "tui.rpc.event", "", &format!(r#"{{"params":{{{params}}}}}"#)),
        );
    }

    pub(super) fn gateway_says(&mut self, socket: usize, process: u32, line: String) {
        let gateway = &self.sockets[socket].gateway;
        if gateway.process == process && gateway.forwarding {
            self.send_down(socket, Down::Text(line));
        }
    }

    fn play_script(&mut self, socket: usize, script: VecDeque<(Ms, Line)>) {
        let gateway = &mut self.sockets[socket].gateway;
        gateway.scripts += 1;
        if let Some(&(delay, _)) = script.front() {
            self.clock.after(delay, Happening::GatewayGoesOn { socket, script: gateway.scripts });
        }
        gateway.script = script;
    }
}

fn script(turn: usize, reply: Reply) -> Vec<Line> {
    let words = |from, to| (from..to).map(|place| word(turn, place)).collect::<Vec<_>>().join(" ");
    let delta = |from, to| Line::Event("message.delta", format!(r#"{{"text":"{} "}}"#, words(from, to)));
    let complete = |from, to, status| {
        Line::Last("message.complete", format!(r#"{{"text":"{}","status":"{status}"}}"#, words(from, to)))
    };
    match reply {
        Reply::Streamed => vec![delta(0, 1), delta(1, 3), delta(3, 4), complete(0, 4, "complete")],
        Reply::OnlyWhole => vec![complete(0, 4, "complete")],
        Reply::LosesLastDelta => vec![delta(0, 2), complete(0, 4, "complete")],
        Reply::AroundATool => vec![
            delta(0, 1),
            Line::Event(
                "message.interim",
                format!(r#"{{"text":"{}","already_streamed":false}}"#, words(0, 2)),
            ),
            Line::Event("tool.start", r#"{"name":"terminal"}"#.into()),
            Line::Event("approval.request", r#"{"command":"rm"}"#.into()),
            delta(2, 3),
            complete(2, 4, "complete"),
        ],
        Reply::ModelFails => vec![complete(0, 1, "error")],
        Reply::GatewayFails => {
            vec![delta(0, 1), Line::Last("error", format!(r#"{{"message":"{}"}}"#, words(0, 1)))]
        }
        Reply::GatewayDies => vec![delta(0, 1), Line::Exit],
        Reply::Oversize => vec![delta(0, 4), Line::Oversize],
        Reply::Never => Vec::new(),
    }
}
