//! Top-level windows, in physical pixels. Requests are posted, so that a program that hangs holds up nothing.

use std::{io, ptr};

use hermes_relay_core::autopilot::layout::Managed;
use hermes_relay_core::computer::Rect;
use windows_sys::Win32::Foundation::{HWND, POINT};
use windows_sys::Win32::Graphics::Gdi::{
    GetMonitorInfoW, MONITOR_DEFAULTTOPRIMARY, MONITORINFO, MonitorFromPoint,
};
use windows_sys::Win32::System::Threading::{AttachThreadInput, GetCurrentThreadId};
use windows_sys::Win32::UI::WindowsAndMessaging::*;

use super::control::{Facts, facts, front_to_back, rect};
use super::handle::check;
use super::screen::use_physical_pixels;
use crate::window_manager::{Change, WindowManager};

const SHELL_CLASSES: [&str; 4] = ["Progman", "WorkerW", "Shell_TrayWnd", "Windows.UI.Core.CoreWindow"];

struct Win32;

pub(crate) fn open() -> io::Result<Box<dyn WindowManager>> {
    Ok(Box::new(Win32))
}

impl WindowManager for Win32 {
    fn windows(&self) -> io::Result<Vec<Managed>> {
        let managed = |handle: HWND| {
            let Facts { window, class, style, visible, is_minimized, .. } = facts(handle)?;
            // SAFETY: both take any value.
            let (is_maximized, is_focused) =
                unsafe { (IsZoomed(handle) != 0, GetForegroundWindow() == handle) };
            let is_own = style & WS_EX_TOOLWINDOW == 0 && !SHELL_CLASSES.contains(&class.as_str());
            is_own.then_some(Managed { window, bounds: visible, is_minimized, is_maximized, is_focused })
        };
        Ok(front_to_back()?.into_iter().filter_map(managed).collect())
    }

    fn work_area(&self) -> io::Result<Rect> {
        use_physical_pixels();
        let mut info = MONITORINFO { cbSize: size_of::<MONITORINFO>() as u32, ..MONITORINFO::default() };
        // SAFETY: `cbSize` gives the size of `info`.
        check(unsafe {
            GetMonitorInfoW(MonitorFromPoint(POINT::default(), MONITOR_DEFAULTTOPRIMARY), &mut info)
        })?;
        Ok(rect(info.rcWork))
    }

    fn request(&self, window: u64, change: Change) -> io::Result<()> {
        let handle: HWND = ptr::without_provenance_mut(window as usize);
        let found = facts(handle).ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "it has closed"))?;
        // SAFETY: it takes any value. It fails for an elevated program's window.
        let show = |command| check(unsafe { ShowWindowAsync(handle, command) });
        match change {
            // Unlike `SW_RESTORE`, this does not bring a minimised window back maximised.
            Change::Restore => show(SW_SHOWNORMAL).and_then(|()| focus(handle)),
            Change::Maximize => show(SW_MAXIMIZE).and_then(|()| focus(handle)),
            Change::Minimize => show(SW_SHOWMINNOACTIVE),
            Change::Place(wanted) => {
                // A window's borders reach beyond what is seen of it.
                let Facts { outer, visible, .. } = found;
                let (x, y) = (wanted.x + outer.x - visible.x, wanted.y + outer.y - visible.y);
                let width = wanted.width + outer.width.saturating_sub(visible.width);
                let height = wanted.height + outer.height.saturating_sub(visible.height);
                let flags = SWP_ASYNCWINDOWPOS | SWP_NOACTIVATE | SWP_NOZORDER;
                // SAFETY: it takes any value.
                check(unsafe {
                    SetWindowPos(
                        handle,
                        ptr::null_mut(),
                        x,
                        y,
                        width.cast_signed(),
                        height.cast_signed(),
                        flags,
                    )
                })
            }
            Change::Focus if found.is_minimized => show(SW_RESTORE).and_then(|()| focus(handle)),
            Change::Focus => focus(handle),
        }
    }
}

/// Windows lets only the thread with the keyboard give it away, so this one shares that thread's input for a moment.
fn focus(handle: HWND) -> io::Result<()> {
    // SAFETY: each takes any value, and the threads are parted again. Looking for a message gives this one a queue.
    unsafe {
        let front = GetForegroundWindow();
        if IsHungAppWindow(handle) != 0 {
            return Err(io::Error::other("its program is not responding"));
        }
        PeekMessageW(&mut MSG::default(), ptr::null_mut(), 0, 0, PM_NOREMOVE);
        let (own, other) = (GetCurrentThreadId(), GetWindowThreadProcessId(front, ptr::null_mut()));
        let is_attached = IsHungAppWindow(front) == 0 && AttachThreadInput(own, other, 1) != 0;
        SetForegroundWindow(handle);
        SetWindowPos(handle, HWND_TOP, 0, 0, 0, 0, SWP_ASYNCWINDOWPOS | SWP_NOMOVE | SWP_NOSIZE);
        if is_attached {
            AttachThreadInput(own, other, 0);
        }
    }
    Ok(())
}
