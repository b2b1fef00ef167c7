//! Turns the keyboard's bytes into text and chords.

use super::Chord;

const PREFIX: char = '\x01';
const ESCAPE: char = '\x1b';
const PASTE_START: &[u8; 6] = b"\x1b[200~";
const PASTE_END: &[u8; 6] = b"\x1b[201~";

pub(super) enum Key {
    Text(String),
    Detach,
    Kill,
    Chord(Chord),
}

#[derive(Default)]
pub(super) struct Keys {
    /// The start of a character whose rest is still to come.
    partial: Vec<u8>,
    /// The last six characters, as far as they are ASCII. A paste's marks can be split across reads too.
    recent: [u8; 6],
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Typing,
    Prefixed,
    /// A pasted Ctrl+A is text.
    Pasting,
    /// The start of this paste was lost, and its rest would be taken for typed commands.
    Discarding,
}

impl Keys {
    pub(super) fn read(&mut self, bytes: &[u8]) -> Vec<Key> {
        let (decoded, mut keys, mut text) = (self.decode(bytes), Vec::new(), String::new());
        let mut chars = decoded.chars();
        while let Some(c) = chars.next() {
            self.recent.rotate_left(1);
            self.recent[5] = u8::try_from(c).unwrap_or_default();
            match (std::mem::take(&mut self.state), c) {
                (State::Typing, PREFIX) => self.state = State::Prefixed,
                (State::Typing, c) => {
                    text.push(c);
                    self.state = if self.recent == *PASTE_START { State::Pasting } else { State::Typing };
                }
                (State::Prefixed, PREFIX) => text.push(PREFIX),
                (State::Prefixed, c) => {
                    // An arrow or function key is one key, and arrives in one read.
                    if c == ESCAPE && matches!(chars.next(), Some('[' | 'O')) {
                        chars.find(|c| ('@'..='~').contains(c));
                    }
                    keys.extend((!text.is_empty()).then(|| Key::Text(std::mem::take(&mut text))));
                    keys.push(chord(c));
                }
                (paste, c) => {
                    text.extend((paste == State::Pasting).then_some(c));
                    self.state = if self.recent == *PASTE_END { State::Typing } else { paste };
                }
            }
        }
        keys.extend((!text.is_empty()).then_some(Key::Text(text)));
        keys
    }

    /// Drops the rest of the paste under way, if there is one.
    pub(super) fn abandon_paste(&mut self) {
        if self.state == State::Pasting {
            self.state = State::Discarding;
        }
    }

    /// The wire carries text, so a byte that is no UTF-8 becomes U+FFFD.
    fn decode(&mut self, bytes: &[u8]) -> String {
        self.partial.extend_from_slice(bytes);
        let last = self.partial.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
        let whole = self.partial.len() - if unfinished { last.len() } else { 0 };
        String::from_utf8_lossy(self.partial.drain(..whole).as_slice()).into_owned()
    }
}

fn chord(key: char) -> Key {
    match key {
        '.' => Key::Detach,
        'k' => Key::Kill,
        'v' => Key::Chord(Chord::PasteImage),
        '?' | 'h' => Key::Chord(Chord::Help),
        _ => Key::Chord(Chord::Unknown),
    }
}
