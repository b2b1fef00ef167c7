//! A tmux session on the relay's host, with this machine's tools behind it.

use std::future::poll_fn;
use std::path::PathBuf;
use std::pin::pin;
use std::task::Poll;

use hermes_relay_core::Event;
use hermes_relay_core::connection::{ConnectionEvent, Failure, Retry};
use hermes_relay_core::service::control::Loan;
use hermes_relay_core::terminal::{Ending, ListedSession, SessionName, Size, Task, Terminal, TerminalEvent};
use hermes_relay_smol::now;
use hermes_relay_store::ActiveShell;
use smol::channel::{self, Receiver, Sender};
use smol::stream::Stream;

use crate::presence::Part;
use crate::{App, Error, News, Pairing, Result, Tools};

/// How to open a shell.
pub struct ShellOptions {
    /// The session to attach to, or to make.
    pub name: SessionName,
    /// The size of the local terminal.
    pub size: Size,
    /// The command that a new session runs.
    pub start: Option<String>,
    /// The conversation that this command resumes, for the record.
    pub conversation: Option<String>,
    /// What to do about tools.
    pub tools: Tools,
    /// Where the agent's relative paths start.
    pub directory: PathBuf,
    /// Whether questions will be shown to someone who can answer.
    pub reviewer: bool,
    /// Whether to tell the relay which editor is in use.
    pub watch_editor: bool,
}

/// What happens while a shell is open.
pub enum ShellProgress {
    /// A socket has authenticated, to a relay of this version.
    Connected(Option<String>),
    /// There is no socket for this reason, and another attempt follows.
    Retrying(Failure),
    /// The session has news. Its end is not reported here, but by [`Shell::run`].
    Terminal(TerminalEvent),
    /// The tool service has news.
    Tools(News),
}

/// A shell that has not yet run.
pub struct Shell {
    inputs: Receiver<Input>,
    handle: ShellHandle,
}

/// Reaches a shell from other threads.
#[derive(Clone)]
pub struct ShellHandle(Sender<Input>);

enum Input {
    Order(Order),
    News(News),
}

/// What the user wants of a shell. Each is a method of [`Terminal`].
pub enum Order {
    /// These bytes came from the keyboard.
    Keys(Vec<u8>),
    /// Type this, with no chords.
    Type(String),
    /// The local terminal has this size now.
    Resize(Size),
    /// Draw the whole screen again.
    Repaint,
    /// Leave, and let the session run on.
    Detach,
}

impl ShellHandle {
    /// Passes on an order. One for a shell that has ended is ignored.
    pub fn order(&self, order: Order) {
        _ = self.0.try_send(Input::Order(order));
    }
}

impl Default for Shell {
    fn default() -> Self {
        let (sender, inputs) = channel::unbounded();
        Self { inputs, handle: ShellHandle(sender) }
    }
}

impl Shell {
    /// The way to type into it.
    pub fn handle(&self) -> ShellHandle {
        self.handle.clone()
    }

    /// Attaches, and returns when the user has left or the session has ended.
    ///
    /// `show` may block, which slows the session down as a slow terminal should: tools are served on another
    /// thread, and a socket that the relay gives up on meanwhile is dialled again.
    pub fn run(
        self,
        app: &App,
        pairing: &Pairing,
        options: ShellOptions,
        mut show: impl FnMut(ShellProgress),
    ) -> Result<Ending> {
        let ShellOptions { name, size, start, conversation, tools, directory, reviewer, watch_editor } =
            options;
        let loan = Some(if tools == Tools::Pause { Loan::Pause } else { Loan::Shell(directory.clone()) });
        let part =
            Part { serves: (tools == Tools::Serve).then_some(directory), reviewer, loan, watch_editor };
        let news = self.handle();
        let _presence =
            app.take_part(pairing, part, Default::default(), move |it| _ = news.0.try_send(Input::News(it)))?;

        let task = Task::Shell { name: name.clone(), size, start };
        let ending = smol::block_on(self.carry_out(app, pairing, task, &mut |progress| {
            if let ShellProgress::Terminal(TerminalEvent::Attached { existed, .. }) = progress
                && let Err(error) = app.remember_shell(pairing, &name, conversation.clone(), existed)
            {
                show(ShellProgress::Tools(News::Trouble(error)));
            }
            show(progress);
        }))?;
        if ending != Ending::Detached
            && let Err(error) = app.store.forget_shell(&pairing.host, &name)
        {
            show(ShellProgress::Tools(News::Trouble(error.into())));
        }
        Ok(ending)
    }

