//! Computer use: its settings, and the notice that an agent has the screen.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use egui::Ui;
use hermes_relay_app::{App, DriverSource, Situation};
use hermes_relay_core::computer::driver::MINIMUM;
use hermes_relay_store::{Engine, Settings};

use super::failure;
use crate::connection::{screen, screen_warning};
use crate::look::Tone;
use crate::look::icon::Icon;
use crate::model::Model;
use crate::panel::Page;
use crate::task::{Outcome, Task};
use crate::widgets::{Banner, Button, Row, button_row, enabled_if, group, heading, note, padded};
use crate::wording;

pub(super) struct Computer {
    /// Whatever was last done to the driver, which ends by looking at it again.
    driver: Rc<RefCell<Task<Driver>>>,
    can_install: bool,
}

#[derive(Clone)]
struct Driver {
    /// Its version, or why it cannot be used.
    readiness: Result<String, String>,
    /// What came of a check or an installation.
    finding: Outcome<String>,
}

impl Page for Computer {
    fn title(&self, _: &Model) -> String {
        "Computer control".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let situation = Arc::clone(&model.situation);
        in_use(ui, model, &situation);
        let Some(settings) = situation.stored.settings else {
            return Banner {
                tone: Tone::Bad,
                title: "The settings cannot be read",
                body: "The overview says why.",
            }
            .show(ui);
        };
        let row = Row::new("Enable computer use")
            .detail("An agent can ask to see your screen, and to click and type as you.");
        if group(ui, |ui| row.switch(ui, settings.computer_use)) {
            enable(model, !settings.computer_use);
        }
        if !settings.computer_use && screen(&situation).enabled {
            note(ui, "A host with Full Access has it all the same.");
        }
        let driver = self.driver.borrow_mut().outcome().cloned().and_then(Result::ok);
        heading(ui, "Engine");
        group(ui, |ui| engine(ui, model, settings, driver.as_ref().is_some_and(|it| it.readiness.is_ok())));
        heading(ui, "CUA driver");
        self.driver(ui, model, driver);
    }
}

impl Computer {
    pub(super) fn new(model: &Model) -> Self {
        Self {
            driver: Rc::new(look(model, |_| Ok(String::new())).into()),
            can_install: DriverSource::official().is_ok(),
        }
    }

    fn driver(&self, ui: &mut Ui, model: &mut Model, driver: Option<Driver>) {
        let (title, detail, tone) = match driver.as_ref().map(|driver| &driver.readiness) {
            None => ("Working…".into(), String::new(), Tone::Muted),
            Some(Ok(version)) => (format!("Version {version} is ready"), String::new(), Tone::Good),
            Some(Err(why)) => ("Not ready".into(), wording::sentence(why), Tone::Muted),
        };
        let finding =
            driver.as_ref().and_then(|driver| driver.finding.clone().ok()).filter(|it| !it.is_empty());
        let buttons = [
            Button::new("Check health").enabled(tone == Tone::Good),
            Button::new(if tone == Tone::Good { "Update…" } else { "Install…" })
                .enabled(driver.is_some() && self.can_install),
        ];
        let [check, install] = group(ui, |ui| {
            Row::new(&title).icon(Icon::PLUG, tone).detail(finding.as_ref().unwrap_or(&detail)).show(ui);
            padded(ui, |ui| button_row(ui, buttons))
        });
        if let Some(Driver { finding: Err(problem), .. }) = &driver {
            failure(ui, "That did not work", problem);
        }
        if !self.can_install {
            note(ui, "The driver can be installed from here only on Windows.");
        }
        if check {
            self.driver.replace(look(model, health));
        }
        if install {
            let (task, body) = (
                Rc::clone(&self.driver),
                "This downloads and runs the installer of trycua/cua, if there is something to install.",
            );
            model.confirm("Install the CUA driver?", body, "Install", move |model| {
                _ = task.replace(look(model, update))
            });
        }
    }
}

fn enable(model: &mut Model, on: bool) {
    let apply = move |model: &mut Model| model.change(move |app| app.enable_computer_use(on));
    let body = "An agent will be able to ask to see your screen, and to click and type as you. You approve each grant, \
                unless its host's Screen & Input is Allow.";
    if on { model.confirm("Enable computer use?", body, "Enable", apply) } else { apply(model) }
}

fn engine(ui: &mut Ui, model: &mut Model, settings: Settings, is_ready: bool) {
    let engines = [
        (Engine::Cua, "CUA driver", "Works in the background, when it is ready."),
        (Engine::Legacy, "Pointer and keyboard", "Moves your real pointer, and takes the focus."),
    ];
    for (engine, title, detail) in engines {
        if Row::new(title).detail(detail).radio(ui, settings.engine == engine) {
            model.change(move |app| app.choose_engine(engine));
        }
    }
    let applies = settings.agent_cursor || (is_ready && settings.engine == Engine::Cua);
    if enabled_if(ui, applies, |ui| Row::new("Animated agent cursor").switch(ui, settings.agent_cursor)) {
        model.change(move |app| app.show_agent_cursor(!settings.agent_cursor));
    }
    enabled_if(ui, false, |ui| {
        Row::new("Allow foreground escalation").detail("Reserved, and always off.").switch(ui, false)
    });
}

fn look(model: &Model, first: fn(&App) -> Outcome<String>) -> Task<Driver> {
    model.task(move |app| {
        let (finding, readiness) = (first(app), app.driver().readiness);
        Ok(Driver {
            readiness: readiness.map(|ready| ready.version.to_string()).map_err(|why| why.to_string()),
            finding,
        })
    })
}

fn health(app: &App) -> Outcome<String> {
    let overall = &app.driver_health()?["overall"];
    Ok(if overall == "ok" {
        "Accessibility works.".into()
    } else {
        format!("Accessibility is degraded: the driver reports {overall}.")
    })
}

fn update(app: &App) -> Outcome<String> {
    let (source, state) = (DriverSource::official()?, app.driver());
    let version = match state.readiness.is_ok().then(|| app.check_driver_update(&state)).transpose()? {
        None => MINIMUM,
        Some(update) if update.is_newer => update.latest,
        Some(_) => return Ok("There is no newer release.".into()),
    };
    app.install_driver(&source, version, &mut |_| {})?;
    Ok("Installed. Its installer matched the release's checksum.".into())
}

/// While an agent has the screen, this says so and offers to end that.
pub(super) fn in_use(ui: &mut Ui, model: &mut Model, situation: &Situation) {
    let Some((title, tone)) = screen_warning(situation) else { return };
    let live = screen(situation);
    let body = live.grants.first().map_or(
        "Its host's Screen & Input is Allow, so it needs no grant.".into(),
        |grant| {
            let until = grant
                .expires_at
                .parse::<jiff::Timestamp>()
                .map(|at| wording::clock(at.as_millisecond().unsigned_abs()));
            let reason = hermes_relay_core::text::shorten(&grant.reason, 160);
            format!(
                "Until {}, over {}. It says: {reason}",
                until.as_ref().unwrap_or(&grant.expires_at),
                grant.scope
            )
        },
    );
    if (Banner { tone, title, body: &body })
        .with_button(ui, Button::new("Cancel active desktop grant").dangerous())
    {
        model.cancel_computer_use();
    }
}
