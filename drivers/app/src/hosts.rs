//! Changes to a paired host or to the settings. Each is audited, and a running tool service has applied it when it returns.

use hermes_relay_core::access::{Access, Capability, Level, Preset};
use hermes_relay_core::audit::Entry;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::service::control::Request;
use hermes_relay_smol::now;
use hermes_relay_store::{Retention, Session, Settings};

use crate::front::Front;
use crate::{App, Error, Result};

impl App {
    /// The pairing that `url` belongs to.
    pub fn paired(&self, url: &RelayUrl) -> Result<Session> {
        self.store.session(url)?.ok_or_else(|| Error::NotPaired(url.clone().into()))
    }

    /// Makes a host the one that commands use when none is named. Returns the address it was paired at.
    pub fn select(&self, url: &RelayUrl) -> Result<RelayUrl> {
        let host = self.store.select(url)?.url;
        self.record("host.select", Some(host.as_str()), "selected".into());
        Ok(host)
    }

    /// Gives a host a local name. Returns the address it was paired at.
    pub fn rename(&self, url: &RelayUrl, name: &str) -> Result<RelayUrl> {
        let host = self.store.rename(url, name)?.url;
        self.record("host.rename", Some(host.as_str()), format!("renamed to {}", name.trim()));
        Ok(host)
    }

    /// Sets all of a host's capabilities. Returns the address it was paired at.
    pub fn set_access(&self, url: &RelayUrl, access: Access) -> Result<RelayUrl> {
        let host = self.paired(url)?.url;
        self.store.set_access(&host, access)?;
        self.announce(&host, "host.access", format!("access set to {}", access.title()));
        Ok(host)
    }

    /// Sets one of a host's capabilities. Returns the address it was paired at, and its access.
    pub fn set_capability(
        &self,
        url: &RelayUrl,
        capability: Capability,
        level: Level,
    ) -> Result<(RelayUrl, Access)> {
        let host = self.paired(url)?.url;
        let access = self.store.set_capability(&host, capability, level)?;
        self.announce(
            &host,
            "host.capability",
            format!("{} set to {}", capability.title(), level.stored_name()),
        );
        Ok((host, access))
    }

    /// Records that the user lets a host use tools, within its policy.
    pub fn consent(&self, url: &RelayUrl) -> Result<()> {
        let host = self.paired(url)?.url;
        let current = self.store.access(&host);
        if let Some(problem) = current.problem {
            return Err(problem.into());
        }
        // With no policy record, consent alone would read as leave to run commands unasked.
        if !current.recorded && current.access == Access::RESTRICTED {
            return self.set_access(&host, Preset::AskEveryTime.into()).map(drop);
        }
        // The TypeScript client reads Restricted with consent as trusted.
        Ok(self.store.set_consent(&host, current.access != Access::RESTRICTED)?)
    }

    /// Removes a host's pairing, name, policy and panels from this machine. Returns the address it was paired at.
    pub fn forget(&self, url: &RelayUrl) -> Result<RelayUrl> {
        let host = self.store.forget(url)?.url;
        self.announce(&host, "host.forget", "forgotten".into());
        self.store.forget_scene(&host.id())?;
        Ok(host)
    }

    /// Sets whether, or how long, screenshots are kept beside the audit log.
    pub fn keep_screenshots(&self, keep: Option<bool>, retention: Option<Retention>) -> Result<Settings> {
        let settings = self.store.update_settings(|settings| {
            settings.keep_screenshots = keep.unwrap_or(settings.keep_screenshots);
            settings.retention = retention.unwrap_or(settings.retention);
        })?;
        let days = if settings.keep_screenshots { settings.retention.days() } else { 0 };
        self.record("activity.retention", None, format!("screenshots kept for {days} days"));
        Ok(settings)
    }

    /// Whether the TypeScript client's daemon is running, which reads the policy only when it starts.
    pub fn has_foreign_daemon(&self) -> bool {
        self.store.daemon_process().is_some_and(|daemon| daemon.process_started.is_none())
    }

    pub(crate) fn announce(&self, host: &RelayUrl, event: &str, summary: String) {
        self.record(event, Some(host.as_str()), summary);
        // A service that misses this, as a suspended one does, learns of the change from the file.
        if let Ok(Some(holder)) = self.store.seat_holder(&host.id()) {
            _ = Front::visit(&holder).and_then(|mut front| front.request(&Request::Reload));
        }
    }

    /// A log that cannot be written does not undo what the user did.
    pub(crate) fn record(&self, event: &str, host: Option<&str>, summary: String) {
        _ = self.store.append_audit(&mut [Entry::management(now(), event, host, summary)]);
    }
}
