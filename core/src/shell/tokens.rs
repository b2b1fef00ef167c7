//! Turning a line's marks, and the text between them, into words and operators.

use std::ops::Range;

use super::grammar::{self, Mark, Marks};
use super::{Reader, UNKNOWN_SYNTAX, Word};

const SUBSTITUTION: &str = "a substitution";

pub(super) enum Token {
    Word(Spelling),
    /// A newline is a `;`.
    Operator(&'static str),
}

/// A word, and how it was written.
#[derive(Default)]
pub(super) struct Spelling {
    pub(super) text: String,
    /// Whether any of it is quoted or substituted, so that it is no keyword.
    pub(super) is_quoted: bool,
    /// The variable that it would set, if it came before a command.
    pub(super) assigns: Option<String>,
    /// Whether an operator follows with no blank between.
    pub(super) touches_operator: bool,
    is_pattern: bool,
    is_substituted: bool,
}

impl Spelling {
    pub(super) fn word(&self) -> Word {
        let is_pattern = self.is_pattern && !matches!(self.text.as_str(), "[" | "{" | "{}");
        if is_pattern || self.is_substituted { Word::Unknown } else { Word::Known(self.text.clone()) }
    }
}

impl Reader<'_> {
    pub(super) fn tokens(&mut self, script: &str) -> Vec<Token> {
        // The grammar and bash disagree on where a here-document ends, so reading stops at one.
        let script = script.split_once("<<").map_or(script, |(before, _)| {
            self.hides("a here-document");
            before
        });
        let Some(Marks { found, is_valid }) = grammar::marks(script, &mut self.budget) else {
            self.hides("too much text");
            return Vec::new();
        };
        let mut lexer = Lexer { reader: self, script, tokens: Vec::new(), word: None, in_quotes: false };
        let mut at = 0;
        for (range, mark) in found {
            lexer.text(at..range.start);
            at = range.end;
            lexer.mark(range, mark);
        }
        lexer.text(at..script.len());
        lexer.end_word();
        let Lexer { tokens, in_quotes, .. } = lexer;
        if in_quotes || !is_valid {
            self.hides(UNKNOWN_SYNTAX);
        }
        tokens
    }
}

struct Lexer<'a, 'b> {
    reader: &'a mut Reader<'b>,
    script: &'a str,
    tokens: Vec<Token>,
    word: Option<Spelling>,
    in_quotes: bool,
}

impl Lexer<'_, '_> {
    fn mark(&mut self, range: Range<usize>, mark: Mark) {
        let (text, after) = (&self.script[range.clone()], &self.script[range.end..]);
        match mark {
            Mark::DoubleQuote => {
                self.in_quotes = !self.in_quotes;
                self.quoted("");
            }
            Mark::Variable => self.substituted(),
            Mark::Backquoted => {
                self.reader.hides("backquotes");
                self.substituted();
                self.reader.nested(|reader| reader.script(&text[1..text.len() - 1]));
            }
            Mark::Substitution if !self.in_quotes || text.starts_with('$') => {
                self.substituted();
                self.reader.nested(|reader| reader.script(&text[2..text.len() - 1]));
            }
            _ if self.in_quotes => self.text(range),
            Mark::SingleQuoted => self.quoted(&text[1..text.len() - 1]),
            Mark::DollarQuoted => self.quoted(&text[2..text.len() - 1]),
            // In a substitution, a comment could swallow the bracket that was taken for its end.
            Mark::Comment
                if self.word.is_none()
                    && (after.starts_with('\n') || (after.is_empty() && self.reader.depth == 0)) => {}
            Mark::Comment | Mark::Substitution => self.text(range),
            Mark::Operator(operator) => {
                // Bash takes the longest operator that it can, also across an escaped newline.
                let could_grow = operator != ")" && after.starts_with(['&', '|', ';', '<', '>', '(']);
                if could_grow || after.starts_with("\\\n") || (operator == "(" && self.word.is_some()) {
                    self.reader.hides(UNKNOWN_SYNTAX);
                }
                self.word.iter_mut().for_each(|word| word.touches_operator = true);
                self.operator(operator);
            }
        }
    }

    fn text(&mut self, range: Range<usize>) {
        let mut letters = self.script[range.clone()].char_indices();
        while let Some((offset, letter)) = letters.next() {
            let after = &self.script[range.start + offset + letter.len_utf8()..];
            match letter {
                '\\' => match letters.next().map(|(_, escaped)| escaped) {
                    Some('\n') => {}
                    Some(escaped) if !self.in_quotes || "$`\"\\".contains(escaped) => {
                        self.quoted(escaped.encode_utf8(&mut [0; 4]));
                    }
                    Some(other) => self.quoted(&format!("\\{other}")),
                    None => self.reader.hides(UNKNOWN_SYNTAX),
                },
                '$' if self.in_quotes && after.starts_with(['"', ' ']) => self.quoted("$"),
                '$' | '`' | '"' | '\0' => self.stray(),
                _ if self.in_quotes => self.spelling().text.push(letter),
                ' ' | '\t' => self.end_word(),
                '\n' => self.operator(";"),
                '\'' | '|' | '&' | ';' | '(' | ')' | '<' | '>' => self.stray(),
                '#' if self.word.is_none() => self.stray(),
                '~' if self.word.is_none() => self.tilde(after),
                _ => self.bare(letter),
            }
        }
    }

    fn bare(&mut self, letter: char) {
        let word = self.spelling();
        if letter == '=' && !word.is_quoted && word.assigns.is_none() {
            let name = word.text.strip_suffix('+').unwrap_or(&word.text);
            word.assigns = grammar::is_name(name).then(|| name.into());
        }
        word.is_pattern |= "*?[{".contains(letter) || (letter == '~' && word.text.ends_with(['=', ':']));
        word.text.push(letter);
    }

    fn tilde(&mut self, after: &str) {
        let stands_alone = after.is_empty() || after.starts_with(['/', ' ', '\t', '\n', ';', '&', '|', ')']);
        match self.reader.home.to_str().filter(|home| stands_alone && !home.is_empty()) {
            Some(home) => self.quoted(home),
            None => {
                self.bare('~');
                self.spelling().is_pattern = true;
            }
        }
    }

    /// Something that bash acts on, and that the grammar did not mark.
    fn stray(&mut self) {
        self.reader.hides(UNKNOWN_SYNTAX);
        self.substituted();
    }

    fn substituted(&mut self) {
        self.reader.varies(SUBSTITUTION);
        self.quoted("");
        self.spelling().is_substituted = true;
    }

    fn quoted(&mut self, text: &str) {
        let word = self.spelling();
        word.is_quoted = true;
        word.text.push_str(text);
    }

    fn spelling(&mut self) -> &mut Spelling {
        self.word.get_or_insert_default()
    }

    fn operator(&mut self, operator: &'static str) {
        self.end_word();
        self.tokens.push(Token::Operator(operator));
    }

    fn end_word(&mut self) {
        self.tokens.extend(self.word.take().map(Token::Word));
    }
}
