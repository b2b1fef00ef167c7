//! X11: windows from the server's own tree, and input through XTEST.

use std::io;

use hermes_relay_core::computer::{Button, Display, Key, Point, Rect, Surface, Window};
use x11rb::connection::Connection;
use x11rb::errors::ReplyError;
use x11rb::protocol::res::{ClientIdMask, ClientIdSpec, ConnectionExt as _};
use x11rb::protocol::xproto::{
    self, Atom, AtomEnum, ConnectionExt as _, GetPropertyReply, InputFocus, MapState, WindowClass,
};
use x11rb::protocol::xtest::ConnectionExt as _;
use x11rb::rust_connection::RustConnection;
use x11rb::{CURRENT_TIME, NONE};

use super::x11_keyboard;
use crate::control::{Desktop, NOTCH, executable};
use crate::sys::screen::monitors;

/// How far below its frame a window manager may keep an application's window.
const FRAME_DEPTH: usize = 3;
/// The most of a property that is read, in units of four bytes.
const PROPERTY: u32 = 16 * 1024;
/// Only a window of this depth has an alpha channel.
const TRANSLUCENT: u8 = 32;

x11rb::atom_manager! {
    Atoms: AtomsCookie { WM_STATE, _NET_WM_NAME, _NET_WM_PID, _NET_WM_OPAQUE_REGION, _NET_WM_WINDOW_OPACITY, }
}

pub(super) struct X11 {
    pub(super) server: RustConnection,
    pub(super) root: xproto::Window,
    atoms: Atoms,
}

impl X11 {
    pub(super) fn open() -> io::Result<Self> {
        let (server, screen) = x11rb::connect(None).map_err(io::Error::other)?;
        let atoms = ask(|| Atoms::new(&server)?.reply())?;
        Ok(Self { root: server.setup().roots[screen].root, server, atoms })
    }

    /// Sends the events in one write, and returns once the server has acted on them.
    pub(super) fn fake(&self, events: &[(u8, u8)], at: Point) -> io::Result<()> {
        ask(|| {
            let send = |&(kind, detail): &(u8, u8)| {
                self.server.xtest_fake_input(
                    kind,
                    detail,
                    CURRENT_TIME,
                    self.root,
                    at.x as i16,
                    at.y as i16,
                    0,
                )
            };
            events
                .iter()
                .map(send)
                .collect::<Result<Vec<_>, _>>()?
                .into_iter()
                .try_for_each(|sent| sent.check())
        })
    }

    fn press_button(&self, button: u8, times: usize) -> io::Result<()> {
        let click = [(xproto::BUTTON_PRESS_EVENT, button), (xproto::BUTTON_RELEASE_EVENT, button)];
        self.fake(&click.repeat(times), Point::default())
    }

    /// `None` if the child of the root has closed meanwhile, or is not on show.
    fn surface(&self, frame: xproto::Window) -> io::Result<Option<Surface>> {
        match self.describe(frame) {
            Err(ReplyError::X11Error(_)) => Ok(None),
            found => found.map_err(io::Error::other),
        }
    }

    fn describe(&self, frame: xproto::Window) -> Result<Option<Surface>, ReplyError> {
        let attributes = self.server.get_window_attributes(frame)?.reply()?;
        if attributes.map_state != MapState::VIEWABLE || attributes.class != WindowClass::INPUT_OUTPUT {
            return Ok(None);
        }
        let client = self.client_in(frame)?;
        let (bounds, _) = self.bounds(frame)?;
        let (inner, depth) = self.bounds(client)?;
        let numbers = |name| self.numbers(client, name);
        let is_faded = numbers(self.atoms._NET_WM_WINDOW_OPACITY)?.iter().any(|&opacity| opacity < u32::MAX);
        let solid = match depth {
            _ if is_faded => Vec::new(),
            TRANSLUCENT => {
                let place = |&[x, y, width, height]: &[u32; 4]| {
                    let (width, height) = (
                        width.min(inner.width.saturating_sub(x)),
                        height.min(inner.height.saturating_sub(y)),
                    );
                    Rect {
                        x: inner.x.saturating_add_unsigned(x),
                        y: inner.y.saturating_add_unsigned(y),
                        width,
                        height,
                    }
                };
                numbers(self.atoms._NET_WM_OPAQUE_REGION)?.as_chunks().0.iter().map(place).collect()
            }
            _ => vec![inner],
        };
        Ok(Some(Surface { window: self.identify(client)?, bounds, solid }))
    }

    pub(super) fn identify(&self, client: xproto::Window) -> Result<Window, ReplyError> {
        let text = |name| {
            Ok::<_, ReplyError>(String::from_utf8_lossy(&self.property(client, name)?.value).into_owned())
        };
        let pid = self.owner(client).or(self.numbers(client, self.atoms._NET_WM_PID)?.first().copied());
        let modern = text(self.atoms._NET_WM_NAME)?;
        // The instance and the class, each ended by a zero.
        let (class, executable) = (text(AtomEnum::WM_CLASS.into())?, executable(pid));
        Ok(Window {
            id: Some(client.into()),
            pid,
            app: class.split('\0').rfind(|name| !name.is_empty()).unwrap_or(&executable).into(),
            title: if modern.is_empty() { text(AtomEnum::WM_NAME.into())? } else { modern },
            executable,
        })
    }

