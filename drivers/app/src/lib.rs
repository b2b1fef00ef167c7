//! The operations that the hermes-relay front ends share, and the tool service.
//!
//! Each is a blocking method of [`App`]. None of them prompts or prints.

mod activity;
pub mod ages;
mod alarm;
mod approvals;
mod artifact;
mod autopilot;
mod chat;
mod checkup;
mod computer;
mod conduit;
mod daemon;
mod dialogue;
mod download;
mod editor;
mod error;
mod front;
mod hosts;
mod http;
mod informant;
mod inspection;
mod installation;
mod login;
mod messenger;
mod monitor;
mod presence;
mod programs;
mod reports;
mod routes;
mod rules;
mod service;
mod settings;
mod shell;
mod site;
mod socket;
mod undo;
pub mod update;
mod voice;
mod workspace;

use std::path::PathBuf;

pub use approvals::Pending;
pub use autopilot::OVERLAY_ARGUMENT;
pub use chat::{ChatOptions, ChatOrder, Progress, Talk, TalkHandle, Tools};
pub use checkup::{Check, Verdict};
pub use computer::{ComputerUse, DriverSource, DriverState, DriverUpdate};
pub use conduit::{Conduit, Connected, Sharing, Traffic};
pub use daemon::{Daemon, DaemonOptions, LogLine, Stopped, daemon_command};
pub use download::{Received, download};
pub use editor::{EditorAgent, EditorOptions};
pub use error::{Error, Result};
use hermes_relay_core::device::Device;
use hermes_relay_os::identity;
pub use hermes_relay_smol::Method;
use hermes_relay_store::Store;
pub use http::Response;
pub use installation::{AT_LOGIN_ARGUMENT, AtLogin};
pub use login::Pairing;
pub use messenger::{BridgeHandle, BridgeOrders, Messenger, MessengerError, MessengerOptions, Paired};
pub use monitor::{DaemonView, HostView, Monitor, ServiceView, Sighting, Situation, Stored};
pub use presence::{Answers, News, Presence};
pub use programs::{Program, SHOW_ARGUMENT};
pub use reports::{INBOX_IMAGE, Report};
pub use routes::{KeyChange, RouteTest};
pub use rules::{FolderKind, RuleSubject};
pub use settings::KEEPER_ARGUMENT;
use settings::Settings;
pub use shell::{Order, Shell, ShellHandle, ShellOptions, ShellProgress};
pub use site::Site;
pub use voice::{Partner, Voice};
pub use workspace::{active_editor, version_of, workspace};

/// One user's installation: their files, and how they want to connect.
#[derive(Clone)]
pub struct App {
    store: Store,
    home: PathBuf,
    settings: Settings,
}

impl App {
    /// The installation of the user who runs this process.
    pub fn from_env() -> Result<Self> {
        let home = identity::home().ok_or(hermes_relay_store::Error::NoHome)?;
        Ok(Self { store: Store::from_env()?, home, settings: Settings::from_env()? })
    }

    /// An installation in `home`, which no variable affects.
    pub fn at(home: PathBuf) -> Self {
        Self { store: Store::at(home.join(".hermes")), home, settings: Settings::default() }
    }

    /// The files.
    pub fn store(&self) -> &Store {
        &self.store
    }

    fn device(&self) -> Result<Device> {
        Ok(Device {
            id: self.store.device_id()?,
            name: identity::hostname(),
            model: identity::model(),
            system: identity::system(),
            platform: identity::platform().into(),
            arch: identity::arch().into(),
            pid: std::process::id(),
        })
    }
}
