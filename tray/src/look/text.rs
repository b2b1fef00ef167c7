//! The type scale, and the one way that text is laid out.

use std::sync::Arc;

use egui::epaint::text::{FontFamily, FontId, LayoutJob, TextFormat, TextWrapping};
use egui::{Align, Galley, Ui};
use hermes_relay_core::text;
use unicode_bidi::{Level, ParagraphBidiInfo};

use super::{Palette, Tone};

/// More than this is never laid out in one piece, in characters. A `Listing` shows any amount.
const LONGEST: usize = 4000;
const LONGEST_ROW: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Face {
    Title,
    Strong,
    Body,
    /// Names a section.
    Heading,
    Caption,
    /// Commands, paths and output. Nothing in it is dropped or reordered.
    Code,
}

impl Face {
    pub(crate) fn font(self) -> FontId {
        let strong = || FontFamily::Name("strong".into());
        match self {
            Self::Title => FontId::new(17.0, strong()),
            Self::Strong => FontId::new(13.0, strong()),
            Self::Body => FontId::proportional(13.0),
            Self::Heading => FontId::new(12.0, strong()),
            Self::Caption => FontId::proportional(12.0),
            Self::Code => FontId::monospace(12.0),
        }
    }

    pub(crate) fn line_height(self) -> f32 {
        match self {
            Self::Title => 23.0,
            Self::Strong | Self::Body | Self::Code => 18.0,
            Self::Heading | Self::Caption => 17.0,
        }
    }

    pub(crate) fn text(self, content: &str) -> Text<'_> {
        Text { content, face: self, tone: Tone::Plain, rows: usize::MAX, align: Align::LEFT }
    }
}

/// Any text, the agent's included.
#[derive(Clone, Copy)]
pub(crate) struct Text<'a> {
    pub(crate) content: &'a str,
    face: Face,
    tone: Tone,
    rows: usize,
    align: Align,
}

impl Text<'_> {
    pub(crate) fn tone(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    pub(crate) fn muted(self) -> Self {
        self.tone(Tone::Muted)
    }

    /// Ends it with `…` if it needs more rows than this.
    pub(crate) fn rows(self, rows: usize) -> Self {
        Self { rows, ..self }
    }

    pub(crate) fn centred(self) -> Self {
        Self { align: Align::Center, ..self }
    }

    pub(crate) fn layout(self, ui: &Ui, width: f32) -> Arc<Galley> {
        let content = text::shorten(self.content, LONGEST);
        let content = match (self.face, self.rows) {
            (Face::Code, 1) => legible(ui, &text::exact(&content).replace('\n', "\\n")),
            (Face::Code, _) => legible(ui, &text::exact(&content)),
            (_, 1) => text::line(&content).into_owned(),
            _ => text::prose(&content).into_owned(),
        };
        if self.face == Face::Code || content.is_ascii() || !ParagraphBidiInfo::new(&content, None).has_rtl()
        {
            return self.shape(ui, &content, width);
        }
        // egui shapes each right-to-left word, but sets the words from left to right.
        let rows = wrap(&content, self.rows, |row| self.shape(ui, row, f32::INFINITY).size().x <= width);
        self.shape(
            ui,
            &rows.iter().map(|row| visual_order(row)).collect::<Vec<_>>().join("\n"),
            f32::INFINITY,
        )
    }

    fn shape(self, ui: &Ui, content: &str, max_width: f32) -> Arc<Galley> {
        let format = TextFormat {
            line_height: Some(self.face.line_height()),
            valign: Align::Center,
            ..TextFormat::simple(self.face.font(), Palette::of(ui).tone(self.tone))
        };
        let break_anywhere = self.rows == 1;
        ui.painter().layout_job(LayoutJob {
            wrap: TextWrapping { max_width, max_rows: self.rows, break_anywhere, ..TextWrapping::default() },
            halign: self.align,
            ..LayoutJob::single_section(content.into(), format)
        })
    }
}

/// Spells out what no font on this machine can draw, since every such character would look the same.
fn legible(ui: &Ui, content: &str) -> String {
    let mut out = String::with_capacity(content.len());
    for letter in content.chars() {
        if letter.is_ascii() || ui.fonts_mut(|fonts| fonts.has_glyph(&Face::Code.font(), letter)) {
            out.push(letter);
        } else {
            out.extend(letter.escape_unicode());
        }
    }
    out
}

/// At most `limit` rows that each `fit`, broken at a space where there is one.
fn wrap(content: &str, limit: usize, fits: impl Fn(&str) -> bool) -> Vec<String> {
    let (mut rows, mut rest) = (Vec::new(), content);
    while !rest.is_empty() {
        let line = rest.split('\n').next().unwrap_or_default();
        let is_last = rows.len() + 1 == limit;
        let mark = if is_last && !(line == rest && fits(line)) { "…" } else { "" };
        let ends = line.char_indices().map(|(at, letter)| at + letter.len_utf8());
        let ends: Vec<_> = ends.take(LONGEST_ROW).collect();
        let fitting = ends.partition_point(|&end| fits(&format!("{}{mark}", &line[..end])));
        let end = ends.get(fitting.saturating_sub(1)).copied().unwrap_or_default();
        let end =
            line[..end].rfind(' ').filter(|_| end < line.len() && !is_last).map_or(end, |space| space + 1);
        rows.push(format!("{}{mark}", line[..end].trim_end()));
        rest = if is_last { "" } else { rest[end..].strip_prefix('\n').unwrap_or(&rest[end..]) };
    }
    rows
}

fn visual_order(row: &str) -> String {
    if row.is_empty() {
        return String::new();
    }
    let (levels, runs) = ParagraphBidiInfo::new(row, Some(Level::ltr())).visual_runs(0..row.len());
    let mut out = String::new();
    for run in runs {
        if levels[run.start].is_ltr() {
            out += &row[run];
            continue;
        }
        let is_word = |letter: char| !letter.is_ascii() && !matches!(letter, '…' | '·');
        let letters: Vec<_> = row[run].chars().collect();
        let words = letters.chunk_by(|a, b| is_word(*a) && is_word(*b)).rev();
        out.extend(words.flatten().map(|&letter| match letter {
            '(' => ')',
            ')' => '(',
            '[' => ']',
            ']' => '[',
            other => other,
        }));
    }
    out
}

#[cfg(test)]
mod tests {
    use super::{visual_order, wrap};

    #[test]
    fn rows_break_at_spaces_and_the_last_is_cut() {
        let fits = |row: &str| row.chars().count() <= 6;
        assert_eq!(wrap("אב גד הו\n\nabcdefgh", usize::MAX, fits), ["אב גד", "הו", "", "abcdef", "gh"]);
        assert_eq!(wrap("אב גד הו זח טי", 2, fits), ["אב גד", "הו זח…"]);
        assert_eq!(wrap("אב גד", 1, fits), ["אב גד"]);
    }

    #[test]
    fn right_to_left_words_are_set_from_the_right() {
        assert_eq!(visual_order("say אחת (שתיים) שלוש now"), "say שלוש (שתיים) אחת now");
        assert_eq!(visual_order("plain (text) 日本語"), "plain (text) 日本語");
    }
}
