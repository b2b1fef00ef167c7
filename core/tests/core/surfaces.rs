//! What the agent may draw, and what is found in its replies.

use hermes_relay_core::autopilot::{
    ARTIFACT_BYTES, COLUMNS, Content, DATA_BYTES, ITEMS, Language, Narrator, Orb, Order, ROWS, TITLE,
    artifact, schema, tools,
};
use hermes_relay_core::chat::{ChatEvent, TurnError};
use serde_json::{Value, json};

fn read(kind: &str, data: Value) -> Value {
    Content::parse(kind, &data).expect("it is accepted").data()
}

fn refusal(kind: &str, data: Value) -> String {
    Content::parse(kind, &data).expect_err("it is refused").to_string()
}

pub(crate) fn page(title: &str, words: &str) -> String {
    format!("```html\n<!doctype html><title>{title}</title><p>{}</p>\n```\n", words.repeat(160))
}

fn titles(reply: &str) -> Vec<String> {
    artifact::find(reply).iter().map(|found| found.content.title().expect("it has one").into()).collect()
}

#[test]
fn a_table_takes_rows_as_arrays_or_objects_and_shows_any_cell_as_text() {
    let rows = json!([["a", 1.5], { "Size": [1, 2] }, [null], ["<b>x</b>\n\u{1b}[2J\u{202e}y", true]]);

    let table = read("table", json!({ "columns": ["Name", "Size"], "rows": rows }));

    assert_eq!(table["rows"], json!([["a", "1.5"], ["", "[1,2]"], ["", ""], ["<b>x</b> [2Jy", "true"]]));
}

#[test]
fn a_cell_that_fits_no_column_is_refused_and_not_dropped() {
    for row in [json!(["a", "b"]), json!({ "name": "a" }), json!("a")] {
        let refusal = refusal("table", json!({ "columns": ["Name"], "rows": [["fine"], row] }));
        assert!(refusal.starts_with("invalid_data: row 2 "), "{refusal}");
    }
}

#[test]
fn each_kind_refuses_data_that_it_cannot_draw() {
    let cases = [
        ("document", json!({ "title": " " })),
        ("document", json!("words")),
        ("email_list", json!({ "items": [] })),
        ("email_list", json!({ "items": [{ "snippet": "no sender or subject" }] })),
        ("table", json!({ "columns": [], "rows": [] })),
        ("table", json!({ "columns": [1], "rows": [] })),
        ("table", json!({ "columns": ["a"] })),
        ("table", json!({ "columns": ["a", "a"], "rows": [{ "a": 1 }] })),
        ("cards", json!({ "items": [{ "body": "untitled" }] })),
        ("web", json!({ "url": "javascript:alert(1)" })),
        ("web", json!({ "url": "file:///etc/passwd" })),
        ("web", json!({ "url": "https://bank.example@elsewhere.example/" })),
        ("image", json!({ "src": "http://example.com/a.png" })),
        ("image", json!({ "src": "data:text/html;base64,AAAA" })),
        ("image", json!({ "src": "data:image/png;base64,not base64" })),
        ("artifact", json!({ "kind": "pdf", "content": "x" })),
        ("artifact", json!({ "kind": "html", "content": " " })),
    ];
    for (kind, data) in cases {
        assert!(refusal(kind, data.clone()).starts_with("invalid_data: "), "{kind} {data}");
    }
}

#[test]
fn the_agent_cannot_draw_the_clients_own_panels() {
    let checklist = json!({ "title": "Setup", "subtitle": "", "items": [] });
    for kind in ["setup", "guide", ""] {
        assert!(refusal(kind, checklist.clone()).starts_with("invalid_surface: "));
    }
}

#[test]
fn each_limit_is_reached_and_not_passed() {
    type Data = fn(usize) -> Value;
    let sized: [(&str, usize, Data); 5] = [
        ("table", ROWS, |count| json!({ "columns": ["a"], "rows": vec![["x"]; count] })),
        ("table", COLUMNS, |count| json!({ "columns": vec!["a"; count], "rows": [] })),
        ("cards", ITEMS, |count| json!({ "items": vec![json!({ "title": "a" }); count] })),
        ("email_list", ITEMS, |count| json!({ "items": vec![json!({ "from": "a" }); count] })),
        ("artifact", ARTIFACT_BYTES, |count| json!({ "kind": "svg", "content": "x".repeat(count) })),
    ];
    for (kind, limit, data) in sized {
        read(kind, data(limit));
        assert!(refusal(kind, data(limit + 1)).contains(&format!("over the limit of {limit}")));
    }
    assert!(
        refusal("document", json!({ "body_markdown": "x".repeat(DATA_BYTES) })).contains("over the limit")
    );
    let title = read("document", json!({ "title": "é".repeat(TITLE + 1) }))["title"].take();
    assert_eq!(title, "é".repeat(TITLE - 1) + "…");
}

