//! Markdown for a terminal, rendered as it arrives.
//!
//! Nothing is ever redrawn. Text is held back only while its meaning is open: the first characters of a line,
//! an unclosed span, or a table, whose columns depend on its last row. How a reply was cut into pieces never
//! changes the result.

mod inline;
mod table;
#[cfg(test)]
mod tests;

use inline::Inline;

use crate::terminal::Style;

const RULE: usize = 40;
/// The start of a line is read again for each character that it gains, so past this many bytes it waits for its end.
const LONGEST_START: usize = 200;
const RESET: &str = "\x1b[0m";

/// Takes text that is safe for a terminal, and gives it styles.
#[derive(Default)]
pub(crate) struct Markdown {
    block: Block,
    line: Line,
}

#[derive(Default)]
enum Block {
    #[default]
    Prose,
    Fence {
        /// The run of backticks or tildes that closes it.
        marker: String,
        is_diff: bool,
    },
    /// A diff with no fence, which lasts for as long as its lines look like one.
    Diff,
    Table(Vec<String>),
}

enum Line {
    /// Its kind is not yet known, or it is shown only whole.
    Held(String),
    Verbatim(Style),
    Prose(Inline),
}

impl Default for Line {
    fn default() -> Self {
        Self::Held(String::new())
    }
}

impl Markdown {
    /// What can be shown now that `text` has come. No style is left on, so anything may be written after it.
    pub(crate) fn push(&mut self, text: &str) -> String {
        let mut out = Painter::default();
        text.chars().for_each(|c| self.take(c, &mut out));
        out.finish()
    }

    /// All that was held back. What follows starts a new document.
    pub(crate) fn finish(&mut self) -> String {
        let mut out = Painter::default();
        if !matches!(&self.line, Line::Held(start) if start.is_empty()) {
            self.take('\n', &mut out);
        }
        self.end_block(&mut out);
        out.finish()
    }

    fn take(&mut self, c: char, out: &mut Painter) {
        match &mut self.line {
            Line::Held(start) => {
                start.push(c);
                if start.len() > LONGEST_START && c != '\n' {
                    return;
                }
                let start = std::mem::take(start);
                match self.classify(&start, out) {
                    None => self.line = Line::Held(start),
                    Some((line, rest)) => {
                        self.line = line;
                        rest.chars().for_each(|c| self.take(c, out));
                    }
                }
            }
            Line::Verbatim(style) if c != '\n' => out.put(Pen::from(*style), c),
            Line::Prose(inline) if c != '\n' => inline.take(c, out),
            line => {
                if let Line::Prose(inline) = std::mem::take(line) {
                    inline.finish(out);
                }
                out.put(Pen::default(), '\n');
            }
        }
    }

