//! JSON as Python's `json.dumps` spells it.
//!
//! Compact output is respelled as text, so that raw values, which may hold lone surrogates, get
//! the same treatment as the rest.

use std::fmt::Write;

use serde::Serialize;

/// A space after each separator, and everything beyond printable ASCII as `\uXXXX`.
pub(crate) fn dumps(value: &impl Serialize) -> String {
    respell(value, true)
}

/// The same with `ensure_ascii=False`, as the gateway writes its lines.
pub(crate) fn dumps_utf8(value: &impl Serialize) -> String {
    respell(value, false)
}

fn respell(value: &impl Serialize, ascii: bool) -> String {
    let compact = serde_json::to_string(value).expect("every map that the relay writes has string keys");
    let mut text = String::with_capacity(compact.len() + 64);
    let mut in_string = false;
    let mut chars = compact.chars();
    while let Some(c) = chars.next() {
        match c {
            '"' => {
                in_string = !in_string;
                text.push(c);
            }
            '\\' => {
                text.push(c);
                text.extend(chars.next());
            }
            ',' | ':' if !in_string => text.extend([c, ' ']),
            ' ' | '\t' | '\r' | '\n' if !in_string => {}
            '\x7f'.. if ascii => {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    write!(text, "\\u{unit:04x}").expect("a String accepts every write");
                }
            }
            _ => text.push(c),
        }
    }
    text
}
