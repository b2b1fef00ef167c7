//! Pictures that the user sends: from a file, the clipboard or the screen, made to fit a relay's limit.

use std::io::{self, Cursor};
use std::time::Duration;

use hermes_relay_os::{clipboard, screen};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Rgb, RgbImage};

/// The largest image that is read, in bytes.
pub const PICTURE_BYTES: usize = 25 << 20;

const WAIT: Duration = Duration::from_secs(10);
/// Small text stays legible at this quality.
const JPEG_QUALITY: u8 = 85;

/// An encoded image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Picture {
    /// `png`, `jpeg`, `gif` or `webp`.
    pub format: &'static str,
    /// Its width and height.
    pub size: (u32, u32),
    /// Its width and height before, if it had to be encoded anew to fit.
    pub shrunk_from: Option<(u32, u32)>,
    /// The file.
    pub bytes: Vec<u8>,
}

/// Why there is no picture.
#[derive(Debug, thiserror::Error)]
pub enum PictureError {
    /// The clipboard holds something else, or nothing.
    #[error("the clipboard holds no image; copy one first")]
    NoImage,
    /// The clipboard could not be read.
    #[error("cannot read the clipboard: {0}")]
    Clipboard(io::Error),
    /// The screen could not be captured.
    #[error("cannot capture the screen: {0}")]
    Screen(io::Error),
    /// The bytes are of some other kind.
    #[error("it is not a PNG, JPEG, GIF or WebP image")]
    Format,
    /// The image is damaged, or too large to decode.
    #[error("the image cannot be read: {0}")]
    Unreadable(#[from] ImageError),
}

impl Picture {
    /// The image in `bytes`: untouched if it is within `budget`, else as a JPEG that is.
    pub fn fit(bytes: Vec<u8>, budget: usize) -> Result<Self, PictureError> {
        let kind = image::guess_format(&bytes).map_err(|_| PictureError::Format)?;
        let format = match kind {
            ImageFormat::Png => "png",
            ImageFormat::Jpeg => "jpeg",
            ImageFormat::Gif => "gif",
            ImageFormat::WebP => "webp",
            _ => return Err(PictureError::Format),
        };
        let reader = || ImageReader::with_format(Cursor::new(&bytes), kind);
        let size = reader().into_dimensions()?;
        if bytes.len() <= budget {
            return Ok(Self { format, size, shrunk_from: None, bytes });
        }
        // Only `decode` holds an image to the library's memory limit, and only a decoder knows its orientation.
        let mut image = reader().decode()?;
        image.apply_orientation(reader().into_decoder()?.orientation()?);
        Self::shrink(&on_white(image), budget)
    }

    /// The image on the clipboard.
    pub fn from_clipboard(budget: usize) -> Result<Self, PictureError> {
        let bytes = clipboard::read_image(PICTURE_BYTES, WAIT).map_err(PictureError::Clipboard)?;
        Self::fit(bytes.ok_or(PictureError::NoImage)?, budget)
    }

    /// One monitor, where the primary is 0, or all of them.
    pub fn from_screen(monitor: Option<usize>, budget: usize) -> Result<Self, PictureError> {
        let image = screen::capture(monitor, WAIT).map_err(PictureError::Screen)?.image;
        let image =
            RgbImage::from_raw(image.width as u32, image.height as u32, image.pixels.into_flattened());
        let mut png = Cursor::new(Vec::new());
        image.expect("a capture has width × height pixels").write_to(&mut png, ImageFormat::Png)?;
        Self::fit(png.into_inner(), budget)
    }

    /// Gives up exact colours first, and pixels only if that is not enough.
    fn shrink(original: &RgbImage, budget: usize) -> Result<Self, PictureError> {
        let mut scaled = None;
        loop {
            let (image, mut bytes) = (scaled.as_ref().unwrap_or(original), Vec::new());
            JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(image)?;
            let size = image.dimensions();
            if bytes.len() <= budget || size == (1, 1) {
                return Ok(Self { format: "jpeg", size, shrunk_from: Some(original.dimensions()), bytes });
            }
            // Size goes roughly with area. The margin makes another attempt rare, and progress certain.
            let scale = 0.95 * (budget as f64 / bytes.len() as f64).sqrt();
            let [width, height] = [size.0, size.1].map(|side| ((f64::from(side) * scale) as u32).max(1));
            scaled = Some(image::imageops::thumbnail(original, width, height));
        }
    }
}

/// JPEG has no transparency, and what is hidden under it is usually black, as the drawing is.
fn on_white(image: DynamicImage) -> RgbImage {
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image[(x, y)].0.map(u32::from);
        Rgb([red, green, blue].map(|level| (255 - (255 - level) * alpha / 255) as u8))
    })
}

#[cfg(test)]
mod tests {
    use image::{Rgba, RgbaImage};

    use super::*;

    /// Noise on the left, which no encoding shrinks, and nothing on the right.
    fn png() -> Vec<u8> {
        let mut random = fastrand::Rng::with_seed(1);
        let pixel = |x, _| if x < 100 { Rgba([random.u8(..), random.u8(..), 0, 255]) } else { Rgba([0; 4]) };
        let mut png = Cursor::new(Vec::new());
        RgbaImage::from_fn(200, 100, pixel).write_to(&mut png, ImageFormat::Png).expect("it encodes");
        png.into_inner()
    }

    #[test]
    fn an_image_that_fits_is_sent_as_it_is() {
        let picture = Picture::fit(png(), png().len()).expect("it is a PNG");
        assert_eq!(picture, Picture { format: "png", size: (200, 100), shrunk_from: None, bytes: png() });
    }

    #[test]
    fn a_larger_one_shrinks_in_proportion_onto_white() {
        let picture = Picture::fit(png(), 3000).expect("it is a PNG");
        let sent = image::load_from_memory(&picture.bytes).expect("it is a JPEG").into_rgb8();

        assert!(picture.bytes.len() <= 3000);
        assert_eq!((picture.shrunk_from, picture.size), (Some((200, 100)), sent.dimensions()));
        assert!(sent.width() > 40 && sent.width().abs_diff(2 * sent.height()) <= 3, "{:?}", picture.size);
        assert!(sent[(sent.width() - 1, 0)].0.iter().all(|level| *level > 245));
    }

    #[test]
    fn what_is_no_image_is_refused_whatever_its_name() {
        assert!(matches!(Picture::fit(b"hello".into(), 1000), Err(PictureError::Format)));
        assert!(matches!(Picture::fit(png()[..20].into(), 1000), Err(PictureError::Unreadable(_))));
    }
}
