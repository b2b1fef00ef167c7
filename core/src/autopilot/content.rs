//! What a surface shows. Its text has been through [`text`](crate::text), and only an artifact holds markup.

use serde::{Deserialize, Serialize};

/// A surface's kind and data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "surface", content = "data", rename_all = "snake_case")]
pub enum Content {
    /// Prose.
    Document(Document),
    /// Numbered messages, each of which unfolds.
    EmailList(EmailList),
    /// Plain text in rows and columns.
    Table(Table),
    /// A grid of short items.
    Cards(Cards),
    /// A link. The page is never embedded.
    Web(Web),
    /// A picture.
    Image(Image),
    /// A page or a drawing that the agent wrote.
    Artifact(Artifact),
    /// The welcome guide. The agent cannot draw one.
    Guide(Guide),
    /// What is ready and what is missing. The agent cannot draw one.
    Setup(Checklist),
}

impl Content {
    /// The kind's name on the wire.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Document(_) => "document",
            Self::EmailList(_) => "email_list",
            Self::Table(_) => "table",
            Self::Cards(_) => "cards",
            Self::Web(_) => "web",
            Self::Image(_) => "image",
            Self::Artifact(_) => "artifact",
            Self::Guide(_) => "guide",
            Self::Setup(_) => "setup",
        }
    }

    /// Its heading, on one line.
    pub fn title(&self) -> Option<&str> {
        match self {
            Self::Document(Document { title, .. })
            | Self::EmailList(EmailList { title, .. })
            | Self::Table(Table { title, .. })
            | Self::Cards(Cards { title, .. })
            | Self::Web(Web { title, .. })
            | Self::Image(Image { title, .. })
            | Self::Artifact(Artifact { title, .. }) => title.as_deref(),
            Self::Guide(Guide { title, .. }) | Self::Setup(Checklist { title, .. }) => Some(title),
        }
    }

    /// Whether the agent wrote it, and not this client.
    pub fn is_agents(&self) -> bool {
        !matches!(self, Self::Guide(_) | Self::Setup(_))
    }
}

/// The data of [`Content::Document`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    /// Its heading.
    pub title: Option<String>,
    /// Markdown, in which HTML is to be shown as text. It may be empty.
    pub body_markdown: String,
}

/// The data of [`Content::EmailList`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EmailList {
    /// Its heading.
    pub title: Option<String>,
    /// At least one. They are numbered from 1.
    pub items: Vec<Email>,
}

/// One message. It has a sender or a subject.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Email {
    /// The agent's own name for it. It is not shown.
    pub id: Option<String>,
    /// Who sent it.
    pub from: Option<String>,
    /// What it is about.
    pub subject: Option<String>,
    /// How it begins.
    pub snippet: Option<String>,
    /// When it was sent, in the agent's words.
    pub date: Option<String>,
    /// All of it, as Markdown.
    pub body_markdown: Option<String>,
}

/// The data of [`Content::Table`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    /// Its heading.
    pub title: Option<String>,
    /// At least one.
    pub columns: Vec<String>,
    /// Each has one cell for every column, on one line.
    pub rows: Vec<Vec<String>>,
}

/// The data of [`Content::Cards`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cards {
    /// Its heading.
    pub title: Option<String>,
    /// At least one.
    pub items: Vec<Card>,
}

/// One of [`Cards`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    /// Its heading.
    pub title: String,
    /// A line under that.
    pub subtitle: Option<String>,
    /// Plain text.
    pub body: Option<String>,
    /// A word or a figure.
    pub badge: Option<String>,
}

/// The data of [`Content::Web`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Web {
    /// Its heading.
    pub title: Option<String>,
    /// An `http` or `https` URL in parsed form, with a host and no user name.
    pub url: String,
}

/// The data of [`Content::Image`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// Its heading.
    pub title: Option<String>,
    /// An `https` URL in parsed form, to be loaded only if the user says so, or `data:image/…;base64,…`.
    pub src: String,
    /// What it shows.
    pub alt: Option<String>,
}

/// The data of [`Content::Artifact`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    /// Its heading.
    pub title: Option<String>,
    /// Its language.
    pub kind: Markup,
    /// The markup as the agent wrote it, unfiltered.
    pub content: String,
}

/// The language of an [`Artifact`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Markup {
    /// A page.
    Html,
    /// A drawing.
    Svg,
}

/// The data of [`Content::Guide`], in the user's language.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guide {
    /// Its heading.
    pub title: String,
    /// What the mode is. It leads into the samples.
    pub intro: String,
    /// Things to ask for.
    pub samples: Vec<String>,
    /// How to handle panels, and how to leave.
    pub notes: Vec<String>,
}

/// The data of [`Content::Setup`], in the user's language.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checklist {
    /// Its heading.
    pub title: String,
    /// Whether anything is missing.
    pub subtitle: String,
    /// One for each thing that was checked.
    pub items: Vec<Check>,
}

/// One line of a [`Checklist`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// What was checked.
    pub label: String,
    /// How it stands.
    pub status: CheckStatus,
    /// The same in words. With a `fix`, it says where to run that.
    pub detail: Option<String>,
    /// A command for the user to copy.
    pub fix: Option<String>,
}

/// How a [`Check`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    /// Ready.
    Ok,
    /// Missing.
    Warn,
    /// Worth knowing.
    Info,
}

/// A few words that are shown for [`Notification::SECONDS`], and not kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notification {
    /// Its heading.
    pub title: Option<String>,
    /// The words, on one line.
    pub text: String,
    /// What sort of news it is.
    pub level: Severity,
}

impl Notification {
    /// How long one is shown.
    pub const SECONDS: u64 = 4;
}

/// What sort of news a [`Notification`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Neither good nor bad.
    #[default]
    Info,
    /// Good.
    Success,
    /// Bad.
    Error,
}

/// The panels' colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Theme {
    /// Dark on light.
    Light,
    /// Light on dark.
    Dark,
}
