//! What gives a page its structure.

use egui::scroll_area::ScrollAreaOutput;
use egui::{
    Frame, Key, Margin, Rect, Role, ScrollArea, Sense, Stroke, Ui, UiBuilder, WidgetInfo, pos2, vec2,
};

use super::{Button, icon_button};
use crate::look::icon::Icon;
use crate::look::text::{Face, Text};
use crate::look::{GAP, GROUP_CORNER, MARGIN, PADDING, Palette, Tone};

const FACT_LABEL: f32 = 92.0;

/// Rows on one surface, with lines between them.
pub(crate) fn group<T>(ui: &mut Ui, rows: impl FnOnce(&mut Ui) -> T) -> T {
    let palette = Palette::of(ui);
    let frame =
        Frame::new().fill(palette.surface).stroke(Stroke::new(1.0, palette.line)).corner_radius(GROUP_CORNER);
    let shown = frame.show(ui, |ui| {
        ui.take_available_width();
        rows(ui)
    });
    ui.add_space(PADDING);
    shown.inner
}

/// A row of a group with any content.
pub(crate) fn padded<T>(ui: &mut Ui, content: impl FnOnce(&mut Ui) -> T) -> T {
    divide(ui);
    Frame::new().inner_margin(PADDING).show(ui, content).inner
}

/// A row of a group that may be greyed out.
pub(crate) fn enabled_if<T>(ui: &mut Ui, enabled: bool, row: impl FnOnce(&mut Ui) -> T) -> T {
    divide(ui);
    ui.add_enabled_ui(enabled, row).inner
}

/// Draws the line above a row that is not the first of its group.
pub(super) fn divide(ui: &Ui) {
    let (within, top) = (ui.max_rect(), ui.cursor().top());
    if top > within.top() + 1.0 {
        ui.painter().hline(within.x_range().shrink(PADDING), top, Stroke::new(1.0, Palette::of(ui).line));
    }
}

pub(crate) fn heading(ui: &mut Ui, title: &str) {
    ui.add_space(4.0);
    indented(ui, Face::Heading.text(title).muted());
    ui.add_space(6.0);
}

/// Small print under a group.
pub(crate) fn note(ui: &mut Ui, words: &str) {
    ui.add_space(-4.0);
    indented(ui, Face::Caption.text(words).muted());
    ui.add_space(PADDING);
}

fn indented(ui: &mut Ui, text: Text<'_>) {
    Frame::new().inner_margin(Margin::symmetric(2, 0)).show(ui, |ui| ui.add(text));
}

/// A row of a group: a label, and all of its value.
pub(crate) fn fact(ui: &mut Ui, label: &str, value: Text<'_>) {
    let (palette, width) = (Palette::of(ui), ui.available_width());
    let name = Face::Caption.text(label).muted().layout(ui, FACT_LABEL - GAP);
    let shown = value.layout(ui, width - FACT_LABEL - 2.0 * PADDING);
    divide(ui);
    let (place, response) =
        ui.allocate_exact_size(vec2(width, shown.size().y.max(name.size().y) + 18.0), Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Label, true, format!("{label}: {}", value.content)));
    ui.painter().galley(place.min + vec2(PADDING, 9.0), name, palette.ink);
    ui.painter().galley(place.min + vec2(PADDING + FACT_LABEL, 9.0), shown, palette.ink);
}

/// What a page shows when it has nothing to list.
pub(crate) fn empty(ui: &mut Ui, icon: Icon, title: &str, advice: &str) {
    let palette = Palette::of(ui);
    Frame::new().inner_margin(Margin::symmetric(24, 24)).show(ui, |ui| {
        let (_, place) = ui.allocate_space(vec2(ui.available_width(), 52.0));
        ui.painter().circle_filled(place.center(), 26.0, palette.wash(Tone::Accent));
        icon.paint(ui, place.center(), 24.0, palette.tone(Tone::Accent));
        ui.add_space(PADDING);
        ui.add(Face::Strong.text(title).centred());
        ui.add_space(4.0);
        ui.add(Face::Caption.text(advice).muted().centred());
    });
}

/// Something that needs attention, and what to do about it.
pub(crate) struct Banner<'a> {
    pub(crate) tone: Tone,
    pub(crate) title: &'a str,
    pub(crate) body: &'a str,
}

