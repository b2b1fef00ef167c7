//! The `desktop` channel: which sockets are PCs, and the calls sent to them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::accounts::{Device, text};
use crate::host::{Host, SocketId};
use crate::timings::epoch_seconds;
use crate::transport::Outbox;

/// Bounds the record of responses, which a benchmark would otherwise grow without end.
const KEPT_RESPONSE_BYTES: usize = 16 << 20;
const RECENT_COMMANDS: usize = 20;

/// Why a call got no reply from a client. Over HTTP each is a 502.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// No socket has spoken on the `desktop` channel.
    #[error("No desktop client connected")]
    NoDesktop,
    /// Several have, and the call names no device.
    #[error("Multiple desktop clients are connected")]
    SeveralDesktops,
    /// No socket matches the device named.
    #[error("Unknown desktop device selector '{0}'")]
    UnknownDevice(String),
    /// Several sockets match the device named.
    #[error("Ambiguous desktop device selector '{0}'")]
    AmbiguousDevice(String),
    /// The client does not offer this tool.
    #[error("Desktop client does not advertise tool '{0}'")]
    NotAdvertised(String),
    /// The socket closed first.
    #[error("Desktop client disconnected")]
    Disconnected,
    /// The relay stopped waiting. The client is not told.
    #[error("Desktop client did not respond within {:.0}s", .0.as_secs_f64())]
    TimedOut(Duration),
}

type Args<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Default)]
pub(crate) struct Desktops {
    by_socket: BTreeMap<SocketId, Desktop>,
    latest: Advertisement,
    pending: BTreeMap<String, (SocketId, Sender<Value>)>,
    /// Newest first.
    recent_commands: VecDeque<Value>,
    responses: VecDeque<(Value, usize)>,
    response_bytes: usize,
}

struct Desktop {
    outbox: Outbox,
    device_id: String,
    device_name: String,
    advertisement: Advertisement,
}

#[derive(Clone, Default)]
struct Advertisement {
    status: Value,
    tools: BTreeSet<String>,
    seen_at: Option<f64>,
}

/// Sends a command and waits for the reply. Arguments stay raw, so lone surrogates pass through.
pub(crate) fn call(host: &Host, tool: &str, body: &[u8]) -> Result<Value, CallError> {
    #[derive(Serialize)]
    struct Command<'a> {
        request_id: &'a str,
        tool: &'a str,
        args: Args<'a>,
        target_device_id: &'a str,
    }
    // The real relay forwards a body that it cannot parse as no arguments at all.
    let mut args: Args = serde_json::from_slice(body).unwrap_or_default();
    let mut take =
        |key| serde_json::from_str(args.remove(key)?.get()).ok().filter(|s: &String| !s.is_empty());
    let selector = take("device").or_else(|| take("device_id"));

    let request_id = &Uuid::new_v4().to_string();
    let (reply, replied) = mpsc::channel();
    let (outbox, target) = host.state().desktops.begin(request_id, tool, selector.as_deref(), reply)?;
    let command =
        Command { request_id, tool, args, target_device_id: target["device_id"].as_str().unwrap_or("") };
    outbox.envelope("desktop", "desktop.command", Some(request_id), &command);

    let wait = match tool {
        _ if tool.starts_with("desktop_adb_") => host.timings.call * 10,
        _ if tool.starts_with("desktop_computer_") => host.timings.call * 6,
        _ => host.timings.call,
    };
    match replied.recv_timeout(wait) {
        Ok(mut response) => {
            response["target"] = target;
            Ok(response)
        }
        Err(RecvTimeoutError::Disconnected) => Err(CallError::Disconnected),
        Err(RecvTimeoutError::Timeout) => {
            let error = CallError::TimedOut(wait);
            host.state().desktops.give_up(request_id, &error);
            Err(error)
        }
    }
}

impl Desktops {
    /// Any message on the channel makes its socket a PC until it closes.
    pub(crate) fn join(&mut self, id: SocketId, outbox: &Outbox, device: Option<&Device>) {
        let desktop = self.by_socket.entry(id).or_insert_with(|| Desktop {
            outbox: outbox.clone(),
            device_id: String::new(),
            device_name: String::new(),
            advertisement: Advertisement { status: json!({}), ..Advertisement::default() },
        });
        if let Some(device) = device {
            desktop.device_name.clone_from(&device.device_name);
            if device.is_known() {
                desktop.device_id.clone_from(&device.device_id);
            }
        }
    }

    pub(crate) fn set_status(&mut self, id: SocketId, status: Value) {
        let Some(desktop) = self.by_socket.get_mut(&id) else { return };
        // A status without a list inherits the last one, whoever sent that.
        if let Some(tools) = status["advertised_tools"].as_array() {
            self.latest.tools = tools.iter().filter_map(text).map(str::to_owned).collect();
        }
        if desktop.device_id.is_empty() {
            text(&status["device_id"]).unwrap_or("").clone_into(&mut desktop.device_id);
        }
        self.latest.status = status;
        self.latest.seen_at = Some(epoch_seconds());
        desktop.advertisement = self.latest.clone();
    }

