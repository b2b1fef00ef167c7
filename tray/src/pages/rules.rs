use std::sync::Arc;

use egui::Ui;
use hermes_relay_app::{HostView, RuleSubject};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::policy::{Rule, Sight, Verdict};

use super::{failure, paired};
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{GAP, PADDING, Tone};
use crate::model::Model;
use crate::panel::Page;
use crate::task::{Outcome, Task};
use crate::widgets::{Banner, Button, Field, Row, empty, group, heading, padded, segments};
use crate::wording;

const VERDICTS: [(Verdict, &str); 3] =
    [(Verdict::Allow, "Allow"), (Verdict::Ask, "Ask"), (Verdict::Deny, "Deny")];
const SUBJECTS: [(RuleSubject, &str); 4] = [
    (RuleSubject::Command, "Command"),
    (RuleSubject::Read, "Read"),
    (RuleSubject::Write, "Write"),
    (RuleSubject::See, "See"),
];
const SIGHTS: [(Sight, &str); 3] =
    [(Sight::Processes, "Processes"), (Sight::Clipboard, "Clipboard"), (Sight::Screen, "Screen")];

pub(super) struct Rules {
    url: RelayUrl,
    verdict: Verdict,
    subject: RuleSubject,
    sight: Sight,
    typed: String,
    adding: Option<Task<Option<String>>>,
    /// With why the rule does less, or more, than it seems to.
    added: Option<Outcome<Option<String>>>,
}

impl Page for Rules {
    fn title(&self, _: &Model) -> String {
        "Rules".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let situation = Arc::clone(&model.situation);
        let Some(host) = paired(ui, &situation, &self.url) else { return };
        let services = situation.services.iter().filter(|service| service.host == self.url.id().as_str());
        let leased = services
            .flat_map(|service| &service.status.leases)
            .map(|lease| (&lease.rule, Some(lease.until_ms)));
        let rules: Vec<_> = host.rulebook.rules.iter().map(|rule| (rule, None)).chain(leased).collect();
        group(ui, |ui| {
            if rules.is_empty() {
                let advice =
                    "A rule is an exception to the host's access. Always allow on an approval adds one too.";
                empty(ui, Icon::LIST, "No rules", advice);
            }
            rules.iter().for_each(|&(rule, until)| self.row(ui, model, rule, until));
        });
        if let Some(added) = Task::finish(&mut self.adding) {
            if added.is_ok() {
                self.typed.clear();
            }
            self.added = Some(added);
        }
        match &self.added {
            Some(Err(problem)) => failure(ui, "The rule was not added", problem),
            Some(Ok(Some(caution))) => {
                Banner { tone: Tone::Caution, title: "Added, but note", body: caution }.show(ui)
            }
            _ => {}
        }
        heading(ui, "New rule");
        if group(ui, |ui| padded(ui, |ui| self.form(ui))) && self.adding.is_none() {
            self.adding = Some(self.add(model));
        }
    }
}

impl Rules {
    pub(super) fn new(host: &HostView) -> Self {
        Self {
            url: host.session.url.clone(),
            verdict: Verdict::Allow,
            subject: RuleSubject::Command,
            sight: Sight::Processes,
            typed: String::new(),
            adding: None,
            added: None,
        }
    }

    fn row(&self, ui: &mut Ui, model: &mut Model, rule: &Rule, until_ms: Option<u64>) {
        let (verdict, icon, tone) = match rule.verdict {
            Verdict::Allow => ("Allow", Icon::CHECK, Tone::Good),
            Verdict::Ask => ("Ask", Icon::ALERT, Tone::Caution),
            Verdict::Deny => ("Deny", Icon::CROSS, Tone::Bad),
        };
        let title =
            until_ms.map_or(verdict.into(), |until| format!("{verdict} until {}", wording::clock(until)));
        let (scope, whole) = (rule.scope.to_string(), rule.shown());
        let row = Row::new(&title).icon(icon, tone).below(Face::Code.text(&scope).muted());
        if row.button(ui, Button::new("Remove").about(&whole)) {
            let (url, rule) = (self.url.clone(), rule.clone());
            model.change(move |app| app.remove_rule(&url, &rule));
        }
    }

    fn form(&mut self, ui: &mut Ui) -> bool {
        self.verdict = segments(ui, "Verdict", &VERDICTS, self.verdict).unwrap_or(self.verdict);
        ui.add_space(GAP);
        self.subject = segments(ui, "About", &SUBJECTS, self.subject).unwrap_or(self.subject);
        ui.add_space(PADDING);
        let entered = match self.subject {
            RuleSubject::Command => {
                Field::new("Commands that start with", "cargo test").show(ui, &mut self.typed)
            }
            RuleSubject::Read | RuleSubject::Write => {
                Field::new("File or folder", "~/projects").show(ui, &mut self.typed)
            }
            RuleSubject::See => {
                self.sight = segments(ui, "See", &SIGHTS, self.sight).unwrap_or(self.sight);
                false
            }
        };
        ui.add_space(PADDING);
        let is_filled = self.subject == RuleSubject::See || !self.typed.trim().is_empty();
        Button::new("Add rule").primary().enabled(is_filled).wide(ui) || (entered && is_filled)
    }

    fn add(&self, model: &Model) -> Task<Option<String>> {
        let (url, verdict, subject) = (self.url.clone(), self.verdict, self.subject);
        let typed =
            if subject == RuleSubject::See { self.sight.word() } else { self.typed.trim() }.to_owned();
        model.task(move |app| {
            if matches!(subject, RuleSubject::Read | RuleSubject::Write) {
                super::folders::whole_path(&typed)?;
            }
            let rule = Rule { verdict, scope: app.scope(subject, &typed)? };
            app.add_rule(&url, &rule)?;
            Ok(app.caution(&url, &rule).map(|caution| wording::sentence(&caution)))
        })
    }
}
