//! Tables, with their columns aligned.

use super::{Painter, Pen, inline};
use crate::terminal::Style;

/// A wider cell runs past its column. Padding every row to match would multiply its length.
const WIDEST_COLUMN: usize = 200;

/// Rows that start with `|` and are no table are shown as they are.
pub(super) fn draw(rows: &[String], out: &mut Painter) {
    let is_divider =
        |row: &String| row.contains('-') && row.chars().all(|c| matches!(c, '|' | '-' | ':' | ' '));
    if !rows.get(1).is_some_and(is_divider) {
        return rows.iter().for_each(|row| out.write(Pen::default(), &format!("{row}\n")));
    }
    let to_the_right: Vec<bool> =
        cells(&rows[1]).map(|cell| cell.ends_with(':') && !cell.starts_with(':')).collect();
    let paint = |(number, row): (usize, &String)| {
        let cell = |text: String| {
            let mut cell = Painter::default();
            inline::draw(&text, Pen { bold: number == 0, ..Pen::default() }, &mut cell);
            (cell.width, cell.finish())
        };
        cells(row).map(cell).collect::<Vec<_>>()
    };
    let painted: Vec<_> = rows.iter().enumerate().filter(|(number, _)| *number != 1).map(paint).collect();
    let mut widths = vec![0; painted.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &painted {
        for (widest, (width, _)) in widths.iter_mut().zip(row) {
            *widest = WIDEST_COLUMN.min(*width).max(*widest);
        }
    }
    for (number, row) in painted.iter().enumerate() {
        let aligned = row.iter().enumerate().map(|(column, (width, text))| {
            let gap = " ".repeat(widths[column].saturating_sub(*width));
            if to_the_right.get(column) == Some(&true) { gap + text } else { format!("{text}{gap}") }
        });
        out.lift();
        out.text += aligned.collect::<Vec<_>>().join("  ").trim_end();
        out.put(Pen::default(), '\n');
        if number == 0 {
            let rules: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
            out.write(Style::Faint.into(), &rules.join("  "));
            out.put(Pen::default(), '\n');
        }
    }
}

fn cells(row: &str) -> impl Iterator<Item = String> {
    let mut escaped = false;
    let cells = row[1..].split_terminator(move |c| !std::mem::replace(&mut escaped, c == '\\') && c == '|');
    cells.map(|cell| cell.trim().replace("\\|", "|"))
}
