//! The CUA driver on this machine: where it is, and whether it can be used.

mod program;
mod session;

use std::env::consts::{EXE_SUFFIX, OS};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use hermes_relay_core::computer::driver::{self, MINIMUM, Manifest, Version};
use hermes_relay_core::tools::ToolError;
use hermes_relay_os::fs::real_path;
pub use program::{Check, output};
use serde_json::{Value, json};
pub(super) use session::Session;

/// How long the driver gets for a probe or a request.
const PATIENCE: Duration = Duration::from_secs(8);

/// The one place where the driver is looked for. The `PATH` is never used: the agent may be able to write there.
pub struct Installation {
    entry: PathBuf,
    releases: PathBuf,
    /// The last driver that passed, as long as its file stays the same.
    known: Mutex<Option<(SystemTime, Ready)>>,
}

/// A driver that has passed every check.
#[derive(Clone, Debug)]
pub struct Ready {
    /// Its file, with links followed.
    pub path: PathBuf,
    /// Its version.
    pub version: Version,
    arguments: Vec<String>,
    has_cursor: bool,
}

/// Why the driver cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unready {
    /// There is none.
    #[error("the CUA driver is not installed")]
    Absent,
    /// It answers, and is not what is needed. Its version is given if it got as far as that.
    #[error("the CUA driver cannot be used: {1}")]
    Incompatible(Option<Version>, String),
    /// It does not answer.
    #[error("the CUA driver does not work: {0}")]
    Broken(String),
}

/// Whether the driver can be used.
pub type Readiness = Result<Ready, Unready>;

impl Installation {
    /// Where the driver's own installer puts it for the user of `home`.
    pub fn of(home: &Path) -> Self {
        let packages = home.join(".cua-driver").join("packages");
        let (entry, releases) = match (OS, Path::new("/Applications/CuaDriver.app")) {
            ("macos", bundle) => (bundle.join("Contents/MacOS/cua-driver"), bundle.into()),
            _ => {
                (packages.join("current").join(format!("cua-driver{EXE_SUFFIX}")), packages.join("releases"))
            }
        };
        Self { entry, releases, known: Mutex::default() }
    }

    /// The driver's file, with links followed, if it is among the installer's releases.
    pub fn path(&self) -> Result<PathBuf, Unready> {
        let path = real_path(&self.entry).map_err(|_| Unready::Absent)?;
        let is_released = real_path(&self.releases).is_ok_and(|releases| path.starts_with(releases));
        let stray = || format!("{} leads outside {}", self.entry.display(), self.releases.display());
        is_released.then_some(path).ok_or_else(|| Unready::Incompatible(None, stray()))
    }

    /// The copy that the `PATH` leads to, which is only ever reported.
    pub fn on_path(&self) -> Option<PathBuf> {
        real_path(&which::which_global("cua-driver").ok()?).ok()
    }

    /// Checks the driver. The only error is that of `check`, which can cut this short.
    pub fn readiness(&self, check: Check<'_>) -> Result<Readiness, ToolError> {
        let found = self.path().and_then(|path| {
            let modified = path.metadata().and_then(|file| file.modified()).map_err(|_| Unready::Absent)?;
            let known = || self.known.lock().expect("nothing panics under this lock");
            let same = known().clone().filter(|(then, ready)| *then == modified && ready.path == path);
            let ready = same.map_or_else(|| probe(path, check), |(_, ready)| Ok(ready))?;
            *known() = Some((modified, ready.clone()));
            Ok(ready)
        });
        check().map(|()| found)
    }
}

impl Ready {
    /// The driver's report on itself, from a run of its own: asking can wedge it.
    pub fn health(&self) -> Result<Value, ToolError> {
        let report = Session::open(self, &|| Ok(()))?.call("health_report", json!({}), &|| Ok(()))?;
        let is_sound =
            report["schema_version"] == "1" && Version::of(&report["driver_version"]) == Some(self.version);
        is_sound
            .then_some(report)
            .ok_or_else(|| ToolError::new("the CUA driver's report is of another schema or version"))
    }
}

/// The driver's state, as the status tool gives it.
pub fn summary(readiness: &Readiness) -> Value {
    match readiness {
        Ok(Ready { path, version, .. }) => json!({
            "available": true, "ready": true, "binaryPath": path.to_string_lossy(), "binaryVersion": version.to_string(),
            "permissionMode": "standard", "health": "not_checked", "reason": verdict(Some(readiness)),
        }),
        Err(why) => json!({
            "available": !matches!(why, Unready::Absent), "ready": false, "health": "not_checked", "reason": why.to_string(),
        }),
    }
}

/// What a new session will use, in a sentence. `None` stands for a driver that was not chosen.
pub fn verdict(readiness: Option<&Readiness>) -> String {
    match readiness {
        Some(Ok(ready)) => format!("New sessions use CUA driver {}, in the background.", ready.version),
        Some(Err(why)) => format!("New sessions use the real pointer and keyboard, as {why}."),
        None => "New sessions use the real pointer and keyboard.".into(),
    }
}

fn probe(path: PathBuf, check: Check<'_>) -> Readiness {
    let ask = |arguments: &[&str]| {
        let answer = output(&path, arguments, &[], PATIENCE, check);
        answer.map_err(|error| Unready::Broken(format!("`{}` {error}", arguments[0])))
    };
    let version = Version::find(&ask(&["--version"])?);
    let unfit = |why: String| Unready::Incompatible(version, why);
    let version = version
        .filter(|version| *version >= MINIMUM)
        .ok_or_else(|| unfit(format!("{MINIMUM} or newer is needed")))?;
    let manifest = Manifest::read(&ask(&["manifest", "--pretty"])?, version).map_err(unfit)?;
    if !real_path(Path::new(&manifest.path)).is_ok_and(|claimed| claimed == path) {
        return Err(unfit("its manifest names another file".into()));
    }
    let has_cursor = driver::check_tools(&ask(&["list-tools"])?).map_err(unfit)?;
    Ok(Ready { path, version, arguments: manifest.arguments, has_cursor })
}
