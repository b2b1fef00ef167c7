//! Windows: `SendInput`, in physical pixels on every monitor.

use std::{io, ptr};

use hermes_relay_core::computer::{Button, Display, Key, Point, Rect, Surface, Window};
use windows_sys::Win32::Foundation::{HWND, LPARAM, POINT, RECT};
use windows_sys::Win32::Graphics::Dwm::{DWMWA_CLOAKED, DWMWA_EXTENDED_FRAME_BOUNDS, DwmGetWindowAttribute};
use windows_sys::Win32::Graphics::Gdi::{
    EnumDisplayMonitors, GetMonitorInfoW, HDC, HMONITOR, MONITORINFOEXW,
};
use windows_sys::Win32::UI::HiDpi::{GetDpiForMonitor, MDT_EFFECTIVE_DPI};
use windows_sys::Win32::UI::Input::KeyboardAndMouse::*;
use windows_sys::Win32::UI::WindowsAndMessaging::*;
use windows_sys::core::BOOL;

use super::handle::{check, from_wide};
use super::screen::use_physical_pixels;
use crate::control::{Desktop, executable, modifier_is_down};

const USUAL_DPI: u32 = 96;

struct Win32;

pub(crate) fn open() -> io::Result<Box<dyn Desktop>> {
    Ok(Box::new(Win32))
}

