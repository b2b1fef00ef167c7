//! `relay-client/rules.json`: each host's rules and folders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use hermes_relay_core::host::{HostId, RelayUrl};
use hermes_relay_core::policy::{Rule, Rulebook, Scope, Verdict};
use hermes_relay_core::shell::names_a_program;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::document::{self, Object, child, merge, section};
use crate::lock::Lock;
use crate::policy::names;
use crate::{Error, Result, Store};

const VERSION: u64 = 1;
const PATH_FORM: &str = "an absolute path with no `.`, `..` or doubled separator";
const RULE_FORM: &str = r#"a "verdict" with one of "command" (a list of single words), "read" or "write" (an absolute path with no `.`, `..` or doubled separator) and "see""#;

type Records<'a> = BTreeMap<HostId, Vec<&'a Value>>;

impl Store {
    /// Changes the rules and folders of the paired host that `url` belongs to.
    pub fn change_rulebook<T>(&self, url: &RelayUrl, change: impl FnOnce(&mut Rulebook) -> T) -> Result<T> {
        let lock = self.lock()?;
        let owner = self.paired(url)?.url;
        let (result, is_limited) = document::update(&lock, &self.0.rules, |file| {
            let before = self.rulebook_in(&self.records_by_host(file)?, &owner, self.was_limited(&owner)?)?;
            let mut rulebook = before.clone();
            let result = change(&mut rulebook);
            if rulebook != before {
                let fields = serde_json::to_value(&rulebook).map_err(|_| Error::PathNotText)?;
                file.insert("version".into(), VERSION.into());
                let hosts = child(file, "hosts");
                let key = hosts.keys().find(|key| names(key, &owner)).cloned();
                merge(child(hosts, key.as_deref().unwrap_or(owner.id().as_str())), fields);
            }
            Ok((result, has_limits(&rulebook)))
        })?;
        self.note_limited(&owner, is_limited).map(|()| result)
    }

    /// The outer error is about the whole file.
    pub(crate) fn rulebooks_of(&self, owners: &[&RelayUrl]) -> Result<Vec<Result<Rulebook>>> {
        // A mark is made after its record, so it is read before.
        let marks: Vec<_> = owners.iter().map(|owner| self.was_limited(owner)).collect();
        let file = document::read(&self.0.rules)?;
        let records = self.records_by_host(&file)?;
        Ok(owners.iter().zip(marks).map(|(owner, mark)| self.rulebook_in(&records, owner, mark?)).collect())
    }

    pub(crate) fn rules_file(&self) -> Result<Object> {
        let file = document::read(&self.0.rules)?;
        self.rulebooks(&file)?;
        Ok(file)
    }

    pub(crate) fn remove_rulebook(&self, lock: &Lock, owner: &RelayUrl) -> Result<()> {
        self.note_limited(owner, false)?;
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

    fn records_by_host<'a>(&self, file: &'a Object) -> Result<Records<'a>> {
        let mut records = Records::new();
        for (url, record) in self.rulebooks(file)?.into_iter().flatten() {
            if let Ok(url) = url.parse::<RelayUrl>() {
                records.entry(url.id()).or_default().push(record);
            }
        }
        Ok(records)
    }

    fn rulebook_in(&self, records: &Records<'_>, owner: &RelayUrl, was_limited: bool) -> Result<Rulebook> {
        let damaged = |why: &str| Error::damaged(&self.0.rules, format!("the record for {owner} {why}"));
        let record = match records.get(&owner.id()).map_or(&[][..], Vec::as_slice) {
            [] if was_limited => {
                let (path, mark) = (self.0.rules.clone(), self.limit_mark(owner));
                return Err(Error::LimitsGone { path, mark });
            }
            [] => return Ok(Rulebook::default()),
            [record] => record,
            _ => return Err(damaged("is there twice")),
        };
        parse(record).map_err(|why| damaged(&why))
    }
}

/// A record that is only half understood could allow more than it says, or stop less.
fn parse(record: &Value) -> Result<Rulebook, String> {
    let mut rulebook = Rulebook::default();
    for (key, entries) in record.as_object().ok_or("is not an object")? {
        let entries = || entries.as_array().ok_or(format!("has \"{key}\" that is not a list"));
        match key.as_str() {
            "rules" => rulebook.rules = each(entries()?, key, RULE_FORM, rule)?,
            "folders" => rulebook.folders = each(entries()?, key, PATH_FORM, folder)?,
            "caches" => rulebook.caches = each(entries()?, key, PATH_FORM, folder)?,
            _ => return Err(r#"has a key other than "rules", "folders" and "caches""#.into()),
        }
    }
    Ok(rulebook)
}

fn each<T: Ord>(
    entries: &[Value],
    key: &str,
    form: &str,
    read: fn(&Value) -> Option<T>,
) -> Result<BTreeSet<T>, String> {
    let wrong = |number: usize| format!("has a wrong entry in \"{key}\": number {number} is not {form}");
    (1..).zip(entries).map(|(number, entry)| read(entry).ok_or_else(|| wrong(number))).collect()
}

fn rule(entry: &Value) -> Option<Rule> {
    let rule = Rule::deserialize(entry).ok().filter(|rule| json!(rule) == *entry)?;
    let is_usable = match &rule.scope {
        Scope::Command(words) => names_a_program(words.first()?),
        Scope::Read(path) | Scope::Write(path) => is_direct(path),
        Scope::See(_) => true,
    };
    is_usable.then_some(rule)
}

fn folder(entry: &Value) -> Option<PathBuf> {
    entry.as_str().map(PathBuf::from).filter(|path| is_direct(path))
}

/// Paths are compared as they are written, so `work/..` would pass for a folder that holds nothing of ours.
fn is_direct(path: &Path) -> bool {
    let parts = path.components();
    path.is_absolute()
        && parts.clone().all(|part| part != Component::ParentDir)
        && parts.clone().collect::<PathBuf>().as_os_str() == parts.as_path().as_os_str()
}

fn has_limits(rulebook: &Rulebook) -> bool {
    !rulebook.folders.is_empty() || rulebook.rules.iter().any(|rule| rule.verdict != Verdict::Allow)
}
