//! `desktop-control.json`: the selected host, and the user's names for hosts.

use hermes_relay_core::host::RelayUrl;

use crate::document::{self, Object, child, section, text};
use crate::lock::Lock;
use crate::{Error, Result, Session, Store};

const SELECTED: &str = "relay_url";
const ALIASES: &str = "host_aliases";

/// The user's choices about hosts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hosts {
    /// The host that commands use when none is named. It may no longer be paired.
    pub selected: Option<RelayUrl>,
    aliases: Object,
}

impl Hosts {
    /// The user's name for the host that was paired at `owner`.
    pub fn alias(&self, owner: &RelayUrl) -> Option<&str> {
        text(&self.aliases, owner.as_str())
    }
}

impl Store {
    /// The selected host and the aliases.
    pub fn hosts(&self) -> Result<Hosts> {
        let path = &self.0.control;
        let file = document::read(path)?;
        Ok(Hosts {
            selected: text(&file, SELECTED).and_then(|url| url.parse().ok()),
            aliases: section(&file, ALIASES, path)?.cloned().unwrap_or_default(),
        })
    }

    /// Selects the paired host that `url` belongs to, and returns its pairing.
    pub fn select(&self, url: &RelayUrl) -> Result<Session> {
        document::update(&self.lock()?, &self.0.control, |file| {
            let session = self.paired(url)?;
            file.insert(SELECTED.into(), session.url.as_str().into());
            Ok(session)
        })
    }

    /// Names the paired host that `url` belongs to, and returns its pairing.
    pub fn rename(&self, url: &RelayUrl, alias: &str) -> Result<Session> {
        let alias = alias.trim();
        if !(1..=64).contains(&alias.chars().count()) || alias.contains(char::is_control) {
            return Err(Error::InvalidAlias);
        }
        let path = &self.0.control;
        document::update(&self.lock()?, path, |file| {
            let session = self.paired(url)?;
            section(file, ALIASES, path)?;
            child(file, ALIASES).insert(session.url.as_str().into(), alias.into());
            Ok(session)
        })
    }

    pub(crate) fn remove_host(&self, lock: &Lock, gone: &Session, next: Option<&Session>) -> Result<()> {
        document::update(lock, &self.0.control, |file| {
            let aliases = child(file, ALIASES);
            aliases.shift_remove(gone.url.as_str());
            if aliases.is_empty() {
                file.shift_remove(ALIASES);
            }
            if text(file, SELECTED) == Some(gone.url.as_str()) {
                match next {
                    Some(next) => file.insert(SELECTED.into(), next.url.as_str().into()),
                    None => file.shift_remove(SELECTED),
                };
            }
            Ok(())
        })
    }
}
