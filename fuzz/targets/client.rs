//! The whole client, under any order of network events, messages, clock changes and user commands.
//!
//! `Host` checks each output as it appears. This adds what holds over a whole run.
#![no_main]

use std::time::Duration;

use arbitrary::Arbitrary;
use hermes_relay_core::access::Preset;
use hermes_relay_core::chat::ChatEvent;
use hermes_relay_core::connection::{Failure, SocketId};
use hermes_relay_core::grants::Answer;
use hermes_relay_core::host::Pin;
use hermes_relay_core::limits;
use hermes_relay_core::router::RELAY_WAIT;
use hermes_relay_core::tools::ToolError;
use hermes_relay_fuzz::{Host, relay};
use serde_json::json;

const TOOLS: [&str; 6] = ["read_file", "write_file", "patch", "unzip", "terminal", "unknown"];
const PATHS: [&str; 6] = ["a", "b", "~/.bashrc", "~/.hermes/x", "link/x", "../.hermes"];
const PATCH: &str = "@@ -1 +1 @@\n-one\n+1\n";
const GATEWAY_EVENTS: [&str; 9] = [
    "gateway.ready",
    "message.delta",
    "message.interim",
    "message.complete",
    "tool.start",
    "tool.complete",
    "approval.request",
    "clarify.request",
    "error",
];

#[derive(Arbitrary, Debug)]
enum Step {
    Open { other_key: bool },
    Accept,
    Refuse { for_good: bool },
    Break { rate_limited: bool },
    Backlog(u8),
    OldSocket,
    Pong,
    Call { id: u8, tool: u8, path: u8 },
    Cancel { id: u8 },
    GatewayEvent { kind: u8, text: char },
    GatewayReply { ok: bool },
    GatewayError,
    Finish { which: u8, ok: bool },
    FinishAll,
    Answer { which: u8, approve: bool, edit: bool },
    Access(u8),
    Pause(bool),
    Submit,
    Interrupt,
    RetryNow,
    Quit,
    Wait { quarter_seconds: u8 },
    Sleep { seconds: u8 },
    SetClockBack { seconds: u8 },
}

struct Run {
    host: Host,
    first_socket: SocketId,
    /// The calls that reached a client that was online, each with its socket.
    calls: Vec<(SocketId, String)>,
    turns: usize,
    approvals: usize,
}

libfuzzer_sys::fuzz_target!(|steps: Vec<Step>| {
    let host = Host::new(Preset::AskEveryTime, false);
    let mut run = Run { first_socket: host.socket.unwrap(), host, calls: Vec::new(), turns: 0, approvals: 0 };
    for step in steps {
        run.take(step);
        run.host.settle();
        assert!(run.host.approved <= run.approvals, "more ran than the user approved");
        assert!(run.host.client.tools().unwrap().questions().count() <= limits::APPROVALS);
        assert!(run.ended_turns() <= run.turns, "a turn ended twice");
    }
    run.conclude();
});

