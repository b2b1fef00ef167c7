//! A relay's Hermes as the agent of an editor.
//!
//! ```text
//! editor ⇄ Agent ⇄ one gateway for each session in use
//!            ⇅
//!       tool service: the project's directory, and questions for the user
//! ```

mod asks;
mod cards;
mod errands;
mod gateways;
mod history;
mod prompts;
mod requests;
mod turns;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::time::Instant;

use asks::{Ask, Local};
use bytes::Bytes;
pub use errands::{Disk, Done, Errand};
use gateways::Gateway;
pub use gateways::{GATEWAYS, GatewayId};
use history::Listing;
pub use history::Record;
use prompts::Waiting;
use turns::Turn;

use super::{Id, Incoming, Peer, RpcError, SessionUpdate, Update};
use crate::Time;
use crate::chat::{Conversation, ConversationId, Warm};
use crate::grants::{Answer, QuestionId};
use crate::service::control::{Link, Loan, Status};

/// The state machine behind `hermes-relay acp`. It is called in the same order as a [`Client`](crate::Client),
/// with [`poll_output`](Self::poll_output) before [`poll_transmit`](Self::poll_transmit).
///
/// Each request of the editor's is answered exactly once, no prompt is submitted twice, and a turn's tool calls
/// and permission requests are all closed before its prompt is answered.
pub struct Agent {
    setup: Setup,
    editor: Peer<Awaited>,
    /// Whether the editor shows its buffers, saved or not.
    reads_buffers: bool,
    is_closed: bool,
    sessions: BTreeMap<Key, Session>,
    gateways: BTreeMap<GatewayId, Gateway>,
    listings: BTreeMap<Key, Listing>,
    questions: Vec<Local>,
    asks: BTreeMap<Key, Ask>,
    service: ServiceState,
    loan: Option<Loan>,
    keys: u64,
    outputs: VecDeque<Output>,
}

/// What an [`Agent`] is made from.
#[derive(Clone, Debug)]
pub struct Setup {
    /// This machine's name, as the relay knows it.
    pub device: String,
    /// The project under which to list a conversation that was not held in an editor here.
    pub directory: String,
    /// The server's profile and the gateway's time limit. The rest is set for each session.
    pub conversation: Conversation,
}

/// What matters here about the tool service. The default is for a machine that runs none.
#[derive(Clone, Copy, Debug, Default)]
pub struct ServiceState {
    /// Whether its route allows this machine only one gateway.
    pub is_exclusive: bool,
    /// Whether the agent is offered any tools, now or once the service is back.
    pub has_tools: bool,
}

impl From<&Status> for ServiceState {
    fn from(status: &Status) -> Self {
        Self { is_exclusive: status.exclusive, has_tools: status.tools > 0 || status.link != Link::Connected }
    }
}

/// What an [`Agent`] needs from its host, in this order.
#[derive(Debug)]
pub enum Output {
    /// Join the tool service, and then open a `tui` channel. [`Agent::handle_up`] or [`Agent::handle_ended`]
    /// follows. The directory is the project that it is for.
    Dial(GatewayId, PathBuf),
    /// Send this on that channel.
    Send(GatewayId, Bytes),
    /// Close it, with the gateway if that is fit for another chat. [`Agent::handle_ended`] follows.
    HangUp(GatewayId, Option<Warm>),
    /// Tell the tool service what is lent from now on. Its questions are shown only while something is.
    Attend(Option<Loan>),
    /// Have the tool service abort the calls that can only be ours.
    Abandon,
    /// Give the tool service the user's answer.
    Answer(QuestionId, Answer),
    /// Run this off the loop, and give its result to [`Agent::handle_done`].
    Errand(Errand),
    /// Store this for [`Disk::records`], in place of any record with its id.
    Remember(Record),
}

/// Names a session, a prompt, a listing or a permission request. Later ones are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u64);

/// What a request to the editor is for.
enum Awaited {
    Permission(Key),
    Buffer { session: Key, prompt: Key, block: usize },
}

struct Session {
    /// The editor's name for it. `None` until a new one is open.
    id: Option<String>,
    cwd: String,
    /// What resumes it. The server stores none before its first prompt, and renames one that it compresses.
    conversation: Option<ConversationId>,
    title: Option<String>,
    opening: Option<Opening>,
    prompts: VecDeque<Waiting>,
    turn: Option<Turn>,
    /// Whether the agent has been told where it works.
    is_briefed: bool,
    /// What the user is told with the next reply.
    remarks: Vec<String>,
    /// Whether the user has been told that the project is out of reach.
    is_warned: bool,
    /// When it was last opened or prompted.
    used: Key,
}

/// A `session/new` or `session/load` that is not answered yet.
struct Opening {
    request: Id,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Its record is being read.
    Recalling,
    /// It needs a gateway.
    Due,
    Begun,
}

