//! A conversation, of one turn or of many, with this machine's tools behind it.

use std::future::poll_fn;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use hermes_relay_core::autopilot::{Narrator, Orb, Order};
use hermes_relay_core::channel::Channel;
use hermes_relay_core::chat::{
    AskId, Chat, ChatEvent, Conversation, ConversationId, Prompt, PromptError, RequestError, RequestId,
    Response, TurnError, TypedChat, Warm,
};
use hermes_relay_core::connection::{Failure, Retry};
use hermes_relay_core::service::control::{Link, Loan};
use hermes_relay_smol::now;
use serde_json::Value;
use smol::Timer;
use smol::channel::{self, Receiver, Sender};
use smol::future::FutureExt;
use smol::stream::Stream;

use crate::dialogue::{Dialogue, Machine, Step, either};
use crate::presence::{Part, Shared};
use crate::service::Running;
use crate::{App, Connected, Error, News, Pairing, Result, Sharing};

/// How long a chat that has reconnected waits for the tool service to do the same.
const TOOLS_RETURN: Duration = Duration::from_secs(5);

/// What a conversation does about this machine's tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tools {
    /// Joins the running tool service, or runs one.
    Serve,
    /// Joins the running service, but runs none: the user has not consented.
    JoinOnly,
    /// Pauses the running service.
    Pause,
}

/// How to hold a conversation.
pub struct ChatOptions {
    /// The conversation to resume.
    pub conversation: Option<ConversationId>,
    /// The terminal's width.
    pub columns: u16,
    /// Whether to report the gateway's events as JSON.
    pub json: bool,
    /// Whether to use the relay's typed stream in place of a gateway.
    pub typed: bool,
    /// The server's profile to use.
    pub profile: Option<String>,
    /// What to do about tools.
    pub tools: Tools,
    /// Where the agent's relative paths start during a turn.
    pub directory: PathBuf,
    /// Whether approvals will be shown to someone who can answer.
    pub reviewer: bool,
    /// Whether to tell the relay which editor is in use.
    pub watch_editor: bool,
}

/// What happens in a conversation.
pub enum Progress {
    /// The link is up, or up again.
    Connected(Box<Connected>),
    /// It is down for this reason, and another attempt follows.
    Retrying(Failure),
    /// The conversation moved on. Each [`ChatEvent::Asked`] needs a [`ChatOrder::Respond`].
    Chat(ChatEvent),
    /// The server has the conversation under this id.
    Stored(ConversationId),
    /// A [`ChatOrder::Submit`] started no turn.
    Refused(PromptError),
    /// The tool service has news.
    Tools(News),
}

/// What the user wants of a conversation. Each is a method of [`Chat`].
pub enum ChatOrder {
    /// Start a turn.
    Submit(Prompt),
    /// Stop the agent, and the tool calls that can only be this turn's.
    Interrupt,
    /// Respond to the agent's question.
    Respond(AskId, Response),
    /// Change to this conversation, or to a new one.
    Open(Option<ConversationId>),
    /// Run one of the server's slash commands.
    Command(String),
    /// Call this method of the gateway with these parameters.
    Request(&'static str, Value, Answered),
    /// End [`Talk::run`].
    Leave,
}

type Answered = Box<dyn FnOnce(Result<Value, RequestError>) + Send>;

/// A conversation that has not yet run.
pub struct Talk {
    inputs: Receiver<Input>,
    handle: TalkHandle,
}

/// Reaches a conversation from other threads.
#[derive(Clone)]
pub struct TalkHandle {
    inputs: Sender<Input>,
    presence: Arc<Shared>,
}

enum Input {
    News(News),
    Order(ChatOrder),
}

impl TalkHandle {
    /// Passes on an order. One for a conversation that has ended is ignored.
    pub fn order(&self, order: ChatOrder) {
        _ = self.inputs.try_send(Input::Order(order));
    }

    /// Stops the agent and the calls that this process is running, and leaves.
    pub fn abort(&self) {
        self.order(ChatOrder::Leave);
        self.presence.abandon_turn();
        self.presence.leave(Running::stop);
    }
}

impl Default for Talk {
    fn default() -> Self {
        let (sender, inputs) = channel::unbounded();
        Self { inputs, handle: TalkHandle { inputs: sender, presence: Arc::default() } }
    }
}

impl Talk {
    /// The way to give it orders.
    pub fn handle(&self) -> TalkHandle {
        self.handle.clone()
    }

