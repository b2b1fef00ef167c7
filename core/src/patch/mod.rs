//! Applying a unified diff to one file, as models write them.
//!
//! Context must match exactly, but line numbers may be wrong: a hunk that does not match where it says
//! applies where it does match, if there is exactly one such place. The work is done on bytes, and the
//! file keeps its line endings, its byte-order mark and, if that says UTF-16, its encoding.

mod difference;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

pub(crate) use difference::hunks;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// How many lines may be compared in looking for misplaced hunks. A repetitive file could take hours.
const COMPARISONS: usize = 100_000_000;

/// A file after a patch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patched {
    /// The new content.
    pub content: Vec<u8>,
    /// How many hunks were applied.
    pub hunks: usize,
}

/// Why a patch was not applied. No part of it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatchError {
    /// There is no file, and the diff does not create one.
    #[error("the file does not exist, and only a hunk at -0,0 can create it")]
    NoFile,
    /// The diff is malformed, or does not fit the file.
    #[error("patch did not apply cleanly: {0}")]
    Unclean(String),
}

/// Applies `diff` to `file`, which is `None` if it does not exist yet.
pub fn apply(diff: &str, file: Option<&[u8]>) -> Result<Patched, PatchError> {
    let is_big_endian = match file {
        Some([0xfe, 0xff, ..]) => true,
        Some([0xff, 0xfe, ..]) => false,
        _ => return apply_to_bytes(diff, file),
    };
    // The agent read such a file as text, and wrote its diff for that.
    let decode = if is_big_endian { String::from_utf16be } else { String::from_utf16le };
    let text = decode(file.unwrap_or_default())
        .map_err(|_| PatchError::Unclean("the file starts as UTF-16 does, but is not valid UTF-16".into()))?;
    let Patched { content, hunks } = apply_to_bytes(diff, Some(text.as_bytes()))?;
    let text = String::from_utf8(content).expect("whole lines of two texts make a text");
    let encode = if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
    let marked = "\u{feff}".encode_utf16().chain(text.trim_start_matches('\u{feff}').encode_utf16());
    Ok(Patched { content: marked.flat_map(encode).collect(), hunks })
}

fn apply_to_bytes(diff: &str, file: Option<&[u8]>) -> Result<Patched, PatchError> {
    let diff = terminated(diff);
    let hunks = parse(&diff)?;
    if file.is_none() && hunks.iter().any(|hunk| hunk.start != 0 || hunk.count != 0) {
        return Err(PatchError::NoFile);
    }
    let file = file.unwrap_or_default();
    // Such a hunk has no context, so it would fit any file, and a repeated call would double the content.
    if !file.is_empty() && creates_its_file(&diff) && hunks.iter().all(|hunk| hunk.count == 0) {
        return Err(PatchError::Unclean("the diff creates the file, but it exists and is not empty".into()));
    }
    // A diff made by a program shows the mark on the first line. One written by a model does not.
    let shows_mark = hunks.iter().any(|hunk| hunk.old().next().is_some_and(|line| line.starts_with(BOM)));
    let (mark, body) = file.split_at(if file.starts_with(BOM) && !shows_mark { BOM.len() } else { 0 });
    let lines: Vec<&[u8]> = body.split_inclusive(|&byte| byte == b'\n').collect();

    let mut comparisons = COMPARISONS;
    let placed = hunks.iter().map(|hunk| Ok((hunk.locate(&lines, &mut comparisons)?, hunk)));
    let mut placed = placed.collect::<Result<Vec<_>, _>>()?;
    placed.sort_by_key(|(range, _)| (range.start, range.end));
    let verbatim = placed.iter().all(|(range, hunk)| hunk.old().eq(lines[range.clone()].iter().copied()))
        && (lines.is_empty() || hunks.iter().any(|hunk| hunk.count > 0));

    let mut content = mark.to_vec();
    let mut next = 0;
    for (range, hunk) in placed {
        let untouched = lines.get(next..range.start).ok_or_else(|| hunk.error("overlaps another hunk"))?;
        let near = &lines[range.start.saturating_sub(1)..lines.len().min(range.start + 1)];
        let ending =
            near.iter().rev().map(|line| split_ending(line).1).find(|end| !end.is_empty()).unwrap_or(b"\n");
        let mut push = |text: &[u8], end: &[u8]| {
            if content.len() > mark.len() && !content.ends_with(b"\n") {
                content.extend(ending);
            }
            content.extend(text.iter().chain(end));
        };
        untouched.iter().for_each(|line| push(line, b""));
        let mut old = lines[range.clone()].iter();
        for &(sign, line) in &hunk.lines {
            match (sign, split_ending(line)) {
                (b'+', (text, end)) => push(text, if verbatim || end.is_empty() { end } else { ending }),
                (b' ', _) => push(old.next().expect("the hunk matched"), b""),
                _ => _ = old.next(),
            }
        }
        next = range.end;
        if next < lines.len() {
            push(b"", b"");
        }
    }
    content.extend(lines[next..].concat());
    Ok(Patched { content, hunks: hunks.len() })
}

/// Checks that `diff` is well formed, whatever file it is for.
pub fn validate(diff: &str) -> Result<(), PatchError> {
    parse(&terminated(diff)).map(drop)
}

