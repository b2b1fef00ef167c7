//! Tests each thing that the bridge needs. It changes nothing, and does not disturb a bridge that runs.

use std::future::poll_fn;
use std::path::Path;
use std::task::Poll;

use hermes_relay_core::acp::Implementation;
use hermes_relay_core::messenger::{Agent, Engine, EngineEvent, Halt};
use hermes_relay_os::fs::{Status, real_path};
use hermes_relay_smol::now;
use hermes_relay_store::{Account, Found};

use super::child::{Child, Heard};
use super::web::Web;
use super::{Messenger, MessengerError, identify};
use crate::alarm::Alarm;
use crate::{Check, Result};

impl Messenger<'_> {
    /// Checks the token, the owner, the API, the state, and the agent as it would run in `directory`.
    pub fn examine(&self, directory: &Path) -> Vec<Check> {
        let (mut checks, account) = (Vec::new(), self.account());
        match &account {
            Err(error) => checks.push(Check::error("token", error)),
            Ok(account) => {
                let agent = self.agent(account);
                checks.push(self.check_token());
                checks.push(judge(
                    "owner",
                    agent.as_ref().map(|(it, owner)| format!("{owner}, of @{}", it.handle)),
                ));
                checks.push(judge("messenger", self.check_api(account).as_ref()));
                checks
                    .extend(agent.iter().map(|(agent, _)| judge("state", self.check_state(agent).as_ref())));
            }
        }
        let launch = self.launch(directory, account.as_ref().ok().map(|account| &account.token));
        checks.push(judge("program", launch.as_ref().map(|launch| launch.program.display())));
        if let Ok(launch) = launch {
            let (mut engine, mut child) = (Engine::new(launch.cwd.clone()), Child::new(launch));
            let greeted = self.check(&mut child).and_then(|()| self.greet(&mut engine, &mut child));
            let describe =
                |it: &Implementation| format!("{} {} is ready", it.name, it.version).trim().to_owned();
            checks.push(judge("agent", greeted.as_ref().map(describe)));
        }
        checks
    }

    fn check_token(&self) -> Check {
        let path = self.account.path();
        match real_path(path).and_then(|real| Status::at(&real)).map(|status| status.is_exposed()) {
            Ok(true) => Check::failed(
                "token",
                format!("other users can read {}", path.display()),
                format!("Make it private: chmod 600 {}", path.display()),
            ),
            Ok(false) => Check::good("token", format!("kept in {}", path.display())),
            Err(error) => Check::failed("token", error, format!("Look at {}", path.display())),
        }
    }

    fn check_api(&self, account: &Account) -> Result<String> {
        identify(&Web::new(&self.options.origin), account).map_err(|halt| self.halted(halt))?;
        Ok(format!("{} accepts the token", self.options.origin))
    }

    fn check_state(&self, agent: &Agent) -> Result<String> {
        let file = self.app.store.messenger_ledger(&self.options.origin, agent);
        match file.read()? {
            Found::Ledger(it) => Ok(format!(
                "cursor {}; messages queued: {}, replies unposted: {}, approvals open: {}",
                it.cursor(),
                it.queued(),
                it.unposted(),
                it.open_approvals()
            )),
            Found::Missing => Err(self.failed(MessengerError::StateMissing(file.path().into()))),
            Found::Damaged(why) => Err(self.failed(MessengerError::StateDamaged(why, file.path().into()))),
        }
    }

    /// Every agent names its version there, and no two do on their command lines in the same way.
    fn greet(&self, engine: &mut Engine, child: &mut Child) -> Result<Implementation> {
        let mut alarm = Alarm::new();
        engine.start(now());
        let greeted = smol::block_on(poll_fn(|context| {
            loop {
                std::iter::from_fn(|| engine.poll_order()).for_each(|order| child.obey(order, context));
                match engine.poll_event() {
                    Some(EngineEvent::Ready(agent)) => return Poll::Ready(Ok(agent)),
                    Some(EngineEvent::Gone(ending, _)) => return Poll::Ready(Err(ending)),
                    _ if alarm.rings(engine.poll_timeout().map(|due| due.monotonic), context) => {
                        engine.handle_timeout(now());
                    }
                    _ => match std::task::ready!(child.poll(context)) {
                        Heard::Output(bytes) => engine.handle_output(now(), bytes),
                        Heard::Ended { how, .. } => engine.handle_exit(how),
                    },
                }
            }
        }));
        greeted.map_err(|ending| self.halted(Halt::Engine(child.with_last_words(&ending.to_string()))))
    }
}

fn judge(subject: &str, outcome: Result<impl ToString, &crate::Error>) -> Check {
    outcome.map_or_else(|error| Check::error(subject, error), |finding| Check::good(subject, finding))
}