impl Agent {
    /// An agent that has heard nothing yet. It dials nothing until a session is asked for.
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            editor: Peer::default(),
            reads_buffers: false,
            is_closed: false,
            sessions: BTreeMap::new(),
            gateways: BTreeMap::new(),
            listings: BTreeMap::new(),
            questions: Vec::new(),
            asks: BTreeMap::new(),
            // Until the route is known, a second gateway could be refused.
            service: ServiceState { is_exclusive: true, has_tools: true },
            loan: None,
            keys: 0,
            outputs: VecDeque::new(),
        }
    }

    /// Whether it has been closed, and its last channel has ended.
    pub fn is_finished(&self) -> bool {
        self.is_closed && self.gateways.is_empty()
    }

    /// Bytes from the editor, cut anywhere.
    pub fn handle_bytes(&mut self, now: Time, bytes: &[u8]) {
        self.editor.handle_bytes(bytes);
        self.read_editor(now);
    }

    /// The editor has closed its stream, or the process is to end. Turns are cancelled, and other open requests
    /// fail for the reason given.
    pub fn close(&mut self, now: Time, why: &str) {
        self.editor.handle_end();
        self.read_editor(now);
        self.is_closed = true;
        let error = RpcError::new(RpcError::INTERNAL, why);
        while let Some((&key, _)) = self.sessions.first_key_value() {
            self.close_session(now, key, &error);
        }
        self.fail_listings(&error, |_| true);
        self.gateway_ids().into_iter().for_each(|gateway| self.hang_up(gateway));
        self.settle(now);
    }

    /// The tool service has made an attempt to connect, or has changed since.
    pub fn handle_service(&mut self, now: Time, service: ServiceState) {
        self.service = service;
        self.settle(now);
    }

    /// The time from [`poll_timeout`](Self::poll_timeout) has come.
    pub fn handle_timeout(&mut self, now: Time) {
        self.expire_gateways(now);
        self.settle(now);
    }

    /// The next thing for the host to do.
    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// Whole lines for the editor.
    pub fn poll_transmit(&mut self) -> Option<Vec<u8>> {
        self.editor.poll_transmit()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout).
    pub fn poll_timeout(&self) -> Option<Instant> {
        let gateways = self.gateways.values().filter_map(Gateway::deadline);
        gateways.chain(self.questions.iter().filter_map(Local::deadline)).min()
    }

    fn read_editor(&mut self, now: Time) {
        while let Some(incoming) = self.editor.poll_incoming() {
            match incoming {
                Incoming::Request(id, call) => {
                    if let Err(error) = self.handle_request(now, &id, call) {
                        self.editor.refuse(&id, &error);
                    }
                }
                Incoming::Notification(call) => self.handle_notification(now, call),
                Incoming::Response(Awaited::Permission(ask), answer) => self.handle_decision(ask, answer),
                Incoming::Response(Awaited::Buffer { session, prompt, block }, answer) => {
                    self.handle_buffer(session, prompt, block, answer);
                }
                Incoming::Junk(error) => self.editor.refuse(&Id::Null, &error),
            }
            self.settle(now);
        }
    }

    /// Takes everything as far as it can go. Every input ends with this.
    fn settle(&mut self, now: Time) {
        self.read_gateways(now);
        while self.advance_sessions(now) | self.advance_listings(now) {
            self.read_gateways(now);
        }
        self.show_questions(now);
        // The directory is lent before the prompt that needs it leaves.
        self.lend();
        for (&id, gateway) in &mut self.gateways {
            let messages = std::iter::from_fn(|| gateway.chat.poll_transmit());
            self.outputs.extend(messages.map(|message| Output::Send(id, message)));
        }
    }

    fn lend(&mut self) {
        let in_turn = self.sessions.values().filter(|session| session.turn.is_some());
        let mut projects: BTreeSet<_> = in_turn.map(|session| PathBuf::from(&session.cwd)).collect();
        let loan =
            if projects.len() > 1 { Some(Loan::Several) } else { projects.pop_first().map(Loan::Directory) };
        if self.loan != loan {
            self.loan.clone_from(&loan);
            self.outputs.push_back(Output::Attend(loan));
        }
    }

    fn tell(&mut self, session: Key, update: Update) {
        if let Some(session_id) = self.sessions.get(&session).and_then(|session| session.id.clone()) {
            self.editor.notify(&SessionUpdate { session_id, update });
        }
    }

    fn session(&mut self, key: Key) -> &mut Session {
        self.sessions.get_mut(&key).expect("whatever names a session goes with it")
    }

    fn next_key(&mut self) -> Key {
        self.keys += 1;
        Key(self.keys)
    }
}
