//! The main window: a header, one page, and the tabs.

use egui::{Key, Modifiers, Rect, Role, Sense, Ui, UiBuilder, WidgetInfo, pos2, vec2};

use crate::dialog;
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{CONTROL_CORNER, MARGIN, Palette, Tone};
use crate::model::Model;
use crate::pages::{Activity, Hosts, Overview, Settings};
use crate::widgets::{Banner, Edge, bar, focus_ring, icon_button, is_lit, scroll};

pub(crate) trait Page {
    fn title(&self, model: &Model) -> String;

    fn show(&mut self, ui: &mut Ui, model: &mut Model);
}

/// Where to go once this frame is drawn.
pub(crate) enum Move {
    Into(Box<dyn Page>),
    Back,
    Tab(Tab),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tab {
    Overview,
    Hosts,
    Activity,
    Settings,
}

const TABS: [(Tab, &str, Icon, Key); 4] = [
    (Tab::Overview, "Overview", Icon::HOME, Key::Num1),
    (Tab::Hosts, "Hosts", Icon::HOST, Key::Num2),
    (Tab::Activity, "Activity", Icon::PULSE, Key::Num3),
    (Tab::Settings, "Settings", Icon::SLIDERS, Key::Num4),
];

pub(crate) struct Panel {
    tab: Tab,
    /// The tab's own page, and those opened from it. Each has a number, so that it starts at its top.
    pages: Vec<(u64, Box<dyn Page>)>,
    opened: u64,
}

impl Panel {
    pub(crate) fn new() -> Self {
        Self { tab: Tab::Overview, pages: vec![(0, Box::new(Overview::default()))], opened: 0 }
    }

    /// Says whether the user has closed it. With `is_popup`, it has no frame to do that by.
    pub(crate) fn show(&mut self, ui: &mut Ui, model: &mut Model, is_popup: bool) -> bool {
        self.follow(model);
        let (mut rest, is_deep) = (ui.max_rect(), self.pages.len() > 1);
        let escapes = model.dialog.is_none() && !ui.ctx().text_edit_focused();
        let escaped = escapes && ui.input_mut(|input| input.consume_key(Modifiers::NONE, Key::Escape));
        let (number, page) = self.pages.last_mut().expect("a tab has its own page");
        let (back, close) =
            header(&mut bar(ui, &mut rest, Edge::Top, 52.0), &page.title(model), is_deep, is_popup);
        let mut tab_bar = bar(ui, &mut rest, Edge::Bottom, 56.0);
        let mut body = ui.new_child(UiBuilder::new().max_rect(rest));
        problem(&mut body, model);
        scroll(&mut body, *number, |ui| ui.push_id(*number, |ui| page.show(ui, model)));
        if let Some(tab) = tabs(&mut tab_bar, self.tab).filter(|_| model.dialog.is_none()) {
            model.next = Some(Move::Tab(tab));
        }
        dialog::show(ui, model);
        if back || (escaped && is_deep) {
            model.next = Some(Move::Back);
        }
        if model.next.is_some() {
            ui.ctx().request_repaint();
        }
        close || (escaped && !is_deep && is_popup)
    }

    fn follow(&mut self, model: &mut Model) {
        let page: Box<dyn Page> = match model.next.take() {
            None => return,
            Some(Move::Back) => return self.pages.truncate((self.pages.len() - 1).max(1)),
            Some(Move::Into(page)) => page,
            Some(Move::Tab(tab)) => {
                self.tab = tab;
                self.pages.clear();
                match tab {
                    Tab::Overview => Box::new(Overview::default()),
                    Tab::Hosts => Box::new(Hosts),
                    Tab::Activity => Box::new(Activity::default()),
                    Tab::Settings => Box::new(Settings::default()),
                }
            }
        };
        (self.opened, model.problem) = (self.opened + 1, None);
        self.pages.push((self.opened, page));
    }
}

/// Says whether Back and Close were pressed.
fn header(ui: &mut Ui, title: &str, has_back: bool, has_close: bool) -> (bool, bool) {
    let place = ui.max_rect().shrink2(vec2(MARGIN + 2.0, 0.0));
    let back = has_back && icon_button(ui, place.left_center() + vec2(8.0, 0.0), Icon::BACK, "Back");
    let top = place.center().y - Face::Title.line_height() / 2.0;
    let left = place.left() + if has_back { 28.0 } else { 0.0 };
    let line = Rect::from_min_max(pos2(left, top), place.max - vec2(28.0, 0.0));
    ui.new_child(UiBuilder::new().max_rect(line)).add(Face::Title.text(title).rows(1));
    (back, has_close && icon_button(ui, place.right_center() - vec2(10.0, 0.0), Icon::CROSS, "Close"))
}

/// It stays above the page, so that it is seen wherever that is scrolled to.
fn problem(ui: &mut Ui, model: &mut Model) {
    let Some(problem) = &model.problem else { return };
    let body = hermes_relay_core::text::shorten(&format!("{}\n{}", problem.message, problem.advice), 500)
        .into_owned();
    let banner = Banner { tone: Tone::Bad, title: "That did not work", body: body.trim() };
    let margin = egui::Margin::symmetric(MARGIN as i8, 0);
    if egui::Frame::new().inner_margin(margin).show(ui, |ui| banner.dismissible(ui)).inner {
        model.problem = None;
    }
}

fn tabs(ui: &mut Ui, current: Tab) -> Option<Tab> {
    let (palette, strip, mut chosen) = (Palette::of(ui), ui.max_rect().shrink2(vec2(8.0, 4.0)), None);
    let size = vec2(strip.width() / TABS.len() as f32, strip.height());
    for (tab, label, icon, key) in TABS {
        let place = Rect::from_min_size(strip.min + vec2(size.x * f32::from(tab as u8), 0.0), size);
        let response = ui.allocate_rect(place, Sense::click());
        response.widget_info(|| WidgetInfo::selected(Role::Tab, true, tab == current, label));
        let tone = match (tab == current, is_lit(&response)) {
            (true, _) => Tone::Accent,
            (false, true) => Tone::Plain,
            (false, false) => Tone::Muted,
        };
        icon.paint(ui, place.center_top() + vec2(0.0, 16.0), 20.0, palette.tone(tone));
        let face = if tab == current { Face::Heading } else { Face::Caption };
        let galley = face.text(label).tone(tone).layout(ui, f32::INFINITY);
        ui.painter().galley(place.center_top() + vec2(-galley.size().x / 2.0, 29.0), galley, palette.ink);
        focus_ring(ui, &response, CONTROL_CORNER + 2.0, -2.0);
        if response.clicked() || ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, key)) {
            chosen = Some(tab);
        }
    }
    chosen
}
