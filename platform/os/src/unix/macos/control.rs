//! macOS: Quartz events and the window server's list, in points.
#![allow(unsafe_code)]

use std::io::{self, ErrorKind};
use std::time::Duration;

use hermes_relay_core::computer::{Button, Display, Key, Point, Rect, Surface, Window};
use objc2_core_foundation::{CFDictionary, CFNumber, CFRetained, CFString, CFType, CGPoint, CGRect};
use objc2_core_graphics::{
    CGDisplayBounds, CGDisplayCopyDisplayMode, CGDisplayMode, CGError, CGEvent, CGEventField, CGEventFlags,
    CGEventSource, CGEventSourceStateID, CGEventTapLocation, CGEventType, CGGetActiveDisplayList,
    CGMouseButton, CGPreflightScreenCaptureAccess, CGRectMakeWithDictionaryRepresentation,
    CGRequestPostEventAccess, CGScrollEventUnit, CGWindowListCopyWindowInfo, CGWindowListOption,
};

use crate::control::{Desktop, NOTCH, executable, modifier_is_down};

const MOST_DISPLAYS: usize = 32;
const LINES_A_NOTCH: u32 = 3;
/// Where applications keep their windows. Menus, panels and system prompts are above it.
pub(super) const NORMAL_LAYER: i64 = 0;
/// The Dock, the menu bar and its icons, which are always in front and take no keys.
const FURNITURE: [i64; 3] = [20, 24, 25];
const POINTER_LAYER: i64 = 2_147_483_630;

struct Quartz;

pub(crate) fn open() -> io::Result<Box<dyn Desktop>> {
    Ok(Box::new(Quartz))
}

impl Desktop for Quartz {
    fn name(&self) -> &'static str {
        "macos_quartz"
    }

    fn displays(&self) -> io::Result<Vec<Display>> {
        let (mut ids, mut count) = ([0; MOST_DISPLAYS], 0);
        // SAFETY: `ids` has room for as many as are asked for.
        if unsafe { CGGetActiveDisplayList(MOST_DISPLAYS as u32, ids.as_mut_ptr(), &mut count) }
            != CGError::Success
        {
            return Err(io::Error::other("the displays cannot be listed"));
        }
        let display = |(index, &id): (usize, &u32)| {
            let bounds = CGDisplayBounds(id);
            let pixels = CGDisplayMode::pixel_width(CGDisplayCopyDisplayMode(id).as_deref());
            Display {
                index,
                name: id.to_string(),
                bounds: rect(bounds),
                scale: pixels as f64 / bounds.size.width,
            }
        };
        Ok(ids[..count as usize].iter().enumerate().map(display).collect())
    }

    fn surfaces(&self) -> io::Result<Option<Vec<Surface>>> {
        Ok(Some(front_to_back()?.into_iter().rev().map(|(surface, _)| surface).collect()))
    }

    /// The list does not say which window has the keys. The frontmost has, unless a panel floats above it, and
    /// then either may.
    fn focused(&self) -> io::Result<Option<Surface>> {
        let mut windows = front_to_back()?.into_iter().filter(|(_, layer)| !FURNITURE.contains(layer));
        let mut above = Vec::new();
        let front = windows.find_map(|(surface, layer)| match layer {
            NORMAL_LAYER => Some(surface),
            _ => {
                above.push(surface.window.pid);
                None
            }
        });
        Ok(front.filter(|front| above.iter().all(|pid| *pid == front.window.pid)))
    }

    fn surface_at(&self, point: Point) -> io::Result<Option<Surface>> {
        // The Dock's window covers its whole display, and lets nearly every click through.
        let takes =
            |(surface, _): &(Surface, i64)| surface.bounds.contains(point) && surface.window.app != "Dock";
        Ok(front_to_back()?.into_iter().find(takes).map(|(surface, _)| surface))
    }

    fn pointer(&self) -> io::Result<Option<Point>> {
        let at = CGEvent::new(None).map(|event| CGEvent::location(Some(&event)));
        Ok(at.map(|at| Point { x: at.x as i32, y: at.y as i32 }))
    }

    fn prepare(&mut self, _: Duration) -> io::Result<()> {
        // Without it, events are dropped in silence.
        CGRequestPostEventAccess().then_some(()).ok_or_else(|| not_allowed("Accessibility"))
    }

    fn move_to(&mut self, point: Point) -> io::Result<()> {
        post(
            CGEvent::new_mouse_event(None, CGEventType::MouseMoved, place(point), CGMouseButton::Left),
            |_| {},
        )
    }

    fn click(&mut self, point: Point, button: Button) -> io::Result<()> {
        let (which, kinds) = match button {
            Button::Right => (CGMouseButton::Right, [CGEventType::RightMouseDown, CGEventType::RightMouseUp]),
            _ => (CGMouseButton::Left, [CGEventType::LeftMouseDown, CGEventType::LeftMouseUp]),
        };
        for count in 1..=if button == Button::Double { 2 } else { 1 } {
            for kind in kinds {
                post(CGEvent::new_mouse_event(None, kind, place(point), which), |event| {
                    CGEvent::set_integer_value_field(Some(event), CGEventField::MouseEventClickState, count);
                })?;
            }
        }
        Ok(())
    }

    fn scroll(&mut self, right: i32, up: i32) -> io::Result<()> {
        let lines = |by: i32| (by.unsigned_abs() * LINES_A_NOTCH).div_ceil(NOTCH).cast_signed() * by.signum();
        post(
            CGEvent::new_scroll_wheel_event2(None, CGScrollEventUnit::Line, 2, lines(up), -lines(right), 0),
            |_| {},
        )
    }

    fn press(&mut self, key: Key) -> io::Result<()> {
        let held = CGEventFlags::MaskControl | CGEventFlags::MaskAlternate | CGEventFlags::MaskShift;
        if CGEventSource::flags_state(CGEventSourceStateID::HIDSystemState).intersects(held) {
            return Err(modifier_is_down());
        }
        // A key's code is its place on the keyboard, and the text says what it means in any layout.
        let (code, text) = match key {
            Key::Enter => (36, None),
            Key::Tab => (48, None),
            Key::Space => (49, None),
            Key::Backspace => (51, None),
            Key::Escape => (53, None),
            Key::Home => (115, None),
            Key::PageUp => (116, None),
            Key::Delete => (117, None),
            Key::End => (119, None),
            Key::PageDown => (121, None),
            Key::Left => (123, None),
            Key::Right => (124, None),
            Key::Down => (125, None),
            Key::Up => (126, None),
            Key::Shortcut(b'c') => (8, Some('c')),
            Key::Shortcut(b'v') => (9, Some('v')),
            Key::Shortcut(letter) => (0, Some(letter.into())),
            Key::Character(character) => (0, Some(character)),
        };
        let flags =
            if matches!(key, Key::Shortcut(_)) { CGEventFlags::MaskCommand } else { CGEventFlags::empty() };
        [true, false].into_iter().try_for_each(|is_down| {
            post(CGEvent::new_keyboard_event(None, code, is_down), |event| {
                CGEvent::set_flags(Some(event), if is_down { flags } else { CGEventFlags::empty() });
                if let Some(character) = text {
                    let mut buffer = [0; 2];
                    let units = character.encode_utf16(&mut buffer);
                    // SAFETY: the length is that of `units`, which is copied.
                    unsafe {
                        CGEvent::keyboard_set_unicode_string(Some(event), units.len() as _, units.as_ptr())
                    };
                }
            })
        })
    }
}

