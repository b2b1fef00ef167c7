//! A tool service and its control socket.

use std::sync::{Arc, LazyLock};

use hermes_relay_core::grants::Answer;
use hermes_relay_core::policy::{Guard, Policy};
use hermes_relay_core::router::{RELAY_WAIT, Tools};
use hermes_relay_core::service::control::{self, Ending, Loan, Notice, Request};
use hermes_relay_core::service::{FrontId, Output, Seat, Service};

use super::node::Node;
use super::{Local, World};
use crate::Ms;
use crate::call::{self, Disk, Folder, HOME, OWN_STATE};
use crate::checks::{Lenders, Roster, Settings};
use crate::coverage::Seen;
use crate::schedule::Program;

const SECRET: &str = "secret";
/// The front of a command such as `hosts access`, which comes and goes within one step.
const COMMAND: FrontId = FrontId(u64::MAX);

static GUARD: LazyLock<Arc<Guard>> =
    LazyLock::new(|| Arc::new(Guard::new(HOME.as_ref(), &[OWN_STATE.into()], &[], &Disk::new())));

pub(super) struct Post {
    pub(super) service: Service,
    pub(super) roster: Roster,
    pub(super) daemon: bool,
    emergency: bool,
}

/// One connection to a control socket.
#[derive(Clone, Copy)]
pub(super) struct Front {
    process: usize,
    node: usize,
    latency: Ms,
}