    /// Returns whether a call was waiting for it.
    pub(crate) fn respond(&mut self, id: SocketId, response: Value, size: usize) -> bool {
        self.responses.push_back((response.clone(), size));
        self.response_bytes += size;
        while self.response_bytes > KEPT_RESPONSE_BYTES
            && let Some((_, size)) = self.responses.pop_front()
        {
            self.response_bytes -= size;
        }

        let Some(request_id) = response["request_id"].as_str() else { return false };
        if self.pending.get(request_id).is_some_and(|(asked, _)| *asked != id) {
            return false;
        }
        if let Some(record) = self.record(request_id) {
            if let Some(error) = text(&response["error"]) {
                record["error"] = json!(error);
            }
            if let Some(status) = response["status"].as_i64() {
                record["response_status"] = json!(status);
                record["decision"] = json!(if status < 400 { "executed" } else { "error" });
            }
        }
        // The caller may have given up this instant.
        self.pending.remove(request_id).is_some_and(|(_, reply)| reply.send(response).is_ok())
    }

    /// Takes a socket off the channel, which fails its calls.
    pub(crate) fn remove(&mut self, id: SocketId) {
        if self.by_socket.remove(&id).is_some() {
            self.pending.retain(|_, (asked, _)| *asked != id);
            match self.by_socket.values().next_back() {
                Some(other) => self.latest = other.advertisement.clone(),
                None => self.latest.tools.clear(),
            }
        }
    }

    pub(crate) fn statuses(&self) -> Vec<Value> {
        self.by_socket.values().map(|desktop| desktop.advertisement.status.clone()).collect()
    }

    pub(crate) fn responses(&self) -> Vec<Value> {
        self.responses.iter().map(|(response, _)| response.clone()).collect()
    }

    /// Whether `GET /desktop/_ping` succeeds. With no device named, any PC will do.
    pub(crate) fn available(&self, tool: Option<&str>, device: Option<&str>) -> bool {
        match (tool, device) {
            (None, _) => !self.by_socket.is_empty(),
            (Some(tool), None) => self.by_socket.values().any(|desktop| desktop.offers(tool)),
            (Some(tool), Some(_)) => self.target(device).is_ok_and(|(_, desktop)| desktop.offers(tool)),
        }
    }

    /// The body of `GET /desktop/health`.
    pub(crate) fn health(&self) -> Value {
        let clients =
            self.by_socket.values().map(|Desktop { device_id, device_name, advertisement, .. }| {
                json!({
                    "device_id": device_id,
                    "device_name": device_name,
                    "advertised_tools": advertisement.tools,
                    "last_seen_at": advertisement.seen_at,
                })
            });
        let mut health = json!({
            "connected": !self.by_socket.is_empty(),
            "advertised_tools": self.latest.tools,
            "pending_commands": self.pending.len(),
            "last_seen_at": self.latest.seen_at,
            "clients": clients.collect::<Vec<_>>(),
            "recent_commands": self.recent_commands,
        });
        let echoed =
            "host platform arch node version pid uptime_ms started_at_ms interactive last_error computer_use";
        for key in echoed.split(' ') {
            health[key] = self.latest.status[key].clone();
        }
        health
    }

    /// Books a call, and gives the way to its PC and the reply's `target`.
    fn begin(
        &mut self,
        request_id: &str,
        tool: &str,
        selector: Option<&str>,
        reply: Sender<Value>,
    ) -> Result<(Outbox, Value), CallError> {
        let (id, desktop) = self.target(selector)?;
        let route = (
            desktop.outbox.clone(),
            json!({"device_id": desktop.device_id, "device_name": desktop.device_name}),
        );
        if !desktop.offers(tool) {
            return Err(CallError::NotAdvertised(tool.to_owned()));
        }
        self.pending.insert(request_id.to_owned(), (id, reply));
        self.recent_commands.truncate(RECENT_COMMANDS - 1);
        self.recent_commands.push_front(json!({
            "request_id": request_id,
            "tool": tool,
            "sent_at": epoch_seconds() * 1000.0,
            "response_status": null,
            "error": null,
            "decision": "pending",
        }));
        Ok(route)
    }

    fn target(&self, selector: Option<&str>) -> Result<(SocketId, &Desktop), CallError> {
        let mut matches =
            self.by_socket.iter().filter(|(_, pc)| selector.is_none_or(|name| pc.answers_to(name)));
        match (matches.next(), matches.next(), selector) {
            (Some((id, only)), None, _) => Ok((*id, only)),
            (None, _, None) => Err(CallError::NoDesktop),
            (None, _, Some(name)) => Err(CallError::UnknownDevice(name.to_owned())),
            (_, _, None) => Err(CallError::SeveralDesktops),
            (_, _, Some(name)) => Err(CallError::AmbiguousDevice(name.to_owned())),
        }
    }

    fn give_up(&mut self, request_id: &str, error: &CallError) {
        self.pending.remove(request_id);
        if let Some(record) = self.record(request_id) {
            record["decision"] = json!("timeout");
            record["error"] = json!(error.to_string());
        }
    }

    fn record(&mut self, request_id: &str) -> Option<&mut Value> {
        self.recent_commands.iter_mut().find(|record| record["request_id"] == request_id)
    }
}

impl Desktop {
    fn offers(&self, tool: &str) -> bool {
        let tools = &self.advertisement.tools;
        if tools.is_empty() { !tool.starts_with("desktop_computer_") } else { tools.contains(tool) }
    }

    fn answers_to(&self, selector: &str) -> bool {
        let plain = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let reported = ["device_id", "device_name", "host"].map(|key| text(&self.advertisement.status[key]));
        let mut names = reported.into_iter().flatten().chain([&*self.device_id, &*self.device_name]);
        names.any(|name| !name.is_empty() && plain(name) == plain(selector))
    }
}
