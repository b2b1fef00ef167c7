//! A command's life under its keeper.

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::tools::ToolError;
use hermes_relay_os::process::{self, Event, Exit, Stream, Supervisor};
use hermes_relay_os::sandbox::Sandbox;
use tempfile::TempDir;

use super::protocol::{Arguments, Ending, Launch, Ran, Report, Started, Task};
use super::{Then, report};
use crate::errno::{self, At};
use crate::programs::jobs::{Copying, Log, NewJob, Note, Record, Strays, now_ms};
use crate::programs::output::Output;
use crate::programs::{powershell, spawner};

/// How long output may go on after its command has exited, as that of `> >(tee log)` does.
const DRAIN: Duration = Duration::from_millis(50);
/// How long the killed have to die. One that is stuck in the kernel, or is root's, is left behind.
const DYING: Duration = Duration::from_millis(300);
/// How long a job's end waits for a slow disk to take the last of its output.
const LOGGING: Duration = Duration::from_secs(5);

/// Runs a command that a call waits for.
pub(super) fn attended(
    supervisor: &mut Supervisor,
    task: &Task,
    timeout: Duration,
    reply_by: SystemTime,
    then: Option<NewJob>,
) -> io::Result<Then> {
    let Ok(time_left) = reply_by.duration_since(SystemTime::now()) else {
        return refuse(ToolError::aborted());
    };
    let mut running = match Running::start(supervisor, task, None, None) {
        Ok(running) => running,
        Err(error) => return refuse(error),
    };
    let allowed = timeout.min(time_left);
    let ending = match (running.watch(Some(running.began + allowed), Running::has_exited)?, then) {
        (Watched::Done, _) => Ending::Exited(match running.exit.expect("it was watched until it exited") {
            Exit::Code(code) => code,
            Exit::Signal { number, .. } => 128 + number,
        }),
        (Watched::Abandoned, _) => return running.kill().map(|()| Then::Leave),
        (Watched::Elapsed, Some(job)) => return running.go_on_as(job, timeout),
        (Watched::Elapsed, None) => {
            running.kill()?;
            Ending::TimedOut(allowed)
        }
    };
    let duration = running.began.elapsed();
    if running.drain()? == Watched::Abandoned {
        return running.kill().map(|()| Then::Leave);
    }
    let is_alone = !running.supervisor.has_output() && !running.supervisor.has_descendants();
    let reusable = is_alone && matches!(ending, Ending::Exited(_));
    running.script = None;
    let note = matches!(ending, Ending::Exited(_)).then(|| running.note_strays()).flatten();
    let output = std::mem::take(&mut running.output);
    report(&Report::Ran(Ran { ending, duration, output, reusable }))?;
    if reusable { Ok(Then::Stay) } else { running.leave(note) }
}

/// Runs a command that is a job from its start.
pub(super) fn job(
    supervisor: &mut Supervisor,
    task: &Task,
    job: NewJob,
    stdin: Option<String>,
) -> io::Result<Then> {
    let started = job.claim().and_then(|(claim, log)| {
        let running = Running::start(supervisor, task, stdin, Some(log))?;
        Ok((claim.record(running.started)?, running))
    });
    let (record, running) = match started {
        Ok(started) => started,
        Err(error) => {
            _ = supervisor.kill_all();
            return refuse(error);
        }
    };
    let started = Report::Started(running.started);
    running.see_out(&started, record, None)
}

fn refuse(error: ToolError) -> io::Result<Then> {
    report(&Report::Failed(error.0)).map(|()| Then::Leave)
}

struct Running<'a> {
    supervisor: &'a mut Supervisor,
    started: Started,
    began: Instant,
    exit: Option<Exit>,
    output: Output,
    /// Where output goes instead, once the command has become a job.
    log: Option<Log>,
    /// What takes the output of a command that was a job from its start.
    copying: Option<Copying>,
    strays: &'a Strays,
    script: Option<TempDir>,
    /// What is left in the background still needs its temporary directory.
    _sandbox: Option<Sandbox>,
}

/// Why watching stopped.
#[derive(PartialEq, Eq)]
enum Watched {
    Done,
    Elapsed,
    /// The call was cancelled, or the client is gone.
    Abandoned,
}

impl<'a> Running<'a> {
    fn start(
        supervisor: &'a mut Supervisor,
        Task { launch, walls, strays }: &'a Task,
        stdin: Option<String>,
        log: Option<Log>,
    ) -> Result<Self, ToolError> {
        let mut command = spawner::command(&launch.program);
        let mut script = None;
        match &launch.arguments {
            Arguments::Words(words) => _ = command.args(words),
            Arguments::CommandLine(line) => process::pass_command_line(&mut command, line)
                .map_err(|error| spawn_failure(&error, launch))?,
            Arguments::Script(text) => {
                script =
                    Some(powershell::pass_script(&mut command, text).at("write", &std::env::temp_dir())?);
            }
        }
        launch.cwd.iter().for_each(|cwd| _ = command.current_dir(cwd));
        command.envs(launch.env.iter().cloned());
        let folder = script.as_ref().map(TempDir::path);
        let sandbox = walls.as_ref().map(|walls| walls.enclose(&mut command, folder)).transpose()?;
        let (pipes, copying) =
            log.map(Log::pipes).transpose().map_err(|error| spawn_failure(&error, launch))?.unzip();
        let [stdout, stderr] =
            pipes.map_or_else(|| [Stdio::piped(), Stdio::piped()], |pipes| pipes.map(Stdio::from));
        command.stdout(stdout).stderr(stderr);
        command.stdin(if stdin.is_some() { Stdio::piped() } else { Stdio::null() });

        let (began, at_ms) = (Instant::now(), now_ms());
        let (pid, input) = supervisor.start(&mut command).map_err(|error| spawn_failure(&error, launch))?;
        if let Some((mut input, text)) = input.zip(stdin) {
            thread::spawn(move || input.write_all(text.as_bytes()));
        }
        let (started, output) = (Started { pid, at_ms }, Output::default());
        Ok(Self {
            supervisor,
            started,
            began,
            exit: None,
            output,
            log: None,
            copying,
            strays,
            script,
            _sandbox: sandbox,
        })
    }

