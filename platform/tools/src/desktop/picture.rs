//! Turning pixels into a PNG of a size that can be sent.

use std::ops::Range;

use hermes_relay_os::screen::Image;

/// One band of this many rows in every [`BANDS_APART`] stands for an image. That is a prime, to miss a screen's patterns.
const BAND: usize = 8;
const BANDS_APART: usize = 17;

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
        // Encoding is slowest for what does not fit, such as a photograph, so a hopeless attempt is left out.
        let mut size = match estimate(image, budget)? {
            Some(size) if size > budget * 3 / 2 => size,
            _ => match Self::of(image)? {
                png if png.bytes.len() <= budget => return Ok(png),
                png => png.bytes.len(),
            },
        };
        let mut scale = 1.0;
        loop {
            // Size goes roughly with area. The margin makes a second attempt rare, and progress certain.
            scale *= 0.95 * (budget as f64 / size as f64).sqrt();
            let png = Self::of(&shrink(image, scale))?;
            size = png.bytes.len();
            if size <= budget {
                return Ok(png);
            }
        }
    }
}

/// The size of the image's PNG, going by bands of its rows. `None` if it is too small to be far over `budget`.
fn estimate(image: &Image, budget: usize) -> Result<Option<usize>, png::EncodingError> {
    if image.pixels.as_flattened().len() <= 2 * budget {
        return Ok(None);
    }
    let bands = image.pixels.chunks(image.width * BAND).skip(BANDS_APART / 2).step_by(BANDS_APART);
    let pixels: Vec<_> = bands.flatten().copied().collect();
    let Some(height) = pixels.len().checked_div(image.width).filter(|&height| height > 0) else {
        return Ok(None);
    };
    let sample = Png::of(&Image { width: image.width, height, pixels })?;
    Ok(Some(sample.bytes.len() * image.height / height))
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

#[cfg(test)]
mod tests {
    use super::*;

    /// White, but for noise in the first `noisy` of its 900 rows.
    fn image(noisy: usize) -> Image {
        let mut random = fastrand::Rng::with_seed(1);
        let pixel = |at| if at < noisy * 200 { [(); 3].map(|()| random.u8(..)) } else { [255; 3] };
        Image { width: 200, height: 900, pixels: (0..200 * 900).map(pixel).collect() }
    }

    #[test]
    fn a_large_image_that_fits_keeps_every_pixel() {
        let image = image(100);
        let whole = Png::of(&image).unwrap();
        assert_eq!(Png::within(&image, whole.bytes.len()).unwrap().bytes, whole.bytes);
    }

    #[test]
    fn one_that_is_far_too_large_still_uses_most_of_the_budget() {
        for noisy in [450, 900] {
            let size = Png::within(&image(noisy), 60_000).unwrap().bytes.len();
            assert!((40_000..=60_000).contains(&size), "{size}");
        }
    }
}
