//! The process that commands run under.
//!
//! A keeper runs one command at a time. Whatever the command starts stays its descendant, so it can kill all
//! of it on a timeout or when the client goes away. It takes another order only with no descendant left; so
//! one that a job or a background process has passed through stays with that, and then exits.

pub(crate) mod protocol;
mod running;

use std::io;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use hermes_relay_os::process::{Event, Supervisor};
use protocol::{Manner, Order, Report};

/// How long a keeper waits for its next order.
const PATIENCE: Duration = Duration::from_secs(30);

/// Makes this process a keeper, which runs the commands of the process that started it.
///
/// Call it first thing in the program that [`Setup::keeper`](crate::Setup::keeper) names, and exit when it
/// returns. It takes over standard input and output, signals and child processes.
pub fn keep() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            _ = report(&Report::Failed(format!("the process that supervises commands failed: {error}")));
            ExitCode::FAILURE
        }
    }
}

/// Whether the keeper takes another order.
enum Then {
    Stay,
    Leave,
}

fn serve() -> io::Result<()> {
    let mut supervisor = Supervisor::take_over()?;
    while await_order(&mut supervisor)? {
        let Order { task, manner } = Order::read(&mut io::stdin().lock())?;
        let then = match manner {
            Manner::Attended { timeout, reply_by, then } => {
                running::attended(&mut supervisor, &task, timeout, reply_by, then)
            }
            Manner::Job { job, stdin } => running::job(&mut supervisor, &task, job, stdin),
        };
        match then {
            Ok(Then::Stay) => {}
            Ok(Then::Leave) => return Ok(()),
            Err(error) => {
                _ = supervisor.kill_all();
                return Err(error);
            }
        }
    }
    report(&Report::Retired)
}

fn await_order(supervisor: &mut Supervisor) -> io::Result<bool> {
    let until = Instant::now() + PATIENCE;
    loop {
        match supervisor.next(Some(until))? {
            Event::Input => return Ok(true),
            Event::Elapsed => return Ok(false),
            _ => {}
        }
    }
}

fn report(report: &Report) -> io::Result<()> {
    report.write(&mut io::stdout().lock())
}
