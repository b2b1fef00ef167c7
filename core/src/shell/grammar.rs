//! Finding the quotes, substitutions and operators of a line, with tree-sitter's bash grammar.
//!
//! That grammar is made for editors, and parts ways with bash in corners. So its tree is only a claim: each
//! mark is checked against its own text, and the text between marks must hold nothing that bash would act on.

use std::ops::{ControlFlow, Range};

use tree_sitter::{Node, ParseOptions, ParseState, Parser};

use crate::limits;

const OPERATORS: [&str; 15] =
    [";", "&", "&&", "||", "|", "|&", "(", ")", "<", ">", ">>", ">|", "&>", "&>>", ">&"];

/// A part of a line that is more than text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Operator(&'static str),
    /// An opening or a closing `"`.
    DoubleQuote,
    /// `'text'`
    SingleQuoted,
    /// `$'text'`, with no escape in it.
    DollarQuoted,
    /// `$name` or `${name}`
    Variable,
    /// `$(script)`, `<(script)` or `>(script)`
    Substitution,
    /// `` `script` ``
    Backquoted,
    Comment,
}

/// The marks of a line, in order, and whether the grammar took all of it.
pub(super) struct Marks {
    pub(super) found: Vec<(Range<usize>, Mark)>,
    pub(super) is_valid: bool,
}

/// The parsing left to a line and all that is nested in it.
pub(super) struct Budget {
    bytes: usize,
    /// The parser reports once in a hundred steps. Recovering from errors can take very many.
    reports: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { bytes: limits::JUDGED_COMMAND, reports: 400 }
    }
}

/// `None` if the budget runs out.
pub(super) fn marks(script: &str, budget: &mut Budget) -> Option<Marks> {
    budget.bytes = budget.bytes.checked_sub(script.len())?;
    // To bash these bytes are letters. The grammar takes some for blanks, and its scanner passes others to
    // `isdigit`, which reads out of bounds.
    let is_safe = |byte: u8| byte.is_ascii_graphic() || b" \t\n".contains(&byte);
    let masked: Vec<u8> = script.bytes().map(|byte| if is_safe(byte) { byte } else { b'.' }).collect();
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar suits this tree-sitter");
    let mut spend = |_: &ParseState| {
        budget.reports = budget.reports.saturating_sub(1);
        if budget.reports == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut spend);
    let tree =
        parser.parse_with_options(&mut |at, _| masked.get(at..).unwrap_or_default(), None, Some(options))?;

    let mut marks = Marks { found: Vec::new(), is_valid: !tree.root_node().has_error() };
    let mut cursor = tree.walk();
    loop {
        match mark(cursor.node(), script) {
            Some(found) => marks.found.push(found),
            None if cursor.goto_first_child() => continue,
            None => {}
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return Some(marks);
            }
        }
    }
}

fn mark(node: Node<'_>, script: &str) -> Option<(Range<usize>, Mark)> {
    // Inside a string, a token takes in the blanks before it.
    let text = script.get(node.byte_range())?.trim_start_matches([' ', '\t', '\n']);
    let inside = |open: &str, close: &str| text.strip_prefix(open)?.strip_suffix(close);
    let mark = match node.kind() {
        "\"" if text == "\"" => Mark::DoubleQuote,
        "raw_string" if !inside("'", "'")?.contains('\'') => Mark::SingleQuoted,
        "ansi_c_string" if !inside("$'", "'")?.contains(['\'', '\\']) => Mark::DollarQuoted,
        "simple_expansion" if is_parameter(inside("$", "")?) => Mark::Variable,
        "expansion" if is_parameter(inside("${", "}")?) => Mark::Variable,
        "command_substitution" if inside("`", "`").is_some() => Mark::Backquoted,
        "command_substitution" if !inside("$(", ")")?.starts_with(['(', '\\']) => Mark::Substitution,
        "process_substitution" if !inside("<(", ")").or(inside(">(", ")"))?.starts_with(['(', '\\']) => {
            Mark::Substitution
        }
        "comment" if !inside("#", "")?.contains('\n') => Mark::Comment,
        kind => Mark::Operator(OPERATORS.into_iter().find(|&operator| operator == kind && operator == text)?),
    };
    Some((node.end_byte() - text.len()..node.end_byte(), mark))
}

fn is_parameter(text: &str) -> bool {
    is_name(text) || matches!(text.as_bytes(), [b'0'..=b'9' | b'?' | b'$' | b'!' | b'#' | b'@' | b'*'])
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
