//! The one filter between remote text and a terminal.
//!
//! Every filter works one character at a time, so an escape sequence split across two messages
//! gains nothing.

use std::borrow::Cow;
use std::fmt::Write;

/// Prose for reading: keeps line feeds and tabs, and drops whatever a terminal would act on.
///
/// ```
/// assert_eq!(hermes_relay_core::text::prose("a\r\n\x1b[2Jb"), "a\n[2Jb");
/// ```
pub fn prose(text: &str) -> Cow<'_, str> {
    rewrite(text, |c| is_active(c) && !matches!(c, '\n' | '\t'), |_, _| {})
}

/// Like [`prose`], for text that was coloured for another terminal: no litter of half-removed codes is left.
///
/// ```
/// assert_eq!(hermes_relay_core::text::uncoloured("\x1b[31m-é\x1b[0m\n"), "-é\n");
/// ```
pub fn uncoloured(text: &str) -> String {
    struct Plain(String);
    impl anstyle_parse::Perform for Plain {
        fn print(&mut self, c: char) {
            self.0.push(c);
        }

        fn execute(&mut self, control: u8) {
            self.0.push(control.into());
        }
    }
    let (mut parser, mut plain) = (<anstyle_parse::Parser>::default(), Plain(String::new()));
    text.bytes().for_each(|byte| parser.advance(&mut plain, byte));
    prose(&plain.0).into()
}

/// Like [`prose`], on one line: line breaks and tabs become spaces.
pub fn line(text: &str) -> Cow<'_, str> {
    rewrite(text, is_active, |c, out| out.extend(matches!(c, '\n' | '\t').then_some(' ')))
}

/// Text that someone is asked to approve. Nothing is dropped: what is active or invisible is spelled out.
///
/// ```
/// assert_eq!(hermes_relay_core::text::exact("rm -rf ~\rls"), "rm -rf ~\\u{d}ls");
/// ```
pub fn exact(text: &str) -> Cow<'_, str> {
    let hidden = |c| (is_active(c) || is_invisible(c)) && !matches!(c, '\n' | '\t');
    rewrite(text, hidden, |c, out| out.extend(c.escape_unicode()))
}

/// Like [`exact`], on one line: a line feed is spelled `\n`.
pub fn exact_line(text: &str) -> String {
    exact(text).replace('\n', "\\n")
}

/// One line of JSON with the same meaning as the valid JSON in `text`, and nothing active left in it.
pub fn json(text: &str) -> Cow<'_, str> {
    // Valid JSON holds C0 controls only as white space between tokens, and the rest only inside strings.
    rewrite(text, is_active, |c, out| {
        if c >= ' ' {
            write!(out, "\\u{:04x}", u32::from(c)).expect("a String takes any write");
        }
    })
}

/// At most `limit` characters of `text`, the last of them `…` if any were cut.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    let mut rest = text.char_indices().skip(limit.saturating_sub(1));
    match (rest.next(), rest.next()) {
        (Some((end, _)), Some(_)) => format!("{}…", &text[..end]).into(),
        _ => text.into(),
    }
}

fn rewrite(text: &str, picks: impl Fn(char) -> bool, replace: impl Fn(char, &mut String)) -> Cow<'_, str> {
    // No filter picks printable ASCII. With no early exit, this test takes many bytes at a time.
    let is_plain = text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'));
    if is_plain || !text.chars().any(&picks) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if picks(c) { replace(c, &mut out) } else { out.push(c) }
    }
    out.into()
}

/// Controls, line separators, and the overrides that reorder what is shown.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Characters that emoji and some scripts need in prose, but that can disguise a command.
pub(crate) fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}'
    )
}
