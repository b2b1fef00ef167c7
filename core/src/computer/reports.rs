//! The state of computer use, in the shapes that the agent, the relay and scripts read.

use serde_json::{Value, json};

use super::control::Session;
use super::{Allowance, Control, Grant, SessionId, Status};
use crate::access::Preset;

impl Allowance {
    pub(super) fn is_full(self) -> bool {
        self.access == Preset::FullAccess.into()
    }

    fn summary(self, grant: Option<&Grant>) -> Value {
        if !(self.seeing && self.input) {
            return Grant::summary(grant);
        }
        let mode = if self.is_full() { "full_access" } else { "capability_allow" };
        let reason = "This host may use the screen without asking.";
        json!({ "active": true, "mode": mode, "expires_at": null, "scope": null, "reason": reason })
    }

    fn overlay(self) -> Value {
        let state = if self.interactive { "cli_grant_prompt_available" } else { "not_available" };
        let message = "The user answers at a terminal, in the tray, or with `hermes-relay grants`.";
        json!({ "visible": self.interactive, "state": state, "message": message })
    }
}

impl Status {
    /// Adds another service's state to this.
    pub fn merge(&mut self, other: Self) {
        self.enabled |= other.enabled;
        self.cursor |= other.cursor;
        self.activity = self.activity.max(other.activity);
        self.driver_sessions += other.driver_sessions;
        self.native_sessions += other.native_sessions;
        self.grants.extend(other.grants);
        Grant::rank(&mut self.grants);
        let actions = self.last_action.take().into_iter().chain(other.last_action);
        self.last_action = actions.max_by_key(|action| action.occurred_at.clone());
    }

    /// The sessions and the latest action, as `computer_control` in the daemon's status file.
    pub fn control(&self) -> Value {
        let backend = match (self.driver_sessions, self.native_sessions) {
            (0, 0) => "idle",
            (_, 0) => "cua",
            (0, _) => "legacy_compat",
            _ => "mixed",
        };
        json!({
            "active_sessions": self.driver_sessions + self.native_sessions,
            "cursor_enabled": self.cursor,
            "active_backend": backend,
            "last_action": self.last_action,
        })
    }
}

impl Control {
    /// The `computer_use` member of a heartbeat. Every conversation sees it, so it holds no grant's words.
    pub(crate) fn heartbeat(&self, allowance: Allowance) -> Value {
        let grants = self.status(allowance.access).grants;
        let input = match grants.first() {
            grant if allowance.input || grant.is_some_and(|it| it.mode.allows_input()) => {
                "available_until_grant_expiry"
            }
            _ if allowance.interactive => "grant_approval_prompt_available",
            _ => "blocked_headless",
        };
        let grant = allowance.summary(grants.first());
        json!({
            "stage": "experimental",
            "protocol_version": 2,
            "enabled": true,
            "capabilities": ["status", "screenshot", "grant_request", "cancel", "action"],
            "input": input,
            "grant": { "active": grant["active"], "mode": grant["mode"], "expires_at": grant["expires_at"], "scope": null },
            "runtime": self.runtime(allowance),
            "overlay": allowance.overlay(),
        })
    }

    /// The part of the status tool's result that needs no look at the machine.
    pub(super) fn report(&self, id: &SessionId, allowance: Allowance) -> Value {
        let mode = self.sessions.get(id).and_then(Session::grant).map(|grant| grant.mode);
        let screenshot = match mode {
            _ if allowance.seeing => "full_access",
            Some(_) => "granted",
            None => "grant_required",
        };
        let input = match mode {
            _ if allowance.input => "full_access",
            Some(mode) if mode.allows_input() => "granted_until_expiry",
            _ => "not_granted",
        };
        let mut engine = self.status(allowance.access).control();
        engine["selected"] = if self.preferences.driver { "cua" } else { "legacy" }.into();
        engine["foreground_escalation_enabled"] = false.into();
        json!({
            "runtime": self.runtime(allowance),
            "computer_control_engine": engine,
            "permissions": { "screenshot": screenshot, "input": input },
            "overlay": allowance.overlay(),
            "safety": { "action_policy": "Sensitive and unidentified windows are refused under every policy." },
        })
    }

    pub(super) fn summary(&self, id: &SessionId, allowance: Allowance) -> Value {
        allowance.summary(self.sessions.get(id).and_then(Session::grant))
    }

    fn runtime(&self, allowance: Allowance) -> Value {
        json!({
            "url": self.host,
            "consented": self.is_enabled(allowance.access),
            "consent_source": if self.wish.is_some() { "override" } else { "stored" },
            "access_mode": allowance.access.stored_name(),
            "full_access": allowance.is_full(),
            "capabilities": allowance.access,
        })
    }
}
