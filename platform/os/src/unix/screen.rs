use std::fs::File;
use std::io::{self, BufReader, ErrorKind};
use std::process::Command;
use std::time::Duration;

use x11rb::connection::Connection;
use x11rb::image::{Image as XImage, PixelLayout};
use x11rb::protocol::randr::{ConnectionExt, MonitorInfo};
use x11rb::protocol::xproto::{Rectangle, Window};
use x11rb::rust_connection::RustConnection;

use super::desktop::{Failure, run, wayland_or_x11, within};
use crate::screen::{Capture, Image};

pub(crate) fn capture(monitor: Option<usize>, wait: Duration) -> io::Result<Capture> {
    if cfg!(target_os = "macos") {
        // `screencapture` puts one monitor in a file, and counts them from 1.
        let index = monitor.unwrap_or(0);
        let directory = tempfile::tempdir()?;
        let (number, path) = (index.saturating_add(1).to_string(), directory.path().join("screen.png"));
        run(Command::new("screencapture").args(["-x", "-t", "png", "-D", &number]).arg(&path), b"", wait)?;
        return Ok(Capture { monitor: Some(index), image: decode(File::open(path)?)? });
    }
    let in_wayland = || match monitor {
        None => decode(run(Command::new("grim").args(["-t", "png", "-"]), b"", wait)?),
        Some(_) => Err(io::Error::new(ErrorKind::Unsupported, "on Wayland, \"display\" can only be \"all\"")),
    };
    Ok(Capture { monitor, image: wayland_or_x11(in_wayland, || within(wait, move || in_x11(monitor)))? })
}

pub(crate) fn decode(file: File) -> io::Result<Image> {
    let mut decoder = png::Decoder::new(BufReader::new(file));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let mut bytes = vec![0; reader.output_buffer_size().ok_or(ErrorKind::FileTooLarge)?];
    let frame = reader.next_frame(&mut bytes)?;
    let pixels = bytes.chunks_exact(frame.color_type.samples());
    let pixels = pixels.map(|pixel| pixel.first_chunk().copied().unwrap_or([pixel[0]; 3])).collect();
    Ok(Image { width: frame.width as usize, height: frame.height as usize, pixels })
}

fn in_x11(monitor: Option<usize>) -> Result<Image, Failure> {
    let (x, screen) = x11rb::connect(None)?;
    let screen = &x.setup().roots[screen];
    let whole = Rectangle { x: 0, y: 0, width: screen.width_in_pixels, height: screen.height_in_pixels };
    let area = match monitor {
        None => whole,
        Some(index) => {
            let area = |it: MonitorInfo| Rectangle { x: it.x, y: it.y, width: it.width, height: it.height };
            let monitors = monitors(&x, screen.root)
                .ok()
                .map(|all| Vec::from_iter(all.into_iter().map(area)))
                .filter(|all| !all.is_empty())
                .unwrap_or(vec![whole]);
            let missing = || format!("there is no monitor {index}; they are 0 to {}", monitors.len() - 1);
            *monitors.get(index).ok_or_else(missing)?
        }
    };
    let (image, visual) = XImage::get(&x, screen.root, area.x, area.y, area.width, area.height)?;
    let mut visuals = screen.allowed_depths.iter().flat_map(|depth| &depth.visuals);
    let visual = visuals.find(|it| it.visual_id == visual).ok_or("the screen's colour format is unknown")?;
    let layout = PixelLayout::from_visual_type(*visual)?;
    let mut pixels = Vec::with_capacity(usize::from(area.width) * usize::from(area.height));
    for row in 0..area.height {
        pixels.extend((0..area.width).map(|column| {
            <[u16; 3]>::from(layout.decode(image.get_pixel(column, row))).map(|level| (level >> 8) as u8)
        }));
    }
    Ok(Image { width: area.width.into(), height: area.height.into(), pixels })
}

/// The primary monitor, then the others in the server's order. A server without RandR 1.5 can't say.
pub(crate) fn monitors(x: &RustConnection, root: Window) -> Result<Vec<MonitorInfo>, Failure> {
    let mut monitors = x.randr_get_monitors(root, true)?.reply()?.monitors;
    monitors.sort_by_key(|monitor| !monitor.primary);
    Ok(monitors)
}
