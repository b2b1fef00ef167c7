//! What the agent is given of an editor's prompt.

use std::path::Path;

use serde_json::{Value, json};
use url::Url;

use super::desk::{Desk, PROJECT};

fn link(name: &str) -> Value {
    json!({ "type": "resource_link", "name": name, "uri": Url::from_file_path(Path::new(PROJECT).join(name)).ok().map(String::from) })
}

fn prompt_with(desk: &mut Desk, blocks: Value) -> Value {
    let session = desk.open(PROJECT);
    desk.call("session/prompt", json!({ "sessionId": session, "prompt": blocks }))
}

fn submitted(desk: &Desk) -> Vec<&str> {
    desk.sent("prompt.submit").iter().filter_map(|params| params["text"].as_str()).collect()
}

#[test]
fn the_agent_is_told_once_where_it_works_and_the_server_gets_no_cwd() {
    let (mut desk, session, _) = Desk::in_turn();
    desk.completes();
    let second = desk.prompt(&session);

    assert!(submitted(&desk)[0].contains(&format!("on the device \"laptop\", in the project {PROJECT}.")));
    assert_eq!(submitted(&desk)[1], format!("prompt {second}"));
    assert_eq!(desk.sent("session.create")[0].get("cwd"), None);
}

#[test]
fn a_linked_file_is_inlined_and_a_folder_is_only_named() {
    let (mut desk, file) = (Desk::new(), Path::new(PROJECT).join("my notes.md"));
    desk.files.content.insert(file.clone(), "\u{feff}```\nx\n```\n".into());
    prompt_with(&mut desk, json!([{ "type": "text", "text": "Compare " }, link("my notes.md"), link("src")]));

    let (file, folder) = (file.display(), Path::new(PROJECT).join("src"));
    let expected = format!(
        "Compare `{file}` `{}`\n\n`{file}` holds:\n````\n```\nx\n```\n````\n\n[Note",
        folder.display()
    );
    assert!(submitted(&desk)[0].starts_with(&expected), "{:?}", submitted(&desk));
}

#[test]
fn an_editor_that_shows_its_buffers_is_asked_before_the_disk() {
    let mut desk = Desk::new();
    desk.call(
        "initialize",
        json!({ "protocolVersion": 1, "clientCapabilities": { "fs": { "readTextFile": true } } }),
    );
    desk.files
        .content
        .extend(["a", "b"].map(|name| (Path::new(PROJECT).join(name), format!("saved {name}").into())));
    prompt_with(&mut desk, json!([link("a"), link("b")]));

    let [a, b] = [0, 1].map(|at| desk.asked[at]["id"].clone());
    desk.send(&json!({ "id": a, "result": { "content": "unsaved a" } }));
    desk.send(&json!({ "id": b, "error": { "code": -32002, "message": "not open" } }));

    assert!(submitted(&desk)[0].contains("\nunsaved a\n") && submitted(&desk)[0].contains("\nsaved b\n"));
}

#[test]
fn images_and_binary_files_go_ahead_of_the_prompt() {
    let mut desk = Desk::new();
    let resource = json!({ "uri": "file:///a/b.pdf", "blob": "/w==" });
    let image = json!({ "type": "image", "mimeType": "image/jpeg", "data": "iVBORw==" });
    prompt_with(&mut desk, json!([image, { "type": "resource", "resource": resource }]));

    let methods: Vec<_> = desk.calls.iter().rev().take(3).map(|call| &call["method"]).collect();
    assert_eq!(methods, ["prompt.submit", "file.attach", "image.attach_bytes"]);
    assert_eq!(desk.sent("image.attach_bytes")[0]["filename"], "image-1.png");
    assert_eq!(desk.sent("file.attach")[0]["name"], "b.pdf");
}

#[test]
fn a_prompt_that_cannot_be_sent_whole_is_refused_with_the_cause() {
    for (block, cause) in [
        (json!({ "type": "text", "text": " " }), "the prompt is empty"),
        (json!({ "type": "audio", "data": "", "mimeType": "" }), "only text, images and files"),
        (json!({ "type": "image", "data": "?", "mimeType": "" }), "not base64"),
        (
            json!({ "type": "image", "data": "AAAA", "mimeType": "" }),
            "image-1 cannot be sent: it is no image",
        ),
        (json!({ "type": "text", "text": "a".repeat(4 << 20) }), "larger than the 4 MiB"),
    ] {
        let mut desk = Desk::new();
        let error = prompt_with(&mut desk, json!([block]))["error"].take();

        assert!(error["code"] == -32602 && error["message"].as_str().unwrap().contains(cause), "{error}");
        assert_eq!((submitted(&desk).len(), &desk.loan), (0, &None));
    }
}

#[test]
fn the_user_is_told_once_of_unused_mcp_servers_and_of_missing_tools() {
    let mut desk = Desk::new();
    desk.service.has_tools = false;
    let opened = desk.call("session/new", json!({ "cwd": PROJECT, "mcpServers": [{ "name": "db" }] }));
    for _ in 0..2 {
        desk.prompt(opened["result"]["sessionId"].as_str().unwrap());
        desk.completes();
    }

    let said = desk.text("agent_message_chunk");
    assert_eq!(["MCP servers are not used", "hosts access"].map(|words| said.matches(words).count()), [1, 1]);
    assert!(!submitted(&desk)[0].contains("desktop_"));
}
