//! A no from a computer tool. It travels as a successful reply, so that the agent can branch on its code.

use serde::Serialize;
use serde_json::{Value, json};

use crate::tools::ToolError;

/// Why a computer tool did nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The kind of reason.
    pub code: Code,
    message: String,
    extra: Vec<(&'static str, Value)>,
}

/// The kinds of [`Refusal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The arguments make no sense.
    InvalidRequest,
    /// The session has no grant that allows it.
    GrantRequired,
    /// The user said no.
    Rejected,
    /// Nobody is there to ask.
    NotInteractive,
    /// This desktop, or this client, cannot do it.
    NotImplemented,
    /// The point is on no display.
    CoordinateOutOfBounds,
    /// The session uses the driver, which takes no coordinates.
    CuaStructuredActionRequired,
    /// The session does not use the driver.
    CuaUnavailable,
    /// The relay did not say who is calling.
    AuthenticatedControlSessionRequired,
    /// The process or window id is missing.
    InvalidTarget,
    /// That process has no such window.
    TargetNotFound,
    /// The window is sensitive, or cannot be identified.
    SensitiveTargetBlocked,
    /// The target is outside the grant's scope.
    GrantTargetMismatch,
    /// The token is unknown, spent, old, or for something else.
    InvalidOrStaleSnapshot,
    /// The driver's answer is not what its protocol promises.
    InvalidBackendResponse,
}

impl Code {
    /// A refusal of this kind. The message must hold nothing from the screen.
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { code: self, message: message.into(), extra: Vec::new() }
    }
}

impl Refusal {
    /// This refusal with one more field in its result.
    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.extra.push((name, value.into()));
        self
    }
}

impl From<ToolError> for Refusal {
    fn from(error: ToolError) -> Self {
        Code::InvalidRequest.because(error.0)
    }
}

/// A computer tool's whole result: the fields that each has, around its own.
pub(super) fn result(own: Result<Value, Refusal>, grant: Value) -> Value {
    let mut result = json!({
        "ok": own.is_ok(),
        "experimental": true,
        "phase": "phase_3_task_grant_approval",
        "control_model": "desktop_tool_consent_plus_task_grant_approval",
    });
    let fields = result.as_object_mut().expect("it is an object");
    match own {
        Ok(Value::Object(own)) => fields.extend(own),
        Ok(_) => unreachable!("a computer tool's result is an object"),
        Err(Refusal { code, message, extra }) => {
            let all = [("code", json!(code)), ("message", message.into())].into_iter().chain(extra);
            fields.extend(all.map(|(name, value)| (name.into(), value)));
        }
    }
    fields.insert("grant".into(), grant);
    result
}
