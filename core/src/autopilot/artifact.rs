//! Finds the pages and drawings in a finished reply. The reply itself is left as it is.

use sha2::{Digest, Sha256};

use super::{ARTIFACT_BYTES, Artifact, Content, Markup, Surface, reading};

/// How many are taken from one reply, from its end, so that a reply cannot close every other panel.
const PER_REPLY: usize = 4;
/// The fewest characters in a whole page, in a part of one, and in a drawing. Less is a sample of code.
const PAGE: usize = 160;
const FRAGMENT: usize = 1200;
const DRAWING: usize = 2000;

/// The fenced blocks of `reply` that are worth a panel. One with the kind and title of an earlier one has its
/// id too, so that a revision replaces it.
pub fn find(reply: &str) -> Vec<Surface> {
    let mut found: Vec<_> = fences(reply).into_iter().rev().filter_map(surface).take(PER_REPLY).collect();
    found.reverse();
    found
}

/// The language and content of each fenced block. One that is never closed was cut off, and does not count.
fn fences(reply: &str) -> Vec<(&str, &str)> {
    let (mut blocks, mut open, mut end) = (Vec::new(), None, 0);
    for line in reply.split_inclusive('\n') {
        let start = end;
        end += line.len();
        let line = line.trim_start_matches('\u{feff}').trim();
        let Some(mark) = line.chars().next().filter(|mark| matches!(mark, '`' | '~')) else { continue };
        let (fence, info) = line.split_at(line.len() - line.trim_start_matches(mark).len());
        match open {
            None if fence.len() >= 3 && !info.contains('`') => {
                open = Some((fence, info.split_whitespace().next().unwrap_or_default(), end));
            }
            Some((opener, language, from)) if info.is_empty() && fence.starts_with(opener) => {
                blocks.push((language, reply[from..start].trim()));
                open = None;
            }
            _ => {}
        }
    }
    blocks
}

fn surface((language, content): (&str, &str)) -> Option<Surface> {
    let (kind, name) = match language.to_ascii_lowercase().as_str() {
        _ if content.len() > ARTIFACT_BYTES => return None,
        "html" | "htm" | "xhtml" => (Markup::Html, "html"),
        "svg" => (Markup::Svg, "svg"),
        _ => return None,
    };
    // Lowering only ASCII keeps every offset.
    let (lower, length) = (content.to_ascii_lowercase(), content.chars().count());
    let has = |tag| opening(&lower, tag).is_some();
    let has_any_tag = || lower.as_bytes().array_windows().any(|&[a, b]| a == b'<' && b.is_ascii_alphabetic());
    let (qualifies, headings): (_, &[_]) = match kind {
        Markup::Html if ["!doctype", "html", "head", "body"].into_iter().any(has) => {
            (length >= PAGE, &["title", "h1"])
        }
        Markup::Html => (length >= FRAGMENT && has_any_tag(), &["title", "h1"]),
        Markup::Svg => (length >= DRAWING && has("svg"), &["title"]),
    };
    qualifies.then_some(())?;
    let title = headings.iter().find_map(|tag| {
        let start = opening(&lower, tag)?;
        let start = start + lower[start..].find('>')? + 1;
        reading::title(&plain(&content[start..start + lower[start..].find(&format!("</{tag}"))?]))
    });
    let title = title.unwrap_or_else(|| name.to_uppercase());
    let digest = Sha256::digest(format!("{name}:{title}"));
    Some(Surface {
        id: format!("artifact-{:08x}", u32::from_be_bytes(*digest.first_chunk()?)),
        content: Content::Artifact(Artifact { title: Some(title), kind, content: content.into() }),
    })
}

/// Where the first `tag` opens. `<header>` is not `<head>`.
fn opening(lower: &str, tag: &str) -> Option<usize> {
    let ends_name = |c: char| c.is_ascii_whitespace() || matches!(c, '>' | '/');
    let opener = format!("<{tag}");
    lower
        .match_indices(&opener)
        .map(|(at, _)| at)
        .find(|at| lower[at + opener.len()..].starts_with(ends_name))
}

/// The words of a heading, without its tags.
fn plain(markup: &str) -> String {
    const ENTITIES: [(&str, &str); 6] =
        [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#39;", "'"), ("&nbsp;", " "), ("&amp;", "&")];
    let mut pieces = markup.split('<');
    let lead = pieces.next();
    let text: String = lead.into_iter().chain(pieces.filter_map(|it| Some(it.split_once('>')?.1))).collect();
    let text = ENTITIES.iter().fold(text, |text, (entity, plain)| text.replace(entity, plain));
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