    /// The application's window in a window manager's `frame`, or that itself where there is no manager.
    fn client_in(&self, frame: xproto::Window) -> Result<xproto::Window, ReplyError> {
        let mut level = vec![frame];
        for _ in 0..=FRAME_DEPTH {
            let mut below = Vec::new();
            for window in level {
                if self.property(window, self.atoms.WM_STATE)?.type_ != NONE {
                    return Ok(window);
                }
                below.extend(self.server.query_tree(window)?.reply()?.children.into_iter().rev());
            }
            level = below;
        }
        Ok(frame)
    }

    pub(super) fn bounds(&self, window: xproto::Window) -> Result<(Rect, u8), ReplyError> {
        let size = self.server.get_geometry(window)?.reply()?;
        let at = self.server.translate_coordinates(window, self.root, 0, 0)?.reply()?;
        let (x, y, width, height) = (at.dst_x.into(), at.dst_y.into(), size.width.into(), size.height.into());
        Ok((Rect { x, y, width, height }, size.depth))
    }

    /// The server's word on who made `window`. Menus and tooltips have no properties that say so.
    fn owner(&self, window: xproto::Window) -> Option<u32> {
        let asked = [ClientIdSpec { client: window, mask: ClientIdMask::LOCAL_CLIENT_PID }];
        self.server.res_query_client_ids(&asked).ok()?.reply().ok()?.ids.first()?.value.first().copied()
    }

    pub(super) fn numbers(&self, window: xproto::Window, name: Atom) -> Result<Vec<u32>, ReplyError> {
        Ok(self.property(window, name)?.value32().into_iter().flatten().collect())
    }

    fn property(&self, window: xproto::Window, name: Atom) -> Result<GetPropertyReply, ReplyError> {
        self.server.get_property(false, window, name, AtomEnum::ANY, 0, PROPERTY)?.reply()
    }
}

impl Desktop for X11 {
    fn name(&self) -> &'static str {
        "x11_xtest"
    }

    fn displays(&self) -> io::Result<Vec<Display>> {
        let mut found = Vec::new();
        for monitor in monitors(&self.server, self.root).unwrap_or_default() {
            let name = ask(|| self.server.get_atom_name(monitor.name)?.reply())?.name;
            let (x, y, width, height) =
                (monitor.x.into(), monitor.y.into(), monitor.width.into(), monitor.height.into());
            found.push((String::from_utf8_lossy(&name).into_owned(), Rect { x, y, width, height }));
        }
        if found.is_empty() {
            found.extend(self.extent()?.map(|whole| ("screen".into(), whole)));
        }
        Ok((0..)
            .zip(found)
            .map(|(index, (name, bounds))| Display { index, name, bounds, scale: 1.0 })
            .collect())
    }

    fn extent(&self) -> io::Result<Option<Rect>> {
        ask(|| self.bounds(self.root)).map(|(whole, _)| Some(whole))
    }

    fn surfaces(&self) -> io::Result<Option<Vec<Surface>>> {
        let frames = ask(|| self.server.query_tree(self.root)?.reply())?.children;
        frames
            .into_iter()
            .filter_map(|frame| self.surface(frame).transpose())
            .collect::<Result<_, _>>()
            .map(Some)
    }

    fn focused(&self) -> io::Result<Option<Surface>> {
        let mut window = ask(|| self.server.get_input_focus()?.reply())?.focus;
        // With the focus on the root, keys go to whatever is under the pointer.
        if window == u32::from(InputFocus::POINTER_ROOT) || window == self.root {
            return self.pointer()?.map_or(Ok(None), |point| self.surface_at(point));
        }
        loop {
            match self.server.query_tree(window).map_err(io::Error::other)?.reply() {
                Ok(tree) if tree.parent == self.root => return self.surface(window),
                Ok(tree) => window = tree.parent,
                Err(_) => return Ok(None),
            }
        }
    }

    fn surface_at(&self, point: Point) -> io::Result<Option<Surface>> {
        let (x, y) = (point.x as i16, point.y as i16);
        self.surface(ask(|| self.server.translate_coordinates(self.root, self.root, x, y)?.reply())?.child)
    }

    fn pointer(&self) -> io::Result<Option<Point>> {
        let found = ask(|| self.server.query_pointer(self.root)?.reply())?;
        Ok(found.same_screen.then(|| Point { x: found.root_x.into(), y: found.root_y.into() }))
    }

    fn move_to(&mut self, point: Point) -> io::Result<()> {
        self.fake(&[(xproto::MOTION_NOTIFY_EVENT, 0)], point)
    }

    fn click(&mut self, _: Point, button: Button) -> io::Result<()> {
        match button {
            Button::Left => self.press_button(1, 1),
            Button::Double => self.press_button(1, 2),
            Button::Right => self.press_button(3, 1),
        }
    }

    fn scroll(&mut self, right: i32, up: i32) -> io::Result<()> {
        let wheels = [(if up > 0 { 4 } else { 5 }, up), (if right > 0 { 7 } else { 6 }, right)];
        wheels.into_iter().try_for_each(|(button, by)| {
            self.press_button(button, by.unsigned_abs().div_ceil(NOTCH) as usize)
        })
    }

    fn press(&mut self, key: Key) -> io::Result<()> {
        x11_keyboard::press(self, key)
    }
}

pub(super) fn ask<T>(request: impl FnOnce() -> Result<T, ReplyError>) -> io::Result<T> {
    request().map_err(io::Error::other)
}
