//! What Autopilot has and lacks on this computer. Looking changes nothing.

use serde::{Deserialize, Serialize};

use super::catalogue::Phrase;
use super::catalogue::checklist::*;
use super::{Check, CheckStatus, Checklist, Fault, Language, Overlay};
use crate::access::Level;

/// How Autopilot stands for one host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// Whether the user has opted in.
    pub enabled: bool,
    /// Whether the mode is on.
    pub on: bool,
    /// The language in use.
    pub language: Language,
    /// The ids of the open panels.
    pub surfaces: Vec<String>,
    /// The overlay.
    pub overlay: Overlay,
    /// Whether the tool service is connected to its relay. `None` if none is running.
    pub online: Option<bool>,
    /// Whether the host's plugin has ever called.
    pub plugin: bool,
    /// The host's level of Screen & Input. `None` if it is Restricted.
    pub screen: Option<Level>,
}

impl Summary {
    /// Each thing that Autopilot needs, with the command that supplies it.
    pub fn checklist(&self) -> Checklist {
        let ok = |label, detail| self.check(label, CheckStatus::Ok, detail, None);
        let info = |label, detail, fix| self.check(label, CheckStatus::Info, detail, fix);
        let warn = |label, detail, fix| self.check(label, CheckStatus::Warn, detail, Some(fix));
        let items = vec![
            match self.enabled {
                true => ok(CONSENT, ENABLED),
                false => warn(CONSENT, DISABLED, "hermes-relay autopilot enable"),
            },
            match self.online {
                Some(true) => ok(SERVICE, SERVING),
                Some(false) => warn(SERVICE, OFFLINE, "hermes-relay doctor"),
                None => info(SERVICE, NOT_SERVING, Some("hermes-relay daemon start")),
            },
            match self.plugin {
                true => ok(PLUGIN, PLUGIN_HEARD),
                false => warn(PLUGIN, PLUGIN_SILENT, "hermes-relay companion install"),
            },
            self.overlay_check(),
            match self.screen {
                Some(Level::Allow) => ok(ACCESS, ACCESS_ALLOWED),
                Some(Level::Ask) => ok(ACCESS, ACCESS_ASKS),
                Some(Level::Disabled) => {
                    info(ACCESS, ACCESS_DISABLED, Some("hermes-relay hosts capability screen-input ask"))
                }
                None => warn(ACCESS, ACCESS_RESTRICTED, "hermes-relay hosts access ask-every-time"),
            },
            info(VOICE, VOICE_UNTESTED, Some("hermes-relay voice mode")),
            info(GESTURES, GESTURES_ABSENT, None),
        ];
        let subtitle = if items.iter().any(Check::is_missing) { MISSING } else { READY };
        Checklist {
            title: TITLE.text(self.language).into(),
            subtitle: subtitle.text(self.language).into(),
            items,
        }
    }

    /// The checklist's line about the overlay.
    pub fn overlay_check(&self) -> Check {
        let (status, detail, fix) = match self.overlay {
            Overlay::Connected => (CheckStatus::Ok, OVERLAY_CONNECTED, None),
            Overlay::Absent => (CheckStatus::Info, OVERLAY_ABSENT, None),
            Overlay::Starting => (CheckStatus::Info, OVERLAY_STARTING, None),
            Overlay::Failed(Fault::NotInstalled) => {
                (CheckStatus::Warn, OVERLAY_MISSING, Some("hermes-relay ui install"))
            }
            Overlay::Failed(Fault::AutostartOff) => {
                (CheckStatus::Warn, OVERLAY_MANUAL, Some("hermes-relay-tray --overlay"))
            }
            Overlay::Failed(_) => (CheckStatus::Warn, OVERLAY_FAILED, Some("hermes-relay autopilot retry")),
        };
        let check = self.check(OVERLAY, status, detail, fix);
        Check { detail: check.detail.map(|detail| detail.replace("{}", self.overlay.code())), ..check }
    }

    fn check(&self, label: Phrase, status: CheckStatus, detail: Phrase, fix: Option<&str>) -> Check {
        let place = fix.map(|_| if label == PLUGIN { RUN_THERE } else { RUN_HERE });
        let detail: Vec<_> = [detail].into_iter().chain(place).map(|it| it.text(self.language)).collect();
        Check {
            label: label.text(self.language).into(),
            status,
            detail: Some(detail.join(" ")),
            fix: fix.map(Into::into),
        }
    }
}

impl Check {
    /// Whether it names something that Autopilot cannot do without.
    pub fn is_missing(&self) -> bool {
        self.status == CheckStatus::Warn
    }
}
