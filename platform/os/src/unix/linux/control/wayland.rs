//! Wayland: pictures and keys through the desktop portals, and the active window from the accessibility bus.
//!
//! No portal says which window lies at a point, so none is ever reported there, and the pointer is not used.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::time::Duration;

use async_io::Timer;
use futures_lite::{FutureExt, StreamExt};
use hermes_relay_core::computer::{Button, Display, Key, Point, Surface, Window};
use serde::Serialize;
use serde::de::DeserializeOwned;
use zbus6::connection::Builder;
use zbus6::wire::{DynamicType, ObjectPath, OwnedObjectPath, OwnedVariant, Type, Variant};
use zbus6::{Connection, MatchRule, MessageStream, block_on};

use super::keysym;
use crate::control::{Desktop, executable};
use crate::screen::Capture;
use crate::sys::desktop::no_answer;

const PORTAL: (&str, &str) = ("org.freedesktop.portal.Desktop", "/org/freedesktop/portal/desktop");
const REMOTE: &str = "org.freedesktop.portal.RemoteDesktop";
const ACCESSIBLE: &str = "org.a11y.atspi.Accessible";
const KEYBOARD: u32 = 1;
const STATE_ACTIVE: u32 = 1 << 1;
const METHOD_WAIT: Duration = Duration::from_secs(5);

type Options<'a> = HashMap<&'static str, Variant<'a>>;

/// Dropping it leaves the bus, on which the desktop ends the remote session.
pub(super) struct Portals {
    bus: Connection,
    remote: Option<OwnedObjectPath>,
}

impl Portals {
    pub(super) fn open() -> io::Result<Self> {
        Ok(Self { bus: connect(Builder::session())?, remote: None })
    }

    /// Calls a method whose answer comes later, perhaps after the user has been asked.
    fn request<B: Serialize + DynamicType>(
        &self,
        (interface, method): (&str, &str),
        body: &B,
        wait: Duration,
    ) -> io::Result<HashMap<String, OwnedVariant>> {
        let rule = "type='signal',interface='org.freedesktop.portal.Request',member='Response'";
        let rule = MatchRule::try_from(rule).map_err(io::Error::other)?;
        let mut responses =
            block_on(MessageStream::for_match_rule(rule, &self.bus, None)).map_err(io::Error::other)?;
        let handle: OwnedObjectPath = call(&self.bus, PORTAL, (interface, method), body)?;
        let answered =
            responses.find(|signal| signal.as_ref().is_ok_and(|it| it.header().path() == Some(&*handle)));
        let late = async {
            Timer::after(wait).await;
            None
        };
        let Some(Ok(response)) = block_on(answered.or(late)) else {
            _ = call::<_, ()>(
                &self.bus,
                (PORTAL.0, handle.as_str()),
                ("org.freedesktop.portal.Request", "Close"),
                &(),
            );
            return Err(no_answer());
        };
        match response.body().deserialize().map_err(io::Error::other)? {
            (0u32, results) => Ok(results),
            _ => Err(io::Error::new(
                ErrorKind::PermissionDenied,
                "it was not allowed in the desktop's own dialog",
            )),
        }
    }

    fn key(&self, symbol: u32, is_down: bool) -> io::Result<()> {
        let session = self.remote.as_ref().ok_or(ErrorKind::NotConnected)?;
        let body = (session, Options::new(), symbol.cast_signed(), u32::from(is_down));
        call(&self.bus, PORTAL, (REMOTE, "NotifyKeyboardKeysym"), &body)
    }
}

