//! One client, a clock that the test moves, and a record of all that the client does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use hermes_relay_core::access::{Access, Preset};
use hermes_relay_core::audit::Entry;
#[cfg(unix)]
use hermes_relay_core::autopilot::launch;
use hermes_relay_core::chat::{ChatEvent, TurnError};
use hermes_relay_core::connection::{ConnectionEvent, Failure, Retry, SocketId, Target, Transmit};
use hermes_relay_core::device::Device;
use hermes_relay_core::grants::{Answer, Question};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::plan::{Process, Selector, Source};
use hermes_relay_core::policy::{Guard, Policy};
use hermes_relay_core::router::{RELAY_WAIT, Router, ToolEvent, Tools};
use hermes_relay_core::secret::{Credential, SessionToken};
use hermes_relay_core::service::{Output, Service};
use hermes_relay_core::tools::{
    Catalog, ToolError, commands, desktop, devices, editor, files, jobs, processes,
};
use hermes_relay_core::work::{CallId, Existing, Machine, Permit, Work};
use hermes_relay_core::{Client, Config, Event, Time, limits};
use serde_json::{Value, json};

pub(crate) const HOME: &str = "/home/sam";
pub(crate) const PROJECT: &str = "/home/sam/proj";

pub(crate) fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Files and links, in memory.
#[derive(Default)]
pub(crate) struct Disk {
    pub(crate) files: BTreeMap<PathBuf, String>,
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
    #[cfg(unix)]
    pub(crate) apps: Installed,
}

/// Programs in `/usr/bin`, each with the file that it leads to, and a menu.
#[cfg(unix)]
#[derive(Default)]
pub(crate) struct Installed {
    pub(crate) programs: BTreeMap<String, String>,
    pub(crate) menu: Vec<launch::Entry>,
}

#[cfg(unix)]
impl launch::Apps for Installed {
    fn program(&self, name: &str) -> Option<launch::Program> {
        let name = name.trim_start_matches("/usr/bin/");
        let [named, path] = [name, self.programs.get(name)?].map(|name| PathBuf::from("/usr/bin").join(name));
        Some(launch::Program { named, links: Vec::new(), path, len: 1, modified: SystemTime::UNIX_EPOCH })
    }

    fn menu(&self) -> Result<Vec<launch::Entry>, ToolError> {
        Ok(self.menu.clone())
    }

    fn refused_twin(&self, program: &launch::Program) -> Option<PathBuf> {
        (program.path.ends_with("copy") || program.path.ends_with("snap")).then(|| "/usr/bin/node".into())
    }
}

impl Machine for Disk {
    fn real_path(&self, path: &Path) -> Result<PathBuf, ToolError> {
        let mut real = PathBuf::new();
        for part in path {
            if part == ".." {
                real.pop();
            } else {
                real.push(part);
            }
            real = self.links.get(&real).cloned().unwrap_or(real);
        }
        Ok(real)
    }

    fn existing(&self, path: &Path) -> Result<Existing, ToolError> {
        Ok(self.files.get(path).map_or(Existing::Nothing, |text| Existing::File(text.clone().into())))
    }

    fn entries(&self, path: &Path, _: Source, visit: &mut dyn FnMut(&Path)) -> Result<(), ToolError> {
        self.files.keys().filter_map(|file| file.strip_prefix(path).ok()).for_each(visit);
        Ok(())
    }

    fn processes(&self, _: &Selector) -> Result<Vec<Process>, ToolError> {
        Ok(Vec::new())
    }

    #[cfg(unix)]
    fn apps(&self) -> Result<&dyn launch::Apps, ToolError> {
        Ok(&self.apps)
    }
}

/// A paired client that retries for ever and serves no tools.
pub(crate) fn config() -> Config {
    let url: RelayUrl = "ws://relay.test:8767".parse().expect("the URL is valid");
    let target = Target::new(url, Credential::Token(SessionToken::new("token")));
    Config::new(Device::default(), Target { retry: Retry::Always, ..target })
}

