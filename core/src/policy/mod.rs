//! The one function that decides whether a plan may run.

mod guard;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use guard::Guard;

use crate::access::{Access, Capability, Level};
use crate::plan::{DeviceProgram, Effect, Place, Plan};

/// Programs that can only list USB devices. Anything else that the agent names counts as a command.
const USB_UTILITIES: [&str; 4] = ["ioreg", "lsusb", "system_profiler", "usb-devices"];

/// A host's access, and the places on this machine that need more care.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    /// The level of each capability.
    pub access: Access,
    /// The paths that are off limits, and those that are run later.
    pub guard: Arc<Guard>,
}

/// The verdict on a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Run it.
    Allow,
    /// Run it if the user agrees.
    Ask(Reason),
    /// Refuse it.
    Deny(Reason),
}

/// Why a plan is not simply allowed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    /// The capability is disabled.
    #[error("{} access is disabled for this Hermes host", .0.title())]
    Disabled(Capability),
    /// The capability is set to ask.
    #[error("{} access is set to ask for this Hermes host", .0.title())]
    Asks(Capability),
    /// The path belongs to the client.
    #[error("EACCES: permission denied: {} belongs to hermes-relay, and no tool may touch it", .0.display())]
    OwnState(PathBuf),
    /// What is written to the path gets run, and commands are not allowed.
    #[error("what is written to {} can be run later", .0.display())]
    RunsLater(PathBuf),
    /// The program is not known to be a USB utility, and commands are not allowed.
    #[error("{0} is not a known USB utility, so it could do anything")]
    UnknownUtility(String),
}

impl Policy {
    /// Judges every effect of `plan`. A denial beats a question, and a question beats permission.
    pub fn decide(&self, plan: &Plan) -> Decision {
        let mut verdict = Decision::Allow;
        for effect in &plan.effects {
            match (self.judge(effect), &verdict) {
                (denial @ Decision::Deny(_), _) => return denial,
                // The user should hear about the unusual effect, not the ordinary one before it.
                (question @ Decision::Ask(_), Decision::Allow | Decision::Ask(Reason::Asks(_))) => {
                    verdict = question;
                }
                _ => {}
            }
        }
        verdict
    }

    /// Whether writing to `path` would get round a commands setting that is not `allow`.
    pub(crate) fn runs_later(&self, path: &Path) -> bool {
        !self.allows_commands() && self.guard.runs_later(path)
    }

    pub(crate) fn allows_commands(&self) -> bool {
        self.access.level(Capability::Commands) == Level::Allow
    }

    fn judge(&self, effect: &Effect) -> Decision {
        let capability = effect.gate().capability(self.access);
        let level = self.access.level(capability);
        match effect {
            _ if level == Level::Disabled => Decision::Deny(Reason::Disabled(capability)),
            Effect::Read(place) | Effect::Write(place, _) | Effect::Open(place) if self.protects(place) => {
                Decision::Deny(Reason::OwnState(place.named.clone()))
            }
            Effect::Write(place, _) if self.runs_later(&place.path) || self.runs_later(&place.named) => {
                Decision::Ask(Reason::RunsLater(place.named.clone()))
            }
            Effect::Device(DeviceProgram { program, chosen_by_agent: true, .. })
                if !self.allows_commands() && !USB_UTILITIES.contains(&program.as_str()) =>
            {
                Decision::Ask(Reason::UnknownUtility(program.clone()))
            }
            _ if level == Level::Ask => Decision::Ask(Reason::Asks(capability)),
            _ => Decision::Allow,
        }
    }

    fn protects(&self, place: &Place) -> bool {
        self.guard.protects(&place.path) || self.guard.protects(&place.named)
    }
}
