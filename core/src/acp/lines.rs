//! Cuts a stream of bytes into lines of a bounded length.

use std::collections::VecDeque;

use crate::limits;

/// How much of an overlong line is kept, so that its id can be read.
const HEAD: usize = 1024;

pub(super) enum Line {
    Whole(Vec<u8>),
    /// The start of a line that passed the limit. It is reported at once, and its rest is skipped.
    TooLong(Vec<u8>),
}

#[derive(Default)]
pub(super) struct Lines {
    partial: Vec<u8>,
    skipping: bool,
    ready: VecDeque<Line>,
}

impl Lines {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let (text, ends) = piece.strip_suffix(b"\n").map_or((piece, false), |text| (text, true));
            if !self.skipping {
                self.extend(text);
            }
            if ends {
                self.end_line();
            }
        }
    }

    /// Ends the line so far, as the end of the stream does.
    pub(super) fn end_line(&mut self) {
        self.skipping = false;
        let mut line = std::mem::take(&mut self.partial);
        if line.starts_with(BOM) {
            line.drain(..BOM.len());
        }
        if !line.trim_ascii().is_empty() {
            self.ready.push_back(Line::Whole(line));
        }
    }

    pub(super) fn pop(&mut self) -> Option<Line> {
        self.ready.pop_front()
    }

    fn extend(&mut self, text: &[u8]) {
        if self.partial.len() + text.len() <= limits::ACP_LINE {
            return self.partial.extend_from_slice(text);
        }
        let start = std::mem::take(&mut self.partial);
        self.ready.push_back(Line::TooLong(start.iter().chain(text).take(HEAD).copied().collect()));
        self.skipping = true;
    }
}

const BOM: &[u8] = "\u{feff}".as_bytes();
