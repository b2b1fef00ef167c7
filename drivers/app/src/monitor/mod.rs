//! Keeps a front end's picture of the installation current. It waits on sockets and file events, and polls nothing.
//!
//! What is under way comes from each tool service. What has ended comes from the audit log, which also holds
//! what was done while nobody watched, and what other commands changed.

mod feed;
mod situation;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use feed::{Feed, Heard};
use hermes_relay_core::autopilot::{Notification, Scene, Update};
use hermes_relay_core::service::control::Notice;
use hermes_relay_os::interrupt::Interrupt;
use hermes_relay_store::AuditRecord;
pub use situation::{DaemonView, HostView, ServiceView, Situation, Stored};

use crate::activity::is_clearing;
use crate::error::{spawn, trying};
use crate::{App, Pending, Result};

/// How many entries of the audit log are kept in view.
const ENTRIES: usize = 200;
/// With this many inputs waiting, their sources wait too.
const BEHIND: usize = 1024;
/// A daemon that is suspended says nothing, so its silence is looked into once a heartbeat is late.
const HEARTBEAT_LATE: Duration = Duration::from_secs(35);

/// What a [`Monitor`] reports.
pub enum Sighting {
    /// Things now stand like this.
    Situation(Arc<Situation>),
    /// Another process has asked the tray to show itself.
    ShowRequest,
    /// The agent on the host with this canonical URL wants the overlay to show this.
    Notification(String, Notification),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Shows questions to the user, and what has been done.
    Reviewer,
    /// Draws the scenes.
    Overlay,
}

/// Reviews every tool service's questions for as long as it lives.
pub struct Monitor {
    inputs: SyncSender<Input>,
    interrupts: Vec<Interrupt>,
}

enum Input {
    Files,
    Entries(Vec<AuditRecord>),
    Heard(u64, Heard),
    Blind(String),
    Stop,
}

impl App {
    /// Reads how things stand, and from then on calls `report`, on another thread, whenever that changes.
    pub fn monitor(&self, report: impl Fn(Sighting) + Send + 'static) -> Result<(Arc<Situation>, Monitor)> {
        self.monitor_as(Role::Reviewer, report)
    }

    /// The same for an overlay. It gets the scenes and no audit entries, and does not count as a reviewer.
    pub fn monitor_scenes(
        &self,
        report: impl Fn(Sighting) + Send + 'static,
    ) -> Result<(Arc<Situation>, Monitor)> {
        self.monitor_as(Role::Overlay, report)
    }

    fn monitor_as(
        &self,
        role: Role,
        report: impl Fn(Sighting) + Send + 'static,
    ) -> Result<(Arc<Situation>, Monitor)> {
        let (inputs, received) = mpsc::sync_channel(BEHIND);
        let mut monitor = Monitor { inputs: inputs.clone(), interrupts: Vec::new() };
        let blind = monitor.watch_files(self, role).err().map(|error| error.to_string());
        let entries = if role == Role::Reviewer { monitor.follow_audit(self) } else { Ok(Vec::new()) };
        let blind = blind.or(entries.as_ref().err().map(ToString::to_string));
        let situation = Situation {
            stored: self.read_stored(),
            services: Vec::new(),
            pending: Vec::new(),
            entries: Vec::new(),
            scenes: BTreeMap::new(),
            blind,
        };
        let mut keeper = Keeper {
            app: self.clone(),
            role,
            situation,
            feeds: BTreeMap::new(),
            started: 0,
            bridged: Vec::new(),
            stored_scenes: BTreeMap::new(),
            is_opted_in: false,
            inputs,
        };
        keeper.add_entries(entries.unwrap_or_default());
        let first = Arc::new(keeper.situation.clone());
        let shown = Arc::clone(&first);
        spawn("monitor", move || keeper.run(shown, &received, report))?;
        Ok((first, monitor))
    }
}

impl Monitor {
    fn watch_files(&mut self, app: &App, role: Role) -> Result<()> {
        let mut lookout =
            if role == Role::Overlay { app.store.scenes_lookout()? } else { app.store.lookout()? };
        let interrupt = Interrupt::new().map_err(trying("watch the files"))?;
        self.interrupts.push(interrupt.clone());
        self.pass_on("monitor-files", move || Ok(lookout.wait(&interrupt)?.then_some(Input::Files)))
    }

    fn follow_audit(&mut self, app: &App) -> Result<Vec<AuditRecord>> {
        let (newest, mut follower) = app.store.follow_audit(ENTRIES)?;
        self.interrupts.push(follower.interrupt());
        self.pass_on("monitor-audit", move || Ok(follower.wait()?.map(Input::Entries)))?;
        Ok(newest)
    }

    fn pass_on(
        &self,
        name: &str,
        mut next: impl FnMut() -> Result<Option<Input>> + Send + 'static,
    ) -> Result<()> {
        let inputs = self.inputs.clone();
        let run = move || {
            loop {
                match next() {
                    Ok(Some(input)) => _ = inputs.send(input),
                    Ok(None) => return,
                    Err(error) => return drop(inputs.send(Input::Blind(error.to_string()))),
                }
            }
        };
        spawn(name, run).map(drop)
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.interrupts.iter().for_each(Interrupt::raise);
        _ = self.inputs.send(Input::Stop);
    }
}

