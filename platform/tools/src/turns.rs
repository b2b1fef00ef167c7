use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex};

const NO_PANIC: &str = "nothing panics while the list is locked";

/// Makes calls that write the same file, or into the same tree, take turns.
#[derive(Default)]
pub(crate) struct Turns {
    busy: Mutex<Vec<PathBuf>>,
    freed: Condvar,
}

pub(crate) struct Turn<'a> {
    turns: &'a Turns,
    paths: Vec<PathBuf>,
}

impl Turns {
    /// Waits for all of `paths` at once, so that two calls cannot deadlock.
    pub(crate) fn take(&self, paths: Vec<PathBuf>) -> Turn<'_> {
        let overlaps =
            |busy: &Path| paths.iter().any(|path| path.starts_with(busy) || busy.starts_with(path));
        let busy = self.busy.lock().expect(NO_PANIC);
        let mut busy =
            self.freed.wait_while(busy, |busy| busy.iter().any(|path| overlaps(path))).expect(NO_PANIC);
        busy.extend(paths.iter().cloned());
        Turn { turns: self, paths }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if !self.paths.is_empty() {
            self.turns.busy.lock().expect(NO_PANIC).retain(|path| !self.paths.contains(path));
            self.turns.freed.notify_all();
        }
    }
}
