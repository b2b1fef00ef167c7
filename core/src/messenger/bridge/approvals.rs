//! The agent's requests for permission. Only the owner's yes, in time, allows anything, and only once.

use std::fmt;

use super::{Bridge, Event};
use crate::acp::{Id, OptionKind, Outcome, RequestPermission};
use crate::messenger::{Address, Card, Care, Messenger, Post, Verdict, card};
use crate::{Time, limits};

/// How many denials of one turn are explained to the owner. An agent in a loop makes any number.
const EXPLAINED: usize = 10;

/// How a request for approval ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Settlement {
    /// The owner said yes or no in the messenger.
    ByMessage(bool),
    /// The user said yes or no at the keyboard.
    AtKeyboard(bool),
    /// Nobody answered within this many seconds or minutes.
    Expired(String),
    /// The question did not reach the messenger, for this reason.
    Undelivered(String),
    /// It could not be asked, for this reason.
    Unaskable(&'static str),
    /// Its turn is over, or the agent took it back.
    Withdrawn,
}

pub(super) struct Ask {
    /// The conversation whose turn waits for it.
    pub(super) turn: String,
    pub(super) deadline: Time,
    request: Id,
    tool: String,
    /// Where it was asked. An answer from anywhere else does not count.
    place: Option<Address>,
    allow: Option<String>,
    reject: Option<String>,
    is_delivered: bool,
}

impl<M: Messenger> Bridge<M> {
    pub(super) fn ask(&mut self, now: Time, turn: &str, request: Id, asked: RequestPermission) {
        let Some(live) = self.turns.get(turn) else {
            return self.engine.answer(&request, Outcome::Cancelled);
        };
        let (call, is_for_group) = (live.report.complete(asked.tool_call), live.at.is_group());
        let option = |kind| asked.options.iter().find(|it| it.kind == kind).map(|it| it.option_id.clone());
        let mut yeses = asked.options.iter().filter(|it| it.kind == OptionKind::AllowOnce);
        let choice = yeses.next().filter(|_| yeses.next().is_some()).map(|it| it.name.as_str());
        let ask = Ask {
            turn: turn.into(),
            deadline: now + self.setup.preset.window(),
            request,
            tool: card::tool_name(&call),
            place: self.aside(&live.at),
            allow: option(OptionKind::AllowOnce),
            reject: option(OptionKind::RejectOnce),
            is_delivered: false,
        };
        let mut ids = std::iter::repeat_with(|| Card::new_id(&mut self.rng));
        let id = ids.find(|id| !self.asks.contains_key(id)).expect("the ids never run out");
        let question = match (&ask.place, &ask.allow) {
            _ if self.asks.len() >= limits::APPROVALS => Err("too many other requests are open"),
            (None, _) => {
                Err("approvals are asked in private; write to this agent directly once, then try again")
            }
            (_, None) => Err("the agent offers no way to allow it just once"),
            (Some(place), Some(_)) => Card::new(id.clone(), &call, choice).map(|card| (place.clone(), card)),
        };
        self.asks.insert(id.clone(), ask);
        match question {
            Err(why) => self.settle(now, &id, Settlement::Unaskable(why)),
            Ok((to, card)) => {
                self.record().asks.push(id.clone());
                let text = card.question(self.setup.preset.title(), is_for_group, self.setup.preset.window());
                self.events.push_back(Event::Asked(card.clone()));
                self.messenger.post(now, Post { key: key(&id), to, text, card: Some(card) }, Care::Urgent);
            }
        }
    }

    /// Says whether the verdict, written `at`, was for an open request.
    pub(super) fn take_verdict(&mut self, now: Time, at: &Address, verdict: &Verdict) -> bool {
        let place = self.asks.get(&verdict.id).and_then(|ask| ask.place.as_ref());
        let counts = place.is_some_and(|place| place.conversation == at.conversation);
        if counts {
            self.settle(now, &verdict.id, Settlement::ByMessage(verdict.allows));
        }
        counts
    }

    pub(super) fn question_posted(&mut self, now: Time, posted: &str, outcome: Result<(), String>) {
        let Some((id, ask)) = self.asks.iter_mut().find(|(id, _)| key(id) == posted) else { return };
        ask.is_delivered = outcome.is_ok();
        if let (id, Err(why)) = (id.clone(), outcome) {
            self.settle(now, &id, Settlement::Undelivered(why));
        }
    }

    pub(super) fn expire_asks(&mut self, now: Time) {
        let window = self.setup.preset.window();
        let why = |ask: &Ask| match ask.is_delivered {
            true => Settlement::Expired(card::span(window)),
            false => Settlement::Undelivered("the messenger did not take it in time".into()),
        };
        self.settle_where(now, |ask| now.reached(ask.deadline), why);
    }

    pub(super) fn withdraw_ask(&mut self, now: Time, request: &Id) {
        self.settle_where(now, |ask| ask.request == *request, |_| Settlement::Withdrawn);
    }

    pub(super) fn settle_where(
        &mut self,
        now: Time,
        picks: impl Fn(&Ask) -> bool,
        how: impl Fn(&Ask) -> Settlement,
    ) {
        let picked = self.asks.iter().filter(|(_, ask)| picks(ask)).map(|(id, ask)| (id.clone(), how(ask)));
        picked.collect::<Vec<_>>().into_iter().for_each(|(id, settlement)| self.settle(now, &id, settlement));
    }

    pub(super) fn settle(&mut self, now: Time, id: &str, settlement: Settlement) {
        let Some(Ask { turn, request, tool, place, allow, reject, .. }) = self.asks.remove(id) else {
            return;
        };
        let option = match settlement {
            Settlement::ByMessage(true) | Settlement::AtKeyboard(true) => allow,
            Settlement::Withdrawn => None,
            _ => reject,
        };
        self.engine
            .answer(&request, option.map_or(Outcome::Cancelled, |option_id| Outcome::Selected { option_id }));
        self.messenger.withdraw(&key(id));
        self.record().asks.retain(|open| open != id);

        let notice = format!("{tool}\nThat request ({id}) was {settlement}.");
        let is_answer = matches!(settlement, Settlement::AtKeyboard(_));
        let is_known = matches!(settlement, Settlement::ByMessage(_) | Settlement::Withdrawn);
        self.events.push_back(Event::Settled(id.into(), settlement));
        let Some(turn) = self.turns.get_mut(&turn).filter(|_| !is_known) else { return };
        turn.denials += usize::from(!is_answer);
        match place {
            _ if !is_answer && turn.denials > EXPLAINED => {}
            Some(place) => {
                let post = Post::new(place, [turn.at.message.as_str(), id], &notice);
                self.keep(now, post);
            }
            None => turn.remarks.push(notice),
        }
    }
}

/// Completes "the request was …".
impl fmt::Display for Settlement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = |allows: &bool| if *allows { "allowed once" } else { "denied" };
        match self {
            Self::ByMessage(allows) => write!(f, "{} in the messenger", verb(allows)),
            Self::AtKeyboard(allows) => write!(f, "{} at the keyboard", verb(allows)),
            Self::Expired(span) => write!(f, "denied, as its {span} ran out with no answer"),
            Self::Undelivered(why) => write!(f, "denied, as the question could not be delivered ({why})"),
            Self::Unaskable(why) => write!(f, "denied without asking: {why}"),
            Self::Withdrawn => f.write_str("withdrawn"),
        }
    }
}

fn key(id: &str) -> String {
    format!("agent-perm-{id}")
}