impl Banner<'_> {
    pub(crate) fn show(self, ui: &mut Ui) {
        self.draw(ui, 0, |_| {});
    }

    /// Says whether the button was pressed.
    pub(crate) fn with_button(self, ui: &mut Ui, button: Button<'_>) -> bool {
        let draw = |ui: &mut Ui| {
            ui.add_space(GAP);
            let (_, place) = ui.allocate_space(button.small_size(ui));
            button.put(ui, place)
        };
        self.draw(ui, 0, draw).1
    }

    /// Says whether it was dismissed.
    pub(crate) fn dismissible(self, ui: &mut Ui) -> bool {
        let (place, ()) = self.draw(ui, 24, |_| {});
        icon_button(ui, place.right_top() + vec2(-20.0, 20.0), Icon::CROSS, "Dismiss")
    }

    fn draw<T>(self, ui: &mut Ui, room: i8, more: impl FnOnce(&mut Ui) -> T) -> (Rect, T) {
        let palette = Palette::of(ui);
        let edge = Stroke::new(1.0, palette.tone(self.tone).gamma_multiply(0.25));
        let frame = Frame::new().fill(palette.wash(self.tone)).stroke(edge).corner_radius(GROUP_CORNER);
        let shown =
            frame.inner_margin(Margin { left: 38, right: 12 + room, top: 10, bottom: 10 }).show(ui, |ui| {
                ui.add(Face::Strong.text(self.title));
                if !self.body.is_empty() {
                    ui.add_space(2.0);
                    ui.add(Face::Caption.text(self.body));
                }
                more(ui)
            });
        let icon = if self.tone == Tone::Good { Icon::CHECK } else { Icon::ALERT };
        icon.paint(ui, shown.response.rect.min + vec2(21.0, 20.0), 17.0, palette.tone(self.tone));
        ui.add_space(PADDING);
        (shown.response.rect, shown.inner)
    }
}

/// Fills the rest of `ui` with content that the wheel and the paging keys scroll.
pub(crate) fn scroll<T>(
    ui: &mut Ui,
    id: impl egui::AsIdSalt,
    content: impl FnOnce(&mut Ui) -> T,
) -> ScrollAreaOutput<T> {
    let (page, is_typing) = (ui.available_height() * 0.85, ui.ctx().text_edit_focused());
    let is_free = ui.memory(|memory| memory.focused().is_none());
    let keys = [
        (Key::PageUp, page, true),
        (Key::PageDown, -page, true),
        (Key::Home, 1e8, !is_typing),
        (Key::End, -1e8, !is_typing),
        (Key::ArrowUp, 40.0, is_free),
        (Key::ArrowDown, -40.0, is_free),
    ];
    let pressed =
        keys.into_iter().find(|&(key, _, applies)| applies && ui.input(|input| input.key_pressed(key)));
    ScrollArea::vertical().id_salt(id).auto_shrink(false).animated(false).show(ui, |ui| {
        if let Some((_, distance, _)) = pressed {
            ui.scroll_with_delta(vec2(0.0, distance));
        }
        let margin = Margin { left: MARGIN as i8, right: MARGIN as i8, top: 2, bottom: 4 };
        Frame::new().inner_margin(margin).show(ui, content).inner
    })
}

/// The side of a window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Edge {
    Top,
    Bottom,
}

/// Cuts a strip off `rest`, and gives a `Ui` for it. One at the bottom is set off by its surface and a line.
pub(crate) fn bar(ui: &mut Ui, rest: &mut Rect, edge: Edge, height: f32) -> Ui {
    let (strip, left) = match edge {
        Edge::Top => rest.split_top_bottom_at_y(rest.top() + height),
        Edge::Bottom => (
            Rect::from_min_max(pos2(rest.left(), rest.bottom() - height), rest.max),
            rest.with_max_y(rest.bottom() - height),
        ),
    };
    *rest = left;
    if edge == Edge::Bottom {
        ui.painter().rect_filled(strip, 0.0, Palette::of(ui).surface);
        ui.painter().hline(strip.x_range(), strip.top(), Stroke::new(1.0, Palette::of(ui).line));
    }
    ui.new_child(UiBuilder::new().id_salt(edge as u8).max_rect(strip))
}
