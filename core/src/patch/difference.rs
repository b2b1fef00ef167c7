//! Making a unified diff.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput, Token};

/// The unchanged lines that are shown around a change.
const CONTEXT: u32 = 3;

/// The hunks that turn `old` into `new`, as `diff -u` prints them.
///
/// The library's own printer would hide a missing line ending, and misnumbers a first hunk near the top.
pub(crate) fn hunks(old: &str, new: &str) -> String {
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let changes: Vec<Hunk> = diff.hunks().collect();
    let show = |sign: char, lines: &[Token], range: Range<u32>, out: &mut String| {
        for &line in &lines[range.start as usize..range.end as usize] {
            let line = input.interner[line];
            out.push(sign);
            out.extend([line, if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" }]);
        }
    };

    let mut out = String::new();
    for near in changes.chunk_by(|earlier, later| later.before.start - earlier.before.end <= 2 * CONTEXT) {
        let (first, last) = (&near[0], &near[near.len() - 1]);
        let above = first.before.start.min(CONTEXT);
        let below = (input.before.len() as u32 - last.before.end).min(CONTEXT);
        let before = first.before.start - above..last.before.end + below;
        let after = first.after.start - above..last.after.end + below;
        out += &format!("@@ -{} +{} @@\n", numbered(&before), numbered(&after));
        let mut next = before.start;
        for change in near {
            show(' ', &input.before, next..change.before.start, &mut out);
            show('-', &input.before, change.before.clone(), &mut out);
            show('+', &input.after, change.after.clone(), &mut out);
            next = change.before.end;
        }
        show(' ', &input.before, next..before.end, &mut out);
    }
    out
}

/// An empty range is named by the line before it.
fn numbered(lines: &Range<u32>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}
