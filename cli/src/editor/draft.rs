//! The text being edited, and how it lies on the screen.

use unicode_width::UnicodeWidthChar;

use super::keys::Reach;

#[derive(Default)]
pub(super) struct Draft {
    pub(super) text: String,
    /// A byte offset.
    pub(super) cursor: usize,
}

/// A draft cut into rows.
pub(super) struct Layout {
    pub(super) rows: Vec<String>,
    pub(super) row: usize,
    pub(super) column: usize,
}

impl Draft {
    pub(super) fn new(text: String) -> Self {
        Self { cursor: text.len(), text }
    }

    pub(super) fn insert(&mut self, text: &str) {
        self.text.insert_str(self.cursor, text);
        self.cursor += text.len();
    }

    /// Removes the text between the cursor and `reach`, and gives it.
    pub(super) fn delete(&mut self, reach: Reach) -> String {
        let other = self.offset(reach);
        let range = self.cursor.min(other)..self.cursor.max(other);
        self.cursor = range.start;
        self.text.drain(range).collect()
    }

    pub(super) fn offset(&self, reach: Reach) -> usize {
        let (before, after) = self.text.split_at(self.cursor);
        let is_accent = |c: char| c.width() == Some(0);
        let in_word = |c: char| !c.is_whitespace();
        let from_end = |rest: &str| self.text.len() - rest.len();
        match reach {
            Reach::Left => before.rfind(|c| !is_accent(c)).unwrap_or(0),
            Reach::Right => {
                from_end(after.strip_prefix(|_| true).unwrap_or("").trim_start_matches(is_accent))
            }
            Reach::WordLeft => before.trim_end().trim_end_matches(in_word).len(),
            Reach::WordRight => from_end(after.trim_start().trim_start_matches(in_word)),
            Reach::LineStart => before.trim_end_matches(|c| c != '\n').len(),
            Reach::LineEnd => from_end(after.trim_start_matches(|c| c != '\n')),
        }
    }

    /// Moves to the line above or below, and says whether there is one.
    pub(super) fn change_line(&mut self, up: bool) -> bool {
        let (start, end) = (self.offset(Reach::LineStart), self.offset(Reach::LineEnd));
        let column = self.text[start..self.cursor].chars().count();
        let inside =
            if up { start.checked_sub(1) } else { Some(end + 1).filter(|next| *next <= self.text.len()) };
        let Some(inside) = inside else { return false };
        self.cursor = inside;
        let (start, end) = (self.offset(Reach::LineStart), self.offset(Reach::LineEnd));
        self.cursor = self.text[start..end].char_indices().nth(column).map_or(end, |(at, _)| start + at);
        true
    }

    pub(super) fn layout(&self, width: usize) -> Layout {
        let (mut rows, mut row, mut used) = (Vec::new(), String::new(), 0);
        let mut cursor = (0, 0);
        for (at, c) in self.text.char_indices().chain([(self.text.len(), '\n')]) {
            let columns = if c == '\t' { 4 } else { c.width().unwrap_or(0) };
            if used + columns > width && used > 0 {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            if at == self.cursor {
                cursor = (rows.len(), used);
            }
            used += columns;
            match c {
                '\n' => {
                    rows.push(std::mem::take(&mut row));
                    used = 0;
                }
                '\t' => row.push_str("    "),
                c => row.push(c),
            }
        }
        Layout { rows, row: cursor.0, column: cursor.1 }
    }
}
