use std::sync::Arc;

use egui::{Frame, Margin, Ui};
use hermes_relay_app::HostView;
use hermes_relay_core::access::{self, Capability, Level, Preset};
use hermes_relay_core::host::RelayUrl;

use super::paired;
use crate::connection::host_name;
use crate::look::Tone;
use crate::look::icon::Icon;
use crate::model::Model;
use crate::panel::Page;
use crate::widgets::{Row, group, heading, note, segments};

const PRESETS: [(Preset, &str); 4] = [
    (Preset::Restricted, "Connected, with no tools."),
    (Preset::AskEveryTime, "Each command, file, screen and USB operation needs your approval."),
    (Preset::Standard, "Files without asking. No commands, scripts or background jobs."),
    (Preset::FullAccess, "Everything, without asking. Activity and the emergency stop still apply."),
];
const LEVELS: [(Level, &str); 3] =
    [(Level::Disabled, "Disabled"), (Level::Ask, "Ask"), (Level::Allow, "Allow")];

pub(super) struct Access {
    url: RelayUrl,
}

struct Capabilities {
    url: RelayUrl,
}

impl Access {
    pub(super) fn new(host: &HostView) -> Self {
        Self { url: host.session.url.clone() }
    }
}

impl Page for Access {
    fn title(&self, _: &Model) -> String {
        "Access".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let situation = Arc::clone(&model.situation);
        let Some(host) = paired(ui, &situation, &self.url) else { return };
        heading(ui, &format!("What {} may do here", host.name));
        group(ui, |ui| {
            for (preset, meaning) in PRESETS {
                let access = access::Access::from(preset);
                if Row::new(access.title()).detail(meaning).radio(ui, access == host.access) {
                    choose(model, host, preset);
                }
            }
            if PRESETS.iter().all(|&(preset, _)| host.access != preset.into()) {
                Row::new("Custom").detail("The capabilities match no preset.").radio(ui, true);
            }
        });
        let detail = summary(host.access);
        if group(ui, |ui| Row::new("Capabilities").icon(Icon::SLIDERS, Tone::Muted).detail(&detail).link(ui))
        {
            model.go(Capabilities { url: self.url.clone() });
        }
        note(ui, "A change applies at once, also to calls that are running.");
    }
}

impl Page for Capabilities {
    fn title(&self, _: &Model) -> String {
        "Capabilities".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let situation = Arc::clone(&model.situation);
        let Some(host) = paired(ui, &situation, &self.url) else { return };
        heading(ui, &format!("{} · {}", host.access.title(), host.name));
        group(ui, |ui| {
            for capability in Capability::ALL {
                let (icon, meaning) = describe(capability);
                let row = Row::new(capability.title()).icon(icon, Tone::Muted);
                if !capability.is_available() {
                    row.value("Unavailable", Tone::Muted).show(ui);
                    continue;
                }
                row.detail(meaning).show(ui);
                let under = Frame::new().inner_margin(Margin { left: 40, right: 12, top: -2, bottom: 12 });
                let chosen = under
                    .show(ui, |ui| segments(ui, capability.title(), &LEVELS, host.access.level(capability)));
                if let Some(level) = chosen.inner {
                    self.set(model, capability, level);
                }
            }
        });
    }
}

impl Capabilities {
    fn set(&self, model: &mut Model, capability: Capability, level: Level) {
        let (url, name) = (self.url.clone(), host_name(&model.situation, self.url.as_str()).to_owned());
        let apply =
            move |model: &mut Model| model.change(move |app| app.set_capability(&url, capability, level));
        if level != Level::Allow {
            return apply(model);
        }
        let power = model.when_allowed(&self.url, capability);
        model.confirm(
            format!("Allow {}?", capability.title()),
            format!("The agent at {name} will be able to {power}."),
            "Allow",
            apply,
        );
    }
}

fn choose(model: &mut Model, host: &HostView, preset: Preset) {
    let url = host.session.url.clone();
    let apply = move |model: &mut Model| model.change(move |app| app.set_access(&url, preset.into()));
    if preset != Preset::FullAccess {
        return apply(model);
    }
    let power = model.when_allowed(&host.session.url, Capability::Commands);
    let body = format!("The agent at {} will be able to {power}.", host.name);
    model.confirm("Give Full Access?", body, "Give Full Access", apply);
}

fn describe(capability: Capability) -> (Icon, &'static str) {
    match capability {
        Capability::Commands => (Icon::TERMINAL, "Terminal, PowerShell and background jobs"),
        Capability::Files => (Icon::FILE, "Read, search, write and archive"),
        Capability::ScreenInput => (Icon::SCREEN, "Screenshots, clipboard, keyboard and pointer"),
        Capability::Usb => (Icon::PLUG, "USB utilities, and services such as ADB"),
        Capability::Microphone => (Icon::MICROPHONE, ""),
        Capability::Camera => (Icon::CAMERA, ""),
    }
}

/// The capabilities in a line, such as `Allows files. Asks for screen, USB.`
pub(super) fn summary(access: access::Access) -> String {
    let names = Capability::ALL.into_iter().zip(["commands", "files", "screen", "USB"]);
    let at = |(level, verb): (Level, &str)| {
        let names: Vec<_> =
            names.clone().filter(|&(it, _)| access.level(it) == level).map(|(_, name)| name).collect();
        (!names.is_empty()).then(|| format!("{verb} {}", names.join(", ")))
    };
    let parts: Vec<_> =
        [(Level::Allow, "Allows"), (Level::Ask, "Asks for")].into_iter().filter_map(at).collect();
    if parts.is_empty() { "No tools".into() } else { parts.join(". ") }
}
