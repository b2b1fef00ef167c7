//! What a daemon says of itself: its log, its status file, and its entries in the audit log.

use std::time::Instant;

use hermes_relay_core::audit::Entry;
use hermes_relay_core::computer::{self, Activity, Grant};
use hermes_relay_core::connection::Failure;
use hermes_relay_core::service::control::Ending;
use hermes_relay_core::{iso, text};
use hermes_relay_os::{identity, notification};
use hermes_relay_smol::now;
use hermes_relay_store::{DaemonState, DaemonStatus};
use serde_json::{Map, Value, json};

use super::launch::FLAGS;
use crate::error::spawn;
use crate::service::Report;
use crate::{App, Error, Pairing, Result, Voice};

#[derive(Clone, Copy)]
enum Level {
    Info,
    Warn,
    Error,
}

/// One event in a daemon's life.
pub struct LogLine {
    /// What happened, such as `ready`.
    pub event: &'static str,
    level: Level,
    time: String,
    fields: Map<String, Value>,
}

impl LogLine {
    /// The line for an error that ends the daemon.
    pub fn failure(event: &'static str, error: &Error) -> Self {
        Self::new(Level::Error, event, json!({ "message": error.to_string() }))
    }

    /// `{"ts", "level", "event", …}`.
    pub fn json(&self) -> String {
        let mut line = json!({ "ts": self.time, "level": self.level_name(), "event": self.event });
        line.as_object_mut().expect("it is an object").extend(self.fields.clone());
        text::json(&line.to_string()).into_owned()
    }

    /// `<ts> <LEVEL> <event> key=value …`.
    pub fn human(&self) -> String {
        let fields: String = self.fields.iter().map(|(key, value)| format!(" {key}={value}")).collect();
        text::line(&format!("{} {} {}{fields}", self.time, self.level_name().to_uppercase(), self.event))
            .into_owned()
    }

    fn new(level: Level, event: &'static str, fields: Value) -> Self {
        let fields = if let Value::Object(fields) = fields { fields } else { Map::new() };
        Self { event, level, time: iso(now().epoch_ms()), fields }
    }

    fn level_name(&self) -> &'static str {
        ["info", "warn", "error"][self.level as usize]
    }
}

pub(super) struct Journal<'a> {
    app: &'a App,
    pairing: &'a Pairing,
    status: DaemonStatus,
    log: &'a mut dyn FnMut(LogLine),
    pruned: Option<Instant>,
    activity: Activity,
}

impl<'a> Journal<'a> {
    pub(super) fn open(
        app: &'a App,
        pairing: &'a Pairing,
        flags: &[&str],
        log: &'a mut dyn FnMut(LogLine),
    ) -> Self {
        let mut status =
            DaemonStatus { url: pairing.route.url.to_string(), ..DaemonStatus::starting(&pairing.host) };
        status.other.insert(FLAGS.into(), flags.into());
        let fields = json!({ "url": status.url, "pid": status.owner.pid, "platform": identity::platform() });
        let mut journal = Self { app, pairing, status, log, pruned: None, activity: Activity::Idle };
        journal.show_computer_use(&computer::Status::default());
        journal.event(Level::Info, "starting", fields);
        journal
    }

    pub(super) fn note(&mut self, report: Report) {
        let status = &mut self.status;
        match report {
            Report::Connected { server_version, route } => {
                let selected = json!({ "configured_url": status.configured_url, "url": route.url.as_str(), "role": route.role });
                if self.pairing.routes.len() > 1 {
                    (self.log)(LogLine::new(Level::Info, "route_selected", selected));
                }
                let transport = if route.url.is_tls() { "wss" } else { "ws" };
                (status.url, status.active_route) = (route.url.to_string(), Some(route.role));
                let fields = json!({ "server_version": server_version, "transport": transport });
                status.server_version = server_version;
                (status.retry_at, status.last_error) = (None, None);
                if status.reconnect_attempt.take().is_none() {
                    return self.event(Level::Info, "authed", fields);
                }
                self.audit("daemon.reconnected", true, "reconnected".into());
                self.event(Level::Info, "reconnected", json!({}));
            }
            Report::Advertised { tools, access } => {
                status.state = DaemonState::Connected;
                status.access_mode = Some(access.stored_name().into());
                (status.advertised_tools, status.tools_enabled) =
                    (Some(tools.len()), Some(!tools.is_empty()));
                let event = if tools.is_empty() { "ready_locked" } else { "ready" };
                self.event(
                    Level::Info,
                    event,
                    json!({ "advertised_tools": tools, "access_mode": access.stored_name() }),
                );
            }
            Report::Retrying { cause, attempt, delay } => {
                (status.state, status.last_error) = (DaemonState::Reconnecting, Some(cause.to_string()));
                status.retry_at = Some((now() + delay).epoch_ms() / 1000);
                if status.reconnect_attempt.replace(attempt).is_none() {
                    self.audit("daemon.reconnecting", false, cause.to_string());
                }
                let fields = json!({ "attempt": attempt, "delay_ms": delay.as_millis() as u64, "reason": cause.to_string() });
                self.event(Level::Warn, "reconnecting", fields);
            }
            Report::Unattended(question) => {
                let fields = json!({ "id": question.id, "mode": question.mode() });
                (self.log)(LogLine::new(Level::Info, "approval_requested", fields));
                // Other users can glimpse a notification's text, so it holds nothing of the call.
                let title = format!("Hermes asks for approval: {}", question.action);
                _ = spawn("notify", move || {
                    notification::show(&title, "Review it with: hermes-relay grants")
                });
            }
            Report::Computer(computer) => self.note_computer_use(&computer),
            Report::Trouble(error) => self.trouble(&error),
            Report::Ended(..) => {}
        }
    }

