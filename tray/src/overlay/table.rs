//! Plain text in rows and columns, under a heading that stays in view.

use egui::{CornerRadius, Rect, Role, ScrollArea, Sense, Stroke, Ui, UiBuilder, WidgetInfo, pos2, vec2};
use hermes_relay_core::autopilot::catalogue::overlay::NO_ROWS;

use super::Scope;
use super::lazy::Lazy;
use super::sheet::{USUAL_WIDTH, View};
use crate::look::text::Face;
use crate::look::{GROUP_CORNER, MARGIN, PADDING, Palette, Tone};
use crate::widgets::{group, padded};

/// A column that must wrap is made no narrower than this. The table scrolls sideways instead.
const NARROWEST: f32 = 130.0;
const WIDEST: f32 = 420.0;
/// Above and below a cell's text.
const AIR: f32 = 7.0;
/// How many of a column's longest cells are measured.
const SAMPLE: usize = 4;

pub(super) struct Table {
    heading: Vec<String>,
    rows: Vec<Vec<String>>,
    /// Unknown until there are fonts to measure with.
    columns: Vec<Column>,
    lazy: Lazy,
}

#[derive(Clone, Copy)]
struct Column {
    width: f32,
    is_figures: bool,
}

impl Table {
    pub(super) fn new(heading: Vec<String>, rows: Vec<Vec<String>>) -> Self {
        let lazy = Lazy::new(rows.len(), Face::Body.line_height() + 2.0 * AIR);
        Self { heading, rows, columns: Vec::new(), lazy }
    }

    /// Each column as wide as its cells would like.
    fn natural(&mut self, ui: &Ui) -> &[Column] {
        if self.columns.is_empty() {
            let measure = |(index, name): (usize, &String)| {
                let cells = self.rows.iter().filter_map(|row| row.get(index)).filter(|cell| !cell.is_empty());
                let mut cells: Vec<_> = cells.collect();
                cells.sort_by_key(|cell| cell.len());
                let longest = cells.iter().rev().take(SAMPLE).map(|cell| Face::Body.text(cell));
                let texts = longest.chain([Face::Heading.text(name)]);
                let width = texts.map(|text| text.rows(1).layout(ui, WIDEST).size().x).fold(0.0, f32::max);
                let is_figures = !cells.is_empty() && cells.iter().all(|cell| is_figure(cell));
                Column { width: (width * 1.04).ceil() + 2.0 * PADDING, is_figures }
            };
            self.columns = self.heading.iter().enumerate().map(measure).collect();
        }
        &self.columns
    }

    fn grid(&mut self, ui: &mut Ui, columns: &[Column]) {
        let (palette, top) = (Palette::of(ui), ui.cursor().min);
        let mut unseen = ui.new_child(UiBuilder::new().invisible());
        let heading = line(&mut unseen, &self.heading, columns, None);
        ui.allocate_space(heading.size());
        let rows = &self.rows;
        self.lazy.show(ui, |ui, index| {
            let place = line(ui, &rows[index], columns, Some(Face::Body));
            ui.painter().hline(place.x_range(), place.top(), Stroke::new(1.0, palette.line));
        });
        // It is drawn last, so that rows pass under it.
        let lowest = (ui.cursor().top() - heading.height()).max(top.y);
        let place =
            Rect::from_min_size(pos2(top.x, ui.clip_rect().top().clamp(top.y, lowest)), heading.size());
        let corner = if place.top() > top.y { 0 } else { GROUP_CORNER as u8 - 1 };
        ui.painter().rect_filled(
            place,
            CornerRadius { nw: corner, ne: corner, sw: 0, se: 0 },
            palette.sunken,
        );
        line(
            &mut ui.new_child(UiBuilder::new().max_rect(place)),
            &self.heading,
            columns,
            Some(Face::Heading),
        );
    }
}

impl View for Table {
    fn show(&mut self, ui: &mut Ui, scope: Scope<'_>) {
        group(ui, |ui| {
            let columns = fit(self.natural(ui), ui.available_width());
            ScrollArea::horizontal().auto_shrink([false, true]).show(ui, |ui| self.grid(ui, &columns));
            if self.rows.is_empty() {
                padded(ui, |ui| ui.add(Face::Caption.text(scope.say(NO_ROWS)).muted().centred()));
            }
        });
    }

    fn width(&mut self, ui: &Ui) -> f32 {
        (total(self.natural(ui)) + 2.0 * MARGIN + 2.0).max(USUAL_WIDTH)
    }
}

/// One row. With no face, it only takes a heading's room.
fn line(ui: &mut Ui, cells: &[String], columns: &[Column], face: Option<Face>) -> Rect {
    let layout = |(cell, column): (&String, &Column)| {
        let text = match face {
            Some(Face::Body) => Face::Body.text(cell),
            _ => Face::Heading.text(cell).tone(Tone::Muted).rows(3),
        };
        text.layout(ui, column.width - 2.0 * PADDING)
    };
    let galleys: Vec<_> = cells.iter().zip(columns).map(layout).collect();
    let height = galleys.iter().map(|galley| galley.size().y).fold(Face::Body.line_height(), f32::max);
    let (place, response) = ui.allocate_exact_size(vec2(total(columns), height + 2.0 * AIR), Sense::hover());
    if face.is_some() {
        response.widget_info(|| WidgetInfo::labeled(Role::Label, true, cells.join(", ")));
    }
    let mut left = place.left();
    for (galley, column) in galleys.into_iter().zip(columns) {
        let indent = if column.is_figures { column.width - PADDING - galley.size().x } else { PADDING };
        ui.painter().galley(pos2(left + indent, place.top() + AIR), galley, Palette::of(ui).ink);
        left += column.width;
    }
    place
}

fn total(columns: &[Column]) -> f32 {
    columns.iter().map(|column| column.width).sum()
}

/// Shares out room that is left over. Where it is short, the widest columns give way.
fn fit(natural: &[Column], room: f32) -> Vec<Column> {
    let mut widths: Vec<_> = natural.iter().map(|column| column.width).collect();
    widths.sort_by(f32::total_cmp);
    let (mut left, mut cap) = (room, f32::INFINITY);
    for (index, width) in widths.iter().enumerate() {
        let share = left / (widths.len() - index) as f32;
        if *width > share {
            (left, cap) = (0.0, share.max(NARROWEST));
            break;
        }
        left -= width;
    }
    let extra = left / natural.len() as f32;
    natural.iter().map(|&column| Column { width: column.width.min(cap) + extra, ..column }).collect()
}

/// Such as `1,204`, `-3.5%` or `$12`.
fn is_figure(cell: &str) -> bool {
    let is_part = |letter: char| letter.is_ascii_digit() || ".,% ".contains(letter);
    let digits = cell.trim_start_matches(['+', '-', '−', '$', '€', '£', '¥']).trim_end_matches('€');
    digits.contains(|letter: char| letter.is_ascii_digit()) && digits.chars().all(is_part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_wide_columns_wrap_and_none_is_crushed() {
        let fitted = |widths: &[f32], room: f32| {
            let natural: Vec<_> = widths.iter().map(|&width| Column { width, is_figures: false }).collect();
            fit(&natural, room).iter().map(|column| column.width).collect::<Vec<_>>()
        };
        assert_eq!(fitted(&[50.0, 150.0], 400.0), [150.0, 250.0]);
        assert_eq!(fitted(&[400.0, 60.0, 300.0], 460.0), [200.0, 60.0, 200.0]);
        assert_eq!(fitted(&[400.0, 60.0, 300.0], 150.0), [NARROWEST, 60.0, NARROWEST]);
    }
}
