//! One surface's panel: the frame, its title, and a view of its kind that scrolls.

use std::sync::Arc;

use egui::{Key, Rect, Ui, UiBuilder, Vec2, pos2, vec2};
use hermes_relay_core::autopilot::catalogue::{Phrase, overlay as words};
use hermes_relay_core::autopilot::{Content, Markup, Surface};

use super::Scope;
use super::cards::Cards;
use super::checklist::Setup;
use super::chrome::{BAND, band, handle, put};
use super::guide::Welcome;
use super::mail::Mail;
use super::outside::{Link, Page};
use super::picture::Picture;
use super::prose::Prose;
use super::table::Table;
use crate::look::MARGIN;
use crate::look::text::Face;
use crate::widgets::scroll;

pub(super) const USUAL_WIDTH: f32 = 480.0;
pub(super) const LARGEST: Vec2 = vec2(720.0, 520.0);
/// Above and below the title.
const AIR: f32 = 11.0;

/// Draws one kind of content.
pub(super) trait View {
    fn show(&mut self, ui: &mut Ui, scope: Scope<'_>);

    /// The width in points that suits it, margins included.
    fn width(&mut self, _: &Ui) -> f32 {
        USUAL_WIDTH
    }

    /// Whether work on another thread has ended since it was last drawn.
    fn has_news(&mut self) -> bool {
        false
    }
}

pub(super) struct Sheet {
    pub(super) host: String,
    pub(super) surface: Arc<Surface>,
    pub(super) size: Vec2,
    /// The user has closed it, and the scene does not show that yet.
    pub(super) is_closed: bool,
    view: Box<dyn View>,
    untitled: Phrase,
    /// How far it is scrolled. Its window forgets that each time the overlay gives way.
    offset: f32,
}

impl Sheet {
    pub(super) fn new(host: String, surface: Arc<Surface>) -> Self {
        let (view, untitled) = view_of(&surface.content);
        let size = vec2(USUAL_WIDTH, LARGEST.y);
        Self { host, surface, size, is_closed: false, view, untitled, offset: 0.0 }
    }

    /// Takes up the scene's version of it, and says whether it must be drawn again. Leave that the user gave to
    /// load something ends with the content that it was given for.
    pub(super) fn follow(&mut self, surface: &Arc<Surface>) -> bool {
        let is_same = self.surface == *surface;
        // The agent may have drawn the very same again, before its closing was seen here.
        self.is_closed &= Arc::ptr_eq(&self.surface, surface);
        self.surface = Arc::clone(surface);
        if !is_same {
            (self.view, self.untitled) = view_of(&surface.content);
        }
        !is_same || self.view.has_news()
    }

    /// Says whether the user has closed it.
    pub(super) fn show(&mut self, ui: &mut Ui, scope: Scope<'_>) -> bool {
        let (whole, content) = (ui.max_rect(), &self.surface.content);
        let title = Face::Title.text(content.title().unwrap_or(scope.say(self.untitled))).rows(2);
        let line = Rect::from_min_max(whole.min + vec2(MARGIN, BAND + AIR), whole.max - vec2(MARGIN, 0.0));
        let top = line.top() + put(ui, line, title) + AIR - 2.0;
        handle(ui, whole.with_max_y(top));
        let is_closed = band(ui, scope, content.is_agents());

        let place = Rect::from_min_max(pos2(whole.left(), top), whole.max);
        let body = &mut ui.new_child(UiBuilder::new().max_rect(place));
        body.set_clip_rect(place);
        let is_new_window = ui.ctx().cumulative_pass_nr() == 0;
        let area = scroll(body, "body", |ui| {
            if is_new_window {
                ui.scroll_with_delta(vec2(0.0, -self.offset));
            }
            self.view.show(ui, scope);
        });
        if !is_new_window {
            self.offset = area.state.clamped_offset().y;
        }
        let size = vec2(self.view.width(ui), top - whole.top() + area.content_size.y);
        self.size = size.min(LARGEST).ceil();
        is_closed || ui.input(|input| input.key_pressed(Key::Escape))
    }
}

fn view_of(content: &Content) -> (Box<dyn View>, Phrase) {
    match content {
        Content::Document(it) => (Box::new(Prose::new(&it.body_markdown)), words::DOCUMENT),
        Content::EmailList(it) => (Box::new(Mail::new(&it.items)), words::MAIL),
        Content::Table(it) => (Box::new(Table::new(it.columns.clone(), it.rows.clone())), words::TABLE),
        Content::Cards(it) => (Box::new(Cards::new(it.items.clone())), words::CARDS),
        Content::Web(it) => (Box::new(Link(it.url.clone())), words::LINK),
        Content::Image(it) => (Box::new(Picture::image(it)), words::IMAGE),
        Content::Artifact(it) if it.kind == Markup::Svg => (Box::new(Picture::drawing(it)), words::IMAGE),
        Content::Artifact(it) => (Box::new(Page::new(it.clone())), words::PAGE),
        Content::Guide(it) => (Box::new(Welcome(it.clone())), words::AUTOPILOT),
        Content::Setup(it) => (Box::new(Setup::new(it.clone())), words::AUTOPILOT),
    }
}
