//! One spoken turn at a time: from a recording, through the agent, to events for the page.

use std::io;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope};

use hermes_relay_core::chat::{ChatEvent, ConversationId, Prompt, Response, TurnError};
use serde_json::json;
use ureq::http::StatusCode;

use super::{Partner, explain, speech};
use crate::site::{Refusal, Visit};
use crate::{App, ChatOptions, ChatOrder, Error, News, Pairing, Progress, Talk, TalkHandle, Tools};

pub(super) struct Turns {
    pub(super) app: App,
    pub(super) pairing: Pairing,
    partner: Partner,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Reaches the turn that is under way.
    current: Option<Sender<Step>>,
    /// What [`Partner::OnDemand`] resumes.
    conversation: Option<ConversationId>,
}

enum Step {
    Text(String),
    Status(String),
    Interrupt,
    Ended(Result<(), String>),
}

impl Turns {
    pub(super) fn new(app: App, pairing: Pairing, partner: Partner) -> Self {
        Self { app, pairing, partner, state: Mutex::default() }
    }

    /// Answers with `transcript`, any number of `delta` and `status`, and `complete`; or ends with `error`.
    pub(super) fn take(&self, visit: &mut Visit) -> Result<(), Refusal> {
        let format = speech::format(&visit.content_type).ok_or_else(|| {
            Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Send WebM, Ogg, MP4 or WAV audio.".into())
        })?;
        let audio = visit.body(speech::RECORDING)?;
        let (sender, steps) = mpsc::channel();
        match &mut self.state().current {
            Some(_) => return Err(Refusal(StatusCode::CONFLICT, "A turn is already under way.".into())),
            current => *current = Some(sender),
        }
        let outcome =
            self.hear(visit, format, audio, &steps).and_then(|text| self.reply(visit, text, &steps));
        self.state().current = None;
        _ = match outcome {
            Ok(reply) => visit.event("complete", &json!({ "text": reply })),
            Err(message) => visit.event("error", &json!({ "message": message })),
        };
        Ok(())
    }

    pub(super) fn interrupt(&self) {
        self.tell(Step::Interrupt);
    }

    pub(super) fn follow(&self, progress: &Progress) {
        self.tell(match progress {
            Progress::Chat(ChatEvent::Text(piece)) => Step::Text(piece.clone()),
            Progress::Chat(ChatEvent::ToolStarted { name, .. }) => Step::Status(format!("Using {name}")),
            Progress::Chat(ChatEvent::ToolFinished { .. }) => Step::Status("Thinking".into()),
            Progress::Chat(ChatEvent::Asked(question)) => Step::Status(format!(
                "The agent asked for {}. Only a terminal can answer that",
                question.asks.summary()
            )),
            Progress::Tools(News::Ask(question, _)) => {
                Step::Status(format!("Waiting for your approval: {}", question.action))
            }
            Progress::Chat(ChatEvent::Ended(outcome)) => {
                Step::Ended(outcome.clone().map_err(|error| explain(&error.into())))
            }
            Progress::Refused(error) => Step::Ended(Err(error.to_string())),
            _ => return,
        });
    }

    /// Nothing is said to the agent if the user has thought better of it meanwhile.
    fn hear(
        &self,
        visit: &mut Visit,
        format: &str,
        audio: Vec<u8>,
        steps: &Receiver<Step>,
    ) -> Result<String, String> {
        let gone = |error: io::Error| error.to_string();
        visit.begin_events().map_err(gone)?;
        let text = self.app.transcribe(&self.pairing, format, &audio).map_err(|error| explain(&error))?;
        if steps.try_iter().any(|step| matches!(step, Step::Interrupt)) {
            return Err(TurnError::Interrupted.to_string());
        } else if text.is_empty() {
            return Err("no speech was heard".into());
        }
        visit.event("transcript", &json!({ "text": text })).map_err(gone)?;
        Ok(text)
    }

    fn reply(&self, visit: &mut Visit, text: String, steps: &Receiver<Step>) -> Result<String, String> {
        thread::scope(|scope| {
            let (talk, mut reply) = (self.submit(scope, text.into()), String::new());
            loop {
                let goes_on = match steps.recv().expect("the state holds a sender") {
                    Step::Text(piece) => {
                        reply += &piece;
                        visit.event("delta", &json!({ "text": piece })).is_ok()
                    }
                    Step::Status(status) => visit.event("status", &json!({ "text": status })).is_ok(),
                    Step::Interrupt => false,
                    Step::Ended(outcome) => return outcome.map(|()| reply),
                };
                if !goes_on {
                    talk.order(ChatOrder::Interrupt);
                }
            }
        })
    }

    fn submit<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, prompt: Prompt) -> TalkHandle {
        match &self.partner {
            Partner::Running(talk) => {
                talk.order(ChatOrder::Submit(prompt));
                talk.clone()
            }
            Partner::OnDemand(directory) => {
                let talk = Talk::default();
                let handle = talk.handle();
                scope.spawn(move || self.converse(talk, directory, prompt));
                handle
            }
        }
    }

    fn converse(&self, talk: Talk, directory: &Path, prompt: Prompt) {
        let options = ChatOptions {
            conversation: self.state().conversation.clone(),
            columns: 80,
            json: false,
            typed: false,
            profile: None,
            tools: Tools::JoinOnly,
            directory: directory.into(),
            reviewer: false,
            watch_editor: false,
        };
        let (handle, mut stored) = (talk.handle(), None);
        let outcome = talk.run(&self.app, &self.pairing, Some(prompt), options, |progress| {
            self.follow(&progress);
            match progress {
                Progress::Stored(id) => stored = Some(id),
                Progress::Chat(ChatEvent::Asked(question)) => {
                    handle.order(ChatOrder::Respond(question.id, Response::Decline));
                }
                _ => {}
            }
        });
        // The page cannot choose another conversation, so one that the host will not resume is given up.
        let is_lost = matches!(outcome, Err(Error::Turn(TurnError::TooLong(_) | TurnError::Gateway(_))));
        if stored.is_some() || is_lost {
            self.state().conversation = stored;
        }
        self.tell(Step::Ended(outcome.map_err(|error| explain(&error))));
    }

    fn tell(&self, step: Step) {
        _ = self.state().current.as_ref().map(|turn| turn.send(step));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
