//! A scratch home and project, with a router and the standard toolbox serving them.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::Time;
use hermes_relay_core::access::{Access, Preset};
use hermes_relay_core::audit::Entry;
use hermes_relay_core::device::Device;
use hermes_relay_core::grants::{Answer, Question};
use hermes_relay_core::policy::{Guard, Policy, Rulebook};
use hermes_relay_core::router::{RELAY_WAIT, Router, ToolEvent, Tools};
use hermes_relay_core::work::Done;
use hermes_relay_os::fs::real_path;
use hermes_relay_tools::undo::{Journal, Retention};
use hermes_relay_tools::{LocalMachine, Setup, Toolbox, Workers};
use serde_json::{Value, json};
use tempfile::TempDir;

/// How long a test waits for anything before it fails.
const PATIENCE: Duration = Duration::from_secs(90);

/// Where the journal is, in the home.
pub(crate) const UNDO: &str = ".hermes/undo";

/// A call's result, or its error text.
pub(crate) type Reply = Result<Value, String>;

/// A call that has been sent.
pub(crate) struct Ticket(String);

pub(crate) struct Bench {
    /// What `~` stands for.
    pub(crate) home: PathBuf,
    /// Where relative paths start.
    pub(crate) project: PathBuf,
    /// Every audit entry so far.
    pub(crate) audit: Vec<Entry>,
    /// How many pieces of work have needed a thread.
    pub(crate) threaded: usize,
    /// What the next client runs its commands under.
    pub(crate) keeper: Vec<OsString>,
    client: Client,
    sent: usize,
    replies: BTreeMap<String, Reply>,
    questions: VecDeque<Arc<Question>>,
    _root: TempDir,
}

struct Client {
    router: Router,
    workers: Workers,
    finished: Receiver<Done>,
}

impl Bench {
    /// With everything allowed.
    pub(crate) fn new() -> Self {
        Self::with(Preset::FullAccess)
    }

    /// The client's own state is `~/.hermes/remote-sessions.json` and `~/.hermes/desktop-jobs`.
    pub(crate) fn with(access: impl Into<Access>) -> Self {
        let root = TempDir::new().unwrap();
        let [home, project] = ["home", "project"].map(|name| real_path(root.path()).unwrap().join(name));
        fs::create_dir_all(home.join(".hermes")).unwrap();
        fs::create_dir(&project).unwrap();
        let keeper = keeper(&home);
        Self {
            client: Client::start(&home, &project, &keeper, access.into(), Rulebook::default(), RELAY_WAIT),
            keeper,
            home,
            project,
            audit: Vec::new(),
            threaded: 0,
            sent: 0,
            replies: BTreeMap::new(),
            questions: VecDeque::new(),
            _root: root,
        }
    }

    /// Replaces the client with a new one on the same files, whose relay waits this long for a reply.
    pub(crate) fn restart(&mut self, relay_wait: Duration) {
        self.replace_client(Rulebook::default(), relay_wait);
    }

    /// Replaces the client with one whose host has these rules and folders.
    pub(crate) fn adopt(&mut self, rulebook: Rulebook) {
        self.replace_client(rulebook, RELAY_WAIT);
    }

    /// Calls `desktop_<tool>`, which must need no approval.
    pub(crate) fn call(&mut self, tool: &str, args: Value) -> Reply {
        let ticket = self.start(tool, args);
        self.wait(ticket)
    }

    /// Calls a tool that must need approval. `user` runs after the question and before any effect.
    pub(crate) fn call_asking(
        &mut self,
        tool: &str,
        args: Value,
        user: impl FnOnce(&Question) -> Answer,
    ) -> Reply {
        let ticket = self.start(tool, args);
        self.run_until(|bench| bench.replies.contains_key(&ticket.0) || !bench.questions.is_empty());
        let question = self.questions.pop_front();
        let question = question.unwrap_or_else(|| panic!("nobody was asked: {:?}", self.replies[&ticket.0]));
        let answer = user(&question);
        assert!(self.client.router.handle_answer(now(), &question.id, answer));
        self.wait(ticket)
    }

    /// Sends a call and returns at once. It advances while the bench waits for anything.
    pub(crate) fn start(&mut self, tool: &str, args: Value) -> Ticket {
        self.sent += 1;
        let id = format!("call-{}", self.sent);
        self.receive(
            "desktop.command",
            json!({ "request_id": id, "tool": format!("desktop_{tool}"), "args": args }),
        );
        Ticket(id)
    }

    pub(crate) fn wait(&mut self, ticket: Ticket) -> Reply {
        self.run_until(|bench| bench.replies.contains_key(&ticket.0) || !bench.questions.is_empty());
        self.replies.remove(&ticket.0).unwrap_or_else(|| panic!("unexpected question: {:?}", self.questions))
    }

