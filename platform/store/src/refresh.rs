//! `relay-client/refresh-tokens.json`: what renews each pairing when its session token expires.
//!
//! A record names the session tokens that it belongs to, by digest. So it is of no use once its pairing is
//! deleted or replaced, by whatever means.

use std::path::PathBuf;

use hermes_relay_core::secret::{RefreshToken, SessionToken};
use serde_json::{Value, json};

use crate::document::{self, child, section};
use crate::lock::Lock;
use crate::{Result, Session, Store};

/// The turn to spend a refresh token, which one process has at a time. Keep it until the outcome is saved.
#[derive(Debug)]
pub struct RefreshTurn {
    _lock: Lock,
}

impl Store {
    /// Waits for the turn to refresh. Read the pairing only afterwards: another process may have renewed it.
    pub fn refresh_turn(&self) -> Result<RefreshTurn> {
        Ok(RefreshTurn { _lock: self.lock_named("refresh.lock")? })
    }

    /// The refresh token of a pairing.
    pub fn refresh_token(&self, session: &Session) -> Result<Option<RefreshToken>> {
        Ok(self.refresh_record(session)?["token"].as_str().map(RefreshToken::new))
    }

    /// Drops a pairing's refresh token, and takes no other for it: the relay sends it again with each sign-in.
    pub fn decline_refresh(&self, session: &Session) -> Result<()> {
        let path = self.refresh_path();
        document::update(&self.lock()?, &path, |file| {
            section(file, "hosts", &path)?;
            file.entry("version").or_insert(1.into());
            let record = json!({ "declined": true, "sessions": [session.token.digest()] });
            child(file, "hosts").insert(session.key.clone(), record);
            Ok(())
        })
    }

    pub(crate) fn has_declined_refresh(&self, session: &Session) -> bool {
        self.refresh_record(session).is_ok_and(|record| record["declined"] == true)
    }

    /// Drops the refresh tokens of pairings that are gone, and `rejected`, which must not be tried again.
    pub fn prune_refresh_tokens(&self, rejected: Option<&RefreshToken>) -> Result<()> {
        self.prune_refresh(&self.lock()?, rejected)
    }

    pub(crate) fn prune_refresh(&self, lock: &Lock, rejected: Option<&RefreshToken>) -> Result<()> {
        let (path, sessions) = (self.refresh_path(), self.sessions()?);
        document::update(lock, &path, |file| {
            if section(file, "hosts", &path)?.is_some() {
                child(file, "hosts").retain(|key, record| {
                    rejected.is_none_or(|token| record["token"] != token.expose())
                        && sessions.iter().any(|session| session.key == *key && belongs(record, session))
                });
            }
            Ok(())
        })
    }

    /// Call it before the sessions file is written. With the outgoing token among `sessions`, a crash between
    /// the two writes costs only another refresh.
    pub(crate) fn write_refresh(
        &self,
        lock: &Lock,
        key: &str,
        sessions: &[&SessionToken],
        token: Option<&RefreshToken>,
    ) -> Result<()> {
        let path = self.refresh_path();
        document::update(lock, &path, |file| {
            let is_stored = section(file, "hosts", &path)?.is_some_and(|hosts| hosts.contains_key(key));
            let Some(token) = token else {
                is_stored.then(|| child(file, "hosts").shift_remove(key));
                return Ok(());
            };
            file.entry("version").or_insert(1.into());
            let mut sessions: Vec<_> = sessions.iter().map(|token| token.digest()).collect();
            sessions.dedup();
            child(file, "hosts").insert(key.into(), json!({ "token": token.expose(), "sessions": sessions }));
            Ok(())
        })
    }

    /// Null if there is none for this pairing.
    fn refresh_record(&self, session: &Session) -> Result<Value> {
        let path = self.refresh_path();
        let file = document::read(&path)?;
        let record = section(&file, "hosts", &path)?.and_then(|hosts| hosts.get(&session.key));
        Ok(record.filter(|record| belongs(record, session)).cloned().unwrap_or_default())
    }

    pub(crate) fn refresh_path(&self) -> PathBuf {
        self.0.ours.join("refresh-tokens.json")
    }
}

fn belongs(record: &Value, session: &Session) -> bool {
    record["sessions"].as_array().is_some_and(|digests| digests.contains(&session.token.digest().into()))
}