pub(crate) fn tools(access: impl Into<Access>) -> Tools {
    let mut catalog = Catalog::default();
    macro_rules! add {
        ($($module:ident: $($tool:ident)+;)+) => { $($(catalog.add::<$module::$tool>();)+)+ };
    }
    add! {
        files: ReadFile WriteFile Patch SearchFiles CopyDirectory Zip Unzip Checksum;
        commands: Terminal PowerShell;
        processes: ListProcesses KillProcess FindPidByPort;
        jobs: SpawnDetached JobStart JobStatus JobLogs JobCancel JobList;
        editor: OpenInEditor;
        desktop: ClipboardRead ClipboardWrite Screenshot;
        devices: UsbDevices UsbRun AdbDevices;
    }
    let own_state = [Path::new(HOME).join(".hermes/remote-sessions.json")];
    let guard = Guard::new(HOME.as_ref(), &own_state, &["/usr/bin".into()], &Disk::default());
    Tools {
        catalog,
        policy: Policy { access: access.into(), guard: Arc::new(guard) },
        host: "ws://relay.test:8767".into(),
        home: HOME.into(),
        directory: PROJECT.into(),
        relay_wait: RELAY_WAIT,
    }
}

pub(crate) struct World {
    pub(crate) client: Client,
    pub(crate) service: Option<Service>,
    pub(crate) now: Time,
    pub(crate) disk: Disk,
    /// Whether the relay answers pings.
    pub(crate) link_works: bool,
    /// Whether the gateway answers the chat's probes.
    pub(crate) gateway_works: bool,
    pub(crate) probed: Vec<(SocketId, hermes_relay_core::routes::Route)>,
    pub(crate) dialled: Vec<SocketId>,
    pub(crate) closed: Vec<SocketId>,
    pub(crate) sent: Vec<Value>,
    pub(crate) connection: Vec<ConnectionEvent>,
    pub(crate) chat: Vec<ChatEvent>,
    pub(crate) permits: Vec<Permit>,
    pub(crate) cancelled: Vec<CallId>,
    pub(crate) questions: Vec<Arc<Question>>,
    pub(crate) audit: Vec<Entry>,
    pub(crate) outputs: Vec<Output>,
    calls: usize,
}

impl World {
    /// A client that has dialled.
    pub(crate) fn new(config: Config) -> Self {
        #[expect(clippy::disallowed_methods, reason = "an Instant can come only from the clock")]
        let now = Time { monotonic: Instant::now(), wall: SystemTime::UNIX_EPOCH + seconds(1_800_000_000) };
        let mut world = Self {
            client: Client::new(now, config, [7; 32]),
            service: None,
            now,
            disk: Disk::default(),
            link_works: true,
            gateway_works: true,
            dialled: Vec::new(),
            probed: Vec::new(),
            closed: Vec::new(),
            sent: Vec::new(),
            connection: Vec::new(),
            chat: Vec::new(),
            permits: Vec::new(),
            cancelled: Vec::new(),
            questions: Vec::new(),
            audit: Vec::new(),
            outputs: Vec::new(),
            calls: 0,
        };
        world.settle();
        world
    }

    pub(crate) fn online(config: Config) -> Self {
        let mut world = Self::new(config);
        world.accept();
        world
    }

    pub(crate) fn serving(preset: Preset) -> Self {
        Self::online(Config { tools: Some(tools(preset)), ..config() })
    }

    pub(crate) fn socket(&self) -> SocketId {
        *self.dialled.last().expect("a client dials at once")
    }

    /// Does something to the client, and then all that it asks for.
    pub(crate) fn act<T>(&mut self, action: impl FnOnce(&mut Client, Time, SocketId) -> T) -> T {
        let socket = self.socket();
        let result = action(&mut self.client, self.now, socket);
        self.settle();
        result
    }

    pub(crate) fn steer<T>(&mut self, action: impl FnOnce(&mut Router, Time) -> T) -> T {
        self.act(|client, now, _| action(client.tools().expect("the client serves tools"), now))
    }

    pub(crate) fn open(&mut self) {
        self.act(|client, now, socket| client.handle_opened(now, socket, None));
    }

    pub(crate) fn accept(&mut self) {
        self.open();
        self.relay_sends("system", "auth.ok", json!({ "session_token": "token" }));
    }