    /// Cancels a call as the relay would, and waits until no work is running.
    pub(crate) fn cancel(&mut self, ticket: Ticket) -> Reply {
        self.receive("desktop.cancel", json!({ "request_id": ticket.0 }));
        self.run_until(|bench| !bench.client.router.has_work_out());
        self.wait(ticket)
    }

    /// Serves calls until `reached` holds. It may look at files or processes too.
    pub(crate) fn run_until(&mut self, mut reached: impl FnMut(&Self) -> bool) {
        let started = Instant::now();
        self.drain();
        while !reached(self) {
            assert!(started.elapsed() < PATIENCE, "the awaited condition never came");
            match self.client.finished.recv_timeout(Duration::from_millis(10)) {
                Ok(done) => self.client.router.handle_done(now(), done),
                Err(_) => self.client.router.handle_timeout(now()),
            }
            self.drain();
        }
    }

    /// A path in the project.
    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        let path = self.project.join(name);
        // Replies have Windows' own separator throughout.
        if cfg!(windows) { path.components().collect() } else { path }
    }

    /// Creates a file and its parents, in the project unless `name` is absolute.
    pub(crate) fn put(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// What a file holds.
    pub(crate) fn text(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn replace_client(&mut self, rulebook: Rulebook, relay_wait: Duration) {
        let access = self.client.router.access();
        self.client = Client::start(&self.home, &self.project, &self.keeper, access, rulebook, relay_wait);
    }

    fn receive(&mut self, kind: &str, payload: Value) {
        let message = json!({ "channel": "desktop", "type": kind, "id": "relay", "payload": payload });
        self.client.router.handle_text(now(), &message.to_string());
        self.drain();
    }

    fn drain(&mut self) {
        let Client { router, workers, .. } = &mut self.client;
        while let Some(event) = router.poll_event() {
            match event {
                ToolEvent::Work(work) => match workers.submit(work) {
                    Some(done) => router.handle_done(now(), done),
                    None => self.threaded += 1,
                },
                ToolEvent::Cancel(call) => workers.cancel(call),
                ToolEvent::Ask(question) => self.questions.push_back(question),
                ToolEvent::Audit(entry) => self.audit.push(*entry),
                ToolEvent::Closed(_) | ToolEvent::Advertised(_) | ToolEvent::Computer(_) => {}
            }
        }
        while let Some(message) = router.poll_transmit() {
            let mut message: Value = serde_json::from_slice(&message).unwrap();
            if message["type"] == "desktop.response" {
                let mut payload = message["payload"].take();
                let error = payload["error"].as_str().map(String::from);
                let reply = error.map_or_else(|| Ok(payload["result"].take()), Err);
                let id = payload["request_id"].as_str().unwrap();
                assert!(self.replies.insert(id.into(), reply).is_none(), "{id} was answered twice");
            }
        }
    }
}

impl Client {
    fn start(
        home: &Path,
        project: &Path,
        keeper: &[OsString],
        access: Access,
        rulebook: Rulebook,
        relay_wait: Duration,
    ) -> Self {
        let jobs = home.join(".hermes/desktop-jobs");
        let own_state = [home.join(".hermes/remote-sessions.json"), jobs.clone(), home.join(UNDO)];
        let guard = Guard::new(home, &own_state, &[home.join(".local/bin")], &LocalMachine);
        let toolbox = Toolbox::standard(&Setup { jobs, keeper: keeper.into() }).with_undo(journal(home));
        let tools = Tools {
            catalog: toolbox.catalog(),
            policy: Policy::new(access, Arc::new(guard)).with_rulebook(rulebook).with_sandbox(true),
            host: "ws://127.0.0.1:8767".into(),
            home: home.into(),
            directory: project.into(),
            relay_wait,
        };
        let mut router = Router::new(now(), Device::default(), tools, [7; 32]);
        router.handle_connected(now());
        let (deliver, finished) = mpsc::channel();
        Self { router, workers: Workers::new(toolbox, move |done| _ = deliver.send(done)), finished }
    }
}

/// A keeper whose login shells read the scratch home.
pub(crate) fn keeper(home: &Path) -> Vec<OsString> {
    let home = format!("HOME={}", home.display());
    let with_home: &[&str] = if cfg!(unix) { &["/usr/bin/env", &home] } else { &[] };
    with_home.iter().chain([&env!("CARGO_BIN_EXE_hermes-relay-keeper")]).map(Into::into).collect()
}

pub(crate) fn journal(home: &Path) -> Journal {
    Journal::at(&home.join(UNDO), Retention::default())
}

/// Asserts that a call failed, with an error that holds `words`.
#[track_caller]
pub(crate) fn assert_fails(reply: Reply, words: &str) {
    let error = reply.unwrap_err();
    assert!(error.contains(words), "{error:?} does not say {words:?}");
}

fn now() -> Time {
    Time { monotonic: Instant::now(), wall: SystemTime::now() }
}
