use std::sync::Arc;

use egui::{Stroke, Ui, pos2, vec2};
use hermes_relay_core::audit::Entry;
use hermes_relay_store::AuditRecord;
use serde_json::Value;

use super::activity::verdict;
use super::undo::Undo;
use crate::connection::host_name;
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{Palette, Tone};
use crate::model::Model;
use crate::panel::Page;
use crate::widgets::{Listing, Row, fact, group, heading, padded};
use crate::wording;

/// The fields of a computer tool's entry, each shown only if it was recorded.
const COMPUTER: [(&str, &str); 8] = [
    ("action", "Action"),
    ("target_app", "Application"),
    ("target_title", "Window"),
    ("backend", "Backend"),
    ("dispatch", "Dispatch"),
    ("phase", "Phase"),
    ("verification", "Verification"),
    ("control_session_id", "Control session"),
];

pub(super) struct Event {
    record: Arc<AuditRecord>,
    undo: Option<Undo>,
    sections: Vec<Section>,
}

struct Section {
    title: &'static str,
    text: String,
    listing: Listing,
    is_cut: bool,
    is_open: bool,
}

impl Event {
    pub(super) fn new(model: &Model, record: Arc<AuditRecord>) -> Self {
        let Entry { request, outcome, .. } = &record.entry;
        let parts = [
            ("Output", &outcome.stdout, outcome.stdout_truncated, true),
            ("Error output", &outcome.stderr, outcome.stderr_truncated, true),
            ("Request", &request.request_detail, request.request_truncated, false),
            ("Result", &outcome.result_detail, outcome.result_truncated, false),
        ];
        let sections = parts.into_iter().filter_map(|(title, text, is_cut, is_open)| {
            let text =
                text.as_ref().filter(|text| !matches!(text.as_str(), "" | "{}"))?.replace("\r\n", "\n");
            Some(Section { title, listing: Listing::code(&text), text, is_cut, is_open })
        });
        Self { undo: Undo::of(model, &record.entry), sections: sections.collect(), record }
    }

    fn facts(&self, ui: &mut Ui, model: &Model) {
        let entry = &self.record.entry;
        if let Some(preview) = entry.request.args_preview.as_deref().filter(|preview| !preview.is_empty()) {
            fact(ui, "Asked for", Face::Code.text(wording::subject(preview)));
        }
        let facts = [
            ("When", Some(wording::moment(entry.ts))),
            ("Host", entry.host_url.as_ref().map(|url| host_name(&model.situation, url).into())),
            ("Duration", entry.duration_ms.map(wording::duration)),
            ("Exit status", entry.outcome.exit_code.map(|code| code.to_string())),
            ("Undo", entry.outcome.undo.as_deref().map(wording::sentence)),
        ];
        let computer = COMPUTER
            .map(|(key, label)| (label, self.record.raw.get(key).and_then(Value::as_str).map(Into::into)));
        for (label, value) in facts.into_iter().chain(computer) {
            value.iter().for_each(|value| fact(ui, label, Face::Body.text(value)));
        }
        entry.request_id.iter().for_each(|id| fact(ui, "Request id", Face::Code.text(id)));
    }
}

impl Page for Event {
    fn title(&self, _: &Model) -> String {
        wording::title(&self.record.entry.tool)
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let entry = &self.record.entry;
        group(ui, |ui| padded(ui, |ui| stepper(ui, &stages(entry))));
        if let Some(undo) = &mut self.undo {
            undo.show(ui, model);
        }
        if let Some(id) = &entry.outcome.screenshot_evidence_id {
            let size = entry.outcome.screenshot_width.zip(entry.outcome.screenshot_height);
            let size = size.map(|(width, height)| format!("{width} × {height}")).unwrap_or_default();
            let row = Row::new("View screenshot").icon(Icon::SCREEN, Tone::Accent).value(&size, Tone::Muted);
            if group(ui, |ui| row.pointing(ui, Icon::AWAY)) {
                model.view_screenshot(format!("Screenshot · {}", wording::moment(entry.ts)), id.clone());
            }
        }
        group(ui, |ui| self.facts(ui, model));
        if !self.sections.is_empty() {
            heading(ui, "Details");
        }
        for section in &mut self.sections {
            group(ui, |ui| {
                let row = Row::new(section.title)
                    .value(if section.is_cut { "Truncated" } else { "" }, Tone::Caution);
                if row.disclosure(ui, &mut section.is_open) {
                    section.listing.show(ui);
                    let copy = format!("Copy {}", section.title.to_lowercase());
                    if Row::of(Face::Caption.text(&copy).tone(Tone::Accent)).pointing(ui, Icon::FILE) {
                        ui.ctx().copy_text(hermes_relay_core::text::prose(&section.text).into());
                    }
                }
            });
        }
    }
}

/// Only those that the entry shows to have happened.
fn stages(entry: &Entry) -> Vec<(String, String, Tone)> {
    let setting = wording::sentence(entry.request.setting.as_deref().unwrap_or_default());
    let asked =
        entry.request_id.as_ref().map(|_| ("Requested by the agent".into(), String::new(), Tone::Muted));
    let allowed = entry.request.approved.as_deref().map(|who| match who {
        "auto" => ("Allowed without asking".into(), String::new(), Tone::Muted),
        "edited" => ("Edited and approved by you".into(), setting.clone(), Tone::Accent),
        _ => ("Approved by you".into(), setting.clone(), Tone::Accent),
    });
    let (verdict, tone) = verdict(entry);
    let said =
        entry.error.as_ref().or(entry.outcome.summary.as_ref().filter(|_| entry.outcome.exit_code.is_none()));
    let ended = (verdict, wording::sentence(said.map_or("", String::as_str)), tone);
    asked.into_iter().chain(allowed).chain([ended]).collect()
}

fn stepper(ui: &mut Ui, stages: &[(String, String, Tone)]) {
    let (palette, mut above) = (Palette::of(ui), None::<egui::Pos2>);
    for (title, detail, tone) in stages {
        ui.add_space(if above.is_some() { 12.0 } else { 0.0 });
        let dot = ui.cursor().min + vec2(8.0, Face::Body.line_height() / 2.0);
        if let Some(above) = above.replace(dot) {
            ui.painter().line_segment(
                [above + vec2(0.0, 8.0), pos2(dot.x, dot.y - 8.0)],
                Stroke::new(1.5, palette.outline),
            );
        }
        ui.painter().circle_filled(dot, 4.5, palette.tone(*tone));
        egui::Frame::new().inner_margin(egui::Margin { left: 28, ..egui::Margin::ZERO }).show(ui, |ui| {
            ui.add(if *tone == Tone::Muted { Face::Body } else { Face::Strong }.text(title));
            if !detail.is_empty() {
                ui.add(Face::Caption.text(detail).muted().rows(12));
            }
        });
    }
}
