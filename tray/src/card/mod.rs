//! The approval card: one request at a time, from every tool service.

mod guard;
mod request;

use std::sync::Arc;
use std::time::Duration;

use egui::{Key, Rect, Ui, UiBuilder, pos2, vec2};
use guard::Guard;
use hermes_relay_app::{Pending, Situation};
use hermes_relay_core::grants::{Answer, QuestionId};
use request::Request;

use crate::connection::host_name;
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{GAP, MARGIN, PADDING, Palette, Tone};
use crate::model::Model;
use crate::task::{Problem, Task};
use crate::widgets::{Banner, Button, Edge, bar, button_row, icon_button, scroll};
use crate::wording;

const HEADER: f32 = 92.0;
const BUTTONS: f32 = 34.0;
const MORE: f32 = 24.0;
/// In points, so that it fits a small laptop's screen.
const TALLEST: f32 = 620.0;

#[derive(Default)]
pub(crate) struct Card {
    shown: Option<Shown>,
    /// Requests that the user has closed the card on. They wait on the overview.
    put_off: Vec<QuestionId>,
}

struct Shown {
    pending: Pending,
    request: Request,
    guard: Guard,
    answer: Option<Task<()>>,
    problem: Option<Problem>,
    /// Whether some of it lay below the view in the last frame.
    has_more: bool,
    height: f32,
}

impl Card {
    /// Keeps to the request that is shown until that closes, so that no other slips under a click.
    pub(crate) fn follow(&mut self, situation: &Situation) {
        let is_open = |id: &QuestionId| situation.pending.iter().any(|pending| pending.question.id == *id);
        self.put_off.retain(is_open);
        self.shown.take_if(|shown| !is_open(&shown.pending.question.id));
        if self.shown.is_none() {
            let next = situation.pending.iter().find(|pending| !self.put_off.contains(&pending.question.id));
            self.shown = next.map(Shown::new);
        }
    }

    pub(crate) fn is_up(&self) -> bool {
        self.shown.is_some()
    }

    /// The height that would show all of the request.
    pub(crate) fn height(&self) -> Option<f32> {
        self.shown.as_ref().map(|shown| shown.height)
    }

    /// Hides it until another request comes. Nothing is answered.
    pub(crate) fn put_off(&mut self, situation: &Situation) {
        self.put_off = situation.pending.iter().map(|pending| pending.question.id.clone()).collect();
        self.shown = None;
    }

    pub(crate) fn bring_back(&mut self) {
        self.put_off.clear();
    }

    pub(crate) fn show(&mut self, ui: &mut Ui, model: &Model) {
        let Some(shown) = &mut self.shown else { return };
        let (situation, mut rest) = (&model.situation, ui.max_rect());
        let is_open = shown.guard.admits(ui);
        if let Some(outcome) = Task::finish(&mut shown.answer) {
            // After a yes, the buttons stay off until word comes that the request is closed.
            (shown.problem, shown.guard) = (outcome.err(), Guard::default());
        }
        let place =
            situation.pending.iter().position(|pending| *pending == shown.pending).unwrap_or_default();
        let mut header = bar(ui, &mut rest, Edge::Top, HEADER);
        let mut footer = bar(ui, &mut rest, Edge::Bottom, shown.footer_height());
        shown.heading(&mut header, situation, place);
        shown.body(&mut ui.new_child(UiBuilder::new().max_rect(rest)));
        if let Some(answer) = shown.buttons(&mut footer, is_open && shown.answer.is_none()) {
            let pending = shown.pending.clone();
            shown.answer = Some(model.task(move |app| Ok(app.answer(&pending, answer)?)));
        }
        if !is_open {
            header.disable();
        }
        let corner = header.max_rect().right_top() + vec2(-24.0, 24.0);
        let next = situation.pending.len() > 1
            && icon_button(&mut header, corner - vec2(30.0, 0.0), Icon::NEXT, "Next request");
        let escaped = is_open && ui.input(|input| input.key_pressed(Key::Escape));
        if icon_button(&mut header, corner, Icon::CROSS, "Decide later") || escaped {
            self.put_off(situation);
        } else if next {
            self.shown = Some(Shown::new(&situation.pending[(place + 1) % situation.pending.len()]));
            ui.ctx().request_repaint();
        }
    }
}

impl Shown {
    fn new(pending: &Pending) -> Self {
        let (pending, request) = (pending.clone(), Request::of(&pending.question));
        Self {
            pending,
            request,
            guard: Guard::default(),
            answer: None,
            problem: None,
            has_more: false,
            height: 320.0,
        }
    }

