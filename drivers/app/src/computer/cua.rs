//! Looking at, installing and updating the CUA driver. None of it ever happens unasked.

use std::env::consts::OS;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hermes_relay_core::computer::driver::{self, MINIMUM, Version};
use hermes_relay_tools::cua::{self, Installation, Readiness, Ready, Unready};
use serde_json::Value;

use crate::download::sha256;
use crate::error::trying;
use crate::{App, Error, Received, Result, download};

const LARGEST_FILE: u64 = 2 << 20;
const CHECK_WAIT: Duration = Duration::from_secs(30);
const INSTALL_WAIT: Duration = Duration::from_mins(15);

/// What is known of the driver.
pub struct DriverState {
    /// Whether it can be used.
    pub readiness: Readiness,
    /// Its file, where that is one of the installer's.
    pub path: Option<PathBuf>,
    /// A copy on the `PATH`, which is never used.
    pub on_path: Option<PathBuf>,
}

/// What the driver says of its newest release.
pub struct DriverUpdate {
    /// That release.
    pub latest: Version,
    /// Whether it is newer than what is installed.
    pub is_newer: bool,
    /// Where it is described.
    pub notes: Option<String>,
}

/// Where releases come from, and what runs their installer.
pub struct DriverSource {
    /// The URL under which each release has a folder, named after its tag.
    pub releases: String,
    /// Windows PowerShell.
    pub powershell: PathBuf,
}

impl DriverSource {
    /// The driver's own releases. Only their Windows installer is known to do what is needed.
    pub fn official() -> Result<Self> {
        let windows = std::env::var_os("SystemRoot").filter(|_| OS == "windows");
        let windows = windows
            .ok_or_else(|| Error::Driver("CUA management is currently available on Windows only".into()))?;
        Ok(Self {
            releases: "https://github.com/trycua/cua/releases/download".into(),
            powershell: Path::new(&windows).join(r"System32\WindowsPowerShell\v1.0\powershell.exe"),
        })
    }
}

impl DriverState {
    /// Its version, also if it cannot be used.
    pub fn version(&self) -> Option<Version> {
        match &self.readiness {
            Ok(ready) => Some(ready.version),
            Err(Unready::Incompatible(version, _)) => *version,
            Err(_) => None,
        }
    }

    /// The SHA-256 of its file, in hex.
    pub fn digest(&self) -> Option<String> {
        std::fs::read(self.path.as_ref()?).ok().map(|bytes| sha256(&bytes))
    }
}

impl App {
    /// Finds the driver and checks it.
    pub fn driver(&self) -> DriverState {
        let installation = self.installation();
        let readiness = installation.readiness(&|| Ok(())).expect("nothing cuts it short");
        DriverState { readiness, path: installation.path().ok(), on_path: installation.on_path() }
    }

    /// The driver's own report on its health.
    pub fn driver_health(&self) -> Result<Value> {
        self.ready_driver()?.health().map_err(|error| Error::Driver(error.0))
    }

    /// Has the driver look for a newer release of itself.
    pub fn check_driver_update(&self, state: &DriverState) -> Result<DriverUpdate> {
        let path = self.installation().path().map_err(unready)?;
        let answer =
            cua::output(&path, &["check-update", "--json", "--no-cache"], &[], CHECK_WAIT, &|| Ok(()));
        let answer =
            answer.map_err(|error| Error::Driver(format!("the CUA driver's check for updates {error}")))?;
        let answer: Value = serde_json::from_str(&answer).unwrap_or_default();
        let why = answer["error"].as_str().unwrap_or("its answer names none");
        let latest = Version::of(&answer["latest_version"]);
        let latest =
            latest.ok_or_else(|| Error::Driver(format!("the CUA driver found no release: {why}")))?;
        let notes = answer["release_notes_url"].as_str().map(Into::into);
        Ok(DriverUpdate { latest, is_newer: state.version().is_none_or(|current| latest > current), notes })
    }

    /// Installs `version`. Its installer is run only if it matches the checksum in the release's manifest,
    /// which guards against damage and is no signature.
    pub fn install_driver(
        &self,
        source: &DriverSource,
        version: Version,
        progress: &mut dyn FnMut(Received),
    ) -> Result<DriverState> {
        if version < MINIMUM {
            return Err(Error::Driver(format!(
                "CUA driver {version} is not supported: {MINIMUM} or newer is needed"
            )));
        }
        let mut fetch = |name: &str| {
            let mut bytes = Vec::new();
            download(
                &format!("{}/{}/{name}", source.releases, version.tag()),
                LARGEST_FILE,
                &mut bytes,
                progress,
            )
            .map(|()| bytes)
        };
        let untouched = |why: &str| Error::Driver(format!("{why}; nothing was installed"));
        let expected =
            driver::installer_digest(&fetch("release-manifest.json")?, version).map_err(untouched)?;
        let script = fetch("install.ps1")?;
        if script.is_empty() || sha256(&script) != expected {
            return Err(untouched("the installer does not match its checksum"));
        }
        let staged = self.store.stage_installer(&script)?;
        let mut arguments =
            ["-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File"].map(Path::new).to_vec();
        arguments.push(&staged);
        let number = version.to_string();
        let variables =
            [("CUA_DRIVER_RS_VERSION", &*number), ("CUA_DRIVER_INSTALL_CHANNEL", "install_script")];
        let ran = cua::output(&source.powershell, &arguments, &variables, INSTALL_WAIT, &|| Ok(()));
        std::fs::remove_file(&staged).map_err(trying("remove the installer"))?;
        ran.map_err(|error| Error::Driver(format!("the CUA driver's installer {error}")))?;
        let state = self.driver();
        match state.readiness.clone().map_err(unready)?.version {
            found if found == version => self.record("computer.driver", None, format!("installed {version}")),
            found => {
                return Err(Error::Driver(format!("the installer left CUA driver {found}, not {version}")));
            }
        }
        Ok(state)
    }

    pub(crate) fn installation(&self) -> Installation {
        Installation::of(&self.home)
    }

    pub(super) fn ready_driver(&self) -> Result<Ready> {
        self.driver().readiness.map_err(unready)
    }
}

fn unready(why: Unready) -> Error {
    Error::Driver(why.to_string())
}
