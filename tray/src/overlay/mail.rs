//! Numbered messages, so that the user can say "the third one". A click unfolds one.

use egui::{Frame, Margin, Role, Sense, Stroke, Ui, WidgetInfo, pos2, vec2};
use hermes_relay_core::autopilot::Email;

use super::Scope;
use super::lazy::Lazy;
use super::prose::Prose;
use super::sheet::View;
use crate::look::icon::Icon;
use crate::look::text::{Face, Text};
use crate::look::{CONTROL_CORNER, GAP, PADDING, Palette, Tone};
use crate::widgets::{focus_ring, group, is_lit};

/// Where the text starts, clear of the number.
const INDENT: f32 = 48.0;
const AIR: f32 = 10.0;

pub(super) struct Mail {
    /// Each with its body, while that is unfolded.
    messages: Vec<(Email, Option<Prose>)>,
    lazy: Lazy,
}

impl Mail {
    pub(super) fn new(items: &[Email]) -> Self {
        let messages = items.iter().map(|email| (email.clone(), None)).collect();
        Self { messages, lazy: Lazy::new(items.len(), 73.0) }
    }
}

impl View for Mail {
    fn show(&mut self, ui: &mut Ui, scope: Scope<'_>) {
        group(ui, |ui| {
            self.lazy.show(ui, |ui, index| {
                let (email, body) = &mut self.messages[index];
                if summary(ui, index + 1, email, body.is_some()) && body.take().is_none() {
                    *body = Some(Prose::new(email.body_markdown.as_deref().unwrap_or_default()));
                }
                if let Some(body) = body.as_mut().filter(|_| email.body_markdown.is_some()) {
                    let margin = Margin { left: INDENT as i8, right: PADDING as i8, top: 0, bottom: 0 };
                    Frame::new().inner_margin(margin).show(ui, |ui| body.show(ui, scope));
                }
            });
        });
    }
}

/// Says whether it was pressed. Unfolded, nothing of it is cut short.
fn summary(ui: &mut Ui, number: usize, email: &Email, is_open: bool) -> bool {
    let (palette, width) = (Palette::of(ui), ui.available_width());
    let room = width - INDENT - PADDING - 20.0;
    let date =
        email.date.as_ref().map(|date| Face::Caption.text(date).muted().rows(1).layout(ui, room * 0.4));
    let names = [&email.from, &email.subject].into_iter().flatten().zip([Face::Strong, Face::Body]);
    let snippet = email.snippet.as_ref().filter(|_| !is_open || email.body_markdown.is_none());
    let texts: Vec<Text<'_>> = names
        .map(|(name, face)| face.text(name))
        .chain(snippet.map(|it| Face::Caption.text(it).muted()))
        .collect();
    let layout = |(row, text): (usize, &Text<'_>)| {
        let beside = date.as_ref().filter(|_| row == 0).map_or(0.0, |date| date.size().x + GAP);
        text.rows(if is_open { usize::MAX } else { 1 }).layout(ui, room - beside)
    };
    let lines: Vec<_> = texts.iter().enumerate().map(layout).collect();
    let height = lines.iter().map(|line| line.size().y).sum::<f32>().max(22.0) + 2.0 * AIR;
    let (place, response) = ui.allocate_exact_size(vec2(width, height), Sense::click());
    let name = format!("{number}. {}", texts.first().map_or("", |text| text.content));
    response.widget_info(|| WidgetInfo {
        selected: Some(is_open),
        ..WidgetInfo::labeled(Role::DisclosureTriangle, true, &name)
    });
    let rest: Vec<_> = texts.iter().skip(1).map(|text| text.content).chain(email.date.as_deref()).collect();
    ui.ctx().accesskit_node_builder(response.id, |node| node.set_description(rest.join(". ")));

    let painter = ui.painter();
    if number > 1 {
        painter.hline(place.x_range().shrink(PADDING), place.top(), Stroke::new(1.0, palette.line));
    }
    if is_lit(&response) {
        painter.rect_filled(place.shrink(3.0), CONTROL_CORNER, palette.sunken);
    }
    let badge = place.min + vec2(PADDING + 12.0, AIR + 11.0);
    let digits = Face::Heading.text(&number.to_string()).tone(Tone::Agent).layout(ui, f32::INFINITY);
    painter.circle_filled(badge, 12.0, palette.wash(Tone::Agent));
    painter.galley(badge - digits.size() / 2.0, digits, palette.ink);
    let mut at = place.min + vec2(INDENT, AIR);
    if let Some(date) = date {
        painter.galley(pos2(at.x + room - date.size().x, at.y + 1.0), date, palette.ink);
    }
    let arrow = if is_open { Icon::DOWN } else { Icon::NEXT };
    arrow.paint(ui, pos2(place.right() - PADDING - 5.0, at.y + 9.5), 12.0, palette.muted);
    for line in lines {
        let step = line.size().y;
        painter.galley(at, line, palette.ink);
        at.y += step;
    }
    focus_ring(ui, &response, CONTROL_CORNER + 3.0, -3.0);
    response.clicked()
}
