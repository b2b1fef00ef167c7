//! Arranging windows through an X11 window manager, in the terms of Extended Window Manager Hints.

use std::io::{self, ErrorKind};

use hermes_relay_core::autopilot::layout::Managed;
use hermes_relay_core::computer::Rect;
use x11rb::CURRENT_TIME;
use x11rb::errors::ReplyError;
use x11rb::protocol::xproto::{Atom, ClientMessageEvent, ConnectionExt as _, EventMask, Gravity, Window};

use super::x11::{X11, ask};
use crate::control::Desktop;
use crate::window_manager::{Change, WindowManager};

/// Marks a request as a pager's, which a manager takes for the user's own wish.
const PAGER: u32 = 2;
const REMOVE: u32 = 0;
const ADD: u32 = 1;
const ICONIC: u32 = 3;
const EVERY_WORKSPACE: u32 = u32::MAX;
/// That a move gives x, y, width and height.
const WHOLE_GEOMETRY: u32 = 0xf << 8;

x11rb::atom_manager! {
    Atoms: AtomsCookie {
        WM_CHANGE_STATE, _GTK_FRAME_EXTENTS, _NET_ACTIVE_WINDOW, _NET_CLIENT_LIST_STACKING, _NET_CURRENT_DESKTOP,
        _NET_FRAME_EXTENTS, _NET_MOVERESIZE_WINDOW, _NET_SUPPORTING_WM_CHECK, _NET_WM_DESKTOP, _NET_WM_STATE,
        _NET_WM_STATE_FULLSCREEN, _NET_WM_STATE_HIDDEN, _NET_WM_STATE_MAXIMIZED_HORZ, _NET_WM_STATE_MAXIMIZED_VERT,
        _NET_WM_STATE_SKIP_TASKBAR, _NET_WM_WINDOW_TYPE, _NET_WM_WINDOW_TYPE_DIALOG, _NET_WM_WINDOW_TYPE_NORMAL,
        _NET_WORKAREA,
    }
}

struct Ewmh {
    x: X11,
    atoms: Atoms,
}

pub(crate) fn open() -> io::Result<Box<dyn WindowManager>> {
    let unsupported = |cause| io::Error::new(ErrorKind::Unsupported, cause);
    if super::is_wayland()? {
        return Err(unsupported("Wayland lets no program list or move another's windows"));
    }
    let x = X11::open()?;
    let ewmh = Ewmh { atoms: ask(|| Atoms::new(&x.server)?.reply())?, x };
    // A manager that has died leaves the root's property, but not the window that it names.
    let check = |window| ewmh.number(window, ewmh.atoms._NET_SUPPORTING_WM_CHECK).ok().flatten();
    check(ewmh.x.root).and_then(check).ok_or_else(|| unsupported("this display has no window manager"))?;
    Ok(Box::new(ewmh))
}

impl Ewmh {
    fn number(&self, window: Window, name: Atom) -> Result<Option<u32>, ReplyError> {
        Ok(self.x.numbers(window, name)?.first().copied())
    }

    /// How far what is seen of a window reaches beyond it, to the left, right, top and bottom. A manager's frame
    /// adds to that, and a shadow that the window draws for itself takes away.
    fn margins(&self, window: Window) -> Result<[i32; 4], ReplyError> {
        let extents = |name| {
            Ok::<_, ReplyError>(self.x.numbers(window, name)?.first_chunk().copied().unwrap_or([0; 4]))
        };
        let (frame, shadow) =
            (extents(self.atoms._NET_FRAME_EXTENTS)?, extents(self.atoms._GTK_FRAME_EXTENTS)?);
        Ok([0, 1, 2, 3].map(|side| i32::from(frame[side] as u16) - i32::from(shadow[side] as u16)))
    }

    fn describe(
        &self,
        window: Window,
        workspace: Option<u32>,
        active: Option<u32>,
    ) -> Result<Option<Managed>, ReplyError> {
        let atoms = &self.atoms;
        let states = self.x.numbers(window, atoms._NET_WM_STATE)?;
        let kinds = self.x.numbers(window, atoms._NET_WM_WINDOW_TYPE)?;
        let usual = [atoms._NET_WM_WINDOW_TYPE_NORMAL, atoms._NET_WM_WINDOW_TYPE_DIALOG];
        let place = self.number(window, atoms._NET_WM_DESKTOP)?;
        if !(kinds.is_empty() || kinds.iter().any(|kind| usual.contains(kind)))
            || states.contains(&atoms._NET_WM_STATE_SKIP_TASKBAR)
            || place
                .zip(workspace)
                .is_some_and(|(place, present)| place != present && place != EVERY_WORKSPACE)
        {
            return Ok(None);
        }
        let maximized = [atoms._NET_WM_STATE_MAXIMIZED_HORZ, atoms._NET_WM_STATE_MAXIMIZED_VERT];
        Ok(Some(Managed {
            window: self.x.identify(window)?,
            bounds: grow(self.x.bounds(window)?.0, self.margins(window)?),
            is_minimized: states.contains(&atoms._NET_WM_STATE_HIDDEN),
            is_maximized: maximized.iter().all(|state| states.contains(state))
                || states.contains(&atoms._NET_WM_STATE_FULLSCREEN),
            is_focused: active == Some(window),
        }))
    }

