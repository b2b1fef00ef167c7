use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsFd;
use std::sync::Once;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

/// A pipe that is never read, so that one byte keeps it readable for every waiter.
#[derive(Debug)]
pub(crate) struct Interrupt {
    reader: PipeReader,
    writer: PipeWriter,
    raised: Once,
}

impl Interrupt {
    pub(crate) fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        Ok(Self { reader, writer, raised: Once::new() })
    }

    pub(crate) fn raise(&self) {
        self.raised.call_once(|| (&self.writer).write_all(&[1]).expect("an empty, open pipe takes a byte"));
    }

    /// Ready once the flag is raised.
    pub(super) fn poll_fd(&self) -> PollFd<'_> {
        PollFd::new(&self.reader, PollFlags::IN)
    }

    /// Waits until `source` can be read. False if the flag is raised, even when it also can.
    pub(crate) fn until_readable(&self, source: impl AsFd) -> io::Result<bool> {
        let mut sources = [self.poll_fd(), PollFd::new(&source, PollFlags::IN)];
        retry_on_intr(|| poll(&mut sources, None))?;
        Ok(sources[0].revents().is_empty())
    }
}

/// Wakes one waiter, once for any number of rings.
#[cfg(target_os = "macos")]
#[derive(Debug)]
pub(crate) struct Bell(PipeReader, PipeWriter);

#[cfg(target_os = "macos")]
impl Bell {
    pub(crate) fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        Ok(Self(reader, writer))
    }

    /// A pipe that is too full for another byte has been rung already.
    pub(crate) fn ring(&self) {
        _ = (&self.1).write(&[1]);
    }

    /// False if `interrupt` is raised, even when the bell has rung too.
    pub(crate) fn wait(&self, interrupt: &Interrupt) -> io::Result<bool> {
        Ok(interrupt.until_readable(&self.0)?
            && retry_on_intr(|| rustix::io::read(&self.0, &mut [0; 4096]))? > 0)
    }
}
