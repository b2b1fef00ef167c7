//! The REPL's line editor.
//!
//! It can be put aside at any moment, for an approval or a notice, and comes back with its text and cursor
//! as they were. The line-editing libraries either block until Enter or poll.

mod draft;
mod keys;

use std::io;

use draft::Draft;
use hermes_relay_core::text;
use hermes_relay_os::interrupt::Interrupt;
use hermes_relay_os::{console, keyboard};
use keys::{Key, Keys, Reach};

use crate::terminal::{Style, Terminal};

const PROMPT: &str = "> ";
const MARGIN: &str = "  ";
/// More completions than this are listed by name alone.
const DESCRIBED: usize = 12;

/// How a spell of editing ended.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Edited {
    Line(String),
    /// Ctrl+D on an empty line, or the terminal has gone.
    Closed,
    Suspend,
    /// The editor is off the screen, and keeps its text.
    Interrupted,
}

/// A way to finish the line.
pub(crate) struct Completion {
    /// The whole line, finished.
    pub(crate) line: String,
    /// How it is listed.
    pub(crate) name: String,
    pub(crate) description: String,
}

#[derive(Default)]
pub(crate) struct Editor {
    keys: Keys,
    draft: Draft,
    /// Oldest first.
    history: Vec<String>,
    /// The entry on show, and what had been typed before the first Up, which every entry shown starts with.
    browsing: Option<(usize, String)>,
    deleted: String,
    /// How many rows above the cursor the editor starts.
    above: usize,
    /// What is still to be written.
    out: String,
}

impl Editor {
    pub(crate) fn new(history: Vec<String>) -> Self {
        Self { history, ..Self::default() }
    }

    pub(crate) fn remember(&mut self, line: String) {
        self.history.retain(|earlier| *earlier != line);
        self.history.push(line);
    }

    /// Replaces the text, and gives the old one.
    pub(crate) fn replace(&mut self, text: &str) -> String {
        self.browsing = None;
        std::mem::replace(&mut self.draft, Draft::new(text::prose(text).into())).text
    }

    /// Edits until the line is entered or `interrupt` is raised. The keyboard must be giving single keys.
    pub(crate) fn read(
        &mut self,
        terminal: Terminal,
        interrupt: &Interrupt,
        complete: &dyn Fn(&str) -> Vec<Completion>,
    ) -> io::Result<Edited> {
        let mut bytes = [0; 16 << 10];
        let edited = loop {
            if let Some(edited) = self.use_keys(complete) {
                break Ok(edited);
            }
            if !self.keys.is_pasting() {
                self.draw(terminal, keyboard::rows().unwrap_or(24).saturating_sub(1).max(1));
            }
            match keyboard::read(&mut bytes, interrupt) {
                Ok(Some(0)) => break Ok(Edited::Closed),
                Ok(Some(count)) => self.keys.feed(&bytes[..count]),
                Ok(None) => break Ok(Edited::Interrupted),
                Err(error) => break Err(error),
            }
        };
        if let Ok(Edited::Line(_)) = edited {
            self.draft.cursor = self.draft.text.len();
            self.draw(terminal, usize::MAX);
            (self.above, self.out) = (0, "\n".into());
            self.replace("");
        } else {
            self.erase();
        }
        terminal.tell(&std::mem::take(&mut self.out));
        edited
    }

    fn use_keys(&mut self, complete: &dyn Fn(&str) -> Vec<Completion>) -> Option<Edited> {
        while let Some(key) = self.keys.next() {
            if !matches!(key, Key::Up | Key::Down | Key::Move(_)) {
                self.browsing = None;
            }
            match key {
                Key::Text(text) => self.draft.insert(&text::prose(&text)),
                Key::Enter if self.draft.text[..self.draft.cursor].ends_with('\\') => {
                    self.draft.delete(Reach::Left);
                    self.draft.insert("\n");
                }
                Key::Enter => return Some(Edited::Line(self.draft.text.clone())),
                Key::End if self.draft.text.is_empty() => return Some(Edited::Closed),
                Key::End => _ = self.draft.delete(Reach::Right),
                Key::Suspend => return Some(Edited::Suspend),
                Key::Tab => self.complete(&complete(&self.draft.text)),
                Key::Move(reach) => self.draft.cursor = self.draft.offset(reach),
                Key::Delete(reach @ (Reach::Left | Reach::Right)) => _ = self.draft.delete(reach),
                Key::Delete(reach) => self.deleted = self.draft.delete(reach),
                Key::Yank => self.draft.insert(&self.deleted),
                Key::Up | Key::Down if self.draft.change_line(key == Key::Up) => {}
                Key::Up | Key::Down => self.browse(key == Key::Up),
                Key::ClearScreen => (self.above, self.out) = (0, "\x1b[H\x1b[2J".into()),
                Key::Other => {}
            }
        }
        None
    }

