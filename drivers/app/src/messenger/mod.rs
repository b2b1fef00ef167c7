//! The messenger bridge's driver: its files, its HTTP and its agent's process.

mod checkup;
mod child;
mod error;
mod run;
mod web;

pub use error::MessengerError;
use hermes_relay_core::messenger::{Agent, Enrolled, Enrolment, Halt, Ledger, Origin, Preset};
use hermes_relay_smol::now;
use hermes_relay_store::{Account, AccountFile, Found};
pub use run::{BridgeHandle, BridgeOrders};
use web::Web;

use crate::{App, Error, Result};

/// Which agent is bridged, and where to.
#[derive(Clone)]
pub struct MessengerOptions {
    /// The agent.
    pub preset: Preset,
    /// The messenger's API.
    pub origin: Origin,
    /// The user who is heard, in place of the pinned one.
    pub owner: Option<String>,
    /// The further variables that the agent inherits, as [`Preset::inherits`] reads them.
    pub inherited: String,
    /// The relay that [`Preset::Acp`] uses, in place of the selected one.
    pub remote: Option<String>,
    /// The flags about tools that [`Preset::Acp`] is started with, such as `--no-tools`.
    pub tool_flags: Vec<&'static str>,
}

/// The operations of one engine's bridge.
pub struct Messenger<'a> {
    app: &'a App,
    options: MessengerOptions,
    account: AccountFile,
}

/// How pairing ended.
pub struct Paired {
    /// The agent, with its pinned owner.
    pub agent: Agent,
    /// Whether it had been paired already, and nothing was changed.
    pub is_unchanged: bool,
}

impl App {
    /// The bridge between the messenger and an ACP agent.
    pub fn messenger(&self, options: MessengerOptions) -> Messenger<'_> {
        Messenger {
            app: self,
            account: self.store.messenger_account(&options.origin, options.preset),
            options,
        }
    }
}

impl Messenger<'_> {
    /// Pairs as `device`, and has `offer` show the code and its URL. Unless `again` is set, a stored token that
    /// still works is kept, and pairing goes on from there.
    pub fn pair(&self, device: &str, again: bool, mut offer: impl FnMut(&str, &str)) -> Result<Paired> {
        let web = Web::new(&self.options.origin);
        if let Some(account) = self.account.read()?.filter(|_| !again) {
            match (identify(&web, &account), &account.agent) {
                (Err(Halt::Revoked), _) => {}
                (Err(halt), _) => return Err(self.halted(halt)),
                (Ok(_), Some(pinned)) => return Ok(Paired { agent: pinned.clone(), is_unchanged: true }),
                (Ok(agent), None) => return self.pin(account, agent),
            }
        }
        let (mut enrolment, mut account) = (Enrolment::new(now(), device, self.options.preset), None);
        loop {
            match next_step(&web, &mut enrolment).map_err(|halt| self.halted(halt))? {
                Enrolled::Offered { code, url } => offer(&code, &url),
                Enrolled::Claimed(token) => {
                    self.account.save(account.insert(Account { token, agent: None }))?
                }
                Enrolled::Known(agent) => return self.pin(account.expect("a token comes first"), agent),
            }
        }
    }

    /// The ledger is made here, so that a start which finds none knows that it was lost.
    fn pin(&self, account: Account, agent: Agent) -> Result<Paired> {
        let owner = self.options.owner.clone().or(agent.owner).ok_or_else(|| self.halted(Halt::NoOwner))?;
        let agent = Agent { owner: Some(owner), ..agent };
        let file = self.app.store.messenger_ledger(&self.options.origin, &agent);
        if let Some(lock) = file.lock()?
            && matches!(file.read()?, Found::Missing)
        {
            lock.save(&Ledger::default())?;
        }
        self.account.save(&Account { agent: Some(agent.clone()), ..account })?;
        Ok(Paired { agent, is_unchanged: false })
    }

    fn account(&self) -> Result<Account> {
        self.account
            .read()?
            .ok_or_else(|| self.failed(MessengerError::NotPaired(self.options.origin.clone())))
    }

    /// The agent, and the user who is heard.
    fn agent(&self, account: &Account) -> Result<(Agent, String)> {
        let owner = self.options.owner.clone().or_else(|| account.agent.as_ref()?.owner.clone());
        account.agent.clone().zip(owner).ok_or_else(|| self.failed(MessengerError::Unfinished))
    }

    fn halted(&self, halt: Halt) -> Error {
        self.failed(halt.into())
    }

    fn failed(&self, error: MessengerError) -> Error {
        Error::Messenger(self.options.preset, error.into())
    }
}

fn identify(web: &Web, account: &Account) -> Result<Agent, Halt> {
    let mut enrolment = Enrolment::resume(now(), account.token.clone());
    loop {
        if let Enrolled::Known(agent) = next_step(web, &mut enrolment)? {
            return Ok(agent);
        }
    }
}

fn next_step(web: &Web, enrolment: &mut Enrolment) -> Result<Enrolled, Halt> {
    loop {
        std::thread::sleep(now().until(enrolment.due()));
        let outcome = web.send(&enrolment.request());
        if let Some(step) = enrolment.handle_outcome(now(), outcome)? {
            return Ok(step);
        }
    }
}
