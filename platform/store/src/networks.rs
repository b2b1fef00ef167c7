//! `relay-client/networks.json`: the networks on which each host's plain routes may be dialled.

use std::path::PathBuf;

use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::network::NetworkId;
use serde_json::Value;

use crate::document::{self, Object, child, section};
use crate::lock::Lock;
use crate::{Result, Store};

impl Store {
    /// The networks confirmed for the host that was paired at `owner`.
    pub fn networks(&self, owner: &RelayUrl) -> Result<Vec<NetworkId>> {
        self.networks_in(&document::read(&self.networks_path())?, owner)
    }

    /// Adds to the networks confirmed for the paired host that `url` belongs to.
    pub fn confirm_networks(&self, url: &RelayUrl, networks: &[NetworkId]) -> Result<()> {
        let lock = self.lock()?;
        let owner = self.paired(url)?.url;
        let mut all = self.networks(&owner)?;
        all.extend(networks.iter().cloned());
        self.write_networks(&lock, &owner, all)
    }

    pub(crate) fn write_networks(
        &self,
        lock: &Lock,
        owner: &RelayUrl,
        mut all: Vec<NetworkId>,
    ) -> Result<()> {
        all.sort();
        all.dedup();
        document::update(lock, &self.networks_path(), |file| {
            if self.networks_in(file, owner)? != all {
                file.entry("version").or_insert(1.into());
                let (hosts, key) = (child(file, "hosts"), owner.id().as_str().to_owned());
                match all.is_empty() {
                    true => hosts.shift_remove(&key),
                    false => hosts.insert(key, all.into_iter().map(|network| network.0).collect()),
                };
            }
            Ok(())
        })
    }

    fn networks_in(&self, file: &Object, owner: &RelayUrl) -> Result<Vec<NetworkId>> {
        let hosts = section(file, "hosts", &self.networks_path())?;
        let listed = hosts.and_then(|hosts| hosts.get(owner.id().as_str())?.as_array()).into_iter().flatten();
        Ok(listed.filter_map(Value::as_str).map(|network| NetworkId(network.into())).collect())
    }

    pub(crate) fn networks_path(&self) -> PathBuf {
        self.0.ours.join("networks.json")
    }
}
