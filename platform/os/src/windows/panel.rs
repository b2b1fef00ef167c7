//! Windows has a notification area, and tells each window its theme.

use std::io;

use windows_sys::Win32::Foundation::HWND;
use windows_sys::Win32::UI::WindowsAndMessaging::{
    GWL_EXSTYLE, GetWindowLongW, LWA_ALPHA, SetLayeredWindowAttributes, SetWindowLongW, WS_EX_LAYERED,
};
use winit::error::OsError;
use winit::event_loop::ActiveEventLoop;
use winit::platform::windows::{CornerPreference, WindowAttributesExtWindows};
use winit::window::{Window, WindowAttributes};

pub(crate) fn has_tray() -> bool {
    true
}

pub(crate) fn prefers_dark() -> bool {
    false
}

pub(crate) fn open_aside(events: &ActiveEventLoop, attributes: WindowAttributes) -> Result<Window, OsError> {
    events.create_window(attributes.with_skip_taskbar(true).with_corner_preference(CornerPreference::Round))
}

pub(crate) fn set_opacity(window: &Window, percent: u8) {
    let (window, alpha) = (u64::from(window.id()) as HWND, (u32::from(percent) * 255 / 100) as u8);
    // SAFETY: winit's id of a window is its handle, which is open for as long as the window is borrowed.
    unsafe {
        SetWindowLongW(window, GWL_EXSTYLE, GetWindowLongW(window, GWL_EXSTYLE) | WS_EX_LAYERED as i32);
        SetLayeredWindowAttributes(window, 0, alpha, LWA_ALPHA);
    }
}

pub(crate) fn limit_memory(bytes: u64) -> io::Result<()> {
    super::job::Job::enter()?.limit_memory(bytes)
}