#[test]
fn links_are_kept_in_parsed_form_and_untitled_cards_are_skipped() {
    assert_eq!(
        read("web", json!({ "url": " HTTPS://Bücher.example/a b" }))["url"],
        "https://xn--bcher-kva.example/a%20b"
    );
    assert_eq!(read("image", json!({ "url": "https://example.com" }))["src"], "https://example.com/");
    let cards = read("cards", json!({ "items": [{}, "x", { "title": "Kept", "badge": 3 }] }));
    assert_eq!(cards["items"], json!([{ "title": "Kept", "subtitle": null, "body": null, "badge": "3" }]));
}

#[test]
fn only_a_block_of_some_size_is_an_artifact() {
    let block = |language: &str, start: &str, length: usize| {
        titles(&format!("```{language}\n{start}{}\n```", "é".repeat(length - start.len())))
    };
    for (language, start, least, title) in [
        ("html", "<body>", 160, "HTML"),
        ("XHTML", "<!DOCTYPE html><h1>A <i>b</i> &amp; c</h1>", 160, "A b & c"),
        ("htm", "<header>", 1200, "HTML"),
        ("svg", "<svg><title>Chart</title>", 2000, "Chart"),
    ] {
        assert_eq!(block(language, start, least), [title]);
        assert_eq!(block(language, start, least - 1), [""; 0]);
    }
    assert_eq!(block("html", "a < b", 2000), [""; 0]);
    assert_eq!(block("xml", "<svg>", 2000), [""; 0]);
    assert_eq!(block("svg", "<svg>", ARTIFACT_BYTES), [""; 0]);
}

#[test]
fn a_fence_counts_only_if_it_is_closed_and_not_quoted_in_another() {
    let whole = page("A", "x");

    assert_eq!(titles(&format!("\u{feff}{}", whole.replace('\n', "\r\n"))), ["A"]);
    assert_eq!(titles(whole.trim_end_matches("```\n")), [""; 0]);
    assert_eq!(titles(&format!("````markdown\n{whole}````\n{}", page("B", "x"))), ["B"]);
    assert_eq!(
        titles(&["1", "2", "3", "4", "5"].map(|title| page(title, "x")).concat()),
        ["2", "3", "4", "5"]
    );
}

#[test]
fn a_revision_has_the_id_of_its_predecessor() {
    let id = |title, words| artifact::find(&page(title, words)).remove(0).id;

    // The first 8 digits of `printf html:Report | sha256sum`.
    assert_eq!([id("Report", "a"), id("Report", "b")], ["artifact-d813da47"; 2]);
    assert_ne!(id("Other", "a"), id("Report", "a"));
}

#[test]
fn our_own_chat_reports_its_calls_and_only_a_finished_reply_with_an_artifact() {
    let started = ChatEvent::ToolStarted { name: "a".into(), context: String::new() };
    let finished = ChatEvent::ToolFinished { name: "a".into(), outcome: Ok(String::new()) };
    let told = |words: &str, ending| {
        let text = |text: &str| ChatEvent::Text(text.into());
        let events = [
            &text("Wait."),
            &started,
            &started,
            &finished,
            &finished,
            &text(words),
            &ChatEvent::Ended(ending),
        ];
        let mut narrator = Narrator::default();
        events.into_iter().flat_map(|event| narrator.hear(event)).collect::<Vec<_>>()
    };
    let orbs = [Orb::Acting, Orb::Acting, Orb::Thinking, Orb::Idle].map(Order::Orb);

    assert_eq!(told("Done.", Ok(())), orbs);
    assert_eq!(told(&page("A", "x"), Err(TurnError::Interrupted)), orbs);
    assert!(matches!(&told(&page("A", "x"), Ok(()))[4..], [Order::Reply(reply)] if titles(reply) == ["A"]));
}

#[test]
fn the_model_is_told_of_six_tools_that_all_need_the_opt_in() {
    let schemas = schema::all();

    assert_eq!(schemas.len(), 6);
    for schema::Schema { name, parameters, .. } in schemas {
        assert!(tools::is_one(name) && !name.starts_with("desktop_autopilot_"));
        assert_eq!(parameters["additionalProperties"], false);
        let required = parameters["required"].as_array().unwrap();
        assert!(required.iter().all(|name| parameters["properties"][name.as_str().unwrap()].is_object()));
    }
}

#[test]
fn a_locale_names_its_language() {
    let locales = ["es", "ES-ar", "es_MX.UTF-8", "en_GB", "est", "C", ""];
    let (spanish, english) = (Some(Language::Spanish), Some(Language::English));

    assert_eq!(locales.map(Language::parse), [spanish, spanish, spanish, english, None, None, None]);
}