    /// With a prompt, takes that one turn and returns how it ended. With none, follows orders until it is told
    /// to leave, and reconnects when it must. `show` must not block, or the relay's pings go unanswered.
    pub fn run(
        self,
        app: &App,
        pairing: &Pairing,
        only: Option<Prompt>,
        options: ChatOptions,
        mut show: impl FnMut(Progress),
    ) -> Result<()> {
        let ChatOptions {
            conversation: resume,
            columns,
            json,
            typed,
            profile,
            tools,
            directory,
            reviewer,
            watch_editor,
        } = options;
        let rpc_timeout = app.settings.rpc_timeout;
        let settings = Conversation { resume, columns, json, questions: true, profile, rpc_timeout };
        let (mut machine, channel) = match typed {
            true => (Machine::Typed(TypedChat::new(settings).into()), Channel::Chat),
            false => (Machine::Gateway(Chat::new(settings).into()), Channel::Tui),
        };
        let is_single = only.is_some();
        only.map(|prompt| either!(&mut machine, chat => chat.submit(now(), prompt))).transpose()?;

        let loan = if tools == Tools::Pause { Loan::Pause } else { Loan::Directory(directory.clone()) };
        let serves = (tools == Tools::Serve).then_some(directory);
        let part = Part { serves, reviewer, loan: Some(loan), watch_editor };
        let TalkHandle { inputs, presence } = self.handle();
        presence.lend(is_single);
        let _presence =
            app.take_part(pairing, part, presence, move |news| _ = inputs.try_send(Input::News(news)))?;
        let (link, early) = self.await_tools(&mut show)?;

        // A warm gateway offers the tools whether or not they are paused.
        let sharing = if typed || tools == Tools::Pause { Sharing::IfNeeded } else { Sharing::IfWarm };
        let retry = if is_single { Retry::Never } else { Retry::OnceConnected };
        let dialogue = Dialogue::new(machine, app.conduit(pairing, channel, sharing, retry)?);
        let mut talking = Talking {
            app,
            pairing,
            presence: &self.handle.presence,
            dialogue,
            show,
            is_single,
            may_narrate: tools != Tools::Pause,
            narrator: None,
            tools: link,
            held: None,
            requests: Vec::new(),
            is_open: false,
            stored: None,
            outcome: None,
        };
        if is_single {
            talking.begin_narrating();
        }
        early.into_iter().for_each(|order| talking.obey(order));
        smol::block_on(talking.run(&self.inputs))
    }

    /// A gateway offers only the tools that were advertised when it started, so those go first.
    /// Gives the service's link, if there is a service, and the orders that came meanwhile.
    fn await_tools(&self, show: &mut impl FnMut(Progress)) -> Result<(Option<Link>, Vec<ChatOrder>)> {
        let mut early = Vec::new();
        loop {
            let news = match self.inputs.recv_blocking().expect("the talk holds a sender") {
                Input::Order(ChatOrder::Leave) => return Err(TurnError::Interrupted.into()),
                Input::Order(order) => {
                    early.push(order);
                    continue;
                }
                Input::News(news) => news,
            };
            let settles = news.settles();
            let link = if let News::Status(status) = &news { Some(status.link.clone()) } else { None };
            match news {
                News::Ended(error) => return Err(error),
                news => show(Progress::Tools(news)),
            }
            if settles {
                return Ok((link, early));
            }
        }
    }
}

struct Talking<'a, Show> {
    app: &'a App,
    pairing: &'a Pairing,
    presence: &'a Shared,
    dialogue: Dialogue,
    show: Show,
    is_single: bool,
    may_narrate: bool,
    /// Follows the turn that is under way, if Autopilot is enabled.
    narrator: Option<Narrator>,
    tools: Option<Link>,
    /// A link that is up, and is kept from the machine until the tools are back or the timer fires.
    held: Option<(Option<Warm>, Timer)>,
    requests: Vec<(RequestId, Answered)>,
    /// Whether the server has opened the conversation. One that it refused is not the one to continue.
    is_open: bool,
    stored: Option<ConversationId>,
    /// What to return, once that is settled and only the closing is left.
    outcome: Option<Result<()>>,
}