    fn browse(&mut self, up: bool) {
        let (at, typed) =
            self.browsing.take().unwrap_or_else(|| (self.history.len(), self.draft.text.clone()));
        let fits = |at: &usize| self.history[*at].starts_with(&typed);
        let found =
            if up { (0..at).rfind(fits).or(Some(at)) } else { (at + 1..self.history.len()).find(fits) };
        let shown = found.and_then(|at| self.history.get(at)).unwrap_or(&typed).clone();
        self.replace(&shown);
        self.browsing = found.map(|at| (at, typed));
    }

    /// Goes as far as all the completions agree, and lists them if that is no further.
    fn complete(&mut self, completions: &[Completion]) {
        let Some(first) = completions.first() else { return };
        let mut shared = first.line.clone();
        while !completions.iter().all(|completion| completion.line.starts_with(&shared)) {
            shared.pop();
        }
        if shared.len() > self.draft.text.len() {
            self.replace(&shared);
            return;
        }
        self.erase();
        if completions.len() > DESCRIBED {
            let names: Vec<_> = completions.iter().map(|completion| text::line(&completion.name)).collect();
            self.out += &(names.join("  ") + "\n");
            return;
        }
        for Completion { name, description, .. } in completions {
            self.out += &text::shorten(&text::line(&format!("{name:<14} {description}")), width());
            self.out.push('\n');
        }
    }

    fn erase(&mut self) {
        self.move_up(self.above);
        self.out += "\r\x1b[J";
        self.above = 0;
    }

    /// The cursor cannot reach a row that has scrolled away, so at most `height` rows are shown.
    fn draw(&mut self, terminal: Terminal, height: usize) {
        let layout = self.draft.layout(width().saturating_sub(PROMPT.len() + 1).max(2));
        let first = (layout.row + 1).saturating_sub(height);
        let prompt = terminal.err.paint(Style::Strong, PROMPT);
        let rows = layout.rows.iter().enumerate().skip(first).take(height);
        let rows: Vec<_> =
            rows.map(|(at, row)| format!("{}{row}", if at == 0 { &prompt } else { MARGIN })).collect();
        self.erase();
        self.out += &rows.join("\n");
        self.above = layout.row - first;
        self.move_up(rows.len() - 1 - self.above);
        self.out += &format!("\x1b[{}G", PROMPT.len() + layout.column + 1);
        terminal.tell(&std::mem::take(&mut self.out));
    }

    fn move_up(&mut self, rows: usize) {
        if rows > 0 {
            self.out += &format!("\x1b[{rows}A");
        }
    }
}

fn width() -> usize {
    console::width().unwrap_or(80)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line that `keys` enter, when each byte arrives by itself.
    fn typed(keys: &str) -> String {
        let mut editor = Editor::new(vec!["make test".into(), "hello".into(), "make it\nso".into()]);
        let complete = |line: &str| {
            let names =
                ["/screenshot ", "/status ", "/stop "].into_iter().filter(|name| name.starts_with(line));
            names
                .map(|name| Completion { line: name.into(), name: name.into(), description: String::new() })
                .collect()
        };
        let entered = keys.bytes().chain(*b"\r").find_map(|byte| {
            editor.keys.feed(&[byte]);
            editor.use_keys(&complete)
        });
        let Some(Edited::Line(line)) = entered else { panic!("{entered:?}") };
        line
    }

    #[test]
    fn keys_edit_whole_characters_and_words() {
        assert_eq!(typed("wörld\x01héllo \x05!"), "héllo wörld!");
        assert_eq!(typed("cafe\u{301}\x7f日本\x1b[D\x1b[3~"), "caf日");
        assert_eq!(typed("one two three\x17\x1bb\x19 "), "one three two ");
    }

    #[test]
    fn a_paste_is_text_and_never_keys() {
        assert_eq!(typed("\x1b[200~a\r\nb\r\tc\x04\x1b[201~!"), "a\nb\n\tc!");
    }

    #[test]
    fn a_line_can_be_continued_and_the_cursor_moves_between_lines() {
        assert_eq!(typed("ab\\\rc\x1b\rd\x1b[A\x1b[AX"), "aXb\nc\nd");
    }

    #[test]
    fn history_is_searched_by_what_was_typed_and_gives_that_back() {
        assert_eq!(typed("\x1b[A\x1b[A\x1b[A"), "hello");
        assert_eq!(typed("make t\x1b[A\x1b[A"), "make test");
        assert_eq!(typed("he\x1b[A\x1b[B"), "he");
    }

    #[test]
    fn tab_completes_as_far_as_is_certain() {
        assert_eq!(typed("/sc\t1"), "/screenshot 1");
        assert_eq!(typed("/st\t"), "/st");
    }

    #[test]
    fn a_wide_character_wraps_whole() {
        let layout = Draft::new("ab日本".into()).layout(3);
        assert_eq!(
            (layout.rows, layout.row, layout.column),
            (vec!["ab".into(), "日".into(), "本".into()], 2, 2)
        );
    }
}
