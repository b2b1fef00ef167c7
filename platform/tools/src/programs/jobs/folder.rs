//! Jobs as they are found on disk, by any process and at any time.
//!
//! A job's folder has `meta.json` and the logs, as the TypeScript client writes them too. Ours add
//! `processes.json`, which says exactly which processes are the job's, and a `cancelled` marker.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::jobs::{JobId, JobState};
use hermes_relay_os::process::{self, Force, Identity};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::record::{KilledBy, Logs, Meta, NewJob, Origin, Processes, now_ms};
use super::segments;
use super::strays::Strays;
use crate::Call;
use crate::errno::{self, At};

pub(super) const META: &str = "meta.json";
pub(super) const PROCESSES: &str = "processes.json";
pub(super) const CANCELLED: &str = "cancelled";
/// A job of the TypeScript client is known only by its pid and the time that was noted just after its start.
const START_TOLERANCE_MS: u64 = 2000;
/// FAT rounds a file's time to two seconds.
const FILE_TIME_TOLERANCE_MS: u64 = 2000;

/// The folder that holds every job's.
pub(crate) struct Jobs(PathBuf);

impl Jobs {
    pub(crate) fn at(path: &Path) -> Self {
        Self(path.into())
    }

    pub(crate) fn folder(&self, id: &JobId) -> Folder {
        Folder { id: id.clone(), path: self.0.join(id.as_str()).into() }
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn strays(&self) -> Strays {
        Strays::among(&self.0)
    }

    /// A job for a keeper to create, under a random id unless it is given one.
    pub(crate) fn plan(&self, id: Option<JobId>, origin: Origin, logs: Logs) -> NewJob {
        let random = || {
            let digits = if logs == Logs::Combined { 12 } else { 16 };
            let id: String = (0..digits).map(|_| fastrand::digit(16)).collect();
            id.try_into().expect("hexadecimal digits make a valid id")
        };
        NewJob { folder: self.folder(&id.unwrap_or_else(random)), origin, logs }
    }

    /// Every folder that is named like a job's.
    pub(super) fn folders(&self) -> Result<impl Iterator<Item = Folder>, ToolError> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            entries => Some(entries.at("scandir", &self.0)?),
        };
        let names =
            entries.into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        Ok(names.filter_map(|name| Some(self.folder(&name.try_into().ok()?))))
    }

    /// Each folder with the time that its record was last written, latest first. No record is read.
    pub(super) fn by_last_change(&self) -> Result<Vec<(u64, Folder)>, ToolError> {
        let dated = |folder: Folder| {
            let written = fs::metadata(folder.file(META)).and_then(|record| record.modified()).ok()?;
            Some((written.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64, folder))
        };
        let mut folders: Vec<_> = self.folders()?.filter_map(dated).collect();
        folders.sort_unstable_by_key(|&(written_ms, _)| Reverse(written_ms));
        Ok(folders)
    }

    /// The last `count` to start of the jobs that are `wanted` and started no earlier than `since_ms`, newest first.
    ///
    /// A record is written after its job starts, so the older records need not be read.
    pub(super) fn newest(
        &self,
        count: usize,
        mut since_ms: u64,
        wanted: impl Fn(&Job) -> bool,
    ) -> Result<Vec<Job>, ToolError> {
        let mut jobs = BTreeMap::new();
        for (written_ms, folder) in self.by_last_change()? {
            if written_ms.saturating_add(FILE_TIME_TOLERANCE_MS) < since_ms {
                break;
            }
            if let Some(job) =
                folder.read().ok().filter(|job| job.meta.started_at_ms >= since_ms && wanted(job))
            {
                jobs.insert((job.meta.started_at_ms, folder.path), job);
            }
            if jobs.len() > count {
                since_ms = jobs.pop_first().map_or(since_ms, |((started_ms, _), _)| started_ms);
            }
        }
        Ok(jobs.into_values().rev().collect())
    }
}

/// Where one job is, or will be.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Folder {
    pub(super) id: JobId,
    path: OsString,
}

impl Folder {
    pub(super) fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    /// A combined log is served as `stdout`, beside a `stderr` that does not exist.
    pub(super) fn log(&self, stream: &str, logs: Logs) -> PathBuf {
        let name = if (stream, logs) == ("stdout", Logs::Combined) { "combined" } else { stream };
        self.file(&format!("{name}.log"))
    }

    pub(super) fn remove_logs(&self) -> Result<(), ToolError> {
        let logs = ["stdout.log", "stderr.log", "combined.log"].map(|name| self.file(name));
        logs.iter().try_for_each(|log| segments::remove(log).at("unlink", log))
    }

