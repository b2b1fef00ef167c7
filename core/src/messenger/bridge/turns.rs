//! A turn's life, from the queue to its one reply.

use std::mem::take;
use std::time::Duration;

use super::{Bridge, Event, Life, Settlement};
use crate::acp::StopReason;
use crate::messenger::ledger::{Binding, Entry};
use crate::messenger::report::Report;
use crate::messenger::{Address, Care, Ending, EngineEvent, Halt, Messenger, POST_BYTES, Post};
use crate::{Time, text};

/// Hermes runs no more than this many turns at once.
const TURNS: usize = 4;
/// The least time between two messages about a turn's progress. It leaves most of the rate limit to replies.
const PACE: Duration = Duration::from_secs(2);
/// How many characters of a message are quoted, to say which one is meant.
const QUOTE: usize = 60;

pub(super) const BRIDGE_STOPPED: &str = "The bridge stopped during this turn";
const RESTARTED: &str = "The earlier session could not be continued, so the agent has started a new one and does \
    not remember this conversation.";
const DISREGARD: &str = "[My previous message was stopped before you answered. Do not act on it, unless this one \
    asks you to.]";

pub(super) struct Turn {
    pub(super) at: Address,
    pub(super) report: Report,
    /// What the owner could not be told on the way.
    pub(super) remarks: Vec<String>,
    pub(super) denials: usize,
    /// The key of the progress message that is on its way.
    posting: Option<String>,
    next_progress: Time,
}

impl Turn {
    pub(super) fn progress_due(&self) -> Option<Time> {
        let is_wanted = self.report.has_progress() && !self.at.is_group();
        (is_wanted && self.posting.is_none()).then_some(self.next_progress)
    }

    pub(super) fn posted(&mut self, key: &str) {
        self.posting.take_if(|posting| posting == key);
    }

    fn post_progress(&mut self, now: Time, messenger: &mut impl Messenger, nonce: u64) {
        let post = Post::new(self.at.clone(), [nonce.to_string().as_str()], &self.report.take_progress());
        (self.posting, self.next_progress) = (Some(post.key.clone()), now + PACE);
        messenger.post(now, post, Care::Passing);
    }
}

impl<M: Messenger> Bridge<M> {
    /// Sessions are opened while messages are still being gathered, which hides that wait.
    pub(super) fn start_turns(&mut self, now: Time) {
        let mut ready = Vec::new();
        for (id, conversation) in self.ledger.conversations.iter().filter(|(_, it)| !it.waiting.is_empty()) {
            let fits = |it: &&Binding| it.engine == self.setup.preset.name() && it.cwd == self.setup.cwd;
            self.engine.open(
                now,
                id,
                conversation.binding.as_ref().filter(fits).map(|it| it.session_id.as_str()),
            );
            let is_complete =
                !self.gathering.contains_key(id) || conversation.batch_len() < conversation.waiting.len();
            let owes_post = self.ledger.outbox.iter().any(|post| post.to.conversation == *id);
            if is_complete && !owes_post && self.engine.can_prompt(id) {
                ready.push(id.clone());
            }
        }
        // Always taking the first would let four busy conversations starve a fifth.
        self.rng.shuffle(&mut ready);
        ready
            .into_iter()
            .take(TURNS.saturating_sub(self.turns.len()))
            .for_each(|id| self.start_turn(now, id));
    }

    pub(super) fn show_progress(&mut self, now: Time) {
        for (id, turn) in &mut self.turns {
            let is_asking = self.asks.values().any(|ask| ask.turn == *id);
            let label =
                if is_asking { "Waiting for approval" } else { turn.report.doing().unwrap_or("Working") };
            self.messenger.show_work(now, &turn.at, label);
            if turn.progress_due().is_some_and(|due| now.reached(due)) {
                turn.post_progress(now, &mut self.messenger, self.rng.u64(..));
            }
        }
    }

    /// Stops a conversation's turn, and those that wait behind it. Says whether there was any.
    pub(super) fn stop(&mut self, now: Time, id: &str) -> bool {
        self.engine.cancel(now, id);
        self.withdraw_asks(now, id);
        let waiting = take(&mut self.record().conversation(id).waiting);
        for batch in waiting.chunk_by(|one, next| one.at.invocation == next.at.invocation) {
            self.reply(now, batch, &format!("Stopped before the agent was given:\n{}", quote(batch)));
        }
        !waiting.is_empty() || self.turns.contains_key(id)
    }

    pub(super) fn follow_engine(&mut self, now: Time, event: EngineEvent) {
        match event {
            _ if !self.is_open() => {}
            EngineEvent::Ready(agent) => {
                self.life = Life::Running;
                self.events.push_back(Event::EngineReady(agent));
            }
            EngineEvent::Opened(id, session_id) => self.bind(&id, session_id),
            EngineEvent::NotOpened(id, why) => self.turn_away(now, &id, &why),
            EngineEvent::Update(id, update) => {
                if let Some(turn) = self.turns.get_mut(&id) {
                    turn.report.add(update);
                }
            }
            EngineEvent::Asked(id, request, ask) => self.ask(now, &id, request, ask),
            EngineEvent::Withdrawn(request) => self.withdraw_ask(now, &request),
            EngineEvent::Ended(id, Ok(reason)) => self.finish(now, &id, Ok(reason)),
            EngineEvent::Ended(id, Err(why)) => {
                self.finish(now, &id, Err(&format!("The agent failed ({why})")))
            }
            EngineEvent::Gone(ending, _)
                if matches!(self.life, Life::Starting) || matches!(ending, Ending::Incompatible(_)) =>
            {
                self.close(now, Some(Halt::Engine(ending.to_string())));
            }
            EngineEvent::Gone(ending, unopened) => {
                self.events.push_back(Event::EngineGone(ending.to_string()));
                self.abandon_turns(now, &format!("The agent ended during this turn ({ending})"));
                // They try again after a restart that was ours. After any other, that could go on for ever.
                for id in unopened.iter().filter(|_| !ending.is_restart()) {
                    self.turn_away(now, id, &ending.to_string());
                }
            }
        }
    }

