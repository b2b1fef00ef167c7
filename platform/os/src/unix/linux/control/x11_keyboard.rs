//! Typing on X11, which takes keys and not characters.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{io, thread};

use hermes_relay_core::computer::{Key, Point};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt, KEY_PRESS_EVENT, KEY_RELEASE_EVENT, KeyButMask, Keycode};

use super::keysym;
use super::x11::{X11, ask};
use crate::control::modifier_is_down;

/// The bits of a key's state that say which layout is active.
const GROUP: u16 = 0x6000;
/// A program looks a key up when it gets to it, so one is not given a new meaning at once.
const BEFORE_REUSE: Duration = Duration::from_millis(25);

pub(super) fn press(x11: &X11, key: Key) -> io::Result<()> {
    let state = ask(|| x11.server.query_pointer(x11.root)?.reply())?.mask;
    if state.intersects(KeyButMask::SHIFT | KeyButMask::CONTROL | KeyButMask::MOD1 | KeyButMask::MOD4) {
        return Err(modifier_is_down());
    }
    let layout = Layout::read(x11)?;
    let needed =
        |symbol| layout.find(symbol, 0).ok_or_else(|| io::Error::other("the keyboard's layout lacks a key"));
    let symbol = keysym::of(key);
    let chord = match key {
        Key::Shortcut(_) => vec![needed(keysym::CONTROL)?, needed(symbol)?],
        Key::Character(character) => {
            match (u16::from(state) & GROUP, layout.find(symbol, 0), layout.find(symbol, 1)) {
                (0, Some(code), _) => vec![code],
                (0, None, Some(code)) => vec![needed(keysym::SHIFT)?, code],
                _ => vec![layout.borrow(x11, keysym::UNICODE + u32::from(character))?],
            }
        }
        _ => vec![needed(symbol)?],
    };
    let is_locked = state.contains(KeyButMask::LOCK) && matches!(key, Key::Character(_));
    let unlock: Vec<_> = layout.find(keysym::CAPS_LOCK, 0).filter(|_| is_locked).into_iter().collect();
    x11.fake(&[strokes(&unlock), strokes(&chord), strokes(&unlock)].concat(), Point::default())
}

fn strokes(chord: &[Keycode]) -> Vec<(u8, Keycode)> {
    let down = chord.iter().map(|&code| (KEY_PRESS_EVENT, code));
    down.chain(chord.iter().rev().map(|&code| (KEY_RELEASE_EVENT, code))).collect()
}

/// Each key, with what it means plain, shifted, and so on.
struct Layout(Vec<(Keycode, Vec<u32>)>);

impl Layout {
    fn read(x11: &X11) -> io::Result<Self> {
        let (first, last) = (x11.server.setup().min_keycode, x11.server.setup().max_keycode);
        let map = ask(|| x11.server.get_keyboard_mapping(first, last - first + 1)?.reply())?;
        let keys = map.keysyms.chunks(map.keysyms_per_keycode.max(1).into());
        Ok(Self((first..=last).zip(keys.map(Vec::from)).collect()))
    }

    fn find(&self, symbol: u32, level: usize) -> Option<Keycode> {
        self.0.iter().find(|(_, symbols)| symbols.get(level) == Some(&symbol)).map(|(code, _)| *code)
    }

    /// Gives `symbol` to a key that no keyboard has. It stays there, since taking it back would race with the
    /// program that reads it; such a key is known later by having one character on both levels.
    fn borrow(&self, x11: &X11, symbol: u32) -> io::Result<Keycode> {
        static TURN: AtomicUsize = AtomicUsize::new(0);
        let keys = |picks: &dyn Fn(&[u32]) -> bool| -> Vec<Keycode> {
            self.0.iter().filter(|(_, symbols)| picks(symbols)).map(|(code, _)| *code).collect()
        };
        if let Some(&code) = keys(&|symbols| symbols.starts_with(&[symbol; 2])).first() {
            return Ok(code);
        }
        let unused = keys(&|symbols| symbols.iter().all(|&symbol| symbol == 0));
        let code = match unused.first() {
            Some(&code) => code,
            None => {
                let borrowed =
                    keys(&|symbols| matches!(symbols, [a @ keysym::UNICODE..0x0111_0000, b, ..] if a == b));
                let turn = TURN.fetch_add(1, Ordering::Relaxed).checked_rem(borrowed.len());
                thread::sleep(BEFORE_REUSE);
                borrowed[turn
                    .ok_or_else(|| io::Error::other("the keyboard's layout has no room for a character"))?]
            }
        };
        ask(|| x11.server.change_keyboard_mapping(1, code, 2, &[symbol; 2])?.check())?;
        Ok(code)
    }
}
