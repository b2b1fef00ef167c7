//! The results of the tools that a pilot serves.

use serde_json::{Value, json};

use super::{Pilot, Welcome};
use crate::Time;
use crate::autopilot::briefing::INTRODUCTION;
use crate::autopilot::catalogue::commands::{IS_OFF, IS_ON};
use crate::autopilot::orb::Step;
use crate::autopilot::tools::{ALL, Asked, Request, Wish};
use crate::autopilot::{Briefing, Content, Look, Overlay, Surface, Update};

const BE_BRIEF: &str = "Autopilot is on. From this turn, answer in one or two sentences and show data with desktop_render_surface.";
const AS_USUAL: &str = "Autopilot is off. Say so in one sentence, and answer as usual from now on.";

/// What came of a call.
pub(crate) enum Served {
    /// Its result, and a few words for the audit log.
    Result(Value, Option<String>),
    /// Its executor has to list the windows.
    Briefing(Briefing),
}

impl Pilot {
    /// For a tool that has an executor. `blocklist` is `None` if the policy keeps every window from the model.
    pub(crate) fn briefing(&self, blocklist: Option<Vec<String>>) -> Briefing {
        Briefing::new(&self.scene, false, blocklist)
    }

    /// Serves a call that the policy has allowed.
    pub(crate) fn serve(&mut self, now: Time, request: &Request, blocklist: Option<Vec<String>>) -> Served {
        let asked = match request {
            Ok(Wish(asked)) => asked,
            Err(refusal) => return Served::Result(refusal.clone().into_result(), None),
        };
        let (result, summary) = match asked {
            Asked::Mode(on) => (self.switch(now, *on), Some(if *on { "mode on" } else { "mode off" }.into())),
            Asked::Draw(id, content) => {
                let id = id.clone().unwrap_or_else(|| self.id_for(content));
                let closed = self.draw(now, Surface { id: id.clone(), content: content.clone() });
                let mut result = json!({ "ok": true, "id": id, "surface": content.kind() });
                closed.into_iter().for_each(|oldest| result["closed"] = json!([oldest]));
                (self.with_delivery(result), Some(format!("drew {id}")))
            }
            Asked::Notify(notification, style) => {
                let look = self.scene.look;
                let (opacity, theme) = (style.opacity.unwrap_or(look.opacity), style.theme.or(look.theme));
                self.set_look(Look { opacity, theme, ..look });
                self.want_overlay(now, false);
                match self.starter.attached() {
                    0 => self.undelivered = Some(notification.clone()),
                    _ => self.show(Update::Notify(notification.clone())),
                }
                let result = json!({ "ok": true, "id": null, "surface": "notification" });
                (self.with_delivery(result), Some("notification".into()))
            }
            Asked::Close(id) => {
                let closed = self.close(|surface| id == ALL || surface.id == *id);
                let summary = format!("closed {} of {id}", closed.len());
                (self.with_delivery(json!({ "ok": true, "id": id, "closed": closed })), Some(summary))
            }
            Asked::List => {
                let surfaces: Vec<_> = self.scene.agents().map(|surface| listed(surface)).collect();
                (json!({ "ok": true, "autopilot": self.scene.look.on, "surfaces": surfaces }), None)
            }
            Asked::Context { session } => {
                self.hear(now, Step::TurnStarted, session, "");
                let introduce = self.take_introduction();
                let briefing = Briefing::new(&self.scene, introduce, blocklist);
                if briefing.names_windows() {
                    return Served::Briefing(briefing);
                }
                (briefing.result([]), None)
            }
            Asked::Activity { step, session, call, artifacts } => {
                self.hear(now, *step, session, call);
                let drawn = self.draw_artifacts(now, artifacts);
                let summary = (!drawn.is_empty()).then(|| format!("drew {}", drawn.join(", ")));
                (json!({ "ok": true, "autopilot": self.scene.look.on, "artifacts": drawn }), summary)
            }
        };
        self.settle();
        Served::Result(result, summary)
    }

    fn switch(&mut self, now: Time, on: bool) -> Value {
        self.set_mode(now, on);
        let (state, reply, message) = if on { ("on", BE_BRIEF, IS_ON) } else { ("off", AS_USUAL, IS_OFF) };
        let message = message.text(self.scene.look.language);
        let mut result =
            json!({ "ok": true, "state": state, "autopilot": on, "reply": reply, "message": message });
        if self.take_introduction() {
            result["welcome"] = INTRODUCTION.into();
        }
        self.with_delivery(result)
    }

    fn take_introduction(&mut self) -> bool {
        let is_due = self.scene.look.on && self.past.welcome == Welcome::Shown;
        if is_due {
            self.past.welcome = Welcome::Given;
        }
        is_due
    }

    fn hear(&mut self, now: Time, step: Step, session: &str, call: &str) {
        if !std::mem::replace(&mut self.past.plugin_heard, true) {
            self.refresh_own_panels();
        }
        self.turns.hear(now, step, session, call);
        self.settle();
    }

    /// That of an open panel with the same content, so that a repeated call opens no second one.
    fn id_for(&mut self, content: &Content) -> String {
        if let Some(open) = self.scene.surfaces.iter().find(|open| open.content == *content) {
            return open.id.clone();
        }
        loop {
            self.past.counter = self.past.counter.wrapping_add(1);
            let id = format!("{}-{}", content.kind(), self.past.counter);
            if self.scene.surface(&id).is_none() {
                return id;
            }
        }
    }

    fn with_delivery(&self, mut result: Value) -> Value {
        result["delivered"] = self.starter.attached().into();
        result["overlay_connected"] = (self.starter.attached() > 0).into();
        result["note"] = match self.starter.state() {
            Overlay::Connected | Overlay::Absent => return result,
            Overlay::Starting => "No overlay is showing yet; one is being started.".into(),
            failed @ Overlay::Failed(_) => format!(
                "The user cannot see any panel ({}), so answer in words. `hermes-relay autopilot check` tells them why.",
                failed.code()
            ),
        }
        .into();
        result
    }
}

/// Markup and pixels would only fill the model's context, so their size stands for them.
fn listed(Surface { id, content }: &Surface) -> Value {
    let data = match content {
        Content::Artifact(it) => {
            json!({ "title": it.title, "kind": it.kind, "content_bytes": it.content.len() })
        }
        Content::Image(it) if it.src.starts_with("data:") => {
            json!({ "title": it.title, "alt": it.alt, "src_bytes": it.src.len() })
        }
        _ => content.data(),
    };
    json!({ "id": id, "surface": content.kind(), "data": data })
}
