//! The default command: the agent's own terminal interface, in a tmux session on the relay's host.

mod display;
mod keyboard;

use std::io::{self, IsTerminal};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use clap::Args;
use display::Display;
use hermes_relay_app::{Error, News, Order, Pairing, ShellHandle, ShellOptions, ShellProgress};
use hermes_relay_core::terminal::{Chord, Ending, SessionName, TerminalEvent};
use hermes_relay_core::text;
use hermes_relay_os::interrupt::Interrupt;
use hermes_relay_os::raw;
use keyboard::Keyboard;

use super::{chat, paste};
use crate::ages;
use crate::context::{Context, on_signal, working_directory};
use crate::failure::{Failure, Result, trying};
use crate::picker::{self, Picked};
use crate::terminal::Style;

const CHORDS: &str = "Ctrl+A then: . detach, k kill, v paste image, ? help, Ctrl+A itself";

#[derive(Args, Default)]
pub(crate) struct Shell {
    /// The tmux session to attach to, or to make [default: the last one used]
    #[arg(long, value_name = "NAME")]
    pub(super) session: Option<String>,
    /// Start a new session with a new conversation
    #[arg(long)]
    pub(super) new: bool,
    #[command(flatten)]
    pub(super) start: Start,
}

#[derive(Args, Default)]
pub(crate) struct Start {
    /// Start a new session that resumes this conversation
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// Run this in a new session, in place of `hermes`
    #[arg(long, value_name = "COMMAND", conflicts_with = "conversation")]
    exec: Option<String>,
    /// Run nothing in a new session: leave its login shell
    #[arg(long, conflicts_with_all = ["conversation", "exec"])]
    raw: bool,
    /// Tell the relay which editor is in use, looking every 5 s
    #[arg(long)]
    watch_editor: bool,
    /// Pair with this code first [env: HERMES_RELAY_CODE]
    #[arg(long)]
    code: Option<String>,
}

pub(super) fn run(context: &Context, arguments: Shell) -> Result {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Failure::new(
            "the shell needs a terminal\nTo send a prompt or piped text instead: hermes-relay chat \"PROMPT\"",
        ));
    }
    let Shell { session, new, start: Start { mut conversation, exec, raw, watch_editor, code } } = arguments;
    let pairing = chat::sign_in(context, code)?;
    let tools = chat::tools(context, &pairing.host)?;
    let active = context.app.store().active_shell(&pairing.host)?;
    if active.is_none() && session.is_none() && conversation.is_none() && exec.is_none() && !new && !raw {
        match pick(context, &pairing)? {
            Picked::Resume(id) => conversation = Some(id.0),
            Picked::New => {}
            Picked::Quit => return Ok(()),
        }
    }
    let name = match session {
        Some(name) => SessionName::new(&name),
        None if new || conversation.is_some() => SessionName::fresh((ages::now() * 1000.0) as u64),
        None => active.map(|active| active.name).unwrap_or_default(),
    };
    let options = ShellOptions {
        start: (!raw).then(|| exec.unwrap_or_else(|| hermes(conversation.as_deref()))),
        name,
        size: raw::size(),
        conversation,
        tools,
        directory: working_directory()?,
        reviewer: context.terminal.is_interactive(),
        watch_editor,
    };
    attach(context, &pairing, options)
}

fn pick(context: &Context, pairing: &Pairing) -> Result<Picked> {
    let terminal = context.terminal;
    if !terminal.is_interactive() {
        return Ok(Picked::New);
    }
    terminal.tell(&terminal.remark(Style::Faint, "Looking for recent conversations. --new skips this."));
    let listed = match context.app.conversations(pairing, picker::LISTED) {
        Err(error @ Error::Connect(..)) => return Err(error.into()),
        // The shell needs no gateway, so one that cannot list is no reason to stop.
        listed => listed.unwrap_or_default(),
    };
    picker::pick(terminal, &listed, &Interrupt::new().map_err(trying("read the terminal"))?)
}

/// The command for the remote shell. An id is typed there, so it is quoted and holds no control keys.
fn hermes(conversation: Option<&str>) -> String {
    conversation
        .map_or("hermes".into(), |id| format!("hermes --resume '{}'", text::line(id).replace('\'', r"'\''")))
}

fn attach(context: &Context, pairing: &Pairing, options: ShellOptions) -> Result {
    let (shell, signal) = (hermes_relay_app::Shell::default(), Arc::new(OnceLock::new()));
    let display = Display::new(context.terminal, shell.handle())?;
    let (handle, seen, restored) = (shell.handle(), Arc::clone(&signal), Arc::clone(&display));
    on_signal(move |signal| {
        seen.get_or_init(|| signal);
        handle.order(Order::Detach);
        restored.end_soon();
    })?;
    let handle = shell.handle();
    raw::on_resize(move |size| handle.order(Order::Resize(size)))
        .map_err(trying("follow the terminal's size"))?;

    let name = options.name.clone();
    let mut view = View {
        context,
        pairing,
        name: &name,
        shell: shell.handle(),
        keyboard: Keyboard::new()?,
        display,
        reviews: options.reviewer,
        persistence: None,
        tools_line: None,
        upload: None,
        failure: None,
    };
    let outcome = shell.run(&context.app, pairing, options, |progress| {
        if let Err(failure) = view.show(progress) {
            view.failure.get_or_insert(failure);
            view.shell.order(Order::Detach);
        }
    });
    let (failure, persistence) = (view.failure.take(), view.persistence);
    drop(view);
    if let Some(failure) = signal.get().map(|signal| Failure::status(signal.exit_code())).or(failure) {
        return Err(failure);
    }
    let farewell = match (outcome?, persistence) {
        (Ending::Detached, Some(true)) => format!("Detached from {name}. To go back: hermes-relay"),
        (Ending::Killed, _) => format!("Killed {name}."),
        _ => format!("{name} has ended."),
    };
    context.terminal.tell(&context.terminal.remark(Style::Faint, &farewell));
    Ok(())
}

