//! What the user can grant: a mode, over a scope, for a time.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Display, Window};
use crate::tools::{Args, ToolError};
use crate::{limits, text};

const USUAL_SECONDS: i64 = 900;
const MOST_SECONDS: i64 = 3600;
const LONGEST_REASON: usize = 500;

/// What a grant allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Seeing the screen.
    Observe,
    /// Seeing it and sending input.
    Assist,
    /// The same as `Assist`.
    Control,
}

impl Mode {
    /// Whether it allows input.
    pub fn allows_input(self) -> bool {
        self != Self::Observe
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["observe", "assist", "control"][*self as usize])
    }
}

/// The part of the desktop that a grant is about. With nothing set, it is all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    /// A display's id or name, or `primary`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display: Option<String>,
    /// A part of the name of an application or its executable, in any case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<String>,
    /// A folder. No desktop says which folder a window shows, so this covers no window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
}

impl Scope {
    /// Whether it tells one window from another.
    pub(super) fn picks_windows(&self) -> bool {
        self.app.is_some() || self.folder.is_some()
    }

    pub(super) fn covers_window(&self, window: &Window) -> bool {
        let names = [&window.app, window.program()];
        let is_named =
            |app: &String| names.iter().any(|name| name.to_lowercase().contains(&app.to_lowercase()));
        self.folder.is_none() && self.app.as_ref().is_none_or(is_named)
    }

    /// A display that is not known is covered only if the scope names none.
    pub(super) fn covers_display(&self, display: Option<&Display>) -> bool {
        match (self.display.as_deref(), display) {
            (None | Some("all"), _) => true,
            (Some(_), None) => false,
            (Some("primary"), Some(display)) => display.index == 0,
            (Some(named), Some(display)) => named == display.index.to_string() || named == display.name,
        }
    }

    /// A key or a type that is not understood must not widen the grant, so it is an error.
    fn parse(args: &Args) -> Result<Self, ToolError> {
        let mut scope = Self::default();
        for (key, value) in args.optional::<serde_json::Map<String, Value>>("scope")?.unwrap_or_default() {
            let part = match key.as_str() {
                "display" => &mut scope.display,
                "app" => &mut scope.app,
                "folder" => &mut scope.folder,
                _ => return Err(ToolError::new("a scope may hold only display, app and folder")),
            };
            *part = match value {
                Value::Null => None,
                Value::Number(index) if key == "display" => Some(index.to_string()),
                Value::String(text) if text.chars().nth(limits::NAME).is_none() => {
                    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
                }
                _ => return Err(Args::invalid("scope")),
            };
        }
        Ok(scope)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [("display", &self.display), ("app", &self.app), ("folder", &self.folder)];
        let set: Vec<_> =
            parts.iter().filter_map(|(name, value)| Some(format!("{name} {:?}", value.as_ref()?))).collect();
        if set.is_empty() { f.write_str("every window") } else { f.write_str(&set.join(", ")) }
    }
}

/// What the agent asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// What it would allow.
    pub mode: Mode,
    /// Where.
    pub scope: Scope,
    /// For how long.
    pub duration: Duration,
    /// Why, in the agent's words.
    pub reason: String,
}

impl Terms {
    pub(super) fn parse(args: &Args) -> Result<Self, ToolError> {
        let mode =
            args.required("mode").map_err(|_| ToolError::new("mode must be observe, assist or control"))?;
        let seconds = args.integer("duration_seconds")?.unwrap_or(USUAL_SECONDS).clamp(1, MOST_SECONDS);
        let duration = Duration::from_secs(seconds.unsigned_abs());
        Ok(Self { mode, scope: Scope::parse(args)?, duration, reason: reason(args, "No reason provided.")? })
    }
}

pub(super) fn reason(args: &Args, default: &str) -> Result<String, ToolError> {
    let given = args.optional::<String>("reason")?;
    let reason = given.as_deref().map(str::trim).filter(|reason| !reason.is_empty()).unwrap_or(default);
    Ok(text::shorten(reason, LONGEST_REASON).into())
}

/// A grant that the user has approved. Its scope and reason are the agent's text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// `computer-grant-` and a UUID.
    pub id: String,
    /// What it allows.
    pub mode: Mode,
    /// Where.
    pub scope: Scope,
    /// The agent's own words on why.
    pub reason: String,
    /// When it began, in ISO 8601.
    pub created_at: String,
    /// When it ends at the latest, in ISO 8601.
    pub expires_at: String,
}

impl Grant {
    /// Puts the one that allows most, for longest, first.
    pub(super) fn rank(grants: &mut [Self]) {
        grants.sort_by(|a, b| (b.mode, &b.expires_at).cmp(&(a.mode, &a.expires_at)));
    }

    /// A grant, or the lack of one, as results and status files show it.
    pub fn summary(grant: Option<&Self>) -> Value {
        match grant {
            None => json!({ "active": false, "mode": "none", "expires_at": null, "scope": null }),
            Some(Self { id, mode, scope, reason, expires_at, .. }) => json!({
                "active": true, "id": id, "mode": mode, "expires_at": expires_at, "scope": scope, "reason": reason,
            }),
        }
    }
}
