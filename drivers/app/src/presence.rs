//! Keeps a foreground process joined to its host's tool service, and runs that service when nobody else does.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hermes_relay_core::autopilot::{Orb, Order};
use hermes_relay_core::connection::Retry;
use hermes_relay_core::grants::{Answer, Question, QuestionId};
use hermes_relay_core::service::control::{Ending, Link, Loan, Notice, Request, Status};
use hermes_relay_os::interrupt::Interrupt;

use crate::error::{spawn, trying};
use crate::front::{Front, PATIENCE, Teller, is_timeout};
use crate::informant::Informant;
use crate::service::{Grant, Report, Running, Terms};
use crate::{App, Error, Pairing, Result};

/// While a seat changes hands there is nobody to wait on, so it is looked at again after this long.
pub(crate) const BETWEEN_HOLDERS: Duration = Duration::from_millis(10);

/// What a process learns from the tool service.
pub enum News {
    /// How the service is doing.
    Status(Status),
    /// No service is running, and this process does not start one.
    Absent,
    /// A question for the user, and the way to answer it.
    Ask(Arc<Question>, Answers),
    /// That question is closed.
    Closed(QuestionId),
    /// Something went wrong, and the service goes on.
    Trouble(Error),
    /// No tools will be served any more, for this reason.
    Ended(Error),
}

impl News {
    /// Whether this ends the wait for a service: it has made its first attempt to connect, or there is none.
    pub(crate) fn settles(&self) -> bool {
        match self {
            Self::Status(status) => status.link != Link::Connecting,
            Self::Absent | Self::Ended(_) => true,
            Self::Ask(..) | Self::Closed(_) | Self::Trouble(_) => false,
        }
    }
}

/// The way to answer a question.
#[derive(Clone)]
pub struct Answers(Arc<Teller>);

impl Answers {
    /// Sends an answer. One for a question that has closed is ignored.
    pub fn send(&self, id: QuestionId, answer: Answer) {
        self.0.tell(&Request::Answer(id, answer));
    }
}

/// What a process brings to the service.
pub(crate) struct Part {
    /// Where its own service would start relative paths. `None` if it never runs one.
    pub(crate) serves: Option<PathBuf>,
    pub(crate) reviewer: bool,
    pub(crate) loan: Option<Loan>,
    /// Whether the hints about a lent directory include the editor.
    pub(crate) watch_editor: bool,
}

/// A process's part in a tool service. Dropping it leaves: other processes' calls are allowed to finish.
pub struct Presence {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
pub(crate) struct Shared(Mutex<State>);

#[derive(Default)]
struct State {
    leaving: bool,
    loan: Option<Loan>,
    /// Whether the loan is kept back, as it is between turns.
    withheld: bool,
    /// Whether questions are shown only while the loan is made.
    attends: bool,
    teller: Option<Arc<Teller>>,
    service: Option<Running>,
    /// Ends a wait for the next service.
    waiting: Option<Interrupt>,
}

impl App {
    /// Shows the questions of the service that is running for this host, and nothing more.
    pub fn attend(&self, pairing: &Pairing, news: impl Fn(News) + Send + Sync + 'static) -> Result<Presence> {
        self.take_part(
            pairing,
            Part { serves: None, reviewer: true, loan: None, watch_editor: false },
            Arc::default(),
            news,
        )
    }

    pub(crate) fn take_part(
        &self,
        pairing: &Pairing,
        part: Part,
        shared: Arc<Shared>,
        news: impl Fn(News) + Send + Sync + 'static,
    ) -> Result<Presence> {
        shared.state().loan.clone_from(&part.loan);
        let mut member = Member {
            app: self.clone(),
            pairing: pairing.clone(),
            part,
            shared: Arc::clone(&shared),
            news: Arc::new(news),
            lenders: None,
        };
        let run = move || {
            if let Err(error) = member.run() {
                (member.news)(News::Ended(error));
            }
        };
        Ok(Presence { shared, thread: Some(spawn("presence", run)?) })
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.shared.leave(Running::leave);
        self.thread.take().map(JoinHandle::join);
    }
}

impl State {
    fn lent(&self) -> Option<Loan> {
        self.loan.clone().filter(|_| !self.withheld)
    }

    fn loan_request(&self) -> Request {
        if self.attends { Request::Attend(self.lent()) } else { Request::Lend(self.lent()) }
    }

