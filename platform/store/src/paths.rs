//! Where each file is.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::Store;

#[derive(Debug)]
pub(crate) struct Paths {
    pub(crate) root: PathBuf,
    /// Files that the TypeScript client doesn't know.
    pub(crate) ours: PathBuf,
    pub(crate) rules: PathBuf,
    pub(crate) sessions: PathBuf,
    pub(crate) device_id: PathBuf,
    pub(crate) control: PathBuf,
    pub(crate) policy: PathBuf,
    pub(crate) settings: PathBuf,
    pub(crate) status: PathBuf,
    pub(crate) instance_lock: PathBuf,
    pub(crate) lifecycle_lock: PathBuf,
    pub(crate) daemon_log: PathBuf,
    pub(crate) bridge: PathBuf,
    pub(crate) cancel: PathBuf,
    pub(crate) audit: PathBuf,
    pub(crate) evidence: PathBuf,
    pub(crate) tray_preferences: PathBuf,
    pub(crate) tray_log: PathBuf,
    pub(crate) show_request: PathBuf,
    jobs: PathBuf,
    install: PathBuf,
}

/// The variables that move a file. A process that is to see the same files needs the same values.
pub const PATH_VARIABLES: [&str; 6] = [POLICY, SETTINGS, BRIDGE, CANCEL, EVIDENCE, INSTALL];
const POLICY: &str = "HERMES_RELAY_HOST_ACCESS_POLICY_PATH";
const SETTINGS: &str = "HERMES_RELAY_DESKTOP_SETTINGS_PATH";
const BRIDGE: &str = "HERMES_RELAY_GRANT_BRIDGE_DIR";
const CANCEL: &str = "HERMES_RELAY_GRANT_CANCEL_PATH";
const EVIDENCE: &str = "HERMES_RELAY_ACTIVITY_EVIDENCE_DIR";
const INSTALL: &str = "HERMES_RELAY_INSTALL_DIR";

impl Paths {
    pub(crate) fn new(root: PathBuf, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let root = std::path::absolute(&root).unwrap_or(root);
        // An empty variable has no absolute form, and so counts as unset.
        let or =
            |name, default| variable(name).and_then(|path| std::path::absolute(path).ok()).unwrap_or(default);
        let bridge = or(BRIDGE, root.join("grant-bridge"));
        let ours = root.join("relay-client");
        Self {
            rules: ours.join("rules.json"),
            tray_preferences: ours.join("tray.json"),
            ours,
            sessions: root.join("remote-sessions.json"),
            device_id: root.join("desktop-device-id"),
            control: root.join("desktop-control.json"),
            policy: or(POLICY, root.join("desktop-host-access.json")),
            settings: or(SETTINGS, root.join("desktop-settings.json")),
            status: root.join("daemon-status.json"),
            instance_lock: root.join("daemon-instance.lock"),
            lifecycle_lock: root.join("daemon-lifecycle.lock"),
            daemon_log: root.join("daemon.log"),
            cancel: or(CANCEL, bridge.join("cancel-active.json")),
            bridge,
            audit: root.join("desktop-audit.jsonl"),
            evidence: or(EVIDENCE, root.join("activity-evidence")),
            tray_log: root.join("tray.log"),
            show_request: root.join("tray-show-request"),
            jobs: root.join("desktop-jobs"),
            install: or(INSTALL, root.join("bin")),
            root,
        }
    }

    fn all(&self) -> [&PathBuf; 19] {
        // Naming every field makes a new one a compile error until it is guarded too.
        #[rustfmt::skip]
        let Self {
            root: _, install: _, ours, sessions, device_id, control, policy, settings, status, instance_lock,
            lifecycle_lock, daemon_log, bridge, cancel, audit, evidence, jobs, rules, tray_preferences,
            tray_log, show_request,
        } = self;
        #[rustfmt::skip]
        let all = [
            ours, sessions, device_id, control, policy, settings, status, instance_lock, lifecycle_lock,
            daemon_log, bridge, cancel, audit, evidence, jobs, rules, tray_preferences, tray_log,
            show_request,
        ];
        all
    }
}

impl Store {
    /// Every file and folder of the client's, which no tool may touch.
    ///
    /// A path that a variable moves is here in both places, since another process may not have the variable.
    pub fn own_paths(&self) -> Vec<PathBuf> {
        const OTHERS: [&str; 3] = ["bin", "desktop-sessions.json", "desktop-voice.json"];
        // The install directory may hold other programs too.
        const PROGRAMS: [&str; 2] = ["hermes-relay", "hermes-relay-tray"];
        let defaults = Paths::new(self.0.root.clone(), |_| None);
        let mut paths: Vec<_> = self.0.all().into_iter().chain(defaults.all()).cloned().collect();
        paths.extend(OTHERS.map(|name| self.0.root.join(name)));
        paths.extend(PROGRAMS.map(|name| self.0.install.join(name)));
        paths.push(self.0.root.with_file_name(".cua-driver"));
        paths.extend(std::env::current_exe());
        paths.sort();
        paths.dedup();
        paths
    }

    /// The file that holds the pairings.
    pub fn sessions_path(&self) -> &Path {
        &self.0.sessions
    }

    /// The audit log.
    pub fn audit_path(&self) -> &Path {
        &self.0.audit
    }

    /// The detached daemon's log.
    pub fn daemon_log_path(&self) -> &Path {
        &self.0.daemon_log
    }

    /// Where the programs are installed.
    pub fn install_path(&self) -> &Path {
        &self.0.install
    }

    /// Where jobs keep their logs and status.
    pub fn jobs_path(&self) -> &Path {
        &self.0.jobs
    }

    /// Where the file tools keep what they replace.
    pub fn undo_path(&self) -> PathBuf {
        self.0.ours.join("undo")
    }
}
