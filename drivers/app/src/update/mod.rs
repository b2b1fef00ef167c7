//! Replacing the installed programs with a release's.
//!
//! Everything is downloaded beside its destination, verified and tried before the first file is replaced.

mod catalogue;
mod proof;

use std::cmp::Ordering;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use catalogue::BUNDLE;
pub use catalogue::Release;
use hermes_relay_os::{identity, process, program};
use minisign_verify::PublicKey;
use proof::Sums;
use semver::Version;
use tempfile::TempDir;

use crate::download::sha256;
use crate::error::trying;
use crate::{App, Program, Result};

const REPOSITORY: Option<&str> = option_env!("HERMES_RELAY_RELEASE_REPO");
const KEY: Option<&str> = option_env!("HERMES_RELAY_RELEASE_KEY");
const PAGE: usize = 100;
const MOST_PAGES: usize = 50;
const LIST_LIMIT: u64 = 32 << 20;
const ASSET_LIMIT: u64 = 256 << 20;

/// Why an update was not made. The installed programs are as they were.
#[derive(Debug, thiserror::Error)]
pub enum UpdateError {
    /// No repository or key was set when this program was built.
    #[error("this build has no release repository and key, so it cannot update itself")]
    NoSource,
    /// The server's list is not one of releases.
    #[error("the list of releases cannot be read: {0}")]
    List(serde_json::Error),
    /// This repository lacks the release that was wanted.
    #[error("{0} has no {1}")]
    NoRelease(String, String),
    /// This release lacks this file.
    #[error("{0} has no {1}")]
    NoAsset(String, String),
    /// This release's checksums are not signed for it, with this build's key.
    #[error("{0} is not signed with this build's release key")]
    Signature(String),
    /// This file is not the one that was signed.
    #[error("{0} does not match its signed checksum")]
    Checksum(String),
    /// This file does not run here, or is another version than its release says.
    #[error("{0} does not run here as version {1}")]
    Unfit(String, Version),
    /// The programs' folder cannot be changed.
    #[error("cannot write in {}: {}", .0.display(), .1)]
    Unwritable(PathBuf, io::Error),
}

impl UpdateError {
    pub(crate) fn advice(&self) -> &'static str {
        match self {
            Self::NoSource => {
                "Upgrade it as it was installed. In a newer checkout: cargo install --locked --path cli\n\
                 For the tray: cargo install --locked --path tray"
            }
            Self::Unwritable(..) => {
                "Nothing was changed. Update as the folder's owner, or as it was installed."
            }
            Self::Signature(_) => "Nothing was changed. Do not install that release by other means.",
            _ => "Nothing was changed. Try again later.",
        }
    }
}

/// Where this build's releases are published.
pub struct Updater<'a> {
    app: &'a App,
    repository: &'a str,
    key: PublicKey,
}

/// What to install from a release.
pub struct Plan {
    /// The release.
    pub release: Release,
    /// Each file to fetch. The first is the command line, or the installer that holds it.
    pub assets: Vec<(String, u64)>,
    /// Where the command line is installed.
    pub path: PathBuf,
    /// What each file replaces, or nothing if it is the Windows installer.
    destinations: Vec<PathBuf>,
}

/// Verified files that wait to be installed. Dropping this deletes them.
pub struct Download<'a> {
    plan: &'a Plan,
    folder: TempDir,
}

/// The version of this program.
pub fn current_version() -> Version {
    env!("CARGO_PKG_VERSION").parse().expect("Cargo accepts only SemVer")
}

impl App {
    /// The way to this build's releases, or to a `copy` of their repository. The key is this build's in any case.
    pub fn updater<'a>(&'a self, copy: Option<&'a str>) -> Result<Updater<'a>> {
        let key = KEY.and_then(|key| PublicKey::from_base64(key).ok());
        let (repository, key) = REPOSITORY.zip(key).ok_or(UpdateError::NoSource)?;
        Ok(Updater { app: self, repository: copy.unwrap_or(repository), key })
    }
}

