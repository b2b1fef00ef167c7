//! The tools for jobs.

mod folder;
mod log;
mod pruning;
mod record;
mod segments;
mod strays;

use std::path::Path;
use std::time::Duration;

pub(crate) use folder::Jobs;
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::jobs::{
    Background, JobCancel, JobList, JobLogs, JobStart, JobState, JobStatus, SpawnDetached,
};
use hermes_relay_os::process::Force;
pub(crate) use log::{Copying, Log};
pub(crate) use record::{Logs, NewJob, Origin, Record, now_ms};
use serde_json::{Value, json};
pub(crate) use strays::{Note, Strays};

use self::folder::{Folder, Job};
use super::keeper::protocol::{Manner, Report};
use super::output::{BUDGET, rows_that_fit};
use super::spawner::Spawner;
use super::{commands, processes, walls};
use crate::Call;

/// How long a cancel waits for the job's end to be recorded, so that a status right after it is final.
const SETTLING: Duration = Duration::from_millis(500);

/// Kills every running job in `jobs_dir` with all that it started, and whatever a finished job or command left
/// running. Returns how many jobs and commands that was.
///
/// It needs no client to be running, and one job that cannot be read or killed does not spare the others.
pub fn stop_jobs(jobs_dir: &Path) -> usize {
    let jobs = Jobs::at(jobs_dir);
    let left_behind = jobs.strays().kill();
    let all = jobs.folders().into_iter().flatten().filter_map(|folder| folder.read().ok());
    let running = all.filter(|job| job.state == JobState::Running);
    left_behind + running.filter(|job| job.signal(Force::Kill) == Ok(true)).count()
}

pub(super) fn start(spawner: &Spawner, tool: &JobStart, call: &Call<'_>) -> Result<Value, ToolError> {
    let (folder, mut result) = begin(spawner, &tool.0, Logs::Separate, call)?;
    result["log_paths"] = log_paths(&folder, Logs::Separate);
    Ok(result)
}

pub(super) fn spawn_detached(
    spawner: &Spawner,
    tool: &SpawnDetached,
    call: &Call<'_>,
) -> Result<Value, ToolError> {
    let (folder, mut result) = begin(spawner, &tool.0, Logs::Combined, call)?;
    result["log_path"] = folder.log("stdout", Logs::Combined).to_string_lossy().into();
    result["detached"] = true.into();
    Ok(result)
}

pub(super) fn status(spawner: &Spawner, tool: &JobStatus, _: &Call<'_>) -> Result<Value, ToolError> {
    let job = spawner.jobs.folder(&tool.0).read()?;
    let mut result = json!(job);
    result["log_paths"] = log_paths(&job.folder, job.meta.logs());
    Ok(result)
}

pub(super) fn logs(spawner: &Spawner, tool: &JobLogs, call: &Call<'_>) -> Result<Value, ToolError> {
    // The state is read first: a job that had ended by then has all of its output in the logs.
    let job = spawner.jobs.folder(&tool.id).read()?;
    let mut result = json!({"job_id": tool.id, "state": job.state});
    if job.meta.ended_at_ms.is_some() {
        result["exit_code"] = job.meta.exit_code.into();
    }
    for &stream in tool.streams {
        let path = job.folder.log(stream, job.meta.logs());
        result[stream] = log::window(&path, tool.offset, tool.limit, BUDGET / tool.streams.len())?;
    }
    let texts = tool.streams.iter().filter_map(|&stream| result[stream]["content"].as_str());
    if job.meta.exit_code.is_some_and(|code| code != 0)
        && let Some(note) = walls::explain(call, texts.map(str::as_bytes))
    {
        result["sandbox"] = note.into();
    }
    Ok(result)
}

pub(super) fn cancel(spawner: &Spawner, tool: &JobCancel, call: &Call<'_>) -> Result<Value, ToolError> {
    let job = spawner.jobs.folder(&tool.id).read()?;
    let mut result = json!({"job_id": tool.id, "ok": false, "signaled": null, "already_exited": false});
    match job.signal(processes::force(tool.force)) {
        Ok(true) => {
            job.await_end(SETTLING.min(call.time_left()));
            result["ok"] = true.into();
            result["signaled"] = if tool.force { "KILL" } else { "TERM" }.into();
        }
        Ok(false) => result["already_exited"] = true.into(),
        Err(error) => result["error"] = error.0.into(),
    }
    Ok(result)
}

pub(super) fn list(spawner: &Spawner, tool: &JobList, _: &Call<'_>) -> Result<Value, ToolError> {
    let in_state = |job: &Job| tool.state.is_none_or(|state| state == job.state);
    // One more than fits shows that there are more.
    let jobs = spawner.jobs.newest(tool.limit.saturating_add(1), tool.since_ms, in_state)?;
    let listed = rows_that_fit(jobs.iter(), tool.limit);
    Ok(json!({"jobs": listed, "count": listed.len(), "truncated": listed.len() < jobs.len()}))
}

fn begin(
    spawner: &Spawner,
    Background { command, id }: &Background,
    logs: Logs,
    call: &Call<'_>,
) -> Result<(Folder, Value), ToolError> {
    let (launch, origin) = commands::in_shell(command, call)?;
    let mut result = json!({"command": origin.command, "cwd": origin.cwd, "shell": origin.shell});
    let job = spawner.jobs.plan(id.clone(), origin, logs);
    let folder = spawner.jobs.folder(job.id());
    let manner = Manner::Job { job, stdin: command.stdin.clone() };
    let Report::Started(started) = spawner.order(launch, manner, call)? else {
        unreachable!("a keeper reports that a job started");
    };
    folder.kill_if_unwanted(call)?;
    result["job_id"] = folder.id.as_str().into();
    result["pid"] = started.pid.into();
    result["started_at_ms"] = started.at_ms.into();
    Ok((folder, result))
}

fn log_paths(folder: &Folder, logs: Logs) -> Value {
    let path = |stream| folder.log(stream, logs).to_string_lossy().into_owned();
    json!({"stdout": path("stdout"), "stderr": path(if logs == Logs::Combined { "stdout" } else { "stderr" })})
}
