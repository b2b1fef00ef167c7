//! Remote text on its way to a terminal.
#![no_main]

use std::borrow::Cow;

use hermes_relay_core::text;
use serde_json::Value;

type Filter = fn(&str) -> Cow<'_, str>;

/// Each filter, with the controls that it lets through.
const FILTERS: [(Filter, &str); 4] =
    [(text::prose, "\n\t"), (text::line, ""), (text::exact, "\n\t"), (text::json, "")];

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (head, tail) = input.split_at(input.floor_char_boundary(input.len() / 2));
    for (filter, allowed) in FILTERS {
        let shown = filter(input);
        assert!(shown.chars().all(|c| !drives_a_terminal(c) || allowed.contains(c)), "{shown:?}");
        assert_eq!(filter(&shown), shown, "filtering twice differs from filtering once");
        assert_eq!(format!("{}{}", filter(head), filter(tail)), shown, "a split changed the result");
        let mut rest = shown.chars();
        assert!(input.chars().filter(|c| c.is_alphanumeric()).all(|c| rest.any(|kept| kept == c)));
    }

    let exact = text::exact(input);
    let mut rest = &*exact;
    for c in input.chars() {
        let spelled = c.escape_unicode().to_string();
        rest = rest.strip_prefix(c).or_else(|| rest.strip_prefix(&spelled)).expect("exact dropped something");
    }
    assert_eq!(rest, "");

    for json in [input, &Value::from(input).to_string()] {
        if let Ok(meaning) = serde_json::from_str::<Value>(json) {
            assert_eq!(serde_json::from_str::<Value>(&text::json(json)).unwrap(), meaning);
        }
    }

    let limit = usize::from(input.bytes().next().unwrap_or(1)).max(1);
    let short = text::shorten(input, limit);
    assert_eq!(short.chars().count(), input.chars().count().min(limit));
    assert!(short == input || input.starts_with(short.strip_suffix('…').unwrap()));
});

/// C0, DEL, C1, the line separators, and the embeddings, overrides and isolates of Unicode's bidi algorithm.
fn drives_a_terminal(c: char) -> bool {
    matches!(u32::from(c), 0..=0x1f | 0x7f..=0x9f | 0x2028..=0x202e | 0x2066..=0x2069)
}
