//! `desktop-host-access.json`: what each host may do.

use std::collections::BTreeMap;

use hermes_relay_core::access::{Access, Capability, Level, Preset};
use hermes_relay_core::host::{HostId, RelayUrl};
use hermes_relay_core::policy::Rulebook;
use serde_json::{Value, json};

use crate::document::{self, Object, child, merge, section};
use crate::lock::Lock;
use crate::{Error, Result, Session, Store, stamp};

/// Early files list hosts under these keys.
const LISTS: [(&str, Preset); 2] =
    [("trusted_hosts", Preset::Trusted), ("full_access_hosts", Preset::FullAccess)];

/// What each mention of a host gives it. One that makes no sense is `None`.
type Records = BTreeMap<HostId, Vec<Option<Access>>>;

/// What a host may do now.
#[derive(Debug)]
pub struct HostAccess {
    /// The level of each capability.
    pub access: Access,
    /// Its rules and folders.
    pub rulebook: Rulebook,
    /// Whether the policy file has a record for the host, or ever had one.
    pub recorded: bool,
    /// What could not be read. The access is then Restricted.
    pub problem: Option<Error>,
}

impl HostAccess {
    fn locked(problem: Error) -> Self {
        Self {
            access: Access::RESTRICTED,
            rulebook: Rulebook::default(),
            recorded: false,
            problem: Some(problem),
        }
    }
}

impl Store {
    /// What the host that `url` belongs to may do. Whatever goes wrong, the answer is Restricted.
    ///
    /// A host with consent that has never had a record was paired before there were policies, and is trusted.
    pub fn access(&self, url: &RelayUrl) -> HostAccess {
        let read = || {
            let session = self.session(url)?;
            let host =
                session.as_ref().map_or((url, false), |session| (&session.url, session.tools_consented));
            self.read_accesses(&[host])?.remove(0)
        };
        read().unwrap_or_else(HostAccess::locked)
    }

    /// The [`access`](Self::access) of each of these pairings, from one reading of the files.
    pub fn accesses(&self, sessions: &[Session]) -> Vec<HostAccess> {
        let hosts: Vec<_> = sessions.iter().map(|session| (&session.url, session.tools_consented)).collect();
        match self.read_accesses(&hosts) {
            Ok(found) => found.into_iter().map(|found| found.unwrap_or_else(HostAccess::locked)).collect(),
            // Each gets the error for itself.
            Err(_) => sessions.iter().map(|session| self.access(&session.url)).collect(),
        }
    }

    /// Takes each pairing's address, and whether it has consent. The outer error is about a whole file.
    fn read_accesses(&self, hosts: &[(&RelayUrl, bool)]) -> Result<Vec<Result<HostAccess>>> {
        let owners: Vec<_> = hosts.iter().map(|&(owner, _)| owner).collect();
        // A host that is being forgotten loses its access before its rules, so they are read the other way round.
        let rulebooks = self.rulebooks_of(&owners)?;
        // A file that cannot be read may hold a record too. A note that fails is made at the next reading.
        let note_all = |_: &Error| owners.iter().for_each(|owner| _ = self.note_recorded(owner));
        let records = self.records().inspect_err(note_all)?;
        let read = |(&(owner, consented), rulebook): (&(&RelayUrl, bool), Result<Rulebook>)| {
            let (rulebook, stored) = (rulebook?, self.access_in(&records, owner)?);
            let recorded = stored.is_some() || self.was_recorded(owner)?;
            let access = match stored {
                Some(access) => access,
                None if recorded => Access::RESTRICTED,
                // Read again, or a host that another client is forgetting could seem to have lost only its record.
                None if consented && self.session(owner)?.is_some_and(|session| session.tools_consented) => {
                    Preset::Trusted.into()
                }
                None => Access::RESTRICTED,
            };
            Ok(HostAccess { access, rulebook, recorded, problem: None })
        };
        Ok(hosts.iter().zip(rulebooks).map(read).collect())
    }

    /// Sets what the paired host that `url` belongs to may do.
    pub fn set_access(&self, url: &RelayUrl, access: Access) -> Result<()> {
        self.change_access(url, || Ok(access)).map(drop)
    }

    /// Changes one capability of the paired host that `url` belongs to, and returns its access.
    pub fn set_capability(&self, url: &RelayUrl, capability: Capability, level: Level) -> Result<Access> {
        self.change_access(url, || {
            let current = self.access(url);
            current.problem.map_or(Ok(current.access.with(capability, level)), Err)
        })
    }

