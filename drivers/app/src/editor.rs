//! Joins the core's editor agent to its streams, its channels and the tool service. It decides nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::future::poll_fn;
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use hermes_relay_core::acp::agent::{Agent, Disk, Done, GatewayId, Output, Record, ServiceState, Setup};
use hermes_relay_core::channel::Channel;
use hermes_relay_core::chat::Conversation;
use hermes_relay_core::connection::Retry;
use hermes_relay_core::grants::Edit;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::plan::Change;
use hermes_relay_core::service::control::Loan;
use hermes_relay_os::identity;
use hermes_relay_smol::now;
use hermes_relay_tools::Picture;
use smol::channel::{self, Receiver, Sender};
use smol::stream::Stream;

use crate::alarm::Alarm;
use crate::error::spawn;
use crate::presence::{Part, Shared};
use crate::{Answers, App, Conduit, Error, News, Pairing, Presence, Result, Sharing, Tools, Traffic};

/// The most that is read from the editor at once.
const READ: usize = 16 << 10;
/// With this many reads not yet handled, the editor waits.
const READS: usize = 64;
const CLOSED: &str = "the connection was closed";

/// How to be an editor's agent.
pub struct EditorOptions<'a> {
    /// The server's profile to use.
    pub profile: Option<String>,
    /// The directory that the editor started this process in.
    pub directory: PathBuf,
    /// Gives the host, and what to do about tools. It is asked before each connection, so that the user can
    /// pair or grant access while the editor stays open. An error names its cause and the next step.
    pub sign_in: &'a dyn Fn() -> Result<(Pairing, Tools), String>,
    /// Takes what went wrong without stopping anything.
    pub trouble: &'a dyn Fn(Error),
}

/// An editor's agent that has not yet run.
pub struct EditorAgent {
    sender: Sender<Input>,
    inputs: Receiver<Input>,
}

enum Input {
    /// From the presence with this number.
    News(u64, News),
    Done(Done),
    Stop,
}

enum Wake {
    Input(Input),
    Editor(Option<Vec<u8>>),
    Traffic(GatewayId, Traffic),
    Timer,
}

impl Default for EditorAgent {
    fn default() -> Self {
        let (sender, inputs) = channel::unbounded();
        Self { sender, inputs }
    }
}

impl EditorAgent {
    /// A way to end it from another thread, as if the editor had gone.
    pub fn stopper(&self) -> impl Fn() + Send + use<> {
        let sender = self.sender.clone();
        move || _ = sender.try_send(Input::Stop)
    }

    /// Speaks the Agent Client Protocol on `from` and `to`, until either is closed or the user pulls the
    /// emergency stop.
    pub fn run(
        self,
        app: &App,
        options: EditorOptions<'_>,
        mut from: impl Read + Send + 'static,
        to: impl Write,
    ) -> Result<()> {
        let (sender, reads) = channel::bounded(READS);
        spawn("editor", move || {
            let mut buffer = vec![0; READ];
            loop {
                match from.read(&mut buffer) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Ok(count @ 1..) if sender.send_blocking(buffer[..count].to_vec()).is_ok() => {}
                    _ => return,
                }
            }
        })?;
        let (profile, rpc_timeout) = (options.profile.clone(), app.settings.rpc_timeout);
        let agent = Agent::new(Setup {
            device: identity::hostname(),
            directory: options.directory.to_string_lossy().into(),
            conversation: Conversation { profile, rpc_timeout, ..Conversation::default() },
        });
        let mut serving = Serving {
            app,
            options,
            agent,
            to,
            sender: self.sender,
            service: None,
            presences: 0,
            loan: None,
            waiting: Vec::new(),
            conduits: BTreeMap::new(),
            last_heard: None,
            outcome: None,
        };
        smol::block_on(serving.run(pin!(self.inputs), pin!(reads)))
    }
}

struct Serving<'a, To> {
    app: &'a App,
    options: EditorOptions<'a>,
    agent: Agent,
    to: To,
    sender: Sender<Input>,
    service: Option<Service>,
    presences: u64,
    loan: Option<Loan>,
    /// A gateway offers only the tools that were advertised when it started, so these wait for the service.
    waiting: Vec<GatewayId>,
    conduits: BTreeMap<GatewayId, Conduit>,
    last_heard: Option<GatewayId>,
    /// What to return, once the agent has been closed.
    outcome: Option<Result<()>>,
}

/// This process's part in the tool service.
struct Service {
    pairing: Pairing,
    tools: Tools,
    shared: Arc<Shared>,
    answers: Option<Answers>,
    state: Joining,
    _presence: Presence,
}

#[derive(PartialEq, Eq)]
enum Joining {
    Connecting,
    Settled,
    /// There is no service, or none any more. The next connection looks again.
    Over,
}