impl<Show: FnMut(Progress)> Talking<'_, Show> {
    async fn run(&mut self, inputs: &Receiver<Input>) -> Result<()> {
        let mut inputs = pin!(inputs.clone());
        loop {
            let wake = poll_fn(|context| {
                if self.held.as_mut().is_some_and(|(_, timer)| timer.poll(context).is_ready()) {
                    self.release();
                }
                match inputs.as_mut().poll_next(context) {
                    Poll::Ready(Some(input)) => Poll::Ready(Err(input)),
                    _ => self.dialogue.poll_next(context).map(Ok),
                }
            });
            match wake.await {
                Ok(Step::Ended(error)) => {
                    return match (self.outcome.take(), error) {
                        (None | Some(Err(Error::Turn(TurnError::NotSent))), Some(error)) => Err(error),
                        (outcome, _) => outcome.unwrap_or(Ok(())),
                    };
                }
                _ if self.outcome.is_some() => {}
                Ok(Step::Chat(event)) => self.handle_event(event),
                Ok(Step::Up(connected)) => self.handle_up(connected),
                Ok(Step::Down(cause)) => {
                    self.held = None;
                    (self.show)(Progress::Retrying(cause));
                }
                Err(Input::Order(order)) => self.obey(order),
                Err(Input::News(news)) => self.handle_news(news),
            }
        }
    }

    fn obey(&mut self, order: ChatOrder) {
        match (order, &mut self.dialogue.machine) {
            (ChatOrder::Submit(prompt), machine) => {
                match either!(machine, chat => chat.submit(now(), prompt)) {
                    Ok(()) => {
                        self.presence.lend(true);
                        self.begin_narrating();
                        self.dialogue.conduit.retry_now();
                    }
                    Err(error) => (self.show)(Progress::Refused(error)),
                }
            }
            (ChatOrder::Interrupt, _) => {
                self.presence.abandon_turn();
                self.dialogue.interrupt();
            }
            (ChatOrder::Leave, _) => {
                self.dialogue.interrupt();
                self.finish(if self.is_single { Err(TurnError::Interrupted.into()) } else { Ok(()) });
            }
            (ChatOrder::Open(conversation), Machine::Gateway(chat)) => chat.open(now(), conversation),
            (ChatOrder::Open(conversation), Machine::Typed(chat)) => chat.open(conversation),
            (ChatOrder::Respond(id, response), Machine::Gateway(chat)) => chat.respond(id, response),
            (ChatOrder::Command(line), Machine::Gateway(chat)) => chat.command(now(), &line),
            (ChatOrder::Request(method, params, answered), Machine::Gateway(chat)) => {
                self.requests.push((chat.request(now(), method, params), answered));
            }
            (ChatOrder::Respond(..), Machine::Typed(_)) => {}
            (ChatOrder::Command(_), Machine::Typed(_)) => {
                (self.show)(Progress::Chat(ChatEvent::Commanded(Err(no_gateway()))));
            }
            (ChatOrder::Request(.., answered), Machine::Typed(_)) => answered(Err(no_gateway())),
        }
    }

    fn begin_narrating(&mut self) {
        // A file that cannot be read is the tool service's to report.
        let is_enabled = || self.app.store.autopilot_choices().is_ok_and(|chosen| chosen.enabled);
        self.narrator = (self.may_narrate && is_enabled()).then(Narrator::default);
        if self.narrator.is_some() {
            self.presence.show_orb(Orb::Thinking);
        }
    }

    fn narrate(&mut self, event: &ChatEvent) {
        for order in self.narrator.as_mut().map(|narrator| narrator.hear(event)).unwrap_or_default() {
            match order {
                Order::Orb(orb) => self.presence.show_orb(orb),
                // This one is waited for, since a one-shot takes its service with it next.
                order => {
                    if let Err(error) = self.app.order_autopilot(&self.pairing.host, &order) {
                        (self.show)(Progress::Tools(News::Trouble(error)));
                    }
                }
            }
        }
    }

    fn handle_event(&mut self, event: ChatEvent) {
        self.narrate(&event);
        match &event {
            ChatEvent::Opened { .. } => self.is_open = true,
            ChatEvent::NotOpened(_) => self.is_open = false,
            ChatEvent::Ended(outcome) => {
                // The typed stream says nothing of a conversation that it resumes.
                self.is_open |= outcome.is_ok();
                self.presence.lend(false);
                self.note_conversation();
            }
            ChatEvent::Unprompted => {
                self.presence.lend(true);
                self.begin_narrating();
            }
            _ => {}
        }
        match event {
            ChatEvent::Ended(outcome) if self.is_single => self.finish(outcome.map_err(Error::from)),
            ChatEvent::Answered(id, result) => {
                if let Some((_, answered)) = self.requests.extract_if(.., |(asked, _)| *asked == id).next() {
                    answered(result);
                }
            }
            event => (self.show)(Progress::Chat(event)),
        }
    }

    fn handle_up(&mut self, mut connected: Box<Connected>) {
        self.held = Some((connected.warm.take(), Timer::after(TOOLS_RETURN)));
        if self.is_single || connected.borrowed || matches!(self.tools, None | Some(Link::Connected)) {
            self.release();
        } else {
            self.presence.repeat_loan();
        }
        (self.show)(Progress::Connected(connected));
    }

    fn handle_news(&mut self, news: News) {
        match news {
            News::Ended(error) => {
                self.dialogue.interrupt();
                return self.finish(Err(error));
            }
            News::Status(ref status) => self.tools = Some(status.link.clone()),
            News::Absent => self.tools = None,
            _ => {}
        }
        if matches!(self.tools, None | Some(Link::Connected)) {
            self.release();
        }
        (self.show)(Progress::Tools(news));
    }

    fn release(&mut self) {
        if let Some((warm, _)) = self.held.take() {
            self.dialogue.begin(warm);
        }
    }

    fn note_conversation(&mut self) {
        let current = either!(&self.dialogue.machine, chat => chat.conversation());
        let Some(id) = current.filter(|id| self.is_open && self.stored.as_ref() != Some(id)).cloned() else {
            return;
        };
        if let Err(error) = self.app.store.save_last_conversation(&self.pairing.host, &id) {
            (self.show)(Progress::Tools(News::Trouble(error.into())));
        }
        self.stored = Some(id.clone());
        (self.show)(Progress::Stored(id));
    }

    fn finish(&mut self, outcome: Result<()>) {
        if outcome.is_err() {
            self.note_conversation();
        }
        self.outcome = Some(outcome);
        self.dialogue.close();
    }
}

fn no_gateway() -> RequestError {
    RequestError::Refused("that needs the agent's gateway, which --relay-chat does without".into())
}
