//! Running a program while its call waits.

use std::time::{Duration, SystemTime};

use hermes_relay_core::plan::Command;
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::commands::Terminal;
use hermes_relay_os::process::SHELL;
use serde_json::Value;

use super::jobs::{Logs, Origin};
use super::keeper::protocol::{Arguments, Ending, Launch, Manner, Report};
use super::output::BUDGET;
use super::spawner::{self, Spawner};
use super::walls;
use crate::Call;

/// A command with no more of its timeout left than this at the call's deadline is killed there.
const WORTH_A_JOB: Duration = Duration::from_secs(2);

pub(super) fn terminal(spawner: &Spawner, tool: &Terminal, call: &Call<'_>) -> Result<Value, ToolError> {
    let (launch, origin) = in_shell(&tool.command, call)?;
    Attended::new(launch, tool.timeout, Some(origin)).run(spawner, call)
}

/// How the system's shell runs `command`, and how a job's record describes that.
pub(super) fn in_shell(command: &Command, call: &Call<'_>) -> Result<(Launch, Origin), ToolError> {
    let launch = Launch {
        program: spawner::required(SHELL)?.into(),
        arguments: Arguments::CommandLine(command.script.clone()),
        cwd: Some(spawner::directory(call, &command.cwd)?),
        env: command.env.clone(),
    };
    Ok((launch, Origin::of_script(command, SHELL, call)))
}

/// A program that a call waits for.
pub(super) struct Attended {
    pub(super) launch: Launch,
    pub(super) timeout: Duration,
    /// What it is recorded as if it outlasts the call. Without this it is killed then.
    pub(super) as_job: Option<Origin>,
    /// What the error for a timeout starts with.
    pub(super) subject: &'static str,
    /// How much of the reply its output may take.
    pub(super) budget: usize,
}

impl Attended {
    pub(super) fn new(launch: Launch, timeout: Duration, as_job: Option<Origin>) -> Self {
        Self { launch, timeout, as_job, subject: "", budget: BUDGET }
    }

    /// The result has `exit_code`, or else `job_id` and `still_running`.
    pub(super) fn run(self, spawner: &Spawner, call: &Call<'_>) -> Result<Value, ToolError> {
        let Self { launch, timeout, as_job, subject, budget } = self;
        let time_left = call.time_left();
        let as_job = as_job.filter(|_| timeout > time_left + WORTH_A_JOB);
        let then = as_job.map(|origin| spawner.jobs.plan(None, origin, Logs::Separate));
        let manner = Manner::Attended { timeout, reply_by: SystemTime::now() + time_left, then };
        let Report::Ran(ran) = spawner.order(launch, manner, call)? else {
            unreachable!("a keeper reports how an attended command ran");
        };

        let mut result = ran.output.fields(budget);
        match ran.ending {
            Ending::Exited(code) => {
                result["exit_code"] = code.into();
                if code != 0
                    && let Some(note) = walls::explain(call, ran.output.parts())
                {
                    result["sandbox"] = note.into();
                }
            }
            Ending::TimedOut(after) => {
                let (after, tails) = (after.as_millis(), ran.output.tails());
                return Err(ToolError(format!("{subject}timed out after {after}ms{tails}")));
            }
            Ending::Continues(id) => {
                spawner.jobs.folder(&id).kill_if_unwanted(call)?;
                result["job_id"] = id.as_str().into();
                result["still_running"] = true.into();
            }
        }
        result["duration_ms"] = (ran.duration.as_millis() as u64).into();
        Ok(result)
    }
}
