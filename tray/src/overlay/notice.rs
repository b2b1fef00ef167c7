//! A notification: a few words of the agent's that go by themselves.

use std::time::Duration;

use egui::{Id, Rect, Ui, Vec2, vec2};
use hermes_relay_core::autopilot::{Notification, Severity};

use super::Scope;
use super::chrome::{BAND, band, put};
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{MARGIN, PADDING, Palette, Tone};

const WIDTH: f32 = 360.0;
const BADGE: f32 = 28.0;

pub(super) struct Notice {
    pub(super) host: String,
    pub(super) size: Vec2,
    notification: Notification,
}

impl Notice {
    pub(super) fn new(host: String, notification: Notification) -> Self {
        Self { host, size: vec2(WIDTH, 100.0), notification }
    }

    /// Says whether it is over.
    pub(super) fn show(&mut self, ui: &mut Ui, scope: Scope<'_>) -> bool {
        let (Notification { title, text, level }, palette) = (&self.notification, Palette::of(ui));
        ui.painter().rect_filled(ui.max_rect(), 0.0, palette.surface);
        let is_closed = band(ui, scope, true);
        let (icon, tone) = match level {
            Severity::Info => (Icon::INFO, Tone::Agent),
            Severity::Success => (Icon::CHECK, Tone::Good),
            Severity::Error => (Icon::ALERT, Tone::Bad),
        };
        let corner = ui.max_rect().min + vec2(MARGIN, BAND + PADDING);
        ui.painter().circle_filled(corner + Vec2::splat(BADGE / 2.0), BADGE / 2.0, palette.wash(tone));
        icon.paint(ui, corner + Vec2::splat(BADGE / 2.0), 17.0, palette.tone(tone));
        let mut height = if title.is_some() { -2.0 } else { 5.0 };
        for line in title.iter().map(|title| Face::Strong.text(title)).chain([Face::Body.text(text)]) {
            let room = vec2(ui.max_rect().width() - 2.0 * MARGIN - BADGE - PADDING, 0.0);
            height += put(ui, Rect::from_min_size(corner + vec2(BADGE + PADDING, height), room), line);
        }
        self.size.y = (BAND + height.max(BADGE) + 2.0 * PADDING).ceil();
        is_closed || has_run_out(ui)
    }
}

/// The time belongs to the window, so it starts again after the overlay has given way. The pointer holds it too.
fn has_run_out(ui: &Ui) -> bool {
    let (now, is_held) = ui.input(|input| (input.time, input.pointer.has_pointer()));
    let (since, was_held) = ui.data(|data| data.get_temp(Id::NULL)).unwrap_or((now, false));
    let since = if was_held { now } else { since };
    ui.data_mut(|data| data.insert_temp(Id::NULL, (since, is_held)));
    let left = since + Notification::SECONDS as f64 - now;
    if !is_held {
        ui.ctx().request_repaint_after(Duration::from_secs_f64(left.max(0.0)));
    }
    left <= 0.0 && !is_held
}