/// Models trim the diff's last line ending. Only the marker line means that the file has none.
fn terminated(diff: &str) -> Cow<'_, str> {
    if diff.ends_with('\n') { diff.into() } else { format!("{diff}\n").into() }
}

fn creates_its_file(diff: &str) -> bool {
    let mut headers = diff.trim_start_matches('\u{feff}').lines().take_while(|line| header(line).is_none());
    headers.any(|line| line.split_whitespace().take(2).eq(["---", "/dev/null"]))
}

struct Hunk<'a> {
    start: usize,
    count: usize,
    /// Each line's sign, and its text with its ending.
    lines: Vec<(u8, &'a [u8])>,
}

impl<'a> Hunk<'a> {
    fn old(&self) -> impl Iterator<Item = &'a [u8]> {
        self.lines.iter().filter(|(sign, _)| *sign != b'+').map(|&(_, line)| line)
    }

    fn locate(&self, file: &[&[u8]], comparisons: &mut usize) -> Result<Range<usize>, PatchError> {
        let old: Vec<_> = self.old().map(split_ending).collect();
        // How many lines match at `at`. One that the diff marks as having no ending matches only the last.
        let matching = |at: usize| {
            let same = |&(index, (text, end)): &(usize, &(&[u8], &[u8]))| {
                split_ending(file[index]).0 == *text && (!end.is_empty() || index + 1 == file.len())
            };
            (at..).zip(&old).take_while(same).count()
        };
        let stated = if self.count == 0 { self.start } else { self.start.saturating_sub(1) };
        let fits = |at: usize| at.saturating_add(self.count) <= file.len();
        let at_stated = fits(stated).then(|| matching(stated));
        if at_stated == Some(self.count) {
            return Ok(stated..stated + self.count);
        }
        let mut elsewhere = Vec::new();
        for at in (0..file.len()).take_while(|&at| self.count > 0 && fits(at)) {
            let lines = matching(at);
            *comparisons = (comparisons.checked_sub(lines + 1)).ok_or_else(|| {
                self.error("is not at that line, and the file is too long to search for it")
            })?;
            elsewhere.extend((lines == self.count).then_some(at));
            if elsewhere.len() > 1 {
                break;
            }
        }
        let also = match elsewhere[..] {
            [at] => return Ok(at..at + self.count),
            [] => "",
            _ => " (it matches in several other places; add context)",
        };
        Err(match at_stated {
            Some(offset) => self.error(&format!("context mismatch at line {}{also}", stated + offset + 1)),
            None => self.error(&format!("out of range (file has {} lines){also}", file.len())),
        })
    }

    fn error(&self, problem: &str) -> PatchError {
        PatchError::Unclean(format!("hunk @@ -{},{} @@ {problem}", self.start, self.count))
    }
}

fn parse(diff: &str) -> Result<Vec<Hunk<'_>>, PatchError> {
    let several_files =
        || PatchError::Unclean("the diff covers several files; send one call for each".into());
    // git gives a renamed or binary file a header and no hunk.
    if diff.lines().filter(|line| line.starts_with("diff --git ")).count() > 1 {
        return Err(several_files());
    }
    let mut hunks: Vec<Hunk<'_>> = Vec::new();
    let mut lines = diff.trim_start_matches('\u{feff}').split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let Some((start, count, mut new_left)) = header(line) else {
            let Some(last) = hunks.last() else { continue };
            if line.starts_with("diff ")
                || (line.starts_with("--- ") && lines.peek().is_some_and(|next| next.starts_with("+++ ")))
            {
                return Err(several_files());
            }
            // `git format-patch` ends with a signature line.
            if line.starts_with(['+', '-', '@']) && line.trim_end() != "--" {
                return Err(last.error("has more lines than its header counts"));
            }
            continue;
        };
        let mut hunk = Hunk { start, count, lines: Vec::new() };
        let mut old_left = count;
        while old_left > 0 || new_left > 0 {
            let line = lines.next().unwrap_or_default().as_bytes();
            let (sign, mut text) = match line {
                [b'\n'] | [b'\r', b'\n'] => (b' ', line),
                [sign @ (b' ' | b'+' | b'-'), text @ ..] => (*sign, text),
                _ => return Err(hunk.error("has fewer lines than its header counts")),
            };
            let left = old_left
                .checked_sub(usize::from(sign != b'+'))
                .zip(new_left.checked_sub(usize::from(sign != b'-')));
            (old_left, new_left) = left.ok_or_else(|| hunk.error("does not match its header counts"))?;
            if lines.next_if(|next| next.starts_with('\\')).is_some() {
                text = text.strip_suffix(b"\n").unwrap_or(text);
            }
            hunk.lines.push((sign, text));
        }
        hunks.push(hunk);
    }
    if hunks.is_empty() {
        return Err(PatchError::Unclean("no hunks found in patch".into()));
    }
    Ok(hunks)
}

/// The old start, old count and new count of an `@@ -a,b +c,d @@` line.
fn header(line: &str) -> Option<(usize, usize, usize)> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let range = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        start.parse::<usize>().ok().zip(count.parse::<usize>().ok())
    };
    let ((start, count), (_, new_count)) = range(old).zip(range(new))?;
    Some((start, count, new_count))
}

fn split_ending(line: &[u8]) -> (&[u8], &[u8]) {
    let text = line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line);
    line.split_at(text.len())
}