    /// With no service joined, there is nobody to tell: the next one learns of the loan in the hello.
    fn tell(&self, request: &Request) {
        self.teller.iter().for_each(|teller| _ = teller.tell(request));
    }
}

impl Shared {
    /// Makes this process's loan, or takes it back.
    pub(crate) fn lend(&self, lend: bool) {
        self.change_loan(|state| state.withheld = !lend);
    }

    /// Makes this loan and shows questions, or with `None` does neither.
    pub(crate) fn attend(&self, loan: Option<Loan>) {
        self.change_loan(|state| (state.attends, state.withheld, state.loan) = (true, loan.is_none(), loan));
    }

    /// A loan is in force when this returns. The prompt that follows goes by another way, and its first call
    /// could otherwise overtake the loan: it would run in another directory, or in spite of a pause.
    fn change_loan(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state();
        change(&mut state);
        let Some(teller) = state.teller.clone() else { return };
        let (number, is_lent) = (teller.tell(&state.loan_request()), state.lent().is_some());
        drop(state);
        if is_lent {
            teller.await_done(number);
        }
    }

    /// Has a service that is waiting to dial again do so now.
    pub(crate) fn repeat_loan(&self) {
        let state = self.state();
        state.tell(&state.loan_request());
    }

    pub(crate) fn show_orb(&self, orb: Orb) {
        self.state().tell(&Request::Autopilot(Order::Orb(orb)));
    }

    pub(crate) fn abandon_turn(&self) {
        self.state().tell(&Request::Abandon);
    }

    /// Leaves, and tells this process's own service how to end.
    pub(crate) fn leave(&self, end: fn(&Running)) {
        let mut state = self.state();
        state.leaving = true;
        state.teller.take().inspect(|teller| teller.hang_up());
        state.service.as_ref().map(end);
        state.waiting.as_ref().map(Interrupt::raise);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("nothing panics while the state is locked")
    }
}

struct Member {
    app: App,
    pairing: Pairing,
    part: Part,
    shared: Arc<Shared>,
    news: Arc<dyn Fn(News) + Send + Sync>,
    /// How many lenders the last service had. `None` until one has been joined.
    lenders: Option<usize>,
}

impl Member {
    fn run(&mut self) -> Result<()> {
        let host = self.pairing.host.id();
        let mut shut_out = None;
        while !self.shared.state().leaving {
            let claimed = self.app.store.is_claimed(&host)?;
            let own = if claimed { None } else { self.take_seat()? };
            let heard = self.join();
            // This process's own service knows best why it ended, also if that was before it could be joined.
            let ending = match own {
                Some(ended) => {
                    let own = self.await_own(&ended)?;
                    heard.is_ok().then_some(own)
                }
                None => None,
            };
            match (ending, heard?) {
                (Some(Ending::Emergency), _) | (_, Joined::Until(Some(Ending::Emergency))) => {
                    return Err(Error::Emergency);
                }
                (Some(Ending::Unpaired), _) | (_, Joined::Until(Some(Ending::Unpaired))) => {
                    return Err(Error::NotPaired(self.pairing.host.clone().into()));
                }
                (_, Joined::Until(_)) => shut_out = None,
                (_, Joined::ShutOut(pid)) => match *shut_out.get_or_insert((pid, Instant::now())) {
                    (earlier, _) if earlier != pid => shut_out = None,
                    (_, since) if since.elapsed() >= PATIENCE => return Err(Error::Unresponsive(pid)),
                    _ => thread::sleep(BETWEEN_HOLDERS),
                },
                (_, Joined::Nobody) if self.part.serves.is_some() || claimed => {
                    thread::sleep(BETWEEN_HOLDERS)
                }
                (_, Joined::Nobody) if self.lenders.is_some() => self.await_successor()?,
                (_, Joined::Nobody) => {
                    (self.news)(News::Absent);
                    break;
                }
            }
        }
        Ok(())
    }

