//! A kept screenshot, in a window of its own.

use std::io::Cursor;
use std::sync::Arc;

use egui::{Color32, ColorImage, Key, Rect, Role, Sense, TextureHandle, TextureOptions, Ui, UiBuilder, Vec2};
use egui::{WidgetInfo, pos2, vec2};

use crate::look::icon::Icon;
use crate::look::text::Face;
use crate::look::{MARGIN, Tone};
use crate::model::Model;
use crate::task::{Outcome, Problem, Task};
use crate::widgets::{Banner, Edge, bar, icon_button};

/// More than any desk of monitors has. A small file can claim any size.
const MOST_PIXELS: u64 = 100_000_000;

pub(crate) struct Viewer {
    title: String,
    image: Task<Arc<ColorImage>>,
    /// With the factor that it was reduced by. It belongs to the window's context.
    texture: Option<(usize, TextureHandle)>,
}

impl Model {
    pub(crate) fn view_screenshot(&mut self, title: String, id: String) {
        let image = self.task(move |app| match app.store().evidence(&id)? {
            Some(png) => decode(&png).map(Arc::new),
            None => Err(Problem::new("this screenshot is no longer kept. Settings says how long they are")),
        });
        self.viewer = Some(Viewer { title, image, texture: None });
    }
}

impl Viewer {
    /// Says whether the user has closed it.
    pub(crate) fn show(&mut self, ui: &mut Ui) -> bool {
        let mut rest = ui.max_rect();
        let header = &mut bar(ui, &mut rest, Edge::Top, 44.0);
        let line = header.max_rect().shrink2(vec2(MARGIN, 13.0));
        header.new_child(UiBuilder::new().max_rect(line)).add(Face::Strong.text(&self.title).rows(1));
        let closed = icon_button(header, line.right_center() - vec2(8.0, 0.0), Icon::CROSS, "Close");
        let stage = Rect::from_min_max(rest.min + vec2(MARGIN, 0.0), rest.max - Vec2::splat(MARGIN));
        match self.image.outcome() {
            None => {}
            Some(Err(problem)) => {
                Banner { tone: Tone::Caution, title: "Nothing to show", body: &problem.message }
                    .show(&mut ui.new_child(UiBuilder::new().max_rect(stage)))
            }
            Some(Ok(image)) => {
                let size = vec2(image.width() as f32, image.height() as f32) / ui.pixels_per_point();
                let scale = (stage.size() / size).min_elem().clamp(0.001, 1.0);
                let factor = scale.recip() as usize;
                self.texture.take_if(|(reduced, _)| *reduced != factor);
                let load = || {
                    (
                        factor,
                        ui.ctx().load_texture("screenshot", reduce(image, factor), TextureOptions::LINEAR),
                    )
                };
                let (_, texture) = self.texture.get_or_insert_with(load);
                let place = Rect::from_center_size(stage.center(), size * scale);
                let name = format!("Screenshot of {} by {} pixels", image.width(), image.height());
                ui.allocate_rect(place, Sense::hover())
                    .widget_info(|| WidgetInfo::labeled(Role::Image, true, &name));
                ui.painter().image(
                    texture.id(),
                    place,
                    Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)),
                    Color32::WHITE,
                );
            }
        }
        closed || ui.input(|input| input.key_pressed(Key::Escape))
    }
}

fn decode(png: &[u8]) -> Outcome<ColorImage> {
    let damaged =
        |why: &dyn ToString| Problem::new(format!("this screenshot is damaged: {}", why.to_string()));
    let mut decoder = png::Decoder::new(Cursor::new(png));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().map_err(|error| damaged(&error))?;
    let (width, height) = reader.info().size();
    let room = reader.output_buffer_size().filter(|_| u64::from(width) * u64::from(height) <= MOST_PIXELS);
    let mut bytes = vec![0; room.ok_or_else(|| damaged(&"it is too large"))?];
    let frame = reader.next_frame(&mut bytes).map_err(|error| damaged(&error))?;
    let pixels = bytes[..frame.buffer_size()].chunks(frame.color_type.samples()).map(|pixel| match *pixel {
        [red, green, blue, ..] => Color32::from_rgb(red, green, blue),
        _ => Color32::from_gray(pixel[0]),
    });
    Ok(ColorImage::new([frame.width as usize, frame.height as usize], pixels.collect()))
}

/// Averages squares of pixels. Drawing mixes only four, and would lose thin strokes.
fn reduce(image: &ColorImage, factor: usize) -> ColorImage {
    let [width, height] = image.resolution().map(|length| length.div_ceil(factor));
    let mut sums = vec![[0_u32; 4]; width * height];
    for (y, row) in image.pixels().chunks(image.width()).enumerate() {
        for (x, pixel) in row.iter().enumerate() {
            let [red, green, blue, count] = &mut sums[y / factor * width + x / factor];
            *red += u32::from(pixel.r());
            *green += u32::from(pixel.g());
            *blue += u32::from(pixel.b());
            *count += 1;
        }
    }
    let mean = |[red, green, blue, count]: [u32; 4]| {
        Color32::from_rgb((red / count) as u8, (green / count) as u8, (blue / count) as u8)
    };
    ColorImage::new([width, height], sums.into_iter().map(mean).collect())
}
