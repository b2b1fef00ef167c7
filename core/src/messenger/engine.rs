//! The client's side of ACP: one agent process at a time, with a session for each conversation.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use crate::acp::{
    Answer, Block, Call, Cancel, ClientCapabilities, Id, Implementation, Incoming, Initialize, Initialized,
    LoadSession, Loaded, NewSession, Opened, Outcome, PROTOCOL_VERSION, Peer, Permitted, Prompt, Prompted,
    RequestPermission, RpcError, StopReason, Update,
};
use crate::{Time, VERSION, text};

/// For the greeting, and for opening a session. Hermes starts its MCP servers before it answers.
const OPENING: Duration = Duration::from_mins(2);
/// Hermes can stay busy for ever after a cancel.
const CANCELLING: Duration = Duration::from_secs(10);
const HERMES: &str = "hermes-agent";
/// How many characters of an agent's error are passed on.
const COMPLAINT: usize = 1000;

/// Drives an ACP agent. Sessions are known by the caller's own names for them, its conversations.
///
/// After each input or command, take everything from [`poll_event`](Self::poll_event), carry out everything from
/// [`poll_order`](Self::poll_order), and wait for the process or until [`poll_timeout`](Self::poll_timeout).
pub struct Engine {
    cwd: String,
    process: Option<Process>,
    orders: VecDeque<Order>,
    events: VecDeque<EngineEvent>,
}

/// Something to do with the agent's process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    /// Start it. Report a failure as its exit.
    Start,
    /// Write this to its input.
    Write(Vec<u8>),
    /// End it and all that it started, and report nothing more of it.
    End,
}

/// What an agent did. A `String` in first place is the conversation.
#[derive(Debug)]
pub enum EngineEvent {
    /// It has answered the greeting.
    Ready(Implementation),
    /// The conversation has the session with this id, which is new if the known one could not be loaded.
    Opened(String, String),
    /// It has no session, for this reason.
    NotOpened(String, String),
    /// Its turn has made progress.
    Update(String, Update),
    /// Its turn waits for [`Engine::answer`].
    Asked(String, Id, RequestPermission),
    /// The agent no longer waits for that.
    Withdrawn(Id),
    /// Its turn is over.
    Ended(String, Result<StopReason, String>),
    /// The process is gone, and every turn with it. These conversations were waiting for a session.
    Gone(Ending, Vec<String>),
}

/// Why the agent's process is gone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ending {
    /// By itself, as the driver describes it.
    #[error("{0}")]
    Exited(String),
    /// It refused the greeting, or speaks another version.
    #[error("{0}")]
    Incompatible(String),
    /// It answered neither the greeting nor a request for a session.
    #[error("it did not answer in 2 minutes")]
    Silent,
    /// A cancelled turn did not end.
    #[error("it was restarted, as it had not stopped 10 s after being told to")]
    Stuck,
    /// A turn of Hermes's failed, which leaves its session marked as running until the process ends.
    #[error("it was restarted, to free a session that its own error had left busy")]
    Wedged,
}

impl Ending {
    /// Whether the client ended a process that was otherwise working.
    pub fn is_restart(&self) -> bool {
        matches!(self, Self::Stuck | Self::Wedged)
    }
}

struct Process {
    peer: Peer<Awaited>,
    phase: Phase,
    sessions: BTreeMap<String, Session>,
}

#[derive(Clone, Copy)]
enum Phase {
    Greeting { deadline: Time },
    Ready { loads: bool, is_hermes: bool },
}

enum Session {
    /// It waits for the greeting's answer.
    Wanted {
        known: Option<String>,
    },
    Opening {
        deadline: Time,
    },
    Idle {
        id: String,
    },
    Busy {
        id: String,
    },
    Cancelling {
        id: String,
        deadline: Time,
    },
    /// Hermes would only queue a prompt, for ever. It waits for the other turns to end, and then for a restart.
    Wedged,
}