impl World<'_> {
    pub(super) fn take_seat(&mut self, process: usize) {
        let (program, lenders) = (self.processes[process].program, self.processes[process].lenders);
        let folder = if let Program::Chat { folder, .. } = program { folder } else { Folder::Home };
        let tools = Tools {
            catalog: call::catalog(),
            policy: policy(&self.stored),
            host: "relay".into(),
            home: HOME.into(),
            directory: folder.path().into(),
            relay_wait: RELAY_WAIT,
        };
        let index = self.add_node(process, self.stored_credential(), |config| config.tools = Some(tools));
        note!(self, "process {process} takes the seat as client {index}, after {} lenders", lenders.count);
        let daemon = program == Program::Daemon;
        let seat = Seat {
            secret: SECRET.into(),
            daemon,
            bridge: daemon,
            directory: folder.path().into(),
            lenders: lenders.count,
        };
        let node = &mut self.nodes[index];
        let service = Service::new(self.clock.time(), seat, &mut node.client);
        node.post = Some(Post {
            service,
            roster: Roster::new(self.clock.uptime(), folder, lenders),
            daemon,
            emergency: false,
        });
        self.seat = Some(index);
        self.pump(index);
        if !daemon {
            self.join(process, index);
        }
    }

    pub(super) fn join(&mut self, process: usize, node: usize) {
        let (front, program) = (self.fronts.len(), self.processes[process].program);
        let latency = if self.nodes[node].process == process { 0 } else { self.processes[process].lag / 4 };
        self.fronts.push(Front { process, node, latency });
        self.processes[process].front = Some(front);
        let (reviewer, loan) = match program {
            Program::Chat { folder, reviewer, .. } => (reviewer, Some(Loan::Directory(folder.path().into()))),
            Program::ChatWithoutTools => (false, Some(Loan::Pause)),
            Program::Daemon | Program::Pair { .. } => (false, None),
        };
        self.front_sends(front, Some(hello(SECRET, reviewer, loan)));
        if program == Program::Daemon {
            self.front_sends(front, Some(Request::HandOver));
        }
    }

    pub(super) fn front_sends(&mut self, front: usize, request: Option<Request>) {
        self.later(self.fronts[front].latency, Local::ToService { front, request });
    }

    pub(super) fn service_receives(&mut self, front: usize, request: Option<Request>) {
        let (Front { process, node: index, .. }, id) = (self.fronts[front], FrontId(front as u64));
        let Node { post: Some(post), ledger, client, socket, .. } = &mut self.nodes[index] else { return };
        match &request {
            Some(Request::Hello { .. }) => post.roster.joined(id, process, self.processes[process].program),
            Some(Request::HandOver) => {
                self.seen
                    .saw_if(socket.is_some_and(|socket| ledger.owes_replies_on(socket)), Seen::DrainedCalls);
            }
            Some(_) => {}
            None => post.roster.left(id),
        }
        ledger.set_paused(self.clock.now, post.roster.is_paused());
        if let Some(request) = request {
            self.request(index, id, request);
        } else {
            note!(self, "front {front} hangs up");
            // A service that is on its way out finishes its calls only for as long as someone wants them.
            if post.roster.is_empty() {
                ledger.excuse_all();
            }
            post.service.handle_left(self.clock.time(), client, id);
            self.pump(index);
        }
    }

    /// Runs a command that joins the service, makes one request and leaves.
    pub(super) fn command(&mut self, request: Request) {
        let Some(index) = self.seat else { return };
        require!(self.request(index, COMMAND, hello(SECRET, false, None)), "the secret admits a front");
        if let (Request::EmergencyStop, Node { post: Some(post), ledger, .. }) =
            (&request, &mut self.nodes[index])
        {
            post.emergency = true;
            ledger.stop();
        }
        self.request(index, COMMAND, request);
        if let Node { post: Some(post), client, .. } = &mut self.nodes[index] {
            post.service.handle_left(self.clock.time(), client, COMMAND);
            self.pump(index);
        }
    }

    pub(super) fn guess_secret(&mut self) {
        let Some(index) = self.seat else { return };
        let requests = [hello("guess", true, Some(Loan::Pause)), Request::EmergencyStop];
        let obeyed = requests.map(|request| self.request(index, COMMAND, request));
        require!(obeyed == [false; 2], "a front without the secret can do nothing");
        self.seen.saw(Seen::StrangerTurnedAway);
    }

    /// A chat lets the calls in flight finish. A daemon that is told to stop does not.
    pub(super) fn give_up_seat(&mut self, index: usize) {
        let Node { post: Some(post), ledger, client, .. } = &mut self.nodes[index] else { return };
        if post.daemon || post.roster.is_empty() {
            ledger.excuse_all();
        }
        if post.daemon {
            post.service.stop(self.clock.time(), client, Ending::Left);
        } else {
            post.service.leave(self.clock.time(), client);
        }
        self.pump(index);
    }

    /// Unlocks the seat if this node holds it, and hangs up on its fronts.
    pub(super) fn release_seat(&mut self, index: usize) {
        if self.nodes[index].post.take().is_some() {
            self.seat = None;
            for front in 0..self.fronts.len() {
                if self.fronts[front].node == index {
                    self.later(self.fronts[front].latency, Local::ToFront { front, notice: None });
                }
            }
        }
    }

    pub(super) fn service_output(&mut self, index: usize, output: Output) {
        note!(self, "service {index}: {output:?}");
        let Node { post: Some(post), ledger, client, process, .. } = &mut self.nodes[index] else { return };
        match output {
            Output::Notify(COMMAND, _) | Output::Dismiss(COMMAND) => {}
            Output::Notify(id, notice) => {
                post.roster.notified(id, &notice);
                let count = if let Notice::Status(status) = &notice { status.lenders } else { 0 };
                let lenders = Lenders { count, processes: post.roster.lenders(self.clock.uptime()) };
                let front = id.0 as usize;
                self.later(
                    self.fronts[front].latency,
                    Local::ToFront { front, notice: Some((notice, lenders)) },
                );
            }
            Output::Dismiss(front) => {
                require!(false, "a front that keeps the protocol is not dismissed", "{front:?}")
            }
            Output::Reload => {
                ledger.reloaded(self.clock.now, self.stored.clone());
                client
                    .tools()
                    .expect("a service's client has tools")
                    .set_policy(self.clock.time(), policy(&self.stored));
            }
            Output::StartOverlay | Output::SaveScene(_) => unreachable!("Autopilot is not enabled here"),
            Output::Remember(rules) => self.stored.book.rules.extend(rules),
            Output::Ended(ending) => {
                require!(
                    post.emergency == (ending == Ending::Emergency),
                    "nobody succeeds an emergency stop"
                );
                post.roster.ended(&ending);
                let (daemon, process) = (post.daemon, *process);
                self.release_seat(index);
                if daemon {
                    self.lose_tools(process);
                }
            }
        }
    }

    /// Returns whether the request took effect.
    fn request(&mut self, index: usize, front: FrontId, request: Request) -> bool {
        let Node { post: Some(post), ledger, client, .. } = &mut self.nodes[index] else { return false };
        note!(self, "service {index} <- {front:?} {}", serde_json::json!(request));
        post.service.handle_request(self.clock.time(), client, front, request.clone());
        let outputs: Vec<_> = std::iter::from_fn(|| post.service.poll_output()).collect();
        let count = |done| {
            outputs.iter().filter(|&output| *output == Output::Notify(front, Notice::Done(done))).count()
        };
        let done = count(true) == 1;
        require!(count(true) + count(false) == 1, "each request is acknowledged once");
        if let Request::Answer(question, answer) = &request {
            let offer = ledger.answered(self.clock.now, question, answer, done);
            let is_stored = outputs.contains(&Output::Remember(offer));
            require!(
                is_stored == (done && *answer == Answer::Always),
                "only \"always\" stores the rules on offer"
            );
        }
        outputs.into_iter().for_each(|output| self.service_output(index, output));
        self.pump(index);
        done
    }
}

fn policy(Settings { access, book, sandbox }: &Settings) -> Policy {
    Policy::new(*access, Arc::clone(&GUARD)).with_rulebook(book.clone()).with_sandbox(*sandbox)
}

fn hello(secret: &str, reviewer: bool, loan: Option<Loan>) -> Request {
    Request::Hello { version: control::VERSION, secret: secret.into(), reviewer, loan }
}
