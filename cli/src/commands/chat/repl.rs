//! A conversation of many turns at a terminal.
//!
//! The connection runs on a thread of its own and shows what the agent says. This thread has the keyboard.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use hermes_relay_app::{ChatOptions, ChatOrder, Error, Pairing, Progress, Talk, TalkHandle};
use hermes_relay_core::chat::{
    ChatEvent, Commanded, ConversationId, Listed, Prompt, RequestError, TurnError,
};
use hermes_relay_core::text;
use hermes_relay_os::keyboard;
use hermes_relay_os::signals::{self, Signal};
use serde_json::{Value, json};

use super::attach::{self, Attached, Wanted};
use super::slash::{self, Catalog, Local, Typed};
use super::view::View;
use crate::context::{Context, exit_soon};
use crate::editor::{Edited, Editor};
use crate::failure::{Failure, Result, trying};
use crate::picker::{self, Picked};
use crate::review::Reviewer;
use crate::screen::{Ask, Screen};
use crate::terminal::Style;

/// How the REPL finds its first conversation.
pub(super) enum Start {
    Pick,
    With(Option<ConversationId>),
}

enum Event {
    Progress(Progress),
    Listed(std::result::Result<Value, RequestError>),
    Picked(Picked),
    Catalog(Catalog),
    Signal(Signal),
    /// Ctrl+C was pressed at a question.
    Dismissed,
    /// The connection's thread has returned.
    Over,
}

/// What has to happen before the user can type again.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Waiting {
    Nothing,
    /// The choice of the first conversation, without which the REPL ends.
    FirstChoice,
    Choice,
    Command,
    Turn,
    /// The end of a turn that has been interrupted. A second Ctrl+C leaves.
    Stop,
}

/// Wakes the REPL, also out of its editor.
#[derive(Clone)]
struct Bell(Sender<Event>, Screen);

pub(super) fn run(
    context: &Context,
    pairing: &Pairing,
    options: ChatOptions,
    start: Start,
    attached: Vec<Attached>,
    verbose: bool,
) -> Result {
    let history = context.app.store().chat_history()?;
    let (talk, (sender, events)) = (Talk::default(), mpsc::channel());
    let (screen, writer) = Screen::start(context.terminal, Reviewer::User)?;
    let (bell, handle) = (Bell(sender, screen.clone()), talk.handle());
    listen_for_signals(bell.clone())?;
    let mut view = View::new(context.terminal, screen.clone(), handle.clone(), &options, verbose).lasting();
    let mut repl = Repl {
        context,
        screen,
        talk: handle,
        bell: bell.clone(),
        editor: Editor::new(history),
        catalog: None,
        attached,
        waiting: Waiting::Nothing,
        sent: None,
        conversation: None,
    };
    let (ended, outcome) = thread::scope(|scope| {
        let connection = scope.spawn(|| {
            let outcome = talk.run(&context.app, pairing, None, options, |progress| {
                view.show(progress).into_iter().for_each(|progress| bell.ring(Event::Progress(progress)));
            });
            view.end_reply();
            bell.ring(Event::Over);
            outcome
        });
        let ended = repl.run(start, &events);
        if repl.waiting == Waiting::Nothing {
            repl.talk.order(ChatOrder::Leave)
        } else {
            repl.talk.abort()
        }
        (ended, connection.join().expect("the connection's thread does not panic"))
    });
    if let Some(id) = &repl.conversation {
        // `-c` means the last one in which a turn was taken, and this one may only have been looked at.
        let is_last =
            context.app.store().last_conversation(&pairing.host).is_ok_and(|last| last.as_ref() == Some(id));
        repl.remark(&match is_last {
            true => super::how_to_continue(id),
            false => format!("Continue with --conversation {}", id.0),
        });
    }
    let written = writer.finish();
    match outcome {
        Ok(()) | Err(Error::Turn(TurnError::Interrupted)) => ended.and(written),
        Err(error) => Err(error.into()),
    }
}

