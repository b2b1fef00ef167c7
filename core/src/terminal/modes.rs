//! What a remote program has switched on in the local terminal.

use std::collections::BTreeSet;
use std::fmt::Write;

const INTRODUCER: &str = "\x1b[?";
/// The longest mode sequence that is followed across two pieces of output.
const LONGEST: usize = 64;
const CURSOR_KEYS: u16 = 1;
const ALTERNATE_SCREENS: [u16; 3] = [47, 1047, 1049];
/// Wrapping, and a visible cursor.
const NORMALLY_ON: [u16; 2] = [7, 25];
/// Keys, colours and margins, every kind of mouse and focus report, paste marks, and held-back drawing.
const NORMALLY_OFF: [u16; 22] = [
    1, 5, 6, 9, 47, 69, 1000, 1001, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 1047, 1049, 2004, 2026, 2031,
    2048, 7727,
];

/// Follows the private modes in a session's output, so that they can be undone and redone.
///
/// Resetting all of them blindly would not do: leaving an alternate screen that was never entered
/// moves the cursor.
#[derive(Debug, Default)]
pub struct Modes {
    /// Those that are not as a terminal normally has them.
    changed: BTreeSet<u16>,
    unfinished: String,
}

impl Modes {
    /// Takes note of the next piece of output.
    pub fn observe(&mut self, output: &str) {
        if self.unfinished.is_empty() {
            self.scan(output);
        } else {
            let joined = std::mem::take(&mut self.unfinished) + output;
            self.scan(&joined);
        }
    }

    /// Whether a full-screen program, such as tmux, has the screen.
    pub fn is_full_screen(&self) -> bool {
        ALTERNATE_SCREENS.iter().any(|mode| self.changed.contains(mode))
    }

    /// What brings the terminal back to normal, also from the middle of an escape sequence.
    pub fn undo(&self) -> String {
        // Resetting the scrolling region moves the cursor, so that is saved around it.
        let region = "\x18\x1b7\x1b[r\x1b8";
        format!("{region}{}\x1b>\x1b[0m\x0f\x1b(B\x1b[4l\x1b[0 q", self.switch(false))
    }

    /// What takes it from normal to these modes.
    pub fn redo(&self) -> String {
        // terminfo switches the keypad together with the cursor keys.
        self.switch(true) + if self.changed.contains(&CURSOR_KEYS) { "\x1b=" } else { "" }
    }

    fn switch(&self, changed: bool) -> String {
        self.changed.iter().fold(String::new(), |mut out, mode| {
            let action = if NORMALLY_ON.contains(mode) == changed { 'l' } else { 'h' };
            write!(out, "{INTRODUCER}{mode}{action}").expect("a String takes any write");
            out
        })
    }

    fn scan(&mut self, text: &str) {
        let is_parameter = |c: char| c.is_ascii_digit() || c == ';';
        // Colours make escapes common, and question marks are rare.
        for (at, _) in text.match_indices('?').filter(|(at, _)| text[..*at].ends_with("\x1b[")) {
            let rest = &text[at + 1..];
            let (parameters, after) = rest.split_at(rest.find(|c| !is_parameter(c)).unwrap_or(rest.len()));
            if after.starts_with(['h', 'l']) {
                parameters
                    .split(';')
                    .flat_map(str::parse)
                    .for_each(|mode| self.set(mode, after.starts_with('h')));
            }
        }
        let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST))..];
        let last = tail.rfind('\x1b').map_or("", |at| &tail[at..]);
        if last
            .strip_prefix(INTRODUCER)
            .map_or(INTRODUCER.starts_with(last), |rest| rest.chars().all(is_parameter))
        {
            self.unfinished = last.into();
        }
    }

    fn set(&mut self, mode: u16, on: bool) {
        if if on { NORMALLY_OFF.contains(&mode) } else { NORMALLY_ON.contains(&mode) } {
            self.changed.insert(mode);
        } else {
            self.changed.remove(&mode);
        }
    }
}
