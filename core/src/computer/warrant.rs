//! What a permit carries for a computer tool: the task, and the checks on each window that it meets.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::tokens::{Batch, Mint, Origin, Spent};
use super::{
    Backend, Capture, Code, Display, Element, Native, Preferences, Refusal, Scope, Snapshot, Tenure, Window,
    refusal, sensitive,
};
use crate::{Time, text};

/// The most elements in a snapshot.
pub(super) const ELEMENTS: usize = 1000;
/// The most JSON that a snapshot's elements may take, and the most characters in its outline. The rest of a
/// reply is left for the picture.
const ELEMENT_BYTES: usize = 768 << 10;
const OUTLINE: usize = 100_000;
const LONGEST_ID: usize = 256;

/// What an executor is to do.
#[derive(Clone, Debug)]
pub enum Task {
    /// Complete this result with what only the machine knows.
    Status(Value),
    /// Capture displays.
    Capture(Capture),
    /// List a window's elements.
    Snapshot(Snapshot),
    /// Use the real pointer or keyboard.
    Native(Native),
    /// Act on an element.
    Element(Element),
}

/// Leave to use the screen for one call. Only the router makes one.
pub struct Warrant {
    pub(super) task: Task,
    pub(super) tenure: Tenure,
    /// The relay's name for the session, and the driver's.
    pub(super) session: Option<(Arc<str>, String)>,
    pub(super) summary: Value,
    pub(super) scope: Scope,
    /// When the grant that it rests on ends. `None` if the policy allows it without one.
    pub(crate) ends: Option<Time>,
    pub(super) preferences: Preferences,
    pub(super) backend: Arc<OnceLock<Backend>>,
    pub(super) spent: Option<Spent>,
    pub(super) seed: [u8; 32],
    pub(super) issued: OnceLock<Batch>,
}

impl Warrant {
    /// What to do.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// What a driver or a desktop connection that is opened for it belongs to.
    pub fn tenure(&self) -> Tenure {
        self.tenure
    }

    /// The relay's name for the control session.
    pub fn session(&self) -> Option<&str> {
        self.session.as_ref().map(|(id, _)| &**id)
    }

    /// The user's choices when it was made.
    pub fn preferences(&self) -> &Preferences {
        &self.preferences
    }

    /// The session's backend. The first call settles it, and only then is `driver_is_ready` asked.
    pub fn backend<E>(&self, driver_is_ready: impl FnOnce() -> Result<bool, E>) -> Result<Backend, E> {
        let choice = match self.backend.get() {
            Some(&settled) => settled,
            None if !self.preferences.driver => Backend::Native,
            None if driver_is_ready()? => Backend::Driver,
            None => Backend::Fallback,
        };
        Ok(*self.backend.get_or_init(|| choice))
    }

    /// The driver's name for the session.
    pub fn driver_session(&self) -> Result<&str, Refusal> {
        let message = "The relay did not say which conversation is calling, and the CUA driver needs that.";
        let name = self.session.as_ref().map(|(_, name)| name.as_str());
        name.ok_or_else(|| Code::AuthenticatedControlSessionRequired.because(message))
    }

    /// Checks the window that is about to be read or to get input, and the display that it is on.
    pub fn admit(&self, window: Option<&Window>, display: Option<&Display>) -> Result<(), Refusal> {
        let window = sensitive::check(window, &self.preferences.blocklist)?;
        self.in_scope(self.scope.covers_window(window) && self.scope.covers_display(display))
    }

    /// Checks the window in front, while the pointer acts on another: a password prompt can seize the pointer.
    pub fn admit_bystander(&self, window: Option<&Window>) -> Result<(), Refusal> {
        window.map_or(Ok(()), |window| sensitive::check_secrets(window, &self.preferences.blocklist))
    }

    /// Checks the displays of a capture, of which none may be known, and whether its windows can be listed.
    pub fn admit_capture(&self, displays: &[Display], lists_windows: bool) -> Result<(), Refusal> {
        let covers = |display| self.scope.covers_display(Some(display));
        let covers_all = self.scope.covers_display(displays.first()) && displays.iter().all(covers);
        self.in_scope(covers_all && (lists_windows || !self.scope.picks_windows()))
    }