struct Keeper {
    app: App,
    role: Role,
    situation: Situation,
    feeds: BTreeMap<u64, Feed>,
    started: u64,
    bridged: Vec<Pending>,
    /// For a host that no service serves.
    stored_scenes: BTreeMap<String, Scene>,
    is_opted_in: bool,
    inputs: SyncSender<Input>,
}

impl Keeper {
    fn run(&mut self, mut shown: Arc<Situation>, inputs: &Receiver<Input>, report: impl Fn(Sighting)) {
        let mut first = Input::Files;
        loop {
            let mut reread = false;
            for input in [first].into_iter().chain(inputs.try_iter().take(BEHIND)) {
                match input {
                    Input::Stop => return,
                    Input::Files => reread = true,
                    Input::Entries(records) => self.add_entries(records),
                    Input::Heard(id, Heard::Notice(Notice::Scene(Update::Notify(notification)))) => {
                        let host = self.feeds.get(&id).map(|feed| feed.holder.host.clone());
                        host.into_iter()
                            .for_each(|host| report(Sighting::Notification(host, notification.clone())));
                    }
                    Input::Heard(id, heard) => reread |= self.hear(id, heard),
                    Input::Blind(why) => self.situation.blind = Some(why),
                }
            }
            if reread {
                self.read_files();
            }
            self.gather();
            if self.situation != *shown {
                shown = Arc::new(self.situation.clone());
                report(Sighting::Situation(Arc::clone(&shown)));
            }
            if reread && self.role == Role::Reviewer && self.app.store.take_show_request().unwrap_or(false) {
                report(Sighting::ShowRequest);
            }
            let daemon = self.situation.stored.daemon.status().filter(|_| self.role == Role::Reviewer);
            let patience = daemon.map_or(Duration::MAX, |_| HEARTBEAT_LATE);
            first = match inputs.recv_timeout(patience) {
                Ok(input) => input,
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => Input::Files,
            };
        }
    }

    /// Says whether the seats should be looked at again.
    fn hear(&mut self, id: u64, heard: Heard) -> bool {
        match (heard, self.feeds.get_mut(&id)) {
            (Heard::Joined(stream), Some(feed)) => feed.joined(stream),
            (Heard::Notice(notice), Some(feed)) => feed.hear(notice),
            (Heard::Gone { again }, _) => {
                let was_known = self.feeds.remove(&id).is_some();
                self.read_scenes();
                return was_known && again;
            }
            (_, None) => {}
        }
        false
    }

    fn read_files(&mut self) {
        self.situation.stored = self.app.read_stored();
        // Our own services' requests are in the bridge too, but linger there after they close.
        let requests = self.app.has_foreign_daemon().then(|| self.app.store.grant_requests().ok()).flatten();
        self.bridged = requests.into_iter().flatten().map(Pending::bridged).collect();
        for holder in self.app.store.published_seats() {
            if self.feeds.values().all(|feed| feed.holder != holder) {
                self.started += 1;
                match Feed::start(self.started, self.role, holder, self.inputs.clone()) {
                    Ok(feed) => _ = self.feeds.insert(self.started, feed),
                    Err(error) => self.situation.blind = Some(error.to_string()),
                }
            }
        }
        self.read_scenes();
    }

    /// A scene that a service tells of is not read, since it is saved at each change and can be megabytes.
    fn read_scenes(&mut self) {
        if self.role == Role::Overlay {
            let told = || self.feeds.values().filter(|feed| feed.scene.is_some());
            let scenes =
                self.app.stored_scenes_of(|host| told().all(|feed| feed.holder.host != host.id().as_str()));
            let scenes = scenes.unwrap_or_default();
            self.is_opted_in = self.app.autopilot().is_ok_and(|preferences| preferences.enabled);
            self.stored_scenes =
                scenes.into_iter().map(|(host, scene)| (host.id().as_str().into(), scene)).collect();
        }
    }

    fn add_entries(&mut self, records: Vec<AuditRecord>) {
        let entries = &mut self.situation.entries;
        let unseen = records.len().saturating_sub(ENTRIES);
        for record in records.into_iter().skip(unseen) {
            if is_clearing(&record.entry) {
                entries.clear();
            }
            entries.insert(0, Arc::new(record));
        }
        entries.truncate(ENTRIES);
    }

    fn gather(&mut self) {
        self.situation.services = self.feeds.values().filter_map(Feed::view).collect();
        let mut pending: Vec<_> = self.feeds.values().flat_map(|feed| &feed.pending).cloned().collect();
        for bridged in &self.bridged {
            if pending.iter().all(|known| known.question.id != bridged.question.id) {
                pending.push(bridged.clone());
            }
        }
        pending.sort_by(|a, b| a.request.created_at.cmp(&b.request.created_at));
        self.situation.pending = pending;
        self.situation.scenes.clone_from(&self.stored_scenes);
        for feed in self.feeds.values() {
            let live = feed.scene.as_ref().filter(|scene| self.is_opted_in || !scene.is_blank());
            self.situation.scenes.extend(live.map(|scene| (feed.holder.host.clone(), scene.clone())));
        }
    }
}
