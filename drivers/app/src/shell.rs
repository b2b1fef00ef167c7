//! A tmux session on the relay's host, with this machine's tools behind it.

use std::future::poll_fn;
use std::path::PathBuf;
use std::pin::pin;
use std::task::{Context, Poll};

use hermes_relay_core::channel::{Channel, Envelopes};
use hermes_relay_core::connection::{Failure, Retry};
use hermes_relay_core::routes::Via;
use hermes_relay_core::service::control::Loan;
use hermes_relay_core::terminal::{Ending, ListedSession, SessionName, Size, Task, Terminal, TerminalEvent};
use hermes_relay_smol::now;
use hermes_relay_store::ActiveShell;
use smol::channel::{self, Receiver, Sender};
use smol::stream::Stream;

use crate::alarm::Alarm;
use crate::presence::Part;
use crate::{App, Conduit, Connected, Error, News, Pairing, Result, Sharing, Tools, Traffic};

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
    /// A link is up.
    Connected(Box<Connected>),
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

        let may_share = pairing.routes.iter().any(|route| matches!(route.via, Via::Reach(_)));
        let early = if may_share { self.await_service(&mut show) } else { Vec::new() };

        let task = Task::Shell { name: name.clone(), size, start };
        let ending = smol::block_on(self.carry_out(app, pairing, task, early, &mut |progress| {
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
        early: Vec<Order>,
        show: &mut impl FnMut(ShellProgress),
    ) -> Result<Ending> {
        let retry = if matches!(task, Task::Shell { .. }) { Retry::OnceConnected } else { Retry::Never };
        let mut link = ShellLink {
            terminal: Terminal::new(task),
            conduit: app.conduit(pairing, Channel::Terminal, Sharing::IfNeeded, retry)?,
            alarm: Alarm::new(),
        };
        early.into_iter().for_each(|order| order.give(&mut link.terminal));
        let (mut inputs, mut outcome) = (pin!(self.inputs.clone()), None);
        loop {
            let wake = poll_fn(|context| match inputs.as_mut().poll_next(context) {
                Poll::Ready(Some(input)) => Poll::Ready(Wake::Input(input)),
                _ => link.poll_next(context),
            });
            match wake.await {
                Wake::Terminal(TerminalEvent::Ended(ending)) => {
                    outcome.get_or_insert(ending.map_err(Error::from));
                    link.conduit.close(None);
                }
                Wake::Terminal(event) => {
                    // Someone is there, and wants the link back.
                    if event == TerminalEvent::KeysDropped {
                        link.conduit.retry_now();
                    }
                    show(ShellProgress::Terminal(event));
                }
                Wake::Traffic(Traffic::Envelopes(lines)) => {
                    let now = now();
                    Envelopes::split(&lines).for_each(|text| link.terminal.handle_text(now, text));
                }
                Wake::Traffic(Traffic::Up(mut connected)) => {
                    link.terminal.handle_connected(now());
                    if let Some(error) = connected.trouble.take() {
                        show(ShellProgress::Tools(News::Trouble(error)));
                    }
                    show(ShellProgress::Connected(connected));
                }
                Wake::Traffic(Traffic::Down(cause)) => {
                    link.terminal.handle_disconnected();
                    show(ShellProgress::Retrying(cause));
                }
                Wake::Traffic(Traffic::Ended(error)) => {
                    link.terminal.handle_disconnected();
                    while let Some(event) = link.terminal.poll_event() {
                        match event {
                            TerminalEvent::Ended(ending) => {
                                _ = outcome.get_or_insert(ending.map_err(Error::from))
                            }
                            event => show(ShellProgress::Terminal(event)),
                        }
                    }
                    return outcome
                        .or(error.map(Err))
                        .expect("the channel is closed on purpose only after the task's end");
                }
                Wake::Input(Input::News(news)) => show(ShellProgress::Tools(news)),
                Wake::Input(Input::Order(order)) => order.give(&mut link.terminal),
            }
        }
    }

    /// Reach allows one connection, so the service has to have it before the shell can know whether to borrow.
    /// Gives the orders that came meanwhile.
    fn await_service(&self, show: &mut impl FnMut(ShellProgress)) -> Vec<Order> {
        let mut early = Vec::new();
        loop {
            match self.inputs.recv_blocking().expect("the shell holds a sender") {
                Input::Order(Order::Detach) => return vec![Order::Detach],
                Input::Order(order) => early.push(order),
                Input::News(news) => {
                    let settles = news.settles();
                    show(ShellProgress::Tools(news));
                    if settles {
                        return early;
                    }
                }
            }
        }
    }
}

/// A terminal's state machine, joined to its channel and its timer.
struct ShellLink {
    terminal: Terminal,
    conduit: Conduit,
    alarm: Alarm,
}

enum Wake {
    Input(Input),
    Terminal(TerminalEvent),
    Traffic(Traffic),
}

impl ShellLink {
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Wake> {
        loop {
            while let Some(message) = self.terminal.poll_transmit() {
                self.conduit.send(message);
            }
            if let Some(event) = self.terminal.poll_event() {
                return Poll::Ready(Wake::Terminal(event));
            }
            if !self.alarm.rings(self.terminal.poll_timeout(), context) {
                return self.conduit.poll_next(context).map(Wake::Traffic);
            }
            self.terminal.handle_timeout(now());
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
        smol::block_on(Shell::default().carry_out(self, pairing, task, Vec::new(), &mut drop))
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
