//! Where the calls of the Autopilot tools meet the scene.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::Router;
use super::call::Call;
use crate::Time;
use crate::audit::Outcome;
use crate::autopilot::{self, Briefing, Order, Pilot, Preferences, Served};
use crate::grants::Asker;
use crate::plan::{Effect, Plan};
use crate::policy::{Decision, Reason};
use crate::tools::ToolError;
use crate::work::CallId;

pub(super) const AUTOPILOT_IS_OFF: &str = "Autopilot is not enabled; see `hermes-relay autopilot enable`";
const TITLES_WITHHELD: &str = "aborted: Autopilot was turned off, or may no longer name windows";

impl Router {
    /// The mode and the panels. Change preferences and give orders through the router, which ends the calls
    /// that they forbid.
    pub fn pilot(&mut self) -> &mut Pilot {
        &mut self.pilot
    }

    /// Applies the user's choices. Opting out withdraws the tools, and ends their calls, questions and passes.
    pub fn set_autopilot_preferences(&mut self, now: Time, preferences: Preferences) {
        let was_enabled = self.pilot.is_enabled();
        self.pilot.set_preferences(now, preferences);
        if was_enabled && !preferences.enabled {
            let is_ours = |call: &Call| autopilot::tools::is_one(&call.entry.tool);
            self.fail_calls(now, is_ours, &format!("aborted: {AUTOPILOT_IS_OFF}"));
            let is_ours = |plan: &Plan| autopilot::tools::is_one(plan.tool);
            self.close_questions(|open| {
                matches!(open.asker, Asker::Gone { .. }) && is_ours(&open.subject.plan)
            });
            self.grants.void_passes_for(is_ours);
        }
        if self.online && was_enabled != preferences.enabled {
            self.advertise(now);
        }
    }

    /// [`Pilot::handle_order`].
    pub fn handle_autopilot_order(&mut self, now: Time, order: &Order) -> bool {
        let done = self.pilot.handle_order(now, order);
        self.settle_pilot(now);
        done
    }

    /// Answers a call that the pilot serves. Any other goes on to its executor, with a briefing if it is
    /// one of Autopilot's. The call has no work out.
    pub(super) fn fly(&mut self, now: Time, id: CallId) -> ControlFlow<(), Option<Box<Briefing>>> {
        let call = &self.calls[&id];
        if !autopilot::tools::is_one(&call.entry.tool) {
            return ControlFlow::Continue(None);
        }
        let blocklist = self.shares_titles().then(|| self.control.preferences.blocklist.to_vec());
        let (arguments, logged) = (Arc::clone(&call.arguments), call.logged);
        let served = match autopilot::tools::request(&*arguments) {
            Some(request) => self.pilot.serve(now, request, blocklist),
            None => Served::Briefing(self.pilot.briefing(blocklist)),
        };
        match served {
            Served::Briefing(briefing) => {
                let briefing = briefing.sparing(&self.control.preferences.blocklist);
                self.call(id).names_windows = briefing.names_windows();
                ControlFlow::Continue(Some(briefing.into()))
            }
            Served::Result(result, summary) => {
                self.answer_with(
                    now,
                    id,
                    &result,
                    Outcome { summary, ..Outcome::of_autopilot(&result, logged) },
                );
                self.settle_pilot(now);
                ControlFlow::Break(())
            }
        }
    }

    /// Tells the pilot how the host stands, and stops the calls that could name a window and now may not.
    pub(super) fn settle_pilot(&mut self, now: Time) {
        self.pilot.set_host(self.policy.access, Some(self.online));
        if !(self.pilot.scene().look.on && self.shares_titles()) {
            self.fail_calls(now, |call| call.names_windows, TITLES_WITHHELD);
        }
    }

    /// The opt-in is the answer to "ask", but not to a rule about seeing the screen.
    fn shares_titles(&self) -> bool {
        matches!(self.policy.judge(&Effect::SeeScreen), Decision::Allow | Decision::Ask(Reason::Asks(_)))
    }

    fn fail_calls(&mut self, now: Time, picks: impl Fn(&Call) -> bool, error: &str) {
        for id in self.calls.iter().filter(|(_, call)| picks(call)).map(|(&id, _)| id).collect::<Vec<_>>() {
            self.fail(now, id, ToolError::new(error));
        }
    }
}
