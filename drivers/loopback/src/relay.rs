//! The handle that starts, watches, disturbs and stops a relay.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tungstenite::protocol::frame::coding::{CloseCode, Data};
use uuid::Uuid;

use crate::accounts::Terms;
use crate::host::{Agent, Host, lock};
use crate::{CallError, Counters, Timings, Turn, desktop, routes, scripted_agent, transport};

/// How long clients get to answer the close frame at shutdown.
const GOODBYE: Duration = Duration::from_millis(250);

/// A running relay. It can be shared between threads.
///
/// Dropping it closes its sockets with 1001, joins their threads and interrupts the agent's turns.
pub struct Relay {
    pub(crate) host: Arc<Host>,
    address: SocketAddr,
    acceptor: Mutex<Option<JoinHandle<()>>>,
}

/// Options for a [`Relay`].
#[must_use]
pub struct Builder {
    timings: Timings,
    tls: Option<Arc<rustls::ServerConfig>>,
    agent: Agent,
}

impl Builder {
    /// Serves `wss` and `https` in place of `ws` and `http`.
    pub fn tls(self, config: impl Into<Arc<rustls::ServerConfig>>) -> Self {
        Self { tls: Some(config.into()), ..self }
    }

    /// Answers prompts with `agent` in place of [`scripted_agent`].
    pub fn agent(self, agent: impl Fn(&mut Turn) + Send + Sync + 'static) -> Self {
        Self { agent: Box::new(agent), ..self }
    }

    /// Replaces the real relay's durations.
    pub fn timings(self, timings: Timings) -> Self {
        Self { timings, ..self }
    }

    /// Starts listening on a free port of `127.0.0.1`.
    pub fn start(self) -> io::Result<Relay> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        let host = Arc::new(Host::new(self.timings, self.tls, self.agent));
        let acceptor = Mutex::new(Some(listen(&host, listener)));
        Ok(Relay { host, address, acceptor })
    }
}

/// Starting and pairing.
impl Relay {
    /// Starts a plain relay with the real one's durations and [`scripted_agent`].
    pub fn start() -> io::Result<Self> {
        Self::builder().start()
    }

    /// The options that [`Relay::start`] uses, to be changed.
    pub fn builder() -> Builder {
        Builder { timings: Timings::default(), tls: None, agent: Box::new(scripted_agent) }
    }

    /// `ws://127.0.0.1:<port>`, or `wss://…`.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.host.tls.is_some() { "wss" } else { "ws" }, self.address)
    }

    /// Where it serves both WebSocket and HTTP.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Registers a pairing code, which also lifts every rate-limit block.
    pub fn new_code(&self) -> String {
        let code = format!("{:06X}", Uuid::new_v4().as_fields().0 >> 8);
        self.host.state().accounts.register_code(code.clone(), Terms::default());
        code
    }

    /// A session token, as if a device with no id had paired.
    pub fn issue_token(&self) -> String {
        self.host.state().accounts.pair(&json!({}), Terms::default()).token.clone()
    }

    /// Makes a session expire now, and says whether there was one. Its refresh token stays valid.
    pub fn expire(&self, token: &str) -> bool {
        self.host.state().accounts.end_session(token)
    }

    /// Deletes a session and its device's refresh tokens, and says whether there was one.
    /// Its sockets stay open.
    pub fn revoke(&self, token: &str) -> bool {
        self.host.state().accounts.revoke(token)
    }
}

/// Calling and watching.
impl Relay {
    /// Calls a tool as the agent would. `device` in `args` picks among several desktops.
    ///
    /// Gives the whole response, `{request_id, ok, result or error, target}`, also when `ok` is false.
    pub fn call(&self, tool: &str, args: Value) -> Result<Value, CallError> {
        desktop::call(&self.host, tool, args.to_string().as_bytes())
    }

    /// The latest `desktop.status` of each socket on the `desktop` channel; `{}` if it has sent none.
    pub fn desktops(&self) -> Vec<Value> {
        self.host.state().desktops.statuses()
    }

    /// The `desktop.response` payloads received, late and unasked ones too: the last 16 MiB, oldest first.
    pub fn responses(&self) -> Vec<Value> {
        self.host.state().desktops.responses()
    }

