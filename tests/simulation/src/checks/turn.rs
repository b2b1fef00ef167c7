//! Reply text reaches the user once and in order, a prompt is submitted once, and a turn ends truthfully.

use hermes_relay_core::chat::{ChatEvent, TurnError};

use crate::coverage::{Coverage, Seen};
use crate::schedule::{Prompt, Reply};

/// How many words a whole reply has.
const WORDS: usize = 4;

/// A word of a reply, which names its turn and its place.
pub(crate) fn word(turn: usize, place: usize) -> String {
    format!("#{turn}.{place}")
}

pub(crate) struct Turn {
    pub(crate) prompt: Prompt,
    pub(crate) interrupted: bool,
    number: usize,
    json: bool,
    submitted: bool,
    shown: usize,
}

impl Turn {
    pub(crate) fn new(number: usize, prompt: Prompt, json: bool) -> Self {
        Self { prompt, interrupted: false, number, json, submitted: false, shown: 0 }
    }

    pub(crate) fn submitted(&mut self) {
        require!(!self.submitted, "a prompt is never submitted twice", "turn {}", self.number);
        self.submitted = true;
    }

    /// `gateway_died` is whether any gateway of this client has.
    pub(crate) fn heard(&mut self, event: &ChatEvent, gateway_died: bool, seen: &mut Coverage) {
        match event {
            ChatEvent::Text(text) => {
                for said in text.split_whitespace() {
                    require!(
                        said == word(self.number, self.shown),
                        "text arrives once and in order",
                        "{said}"
                    );
                    self.shown += 1;
                }
            }
            ChatEvent::Json(line) => {
                let own = format!("{}.", self.number);
                let all_own = line.split('#').skip(1).all(|word| word.starts_with(&own));
                require!(all_own, "a turn shows no other turn's events", "{line}");
            }
            ChatEvent::Ended(outcome) => {
                let reply = self.prompt.reply;
                let (truthful, situation) = match outcome {
                    Ok(()) => (self.submitted && (self.json || self.shown == WORDS), Seen::TurnCompleted),
                    Err(TurnError::Failed(why)) => (*why == word(self.number, 0), Seen::TurnFailed),
                    Err(TurnError::Gateway(_)) => (gateway_died, Seen::GatewayDied),
                    Err(TurnError::Interrupted) => (self.interrupted, Seen::TurnInterrupted),
                    Err(TurnError::NotSent) => (!self.submitted, Seen::TurnNotSent),
                    Err(TurnError::CutOff(_)) => (true, Seen::TurnCutOff),
                    Err(TurnError::Stalled) => (reply == Reply::Oversize, Seen::TurnStalled),
                    Err(TurnError::TimedOut(_)) => (true, Seen::TurnTimedOut),
                    Err(TurnError::NotAttached(..) | TurnError::TooLong(_) | TurnError::NoTypedStream(_)) => {
                        (false, Seen::TurnFailed)
                    }
                };
                require!(truthful, "a turn ends for a true reason", "{outcome:?}, after {reply:?}");
                seen.saw(situation);
                seen.saw_if(outcome.is_ok() && reply == Reply::OnlyWhole, Seen::TurnOnlyWhole);
            }
            _ => {}
        }
    }
}
