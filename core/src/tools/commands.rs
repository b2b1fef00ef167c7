//! Tools that run a command and wait for its output.

use std::time::Duration;

use super::{Args, Tool, ToolError};
use crate::access::Gate;
use crate::plan::{Command, Effect, Shell};

const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(600);

/// What the audit log may hold of a program's result.
pub(super) const LOGGED: &[&str] =
    &["stdout", "stderr", "exit_code", "duration_ms", "shell", "truncated", "job_id", "still_running"];

/// Runs a command line in the system's shell.
#[derive(Clone, Debug)]
pub struct Terminal {
    /// What runs, and where.
    pub command: Command,
    /// When it is killed.
    pub timeout: Duration,
}

impl Tool for Terminal {
    const NAME: &str = "desktop_terminal";
    const ACTION: &str = "Terminal command";
    const GATE: Gate = Gate::Commands;
    const LOGGED: &[&str] = LOGGED;

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Ok(Self {
            command: command(args, "command", Shell::System)?,
            timeout: timeout(args, USUAL_TIMEOUT, LONGEST_TIMEOUT)?,
        })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Run(self.command.clone())]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        timeout_option(self.timeout, USUAL_TIMEOUT).into_iter().collect()
    }
}

/// Runs a PowerShell script.
#[derive(Clone, Debug)]
pub struct PowerShell {
    /// What runs, and where.
    pub command: Command,
    /// When it is killed.
    pub timeout: Duration,
    /// Which PowerShell, if the agent cares.
    pub prefer: Option<Edition>,
}

/// One of the two programs called PowerShell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edition {
    /// Version 6 or later, on any system.
    Core,
    /// The one that comes with Windows.
    Windows,
}

impl Edition {
    /// The name of its program.
    pub fn program(self) -> &'static str {
        match self {
            Self::Core => "pwsh",
            Self::Windows => "powershell",
        }
    }
}

impl Tool for PowerShell {
    const NAME: &str = "desktop_powershell";
    const ACTION: &str = "PowerShell script";
    const GATE: Gate = Gate::Commands;
    const LOGGED: &[&str] = LOGGED;

    fn parse(args: &Args) -> Result<Self, ToolError> {
        let prefer = match args.optional_text("prefer")?.map(|word| word.to_lowercase()).as_deref() {
            None | Some("auto") => None,
            Some("pwsh") => Some(Edition::Core),
            Some("powershell") => Some(Edition::Windows),
            Some(_) => return Err(ToolError::new(r#""prefer" must be "auto", "pwsh", or "powershell""#)),
        };
        Ok(Self {
            command: command(args, "script", Shell::PowerShell)?,
            timeout: timeout(args, USUAL_TIMEOUT, LONGEST_TIMEOUT)?,
            prefer,
        })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Run(self.command.clone())]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        let prefer = self.prefer.map(|edition| ("prefer", edition.program().into()));
        timeout_option(self.timeout, USUAL_TIMEOUT).into_iter().chain(prefer).collect()
    }
}

/// The script in the argument `name`, to be run in `cwd` and waited for.
pub(super) fn command(args: &Args, name: &str, shell: Shell) -> Result<Command, ToolError> {
    Ok(Command::new(shell, word(args, name)?, args.cwd()?))
}

/// Required text that is passed to a program, which cannot be given a NUL.
pub(super) fn word(args: &Args, name: &str) -> Result<String, ToolError> {
    Some(args.text(name)?).filter(|text| !text.contains('\0')).ok_or_else(|| Args::invalid(name))
}

/// `timeout_ms`, else `timeout` in seconds. One that is not positive counts as absent.
pub(super) fn timeout(args: &Args, usual: Duration, longest: Duration) -> Result<Duration, ToolError> {
    let positive = |name| Ok::<_, ToolError>(args.optional::<f64>(name)?.filter(|&number| number > 0.0));
    let seconds = positive("timeout_ms")?.map(|ms| ms / 1000.0).or(positive("timeout")?);
    Ok(seconds.map_or(usual, |seconds| Duration::from_secs_f64(seconds.min(longest.as_secs_f64()))))
}

/// A timeout for the approval prompt, unless it is the usual one.
pub(super) fn timeout_option(timeout: Duration, usual: Duration) -> Option<(&'static str, String)> {
    (timeout != usual).then(|| ("timeout", format!("{} s", timeout.as_secs_f64())))
}

/// How many rows or bytes to return. One that is not positive counts as absent.
pub(super) fn limit(args: &Args, usual: usize) -> Result<usize, ToolError> {
    let limit = args.integer("limit")?.and_then(|limit| usize::try_from(limit).ok());
    Ok(limit.filter(|&limit| limit > 0).unwrap_or(usual))
}
