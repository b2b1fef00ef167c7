//! Changes to files, from Linux's inotify.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::sys::interrupt::Interrupt;
use crate::watch::Interest;

pub(crate) type Mark = i32;

/// The marks that had events.
pub(crate) enum Fired {
    These(Vec<Mark>),
    /// The kernel's queue overflowed.
    Any,
}

impl Fired {
    pub(crate) fn includes(&self, mark: Mark) -> bool {
        match self {
            Self::These(marks) => marks.contains(&mark),
            Self::Any => true,
        }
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
        let gone = WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF | WatchFlags::MASK_ADD;
        // The path also changes when its directory is moved away, or when it is a link and is replaced.
        if let Some(directory) = path.parent() {
            marks.push(inotify::add_watch(&self.0, directory, gone)?);
        }
        marks.push(inotify::add_watch(&self.0, path, gone | WatchFlags::DONT_FOLLOW)?);
        marks.push(inotify::add_watch(&self.0, path, gone | events)?);
        Ok(())
    }

    pub(crate) fn unmark(&self, mark: Mark) {
        // The kernel has already dropped the mark of a deleted file.
        let _ = inotify::remove_watch(&self.0, mark);
    }

    pub(crate) fn wait(&self, interrupt: &Interrupt) -> io::Result<Option<Fired>> {
        if !interrupt.until_readable(&self.0)? {
            return Ok(None);
        }
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.0, &mut buffer);
        let mut marks = Vec::new();
        loop {
            match events.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    return Ok(Some(Fired::Any));
                }
                Ok(event) => marks.push(event.wd()),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            if events.is_buffer_empty() {
                return Ok(Some(Fired::These(marks)));
            }
        }
    }
}
