//! Work that is done off the window's thread.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;

/// Has the windows drawn again. It can be called from any thread.
pub(crate) type Wake = Arc<dyn Fn() + Send + Sync>;

/// What went wrong, and what to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    pub(crate) message: String,
    pub(crate) advice: String,
}

impl Problem {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self { message: crate::wording::sentence(&message.to_string()), advice: String::new() }
    }
}

impl From<hermes_relay_app::Error> for Problem {
    fn from(error: hermes_relay_app::Error) -> Self {
        Self { advice: error.advice().unwrap_or_default(), ..Self::new(error) }
    }
}

impl From<hermes_relay_store::Error> for Problem {
    fn from(error: hermes_relay_store::Error) -> Self {
        Self::new(error)
    }
}

pub(crate) type Outcome<T> = Result<T, Problem>;

/// Dropping it lets the work finish unseen.
pub(crate) struct Task<T> {
    coming: Receiver<Outcome<T>>,
    outcome: Option<Outcome<T>>,
}

impl<T: Send + 'static> Task<T> {
    pub(crate) fn start(wake: Wake, work: impl FnOnce() -> Outcome<T> + Send + 'static) -> Self {
        let (done, coming) = mpsc::channel();
        let started = thread::Builder::new().name("task".into()).spawn(move || {
            _ = done.send(work());
            wake();
        });
        Self {
            coming,
            outcome: started.err().map(|error| Err(Problem::new(format!("cannot start a thread: {error}")))),
        }
    }

    /// `None` while it runs.
    pub(crate) fn outcome(&mut self) -> Option<&mut Outcome<T>> {
        if self.outcome.is_none() {
            self.outcome = match self.coming.try_recv() {
                Ok(outcome) => Some(outcome),
                Err(TryRecvError::Empty) => None,
                Err(TryRecvError::Disconnected) => {
                    Some(Err(Problem::new("that failed unexpectedly; the UI log says why")))
                }
            };
        }
        self.outcome.as_mut()
    }

    pub(crate) fn wait(self) {
        _ = self.coming.recv();
    }

    /// Empties `slot` once its task has ended, and gives the outcome.
    pub(crate) fn finish(slot: &mut Option<Self>) -> Option<Outcome<T>> {
        slot.take_if(|task| task.outcome().is_some())?.outcome
    }
}
