//! What each of the editor's requests and notifications does.

use std::collections::VecDeque;
use std::path::Path;

use serde_json::Value;

use super::errands::Task;
use super::{Agent, Key, Opening, Session, Stage};
use crate::acp::{
    AgentCapabilities, Call, Empty, Id, Implementation, Initialized, LoadSession, Loaded, Opened,
    PROTOCOL_VERSION, PromptCapabilities, RpcError, SessionCapabilities,
};
use crate::chat::ConversationId;
use crate::{Time, VERSION, limits, text};

/// How many sessions, and how many listings, may be open.
const OPEN: usize = 1024;

impl Agent {
    /// An `Ok` means that the request has been answered, or is kept to be.
    pub(super) fn handle_request(&mut self, now: Time, id: &Id, call: Call) -> Result<(), RpcError> {
        match call {
            _ if self.is_closed => return Err(busy("the agent is closing")),
            Call::Initialize(hello) => {
                self.reads_buffers = hello.client_capabilities.fs.read_text_file;
                self.editor.respond(id, &introduction());
            }
            Call::NewSession(new) => {
                let key = self.add_session(new.cwd, &new.mcp_servers)?;
                self.session(key).opening = Some(Opening { request: id.clone(), stage: Stage::Due });
            }
            Call::LoadSession(load) => self.load(id, load)?,
            Call::ListSessions(_) if self.listings.len() >= OPEN => {
                return Err(busy("too many lists are pending"));
            }
            Call::ListSessions(list) => self.list(id, list)?,
            Call::CloseSession(close) => {
                let error = RpcError::new(RpcError::CANCELLED, "the session was closed");
                self.close_session(now, self.find(&close.session_id)?, &error);
                self.editor.respond(id, &Empty {});
            }
            Call::Prompt(prompt) => self.take_prompt(self.find(&prompt.session_id)?, id, prompt.prompt)?,
            other => return Err(RpcError::method_not_found(other.method())),
        }
        Ok(())
    }

    pub(super) fn handle_notification(&mut self, now: Time, call: Call) {
        match call {
            Call::Cancel(cancel) => {
                if let Ok(key) = self.find(&cancel.session_id) {
                    self.cancel_prompts(key, |_| true);
                    self.cancel_turn(now, key);
                }
            }
            Call::CancelRequest(cancel) => {
                for key in self.sessions.keys().copied().collect::<Vec<_>>() {
                    self.cancel_prompts(key, |request| *request == cancel.request_id);
                    if self.turn(key).is_some_and(|turn| turn.request.as_ref() == Some(&cancel.request_id)) {
                        self.cancel_turn(now, key);
                    }
                }
            }
            _ => {}
        }
    }

    /// The gateway has opened a conversation. For a new session, that is the answer.
    pub(super) fn handle_opened(&mut self, now: Time, key: Key, stored: Option<ConversationId>) {
        let session = self.session(key);
        let Some(opening) = session.opening.take_if(|_| session.id.is_none()) else { return };
        let unique = stored.map(|id| id.0).filter(|id| self.find(id).is_err());
        let session_id = unique.unwrap_or_else(|| format!("session-{}-{}", now.epoch_ms(), key.0));
        self.session(key).id = Some(session_id.clone());
        self.editor.respond(&opening.request, &Opened { session_id });
    }

    /// The gateway has resumed a conversation with these messages. For a load, they come before the answer.
    pub(super) fn handle_resumed(&mut self, key: Key, messages: &Value) {
        if let Some(opening) = self.session(key).opening.take_if(|opening| opening.stage == Stage::Begun) {
            self.replay(key, messages);
            self.editor.respond(&opening.request, &Loaded::default());
        }
    }

    /// Forgets a session that could not be opened, if it is waiting to be. Its gateway is free for the next.
    pub(super) fn fail_opening(&mut self, key: Key, error: &RpcError) {
        if self.session(key).opening.is_some() {
            self.remove_session(key, error);
        }
    }

    pub(super) fn close_session(&mut self, now: Time, key: Key, error: &RpcError) {
        self.cancel_prompts(key, |_| true);
        self.cancel_turn(now, key);
        self.end_turn(now, key, Ok(()));
        if let Some(gateway) = self.gateway_of(key) {
            self.hang_up(gateway);
        }
        self.remove_session(key, error);
    }

