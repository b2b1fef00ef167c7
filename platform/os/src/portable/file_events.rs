//! Changes to files, on systems that report them by directory and name: Windows and macOS.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

use crate::fs::{FileId, Status, real_path};
use crate::sys::interrupt::{Bell, Interrupt};
use crate::watch::Interest;

/// Neither system says when a writer has finished, so it is given this long after its first write.
const SETTLE: Duration = Duration::from_millis(20);
const NO_PANIC: &str = "nothing panics under a watcher's locks";

/// A wish for the events of one entry of a directory, or of all of them.
#[derive(Debug)]
pub(crate) struct Mark {
    directory: PathBuf,
    entry: Option<PathBuf>,
}

/// The paths that changed. `None` stands for events that were lost.
#[derive(Debug, Default)]
pub(crate) struct Fired(Vec<Option<PathBuf>>);

impl Fired {
    pub(crate) fn includes(&self, mark: &Mark) -> bool {
        let same = |a: &Path, b: &Path| a.as_os_str().eq_ignore_ascii_case(b);
        let concerns = |path: &Path| match &mark.entry {
            _ if same(path, &mark.directory) => true,
            Some(entry) => same(path, entry),
            None => path.parent().is_some_and(|parent| same(parent, &mark.directory)),
        };
        self.0.iter().any(|path| path.as_deref().is_none_or(concerns))
    }
}

#[derive(Debug)]
pub(crate) struct Queue {
    /// With the directories that it watches. One that is made anew under the same name is another.
    watcher: Mutex<(RecommendedWatcher, BTreeMap<PathBuf, FileId>)>,
    news: Arc<(Mutex<Fired>, Bell)>,
}

impl Queue {
    pub(crate) fn new() -> io::Result<Self> {
        let news = Arc::new((Mutex::<Fired>::default(), Bell::new()?));
        let heard = Arc::clone(&news);
        let hear = move |event: notify::Result<Event>| {
            let fired = &mut heard.0.lock().expect(NO_PANIC).0;
            match event {
                Ok(event) if !event.need_rescan() => fired.extend(event.paths.into_iter().map(Some)),
                _ => fired.push(None),
            }
            fired.dedup();
            heard.1.ring();
        };
        let watcher = notify::recommended_watcher(hear).map_err(into_io)?;
        Ok(Self { watcher: Mutex::new((watcher, BTreeMap::new())), news })
    }

    /// With no interest, `path` is a directory in which something is awaited.
    pub(crate) fn mark(
        &self,
        path: &Path,
        interest: Option<Interest>,
        marks: &mut Vec<Mark>,
    ) -> io::Result<()> {
        let real = real_path(path)?;
        let mut add = |directory: PathBuf, entry| {
            self.watch(&directory)?;
            marks.push(Mark { directory, entry });
            io::Result::Ok(())
        };
        if matches!(interest, None | Some(Interest::Entries)) {
            return add(real, None);
        }
        // If it is a link, both the link and what it leads to can be replaced.
        for (parent, name) in [path, &real].into_iter().filter_map(|path| path.parent().zip(path.file_name()))
        {
            let directory = real_path(parent)?;
            add(directory.clone(), Some(directory.join(name)))?;
        }
        Ok(())
    }

    pub(crate) fn unmark<'a>(&self, old: &Mark, mut kept: impl Iterator<Item = &'a Mark>) {
        let (watcher, watched) = &mut *self.watcher.lock().expect(NO_PANIC);
        if kept.all(|mark| mark.directory != old.directory) && watched.remove(&old.directory).is_some() {
            _ = watcher.unwatch(&old.directory);
        }
    }

    pub(crate) fn wait(&self, interrupt: &Interrupt) -> io::Result<Option<Fired>> {
        Ok(self.news.1.wait(interrupt)?.then(|| {
            thread::sleep(SETTLE);
            std::mem::take(&mut *self.news.0.lock().expect(NO_PANIC))
        }))
    }

    fn watch(&self, directory: &Path) -> io::Result<()> {
        let (watcher, watched) = &mut *self.watcher.lock().expect(NO_PANIC);
        let id = Status::at(directory)?.id;
        if watched.get(directory) != Some(&id) {
            if watched.remove(directory).is_some() {
                _ = watcher.unwatch(directory);
            }
            watcher.watch(directory, RecursiveMode::NonRecursive).map_err(into_io)?;
            watched.insert(directory.into(), id);
        }
        Ok(())
    }
}

fn into_io(error: notify::Error) -> io::Error {
    match error.kind {
        notify::ErrorKind::Io(error) => error,
        notify::ErrorKind::PathNotFound => io::ErrorKind::NotFound.into(),
        _ => io::Error::other(error),
    }
}