    pub(crate) fn fail(&mut self, cause: Failure) {
        self.act(|client, now, socket| client.handle_closed(now, socket, cause));
    }

    pub(crate) fn reconnect(&mut self) {
        self.fail(Failure::Lost("reset".into()));
        self.advance(seconds(1));
        self.accept();
    }

    pub(crate) fn receive(&mut self, text: &str) {
        self.act(|client, now, socket| client.handle_text(now, socket, text));
    }

    pub(crate) fn relay_sends(&mut self, channel: &str, kind: &str, payload: Value) {
        self.receive(&json!({ "channel": channel, "type": kind, "payload": payload }).to_string());
    }

    /// Lets time pass, firing each timer on the way.
    pub(crate) fn advance(&mut self, span: Duration) {
        let end = self.now + span;
        while let Some(timer) = self.timer().filter(|&timer| timer <= end.monotonic) {
            self.now = self.now + timer.saturating_duration_since(self.now.monotonic);
            self.wake();
        }
        self.now = end;
    }

    /// Only the wall clock runs during sleep.
    pub(crate) fn sleep(&mut self, span: Duration) {
        self.now.wall += span;
    }

    pub(crate) fn wake(&mut self) {
        if let Some(service) = &mut self.service {
            service.handle_timeout(self.now, &mut self.client);
        }
        self.act(|client, now, _| client.handle_timeout(now));
    }

    /// Returns the call's request id.
    pub(crate) fn agent_calls(&mut self, tool: &str, args: Value) -> String {
        self.calls += 1;
        let id = format!("call-{}", self.calls);
        let command = json!({ "request_id": id, "tool": format!("desktop_{tool}"), "args": args });
        self.relay_sends("desktop", "desktop.command", command);
        id
    }

    pub(crate) fn agent_runs(&mut self, command: &str) -> String {
        self.agent_calls("terminal", json!({ "command": command }))
    }

    /// Answers the oldest open question.
    pub(crate) fn user_answers(&mut self, answer: Answer) {
        let id = self.questions[0].id.clone();
        assert!(self.steer(|router, now| router.handle_answer(now, &id, answer)));
    }

    /// Ends the oldest permit's work.
    pub(crate) fn finish(&mut self, result: Result<Value, ToolError>) {
        let done = self.permits.remove(0).finish(result);
        self.act(|client, now, _| client.handle_done(now, done));
    }

    pub(crate) fn submit(&mut self, prompt: &str) {
        self.act(|client, now, _| client.submit(now, prompt)).expect("no turn is under way");
    }

    /// A turn whose prompt the gateway has taken.
    pub(crate) fn in_turn() -> Self {
        let mut world = Self::online(config());
        world.submit("hello");
        world.gateway_opens("session.create");
        world.gateway_answers("prompt.submit", json!({ "status": "streaming" }));
        world
    }

    pub(crate) fn gateway_opens(&mut self, method: &str) {
        self.relay_sends("tui", "tui.rpc.event", json!({ "params": { "type": "gateway.ready" } }));
        self.gateway_answers(method, json!({ "session_id": "live", "stored_session_id": "stored" }));
    }

    pub(crate) fn gateway_says(&mut self, kind: &str, payload: Value) {
        let params = json!({ "type": kind, "session_id": "live", "payload": payload });
        self.relay_sends("tui", "tui.rpc.event", json!({ "params": params }));
    }

    pub(crate) fn gateway_answers(&mut self, method: &str, result: Value) {
        let id = self.requests(method).last().expect("the client has asked")["id"].clone();
        self.relay_sends("tui", "tui.rpc.response", json!({ "id": id, "result": result }));
    }

    /// The payloads of the messages of one type.
    pub(crate) fn messages(&self, kind: &str) -> Vec<&Value> {
        self.sent.iter().filter(|sent| sent["type"] == kind).map(|sent| &sent["payload"]).collect()
    }

    pub(crate) fn requests(&self, method: &str) -> Vec<&Value> {
        self.messages("tui.rpc.request").into_iter().filter(|request| request["method"] == method).collect()
    }