    fn remove_session(&mut self, key: Key, error: &RpcError) {
        self.withdraw_asks(key, |_| true);
        self.vacate(key);
        let session = self.sessions.remove(&key).expect("only a live session is removed");
        let prompts = session.prompts.into_iter().map(|waiting| waiting.request);
        for request in session.opening.map(|opening| opening.request).into_iter().chain(prompts) {
            self.editor.refuse(&request, error);
        }
    }

    fn load(
        &mut self,
        id: &Id,
        LoadSession { session_id, cwd, mcp_servers }: LoadSession,
    ) -> Result<(), RpcError> {
        let Ok(key) = self.find(&session_id) else {
            if session_id.is_empty() || session_id.len() > limits::NAME {
                return Err(unknown(&session_id));
            }
            let key = self.add_session(cwd, &mcp_servers)?;
            let session = self.session(key);
            session.id = Some(session_id);
            session.opening = Some(Opening { request: id.clone(), stage: Stage::Recalling });
            self.send_errand(Task::RecallSession(key));
            return Ok(());
        };
        check_project(&cwd)?;
        let session = self.session(key);
        if !session.is_idle() {
            return Err(busy("the session is in a turn, or still opening. Cancel it, and load it again"));
        }
        session.is_briefed &= session.cwd == cwd;
        session.cwd = cwd;
        match session.conversation {
            Some(_) => session.opening = Some(Opening { request: id.clone(), stage: Stage::Due }),
            None => self.editor.respond(id, &Loaded::default()),
        }
        Ok(())
    }

    fn add_session(&mut self, cwd: String, mcp_servers: &[Value]) -> Result<Key, RpcError> {
        check_project(&cwd)?;
        if self.sessions.len() >= OPEN {
            return Err(busy(&format!("{OPEN} sessions are open. Close some, or restart the agent")));
        }
        let unused = "The editor's MCP servers are not used: the agent runs on the relay's host, with those that are \
                      configured there.";
        let key = self.next_key();
        let session = Session {
            id: None,
            cwd,
            conversation: None,
            title: None,
            opening: None,
            prompts: VecDeque::new(),
            turn: None,
            is_briefed: false,
            remarks: mcp_servers.first().map(|_| unused.into()).into_iter().collect(),
            is_warned: false,
            used: key,
        };
        self.sessions.insert(key, session);
        Ok(key)
    }

    fn find(&self, id: &str) -> Result<Key, RpcError> {
        let found = self.sessions.iter().find(|(_, session)| session.id.as_deref() == Some(id));
        found.map(|(key, _)| *key).ok_or_else(|| unknown(id))
    }
}

impl Session {
    pub(super) fn is_idle(&self) -> bool {
        self.opening.is_none() && self.turn.is_none() && self.prompts.is_empty()
    }
}

fn introduction() -> Initialized {
    Initialized {
        protocol_version: PROTOCOL_VERSION,
        agent_capabilities: AgentCapabilities {
            load_session: true,
            prompt_capabilities: PromptCapabilities { image: true, embedded_context: true },
            session_capabilities: SessionCapabilities { list: Some(Empty {}), close: Some(Empty {}) },
        },
        agent_info: Some(Implementation { name: "hermes-relay".into(), version: VERSION.into() }),
        auth_methods: Vec::new(),
    }
}

fn check_project(cwd: &str) -> Result<(), RpcError> {
    let is_usable = Path::new(cwd).is_absolute() && !cwd.contains('\0');
    let relative =
        || format!("cwd must be an absolute path, and \"{}\" is not", text::shorten(cwd, limits::NAME));
    is_usable.then_some(()).ok_or_else(|| RpcError::new(RpcError::INVALID_PARAMS, relative()))
}

fn unknown(id: &str) -> RpcError {
    let id = text::shorten(id, limits::NAME);
    RpcError::new(
        RpcError::NOT_FOUND,
        format_args!("no session \"{id}\" is open. Load it, or start a new one"),
    )
}

pub(super) fn busy(why: &str) -> RpcError {
    RpcError::new(RpcError::INVALID_REQUEST, why)
}
