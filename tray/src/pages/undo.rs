//! Taking back a change to files: the button on its event, and the page that shows what would happen.

use std::collections::BTreeMap;
use std::path::PathBuf;

use egui::Ui;
use hermes_relay_core::audit::Entry;
use hermes_relay_tools::undo::{Action, Change, Left, Reversal, Reverted, Selection, Standing};

use super::fetched;
use crate::look::Tone;
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::model::Model;
use crate::panel::Page;
use crate::task::{Problem, Task};
use crate::widgets::{Banner, Button, Listing, Row, group, note};
use crate::wording;

/// How many files are listed. The rest are only counted.
const LISTED: usize = 50;

pub(super) struct Undo {
    entry: Entry,
    /// `None` while its review is open, so that it is read anew afterwards.
    change: Option<Task<Option<Change>>>,
}

enum Review {
    Proposed(Task<Proposal>),
    Done(Task<Reverted>),
}

struct Proposal {
    /// It is what gets applied, so nothing is reverted that was not shown.
    reversal: Option<Reversal>,
    diffs: Vec<Option<Listing>>,
}

impl Undo {
    pub(super) fn of(model: &Model, entry: &Entry) -> Option<Self> {
        let is_about_files = entry.request.approved.is_some() && !entry.request.paths.is_empty();
        is_about_files.then(|| Self { entry: entry.clone(), change: Some(find(model, entry)) })
    }

    pub(super) fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let task = self.change.get_or_insert_with(|| find(model, &self.entry));
        let change = match task.outcome() {
            Some(Ok(Some(change))) => change,
            Some(Err(problem)) => return super::failure(ui, "Undo is not available", problem),
            _ => return,
        };
        let title = format!("Changed {}", wording::count(change.entries(), "path"));
        let row = Row::new(&title).icon(Icon::FILE, Tone::Muted);
        let pressed = group(ui, |ui| match change.standing() {
            Standing::Applied => row.button(ui, Button::new("Undo…")),
            Standing::PartlyUndone => row.detail("Partly undone").button(ui, Button::new("Undo…")),
            Standing::Undone(_) => {
                row.value("Undone", Tone::Good).show(ui);
                false
            }
        });
        if pressed {
            model.go(Review::Proposed(propose(model, change.id().into())));
            self.change = None;
        }
    }
}

fn find(model: &Model, entry: &Entry) -> Task<Option<Change>> {
    let entry = entry.clone();
    model.task(move |app| Ok(app.change_of(&entry)?))
}

fn propose(model: &Model, id: String) -> Task<Proposal> {
    model.task(move |app| {
        let reversal = app.changes()?.reversal(&Selection::Id(id)).map_err(Problem::new)?;
        let items = reversal.iter().flat_map(Reversal::items).take(LISTED);
        Ok(Proposal {
            diffs: items.map(|item| item.diff().as_deref().map(Listing::diff)).collect(),
            reversal,
        })
    })
}

impl Page for Review {
    fn title(&self, _: &Model) -> String {
        "Undo".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        match self {
            Self::Proposed(task) => {
                let proposal = fetched(ui, task, "Comparing the files…", "This cannot be undone");
                if let Some(reversal) = proposal.and_then(|proposal| proposal.show(ui)) {
                    *self = Self::Done(model.task(move |app| Ok(app.undo(reversal)?)));
                }
            }
            Self::Done(task) => {
                let Some(reverted) = fetched(ui, task, "Undoing…", "The undo failed") else { return };
                let body =
                    reverted.id.as_ref().map(|id| format!("To take that back: hermes-relay undo {id}"));
                let title = format!("Reverted {}", wording::count(reverted.done.len(), "path"));
                Banner { tone: Tone::Good, title: &title, body: &body.unwrap_or_default() }.show(ui);
                left_alone(ui, &reverted.left);
            }
        }
    }
}

impl Proposal {
    /// Gives up the reversal when the user agrees to it.
    fn show(&mut self, ui: &mut Ui) -> Option<Reversal> {
        let reversal = self.reversal.as_ref()?;
        left_alone(ui, reversal.left());
        if !reversal.is_revertible() {
            Banner {
                tone: Tone::Caution,
                title: "This undo is final",
                body: "These files are too large to keep.",
            }
            .show(ui);
        }
        for (item, diff) in reversal.items().iter().zip(&mut self.diffs) {
            let (verb, path) = (
                if item.action() == Action::Remove { "Remove" } else { "Restore" },
                item.path().to_string_lossy(),
            );
            group(ui, |ui| {
                Row::of(Face::Strong.text(verb)).below(Face::Code.text(&path).muted()).show(ui);
                diff.iter_mut().for_each(|diff| diff.show(ui));
            });
        }
        match reversal.items().len() {
            0 => {
                Banner { tone: Tone::Muted, title: "There is nothing to revert", body: "" }.show(ui);
                return None;
            }
            count if count > LISTED => note(ui, &format!("And {} more.", count - LISTED)),
            _ => {}
        }
        let agreed = Button::new("Undo this change").primary().wide(ui);
        ui.add_space(crate::look::PADDING);
        self.reversal.take_if(|_| agreed)
    }
}

fn left_alone(ui: &mut Ui, left: &BTreeMap<PathBuf, Left>) {
    if !left.is_empty() {
        let lines: Vec<_> =
            left.iter().take(LISTED).map(|(path, why)| format!("{}: {why}", path.display())).collect();
        let title = format!("{} left alone", wording::count(left.len(), "path"));
        Banner { tone: Tone::Caution, title: &title, body: &lines.join("\n") }.show(ui);
    }
}
