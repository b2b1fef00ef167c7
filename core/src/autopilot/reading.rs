//! Checks the data that the agent sends for a surface, and leaves it in the one form that the overlay draws.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use url::Url;

use super::{
    ARTIFACT_BYTES, Artifact, COLUMNS, Card, Cards, Content, DATA_BYTES, Document, Email, EmailList,
    IMAGE_BYTES, ITEMS, Image, Look, Notification, ROWS, Refusal, TITLE, Table, Theme, Web,
};
use crate::text;

/// The kinds that the agent may name.
pub(super) const KINDS: [&str; 8] =
    ["notification", "document", "email_list", "table", "cards", "web", "image", "artifact"];
/// The longest notification or description of an image, in characters. A longer one is cut.
const REMARK: usize = 500;
/// The longest link, in bytes.
const LINK: usize = 8 << 10;

type Result<T> = std::result::Result<T, Refusal>;

/// What a notification can change about every panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Restyle {
    pub(super) opacity: Option<u8>,
    pub(super) theme: Option<Theme>,
}

impl Content {
    /// Reads the data of a panel of the agent's.
    pub fn parse(kind: &str, data: &Value) -> Result<Self> {
        let read = match kind {
            "document" => document,
            "email_list" => email_list,
            "table" => table,
            "cards" => cards,
            "web" => web,
            "image" => return image(Fields::of(data, "data")?),
            "artifact" => return artifact(Fields::of(data, "data")?),
            _ => {
                let message = format!("\"surface\" must be one of: {}", KINDS.join(", "));
                return Err(Refusal::new("invalid_surface", message));
            }
        };
        let content = read(Fields::of(data, "data")?)?;
        let size = serde_json::to_vec(&content).expect("content has string keys").len();
        within(size, DATA_BYTES, "bytes of data").map(|()| content)
    }

    /// Its data, as [`parse`](Self::parse) reads it.
    pub fn data(&self) -> Value {
        serde_json::to_value(self).expect("content has string keys")["data"].take()
    }
}

pub(super) fn notification(data: &Value) -> Result<(Notification, Restyle)> {
    let data = Fields::of(data, "data")?;
    let notification = Notification {
        title: data.title(),
        text: data.cut("text", REMARK).ok_or_else(|| invalid("a notification needs \"text\""))?,
        level: data.choice("level", "info, success or error")?.unwrap_or_default(),
    };
    let range = f64::from(*Look::OPACITY.start())..=f64::from(*Look::OPACITY.end());
    let opacity = match data.get("opacity").map(Value::as_f64) {
        None => None,
        Some(Some(percent)) if range.contains(&percent) => Some(percent.round() as u8),
        Some(_) => {
            return Err(invalid(format!("\"opacity\" must be from {} to {}", range.start(), range.end())));
        }
    };
    Ok((notification, Restyle { opacity, theme: data.choice("theme", "light or dark")? }))
}

fn document(data: Fields<'_>) -> Result<Content> {
    match (data.title(), data.prose("body_markdown")) {
        (None, None) => Err(invalid("a document needs \"title\" or \"body_markdown\"")),
        (title, body) => Ok(Content::Document(Document { title, body_markdown: body.unwrap_or_default() })),
    }
}

fn email_list(data: Fields<'_>) -> Result<Content> {
    let email = |item| {
        let item = Fields::of(item, "each item")?;
        let email = Email {
            id: item.line("id"),
            from: item.line("from"),
            subject: item.line("subject"),
            snippet: item.line("snippet"),
            date: item.line("date"),
            body_markdown: item.prose("body_markdown"),
        };
        let is_named = email.from.is_some() || email.subject.is_some();
        is_named.then_some(email).ok_or_else(|| invalid("each item needs \"from\" or \"subject\""))
    };
    let items = data.filled_list("items", ITEMS)?.iter().map(email).collect::<Result<_>>()?;
    Ok(Content::EmailList(EmailList { title: data.title(), items }))
}

fn table(data: Fields<'_>) -> Result<Content> {
    let names = data.filled_list("columns", COLUMNS)?.iter().map(Value::as_str).collect::<Option<Vec<_>>>();
    let names = names.ok_or_else(|| invalid("\"columns\" must hold strings"))?;
    let cell = |value: Option<&Value>| value.and_then(line).unwrap_or_default();
    let row = |(index, row): (usize, &Value)| match row {
        Value::Array(cells) if cells.len() <= names.len() => {
            Ok((0..names.len()).map(|column| cell(cells.get(column))).collect())
        }
        Value::Object(cells) if cells.keys().all(|key| names.contains(&key.as_str())) => {
            Ok(names.iter().map(|&name| cell(cells.get(name))).collect())
        }
        // Dropping the cells that fit no column would show the user less than the agent believes.
        _ => Err(invalid(format!(
            "row {} must be an array of at most {} cells, or an object whose keys are all in \"columns\"",
            index + 1,
            names.len()
        ))),
    };
    // Each column of one name would get a copy of the same cell, however large.
    let is_keyed = data.list("rows", ROWS)?.iter().any(Value::is_object);
    if is_keyed && names.iter().enumerate().any(|(index, name)| names[..index].contains(name)) {
        return Err(invalid("with rows that are objects, no two columns may have the same name"));
    }
    let rows = data.list("rows", ROWS)?.iter().enumerate().map(row).collect::<Result<_>>()?;
    let columns = names.iter().map(|name| text::line(name).trim().to_owned()).collect();
    Ok(Content::Table(Table { title: data.title(), columns, rows }))
}