    pub(crate) fn replies(&self, call: &str) -> Vec<&Value> {
        self.messages("desktop.response").into_iter().filter(|reply| reply["request_id"] == call).collect()
    }

    /// The error in the one reply to `call`.
    #[track_caller]
    pub(crate) fn error(&self, call: &str) -> &str {
        let [reply] = self.replies(call)[..] else { panic!("{call} has {:?}", self.replies(call)) };
        reply["error"].as_str().expect("the call failed")
    }

    /// All of the agent's words that the user has been shown.
    pub(crate) fn text(&self) -> String {
        let text =
            |event: &ChatEvent| if let ChatEvent::Text(text) = event { text.clone() } else { "".into() };
        self.chat.iter().map(text).collect()
    }

    pub(crate) fn endings(&self) -> Vec<Result<(), TurnError>> {
        let ending =
            |event: &ChatEvent| if let ChatEvent::Ended(end) = event { Some(end.clone()) } else { None };
        self.chat.iter().filter_map(ending).collect()
    }

    /// Why the client gave up, if it has.
    pub(crate) fn failure(&self) -> Option<&Failure> {
        if let Some(ConnectionEvent::Stopped(cause)) = self.connection.last() { cause.as_ref() } else { None }
    }

    fn timer(&self) -> Option<Instant> {
        self.client
            .poll_timeout()
            .into_iter()
            .chain(self.service.as_ref().and_then(Service::poll_timeout))
            .min()
    }

    fn settle(&mut self) {
        loop {
            if let Some(service) = &mut self.service {
                service.show_activity(&mut self.client);
            }
            if let Some(event) = self.client.poll_event() {
                self.take_event(event);
            } else if let Some(transmit) = self.client.poll_transmit() {
                self.take_transmit(transmit);
            } else if let Some(output) = self.service.as_mut().and_then(Service::poll_output) {
                self.outputs.push(output);
            } else {
                return;
            }
        }
    }

    fn take_event(&mut self, event: Event) {
        if let Some(service) = &mut self.service {
            service.handle_event(self.now, &mut self.client, &event);
        }
        match event {
            Event::Connection(event) => self.connection.push(event),
            Event::Chat(event) => self.chat.push(event),
            Event::Tools(ToolEvent::Work(Work::Survey(survey))) => {
                self.client.handle_done(self.now, survey.run(&self.disk));
            }
            Event::Tools(ToolEvent::Work(Work::Execute(permit))) => self.permits.push(permit),
            Event::Tools(ToolEvent::Cancel(call)) => self.cancelled.push(call),
            Event::Tools(ToolEvent::Ask(question)) => self.questions.push(question),
            Event::Tools(ToolEvent::Closed(id)) => self.questions.retain(|question| question.id != id),
            Event::Tools(ToolEvent::Audit(entry)) => self.audit.push(*entry),
            Event::Tools(ToolEvent::Advertised(_) | ToolEvent::Computer(_))
            | Event::Terminal(_)
            | Event::Envelopes(_) => {}
        }
    }

    fn take_transmit(&mut self, transmit: Transmit) {
        let text = match transmit {
            Transmit::Dial(socket, _) => return self.dialled.push(socket),
            Transmit::Probe(socket, route) => return self.probed.push((socket, route)),
            Transmit::Close(socket) | Transmit::Drop(socket) => return self.closed.push(socket),
            Transmit::Text(_, text) => text,
        };
        assert!(text.len() <= limits::OUTBOUND_MESSAGE, "{} bytes would end the connection", text.len());
        let message: Value = serde_json::from_slice(&text).expect("the client sends JSON");
        let answer = if message["type"] == "ping" {
            Some(json!({ "channel": "system", "type": "pong", "id": message["id"], "payload": {} }))
        } else if message["payload"]["method"] == "terminal.resize" && self.gateway_works {
            let payload = json!({ "id": message["payload"]["id"], "result": {} });
            Some(json!({ "channel": "tui", "type": "tui.rpc.response", "payload": payload }))
        } else {
            None
        };
        if let Some(answer) = answer.filter(|_| self.link_works) {
            self.client.handle_text(self.now, self.socket(), &answer.to_string());
        }
        self.sent.push(message);
    }
}
