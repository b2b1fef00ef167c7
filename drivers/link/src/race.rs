use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::task::Poll;
use std::time::{Duration, Instant};

/// How long an attempt runs alone before the next joins it, as RFC 8305 recommends.
const HEAD_START: Duration = Duration::from_millis(250);

/// Tries every address of a host, in order, until one connects. `A` is the driver's attempt at one.
///
/// A slow attempt goes on beside the later ones, so an address that swallows packets costs a quarter of a
/// second and not the whole timeout.
pub struct Race<A> {
    untried: std::vec::IntoIter<SocketAddr>,
    attempts: Vec<A>,
    /// `None` if the next attempt may start at once.
    next_start: Option<Instant>,
    failure: Option<io::Error>,
}

impl<A> Race<A> {
    /// A race that starts at the first [`poll`](Self::poll).
    pub fn new(addresses: Vec<SocketAddr>) -> Self {
        Self { untried: addresses.into_iter(), attempts: Vec::new(), next_start: None, failure: None }
    }

    /// Starts the attempts that are due, and checks those under way. Gives the winner with what `check` made
    /// of it, or the last error once all have failed.
    pub fn poll<T>(
        &mut self,
        now: Instant,
        mut start: impl FnMut(SocketAddr) -> io::Result<A>,
        mut check: impl FnMut(&mut A) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<(A, T)>> {
        let mut index = 0;
        loop {
            if let Some(attempt) = self.attempts.get_mut(index) {
                match check(attempt) {
                    Poll::Pending => index += 1,
                    Poll::Ready(Ok(won)) => return Poll::Ready(Ok((self.attempts.remove(index), won))),
                    Poll::Ready(Err(error)) => {
                        self.attempts.remove(index);
                        (self.failure, self.next_start) = (Some(error), None);
                    }
                }
            } else if self.next_start.is_none_or(|due| due <= now)
                && let Some(address) = self.untried.next()
            {
                match start(address) {
                    Ok(attempt) => {
                        self.attempts.push(attempt);
                        self.next_start = Some(now + HEAD_START);
                    }
                    Err(error) => self.failure = Some(error),
                }
            } else if self.attempts.is_empty() {
                let none = || io::Error::new(ErrorKind::NotFound, "the name has no address");
                return Poll::Ready(Err(self.failure.take().unwrap_or_else(none)));
            } else {
                return Poll::Pending;
            }
        }
    }

    /// When to call [`poll`](Self::poll), if no attempt has news before then.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.next_start.filter(|_| self.untried.len() > 0)
    }
}
