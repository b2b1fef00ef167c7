//! An editor's prompt on its way to becoming one text and its attachments.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use url::Url;

use super::cards::fenced;
use super::errands::Task;
use super::requests::busy;
use super::turns::Turn;
use super::{Agent, Awaited, Disk, Key};
use crate::acp::{Answer, Block, FileText, Id, Prompted, ReadTextFile, Resource, RpcError, StopReason};
use crate::chat::{ATTACHMENT_BYTES, Attachment, Prompt};
use crate::{Time, text};

/// How many prompts may wait behind a session's turn.
const QUEUED: usize = 16;
/// The most of one file that goes into a prompt's text, as in Hermes's own adapter.
const INLINED: usize = 512 << 10;
/// How much of a first prompt makes its session's title, in characters.
const TITLE: usize = 60;
/// Starts the last paragraph of a prompt, if that is ours.
const BRIEFING: &str = "\n\n[Note from hermes-relay: ";

const NO_TOOLS: &str = "The agent cannot reach this project, as this machine serves it no tools. To allow them, run \
                        `hermes-relay hosts access ask-every-time` and start a new thread.";

/// A `session/prompt` whose turn has not begun.
pub(super) struct Waiting {
    key: Key,
    pub(super) request: Id,
    stage: Stage,
}

enum Stage {
    /// The editor has been asked for this many linked files, which may have unsaved changes.
    Gathering(Vec<Block>, usize),
    Composing,
    Ready(Prompt),
}

impl Waiting {
    pub(super) fn is_ready(&self) -> bool {
        matches!(self.stage, Stage::Ready(_))
    }
}

impl Agent {
    pub(super) fn take_prompt(
        &mut self,
        session: Key,
        request: &Id,
        blocks: Vec<Block>,
    ) -> Result<(), RpcError> {
        if blocks.iter().all(|block| matches!(block, Block::Text { text } if text.trim().is_empty())) {
            return Err(invalid("the prompt is empty"));
        }
        if self.session(session).prompts.len() >= QUEUED {
            return Err(busy(&format!(
                "{QUEUED} prompts are already waiting for this session's turn to end"
            )));
        }
        let (key, mut asked) = (self.next_key(), 0);
        let session_id = self.session(session).id.clone().expect("the session was found by its id");
        for (block, link) in blocks.iter().enumerate().filter(|_| self.reads_buffers) {
            if let Block::ResourceLink { uri, .. } = link
                && let Some(path) = file(uri)
            {
                let params =
                    ReadTextFile { session_id: session_id.clone(), path: path.to_string_lossy().into() };
                self.editor.request(&params, Awaited::Buffer { session, prompt: key, block });
                asked += 1;
            }
        }
        let waiting = Waiting { key, request: request.clone(), stage: Stage::Gathering(blocks, asked) };
        self.session(session).prompts.push_back(waiting);
        self.session(session).used = key;
        self.compose_if_gathered(session, key);
        Ok(())
    }

    /// A file that the editor cannot give stays a link, and is read from the disk.
    pub(super) fn handle_buffer(&mut self, session: Key, prompt: Key, block: usize, answer: Answer) {
        let Some(Stage::Gathering(blocks, asked)) = self.stage(session, prompt) else { return };
        if let (Ok(FileText { content }), Block::ResourceLink { uri, .. }) = (answer.read(), &blocks[block])
            && content.len() <= INLINED
        {
            let resource = Resource { uri: uri.clone(), text: Some(content), blob: None, mime_type: None };
            blocks[block] = Block::Resource { resource };
        }
        *asked -= 1;
        self.compose_if_gathered(session, prompt);
    }

    pub(super) fn handle_composed(&mut self, session: Key, prompt: Key, composed: Result<Prompt, RpcError>) {
        match (self.stage(session, prompt), composed) {
            (None, _) => {}
            (Some(stage), Ok(prompt)) => *stage = Stage::Ready(prompt),
            (Some(_), Err(error)) => {
                for waiting in self.remove_prompts(session, |waiting| waiting.key == prompt) {
                    self.editor.refuse(&waiting.request, &error);
                }
            }
        }
    }

