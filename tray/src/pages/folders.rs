use std::path::{Path, PathBuf};
use std::sync::Arc;

use egui::Ui;
use hermes_relay_app::{FolderKind, HostView};
use hermes_relay_core::host::RelayUrl;

use super::{failure, paired};
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{PADDING, Tone};
use crate::model::Model;
use crate::panel::Page;
use crate::task::{Outcome, Problem, Task};
use crate::widgets::{Banner, Button, Field, Row, empty, group, heading, note, padded, segments};

const KINDS: [(FolderKind, &str); 2] = [(FolderKind::Work, "Work"), (FolderKind::Cache, "Cache")];

pub(super) struct Folders {
    url: RelayUrl,
    has_sandbox: bool,
    kind: FolderKind,
    typed: String,
    adding: Option<Task<Option<PathBuf>>>,
    /// With a place in the folder whose content is run later.
    added: Option<Outcome<Option<PathBuf>>>,
}

impl Page for Folders {
    fn title(&self, _: &Model) -> String {
        "Folders".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let situation = Arc::clone(&model.situation);
        let Some(host) = paired(ui, &situation, &self.url) else { return };
        let (folders, caches) = (&host.rulebook.folders, &host.rulebook.caches);
        group(ui, |ui| {
            if folders.is_empty() {
                let advice = "It can work wherever its access allows. With the first folder, its file tools stay inside.";
                empty(ui, Icon::FOLDER, "This host is not confined", advice);
            }
            folders.iter().for_each(|folder| self.row(ui, model, folder, "", folders.len() == 1));
            caches
                .iter()
                .for_each(|cache| self.row(ui, model, cache, "Cache: only commands write here", false));
        });
        match (folders.is_empty(), self.has_sandbox) {
            (true, _) => {}
            (false, true) => {
                note(ui, "File tools work only in these folders, and commands run in a sandbox.")
            }
            (false, false) => note(
                ui,
                "File tools work only in these folders. This computer has no sandbox, so each command asks first.",
            ),
        }
        self.outcome(ui);
        heading(ui, "New folder");
        if group(ui, |ui| padded(ui, |ui| self.form(ui))) && self.adding.is_none() {
            let (url, typed, kind) = (self.url.clone(), self.typed.trim().to_owned(), self.kind);
            self.adding = Some(model.task(move |app| {
                let folder = app.real_path(whole_path(&typed)?)?;
                app.add_folder(&url, &folder, kind)?;
                Ok(app.guard().run_later_in(&folder))
            }));
        }
    }
}

impl Folders {
    pub(super) fn new(host: &HostView) -> Self {
        let (url, has_sandbox) = (host.session.url.clone(), hermes_relay_os::sandbox::is_available());
        Self { url, has_sandbox, kind: FolderKind::Work, typed: String::new(), adding: None, added: None }
    }

    fn row(&self, ui: &mut Ui, model: &mut Model, folder: &Path, detail: &str, is_last: bool) {
        let name = folder.to_string_lossy();
        let row = Row::of(Face::Code.text(&name)).icon(Icon::FOLDER, Tone::Muted).detail(detail);
        if row.button(ui, Button::new("Remove").about(&name)) {
            let (url, folder) = (self.url.clone(), folder.to_owned());
            let remove = move |model: &mut Model| model.change(move |app| app.remove_folder(&url, &folder));
            match is_last {
                true => model.confirm(
                    "Remove the last folder?",
                    "The host could then work anywhere on this computer.",
                    "Remove",
                    remove,
                ),
                false => remove(model),
            }
        }
    }

    fn outcome(&mut self, ui: &mut Ui) {
        if let Some(added) = Task::finish(&mut self.adding) {
            if added.is_ok() {
                self.typed.clear();
            }
            self.added = Some(added);
        }
        match &self.added {
            Some(Err(problem)) => failure(ui, "The folder was not added", problem),
            Some(Ok(Some(inner))) => {
                let body = format!(
                    "What a command writes to {} is run later, outside the sandbox.",
                    inner.display()
                );
                Banner { tone: Tone::Caution, title: "Consider a narrower folder", body: &body }.show(ui);
            }
            _ => {}
        }
    }

    fn form(&mut self, ui: &mut Ui) -> bool {
        self.kind = segments(ui, "Kind", &KINDS, self.kind).unwrap_or(self.kind);
        ui.add_space(PADDING);
        let hint = if self.kind == FolderKind::Cache { "~/.cargo/registry" } else { "~/projects/site" };
        let entered = Field::new("Path", hint).show(ui, &mut self.typed);
        ui.add_space(PADDING);
        let is_filled = !self.typed.trim().is_empty();
        Button::new("Add folder").primary().enabled(is_filled).wide(ui) || (entered && is_filled)
    }
}

/// The tray's working directory means nothing to the user.
pub(super) fn whole_path(typed: &str) -> Outcome<&Path> {
    let path = Some(Path::new(typed)).filter(|path| path.is_absolute() || path.starts_with("~"));
    path.ok_or_else(|| Problem::new("give the whole path, or one that starts with ~"))
}
