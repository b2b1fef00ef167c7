//! Turns an image file or an SVG drawing into pixels, in a process of its own.
//!
//! A small file can take any amount of memory, stack or time to draw. Surfaces are stored, so one that brought the
//! overlay down would do so again at each start.

use std::io::{self, Cursor, Read, Write};
use std::process::{ExitCode, Stdio};
use std::thread;
use std::time::Duration;

use egui::{ColorImage, Vec2, vec2};
use hermes_relay_app::{App, Error, Program};
use hermes_relay_os::panel;
use image::ImageReader;
use resvg::tiny_skia::{Color, Pixmap, Transform};
use resvg::usvg::{self, Font, FontData, FontFamily, FontKey, FontResolver, FontdbResolver, fontdb};

use crate::look::FONTS;

/// Given this and a width, a height and a scale, the program draws the file on its standard input.
pub const ARGUMENT: &str = "--draw-picture";

const MEMORY: u64 = 1 << 30;
const TIME: Duration = Duration::from_secs(20);
const MOST_PIXELS: u64 = 50_000_000;

/// The picture at `scale` pixels to the point, reduced to fit `room` pixels. `None` if it cannot be drawn.
pub(super) fn develop(app: &App, file: &[u8], room: Vec2, scale: f32) -> Result<Option<ColorImage>, Error> {
    let mut command = app.command(Program::Tray)?;
    command.arg(ARGUMENT).args([room.x, room.y, scale].map(|number| number.to_string()));
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let output = child.and_then(|mut child| {
        _ = child.stdin.take().map(|mut input| input.write_all(file));
        child.wait_with_output()
    });
    let output = output.map_err(|error| Error::System("start drawing", error))?;
    Ok(output.stdout.split_first_chunk().filter(|_| output.status.success()).and_then(|(width, pixels)| {
        let width = u32::from_le_bytes(*width) as usize;
        let height =
            (pixels.len() / 4).checked_div(width).filter(|height| width * height * 4 == pixels.len())?;
        Some(ColorImage::from_rgba_unmultiplied([width, height], pixels))
    }))
}

/// The other process. It writes the width, then the pixels.
pub fn run(numbers: [&str; 3]) -> ExitCode {
    thread::spawn(|| {
        thread::sleep(TIME);
        std::process::exit(1);
    });
    let draw = || -> Option<()> {
        let [width, height, scale] = numbers.map(|number| number.parse::<f32>().ok());
        let (room, mut file) = (vec2(width?, height?), Vec::new());
        // Where the system cannot limit memory, the time still does.
        _ = panel::limit_memory(MEMORY);
        io::stdin().read_to_end(&mut file).ok()?;
        let (width, pixels) = if image::guess_format(&file).is_ok() {
            photo(&file, room, scale?)?
        } else {
            drawing(&file, room, scale?)?
        };
        let mut output = io::stdout().lock();
        output
            .write_all(&width.to_le_bytes())
            .and_then(|()| output.write_all(&pixels))
            .and_then(|()| output.flush())
            .ok()
    };
    draw().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// The pixels that `size` takes at `scale`, or at less if that is too large.
fn fitted(size: Vec2, room: Vec2, scale: f32) -> [u32; 2] {
    let size = size * (room / size).min_elem().min(scale);
    [size.x, size.y].map(|length| (length.round() as u32).max(1))
}

fn photo(file: &[u8], room: Vec2, scale: f32) -> Option<(u32, Vec<u8>)> {
    use image::ImageDecoder;
    let mut decoder = ImageReader::new(Cursor::new(file)).with_guessed_format().ok()?.into_decoder().ok()?;
    let ((width, height), orientation) = (decoder.dimensions(), decoder.orientation().ok()?);
    (u64::from(width) * u64::from(height) <= MOST_PIXELS).then_some(())?;
    let mut image = image::DynamicImage::from_decoder(decoder).ok()?;
    image.apply_orientation(orientation);
    let [width, height] = fitted(vec2(image.width() as f32, image.height() as f32), room, scale);
    let image = image::imageops::resize(&image.into_rgba8(), width, height, image::imageops::Triangle);
    Some((width, image.into_raw()))
}

/// It is drawn on white, as a browser would. No script runs, and only `data:` references are followed.
fn drawing(file: &[u8], room: Vec2, scale: f32) -> Option<(u32, Vec<u8>)> {
    let fonts = Fonts(FontdbResolver::new(|| {
        let mut all = fontdb::Database::new();
        FONTS.iter().for_each(|font| all.load_font_data(font.to_vec()));
        all.load_system_fonts();
        all
    }));
    let mut resolvers = usvg::Resolvers { font: &fonts, ..usvg::Resolvers::default() };
    resolvers.image_href.resolve_string = Box::new(|_, _, _| None);
    let source = str::from_utf8(file).ok()?.trim_start_matches('\u{feff}').trim_start();
    let tree = usvg::Tree::from_str(source, &usvg::Options::default(), &resolvers).ok()?;
    let size = vec2(tree.size().width(), tree.size().height());
    // An icon's own size would be lost in a panel.
    let [width, height] = fitted(size, room, scale * (240.0 / size.max_elem()).max(1.0));
    let mut canvas = Pixmap::new(width, height)?;
    canvas.fill(Color::WHITE);
    resvg::render(
        &tree,
        Transform::from_scale(width as f32 / size.x, height as f32 / size.y),
        &mut canvas.as_mut(),
    );
    Some((width, canvas.take()))
}

/// Text is set in the built-in fonts. The system's are listed only for a letter that those lack.
struct Fonts(FontdbResolver);

impl FontResolver for Fonts {
    fn select_font(&self, font: &Font) -> Option<FontKey> {
        let is_code = font.families().contains(&FontFamily::Monospace);
        Some(FontKey(if is_code { 2 } else { (font.weight() > 500).into() }))
    }

    fn select_fallback(&self, letter: char, font: &Font, used: &[FontKey]) -> Option<FontKey> {
        self.0.select_fallback(letter, font, used)
    }

    fn load(&self, key: FontKey) -> Option<FontData> {
        FONTS.get(key.0 as usize).map(|font| FontData::new(*font, 0)).or_else(|| self.0.load(key))
    }
}
