//! Questions for the session bus. macOS has a menu bar, and tells each window its theme.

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
