//! The files that hermes-relay keeps in `~/.hermes`, shared in place with the TypeScript client.
//!
//! Updates are atomic and locked across processes, files are private, and keys that this version doesn't
//! know survive. A file that doesn't parse is named in an [`Error`] and never overwritten. Reading creates
//! nothing.
//!
//! ```
//! use hermes_relay_core::access::Preset;
//! use hermes_relay_core::secret::SessionToken;
//! use hermes_relay_store::{Login, Store};
//!
//! # let scratch = tempfile::tempdir()?;
//! let store = Store::at(scratch.path());
//! let url = "ws://nas.local:8767".parse()?;
//! let session = store.save_pairing(&url, &Login::new(SessionToken::new("secret")))?;
//! assert_eq!(store.access(&session.url).access, Preset::AskEveryTime.into());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod audit;
mod autopilot;
mod bridge;
mod chats;
mod computer;
mod daemon;
mod device;
mod document;
mod editors;
mod error;
mod evidence;
mod follow;
mod hosts;
mod lock;
mod log;
mod lookout;
mod messenger;
mod networks;
mod owner;
mod paths;
mod policy;
mod recorded;
mod refresh;
mod rules;
mod seat;
mod session;
mod sessions;
mod settings;
mod shells;
mod stamp;
mod status;
mod tray;
mod upkeep;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use audit::AuditRecord;
pub use autopilot::{AutopilotChoices, ScenesTurn};
pub use bridge::{GrantId, GrantRequest, GrantResponse};
pub use daemon::DaemonLock;
pub use error::{Error, Result};
pub use evidence::EvidenceUsage;
pub use follow::AuditFollower;
pub use hosts::Hosts;
pub use lookout::Lookout;
pub use messenger::{Account, AccountFile, Found, LedgerFile, LedgerLock};
pub use owner::Owner;
pub use paths::PATH_VARIABLES;
pub use policy::HostAccess;
pub use refresh::RefreshTurn;
pub use seat::{Claim, ControlSecret, Holder, Seat};
pub use session::{Login, Session};
pub use settings::{Engine, Retention, Settings};
pub use shells::ActiveShell;
pub use status::{DaemonState, DaemonStatus};
pub use tray::{Appearance, TrayInstance, TrayPreferences};
pub use watch::{Changed, Watch};

use crate::paths::Paths;

/// The way to every file. It holds only paths, so making or cloning one does no I/O.
#[derive(Clone, Debug)]
pub struct Store(Arc<Paths>);

impl Store {
    /// The user's own files, wherever the `HERMES_RELAY_*` variables put them.
    pub fn from_env() -> Result<Self> {
        let home = hermes_relay_os::identity::home().ok_or(Error::NoHome)?;
        Ok(Self(Arc::new(Paths::new(home.join(".hermes"), |name| std::env::var_os(name)))))
    }

    /// Files under `root`, which stands for `~/.hermes`. The environment is ignored.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self(Arc::new(Paths::new(root.into(), |_| None)))
    }

    /// `~/.hermes`.
    pub fn root(&self) -> &Path {
        &self.0.root
    }
}