    /// Turns an attended command into a job.
    fn go_on_as(mut self, job: NewJob, timeout: Duration) -> io::Result<Then> {
        let ending = Ending::Continues(job.id().clone());
        let claimed = job.claim().and_then(|(claim, log)| Ok((claim.record(self.started)?, log)));
        let (record, mut log) = match claimed {
            Ok(claimed) => claimed,
            Err(error) => {
                self.kill()?;
                return refuse(ToolError(format!(
                    "{error}; the command could not become a job, and was killed"
                )));
            }
        };
        let output = std::mem::take(&mut self.output);
        log.catch_up(&output);
        self.log = Some(log);
        let so_far = Report::Ran(Ran { ending, duration: self.began.elapsed(), output, reusable: false });
        let until = self.began + timeout;
        self.see_out(&so_far, record, Some(until))
    }

    /// Sends the last report, then stays with a job until it ends, and records how.
    fn see_out(mut self, last: &Report, record: Record, until: Option<Instant>) -> io::Result<Then> {
        self.supervisor.ignore_input();
        // The job is on disk, so it goes on even if the client has not lived to hear of it.
        _ = report(last);
        let jobs = record.neighbours();
        let mut watched = self.watch(until, Self::has_exited)?;
        if watched == Watched::Done && record.is_cancelled() {
            // What refuses to exit keeps the job running, so that a forced cancel can still reach it.
            watched = self.watch(until, Self::all_exited)?;
        }
        let timed_out = watched == Watched::Elapsed;
        if timed_out {
            self.kill()?;
        }
        self.drain()?;
        self.script = None;
        if let Some(copying) = &self.copying {
            copying.await_end(if self.supervisor.has_descendants() { DRAIN } else { LOGGING });
        }
        let note = self.note_strays();
        // Nobody is left to tell of a failure. The job then reads as `unknown`.
        _ = record.end(self.exit, timed_out);
        jobs.prune();
        self.leave(note)
    }

    /// Comes before the end is told, so that a stop right after that finds them.
    fn note_strays(&mut self) -> Option<Note> {
        self.supervisor.has_descendants().then(|| self.strays.note()).flatten()
    }

    /// Stays with what was left in the background, so that a stop can find it and a write does not kill it.
    fn leave(mut self, note: Option<Note>) -> io::Result<Then> {
        self.supervisor.ignore_input();
        self.watch(None, |running| !running.supervisor.has_descendants())?;
        drop(note);
        // A process outside the tree, such as ssh's master, can have been handed the output.
        self.watch(None, |running| !running.supervisor.has_output())?;
        self.copying.inspect(|copying| copying.await_end(Duration::MAX));
        Ok(Then::Leave)
    }

    fn kill(&mut self) -> io::Result<()> {
        // What may not be killed is no reason to spare the rest.
        _ = self.supervisor.kill_all();
        self.supervisor.ignore_input();
        self.watch(Some(Instant::now() + DYING), Self::all_exited)?;
        // One that forked while the others were being found has been adopted by now.
        if self.supervisor.has_descendants() {
            _ = self.supervisor.kill_all();
        }
        Ok(())
    }

    fn drain(&mut self) -> io::Result<Watched> {
        self.watch(Some(Instant::now() + DRAIN), |running| !running.supervisor.has_output())
    }

    fn has_exited(&mut self) -> bool {
        self.exit.is_some()
    }

    fn all_exited(&mut self) -> bool {
        self.has_exited() && !self.supervisor.has_descendants()
    }

    /// Takes in output until `done`.
    fn watch(&mut self, until: Option<Instant>, done: fn(&mut Self) -> bool) -> io::Result<Watched> {
        // However late this process is scheduled, each stream is read once more after the time is up.
        let mut late_reads = 0;
        while !done(self) {
            let is_late = until.is_some_and(|until| Instant::now() >= until);
            match self.supervisor.next(until)? {
                Event::Output(stream, bytes) => {
                    match (&mut self.log, stream) {
                        (Some(log), _) => log.push(stream, bytes),
                        (None, Stream::Stdout) => self.output.stdout.push(bytes),
                        (None, Stream::Stderr) => self.output.stderr.push(bytes),
                    }
                    late_reads += usize::from(is_late);
                    if late_reads == 2 {
                        return Ok(Watched::Elapsed);
                    }
                }
                Event::Exited(exit) => self.exit = Some(exit),
                Event::Changed => {}
                Event::Input => return Ok(Watched::Abandoned),
                Event::Elapsed => return Ok(Watched::Elapsed),
            }
        }
        Ok(Watched::Done)
    }
}

fn spawn_failure(error: &io::Error, launch: &Launch) -> ToolError {
    let cause = errno::describe(error, "run", Path::new(&launch.program));
    let advice = match error.kind() {
        ErrorKind::ArgumentListTooLong => ". Write the command to a file, and run that",
        _ => "",
    };
    ToolError(format!("spawn failed: {cause}{advice}"))
}
