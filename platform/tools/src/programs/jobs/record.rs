//! A job's record, which its keeper alone writes.

use std::fs::{self, File};
use std::time::SystemTime;

use hermes_relay_core::plan::Command;
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::jobs::{JobId, JobState};
use hermes_relay_os::fs::{append_private, create_private_dir_all, write_private, write_private_unsynced};
use hermes_relay_os::process::{Exit, Identity};
use serde::{Deserialize, Serialize};

use super::folder::{CANCELLED, Folder, Jobs, META, PROCESSES};
use super::log::Log;
use crate::Call;
use crate::errno::At;
use crate::programs::keeper::protocol::Started;

/// Held from the check that an id is free until its new job is recorded.
pub(super) const LOCK: &str = "start.lock";

/// `meta.json`.
#[derive(Serialize, Deserialize)]
pub(super) struct Meta {
    job_id: String,
    #[serde(flatten)]
    origin: Origin,
    pub(super) pid: Option<u32>,
    pub(super) started_at_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    log_path: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    detached: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) ended_at_ms: Option<u64>,
    pub(super) exit_code: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) signal: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) killed_by: Option<KilledBy>,
}

impl Meta {
    pub(super) fn logs(&self) -> Logs {
        if self.detached { Logs::Combined } else { Logs::Separate }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum KilledBy {
    User,
    Timeout,
    Signal,
}

/// `processes.json`.
#[derive(Serialize, Deserialize)]
pub(super) struct Processes {
    version: u32,
    /// As in the `meta.json` that this goes with.
    pub(super) started_at_ms: u64,
    /// Absent if the command was over at once.
    pub(super) started: Option<u64>,
    keeper_pid: u32,
    keeper_started: u64,
    /// Releases that wrote no such field promised to keep their jobs for good.
    #[serde(default)]
    pub(super) expires: bool,
}

impl Processes {
    pub(super) fn keeper(&self) -> Identity {
        Identity { pid: self.keeper_pid, started: self.keeper_started }
    }
}

/// What a job runs. Its input and the values of its variables may be secrets, and are left out.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Origin {
    pub(super) command: String,
    pub(super) cwd: String,
    pub(super) shell: String,
    had_stdin: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    env_keys: Vec<String>,
}

impl Origin {
    pub(crate) fn of_script(command: &Command, shell: &str, call: &Call<'_>) -> Self {
        Self {
            command: command.script.clone(),
            cwd: call.path(&command.cwd).to_string_lossy().into(),
            shell: shell.into(),
            had_stdin: command.stdin.is_some(),
            env_keys: command.env.iter().map(|(name, _)| name.clone()).collect(),
        }
    }

    pub(crate) fn of_program(program: &str, arguments: &[String], cwd: String) -> Self {
        let command = format!("{program} {}", arguments.join(" ")).trim_end().into();
        Self { command, cwd, shell: "none".into(), ..Self::default() }
    }
}

/// Whether a job's two streams have a log each.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Logs {
    Separate,
    Combined,
}

/// A job that is not on disk yet.
#[derive(Serialize, Deserialize)]
pub(crate) struct NewJob {
    pub(super) folder: Folder,
    pub(super) origin: Origin,
    pub(super) logs: Logs,
}

impl NewJob {
    pub(crate) fn id(&self) -> &JobId {
        &self.folder.id
    }

    /// Takes the id, in place of any job that has ended under it, and opens its log.
    pub(crate) fn claim(self) -> Result<(Claim, Log), ToolError> {
        let folder = &self.folder;
        create_private_dir_all(folder.path()).at("mkdir", folder.path())?;
        let lock = append_private(&folder.file(LOCK)).and_then(|lock| lock.lock().map(|()| lock));
        let lock = lock.at("lock", folder.path())?;
        let earlier = folder.file(META).exists().then(|| folder.read()).transpose()?;
        if earlier.is_some_and(|job| job.state == JobState::Running || job.left_running) {
            let id = &folder.id;
            return Err(ToolError(format!("job_id {id} is still running; cancel it or choose another id")));
        }
        for name in [META, CANCELLED] {
            let path = folder.file(name);
            if path.exists() {
                fs::remove_file(&path).at("unlink", &path)?;
            }
        }
        folder.remove_logs()?;
        let stderr = (self.logs == Logs::Separate).then(|| folder.log("stderr", self.logs));
        let log = Log::create(folder.log("stdout", self.logs), stderr)?;
        Ok((Claim { job: self, _lock: lock }, log))
    }
}

/// An id that no other job can take.
pub(crate) struct Claim {
    job: NewJob,
    _lock: File,
}

impl Claim {
    /// Records the job as running under this process.
    pub(crate) fn record(self, Started { pid, at_ms }: Started) -> Result<Record, ToolError> {
        let NewJob { folder, origin, logs } = self.job;
        let keeper = Identity::of(std::process::id());
        let keeper = keeper.ok_or_else(|| ToolError::new("the system's list of processes cannot be read"))?;
        let processes = Processes {
            version: 1,
            started_at_ms: at_ms,
            started: Identity::of(pid).map(|shell| shell.started),
            keeper_pid: keeper.pid,
            keeper_started: keeper.started,
            expires: true,
        };
        let path = folder.file(PROCESSES);
        write_private_unsynced(&path, &to_json(&processes)).at("write", &path)?;

        let detached = logs == Logs::Combined;
        let meta = Meta {
            job_id: folder.id.to_string(),
            origin,
            pid: Some(pid),
            started_at_ms: at_ms,
            log_path: detached.then(|| folder.log("stdout", logs).to_string_lossy().into()),
            detached,
            ended_at_ms: None,
            exit_code: None,
            signal: None,
            killed_by: None,
        };
        let record = Record { folder, meta };
        record.save().map(|()| record)
    }
}

/// The record of the job that this process keeps.
pub(crate) struct Record {
    folder: Folder,
    meta: Meta,
}

impl Record {
    pub(crate) fn is_cancelled(&self) -> bool {
        self.folder.file(CANCELLED).exists()
    }

    /// `exit` is absent if the command could not be killed.
    pub(crate) fn end(mut self, exit: Option<Exit>, timed_out: bool) -> Result<(), ToolError> {
        match exit {
            Some(Exit::Code(code)) => self.meta.exit_code = Some(code.into()),
            Some(Exit::Signal { number, name }) => {
                self.meta.signal = Some(name.map_or_else(|| format!("SIG{number}"), String::from));
            }
            None => {}
        }
        self.meta.killed_by = match exit {
            _ if self.is_cancelled() => Some(KilledBy::User),
            _ if timed_out => Some(KilledBy::Timeout),
            Some(Exit::Signal { .. }) => Some(KilledBy::Signal),
            _ => None,
        };
        self.meta.ended_at_ms = Some(now_ms());
        self.save()
    }

    /// The jobs that this one is among.
    pub(crate) fn neighbours(&self) -> Jobs {
        Jobs::at(self.folder.path().parent().expect("a job's folder is in the jobs' folder"))
    }

    fn save(&self) -> Result<(), ToolError> {
        let path = self.folder.file(META);
        write_private(&path, &to_json(&self.meta)).at("write", &path)
    }
}

pub(crate) fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec_pretty(value).expect("records have string keys")
}
