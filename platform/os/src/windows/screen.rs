//! Screenshots through GDI, in physical pixels.

use std::io;
use std::ptr::{null, null_mut};
use std::time::Duration;

use windows_sys::Win32::Foundation::{LPARAM, RECT};
use windows_sys::Win32::Graphics::Gdi::{
    BITMAPINFO, BITMAPINFOHEADER, BitBlt, CAPTUREBLT, CreateCompatibleDC, CreateDIBSection, DIB_RGB_COLORS,
    DeleteDC, DeleteObject, EnumDisplayMonitors, GdiFlush, GetDC, HDC, HMONITOR, ReleaseDC, SRCCOPY,
    SelectObject,
};
use windows_sys::Win32::UI::HiDpi::{DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE, SetThreadDpiAwarenessContext};

use super::handle::check;
use crate::portable::bounded::within;
use crate::screen::{Capture, Image};

pub(crate) fn capture(monitor: Option<usize>, wait: Duration) -> io::Result<Capture> {
    let image = within(wait, move || {
        use_physical_pixels();
        let monitors = monitors();
        let whole = monitors
            .iter()
            .copied()
            .reduce(enclosing)
            .ok_or("there is no desktop: this session has no monitor")?;
        let missing = |index| format!("there is no monitor {index}; they are 0 to {}", monitors.len() - 1);
        let area =
            monitor.map_or(Ok(whole), |index| monitors.get(index).copied().ok_or_else(|| missing(index)))?;
        Ok(copy(area)?)
    })?;
    Ok(Capture { monitor, image })
}

/// Otherwise Windows scales every size and position that this thread sees.
pub(super) fn use_physical_pixels() {
    // SAFETY: the argument is a constant that stands for a mode.
    unsafe { SetThreadDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE) };
}

/// The primary monitor, which is the one at the origin, then the others in the system's order.
pub(super) fn monitors() -> Vec<RECT> {
    unsafe extern "system" fn visit(_: HMONITOR, _: HDC, area: *mut RECT, found: LPARAM) -> i32 {
        // SAFETY: `found` is the list below, and the system's rectangle lasts for this call.
        unsafe { (*(found as *mut Vec<RECT>)).push(*area) };
        1
    }
    let mut found = Vec::<RECT>::new();
    // SAFETY: the list outlives the enumeration.
    unsafe { EnumDisplayMonitors(null_mut(), null(), Some(visit), &raw mut found as LPARAM) };
    found.sort_by_key(|area| (area.left, area.top) != (0, 0));
    found
}

/// What the desktop shows in `area`. It fails while the screen is locked.
pub(super) fn copy(area: RECT) -> io::Result<Image> {
    let (width, height) = (area.right - area.left, area.bottom - area.top);
    let header = BITMAPINFOHEADER {
        biSize: size_of::<BITMAPINFOHEADER>() as u32,
        biWidth: width,
        // A negative height puts the top row first.
        biHeight: -height,
        biPlanes: 1,
        biBitCount: 32,
        ..Default::default()
    };
    let (format, mut bits) = (BITMAPINFO { bmiHeader: header, ..Default::default() }, null_mut());
    // SAFETY: the pixels are read only if the bitmap exists and has them all, and before it is deleted. Each
    // call fails harmlessly if an earlier one gave no handle.
    let pixels = unsafe {
        let screen = GetDC(null_mut());
        let memory = CreateCompatibleDC(screen);
        let bitmap = CreateDIBSection(screen, &format, DIB_RGB_COLORS, &mut bits, null_mut(), 0);
        SelectObject(memory, bitmap);
        let copied = check((!bits.is_null()).into()).and_then(|()| {
            check(BitBlt(memory, 0, 0, width, height, screen, area.left, area.top, SRCCOPY | CAPTUREBLT))
        });
        GdiFlush();
        let pixels = copied.map(|()| {
            let pixels = std::slice::from_raw_parts(bits.cast::<[u8; 4]>(), width as usize * height as usize);
            pixels.iter().map(|&[blue, green, red, _]| [red, green, blue]).collect()
        });
        DeleteDC(memory);
        DeleteObject(bitmap);
        ReleaseDC(null_mut(), screen);
        pixels
    }?;
    Ok(Image { width: width as usize, height: height as usize, pixels })
}

fn enclosing(a: RECT, b: RECT) -> RECT {
    RECT {
        left: a.left.min(b.left),
        top: a.top.min(b.top),
        right: a.right.max(b.right),
        bottom: a.bottom.max(b.bottom),
    }
}