impl<To: Write> Serving<'_, To> {
    async fn run(
        &mut self,
        mut inputs: Pin<&mut Receiver<Input>>,
        mut reads: Pin<&mut Receiver<Vec<u8>>>,
    ) -> Result<()> {
        let mut alarm = Alarm::new();
        while !self.agent.is_finished() {
            let wake = poll_fn(|context| {
                if let Poll::Ready(Some(input)) = inputs.as_mut().poll_next(context) {
                    return Poll::Ready(Wake::Input(input));
                }
                if self.outcome.is_none()
                    && let Poll::Ready(bytes) = reads.as_mut().poll_next(context)
                {
                    return Poll::Ready(Wake::Editor(bytes));
                }
                if alarm.rings(self.agent.poll_timeout(), context) {
                    return Poll::Ready(Wake::Timer);
                }
                self.poll_conduits(context)
            });
            match wake.await {
                Wake::Editor(Some(bytes)) => self.agent.handle_bytes(now(), &bytes),
                Wake::Editor(None) | Wake::Input(Input::Stop) => self.close(Ok(())),
                Wake::Input(Input::Done(done)) => self.agent.handle_done(now(), done),
                Wake::Input(Input::News(from, news)) if from == self.presences => self.handle_news(news),
                // What an earlier presence showed is closed by it, too.
                Wake::Input(Input::News(_, News::Closed(id))) => self.agent.handle_closed(now(), &id),
                Wake::Input(Input::News(..)) => {}
                Wake::Traffic(id, traffic) => self.handle_traffic(id, traffic),
                Wake::Timer => self.agent.handle_timeout(now()),
            }
            self.flush();
        }
        self.outcome.take().unwrap_or(Ok(()))
    }

    /// Starts after the one that spoke last, so that no stream holds up the others.
    fn poll_conduits(&mut self, context: &mut Context<'_>) -> Poll<Wake> {
        for is_later in [true, false] {
            for (&id, conduit) in
                self.conduits.iter_mut().filter(|(id, _)| (Some(**id) > self.last_heard) == is_later)
            {
                if let Poll::Ready(traffic) = conduit.poll_next(context) {
                    self.last_heard = Some(id);
                    return Poll::Ready(Wake::Traffic(id, traffic));
                }
            }
        }
        Poll::Pending
    }

    /// The write waits for the editor, so a slow one slows the stream and nothing piles up here.
    fn flush(&mut self) {
        loop {
            while let Some(output) = self.agent.poll_output() {
                self.carry_out(output);
            }
            let Some(lines) = self.agent.poll_transmit() else { return };
            if self.to.write_all(&lines).and_then(|()| self.to.flush()).is_err() {
                self.close(Ok(()));
            }
        }
    }

    fn carry_out(&mut self, output: Output) {
        match (output, &self.service) {
            (Output::Send(id, message), _) => {
                if let Some(conduit) = self.conduits.get_mut(&id) {
                    conduit.send(message);
                }
            }
            (Output::Dial(id, project), _) => match self.join(project) {
                Ok(()) => {
                    self.waiting.push(id);
                    self.dial_waiting();
                }
                Err(why) => self.agent.handle_ended(now(), id, &why),
            },
            (Output::HangUp(id, warm), _) => match self.conduits.get_mut(&id) {
                Some(conduit) => conduit.close(warm),
                None => {
                    self.waiting.retain(|waiting| *waiting != id);
                    self.agent.handle_ended(now(), id, CLOSED);
                }
            },
            (Output::Attend(loan), service) => {
                service.iter().for_each(|service| service.attend(loan.as_ref()));
                self.loan = loan;
            }
            (Output::Errand(errand), service) => {
                let host = service.as_ref().map(|service| Ok(service.pairing.host.clone()));
                let host = host.unwrap_or_else(|| (self.options.sign_in)().map(|(pairing, _)| pairing.host));
                let (disk, sender) = (Files { app: self.app.clone(), host }, self.sender.clone());
                smol::unblock(move || _ = sender.try_send(Input::Done(errand.run(&disk)))).detach();
            }
            (Output::Abandon, Some(service)) => service.shared.abandon_turn(),
            (Output::Answer(id, answer), Some(Service { answers: Some(answers), .. })) => {
                answers.send(id, answer)
            }
            (Output::Remember(record), Some(service)) => {
                if let Err(error) = self.app.store.save_editor_session(&service.pairing.host, &record) {
                    (self.options.trouble)(error.into());
                }
            }
            (Output::Abandon | Output::Answer(..) | Output::Remember(_), _) => {}
        }
    }

    fn join(&mut self, project: PathBuf) -> Result<(), String> {
        let (pairing, tools) = (self.options.sign_in)()?;
        if let Some(service) = self.service.as_mut().filter(|service| service.state != Joining::Over) {
            service.pairing = pairing;
            service.shared.repeat_loan();
            return Ok(());
        }
        (self.service, self.presences) = (None, self.presences + 1);
        let (shared, sender, number) = (Arc::<Shared>::default(), self.sender.clone(), self.presences);
        shared.attend(None);
        let serves = (tools == Tools::Serve).then(|| project.clone());
        let part =
            Part { serves, reviewer: false, loan: Some(Loan::Directory(project)), watch_editor: false };
        let news = move |news| _ = sender.try_send(Input::News(number, news));
        let presence =
            self.app.take_part(&pairing, part, Arc::clone(&shared), news).map_err(|error| explain(&error))?;
        let service = Service {
            pairing,
            tools,
            shared,
            answers: None,
            state: Joining::Connecting,
            _presence: presence,
        };
        service.attend(self.loan.as_ref());
        self.service = Some(service);
        Ok(())
    }

    fn dial_waiting(&mut self) {
        let Some(service) = self.service.as_ref().filter(|service| service.state != Joining::Connecting)
        else {
            return;
        };
        // A warm gateway offers the tools whether or not they are paused.
        let sharing = if service.tools == Tools::Pause { Sharing::IfNeeded } else { Sharing::IfWarm };
        for id in self.waiting.drain(..) {
            match self.app.conduit(&service.pairing, Channel::Tui, sharing, Retry::Never) {
                Ok(conduit) => _ = self.conduits.insert(id, conduit),
                Err(error) => self.agent.handle_ended(now(), id, &explain(&error)),
            }
        }
    }

    fn handle_traffic(&mut self, id: GatewayId, traffic: Traffic) {
        match traffic {
            Traffic::Envelopes(lines) => self.agent.handle_envelopes(now(), id, &lines),
            Traffic::Up(connected) => {
                connected.trouble.into_iter().for_each(self.options.trouble);
                self.agent.handle_up(now(), id, connected.warm);
            }
            // With no retries, the end follows.
            Traffic::Down(_) => {}
            Traffic::Ended(error) => {
                self.conduits.remove(&id);
                self.agent.handle_ended(
                    now(),
                    id,
                    &error.map_or_else(|| CLOSED.into(), |error| explain(&error)),
                );
            }
        }
    }

    fn handle_news(&mut self, news: News) {
        let Some(service) = &mut self.service else { return };
        let settles = news.settles();
        match news {
            News::Status(status) if settles => {
                service.state = Joining::Settled;
                self.agent.handle_service(now(), (&status).into());
            }
            News::Status(_) => service.state = Joining::Connecting,
            News::Absent => {
                service.state = Joining::Over;
                self.agent.handle_service(now(), ServiceState::default());
            }
            News::Ask(question, answers) => {
                service.answers = Some(answers);
                self.agent.handle_question(now(), question);
            }
            News::Closed(id) => self.agent.handle_closed(now(), &id),
            News::Trouble(error) => (self.options.trouble)(error),
            News::Ended(Error::Emergency) => return self.close(Err(Error::Emergency)),
            // As in a chat, no turn goes on without its tools. The next request starts afresh.
            News::Ended(error) => {
                service.state = Joining::Over;
                let channels = std::mem::take(&mut self.conduits).into_keys().chain(self.waiting.drain(..));
                channels.for_each(|id| self.agent.handle_ended(now(), id, &explain(&error)));
            }
        }
        self.dial_waiting();
    }

    fn close(&mut self, outcome: Result<()>) {
        if self.outcome.is_none() {
            self.agent
                .close(now(), &outcome.as_ref().err().map_or_else(|| "the agent is closing".into(), explain));
            self.outcome = Some(outcome);
        }
    }
}

