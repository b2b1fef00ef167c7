use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use hermes_relay_core::chat::{PromptError, RequestError, TurnError};
use hermes_relay_core::connection::Failure;
use hermes_relay_core::host::{InvalidPin, RelayUrl};
use hermes_relay_core::messenger::Preset;
use hermes_relay_core::routes::Refusal;
use hermes_relay_core::terminal::TerminalError;
use hermes_relay_core::tools::ToolError;

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. [`advice`](Self::advice) says what to do next. The text can hold a server's.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written.
    #[error(transparent)]
    Store(#[from] hermes_relay_store::Error),
    /// The system refused something else.
    #[error("cannot {0}: {1}")]
    System(&'static str, io::Error),
    /// This environment variable has a bad value.
    #[error("{0}: {1}")]
    Variable(&'static str, String),
    /// No host was named, and none is paired.
    #[error("no relay is paired")]
    NoHost,
    /// No host was named or selected, and these are paired.
    #[error("several relays are paired, and none is selected")]
    SeveralHosts(Vec<RelayUrl>),
    /// There is no credential for this host.
    #[error("{0} is not paired")]
    NotPaired(Box<RelayUrl>),
    /// The stored pin of this host is damaged.
    #[error("the stored pin for {0} is damaged: {1}")]
    Pin(Box<RelayUrl>, InvalidPin),
    /// Connecting to this host with its token failed.
    #[error("{0}: {1}")]
    Connect(Box<RelayUrl>, Failure),
    /// None of this host's routes that answer carries HTTP.
    #[error(
        "{0} can be reached only through Secure Link or Reach from here, which do not carry this request"
    )]
    NoHttpRoute(Box<RelayUrl>),
    /// The relay refused an HTTP request.
    #[error("the relay refused ({status}): {why}")]
    Refused {
        /// The status code.
        status: u16,
        /// The relay's words.
        why: String,
    },
    /// The relay answers this request only on loopback.
    #[error("the relay tells this only to its own host")]
    HostOnly,
    /// This address leads through the Dashboard.
    #[error("{0} is a Dashboard route, which needs a Dashboard sign-in that this client cannot make")]
    Dashboard(Box<RelayUrl>),
    /// Pairing with this host failed.
    #[error("{0}: {1}")]
    Pair(Box<RelayUrl>, Failure),
    /// The prompt was not taken.
    #[error(transparent)]
    Prompt(#[from] PromptError),
    /// The turn did not finish.
    #[error(transparent)]
    Turn(#[from] TurnError),
    /// A shell, or an errand about one, failed.
    #[error(transparent)]
    Terminal(#[from] TerminalError),
    /// A request to the gateway has no result.
    #[error(transparent)]
    Request(#[from] RequestError),
    /// The only connection that the route allows is lent to another process.
    #[error("over Reach this machine has one chat and one shell at a time, and another is open")]
    ChannelInUse,
    /// A path that the user typed cannot be followed.
    #[error(transparent)]
    Path(ToolError),
    /// There is no directory here.
    #[error("{} is not a directory", .0.display())]
    NoFolder(PathBuf),
    /// The first path cannot be a host's folder, as the second could then be changed.
    #[error("{} cannot be a host's folder: a command could then change {}, which is hermes-relay's own", .0.display(), .1.display())]
    FolderHoldsOurs(PathBuf, PathBuf),
    /// The program with this name was not found.
    #[error("{0} is not installed")]
    NotInstalled(&'static str),
    /// The tray did not start, for this reason. Its log is there.
    #[error("the tray did not start: {0}")]
    TrayFailed(String, PathBuf),
    /// What was typed for a rule names nothing that a rule can be about.
    #[error("{0}")]
    RuleText(String),
    /// The request offers no rule to add.
    #[error("this request offers no rule, so it can only be approved once")]
    OnlyOnce,
    /// The request was approved for good, and its rules are not on the disk.
    #[error("the request was approved, but its rules could not be stored")]
    NotRemembered,
    /// The undo records could not be used.
    #[error(transparent)]
    Undo(#[from] hermes_relay_tools::undo::Error),
    /// The user pulled the emergency stop.
    #[error("stopped by the emergency stop")]
    Emergency,
    /// The process that serves this host's tools does not answer.
    #[error("process {0} serves this host's tools, and does not answer")]
    Unresponsive(u32),
    /// A daemon is running, with this process id.
    #[error("a daemon is already running (pid {0})")]
    DaemonRunning(u32),
    /// The file at this URL could not be fetched, for this reason.
    #[error("cannot download {0}: {1}")]
    Download(String, String),
    /// The CUA driver cannot be used, checked or installed.
    #[error("{0}")]
    Driver(String),
    /// The system would not take the daemon as a service.
    #[error("cannot have the daemon started at login: {0}")]
    LoginService(io::Error),
    /// An update was not made.
    #[error(transparent)]
    Update(#[from] crate::update::UpdateError),
    /// The messenger bridge of this engine cannot be paired or run.
    #[error("{1}")]
    Messenger(Preset, Box<crate::MessengerError>),
    /// No daemon is running.
    #[error("the daemon is not running")]
    NoDaemon,
    /// The daemon did not connect, for this reason. Its log is there.
    #[error("the daemon did not start: {0}")]
    DaemonFailed(String, PathBuf),
}

impl Error {
    /// What to do next, where the message does not say so itself.
    pub fn advice(&self) -> Option<String> {
        let pair = |url: &str| {
            format!("run `hermes pair` on the relay's host, then: hermes-relay pair CODE --remote {url}")
        };
        let any = |failure: &Failure, is_it: fn(&Failure) -> bool| failure.causes().any(is_it);
        Some(match self {
            Self::Store(error) => error.advice()?.into(),
            Self::Connect(_, Failure::CannotRenew(_)) => {
                "Your pairing is unchanged, and is renewed once that file can be written.".into()
            }
            Self::NoHost => format!("To pair, {}", pair("ws://HOST:8767")),
            Self::SeveralHosts(_) => {
                "Pass --remote URL, or choose one with: hermes-relay hosts select URL".into()
            }
            Self::NotPaired(url) => format!("To pair, {}", pair(url.as_str())),
            Self::NoHttpRoute(_) => {
                "Run it where a direct route works. `hermes-relay hosts test` shows them.".into()
            }
            Self::HostOnly => "Run it on the relay's host, with --remote ws://127.0.0.1:8767".into(),
            Self::Refused { status: 404 | 405, .. } => {
                "The relay may be too old for this. Its version is in: hermes-relay status".into()
            }
            Self::Dashboard(_) => "Ask the host for a direct route: hermes pair --legacy-direct-relay".into(),
            Self::Pin(url, _) => format!("To record it anew, {}", pair(url.as_str())),
            Self::Connect(url, Failure::Rejected(_)) => {
                format!("The token has expired or was revoked. To pair again, {}", pair(url.as_str()))
            }
            Self::Connect(url, failure)
                if any(failure, |cause| matches!(cause, Failure::KeyChanged { .. })) =>
            {
                format!(
                    "No credential was sent. If the server's key was replaced on purpose: hermes-relay hosts repin --remote {url}"
                )
            }
            Self::Pair(_, failure) if any(failure, |cause| matches!(cause, Failure::KeyChanged { .. })) => {
                "The code was not sent. Make a new invite with `hermes pair` on the relay's host.".into()
            }
            Self::Connect(url, failure) if failure.unconfirmed().is_some() => format!(
                "No credential was sent: on another network, that address is someone else.\n\
                 If the host is on this one: hermes-relay hosts trust-network --remote {url}"
            ),
            Self::Connect(_, failure) if any(failure, |cause| *cause == Failure::Broker(Refusal::Busy)) => {
                "Another hermes-relay process holds it, such as the daemon. Stop that, or use another route."
                    .into()
            }
            Self::Connect(_, failure) | Self::Pair(_, failure)
                if any(failure, |cause| matches!(cause, Failure::Broker(Refusal::Credential(_)))) =>
            {
                "For a new Reach credential, pair again with a new invite from `hermes pair`.".into()
            }
            Self::Connect(_, Failure::NoRoute(_)) => {
                "Your pairing is unchanged. Is the relay running?\nTry: hermes-relay hosts test".into()
            }
            Self::Pair(_, Failure::Rejected(_)) => {
                "A code works once, for ten minutes. `hermes pair` on the relay's host makes another.".into()
            }
            Self::Connect(_, Failure::Untrusted(_)) | Self::Pair(_, Failure::Untrusted(_)) => {
                "No credential was sent. For a private CA, set NODE_EXTRA_CA_CERTS to its PEM file.".into()
            }
            Self::Connect(_, Failure::RateLimited) | Self::Pair(_, Failure::RateLimited) => {
                "Wait five minutes, or make a new code with `hermes pair`, which lifts the block.".into()
            }
            Self::Connect(..) => {
                "Your pairing is unchanged. Is the relay running, and reachable from here?".into()
            }
            Self::Pair(..) => "Is the relay running at that address, and reachable from here?".into(),
            Self::Turn(TurnError::CutOff(_) | TurnError::Stalled) => {
                "The prompt was not sent again. `hermes-relay audit` shows what was done on this machine."
                    .into()
            }
            Self::Terminal(TerminalError::GrantExpired) => format!("To pair again, {}", pair("URL")),
            Self::Terminal(TerminalError::NoSuchSession(_) | TerminalError::Unconfirmed) => {
                "To see the sessions: hermes-relay sessions".into()
            }
            Self::Terminal(TerminalError::Refused(why)) if why.contains("_default_shell") => {
                "This relay cannot list a detached session unless RELAY_TERMINAL_SHELL=/bin/bash is in its \
                 environment. `sessions resume NAME` and `sessions kill NAME` still work."
                    .into()
            }
            Self::Turn(TurnError::TooLong(id)) => {
                format!(
                    "It is intact, and opens on the server with: hermes-relay shell --conversation {}",
                    id.0
                )
            }
            Self::Turn(TurnError::NoTypedStream(_)) => {
                "It needs the Hermes API server, in a version that takes the relay's calls without a key.\n\
                 Leave out --relay-chat to use the agent's gateway, which every host has."
                    .into()
            }
            Self::NoFolder(_) => "Create it first, or check its spelling.".into(),
            Self::FolderHoldsOurs(..) => {
                "Use a narrower folder, such as one project's. See: hermes-relay hosts folders".into()
            }
            Self::NotRemembered => {
                "Add them with `hermes-relay rules allow`, which says what is wrong.".into()
            }
            Self::Unresponsive(_) => {
                "Resume it if it is suspended, or end it: hermes-relay daemon stop --emergency".into()
            }
            Self::DaemonRunning(_) => "To replace it: hermes-relay daemon restart".into(),
            Self::Driver(_) => "To see how the driver stands: hermes-relay computer-use cua status".into(),
            Self::LoginService(_) => {
                "With no service manager, have your session run: hermes-relay daemon start --at-login".into()
            }
            Self::Update(error) => error.advice().into(),
            Self::Messenger(preset, error) => error.advice(*preset),
            Self::NoDaemon => "To start it: hermes-relay daemon start".into(),
            Self::NotInstalled(_) => {
                "Put hermes-relay and hermes-relay-tray in one folder, such as ~/.hermes/bin.".into()
            }
            Self::DaemonFailed(_, log) | Self::TrayFailed(_, log) => format!("Its log is {}", log.display()),
            _ => return None,
        })
    }
}

/// Names what the system was asked to do.
pub(crate) fn trying(action: &'static str) -> impl Fn(io::Error) -> Error {
    move |error| Error::System(action, error)
}

/// A panic on the thread ends the process, which would otherwise look alive and wait on it for ever.
pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    run: impl FnOnce() -> T + Send + 'static,
) -> Result<std::thread::JoinHandle<T>> {
    let run = || catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| std::process::abort());
    std::thread::Builder::new().name(name.into()).spawn(run).map_err(trying("start a thread"))
}