fn cards(data: Fields<'_>) -> Result<Content> {
    let card = |item: &Value| {
        let item = Fields(item.as_object()?);
        Some(Card {
            title: item.line("title")?,
            subtitle: item.line("subtitle"),
            body: item.prose("body"),
            badge: item.line("badge"),
        })
    };
    let items: Vec<_> = data.filled_list("items", ITEMS)?.iter().filter_map(card).collect();
    if items.is_empty() {
        return Err(invalid("no item has a \"title\""));
    }
    Ok(Content::Cards(Cards { title: data.title(), items }))
}

fn web(data: Fields<'_>) -> Result<Content> {
    let url = data.get("url").and_then(Value::as_str).and_then(|url| link(url, &["http", "https"]));
    let url = url.ok_or_else(|| invalid("\"url\" must be an http or https URL with no user name"))?;
    Ok(Content::Web(Web { title: data.title(), url }))
}

fn image(data: Fields<'_>) -> Result<Content> {
    let given = data.get("src").or_else(|| data.get("url")).and_then(Value::as_str).unwrap_or_default();
    within(given.len(), IMAGE_BYTES, "bytes in \"src\"")?;
    let src = embedded(given).map(|_| given.to_owned()).or_else(|| link(given, &["https"]));
    let src =
        src.ok_or_else(|| invalid("\"src\" must be an https URL, or data:image/<type>;base64,<data>"))?;
    Ok(Content::Image(Image { title: data.title(), src, alt: data.cut("alt", REMARK) }))
}

fn artifact(data: Fields<'_>) -> Result<Content> {
    let kind = data.choice("kind", "html or svg")?.ok_or_else(|| invalid("\"kind\" must be html or svg"))?;
    let content = data.get("content").and_then(Value::as_str).filter(|content| !content.trim().is_empty());
    let content = content.ok_or_else(|| invalid("an artifact needs \"content\""))?;
    within(content.len(), ARTIFACT_BYTES, "bytes in \"content\"")?;
    Ok(Content::Artifact(Artifact { title: data.title(), kind, content: content.into() }))
}

impl Image {
    /// The subtype, such as `png` or `svg+xml`, and the bytes of an image that came in the call.
    pub fn embedded(&self) -> Option<(&str, Vec<u8>)> {
        embedded(&self.src)
    }
}

fn embedded(src: &str) -> Option<(&str, Vec<u8>)> {
    let (subtype, encoded) = src.strip_prefix("data:image/")?.split_once(";base64,")?;
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte);
    let bytes = STANDARD_PAD_INDIFFERENT.decode(encoded).ok().filter(|bytes| !bytes.is_empty())?;
    (!subtype.is_empty() && subtype.bytes().all(is_name)).then_some((subtype, bytes))
}

/// A user name can dress one site up as another.
fn link(url: &str, schemes: &[&str]) -> Option<String> {
    let url = Url::parse(Some(url).filter(|url| url.len() <= LINK)?).ok()?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.as_str().len() <= LINK;
    (is_plain && schemes.contains(&url.scheme())).then(|| url.into())
}

/// `text` as a heading, unless it is blank.
pub(super) fn title(text: &str) -> Option<String> {
    filled(&text::line(text)).map(|title| text::shorten(&title, TITLE).into())
}

#[derive(Clone, Copy)]
struct Fields<'a>(&'a Map<String, Value>);

impl<'a> Fields<'a> {
    fn of(value: &'a Value, what: &str) -> Result<Self> {
        value.as_object().map(Self).ok_or_else(|| invalid(format!("{what} must be an object")))
    }

    fn get(self, name: &str) -> Option<&'a Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    fn title(self) -> Option<String> {
        self.cut("title", TITLE)
    }

    fn line(self, name: &str) -> Option<String> {
        line(self.get(name)?)
    }

    fn cut(self, name: &str, limit: usize) -> Option<String> {
        self.line(name).map(|line| text::shorten(&line, limit).into())
    }

    /// Leading space is kept, since Markdown gives it a meaning.
    fn prose(self, name: &str) -> Option<String> {
        Some(text::prose(&spelled(self.get(name)?)).into_owned()).filter(|prose| !prose.trim().is_empty())
    }

    fn choice<T: DeserializeOwned>(self, name: &str, choices: &str) -> Result<Option<T>> {
        let chosen = self.get(name).map(T::deserialize).transpose();
        chosen.map_err(|_| invalid(format!("\"{name}\" must be {choices}")))
    }

    fn list(self, name: &str, limit: usize) -> Result<&'a [Value]> {
        let list = self.get(name).and_then(Value::as_array);
        let list = list.ok_or_else(|| invalid(format!("\"{name}\" must be an array")))?;
        within(list.len(), limit, name).map(|()| &list[..])
    }

    fn filled_list(self, name: &str, limit: usize) -> Result<&'a [Value]> {
        let list = Some(self.list(name, limit)?).filter(|list| !list.is_empty());
        list.ok_or_else(|| invalid(format!("\"{name}\" must not be empty")))
    }
}

/// What is not a string is shown as the JSON that it is.
fn spelled(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn line(value: &Value) -> Option<String> {
    filled(&text::line(&spelled(value)))
}

fn filled(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(Into::into)
}

fn within(count: usize, limit: usize, what: &str) -> Result<()> {
    if count > limit {
        return Err(invalid(format!("{count} {what} are over the limit of {limit}; show less at a time")));
    }
    Ok(())
}

fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::new("invalid_data", message)
}