    /// The page's address is a secret, so it goes in the status file, which is private, and not in the log.
    pub(super) fn note_voice(&mut self, voice: &Result<Voice>) {
        match voice {
            Ok(voice) => _ = self.status.other.insert("voice_url".into(), voice.site().url().into()),
            Err(error) => {
                self.event(Level::Warn, "voice_unavailable", json!({ "message": error.to_string() }))
            }
        }
    }

    /// Shows that the daemon is alive, and once an hour drops expired screenshots and what killed processes left.
    pub(super) fn tick(&mut self) {
        self.write_status();
        if self.pruned.is_none_or(|at| at.elapsed().as_secs() >= 3600) {
            self.pruned = Some(Instant::now());
            self.app.store.prune_leftovers();
            let pruned = self.app.store.prune_evidence().and(self.app.store.prune_grant_requests());
            _ = pruned.map_err(|error| self.trouble(&error.into()));
        }
    }

    pub(super) fn close(mut self, outcome: &Result<Ending>) {
        let error = match outcome {
            Ok(ending) => {
                (self.log)(LogLine::new(
                    Level::Info,
                    "shutdown",
                    json!({ "emergency": *ending == Ending::Emergency }),
                ));
                self.audit("daemon.disconnected", true, "stopped".into());
                _ = self.app.store.clear_daemon_status();
                return;
            }
            Err(error) => error,
        };
        (self.status.state, self.status.last_error) = (DaemonState::Stopped, Some(error.to_string()));
        (self.status.reconnect_attempt, self.status.retry_at) = (None, None);
        self.status.other.remove("voice_url");
        if let Error::Connect(_, Failure::Rejected(reason)) = error {
            self.audit("daemon.auth_failed", false, error.to_string());
            self.event(Level::Error, "auth_failed", json!({ "reason": reason }));
        } else {
            self.audit("daemon.disconnected", false, error.to_string());
            self.event(Level::Error, "transport_exited", json!({ "code": 1, "message": error.to_string() }));
        }
    }

    fn note_computer_use(&mut self, computer: &computer::Status) {
        self.show_computer_use(computer);
        if std::mem::replace(&mut self.activity, computer.activity) == computer.activity {
            return self.write_status();
        }
        let is_grave = computer.activity == Activity::Controlling && identity::is_administrator();
        let fields = json!({ "activity": computer.activity, "privilege": self.status.privilege });
        self.event(if is_grave { Level::Warn } else { Level::Info }, "grant_changed", fields);
        if is_grave {
            let title = "Hermes can click and type with administrator rights";
            _ = spawn("notify", || {
                notification::show(title, "To end that: hermes-relay computer-use cancel")
            });
        }
    }

    fn show_computer_use(&mut self, computer: &computer::Status) {
        self.status.computer_use_enabled = Some(computer.enabled);
        self.status.other.insert("computer_grant".into(), Grant::summary(computer.grants.first()));
        self.status.other.insert("computer_control".into(), computer.control());
    }

    fn event(&mut self, level: Level, event: &'static str, fields: Value) {
        self.status.last_event = Some(event.into());
        self.write_status();
        (self.log)(LogLine::new(level, event, fields));
    }

    fn write_status(&mut self) {
        _ = self.app.store.write_daemon_status(&mut self.status).map_err(|error| self.trouble(&error.into()));
    }

    fn audit(&mut self, event: &str, ok: bool, summary: String) {
        let entry = Entry::connection(now(), event, self.pairing.host.as_str(), ok, summary);
        _ = self.app.store.append_audit(&mut [entry]).map_err(|error| self.trouble(&error.into()));
    }

    fn trouble(&mut self, error: &Error) {
        (self.log)(LogLine::new(Level::Warn, "trouble", json!({ "message": error.to_string() })));
    }
}
