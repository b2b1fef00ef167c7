//! What the tray must know of the desktop and do there, and its window library has no one way for.

use std::io;

use hermes_relay_core::computer::Rect;
use winit::error::OsError;
use winit::event_loop::{ActiveEventLoop, EventLoopBuilder};
use winit::window::{Window, WindowAttributes};

use crate::sys;

/// Whether anything shows tray icons. GNOME does so only with an extension.
pub fn has_tray() -> bool {
    sys::panel::has_tray()
}

/// Whether the user prefers dark windows, where the window system does not say.
pub fn prefers_dark() -> bool {
    sys::panel::prefers_dark()
}

/// Has the program start without taking the focus or a place in the Dock, as it would on macOS.
#[cfg_attr(not(target_os = "macos"), allow(unused_variables))]
pub fn stay_in_background<T>(builder: &mut EventLoopBuilder<T>) {
    #[cfg(target_os = "macos")]
    {
        use winit::platform::macos::{ActivationPolicy, EventLoopBuilderExtMacOS};
        builder.with_activation_policy(ActivationPolicy::Accessory).with_activate_ignoring_other_apps(false);
    }
}

/// Makes a window that is in no taskbar, and that comes up on top without taking the focus.
pub fn open_aside(events: &ActiveEventLoop, attributes: WindowAttributes) -> Result<Window, OsError> {
    sys::panel::open_aside(events, attributes)
}

/// Makes a window this solid, as a percentage. It does nothing on macOS, or on X11 with no compositor.
pub fn set_opacity(window: &Window, percent: u8) {
    sys::panel::set_opacity(window, percent.min(100));
}

/// The part of a monitor that bars and docks leave free, in pixels. Only the primary one's is known.
pub fn work_area(monitor: Rect, scale: f32) -> Rect {
    if cfg!(target_os = "macos") {
        // To ask would need leave to control other apps, so this allows for the usual menu bar and Dock.
        let [bar, dock] = [38.0, 72.0].map(|points| (points * scale) as u32);
        return Rect {
            y: monitor.y + bar as i32,
            height: monitor.height.saturating_sub(bar + dock),
            ..monitor
        };
    }
    let free = crate::window_manager::open().and_then(|manager| manager.work_area());
    free.ok().filter(|free| monitor.union(*free) == monitor).unwrap_or(monitor)
}

/// Has this process's allocations fail past that many bytes. macOS does not hold it to that.
pub fn limit_memory(bytes: u64) -> io::Result<()> {
    sys::panel::limit_memory(bytes)
}
