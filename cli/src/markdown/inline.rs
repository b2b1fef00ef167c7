//! Spans within one line: code, emphasis and links.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{Painter, Pen};
use crate::terminal::Style;

/// A mark that is still unclosed after this many bytes is taken for plain text, so the line keeps flowing.
const LONGEST_SPAN: usize = 400;
/// Put around a piece of a line, so that it is parsed neither as the start of a block nor as its end.
const GUARD: char = '\u{2e3a}';

/// Shows a line word by word, and holds back the words of a span until it closes.
pub(super) struct Inline {
    pen: Pen,
    held: String,
    /// A mark that follows a letter, as in `snake_case` or `2*3`, opens nothing.
    last_shown: Option<char>,
}

impl Inline {
    pub(super) fn new(pen: Pen) -> Self {
        Self { pen, held: String::new(), last_shown: None }
    }

    pub(super) fn take(&mut self, c: char, out: &mut Painter) {
        let in_word = self.last_shown.is_some_and(char::is_alphanumeric);
        let opens = matches!(c, '`' | '[' | '\\') || (matches!(c, '*' | '_' | '~') && !in_word);
        if self.held.is_empty() && !opens {
            self.last_shown = Some(c);
            return out.put(self.pen, c);
        }
        // Chinese and Japanese have no spaces to end a word.
        let ends_word = c.is_whitespace() || matches!(c, '，' | '。' | '、' | '：');
        self.held.push(c);
        if (ends_word && is_closed(&self.held)) || self.held.len() > LONGEST_SPAN {
            draw(&std::mem::take(&mut self.held), self.pen, out);
            self.last_shown = Some(c);
        }
    }

    pub(super) fn finish(self, out: &mut Painter) {
        draw(&self.held, self.pen, out);
    }
}

/// Shows a whole piece of a line.
pub(super) fn draw(text: &str, pen: Pen, out: &mut Painter) {
    let (guarded, mut pens, mut targets) = (guard(text), vec![pen], Vec::new());
    for (event, range) in parse(&guarded).into_offset_iter() {
        let pen = *pens.last().expect("every end follows its start");
        match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                targets.push(dest_url.into_string());
                pens.push(Pen { underline: true, ..pen });
            }
            Event::Start(tag) => pens.push(Pen {
                bold: pen.bold || tag == Tag::Strong,
                italic: pen.italic || tag == Tag::Emphasis,
                struck: pen.struck || tag == Tag::Strikethrough,
                ..pen
            }),
            Event::End(end) => {
                pens.pop();
                // A link's words can claim anything, so its target is always shown.
                if matches!(end, TagEnd::Link | TagEnd::Image) && !guarded[range].starts_with('<') {
                    out.write(
                        Style::Faint.into(),
                        &format!(" ({})", safe(&targets.pop().unwrap_or_default())),
                    );
                }
            }
            Event::Code(code) => out.write(Pen { colour: Style::Accent as u8, ..pen }, &code),
            Event::Text(text) => out.write(pen, safe(&text).trim_matches(GUARD)),
            _ => out.write(pen, &guarded[range]),
        }
    }
}

/// The parser turns `&#27;` into the character itself.
fn safe(text: &str) -> std::borrow::Cow<'_, str> {
    hermes_relay_core::text::line(text)
}

/// Whether no mark in `text` could still be the start of a span.
fn is_closed(text: &str) -> bool {
    let guarded = guard(text);
    let plain: String = parse(&guarded)
        .filter_map(|event| if let Event::Text(text) = event { Some(text.into_string()) } else { None })
        .collect();
    let is_open = |word: &str| {
        let word = word.trim_start_matches([GUARD, '(', '"']);
        word.contains('`')
            || (word.starts_with(['*', '_', '~']) && !word.trim_matches(['*', '_', '~']).is_empty())
    };
    plain.matches('[').count() <= plain.matches(']').count() && !plain.split_whitespace().any(is_open)
}

fn guard(text: &str) -> String {
    format!("{GUARD}{text}{GUARD}")
}

fn parse(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_STRIKETHROUGH)
}