    fn heading(&self, ui: &mut Ui, situation: &Situation, place: usize) {
        let (question, within) = (&self.pending.question, ui.max_rect().shrink2(vec2(MARGIN + 2.0, 0.0)));
        let mut line = |left: f32, top: f32, right: f32| {
            let rect = Rect::from_min_max(
                within.min + vec2(left, top),
                pos2(within.right() - right, within.bottom()),
            );
            ui.new_child(UiBuilder::new().max_rect(rect))
        };
        let asks = match situation.pending.len() {
            ..2 => "Approval needed".into(),
            count => format!("Approval needed · {} of {count}", place + 1),
        };
        line(22.0, 15.0, 60.0).add(Face::Heading.text(&asks).tone(Tone::Accent).rows(1));
        line(0.0, 38.0, 0.0).add(Face::Title.text(&question.action).rows(1));
        let host =
            Some(host_name(situation, &question.host)).filter(|name| !name.is_empty()).unwrap_or("Hermes");
        let host = hermes_relay_core::text::shorten(host, 24);
        let (left, tone) = self.time_left(situation).unzip();
        let from = [Some(format!("From {host}")), left].into_iter().flatten().collect::<Vec<_>>().join(" · ");
        line(0.0, 63.0, 0.0).add(Face::Caption.text(&from).tone(tone.unwrap_or(Tone::Muted)).rows(1));
        Icon::SHIELD.paint(ui, within.min + vec2(8.0, 23.5), 16.0, Palette::of(ui).tone(Tone::Accent));
        if tone.is_some() {
            ui.ctx().request_repaint_after(Duration::from_secs(1));
        }
    }

    fn time_left(&self, situation: &Situation) -> Option<(String, Tone)> {
        let mut countdowns = situation.services.iter().flat_map(|service| &service.activity.countdowns);
        let countdown = countdowns.find(|countdown| countdown.question == self.pending.question.id)?;
        let seconds = countdown.closes_ms.saturating_sub(wording::now_ms()).div_ceil(1000);
        let left = format!("{}:{:02} left", seconds / 60, seconds % 60);
        Some(match countdown.call_ends_ms {
            Some(_) => (left, Tone::Muted),
            None => (format!("{left}; runs if the agent asks again"), Tone::Caution),
        })
    }

    fn body(&mut self, ui: &mut Ui) {
        let question = Arc::clone(&self.pending.question);
        let area = scroll(ui, question.id.as_str(), |ui| {
            if let Some(problem) = &self.problem {
                Banner { tone: Tone::Bad, title: "Your answer did not arrive", body: &problem.message }
                    .show(ui);
            }
            self.request.show(ui, &question);
        });
        let has_more =
            area.content_size.y - area.state.clamped_offset().y - area.inner_rect.height() > PADDING + GAP;
        self.height = (HEADER + area.content_size.y + self.footer_height()).min(TALLEST).ceil();
        if std::mem::replace(&mut self.has_more, has_more) != has_more {
            ui.ctx().request_repaint();
        }
        if has_more {
            let (palette, place) = (Palette::of(ui), ui.max_rect().with_min_y(ui.max_rect().bottom() - MORE));
            ui.painter().rect_filled(place, 0.0, palette.wash(Tone::Caution));
            let words =
                Face::Heading.text("↓ There is more. Scroll to read all of it").tone(Tone::Caution).centred();
            ui.new_child(UiBuilder::new().max_rect(place.shrink2(vec2(0.0, 3.5)))).add(words);
        }
    }

    fn footer_height(&self) -> f32 {
        2.0 * PADDING + BUTTONS + if self.pending.question.offer.is_empty() { 0.0 } else { GAP + BUTTONS }
    }

    /// Reject comes first for the keyboard, and no button starts with the focus.
    fn buttons(&self, ui: &mut Ui, enabled: bool) -> Option<Answer> {
        let ui = &mut ui.new_child(UiBuilder::new().max_rect(ui.max_rect().shrink2(vec2(MARGIN, PADDING))));
        let reject = Button::new("Reject").enabled(enabled).dangerous();
        // Nobody approves what they have not had in view.
        let allowing = |label| Button::new(label).enabled(enabled && !self.has_more);
        // What offers no rule may be a grant, which lasts.
        let approve = if self.pending.question.offer.is_empty() { "Approve" } else { "Approve once" };
        let [reject, once] = button_row(ui, [reject, allowing(approve).primary()]);
        let [a_while, always] = if self.pending.question.offer.is_empty() {
            [false; 2]
        } else {
            ui.add_space(GAP);
            button_row(ui, [allowing("Allow for 15 minutes"), allowing("Always allow")])
        };
        let answers = [
            (reject, Answer::Reject(None)),
            (once, Answer::Approve),
            (a_while, Answer::ForAWhile),
            (always, Answer::Always),
        ];
        answers.into_iter().find_map(|(pressed, answer)| pressed.then_some(answer))
    }
}
