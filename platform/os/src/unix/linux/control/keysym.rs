//! The numbers by which X11 and the desktop portals name keys.

use hermes_relay_core::computer::Key;

pub(super) const SHIFT: u32 = 0xffe1;
pub(super) const CONTROL: u32 = 0xffe3;
pub(super) const CAPS_LOCK: u32 = 0xffe5;
/// This plus a code point names that character.
pub(super) const UNICODE: u32 = 0x0100_0000;

pub(super) fn of(key: Key) -> u32 {
    match key {
        Key::Backspace => 0xff08,
        Key::Tab => 0xff09,
        Key::Enter => 0xff0d,
        Key::Escape => 0xff1b,
        Key::Home => 0xff50,
        Key::Left => 0xff51,
        Key::Up => 0xff52,
        Key::Right => 0xff53,
        Key::Down => 0xff54,
        Key::PageUp => 0xff55,
        Key::PageDown => 0xff56,
        Key::End => 0xff57,
        Key::Delete => 0xffff,
        Key::Space => 0x20,
        Key::Shortcut(letter) => letter.into(),
        Key::Character(latin @ ..='\u{ff}') => latin.into(),
        Key::Character(other) => UNICODE + u32::from(other),
    }
}
