//! A client on an imaginary machine, in virtual time, with everything that it does checked.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::access::{Capability, Level, Preset};
use hermes_relay_core::chat::ChatEvent;
use hermes_relay_core::connection::{ConnectionEvent, Retry, SocketId, Target, Transmit};
use hermes_relay_core::device::Device;
use hermes_relay_core::host::{Pin, RelayUrl};
use hermes_relay_core::plan::{Effect, Process, Selector, Source};
use hermes_relay_core::policy::{Guard, Policy};
use hermes_relay_core::router::{RELAY_WAIT, ToolEvent, Tools};
use hermes_relay_core::secret::{Credential, PairingCode};
use hermes_relay_core::tools::{Catalog, ToolError};
use hermes_relay_core::work::{Approval, Existing, Machine, Permit, Work};
use hermes_relay_core::{Client, Config, Event, Time, limits};
use hermes_relay_tools::{Setup, Toolbox};
use serde_json::{Value, json};

use crate::relay::{self, CODE, TOKEN};

const HOME: &str = "/home/user";
const OWN_STATE: &str = "/home/user/.hermes";

/// Only the declarations are kept: no executor ever runs.
static CATALOG: LazyLock<Catalog> =
    LazyLock::new(|| Toolbox::standard(&Setup { jobs: OWN_STATE.into(), keeper: Vec::new() }).catalog());
static GUARD: LazyLock<Arc<Guard>> =
    LazyLock::new(|| Arc::new(Guard::new(HOME.as_ref(), &[OWN_STATE.into()], &[], &Imaginary)));

/// The moment at which every run begins.
pub fn start() -> Time {
    Time { monotonic: Instant::now(), wall: SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) }
}

/// A client that pairs at `url` and serves every tool.
pub fn config(url: &str, access: Preset) -> Config {
    let code = Credential::Code(PairingCode::parse(CODE).unwrap());
    let target = Target { retry: Retry::Always, ..Target::new(url.parse::<RelayUrl>().unwrap(), code) };
    let tools = Tools {
        catalog: CATALOG.clone(),
        policy: Policy { access: access.into(), guard: Arc::clone(&GUARD) },
        host: url.into(),
        home: HOME.into(),
        directory: "/home/user/project".into(),
        relay_wait: RELAY_WAIT,
    };
    Config { tools: Some(tools), ..Config::new(Device::default(), target) }
}

pub struct Host {
    pub client: Client,
    pub now: Time,
    /// The socket that was last dialled, until it is dropped.
    pub socket: Option<SocketId>,
    /// The key that its server proved, once it is open.
    pub key: Option<Pin>,
    /// The messages sent on it.
    pub sent: Vec<Value>,
    /// Work that has been handed out and not done.
    pub work: Vec<Work>,
    pub chat: Vec<ChatEvent>,
    /// How many permits rested on the user's word.
    pub approved: usize,
    pub stopped: bool,
    pinned: Option<Pin>,
    code_sent: bool,
    prompts: BTreeSet<String>,
}

impl Host {
    /// A client that is dialling.
    pub fn new(access: Preset, json: bool) -> Self {
        let mut config = config("wss://relay.invalid", access);
        config.conversation.json = json;
        let now = start();
        let mut host = Self {
            client: Client::new(now, config, [7; 32]),
            now,
            socket: None,
            key: None,
            sent: Vec::new(),
            work: Vec::new(),
            chat: Vec::new(),
            approved: 0,
            stopped: false,
            pinned: None,
            code_sent: false,
            prompts: BTreeSet::new(),
        };
        host.settle();
        host
    }

    /// A client that is online, in the middle of a turn.
    pub fn in_a_turn(access: Preset, json: bool) -> Self {
        let mut host = Self::new(access, json);
        host.client.submit(host.now, "hello").unwrap();
        host.open(Pin::of(b"key"));
        relay::opening().iter().for_each(|message| host.receive(message));
        assert_eq!(host.prompts.len(), 1, "the opening no longer starts a turn");
        host.sent.drain(1..);
        host
    }

    pub fn open(&mut self, key: Pin) {
        let Some(socket) = self.socket else { return };
        self.key.get_or_insert(key);
        self.client.handle_opened(self.now, socket, Some(key));
        self.settle();
    }

    pub fn receive(&mut self, text: &str) {
        let Some(socket) = self.socket else { return };
        self.client.handle_text(self.now, socket, text);
        self.settle();
    }

    pub fn finish(&mut self, work: Work) {
        let done = match work {
            Work::Survey(survey) => survey.run(&Imaginary),
            Work::Execute(permit) => permit.finish(Ok(json!("done"))),
        };
        self.client.handle_done(self.now, done);
        self.settle();
    }

    pub fn finish_all(&mut self) {
        while let Some(work) = self.work.pop() {
            self.finish(work);
        }
    }

    /// Lets time pass, firing each timer when it is due.
    pub fn wait(&mut self, span: Duration) {
        let end = self.now + span;
        let mut idle_wakes = 0;
        while let Some(due) = self.client.poll_timeout().filter(|&due| due <= end.monotonic) {
            idle_wakes = if due > self.now.monotonic { 0 } else { idle_wakes + 1 };
            assert!(idle_wakes < 4, "a timer keeps firing with no time passing");
            self.now = self.now + due.saturating_duration_since(self.now.monotonic);
            self.client.handle_timeout(self.now);
            self.settle();
        }
        self.now = end;
    }

    /// The request ids that have been answered on this socket.
    pub fn replies(&self) -> impl Iterator<Item = &str> {
        let replies = self.sent.iter().filter(|message| message["type"] == "desktop.response");
        replies.map(|reply| reply["payload"]["request_id"].as_str().unwrap())
    }

