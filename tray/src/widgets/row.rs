//! One line of a group: an icon, a title over a detail, and something at its end.

use egui::{Color32, Pos2, Rect, Response, Role, Sense, Stroke, Ui, WidgetInfo, pos2, vec2};

use super::blocks::divide;
use super::{Button, focus_ring, is_lit};
use crate::look::icon::Icon;
use crate::look::text::{Face, Text};
use crate::look::{CONTROL_CORNER, GAP, PADDING, Palette, Tone};

const ICON: f32 = 18.0;
const SWITCH: egui::Vec2 = vec2(34.0, 20.0);

pub(crate) struct Row<'a> {
    title: Text<'a>,
    detail: Option<Text<'a>>,
    icon: Option<(Icon, Tone)>,
    value: Option<Text<'a>>,
    is_indented: bool,
}

impl<'a> Row<'a> {
    pub(crate) fn new(title: &'a str) -> Self {
        Self::of(Face::Body.text(title).rows(1))
    }

    pub(crate) fn of(title: Text<'a>) -> Self {
        Self { title, detail: None, icon: None, value: None, is_indented: false }
    }

    pub(crate) fn detail(self, detail: &'a str) -> Self {
        self.below(Face::Caption.text(detail).muted())
    }

    pub(crate) fn below(self, detail: Text<'a>) -> Self {
        Self { detail: Some(detail).filter(|detail| !detail.content.is_empty()), ..self }
    }

    pub(crate) fn icon(self, icon: Icon, tone: Tone) -> Self {
        Self { icon: Some((icon, tone)), ..self.indented() }
    }

    /// Lines it up with the rows that have an icon.
    pub(crate) fn indented(self) -> Self {
        Self { is_indented: true, ..self }
    }

    pub(crate) fn value(self, value: &'a str, tone: Tone) -> Self {
        Self { value: Some(Face::Caption.text(value).tone(tone).rows(1)), ..self }
    }

    /// Only shows it.
    pub(crate) fn show(self, ui: &mut Ui) {
        self.draw(ui, 0.0, Role::Label, None);
    }

    /// It leads to another page. This and the rest say whether it was pressed.
    pub(crate) fn link(self, ui: &mut Ui) -> bool {
        self.pointing(ui, Icon::NEXT)
    }

    pub(crate) fn pointing(self, ui: &mut Ui, arrow: Icon) -> bool {
        let (response, end) = self.draw(ui, 12.0, Role::Button, None);
        arrow.paint(ui, end, 13.0, Palette::of(ui).muted);
        response.clicked()
    }

    /// It opens and closes what is under it. Says whether that is open.
    pub(crate) fn disclosure(self, ui: &mut Ui, open: &mut bool) -> bool {
        let (response, end) = self.draw(ui, 12.0, Role::DisclosureTriangle, Some(*open));
        *open ^= response.clicked();
        if *open { Icon::DOWN } else { Icon::NEXT }.paint(ui, end, 13.0, Palette::of(ui).muted);
        *open
    }

    pub(crate) fn switch(self, ui: &mut Ui, on: bool) -> bool {
        let (response, end) = self.draw(ui, SWITCH.x, Role::Switch, Some(on));
        let (palette, travel) = (Palette::of(ui), ui.ctx().animate_bool(response.id, on));
        let track = palette.outline.lerp_to_gamma(palette.primary, travel);
        ui.painter().rect_filled(Rect::from_center_size(end, SWITCH), SWITCH.y / 2.0, track);
        let knob = end + vec2((travel - 0.5) * (SWITCH.x - SWITCH.y), 0.0);
        ui.painter().circle_filled(knob, SWITCH.y / 2.0 - 2.5, Color32::WHITE);
        response.clicked()
    }

    pub(crate) fn radio(self, ui: &mut Ui, chosen: bool) -> bool {
        let (response, end) = self.draw(ui, 18.0, Role::RadioButton, Some(chosen));
        let palette = Palette::of(ui);
        if chosen {
            ui.painter().circle_filled(end, 9.0, palette.primary);
            ui.painter().circle_filled(end, 3.5, Color32::WHITE);
        } else {
            ui.painter().circle_stroke(end, 7.5, Stroke::new(1.5, palette.outline));
        }
        response.clicked() && !chosen
    }

    pub(crate) fn button(self, ui: &mut Ui, button: Button<'_>) -> bool {
        let size = button.small_size(ui);
        let (_, end) = self.draw(ui, size.x, Role::Label, None);
        button.put(ui, Rect::from_center_size(end, size))
    }

    /// Leaves `room` at the end, and returns the middle of that.
    fn draw(self, ui: &mut Ui, room: f32, role: Role, state: Option<bool>) -> (Response, Pos2) {
        let (palette, width) = (Palette::of(ui), ui.available_width());
        let left = PADDING + if self.is_indented { ICON + 10.0 } else { 0.0 };
        let right = PADDING + if room > 0.0 { room + GAP } else { 0.0 };
        let value = self.value.map(|value| value.layout(ui, width * 0.42));
        let value_width = value.as_ref().map_or(0.0, |value| value.size().x + GAP);
        let title = self.title.layout(ui, width - left - right - value_width);
        let detail = self.detail.map(|detail| detail.layout(ui, width - left - right));
        let text_height = title.size().y + detail.as_ref().map_or(0.0, |detail| detail.size().y + 1.0);
        divide(ui);
        let sense = if role == Role::Label { Sense::hover() } else { Sense::click() };
        let (place, response) = ui.allocate_exact_size(vec2(width, (text_height + 20.0).max(42.0)), sense);
        response.widget_info(|| WidgetInfo {
            selected: state,
            ..WidgetInfo::labeled(role, ui.is_enabled(), self.title.content)
        });
        let rest: Vec<_> = [self.detail, self.value].iter().flatten().map(|text| text.content).collect();
        if !rest.is_empty() {
            ui.ctx().accesskit_node_builder(response.id, |node| node.set_description(rest.join(". ")));
        }

        if role != Role::Label && is_lit(&response) {
            ui.painter().rect_filled(place.shrink(3.0), CONTROL_CORNER, palette.sunken);
        }
        let top = place.center().y - text_height / 2.0;
        if let Some((icon, tone)) = self.icon {
            // Beside a long detail, the icon stays by the title.
            let middle = place.center().y.min(top + Face::Body.line_height());
            icon.paint(ui, pos2(place.left() + PADDING + ICON / 2.0, middle), ICON, palette.tone(tone));
        }
        if let Some(value) = value {
            let at = pos2(
                place.right() - right - value.size().x,
                top + (Face::Body.line_height() - value.size().y) / 2.0,
            );
            ui.painter().galley(at, value, palette.ink);
        }
        if let Some(detail) = detail {
            ui.painter().galley(pos2(place.left() + left, top + title.size().y + 1.0), detail, palette.ink);
        }
        ui.painter().galley(pos2(place.left() + left, top), title, palette.ink);
        focus_ring(ui, &response, CONTROL_CORNER + 3.0, -3.0);
        (response, pos2(place.right() - PADDING - room / 2.0, place.center().y))
    }
}