    async fn carry_out(
        &self,
        app: &App,
        pairing: &Pairing,
        task: Task,
        show: &mut impl FnMut(ShellProgress),
    ) -> Result<Ending> {
        let retry = if matches!(task, Task::Shell { .. }) { Retry::OnceConnected } else { Retry::Never };
        let mut driver = app.connect(pairing, retry, |config| config)?;
        driver.client().open_terminal(now(), task);
        let (mut inputs, mut outcome) = (pin!(self.inputs.clone()), None);
        loop {
            let wake = poll_fn(|context| match inputs.as_mut().poll_next(context) {
                Poll::Ready(Some(input)) => Poll::Ready(Err(input)),
                _ => driver.poll_next(context).map(Ok),
            });
            match wake.await {
                Ok(Event::Terminal(TerminalEvent::Ended(ending))) => {
                    outcome.get_or_insert(ending.map_err(Error::from));
                    driver.client().close(now());
                }
                Ok(Event::Terminal(event)) => {
                    // Someone is there, and wants the link back.
                    if event == TerminalEvent::KeysDropped {
                        driver.client().retry_now(now());
                    }
                    show(ShellProgress::Terminal(event));
                }
                Ok(Event::Connection(ConnectionEvent::Connected(session))) => {
                    if let Some(error) = driver.take_trouble() {
                        show(ShellProgress::Tools(News::Trouble(error)));
                    }
                    show(ShellProgress::Connected(session.server_version));
                }
                Ok(Event::Connection(ConnectionEvent::Retrying { cause, .. })) => {
                    show(ShellProgress::Retrying(cause))
                }
                Ok(Event::Connection(ConnectionEvent::Stopped(cause))) => {
                    let failure =
                        cause.map(|cause| Err(Error::Connect(pairing.route.url.clone().into(), cause)));
                    return outcome
                        .or(failure)
                        .expect("the socket is closed on purpose only after the task's end");
                }
                Ok(_) => {}
                Err(Input::News(news)) => show(ShellProgress::Tools(news)),
                Err(Input::Order(order)) => {
                    order.give(driver.client().terminal().expect("it was opened above"))
                }
            }
        }
    }
}

impl Order {
    fn give(self, terminal: &mut Terminal) {
        match self {
            Self::Keys(bytes) => terminal.handle_keys(now(), &bytes),
            Self::Type(text) => terminal.type_text(now(), &text),
            Self::Resize(size) => terminal.resize(size),
            Self::Repaint => terminal.repaint(),
            Self::Detach => terminal.detach(now()),
        }
    }
}

impl App {
    /// The tmux sessions on the relay's host.
    pub fn shells(&self, pairing: &Pairing) -> Result<Vec<ListedSession>> {
        match self.errand(pairing, Task::List)? {
            Ending::Listed(sessions) => Ok(sessions),
            other => unreachable!("a listing does not end in {other:?}"),
        }
    }

    /// Destroys the tmux session with exactly this name.
    pub fn kill_shell(&self, pairing: &Pairing, name: &SessionName) -> Result<()> {
        self.errand(pairing, Task::Kill(name.clone()))?;
        Ok(self.store.forget_shell(&pairing.host, name)?)
    }

    fn errand(&self, pairing: &Pairing, task: Task) -> Result<Ending> {
        smol::block_on(Shell::default().carry_out(self, pairing, task, &mut drop))
    }

    fn remember_shell(
        &self,
        pairing: &Pairing,
        name: &SessionName,
        conversation: Option<String>,
        existed: bool,
    ) -> Result<()> {
        let session = self.store.session(&pairing.host)?;
        let (endpoint_role, server_version) =
            session.map(|it| (it.endpoint_role, it.server_version)).unwrap_or_default();
        let before = self.store.active_shell(&pairing.host)?.filter(|before| before.name == *name);
        // The start command is not typed into a session that exists, so that one keeps its conversation.
        let conversation = if existed { before.and_then(|before| before.conversation) } else { conversation };
        let (name, attached_ms) = (name.clone(), now().epoch_ms());
        let shell =
            ActiveShell { name, conversation, endpoint_role, server_version, resumed: existed, attached_ms };
        Ok(self.store.save_active_shell(&pairing.host, &shell)?)
    }
}
