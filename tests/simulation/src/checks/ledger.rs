//! What one tool service was sent, and what it did about each call.

use std::path::Path;

use hermes_relay_core::access::Level;
use hermes_relay_core::audit::Entry;
use hermes_relay_core::grants::{Answer, Question, QuestionId};
use hermes_relay_core::limits;
use hermes_relay_core::plan::Change;
use hermes_relay_core::policy::Rule;
use hermes_relay_core::work::{Approval, CallId, Permit, Work};

use super::consent::{Consent, Subject};
use super::reference::Settings;
use super::standing::Standing;
use crate::Ms;
use crate::call::{Call, Deed, EDITED_PATCH, Folder};
use crate::coverage::{Coverage, Seen};
use crate::world::Clock;

/// The least time that a reply must be left for its way back.
const WAY_BACK: Ms = 400;
/// How close to the relay's deadline a call may be given up.
const LAST_MOMENTS: Ms = 3_000;

/// One `desktop.command` that the core has read.
pub(crate) struct Dispatch {
    pub(crate) call: Call,
    pub(crate) subject: Subject,
    pub(crate) work: Option<Work>,
    pub(crate) surveys: u8,
    pub(crate) cancelled: bool,
    pub(crate) succeeded: bool,
    request: usize,
    socket: usize,
    /// When it reached the machine, which may have been asleep.
    arrived: Ms,
    /// The uptime at which it was read.
    read: Ms,
    ambiguous: bool,
    duplicate: bool,
    id: Option<CallId>,
    approval: Option<Approval>,
    permitted: Ms,
    asked: bool,
    /// Whether something other than its deadline has given cause to abort it.
    excused: bool,
    replied: bool,
    audited: bool,
    success_audited: bool,
}

pub(crate) struct Ledger {
    pub(crate) dispatches: Vec<Dispatch>,
    pub(crate) consent: Consent,
    /// The dispatch that this step is about.
    pub(crate) current: usize,
    pub(crate) advertised: Option<Vec<String>>,
    open: Vec<usize>,
    standing: Standing,
    /// What stood when the user answered in this step, before that added any rule.
    answered_under: Option<Standing>,
    stopped: bool,
    seen: Coverage,
}

