//! Tools for commands that outlive their call, and the client.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::commands::{command, limit};
use super::{Args, Tool, ToolError};
use crate::access::Gate;
use crate::plan::{Command, Effect, Shell};

const STARTED: &[&str] = &["job_id", "pid"];

/// A job's name, which is safe to use as the name of a folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct JobId(String);

impl JobId {
    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn optional(args: &Args) -> Result<Option<Self>, ToolError> {
        args.optional_text("job_id")?.map(Self::try_from).transpose()
    }

    fn required(args: &Args) -> Result<Self, ToolError> {
        args.text("job_id")?.try_into()
    }
}

impl TryFrom<String> for JobId {
    type Error = ToolError;

    fn try_from(id: String) -> Result<Self, ToolError> {
        let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        if is_plain && (1..=128).contains(&id.len()) && !id.starts_with('.') {
            return Ok(Self(id));
        }
        let invalid = Args::invalid("job_id");
        Err(ToolError(format!(
            "{invalid}: use 1 to 128 letters, digits, dots, dashes or underscores, not starting with a dot"
        )))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// How a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    /// It has not ended.
    Running,
    /// It ended with code 0.
    Exited,
    /// It ended with another code.
    Failed,
    /// It was cancelled, ran out of time or died of a signal.
    Killed,
    /// It is gone, and its end was not recorded.
    Unknown,
}

/// A command to leave running.
#[derive(Clone, Debug)]
pub struct Background {
    /// What runs, and where.
    pub command: Command,
    /// The name that the agent chose for it.
    pub id: Option<JobId>,
}

impl Background {
    fn parse(args: &Args, stdin: Option<String>) -> Result<Self, ToolError> {
        let env = environment(args)?;
        let command = Command { env, stdin, background: true, ..command(args, "command", Shell::System)? };
        Ok(Self { command, id: JobId::optional(args)? })
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        self.id.iter().map(|id| ("job_id", id.to_string())).collect()
    }
}

/// Starts a job with one log for both of its streams.
#[derive(Clone, Debug)]
pub struct SpawnDetached(pub Background);

impl Tool for SpawnDetached {
    const NAME: &str = "desktop_spawn_detached";
    const ACTION: &str = "Background command";
    const GATE: Gate = Gate::Commands;
    const LOGGED: &[&str] = STARTED;

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Background::parse(args, None).map(Self)
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Run(self.0.command.clone())]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        self.0.options()
    }
}

/// Starts a job with a log for each stream.
#[derive(Clone, Debug)]
pub struct JobStart(pub Background);

impl Tool for JobStart {
    const NAME: &str = "desktop_job_start";
    const ACTION: &str = "Background command";
    const GATE: Gate = Gate::Commands;
    const LOGGED: &[&str] = STARTED;

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Background::parse(args, args.optional_text("stdin")?).map(Self)
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Run(self.0.command.clone())]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        self.0.options()
    }
}

/// Reports on one job.
#[derive(Clone, Debug)]
pub struct JobStatus(pub JobId);

impl Tool for JobStatus {
    const NAME: &str = "desktop_job_status";
    const ACTION: &str = "Job status";
    const GATE: Gate = Gate::Processes;
    const LOGGED: &[&str] = &["job_id", "state", "exit_code"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        JobId::required(args).map(Self)
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::SeeProcesses]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        vec![("job_id", self.0.to_string())]
    }
}

/// Reads a part of a job's logs.
#[derive(Clone, Debug)]
pub struct JobLogs {
    /// The job.
    pub id: JobId,
    /// `stdout`, `stderr`, or the two of them.
    pub streams: &'static [&'static str],
    /// Where to start, counted from the end if negative. Without it, the last `limit` bytes are read.
    pub offset: Option<i64>,
    /// The most bytes to read of each stream.
    pub limit: usize,
}

impl Tool for JobLogs {
    const NAME: &str = "desktop_job_logs";
    const ACTION: &str = "Job logs";
    const GATE: Gate = Gate::Processes;
    const LOGGED: &[&str] = &["job_id", "state", "exit_code"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        let streams: &[_] = match args.optional_text("stream")?.as_deref() {
            None | Some("both") => &["stdout", "stderr"],
            Some("stdout") => &["stdout"],
            Some("stderr") => &["stderr"],
            Some(_) => return Err(ToolError::new(r#""stream" must be "stdout", "stderr", or "both""#)),
        };
        let id = JobId::required(args)?;
        Ok(Self { id, streams, offset: args.integer("offset")?, limit: limit(args, 8192)? })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::SeeProcesses]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        vec![("job_id", self.id.to_string())]
    }
}

/// Ends a job and everything that it started.
#[derive(Clone, Debug)]
pub struct JobCancel {
    /// The job.
    pub id: JobId,
    /// Whether it gets no chance to clean up.
    pub force: bool,
}

impl Tool for JobCancel {
    const NAME: &str = "desktop_job_cancel";
    const ACTION: &str = "Cancel job";
    const GATE: Gate = Gate::Processes;
    const LOGGED: &[&str] = &["job_id", "ok", "signaled", "already_exited", "error"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Ok(Self { id: JobId::required(args)?, force: args.optional("force")?.unwrap_or(false) })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::CancelJob(self.id.to_string())]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        self.force.then(|| ("force", "true".into())).into_iter().collect()
    }
}

/// Lists jobs, newest first.
#[derive(Clone, Debug)]
pub struct JobList {
    /// Only those in this state.
    pub state: Option<JobState>,
    /// Only those started at or after this many milliseconds since the Unix epoch.
    pub since_ms: u64,
    /// The most to list.
    pub limit: usize,
}

impl Tool for JobList {
    const NAME: &str = "desktop_job_list";
    const ACTION: &str = "List jobs";
    const GATE: Gate = Gate::Processes;
    const LOGGED: &[&str] = &["count", "truncated"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        let state = args.optional_text("state")?.map(|word| JobState::deserialize(word.into_deserializer()));
        let state = state.transpose().map_err(|_: serde::de::value::Error| {
            ToolError::new(r#""state" must be "running", "exited", "failed", "killed", or "unknown""#)
        })?;
        let since_ms = args.integer("since_ms")?.unwrap_or(0).max(0).unsigned_abs();
        Ok(Self { state, since_ms, limit: limit(args, 100)? })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::SeeProcesses]
    }
}

/// The `env` argument. Models write `{"PORT": 8080}` too.
fn environment(args: &Args) -> Result<Vec<(String, String)>, ToolError> {
    let variable = |(name, value): (String, Value)| {
        let value = match value {
            Value::String(text) => text,
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => return None,
        };
        (!name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0')).then_some((name, value))
    };
    let given = args.optional::<BTreeMap<String, Value>>("env")?.unwrap_or_default();
    given.into_iter().map(variable).collect::<Option<_>>().ok_or_else(|| Args::invalid("env"))
}
