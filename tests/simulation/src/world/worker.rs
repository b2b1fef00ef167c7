//! The workers that survey and execute, and the user who is asked.

use hermes_relay_core::grants::{Answer, QuestionId};
use hermes_relay_core::router::ToolEvent;
use hermes_relay_core::service::control::Request;
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::work::{Approval, Done, Permit, Work};
use serde_json::Value;

use super::{Local, World};
use crate::call::{Choice, Deed, Disk, EDITED_PATCH};
use crate::checks::Dispatch;
use crate::coverage::Seen;

impl World<'_> {
    pub(super) fn tool_event(&mut self, index: usize, event: ToolEvent) {
        let node = &mut self.nodes[index];
        let ledger = &mut node.ledger;
        match event {
            ToolEvent::Work(work) => {
                let executes = matches!(work, Work::Execute(_));
                let dispatch = ledger.work(&self.clock, work);
                let Dispatch { call, surveys, .. } = ledger.dispatches[dispatch];
                if let Some(post) = node.post.as_ref().filter(|_| surveys == 0) {
                    require!(
                        post.roster.awaited(self.clock.uptime()) == 0,
                        "a successor waits for the lenders"
                    );
                    self.seen
                        .saw_if(post.roster.is_lent() && call.deed.is_relative(), Seen::LentDirectoryUsed);
                }
                let takes = if executes { call.work_takes } else { call.survey_takes / 2 };
                self.later(takes, Local::WorkEnds { node: index, dispatch });
            }
            ToolEvent::Cancel(call) => {
                let dispatch = ledger.cancelled(call);
                if !ledger.dispatches[dispatch].call.ignores_cancel {
                    self.later(1, Local::WorkEnds { node: index, dispatch });
                }
            }
            ToolEvent::Ask(question) => {
                ledger.asked(self.clock.now, &question);
                if let Some((delay, choice)) = ledger.dispatches[ledger.current].call.answer {
                    self.later(
                        delay,
                        Local::UserAnswers { node: index, question: question.id.clone(), choice },
                    );
                }
            }
            ToolEvent::Closed(id) => ledger.question_closed(&id),
            ToolEvent::Audit(entry) => ledger.audited(&entry),
            ToolEvent::Advertised(_) | ToolEvent::Computer(_) => {}
        }
    }

    pub(super) fn work_ends(&mut self, index: usize, number: usize) {
        let node = &mut self.nodes[index];
        let dispatch = &mut node.ledger.dispatches[number];
        let Some(work) = dispatch.work.take_if(|_| node.alive) else { return };
        let done = match work {
            _ if dispatch.cancelled && !dispatch.call.ignores_cancel => work.fail(ToolError::aborted()),
            Work::Survey(survey) => {
                let subject = &mut dispatch.subject;
                if dispatch.surveys == 0 {
                    subject.path = subject.path.map(|path| self.disk.follow(path));
                } else if subject.deed.writes() {
                    subject.replaces = subject.path.map(|path| self.disk.version(path));
                }
                dispatch.surveys += 1;
                survey.run(&self.disk)
            }
            Work::Execute(permit) => execute(permit, dispatch, &mut self.disk),
        };
        note!(self, "client {index} gets {done:?}");
        node.ledger.current = number;
        node.client.handle_done(self.clock.time(), done);
        self.pump(index);
    }

    /// The user answers at a reviewer's terminal, or else with `grants approve` or through a daemon's grant bridge.
    pub(super) fn user_answers(&mut self, index: usize, question: QuestionId, choice: Choice) {
        let node = &mut self.nodes[index];
        let Some(post) = &node.post else { return };
        note!(self, "user: {choice:?} {question}");
        let answer = match choice {
            Choice::Approve => Answer::Approve,
            Choice::ForAWhile => Answer::ForAWhile,
            Choice::Always => Answer::Always,
            Choice::Edit => Answer::Edit(EDITED_PATCH.into()),
            Choice::Reject => Answer::Reject(None),
        };
        let is_there = |&front: &usize| self.processes.iter().any(|process| process.front == Some(front));
        let reviewer = post.roster.reviewers().map(|front| front.0 as usize).find(is_there);
        if let Some(front) = reviewer {
            self.front_sends(front, Some(Request::Answer(question, answer)));
        } else if matches!(choice, Choice::ForAWhile | Choice::Always) {
            self.command(Request::Answer(question, answer));
        } else if post.daemon {
            let router = node.client.tools().expect("a service's client has tools");
            let taken = router.handle_answer(self.clock.time(), &question, answer.clone());
            node.ledger.answered(self.clock.now, &question, &answer, taken);
            self.pump(index);
        }
    }
}

fn execute(permit: Permit, dispatch: &mut Dispatch, disk: &mut Disk) -> Done {
    let subject = dispatch.subject;
    let confirmed = permit.confirm(disk);
    let changed = matches!(subject.deed, Deed::Write(_))
        && permit.approval() != Approval::Auto
        && subject.replaces != subject.path.map(|path| disk.version(path));
    require!(confirmed.is_err() == changed, "an approved write replaces only what was shown");
    if let Some(path) = subject.path.filter(|_| subject.deed.writes() && !changed) {
        disk.change(path);
    }
    let result = if subject.deed == Deed::RunLoud { "\0".repeat(700_000).into() } else { Value::Null };
    let done = permit.finish(confirmed.map(|()| result));
    dispatch.succeeded = done.error().is_none();
    done
}
