//! Windows' rules for text that names things. They are plain functions, so that every system tests them.

pub mod paths;

/// `words` as one command line, which a program's C runtime splits into the same words again.
pub fn command_line(words: &[&str]) -> String {
    let quote = |word: &&str| {
        let (mut quoted, mut backslashes) = (String::from('"'), 0);
        for letter in word.chars() {
            // Backslashes are special only before a quote.
            quoted.extend(std::iter::repeat_n('\\', if letter == '"' { backslashes + 1 } else { 0 }));
            quoted.push(letter);
            backslashes = if letter == '\\' { backslashes + 1 } else { 0 };
        }
        quoted + &"\\".repeat(backslashes) + "\""
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}
