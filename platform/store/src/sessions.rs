//! `remote-sessions.json`: the pairings.

use std::path::Path;

use hermes_relay_core::access::Preset;
use hermes_relay_core::host::{Pin, RelayUrl};
use hermes_relay_core::routes::Broker;
use hermes_relay_core::secret::SessionToken;
use serde_json::{Value, json};

use crate::document::{self, Object, child, merge, section};
use crate::lock::Lock;
use crate::{Error, Login, Result, Session, Store, stamp};

impl Store {
    /// Every pairing, in stored order.
    pub fn sessions(&self) -> Result<Vec<Session>> {
        read(&document::read(&self.0.sessions)?, &self.0.sessions)
    }

    /// Fails if a file that pairing writes is damaged. Call it before spending a pairing code.
    pub fn check_pairing_files(&self) -> Result<()> {
        self.sessions()?;
        [self.networks_path(), self.refresh_path()]
            .iter()
            .try_for_each(|path| section(&document::read(path)?, "hosts", path).map(drop))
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
            _ = self.write_networks(&lock, &owner, login.networks.clone());
            _ = self.write_refresh(&lock, &key, &[&login.token], login.refresh_token.as_ref());
            file.entry("version").or_insert(1.into());
            let record = child(child(file, "sessions"), &key);
            if url.id() == owner.id() || !login.candidates.is_empty() {
                record.shift_remove("route_candidates");
                record.shift_remove("route_cert_pins");
            }
            write_login(record, login);
            write_routes(record, login);
            write_pin(record, &owner, url, login.pin);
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
        let (lock, path) = (self.lock()?, &self.0.sessions);
        // The session token is saved even if the refresh token cannot be.
        document::update(&lock, path, |file| {
            let Some(old) = find(read(file, path)?, url).filter(|old| old.token == *used) else {
                return Ok(Ok(()));
            };
            let refresh = login.refresh_token.as_ref().filter(|_| !self.has_declined_refresh(&old));
            let refreshed =
                refresh.map(|_| self.write_refresh(&lock, &old.key, &[used, &login.token], refresh));
            let record = child(child(file, "sessions"), &old.key);
            let known = (&old.token, &old.server_version, old.expires_at, &old.grants);
            if known != (&login.token, &login.server_version, login.expires_at, &login.grants) {
                write_login(record, login);
            }
            if login.pin.is_some() && old.route(url).is_ok_and(|route| route.pin.is_none()) {
                write_pin(record, &old.url, url, login.pin);
            }
            login.broker.iter().for_each(|broker| write_broker(record, broker));
            Ok(refreshed.unwrap_or(Ok(())))
        })?
    }

    /// Pins `new` for the route at `url`, if its pin is still `old`.
    pub fn replace_pin(&self, url: &RelayUrl, old: Option<Pin>, new: Pin) -> Result<()> {
        document::update(&self.lock()?, &self.0.sessions, |file| {
            let session = self.paired(url)?;
            if session.route(url).is_ok_and(|route| route.pin == old) {
                let record = child(child(file, "sessions"), &session.key);
                write_pin(record, &session.url, url, Some(new));
                let is_it = |candidate: &&mut Value| {
                    candidate["relay"]["url"].as_str().is_some_and(|other| crate::policy::names(other, url))
                };
                let proxies =
                    candidates(record).filter(is_it).filter_map(|candidate| candidate.get_mut("proxy"));
                for proxy in proxies.filter_map(Value::as_object_mut) {
                    proxy.insert("pinSha256".into(), new.to_string().into());
                    proxy.shift_remove("certificateDerBase64");
                }
            }
            Ok(())
        })
    }

    /// Records whether the user agreed to this host using tools. If it has never had a policy record, that makes it trusted.
    pub fn set_consent(&self, url: &RelayUrl, consented: bool) -> Result<()> {
        let lock = self.lock()?;
        self.write_consent(&lock, &self.paired(url)?.url, consented)
    }

    /// Removes a pairing with all that is kept for it, and returns it. If it was selected, the first one left is.
    pub fn forget(&self, url: &RelayUrl) -> Result<Session> {
        let lock = self.lock()?;
        let session = self.paired(url)?;
        // Damage anywhere stops this before the pairing goes.
        self.check_pairing_files()?;
        self.hosts()?;
        self.policy_file()?;
        self.rules_file()?;
        let mut left = self.sessions()?;
        left.retain(|other| other.key != session.key);
        // Another spelling of the address shares the policy, and keeps it.
        if left.iter().all(|other| other.url.id() != session.url.id()) {
            // The pairing goes last, so that after a crash it can be forgotten again, and the next one inherits nothing.
            self.write_consent(&lock, &session.url, false)?;
            self.remove_access(&lock, &session.url)?;
            self.write_networks(&lock, &session.url, Vec::new())?;
            self.remove_rulebook(&lock, &session.url)?;
        }
        self.remove_host(&lock, &session, left.first())?;
        document::update(&lock, &self.0.sessions, |file| {
            Ok(child(file, "sessions").shift_remove(&session.key))
        })?;
        self.prune_refresh(&lock, None)?;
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

/// An invite's Reach token works once, so its route is kept only if a lasting one has replaced it.
fn write_routes(record: &mut Object, login: &Login) {
    if login.candidates.is_empty() {
        return;
    }
    let lasts = |candidate: &&Value| {
        candidate["broker"].is_null()
            || login.broker.as_ref().is_some_and(|broker| goes_through(candidate, broker))
    };
    let kept: Vec<_> = login.candidates.iter().filter(lasts).collect();
    merge(
        record,
        json!({ "route_candidates": kept, "prefer_secure_routes": login.prefer_secure, "cert_pin_sha256": null }),
    );
    login.broker.iter().for_each(|broker| write_broker(record, broker));
}

fn write_broker(record: &mut Object, broker: &Broker) {
    for candidate in candidates(record).filter(|candidate| goes_through(candidate, broker)) {
        if Broker::from_stored(&candidate["broker"]).as_ref() != Some(broker) {
            candidate["broker"] = broker.stored();
        }
    }
}

fn goes_through(candidate: &Value, broker: &Broker) -> bool {
    Broker::from_stored(&candidate["broker"]).is_some_and(|stored| stored.serves_same_host(broker))
}

fn candidates(record: &mut Object) -> impl Iterator<Item = &mut Value> {
    record.get_mut("route_candidates").and_then(Value::as_array_mut).into_iter().flatten()
}

fn write_pin(record: &mut Object, owner: &RelayUrl, route: &RelayUrl, pin: Option<Pin>) {
    let pin = pin.map(|pin| pin.to_string());
    if route.id() == owner.id() {
        record.insert("cert_pin_sha256".into(), pin.into());
    } else if let Some(pin) = pin {
        let pins = child(record, "route_cert_pins");
        pins.retain(|url, _| !crate::policy::names(url, route));
        pins.insert(route.as_str().into(), pin.into());
    }
}
