//! What Autopilot has and lacks, with the command for each gap.

use egui::{Frame, Margin, Rect, Ui, vec2};
use hermes_relay_core::autopilot::catalogue::overlay::{CHECK_AGAIN, COPIED, COPY, MISSING, READY};
use hermes_relay_core::autopilot::{Check, CheckStatus, Checklist, Order};

use super::sheet::View;
use super::{Scope, order_from};
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{CONTROL_CORNER, GAP, PADDING, Palette, Tone};
use crate::widgets::{Button, Row, group};

pub(super) struct Setup {
    checklist: Checklist,
    /// The item whose command was copied last.
    copied: Option<usize>,
}

impl Setup {
    pub(super) fn new(checklist: Checklist) -> Self {
        Self { checklist, copied: None }
    }
}

impl View for Setup {
    fn show(&mut self, ui: &mut Ui, scope: Scope<'_>) {
        let verdict = Row::of(Face::Body.text(&self.checklist.subtitle));
        if group(ui, |ui| verdict.button(ui, Button::new(scope.say(CHECK_AGAIN)))) {
            order_from(scope.app, scope.host, Order::Setup);
        }
        group(ui, |ui| {
            for (index, Check { label, status, detail, fix }) in self.checklist.items.iter().enumerate() {
                let row = Row::of(Face::Strong.text(label)).detail(detail.as_deref().unwrap_or_default());
                match status {
                    CheckStatus::Ok => row.icon(Icon::CHECK, Tone::Good).value(scope.say(READY), Tone::Good),
                    CheckStatus::Warn => {
                        row.icon(Icon::ALERT, Tone::Caution).value(scope.say(MISSING), Tone::Caution)
                    }
                    CheckStatus::Info => row.icon(Icon::INFO, Tone::Muted),
                }
                .show(ui);
                let button = Button::new(scope.say(if self.copied == Some(index) { COPIED } else { COPY }));
                if let Some(fix) = fix.as_ref().filter(|fix| command(ui, fix, button.about(label))) {
                    ui.ctx().copy_text(fix.clone());
                    self.copied = Some(index);
                }
            }
        });
    }
}

/// Says whether the button beside it was pressed.
fn command(ui: &mut Ui, command: &str, button: Button<'_>) -> bool {
    let size = button.small_size(ui);
    let frame = Frame::new()
        .outer_margin(Margin { left: 40, right: (PADDING + size.x + GAP) as i8, top: -2, bottom: 10 })
        .inner_margin(Margin::symmetric(8, 4))
        .corner_radius(CONTROL_CORNER)
        .fill(Palette::of(ui).sunken);
    let line = frame.show(ui, |ui| ui.add(Face::Code.text(command))).inner.rect;
    button.put(ui, Rect::from_min_size(line.right_top() + vec2(8.0 + GAP, -4.0), size))
}