    /// The kind of the line that begins with `start`, and the part of `start` that is still to be shown.
    fn classify<'a>(&mut self, start: &'a str, out: &mut Painter) -> Option<(Line, &'a str)> {
        let (is_whole, body) = (start.ends_with('\n'), start.trim_start_matches([' ', '\t']));
        let could_be = |text: &str, prefix: &str| text.len() < prefix.len() && prefix.starts_with(text);
        match &mut self.block {
            Block::Fence { marker, is_diff } => {
                let only_marker = body.trim_end().chars().all(|c| marker.starts_with(c));
                return match (only_marker, is_whole) {
                    (true, false) => None,
                    (true, true) if body.starts_with(&**marker) => {
                        self.block = Block::Prose;
                        Some((Line::Verbatim(Style::Faint), start))
                    }
                    _ => Some((
                        Line::Verbatim(if *is_diff { diff_style(start) } else { Style::Accent }),
                        start,
                    )),
                };
            }
            Block::Table(rows) if body.starts_with('|') && is_whole => {
                rows.push(start.trim().into());
                return Some((Line::default(), ""));
            }
            Block::Diff if could_be(start, "index ") => return None,
            Block::Diff if start.starts_with(['+', '-', ' ', '@', '\\']) || start.starts_with("index ") => {
                return Some((Line::Verbatim(diff_style(start)), start));
            }
            _ if body.is_empty() => return None,
            Block::Table(_) if body.starts_with('|') => return None,
            Block::Table(_) | Block::Diff => self.end_block(out),
            Block::Prose => {}
        }
        const DIFF: [&str; 3] = ["diff --git ", "--- a/", "@@ -"];
        if DIFF.iter().any(|opening| start.starts_with(opening)) {
            self.block = Block::Diff;
            return Some((Line::Verbatim(diff_style(start)), start));
        }
        let is_fence = body.starts_with("```") || body.starts_with("~~~");
        let is_marks =
            body.trim_end().chars().all(|c| matches!(c, '#' | '-' | '*' | '_' | '+' | '`' | '~' | '>' | ' '));
        let is_open =
            is_fence || is_marks || body.starts_with('|') || DIFF.iter().any(|it| could_be(start, it));
        if is_open && !is_whole {
            return None;
        }
        Some(
            self.open_line(&start[..start.len() - body.len()], body, out)
                .unwrap_or_else(|| (Line::Prose(Inline::new(Pen::default())), start)),
        )
    }

    /// Shows the marks that open a line of prose, if it has any.
    fn open_line<'a>(&mut self, indent: &str, body: &'a str, out: &mut Painter) -> Option<(Line, &'a str)> {
        let first = body.chars().next()?;
        let after = body.trim_start_matches(first);
        let run = body.len() - after.len();
        let is_rule =
            body.matches(first).count() >= 3 && body.trim_end().chars().all(|c| c == first || c == ' ');
        let mut open = |mark: &str, line: Line, rest: &'a str| {
            out.write(Pen::default(), indent);
            out.write(Style::Faint.into(), mark);
            Some((line, rest))
        };
        let prose = |pen| Line::Prose(Inline::new(pen));
        match first {
            '`' | '~' if run >= 3 && !after.contains('`') => {
                let is_diff = matches!(after.trim(), "diff" | "patch");
                self.block = Block::Fence { marker: body[..run].into(), is_diff };
                open("", Line::Verbatim(Style::Faint), body)
            }
            '|' => {
                self.block = Block::Table(vec![body.trim().into()]);
                Some((Line::default(), ""))
            }
            '-' | '*' | '_' if is_rule => open(&"─".repeat(RULE), Line::Verbatim(Style::Plain), "\n"),
            '#' if run <= 6 => open(
                "",
                prose(Pen { bold: true, underline: run <= 2, ..Pen::default() }),
                after.strip_prefix(' ')?,
            ),
            '-' | '*' | '+' if run == 1 => open("• ", prose(Pen::default()), after.strip_prefix(' ')?),
            '>' => open(&"▎ ".repeat(run), prose(Pen::default()), after.strip_prefix(' ').unwrap_or(after)),
            _ => None,
        }
    }

    fn end_block(&mut self, out: &mut Painter) {
        if let Block::Table(rows) = std::mem::take(&mut self.block) {
            table::draw(&rows, out);
        }
    }
}

/// The colour of a line of a unified diff.
pub(crate) fn diff_style(line: &str) -> Style {
    match line.bytes().next() {
        Some(b'+') => Style::Good,
        Some(b'-') => Style::Bad,
        Some(b'@') => Style::Accent,
        _ => Style::Plain,
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Pen {
    /// A [`Style`]'s code.
    colour: u8,
    bold: bool,
    italic: bool,
    underline: bool,
    struck: bool,
}

impl From<Style> for Pen {
    fn from(style: Style) -> Self {
        Self { colour: style as u8, ..Self::default() }
    }
}

/// Text, with an escape sequence wherever the pen changes.
#[derive(Default)]
struct Painter {
    text: String,
    pen: Pen,
    /// The columns that the text takes.
    width: usize,
}

impl Painter {
    fn write(&mut self, pen: Pen, text: &str) {
        text.chars().for_each(|c| self.put(pen, c));
    }

    fn put(&mut self, pen: Pen, c: char) {
        if pen != self.pen {
            self.lift();
            let flags = [
                (pen.bold, 1),
                (pen.italic, 3),
                (pen.underline, 4),
                (pen.struck, 9),
                (pen.colour != 0, pen.colour),
            ];
            self.text.extend(flags.iter().filter(|(on, _)| *on).map(|(_, code)| format!("\x1b[{code}m")));
            self.pen = pen;
        }
        self.text.push(c);
        self.width += unicode_width::UnicodeWidthChar::width(c).unwrap_or(0);
    }

    fn lift(&mut self) {
        if std::mem::take(&mut self.pen) != Pen::default() {
            self.text.push_str(RESET);
        }
    }

    fn finish(mut self) -> String {
        self.lift();
        self.text
    }
}
