//! The bodies of the API. One event that cannot be read never spoils the page that it is on.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::messenger::{Address, Card, Message, Post, Verdict};
use crate::wire::Text;

const TEXT_PART: usize = 8000;
/// A part that is cut at a line break or a space is at least this long, so that any post fits in one send.
const SHORTEST_CUT: usize = 7000;
const DATA_PART: usize = 16_000;
const ASK: &str = "agent_permission_request";

pub(super) struct Page {
    pub(super) messages: Vec<Message>,
    /// Whether it held no event of any type.
    pub(super) is_empty: bool,
    pub(super) next_cursor: u64,
}

#[derive(Deserialize)]
struct RawMessage<'a> {
    id: String,
    conversation_id: String,
    sequence: Option<u64>,
    sender: Party,
    #[serde(borrow)]
    parts: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    fallback_text: Option<Text<'a>>,
}

/// A sender or a conversation.
#[derive(Deserialize)]
struct Party {
    kind: String,
    id: String,
}

#[derive(Deserialize)]
struct Part<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    text: Option<Text<'a>>,
    data: Option<Value>,
}

pub(super) fn page(body: &[u8]) -> Option<Page> {
    #[derive(Deserialize)]
    struct RawPage<'a> {
        #[serde(borrow)]
        events: Vec<&'a RawValue>,
        next_cursor: u64,
    }
    #[derive(Deserialize)]
    struct Event<'a> {
        event_id: String,
        event_type: String,
        #[serde(borrow)]
        data: Data<'a>,
    }
    #[derive(Deserialize)]
    struct Data<'a> {
        #[serde(borrow)]
        message: RawMessage<'a>,
        invocation_id: Option<String>,
    }
    let RawPage { events, next_cursor } = serde_json::from_slice(body).ok()?;
    let received = each::<Event<'_>>(&events).filter(|event| event.event_type == "message.received");
    let messages = received.map(|it| it.data.message.into_message(it.event_id, it.data.invocation_id));
    Some(Page { messages: messages.collect(), is_empty: events.is_empty(), next_cursor })
}

/// Each conversation's id, and whether it is a group.
pub(super) fn conversations(body: &[u8]) -> Option<Vec<(String, bool)>> {
    #[derive(Deserialize)]
    struct List {
        conversations: Vec<Party>,
    }
    let List { conversations } = serde_json::from_slice(body).ok()?;
    Some(conversations.into_iter().map(|it| (it.id, it.kind == "group")).collect())
}

pub(super) fn history(body: &[u8], is_group: bool) -> Option<Vec<Message>> {
    #[derive(Deserialize)]
    struct History<'a> {
        #[serde(borrow)]
        messages: Vec<&'a RawValue>,
    }
    let History { messages } = serde_json::from_slice(body).ok()?;
    // History names no invocation, and nothing is ever sent under this one.
    let read = |raw: RawMessage<'_>| raw.into_message(String::new(), is_group.then(String::new));
    Some(each(&messages).map(read).map(|message| Message { text: String::new(), ..message }).collect())
}

/// The parts of a send. The same post always gives the same ones, as its key demands.
pub(super) fn parts(post: &Post) -> Vec<Value> {
    let (mut parts, mut rest) = (Vec::new(), post.text.as_str());
    while !rest.is_empty() {
        let most = rest.floor_char_boundary(TEXT_PART);
        let after = |mark| rest[..most].rfind(mark).map(|at| at + 1).filter(|at| *at >= SHORTEST_CUT);
        let end = if most == rest.len() { most } else { after('\n').or_else(|| after(' ')).unwrap_or(most) };
        let part;
        (part, rest) = rest.split_at(end);
        if !part.trim().is_empty() {
            parts.push(json!({"type": "text", "text": part}));
        }
    }
    parts.extend(post.card.as_ref().map(buttons));
    parts
}

/// `fields`, with the invocation that a group demands.
pub(super) fn invoked(to: &Address, mut fields: Value) -> Value {
    if let Some(invocation) = &to.invocation {
        fields["invocation_id"] = invocation.as_str().into();
    }
    fields
}

impl RawMessage<'_> {
    fn into_message(self, event: String, invocation: Option<String>) -> Message {
        let raw = self.parts.unwrap_or_default();
        let parts: Vec<Part<'_>> = each(&raw).collect();
        let texts =
            parts.iter().filter(|part| part.kind == "text").filter_map(|part| Some(&*part.text.as_ref()?.0));
        let text = Some(texts.collect::<Vec<_>>().join("\n")).filter(|text| !text.trim().is_empty());
        Message {
            event,
            at: Address { conversation: self.conversation_id, message: self.id, invocation },
            sequence: self.sequence.unwrap_or_default(),
            user: (self.sender.kind == "user").then_some(self.sender.id),
            text: text.unwrap_or_else(|| self.fallback_text.unwrap_or_default().0.into()),
            pressed: parts.iter().find_map(|part| pressed(part.data.as_ref()?)),
        }
    }
}

fn each<'a, T: Deserialize<'a>>(items: &[&'a RawValue]) -> impl Iterator<Item = T> {
    items.iter().filter_map(|item| serde_json::from_str(item.get()).ok())
}

fn pressed(data: &Value) -> Option<Verdict> {
    let id = data["origin"]["request_id"].as_str().or(data["request_id"].as_str())?;
    let choice = ["option_id", "option", "choice", "behavior"].iter().find_map(|name| data[name].as_str())?;
    let allows = match choice.to_ascii_lowercase().as_str() {
        "allow" | "approve" => true,
        "deny" | "reject" => false,
        word => Verdict::word(word)?,
    };
    Some(Verdict { id: id.to_ascii_lowercase(), allows })
}

fn buttons(Card { id, tool, description, preview }: &Card) -> Value {
    let option = |name: &str, label: &str| json!({"id": name, "label": label, "origin": {"kind": ASK, "request_id": id}});
    let mut data = json!({
        "kind": ASK,
        "request_id": id,
        "tool_name": tool,
        "description": description,
        "input_preview": preview,
        "options": [option("allow", "Allow once"), option("deny", "Deny")],
    });
    // Half a preview would mislead, and the text before the buttons has all of it.
    if data.to_string().len() > DATA_PART {
        data["input_preview"] = "See the message above.".into();
    }
    json!({"type": "data", "data": data})
}
