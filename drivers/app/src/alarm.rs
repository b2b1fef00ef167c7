//! The timer of a state machine that runs over a [`Conduit`](crate::Conduit).

use std::task::Context;
use std::time::Instant;

use smol::Timer;
use smol::future::FutureExt;

pub(crate) struct Alarm {
    timer: Timer,
    armed: Option<Instant>,
}

impl Alarm {
    pub(crate) fn new() -> Self {
        Self { timer: Timer::never(), armed: None }
    }

    /// A deadline that moves later leaves the timer alone: an early timeout is harmless, and cheaper.
    pub(crate) fn rings(&mut self, due: Option<Instant>, context: &mut Context<'_>) -> bool {
        if let Some(due) = due.filter(|due| self.armed.is_none_or(|armed| *due < armed)) {
            self.timer.set_at(due);
            self.armed = Some(due);
        }
        self.armed.take_if(|_| self.timer.poll(context).is_ready()).is_some()
    }
}
