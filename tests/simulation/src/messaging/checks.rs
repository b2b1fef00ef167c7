//! The bridge's promises, judged from outside: by what the agent was given and what the messenger shows.
//!
//! Each of the owner's messages is a tag such as `<7>`. The agent repeats the tags of its prompt in its answer, and
//! the bridge quotes the messages that it gives up on.

use std::collections::{BTreeMap, BTreeSet};

use hermes_relay_loopback::messenger::{Sent, Service};
use serde_json::Value;

use super::{GROUP, Script};
use crate::Ms;
use crate::coverage::{Coverage, Seen};

const WINDOW: Ms = 55_000;
/// How the replies end that hold no tag.
const WORDLESS: [&str; 2] = ["Stopped.", "(end_turn)."];

#[derive(Default)]
pub(super) struct Checks {
    pub(super) coverage: Coverage,
    /// The monotonic clock and the wall clock.
    pub(super) now: (Ms, Ms),
    letters: Vec<Letter>,
    /// The first message of each turn.
    turns: Vec<usize>,
    sessions: BTreeMap<&'static str, String>,
    asks: Vec<Ask>,
    /// How many sends have been judged.
    judged: usize,
    wordless: BTreeMap<String, usize>,
    pub(super) warned_of_gap: BTreeSet<String>,
}

/// One of the owner's messages.
struct Letter {
    place: &'static str,
    script: Script,
    was_run: bool,
    was_answered: bool,
    may_have_expired: bool,
}

struct Ask {
    at: (Ms, Ms),
    has_yes: bool,
    is_open: bool,
}

impl Checks {
    /// The text of a new message.
    pub(super) fn written(&mut self, place: &'static str, script: Script) -> String {
        self.letters.push(Letter {
            place,
            script,
            was_run: false,
            was_answered: false,
            may_have_expired: false,
        });
        format!("<{}>", self.letters.len() - 1)
    }

    pub(super) fn expired(&mut self) {
        self.letters.iter_mut().for_each(|letter| letter.may_have_expired = true);
    }

    /// What the agent is to do, and to say.
    pub(super) fn prompted(
        &mut self,
        session: &str,
        prompt: &str,
        known: &BTreeSet<String>,
    ) -> (Script, String) {
        let paragraphs =
            || prompt.split("\n\n").filter(|it| !it.starts_with("[My previous message was stopped"));
        let numbers: Vec<_> = paragraphs().flat_map(tags).collect();
        require!(
            numbers.len() == paragraphs().count(),
            "only the owner's messages become prompts",
            "{prompt:?}"
        );
        let Letter { place, script, .. } = self.letters[numbers[0]];
        require!(self.unanswered_turns(place) == 0, "a reply is posted before the next turn", "{prompt:?}");
        for &number in &numbers {
            let is_late =
                self.letters[number + 1..].iter().any(|later| later.place == place && later.was_run);
            let letter = &mut self.letters[number];
            require!(!letter.was_run, "no turn runs twice", "<{number}>");
            require!(!letter.was_answered, "what was given up on is not run", "<{number}>");
            require!(!is_late && letter.place == place, "a conversation's turns run in order", "<{number}>");
            letter.was_run = true;
        }
        require!(place != GROUP || numbers.len() == 1, "each invocation has a turn of its own");
        self.turns.push(numbers[0]);
        if let Some(before) = self.sessions.insert(place, session.into()).filter(|before| before != session) {
            require!(!known.contains(&before), "a conversation keeps its session", "{place}");
            self.coverage.saw(Seen::SessionLost);
        }
        self.coverage.saw_if(numbers.len() > 1, Seen::MessagesJoined);
        (script, paragraphs().collect())
    }

    pub(super) fn saw_turns(&mut self, count: usize) {
        self.coverage.saw_if(count == 4, Seen::FourTurnsAtOnce);
    }

    /// The number of a new request for permission.
    pub(super) fn asked(&mut self) -> u64 {
        self.asks.push(Ask { at: self.now, has_yes: false, is_open: true });
        self.asks.len() as u64 - 1
    }

    /// The owner said yes to the request that has `title`, where it was asked or at the keyboard.
    pub(super) fn approved(&mut self, title: &str) {
        self.asks[title.parse::<usize>().expect("a title is a number")].has_yes = true;
    }

