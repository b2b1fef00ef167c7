//! Adding a name to `plugins.enabled` in Hermes' `config.yaml`, and taking it out.
//!
//! `hermes plugins enable` writes the whole file anew, without its comments. Here a few characters are spliced in or
//! out, and a splice is used only if the text then parses to the same settings but for that name.

use std::io;
use std::ops::Range;

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, Span};
use serde_json::{Map, Value, json};

const PATH: [&str; 2] = ["plugins", "enabled"];
/// How deep settings may nest.
const DEPTH: usize = 100;

/// Each reads as what the file is or has.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("cannot be read or written ({0})")]
    Io(#[from] io::Error),
    #[error("is read-only")]
    ReadOnly,
    #[error("is not valid YAML ({0})")]
    Invalid(#[from] ScanError),
    #[error("has its plugins in a form that cannot be edited safely")]
    Unusual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Listing {
    Enabled,
    /// This wins over being enabled.
    Disabled,
    Absent,
}

pub(super) type Edit = fn(&str, &str) -> Result<String, Error>;

struct Node {
    /// The bytes of a scalar, or the start of a collection.
    span: Range<usize>,
    /// Whether an alias may stand for it elsewhere.
    is_anchored: bool,
    kind: Kind,
}

enum Kind {
    Null,
    Scalar(String),
    Alias(usize),
    List(Vec<Node>),
    Table(Vec<(Node, Node)>),
}

/// Bytes of the text, and what takes their place.
type Splice = (Range<usize>, String);

pub(super) fn listing(text: &str, name: &str) -> Result<Listing, Error> {
    let root = Node::parse(text)?;
    Ok(match (root.find(["plugins", "disabled"], name)?, root.find(PATH, name)?) {
        (Some(_), _) => Listing::Disabled,
        (None, Some(_)) => Listing::Enabled,
        (None, None) => Listing::Absent,
    })
}

/// `text` with `name` among the enabled plugins.
pub(super) fn enable(text: &str, name: &str) -> Result<String, Error> {
    let root = Node::parse(text)?;
    if root.find(PATH, name)?.is_some() {
        return Ok(text.into());
    }
    let (mut node, mut key, mut missing) = (&root, None, &PATH[..]);
    while let Some((step, rest)) = missing.split_first()
        && let Some((found, value)) = node.get(step)?
    {
        (node, key, missing) = (value, Some(found), rest);
    }
    let nested =
        |keys: &[&str]| keys.iter().rfold(format!("[{name}]"), |inner, key| format!("{{{key}: {inner}}}"));
    let member = missing.split_first().map_or(name.into(), |(key, rest)| format!("{key}: {}", nested(rest)));
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let at = |offset: usize, inserted: String| (offset..offset, inserted);

    let mut splices = Vec::new();
    if key.is_none() {
        let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        splices.push(at(
            text.len(),
            format!("{gap}plugins:\n  enabled:\n    - {name}\n").replace('\n', newline),
        ));
    }
    let first = match &node.kind {
        Kind::List(items) if missing.is_empty() => items.first(),
        Kind::Table(pairs) if !missing.is_empty() => pairs.first().map(|(key, _)| key),
        Kind::Null => None,
        _ => return Err(Error::Unusual),
    };
    match (first, &node.kind) {
        (Some(Node { span, .. }), _) => {
            let lead = &text[line_around(text, span.start).start..span.start];
            splices.push(at(span.start, format!("{member}{newline}{lead}")));
            splices.push(at(span.start, format!("{member}, ")));
        }
        (None, Kind::Null) => {
            splices.extend(key.map(|key| at(key.span.end + 1, format!(" {}", nested(missing)))));
            splices.push((node.span.clone(), nested(missing)));
        }
        (None, _) => splices.push(at(node.span.start + 1, member)),
    }

    let mut wanted = root.value();
    let list = &mut wanted[PATH[0]][PATH[1]];
    *list = [json!(name)].into_iter().chain(list.as_array().cloned().unwrap_or_default()).collect();
    first_that_gives(&wanted, text, splices)
}

/// `text` without `name` among the enabled plugins.
pub(super) fn forget(text: &str, name: &str) -> Result<String, Error> {
    let root = Node::parse(text)?;
    let Some((index, Node { span, .. })) = root.find(PATH, name)? else { return Ok(text.into()) };
    let mut wanted = root.value();
    let list = &mut wanted[PATH[0]][PATH[1]];
    let mut rest = list.as_array().cloned().unwrap_or_default();
    rest.remove(index);
    *list = list_value(rest);

    let after = text[span.end..]
        .strip_prefix(',')
        .map(|rest| span.start..text.len() - rest.trim_start_matches(' ').len());
    let before = text[..span.start].trim_end_matches(' ').strip_suffix(',').map(|rest| rest.len()..span.end);
    let line = line_around(text, span.start);
    let is_alone = text[line.start..span.start].trim() == "-" && text[span.end..line.end].trim().is_empty();
    let item = text[..span.start].trim_end_matches(' ').strip_suffix('-').map(|rest| rest.len()..span.end);
    let cuts = [is_alone.then_some(line), item, after, before, Some(span.clone())];
    let shorter = first_that_gives(
        &wanted,
        text,
        cuts.into_iter().flatten().map(|cut| (cut, String::new())).collect(),
    )?;
    forget(&shorter, name)
}

fn first_that_gives(wanted: &Value, text: &str, splices: Vec<Splice>) -> Result<String, Error> {
    let spliced =
        |(cut, inserted): Splice| Some([text.get(..cut.start)?, &inserted, text.get(cut.end..)?].concat());
    let gives = |edited: &String| Node::parse(edited).is_ok_and(|root| root.value() == *wanted);
    splices.into_iter().filter_map(spliced).find(gives).ok_or(Error::Unusual)
}

/// With its line break.
fn line_around(text: &str, offset: usize) -> Range<usize> {
    let start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
    start..text[offset..].find('\n').map_or(text.len(), |at| offset + at + 1)
}

/// To Hermes an empty list is as good as none.
fn list_value(items: Vec<Value>) -> Value {
    if items.is_empty() { Value::Null } else { items.into() }
}

impl Node {
    fn parse(text: &str) -> Result<Self, Error> {
        let body = text.trim_start_matches('\u{feff}');
        // The parser counts characters.
        let offsets: Vec<_> = body.char_indices().map(|(at, _)| at + text.len() - body.len()).collect();
        let bytes = |span: Span| {
            let [start, end] =
                [span.start, span.end].map(|it| offsets.get(it.index()).copied().unwrap_or(text.len()));
            start..end
        };
        let (mut open, mut nodes) = (Vec::new(), Vec::new());
        for event in Parser::new_from_str(body) {
            let (event, span) = event?;
            let (span, anchor, kind) = match event {
                Event::Scalar(word, ScalarStyle::Plain, anchor, None)
                    if matches!(&*word, "" | "~" | "null") =>
                {
                    (bytes(span), anchor, Kind::Null)
                }
                Event::Scalar(word, _, anchor, _) => (bytes(span), anchor, Kind::Scalar(word.into())),
                Event::Alias(target) => (bytes(span), 0, Kind::Alias(target)),
                Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == DEPTH => {
                    return Err(Error::Unusual);
                }
                Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                    open.push((bytes(span), anchor, nodes.len()));
                    continue;
                }
                Event::SequenceEnd | Event::MappingEnd => {
                    let (span, anchor, first) = open.pop().ok_or(Error::Unusual)?;
                    let mut inner = nodes.drain(first..);
                    let kind = match event {
                        Event::SequenceEnd => Kind::List(inner.collect()),
                        _ => Kind::Table(std::iter::from_fn(|| inner.next().zip(inner.next())).collect()),
                    };
                    (span, anchor, kind)
                }
                _ => continue,
            };
            nodes.push(Self { span, is_anchored: anchor != 0, kind });
        }
        let root = nodes.pop().unwrap_or(Self { span: 0..0, is_anchored: false, kind: Kind::Null });
        if nodes.is_empty() { Ok(root) } else { Err(Error::Unusual) }
    }

    /// The key and its value, where an edit of that would change nothing else and hide nothing. Of two, the last counts.
    fn get(&self, wanted: &str) -> Result<Option<(&Self, &Self)>, Error> {
        let pairs = match &self.kind {
            Kind::Table(pairs) => pairs,
            Kind::Null => return Ok(None),
            _ => return Err(Error::Unusual),
        };
        let pair = |wanted| pairs.iter().rfind(|(key, _)| key.is(wanted));
        match pair(wanted) {
            Some((_, value)) if value.is_anchored || matches!(value.kind, Kind::Alias(_)) => {
                Err(Error::Unusual)
            }
            Some((key, value)) => Ok(Some((key, value))),
            None if pair("<<").is_some() => Err(Error::Unusual),
            None => Ok(None),
        }
    }

    /// Where `name` is in the list at `path`.
    fn find(&self, [outer, inner]: [&str; 2], name: &str) -> Result<Option<(usize, &Self)>, Error> {
        let Some((_, table)) = self.get(outer)? else { return Ok(None) };
        Ok(match table.get(inner)? {
            Some((_, Self { kind: Kind::List(items), .. })) => {
                items.iter().enumerate().find(|(_, item)| item.is(name))
            }
            _ => None,
        })
    }

    fn is(&self, wanted: &str) -> bool {
        matches!(&self.kind, Kind::Scalar(word) if word == wanted)
    }

    /// Its meaning, to compare with another's.
    fn value(&self) -> Value {
        match &self.kind {
            Kind::Null => Value::Null,
            Kind::Scalar(word) => word.as_str().into(),
            Kind::Alias(target) => (*target).into(),
            Kind::List(items) => list_value(items.iter().map(Self::value).collect()),
            Kind::Table(pairs) => {
                let name = |key: Value| key.as_str().map_or_else(|| key.to_string(), Into::into);
                pairs
                    .iter()
                    .map(|(key, value)| (name(key.value()), value.value()))
                    .collect::<Map<_, _>>()
                    .into()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEFORE_AND_AFTER: [(&str, &str); 15] = [
        ("", "plugins:\n  enabled:\n    - X\n"),
        ("# nothing yet\n", "# nothing yet\nplugins:\n  enabled:\n    - X\n"),
        ("model: m", "model: m\nplugins:\n  enabled:\n    - X\n"),
        ("{model: m}\n", "{plugins: {enabled: [X]}, model: m}\n"),
        ("plugins:\nmodel: m\n", "plugins: {enabled: [X]}\nmodel: m\n"),
        ("plugins: null\n", "plugins: {enabled: [X]}\n"),
        ("plugins: {}\n", "plugins: {enabled: [X]}\n"),
        ("plugins:\n    disabled: [b]\n", "plugins:\n    enabled: [X]\n    disabled: [b]\n"),
        ("plugins:\n  enabled: # none\n", "plugins:\n  enabled: [X] # none\n"),
        ("plugins:\n  enabled: []\n", "plugins:\n  enabled: [X]\n"),
        ("plugins: {enabled: [a]}\n", "plugins: {enabled: [X, a]}\n"),
        ("plugins:\n  enabled: [\n    a,\n  ]\n", "plugins:\n  enabled: [\n    X, a,\n  ]\n"),
        ("plugins:\n  enabled:\n  - 'a' # mine\n", "plugins:\n  enabled:\n  - X\n  - 'a' # mine\n"),
        (
            "plugins: {enabled: [a]}\nplugins: {enabled: [b]}\n",
            "plugins: {enabled: [a]}\nplugins: {enabled: [X, b]}\n",
        ),
        (
            "# ñ 😀\nsoul: |\n  plugins:\n    enabled: [é]\nk: &k é\nj: *k\nplugins:\n  enabled:\n    - a\n",
            "# ñ 😀\nsoul: |\n  plugins:\n    enabled: [é]\nk: &k é\nj: *k\nplugins:\n  enabled:\n    - X\n    - a\n",
        ),
    ];

    #[test]
    fn enabling_adds_the_name_and_touches_nothing_else() {
        for (before, after) in BEFORE_AND_AFTER {
            assert_eq!(listing(before, "X").unwrap(), Listing::Absent, "{before}");
            assert_eq!(enable(before, "X").map_err(|_| before), Ok(after.into()));
            assert_eq!(enable(after, "X").unwrap(), after);
            assert_eq!(listing(after, "X").unwrap(), Listing::Enabled, "{after}");
        }
    }

    #[test]
    fn a_byte_order_mark_and_crlf_are_kept() {
        let marked = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for (before, after) in BEFORE_AND_AFTER.into_iter().filter(|(before, _)| before.contains('\n')) {
            assert_eq!(enable(&marked(before), "X").map_err(|_| before), Ok(marked(after)));
        }
    }

    #[test]
    fn forgetting_takes_out_the_name_and_nothing_else() {
        for (before, after) in BEFORE_AND_AFTER {
            let forgotten = forget(after, "X").unwrap();
            assert_eq!(listing(&forgotten, "X").unwrap(), Listing::Absent, "{after}");
            assert!(forgotten == before || BEFORE_AND_AFTER[..9].contains(&(before, after)), "{forgotten}");
        }
        assert_eq!(forget("plugins: {enabled: [X, a, \"X\"]}", "X").unwrap(), "plugins: {enabled: [a]}");
        assert_eq!(
            forget("plugins:\n  enabled:\n  - X # why\n", "X").unwrap(),
            "plugins:\n  enabled:\n   # why\n"
        );
    }

    #[test]
    fn what_cannot_be_edited_safely_is_refused() {
        let deep = "[".repeat(DEPTH + 1) + &"]".repeat(DEPTH + 1);
        let unusual = [
            "plugins: [a]\n",
            "plugins:\n  enabled: all\n",
            "plugins:\n  enabled: {a: true}\n",
            "plugins:\n  enabled: &mine [a]\nother: *mine\n",
            "base: &base {enabled: [a]}\nplugins: *base\n",
            "base: &base {enabled: [a]}\nplugins:\n  <<: *base\n",
            "a: 1\n---\nb: 2\n",
            "just words",
            &format!("a: {deep}"),
        ];
        for text in unusual {
            assert!(matches!(enable(text, "X"), Err(Error::Unusual)), "{text}");
        }
        assert!(matches!(enable("plugins: [a\n", "X"), Err(Error::Invalid(_))));
    }

    #[test]
    fn a_damaged_file_is_refused_or_keeps_every_character() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut letters: Vec<char> = random.choice(BEFORE_AND_AFTER).unwrap().0.chars().collect();
            for _ in 0..random.usize(1..3) {
                letters.insert(
                    random.usize(..=letters.len()),
                    random.choice(Vec::from_iter(" \n#:-[]{},'\"é&*|?!".chars())).unwrap(),
                );
            }
            let before = String::from_iter(letters).replace("null", "");
            let Ok(after) = enable(&before, "X") else { continue };
            let mut kept = after.chars();
            assert!(before.chars().all(|letter| kept.any(|it| it == letter)), "{before:?} became {after:?}");
            assert_eq!(listing(&after, "X").unwrap(), Listing::Enabled, "{after:?}");
            _ = forget(&after, "X");
        }
    }
}
