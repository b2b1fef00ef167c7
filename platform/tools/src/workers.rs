use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use hermes_relay_core::tools::ToolError;
use hermes_relay_core::work::{CallId, Done, Work};

use crate::{Cancel, Toolbox};

/// How long a thread waits for more work before it ends.
const LINGER: Duration = Duration::from_secs(10);
const NO_PANIC: &str = "nothing panics while the queue is locked";

/// Runs a [`Toolbox`] on threads that come and go with the load.
///
/// No call waits behind another: a thread starts whenever none is free. The core's limit on calls in
/// flight bounds their number. Dropping this cancels whatever is running.
pub struct Workers(Arc<Shared>);

struct Shared {
    toolbox: Toolbox,
    deliver: Box<dyn Fn(Done) + Send + Sync>,
    state: Mutex<State>,
    queued: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<(Work, Cancel)>,
    live: BTreeMap<CallId, Cancel>,
    free: usize,
    closed: bool,
}

impl Workers {
    /// `deliver` is called on a worker thread with each result. It should queue it and wake the event loop.
    pub fn new(toolbox: Toolbox, deliver: impl Fn(Done) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Shared {
            toolbox,
            deliver: Box::new(deliver),
            state: Mutex::default(),
            queued: Condvar::new(),
        }))
    }

    /// Starts `work` and never blocks. A result that needs no thread is returned here instead of delivered.
    #[must_use = "the result must go back to the core"]
    pub fn submit(&self, work: Work) -> Option<Done> {
        let cancel = Cancel::default();
        // Handing a small read to a thread and back costs several times what the read does.
        let work = match self.0.toolbox.run_at_once(work, &cancel) {
            ControlFlow::Break(done) => return Some(done),
            ControlFlow::Continue(work) => work,
        };
        let mut state = self.0.state();
        if state.queue.len() >= state.free {
            let shared = Arc::clone(&self.0);
            if let Err(error) = thread::Builder::new().name("tool".into()).spawn(move || shared.serve()) {
                return Some(work.fail(ToolError(format!("cannot start a thread: {error}"))));
            }
            state.free += 1;
        }
        state.live.insert(work.call(), cancel.clone());
        state.queue.push_back((work, cancel));
        drop(state);
        self.0.queued.notify_one();
        None
    }

    /// Stops a call's work. Its result is still delivered.
    pub fn cancel(&self, call: CallId) {
        let cancel = self.0.state().live.get(&call).cloned();
        cancel.inspect(Cancel::cancel);
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        let live = {
            let mut state = self.0.state();
            state.closed = true;
            std::mem::take(&mut state.live)
        };
        live.values().for_each(Cancel::cancel);
        self.0.queued.notify_all();
    }
}

impl Shared {
    fn serve(&self) {
        while let Some((work, cancel)) = self.next() {
            let done = self.toolbox.run(work, &cancel);
            let mut state = self.state();
            state.live.remove(&done.call());
            state.free += 1;
            drop(state);
            (self.deliver)(done);
        }
    }

    fn next(&self) -> Option<(Work, Cancel)> {
        let idle = |state: &mut State| state.queue.is_empty() && !state.closed;
        let (mut state, _) = self.queued.wait_timeout_while(self.state(), LINGER, idle).expect(NO_PANIC);
        state.free -= 1;
        state.queue.pop_front()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(NO_PANIC)
    }
}
