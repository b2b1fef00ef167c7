use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use arboard::{Clipboard, Error};

use crate::portable::bounded::within;

// The program that owns the clipboard may be asked to produce its content, and may be frozen.
pub(crate) fn read(limit: usize, wait: Duration) -> io::Result<String> {
    let text = within(wait, || Ok(if_held(Clipboard::new()?.get_text())?))?;
    at_most(limit, text.unwrap_or_default())
}

pub(crate) fn read_image(limit: usize, wait: Duration) -> io::Result<Option<Vec<u8>>> {
    let Some(image) = within(wait, || Ok(if_held(Clipboard::new()?.get_image())?))? else { return Ok(None) };
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, image.width as u32, image.height as u32);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&image.bytes)?;
    writer.finish()?;
    at_most(limit, file).map(Some)
}

pub(crate) fn write(text: Arc<str>, wait: Duration) -> io::Result<()> {
    within(wait, move || Ok(Clipboard::new()?.set_text(&*text)?))
}

fn if_held<T>(content: Result<T, Error>) -> Result<Option<T>, Error> {
    match content {
        Err(Error::ContentNotAvailable) => Ok(None),
        content => content.map(Some),
    }
}

fn at_most<T: AsRef<[u8]>>(limit: usize, content: T) -> io::Result<T> {
    if content.as_ref().len() > limit { Err(ErrorKind::FileTooLarge.into()) } else { Ok(content) }
}