    /// Ends every recorded turn, whether this process began it or an earlier one.
    pub(super) fn abandon_turns(&mut self, now: Time, what_happened: &str) {
        let running = self.ledger.conversations.iter().filter(|(_, it)| !it.running.is_empty());
        for id in running.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.finish(now, &id, Err(what_happened));
        }
    }

    fn bind(&mut self, id: &str, session_id: String) {
        let (engine, cwd) = (self.setup.preset.name().into(), self.setup.cwd.clone());
        let binding = Some(Binding { engine, session_id, cwd });
        if self.ledger.conversations.get(id).is_some_and(|conversation| conversation.binding != binding) {
            let conversation = self.record().conversation(id);
            conversation.restarted = std::mem::replace(&mut conversation.binding, binding).is_some();
            conversation.unanswered = false;
        }
    }

    fn start_turn(&mut self, now: Time, id: String) {
        let conversation = self.record().conversation(&id);
        conversation.running = conversation.take_batch();
        let last = conversation.running.last().expect("something was waiting");
        let preface = (conversation.unanswered && !last.is_command()).then_some(DISREGARD);
        let texts = preface.into_iter().chain(conversation.running.iter().map(|entry| entry.text.as_str()));
        let (prompt, at) = (texts.collect::<Vec<_>>().join("\n\n"), last.at.clone());
        self.engine.prompt(&id, prompt);
        let report = Report::default();
        let turn = Turn { at, report, remarks: Vec::new(), denials: 0, posting: None, next_progress: now };
        self.turns.insert(id.clone(), turn);
        self.events.push_back(Event::TurnStarted(id));
    }

    fn finish(&mut self, now: Time, id: &str, outcome: Result<StopReason, &str>) {
        self.withdraw_asks(now, id);
        let (mut answer, mut remarks) = (String::new(), Vec::new());
        if let Some(mut turn) = self.turns.remove(id) {
            turn.report.close_calls();
            if turn.report.has_progress() && !turn.at.is_group() {
                turn.post_progress(now, &mut self.messenger, self.rng.u64(..));
            }
            (answer, remarks) = (turn.report.answer().into(), turn.remarks);
        }
        let conversation = self.record().conversation(id);
        let batch = take(&mut conversation.running);
        let Some(last) = batch.last() else { return };
        if !last.is_command() {
            conversation.unanswered =
                answer.is_empty() && matches!(outcome, Ok(StopReason::Cancelled) | Err(_));
        }
        let restarted = take(&mut conversation.restarted).then(|| RESTARTED.to_owned());
        let failure = match outcome {
            Err(what_happened) => Some(what_happened.into()),
            // Hermes reports some failures as an ordinary answer.
            Ok(_) => answer.starts_with("Error:").then(|| text::shorten(&answer, 4 * QUOTE).into()),
        };
        let ending = match outcome {
            Ok(StopReason::EndTurn) if !answer.is_empty() => None,
            Ok(reason) => Some(explain(reason).into()),
            Err(what_happened) => Some(format!(
                "{what_happened}. Tools may have partly run. It was not run again; to retry, send it again:\n{}",
                quote(&batch)
            )),
        };
        // The end of a very long reply is cut off.
        let (before, after) = if answer.len() > POST_BYTES / 2 { (ending, None) } else { (None, ending) };
        let paragraphs = restarted.into_iter().chain(remarks).chain(before).chain([answer]).chain(after);
        self.messenger.hide_work(now, &last.at);
        self.reply(now, &batch, &paragraphs.filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n\n"));
        self.events.push_back(Event::TurnEnded(id.into(), failure));
    }

    /// Answers the next messages of a conversation for which the agent has no session.
    fn turn_away(&mut self, now: Time, id: &str, why: &str) {
        let batch = self.record().conversation(id).take_batch();
        let words = format!("The agent is not available ({why}). Nothing ran; to retry, send it again:");
        self.reply(now, &batch, &format!("{words}\n{}", quote(&batch)));
        self.events.push_back(Event::TurnEnded(id.into(), Some(why.into())));
    }

    fn reply(&mut self, now: Time, batch: &[Entry], words: &str) {
        if let Some(last) = batch.last() {
            self.keep(now, Post::new(last.at.clone(), batch.iter().map(|entry| entry.event.as_str()), words));
        }
    }

    fn withdraw_asks(&mut self, now: Time, turn: &str) {
        self.settle_where(now, |ask| ask.turn == turn, |_| Settlement::Withdrawn);
    }
}

fn quote(batch: &[Entry]) -> String {
    let lines = batch.iter().map(|entry| format!("> {}", text::line(&text::shorten(&entry.text, QUOTE))));
    lines.collect::<Vec<_>>().join("\n")
}

fn explain(reason: StopReason) -> &'static str {
    match reason {
        StopReason::EndTurn => "The agent finished without saying anything (end_turn).",
        StopReason::Cancelled => "Stopped.",
        StopReason::Refusal => "The agent declined to go on (refusal).",
        StopReason::MaxTokens => "The agent reached the limit of its output (max_tokens).",
        StopReason::MaxTurnRequests => "The agent reached the limit of its steps (max_turn_requests).",
        StopReason::Other => "The agent stopped, for a reason that this client does not know.",
    }
}
