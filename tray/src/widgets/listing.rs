//! A command, a diff or a log of any length, with nothing left out. Only what is in view is laid out.

use egui::{Rect, Role, Sense, Ui, WidgetInfo, pos2, vec2};
use hermes_relay_core::text;

use crate::look::text::Face;
use crate::look::{GAP, PADDING, Palette, Tone};

/// A line is laid out in pieces of at most this many bytes.
const PIECE: usize = 1000;
/// How much of it a screen reader is given, in characters.
const SPOKEN: usize = 64 * 1024;
const COLUMN: f32 = 7.25;

pub(crate) struct Listing {
    spoken: String,
    pieces: Vec<Piece>,
    /// In columns.
    gutter: usize,
}

/// A wrapped line has an empty gutter, so that it cannot pass for a new one, nor a new one for it.
struct Piece {
    mark: String,
    text: String,
    tone: Tone,
    /// Unknown until it has been in view.
    height: Option<f32>,
}

impl Listing {
    /// Its lines are numbered, if there are several.
    pub(crate) fn code(content: &str) -> Self {
        let lines = content.strip_suffix('\n').unwrap_or(content).split('\n');
        let is_one = lines.clone().nth(1).is_none();
        let number = |number: usize| if is_one { String::new() } else { number.to_string() };
        Self::new(content, (1..).zip(lines).map(|(at, line)| (number(at), line, Tone::Plain)))
    }

    /// Each line has a mark of its own, such as its time.
    pub(crate) fn marked(lines: &[(String, String)]) -> Self {
        let content: String = lines.iter().map(|(mark, line)| format!("{mark} {line}\n")).collect();
        Self::new(&content, lines.iter().map(|(mark, line)| (mark.clone(), line.as_str(), Tone::Plain)))
    }

    pub(crate) fn diff(content: &str) -> Self {
        let mut in_hunk = false;
        let lines = content.split_terminator('\n').map(|line| match line.split_at_checked(1) {
            Some(("@", _)) => {
                in_hunk = true;
                (String::new(), line, Tone::Muted)
            }
            Some((mark @ "+", rest)) if in_hunk => (mark.into(), rest, Tone::Good),
            Some((mark @ "-", rest)) if in_hunk => (mark.into(), rest, Tone::Bad),
            Some((" ", rest)) if in_hunk => (String::new(), rest, Tone::Plain),
            _ => (String::new(), line, Tone::Muted),
        });
        Self::new(content, lines)
    }

    fn new<'a>(content: &str, lines: impl Iterator<Item = (String, &'a str, Tone)>) -> Self {
        let mut pieces = Vec::new();
        for (mut mark, mut line, tone) in lines {
            loop {
                let (text, rest) = line.split_at(line.floor_char_boundary(PIECE));
                pieces.push(Piece { mark: std::mem::take(&mut mark), text: text.into(), tone, height: None });
                if rest.is_empty() {
                    break;
                }
                line = rest;
            }
        }
        let gutter = pieces.iter().map(|piece| piece.mark.len()).max().unwrap_or_default();
        Self { spoken: text::exact(&text::shorten(content, SPOKEN)).into_owned(), pieces, gutter }
    }

    /// Shows it as a row of a group.
    pub(crate) fn show(&mut self, ui: &mut Ui) {
        let (palette, area) = (Palette::of(ui), ui.available_rect_before_wrap());
        let gutter = if self.gutter == 0 { 0.0 } else { self.gutter as f32 * COLUMN + GAP };
        let (left, width) = (area.left() + PADDING + gutter, area.width() - gutter - 2.0 * PADDING);
        let guess = |piece: &Piece| {
            (piece.text.len() as f32 * COLUMN / width).ceil().max(1.0) * Face::Code.line_height()
        };
        let (view, mut top) = (ui.clip_rect().y_range(), area.top() + GAP);
        for piece in &mut self.pieces {
            let mut height = piece.height.unwrap_or_else(|| guess(piece));
            if top < view.max && top + height > view.min {
                let tone = if piece.tone == Tone::Muted { Tone::Muted } else { Tone::Plain };
                let galley = Face::Code.text(&piece.text).tone(tone).layout(ui, width);
                height = *piece.height.insert(galley.size().y.max(Face::Code.line_height()));
                if matches!(piece.tone, Tone::Good | Tone::Bad) {
                    let line = Rect::from_x_y_ranges(area.x_range(), top..=top + height);
                    ui.painter().rect_filled(line, 0.0, palette.wash(piece.tone));
                }
                let tone = if piece.tone == Tone::Plain { Tone::Muted } else { piece.tone };
                let mark = Face::Code.text(&piece.mark).tone(tone).layout(ui, f32::INFINITY);
                ui.painter().galley(pos2(left - GAP - mark.size().x, top), mark, palette.ink);
                ui.painter().galley(pos2(left, top), galley, palette.ink);
            }
            top += height;
        }
        let (_, response) =
            ui.allocate_exact_size(vec2(area.width(), top + GAP - area.top()), Sense::hover());
        response.widget_info(|| WidgetInfo::labeled(Role::Label, true, &self.spoken));
    }
}
