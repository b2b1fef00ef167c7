//! Changes to files, from Linux's inotify.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::sys::interrupt::Interrupt;
use crate::watch::Interest;

/// A wish for some events of one inode. The kernel has one watch for all the wishes on an inode.
#[derive(Debug)]
pub(crate) struct Mark {
    watch: i32,
    path: PathBuf,
    events: WatchFlags,
}

/// Events, each with its watch.
pub(crate) struct Fired(Vec<(i32, ReadFlags)>);

impl Fired {
    pub(crate) fn includes(&self, mark: &Mark) -> bool {
        let wanted = ReadFlags::from_bits_truncate(mark.events.bits()) | ReadFlags::IGNORED;
        self.0.iter().any(|&(watch, event)| {
            event.contains(ReadFlags::QUEUE_OVERFLOW) || watch == mark.watch && event.intersects(wanted)
        })
    }
}

#[derive(Debug)]
pub(crate) struct Queue(OwnedFd);

impl Queue {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?))
    }

    /// With no interest, `path` is a directory in which something is awaited.
    pub(crate) fn mark(
        &self,
        path: &Path,
        interest: Option<Interest>,
        marks: &mut Vec<Mark>,
    ) -> io::Result<()> {
        let arrivals = WatchFlags::CREATE | WatchFlags::MOVED_TO;
        // A file that is replaced while someone has it open reports only its link count, as ATTRIB.
        let events = match interest {
            None => arrivals,
            Some(Interest::Saved) => WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE,
            Some(Interest::Appended) => WatchFlags::ATTRIB | WatchFlags::MODIFY,
            Some(Interest::Entries) => {
                arrivals | WatchFlags::CLOSE_WRITE | WatchFlags::DELETE | WatchFlags::MOVED_FROM
            }
        };
        let mut add = |path: &Path, events| {
            let events = events | WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF;
            let watch = inotify::add_watch(&self.0, path, events | WatchFlags::MASK_ADD)?;
            marks.push(Mark { watch, path: path.into(), events });
            io::Result::Ok(())
        };
        // The path also changes when its directory is moved away, or when it is a link and is replaced.
        // A directory that this user may enter but not list can't be watched, and is done without.
        _ = path.parent().map(|directory| add(directory, WatchFlags::empty()));
        add(path, WatchFlags::DONT_FOLLOW)?;
        add(path, events)
    }

    /// Stops the events that only `old` wished for. It fails only for a file that is gone, and has none.
    pub(crate) fn unmark<'a>(&self, old: &Mark, kept: impl Iterator<Item = &'a Mark>) {
        let sharing: Vec<_> = kept.filter(|mark| mark.watch == old.watch).collect();
        let wanted: WatchFlags = sharing.iter().map(|mark| mark.events).collect();
        match sharing.first() {
            None => _ = inotify::remove_watch(&self.0, old.watch),
            Some(mark) if !wanted.contains(old.events) => {
                _ = inotify::add_watch(&self.0, &mark.path, wanted - WatchFlags::DONT_FOLLOW);
            }
            Some(_) => {}
        }
    }

    pub(crate) fn wait(&self, interrupt: &Interrupt) -> io::Result<Option<Fired>> {
        if !interrupt.until_readable(&self.0)? {
            return Ok(None);
        }
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.0, &mut buffer);
        let mut fired = Vec::new();
        loop {
            match events.next() {
                Ok(event) => fired.push((event.wd(), event.events())),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            if events.is_buffer_empty() {
                return Ok(Some(Fired(fired)));
            }
        }
    }
}