    pub(super) fn cancel_prompts(&mut self, session: Key, picks: impl Fn(&Id) -> bool) {
        for waiting in self.remove_prompts(session, |waiting| picks(&waiting.request)) {
            self.editor.respond(&waiting.request, &Prompted { stop_reason: StopReason::Cancelled });
        }
    }

    /// Starts the turn of the session's next prompt. That is ready, and the session has a gateway.
    pub(super) fn submit(&mut self, now: Time, key: Key) {
        let Some(Waiting { request, stage: Stage::Ready(mut prompt), .. }) =
            self.session(key).prompts.pop_front()
        else {
            unreachable!("only a prompt that is ready is submitted");
        };
        let title = text::shorten(&text::line(text::shorten(&prompt.text, TITLE).trim()), TITLE).into_owned();
        let (session, has_tools) = (&self.sessions[&key], self.service.has_tools);
        if !session.is_briefed && has_tools {
            prompt.text += &briefing(&self.setup.device, &session.cwd);
        }
        if let Err(error) = self.chat(key).expect("the session has a gateway").submit(now, prompt) {
            return self.editor.refuse(&request, &invalid(&error.to_string()));
        }
        let session = self.session(key);
        session.turn = Some(Turn::new(Some(request)));
        if session.conversation.is_none() {
            session.title = Some(title);
        }
        if !has_tools && !std::mem::replace(&mut session.is_warned, true) {
            session.remarks.push(NO_TOOLS.into());
        }
        std::mem::take(&mut session.remarks).iter().for_each(|remark| self.remark(key, remark));
    }

    fn compose_if_gathered(&mut self, session: Key, prompt: Key) {
        let Some(stage @ Stage::Gathering(_, 0)) = self.stage(session, prompt) else { return };
        let Stage::Gathering(blocks, _) = std::mem::replace(stage, Stage::Composing) else { return };
        match &blocks[..] {
            [Block::Text { text }] => *stage = Stage::Ready(text.clone().into()),
            _ => self.send_errand(Task::Compose { session, prompt, blocks }),
        }
    }

    fn stage(&mut self, session: Key, prompt: Key) -> Option<&mut Stage> {
        let found = self.sessions.get_mut(&session)?.prompts.iter_mut().find(|waiting| waiting.key == prompt);
        found.map(|waiting| &mut waiting.stage)
    }

    fn remove_prompts(&mut self, session: Key, picks: impl Fn(&Waiting) -> bool) -> Vec<Waiting> {
        let prompts = &mut self.session(session).prompts;
        let (removed, kept): (Vec<_>, Vec<_>) = prompts.drain(..).partition(picks);
        *prompts = kept.into();
        removed
    }
}

