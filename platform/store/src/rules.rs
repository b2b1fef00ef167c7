//! `relay-client/rules.json`: each host's rules and folders.

use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::policy::{Rulebook, Scope};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::document::{self, Object, child, merge, section};
use crate::lock::Lock;
use crate::policy::names;
use crate::{Error, Result, Store};

const VERSION: u64 = 1;

impl Store {
    /// Changes the rules and folders of the paired host that `url` belongs to.
    pub fn change_rulebook<T>(&self, url: &RelayUrl, change: impl FnOnce(&mut Rulebook) -> T) -> Result<T> {
        document::update(&self.lock()?, &self.0.rules, |file| {
            let owner = self.paired(url)?.url;
            let before = self.rulebook_in(file, &owner)?;
            let mut rulebook = before.clone();
            let result = change(&mut rulebook);
            if rulebook != before {
                let fields = serde_json::to_value(&rulebook).map_err(|_| Error::PathNotText)?;
                file.insert("version".into(), VERSION.into());
                let hosts = child(file, "hosts");
                let key = hosts.keys().find(|key| names(key, &owner)).cloned();
                merge(child(hosts, key.as_deref().unwrap_or(owner.id().as_str())), fields);
            }
            Ok(result)
        })
    }

    pub(crate) fn rulebook(&self, owner: &RelayUrl) -> Result<Rulebook> {
        self.rulebook_in(&document::read(&self.0.rules)?, owner)
    }

    pub(crate) fn rules_file(&self) -> Result<Object> {
        let file = document::read(&self.0.rules)?;
        self.rulebooks(&file)?;
        Ok(file)
    }

    pub(crate) fn remove_rulebook(&self, lock: &Lock, owner: &RelayUrl) -> Result<()> {
        document::update(lock, &self.0.rules, |file| {
            if self.rulebooks(file)?.is_some() {
                child(file, "hosts").retain(|url, _| !names(url, owner));
            }
            Ok(())
        })
    }

    fn rulebooks<'a>(&self, file: &'a Object) -> Result<Option<&'a Object>> {
        if !file.is_empty() && file.get("version") != Some(&VERSION.into()) {
            return Err(Error::damaged(&self.0.rules, format!("its \"version\" is not {VERSION}")));
        }
        section(file, "hosts", &self.0.rules)
    }

    fn rulebook_in(&self, file: &Object, owner: &RelayUrl) -> Result<Rulebook> {
        let damaged = |why: &str| Error::damaged(&self.0.rules, format!("the record for {owner} {why}"));
        let records = self.rulebooks(file)?.into_iter().flatten().filter(|(url, _)| names(url, owner));
        let record = match records.map(|(_, record)| record).collect::<Vec<_>>()[..] {
            [] => return Ok(Rulebook::default()),
            [record] => record,
            _ => return Err(damaged("is there twice")),
        };
        let rulebook = Rulebook::deserialize(record).ok().filter(|rulebook| is_whole(rulebook, record));
        rulebook
            .ok_or_else(|| damaged("has a rule or folder that is malformed, or a path that is not absolute"))
    }
}

/// A rule that is only half understood could allow more than it says, or stop less.
fn is_whole(rulebook: &Rulebook, record: &Value) -> bool {
    let understood: Vec<_> = rulebook.rules.iter().map(|rule| json!(rule)).collect();
    record.is_object()
        && record["rules"].as_array().into_iter().flatten().all(|rule| understood.contains(rule))
        && rulebook.folders.iter().chain(&rulebook.caches).all(|folder| folder.is_absolute())
        && rulebook.rules.iter().all(|rule| match &rule.scope {
            Scope::Command(words) => !words.is_empty(),
            Scope::Read(path) | Scope::Write(path) => path.is_absolute(),
            Scope::See(_) => true,
        })
}