impl Desktop for Win32 {
    fn name(&self) -> &'static str {
        "windows_sendinput"
    }

    fn displays(&self) -> io::Result<Vec<Display>> {
        unsafe extern "system" fn add(monitor: HMONITOR, _: HDC, _: *mut RECT, list: LPARAM) -> BOOL {
            // SAFETY: `list` is the vector below, which nothing else uses during the enumeration.
            unsafe { &mut *(list as *mut Vec<HMONITOR>) }.push(monitor);
            1
        }
        use_physical_pixels();
        let mut monitors = Vec::<HMONITOR>::new();
        // SAFETY: the callback runs only during this call, while `monitors` lives.
        check(unsafe {
            EnumDisplayMonitors(ptr::null_mut(), ptr::null(), Some(add), &raw mut monitors as LPARAM)
        })?;
        let mut found = Vec::new();
        for monitor in monitors {
            let (mut info, mut dpi, mut vertical) = (MONITORINFOEXW::default(), USUAL_DPI, USUAL_DPI);
            info.monitorInfo.cbSize = size_of::<MONITORINFOEXW>() as u32;
            // SAFETY: `cbSize` gives the size of `info`, and the other pointers are to live integers.
            unsafe {
                check(GetMonitorInfoW(monitor, (&raw mut info).cast()))?;
                GetDpiForMonitor(monitor, MDT_EFFECTIVE_DPI, &mut dpi, &mut vertical);
            }
            found.push((info, f64::from(dpi) / f64::from(USUAL_DPI)));
        }
        found.sort_by_key(|(info, _)| info.monitorInfo.dwFlags & MONITORINFOF_PRIMARY == 0);
        let display = |(index, (info, scale)): (usize, (MONITORINFOEXW, f64))| Display {
            index,
            name: from_wide(&info.szDevice),
            bounds: rect(info.monitorInfo.rcMonitor),
            scale,
        };
        Ok(found.into_iter().enumerate().map(display).collect())
    }

    fn surfaces(&self) -> io::Result<Option<Vec<Surface>>> {
        Ok(Some(front_to_back()?.into_iter().rev().filter_map(surface).collect()))
    }

    fn focused(&self) -> io::Result<Option<Surface>> {
        // SAFETY: it takes nothing. On the lock screen or at a UAC prompt it gives null.
        Ok(surface(unsafe { GetForegroundWindow() }))
    }

    fn surface_at(&self, Point { x, y }: Point) -> io::Result<Option<Surface>> {
        use_physical_pixels();
        // SAFETY: both take any value, and give null for none.
        let window = unsafe { GetAncestor(WindowFromPoint(POINT { x, y }), GA_ROOT) };
        Ok(surface(window))
    }

    fn pointer(&self) -> io::Result<Option<Point>> {
        use_physical_pixels();
        let mut point = POINT::default();
        // SAFETY: `point` is live.
        check(unsafe { GetCursorPos(&mut point) })?;
        Ok(Some(Point { x: point.x, y: point.y }))
    }

    fn move_to(&mut self, point: Point) -> io::Result<()> {
        use_physical_pixels();
        // SAFETY: it takes any value. Unlike `SendInput`, it does not round to 65,536 steps.
        check(unsafe { SetCursorPos(point.x, point.y) })
    }

    fn click(&mut self, _: Point, button: Button) -> io::Result<()> {
        // SAFETY: it takes any value.
        let is_swapped = unsafe { GetSystemMetrics(SM_SWAPBUTTON) } != 0;
        let click = match (button == Button::Right) == is_swapped {
            true => [MOUSEEVENTF_LEFTDOWN, MOUSEEVENTF_LEFTUP],
            false => [MOUSEEVENTF_RIGHTDOWN, MOUSEEVENTF_RIGHTUP],
        };
        send(&click.map(|flags| mouse(flags, 0)).repeat(if button == Button::Double { 2 } else { 1 }))
    }

    fn scroll(&mut self, right: i32, up: i32) -> io::Result<()> {
        let turned =
            [(MOUSEEVENTF_WHEEL, up), (MOUSEEVENTF_HWHEEL, right)].into_iter().filter(|&(_, by)| by != 0);
        send(&turned.map(|(flags, by)| mouse(flags, by)).collect::<Vec<_>>())
    }

    fn press(&mut self, key: Key) -> io::Result<()> {
        // SAFETY: it takes any value.
        let is_down = |code: VIRTUAL_KEY| unsafe { GetAsyncKeyState(code.into()) } < 0;
        if [VK_SHIFT, VK_CONTROL, VK_MENU, VK_LWIN, VK_RWIN].into_iter().any(is_down) {
            return Err(modifier_is_down());
        }
        let (plain, extended) =
            (|code| vec![named(code, 0)], |code| vec![named(code, KEYEVENTF_EXTENDEDKEY)]);
        let chords = match key {
            Key::Enter => vec![plain(VK_RETURN)],
            Key::Tab => vec![plain(VK_TAB)],
            Key::Escape => vec![plain(VK_ESCAPE)],
            Key::Backspace => vec![plain(VK_BACK)],
            Key::Space => vec![plain(VK_SPACE)],
            Key::Delete => vec![extended(VK_DELETE)],
            Key::Up => vec![extended(VK_UP)],
            Key::Down => vec![extended(VK_DOWN)],
            Key::Left => vec![extended(VK_LEFT)],
            Key::Right => vec![extended(VK_RIGHT)],
            Key::Home => vec![extended(VK_HOME)],
            Key::End => vec![extended(VK_END)],
            Key::PageUp => vec![extended(VK_PRIOR)],
            Key::PageDown => vec![extended(VK_NEXT)],
            Key::Shortcut(letter) => {
                vec![[plain(VK_CONTROL), plain(letter.to_ascii_uppercase().into())].concat()]
            }
            Key::Character(character) => {
                let unit = |&unit: &u16| {
                    vec![KEYBDINPUT { wScan: unit, dwFlags: KEYEVENTF_UNICODE, ..KEYBDINPUT::default() }]
                };
                character.encode_utf16(&mut [0; 2]).iter().map(unit).collect()
            }
        };
        let strokes = chords.iter().flat_map(|chord| {
            let up = chord
                .iter()
                .rev()
                .map(|down| KEYBDINPUT { dwFlags: down.dwFlags | KEYEVENTF_KEYUP, ..*down });
            chord.iter().copied().chain(up)
        });
        send(
            &strokes
                .map(|ki| INPUT { r#type: INPUT_KEYBOARD, Anonymous: INPUT_0 { ki } })
                .collect::<Vec<_>>(),
        )
    }
}

pub(super) fn front_to_back() -> io::Result<Vec<HWND>> {
    unsafe extern "system" fn add(window: HWND, list: LPARAM) -> BOOL {
        // SAFETY: `list` is the vector below, which nothing else uses during the enumeration.
        unsafe { &mut *(list as *mut Vec<HWND>) }.push(window);
        1
    }
    let mut front_to_back = Vec::<HWND>::new();
    // SAFETY: the callback runs only during this call, while `front_to_back` lives.
    check(unsafe { EnumWindows(Some(add), &raw mut front_to_back as LPARAM) })?;
    Ok(front_to_back)
}

/// `None` if the window is null, has closed, or is not on show.
fn surface(handle: HWND) -> Option<Surface> {
    let Facts { window, style, outer, visible, .. } = facts(handle).filter(|it| !it.is_minimized)?;
    let is_solid = style & (WS_EX_LAYERED | WS_EX_TRANSPARENT) == 0;
    Some(Surface { window, bounds: outer, solid: is_solid.then_some(visible).into_iter().collect() })
}

pub(super) struct Facts {
    pub(super) window: Window,
    pub(super) class: String,
    pub(super) style: WINDOW_EX_STYLE,
    pub(super) outer: Rect,
    /// Without the borders that take clicks but are not drawn.
    pub(super) visible: Rect,
    pub(super) is_minimized: bool,
}

/// `None` if the window is null, has closed, or is hidden.
pub(super) fn facts(handle: HWND) -> Option<Facts> {
    use_physical_pixels();
    let (mut outer, mut cloaked, mut pid) = (RECT::default(), 0u32, 0);
    let (mut title, mut class) = (vec![0; 4096], [0; 257]);
    // SAFETY: each call fails cleanly on a stale handle, and each buffer is as long as is stated.
    let (visible, style, is_minimized) = unsafe {
        DwmGetWindowAttribute(
            handle,
            DWMWA_CLOAKED as u32,
            (&raw mut cloaked).cast(),
            size_of::<u32>() as u32,
        );
        if IsWindowVisible(handle) == 0 || cloaked != 0 || GetWindowRect(handle, &mut outer) == 0 {
            return None;
        }
        let mut visible = outer;
        let (bounds, size) = (DWMWA_EXTENDED_FRAME_BOUNDS as u32, size_of::<RECT>() as u32);
        DwmGetWindowAttribute(handle, bounds, (&raw mut visible).cast(), size);
        GetWindowThreadProcessId(handle, &mut pid);
        GetWindowTextW(handle, title.as_mut_ptr(), title.len() as i32);
        GetClassNameW(handle, class.as_mut_ptr(), class.len() as i32);
        (visible, GetWindowLongW(handle, GWL_EXSTYLE).cast_unsigned(), IsIconic(handle) != 0)
    };
    let pid = Some(pid).filter(|&pid| pid != 0);
    let executable = executable(pid);
    let app = match executable.rsplit_once('.').map_or(&*executable, |(stem, _)| stem) {
        "" => from_wide(&class),
        stem => stem.into(),
    };
    Some(Facts {
        window: Window { id: Some(handle.addr() as u64), pid, app, title: from_wide(&title), executable },
        class: from_wide(&class),
        style,
        outer: rect(outer),
        visible: rect(visible),
        is_minimized,
    })
}

fn named(code: VIRTUAL_KEY, flags: KEYBD_EVENT_FLAGS) -> KEYBDINPUT {
    // SAFETY: it takes any value.
    let scan = unsafe { MapVirtualKeyW(code.into(), MAPVK_VK_TO_VSC) } as u16;
    KEYBDINPUT { wVk: code, wScan: scan, dwFlags: flags, ..KEYBDINPUT::default() }
}

fn mouse(flags: MOUSE_EVENT_FLAGS, data: i32) -> INPUT {
    let mi = MOUSEINPUT { mouseData: data.cast_unsigned(), dwFlags: flags, ..MOUSEINPUT::default() };
    INPUT { r#type: INPUT_MOUSE, Anonymous: INPUT_0 { mi } }
}

/// One call, so that nothing of the user's comes between a press and its release.
fn send(events: &[INPUT]) -> io::Result<()> {
    // SAFETY: the count and the size are those of `events`.
    let sent = unsafe { SendInput(events.len() as u32, events.as_ptr(), size_of::<INPUT>() as i32) };
    check((sent as usize == events.len()).into())
}

pub(super) fn rect(RECT { left, top, right, bottom }: RECT) -> Rect {
    Rect { x: left, y: top, width: right.abs_diff(left), height: bottom.abs_diff(top) }
}