enum Awaited {
    Greeting,
    Load { conversation: String, id: String },
    New(String),
    Turn(String),
}

impl Engine {
    /// An agent that works in the absolute path `cwd`. It is not started yet.
    pub fn new(cwd: String) -> Self {
        Self { cwd, process: None, orders: VecDeque::new(), events: VecDeque::new() }
    }

    /// Starts the process, unless it runs.
    pub fn start(&mut self, now: Time) {
        if self.process.is_some() {
            return;
        }
        let mut peer = Peer::default();
        let greeting = Initialize {
            protocol_version: PROTOCOL_VERSION,
            client_capabilities: ClientCapabilities::default(),
            client_info: Some(Implementation { name: "hermes-relay".into(), version: VERSION.into() }),
        };
        peer.request(&greeting, Awaited::Greeting);
        let phase = Phase::Greeting { deadline: now + OPENING };
        self.process = Some(Process { peer, phase, sessions: BTreeMap::new() });
        self.orders.push_back(Order::Start);
    }

    /// Ends the process, with no event.
    pub fn end(&mut self) {
        if self.process.take().is_some() {
            self.orders.push_back(Order::End);
        }
    }

    /// Gives `conversation` a session, the `known` one if it can, unless that is done or under way.
    pub fn open(&mut self, now: Time, conversation: &str, known: Option<&str>) {
        self.start(now);
        let process = self.process.as_mut().expect("it was just started");
        if !process.sessions.contains_key(conversation) {
            process.open(now, &self.cwd, conversation.into(), known.map(Into::into));
        }
    }

    /// Whether `conversation` has a session with no turn. Hermes would merge a second prompt into the first.
    pub fn can_prompt(&self, conversation: &str) -> bool {
        let session = self.process.as_ref().and_then(|process| process.sessions.get(conversation));
        matches!(session, Some(Session::Idle { .. }))
    }

    /// Starts a turn, if [it can](Self::can_prompt).
    pub fn prompt(&mut self, conversation: &str, text: String) {
        if let Some((peer, session)) = self.session(conversation)
            && let Session::Idle { id } = session
        {
            let prompt = Prompt { session_id: id.clone(), prompt: vec![Block::text(text)] };
            peer.request(&prompt, Awaited::Turn(conversation.into()));
            *session = Session::Busy { id: prompt.session_id };
        }
    }

    /// Tells the agent to stop a turn. Its open requests must still be answered.
    pub fn cancel(&mut self, now: Time, conversation: &str) {
        if let Some((peer, session)) = self.session(conversation)
            && let Session::Busy { id } = session
        {
            peer.notify(&Cancel { session_id: id.clone() });
            *session = Session::Cancelling { id: id.clone(), deadline: now + CANCELLING };
        }
    }

    /// Answers a request for permission.
    pub fn answer(&mut self, request: &Id, outcome: Outcome) {
        if let Some(process) = &mut self.process {
            process.peer.respond(request, &Permitted { outcome });
        }
    }

    /// The process wrote this.
    pub fn handle_output(&mut self, now: Time, bytes: &[u8]) {
        self.process.iter_mut().for_each(|process| process.peer.handle_bytes(bytes));
        while let Some(process) = &mut self.process
            && let Some(incoming) = process.peer.poll_incoming()
        {
            match process.read(now, &self.cwd, incoming) {
                Ok(event) => self.events.extend(event),
                Err(ending) => self.lose(ending),
            }
        }
        let sessions = || self.process.iter().flat_map(|process| process.sessions.values());
        if sessions().any(|session| matches!(session, Session::Wedged))
            && !sessions().any(|session| matches!(session, Session::Busy { .. } | Session::Cancelling { .. }))
        {
            self.lose(Ending::Wedged);
        }
    }

    /// The process has exited, closed its output, or could not be started.
    pub fn handle_exit(&mut self, how: String) {
        self.lose(Ending::Exited(how));
    }

