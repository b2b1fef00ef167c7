//! Carries messages between the relay's socket, the workers, the fronts and the disk. It decides nothing.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use hermes_relay_core::access::{Access, Preset};
use hermes_relay_core::autopilot::tools::is_only_orb;
use hermes_relay_core::computer::{ComputerEvent, Preferences};
use hermes_relay_core::connection::{ConnectionEvent, Failure};
use hermes_relay_core::elevation::Ceiling;
use hermes_relay_core::policy::{Policy, Rule};
use hermes_relay_core::router::{Router, ToolEvent, Tools};
use hermes_relay_core::service::control::Ending;
use hermes_relay_core::service::{self, Output, Service};
use hermes_relay_core::{Config, Event};
use hermes_relay_os::elevation::is_elevated;
use hermes_relay_smol::now;
use hermes_relay_store::{Changed, Seat, Watch};
use hermes_relay_tools::{Computer, Setup, Toolbox, Workers};
use smol::channel::{Receiver, Sender};
use smol::stream::Stream;
use smol::{Timer, future::FutureExt};

use super::clerk::{Clerk, Task};
use super::stagehand::Stagehand;
use super::switchboard::Switchboard;
use super::{Grant, Input, Report, Terms};
use crate::error::trying;
use crate::socket::Socket;
use crate::{App, Error, KEEPER_ARGUMENT, Result, rules};

/// How long cancelled work gets to come back before the service ends without it.
const CLEAN_UP: Duration = Duration::from_secs(2);
/// How long the start waits to learn whether programs such as adb work. Slower ones are advertised later.
const CHECKS: Duration = Duration::from_millis(100);

pub(super) struct EventLoop {
    app: App,
    terms: Terms,
    driver: Socket,
    service: Service,
    workers: Workers,
    computer: Computer,
    /// What an elevated service first read.
    first_preferences: Option<Preferences>,
    switchboard: Switchboard,
    clerk: Clerk,
    stagehand: Stagehand,
    inputs: Sender<Input>,
    report: Box<dyn Fn(Report) + Send>,
    watch: Watching,
    /// Set by the first policy that an elevated service reads.
    ceiling: Option<Ceiling>,
    /// `None` once the socket is closed.
    seat: Option<Seat>,
    failure: Option<Failure>,
}

/// Ending a watch makes the kernel wait for some milliseconds, which a chat with no tool calls is spared.
enum Watching {
    NotYet,
    Started { _watch: Option<Watch> },
}

enum Wake {
    Input(Input),
    Event(Event),
    Timer,
}

impl EventLoop {
    pub(super) fn new(
        app: &App,
        seat: Seat,
        terms: Terms,
        inputs: Sender<Input>,
        report: Box<dyn Fn(Report) + Send>,
    ) -> Result<Self> {
        let program = hermes_relay_os::program::running().map_err(trying("find this program"))?;
        let keeper = vec![program.into(), KEEPER_ARGUMENT.into()];
        let toolbox = Toolbox::standard(&Setup { jobs: app.store.jobs_path().into(), keeper });
        let computer = Computer::new(app.installation());
        let toolbox = toolbox.with_undo(app.undo_journal()).with_computer(&computer);
        let toolbox = if terms.daemon { toolbox.with_variable("HERMES_RELAY_DAEMON", "1") } else { toolbox };
        let later = inputs.clone();
        let tools = Tools {
            catalog: toolbox
                .catalog_within(CHECKS, move |catalog| _ = later.try_send(Input::Catalog(catalog))),
            policy: Policy::new(Access::RESTRICTED, Arc::new(app.guard())),
            host: terms.pairing.host.to_string(),
            home: app.home.clone(),
            directory: terms.directory.clone(),
            relay_wait: app.settings.relay_wait,
        };
        let mut driver =
            app.connect(&terms.pairing, terms.retry, |config| Config { tools: Some(tools), ..config })?;
        let place = service::Seat {
            secret: seat.secret().expose().into(),
            daemon: terms.daemon,
            bridge: terms.daemon || app.settings.bridge,
            directory: terms.directory.clone(),
            lenders: terms.lenders,
        };
        let results = inputs.clone();
        Ok(Self {
            service: Service::new(now(), place, driver.client()),
            workers: Workers::new(toolbox, move |done| _ = results.try_send(Input::Done(done))),
            switchboard: Switchboard::open(seat.listener(), inputs.clone())?,
            clerk: Clerk::start(app.clone(), inputs.clone())?,
            stagehand: Stagehand::new(app.clone(), terms.pairing.host.id(), inputs.clone()),
            app: app.clone(),
            watch: Watching::NotYet,
            ceiling: None,
            seat: Some(seat),
            failure: None,
            computer,
            first_preferences: None,
            terms,
            driver,
            inputs,
            report,
        })
    }

