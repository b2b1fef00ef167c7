//! The clipboard of X11, where text stays with the program that copied it and is asked of that program.

use std::sync::Mutex;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{
    Atom, AtomEnum, ConnectionExt, CreateWindowAux, EventMask, GetPropertyReply, Property, Window,
    WindowClass,
};
use x11rb::rust_connection::RustConnection;
use x11rb::{CURRENT_TIME, NONE};

use super::desktop::{Failure, no_answer};

x11rb::atom_manager! {
    Atoms: AtomCookies { CLIPBOARD, INCR, UTF8_STRING, PNG: b"image/png", JPEG: b"image/jpeg", }
}

pub(crate) fn write(text: &str) -> Result<(), Failure> {
    /// It answers those who paste, for as long as it is kept.
    static OWNER: Mutex<Option<arboard::Clipboard>> = Mutex::new(None);
    let mut clipboard = arboard::Clipboard::new()?;
    clipboard.set_text(text)?;
    *OWNER.lock().expect("nothing panics under the lock") = Some(clipboard);
    Ok(())
}

/// The text as UTF-8. Reading stops soon after `limit` bytes.
///
/// `arboard` has no limit, and reports an empty clipboard when the owner is silent or takes over 10 ms
/// between two parts of a long text.
pub(crate) fn read(limit: usize, deadline: Instant) -> Result<Vec<u8>, Failure> {
    let paste = Paste::open(limit, deadline)?;
    let latin1 = AtomEnum::STRING.into();
    if let Some(text) = paste.request(paste.atoms.UTF8_STRING)? {
        return Ok(text);
    }
    let text = paste.request(latin1)?.unwrap_or_default();
    Ok(text.into_iter().map(char::from).collect::<String>().into())
}

/// The image as its owner encodes it, or nothing.
pub(crate) fn read_image(limit: usize, deadline: Instant) -> Result<Vec<u8>, Failure> {
    let paste = Paste::open(limit, deadline)?;
    match paste.request(paste.atoms.PNG)? {
        Some(png) => Ok(png),
        None => Ok(paste.request(paste.atoms.JPEG)?.unwrap_or_default()),
    }
}

struct Paste {
    x: RustConnection,
    atoms: Atoms,
    window: Window,
    limit: usize,
    deadline: Instant,
}

impl Paste {
    fn open(limit: usize, deadline: Instant) -> Result<Self, Failure> {
        let (x, screen) = x11rb::connect(None)?;
        let atoms = Atoms::new(&x)?.reply()?;
        let (window, root) = (x.generate_id()?, x.setup().roots[screen].root);
        let events = CreateWindowAux::new().event_mask(EventMask::PROPERTY_CHANGE);
        x.create_window(0, window, root, 0, 0, 1, 1, 0, WindowClass::INPUT_ONLY, 0, &events)?;
        Ok(Self { x, atoms, window, limit, deadline })
    }

    /// `None` if there is no owner, or it has nothing in that form.
    fn request(&self, form: Atom) -> Result<Option<Vec<u8>>, Failure> {
        let clipboard = self.atoms.CLIPBOARD;
        self.x.convert_selection(self.window, clipboard, form, clipboard, CURRENT_TIME)?;
        let answer = self.until(|event| matches!(event, Event::SelectionNotify(_)))?;
        if matches!(answer, Event::SelectionNotify(answer) if answer.property == NONE) {
            return Ok(None);
        }
        let first = self.take()?;
        // Some owners send what they have, such as an image, whatever was asked for.
        if first.type_ != self.atoms.INCR {
            return Ok((first.type_ == form).then_some(first.value));
        }
        // Long text comes in parts. Taking one asks for the next, and an empty one is the end.
        let (mut text, mut is_wanted) = (Vec::new(), true);
        while text.len() <= self.limit {
            self.until(
                |event| matches!(event, Event::PropertyNotify(it) if it.state == Property::NEW_VALUE),
            )?;
            let part = self.take()?;
            if part.value.is_empty() {
                break;
            }
            is_wanted = part.type_ == form;
            text.extend(part.value);
        }
        Ok(is_wanted.then_some(text))
    }

    fn take(&self) -> Result<GetPropertyReply, Failure> {
        let words = u32::try_from(self.limit / 4 + 1)?;
        Ok(self.x.get_property(true, self.window, self.atoms.CLIPBOARD, AtomEnum::ANY, 0, words)?.reply()?)
    }

    fn until(&self, wanted: impl Fn(&Event) -> bool) -> Result<Event, Failure> {
        self.x.flush()?;
        loop {
            match self.x.poll_for_event()? {
                Some(event) if wanted(&event) => return Ok(event),
                Some(_) => {}
                None => {
                    let left = Timespec::try_from(self.deadline.saturating_duration_since(Instant::now()))?;
                    let mut socket = [PollFd::new(self.x.stream(), PollFlags::IN)];
                    if retry_on_intr(|| poll(&mut socket, Some(&left)))? == 0 {
                        return Err(no_answer().into());
                    }
                }
            }
        }
    }
}
