//! Choosing one of a few.

use egui::{Rect, Response, Role, Sense, Stroke, StrokeKind, Ui, WidgetInfo, vec2};

use super::{focus_ring, is_lit};
use crate::look::text::Face;
use crate::look::{CONTROL_CORNER, Palette, Tone};

const HEIGHT: f32 = 28.0;

/// A track that is split evenly among `options`. Returns the one that was newly chosen.
pub(crate) fn segments<T: Copy + PartialEq>(
    ui: &mut Ui,
    name: &str,
    options: &[(T, &str)],
    chosen: T,
) -> Option<T> {
    let (id, track) = ui.allocate_space(vec2(ui.available_width(), HEIGHT));
    let (palette, inner) = (Palette::of(ui), track.shrink(2.0));
    ui.painter().rect_filled(track, CONTROL_CORNER, palette.sunken);
    let size = vec2(inner.width() / options.len() as f32, inner.height());
    let mut picked = None;
    for (index, &(value, label)) in options.iter().enumerate() {
        let place = Rect::from_min_size(inner.min + vec2(size.x * index as f32, 0.0), size);
        let response = ui.interact(place, id.with(index), Sense::click());
        if value == chosen {
            let edge = Stroke::new(1.0, palette.outline);
            ui.painter().rect(place, CONTROL_CORNER - 1.0, palette.raised, edge, StrokeKind::Inside);
        }
        picked = picked.or(option(ui, &response, name, label, value == chosen, Tone::Plain).then_some(value));
    }
    picked
}

/// Pills that wrap onto as many lines as they need. Returns the one that was newly chosen.
pub(crate) fn chips<T: Copy + PartialEq>(
    ui: &mut Ui,
    name: &str,
    options: &[(T, &str)],
    chosen: T,
) -> Option<T> {
    let (palette, mut picked) = (Palette::of(ui), None);
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing = vec2(6.0, 6.0);
        for &(value, label) in options {
            let width = Face::Heading.text(label).layout(ui, f32::INFINITY).size().x + 22.0;
            let (place, response) = ui.allocate_exact_size(vec2(width, HEIGHT - 2.0), Sense::click());
            let (fill, edge) = match value == chosen {
                true => (palette.wash(Tone::Accent), palette.tone(Tone::Accent).gamma_multiply(0.5)),
                false => (palette.surface, palette.line),
            };
            ui.painter().rect(place, HEIGHT / 2.0, fill, Stroke::new(1.0, edge), StrokeKind::Inside);
            picked =
                picked.or(option(ui, &response, name, label, value == chosen, Tone::Accent).then_some(value));
        }
    });
    picked
}

fn option(ui: &Ui, response: &Response, name: &str, label: &str, is_chosen: bool, tone: Tone) -> bool {
    response.widget_info(|| {
        WidgetInfo::selected(Role::RadioButton, ui.is_enabled(), is_chosen, format!("{name}: {label}"))
    });
    let text = match (is_chosen, is_lit(response)) {
        (true, _) => Face::Heading.text(label).tone(tone),
        (false, true) => Face::Caption.text(label),
        (false, false) => Face::Caption.text(label).muted(),
    };
    let galley = text.rows(1).layout(ui, response.rect.width());
    ui.painter().galley(response.rect.center() - galley.size() / 2.0, galley, Palette::of(ui).ink);
    focus_ring(ui, response, CONTROL_CORNER, 0.0);
    response.clicked() && !is_chosen
}