    /// The time from [`poll_timeout`](Self::poll_timeout) has come. An early call does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        let passed = self.deadlines().find(|(deadline, _)| now.reached(*deadline));
        if let Some((_, ending)) = passed {
            self.lose(ending);
        }
    }

    /// The next thing that happened.
    pub fn poll_event(&mut self) -> Option<EngineEvent> {
        self.events.pop_front()
    }

    /// The next thing to do.
    pub fn poll_order(&mut self) -> Option<Order> {
        self.orders.pop_front().or_else(|| self.process.as_mut()?.peer.poll_transmit().map(Order::Write))
    }

    /// When to call [`handle_timeout`](Self::handle_timeout). A turn has no deadline.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.deadlines().map(|(deadline, _)| deadline).reduce(Time::earlier)
    }

    fn deadlines(&self) -> impl Iterator<Item = (Time, Ending)> {
        self.process.iter().flat_map(|process| {
            let greeting = match process.phase {
                Phase::Greeting { deadline } => Some((deadline, Ending::Silent)),
                Phase::Ready { .. } => None,
            };
            greeting.into_iter().chain(process.sessions.values().filter_map(|session| match *session {
                Session::Opening { deadline } => Some((deadline, Ending::Silent)),
                Session::Cancelling { deadline, .. } => Some((deadline, Ending::Stuck)),
                _ => None,
            }))
        })
    }

    fn session(&mut self, conversation: &str) -> Option<(&mut Peer<Awaited>, &mut Session)> {
        let Process { peer, sessions, .. } = self.process.as_mut()?;
        Some((peer, sessions.get_mut(conversation)?))
    }

    fn lose(&mut self, ending: Ending) {
        let Some(Process { sessions, .. }) = self.process.take() else { return };
        let unopened = sessions.into_iter().filter_map(|(conversation, session)| {
            matches!(session, Session::Wanted { .. } | Session::Opening { .. }).then_some(conversation)
        });
        self.events.push_back(EngineEvent::Gone(ending, unopened.collect()));
        self.orders.push_back(Order::End);
    }
}

impl Process {
    fn open(&mut self, now: Time, cwd: &str, conversation: String, known: Option<String>) {
        let Phase::Ready { loads, .. } = self.phase else {
            self.sessions.insert(conversation, Session::Wanted { known });
            return;
        };
        self.sessions.insert(conversation.clone(), Session::Opening { deadline: now + OPENING });
        let (cwd, mcp_servers) = (cwd.into(), Vec::new());
        match known.filter(|_| loads) {
            Some(id) => {
                let load = LoadSession { session_id: id.clone(), cwd, mcp_servers };
                self.peer.request(&load, Awaited::Load { conversation, id })
            }
            None => self.peer.request(&NewSession { cwd, mcp_servers }, Awaited::New(conversation)),
        };
    }

    fn read(
        &mut self,
        now: Time,
        cwd: &str,
        incoming: Incoming<Awaited>,
    ) -> Result<Option<EngineEvent>, Ending> {
        Ok(match incoming {
            Incoming::Response(Awaited::Greeting, answer) => Some(self.greeted(now, cwd, answer)?),
            Incoming::Response(Awaited::Load { conversation, id }, answer) => {
                // Hermes loads a session that it does not have with an empty success.
                if answer.read::<Loaded>().is_ok_and(|it| !self.is_hermes() || it != Loaded::default()) {
                    return Ok(Some(self.opened(conversation, id)));
                }
                self.open(now, cwd, conversation, None);
                None
            }
            Incoming::Response(Awaited::New(conversation), answer) => Some(match answer.read() {
                Ok(Opened { session_id }) => self.opened(conversation, session_id),
                Err(error) => {
                    self.sessions.remove(&conversation);
                    EngineEvent::NotOpened(conversation, complaint(&error))
                }
            }),
            Incoming::Response(Awaited::Turn(conversation), answer) => Some(self.ended(conversation, answer)),
            // With no turn it is history, which a load replays, or a late remark.
            Incoming::Notification(Call::SessionUpdate(it)) => self
                .turn_of(&it.session_id)
                .map(|(conversation, _)| EngineEvent::Update(conversation, it.update)),
            Incoming::Notification(Call::CancelRequest(it)) => Some(EngineEvent::Withdrawn(it.request_id)),
            Incoming::Request(id, Call::RequestPermission(ask)) => match self.turn_of(&ask.session_id) {
                Some((conversation, Session::Busy { .. })) => Some(EngineEvent::Asked(conversation, id, ask)),
                _ => {
                    self.peer.respond(&id, &Permitted { outcome: Outcome::Cancelled });
                    None
                }
            },
            Incoming::Request(id, call) => {
                self.peer.refuse(&id, &RpcError::method_not_found(call.method()));
                None
            }
            Incoming::Notification(_) | Incoming::Junk(_) => None,
        })
    }