struct View<'a> {
    context: &'a Context,
    pairing: &'a Pairing,
    name: &'a SessionName,
    shell: ShellHandle,
    keyboard: Keyboard,
    display: Arc<Display>,
    reviews: bool,
    /// Whether the session outlives its attachment. `None` until the first one.
    persistence: Option<bool>,
    tools_line: Option<String>,
    upload: Option<JoinHandle<()>>,
    failure: Option<Failure>,
}

impl View<'_> {
    fn show(&mut self, progress: ShellProgress) -> Result {
        match progress {
            ShellProgress::Terminal(event) => return self.show_session(event),
            ShellProgress::Tools(news) => return self.show_news(news),
            ShellProgress::Connected(connected) => {
                self.greet(&chat::banner(&connected.route, connected.server_version.as_deref()))
            }
            ShellProgress::Retrying(cause) => {
                self.display.outage(format!("Reconnecting; keys are dropped; Ctrl+A . leaves. ({cause})"));
            }
        }
        Ok(())
    }

    fn show_session(&mut self, event: TerminalEvent) -> Result {
        let (terminal, display) = (self.context.terminal, &self.display);
        match event {
            TerminalEvent::Output(output) => display.output(&output),
            TerminalEvent::Attached { existed, tmux, scrollback } => {
                self.greet(&match (tmux, existed) {
                    (true, true) => format!("Reattached to {}", self.name),
                    (true, false) => format!("New session {}", self.name),
                    (false, _) => "The host has no tmux, so this shell ends with the connection".into(),
                });
                self.greet(CHORDS);
                if !scrollback.is_empty() {
                    terminal.print(&format!("{}\n", text::prose(&scrollback)))?;
                }
                self.persistence = Some(tmux);
                display.begin()?;
                self.keyboard.listen(terminal, Arc::clone(display), self.shell.clone())?;
            }
            TerminalEvent::Lost => display.outage("Reconnecting; keys are dropped; Ctrl+A . leaves.".into()),
            TerminalEvent::Restored { survived } => {
                display.restored();
                if !survived {
                    display.announce("The old session is gone. This is a new login shell.".into());
                }
            }
            TerminalEvent::KeysDropped => display.keys_dropped(),
            TerminalEvent::Chord(Chord::Help) => display.notice(CHORDS),
            TerminalEvent::Chord(Chord::Unknown) => display.notice(&format!("No such chord. {CHORDS}")),
            TerminalEvent::Chord(Chord::PasteImage) => self.paste_image()?,
            TerminalEvent::Ended(_) => {}
        }
        Ok(())
    }

    fn show_news(&mut self, news: News) -> Result {
        match news {
            News::Ask(question, answers) if self.reviews => self.keyboard.ask(question, answers)?,
            News::Ask(question, _) => {
                self.display
                    .notice(&format!("{} is waiting. Review it with: hermes-relay grants", question.action));
            }
            News::Closed(id) => self.keyboard.withdraw(&id),
            News::Trouble(error) => self.display.notice(&error.to_string()),
            News::Ended(error) => self.display.notice(&format!("Desktop tools: off ({error})")),
            news => {
                if let Some(line) =
                    chat::tools_line(&news).filter(|line| self.tools_line.as_ref() != Some(line))
                {
                    self.greet(&line);
                    self.tools_line = Some(line);
                }
            }
        }
        Ok(())
    }

    /// On a thread, since the clipboard and the upload can each take seconds.
    fn paste_image(&mut self) -> Result {
        if self.upload.as_ref().is_some_and(|upload| !upload.is_finished()) {
            return Ok(());
        }
        let (app, pairing) = (self.context.app.clone(), self.pairing.clone());
        let (display, shell) = (Arc::clone(&self.display), self.shell.clone());
        let upload = move || match paste::upload(&app, &pairing) {
            Ok((picture, _)) => {
                display.announce(format!("pasted {} → /paste", paste::describe(&picture)));
                shell.order(Order::Type("/paste\r".into()));
            }
            Err(error) => display.notice(&format!("Nothing was pasted: {error}")),
        };
        self.upload = Some(thread::Builder::new().spawn(upload).map_err(trying("start a thread"))?);
        Ok(())
    }

    /// A line for before the session has the screen.
    fn greet(&self, line: &str) {
        if self.persistence.is_none() {
            self.context.terminal.tell(&self.context.terminal.remark(Style::Faint, line));
        }
    }
}

impl Drop for View<'_> {
    fn drop(&mut self) {
        self.display.end();
    }
}
