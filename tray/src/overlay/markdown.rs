//! Reads the agent's Markdown into blocks of styled text. HTML stays text, an image becomes a link, and only a plain
//! web address is a link.

use hermes_relay_core::text;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use url::Url;

/// A paragraph is laid out in pieces of about this many bytes.
const PIECE: usize = 1800;
/// Lists that lie deeper are indented no further.
const DEEPEST: usize = 6;

#[derive(Debug, PartialEq)]
pub(super) enum Block {
    Text(Paragraph),
    Code(String),
    /// Its first row is the heading.
    Table(Vec<Vec<String>>),
    Rule,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Paragraph {
    pub(super) spans: Vec<Span>,
    /// From 1 for the largest.
    pub(super) heading: Option<usize>,
    /// How many lists it lies in.
    pub(super) depth: usize,
    /// The bullet or number of an item that it begins.
    pub(super) marker: Option<String>,
    pub(super) is_quoted: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct Span {
    pub(super) text: String,
    pub(super) style: Style,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Style {
    pub(super) strong: bool,
    pub(super) italic: bool,
    pub(super) struck: bool,
    pub(super) code: bool,
    pub(super) link: Option<std::rc::Rc<Url>>,
}

#[derive(Default)]
struct Reader {
    blocks: Vec<Block>,
    paragraph: Paragraph,
    length: usize,
    styles: Vec<Style>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    quotes: usize,
    /// The code or table that text goes into, in place of the paragraph.
    verbatim: Option<Block>,
}

pub(super) fn read(markdown: &str) -> Vec<Block> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut reader = Reader::default();
    for event in Parser::new_ext(markdown.trim_start_matches('\u{feff}'), options) {
        match event {
            Event::Start(tag) => reader.start(tag),
            Event::End(tag) => reader.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                reader.add(&text, reader.style())
            }
            Event::Code(code) => reader.add(&code, Style { code: true, ..reader.style() }),
            Event::SoftBreak => reader.add(" ", reader.style()),
            Event::HardBreak => reader.add("\n", reader.style()),
            Event::TaskListMarker(done) => {
                reader.paragraph.marker = Some(if done { "✓" } else { "○" }.into())
            }
            Event::Rule => {
                reader.flush();
                reader.blocks.push(Block::Rule);
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }
    reader.blocks
}

impl Reader {
    fn start(&mut self, tag: Tag<'_>) {
        match (tag, &mut self.verbatim) {
            (Tag::Strong, _) => self.styles.push(Style { strong: true, ..self.style() }),
            (Tag::Emphasis, _) => self.styles.push(Style { italic: true, ..self.style() }),
            (Tag::Strikethrough, _) => self.styles.push(Style { struck: true, ..self.style() }),
            (Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }, _) => {
                self.styles.push(Style { link: web_address(&dest_url).map(Into::into), ..self.style() });
            }
            (Tag::TableHead | Tag::TableRow, Some(Block::Table(rows))) => rows.push(Vec::new()),
            (Tag::TableCell, Some(Block::Table(rows))) => {
                _ = rows.last_mut().map(|row| row.push(String::new()))
            }
            (tag, _) => {
                // The paragraph of a loose list's item takes up the item's marker.
                if !self.paragraph.spans.is_empty() || tag != Tag::Paragraph {
                    self.flush();
                }
                self.start_block(&tag);
            }
        }
    }

    fn start_block(&mut self, tag: &Tag<'_>) {
        match *tag {
            Tag::Heading { level, .. } => self.paragraph.heading = Some(level as usize),
            Tag::BlockQuote(_) => self.quotes += 1,
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(Option::as_mut);
                let number = number.map(|next| std::mem::replace(next, *next + 1));
                self.paragraph.marker = Some(number.map_or("•".into(), |number| format!("{number}.")));
            }
            Tag::CodeBlock(_) | Tag::HtmlBlock => self.verbatim = Some(Block::Code(String::new())),
            Tag::Table(_) => self.verbatim = Some(Block::Table(Vec::new())),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough => _ = self.styles.pop(),
            TagEnd::Link | TagEnd::Image => self.end_link(),
            TagEnd::TableHead | TagEnd::TableRow | TagEnd::TableCell => {}
            TagEnd::CodeBlock | TagEnd::HtmlBlock | TagEnd::Table => self.blocks.extend(self.verbatim.take()),
            _ => {
                self.flush();
                match tag {
                    TagEnd::BlockQuote(_) => self.quotes -= 1,
                    TagEnd::List(_) => _ = self.lists.pop(),
                    _ => {}
                }
            }
        }
    }

    /// A link's words are the agent's, so where it leads is said after them, unless they are the address itself.
    fn end_link(&mut self) {
        let Some(Style { link: Some(link), .. }) = self.styles.pop() else { return };
        let own: Vec<_> =
            self.paragraph.spans.iter().filter(|it| it.style.link.as_ref() == Some(&link)).collect();
        if !matches!(own[..], [only] if web_address(&only.text).as_ref() == Some(&link) && only.text.is_ascii())
        {
            let site = format!(" ({})", link.host_str().unwrap_or_default());
            self.add(&site, Style { link: Some(link), ..Style::default() });
        }
    }

    fn style(&self) -> Style {
        self.styles.last().cloned().unwrap_or_default()
    }

    /// An entity can spell a control character, so the text is filtered again.
    fn add(&mut self, text: &str, style: Style) {
        let text = text::prose(text);
        let mut rest = match &mut self.verbatim {
            Some(Block::Code(code)) => return code.push_str(&text),
            Some(Block::Table(rows)) => {
                return rows
                    .last_mut()
                    .and_then(|row| row.last_mut())
                    .map_or((), |cell| cell.push_str(&text));
            }
            _ => &*text,
        };
        while !rest.is_empty() {
            if self.length > PIECE {
                self.flush();
            }
            let end = rest.floor_char_boundary(PIECE);
            let end = rest[..end].rfind(' ').filter(|_| end < rest.len()).map_or(end, |space| space + 1);
            match self.paragraph.spans.last_mut().filter(|span| span.style == style) {
                Some(span) => span.text += &rest[..end],
                None => self.paragraph.spans.push(Span { text: rest[..end].into(), style: style.clone() }),
            }
            (self.length, rest) = (self.length + end, &rest[end..]);
        }
    }

    fn flush(&mut self) {
        let (paragraph, depth) = (std::mem::take(&mut self.paragraph), self.lists.len().min(DEEPEST));
        self.length = 0;
        if !paragraph.spans.is_empty() || paragraph.marker.is_some() {
            self.blocks.push(Block::Text(Paragraph { depth, is_quoted: self.quotes > 0, ..paragraph }));
        }
    }
}

/// A user name can dress one site up as another.
fn web_address(text: &str) -> Option<Url> {
    let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none();
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A line for each paragraph, with each link in brackets.
    fn outline(markdown: &str) -> Vec<String> {
        let span = |Span { text, style }: &Span| match &style.link {
            Some(link) => format!("[{text}|{link}]"),
            None => text.clone(),
        };
        let line = |block: &Block| match block {
            Block::Text(it) => {
                let words: String = it.spans.iter().map(span).collect();
                format!("{}{}{words}", "\t".repeat(it.depth), it.marker.as_deref().unwrap_or_default())
            }
            other => format!("{other:?}"),
        };
        read(markdown).iter().map(line).collect()
    }

    #[test]
    fn only_web_addresses_are_links_and_each_names_its_site() {
        for (markdown, read) in [
            ("[https://bank.test](https://a.test/x)", "[https://bank.test (a.test)|https://a.test/x]"),
            ("<https://a.test/x>", "[https://a.test/x|https://a.test/x]"),
            ("![chart](https://a.test/c.png)", "[chart (a.test)|https://a.test/c.png]"),
            ("[a](javascript:x) [b](file:///x) [c](https://bank.test@a.test) [d](/x)", "a b c d"),
            ("a <b onclick=x>b</b> &#x202e;&#27;c", "a <b onclick=x>b</b> c"),
            ("<script>x</script>", r#"Code("<script>x</script>")"#),
        ] {
            assert_eq!(outline(markdown), [read]);
        }
    }

    #[test]
    fn lists_keep_their_numbers_and_depth_however_they_are_spaced() {
        let read = ["\t3.one", "\t\t•in", "\t4.two", "\t✓done", "after"];
        assert_eq!(outline("3. one\n   - in\n4. two\n- [x] done\n\nafter"), read);
        assert_eq!(
            outline("\u{feff}3. one\r\n\r\n   - in\r\n\r\n4. two\r\n\r\n- [x] done\r\n\r\nafter"),
            read
        );
    }

    #[test]
    fn a_huge_paragraph_is_split_with_nothing_lost_and_deep_nesting_is_flat() {
        let whole = "é".repeat(5000) + &" word".repeat(5000);
        let pieces = outline(&whole);
        assert!(pieces.iter().all(|piece| piece.len() <= 2 * PIECE) && pieces.concat() == whole);
        assert_eq!(outline(&format!("{} x", ">".repeat(100_000))), ["x"]);
    }
}
