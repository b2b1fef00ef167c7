//! The bridge's event loop. It blocks only to save, which every later step waits for anyway, and to end the agent.

use std::future::poll_fn;
use std::path::Path;
use std::pin::pin;
use std::task::Poll;

use hermes_relay_core::messenger::{
    Action, Agent, Bridge, Event, Halt, Ledger, Outcome, Polling, Setup, Ticket, Verdict,
};
use hermes_relay_smol::now;
use hermes_relay_store::{Found, LedgerLock};
use smol::channel::{self, Receiver, Sender};
use smol::stream::Stream;

use super::child::{Child, Heard};
use super::web::Web;
use super::{Messenger, MessengerError};
use crate::Result;
use crate::alarm::Alarm;

/// Reaches a running bridge from any thread.
#[derive(Clone)]
pub struct BridgeHandle(Sender<Input>);

/// The other end of a [`BridgeHandle`], for [`Messenger::run`].
pub struct BridgeOrders(Sender<Input>, Receiver<Input>);

enum Input {
    Outcome(Ticket, Outcome),
    Verdict(Verdict),
    Stop,
}

impl BridgeHandle {
    /// A handle, and what the bridge listens to it on.
    pub fn new() -> (Self, BridgeOrders) {
        let (sender, receiver) = channel::unbounded();
        (Self(sender.clone()), BridgeOrders(sender, receiver))
    }

    /// Answers an approval from the keyboard.
    pub fn answer(&self, verdict: Verdict) {
        _ = self.0.try_send(Input::Verdict(verdict));
    }

    /// Makes the bridge shut down.
    pub fn stop(&self) {
        _ = self.0.try_send(Input::Stop);
    }
}

impl Messenger<'_> {
    /// Runs the bridge, with its agent in `directory`, until it is stopped or cannot go on. With `skip_backlog`,
    /// nothing that is already waiting is run, and lost state is made anew.
    pub fn run(
        &self,
        directory: &Path,
        skip_backlog: bool,
        BridgeOrders(outcomes, inputs): BridgeOrders,
        mut tell: impl FnMut(&Agent, Event),
    ) -> Result<()> {
        let account = self.account()?;
        let (agent, owner) = self.agent(&account)?;
        let (lock, ledger) = self.take_ledger(&agent, skip_backlog)?;
        let launch = self.launch(directory, Some(&account.token))?;
        let setup = Setup { preset: self.options.preset, cwd: launch.cwd.clone(), owner };
        let mut child = Child::new(launch);
        self.check(&mut child)?;

        let seed = || getrandom::u64().expect("the system has a source of randomness");
        let messenger = Polling::new(now(), account.token, ledger.cursor(), seed());
        let mut bridge = Bridge::new(now(), setup, ledger, messenger, seed());
        let (web, mut alarm, mut inputs) = (Web::new(&self.options.origin), Alarm::new(), pin!(inputs));
        smol::block_on(poll_fn(|context| {
            loop {
                while let Some(action) = bridge.poll_action(now()) {
                    match action {
                        Action::Save => lock.save(bridge.ledger())?,
                        Action::Engine(order) => child.obey(order, context),
                        Action::Messenger((ticket, request)) => {
                            let (web, outcomes) = (web.clone(), outcomes.clone());
                            let send =
                                move || _ = outcomes.try_send(Input::Outcome(ticket, web.send(&request)));
                            smol::unblock(send).detach();
                        }
                        Action::Tell(Event::Stopped(cause)) => {
                            return Poll::Ready(self.ending(cause, &child));
                        }
                        Action::Tell(Event::EngineGone(why)) => {
                            tell(&agent, Event::EngineGone(child.with_last_words(&why)));
                        }
                        Action::Tell(event) => tell(&agent, event),
                    }
                }
                // The agent comes last, so that no flood of its output holds up a stop or a deadline.
                if let Poll::Ready(Some(input)) = inputs.as_mut().poll_next(context) {
                    match input {
                        Input::Outcome(ticket, outcome) => bridge.handle_messenger(now(), (ticket, outcome)),
                        Input::Verdict(verdict) => bridge.handle_verdict(now(), &verdict),
                        Input::Stop => bridge.shut_down(now()),
                    }
                } else if alarm.rings(bridge.poll_timeout(), context) {
                    bridge.handle_timeout(now());
                } else {
                    match std::task::ready!(child.poll(context)) {
                        Heard::Output(bytes) => bridge.handle_output(now(), bytes),
                        Heard::Ended { how, .. } => bridge.handle_exit(now(), how),
                    }
                }
            }
        }))
    }

    fn ending(&self, cause: Option<Halt>, child: &Child) -> Result<()> {
        match cause {
            None => Ok(()),
            Some(Halt::Engine(why)) => Err(self.halted(Halt::Engine(child.with_last_words(&why)))),
            Some(halt) => Err(self.halted(halt)),
        }
    }

    fn take_ledger(&self, agent: &Agent, skip_backlog: bool) -> Result<(LedgerLock, Ledger)> {
        let file = self.app.store.messenger_ledger(&self.options.origin, agent);
        let lock = file.lock()?.ok_or_else(|| self.failed(MessengerError::Running))?;
        let found = match file.read()? {
            Found::Ledger(ledger) => Ok(ledger),
            Found::Missing => Err(MessengerError::StateMissing(file.path().into())),
            Found::Damaged(why) => Err(MessengerError::StateDamaged(why, lock.set_aside()?)),
        };
        if !skip_backlog {
            return Ok((lock, found.map_err(|error| self.failed(error))?));
        }
        let mut ledger = found.unwrap_or_default();
        ledger.skip_backlog();
        Ok((lock, ledger))
    }
}
