//! The frame that marks a window as the overlay's. The agent's content is clipped to what lies below it.

use egui::{Rect, Sense, Stroke, StrokeKind, Ui, UiBuilder, ViewportCommand, pos2, vec2};
use hermes_relay_core::autopilot::catalogue::overlay::{AUTOPILOT, CLOSE, FROM_AGENT};

use super::{Scope, orb};
use crate::look::icon::Icon;
use crate::look::text::{Face, Text};
use crate::look::{MARGIN, Palette, Tone};
use crate::widgets::icon_button;

/// The height of the band that says whose it is.
pub(super) const BAND: f32 = 32.0;

/// Draws the band across the top, and says whether its close button was pressed.
pub(super) fn band(ui: &mut Ui, scope: Scope<'_>, is_agents: bool) -> bool {
    let (palette, place) = (Palette::of(ui), ui.max_rect().with_max_y(ui.max_rect().top() + BAND));
    ui.painter().rect_filled(place, 0.0, palette.wash(Tone::Agent));
    ui.painter().hline(place.x_range(), place.bottom() - 0.5, rim(ui, 0.22));
    orb::sphere(ui, place.left_center() + vec2(MARGIN + 7.0, 0.0), 7.0, orb::TEAL);
    let whose = match is_agents {
        true => FROM_AGENT.with(scope.language, scope.host_name),
        false => format!("{} · {}", scope.say(AUTOPILOT), scope.host_name),
    };
    let line = Rect::from_min_max(place.min + vec2(MARGIN + 22.0, 7.5), place.max - vec2(40.0, 0.0));
    put(ui, line, Face::Heading.text(&whose).tone(Tone::Agent).rows(1));
    icon_button(ui, pos2(place.right() - 20.0, place.center().y), Icon::CROSS, scope.say(CLOSE))
}

/// Has a drag that starts in `place` move the window. What is added later lies on top of it.
pub(super) fn handle(ui: &Ui, place: Rect) {
    if ui.interact(place, ui.scope_id().with("handle"), Sense::DRAG).drag_started() {
        ui.ctx().send_viewport_cmd(ViewportCommand::StartDrag);
    }
}

pub(super) fn edge(ui: &Ui) {
    ui.painter().rect_stroke(ui.max_rect(), 0.0, rim(ui, 0.55), StrokeKind::Inside);
}

/// Shows text from the top left of `place`, and gives its height.
pub(super) fn put(ui: &mut Ui, place: Rect, text: Text<'_>) -> f32 {
    ui.new_child(UiBuilder::new().max_rect(place)).add(text).rect.height()
}

fn rim(ui: &Ui, strength: f32) -> Stroke {
    let palette = Palette::of(ui);
    Stroke::new(1.0, palette.surface.lerp_to_gamma(palette.tone(Tone::Agent), strength))
}