impl Updater<'_> {
    /// The highest version, prereleases included.
    pub fn latest(&self) -> Result<Release> {
        let none = || UpdateError::NoRelease(self.repository.into(), "release of this client".into());
        Ok(self.releases()?.into_iter().next().ok_or_else(none)?)
    }

    /// The release that this program is of.
    pub fn matching(&self) -> Result<Release> {
        let none =
            || UpdateError::NoRelease(self.repository.into(), format!("release of {}", current_version()));
        Ok(self.releases()?.into_iter().find(|release| release.standing().is_eq()).ok_or_else(none)?)
    }

    /// Plans to replace the command line, and the tray if it is beside it or is `wanted`.
    pub fn plan(&self, release: Release, tray_wanted: bool) -> Result<Plan> {
        let path = self.app.own_cli()?;
        let tray = path.with_file_name(Program::Tray.file_name());
        let mut files = vec![(catalogue::asset(Program::Cli), Some(path.clone()))];
        match (tray_wanted || tray.is_file(), identity::platform()) {
            (true, "win32") => files = vec![(BUNDLE.into(), None)],
            (true, _) => files.push((catalogue::asset(Program::Tray), Some(tray))),
            (false, _) => {}
        }
        let mut plan = Plan { release, assets: Vec::new(), path, destinations: Vec::new() };
        for (name, destination) in files {
            let missing = || UpdateError::NoAsset(plan.release.tag.clone(), name.clone());
            let size = plan.release.size_of(&name).ok_or_else(missing)?;
            plan.assets.push((name, size));
            plan.destinations.extend(destination);
        }
        Ok(plan)
    }

    /// Fetches and verifies the plan's files. `progress` is told the bytes so far, and the total.
    pub fn download<'a>(&self, plan: &'a Plan, progress: &mut dyn FnMut(u64, u64)) -> Result<Download<'a>> {
        let unwritable = |error| UpdateError::Unwritable(plan.folder().into(), error);
        let folder = TempDir::with_prefix_in(".hermes-relay-update.", plan.folder()).map_err(unwritable)?;
        let tag = &plan.release.tag;
        let url = |name: &str| format!("{}/{}/releases/download/{tag}/{name}", self.site(), self.repository);
        let small = |name| fetch(&url(name), LIST_LIMIT, &mut |_| {});
        let sums =
            Sums::verify(&small("SHA256SUMS.txt")?, &small("SHA256SUMS.txt.minisig")?, &self.key, tag)?;

        let (mut done, total) = (0, plan.assets.iter().fold(0, |sum, (_, size)| size.saturating_add(sum)));
        for (name, _) in &plan.assets {
            let bytes = fetch(&url(name), ASSET_LIMIT, &mut |count| progress(done + count, total))?;
            done += bytes.len() as u64;
            sums.check(name, &sha256(&bytes))?;
            program::write(&folder.path().join(name), &bytes).map_err(unwritable)?;
        }
        Ok(Download { plan, folder })
    }

    /// Puts the files in place, or starts the Windows installer, which goes on after this process.
    pub fn install(&self, download: Download<'_>) -> Result<()> {
        let Download { plan, folder } = download;
        let staged = |index: usize| folder.path().join(&plan.assets[index].0);
        if plan.is_bundle() {
            self.run_installer(&staged(0), plan.folder())?;
        }
        for index in 0..plan.destinations.len() {
            let answer = Command::new(staged(index)).arg("--version").stdin(Stdio::null()).output();
            let claimed = format!(" {}", plan.release.version);
            if !answer.is_ok_and(|answer| answer.stdout.trim_ascii_end().ends_with(claimed.as_bytes())) {
                return Err(
                    UpdateError::Unfit(plan.assets[index].0.clone(), plan.release.version.clone()).into()
                );
            }
        }
        // The command line goes last: while it is old, `update` offers the release again.
        for (index, destination) in plan.destinations.iter().enumerate().rev() {
            program::replace(&staged(index), destination)
                .map_err(|error| UpdateError::Unwritable(plan.folder().into(), error))?;
        }
        let how = if plan.is_bundle() { "started the installer for" } else { "installed" };
        self.app.record(
            "update.install",
            None,
            format!("{how} {}, over {}", plan.release.version, current_version()),
        );
        Ok(())
    }

    /// The installer outlives the download's folder. It waits in the programs' own, which no file tool can write in.
    fn run_installer(&self, staged: &Path, folder: &Path) -> Result<()> {
        let installer = folder.join(BUNDLE);
        fs::rename(staged, &installer).map_err(|error| UpdateError::Unwritable(folder.into(), error))?;
        let command = program::silent_installer(&installer, folder).map_err(trying("start the installer"))?;
        process::spawn_detached(command, self.app.store.open_tray_log()?)
            .map_err(trying("start the installer"))?;
        Ok(())
    }

    fn releases(&self) -> Result<Vec<Release>> {
        let server = self.app.settings.release_server.as_ref();
        let api = server.map_or("https://api.github.com".into(), |server| format!("{server}/api/v3"));
        let mut listed = Vec::new();
        for page in 1..=MOST_PAGES {
            let url = format!("{api}/repos/{}/releases?per_page={PAGE}&page={page}", self.repository);
            let body = fetch(&url, LIST_LIMIT, &mut |_| {})?;
            listed.extend(serde_json::from_slice::<Vec<_>>(&body).map_err(UpdateError::List)?);
            if listed.len() < page * PAGE {
                break;
            }
        }
        Ok(catalogue::releases(&listed))
    }

    fn site(&self) -> &str {
        self.app.settings.release_server.as_deref().unwrap_or("https://github.com")
    }
}

impl Release {
    /// Whether it is newer than this program, the same, or older.
    pub fn standing(&self) -> Ordering {
        self.version.cmp_precedence(&current_version())
    }
}

impl Plan {
    /// Whether the Windows installer does the work.
    pub fn is_bundle(&self) -> bool {
        self.destinations.is_empty()
    }

    fn folder(&self) -> &Path {
        self.path.parent().expect("a program is in a folder")
    }
}

impl Download<'_> {
    /// Leaves the files uninstalled, and gives the first.
    pub fn keep(self) -> PathBuf {
        self.folder.keep().join(&self.plan.assets[0].0)
    }
}

fn fetch(url: &str, limit: u64, progress: &mut dyn FnMut(u64)) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    crate::download::download(url, limit, &mut bytes, &mut |received| progress(received.bytes))?;
    Ok(bytes)
}