fn listen_for_signals(bell: Bell) -> Result {
    let react = move |signal| {
        // At an approval, Ctrl+C means no. The REPL's thread cannot act on it: it waits for the terminal.
        let was_asking = bell.1.dismiss();
        bell.ring(if signal == Signal::Interrupt && was_asking {
            Event::Dismissed
        } else {
            Event::Signal(signal)
        });
        if signal != Signal::Interrupt {
            exit_soon(signal);
        }
    };
    signals::on_shutdown(react).map_err(trying("listen for signals"))
}

impl Bell {
    fn ring(&self, event: Event) {
        _ = self.0.send(event);
        self.1.recall();
    }
}

struct Repl<'a> {
    context: &'a Context,
    screen: Screen,
    talk: TalkHandle,
    bell: Bell,
    editor: Editor,
    /// `None` until it has been asked for.
    catalog: Option<Catalog>,
    attached: Vec<Attached>,
    waiting: Waiting,
    /// The prompt of this turn, to give back if it is not sent.
    sent: Option<(String, Vec<Attached>)>,
    /// The stored conversation that is open, or is being opened.
    conversation: Option<ConversationId>,
}

/// `Some` ends the REPL.
type Step = Option<Result>;

impl Repl<'_> {
    fn run(&mut self, start: Start, events: &Receiver<Event>) -> Result {
        self.screen.hold_keys(true);
        match start {
            Start::Pick => self.list(Waiting::FirstChoice),
            Start::With(conversation) => self.open(conversation),
        }
        self.attached.iter().for_each(|attached| self.confirm(attached));
        loop {
            let step = match self.waiting {
                Waiting::Nothing => self.edit(events),
                _ => self.handle(events.recv().expect("the REPL holds a sender")),
            };
            if let Some(outcome) = step {
                return outcome;
            }
        }
    }

    fn edit(&mut self, events: &Receiver<Event>) -> Step {
        let lease = match self.screen.lease() {
            Ok(lease) => lease,
            Err(failure) => return Some(Err(failure)),
        };
        // An event that came before the lease has not recalled it.
        if let Ok(event) = events.try_recv() {
            drop(lease);
            return self.handle(event);
        }
        let none = Catalog::default();
        let catalog = self.catalog.as_ref().unwrap_or(&none);
        let edited = self.editor.read(self.context.terminal, &lease.recalled, &|line| catalog.complete(line));
        if let Ok(Edited::Suspend) = edited {
            self.screen.hold_keys(false);
            _ = keyboard::suspend();
            self.screen.hold_keys(true);
        }
        drop(lease);
        match edited {
            Ok(Edited::Line(line)) => self.enter(&line),
            Ok(Edited::Closed) => Some(Ok(())),
            Ok(Edited::Interrupted | Edited::Suspend) => None,
            Err(error) => Some(Err(trying("read the terminal")(error))),
        }
    }

    fn enter(&mut self, typed: &str) -> Step {
        let line = Some(typed.trim()).filter(|line| !line.is_empty())?;
        self.editor.remember(line.into());
        if !typed.starts_with(' ')
            && let Err(error) = self.context.app.store().add_to_chat_history(line)
        {
            self.screen.err(self.context.terminal.warning(&error.to_string()));
        }
        let attached = match slash::read(line) {
            Typed::Local(Local::Quit, _) => return Some(Ok(())),
            Typed::Local(Local::Paste, _) => attach::clipboard(),
            Typed::Local(Local::Screenshot, display) => attach::screenshot(display),
            Typed::Local(Local::Image | Local::File, "") => {
                Err(Failure::usage(format!("{line} takes a path")))
            }
            Typed::Local(Local::Image, path) => attach::file(&attach::typed_path(path), Wanted::Image),
            Typed::Local(Local::File, path) => attach::file(&attach::typed_path(path), Wanted::Any),
            other => {
                self.act(other, line, typed);
                return None;
            }
        };
        match attached {
            Ok(attached) => {
                self.confirm(&attached);
                self.attached.push(attached);
            }
            Err(failure) => self.complain(failure),
        }
        None
    }

    fn act(&mut self, command: Typed<'_>, line: &str, typed: &str) {
        match command {
            Typed::Prompt => self.submit(typed.trim_end().into()),
            Typed::Server => {
                self.wait_for(Waiting::Command, "Running");
                self.talk.order(ChatOrder::Command(line.into()));
            }
            Typed::Local(Local::New, _) => self.open(None),
            Typed::Local(Local::Resume, "") => self.list(Waiting::Choice),
            Typed::Local(Local::Resume, id) => self.open(Some(ConversationId(id.into()))),
            Typed::Local(Local::Detach, _) => {
                self.attached.clear();
                self.remark("Nothing is attached now.");
            }
            Typed::Local(..) => self.screen.err(self.catalog.as_ref().unwrap_or(&Catalog::default()).help()),
        }
    }

    fn handle(&mut self, event: Event) -> Step {
        let is_choosing = matches!(self.waiting, Waiting::FirstChoice | Waiting::Choice);
        match event {
            Event::Over => return Some(Ok(())),
            Event::Signal(Signal::Interrupt) => return self.interrupt(),
            Event::Dismissed if self.waiting == Waiting::Turn => return self.interrupt(),
            Event::Signal(signal) => return Some(Err(Failure::status(signal.exit_code()))),
            Event::Catalog(catalog) => self.catalog = Some(catalog),
            Event::Listed(result) if is_choosing => self.offer(result),
            Event::Picked(Picked::Quit) if self.waiting == Waiting::FirstChoice => return Some(Ok(())),
            Event::Picked(Picked::Quit) => self.stop_waiting(),
            Event::Picked(Picked::New) => self.open(None),
            Event::Picked(Picked::Resume(id)) => self.open(Some(id)),
            Event::Progress(Progress::Stored(id)) => self.conversation = Some(id),
            Event::Progress(Progress::Refused(error)) => {
                self.complain(Error::from(error).into());
                self.end_turn(false);
            }
            Event::Progress(Progress::Chat(event)) => self.handle_chat(event),
            Event::Dismissed | Event::Listed(_) | Event::Progress(_) => {}
        }
        None
    }

    fn handle_chat(&mut self, event: ChatEvent) {
        match event {
            ChatEvent::Opened { .. } if self.catalog.is_none() => {
                self.catalog = Some(Catalog::default());
                let bell = self.bell.clone();
                let answered = move |result: std::result::Result<Value, _>| {
                    result.into_iter().for_each(|result| bell.ring(Event::Catalog(Catalog::read(&result))));
                };
                self.talk.order(ChatOrder::Request(Catalog::METHOD, json!({}), Box::new(answered)));
            }
            ChatEvent::NotOpened(error) => {
                let is_lost = matches!(error, TurnError::TooLong(_) | TurnError::Failed(_));
                self.complain(Error::from(error).into());
                if self.conversation.take_if(|_| is_lost).is_some() {
                    self.remark("Starting a new conversation.");
                    self.talk.order(ChatOrder::Open(None));
                }
            }
            ChatEvent::Unprompted => self.wait_for(Waiting::Turn, "Thinking"),
            ChatEvent::Ended(outcome) => {
                let was_sent = !matches!(
                    outcome,
                    Err(TurnError::NotSent | TurnError::TooLong(_) | TurnError::NotAttached(..))
                );
                if let (Err(TurnError::NotAttached(..)), Some((_, attached))) = (&outcome, &mut self.sent) {
                    attached.clear();
                }
                match outcome {
                    Ok(()) | Err(TurnError::TooLong(_)) => {}
                    Err(TurnError::Interrupted) => self.remark("[interrupted]"),
                    Err(error) => self.complain(Error::from(error).into()),
                }
                self.screen.err("\n".into());
                self.end_turn(was_sent);
            }
            ChatEvent::Commanded(result) => self.handle_commanded(result),
            _ => {}
        }
    }

    fn handle_commanded(&mut self, result: std::result::Result<Commanded, RequestError>) {
        let is_awaited = self.waiting == Waiting::Command;
        if is_awaited {
            self.stop_waiting();
        }
        match result {
            Ok(Commanded::Output(output)) if self.context.options.json => {
                self.screen.err(text::uncoloured(&output) + "\n")
            }
            Ok(Commanded::Output(output)) => {
                self.screen.out(&format!("{}\n", text::uncoloured(&output).trim_end()))
            }
            Ok(Commanded::Submit(prompt)) if is_awaited => self.submit(prompt),
            Ok(Commanded::Prefill(text)) if is_awaited => _ = self.editor.replace(&text),
            Ok(Commanded::Submit(_) | Commanded::Prefill(_)) => {}
            Err(error) => self.complain(Failure::new(error)),
        }
    }

    fn interrupt(&mut self) -> Step {
        match self.waiting {
            Waiting::Nothing if self.editor.replace("").is_empty() => return Some(Ok(())),
            Waiting::Nothing => {}
            Waiting::FirstChoice | Waiting::Stop => {
                return Some(Err(Failure::status(Signal::Interrupt.exit_code())));
            }
            Waiting::Choice | Waiting::Command => self.stop_waiting(),
            Waiting::Turn => {
                self.wait_for(Waiting::Stop, "Stopping");
                self.talk.order(ChatOrder::Interrupt);
            }
        }
        None
    }

    fn submit(&mut self, text: String) {
        let attached = std::mem::take(&mut self.attached);
        let attachments = attached.iter().map(|attached| attached.attachment.clone()).collect();
        self.wait_for(Waiting::Turn, "Thinking");
        self.talk.order(ChatOrder::Submit(Prompt { text: text.clone(), attachments }));
        self.sent = Some((text, attached));
    }

    fn end_turn(&mut self, was_sent: bool) {
        self.stop_waiting();
        if let Some((text, attached)) = self.sent.take().filter(|_| !was_sent) {
            self.editor.replace(&text);
            self.attached = attached;
        }
    }

    fn list(&mut self, waiting: Waiting) {
        self.wait_for(waiting, "Starting the agent");
        let bell = self.bell.clone();
        let answered = Box::new(move |result| bell.ring(Event::Listed(result)));
        self.talk.order(ChatOrder::Request(Listed::METHOD, json!({ "limit": picker::LISTED }), answered));
    }

    fn offer(&mut self, result: std::result::Result<Value, RequestError>) {
        self.screen.spin(None);
        let listed = match result {
            Ok(result) => Listed::read(&result),
            Err(_) if self.waiting == Waiting::FirstChoice => Vec::new(),
            Err(error) => {
                self.complain(Failure::new(error));
                return self.stop_waiting();
            }
        };
        let bell = self.bell.clone();
        self.screen.run(Ask::Own, move |terminal, dismissed| {
            bell.ring(Event::Picked(picker::pick(terminal, &listed, dismissed).unwrap_or(Picked::Quit)));
        });
    }

    fn open(&mut self, conversation: Option<ConversationId>) {
        self.stop_waiting();
        self.conversation.clone_from(&conversation);
        self.talk.order(ChatOrder::Open(conversation));
    }

    fn wait_for(&mut self, waiting: Waiting, label: &str) {
        self.waiting = waiting;
        self.screen.spin(Some(label));
    }

    fn stop_waiting(&mut self) {
        self.waiting = Waiting::Nothing;
        self.screen.spin(None);
    }

    fn confirm(&self, attached: &Attached) {
        self.remark(&format!("[📎 {} — attached to next message]", attached.label));
    }

    fn remark(&self, line: &str) {
        self.screen.err(self.context.terminal.remark(Style::Faint, line));
    }

    fn complain(&self, failure: Failure) {
        self.screen.err(failure.describe(self.context.terminal));
    }
}
