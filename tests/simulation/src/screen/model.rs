//! What the user has allowed, kept apart from the core, and the rules that hold the core to it.

use hermes_relay_core::Time;
use hermes_relay_core::access::Level;
use hermes_relay_core::computer::{Activity, Status, Task, Warrant, Window};
use serde_json::Value;

use super::{SESSIONS, Terms, Want};
use crate::coverage::{Coverage, Seen};

const TOKEN_LIFE: std::time::Duration = std::time::Duration::from_secs(60);

pub(super) struct Model {
    pub(super) coverage: Coverage,
    pub(super) level: Level,
    pub(super) enabled: bool,
    sessions: [Session; SESSIONS],
    /// The user's approvals that have not yet become grants.
    approvals: Vec<(usize, Terms)>,
    pub(super) tokens: Vec<Token>,
}

#[derive(Clone, Copy, Default)]
struct Session {
    grant: Option<(Terms, Time)>,
    /// Counts the endings, and names the last. Nothing from before one may be used after it.
    era: u32,
    ended_by: Option<Seen>,
}

pub(super) struct Token {
    pub(super) text: String,
    from: Leave,
    window: u64,
    expires: Time,
    spent: bool,
}

/// The session and the era in which a permit was made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Leave(pub(super) usize, u32);

impl Model {
    pub(super) fn new() -> Self {
        let (coverage, sessions, approvals, tokens) = Default::default();
        Self { coverage, level: Level::Ask, enabled: true, sessions, approvals, tokens }
    }

    pub(super) fn approve(&mut self, session: usize, terms: Terms) {
        self.approvals.push((session, terms));
    }

    pub(super) fn end(&mut self, session: usize, cause: Seen) {
        let era = self.sessions[session].era + 1;
        self.sessions[session] = Session { grant: None, era, ended_by: Some(cause) };
    }

    pub(super) fn end_all(&mut self, cause: Seen) {
        self.approvals.clear();
        (0..SESSIONS).for_each(|session| self.end(session, cause));
    }

    pub(super) fn expire(&mut self, now: Time) {
        for session in 0..SESSIONS {
            if self.sessions[session].grant.is_some_and(|(_, ends)| now.reached(ends)) {
                self.end(session, Seen::InputStoppedByExpiry);
            }
        }
    }

    pub(super) fn hear_reply(&mut self, now: Time, session: usize, want: Want, result: &Value) {
        let grant = self.sessions[session].grant;
        match want {
            Want::Grant(terms) if result["ok"] == true && result["grant"]["id"].is_string() => {
                let approved = self.approvals.iter().position(|given| *given == (session, terms));
                require!(approved.is_some(), "no grant without a yes that still stands", "{terms:?}");
                approved.map(|index| self.approvals.remove(index));
                self.end(session, Seen::InputStoppedByNewGrant);
                self.sessions[session].grant =
                    Some((terms, now + std::time::Duration::from_secs(terms.seconds)));
            }
            Want::Cancel if result["ok"] == true => self.end(session, Seen::InputStoppedByCancel),
            _ if result["code"] == "grant_required" => {
                let has_one = grant.is_some_and(|(terms, _)| {
                    terms.input || matches!(want, Want::Capture | Want::Snapshot(_))
                });
                require!(!has_one && self.level != Level::Allow, "a live grant is honoured", "{want:?}");
                self.coverage.saw(Seen::GrantRequired);
            }
            _ => {}
        }
    }

    /// A permit has been made, perhaps for a call that brought `token`.
    pub(super) fn admit(
        &mut self,
        now: Time,
        session: usize,
        warrant: &Warrant,
        token: Option<&str>,
    ) -> Leave {
        let leave = Leave(session, self.sessions[session].era);
        if let Task::Element(element) = warrant.task() {
            let known = self.tokens.iter_mut().find(|known| Some(known.text.as_str()) == token);
            let is_good = known.filter(|known| known.from == leave).is_some_and(|known| {
                let was_spent = std::mem::replace(&mut known.spent, true);
                self.coverage.saw_if(was_spent, Seen::TokenReplayed);
                self.coverage.saw_if(!was_spent && now.reached(known.expires), Seen::TokenExpired);
                !was_spent && !now.reached(known.expires) && Some(known.window) == element.target.window_id
            });
            require!(
                is_good || warrant.element(0).is_err(),
                "a token works once, in its window, grant and minute"
            );
            self.coverage.saw_if(warrant.element(0).is_ok(), Seen::TokenSpent);
        }
        leave
    }

    pub(super) fn issue(&mut self, now: Time, from: Leave, window: u64, snapshot: &Value) {
        for element in snapshot["elements"].as_array().into_iter().flatten() {
            let text = element["snapshot_token"].as_str().expect("each element has a token").to_owned();
            require!(self.tokens.iter().all(|token| token.text != text), "no token is issued twice");
            self.tokens.push(Token { text, from, window, expires: now + TOKEN_LIFE, spent: false });
        }
    }

    /// An executor holds `warrant`. It `can_act` if it is neither cancelled nor out of time.
    pub(super) fn check(&mut self, Leave(session, era): Leave, warrant: &Warrant, can_act: bool) {
        let Session { grant, era: now, ended_by } = self.sessions[session];
        let is_input = matches!(warrant.task(), Task::Native(_) | Task::Element(_));
        if era != now {
            require!(!can_act, "no input or look after a cancel, an expiry, a disconnect or a stop");
            return ended_by.into_iter().for_each(|cause| self.coverage.saw_if(is_input, cause));
        }
        let window =
            |app: &str, title: &str| Window { app: app.into(), title: title.into(), ..Window::default() };
        let windows = [
            window("Notes", "List"),
            window("Paint", "Untitled"),
            window("Notes", "Passwords"),
            window("", ""),
        ];
        for (index, window) in windows.iter().enumerate().filter(|_| can_act) {
            let is_admitted = warrant.admit(Some(window), None).is_ok() || warrant.shows(Some(window));
            let covers =
                |(terms, _): (Terms, Time)| (terms.input || !is_input) && (!terms.only_notes || index != 1);
            let is_allowed = self.enabled && (self.level == Level::Allow || grant.is_some_and(covers));
            require!(
                !is_admitted || is_allowed,
                "no input or look without a live grant that covers it",
                "{window:?}"
            );
            require!(
                !is_admitted || index < 2,
                "no sensitive or unidentified window is touched",
                "{window:?}"
            );
            self.coverage.saw_if(is_admitted && is_input && grant.is_some(), Seen::InputUnderGrant);
            self.coverage.saw_if(!is_admitted && index == 1, Seen::OutsideScope);
        }
    }

    /// `status` is the last that a front was sent. `is_acting` says that an executor could send input now.
    pub(super) fn check_status(&self, status: &Status, is_acting: bool) {
        let grants = || self.sessions.iter().filter_map(|session| session.grant);
        let is_controlled = is_acting || grants().any(|(terms, _)| terms.input);
        require!(
            !is_controlled || status.activity == Activity::Controlling,
            "the status says when the screen is controlled"
        );
        require!(status.grants.len() == grants().count(), "the status lists the live grants", "{status:?}");
    }
}