    pub(super) fn run(mut self, inputs: Receiver<Input>) {
        if self.terms.daemon {
            self.start_watching();
            if self.app.settings.warm_gateway {
                self.service.keep_warm(now(), self.driver.client());
            }
        } else {
            self.reload()
        }
        let ending = smol::block_on(self.serve(pin!(inputs.clone())));
        inputs.close();
        while inputs.try_recv().is_ok() {}
        self.switchboard.close();
        self.clerk.finish();
        drop(self.workers);
        self.computer.finish();
        (self.report)(Report::Ended(ending, self.failure));
    }

    async fn serve(&mut self, mut inputs: Pin<&mut Receiver<Input>>) -> Ending {
        let (mut timer, mut armed) = (Timer::never(), None);
        let ending = loop {
            if armed != self.service.poll_timeout() {
                armed = self.service.poll_timeout();
                timer = armed.map_or_else(Timer::never, Timer::at);
            }
            let wake = self.next(inputs.as_mut(), &mut timer).await;
            armed.take_if(|_| matches!(wake, Wake::Timer));
            if let Some(ending) = self.handle(wake) {
                break ending;
            }
        };
        self.stagehand.finish();
        self.seat = None;
        timer.set_after(CLEAN_UP);
        loop {
            if !self.router().has_work_out() {
                // What came back last may still have an entry for the log.
                while let Some(event) = self.driver.client().poll_event() {
                    self.handle_event(event);
                }
                return ending;
            }
            match self.next(inputs.as_mut(), &mut timer).await {
                Wake::Timer => return ending,
                wake => _ = self.handle(wake),
            }
        }
    }

    /// Local input comes first, so that no flood from the relay can hold off a stop.
    async fn next(&mut self, mut inputs: Pin<&mut Receiver<Input>>, timer: &mut Timer) -> Wake {
        poll_fn(|context| {
            if let Poll::Ready(Some(input)) = inputs.as_mut().poll_next(context) {
                return Poll::Ready(Wake::Input(input));
            }
            if timer.poll(context).is_ready() {
                return Poll::Ready(Wake::Timer);
            }
            self.driver.poll_next(context).map(Wake::Event)
        })
        .await
    }

    fn handle(&mut self, wake: Wake) -> Option<Ending> {
        match wake {
            Wake::Input(input) => self.handle_input(input),
            Wake::Event(event) => self.handle_event(event),
            Wake::Timer => self.service.handle_timeout(now(), self.driver.client()),
        }
        self.service.show_activity(self.driver.client());
        loop {
            match self.service.poll_output()? {
                Output::Notify(front, notice) => self.switchboard.notify(front, notice),
                Output::Dismiss(front) => self.switchboard.dismiss(front),
                Output::Reload => self.reload(),
                Output::Remember(rules) => self.remember(&rules),
                Output::StartOverlay => self.stagehand.start_overlay(),
                Output::SaveScene(scene) => self.stagehand.save(scene),
                Output::Ended(ending) => return Some(ending),
            }
        }
    }

    fn handle_input(&mut self, input: Input) {
        let (now, client) = (now(), self.driver.client());
        match input {
            Input::Done(done) => client.handle_done(now, done),
            Input::Joined(front, line) => {
                if is_elevated() && !line.may_approve() {
                    self.service.distrust(front);
                }
                self.switchboard.add(front, line);
            }
            Input::Request(front, request) => self.service.handle_request(now, client, front, request),
            Input::Left(front) => {
                self.switchboard.dismiss(front);
                self.service.handle_left(now, client, front);
            }
            Input::Changed(Changed::Policy | Changed::Sessions) => self.reload(),
            Input::Changed(Changed::Grants) => {
                self.clerk.give(Task::HeedCancelFile);
                // Any of the user's programs can write an answer there.
                if !is_elevated() {
                    self.clerk.give(Task::CollectAnswers);
                }
            }
            Input::Changed(Changed::Unwatched(error)) => (self.report)(Report::Trouble(error.into())),
            Input::Answer(id, answer) => _ = self.router().handle_answer(now, &id, answer),
            Input::Catalog(catalog) => self.router().set_catalog(now, catalog),
            Input::Trouble(error) => (self.report)(Report::Trouble(error)),
            Input::Unwritten(entries) => self.router().set_unwritten(now, entries),
            Input::OverlayFailed(fault) => self.router().pilot().handle_fault(now, fault),
            Input::Leave => self.service.leave(now, client),
            Input::Stop => self.service.stop(now, client, Ending::Left),
        }
    }

