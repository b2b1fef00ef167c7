//! An HTML artifact, for the user's browser.

use hermes_relay_core::autopilot::{Language, frame};

use crate::site::Refusal;
use crate::{Result, Site};

impl Site {
    /// Serves `html` in a sandboxed frame, where it may load scripts from the `allowed` sites and nothing else.
    pub fn artifact(title: &str, html: String, allowed: &[&'static str], language: Language) -> Result<Self> {
        let (outer, policy) = (frame::outer_page(title, language), frame::inner_policy(allowed));
        Self::start(0, move |visit| {
            match (visit.method.as_str(), visit.name.as_str()) {
                ("GET", "") => visit.page(frame::OUTER_POLICY, &outer),
                ("GET", frame::INNER) => visit.page(&policy, &html),
                _ => return Err(Refusal::not_found()),
            }
            Ok(())
        })
    }
}
