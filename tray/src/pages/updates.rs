use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use egui::Ui;
use hermes_relay_app::update::Release;
use hermes_relay_core::VERSION;

use super::{failure, fetched};
use crate::look::Tone;
use crate::model::Model;
use crate::panel::Page;
use crate::task::Task;
use crate::widgets::{Banner, Button, note};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

pub(super) struct Updates {
    latest: Task<Release>,
    /// Its outcome is whether the Windows installer has taken over.
    installing: Option<Task<bool>>,
    percent: Arc<AtomicU64>,
}

impl Updates {
    pub(super) fn new(model: &Model) -> Self {
        Self {
            latest: model.task(|app| Ok(app.updater(None)?.latest()?)),
            installing: None,
            percent: Arc::default(),
        }
    }
}

impl Page for Updates {
    fn title(&self, _: &Model) -> String {
        "Updates".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let Some(release) =
            fetched(ui, &mut self.latest, "Looking for a release…", "Cannot check for updates")
        else {
            return;
        };
        let (version, running) = (&release.version, format!("This is {VERSION}."));
        if release.standing().is_le() {
            return Banner { tone: Tone::Good, title: "Up to date", body: &running }.show(ui);
        }
        match self.installing.as_mut().map(Task::outcome) {
            None => Banner { tone: Tone::Accent, title: &format!("{version} is available"), body: &running }
                .show(ui),
            Some(Some(Err(problem))) => failure(ui, "The update was not made", problem),
            Some(None) => {
                ui.ctx().request_repaint_after(PROGRESS_INTERVAL);
                let body = format!("{}%", self.percent.load(Ordering::Relaxed));
                return Banner { tone: Tone::Accent, title: &format!("Downloading {version}"), body: &body }
                    .show(ui);
            }
            Some(Some(Ok(by_installer))) => {
                let body = match by_installer {
                    true => "This window reopens in a moment. Restart the daemon when the agent is idle.",
                    false => "Quit and reopen the tray, and restart the daemon when the agent is idle.",
                };
                return Banner {
                    tone: Tone::Good,
                    title: &format!("{version} is verified and in place"),
                    body,
                }
                .show(ui);
            }
        }
        if Button::new("Install update").primary().wide(ui) {
            let (release, percent) = (release.clone(), Arc::clone(&self.percent));
            self.installing = Some(model.task(move |app| {
                let updater = app.updater(None)?;
                let plan = updater.plan(release, false)?;
                let mut show = |done: u64, total: u64| {
                    percent.store(done * 100 / total.max(done).max(1), Ordering::Relaxed)
                };
                updater.install(updater.download(&plan, &mut show)?)?;
                Ok(plan.is_bundle())
            }));
        }
        note(ui, "Its signature is checked first. The daemon is not interrupted.");
    }
}
