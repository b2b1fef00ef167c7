//! Passes the router's scene on to the fronts that draw it.

use super::control::Notice;
use super::{FrontId, Output, Service, router};
use crate::autopilot::{Order, PilotEvent, Update};
use crate::{Client, Time};

impl Service {
    pub(super) fn take_order(&mut self, now: Time, client: &mut Client, id: FrontId, order: &Order) -> bool {
        // What is queued is already in the scene that a new overlay is about to get.
        self.show_scene(client);
        let pilot = router(client).pilot();
        let front = self.fronts.get_mut(&id).expect("only a front that has joined gives orders");
        match *order {
            Order::Attach => {
                front.draws = true;
                self.outputs
                    .push_back(Output::Notify(id, Notice::Scene(Update::Whole(pilot.scene().clone()))));
            }
            Order::Orb(orb) => front.orb = orb,
            Order::Summarise => {
                self.outputs.push_back(Output::Notify(id, Notice::Autopilot(pilot.summary())))
            }
            _ => {}
        }
        let done = router(client).handle_autopilot_order(now, order);
        self.settle_overlays(client);
        done
    }

    /// Tells the pilot which fronts are here.
    pub(super) fn settle_overlays(&mut self, client: &mut Client) {
        let overlays = self.fronts.values().filter(|front| front.draws).count();
        let orb = self.fronts.values().map(|front| front.orb).max().unwrap_or_default();
        router(client).pilot().set_fronts(overlays, orb);
        self.show_scene(client);
    }

    pub(super) fn show_scene(&mut self, client: &mut Client) {
        let pilot = router(client).pilot();
        while let Some(event) = pilot.poll_event() {
            match event {
                PilotEvent::Show(update) => {
                    let overlays = self.fronts.iter().filter(|(_, front)| front.draws);
                    self.outputs
                        .extend(overlays.map(|(&id, _)| Output::Notify(id, Notice::Scene(update.clone()))));
                }
                PilotEvent::StartOverlay => self.outputs.push_back(Output::StartOverlay),
                PilotEvent::Save(saved) => self.outputs.push_back(Output::SaveScene(saved)),
            }
        }
        self.scene_due = pilot.poll_timeout().map(|due| due.monotonic);
    }
}