    pub(super) fn answered(&mut self, number: u64, outcome: &Value) {
        let (ask, (uptime, wall)) = (&mut self.asks[number as usize], self.now);
        require!(std::mem::take(&mut ask.is_open), "a request is answered once");
        require!(uptime <= ask.at.0 + WINDOW + 10, "a request is answered within 55 s");
        require!(outcome["optionId"] != "always", "a yes is never widened");
        if outcome["optionId"] == "once" {
            require!(ask.has_yes, "nothing is allowed without the owner's yes");
            require!(wall <= ask.at.1 + WINDOW + 10, "a late yes allows nothing");
            self.coverage.saw(Seen::AskAllowed);
        }
    }

    /// Judges the sends since the last call.
    pub(super) fn follow(&mut self, service: &Service) {
        require!(service.breaches.is_empty(), "the messenger's contract is kept", "{:?}", service.breaches);
        service.sent[self.judged..].iter().for_each(|sent| self.posted(sent));
        self.judged = service.sent.len();
    }

    /// What is still owed. It must be nothing once the network has healed.
    pub(super) fn owed(&self) -> Option<String> {
        self.letters.iter().enumerate().find_map(|(number, letter)| {
            let is_excused = letter.may_have_expired && self.warned_of_gap.contains(letter.place);
            let is_done = if letter.was_run { self.unanswered_turns(letter.place) == 0 } else { is_excused };
            (!is_done && !letter.was_answered).then(|| format!("<{number}>"))
        })
    }

    fn posted(&mut self, sent: &Sent) {
        let text = sent.text();
        require!(
            !text.contains("HISTORY") && !text.contains("REASONING"),
            "only the answer is posted",
            "{text:.80}"
        );
        require!(sent.data().is_none() || sent.conversation != GROUP, "no approval is asked in a group");
        let numbers: BTreeSet<_> = tags(&text).collect();
        for &number in &numbers {
            let letter = &mut self.letters[number];
            require!(
                !std::mem::replace(&mut letter.was_answered, true),
                "no reply is posted twice",
                "<{number}>"
            );
            require!(letter.place == sent.conversation, "a reply goes where its message was", "<{number}>");
            let denies_running = text.contains("Nothing ran") || text.contains("Stopped before");
            require!(!letter.was_run || !denies_running, "the owner is told the truth", "{text:.80}");
        }
        if numbers.is_empty() && WORDLESS.iter().any(|ending| text.ends_with(ending)) {
            *self.wordless.entry(sent.conversation.clone()).or_default() += 1;
            require!(self.unanswered_turns(&sent.conversation) >= 0, "no reply is posted twice", "{text}");
        }
        if text.contains("may never reach the agent") {
            self.warned_of_gap
                .insert(if text.contains("in a group") { GROUP } else { &sent.conversation }.into());
        }
        self.coverage.saw_if(sent.conversation == GROUP, Seen::GroupAnswered);
        self.coverage.saw_if(sent.data().is_none() && sent.parts().len() > 1, Seen::ReplySplit);
        for (words, situation) in [
            ("The bridge stopped during", Seen::KilledTurnReported),
            ("The agent ended during", Seen::CrashedTurnReported),
            ("had not stopped 10 s after", Seen::StuckAgentRestarted),
            ("Stopped.", Seen::StoppedByMessage),
            ("may never reach the agent", Seen::GapReported),
            ("ran out with no answer", Seen::AskExpired),
            ("could not be delivered", Seen::AskUndelivered),
            ("approvals are asked in private", Seen::AskHadNoHome),
            ("at the keyboard", Seen::AskedAtKeyboard),
            ("none with the id", Seen::LateVerdict),
            ("+new", Seen::DiffShown),
        ] {
            self.coverage.saw_if(text.contains(words), situation);
        }
    }

    fn unanswered_turns(&self, place: &str) -> isize {
        let firsts = self.turns.iter().map(|first| &self.letters[*first]);
        let untagged = firsts.filter(|letter| letter.place == place && !letter.was_answered).count();
        untagged as isize - self.wordless.get(place).map_or(0, |count| *count as isize)
    }
}

fn tags(text: &str) -> impl Iterator<Item = usize> {
    text.split('<').skip(1).filter_map(|rest| rest.split_once('>')?.0.parse().ok())
}