    fn change_access(&self, url: &RelayUrl, decide: impl FnOnce() -> Result<Access>) -> Result<Access> {
        let lock = self.lock()?;
        let owner = self.paired(url)?.url;
        let access = decide()?;
        // The TypeScript client reads Restricted with consent as trusted, so no crash may leave the two together.
        if access == Access::RESTRICTED {
            self.policy_file()?;
            self.write_consent(&lock, &owner, false)?;
        }
        self.write_access(&lock, &owner, access)?;
        self.write_consent(&lock, &owner, access != Access::RESTRICTED)?;
        Ok(access)
    }

    /// `None` only if the file has no record for the host, readable or not.
    pub(crate) fn stored_access(&self, owner: &RelayUrl) -> Result<Option<Access>> {
        self.access_in(&self.records()?, owner)
    }

    /// Every host that the file mentions is noted as recorded.
    fn records(&self) -> Result<Records> {
        let file = self.policy_file()?;
        let hosts = file.get("hosts").and_then(Value::as_object).unwrap_or(&file);
        let listed = LISTS.into_iter().flat_map(|(list, preset)| {
            let urls =
                file.get(list).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
            urls.map(move |url| (url, Some(preset.into())))
        });
        let mut records = Records::new();
        for (url, access) in hosts.iter().map(|(url, record)| (url.as_str(), parse(record))).chain(listed) {
            if let Ok(url) = url.parse::<RelayUrl>() {
                _ = self.note_recorded(&url);
                records.entry(url.id()).or_default().push(access);
            }
        }
        Ok(records)
    }

    fn access_in(&self, records: &Records, owner: &RelayUrl) -> Result<Option<Access>> {
        let found = records.get(&owner.id()).map_or(&[][..], Vec::as_slice);
        match found.iter().flatten().copied().reduce(Access::stricter) {
            None if !found.is_empty() => Err(Error::damaged(
                &self.0.policy,
                format!("the record for {owner} has no known access_mode"),
            )),
            access => Ok(access),
        }
    }

    pub(crate) fn policy_file(&self) -> Result<Object> {
        let file = document::read(&self.0.policy)?;
        section(&file, "hosts", &self.0.policy)?;
        Ok(file)
    }

    pub(crate) fn write_access(&self, lock: &Lock, owner: &RelayUrl, access: Access) -> Result<()> {
        self.note_recorded(owner)?;
        document::update(lock, &self.0.policy, |file| {
            let bare = section(file, "hosts", &self.0.policy)?.is_none();
            let mut record = take_record(file, owner);
            if bare {
                // Readers ignore top-level records once there is a `hosts`, so those move into it.
                let (hosts, rest): (Object, Object) =
                    std::mem::take(file).into_iter().partition(|(key, _)| key.contains("://"));
                *file = rest;
                merge(file, json!({ "version": 2, "hosts": hosts }));
            }
            record.shift_remove("mode");
            record.insert("access_mode".into(), access.stored_name().into());
            merge(child(&mut record, "capabilities"), json!(access));
            record.insert("updated_at".into(), stamp::iso().into());
            child(file, "hosts").insert(owner.id().as_str().into(), record.into());
            Ok(())
        })
    }

    pub(crate) fn remove_access(&self, lock: &Lock, owner: &RelayUrl) -> Result<()> {
        document::update(lock, &self.0.policy, |file| Ok(take_record(file, owner))).map(drop)
    }
}

/// Whether `text` is a spelling of `url`.
pub(crate) fn names(text: &str, url: &RelayUrl) -> bool {
    text.parse().is_ok_and(|other: RelayUrl| other.id() == url.id())
}

/// Removes every mention of the host, and returns the fields that its records held.
fn take_record(file: &mut Object, owner: &RelayUrl) -> Object {
    for (list, _) in LISTS {
        if let Some(Value::Array(urls)) = file.get_mut(list) {
            urls.retain(|url| !url.as_str().is_some_and(|url| names(url, owner)));
        }
    }
    let hosts = if file.get("hosts").is_some_and(Value::is_object) { child(file, "hosts") } else { file };
    let mut fields = Object::new();
    hosts.retain(|url, record| {
        let is_it = names(url, owner);
        if let (true, Value::Object(record)) = (is_it, record) {
            fields.append(record);
        }
        !is_it
    });
    fields
}

fn parse(record: &Value) -> Option<Access> {
    let mode = [record, &record["access_mode"], &record["mode"]].into_iter().find_map(Value::as_str)?;
    let preset = match Preset::parse(mode) {
        Some(Preset::FullAccess) => return Some(Preset::FullAccess.into()),
        Some(preset) => preset,
        None => mode.trim().eq_ignore_ascii_case("custom").then_some(Preset::Restricted)?,
    };
    Some(Capability::ALL.into_iter().fold(preset.into(), |access: Access, capability| {
        let stored = record["capabilities"][capability.stored_name()].as_str().and_then(Level::parse);
        stored.map_or(access, |level| access.with(capability, level))
    }))
}