    fn send(&self, window: Window, kind: Atom, data: [u32; 5]) -> Result<(), ReplyError> {
        let to_manager = EventMask::SUBSTRUCTURE_NOTIFY | EventMask::SUBSTRUCTURE_REDIRECT;
        self.x
            .server
            .send_event(false, self.x.root, to_manager, ClientMessageEvent::new(32, window, kind, data))?
            .check()
    }
}

impl WindowManager for Ewmh {
    fn windows(&self) -> io::Result<Vec<Managed>> {
        ask(|| {
            let workspace = self.number(self.x.root, self.atoms._NET_CURRENT_DESKTOP)?;
            let active = self.number(self.x.root, self.atoms._NET_ACTIVE_WINDOW)?;
            let back_to_front = self.x.numbers(self.x.root, self.atoms._NET_CLIENT_LIST_STACKING)?;
            let found =
                back_to_front.into_iter().rev().map(|window| self.describe(window, workspace, active));
            // The server's own error means that the window has closed meanwhile.
            found
                .filter(|it| !matches!(it, Err(ReplyError::X11Error(_))))
                .filter_map(Result::transpose)
                .collect()
        })
    }

    /// The manager gives one area for all monitors together.
    fn work_area(&self) -> io::Result<Rect> {
        let monitor = self.x.displays()?.first().ok_or(ErrorKind::NotFound)?.bounds;
        let workspace = ask(|| self.number(self.x.root, self.atoms._NET_CURRENT_DESKTOP))?.unwrap_or(0);
        let areas = ask(|| self.x.numbers(self.x.root, self.atoms._NET_WORKAREA))?;
        let Some(&[x, y, width, height]) = areas.as_chunks().0.get(workspace as usize) else {
            return Ok(monitor);
        };
        let free = Rect { x: x.cast_signed(), y: y.cast_signed(), width, height };
        let (x, y) = (free.x.max(monitor.x), free.y.max(monitor.y));
        let (right, bottom) = (free.right().min(monitor.right()), free.bottom().min(monitor.bottom()));
        let shared = Rect { x, y, width: right.abs_diff(x), height: bottom.abs_diff(y) };
        Ok(if x < right && y < bottom { shared } else { monitor })
    }

    fn request(&self, window: u64, change: Change) -> io::Result<()> {
        let (window, atoms) = (window as Window, &self.atoms);
        let activate = || self.send(window, atoms._NET_ACTIVE_WINDOW, [PAGER, CURRENT_TIME, 0, 0, 0]);
        let set = |how, [first, second]: [Atom; 2]| {
            self.send(window, atoms._NET_WM_STATE, [how, first, second, PAGER, 0])
        };
        let maximized = [atoms._NET_WM_STATE_MAXIMIZED_HORZ, atoms._NET_WM_STATE_MAXIMIZED_VERT];
        ask(|| match change {
            Change::Restore => {
                activate()?;
                set(REMOVE, [atoms._NET_WM_STATE_FULLSCREEN, 0])?;
                set(REMOVE, maximized)
            }
            Change::Place(wanted) => {
                // With static gravity, the place is the window's own, and not its frame's.
                let Rect { x, y, width, height } = grow(wanted, self.margins(window)?.map(|margin| -margin));
                let flags = u32::from(Gravity::STATIC) | WHOLE_GEOMETRY | PAGER << 12;
                self.send(
                    window,
                    atoms._NET_MOVERESIZE_WINDOW,
                    [flags, x.cast_unsigned(), y.cast_unsigned(), width, height],
                )
            }
            Change::Maximize => activate().and_then(|()| set(ADD, maximized)),
            Change::Minimize => self.send(window, atoms.WM_CHANGE_STATE, [ICONIC, 0, 0, 0, 0]),
            Change::Focus => activate(),
        })
    }
}

fn grow(Rect { x, y, width, height }: Rect, [left, right, top, bottom]: [i32; 4]) -> Rect {
    let (width, height) =
        (width.saturating_add_signed(left + right), height.saturating_add_signed(top + bottom));
    Rect { x: x - left, y: y - top, width: width.max(1), height: height.max(1) }
}
