//! What opens in the browser, and only on a click: a link, and a page that the agent wrote.

use egui::{Align, Layout, OpenUrl, Ui, vec2};
use hermes_relay_app::Site;
use hermes_relay_core::autopilot::catalogue::overlay as words;
use hermes_relay_core::autopilot::{Artifact, frame};
use url::Url;

use super::Scope;
use super::sheet::View;
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{GAP, PADDING, Tone};
use crate::widgets::{Banner, Button, Row, group};

pub(super) struct Link(pub(super) String);

pub(super) struct Page {
    artifact: Artifact,
    script_hosts: Vec<&'static str>,
    /// Serves it from the last click until the panel closes or changes.
    site: Option<hermes_relay_app::Result<Site>>,
}

impl View for Link {
    fn show(&mut self, ui: &mut Ui, scope: Scope<'_>) {
        group(ui, |ui| address(ui, Icon::GLOBE, &self.0));
        if action(ui, Button::new(scope.say(words::OPEN))) {
            ui.ctx().open_url(OpenUrl::new_tab(&self.0));
        }
    }
}

impl Page {
    pub(super) fn new(artifact: Artifact) -> Self {
        Self { script_hosts: frame::script_hosts(&artifact.content), artifact, site: None }
    }
}

impl View for Page {
    fn show(&mut self, ui: &mut Ui, scope: Scope<'_>) {
        if let Some(Err(error)) = &self.site {
            Banner { tone: Tone::Caution, title: scope.say(words::NOT_SHOWN), body: &error.to_string() }
                .show(ui);
        }
        let allows_scripts = group(ui, |ui| {
            let what = Row::of(Face::Strong.text(scope.say(words::AGENTS_PAGE)));
            what.detail(scope.say(words::SANDBOXED)).icon(Icon::CODE, Tone::Agent).show(ui);
            let warning = words::WANTS_SCRIPTS.with(scope.language, &self.script_hosts.join(", "));
            !self.script_hosts.is_empty()
                && Row::of(Face::Caption.text(&warning))
                    .icon(Icon::GLOBE, Tone::Caution)
                    .button(ui, Button::new(scope.say(words::OPEN_WITH_SCRIPTS)))
        });
        if action(ui, Button::new(scope.say(words::OPEN))) || allows_scripts {
            let allowed = if allows_scripts { &self.script_hosts[..] } else { &[] };
            let title = self.artifact.title.as_deref().unwrap_or(scope.say(words::PAGE));
            let site = Site::artifact(title, self.artifact.content.clone(), allowed, scope.language);
            if let Ok(site) = self.site.insert(site) {
                ui.ctx().open_url(OpenUrl::new_tab(site.ticket()));
            }
        }
    }
}

/// A row of a group: all of a URL's host, which is what decides, over the start of the URL.
pub(super) fn address(ui: &mut Ui, icon: Icon, url: &str) {
    let parsed = Url::parse(url).ok();
    let host = parsed.as_ref().and_then(Url::host_str).unwrap_or_default();
    Row::of(Face::Strong.text(host))
        .below(Face::Caption.text(url).muted().rows(3))
        .icon(icon, Tone::Agent)
        .show(ui);
}

/// A panel's one button. It is small and plain, where those that answer a request are wide and filled.
pub(super) fn action(ui: &mut Ui, button: Button<'_>) -> bool {
    let size = button.small_size(ui) + vec2(GAP, 2.0);
    let line = vec2(ui.available_width(), size.y);
    let pressed = ui.allocate_ui_with_layout(line, Layout::right_to_left(Align::Min), |ui| {
        let (_, place) = ui.allocate_space(size);
        button.put(ui, place)
    });
    ui.add_space(PADDING);
    pressed.inner
}
