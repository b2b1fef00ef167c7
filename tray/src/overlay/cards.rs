//! A grid of short items.

use egui::{Rect, Role, Sense, Shape, Stroke, StrokeKind, Ui, UiBuilder, Vec2, WidgetInfo, pos2, vec2};
use hermes_relay_core::autopilot::Card;

use super::Scope;
use super::lazy::Lazy;
use super::sheet::View;
use crate::look::text::Face;
use crate::look::{GAP, GROUP_CORNER, PADDING, Palette, Tone};

const ACROSS: usize = 2;

pub(super) struct Cards {
    items: Vec<Card>,
    lazy: Lazy,
}

impl Cards {
    pub(super) fn new(items: Vec<Card>) -> Self {
        Self { lazy: Lazy::new(items.len().div_ceil(ACROSS), 100.0), items }
    }
}

impl View for Cards {
    fn show(&mut self, ui: &mut Ui, _: Scope<'_>) {
        let (palette, items) = (Palette::of(ui), &self.items);
        let step = (ui.available_width() + GAP) / items.len().min(ACROSS) as f32;
        self.lazy.show(ui, |ui, row| {
            let (start, mut height, mut backs) = (ui.cursor().min, 0.0_f32, Vec::new());
            for (column, card) in items.iter().skip(row * ACROSS).take(ACROSS).enumerate() {
                let place =
                    Rect::from_min_size(start + vec2(step * column as f32, 0.0), vec2(step - GAP, 1e4));
                backs.push((ui.painter().add(Shape::Noop), place));
                let inside = &mut ui.new_child(UiBuilder::new().max_rect(place.shrink(PADDING)));
                face(inside, card);
                height = height.max(inside.min_rect().height() + 2.0 * PADDING);
            }
            for (back, place) in backs {
                let (place, edge) = (place.with_max_y(start.y + height), Stroke::new(1.0, palette.line));
                let shape = egui::epaint::RectShape::new(
                    place,
                    GROUP_CORNER,
                    palette.surface,
                    edge,
                    StrokeKind::Inside,
                );
                ui.painter().set(back, shape);
            }
            ui.allocate_space(vec2(ui.available_width(), height + GAP));
        });
        ui.add_space(PADDING - GAP);
    }
}

fn face(ui: &mut Ui, Card { title, subtitle, body, badge }: &Card) {
    let (palette, whole) = (Palette::of(ui), ui.max_rect());
    let mut beside = 0.0;
    if let Some(badge) = badge {
        let words = Face::Heading.text(badge).tone(Tone::Agent).layout(ui, whole.width() * 0.42);
        let size = words.size() + vec2(14.0, 3.0);
        let place = Rect::from_min_size(pos2(whole.right() - size.x, whole.top() - 1.0), size);
        ui.interact(place, ui.auto_id_with("badge"), Sense::hover())
            .widget_info(|| WidgetInfo::labeled(Role::Label, true, badge));
        ui.painter().rect_filled(place, 10.0, palette.wash(Tone::Agent));
        ui.painter().galley(place.center() - words.size() / 2.0, words, palette.ink);
        beside = size.x + GAP;
        ui.set_min_size(Vec2::Y * size.y);
    }
    let below_badge = ui.min_rect().height();
    let heading = Rect::from_min_size(whole.min, vec2(whole.width() - beside, 0.0));
    let height = super::chrome::put(ui, heading, Face::Strong.text(title));
    let rest = whole.with_min_y(whole.top() + height.max(below_badge));
    ui.scope_builder(UiBuilder::new().max_rect(rest), |ui| {
        if let Some(subtitle) = subtitle {
            ui.add(Face::Caption.text(subtitle).muted());
        }
        if let Some(body) = body {
            ui.add_space(6.0);
            ui.add(Face::Body.text(body));
        }
    });
}
