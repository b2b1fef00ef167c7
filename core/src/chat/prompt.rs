//! A prompt on its way to the agent, with its attachments ahead of it.
//!
//! Attachments belong to one gateway, so they are sent only when their prompt is about to be.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::opening::Gateway;
use super::requests::{Refusal, UNKNOWN_METHOD};
use super::{Chat, PromptError, Running, Turn, TurnError};
use crate::{Time, limits, text};

/// Room for the envelope and ids around a prompt, and for an attachment's name.
const WRAPPING: usize = 2048;
const NAME: usize = 200;

/// The largest attachment, whose base64 just fits in one message.
pub const ATTACHMENT_BYTES: usize = (limits::OUTBOUND_MESSAGE - WRAPPING) / 4 * 3;

/// What the user says in one turn.
#[derive(Clone, Debug, Default)]
pub struct Prompt {
    /// The words.
    pub text: String,
    /// What goes with them.
    pub attachments: Vec<Attachment>,
}

/// An image or a file. The server gets its bytes and its bare name, never a local path.
#[derive(Clone, Debug)]
pub struct Attachment {
    /// Its file name.
    pub name: String,
    /// `png`, `jpeg`, `gif` or `webp` for an image that the model is to see. `None` for a file that it may read.
    pub image_format: Option<&'static str>,
    /// At most [`ATTACHMENT_BYTES`].
    pub bytes: Arc<[u8]>,
}

impl From<String> for Prompt {
    fn from(text: String) -> Self {
        Self { text, attachments: Vec::new() }
    }
}

impl Prompt {
    pub(super) fn check_size(&self) -> Result<(), PromptError> {
        let room = limits::OUTBOUND_MESSAGE.saturating_sub(WRAPPING * (1 + self.attachments.len()));
        let fits = json!(self.text).to_string().len() <= room
            && self.attachments.iter().all(|attachment| attachment.bytes.len() <= ATTACHMENT_BYTES);
        fits.then_some(()).ok_or(PromptError::TooLarge)
    }
}

pub(super) struct Queued {
    prompt: Prompt,
    pub(super) since: Time,
    /// For each attachment that the gateway has taken, the words by which the prompt must refer to it, if any.
    taken: Vec<Option<String>>,
    upload: Option<Upload>,
}

struct Upload {
    request: u64,
    since: Time,
    /// Whether it uses the method's name in the maintainers' fork, after the stock one was unknown.
    forked: bool,
}

impl Queued {
    pub(super) fn new(now: Time, prompt: Prompt) -> Result<Self, PromptError> {
        prompt.check_size()?;
        Ok(Self { prompt, since: now, taken: Vec::new(), upload: None })
    }

    pub(super) fn uploading_since(&self) -> Option<Time> {
        self.upload.as_ref().map(|upload| upload.since)
    }

    pub(super) fn awaits(&self, request: u64) -> bool {
        self.upload.as_ref().is_some_and(|upload| upload.request == request)
    }

    pub(super) fn start_over(&mut self) {
        (self.taken, self.upload) = (Vec::new(), None);
    }
}

impl Chat {
    pub(super) fn advance_prompt(&mut self, now: Time) {
        let (Turn::Queued(queued), Gateway::Ready(open)) = (&mut self.turn, &mut self.gateway) else {
            return;
        };
        if queued.upload.is_some() || open.earlier.is_some() {
            return;
        }
        open.used = true;
        if queued.taken.len() < queued.prompt.attachments.len() {
            return self.upload(now, false);
        }
        let mut text = std::mem::take(&mut queued.prompt.text);
        text.extend(queued.taken.iter().flatten().flat_map(|reference| ["\n", reference]));
        let request = self.call("prompt.submit", json!({ "session_id": self.live_id(), "text": text }));
        self.turn = Turn::Running(Running::new(now, Some(request)));
    }

    pub(super) fn handle_uploaded(&mut self, now: Time, outcome: Result<Value, Refusal>) {
        let Turn::Queued(queued) = &mut self.turn else { return };
        let Some(Upload { forked, .. }) = queued.upload.take() else { return };
        let attachment = &queued.prompt.attachments[queued.taken.len()];
        let why = match outcome {
            Ok(result) => return queued.taken.push(result["ref_text"].as_str().map(String::from)),
            Err(Refusal { code: UNKNOWN_METHOD, .. }) if attachment.image_format.is_some() && !forked => {
                return self.upload(now, true);
            }
            Err(Refusal { code: UNKNOWN_METHOD, .. }) => "hermes-agent on the host needs updating".into(),
            Err(refusal) => refusal.message,
        };
        let error = TurnError::NotAttached(attachment.name.clone(), why);
        self.withdraw_prompt(error);
    }

    /// Ends a turn whose prompt was not sent. Images that the gateway holds would go with the next one.
    pub(super) fn withdraw_prompt(&mut self, error: TurnError) {
        match &self.turn {
            Turn::Queued(queued) if queued.upload.is_some() || !queued.taken.is_empty() => {
                self.abandon_gateway(error);
            }
            _ => self.end(Err(error)),
        }
    }

    fn upload(&mut self, now: Time, forked: bool) {
        let Turn::Queued(queued) = &self.turn else { return };
        let attachment = &queued.prompt.attachments[queued.taken.len()];
        let (name, content) = (text::shorten(&attachment.name, NAME), STANDARD.encode(&attachment.bytes));
        let (method, mut params) = match attachment.image_format {
            Some(format) if forked => (
                "image.attach.bytes",
                json!({ "format": format, "bytes_base64": content, "filename_hint": name }),
            ),
            Some(_) => ("image.attach_bytes", json!({ "content_base64": content, "filename": name })),
            None => {
                let data_url = format!("data:application/octet-stream;base64,{content}");
                ("file.attach", json!({ "name": name, "data_url": data_url }))
            }
        };
        params["session_id"] = self.live_id().into();
        let request = self.call(method, params);
        if let Turn::Queued(queued) = &mut self.turn {
            queued.upload = Some(Upload { request, since: now, forked });
        }
    }
}