/// The windows on show, each with its layer.
fn front_to_back() -> io::Result<Vec<(Surface, i64)>> {
    // Without it, titles are left out, and a sensitive window would pass for any other.
    if !CGPreflightScreenCaptureAccess() {
        return Err(not_allowed("Screen Recording"));
    }
    listed(CGWindowListOption::OptionOnScreenOnly)
}

pub(super) fn listed(which: CGWindowListOption) -> io::Result<Vec<(Surface, i64)>> {
    let list = CGWindowListCopyWindowInfo(which | CGWindowListOption::ExcludeDesktopElements, 0)
        .ok_or_else(|| io::Error::other("there is no desktop session"))?;
    // SAFETY: it is documented to hold dictionaries with strings for keys.
    let list = unsafe { list.cast_unchecked::<CFDictionary<CFString, CFType>>() };
    Ok(list
        .iter()
        .filter_map(|entry| describe(&entry))
        .filter(|(_, layer)| *layer != POINTER_LAYER)
        .collect())
}

fn describe(entry: &CFDictionary<CFString, CFType>) -> Option<(Surface, i64)> {
    let value = |key: &'static str| entry.get(&CFString::from_static_str(key));
    let number = |key| value(key)?.downcast::<CFNumber>().ok()?.as_f64();
    let text = |key| {
        value(key).and_then(|it| it.downcast::<CFString>().ok()).map(|it| it.to_string()).unwrap_or_default()
    };
    let (frame, mut bounds) = (value("kCGWindowBounds")?.downcast::<CFDictionary>().ok()?, CGRect::default());
    // SAFETY: the dictionary is the window server's own, and `bounds` is live.
    unsafe { CGRectMakeWithDictionaryRepresentation(Some(&frame), &mut bounds) }.then_some(())?;
    let (layer, alpha) =
        (number("kCGWindowLayer")? as i64, number("kCGWindowAlpha").filter(|&alpha| alpha > 0.0)?);
    let pid = number("kCGWindowOwnerPID").map(|pid| pid as u32);
    let window = Window {
        id: number("kCGWindowNumber").map(|id| id as u64),
        pid,
        app: text("kCGWindowOwnerName"),
        title: text("kCGWindowName"),
        executable: executable(pid),
    };
    let solid = (layer == NORMAL_LAYER && alpha >= 1.0).then(|| rect(bounds)).into_iter().collect();
    Some((Surface { window, bounds: rect(bounds), solid }, layer))
}

fn post(event: Option<CFRetained<CGEvent>>, adjust: impl FnOnce(&CGEvent)) -> io::Result<()> {
    let event = event.ok_or_else(|| io::Error::other("the system made no event"))?;
    adjust(&event);
    CGEvent::post(CGEventTapLocation::HIDEventTap, Some(&event));
    Ok(())
}

pub(super) fn not_allowed(permission: &str) -> io::Error {
    let advice = format!(
        "allow {permission} for hermes-relay, or its terminal, in System Settings > Privacy & Security"
    );
    io::Error::new(ErrorKind::PermissionDenied, advice)
}

fn place(point: Point) -> CGPoint {
    CGPoint { x: point.x.into(), y: point.y.into() }
}

pub(super) fn rect(CGRect { origin, size }: CGRect) -> Rect {
    Rect { x: origin.x as i32, y: origin.y as i32, width: size.width as u32, height: size.height as u32 }
}
