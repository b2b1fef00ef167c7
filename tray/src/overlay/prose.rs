//! Draws Markdown.

use std::ops::Range;

use egui::epaint::text::{FontId, LayoutJob, TextFormat};
use egui::{Align, CursorIcon, Galley, OpenUrl, Pos2, Rect, Role, Sense, Stroke, Ui, WidgetInfo, vec2};
use hermes_relay_core::autopilot::COLUMNS;
use unicode_bidi::ParagraphBidiInfo;
use url::Url;

use super::Scope;
use super::lazy::Lazy;
use super::markdown::{self, Block, Paragraph, Style};
use super::sheet::View;
use super::table::Table;
use crate::look::text::Face;
use crate::look::{GAP, PADDING, Palette, Tone};
use crate::widgets::{Listing, focus_ring, group};

const INDENT: f32 = 22.0;
const LINE: f32 = 20.0;

pub(super) struct Prose {
    parts: Vec<Part>,
    lazy: Lazy,
}

enum Part {
    Text(Paragraph),
    Code(Listing),
    Table(Table),
    Rule,
}

impl Prose {
    pub(super) fn new(source: &str) -> Self {
        let part = |block| match block {
            Block::Text(paragraph) => Part::Text(paragraph),
            Block::Code(code) => Part::Code(Listing::code(&code)),
            Block::Table(rows) if rows[0].len() > COLUMNS => {
                Part::Code(Listing::code(&rows.iter().map(|row| row.join(" | ") + "\n").collect::<String>()))
            }
            Block::Table(mut rows) => Part::Table(Table::new(rows.remove(0), rows)),
            Block::Rule => Part::Rule,
        };
        let parts: Vec<_> = markdown::read(source).into_iter().map(part).collect();
        Self { lazy: Lazy::new(parts.len(), 2.0 * LINE), parts }
    }
}

impl View for Prose {
    fn show(&mut self, ui: &mut Ui, scope: Scope<'_>) {
        let is_item = |part: Option<&Part>| matches!(part, Some(Part::Text(it)) if it.depth > 0);
        self.lazy.show(ui, |ui, index| {
            let is_tight = is_item(self.parts.get(index)) && is_item(self.parts.get(index + 1));
            match &mut self.parts[index] {
                Part::Text(it) => {
                    ui.add_space(if it.heading.is_some() && index > 0 { 4.0 } else { 0.0 });
                    paragraph(ui, it);
                    ui.add_space(if is_tight || it.heading.is_some() { 3.0 } else { PADDING });
                }
                Part::Code(listing) => group(ui, |ui| listing.show(ui)),
                Part::Table(table) => table.show(ui, scope),
                Part::Rule => {
                    let (_, place) = ui.allocate_space(vec2(ui.available_width(), PADDING));
                    ui.painter().hline(
                        place.x_range(),
                        place.top(),
                        Stroke::new(1.0, Palette::of(ui).outline),
                    );
                }
            }
        });
    }
}

fn paragraph(ui: &mut Ui, paragraph: &Paragraph) {
    let (palette, width) = (Palette::of(ui), ui.available_width());
    let indent = paragraph.depth as f32 * INDENT + if paragraph.is_quoted { PADDING + 2.0 } else { 0.0 };
    let (mut job, mut links, mut letters) = (LayoutJob::default(), Vec::<(&Url, Range<usize>)>::new(), 0);
    job.wrap.max_width = width - indent;
    for span in &paragraph.spans {
        job.append(&span.text, 0.0, format(palette, paragraph, &span.style));
        let start = std::mem::replace(&mut letters, job.text.chars().count());
        match (span.style.link.as_deref(), links.last_mut()) {
            (Some(link), Some((last, range))) if link == *last && range.end == start => range.end = letters,
            (Some(link), _) => links.push((link, start..letters)),
            (None, _) => {}
        }
    }
    let words = job.text.clone();
    // Right-to-left text is reordered as a whole, which leaves no place for styles.
    let galley = if !words.is_ascii() && ParagraphBidiInfo::new(&words, None).has_rtl() {
        links.clear();
        Face::Body.text(&words).layout(ui, width - indent)
    } else {
        ui.painter().layout_job(job)
    };
    let (place, response) = ui.allocate_exact_size(vec2(width, galley.size().y), Sense::hover());
    response.widget_info(|| WidgetInfo::labeled(Role::Label, true, &words));
    let origin = place.min + vec2(indent, 0.0);
    if paragraph.is_quoted {
        ui.painter().rect_filled(place.with_max_x(place.left() + 3.0), 1.5, palette.outline);
    }
    if let Some(marker) = &paragraph.marker {
        let style =
            TextFormat { color: palette.tone(Tone::Agent), ..format(palette, paragraph, &Style::default()) };
        let marker = ui.painter().layout_job(LayoutJob::single_section(marker.clone(), style));
        ui.painter().galley(origin - vec2(marker.size().x + GAP - 1.0, 0.0), marker, palette.ink);
    }
    for (url, range) in links {
        let name: String = words.chars().take(range.end).skip(range.start).collect();
        for (row, place) in places(&galley, origin, &range).enumerate() {
            let link = ui.interact(place, response.id.with((range.start, row)), Sense::click());
            link.widget_info(|| WidgetInfo::labeled(Role::Link, true, &name));
            focus_ring(ui, &link, 3.0, 0.0);
            if link.on_hover_cursor(CursorIcon::PointingHand).clicked() {
                ui.ctx().open_url(OpenUrl::new_tab(url));
            }
        }
    }
    ui.painter().galley(origin, galley, palette.ink);
}

fn format(palette: &Palette, paragraph: &Paragraph, style: &Style) -> TextFormat {
    let face = if style.strong || paragraph.heading.is_some() { Face::Strong } else { Face::Body };
    let size = if matches!(paragraph.heading, Some(1 | 2)) { 15.0 } else { face.font().size };
    let color = palette.tone(match (&style.link, paragraph.is_quoted) {
        (Some(_), _) => Tone::Agent,
        (None, true) => Tone::Muted,
        (None, false) => Tone::Plain,
    });
    let line_if =
        |drawn: bool| if drawn { Stroke::new(1.0, color.gamma_multiply(0.6)) } else { Stroke::NONE };
    TextFormat {
        font_id: if style.code { Face::Code.font() } else { FontId { size, ..face.font() } },
        line_height: Some(LINE),
        valign: Align::Center,
        color,
        background: if style.code { palette.line } else { egui::Color32::TRANSPARENT },
        background_corner_radius: 4.into(),
        italics: style.italic,
        underline: line_if(style.link.is_some()),
        strikethrough: line_if(style.struck),
        ..TextFormat::default()
    }
}

/// Where those letters are, on each row that has some.
fn places(galley: &Galley, origin: Pos2, letters: &Range<usize>) -> impl Iterator<Item = Rect> {
    let mut next = 0;
    galley.rows.iter().filter_map(move |row| {
        let first = next;
        next += row.glyphs.len() + usize::from(row.ends_with_newline);
        let mut own =
            (first..).zip(&row.glyphs).filter(|(at, _)| letters.contains(at)).map(|(_, glyph)| glyph);
        let start = own.next()?;
        let (left, right) = (row.pos.x + start.pos.x, row.pos.x + own.last().unwrap_or(start).max_x());
        Some(Rect::from_x_y_ranges(left..=right, row.rect().y_range()).translate(origin.to_vec2()))
    })
}
