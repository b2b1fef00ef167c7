//! Each yes allows one run of exactly what was shown, for two minutes, unless something voids it.

use hermes_relay_core::grants::{Answer, Question, QuestionId};
use hermes_relay_core::limits;
use hermes_relay_core::policy::Rule;

use crate::Ms;
use crate::call::Deed;
use crate::coverage::{Coverage, Seen};

const GOOD_FOR: Ms = 120_000;

/// What makes two calls identical.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Subject {
    pub(crate) deed: Deed,
    pub(crate) path: Option<&'static str>,
    /// The version of the file that it would replace.
    pub(crate) replaces: Option<u32>,
}

struct Yes {
    subject: Subject,
    edited: bool,
    given: Ms,
}

#[derive(Default)]
pub(crate) struct Consent {
    questions: Vec<(QuestionId, Subject, Vec<Rule>)>,
    unspent: Vec<Yes>,
    /// Whether the newest yes was given in this very step.
    fresh: bool,
    pub(super) seen: Coverage,
}

impl Consent {
    pub(crate) fn open_questions(&self) -> impl Iterator<Item = &QuestionId> + Clone {
        self.questions.iter().map(|(id, ..)| id)
    }

    /// The core has taken an answer, or has said that its question is closed. Returns the rules that were on offer.
    pub(super) fn answered(&mut self, now: Ms, id: &QuestionId, answer: &Answer, taken: bool) -> Vec<Rule> {
        let question = self.questions.iter().find(|(open, ..)| open == id);
        let adds_rules = matches!(answer, Answer::ForAWhile | Answer::Always);
        let is_only_once = adds_rules && question.is_some_and(|(.., offer)| offer.is_empty());
        if !taken {
            self.seen.saw(if is_only_once { Seen::OnlyOnce } else { Seen::AnswerTooLate });
            return Vec::new();
        }
        require!(!is_only_once, "a question that offers no rule is approved only once");
        require!(question.is_some(), "only an open question takes an answer");
        let (_, subject, offer) = question.expect("that was just required").clone();
        let edited = matches!(answer, Answer::Edit(_)) && matches!(subject.deed, Deed::Patch(_));
        if *answer == Answer::Approve || adds_rules || edited {
            self.unspent.push(Yes { subject, edited, given: now });
            self.fresh = true;
        }
        offer
    }

    pub(super) fn asked(&mut self, now: Ms, question: &Question, subject: Subject) {
        for yes in &self.unspent {
            let in_time = now < yes.given + GOOD_FOR;
            require!(yes.subject != subject || !in_time, "a pass spares the identical call its question");
            self.seen.saw_if(yes.subject == subject, Seen::PassExpired);
            let but_for_the_file = Subject { replaces: subject.replaces, ..yes.subject };
            self.seen.saw_if(in_time && but_for_the_file == subject, Seen::PassForChangedFile);
        }
        self.questions.push((question.id.clone(), subject, question.offer.clone()));
        require!(self.questions.len() <= limits::APPROVALS, "open questions are bounded");
    }

    pub(super) fn closed(&mut self, id: &QuestionId) {
        let closed = self.questions.extract_if(.., |(open, ..)| open == id).count();
        require!(closed == 1, "a question is closed once");
    }

    /// Uses up the yes behind a permit. Returns whether that was a pass.
    pub(super) fn spend(&mut self, now: Ms, subject: Subject, edited: bool) -> bool {
        let fits = |yes: &Yes| yes.subject == subject && yes.edited == edited && now < yes.given + GOOD_FOR;
        let mut unspent = self.unspent.iter();
        let found = if self.fresh { unspent.rposition(fits) } else { unspent.position(fits) };
        require!(found.is_some(), "a yes is used once, in time, for the identical plan", "{subject:?}");
        self.unspent.remove(found.expect("that was just required"));
        self.seen.saw_if(!self.fresh, Seen::PassSpent);
        !self.fresh
    }

    pub(super) fn void(&mut self) {
        self.seen.saw_if(!self.unspent.is_empty(), Seen::PassVoided);
        self.unspent.clear();
    }

    pub(super) fn end_step(&mut self) {
        self.fresh = false;
    }
}
