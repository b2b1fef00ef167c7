//! What a client and its keeper say to each other: an order, then one report, each a line of JSON.
//!
//! The client says nothing while a command runs. It stops one by closing the keeper's input, which is also
//! what its own death does.

use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::time::{Duration, SystemTime};

use hermes_relay_core::tools::jobs::JobId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::programs::jobs::{NewJob, Strays};
use crate::programs::output::Output;
use crate::programs::walls::Walls;

#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) task: Task,
    pub(crate) manner: Manner,
}

/// What every order says.
#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    pub(crate) launch: Launch,
    pub(crate) walls: Option<Walls>,
    /// Where to note that the program left something running.
    pub(crate) strays: Strays,
}

/// A program and all that it is given.
#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub(crate) program: OsString,
    pub(crate) arguments: Arguments,
    pub(crate) cwd: Option<OsString>,
    pub(crate) env: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Arguments {
    Words(Vec<OsString>),
    /// For the system's shell.
    CommandLine(String),
    /// For PowerShell. The keeper puts it in a file, being the one that is sure to outlive its use.
    Script(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Manner {
    /// Report when it ends, or at `reply_by`: then it goes on as the job `then`, or is killed.
    Attended { timeout: Duration, reply_by: SystemTime, then: Option<NewJob> },
    /// Report once it has started.
    Job { job: NewJob, stdin: Option<String> },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// The keeper had waited too long, and read no order.
    Retired,
    /// Nothing runs, for this reason.
    Failed(String),
    Started(Started),
    /// Followed by the bytes kept of each stream.
    Ran(Ran),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Started {
    pub(crate) pid: u32,
    pub(crate) at_ms: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ran {
    pub(crate) ending: Ending,
    pub(crate) duration: Duration,
    pub(crate) output: Output,
    /// Whether the keeper takes another order.
    pub(crate) reusable: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Ending {
    /// With this code; 128 plus its number for a signal.
    Exited(i32),
    /// Killed after this long.
    TimedOut(Duration),
    /// It goes on as this job.
    Continues(JobId),
}

impl Order {
    pub(crate) fn write(&self, to: &mut impl Write) -> io::Result<()> {
        write_line(self, to)
    }

    pub(crate) fn read(from: &mut impl BufRead) -> io::Result<Self> {
        read_line(from)
    }
}

impl Report {
    pub(crate) fn write(&self, to: &mut impl Write) -> io::Result<()> {
        write_line(self, to)?;
        if let Self::Ran(Ran { output, .. }) = self {
            to.write_all(&output.stdout.head)?;
            to.write_all(&output.stderr.head)?;
        }
        to.flush()
    }

    pub(crate) fn read(from: &mut impl BufRead) -> io::Result<Self> {
        let mut report = read_line(from)?;
        if let Self::Ran(Ran { output, .. }) = &mut report {
            for capture in [&mut output.stdout, &mut output.stderr] {
                capture.head = vec![0; capture.kept()];
                from.read_exact(&mut capture.head)?;
            }
        }
        Ok(report)
    }
}

fn write_line(message: &impl Serialize, to: &mut impl Write) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line)
}

fn read_line<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    from.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}
