//! A surface's kind, a line feed, and its data as JSON. The whole is also read as a reply, for artifacts.
#![no_main]

use hermes_relay_core::autopilot::{ARTIFACT_BYTES, Content, Surface, TITLE, artifact};
use hermes_relay_core::text;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|input: &str| {
    for Surface { content, .. } in artifact::find(input) {
        let Content::Artifact(found) = &content else { panic!("{content:?} is no artifact") };
        assert!(input.contains(&found.content) && found.content.len() <= ARTIFACT_BYTES);
        check(content);
    }
    let Some((kind, Ok(data))) =
        input.split_once('\n').map(|(kind, data)| (kind, serde_json::from_str(data)))
    else {
        return;
    };
    if let Ok(content) = Content::parse(kind, &data) {
        assert_eq!(content.kind(), kind);
        check(content);
    }
});

fn check(content: Content) {
    assert!(content.is_agents());
    assert!(content.title().is_none_or(|title| title.chars().count() <= TITLE && text::line(title) == title));
    // A stored panel is checked by reading it again, so one that read differently would be lost in a restart.
    assert_eq!(Content::parse(content.kind(), &content.data()).as_ref(), Ok(&content));
    match &content {
        Content::Artifact(_) => {}
        Content::Table(table) if table.rows.iter().any(|row| row.len() != table.columns.len()) => {
            panic!("{table:?} is ragged")
        }
        _ => assert!(is_filtered(&content.data()), "{content:?}"),
    }
    let surface = Surface { id: "id".into(), content };
    let sent = serde_json::to_string(&surface).expect("a surface serialises");
    assert_eq!(serde_json::from_str::<Surface>(&sent).ok(), Some(surface));
}

fn is_filtered(value: &Value) -> bool {
    match value {
        Value::String(words) => text::prose(words) == *words,
        Value::Array(items) => items.iter().all(is_filtered),
        Value::Object(fields) => fields.values().all(is_filtered),
        _ => true,
    }
}
