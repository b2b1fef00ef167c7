use std::ffi::OsStr;
use std::io::{self, BufReader, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use hermes_relay_core::text;
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::files::SearchFiles;
use hermes_relay_os::fs::{Kind, Status};
use serde::Serialize;

use super::open::{Checked, Opener};
use super::{ordered, tree};
use crate::errno::At;
use crate::{Call, budget};

const SKIPPED: [&str; 5] = [".git", "node_modules", "dist", ".next", ".cache"];

/// The most characters of a line that a match shows.
const SHOWN: usize = 500;

/// A file is searched up to its first line longer than this.
const LONGEST_LINE: usize = 16 << 20;

/// How many files a thread takes at a time.
const BATCH: usize = 32;

#[derive(Default, Serialize)]
pub(super) struct Matches {
    matches: Vec<Match>,
    truncated: bool,
    #[serde(skip)]
    json_len: usize,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Match {
    Name(String),
    Line { path: String, line: u64, text: String },
}

pub(super) fn search_files(args: &SearchFiles, call: &Call<'_>) -> Result<Matches, ToolError> {
    let root = call.path(&args.cwd);
    let regex = if args.content { line_regex(&args.pattern) } else { glob_regex(&args.pattern) };
    let regex = regex.map_err(|error| ToolError(format!("invalid pattern: {error}")))?;
    let search = Search { call, opener: Opener::new(call), limit: args.max_results, ended: false.into() };
    let files = search.files(root)?;
    let mut found = if args.content {
        search.by_content(files, &regex)
    } else {
        search.by_name(files, &args.pattern, &regex, root)
    };
    if call.cancel.is_cancelled() {
        return Err(ToolError::aborted());
    }
    found.truncated |= search.ended.load(Ordering::Relaxed);
    Ok(found)
}

struct Search<'a> {
    call: &'a Call<'a>,
    opener: Opener<'a>,
    limit: usize,
    /// Set when there are enough matches or no time for more.
    ended: AtomicBool,
}

impl Search<'_> {
    /// The regular files under `root`, depth first and by name. The policy has judged only their folders.
    fn files(&self, root: &Path) -> Result<impl Iterator<Item = PathBuf> + Send, ToolError> {
        let mut pending = match Status::at(root).at("open", root)?.kind {
            Kind::Directory => tree::children(root).at("open", root)?,
            _ => self.opener.open(root).map(|_| vec![(root.to_owned(), Kind::File)])?,
        };
        let root = root.to_owned();
        pending.reverse();
        Ok(std::iter::from_fn(move || {
            loop {
                let (path, kind) = pending.pop()?;
                let is_skipped =
                    path.file_name().is_some_and(|name| SKIPPED.iter().any(|&skip| name == skip));
                match kind {
                    _ if is_skipped && path != root => {}
                    Kind::File => return Some(path),
                    Kind::Directory if self.call.permit.check_read(&path).is_ok() => {
                        self.check().ok()?;
                        pending.extend(tree::children(&path).into_iter().flatten().rev());
                    }
                    Kind::Directory | Kind::Link | Kind::Special => {}
                }
            }
        }))
    }

    fn by_name(
        &self,
        files: impl Iterator<Item = PathBuf>,
        pattern: &str,
        glob: &RegexMatcher,
        root: &Path,
    ) -> Matches {
        let is_match = |text: &OsStr| glob.is_match(text.as_encoded_bytes()) == Ok(true);
        // Without a separator or a `**`, what matches a relative path matches its name.
        let spans_folders = pattern.contains(['/', '\\']) || pattern.contains("**");
        let is_named = |path: &PathBuf| {
            path.file_name().is_some_and(is_match)
                || (spans_folders
                    && path.strip_prefix(root).is_ok_and(|relative| is_match(relative.as_os_str())))
        };
        let mut named = files.filter(is_named).filter(|path| self.call.permit.check_read(path).is_ok());
        let mut found = Matches::default();
        named.all(|path| found.push(Match::Name(path.to_string_lossy().into()), self.limit));
        found
    }

    fn by_content(&self, mut files: impl Iterator<Item = PathBuf> + Send, regex: &RegexMatcher) -> Matches {
        let batches = std::iter::from_fn(|| {
            Some(files.by_ref().take(BATCH).collect::<Vec<_>>()).filter(|batch| !batch.is_empty())
        });
        let mapper = || {
            // A clone has its own scratch space, so the threads do not contend for one.
            let (regex, mut searcher) = (regex.clone(), searcher());
            move |batch: Vec<PathBuf>| self.lines(&batch, &regex, &mut searcher)
        };
        let mut found = Matches::default();
        ordered::map(batches, mapper, |batch| {
            found.append(batch, self.limit);
            self.ended.fetch_or(found.truncated, Ordering::Relaxed);
            if found.truncated { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }

    fn lines(&self, files: &[PathBuf], regex: &RegexMatcher, searcher: &mut Searcher) -> Matches {
        let mut found = Matches::default();
        for path in files {
            let Ok((file, status)) = self.opener.open_listed(path) else { continue };
            // Knowing the length saves the read that finds the end. Files under `/proc` report none.
            let file = file.take(if status.len == 0 { u64::MAX } else { status.len });
            let mut lines = Lines { path, found: Matches::default(), limit: self.limit };
            // What cannot be read is passed over, and the matches before it stand.
            _ = searcher.search_reader(regex, BufReader::new(Checked(file, || self.check())), &mut lines);
            found.append(lines.found, self.limit);
            found.truncated |= self.ended.load(Ordering::Relaxed);
            if found.truncated {
                break;
            }
        }
        found
    }

    fn check(&self) -> Result<(), ToolError> {
        if self.call.check().is_err() {
            self.ended.store(true, Ordering::Relaxed);
        }
        if self.ended.load(Ordering::Relaxed) { Err(ToolError::aborted()) } else { Ok(()) }
    }
}

impl Matches {
    /// Adds a match, unless there are `limit` already or the reply has no room for it.
    fn push(&mut self, found: Match, limit: usize) -> bool {
        /// The keys, the punctuation and the longest line number.
        const FRAME: usize = 50;
        self.json_len += match &found {
            Match::Name(path) => FRAME + budget::escaped_len(path),
            Match::Line { path, text, .. } => FRAME + budget::escaped_len(path) + budget::escaped_len(text),
        };
        self.truncated |= self.matches.len() == limit || self.json_len > budget::RESULT;
        self.matches.extend((!self.truncated).then_some(found));
        !self.truncated
    }

    fn append(&mut self, later: Self, limit: usize) {
        later.matches.into_iter().all(|found| self.push(found, limit));
        self.truncated |= later.truncated;
    }
}

/// Collects one file's matching lines.
struct Lines<'a> {
    path: &'a Path,
    found: Matches,
    limit: usize,
}

impl Sink for Lines<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        // No character is longer than four bytes.
        let start = String::from_utf8_lossy(&found.bytes()[..found.bytes().len().min(4 * (SHOWN + 1))]);
        let found = Match::Line {
            path: self.path.to_string_lossy().into(),
            line: found.line_number().expect("the searcher counts lines"),
            text: text::shorten(start.trim_end_matches(['\r', '\n']), SHOWN).into(),
        };
        Ok(self.found.push(found, self.limit))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.found = Matches::default();
        Ok(false)
    }
}

