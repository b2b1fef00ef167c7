//! What the audit log holds of computer use. Typed text, titles, accessibility text and pixels are not in it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::audit::Outcome;
use crate::{limits, text};

/// The control session that a call belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    /// The relay's id for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control_session_id: Option<String>,
    /// The same, under the name that scripts may look for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relay_session_id: Option<String>,
    /// The device or conversation that the agent works for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requester_device_id: Option<String>,
    /// The agent's run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    /// This machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_device_id: Option<String>,
}

/// What a computer tool did, and to which window.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deed {
    /// The action's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// `cua`, `cua_driver`, `legacy_compat` or `system_capture`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
    /// `background` or `foreground_compatibility`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispatch: Option<String>,
    /// Why that backend was used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// The window's application.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_app: Option<String>,
    /// Its process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_pid: Option<u64>,
    /// Its number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_window_id: Option<u64>,
    /// `snapshot_captured`, `not_requested` or `failed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<String>,
}

/// The part of a computer tool's result that may be logged.
pub(crate) fn outcome(result: &Value) -> Outcome {
    let name = |value: &Value| value.as_str().map(|name| text::shorten(name, limits::NAME).into_owned());
    let (target, is_action) = (&result["target"], result["dispatch"].is_string());
    let deed = Deed {
        action: name(&result["action"]),
        backend: name(&result["backend"]),
        dispatch: name(&result["dispatch"]),
        phase: name(&result["phase"]).filter(|_| is_action),
        target_app: name(&result["target_app"]).or_else(|| name(&target["app"])),
        target_pid: result["target_pid"].as_u64().or(target["pid"].as_u64()),
        target_window_id: result["target_window_id"].as_u64().or(target["windowId"].as_u64()),
        verification: name(&result["verification"]),
    };
    let detail = json!({
        "backend": deed.backend,
        "action": deed.action,
        "status": result["status"],
        "code": result["code"],
        "target": { "pid": deed.target_pid, "windowId": deed.target_window_id },
        "redacted": true,
    });
    let summary = match (&deed.action, &deed.target_app, &result["grant"]) {
        (Some(action), Some(app), _) => Some(format!("{action} in {app}")),
        (Some(action), None, _) => Some(action.clone()),
        (None, _, grant) if deed.backend.is_none() => {
            name(&grant["mode"]).map(|mode| format!("grant: {mode}"))
        }
        (None, ..) => name(&result["saved_path"]).or_else(|| deed.target_app.clone()),
    };
    let mut outcome = Outcome {
        summary,
        result_detail: Some(format!("{detail:#}")),
        refusal: name(&result["code"]),
        deed,
        ..Outcome::default()
    };
    for part in [&result["after_screenshot"], &result["verification_snapshot"], result] {
        let (display, picture) = (&part["display"], part["bytes_base64"].as_str());
        if let Some(picture) = picture.or(part["screenshot_base64"].as_str()) {
            outcome.screenshot = Some(picture.into());
            outcome.screenshot_width = display["width"].as_u64().or(part["screenshot_width"].as_u64());
            outcome.screenshot_height = display["height"].as_u64().or(part["screenshot_height"].as_u64());
        }
    }
    outcome
}