impl Run {
    fn take(&mut self, step: Step) {
        let host = &mut self.host;
        let (now, socket) = (host.now, host.socket.unwrap_or(self.first_socket));
        match step {
            Step::Open { other_key } => host.open(Pin::of(&[other_key.into()])),
            Step::Accept => host.receive(&relay::auth_ok()),
            Step::Refuse { for_good } => {
                let reason = if for_good { "Invalid pairing code or session token" } else { "Too slow" };
                host.receive(&relay::envelope("system", "auth.fail", json!({ "reason": reason })));
            }
            Step::Break { rate_limited } => {
                let cause = if rate_limited { Failure::RateLimited } else { Failure::Lost("reset".into()) };
                host.client.handle_closed(now, socket, cause);
            }
            Step::Backlog(size) => host.client.handle_backlog(now, socket, usize::from(size) << 22),
            Step::OldSocket if host.socket != Some(self.first_socket) => {
                let call = relay::call("old", "desktop_read_file", json!({ "path": "a" }));
                host.client.handle_opened(now, self.first_socket, Some(Pin::of(b"old")));
                host.client.handle_text(now, self.first_socket, &relay::auth_ok());
                host.client.handle_text(now, self.first_socket, &call);
                host.client.handle_closed(now, self.first_socket, Failure::Rejected("old".into()));
            }
            Step::OldSocket => {}
            Step::Pong => answer_ping(host),
            Step::Call { id, tool, path } => {
                self.calls.extend(host.client.is_online().then(|| (socket, id.to_string())));
                let path = pick(&PATHS, path);
                let args = json!({
                    "path": path, "source": "a", "dest": path, "content": "new", "patch": PATCH, "command": "ls",
                });
                host.receive(&relay::call(&id.to_string(), &format!("desktop_{}", pick(&TOOLS, tool)), args));
            }
            Step::Cancel { id } => {
                let payload = json!({ "request_id": id.to_string() });
                host.receive(&relay::envelope("desktop", "desktop.cancel", payload));
            }
            Step::GatewayEvent { kind, text } => {
                host.receive(&relay::gateway_event(pick(&GATEWAY_EVENTS, kind), json!({ "text": text })));
            }
            Step::GatewayReply { ok } => {
                let request = host.sent.iter().rfind(|message| message["type"] == "tui.rpc.request");
                let id = request.map_or(json!(0), |request| request["payload"]["id"].clone());
                let error = relay::envelope("tui", "tui.rpc.response", json!({ "id": id, "error": {} }));
                host.receive(&if ok { relay::conversation_opened(&id) } else { error });
            }
            Step::GatewayError => host.receive(&relay::envelope("tui", "tui.error", json!({}))),
            Step::Finish { .. } if host.work.is_empty() => {}
            Step::Finish { which, ok } => match host.work.remove(usize::from(which) % host.work.len()) {
                work if ok => host.finish(work),
                work => host.client.handle_done(now, work.fail(ToolError::new("failed"))),
            },
            Step::FinishAll => host.finish_all(),
            Step::Answer { which, approve, edit } => {
                let router = host.client.tools().unwrap();
                let Some(question) = router.questions().nth(usize::from(which % 4)).cloned() else { return };
                let answer = match (approve, edit) {
                    (true, true) => Answer::Edit(PATCH.replace("+1", "+edited")),
                    (true, false) => Answer::Approve,
                    (false, _) => Answer::Reject(None),
                };
                self.approvals += usize::from(router.handle_answer(now, &question.id, answer) && approve);
            }
            Step::Access(preset) => {
                host.client.tools().unwrap().set_access(now, pick(&Preset::ALL, preset).into());
            }
            Step::Pause(paused) => host.client.tools().unwrap().set_paused(now, paused),
            Step::Submit => {
                self.turns += usize::from(host.client.submit(now, self.turns.to_string()).is_ok())
            }
            Step::Interrupt => host.client.interrupt(now),
            Step::RetryNow => _ = host.client.retry_now(now),
            Step::Quit => host.client.close(now),
            Step::Wait { quarter_seconds } => host.wait(Duration::from_millis(250) * quarter_seconds.into()),
            Step::Sleep { seconds } => host.now.wall += Duration::from_secs(seconds.into()),
            Step::SetClockBack { seconds } => host.now.wall -= Duration::from_secs(seconds.into()),
        }
    }

    /// On a link that stays up, each call has its one reply in time. After a close, everything ends.
    fn conclude(mut self) {
        let host = &mut self.host;
        for _ in 0..RELAY_WAIT.as_secs() {
            answer_ping(host);
            host.wait(Duration::from_secs(1));
        }
        if host.client.is_online() {
            let calls = self.calls.iter().filter(|(socket, _)| Some(*socket) == host.socket);
            let mut calls: Vec<_> = calls.map(|(_, id)| id.as_str()).collect();
            let mut replies: Vec<_> = host.replies().collect();
            calls.sort_unstable();
            replies.sort_unstable();
            assert_eq!(replies, calls);
        }
        host.client.close(host.now);
        host.settle();
        host.wait(Duration::from_secs(2));
        host.finish_all();
        assert!(host.stopped && host.socket.is_none());
        assert!(!host.client.tools().unwrap().has_work_out());
        assert_eq!(host.client.poll_timeout(), None, "a stopped client still wants waking");
        assert_eq!(self.ended_turns(), self.turns, "a turn never ended");
    }

    fn ended_turns(&self) -> usize {
        self.host.chat.iter().filter(|event| matches!(event, ChatEvent::Ended(_))).count()
    }
}

fn answer_ping(host: &mut Host) {
    if let Some(ping) = host.sent.iter().rfind(|message| message["type"] == "ping") {
        let pong = json!({ "channel": "system", "type": "pong", "id": ping["id"], "payload": {} });
        host.receive(&pong.to_string());
    }
}

fn pick<T: Copy>(choices: &[T], index: u8) -> T {
    choices[usize::from(index) % choices.len()]
}
