//! All of what a request would do.

use egui::Ui;
use hermes_relay_core::grants::Question;

use crate::look::Tone;
use crate::look::text::Face;
use crate::widgets::{Banner, Listing, Row, fact, group, heading};
use crate::wording;

/// A longer value gets a listing of its own, in bytes.
const FACT: usize = 200;
/// A question from the grant bridge can have any number of details.
const FACTS: usize = 40;

pub(super) struct Request {
    listings: Vec<(String, Listing)>,
    facts: Vec<(String, String)>,
    rules: Vec<String>,
}

impl Request {
    pub(super) fn of(question: &Question) -> Self {
        let is_long = |(label, value): &(String, String)| {
            matches!(label.as_str(), "Command" | "Script") || value.len() > FACT || value.contains('\n')
        };
        let (long, mut facts): (Vec<_>, Vec<_>) = question.details.iter().cloned().partition(is_long);
        let mut listings: Vec<_> =
            long.into_iter().map(|(label, value)| (label, Listing::code(&value))).collect();
        if facts.len() > FACTS {
            let rest = facts.drain(FACTS..).map(|(label, value)| format!("{label}: {value}\n"));
            listings.push(("More".into(), Listing::code(&rest.collect::<String>())));
        }
        listings.extend(question.diff.as_deref().map(|diff| ("Changes".into(), Listing::diff(diff))));
        Self { listings, facts, rules: question.offer.iter().map(ToString::to_string).collect() }
    }

    /// What is short comes first, so that nothing long can push it out of view.
    pub(super) fn show(&mut self, ui: &mut Ui, question: &Question) {
        if let Some(warning) = &question.warning {
            Banner { tone: Tone::Caution, title: "Take care", body: &wording::sentence(warning) }.show(ui);
        }
        if !self.facts.is_empty() {
            group(ui, |ui| {
                self.facts.iter().for_each(|(label, value)| fact(ui, label, Face::Code.text(value)))
            });
        }
        for (label, listing) in &mut self.listings {
            heading(ui, label);
            group(ui, |ui| listing.show(ui));
        }
        if let Some(reason) = &question.reason {
            heading(ui, "The agent says");
            group(ui, |ui| Row::of(Face::Body.text(reason)).show(ui));
        }
        if !self.rules.is_empty() {
            heading(ui, "Allowing for longer adds");
            group(ui, |ui| self.rules.iter().for_each(|rule| Row::of(Face::Code.text(rule)).show(ui)));
        }
    }
}