/// The user's words, with each file named where it was mentioned and its text after them.
pub(super) fn compose(blocks: Vec<Block>, disk: &dyn Disk) -> Result<Prompt, RpcError> {
    let (mut prompt, mut files, mut follows_text) = (Prompt::default(), String::new(), false);
    for block in blocks {
        let is_text = matches!(block, Block::Text { .. });
        let (uri, content) = match block {
            Block::Text { text } => {
                prompt.text.extend([if follows_text { "\n\n" } else { "" }, &text]);
                (None, None)
            }
            Block::Image { data, .. } => {
                let name = format!("image-{}", prompt.attachments.len() + 1);
                let unreadable = |why| invalid(&format!("{name} cannot be sent: {why}"));
                prompt.attachments.push(picture(&name, decode(&data)?, disk).map_err(unreadable)?);
                (None, None)
            }
            Block::ResourceLink { uri, .. } => {
                // A folder or a large file is left for the agent's tools.
                let content = file(&uri).and_then(|path| disk.read(&path, ATTACHMENT_BYTES));
                (Some(uri), content.filter(|bytes| bytes.len() <= INLINED || str::from_utf8(bytes).is_err()))
            }
            Block::Resource { resource: Resource { uri, text: Some(text), .. } } => {
                (Some(uri), Some(text.into()))
            }
            Block::Resource { resource: Resource { uri, blob, .. } } => {
                (Some(uri), blob.as_deref().map(decode).transpose()?)
            }
            Block::Other => return Err(invalid("a prompt can hold only text, images and files")),
        };
        follows_text = is_text;
        let Some(uri) = uri else { continue };
        let place = place(&uri);
        let gap = if prompt.text.ends_with(|c: char| !c.is_whitespace()) { " " } else { "" };
        prompt.text.extend([gap, "`", &place, "`"]);
        match content.map(String::from_utf8) {
            None => {}
            Some(Ok(text)) if text.len() <= INLINED => {
                files +=
                    &format!("\n\n`{place}` holds:\n{}", fenced("", text.trim_start_matches('\u{feff}')));
            }
            Some(other) => {
                let bytes = other.map_or_else(|error| error.into_bytes(), String::into_bytes);
                prompt.attachments.push(attachment(&place, bytes, disk)?);
            }
        }
    }
    if prompt.text.trim().is_empty() {
        prompt.text = "See the attached image.".into();
    }
    prompt.text += &files;
    Ok(prompt)
}

/// A prompt as the user wrote it.
pub(super) fn without_briefing(prompt: &str) -> String {
    let Some((before, note)) = prompt.rsplit_once(BRIEFING) else { return prompt.into() };
    // The references to attached files come after it.
    format!("{before}{}", note.split_once(".]").map_or("", |(_, after)| after))
}

/// It comes last, because the server lists a conversation by the start of its first prompt.
fn briefing(device: &str, project: &str) -> String {
    format!(
        "{BRIEFING}the user is in an editor on the device \"{device}\", in the project {project}. Only the \
         desktop_* tools reach it, and their relative paths start there. Your other file and terminal tools act \
         on the server.]"
    )
}

fn attachment(place: &str, bytes: Vec<u8>, disk: &dyn Disk) -> Result<Attachment, RpcError> {
    let name = place.rsplit(['/', '\\']).next().unwrap_or(place);
    picture(name, bytes.clone(), disk).or_else(|_| match bytes.len() {
        ..=ATTACHMENT_BYTES => Ok(Attachment { name: name.into(), image_format: None, bytes: bytes.into() }),
        _ => Err(invalid(&format!(
            "{name} is over 3.1 MB. Name its path, and the agent can read it where it is"
        ))),
    })
}

/// The server takes the format from the name.
fn picture(name: &str, bytes: Vec<u8>, disk: &dyn Disk) -> Result<Attachment, String> {
    let (format, bytes) = disk.fit_picture(bytes, ATTACHMENT_BYTES)?;
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    Ok(Attachment { name: format!("{stem}.{format}"), image_format: Some(format), bytes: bytes.into() })
}

/// A file's path, with the lines that were selected in it. Any other address as it is.
fn place(uri: &str) -> String {
    let Some(path) = file(uri) else { return uri.into() };
    let lines = uri.split_once('#').map(|(_, lines)| format!("#{lines}"));
    format!("{}{}", path.display(), lines.unwrap_or_default())
}

/// One with a host would be fetched from the network on Windows.
fn file(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|url| url.scheme() == "file" && url.host().is_none())?.to_file_path().ok()
}

fn decode(base64: &str) -> Result<Vec<u8>, RpcError> {
    STANDARD_PAD_INDIFFERENT
        .decode(base64)
        .map_err(|error| invalid(&format!("an attachment is not base64: {error}")))
}

fn invalid(why: &str) -> RpcError {
    RpcError::new(RpcError::INVALID_PARAMS, why)
}