    /// Whether a capture may show `window`, or with `None`, the bare desktop.
    pub fn shows(&self, window: Option<&Window>) -> bool {
        match window {
            None => !self.scope.picks_windows(),
            window => sensitive::check(window, &self.preferences.blocklist)
                .is_ok_and(|window| self.scope.covers_window(window)),
        }
    }

    /// The driver's token for the element to act on. `driver_run` tells one start of the driver from another,
    /// which may use the same tokens for other things.
    pub fn element(&self, driver_run: u64) -> Result<&str, Refusal> {
        let fits = |Spent { origin, .. }: &&Spent| {
            matches!(&self.task, Task::Element(Element { target, generation, .. })
                if (target.pid, target.window_id) == (Some(origin.pid), Some(origin.window_id))
                    && generation.as_ref().is_none_or(|generation| *generation == origin.generation)
                    && origin.driver_run == driver_run)
        };
        self.spent.as_ref().filter(fits).map(|spent| spent.driver_token.as_str()).ok_or_else(|| {
            let message = "That token is spent, older than 60 s, or for another window. Take a new snapshot.";
            Code::InvalidOrStaleSnapshot.because(message)
        })
    }

    /// Turns the driver's `state` of `window` into a snapshot with tokens of our own. They work once the call
    /// has succeeded.
    pub fn publish(&self, window: &Window, driver_run: u64, state: &Value) -> Result<Value, Refusal> {
        let invalid =
            || Code::InvalidBackendResponse.because("The CUA driver's snapshot is not of that window.");
        let (pid, window_id) = window.pid.zip(window.id).ok_or_else(invalid)?;
        let is_id = |id: &&str| (1..=LONGEST_ID).contains(&id.len());
        let generation = state["snapshot_id"].as_str().filter(is_id).ok_or_else(invalid)?;
        let found = state["elements"].as_array().ok_or_else(invalid)?;
        let claims = [("pid", u64::from(pid)), ("window_id", window_id)];
        if claims.iter().any(|(name, id)| !state[name].is_null() && state[name] != *id) {
            return Err(invalid());
        }
        let (mut mint, mut tokens, mut elements, mut size) =
            (Mint::new(self.seed), BTreeMap::new(), vec![], 0);
        for element in found.iter().take(ELEMENTS).filter(|element| element.is_object()) {
            size += element.to_string().len();
            if size > ELEMENT_BYTES {
                break;
            }
            let mut shown = super::driver::without_tokens(element);
            if let Some(theirs) = element["element_token"].as_str().filter(is_id) {
                let ours = format!("hermes-snapshot-{}", mint.id());
                shown["snapshot_token"] = ours.clone().into();
                tokens.insert(ours, theirs.to_owned());
            }
            elements.push(shown);
        }
        let outline = state["tree_markdown"].as_str().unwrap_or_default();
        let shown = text::shorten(outline, OUTLINE);
        let truncated = state["truncated"] == true || elements.len() < found.len() || shown != outline;
        let origin = Origin { pid, window_id, generation: generation.into(), driver_run };
        _ = self.issued.set(Batch { origin, tokens });
        let Window { app, title, executable, .. } = window;
        Ok(json!({
            "backend": "cua_driver",
            "snapshot_generation": generation,
            "target": { "pid": pid, "windowId": window_id, "app": app, "title": title, "executable": executable },
            "elements": elements,
            "tree_markdown": shown,
            "truncated": truncated,
        }))
    }

    /// The call's whole result, from the executor's own fields or its refusal.
    pub fn result(&self, own: Result<Value, Refusal>) -> Value {
        let action = match &self.task {
            Task::Native(native) => Some(native.input.name()),
            Task::Element(element) => Some(element.gesture.name()),
            _ => None,
        };
        let mut result = refusal::result(own, self.summary.clone());
        if let Some(action) = action {
            result["action"] = action.into();
        }
        result
    }

    /// Whether it must stop when its tenure ends.
    pub(crate) fn rests_on(&self, tenure: Tenure) -> bool {
        self.tenure == tenure && !matches!(self.task, Task::Status(_))
    }

    fn in_scope(&self, covered: bool) -> Result<(), Refusal> {
        let message = || {
            format!("That is outside the grant's scope ({}), or cannot be shown to be inside.", self.scope)
        };
        covered.then_some(()).ok_or_else(|| Code::GrantTargetMismatch.because(message()))
    }
}