    fn handle_event(&mut self, event: Event) {
        self.service.handle_event(now(), self.driver.client(), &event);
        match event {
            Event::Connection(ConnectionEvent::Connected(session)) => {
                let (server_version, route) = (session.server_version.clone(), session.route.clone().into());
                (self.report)(Report::Connected { server_version, route });
                if let Some(error) = self.driver.take_trouble() {
                    self.trouble(error);
                }
            }
            Event::Connection(ConnectionEvent::Retrying { cause, attempt, delay }) => {
                (self.report)(Report::Retrying { cause, attempt, delay });
            }
            Event::Connection(ConnectionEvent::Stopped(cause)) => self.failure = cause,
            Event::Tools(event) => self.handle_tool_event(event),
            Event::Chat(_) | Event::Terminal(_) | Event::Envelopes(_) => {}
        }
    }

    fn handle_tool_event(&mut self, event: ToolEvent) {
        if !matches!(event, ToolEvent::Advertised(_) | ToolEvent::Computer(_)) {
            self.start_watching();
        }
        match event {
            ToolEvent::Work(work) => {
                if let Some(done) = self.workers.submit(work) {
                    self.driver.client().handle_done(now(), done);
                }
            }
            ToolEvent::Cancel(call) => self.workers.cancel(call),
            ToolEvent::Ask(question) => {
                if self.terms.daemon || self.app.settings.bridge {
                    self.clerk.give(Task::Offer(Arc::clone(&question)));
                }
                if !self.service.is_attended() {
                    (self.report)(Report::Unattended(question));
                }
            }
            ToolEvent::Closed(id) => self.clerk.give(Task::Withdraw(id)),
            ToolEvent::Audit(entry) if is_only_orb(&entry) => {}
            ToolEvent::Audit(entry) => self.clerk.give(Task::Audit(entry)),
            ToolEvent::Computer(ComputerEvent::Released(tenure)) => self.computer.release(tenure),
            ToolEvent::Computer(ComputerEvent::Changed(status)) => (self.report)(Report::Computer(status)),
            ToolEvent::Advertised(tools) => {
                let access = self.router().access();
                (self.report)(Report::Advertised { tools, access });
            }
        }
    }

    fn start_watching(&mut self) {
        if matches!(self.watch, Watching::NotYet) {
            let inputs = self.inputs.clone();
            let watch = self.app.store.watch(move |changed| _ = inputs.try_send(Input::Changed(changed)));
            self.watch = Watching::Started { _watch: watch.map_err(|error| self.trouble(error.into())).ok() };
            self.reload();
        }
    }

    /// Reads the pairing and the policy as they are now.
    fn reload(&mut self) {
        // A damaged file is reported below, and locks the host.
        if let Err(Error::NotPaired(_)) = self.driver.reload() {
            return self.service.stop(now(), self.driver.client(), Ending::Unpaired);
        }
        let mut preferences = self.app.computer_preferences().unwrap_or_else(|error| {
            self.trouble(error);
            Preferences::default()
        });
        if is_elevated() {
            let first = self.first_preferences.get_or_insert_with(|| preferences.clone());
            preferences = preferences.elevated(first);
        }
        self.router().set_computer_preferences(now(), preferences);
        let found = self.app.store.access(&self.terms.pairing.host);
        let access = match self.terms.grant {
            Grant::Nothing => Access::RESTRICTED,
            Grant::PolicyOrTrust if !found.recorded => Preset::Trusted.into(),
            Grant::PolicyOrTrust | Grant::Policy => found.access,
        };
        let guard = Arc::clone(&self.router().own_policy().guard);
        let policy = match found.problem {
            Some(problem) => Err(problem.into()),
            None => rules::policy(access, found.rulebook, guard),
        };
        let mut policy = policy.unwrap_or_else(|error| {
            self.trouble(error);
            Policy { access: Access::RESTRICTED, ..self.router().own_policy().clone() }
        });
        if is_elevated() {
            policy = self.ceiling.get_or_insert_with(|| Ceiling::new(&policy)).limit(policy);
        }
        self.router().set_policy(now(), policy);
        self.stagehand.reload(self.driver.client().tools().expect("a service's client has tools"));
    }

    /// A rule that cannot be stored is dropped, so that `rules list` shows all that is in force.
    fn remember(&mut self, rules: &[Rule]) {
        self.ceiling.iter_mut().for_each(|ceiling| ceiling.raise(rules));
        if let Err(error) = self.app.remember(&self.terms.pairing.host, rules) {
            self.trouble(error);
            self.reload();
        }
    }

    fn trouble(&self, error: Error) {
        (self.report)(Report::Trouble(error));
    }

    fn router(&mut self) -> &mut Router {
        self.driver.client().tools().expect("a service's client has tools")
    }
}
