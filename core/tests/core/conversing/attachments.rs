use hermes_relay_core::chat::{ATTACHMENT_BYTES, Attachment, ChatEvent, Prompt, TurnError};
use hermes_relay_core::limits;
use serde_json::json;

use super::Front;

fn sending(image: Vec<u8>) -> Front {
    let mut front = Front::open();
    let attachments = vec![
        Attachment { name: "\u{1}".repeat(300), image_format: Some("png"), bytes: image.into() },
        Attachment { name: "a.txt".into(), image_format: None, bytes: (*b"hi").into() },
    ];
    front.chat.submit(front.now, Prompt { text: "look".into(), attachments }).unwrap();
    front
}

#[test]
fn the_largest_attachment_fits_in_a_message() {
    let message = sending(vec![0; ATTACHMENT_BYTES]).chat.poll_transmit().unwrap();
    assert!((ATTACHMENT_BYTES / 3 * 4..=limits::OUTBOUND_MESSAGE).contains(&message.len()));
}

#[test]
fn attachments_go_first_by_either_name_and_again_to_a_new_gateway() {
    let mut front = sending(vec![1]);
    front.answer("image.attach_bytes", json!({}));
    front.chat.handle_disconnected(None);
    front.chat.handle_connected(front.now);
    front.gateway_starts("session.create");
    front.refuse("image.attach_bytes", -32601);
    front.answer("image.attach.bytes", json!({}));
    front.answer("file.attach", json!({ "ref_text": "@file:a.txt" }));

    assert_eq!(front.calls("prompt.submit").len(), 1);
    assert_eq!(front.last()["params"]["text"], "look\n@file:a.txt");
}

#[test]
fn a_refused_attachment_stops_the_prompt_and_leaves_no_image_for_the_next() {
    let mut front = sending(vec![1]);
    front.answer("image.attach_bytes", json!({}));
    front.refuse("file.attach", -32601);

    assert!(matches!(&front.events()[..], [ChatEvent::Ended(Err(TurnError::NotAttached(..)))]));
    assert_eq!(front.sent().last().unwrap()["type"], "tui.detach");
    assert!(front.calls("prompt.submit").is_empty());
}
