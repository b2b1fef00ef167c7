//! The service's disk work, on a thread of its own: the audit log and the grant bridge.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hermes_relay_core::audit::Entry;
use hermes_relay_core::grants::{Answer, Question, QuestionId};
use hermes_relay_store::{GrantId, GrantResponse};
use smol::channel::Sender;

use super::Input;
use crate::approvals::bridge_request;
use crate::error::spawn;
use crate::{App, Result};

/// With this many tasks waiting for the disk, the service waits too, so that no call goes unrecorded.
const BEHIND: usize = 4096;
/// A rest after each batch lets the next one gather, with nobody to wake for each entry.
const REST: Duration = Duration::from_millis(2);
/// How many entries there stays room for after a burst.
const KEPT_ROOM: usize = 64;
/// How often entries that the disk has refused are offered to it again.
const RETRY: Duration = Duration::from_secs(1);

pub(super) enum Task {
    Audit(Box<Entry>),
    Offer(Arc<Question>),
    Withdraw(QuestionId),
    HeedCancelFile,
    CollectAnswers,
}

pub(super) struct Clerk {
    tasks: SyncSender<Task>,
    thread: JoinHandle<()>,
}

impl Clerk {
    pub(super) fn start(app: App, inputs: Sender<Input>) -> Result<Self> {
        let (tasks, queued) = mpsc::sync_channel(BEHIND);
        let mut desk = Desk {
            app,
            inputs,
            offered: BTreeSet::new(),
            entries: Vec::new(),
            refused: None,
            failing: false,
        };
        Ok(Self { tasks, thread: spawn("clerk", move || desk.run(&queued))? })
    }

    pub(super) fn give(&self, task: Task) {
        self.tasks.send(task).expect("the clerk runs until it is finished");
    }

    /// Returns once all that it was given is written.
    pub(super) fn finish(self) {
        drop(self.tasks);
        self.thread.thread().unpark();
        _ = self.thread.join();
    }
}

struct Desk {
    app: App,
    inputs: Sender<Input>,
    offered: BTreeSet<QuestionId>,
    entries: Vec<Entry>,
    /// When the disk last refused `entries`, unless it has taken them since.
    refused: Option<Instant>,
    failing: bool,
}

impl Desk {
    fn run(&mut self, tasks: &Receiver<Task>) {
        // One that was left while nothing ran would otherwise end the first grant.
        _ = self.app.heed_cancel_file();
        loop {
            let first = match tasks.recv_timeout(self.refused.map_or(Duration::MAX, |_| RETRY)) {
                Err(RecvTimeoutError::Disconnected) => break,
                task => task.ok(),
            };
            let batch = first.into_iter().chain(tasks.try_iter().take(BEHIND));
            let handled = batch.map(|task| self.handle(task)).fold(Ok(()), Result::and);
            let written = self.write_entries();
            // A full disk fails every batch, and is worth saying once.
            match handled.and(written) {
                Err(error) if !self.failing => {
                    self.failing = true;
                    _ = self.inputs.send_blocking(Input::Trouble(error));
                }
                result => self.failing = result.is_err() || self.refused.is_some(),
            }
            thread::park_timeout(REST);
        }
        self.refused = None;
        _ = self.write_entries();
    }

    fn handle(&mut self, task: Task) -> Result<()> {
        let store = &self.app.store;
        match task {
            Task::Audit(entry) => self.entries.push(*entry),
            Task::Offer(question) => {
                self.offered.insert(question.id.clone());
                store.write_grant_request(&bridge_request(&question)?)?;
            }
            Task::Withdraw(id) if self.offered.remove(&id) => {
                store.remove_grant_request(&id.as_str().parse()?)?
            }
            Task::Withdraw(_) => {}
            Task::HeedCancelFile => self.app.heed_cancel_file()?,
            Task::CollectAnswers => {
                for id in &self.offered {
                    let answer = match store.take_grant_response(&id.as_str().parse::<GrantId>()?) {
                        Ok(None) => continue,
                        Ok(Some(GrantResponse::Approved)) => Answer::Approve,
                        Ok(Some(GrantResponse::Rejected(reason))) => Answer::Reject(Some(reason)),
                        Err(_) => Answer::Reject(Some("the local answer could not be read".into())),
                    };
                    _ = self.inputs.send_blocking(Input::Answer(id.clone(), answer));
                }
            }
        }
        Ok(())
    }

    fn write_entries(&mut self) -> Result<()> {
        if self.entries.is_empty() {
            return Ok(());
        }
        let was_refused = self.refused.is_some();
        let mut written = Ok(());
        if self.refused.is_none_or(|at| at.elapsed() >= RETRY) {
            written = self.app.store.drain_audit(&mut self.entries);
            self.entries.shrink_to(KEPT_ROOM);
            self.refused = written.is_err().then(Instant::now);
        }
        if was_refused || written.is_err() {
            _ = self.inputs.send_blocking(Input::Unwritten(self.entries.len()));
        }
        Ok(written?)
    }
}