    /// Starts a service if this process may and the seat is free. Its ending will come on the channel.
    fn take_seat(&mut self) -> Result<Option<mpsc::Receiver<Result<Ending>>>> {
        let Some(directory) = self.part.serves.clone() else { return Ok(None) };
        let Some(seat) = self.app.store.try_take_seat(&self.pairing.host.id())? else { return Ok(None) };
        let terms = Terms {
            pairing: self.pairing.clone(),
            daemon: false,
            retry: if self.lenders.is_some() { Retry::Always } else { Retry::OnceConnected },
            directory,
            lenders: self.lenders.unwrap_or_default(),
            grant: Grant::Policy,
        };
        let (news, url, (sender, ended)) =
            (Arc::clone(&self.news), self.pairing.route.url.clone(), mpsc::channel());
        let service = self.app.serve(seat, terms, move |report| match report {
            Report::Trouble(error) => news(News::Trouble(error)),
            Report::Ended(_, Some(cause)) => _ = sender.send(Err(Error::Connect(url.clone().into(), cause))),
            Report::Ended(ending, None) => _ = sender.send(Ok(ending)),
            _ => {}
        })?;
        let mut state = self.shared.state();
        if state.leaving {
            service.stop();
        }
        state.service = Some(service);
        Ok(Some(ended))
    }

    /// The agent still has the tools of the service that ended, so the next one needs the loan too.
    fn await_successor(&self) -> Result<()> {
        (self.news)(News::Absent);
        let interrupt = Interrupt::new().map_err(trying("wait for the tool service"))?;
        match self.shared.state() {
            state if state.leaving => return Ok(()),
            mut state => state.waiting = Some(interrupt.clone()),
        }
        Ok(self.app.store.await_seat_holder(&self.pairing.host.id(), &interrupt)?)
    }

    fn await_own(&self, ended: &mpsc::Receiver<Result<Ending>>) -> Result<Ending> {
        // One that this process could not join, or stay joined to, would otherwise serve on unseen.
        if let State { leaving: false, service: Some(service), .. } = &*self.shared.state() {
            service.stop();
        }
        let ending = ended.recv().expect("a service reports its end");
        let service = self.shared.state().service.take();
        service.expect("this process runs a service").wait();
        ending
    }

    /// Passes on the notices of the seat's holder for as long as it lasts.
    fn join(&mut self) -> Result<Joined> {
        let Some(holder) = self.app.store.seat_holder(&self.pairing.host.id())? else {
            return Ok(Joined::Nobody);
        };
        let lent = self.shared.state().lent();
        let reviewer = self.part.reviewer || (self.shared.state().attends && lent.is_some());
        let joined = Front::join(&holder, reviewer, lent.clone()).and_then(|mut front| {
            let wish = self.app.settings.computer_use.map(Request::OfferComputerUse);
            wish.map(|wish| front.request(&wish)).transpose().map(|_| front)
        });
        let mut front = match joined {
            Ok(front) => front,
            Err(error) if is_timeout(&error) => return Err(Error::Unresponsive(holder.pid)),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                return Err(Error::System("share the working directory with the tool service", error));
            }
            Err(_) => return Ok(Joined::ShutOut(holder.pid)),
        };
        let teller = Arc::new(Teller::new(&front).map_err(trying("use the control socket"))?);
        match self.shared.state() {
            state if state.leaving => return Ok(Joined::Until(None)),
            mut state => state.teller = Some(Arc::clone(&teller)),
        }
        if self.shared.state().lent() != lent {
            self.shared.repeat_loan();
        }
        let _informant = self.inform(Arc::clone(&teller));
        let (mut open, mut ending) = (Vec::new(), None);
        while let Ok(notice) = front.notice(None) {
            match notice {
                Notice::Status(status) => {
                    self.lenders = Some(status.lenders);
                    (self.news)(News::Status(status));
                }
                Notice::Ask(question) if !open.contains(&question.id) => {
                    open.push(question.id.clone());
                    (self.news)(News::Ask(question, Answers(Arc::clone(&teller))));
                }
                Notice::Closed(id) => {
                    open.retain(|other| *other != id);
                    (self.news)(News::Closed(id));
                }
                Notice::Done(_) => teller.count_done(1),
                Notice::Ended(reason) => ending = Some(reason),
                _ => {}
            }
        }
        teller.hang_up();
        open.into_iter().for_each(|id| (self.news)(News::Closed(id)));
        Ok(Joined::Until(ending))
    }

    fn inform(&self, teller: Arc<Teller>) -> Option<Informant> {
        let Some(Loan::Directory(directory) | Loan::Shell(directory)) = &self.part.loan else { return None };
        let send = move |hint| _ = teller.tell(&Request::Hint(hint));
        Some(Informant::start(directory.clone(), self.part.watch_editor, send))
    }
}

enum Joined {
    Nobody,
    /// This process has the seat and cannot be joined. That passes, if it is only leaving.
    ShutOut(u32),
    /// It was joined until it ended, said why or not, or until this process left.
    Until(Option<Ending>),
}
