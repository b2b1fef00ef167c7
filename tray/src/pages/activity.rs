use std::sync::Arc;

use egui::Ui;
use hermes_relay_core::audit::Entry;
use hermes_relay_store::AuditRecord;

use super::event::Event;
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{GAP, PADDING, Tone};
use crate::model::Model;
use crate::panel::Page;
use crate::widgets::{Button, Row, chips, empty, group, heading};
use crate::wording;

/// How many entries are added to the list at a time.
const STEP: usize = 40;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Filter {
    #[default]
    All,
    Issues,
    Category(&'static str),
}

const FILTERS: [(Filter, &str); 8] = [
    (Filter::All, "All"),
    (Filter::Issues, "Issues"),
    (Filter::Category("command"), "Commands"),
    (Filter::Category("files"), "Files"),
    (Filter::Category("screen"), "Screen"),
    (Filter::Category("input"), "Input"),
    (Filter::Category("devices"), "Devices"),
    (Filter::Category("system"), "System"),
];

#[derive(Default)]
pub(crate) struct Activity {
    filter: Filter,
    /// How many more than [`STEP`] are listed.
    more: usize,
}

impl Page for Activity {
    fn title(&self, _: &Model) -> String {
        "Activity".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let situation = Arc::clone(&model.situation);
        if let Some(filter) = chips(ui, "Show", &FILTERS, self.filter) {
            *self = Self { filter, more: 0 };
        }
        ui.add_space(GAP);
        if situation.services.iter().any(|service| !service.activity.running.is_empty()) {
            heading(ui, "Now");
            group(ui, |ui| running(ui, model, usize::MAX));
        }
        let matching: Vec<_> =
            situation.entries.iter().filter(|record| self.filter.admits(&record.entry)).collect();
        if matching.is_empty() {
            ui.add_space(64.0);
            return match self.filter {
                Filter::All => empty(
                    ui,
                    Icon::PULSE,
                    "Nothing has happened yet",
                    "All that an agent does on this computer shows here.",
                ),
                Filter::Issues => {
                    empty(ui, Icon::CHECK, "No issues", "Nothing recent has failed or been aborted.")
                }
                Filter::Category(_) => {
                    empty(ui, Icon::PULSE, "Nothing of this kind", "Choose All to see the rest.")
                }
            };
        }
        let listed: Vec<_> =
            matching.iter().take(STEP + self.more).map(|it| (wording::day(it.entry.ts), *it)).collect();
        for day in listed.chunk_by(|a, b| a.0 == b.0) {
            heading(ui, &day[0].0);
            group(ui, |ui| day.iter().for_each(|(_, record)| row(ui, model, record)));
        }
        if matching.len() > listed.len() {
            self.more += if Button::new("Show older").wide(ui) { STEP } else { 0 };
            ui.add_space(GAP);
        }
        if Button::new("Clear activity…").dangerous().wide(ui) {
            let body = "This removes the whole history, older entries too, and every kept screenshot.";
            model.confirm("Clear activity?", body, "Clear", |model| model.change(|app| app.clear_activity()));
        }
        ui.add_space(PADDING);
    }
}

impl Filter {
    fn admits(self, entry: &Entry) -> bool {
        match self {
            Self::All => true,
            Self::Issues => !entry.ok,
            Self::Category(category) => entry.category == category,
        }
    }
}

/// The three newest calls and events, as the rows of a group.
pub(super) fn newest(ui: &mut Ui, model: &mut Model) {
    let (situation, shown) = (Arc::clone(&model.situation), running(ui, model, 3));
    situation.entries.iter().take(3 - shown).for_each(|record| row(ui, model, record));
    if shown == 0 && situation.entries.is_empty() {
        Row::of(Face::Body.text("Nothing has happened yet").muted()).icon(Icon::PULSE, Tone::Muted).show(ui);
    }
}

/// Returns how many it showed.
fn running(ui: &mut Ui, model: &Model, limit: usize) -> usize {
    let calls = model.situation.services.iter().flat_map(|service| &service.activity.running).take(limit);
    for call in calls.clone() {
        let (title, subject) = (wording::title(&call.tool), Face::Code.text(wording::subject(&call.preview)));
        Row::new(&title)
            .icon(Icon::PULSE, Tone::Accent)
            .value("Running", Tone::Accent)
            .below(subject.muted().rows(1))
            .show(ui);
    }
    calls.count()
}

fn row(ui: &mut Ui, model: &mut Model, record: &Arc<AuditRecord>) {
    let entry = &record.entry;
    let (title, clock, (verdict, tone)) =
        (wording::title(&entry.tool), wording::clock(entry.ts), verdict(entry));
    let (value, tone) =
        if tone == Tone::Good { (clock, Tone::Muted) } else { (format!("{verdict} · {clock}"), tone) };
    let said = wording::sentence(entry.detail());
    let detail = match entry.request.args_preview.as_deref().filter(|preview| !preview.is_empty()) {
        Some(preview) => Face::Code.text(wording::subject(preview)),
        None => Face::Caption.text(&said),
    };
    if Row::new(&title).icon(icon(entry), tone).value(&value, tone).below(detail.muted().rows(1)).link(ui) {
        model.go(Event::new(model, Arc::clone(record)));
    }
}

/// A command that exits with an error did run, so it is no issue, and has a colour of its own.
pub(super) fn verdict(entry: &Entry) -> (String, Tone) {
    match wording::failing_exit(entry) {
        Some(code) => (format!("Exit {code}"), Tone::Caution),
        None if entry.ok => ("Completed".into(), Tone::Good),
        None if entry.aborted => ("Aborted".into(), Tone::Bad),
        None => ("Failed".into(), Tone::Bad),
    }
}

fn icon(entry: &Entry) -> Icon {
    match entry.category.as_str() {
        "command" => Icon::TERMINAL,
        "files" => Icon::FILE,
        "screen" => Icon::SCREEN,
        "input" => Icon::POINTER,
        "devices" => Icon::PLUG,
        "system" => Icon::SLIDERS,
        _ => Icon::PULSE,
    }
}
