//! An image or an SVG drawing. One on the web is fetched only when the user says so.

use std::sync::{Arc, Mutex};

use egui::{
    Color32, ColorImage, Id, Rect, Role, Sense, Stroke, StrokeKind, TextureHandle, TextureOptions, Ui,
};
use egui::{Vec2, WidgetInfo, pos2, vec2};
use hermes_relay_app::download;
use hermes_relay_core::autopilot::catalogue::overlay as words;
use hermes_relay_core::autopilot::{Artifact, Image};

use super::Scope;
use super::darkroom::develop;
use super::outside::{action, address};
use super::sheet::{LARGEST, USUAL_WIDTH, View};
use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{GAP, MARGIN, PADDING, Palette, Tone};
use crate::task::{Problem, Task};
use crate::widgets::{Banner, Button, Row, group};

/// The largest file that is fetched, in bytes.
const FETCHED: u64 = 16 << 20;
/// The most that a picture takes, in points. It leaves room for a title and a caption.
const STAGE: Vec2 = vec2(LARGEST.x - 2.0 * MARGIN, LARGEST.y - 120.0);

/// So that a dozen drawings take no more of the machine than one.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub(super) struct Picture {
    state: State,
    alt: Option<String>,
    width: f32,
    /// Lets a task that has waited for its turn see that its picture was closed or replaced.
    is_wanted: Arc<()>,
}

enum State {
    /// At this URL, and not yet allowed.
    Remote(String),
    /// How large to draw it is known only once there is a window.
    Undeveloped(Vec<u8>),
    Developing(Task<ColorImage>, f32),
    /// With its pixels to the point.
    Ready(Arc<ColorImage>, f32),
    Failed(Problem),
}

impl Picture {
    pub(super) fn image(image: &Image) -> Self {
        let remote = || State::Remote(image.src.clone());
        let state = image.embedded().map_or_else(remote, |(_, bytes)| State::Undeveloped(bytes));
        Self { state, alt: image.alt.clone(), width: USUAL_WIDTH, is_wanted: Arc::default() }
    }

    pub(super) fn drawing(artifact: &Artifact) -> Self {
        Self {
            state: State::Undeveloped(artifact.content.clone().into()),
            alt: None,
            width: USUAL_WIDTH,
            is_wanted: Arc::default(),
        }
    }

    fn paint(&self, ui: &mut Ui, image: &Arc<ColorImage>, size: Vec2) {
        // A texture belongs to a window, so the window keeps it, in place of the last picture's.
        let (id, loaded) =
            (Id::unique("picture"), |kept: &(Arc<ColorImage>, TextureHandle)| Arc::ptr_eq(&kept.0, image));
        let (_, texture) = ui.data(|data| data.get_temp(id)).filter(loaded).unwrap_or_else(|| {
            let texture = ui.ctx().load_texture("picture", Arc::clone(image), TextureOptions::LINEAR);
            ui.data_mut(|data| data.insert_temp(id, (Arc::clone(image), texture.clone())));
            (Arc::clone(image), texture)
        });
        let size = size * (ui.available_width() / size.x).min(1.0);
        let (line, response) = ui.allocate_exact_size(vec2(ui.available_width(), size.y), Sense::hover());
        let name = format!("{} × {}", image.width(), image.height());
        response.widget_info(|| WidgetInfo::labeled(Role::Image, true, &name));
        let place = Rect::from_min_size((line.center_top() - vec2(size.x / 2.0, 0.0)).round(), size);
        let whole = Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0));
        ui.painter().image(texture.id(), place, whole, Color32::WHITE);
        ui.painter().rect_stroke(place, 0.0, Stroke::new(1.0, Palette::of(ui).line), StrokeKind::Outside);
        ui.add_space(if self.alt.is_some() { GAP } else { PADDING });
    }
}

impl View for Picture {
    fn show(&mut self, ui: &mut Ui, scope: Scope<'_>) {
        let start = |ui: &Ui, file: Box<dyn FnOnce() -> hermes_relay_app::Result<Vec<u8>> + Send>| {
            let (scale, undrawable) = (ui.pixels_per_point(), scope.say(words::UNDRAWABLE));
            let is_wanted = Arc::downgrade(&self.is_wanted);
            let task = scope.task(move |app| {
                let (file, _turn) = (file()?, ONE_AT_A_TIME.lock());
                let image =
                    is_wanted.upgrade().map(|_| develop(app, &file, STAGE * scale, scale)).transpose()?;
                image.flatten().ok_or_else(|| Problem::new(undrawable))
            });
            State::Developing(task, scale)
        };
        if let State::Undeveloped(bytes) = &mut self.state {
            let bytes = std::mem::take(bytes);
            self.state = start(ui, Box::new(|| Ok(bytes)));
        }
        match &self.state {
            State::Remote(url) => group(ui, |ui| {
                address(ui, Icon::IMAGE, url);
                Row::of(Face::Caption.text(scope.say(words::LOAD_WARNING)))
                    .icon(Icon::GLOBE, Tone::Caution)
                    .show(ui);
            }),
            State::Undeveloped(_) | State::Developing(..) => {
                ui.add_space(100.0);
                ui.add(Face::Body.text(scope.say(words::DRAWING)).muted().centred());
                ui.add_space(120.0);
            }
            State::Ready(image, scale) => {
                self.paint(ui, image, vec2(image.width() as f32, image.height() as f32) / *scale);
            }
            State::Failed(problem) => {
                Banner { tone: Tone::Caution, title: scope.say(words::NOT_SHOWN), body: &problem.message }
                    .show(ui);
            }
        }
        if let Some(alt) = &self.alt {
            ui.add(Face::Caption.text(alt));
            ui.add_space(PADDING);
        }
        if let State::Remote(url) = &self.state
            && action(ui, Button::new(scope.say(words::LOAD)))
        {
            let (url, mut file) = (url.clone(), Vec::new());
            self.state =
                start(ui, Box::new(move || download(&url, FETCHED, &mut file, &mut |_| {}).map(|()| file)));
        }
    }

    fn width(&mut self, _: &Ui) -> f32 {
        self.width
    }

    fn has_news(&mut self) -> bool {
        let State::Developing(task, scale) = &mut self.state else { return false };
        self.state = match task.outcome() {
            None => return false,
            Some(Err(problem)) => State::Failed(problem.clone()),
            Some(Ok(image)) => {
                self.width = USUAL_WIDTH.max(image.width() as f32 / *scale + 2.0 * MARGIN);
                State::Ready(std::mem::take(image).into(), *scale)
            }
        };
        true
    }
}
