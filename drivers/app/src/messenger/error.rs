use std::path::PathBuf;

use hermes_relay_core::messenger::{Halt, Origin, Preset};

/// Why the messenger bridge cannot be paired or run.
#[derive(Debug, thiserror::Error)]
pub enum MessengerError {
    /// The messenger or the agent is the cause.
    #[error(transparent)]
    Halt(#[from] Halt),
    /// This engine has no token for this origin.
    #[error("this engine is not paired with the messenger at {0}")]
    NotPaired(Origin),
    /// It has a token, and no owner.
    #[error("pairing did not get as far as learning the agent's owner")]
    Unfinished,
    /// The program with this name is not on the `PATH`.
    #[error("{0} is not on PATH")]
    NotInstalled(&'static str),
    /// The agent's own check failed.
    #[error("the agent is not ready: {0}")]
    Unready(String),
    /// The agent's ledger is locked.
    #[error("a bridge is already running for this agent")]
    Running,
    /// There is no ledger here.
    #[error("the bridge's state is missing from {}", .0.display())]
    StateMissing(PathBuf),
    /// The ledger is unreadable for this reason, and is now there.
    #[error("the bridge's state is damaged ({0}). It is kept at {path}", path = .1.display())]
    StateDamaged(String, PathBuf),
    /// The directory's path is not Unicode.
    #[error("{} is not valid UTF-8, so it cannot be named to an agent", .0.display())]
    PathNotText(PathBuf),
}

impl MessengerError {
    /// What to do next.
    pub(crate) fn advice(&self, preset: Preset) -> String {
        let bridge = |verb: &str| match preset {
            Preset::Hermes => format!("hermes-relay bridge {verb}"),
            other => format!("hermes-relay bridge {verb} --engine {}", other.name()),
        };
        let plugin = "Hermes can also join the messenger with no bridge, through the messenger's own channel \
                      plugin, relayapp-platform.";
        match self {
            Self::NotPaired(_) | Self::Unfinished | Self::Halt(Halt::Lapsed(_) | Halt::Revoked) => {
                format!("To pair: {}", bridge("pair"))
            }
            Self::Halt(Halt::UnknownRoute(..)) => format!(
                "This bridge speaks the API that the messenger documented in August 2026, and the service may have \
                 moved to a later one. If RELAY_API_ORIGIN is set, check it.\n{plugin}"
            ),
            Self::Halt(Halt::Displaced) => {
                "A token serves one program. Stop the other, or pair each with an agent of its own.".into()
            }
            Self::Halt(Halt::Webhook | Halt::Cursor(_)) => {
                format!("Put that right at the messenger, or pair a new agent: {} --again", bridge("pair"))
            }
            Self::Halt(Halt::Unavailable(_)) => {
                "Check the network, the proxy variables and RELAY_API_ORIGIN, and try again.".into()
            }
            Self::Halt(Halt::NoOwner) => {
                format!("Set RELAY_OWNER_USER_ID to your user id, and run again: {}", bridge("pair"))
            }
            Self::Unready(_) | Self::Halt(Halt::Engine(_)) => match preset {
                Preset::Hermes => format!("Run `hermes acp --check` by itself to see why.\n{plugin}"),
                Preset::Acp => "Run `hermes-relay acp --check` by itself to see why.".into(),
                _ => format!(
                    "Run `{}` by itself to see why, and check that you are signed in.",
                    preset.program()
                ),
            },
            Self::NotInstalled(program) => match preset {
                Preset::Hermes | Preset::Acp => {
                    "Install Hermes with its `acp` extra, and sign in. To use the \
                    Hermes on a paired relay instead, pass --engine acp."
                        .into()
                }
                _ => format!("To install it: npm install --global @agentclientprotocol/{program}"),
            },
            Self::Running => "Stop that one first. Another engine can run beside it, with --engine.".into(),
            Self::StateMissing(_) | Self::StateDamaged(..) => format!(
                "Starting from nothing would run old messages again. Restore the file or, to pass over all that \
                 is waiting: {} --skip-backlog",
                bridge("start")
            ),
            Self::PathNotText(_) => "Rename it, or choose another with --dir.".into(),
        }
    }
}
