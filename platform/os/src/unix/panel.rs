//! Questions for the session bus, and hints for an X11 window manager. macOS has a menu bar, and tells each window
//! its theme.

use std::io;

use rustix::process::{Resource, Rlimit, setrlimit};
use winit::error::OsError;
use winit::event_loop::ActiveEventLoop;
use winit::window::{Window, WindowAttributes};

pub(crate) fn has_tray() -> bool {
    cfg_select! {
        target_os = "linux" => {
            let host = ("org.kde.StatusNotifierWatcher", "IsStatusNotifierHostRegistered");
            let answer = ask(host.0, "/StatusNotifierWatcher", "org.freedesktop.DBus.Properties", "Get", host);
            answer.is_some_and(|answer| answer.downcast_ref() == Ok(true))
        }
        _ => true,
    }
}

pub(crate) fn prefers_dark() -> bool {
    cfg_select! {
        target_os = "linux" => {
            const DARK: u32 = 1;
            let (portal, path) = ("org.freedesktop.portal.Desktop", "/org/freedesktop/portal/desktop");
            let scheme = ("org.freedesktop.appearance", "color-scheme");
            let answer = ask(portal, path, "org.freedesktop.portal.Settings", "ReadOne", scheme);
            answer.is_some_and(|answer| answer.downcast_ref() == Ok(DARK))
        }
        _ => false,
    }
}

pub(crate) fn open_aside(events: &ActiveEventLoop, attributes: WindowAttributes) -> Result<Window, OsError> {
    let window = events.create_window(attributes)?;
    #[cfg(target_os = "linux")]
    hint(&window, |atoms| {
        let states =
            [atoms._NET_WM_STATE_ABOVE, atoms._NET_WM_STATE_SKIP_TASKBAR, atoms._NET_WM_STATE_SKIP_PAGER];
        vec![
            (atoms._NET_WM_WINDOW_TYPE, atoms.ATOM, vec![atoms._NET_WM_WINDOW_TYPE_UTILITY]),
            (atoms._NET_WM_STATE, atoms.ATOM, states.into()),
            // That no act of the user's opened it.
            (atoms._NET_WM_USER_TIME, atoms.CARDINAL, vec![0]),
        ]
    });
    Ok(window)
}

#[cfg_attr(target_os = "macos", allow(unused_variables))]
pub(crate) fn set_opacity(window: &Window, percent: u8) {
    #[cfg(target_os = "linux")]
    hint(window, |atoms| {
        let opacity = u64::from(u32::MAX) * u64::from(percent) / 100;
        vec![(atoms._NET_WM_WINDOW_OPACITY, atoms.CARDINAL, vec![opacity as u32])]
    });
}

pub(crate) fn limit_memory(bytes: u64) -> io::Result<()> {
    Ok(setrlimit(Resource::Data, Rlimit { current: Some(bytes), maximum: Some(bytes) })?)
}

#[cfg(target_os = "linux")]
x11rb::atom_manager! {
    Atoms: AtomsCookie {
        ATOM, CARDINAL, _NET_WM_STATE, _NET_WM_STATE_ABOVE, _NET_WM_STATE_SKIP_PAGER, _NET_WM_STATE_SKIP_TASKBAR,
        _NET_WM_USER_TIME, _NET_WM_WINDOW_OPACITY, _NET_WM_WINDOW_TYPE, _NET_WM_WINDOW_TYPE_UTILITY,
    }
}

/// Sets properties, each by its name, type and value. A window works without them, so a failure is no error.
#[cfg(target_os = "linux")]
fn hint(window: &Window, properties: impl Fn(&Atoms) -> Vec<(u32, u32, Vec<u32>)>) {
    use x11rb::protocol::xproto::PropMode;
    use x11rb::wrapper::ConnectionExt;

    let set = || -> Result<(), Box<dyn std::error::Error>> {
        let ((server, _), id) = (x11rb::connect(None)?, u64::from(window.id()) as u32);
        for (name, kind, value) in properties(&Atoms::new(&server)?.reply()?) {
            server.change_property32(PropMode::REPLACE, id, name, kind, &value)?;
        }
        Ok(server.sync()?)
    };
    _ = set();
}

#[cfg(target_os = "linux")]
fn ask(
    service: &str,
    path: &str,
    interface: &str,
    method: &str,
    arguments: (&str, &str),
) -> Option<zbus::zvariant::OwnedValue> {
    let bus = zbus::blocking::connection::Builder::session().ok()?;
    let bus = bus.method_timeout(std::time::Duration::from_millis(500)).build().ok()?;
    bus.call_method(Some(service), path, Some(interface), method, &arguments).ok()?.body().deserialize().ok()
}
