//! One module for each page of the main window.

mod about;
mod access;
mod activity;
mod clients;
mod computer;
mod diagnostics;
mod event;
mod folders;
mod host;
mod hosts;
mod log;
mod overview;
mod pair;
mod routes;
mod rules;
mod settings;
mod undo;
mod updates;

pub(crate) use activity::Activity;
use egui::Ui;
use hermes_relay_app::{HostView, Situation};
use hermes_relay_core::host::RelayUrl;
pub(crate) use hosts::Hosts;
pub(crate) use overview::Overview;
pub(crate) use settings::Settings;

use crate::look::Tone;
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::task::{Problem, Task};
use crate::widgets::{Banner, Row, empty, group};

/// The host that a page is about. It can be forgotten elsewhere while the page is open.
fn paired<'a>(ui: &mut Ui, situation: &'a Situation, url: &RelayUrl) -> Option<&'a HostView> {
    let host = situation.stored.host(url);
    if host.is_none() {
        empty(ui, Icon::HOST, "This host is no longer paired", "Pair it again from Hosts to use it.");
    }
    host
}

/// What `task` has fetched. Until then, or in its place, this shows why there is nothing.
fn fetched<'a, T: Send + 'static>(
    ui: &mut Ui,
    task: &'a mut Task<T>,
    doing: &str,
    failed: &str,
) -> Option<&'a mut T> {
    match task.outcome() {
        Some(Ok(value)) => return Some(value),
        Some(Err(problem)) => failure(ui, failed, problem),
        None => group(ui, |ui| Row::of(Face::Body.text(doing).muted()).show(ui)),
    }
    None
}

fn failure(ui: &mut Ui, title: &str, problem: &Problem) {
    Banner { tone: Tone::Bad, title, body: format!("{}\n{}", problem.message, problem.advice).trim() }
        .show(ui);
}