impl Service {
    fn attend(&self, loan: Option<&Loan>) {
        self.shared
            .attend(loan.map(|loan| if self.tools == Tools::Pause { Loan::Pause } else { loan.clone() }));
    }
}

fn explain(error: &Error) -> String {
    error.advice().map_or_else(|| error.to_string(), |advice| format!("{error}\n{advice}"))
}

struct Files {
    app: App,
    host: Result<RelayUrl, String>,
}

impl Disk for Files {
    fn read(&self, path: &Path, limit: usize) -> Option<Vec<u8>> {
        // Opening a named pipe would wait for a writer.
        path.metadata().ok().filter(|file| file.is_file() && file.len() <= limit as u64)?;
        let mut bytes = Vec::new();
        File::open(path).ok()?.take(limit as u64 + 1).read_to_end(&mut bytes).ok()?;
        (bytes.len() <= limit).then_some(bytes)
    }

    fn fit_picture(&self, bytes: Vec<u8>, budget: usize) -> Result<(&'static str, Vec<u8>), String> {
        Picture::fit(bytes, budget)
            .map(|picture| (picture.format, picture.bytes))
            .map_err(|error| error.to_string())
    }

    fn edit(&self, path: &Path, change: &Change) -> Option<Edit> {
        self.app.changes().ok()?.edit(path, change)
    }

    fn records(&self) -> Result<Vec<Record>, String> {
        self.app.store.editor_sessions(&self.host.clone()?).map_err(|error| error.to_string())
    }
}