    /// How many authenticated sockets are open.
    pub fn clients(&self) -> usize {
        self.host.state().clients.len()
    }

    /// What has happened so far.
    pub fn counters(&self) -> Counters {
        self.host.state().counters
    }

    /// Whether `condition` came true in time. It is tested whenever the desktops, responses, clients
    /// or counters change.
    #[must_use]
    pub fn wait_for(&self, timeout: Duration, mut condition: impl FnMut(&Self) -> bool) -> bool {
        let started = Instant::now();
        loop {
            let seen = self.host.state().revision;
            if condition(self) {
                return true;
            }
            let Some(left) = timeout.checked_sub(started.elapsed()) else { return false };
            self.host.wait_until(left, |state| state.revision != seen);
        }
    }
}

/// Bad weather.
impl Relay {
    /// Sends `text`, just as it is, to every authenticated socket.
    pub fn send_text(&self, text: &str) {
        self.broadcast(Data::Text, text.as_bytes());
    }

    /// Sends a binary message to every authenticated socket.
    pub fn send_binary(&self, data: &[u8]) {
        self.broadcast(Data::Binary, data);
    }

    /// Cuts every connection with no close frame, and goes on listening.
    pub fn drop_connections(&self) {
        cut_all(&self.host);
    }

    /// Stops reading, on new connections too, and leaves TCP open. No ping is sent or answered,
    /// but calls and raw messages still go out.
    pub fn freeze(&self) {
        self.host.update(|state| state.frozen = true);
    }

    /// Reads on from where [`Relay::freeze`] stopped.
    pub fn thaw(&self) {
        self.host.update(|state| state.frozen = false);
    }

    /// Shuts down: closes sockets with 1001 and frees the port. Sessions and conversations survive;
    /// codes, blocks and a freeze do not.
    pub fn go_away(&self) {
        let mut acceptor = lock(&self.acceptor);
        let Some(thread) = acceptor.take() else { return };
        self.host.update(|state| {
            state.listening = false;
            state.frozen = false;
            state.accounts.restart();
        });
        // Only a connection wakes a blocked `accept`. If this one fails, another has already done so.
        let _ = TcpStream::connect(self.address);
        // A panic in that thread has been printed, and this may be running in a destructor.
        let _ = thread.join();
    }

    /// Listens again on the same port, unless another program has taken it.
    pub fn come_back(&self) -> io::Result<()> {
        let mut acceptor = lock(&self.acceptor);
        if acceptor.is_none() {
            *acceptor = Some(listen(&self.host, TcpListener::bind(self.address)?));
        }
        Ok(())
    }

    fn broadcast(&self, kind: Data, data: &[u8]) {
        for outbox in self.host.state().clients.values() {
            outbox.message(kind, data.to_vec());
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.go_away();
    }
}

/// Starts the thread that accepts connections, and that closes them all once `listening` is unset.
fn listen(host: &Arc<Host>, listener: TcpListener) -> JoinHandle<()> {
    host.state().listening = true;
    let host = host.clone();
    thread::spawn(move || {
        let host = &host;
        thread::scope(|scope| {
            for (id, accepted) in (0..).zip(listener.incoming()) {
                if !host.state().listening {
                    break;
                }
                let Ok(tcp) = accepted.map(Arc::new) else { continue };
                host.state().sockets.insert(id, tcp.clone());
                scope.spawn(move || {
                    // A broken connection concerns nobody but its peer.
                    let _ = transport::run(host, id, &tcp, host.tls.clone(), |stream| {
                        routes::serve(host, stream)
                    });
                    host.update(|state| state.sockets.remove(&id));
                });
            }
            drop(listener);
            for outbox in host.state().clients.values() {
                outbox.close(CloseCode::Away, "server shutting down");
            }
            host.wait_until(GOODBYE, |state| state.sockets.is_empty());
            cut_all(host);
        });
    })
}

fn cut_all(host: &Host) {
    host.update(|state| {
        for (id, tcp) in std::mem::take(&mut state.sockets) {
            state.remove_client(id);
            transport::cut(&tcp);
        }
    });
}
