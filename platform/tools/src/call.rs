use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::Time;
use hermes_relay_core::plan::Place;
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::work::Permit;
use hermes_relay_os::fs::Dir;

use crate::undo::{New, Recorder};

/// What an executor gets beside its arguments.
pub struct Call<'a> {
    /// What it may do.
    pub permit: &'a Permit,
    /// Tells it to stop.
    pub cancel: &'a Cancel,
    pub(crate) undo: Option<&'a Recorder<'a>>,
    /// For the environment of each program that it starts.
    pub(crate) variables: &'a [(String, String)],
}

impl Call<'_> {
    /// Where one of the call's path arguments leads.
    pub fn path(&self, argument: &Place) -> &Path {
        self.permit.place(argument).path()
    }

    /// The time left to finish in.
    pub fn time_left(&self) -> Duration {
        Time { monotonic: Instant::now(), wall: SystemTime::now() }.until(self.permit.deadline())
    }

    /// Fails once the call is cancelled or out of time. Long work calls this as it goes.
    pub fn check(&self) -> Result<(), ToolError> {
        if self.cancel.is_cancelled() || self.time_left().is_zero() {
            Err(ToolError::aborted())
        } else {
            Ok(())
        }
    }

    /// Keeps the way back from giving `path`, which is `name` in `dir`, something `new`. It comes just before
    /// each change to a file.
    pub(crate) fn keep(&self, path: &Path, dir: &Dir, name: &OsStr, new: New<'_>) -> io::Result<()> {
        self.undo.map_or(Ok(()), |recorder| recorder.keep(path, dir, name, new))
    }
}

type Hook = Box<dyn FnOnce() + Send>;

/// A call's one cancellation. Clones share it.
#[derive(Clone, Default)]
pub struct Cancel(Arc<(AtomicBool, Mutex<Vec<Hook>>)>);

impl Cancel {
    /// Cancels the call.
    pub fn cancel(&self) {
        let hooks = {
            let mut hooks = self.hooks();
            self.0.0.store(true, Ordering::SeqCst);
            std::mem::take(&mut *hooks)
        };
        hooks.into_iter().for_each(|hook| hook());
    }

    /// Whether the call was cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.0.load(Ordering::SeqCst)
    }

    /// Runs `hook` when the call is cancelled, or now if it has been. It must not block.
    pub fn on_cancel(&self, hook: impl FnOnce() + Send + 'static) {
        let mut hooks = self.hooks();
        if self.is_cancelled() {
            drop(hooks);
            hook();
        } else {
            hooks.push(Box::new(hook));
        }
    }

    fn hooks(&self) -> std::sync::MutexGuard<'_, Vec<Hook>> {
        self.0.1.lock().expect("no hook runs under the lock")
    }
}
