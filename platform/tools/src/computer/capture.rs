//! Pictures of the desktop, with what the agent may not see painted over.

use std::io;
use std::time::Duration;

use hermes_relay_core::computer::{Capture, Code, Rect, Surface, Warrant};
use hermes_relay_core::tools::desktop::Monitors;
use hermes_relay_os::control::Desktop;
use hermes_relay_os::screen::Image;
use serde_json::{Value, json};

use super::Stop;
use crate::Call;
use crate::desktop::deliver;

const WAIT: Duration = Duration::from_secs(20);
const PAINT: [u8; 3] = [32; 3];

pub(super) fn take(
    desktop: &dyn Desktop,
    order: &Capture,
    warrant: &Warrant,
    call: &Call<'_>,
) -> Result<Value, Stop> {
    let displays = desktop.displays()?;
    let (monitor, asked) = match order.display {
        Monitors::All => (None, &displays[..]),
        Monitors::One(0) if displays.is_empty() => (None, &displays[..]),
        Monitors::One(index) => {
            let missing = || {
                Code::InvalidRequest.because("There is no such display. desktop_computer_status lists them.")
            };
            (Some(index), std::slice::from_ref(displays.get(index).ok_or_else(missing)?))
        }
    };
    let before = desktop.surfaces()?;
    warrant.admit_capture(asked, before.is_some())?;
    let mut shot = desktop.capture(monitor, WAIT.min(call.time_left()))?;
    let area = match shot.monitor {
        Some(index) => displays.get(index).map(|display| display.bounds),
        None => desktop.extent()?,
    };
    // A window can open or close while the picture is taken, so what either list hides is hidden.
    let lists: Vec<_> = before.into_iter().chain(desktop.surfaces()?).collect();
    let mut hidden = false;
    for surfaces in &lists {
        let area = area.filter(|area| has_shape_of(&shot.image, *area));
        let area =
            area.ok_or_else(|| io::Error::other("the displays changed during the capture; repeat it"))?;
        hidden |= redact(&mut shot.image, area, surfaces, warrant);
    }
    call.check()?;

    let (mut result, png) = deliver(&shot.image, order.save_to.as_ref(), call)?;
    let whole = Rect { x: 0, y: 0, width: shot.image.width as u32, height: shot.image.height as u32 };
    let area = area.unwrap_or(whole);
    let scale = png.width as f64 / f64::from(area.width);
    let reason = match (lists.is_empty(), hidden) {
        (true, _) => "This desktop does not say where its windows are, so nothing could be hidden.",
        (false, true) => {
            "Windows that are sensitive, unidentified or outside the grant's scope are painted over."
        }
        (false, false) => "Nothing on show had to be hidden.",
    };
    result["mode"] = "observe".into();
    result["backend"] = "system_capture".into();
    result["display"] = json!({
        "requested": match order.display {
            Monitors::All => json!("all"),
            Monitors::One(0) => json!("primary"),
            Monitors::One(index) => json!(index),
        },
        "coordinate_origin": "screenshot_top_left",
        "width": png.width,
        "height": png.height,
        "scale": scale,
        "desktop": area,
    });
    result["cursor"] = json!({ "requested": order.cursor, "included": "unknown" });
    result["redaction"] = json!({ "requested": order.redact, "applied": hidden, "reason": reason });
    if (area.x, area.y, area.width as usize) != (0, 0, png.width) {
        let (x, y) = (area.x, area.y);
        result["note"] = format!(
            "Actions take desktop coordinates. For the pixel (px, py) of this image, use \
             [{x} + px / {scale:.4}, {y} + py / {scale:.4}]."
        )
        .into();
    }
    Ok(result)
}

/// Whether `image` can be a picture of `area`, at any density.
fn has_shape_of(image: &Image, area: Rect) -> bool {
    let scale = image.width as f64 / f64::from(area.width);
    (f64::from(area.height) * scale - image.height as f64).abs() <= scale.max(1.0)
}

/// Paints over what `warrant` hides in this picture of `area`, and says whether there was any.
fn redact(image: &mut Image, area: Rect, back_to_front: &[Surface], warrant: &Warrant) -> bool {
    let (width, height) = (image.width, image.height);
    let mut mask = vec![!warrant.shows(None); width * height];
    let mut fill = |part: Rect, hide: bool| {
        // At an edge, a pixel that shows some of a hidden window is hidden.
        let [low, high] = if hide { [f64::floor, f64::ceil] } else { [f64::ceil, f64::floor] };
        let span = |from: i32, to: i32, origin: i32, length: u32, pixels: usize| {
            let at = |edge: i32| (f64::from(edge) - f64::from(origin)) * pixels as f64 / f64::from(length);
            let end = (high(at(to)) as usize).min(pixels);
            (low(at(from)) as usize).min(end)..end
        };
        let columns = span(part.x, part.right(), area.x, area.width, width);
        for row in span(part.y, part.bottom(), area.y, area.height, height) {
            mask[row * width..][columns.clone()].fill(hide);
        }
    };
    for surface in back_to_front {
        if warrant.shows(Some(&surface.window)) {
            surface.solid.iter().for_each(|&part| fill(part, false));
        } else {
            fill(surface.bounds, true);
        }
    }
    image.pixels.iter_mut().zip(&mask).filter(|(_, hide)| **hide).for_each(|(pixel, _)| *pixel = PAINT);
    mask.contains(&true)
}
