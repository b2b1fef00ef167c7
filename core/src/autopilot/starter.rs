//! When to start an overlay, and how the last start went.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Time;

/// How long an overlay gets to say hello, and how long after a failure no other is started unasked.
const PATIENCE: Duration = Duration::from_secs(30);

/// How things stand with the overlay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Overlay {
    /// None is attached. One is started when there is something to show.
    #[default]
    Absent,
    /// One was started, and has yet to say hello.
    Starting,
    /// One has said hello.
    Connected,
    /// None could be started.
    Failed(Fault),
}

/// Why no overlay is showing. It holds nothing of the program's own output, since the agent is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The tray program is not installed.
    NotInstalled,
    /// This service may not start it.
    AutostartOff,
    /// The system would not run it.
    LaunchFailed,
    /// It ended with an error, as it does where there is no desktop.
    LaunchExited,
    /// It has not said hello in time. It is left running.
    StartupTimeout,
}

impl Overlay {
    /// A word for scripts and for the agent.
    pub fn code(self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::Starting => "starting",
            Self::Connected => "connected",
            Self::Failed(Fault::NotInstalled) => "not_installed",
            Self::Failed(Fault::AutostartOff) => "autostart_off",
            Self::Failed(Fault::LaunchFailed) => "launch_failed",
            Self::Failed(Fault::LaunchExited) => "launch_exited",
            Self::Failed(Fault::StartupTimeout) => "startup_timeout",
        }
    }
}

#[derive(Default)]
pub(super) enum Starter {
    #[default]
    Absent,
    Starting {
        until: Time,
    },
    Attached(usize),
    Failed {
        fault: Fault,
        rests_until: Time,
    },
}

impl Starter {
    pub(super) fn state(&self) -> Overlay {
        match *self {
            Self::Absent => Overlay::Absent,
            Self::Starting { .. } => Overlay::Starting,
            Self::Attached(_) => Overlay::Connected,
            Self::Failed { fault, .. } => Overlay::Failed(fault),
        }
    }

    pub(super) fn attached(&self) -> usize {
        if let Self::Attached(count) = *self { count } else { 0 }
    }

    pub(super) fn set_attached(&mut self, count: usize) {
        if count != self.attached() {
            *self = if count == 0 { Self::Absent } else { Self::Attached(count) };
        }
    }

    /// Something is to be shown. Returns whether to start an overlay for it.
    pub(super) fn want(&mut self, now: Time, is_asked_for: bool) -> bool {
        let starts = match *self {
            Self::Absent => true,
            Self::Failed { rests_until, .. } => is_asked_for || now.reached(rests_until),
            Self::Starting { .. } | Self::Attached(_) => false,
        };
        if starts {
            *self = Self::Starting { until: now + PATIENCE };
        }
        starts
    }

    pub(super) fn fail(&mut self, now: Time, fault: Fault) {
        if matches!(self, Self::Starting { .. } | Self::Failed { .. }) {
            *self = Self::Failed { fault, rests_until: now + PATIENCE };
        }
    }

    pub(super) fn expire(&mut self, now: Time) {
        if self.deadline().is_some_and(|until| now.reached(until)) {
            self.fail(now, Fault::StartupTimeout);
        }
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        if let Self::Starting { until } = *self { Some(until) } else { None }
    }
}
