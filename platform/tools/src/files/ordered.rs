//! Parallel work whose results are used in order, so that the outcome does not depend on timing.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

/// More threads than this only contend for the disk and the kernel's locks.
const MOST_THREADS: usize = 8;

/// How many items, for each thread, may be started ahead of the oldest unused one. It bounds the memory held.
const LEAD: usize = 4;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS));

/// Maps `items` on several threads, each with a mapper of its own, and gives the results to `consume` in the
/// items' order until it breaks.
pub(super) fn map<T, R: Send, B: Send, M: FnMut(T) -> R>(
    items: impl Iterator<Item = T> + Send,
    mapper: impl Fn() -> M + Sync,
    consume: impl FnMut(R) -> ControlFlow<B> + Send,
) -> Option<B> {
    let input = Mutex::new(items.enumerate().fuse());
    let output = Mutex::new(Output { ready: BTreeMap::new(), next: 0, consume, outcome: None, ended: false });
    let advanced = Condvar::new();
    let work = || {
        let _wake_others_on_panic = OnDrop(|| {
            lock(&output).ended |= thread::panicking();
            advanced.notify_all();
        });
        let mut map = mapper();
        loop {
            let Some((index, item)) = lock(&input).next() else { return };
            let too_early =
                |output: &mut Output<R, _, B>| !output.ended && index >= output.next + LEAD * *THREADS;
            if advanced.wait_while(lock(&output), too_early).map_or(true, |output| output.ended) {
                return;
            }
            let result = map(item);
            lock(&output).accept(index, result);
            advanced.notify_all();
        }
    };
    thread::scope(|scope| {
        for _ in 1..*THREADS {
            // If no thread can start, this one does all of the work.
            _ = thread::Builder::new().name("tool".into()).spawn_scoped(scope, work);
        }
        work();
    });
    lock(&output).outcome.take()
}

struct Output<R, C, B> {
    ready: BTreeMap<usize, R>,
    next: usize,
    consume: C,
    outcome: Option<B>,
    ended: bool,
}

impl<R, C: FnMut(R) -> ControlFlow<B>, B> Output<R, C, B> {
    fn accept(&mut self, index: usize, result: R) {
        self.ready.insert(index, result);
        while !self.ended
            && let Some(result) = self.ready.remove(&self.next)
        {
            self.next += 1;
            self.outcome = (self.consume)(result).break_value();
            self.ended = self.outcome.is_some();
        }
    }
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// A panic reaches the caller through the scope, so the other threads need only wind down.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