fn searcher() -> Searcher {
    SearcherBuilder::new()
        .line_terminator(LineTerminator::crlf())
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(LONGEST_LINE))
        .build()
}

fn line_regex(pattern: &str) -> Result<RegexMatcher, grep_regex::Error> {
    RegexMatcherBuilder::new().multi_line(true).crlf(true).ban_byte(Some(0)).build(pattern)
}

/// Only `*`, `?` and `**` are special, so a name such as `[id].tsx` matches itself.
fn glob_regex(glob: &str) -> Result<RegexMatcher, grep_regex::Error> {
    const WILDCARDS: [(&str, &str); 4] =
        [("**/", r"(?-u:.*[/\\])?"), ("**", "(?-u:.*)"), ("*", r"(?-u:[^/\\]*)"), ("?", r"[^/\\]")];
    let (mut regex, mut rest) = (String::new(), glob.strip_prefix("./").unwrap_or(glob));
    while let Some(next) = rest.chars().next() {
        let (used, meaning) = match WILDCARDS.iter().find(|(wildcard, _)| rest.starts_with(wildcard)) {
            Some((wildcard, meaning)) => (wildcard.len(), (*meaning).to_owned()),
            None if next == '/' => (1, r"[/\\]".to_owned()),
            None => (next.len_utf8(), format!(r"\x{{{:x}}}", u32::from(next))),
        };
        regex.push_str(&meaning);
        rest = &rest[used..];
    }
    RegexMatcher::new(&format!(r"(?s)\A{regex}\z"))
}
