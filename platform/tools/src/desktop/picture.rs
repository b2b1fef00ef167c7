//! Turning pixels into a PNG of a size that can be sent.

use std::ops::Range;

use hermes_relay_os::screen::Image;

/// An encoded image.
pub(crate) struct Png {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) bytes: Vec<u8>,
}

impl Png {
    pub(crate) fn of(image: &Image) -> Result<Self, png::EncodingError> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, image.width as u32, image.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(image.pixels.as_flattened())?;
        writer.finish()?;
        Ok(Self { width: image.width, height: image.height, bytes })
    }

    /// The image, scaled down no further than it takes to fit in `budget` bytes.
    pub(crate) fn within(image: &Image, budget: usize) -> Result<Self, png::EncodingError> {
        let (mut png, mut scale) = (Self::of(image)?, 1.0);
        while png.bytes.len() > budget {
            // Size goes roughly with area. The margin makes a second attempt rare, and progress certain.
            scale *= 0.95 * (budget as f64 / png.bytes.len() as f64).sqrt();
            png = Self::of(&shrink(image, scale))?;
        }
        Ok(png)
    }
}

/// Each new pixel is the mean of those that it covers, so thin lines fade but don't vanish.
fn shrink(image: &Image, scale: f64) -> Image {
    let [width, height] = [image.width, image.height].map(|side| (side as f64 * scale).ceil() as usize);
    let mut pixels = Vec::with_capacity(width * height);
    for rows in spans(image.height, height) {
        pixels.extend(spans(image.width, width).map(|columns| {
            let covered = rows.clone().flat_map(|row| &image.pixels[row * image.width..][columns.clone()]);
            let sum = covered.fold([0; 3], |sum, pixel| [0, 1, 2].map(|c| sum[c] + usize::from(pixel[c])));
            sum.map(|level| (level / (rows.len() * columns.len())) as u8)
        }));
    }
    Image { width, height, pixels }
}

/// `length` cut into `parts` runs, none of them empty.
fn spans(length: usize, parts: usize) -> impl Iterator<Item = Range<usize>> {
    (0..parts).map(move |part| part * length / parts..(part + 1) * length / parts)
}
