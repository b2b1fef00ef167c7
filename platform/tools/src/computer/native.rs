//! Actions of the real pointer and keyboard.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::computer::{Code, Display, Input, Key, Native, Point, Warrant, Window};
use hermes_relay_os::control::{self, Desktop};
use hermes_relay_os::identity;
use serde_json::{Value, json};

use super::{GLANCE, Holdings, Stop, capture, turn};
use crate::Call;

/// How long a window gets to redraw before the picture that follows an action.
const REDRAW: Duration = Duration::from_millis(150);

pub(super) fn act(
    hands: &Mutex<()>,
    holdings: &Holdings,
    order: &Native,
    warrant: &Warrant,
    call: &Call<'_>,
) -> Result<Value, Stop> {
    let started = Instant::now();
    let (backend, target) = match &order.input {
        Input::Wait(span) => ("timer", pause(*span, call).map(|()| Window::default())?),
        input => {
            let (_hands, mut slot) = (turn(hands, call)?, turn(&holdings.desktop, call)?);
            let mut desktop = slot.take().map_or_else(control::open, Ok)?;
            let sent =
                Hands { displays: desktop.displays()?, desktop: &mut *desktop, warrant, call }.send(input);
            let name = desktop.name();
            // After a failure the connection may be dead, so the next call makes another.
            *slot = (!matches!(sent, Err(Stop::Failed(_)))).then_some(desktop);
            (name, sent?)
        }
    };
    let performed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let mut result = json!({
        "status": "executed",
        "performed_at": hermes_relay_core::iso(performed.as_millis() as u64),
        "duration_ms": started.elapsed().as_millis() as u64,
        "input_backend": backend,
        "backend": "legacy_compat",
        "dispatch": "foreground_compatibility",
        "control_session_id": warrant.session(),
        "target_app": Some(target.app).filter(|app| !app.is_empty()),
        "target_pid": target.pid,
        "target_window_id": target.id,
        "verification": "not_requested",
        "platform": identity::platform(),
    });
    if let Some(order) = &order.then {
        // The input has happened, and an error here would have the agent send it again.
        let picture =
            pause(REDRAW, call).and_then(|()| capture::take(&*control::open()?, order, warrant, call));
        result["verification"] = if picture.is_ok() { "snapshot_captured" } else { "failed" }.into();
        if let Ok(picture) = picture {
            result["after_screenshot"] = picture;
        }
    }
    Ok(result)
}

fn pause(span: Duration, call: &Call<'_>) -> Result<(), Stop> {
    let started = Instant::now();
    while let Some(left) = span.checked_sub(started.elapsed()) {
        call.check()?;
        thread::sleep(left.min(GLANCE));
    }
    Ok(())
}

/// The desktop, with a check before each piece of input.
struct Hands<'a> {
    desktop: &'a mut dyn Desktop,
    displays: Vec<Display>,
    warrant: &'a Warrant,
    call: &'a Call<'a>,
}

impl Hands<'_> {
    /// Returns the window that got the input.
    fn send(mut self, input: &Input) -> Result<Window, Stop> {
        match *input {
            Input::Move(point) => self.reach(point),
            Input::Click(point, button) => {
                let window = self.reach(point)?;
                Ok(self.desktop.click(point, button).map(|()| window)?)
            }
            Input::Scroll { at, right, up } => {
                let window = self.reach(at.or(self.desktop.pointer()?).unwrap_or_default())?;
                Ok(self.desktop.scroll(right, up).map(|()| window)?)
            }
            Input::Key(key) => self.type_keys(&[key]),
            Input::Type(ref keys) => self.type_keys(keys),
            Input::Wait(_) => unreachable!("a wait needs no desktop"),
        }
    }

    /// Moves to `point`. Hovering can bring up another window, so it looks again afterwards.
    fn reach(&mut self, point: Point) -> Result<Window, Stop> {
        if !self.displays.is_empty() && self.display_at(point).is_none() {
            let message = "That point is on no display. desktop_computer_status lists them.";
            return Err(Code::CoordinateOutOfBounds.because(message).into());
        }
        self.admit_at(point)?;
        self.desktop.prepare(self.call.time_left())?;
        self.call.check()?;
        self.desktop.move_to(point)?;
        if self.desktop.pointer()? != Some(point) {
            return Err(
                std::io::Error::other("the pointer did not stay there; the user may be moving it").into()
            );
        }
        self.admit_at(point)
    }

    /// Any key can move the focus, so each has its own check.
    fn type_keys(&mut self, keys: &[Key]) -> Result<Window, Stop> {
        let first = self.admit_focused()?;
        self.desktop.prepare(self.call.time_left())?;
        for (sent, &key) in keys.iter().enumerate() {
            match self.admit_focused().and_then(|_| Ok(self.desktop.press(key)?)) {
                Err(Stop::Refused(refusal)) => return Err(refusal.with("keys_sent", sent).into()),
                Err(Stop::Failed(mut error)) if sent > 0 => {
                    error.0 += &format!(" ({sent} of {} keys were sent)", keys.len());
                    return Err(error.into());
                }
                result => result?,
            }
        }
        Ok(first)
    }

    fn admit_at(&self, point: Point) -> Result<Window, Stop> {
        let under = self.desktop.surface_at(point)?.map(|surface| surface.window);
        self.warrant.admit(under.as_ref(), self.display_at(point))?;
        self.warrant.admit_bystander(self.desktop.focused()?.as_ref().map(|surface| &surface.window))?;
        self.call.check()?;
        Ok(under.unwrap_or_default())
    }

    fn admit_focused(&self) -> Result<Window, Stop> {
        let focused = self.desktop.focused()?;
        let display = focused.as_ref().and_then(|surface| self.display_at(surface.bounds.centre()));
        self.warrant.admit(focused.as_ref().map(|surface| &surface.window), display)?;
        self.call.check()?;
        Ok(focused.unwrap_or_default().window)
    }

    fn display_at(&self, point: Point) -> Option<&Display> {
        self.displays.iter().find(|display| display.bounds.contains(point))
    }
}
