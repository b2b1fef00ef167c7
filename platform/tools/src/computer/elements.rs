//! Snapshots of one window, and actions on their elements, through the CUA driver.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hermes_relay_core::computer::{Code, Element, Refusal, Snapshot, Target, Warrant, Window, driver};
use hermes_relay_core::limits;
use hermes_relay_os::screen::Image;
use serde_json::{Value, json};

use super::Stop;
use super::driver::Session;
use crate::Call;
use crate::desktop::Png;

/// What a reply needs beside its snapshot, in bytes.
const OTHER_FIELDS: usize = 128 << 10;
/// The most of the driver's own result that is passed on, in bytes.
const DRIVER_RESULT: usize = 16 << 10;
const LISTED_WINDOWS: usize = 50;

pub(super) fn snapshot(
    session: &mut Session,
    order: &Snapshot,
    warrant: &Warrant,
    call: &Call<'_>,
) -> Result<Value, Stop> {
    let window = find(session, order.target, warrant, call)?;
    let request =
        driver::state_request(&window, warrant.driver_session()?, order.query.as_deref(), order.picture);
    let state = session.call("get_window_state", request, &|| call.check())?;
    // It may have turned into a password prompt while it was read.
    let window = find(session, order.target, warrant, call)?;
    let mut result = warrant.publish(&window, session.run(), &state)?;
    if let Some(encoded) = state["screenshot_base64"].as_str().filter(|_| order.picture) {
        let room = limits::REPLY.saturating_sub(result.to_string().len() + OTHER_FIELDS) / 4 * 3;
        let invalid = || Code::InvalidBackendResponse.because("The CUA driver's picture is not an image.");
        let (png, scale) = fit(encoded, room).ok_or_else(invalid)?;
        result["screenshot_base64"] = STANDARD.encode(&png.bytes).into();
        result["screenshot_mime_type"] = "image/png".into();
        result["screenshot_width"] = png.width.into();
        result["screenshot_height"] = png.height.into();
        result["screenshot_scale"] = scale.into();
    }
    Ok(result)
}

pub(super) fn act(
    session: &mut Session,
    order: &Element,
    warrant: &Warrant,
    call: &Call<'_>,
) -> Result<Value, Stop> {
    let window = find(session, order.target, warrant, call)?;
    let token = warrant.element(session.run())?;
    let (tool, request) = driver::gesture_request(&order.gesture, &window, warrant.driver_session()?, token);
    let outcome = driver::without_tokens(&session.call(tool, request, &|| call.check())?);
    // The action has happened, and may have closed the window. An error would have the agent repeat it.
    let after = snapshot(
        session,
        &Snapshot { target: order.target, query: None, picture: order.picture },
        warrant,
        call,
    );
    Ok(json!({
        "backend": "cua",
        "dispatch": "background",
        "phase": "structured_primary",
        "control_session_id": warrant.session(),
        "target_app": window.app,
        "target_title": window.title,
        "target_pid": window.pid,
        "target_window_id": window.id,
        "verification": if after.is_ok() { "snapshot_captured" } else { "failed" },
        "result": Some(&outcome).filter(|outcome| after.is_ok() && outcome.to_string().len() <= DRIVER_RESULT),
        "verification_snapshot": after.ok(),
    }))
}

pub(super) fn no_target() -> Refusal {
    Code::InvalidTarget
        .because("This needs a positive pid and window_id. With a pid alone, its windows are listed.")
}

/// The window, once the driver has listed it and the warrant has admitted it.
fn find(session: &mut Session, target: Target, warrant: &Warrant, call: &Call<'_>) -> Result<Window, Stop> {
    let pid = target.pid.ok_or_else(no_target)?;
    let listing = session.call("list_windows", json!({ "pid": pid }), &|| call.check())?;
    let invalid = || Code::InvalidBackendResponse.because("The CUA driver's list of windows is not one.");
    let windows = driver::windows(&listing, pid).ok_or_else(invalid)?;
    if target.window_id.is_none() {
        // No other tool tells the agent a window's id.
        let open =
            windows.iter().filter(|window| warrant.admit(Some(window), None).is_ok()).take(LISTED_WINDOWS);
        let listed =
            open.map(|window| json!({ "window_id": window.id, "app": window.app, "title": window.title }));
        return Err(no_target().with("windows", listed.collect::<Value>()).into());
    }
    let named: Vec<_> = windows.into_iter().filter(|window| window.id == target.window_id).collect();
    named.iter().try_for_each(|window| warrant.admit(Some(window), None))?;
    Ok(named
        .into_iter()
        .next()
        .ok_or_else(|| Code::TargetNotFound.because("That process has no such window."))?)
}

/// The picture as a PNG of at most `room` bytes, and by how much it was scaled.
fn fit(encoded: &str, room: usize) -> Option<(Png, f64)> {
    let decoded = image::load_from_memory(&STANDARD.decode(encoded).ok()?).ok()?.into_rgb8();
    let (width, height) = (decoded.width() as usize, decoded.height() as usize);
    let png =
        Png::within(&Image { width, height, pixels: decoded.as_raw().as_chunks().0.to_vec() }, room).ok()?;
    let scale = png.width as f64 / width as f64;
    Some((png, scale))
}
