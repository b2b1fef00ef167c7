//! Runs a host's tool service, on a thread and a socket of its own.

mod clerk;
mod event_loop;
mod stagehand;
mod switchboard;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use event_loop::EventLoop;
use hermes_relay_core::access::Access;
use hermes_relay_core::autopilot::Fault;
use hermes_relay_core::connection::{Failure, Retry};
use hermes_relay_core::grants::{Answer, Question, QuestionId};
use hermes_relay_core::routes::Route;
use hermes_relay_core::service::FrontId;
use hermes_relay_core::service::control::{Ending, Request};
use hermes_relay_core::tools::Catalog;
use hermes_relay_core::work::Done;
use hermes_relay_store::{Changed, Seat};
use smol::channel::{self, Sender};
use switchboard::Line;

use crate::error::spawn;
use crate::{App, Error, Pairing, Result};

/// How a service is to run.
pub(crate) struct Terms {
    pub(crate) pairing: Pairing,
    pub(crate) daemon: bool,
    pub(crate) retry: Retry,
    pub(crate) directory: PathBuf,
    /// How many lenders its predecessor had.
    pub(crate) lenders: usize,
    pub(crate) grant: Grant,
}

/// Where a service's access comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Grant {
    Policy,
    /// The policy, or trust if the host has no record there.
    PolicyOrTrust,
    Nothing,
}

/// What a service tells the process that runs it.
pub(crate) enum Report {
    Connected {
        server_version: Option<String>,
        route: Box<Route>,
    },
    Advertised {
        tools: Vec<&'static str>,
        access: Access,
    },
    Retrying {
        cause: Failure,
        attempt: u32,
        delay: Duration,
    },
    Computer(Box<hermes_relay_core::computer::Status>),
    /// A question that no front is showing to anyone.
    Unattended(Arc<Question>),
    /// Something went wrong, and the service goes on.
    Trouble(Error),
    /// All is written and every child is gone. Nothing follows.
    Ended(Ending, Option<Failure>),
}

pub(crate) enum Input {
    Done(Done),
    Catalog(Catalog),
    Joined(FrontId, Line),
    Request(FrontId, Request),
    Left(FrontId),
    Changed(Changed),
    Answer(QuestionId, Answer),
    Trouble(Error),
    /// How many audit entries the disk has refused so far.
    Unwritten(usize),
    OverlayFailed(Fault),
    Leave,
    Stop,
}

/// A service that is running, or has run.
pub(crate) struct Running {
    inputs: Sender<Input>,
    thread: JoinHandle<()>,
}

impl App {
    /// Starts serving from `seat`. `report` is called on the service's thread, and must not block.
    pub(crate) fn serve(
        &self,
        seat: Seat,
        terms: Terms,
        report: impl Fn(Report) + Send + 'static,
    ) -> Result<Running> {
        // Workers are bounded by the calls in flight, and a front waits for each of its requests.
        let (inputs, received) = channel::unbounded();
        let event_loop = EventLoop::new(self, seat, terms, inputs.clone(), Box::new(report))?;
        Ok(Running { inputs, thread: spawn("service", move || event_loop.run(received))? })
    }
}

impl Running {
    /// Lets the calls in flight finish if another process is waiting on them, and then ends.
    pub(crate) fn leave(&self) {
        _ = self.inputs.try_send(Input::Leave);
    }

    /// Aborts the calls in flight and ends.
    pub(crate) fn stop(&self) {
        _ = self.inputs.try_send(Input::Stop);
    }

    pub(crate) fn wait(self) {
        _ = self.thread.join();
    }
}
