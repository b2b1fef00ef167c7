//! A conversation's state machine, joined to its channel and its timer. It decides nothing.

use std::future::poll_fn;
use std::task::{Context, Poll};

use hermes_relay_core::channel::{Channel, Envelopes};
use hermes_relay_core::chat::{
    Chat, ChatEvent, Conversation, Listed, RequestError, TurnError, TypedChat, Warm,
};
use hermes_relay_core::connection::{Failure, Retry};
use hermes_relay_smol::now;
use serde_json::{Value, json};

use crate::alarm::Alarm;
use crate::{App, Conduit, Connected, Error, Pairing, Result, Sharing, Traffic};

impl App {
    /// Makes one request of the agent's gateway: the daemon's warm one if that is free, else a new one.
    pub fn ask_gateway(&self, pairing: &Pairing, method: &str, params: Value) -> Result<Value> {
        let mut chat =
            Chat::new(Conversation { rpc_timeout: self.settings.rpc_timeout, ..Conversation::default() });
        chat.request(now(), method, params);
        let conduit = self.conduit(pairing, Channel::Tui, Sharing::IfWarm, Retry::Never)?;
        let (mut dialogue, mut answer) = (Dialogue::new(Machine::Gateway(chat.into()), conduit), None);
        loop {
            match smol::block_on(poll_fn(|context| dialogue.poll_next(context))) {
                Step::Up(connected) => dialogue.begin(connected.warm),
                Step::Chat(ChatEvent::Answered(_, result)) => {
                    answer = Some(result);
                    dialogue.close();
                }
                Step::Chat(_) | Step::Down(_) => {}
                Step::Ended(Some(error)) if !matches!(answer, Some(Ok(_))) => return Err(error),
                Step::Ended(_) => {
                    return Ok(answer.unwrap_or(Err(RequestError::Unanswered(TurnError::NotSent)))?);
                }
            }
        }
    }

    /// At most `limit` of the host's stored conversations, last active first.
    pub fn conversations(&self, pairing: &Pairing, limit: usize) -> Result<Vec<Listed>> {
        Ok(Listed::read(&self.ask_gateway(pairing, Listed::METHOD, json!({ "limit": limit }))?))
    }
}

pub(crate) enum Machine {
    Gateway(Box<Chat>),
    Typed(Box<TypedChat>),
}

/// The two machines have the same methods for all but what the typed stream cannot do.
macro_rules! either {
    ($machine:expr, $chat:ident => $call:expr) => {
        match $machine {
            $crate::dialogue::Machine::Gateway($chat) => $call,
            $crate::dialogue::Machine::Typed($chat) => $call,
        }
    };
}
pub(crate) use either;

pub(crate) enum Step {
    /// The machine waits for [`Dialogue::begin`].
    Up(Box<Connected>),
    Down(Failure),
    Chat(ChatEvent),
    /// It comes after the machine's last event.
    Ended(Option<Error>),
}

pub(crate) struct Dialogue {
    pub(crate) machine: Machine,
    pub(crate) conduit: Conduit,
    alarm: Alarm,
    ended: Option<Option<Error>>,
}

impl Dialogue {
    pub(crate) fn new(machine: Machine, conduit: Conduit) -> Self {
        Self { machine, conduit, alarm: Alarm::new(), ended: None }
    }

    pub(crate) fn begin(&mut self, warm: Option<Warm>) {
        match (&mut self.machine, warm) {
            (Machine::Gateway(chat), Some(warm)) => chat.adopt(now(), warm),
            (machine, _) => either!(machine, chat => chat.handle_connected(now())),
        }
    }

    pub(crate) fn interrupt(&mut self) {
        match &mut self.machine {
            Machine::Gateway(chat) => chat.interrupt(now()),
            Machine::Typed(chat) => {
                if chat.interrupt() {
                    chat.handle_disconnected(None);
                    self.conduit.reopen();
                }
            }
        }
    }

    pub(crate) fn close(&mut self) {
        self.flush();
        let warm = if let Machine::Gateway(chat) = &mut self.machine { chat.hand_back() } else { None };
        self.conduit.close(warm);
    }

    pub(crate) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Step> {
        loop {
            self.flush();
            if let Some(event) = either!(&mut self.machine, chat => chat.poll_event()) {
                return Poll::Ready(Step::Chat(event));
            }
            if let Some(error) = self.ended.take() {
                return Poll::Ready(Step::Ended(error));
            }
            if self.alarm.rings(either!(&self.machine, chat => chat.poll_timeout()), context) {
                either!(&mut self.machine, chat => chat.handle_timeout(now()));
                continue;
            }
            match self.conduit.poll_next(context) {
                Poll::Ready(Traffic::Envelopes(lines)) => {
                    let now = now();
                    either!(&mut self.machine, chat => Envelopes::split(&lines).for_each(|text| chat.handle_text(now, text)));
                }
                Poll::Ready(Traffic::Up(connected)) => return Poll::Ready(Step::Up(connected)),
                Poll::Ready(Traffic::Down(cause)) => {
                    either!(&mut self.machine, chat => chat.handle_disconnected(Some(cause.clone())));
                    return Poll::Ready(Step::Down(cause));
                }
                Poll::Ready(Traffic::Ended(error)) => {
                    let cause =
                        if let Some(Error::Connect(_, cause)) = &error { Some(cause.clone()) } else { None };
                    either!(&mut self.machine, chat => chat.handle_disconnected(cause));
                    either!(&mut self.machine, chat => chat.handle_stopped());
                    self.ended = Some(error);
                }
                Poll::Pending => return Poll::Pending,
            }
        }
    }

    fn flush(&mut self) {
        while let Some(message) = either!(&mut self.machine, chat => chat.poll_transmit()) {
            self.conduit.send(message);
        }
    }
}
