use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::SessionName;

/// What a [`Terminal`](super::Terminal) has to tell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TerminalEvent {
    /// The first attachment.
    Attached {
        /// Whether the session was there already.
        existed: bool,
        /// Whether the host has tmux. Without it the session ends with the attachment.
        tmux: bool,
        /// The session's last lines, as plain text.
        scrollback: String,
    },
    /// What the session drew, escape sequences and all.
    Output(String),
    /// The attachment is gone, and another will be made.
    Lost,
    /// It has been made, and the screen is about to be drawn afresh.
    Restored {
        /// If not, the old session is gone and this is a new login shell.
        survived: bool,
    },
    /// Keys were thrown away, since there was no attachment to take them. They are never sent later.
    KeysDropped,
    /// The user pressed a chord that is the host program's to carry out.
    Chord(Chord),
    /// The task is over. No event follows.
    Ended(Result<Ending, TerminalError>),
}

/// A key after Ctrl+A.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chord {
    /// Show the chords.
    Help,
    /// Send the image on the clipboard.
    PasteImage,
    /// It means nothing, and was swallowed.
    Unknown,
}

/// How a task ended well.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The session runs on.
    Detached,
    /// The session was destroyed.
    Killed,
    /// The session's program ended.
    Exited,
    /// These are the sessions, by name.
    Listed(Vec<ListedSession>),
}

/// A session on the relay's host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedSession {
    /// Its name, without tmux's prefix.
    pub name: String,
    /// All else that the relay says of it, such as `attached`, `windows` and `created_at`.
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

/// Why a task failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TerminalError {
    /// The relay said no, in these words.
    #[error("the relay's terminal failed: {0}")]
    Refused(String),
    /// The pairing does not cover terminals, or not any more.
    #[error("this pairing's terminal grant has expired or was revoked")]
    GrantExpired,
    /// The relay did not answer.
    #[error("the relay's terminal did not answer in 30 s")]
    TimedOut,
    /// There is nothing to kill.
    #[error("there is no session named {0}")]
    NoSuchSession(SessionName),
    /// A kill was sent, and nothing came back.
    #[error("the relay did not confirm that the session was killed")]
    Unconfirmed,
}