    pub fn settle(&mut self) {
        self.settle_with(|_, _| {});
    }

    /// Takes and checks all of the client's output, showing each event to `observe`.
    pub fn settle_with(&mut self, mut observe: impl FnMut(&mut Client, &Event)) {
        while let Some(event) = self.client.poll_event() {
            observe(&mut self.client, &event);
            self.check_event(event);
        }
        while let Some(transmit) = self.client.poll_transmit() {
            match transmit {
                Transmit::Dial(socket, route) => {
                    assert!(self.socket.is_none() && !self.stopped, "dialled a socket too many");
                    assert_eq!(route.pin, self.pinned);
                    self.socket = Some(socket);
                }
                Transmit::Probe(..) => panic!("one route costs no probe"),
                Transmit::Text(socket, text) => {
                    assert_eq!(Some(socket), self.socket, "sent on a socket that is gone");
                    self.check_message(&text);
                }
                Transmit::Close(socket) => assert_eq!(Some(socket), self.socket),
                Transmit::Drop(_) => (self.socket, self.key, self.sent) = (None, None, Vec::new()),
            }
        }
    }

    fn check_event(&mut self, event: Event) {
        match event {
            Event::Connection(event) => {
                assert!(!self.stopped, "{event:?} came after the end");
                match event {
                    ConnectionEvent::Connected(session) => self.pinned = session.pin,
                    ConnectionEvent::Retrying { cause, .. } => assert!(!cause.is_final()),
                    ConnectionEvent::Stopped(_) => self.stopped = true,
                }
            }
            Event::Chat(event) => {
                if let ChatEvent::Json(lines) = &event {
                    let is_active = |c: char| c.is_control() && c != '\n';
                    assert!(!lines.contains(is_active), "{lines:?} could drive a terminal");
                }
                self.chat.push(event);
            }
            Event::Tools(ToolEvent::Work(work)) => {
                if let Work::Execute(permit) = &work {
                    self.check_permit(permit);
                }
                self.work.push(work);
            }
            Event::Tools(ToolEvent::Ask(question)) => {
                let preview = question.preview();
                assert!(preview.chars().count() <= 2000);
                assert!(!preview.contains(|c: char| c.is_control() && !"\n\t".contains(c)));
            }
            Event::Tools(_) | Event::Terminal(_) | Event::Envelopes(_) => {}
        }
    }

    fn check_permit(&mut self, permit: &Permit) {
        assert!(!self.now.reached(permit.deadline()), "permitted after the deadline");
        let by_user = permit.approval() != Approval::Auto;
        self.approved += usize::from(by_user);
        let access = self.client.tools().unwrap().access();
        for effect in &permit.plan().effects {
            let needed = if by_user { Level::Ask } else { Level::Allow };
            assert!(effect.gate().level(access) >= needed, "{effect:?} was permitted under {access:?}");
            if let Effect::Read(place) | Effect::Write(place, _) = effect {
                assert!(!place.path().starts_with(OWN_STATE), "{effect:?} touches the client's own files");
            }
            if matches!(effect, Effect::Write(place, _) if place.path() == Path::new(HOME).join(".bashrc")) {
                assert!(by_user || access.level(Capability::Commands) == Level::Allow);
            }
        }
    }

    fn check_message(&mut self, text: &[u8]) {
        assert!(text.len() <= limits::OUTBOUND_MESSAGE);
        let text = str::from_utf8(text).unwrap();
        // A pong repeats the ping's payload, which may be JSON that Python reads and serde_json does not.
        let pong = r#"{"channel":"system","type":"pong","#;
        let message: Value = serde_json::from_str(text).unwrap_or_else(|error| {
            assert!(text.starts_with(pong), "{error} in {text}");
            json!({ "type": "pong" })
        });
        assert_eq!(message["type"] == "auth", self.sent.is_empty(), "auth comes first, and once: {text}");
        let payload = &message["payload"];
        if message["type"] == "auth" {
            assert!(self.key.is_some(), "a credential was sent before the socket was open");
            assert!(self.pinned.is_none() || self.key == self.pinned, "a credential went to another key");
            if payload["pairing_code"] == CODE {
                assert!(!std::mem::replace(&mut self.code_sent, true), "the code was sent twice");
                assert_ne!(payload["session_token"], TOKEN);
            }
        } else if message["type"] == "tui.rpc.request" && payload["method"] == "prompt.submit" {
            assert!(self.prompts.insert(payload["params"]["text"].to_string()), "a prompt was sent twice");
        }
        self.sent.push(message);
    }
}

/// A machine where every file holds two lines, and everything called `link` leads to the client's own state.
struct Imaginary;

impl Machine for Imaginary {
    fn real_path(&self, path: &Path) -> Result<PathBuf, ToolError> {
        Ok(path.components().fold(PathBuf::new(), |mut real, part| {
            match part {
                Component::ParentDir => _ = real.pop(),
                Component::Normal(name) if name == "link" => real = OWN_STATE.into(),
                part => real.push(part),
            }
            real
        }))
    }

    fn existing(&self, _: &Path) -> Result<Existing, ToolError> {
        Ok(Existing::File(b"one\ntwo\n".into()))
    }

    fn entries(&self, _: &Path, _: Source, visit: &mut dyn FnMut(&Path)) -> Result<(), ToolError> {
        ["notes", ".git/config"].into_iter().for_each(|name| visit(name.as_ref()));
        Ok(())
    }

    fn processes(&self, _: &Selector) -> Result<Vec<Process>, ToolError> {
        Ok(vec![Process { pid: 42, started: 1, command: "sleep 9".into() }])
    }
}