    fn greeted(&mut self, now: Time, cwd: &str, answer: Answer) -> Result<EngineEvent, Ending> {
        let Initialized { protocol_version, agent_capabilities, agent_info, .. } =
            answer.read().map_err(|error| Ending::Incompatible(complaint(&error)))?;
        if protocol_version != PROTOCOL_VERSION {
            return Err(Ending::Incompatible(format!(
                "it speaks version {protocol_version} of the Agent Client Protocol, and this client version \
                 {PROTOCOL_VERSION}"
            )));
        }
        let agent = agent_info.unwrap_or_default();
        self.phase = Phase::Ready { loads: agent_capabilities.load_session, is_hermes: agent.name == HERMES };
        for (conversation, session) in std::mem::take(&mut self.sessions) {
            if let Session::Wanted { known } = session {
                self.open(now, cwd, conversation, known);
            }
        }
        Ok(EngineEvent::Ready(agent))
    }

    fn opened(&mut self, conversation: String, id: String) -> EngineEvent {
        self.sessions.insert(conversation.clone(), Session::Idle { id: id.clone() });
        EngineEvent::Opened(conversation, id)
    }

    fn ended(&mut self, conversation: String, answer: Answer) -> EngineEvent {
        let outcome = answer.read::<Prompted>().map(|it| it.stop_reason);
        let session = self.sessions.remove(&conversation);
        let was_cancelled = matches!(session, Some(Session::Cancelling { .. }));
        let next = match (&outcome, session) {
            (Err(_), _) if self.is_hermes() => Some(Session::Wedged),
            // That is how each says that it has lost the session. A load before the next turn finds out.
            (Ok(StopReason::Refusal), _) if self.is_hermes() => None,
            (Err(error), _) if error.code == RpcError::NOT_FOUND => None,
            (_, Some(Session::Busy { id } | Session::Cancelling { id, .. })) => Some(Session::Idle { id }),
            (_, other) => other,
        };
        self.sessions.extend(next.map(|session| (conversation.clone(), session)));
        // Hermes 0.19.0 fails a turn that is cancelled while a tool runs.
        let outcome = outcome
            .or_else(|error| was_cancelled.then_some(StopReason::Cancelled).ok_or_else(|| complaint(&error)));
        EngineEvent::Ended(conversation, outcome)
    }

    fn turn_of(&self, session_id: &str) -> Option<(String, &Session)> {
        self.sessions.iter().find_map(|(conversation, session)| {
            matches!(session, Session::Busy { id } | Session::Cancelling { id, .. } if id == session_id)
                .then(|| (conversation.clone(), session))
        })
    }

    fn is_hermes(&self) -> bool {
        matches!(self.phase, Phase::Ready { is_hermes: true, .. })
    }
}

fn complaint(RpcError { message, data, .. }: &RpcError) -> String {
    let whole = match data["details"].as_str().or(data["message"].as_str()).or(data.as_str()) {
        Some(detail) => format!("{message}: {detail}"),
        None => message.clone(),
    };
    text::shorten(&whole, COMPLAINT).into()
}
