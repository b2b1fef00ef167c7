//! Sorting a line's words into commands, assignments and redirections.

use std::iter::Peekable;
use std::vec::IntoIter;

use super::tokens::{Spelling, Token};
use super::{Reader, Redirection, UNKNOWN_SYNTAX, Word, grammar};

pub(super) const MOVABLE_TARGET: &str = "a redirection to a path that another of its commands could change";

/// Keywords that only decide whether, and how often, the commands around them run.
const FLOW: [&str; 12] = ["!", "{", "}", "do", "done", "elif", "else", "fi", "if", "then", "until", "while"];

/// Variables that the shell runs, computes, or finds files by. So are all that start with `BASH`.
const OBEYED: [&str; 14] = [
    "ENV",
    "HISTCMD",
    "HOME",
    "MAILCHECK",
    "OPTIND",
    "POSIXLY_CORRECT",
    "PROMPT_COMMAND",
    "PS0",
    "PS1",
    "PS4",
    "RANDOM",
    "SECONDS",
    "SHELLOPTS",
    "SRANDOM",
];

type Tokens = Peekable<IntoIter<Token>>;

impl Reader<'_> {
    pub(super) fn script(&mut self, script: &str) {
        let mut tokens = self.tokens(script).into_iter().peekable();
        let mut brackets = 0;
        while tokens.peek().is_some() {
            self.keywords(&mut tokens);
            let (words, end) = self.statement(&mut tokens);
            match end {
                "(" => brackets += 1,
                ")" => brackets -= 1,
                "&" | "|" | "|&" => self.out_of_order = true,
                _ => {}
            }
            // A bracket after words defines a function.
            if brackets < 0 || (end == "(" && !words.is_empty()) {
                self.hides(UNKNOWN_SYNTAX);
            }
            self.command(words);
        }
        if brackets != 0 {
            self.hides(UNKNOWN_SYNTAX);
        }
    }

    pub(super) fn assign(&mut self, name: &str) {
        if !grammar::is_name(name) || name.starts_with("BASH") || OBEYED.contains(&name) {
            self.hides("a variable that the shell obeys");
        }
        self.varies("a variable of its own");
    }

    /// Passes over the keywords before a command.
    fn keywords(&mut self, tokens: &mut Tokens) {
        while let Some(keyword) = next_keyword(tokens, |word| FLOW.contains(&word) || word == "for") {
            self.out_of_order |= keyword == "do";
            if keyword == "for" {
                self.assign(&next_keyword(tokens, |_| true).unwrap_or_default());
                if next_keyword(tokens, |word| word == "in").is_some() {
                    while tokens.next_if(|token| matches!(token, Token::Word(_))).is_some() {}
                }
            }
        }
    }

    /// The words of the next command, and the operator that ends it.
    fn statement(&mut self, tokens: &mut Tokens) -> (Vec<Word>, &'static str) {
        let (mut words, mut descriptor) = (Vec::new(), None);
        while let Some(token) = tokens.next() {
            match token {
                Token::Operator(operator) if operator.contains(['<', '>']) => {
                    match tokens.next_if(|token| matches!(token, Token::Word(_))) {
                        Some(Token::Word(target)) => self.redirect(descriptor.take(), operator, &target),
                        _ => self.hides(UNKNOWN_SYNTAX),
                    }
                }
                Token::Operator(operator) => return (words, operator),
                Token::Word(spelling) if names_descriptor(&spelling, tokens.peek()) => {
                    // `{name}>file` sets a variable, and a long number may be a word after all.
                    if spelling.text.len() > 1 {
                        self.hides(UNKNOWN_SYNTAX);
                    }
                    descriptor = Some(spelling.text);
                }
                Token::Word(Spelling { assigns: Some(name), .. }) if words.is_empty() => self.assign(&name),
                Token::Word(spelling) => words.push(spelling.word()),
            }
        }
        (words, ";")
    }

    fn redirect(&mut self, descriptor: Option<String>, operator: &str, target: &Spelling) {
        let (writes, target) = (operator != "<", target.word());
        // A file that is open for reading as standard output could be written through /dev/stdout.
        if !writes && descriptor.is_some_and(|descriptor| descriptor != "0") {
            self.hides(UNKNOWN_SYNTAX);
        }
        match target.known() {
            Some("1" | "2") if operator == ">&" => {}
            _ if operator == ">&" => self.hides(UNKNOWN_SYNTAX),
            Some("/dev/null") => {}
            Some("/dev/stdout" | "/dev/stderr") if writes => {}
            path => {
                if self.has_run {
                    self.varies(MOVABLE_TARGET);
                }
                self.reading.redirections.push(Redirection { writes, path: path.map(Into::into) });
            }
        }
    }
}

fn next_keyword(tokens: &mut Tokens, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
    match tokens
        .next_if(|token| matches!(token, Token::Word(word) if !word.is_quoted && is_wanted(&word.text)))?
    {
        Token::Word(word) => Some(word.text),
        Token::Operator(_) => None,
    }
}

fn names_descriptor(word: &Spelling, next: Option<&Token>) -> bool {
    let is_number = !word.is_quoted && word.text.bytes().all(|byte| byte.is_ascii_digit());
    word.touches_operator
        && matches!(next, Some(Token::Operator(operator)) if operator.starts_with(['<', '>']))
        && (is_number || (word.text.starts_with('{') && word.text.ends_with('}')))
}
