//! All that the bridge knows about a messenger. Nothing here depends on an API or a transport.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Card, Halt, Verdict};
use crate::{Time, text};

/// The longest text of a [`Post`]. Every messenger must take this much in one send.
pub const POST_BYTES: usize = 200_000;
const CUT: &str = "\n\n[Cut here: the rest is too long for one message. The agent's session has all of it.]";

/// A messenger service, as a machine that does no I/O.
///
/// It starts receiving when it is made. After each [`News::Received`] it waits for
/// [`acknowledge`](Self::acknowledge).
pub trait Messenger {
    /// What its driver is to send.
    type Transmit;
    /// What its driver brings back.
    type Input;

    /// Something came of a transmit.
    fn handle_input(&mut self, now: Time, input: Self::Input);

    /// Everything received so far is kept, so the service may forget it.
    fn acknowledge(&mut self, now: Time);

    /// Sends `post`, and reports one [`News::Posted`]. However often a key is sent, it is shown once.
    fn post(&mut self, now: Time, post: Post, care: Care);

    /// Stops trying to send a post, and reports nothing about it. It may still arrive.
    fn withdraw(&mut self, key: &str);

    /// Shows, until further notice, that the message at `to` is being worked on.
    fn show_work(&mut self, now: Time, to: &Address, label: &str);

    /// Stops showing that, also if it was an earlier process that began to.
    fn hide_work(&mut self, now: Time, to: &Address);

    /// The next thing that happened.
    fn poll_news(&mut self) -> Option<News>;

    /// The next thing that is due to be sent.
    fn poll_transmit(&mut self, now: Time) -> Option<Self::Transmit>;

    /// When something more will be due.
    fn poll_timeout(&self) -> Option<Time>;

    /// Whether it has nothing left to send.
    fn is_quiet(&self) -> bool;
}

/// What a messenger reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum News {
    /// These messages, which may repeat earlier ones, and the place in the events that follows them.
    Received(Vec<Message>, u64),
    /// Some events may be gone for good. These are the latest messages of each conversation: never run them.
    Gap(Vec<Message>),
    /// It is reachable, and everything that was waiting has been received.
    Online,
    /// Receiving has begun to fail, and is being retried.
    Offline(String),
    /// The post with this key was shown, or never will be.
    Posted(String, Result<(), String>),
    /// It will send and receive nothing more.
    Stopped(Halt),
}

/// A message's place, which is also where its answer goes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    /// The conversation.
    pub conversation: String,
    /// The message. It is empty for a post that answers none.
    pub message: String,
    /// In a group, and only there: what pays for the one send that the agent may make.
    pub invocation: Option<String>,
}

/// What someone wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    /// The same each time that it is delivered.
    pub event: String,
    /// Where it is.
    pub at: Address,
    /// Rises within its conversation.
    pub sequence: u64,
    /// Who wrote it, if that is a person.
    pub user: Option<String>,
    /// Its text.
    pub text: String,
    /// The button that was pressed to send it.
    pub pressed: Option<Verdict>,
}

/// Something to show in a conversation, as one send.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Post {
    /// Makes sending it again harmless.
    pub key: String,
    /// Where it goes.
    pub to: Address,
    /// At most [`POST_BYTES`].
    pub text: String,
    /// Buttons for an approval. A post that has them is never stored.
    #[serde(skip)]
    pub card: Option<Card>,
}

/// How hard to try to send a post.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Care {
    /// In its conversation's order, until it is shown or refused.
    Kept,
    /// Ahead of the others, for a second or two.
    Urgent,
    /// In its conversation's order, once.
    Passing,
}

impl Address {
    /// A direct conversation as a whole.
    pub(super) fn direct(conversation: &str) -> Self {
        Self { conversation: conversation.into(), ..Self::default() }
    }

    pub(super) fn is_group(&self) -> bool {
        self.invocation.is_some()
    }
}

impl Post {
    /// Its key is a digest of the conversation and the `causes`, so any process makes the same one.
    pub(super) fn new<'a>(to: Address, causes: impl IntoIterator<Item = &'a str>, words: &str) -> Self {
        let mut digest = Sha256::new();
        digest.update(&to.conversation);
        causes.into_iter().for_each(|cause| digest.update(format!("\0{cause}")));
        let digest = u128::from_be_bytes(*digest.finalize().first_chunk().expect("a digest has 32 bytes"));
        let mut text = text::prose(words).into_owned();
        if text.len() > POST_BYTES {
            text.replace_range(text.floor_char_boundary(POST_BYTES - CUT.len()).., CUT);
        }
        Self { key: format!("post-{digest:032x}"), to, text, card: None }
    }
}
