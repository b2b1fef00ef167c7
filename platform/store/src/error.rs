use std::io;
use std::path::{Path, PathBuf};

/// The result of using the store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the store could not do something. No message quotes a file's content, which may be secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The home directory is unknown.
    #[error("cannot find your home directory; set HOME to an absolute path")]
    NoHome,
    /// The system refused.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was tried, such as `read`.
        action: &'static str,
        /// What it was tried on.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// A file is there but makes no sense.
    #[error("{} is damaged: {why}. It was left as it is; repair it or restore a backup", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// A file is of a version that this release does not know.
    #[error("{} is of version {version}, which needs another release of hermes-relay. It was left as it is", path.display())]
    OtherVersion {
        /// The file.
        path: PathBuf,
        /// What it says.
        version: u64,
    },
    /// The host had folders, or rules that ask or deny, and its record is missing.
    #[error(
        "this host's rules and folders are gone from {}. Restore them or, to go on with none, delete {} \
         and restart any daemon",
        path.display(),
        mark.display()
    )]
    LimitsGone {
        /// The rules file.
        path: PathBuf,
        /// What remembers that it had them.
        mark: PathBuf,
    },
    /// There is no pairing for this URL.
    #[error("{0} is not paired; `hermes-relay hosts` lists the hosts that are")]
    NotPaired(String),
    /// The text can't be a host's name.
    #[error("a host's name is 1 to 64 characters, with no tab or line break")]
    InvalidAlias,
    /// A rule or a folder names a path that JSON cannot hold.
    #[error("that path is not valid UTF-8, so it cannot be stored; rename it, or name a folder above it")]
    PathNotText,
    /// No request with this id is waiting.
    #[error("pending grant request not found: {0}")]
    NoSuchRequest(String),
    /// A live process holds one of the daemon's locks.
    #[error("process {pid} holds the lock for {purpose}; see `hermes-relay daemon status`")]
    Held {
        /// The holder.
        pid: u32,
        /// What it holds the lock for, such as `daemon runtime`.
        purpose: String,
    },
}

impl Error {
    /// What to do about a disk that takes no writes.
    pub fn advice(&self) -> Option<&'static str> {
        let Self::Io { cause, .. } = self else { return None };
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Some(
                "The disk is full. Free some space and try again. `hermes-relay daemon stop --emergency` needs none.",
            ),
            io::ErrorKind::ReadOnlyFilesystem => Some(
                "The disk is read-only. Mount it for writing and try again. `hermes-relay daemon stop --emergency` \
                 works as it is.",
            ),
            io::ErrorKind::PermissionDenied => {
                Some("Check that the file and its folder belong to you, and that you may write them.")
            }
            _ => None,
        }
    }

    pub(crate) fn damaged(path: &Path, why: impl Into<String>) -> Self {
        Self::Damaged { path: path.into(), why: why.into() }
    }
}

/// Turns the system's errors into the store's.
pub(crate) trait Attempt<T>: Sized {
    fn to(self, action: &'static str, path: &Path) -> Result<T>;

    /// The same, where a missing file is no error.
    fn if_present(self, action: &'static str, path: &Path) -> Result<Option<T>>;
}

impl<T> Attempt<T> for io::Result<T> {
    fn to(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { action, path: path.into(), cause })
    }

    fn if_present(self, action: &'static str, path: &Path) -> Result<Option<T>> {
        match self {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            result => result.map(Some).to(action, path),
        }
    }
}
