//! How things stand with a host, in the terms that the icon, the pages and the notices share.

use hermes_relay_app::{DaemonView, HostView, Situation};
use hermes_relay_core::computer::{self, Activity};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::service::control::Link;
use hermes_relay_store::{DaemonState, DaemonStatus};

use crate::look::Tone;
use crate::look::icon::Icon;
use crate::wording;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Connection {
    Stopped,
    Connecting,
    Connected { tools: usize, by_daemon: bool },
    Reconnecting { why: String, attempt: Option<u32> },
    Overdue,
    Failed(String),
    Died,
    Unreadable(String),
}

impl Connection {
    /// A service's own word comes first. The status file speaks for a daemon that has none to give.
    pub(crate) fn of(situation: &Situation, url: &RelayUrl) -> Self {
        let daemon = &situation.stored.daemon;
        let status = daemon.status().filter(|status| serves(status, url));
        let attempt = status.and_then(|status| status.reconnect_attempt);
        let service = situation.services.iter().find(|service| service.host == url.id().as_str());
        match (service.map(|service| &service.status), status, daemon) {
            (_, Some(_), DaemonView::Overdue(_)) => Self::Overdue,
            (Some(service), ..) => match &service.link {
                Link::Connecting => Self::Connecting,
                Link::Connected => Self::Connected { tools: service.tools, by_daemon: service.daemon },
                Link::Reconnecting(why) => Self::Reconnecting { why: why.clone(), attempt },
            },
            (None, Some(status), _) => match status.state {
                DaemonState::Connected => {
                    Self::Connected { tools: status.advertised_tools.unwrap_or_default(), by_daemon: true }
                }
                // Our own daemon's file lags behind its service, which has only just ended or is yet to be joined.
                DaemonState::Reconnecting if status.owner.process_started.is_none() => {
                    Self::Reconnecting { why: status.last_error.clone().unwrap_or_default(), attempt }
                }
                DaemonState::Starting | DaemonState::Reconnecting | DaemonState::Stopped => Self::Connecting,
            },
            _ if situation.stored.selected.as_ref() != Some(url) => Self::Stopped,
            (.., DaemonView::Failed(why)) => Self::Failed(why.clone()),
            (.., DaemonView::Died) => Self::Died,
            (.., DaemonView::Unreadable(why)) => Self::Unreadable(why.clone()),
            _ => Self::Stopped,
        }
    }

    pub(crate) fn title(&self) -> &'static str {
        match self {
            Self::Stopped => "Not connected",
            Self::Connecting => "Connecting…",
            Self::Connected { .. } => "Connected",
            Self::Reconnecting { .. } => "Reconnecting…",
            Self::Overdue => "Not responding",
            Self::Failed(_) => "Disconnected",
            Self::Died => "Stopped unexpectedly",
            Self::Unreadable(_) => "State unknown",
        }
    }

    pub(crate) fn explanation(&self) -> String {
        match self {
            Self::Stopped => "The agent cannot reach this computer.".into(),
            Self::Connecting => "Looking for a route to the host.".into(),
            Self::Connected { tools: 0, .. } => "The agent has no tools here.".into(),
            Self::Connected { tools, by_daemon: true } => {
                format!("The agent has {} here.", wording::count(*tools, "tool"))
            }
            Self::Connected { tools, .. } => {
                format!("The agent has {} here while your chat is open.", wording::count(*tools, "tool"))
            }
            Self::Reconnecting { why, attempt: Some(attempt) } => format!("Attempt {attempt}: {why}"),
            Self::Reconnecting { why, .. } | Self::Failed(why) => wording::sentence(why),
            Self::Overdue => {
                "The daemon has missed its heartbeats. Restart it in Settings, or disconnect.".into()
            }
            Self::Died => "The daemon ended without saying why. Its log may tell.".into(),
            Self::Unreadable(_) => "The daemon's status file is damaged. Connecting writes a new one.".into(),
        }
    }

    pub(crate) fn symbol(&self) -> (Icon, Tone) {
        match self {
            Self::Stopped => (Icon::POWER, Tone::Muted),
            Self::Connected { .. } => (Icon::CHECK, Tone::Good),
            Self::Connecting | Self::Reconnecting { .. } => (Icon::RETRY, Tone::Caution),
            Self::Overdue | Self::Failed(_) | Self::Died | Self::Unreadable(_) => (Icon::EXCLAIM, Tone::Bad),
        }
    }

    /// What to tell someone who is not looking, now that it is no longer as `before`.
    pub(crate) fn news(&self, before: &Self) -> Option<&'static str> {
        use Connection::{Connected, Connecting, Died, Failed, Overdue, Reconnecting, Stopped};
        match (before, self) {
            (Reconnecting { .. } | Overdue, Connected { by_daemon: true, .. }) => Some("Connection restored"),
            (Connected { by_daemon: true, .. }, Connected { .. }) => None,
            (_, Connected { by_daemon: true, .. }) => Some("Connected"),
            (Connected { by_daemon: true, .. }, Reconnecting { .. } | Overdue) => {
                Some("Connection interrupted")
            }
            (
                Connected { by_daemon: true, .. } | Connecting | Reconnecting { .. },
                Stopped | Failed(_) | Died,
            ) => Some("Disconnected"),
            _ => None,
        }
    }
}

/// Whether the daemon serves the host that was paired at `url`.
pub(crate) fn serves(daemon: &DaemonStatus, url: &RelayUrl) -> bool {
    daemon
        .configured_url
        .as_ref()
        .unwrap_or(&daemon.url)
        .parse()
        .is_ok_and(|served: RelayUrl| served.id() == url.id())
}

/// The host that the overview is about: the daemon's, else the selected one, else any.
pub(crate) fn current_host(situation: &Situation) -> Option<&HostView> {
    let stored = &situation.stored;
    let served = stored
        .daemon
        .status()
        .and_then(|daemon| stored.hosts.iter().find(|host| serves(daemon, &host.session.url)));
    served.or_else(|| stored.host(stored.selected.as_ref()?)).or(stored.hosts.first())
}

/// Computer use in all tool services, taken together.
pub(crate) fn screen(situation: &Situation) -> computer::Status {
    let mut all = computer::Status::default();
    situation.services.iter().for_each(|service| all.merge(*service.status.computer.clone()));
    all
}

/// What an agent can do with the screen, if anything.
pub(crate) fn screen_warning(situation: &Situation) -> Option<(&'static str, Tone)> {
    match screen(situation).activity {
        Activity::Idle => None,
        Activity::Watching => Some(("An agent can see your screen", Tone::Caution)),
        Activity::Controlling if is_elevated(&situation.stored.daemon) => {
            Some(("An agent controls your screen as Administrator", Tone::Bad))
        }
        Activity::Controlling => Some(("An agent controls your screen", Tone::Bad)),
    }
}

pub(crate) fn is_elevated(daemon: &DaemonView) -> bool {
    daemon.status().is_some_and(|status| status.privilege.as_deref() == Some("administrator"))
}

/// The user's name for the host at `url`, or if it is not paired, `url` itself.
pub(crate) fn host_name<'a>(situation: &'a Situation, url: &'a str) -> &'a str {
    url.parse().ok().and_then(|url| situation.stored.host(&url)).map_or(url, |host| &host.name)
}