    /// Takes back a job that started as its call was being cancelled: nobody would learn its id.
    pub(crate) fn kill_if_unwanted(&self, call: &Call<'_>) -> Result<(), ToolError> {
        if call.cancel.is_cancelled() {
            self.read()?.signal(Force::Kill)?;
            return Err(ToolError::aborted());
        }
        Ok(())
    }

    pub(super) fn read(&self) -> Result<Job, ToolError> {
        let read_meta =
            || self.json::<Meta>(META)?.ok_or_else(|| ToolError(format!("unknown job_id: {}", self.id)));
        let mut meta = read_meta()?;
        let mut live = None;
        if meta.ended_at_ms.is_none() {
            live = self.find_processes(&meta);
            if live.is_none() {
                // Its keeper may have recorded the end and exited just now.
                meta = read_meta()?;
            }
        }
        let strays = meta.ended_at_ms.and_then(|_| self.find_strays(&meta));
        let was_killed = meta.killed_by.is_some() || meta.signal.is_some();
        let state = match meta.exit_code {
            _ if live.is_some() => JobState::Running,
            _ if was_killed => JobState::Killed,
            Some(0) => JobState::Exited,
            Some(_) => JobState::Failed,
            None if self.file(CANCELLED).exists() => {
                meta.killed_by = Some(KilledBy::User);
                JobState::Killed
            }
            None => JobState::Unknown,
        };
        Ok(Job { meta, state, left_running: strays.is_some(), folder: self.clone(), live: live.or(strays) })
    }

    fn find_processes(&self, meta: &Meta) -> Option<Live> {
        let pid = meta.pid?;
        if let Some(recorded) = self.processes(meta) {
            let keeper = recorded.keeper();
            let shell = recorded.started.map(|started| Identity { pid, started });
            return keeper.age().or_else(|| shell?.age()).map(|_| Live::Kept { keeper });
        }
        let shell = Identity::of(pid)?;
        let started_at_ms = now_ms().saturating_sub(shell.age()?.as_millis() as u64);
        (started_at_ms.abs_diff(meta.started_at_ms) <= START_TOLERANCE_MS).then_some(Live::Unkept { shell })
    }

    fn find_strays(&self, meta: &Meta) -> Option<Live> {
        let keeper = self.processes(meta)?.keeper();
        Strays::among(self.path().parent()?).are_kept_by(keeper).then_some(Live::Kept { keeper })
    }

    pub(super) fn processes(&self, meta: &Meta) -> Option<Processes> {
        let recorded = self.json::<Processes>(PROCESSES).ok().flatten();
        // The other client can reuse an id, and leaves our file behind when it does.
        recorded.filter(|recorded| recorded.started_at_ms == meta.started_at_ms)
    }

    fn json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, ToolError> {
        let path = self.file(name);
        let text = match fs::read_to_string(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            text => text.at("open", &path)?,
        };
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
            ToolError(format!("{} is damaged ({error}); its logs are still beside it", path.display()))
        })
    }
}

/// A job as it stood when it was read.
#[derive(Serialize)]
pub(super) struct Job {
    #[serde(flatten)]
    pub(super) meta: Meta,
    pub(super) state: JobState,
    /// It has ended, and something that it started has not.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) left_running: bool,
    #[serde(skip)]
    pub(super) folder: Folder,
    #[serde(skip)]
    live: Option<Live>,
}

/// Where the processes of a job are.
#[derive(Clone, Copy)]
enum Live {
    /// Under this keeper, or in its session if it has been killed.
    Kept { keeper: Identity },
    /// Under a shell that the TypeScript client started.
    Unkept { shell: Identity },
}

impl Job {
    /// Signals all of its processes, and says whether it had any.
    pub(super) fn signal(&self, force: Force) -> Result<bool, ToolError> {
        let Some(live) = self.live else { return Ok(false) };
        // This only names the cause. A full disk must not keep a job from being stopped.
        _ = hermes_relay_os::fs::append_private(&self.folder.file(CANCELLED));
        let signalled = match live {
            Live::Kept { keeper } => process::signal_tree(keeper.pid, force),
            Live::Unkept { shell } => process::signal_with_tree(shell, force),
        };
        signalled.map(|()| true).map_err(|error| ToolError(errno::name_and_text(&error)))
    }

    pub(super) fn await_end(&self, patience: Duration) {
        if let Some(Live::Kept { keeper: last } | Live::Unkept { shell: last }) = self.live {
            _ = process::wait_for_exit(last.pid, patience);
        }
    }
}
