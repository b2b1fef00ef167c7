//! Facts as aligned lines.

use hermes_relay_core::text;
use serde_json::Value;

/// A label, and its value if there is one.
pub(crate) type Row = (&'static str, Option<String>);

/// One indented line for each row that has a value, made safe.
pub(crate) fn rows(rows: impl IntoIterator<Item = Row>) -> String {
    let rows: Vec<_> = rows.into_iter().filter_map(|(label, value)| Some((label, value?))).collect();
    let width = rows.iter().map(|(label, _)| label.len()).max().unwrap_or_default();
    rows.iter().map(|(label, value)| format!("  {label:<width$}  {}\n", text::line(value))).collect()
}

/// A server's value as people read it. `None` if it is missing or empty.
pub(crate) fn plain(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Bool(on) => Some(if *on { "yes" } else { "no" }.into()),
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        Value::Array(items) => joined(items.iter().map(plain)),
        other => Some(other.to_string()),
    }
}

/// The parts that are there, with commas between. `None` if none is.
pub(crate) fn joined(parts: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    parts.into_iter().flatten().reduce(|all, part| format!("{all}, {part}"))
}