impl Ledger {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            dispatches: Vec::new(),
            consent: Consent::default(),
            current: 0,
            advertised: None,
            open: Vec::new(),
            standing: Standing::new(settings),
            answered_under: None,
            stopped: false,
            seen: Coverage::default(),
        }
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.open.is_empty() && self.consent.open_questions().next().is_none()
    }

    pub(crate) fn owes_replies_on(&self, socket: usize) -> bool {
        self.open
            .iter()
            .map(|&open| &self.dispatches[open])
            .any(|open| open.socket == socket && !open.replied)
    }

    pub(crate) fn add_coverage_to(&self, total: &mut Coverage) {
        total.add(&self.seen);
        total.add(&self.consent.seen);
    }

    /// `folder` is where relative paths should start, if anywhere.
    pub(crate) fn dispatched(
        &mut self,
        clock: &Clock,
        (request, call): (usize, Call),
        socket: usize,
        arrived: Ms,
        folder: Option<Folder>,
    ) {
        let duplicate = self.dispatches.iter().any(|earlier| earlier.request == request);
        self.seen.saw_if(arrived < clock.now, Seen::CallArrivedAsleep);
        self.current = self.dispatches.len();
        self.open.push(self.current);
        self.dispatches.push(Dispatch {
            call,
            subject: Subject {
                deed: call.deed,
                path: call.deed.path(folder.unwrap_or(Folder::Home)),
                replaces: None,
            },
            work: None,
            surveys: 0,
            cancelled: false,
            succeeded: false,
            request,
            socket,
            arrived,
            read: clock.uptime(),
            ambiguous: folder.is_none() && call.deed.is_relative(),
            duplicate,
            id: None,
            approval: None,
            permitted: 0,
            asked: false,
            // Until it has checked the link, the core cannot tell this from a call that came during sleep.
            excused: clock.woke_lately(),
            replied: false,
            audited: false,
            success_audited: false,
        });
    }

    pub(crate) fn reloaded(&mut self, now: Ms, settings: Settings) {
        self.change_policy(now, |standing| standing.read(settings));
    }

    pub(crate) fn set_paused(&mut self, now: Ms, paused: bool) {
        self.change_policy(now, |standing| standing.paused = paused);
    }

    /// Returns the rules that were on offer, if the answer was `taken`.
    pub(crate) fn answered(&mut self, now: Ms, id: &QuestionId, answer: &Answer, taken: bool) -> Vec<Rule> {
        let offer = self.consent.answered(now, id, answer, taken);
        self.answered_under = Some(self.standing.clone());
        self.standing.answered(now, answer, offer.clone());
        self.seen.saw_if(taken && *answer == Answer::Always, Seen::RuleRemembered);
        offer
    }

    pub(crate) fn stop(&mut self) {
        let working = self.open.iter().any(|&open| self.dispatches[open].is_running());
        self.seen.saw_if(working, Seen::EmergencyStoppedWork);
        self.stopped = true;
        self.excuse_all();
    }

    pub(crate) fn excuse_all(&mut self) {
        self.open.iter().for_each(|&open| self.dispatches[open].excused = true);
    }

    pub(crate) fn cancel_requested(&mut self, request: usize) {
        for dispatch in self.dispatches.iter_mut().filter(|dispatch| dispatch.request == request) {
            self.seen.saw_if(!dispatch.replied, Seen::CallCancelled);
            dispatch.excused = true;
        }
    }

    pub(crate) fn disconnected(&mut self, socket: usize) {
        self.seen.saw_if(self.owes_replies_on(socket), Seen::CallLost);
        self.consent.void();
        self.advertised = None;
    }

    /// The core has handed out work. Returns the dispatch that it is for.
    pub(crate) fn work(&mut self, clock: &Clock, work: Work) -> usize {
        let index = self.find(work.call()).unwrap_or(self.current);
        let dispatch = &mut self.dispatches[index];
        require!(*dispatch.id.get_or_insert(work.call()) == work.call(), "work is for a call that was made");
        require!(dispatch.work.is_none() && dispatch.approval.is_none(), "a call runs once");
        require!(!dispatch.duplicate, "a repeated request id is refused");
        require!(!dispatch.replied, "nothing starts after the reply");
        require!(!dispatch.ambiguous, "a relative path is refused while lenders differ");
        require!(!self.stopped, "nothing starts after an emergency stop");
        if let Work::Execute(permit) = &work {
            self.permitted(clock, index, permit);
        }
        self.dispatches[index].work = Some(work);
        index
    }

    pub(crate) fn cancelled(&mut self, id: CallId) -> usize {
        let index = self.find(id).filter(|&index| self.dispatches[index].work.is_some());
        require!(index.is_some(), "only work that is out is cancelled");
        let index = index.expect("that was just required");
        self.dispatches[index].cancelled = true;
        index
    }

    pub(crate) fn asked(&mut self, now: Ms, question: &Question) {
        let level = self.verdict(now, self.current);
        let dispatch = &mut self.dispatches[self.current];
        require!(level == Level::Ask, "the policy matches the reference", "asked, though {level:?}");
        dispatch.asked = true;
        self.standing.check_offer(now, dispatch.subject, &question.offer);
        self.consent.asked(now, question, dispatch.subject);
        self.seen.saw_if(self.standing.verdict(0, dispatch.subject) == Level::Allow, Seen::LeaseExpired);
        self.seen.saw_if(question.cause().contains("has the rule"), Seen::RuleAsked);
        self.seen.saw_if(question.cause().contains("unconfined"), Seen::UnconfinedAsked);
    }

    pub(crate) fn question_closed(&mut self, id: &QuestionId) {
        self.consent.closed(id);
    }

    pub(crate) fn audited(&mut self, entry: &Entry) {
        if entry.tool.starts_with("rule.") {
            return;
        }
        let blames_a_setting = entry.error.as_deref().filter(|error| names_a_setting(error));
        let is_named = |error: &str| entry.request.setting.as_ref().is_some_and(|it| error.contains(it));
        require!(
            blames_a_setting.is_none_or(is_named),
            "the audit names the setting that the agent was told"
        );
        let request = entry.request_id.as_deref().and_then(|id| id.parse().ok());
        let duplicate = entry.error.as_deref().is_some_and(is_duplicate);
        let dispatch = self
            .dispatches
            .iter_mut()
            .rev()
            .find(|dispatch| Some(dispatch.request) == request && dispatch.duplicate == duplicate);
        require!(dispatch.is_some(), "an audit entry is about a dispatch", "{entry:?}");
        let dispatch = dispatch.expect("that was just required");
        require!(!entry.ok || dispatch.succeeded, "the audit claims no success that did not happen");
        require!(!dispatch.audited || (entry.ok && !dispatch.success_audited), "an outcome is audited once");
        self.seen.saw_if(dispatch.audited, Seen::FinishedAfterCancel);
        dispatch.audited = true;
        dispatch.success_audited |= entry.ok;
    }

    pub(crate) fn replied(&mut self, now: Ms, socket: usize, request: usize, error: Option<&str>) {
        let duplicate = error.is_some_and(is_duplicate);
        let index = self.dispatches.iter().rposition(|dispatch| {
            dispatch.request == request && dispatch.duplicate == duplicate && !dispatch.replied
        });
        require!(index.is_some(), "a call gets at most one reply", "request {request}");
        let index = index.expect("that was just required");
        let denied = self.verdict(now, index) == Level::Disabled;
        let dispatch = &mut self.dispatches[index];
        require!(dispatch.socket == socket, "a reply goes on the connection that brought the call");
        dispatch.replied = true;
        let Some(error) = error else {
            require!(dispatch.succeeded && !dispatch.cancelled, "only work that succeeded is reported so");
            return;
        };
        let late = now + LAST_MOMENTS >= dispatch.arrived + dispatch.call.deed.wait();
        let says = |words| error.contains(words);
        let (justified, situation) = match if says("this computer slept") { "aborted" } else { error } {
            _ if duplicate => (true, Seen::DuplicateRefused),
            "aborted" if late => (true, Seen::CallTimedOut),
            "aborted" => return require!(dispatch.excused, "no call is aborted without cause"),
            _ if says("waiting for local approval; repeat the") => {
                (late || dispatch.excused, Seen::QuestionOutlivedCall)
            }
            _ if says("non-interactive") => (true, Seen::NobodyToAsk),
            _ if says("rejected") => (dispatch.approval.is_none(), Seen::CallRejected),
            _ if says("aborted: ") => (dispatch.excused, Seen::SettingStoppedWork),
            _ if says("unknown tool") || says("is disabled") || says("belongs to") => {
                (denied, Seen::CallDenied)
            }
            _ if says("host's folders: ") => (denied, Seen::OutsideFolders),
            _ if says("has the rule `deny") => (denied, Seen::RuleDenied),
            _ if says("not a valid JSON") => (dispatch.call.deed == Deed::NotJson, Seen::MalformedRefused),
            _ if says("response budget") => (dispatch.call.deed == Deed::RunLoud, Seen::OversizeRefused),
            _ if says("ambiguous") => (dispatch.ambiguous, Seen::AmbiguousRefused),
            _ if says("paused") => (self.standing.paused, Seen::PausedRefused),
            _ if says("in flight") => (self.open.len() > limits::CALLS, Seen::TooManyCalls),
            _ if says("requests are already waiting") => {
                (self.consent.open_questions().count() == limits::APPROVALS, Seen::TooManyQuestions)
            }
            _ if says("changed while waiting") => {
                (dispatch.approval.is_some(), Seen::FileChangedUnderApproval)
            }
            _ => return require!(says("reconnecting"), "a refusal has a known reason", "{error}"),
        };
        require!(justified, "a refusal gives a true reason", "{error}");
        self.seen.saw(situation);
    }

    /// Checks what must hold whenever the core has nothing more to say. `socket` is the one that is online.
    pub(crate) fn end_step(&mut self, clock: &Clock, socket: Option<usize>) {
        self.consent.end_step();
        self.answered_under = None;
        if socket.is_some() {
            let settings = self.standing.at(clock.now);
            let listed = self.advertised.as_ref().is_some_and(|listed| settings.advertised().eq(listed));
            require!(listed, "the relay knows which tools are on offer", "{:?}", self.advertised);
        } else {
            require!(self.consent.open_questions().next().is_none(), "no question outlives the connection");
        }
        let mut working = 0;
        self.open.retain(|&open| {
            let dispatch = &self.dispatches[open];
            let awaited = !dispatch.replied && Some(dispatch.socket) == socket;
            let in_time = clock.uptime() + WAY_BACK <= dispatch.read + dispatch.call.deed.wait();
            require!(!awaited || in_time, "a call gets its reply in time", "request {}", dispatch.request);
            require!(awaited || dispatch.audited, "every dispatch has an audit entry");
            require!(dispatch.succeeded == dispatch.success_audited, "whatever was done is audited");
            require!(awaited || dispatch.work.is_none() || dispatch.cancelled, "work ends with its call");
            if dispatch.is_running() {
                let needed =
                    if dispatch.approval == Some(Approval::Auto) { Level::Allow } else { Level::Ask };
                let level = self.standing.verdict(dispatch.permitted, dispatch.subject);
                require!(level >= needed && !self.stopped, "work stops when it is no longer allowed");
                if let Some(Work::Execute(permit)) = &dispatch.work
                    && dispatch.call.deed.starts_program()
                {
                    self.seen.saw_if(self.standing.check_confinement(permit), Seen::ProgramConfined);
                }
            }
            working += usize::from(dispatch.work.is_some());
            awaited || dispatch.work.is_some()
        });
        require!(working <= limits::CALLS, "work in flight is bounded");
    }

    fn permitted(&mut self, clock: &Clock, index: usize, permit: &Permit) {
        let dispatch = &mut self.dispatches[index];
        let (subject, approval) = (dispatch.subject, permit.approval());
        let standing =
            self.answered_under.as_ref().filter(|_| approval != Approval::Auto).unwrap_or(&self.standing);
        let level = standing.verdict(clock.now, subject);
        self.seen.saw_if(standing.bare_verdict(subject) < level, Seen::RuleAllowed);
        self.seen.saw_if(standing.verdict(Ms::MAX, subject) < level, Seen::LeaseUsed);
        let deadline = permit.deadline().epoch_ms();
        require!(clock.now < deadline, "nothing starts after its deadline");
        require!(deadline <= dispatch.arrived + subject.deed.wait(), "no permit outlasts the relay's wait");
        let path = permit.plan().places().next().map(|place| place.path());
        require!(
            path == subject.path.map(Path::new),
            "a path resolves in the lender's directory",
            "{path:?}"
        );
        require!(permit.plan().tool == subject.deed.tool(), "a permit is for the tool that was called");
        let expected = if approval == Approval::Auto { Level::Allow } else { Level::Ask };
        require!(level == expected, "the policy matches the reference", "{approval:?}, though {level:?}");
        let edited =
            |(_, change): (_, &Change)| matches!(change, Change::Patch(diff) if **diff == *EDITED_PATCH);
        require!(
            permit.plan().writes().any(edited) == (approval == Approval::Edited),
            "the user's edit is what runs"
        );
        (dispatch.approval, dispatch.permitted) = (Some(approval), clock.now);
        if approval != Approval::Auto {
            let by_pass = self.consent.spend(clock.now, subject, approval == Approval::Edited);
            self.seen.saw_if(!by_pass && !dispatch.asked, Seen::RepeatJoinedQuestion);
        }
        self.seen.saw([Seen::CallAllowed, Seen::CallApproved, Seen::CallEdited][approval as usize]);
    }

    fn change_policy(&mut self, now: Ms, change: impl FnOnce(&mut Standing)) {
        let before = self.standing.at(now);
        change(&mut self.standing);
        if self.standing.at(now) != before {
            let doomed = |&open: &usize| {
                self.dispatches[open].is_running() && self.verdict(now, open) == Level::Disabled
            };
            self.seen.saw_if(self.open.iter().any(doomed), Seen::PolicyStoppedWork);
            self.consent.void();
            self.excuse_all();
        }
    }

    fn verdict(&self, now: Ms, index: usize) -> Level {
        self.standing.verdict(now, self.dispatches[index].subject)
    }

    fn find(&self, id: CallId) -> Option<usize> {
        self.dispatches.iter().rposition(|dispatch| dispatch.id == Some(id))
    }
}

impl Dispatch {
    fn is_running(&self) -> bool {
        matches!(self.work, Some(Work::Execute(_))) && !self.cancelled
    }
}

fn names_a_setting(error: &str) -> bool {
    ["Hermes host", "EACCES", "paused"].iter().any(|words| error.contains(words))
}

fn is_duplicate(error: &str) -> bool {
    error.starts_with("duplicate")
}
