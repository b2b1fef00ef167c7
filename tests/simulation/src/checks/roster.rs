//! Who has joined one tool service, what they lend it, and what they have been told.

use hermes_relay_core::grants::QuestionId;
use hermes_relay_core::service::FrontId;
use hermes_relay_core::service::control::{Ending, Notice};

use crate::Ms;
use crate::call::Folder;
use crate::schedule::Program;

/// How long a successor waits for its predecessor's lenders.
const REJOIN: Ms = 3_000;

/// The count in a status, and the processes that it stood for, a bit each.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lenders {
    pub(crate) count: usize,
    pub(crate) processes: u64,
}

struct Member {
    front: FrontId,
    process: usize,
    program: Program,
    shown: Vec<QuestionId>,
    told: Option<Ending>,
}

pub(crate) struct Roster {
    members: Vec<Member>,
    own: Folder,
    awaited: u64,
    awaited_until: Ms,
}

impl Roster {
    pub(crate) fn new(uptime: Ms, own: Folder, inherited: Lenders) -> Self {
        Self { members: Vec::new(), own, awaited: inherited.processes, awaited_until: uptime + REJOIN }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.members.iter().any(|member| member.program == Program::ChatWithoutTools)
    }

    pub(crate) fn reviewers(&self) -> impl Iterator<Item = FrontId> {
        let reviews = |member: &&Member| matches!(member.program, Program::Chat { reviewer: true, .. });
        self.members.iter().filter(reviews).map(|member| member.front)
    }

    /// Where relative paths start, unless the lenders differ.
    pub(crate) fn folder(&self) -> Option<Folder> {
        let mut lent = self.members.iter().filter_map(|member| match member.program {
            Program::Chat { folder, .. } => Some(folder),
            _ => None,
        });
        let first = lent.next().unwrap_or(self.own);
        lent.all(|other| other == first).then_some(first)
    }

    pub(crate) fn is_lent(&self) -> bool {
        self.folder().is_some_and(|folder| folder != self.own)
    }

    /// The predecessor's lenders that may still come.
    pub(crate) fn awaited(&self, uptime: Ms) -> u64 {
        if uptime < self.awaited_until { self.awaited } else { 0 }
    }

    /// The processes that a successor would have to wait for.
    pub(crate) fn lenders(&self, uptime: Ms) -> u64 {
        let lending = self.members.iter().filter(|member| member.program != Program::Daemon);
        lending.fold(self.awaited(uptime), |all, member| all | 1 << member.process)
    }

    pub(crate) fn joined(&mut self, front: FrontId, process: usize, program: Program) {
        if program != Program::Daemon {
            // The service only counts its lenders, so it takes a newcomer for one of those that it awaits.
            let was_awaited = self.awaited & 1 << process != 0;
            self.awaited = if was_awaited { self.awaited ^ 1 << process } else { 0 };
        }
        self.members.push(Member { front, process, program, shown: Vec::new(), told: None });
    }

    pub(crate) fn left(&mut self, front: FrontId) {
        self.members.retain(|member| member.front != front);
    }

    pub(crate) fn notified(&mut self, front: FrontId, notice: &Notice) {
        let Some(member) = self.members.iter_mut().find(|member| member.front == front) else { return };
        require!(member.told.is_none() || matches!(notice, Notice::Done(_)), "no news follows the ending");
        match notice {
            Notice::Ask(question) => member.shown.push(question.id.clone()),
            Notice::Closed(id) => member.shown.retain(|shown| shown != id),
            Notice::Ended(ending) => member.told = Some(ending.clone()),
            Notice::Status(_) | Notice::Done(_) => {}
            Notice::Lent(_)
            | Notice::Envelopes(_)
            | Notice::Recalled(_)
            | Notice::Activity(_)
            | Notice::Scene(_)
            | Notice::Autopilot(_) => {
                unreachable!("no front here borrows or watches")
            }
        }
    }

    pub(crate) fn ended(&self, ending: &Ending) {
        let told = |member: &Member| member.told.as_ref() == Some(ending);
        require!(self.members.iter().all(told), "every front is told why the service ended");
    }

    pub(crate) fn end_step<'a>(&self, open: impl Iterator<Item = &'a QuestionId> + Clone) {
        let shows_them = |member: &Member| open.clone().eq(&member.shown);
        require!(self.members.iter().all(shows_them), "every front shows exactly the open questions");
    }
}
