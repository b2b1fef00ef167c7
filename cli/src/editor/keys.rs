//! What the bytes from a terminal's keyboard mean.

const ESCAPE: u8 = 0x1b;
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Key {
    /// Typed or pasted.
    Text(String),
    Enter,
    Tab,
    Move(Reach),
    Delete(Reach),
    Up,
    Down,
    /// Ctrl+D, which deletes a character or ends the input.
    End,
    Yank,
    ClearScreen,
    Suspend,
    Other,
}

/// A place relative to the cursor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    Left,
    Right,
    WordLeft,
    WordRight,
    LineStart,
    LineEnd,
}

/// Bytes that have been read and not yet used: half a key, or what was typed ahead of the next prompt.
#[derive(Default)]
pub(super) struct Keys {
    bytes: Vec<u8>,
    /// How much of a paste has been searched for its end, so that a long one is searched once.
    searched: usize,
}

impl Keys {
    pub(super) fn feed(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    pub(super) fn is_pasting(&self) -> bool {
        self.searched > 0
    }

    pub(super) fn next(&mut self) -> Option<Key> {
        let (length, key) = match *self.bytes.as_slice() {
            [] | [ESCAPE] => return None,
            [ESCAPE, b'[', b'2', b'0', b'0', b'~', ..] => self.paste()?,
            [ESCAPE, b'[' | b'O', ref rest @ ..] => {
                let end = rest.iter().position(|byte| !(0x20..0x40).contains(byte))?;
                (end + 3, sequence(&rest[..=end]))
            }
            [ESCAPE, b'\r' | b'\n', ..] => (2, Key::Text("\n".into())),
            [ESCAPE, b'b', ..] => (2, Key::Move(Reach::WordLeft)),
            [ESCAPE, b'f', ..] => (2, Key::Move(Reach::WordRight)),
            [ESCAPE, b'd', ..] => (2, Key::Delete(Reach::WordRight)),
            [ESCAPE, 0x7f, ..] => (2, Key::Delete(Reach::WordLeft)),
            [byte @ (..0x20 | 0x7f), ..] => (1, control(byte)),
            _ => {
                let run = self.bytes.iter().position(u8::is_ascii_control).unwrap_or(self.bytes.len());
                let length = match str::from_utf8(&self.bytes[..run]) {
                    // The rest of the last character is still on its way.
                    Err(error) if error.error_len().is_none() && run == self.bytes.len() => {
                        error.valid_up_to()
                    }
                    _ => run,
                };
                (length > 0)
                    .then(|| (length, Key::Text(String::from_utf8_lossy(&self.bytes[..length]).into())))?
            }
        };
        self.bytes.drain(..length);
        Some(key)
    }

    fn paste(&mut self) -> Option<(usize, Key)> {
        let from = self.searched.max(PASTE_END.len());
        let found = self.bytes[from..].windows(PASTE_END.len()).position(|window| window == PASTE_END);
        self.searched = if found.is_some() { 0 } else { self.bytes.len() - PASTE_END.len() };
        let end = from + found?;
        let pasted = String::from_utf8_lossy(&self.bytes[PASTE_END.len()..end]);
        Some((end + PASTE_END.len(), Key::Text(pasted.replace("\r\n", "\n").replace('\r', "\n"))))
    }
}

fn control(byte: u8) -> Key {
    match byte ^ 0x40 {
        b'M' | b'J' => Key::Enter,
        b'I' => Key::Tab,
        b'A' => Key::Move(Reach::LineStart),
        b'E' => Key::Move(Reach::LineEnd),
        b'B' => Key::Move(Reach::Left),
        b'F' => Key::Move(Reach::Right),
        b'H' | b'?' => Key::Delete(Reach::Left),
        b'W' => Key::Delete(Reach::WordLeft),
        b'U' => Key::Delete(Reach::LineStart),
        b'K' => Key::Delete(Reach::LineEnd),
        b'P' => Key::Up,
        b'N' => Key::Down,
        b'D' => Key::End,
        b'Y' => Key::Yank,
        b'L' => Key::ClearScreen,
        b'Z' => Key::Suspend,
        _ => Key::Other,
    }
}

fn sequence(bytes: &[u8]) -> Key {
    match bytes {
        b"A" => Key::Up,
        b"B" => Key::Down,
        b"C" => Key::Move(Reach::Right),
        b"D" => Key::Move(Reach::Left),
        b"1;5C" | b"1;3C" => Key::Move(Reach::WordRight),
        b"1;5D" | b"1;3D" => Key::Move(Reach::WordLeft),
        b"H" | b"1~" | b"7~" => Key::Move(Reach::LineStart),
        b"F" | b"4~" | b"8~" => Key::Move(Reach::LineEnd),
        b"3~" => Key::Delete(Reach::Right),
        _ => Key::Other,
    }
}
