use std::fmt::Display;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hermes_relay_core::limits;
use hermes_relay_core::plan::Place;
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::desktop::{Monitors, Screenshot};
use hermes_relay_os::screen::{self, Image};
use serde_json::{Value, json};

use super::picture::Png;
use crate::Call;
use crate::files::Target;

const WAIT: Duration = Duration::from_secs(10);
const SAVED_BYTES: usize = 50 << 20;
/// The largest PNG whose base64 leaves a reply room for its other fields.
const INLINE_BYTES: usize = (limits::REPLY - 32 * 1024) / 4 * 3;

pub(super) fn take(tool: &Screenshot, call: &Call<'_>) -> Result<Value, ToolError> {
    let monitor = match tool.display {
        Monitors::All => None,
        Monitors::One(index) => Some(index),
    };
    let capture = screen::capture(monitor, WAIT.min(call.time_left())).map_err(failed)?;
    call.check()?;
    let image = &capture.image;
    let (mut result, png) = deliver(image, tool.save_to.as_ref(), call)?;
    result["width"] = png.width.into();
    result["height"] = png.height.into();
    result["scale"] = (png.width as f64 / image.width as f64).into();
    result["display"] = capture.monitor.map_or(json!("all"), Value::from);
    if png.width < image.width {
        let (width, height) = (image.width, image.height);
        result["note"] =
            format!("Scaled down from {width}x{height} to fit; save_to keeps every pixel.").into();
    }
    Ok(result)
}

/// Saves `image` whole, or puts it in the result at a size that fits a reply.
pub(crate) fn deliver(
    image: &Image,
    save_to: Option<&Place>,
    call: &Call<'_>,
) -> Result<(Value, Png), ToolError> {
    let png = if save_to.is_some() { Png::of(image) } else { Png::within(image, INLINE_BYTES) };
    let png = png.map_err(failed)?;
    let size = png.bytes.len();
    if size > SAVED_BYTES {
        return Err(ToolError(format!(
            "screenshot too large ({size} bytes > {SAVED_BYTES} limit); capture one monitor"
        )));
    }
    let mut result = json!({ "format": "png", "size_bytes": size });
    match save_to {
        Some(place) => {
            let path = call.path(place);
            Target::open(call, path, true)?.write(call, &png.bytes)?;
            result["saved_path"] = path.to_string_lossy().into();
        }
        None => result["bytes_base64"] = STANDARD.encode(&png.bytes).into(),
    }
    Ok((result, png))
}

fn failed(error: impl Display) -> ToolError {
    ToolError(format!("screenshot capture failed: {error}"))
}
