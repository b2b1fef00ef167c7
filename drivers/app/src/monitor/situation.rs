//! All that there is to show about an installation, at one moment.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use hermes_relay_core::access::Access;
use hermes_relay_core::autopilot::Scene;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::policy::Rulebook;
use hermes_relay_core::router::Activity;
use hermes_relay_core::service::control::Status;
use hermes_relay_store::{AuditRecord, DaemonState, DaemonStatus, Session, Settings, TrayPreferences};

use crate::{App, Pending};

/// The files, the running tool services, and what they have done.
#[derive(Clone, PartialEq)]
pub struct Situation {
    /// What the files say.
    pub stored: Stored,
    /// The tool services, in the daemon or in chats.
    pub services: Vec<ServiceView>,
    /// The requests that wait for an answer, oldest first.
    pub pending: Vec<Pending>,
    /// The end of the audit log, newest first.
    pub entries: Vec<Arc<AuditRecord>>,
    /// What Autopilot shows, by the canonical URL of each host. It is empty unless the monitor is an overlay's,
    /// and the user has opted in.
    pub scenes: BTreeMap<String, Scene>,
    /// Why later changes will not show, if they won't.
    pub blind: Option<String>,
}

/// What the files in `~/.hermes` say.
#[derive(Clone, PartialEq)]
pub struct Stored {
    /// The paired hosts, newest first.
    pub hosts: Vec<HostView>,
    /// The one that commands use when none is named.
    pub selected: Option<RelayUrl>,
    /// The daemon.
    pub daemon: DaemonView,
    /// The settings, unless their file is damaged.
    pub settings: Option<Settings>,
    /// The tray's preferences.
    pub preferences: TrayPreferences,
    /// What could not be read, each with what to do about it.
    pub problems: Vec<String>,
}

/// A paired host.
#[derive(Clone, PartialEq)]
pub struct HostView {
    /// Its pairing.
    pub session: Session,
    /// The user's name for it, else its host name.
    pub name: String,
    /// What it may do.
    pub access: Access,
    /// Its rules and folders.
    pub rulebook: Rulebook,
}

/// What is known of the daemon, from its status file and its process.
#[derive(Clone, Debug, PartialEq)]
pub enum DaemonView {
    /// None is running.
    Absent,
    /// It is running. The time of its last heartbeat is left out, so that a heartbeat changes nothing.
    Running(Box<DaemonStatus>),
    /// Its process is there, but has missed several heartbeats.
    Overdue(Box<DaemonStatus>),
    /// It gave up, for this reason.
    Failed(String),
    /// Its process ended without a word.
    Died,
    /// Its status file cannot be read, for this reason.
    Unreadable(String),
}

/// A running tool service.
#[derive(Clone, Debug, PartialEq)]
pub struct ServiceView {
    /// The canonical URL of its host.
    pub host: String,
    /// How it is doing.
    pub status: Status,
    /// What it is in the middle of.
    pub activity: Activity,
}

impl Stored {
    /// The host that was paired at `url`.
    pub fn host(&self, url: &RelayUrl) -> Option<&HostView> {
        self.hosts.iter().find(|host| host.session.url.id() == url.id())
    }
}

impl DaemonView {
    /// The status of a daemon whose process is there.
    pub fn status(&self) -> Option<&DaemonStatus> {
        match self {
            Self::Running(status) | Self::Overdue(status) => Some(status),
            Self::Absent | Self::Failed(_) | Self::Died | Self::Unreadable(_) => None,
        }
    }
}

impl App {
    pub(super) fn read_stored(&self) -> Stored {
        let (store, mut problems) = (&self.store, Vec::new());
        let mut note = |error: hermes_relay_store::Error| {
            let problem = error.to_string();
            if !problems.contains(&problem) {
                problems.push(problem);
            }
        };
        let mut sessions = store.sessions().map_err(&mut note).unwrap_or_default();
        sessions.sort_by_key(|session| Reverse(session.paired_at));
        let choices = store.hosts().map_err(&mut note).unwrap_or_default();
        let accesses = store.accesses(&sessions);
        let hosts = sessions.into_iter().zip(accesses).map(|(session, found)| {
            found.problem.map(&mut note);
            let name = choices.alias(&session.url).unwrap_or(session.url.host()).into();
            HostView { name, access: found.access, rulebook: found.rulebook, session }
        });
        Stored {
            hosts: hosts.collect(),
            selected: self.choose_host(None).ok(),
            daemon: self.view_daemon(),
            settings: store.settings().map_err(&mut note).ok(),
            preferences: store.tray_preferences().map_err(&mut note).unwrap_or_default(),
            problems,
        }
    }

    fn view_daemon(&self) -> DaemonView {
        let status = match self.store.daemon_status() {
            Ok(Some(status)) => status,
            Ok(None) => return DaemonView::Absent,
            Err(error) => return DaemonView::Unreadable(error.to_string()),
        };
        match status.state {
            DaemonState::Stopped => DaemonView::Failed(status.last_error.unwrap_or_default()),
            _ if !status.is_alive() => DaemonView::Died,
            _ if status.is_stale() => DaemonView::Overdue(status.into()),
            _ => DaemonView::Running(DaemonStatus { updated_at: 0, ..status }.into()),
        }
    }
}