impl Desktop for Portals {
    fn name(&self) -> &'static str {
        "wayland_portal"
    }

    fn displays(&self) -> io::Result<Vec<Display>> {
        Ok(Vec::new())
    }

    fn surfaces(&self) -> io::Result<Option<Vec<Surface>>> {
        Ok(None)
    }

    fn focused(&self) -> io::Result<Option<Surface>> {
        Ok(active_window(&self.bus).map(|window| Surface { window, ..Surface::default() }))
    }

    fn surface_at(&self, _: Point) -> io::Result<Option<Surface>> {
        Ok(None)
    }

    fn pointer(&self) -> io::Result<Option<Point>> {
        Ok(None)
    }

    fn capture(&self, _: Option<usize>, wait: Duration) -> io::Result<Capture> {
        let options = Options::from([("interactive", false.into())]);
        let results =
            self.request(("org.freedesktop.portal.Screenshot", "Screenshot"), &("", options), wait)?;
        let uri = results.get("uri").and_then(|uri| url::Url::parse(uri.downcast_ref().ok()?).ok());
        let path = uri
            .and_then(|uri| uri.to_file_path().ok())
            .ok_or_else(|| io::Error::other("the portal named no file"))?;
        let file = File::open(&path)?;
        // The portal saves it among the user's pictures, where no retention would reach it.
        _ = fs::remove_file(&path);
        Ok(Capture { monitor: None, image: crate::sys::screen::decode(file)? })
    }

    fn prepare(&mut self, wait: Duration) -> io::Result<()> {
        if self.remote.is_some() {
            return Ok(());
        }
        let token = format!("hermes{}", fastrand::u64(..));
        let options = Options::from([("session_handle_token", token.as_str().into())]);
        let created = self.request((REMOTE, "CreateSession"), &(options,), METHOD_WAIT)?;
        let handle = created.get("session_handle").and_then(|handle| handle.downcast_ref::<&str>().ok());
        let session = ObjectPath::try_from(handle.unwrap_or_default()).map_err(io::Error::other)?;
        let devices = Options::from([("types", KEYBOARD.into())]);
        self.request((REMOTE, "SelectDevices"), &(&session, devices), METHOD_WAIT)?;
        self.request((REMOTE, "Start"), &(&session, "", Options::new()), wait)?;
        self.remote = Some(session.into());
        Ok(())
    }

    fn move_to(&mut self, _: Point) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn click(&mut self, _: Point, _: Button) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn scroll(&mut self, _: i32, _: i32) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn press(&mut self, key: Key) -> io::Result<()> {
        let control = matches!(key, Key::Shortcut(_)).then_some(keysym::CONTROL);
        let chord: Vec<_> = control.into_iter().chain([keysym::of(key)]).collect();
        let pressed = chord.iter().try_for_each(|&symbol| self.key(symbol, true));
        chord.iter().rev().map(|&symbol| self.key(symbol, false)).fold(pressed, Result::and)
    }
}

/// The one window that says it is active. A program that is not on the accessibility bus says nothing.
fn active_window(session: &Connection) -> Option<Window> {
    let address: String =
        call(session, ("org.a11y.Bus", "/org/a11y/bus"), ("org.a11y.Bus", "GetAddress"), &()).ok()?;
    let bus = connect(Builder::address(address.as_str())).ok()?;
    let children = |of: (&str, &str)| {
        call::<_, Vec<(String, OwnedObjectPath)>>(&bus, of, (ACCESSIBLE, "GetChildren"), &())
    };
    let name = |of: (&str, &str)| {
        let value: OwnedVariant =
            call(&bus, of, ("org.freedesktop.DBus.Properties", "Get"), &(ACCESSIBLE, "Name")).ok()?;
        String::try_from(value).ok()
    };
    let mut active = Vec::new();
    for (owner, root) in children(("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root")).ok()? {
        for (_, frame) in children((&owner, root.as_str())).unwrap_or_default() {
            let state: Vec<u32> =
                call(&bus, (&owner, frame.as_str()), (ACCESSIBLE, "GetState"), &()).unwrap_or_default();
            if state.first().is_some_and(|bits| bits & STATE_ACTIVE != 0) {
                let daemon = ("org.freedesktop.DBus", "/org/freedesktop/DBus");
                let pid = call(&bus, daemon, (daemon.0, "GetConnectionUnixProcessID"), &(&owner,)).ok();
                let (app, title) = (name((&owner, root.as_str()))?, name((&owner, frame.as_str()))?);
                active.push(Window { id: None, pid, app, title, executable: executable(pid) });
            }
        }
    }
    // GNOME draws its password prompts and its lock screen in the shell's one window.
    <[Window; 1]>::try_from(active).ok().map(|[window]| window).filter(|window| window.app != "gnome-shell")
}

fn connect(builder: Builder<'_>) -> io::Result<Connection> {
    let connected = block_on(builder.method_timeout(METHOD_WAIT).build());
    connected.map_err(|error| io::Error::other(format!("cannot reach the desktop's bus: {error}")))
}

fn call<B: Serialize + DynamicType, R: DeserializeOwned + Type>(
    bus: &Connection,
    (owner, path): (&str, &str),
    (interface, method): (&str, &str),
    body: &B,
) -> io::Result<R> {
    let reply = block_on(bus.call_method(Some(owner), path, Some(interface), method, body));
    let failed = |error: zbus6::Error| io::Error::other(format!("{interface}.{method}: {error}"));
    reply.map_err(failed)?.body().deserialize().map_err(failed)
}
