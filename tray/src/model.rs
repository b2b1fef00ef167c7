//! What every page can read and do. Nothing here blocks.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use hermes_relay_app::{App, Situation};
use hermes_relay_core::access::Capability;
use hermes_relay_core::host::RelayUrl;

use crate::dialog::Dialog;
use crate::panel::{Move, Page};
use crate::task::{Outcome, Problem, Task, Wake};
use crate::viewer::Viewer;

type Change = Box<dyn FnOnce(&App) -> Outcome<()> + Send>;

pub(crate) struct Model {
    pub(crate) situation: Arc<Situation>,
    /// The last thing that failed, until it is dismissed.
    pub(crate) problem: Option<Problem>,
    pub(crate) dialog: Option<Dialog>,
    pub(crate) next: Option<Move>,
    pub(crate) viewer: Option<Viewer>,
    /// Whether the user has asked to see the approval card.
    pub(crate) review: bool,
    app: App,
    wake: Wake,
    changes: Sender<Change>,
    failures: Receiver<Problem>,
    daemon: Option<Task<()>>,
    daemon_verb: &'static str,
    emergency: Option<Task<()>>,
    cancelling: Option<Task<()>>,
}

impl Model {
    pub(crate) fn new(app: App, situation: Arc<Situation>, wake: Wake) -> Self {
        let ((changes, queued), (failed, failures)) = (mpsc::channel::<Change>(), mpsc::channel());
        let (worker, woken) = (app.clone(), Arc::clone(&wake));
        thread::spawn(move || {
            for change in queued {
                _ = logged(&worker, change).map_err(|problem| failed.send(problem));
                woken();
            }
        });
        Self {
            situation,
            problem: None,
            dialog: None,
            next: None,
            viewer: None,
            review: false,
            app,
            wake,
            changes,
            failures,
            daemon: None,
            daemon_verb: "",
            emergency: None,
            cancelling: None,
        }
    }

    /// Takes in what has ended. Says whether something failed.
    pub(crate) fn settle(&mut self) -> bool {
        let ended = [&mut self.daemon, &mut self.emergency, &mut self.cancelling]
            .map(Task::finish)
            .into_iter()
            .flatten();
        let failure = self.failures.try_iter().chain(ended.filter_map(Result::err)).last();
        failure.map(|problem| self.problem = Some(problem)).is_some()
    }

    pub(crate) fn go(&mut self, page: impl Page + 'static) {
        self.next = Some(Move::Into(Box::new(page)));
    }

    /// Starts work whose outcome the caller shows.
    pub(crate) fn task<T: Send + 'static>(
        &self,
        work: impl FnOnce(&App) -> Outcome<T> + Send + 'static,
    ) -> Task<T> {
        let app = self.app.clone();
        Task::start(Arc::clone(&self.wake), move || logged(&app, work))
    }

    /// Changes something on disk. Changes take turns, so of two quick ones the second is what stands.
    pub(crate) fn change<T>(
        &mut self,
        change: impl FnOnce(&App) -> hermes_relay_app::Result<T> + Send + 'static,
    ) {
        self.problem = None;
        _ = self.changes.send(Box::new(|app| Ok(change(app).map(drop)?)));
    }

    /// What is being done to the daemon.
    pub(crate) fn busy(&self) -> Option<&'static str> {
        self.daemon.as_ref().map(|_| self.daemon_verb)
    }

    /// Starts or stops the daemon, unless that is under way.
    pub(crate) fn steer_daemon(
        &mut self,
        verb: &'static str,
        work: impl FnOnce(&App) -> Outcome<()> + Send + 'static,
    ) {
        if self.daemon.is_none() {
            (self.problem, self.daemon_verb, self.daemon) = (None, verb, Some(self.task(work)));
        }
    }

    /// Selects the host, and has the daemon serve it.
    pub(crate) fn connect(&mut self, url: &RelayUrl) {
        let url = url.clone();
        self.steer_daemon("Connecting…", move |app| Ok(app.launch_daemon(&app.select(&url)?).map(drop)?));
    }

    pub(crate) fn when_allowed(&self, url: &RelayUrl, capability: Capability) -> String {
        self.app.when_allowed(url, capability)
    }

    /// Starts the daemon, or starts it again, for the host that it serves or else the selected one.
    pub(crate) fn restart(&mut self) {
        self.steer_daemon("Connecting…", |app| {
            Ok(app.launch_daemon(&app.choose_host(app.served_host())?).map(drop)?)
        });
    }

    pub(crate) fn disconnect(&mut self) {
        self.steer_daemon("Disconnecting…", |app| Ok(app.stop_daemon().map(drop)?));
    }

    /// Like the emergency stop, it does not take its turn.
    pub(crate) fn cancel_computer_use(&mut self) {
        self.cancelling = Some(self.task(|app| Ok(app.cancel_computer_use()?)));
    }

    /// It waits for nothing else that is under way.
    pub(crate) fn emergency_stop(&mut self) {
        self.emergency = Some(self.task(|app| Ok(app.emergency_stop().map(drop)?)));
    }
}

impl Drop for Model {
    /// Quitting just after an emergency stop must not cut that short.
    fn drop(&mut self) {
        if let Some(stop) = self.emergency.take() {
            stop.wait();
        }
    }
}

fn logged<T>(app: &App, work: impl FnOnce(&App) -> Outcome<T>) -> Outcome<T> {
    work(app).inspect_err(|problem| _ = app.store().append_tray_log("failure", &problem.message))
}
