//! What the relay's threads share.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;

use crate::accounts::Accounts;
use crate::desktop::Desktops;
use crate::gateway::Conversation;
use crate::speech::Speech;
use crate::terminal::Shells;
use crate::transport::Outbox;
use crate::{Timings, Turn};

pub(crate) type Agent = Box<dyn Fn(&mut Turn) + Send + Sync>;
pub(crate) type SocketId = u64;

/// What has happened since the relay first started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// WebSocket upgrades accepted.
    pub connections: usize,
    /// Upgrades refused with HTTP 429.
    pub rate_limited: usize,
    /// `auth.ok` messages sent.
    pub auth_ok: usize,
    /// `auth.fail` messages sent.
    pub auth_failed: usize,
    /// Gateways started by `tui.attach`.
    pub gateways: usize,
    /// Prompts accepted.
    pub prompts: usize,
    /// Tool replies that no call waited for: late ones, and repeats.
    pub stray_replies: usize,
}

pub(crate) struct Host {
    pub(crate) timings: Timings,
    pub(crate) tls: Option<Arc<rustls::ServerConfig>>,
    pub(crate) agent: Agent,
    state: Mutex<State>,
    changed: Condvar,
}

pub(crate) struct State {
    /// Counts updates, so that a waiter can test its condition without holding the lock.
    pub(crate) revision: u64,
    pub(crate) listening: bool,
    pub(crate) frozen: bool,
    pub(crate) counters: Counters,
    pub(crate) accounts: Accounts,
    pub(crate) desktops: Desktops,
    /// The latest `workspace` and `active_editor`.
    pub(crate) hints: BTreeMap<String, Value>,
    pub(crate) shells: Shells,
    pub(crate) inbox: Vec<Vec<u8>>,
    pub(crate) speech: Speech,
    /// Last active at the end.
    pub(crate) conversations: Vec<Conversation>,
    /// Every open TCP connection.
    pub(crate) sockets: BTreeMap<SocketId, Arc<TcpStream>>,
    /// Those that have authenticated.
    pub(crate) clients: BTreeMap<SocketId, Outbox>,
}

impl Host {
    pub(crate) fn new(timings: Timings, tls: Option<Arc<rustls::ServerConfig>>, agent: Agent) -> Self {
        let state = State {
            revision: 0,
            listening: false,
            frozen: false,
            counters: Counters::default(),
            accounts: Accounts::new(timings, if tls.is_some() { "wss" } else { "ws" }),
            desktops: Desktops::default(),
            hints: BTreeMap::new(),
            shells: Shells::default(),
            inbox: Vec::new(),
            speech: Speech::default(),
            conversations: Vec::new(),
            sockets: BTreeMap::new(),
            clients: BTreeMap::new(),
        };
        Self { timings, tls, agent, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// The state, for a look or for a change that nobody waits on.
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Changes the state and wakes those who wait on it.
    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state();
        state.revision += 1;
        self.changed.notify_all();
        change(&mut state)
    }

    /// Whether `done` came true in time.
    pub(crate) fn wait_until(&self, timeout: Duration, done: impl Fn(&State) -> bool) -> bool {
        let waited = self.changed.wait_timeout_while(self.state(), timeout, |state| !done(state));
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }
}

impl State {
    pub(crate) fn remove_client(&mut self, id: SocketId) {
        self.clients.remove(&id);
        self.desktops.remove(id);
    }
}

/// Ignores poisoning, so that a relay can still be dropped while a failed test unwinds.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
