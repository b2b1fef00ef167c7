//! One turn of conversation, with this machine's tools behind it.

use std::future::poll_fn;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use hermes_relay_core::chat::{ChatEvent, Conversation, ConversationId, TurnError};
use hermes_relay_core::connection::{ConnectionEvent, Retry};
use hermes_relay_core::service::control::{Link, Loan};
use hermes_relay_core::{Config, Event};
use hermes_relay_smol::now;
use smol::channel::{self, Receiver, Sender};
use smol::stream::Stream;

use crate::presence::{Part, Shared};
use crate::service::Running;
use crate::socket::Socket;
use crate::{App, Error, News, Pairing, Result};

/// What a turn does about this machine's tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tools {
    /// Joins the running tool service, or runs one.
    Serve,
    /// Joins the running service, but runs none: the user has not consented.
    JoinOnly,
    /// Pauses the running service.
    Pause,
}

/// How to take a turn.
pub struct ChatOptions {
    /// The conversation to resume.
    pub conversation: Option<ConversationId>,
    /// The terminal's width.
    pub columns: u16,
    /// Whether to report the gateway's events as JSON.
    pub json: bool,
    /// What to do about tools.
    pub tools: Tools,
    /// Where the agent's relative paths start.
    pub directory: PathBuf,
    /// Whether questions will be shown to someone who can answer.
    pub reviewer: bool,
}

/// What happens during a turn.
pub enum Progress {
    /// The conversation's socket has authenticated, to a relay of this version.
    Connected(Option<String>),
    /// The conversation moved on. The turn's end is not reported here, but by [`Turn::run`].
    Chat(ChatEvent),
    /// The tool service has news.
    Tools(News),
}

/// A turn that has not yet run.
pub struct Turn {
    inputs: Receiver<Input>,
    handle: TurnHandle,
}

/// Ends a turn from another thread.
#[derive(Clone)]
pub struct TurnHandle {
    inputs: Sender<Input>,
    presence: Arc<Shared>,
}

enum Input {
    News(News),
    Interrupt,
}

impl TurnHandle {
    /// Stops the agent, and the calls that this process is running.
    pub fn interrupt(&self) {
        _ = self.inputs.try_send(Input::Interrupt);
        self.presence.leave(Running::stop);
    }
}

impl Default for Turn {
    fn default() -> Self {
        let (sender, inputs) = channel::unbounded();
        Self { inputs, handle: TurnHandle { inputs: sender, presence: Arc::default() } }
    }
}

impl Turn {
    /// The way to interrupt it.
    pub fn handle(&self) -> TurnHandle {
        self.handle.clone()
    }

    /// Sends `prompt` and returns when the turn has ended. `show` must not block, or the relay's pings
    /// go unanswered.
    pub fn run(
        self,
        app: &App,
        pairing: &Pairing,
        prompt: String,
        options: ChatOptions,
        mut show: impl FnMut(Progress),
    ) -> Result<()> {
        let ChatOptions { conversation: resume, columns, json, tools, directory, reviewer } = options;
        let conversation = Conversation { resume, columns, json, rpc_timeout: app.settings.rpc_timeout };
        let loan = Some(if tools == Tools::Pause { Loan::Pause } else { Loan::Directory(directory.clone()) });
        let part = Part {
            serves: (tools == Tools::Serve).then_some(directory),
            reviewer,
            loan,
            watch_editor: false,
        };
        let TurnHandle { inputs, presence } = self.handle.clone();
        let _presence =
            app.take_part(pairing, part, presence, move |news| _ = inputs.try_send(Input::News(news)))?;
        self.await_tools(&mut show)?;

        let mut driver = app.connect(pairing, Retry::Never, |config| Config { conversation, ..config })?;
        driver.client().submit(now(), prompt)?;
        smol::block_on(self.converse(pairing, driver, &mut show))
    }

    /// A gateway offers only the tools that were advertised when it started, so those go first.
    fn await_tools(&self, show: &mut impl FnMut(Progress)) -> Result<()> {
        loop {
            match self.inputs.recv_blocking().expect("the turn holds a sender") {
                Input::Interrupt => return Err(TurnError::Interrupted.into()),
                Input::News(News::Ended(error)) => return Err(error),
                Input::News(News::Status(status)) if status.link == Link::Connecting => {}
                Input::News(news @ (News::Status(_) | News::Absent)) => {
                    show(Progress::Tools(news));
                    return Ok(());
                }
                Input::News(news) => show(Progress::Tools(news)),
            }
        }
    }

    async fn converse(
        &self,
        pairing: &Pairing,
        mut driver: Socket,
        show: &mut impl FnMut(Progress),
    ) -> Result<()> {
        let mut inputs = pin!(self.inputs.clone());
        let mut outcome = None;
        loop {
            let wake = poll_fn(|context| match inputs.as_mut().poll_next(context) {
                Poll::Ready(Some(input)) => Poll::Ready(Err(input)),
                _ => driver.poll_next(context).map(Ok),
            });
            let ended = match wake.await {
                Ok(Event::Chat(ChatEvent::Ended(result))) => result.map_err(Error::from),
                Ok(Event::Chat(event)) => {
                    show(Progress::Chat(event));
                    continue;
                }
                Ok(Event::Connection(ConnectionEvent::Connected(session))) => {
                    if let Some(error) = driver.take_trouble() {
                        show(Progress::Tools(News::Trouble(error)));
                    }
                    show(Progress::Connected(session.server_version));
                    continue;
                }
                Ok(Event::Connection(ConnectionEvent::Stopped(cause))) => {
                    return match (outcome.expect("a turn ends before its connection does"), cause) {
                        (Err(Error::Turn(TurnError::NotSent)), Some(cause)) => {
                            Err(Error::Connect(pairing.route.url.clone().into(), cause))
                        }
                        (outcome, _) => outcome,
                    };
                }
                Ok(_) => continue,
                Err(Input::Interrupt) => Err(TurnError::Interrupted.into()),
                Err(Input::News(News::Ended(error))) => Err(error),
                Err(Input::News(news)) => {
                    show(Progress::Tools(news));
                    continue;
                }
            };
            outcome.get_or_insert(ended);
            driver.client().interrupt(now());
            driver.client().close(now());
        }
    }
}
