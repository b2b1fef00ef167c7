//! `remote-sessions.json`: the pairings.

use std::path::Path;

use hermes_relay_core::access::Preset;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::secret::SessionToken;
use serde_json::json;

use crate::document::{self, Object, child, merge, section};
use crate::lock::Lock;
use crate::{Error, Login, Result, Session, Store, stamp};

impl Store {
    /// Every pairing, in stored order. Call it before spending a pairing code, to learn of a damaged file.
    pub fn sessions(&self) -> Result<Vec<Session>> {
        read(&document::read(&self.0.sessions)?, &self.0.sessions)
    }

    /// The pairing that `url` belongs to: by its exact text, else as a route, else by any spelling.
    pub fn session(&self, url: &RelayUrl) -> Result<Option<Session>> {
        Ok(find(self.sessions()?, url))
    }

    /// Saves a new pairing, or replaces the token, expiry, pins and routes of the one that `url` belongs to.
    ///
    /// A new host gets Ask Every Time. The token is saved even if that fails, as its code is spent; the host
    /// is then Restricted.
    pub fn save_pairing(&self, url: &RelayUrl, login: &Login) -> Result<Session> {
        let lock = self.lock()?;
        let path = &self.0.sessions;
        document::update(&lock, path, |file| {
            let old = find(read(file, path)?, url);
            let consented = old.as_ref().is_some_and(|old| old.tools_consented);
            let (key, owner) =
                old.map_or_else(|| (url.as_str().into(), url.clone()), |old| (old.key, old.url));
            // Consent from before there were records is itself a policy, which pairing again keeps.
            let predates_records = consented && self.was_recorded(&owner).is_ok_and(|recorded| !recorded);
            if !predates_records && self.stored_access(&owner).is_ok_and(|stored| stored.is_none()) {
                _ = self.write_access(&lock, &owner, Preset::AskEveryTime.into());
            }
            file.entry("version").or_insert(1.into());
            let record = child(child(file, "sessions"), &key);
            if url.id() == owner.id() {
                record.shift_remove("route_candidates");
                record.shift_remove("route_cert_pins");
            }
            write_login(record, login);
            write_pin(record, &owner, url, login);
            let pairing = json!({
                "paired_at": stamp::epoch_seconds(),
                "endpoint_role": login.endpoint_role,
                "tools_consented": consented,
            });
            merge(record, pairing);
            let saved = Session::read(&key, &file["sessions"][&key]);
            saved.ok_or_else(|| Error::NotPaired(url.to_string()))
        })
    }

    /// Records a later `auth.ok`, which the token `used` earned at `url`. A pin is added but never replaced.
    ///
    /// Nothing is written if nothing changed, or if the host has since been forgotten or paired again.
    pub fn save_login(&self, url: &RelayUrl, used: &SessionToken, login: &Login) -> Result<()> {
        let path = &self.0.sessions;
        document::update(&self.lock()?, path, |file| {
            let Some(old) = find(read(file, path)?, url).filter(|old| old.token == *used) else {
                return Ok(());
            };
            let record = child(child(file, "sessions"), &old.key);
            let known = (&old.token, &old.server_version, old.expires_at, &old.grants);
            if known != (&login.token, &login.server_version, login.expires_at, &login.grants) {
                write_login(record, login);
            }
            if login.pin.is_some() && old.route(url).is_ok_and(|route| route.pin.is_none()) {
                write_pin(record, &old.url, url, login);
            }
            Ok(())
        })
    }

    /// Records whether the user agreed to this host using tools. If it has never had a policy record, that makes it trusted.
    pub fn set_consent(&self, url: &RelayUrl, consented: bool) -> Result<()> {
        let lock = self.lock()?;
        self.write_consent(&lock, &self.paired(url)?.url, consented)
    }

    /// Removes a pairing with its alias, policy and rules, and returns it. If it was selected, the first one left is.
    pub fn forget(&self, url: &RelayUrl) -> Result<Session> {
        let lock = self.lock()?;
        let session = self.paired(url)?;
        // Damage anywhere stops this before the pairing goes.
        self.hosts()?;
        self.policy_file()?;
        self.rules_file()?;
        let path = &self.0.sessions;
        let left = document::update(&lock, path, |file| {
            child(file, "sessions").shift_remove(&session.key);
            read(file, path)
        })?;
        // Another spelling of the address shares the policy, and keeps it.
        if left.iter().all(|other| other.url.id() != session.url.id()) {
            self.remove_access(&lock, &session.url)?;
            self.remove_rulebook(&lock, &session.url)?;
        }
        self.remove_host(&lock, &session, left.first())?;
        Ok(session)
    }

    pub(crate) fn paired(&self, url: &RelayUrl) -> Result<Session> {
        self.session(url)?.ok_or_else(|| Error::NotPaired(url.to_string()))
    }

    /// Every spelling of the address gets the flag, as they share one policy.
    pub(crate) fn write_consent(&self, lock: &Lock, owner: &RelayUrl, consented: bool) -> Result<()> {
        let path = &self.0.sessions;
        document::update(lock, path, |file| {
            for session in read(file, path)?.iter().filter(|session| session.url.id() == owner.id()) {
                child(child(file, "sessions"), &session.key)
                    .insert("tools_consented".into(), consented.into());
            }
            Ok(())
        })
    }
}

fn read(file: &Object, path: &Path) -> Result<Vec<Session>> {
    let records = section(file, "sessions", path)?.into_iter().flatten();
    Ok(records.filter_map(|(key, record)| Session::read(key, record)).collect())
}

fn find(mut sessions: Vec<Session>, url: &RelayUrl) -> Option<Session> {
    let tests: [&dyn Fn(&Session) -> bool; 4] = [
        &|session| session.url.as_str() == url.as_str(),
        &|session| session.other_urls().any(|route| route.as_str() == url.as_str()),
        &|session| session.url.id() == url.id(),
        &|session| session.other_urls().any(|route| route.id() == url.id()),
    ];
    let index = tests.into_iter().find_map(|test| sessions.iter().position(test))?;
    Some(sessions.swap_remove(index))
}

fn write_login(record: &mut Object, login: &Login) {
    let fields = json!({
        "token": login.token.expose(),
        "server_version": login.server_version,
        "grants": (!login.grants.is_empty()).then_some(&login.grants),
        "ttl_expires_at": login.expires_at,
    });
    merge(record, fields);
}

fn write_pin(record: &mut Object, owner: &RelayUrl, route: &RelayUrl, login: &Login) {
    let pin = login.pin.map(|pin| pin.to_string());
    if route.id() == owner.id() {
        record.insert("cert_pin_sha256".into(), pin.into());
    } else if let Some(pin) = pin {
        let pins = child(record, "route_cert_pins");
        pins.retain(|url, _| !crate::policy::names(url, route));
        pins.insert(route.as_str().into(), pin.into());
    }
}
