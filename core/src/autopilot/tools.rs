//! The declarations of the tools that draw, and of the two that only the host's plugin calls.
//!
//! The router answers these itself, from its [`Pilot`](super::Pilot). The exception is a [`TurnContext`] that may
//! name windows, whose executor lists them.

use std::any::Any;

use serde_json::Value;

use super::orb::Step;
use super::reading::{self, Restyle};
use super::{Content, Notification, Refusal, Surface, artifact};
use crate::access::Gate;
use crate::audit::Entry;
use crate::plan::Effect;
use crate::tools::{Args, Catalog, Tool, ToolError};
use crate::{limits, text};

/// The name of the tool that arranges windows.
pub const LAYOUT_WINDOWS: &str = "desktop_layout_windows";
/// The name of the tool that opens apps.
pub const LAUNCH_APP: &str = "desktop_launch_app";

/// The id that stands for every panel.
pub(super) const ALL: &str = "all";
/// The ids of this client's own panels, which none of the agent's can have.
pub(super) const GUIDE: &str = "autopilot:guide";
pub(super) const SETUP: &str = "autopilot:setup";
/// The longest id, in bytes.
const ID: usize = 64;

/// What a call asks for, or why it cannot be had.
pub(crate) type Request = Result<Wish, Refusal>;

#[derive(Debug)]
pub(crate) struct Wish(pub(super) Asked);

#[derive(Debug)]
pub(super) enum Asked {
    Mode(bool),
    Draw(Option<String>, Content),
    Notify(Notification, Restyle),
    Close(String),
    List,
    Context { session: String },
    Activity { step: Step, session: String, call: String, artifacts: Vec<Surface> },
}

macro_rules! declare {
    ($(#[doc = $doc:literal] $tool:ident = $name:literal, $action:literal, $logged:expr, $parse:expr;)+) => {
        $(
            #[doc = $doc]
            #[derive(Debug)]
            pub struct $tool(Request);

            impl Tool for $tool {
                const NAME: &str = $name;
                const ACTION: &str = $action;
                const GATE: Gate = Gate::Overlay;
                const LOGGED: &[&str] = &$logged;

                fn parse(args: &Args) -> Result<Self, ToolError> {
                    let parse: fn(&Args) -> Result<Asked, Refusal> = $parse;
                    Ok(Self(parse(args).map(Wish)))
                }

                fn effects(&self) -> Vec<Effect> {
                    vec![Effect::Overlay]
                }
            }
        )+

        /// Adds all of these. They are offered only while Autopilot is enabled.
        pub fn declare(catalog: &mut Catalog) {
            $(catalog.add::<$tool>();)+
        }

        /// Whether the tool of this name is offered only while Autopilot is enabled.
        pub fn is_one(name: &str) -> bool {
            matches!(name, LAYOUT_WINDOWS | LAUNCH_APP $(| $name)+)
        }

        pub(crate) fn request(arguments: &dyn Any) -> Option<&Request> {
            None$(.or_else(|| arguments.downcast_ref::<$tool>().map(|tool| &tool.0)))+
        }
    };
}

declare! {
    /// Turns the mode on or off.
    SetMode = "desktop_autopilot", "Autopilot", ["state"], mode;
    /// Opens or updates a panel, or shows a notification.
    RenderSurface = "desktop_render_surface", "Show a panel", ["id", "surface", "delivered", "closed"], render;
    /// Closes one panel, or all.
    CloseSurface = "desktop_close_surface", "Close a panel", ["id", "closed"], close;
    /// Lists the agent's panels.
    ListSurfaces = "desktop_list_surfaces", "List panels", ["autopilot"], |_| Ok(Asked::List);
    /// Opens the turn of `session`, and gives the `context` to add to it. The model never sees this tool.
    TurnContext = "desktop_autopilot_context", "Autopilot context", ["autopilot", "titles"],
        |args| Ok(Asked::Context { session: name(args, "session") });
    /// Takes an `event` of `session`, with its `call` or `reply`. The model never sees this tool.
    TurnActivity = "desktop_autopilot_activity", "Autopilot activity", ["artifacts"], activity;
}

/// Whether `entry` tells only that the orb changed. There are two for every tool that the agent uses anywhere,
/// and they would push the calls that did something out of the log.
pub fn is_only_orb(entry: &Entry) -> bool {
    entry.ok && entry.tool == TurnActivity::NAME && entry.outcome.summary.is_none()
}

fn mode(args: &Args) -> Result<Asked, Refusal> {
    match word(args, "state").map(|state| state.trim().to_ascii_lowercase()).as_deref() {
        Some("on") => Ok(Asked::Mode(true)),
        Some("off") => Ok(Asked::Mode(false)),
        _ => Err(Refusal::new("invalid_state", "\"state\" must be on or off")),
    }
}

fn render(args: &Args) -> Result<Asked, Refusal> {
    let kind = word(args, "surface").unwrap_or_default();
    // Some models send an object as a string of JSON.
    let decoded = word(args, "data").and_then(|json| serde_json::from_str::<Value>(json).ok());
    let data = decoded.as_ref().or(args.raw("data")).unwrap_or(&Value::Null);
    if kind == "notification" {
        return reading::notification(data).map(|(notification, style)| Asked::Notify(notification, style));
    }
    let content = Content::parse(kind, data)?;
    match args.raw("id").map(Value::as_str) {
        None | Some(Some("")) => Ok(Asked::Draw(None, content)),
        Some(Some(id)) if is_id(id) => Ok(Asked::Draw(Some(id.into()), content)),
        Some(_) => Err(Refusal::new(
            "invalid_id",
            format!("\"id\" must be at most {ID} letters, digits, dots, - and _, and not \"{ALL}\""),
        )),
    }
}

fn close(args: &Args) -> Result<Asked, Refusal> {
    match word(args, "id") {
        Some(id) if id == ALL || is_id(id) => Ok(Asked::Close(id.into())),
        _ => Err(Refusal::new("invalid_id", format!("\"id\" must be a panel's id, or \"{ALL}\""))),
    }
}

fn activity(args: &Args) -> Result<Asked, Refusal> {
    let step = args.required("event").map_err(|error| Refusal::new("invalid_args", error.0))?;
    let reply = word(args, "reply").filter(|_| step == Step::TurnEnded);
    let artifacts = reply.map(artifact::find).unwrap_or_default();
    Ok(Asked::Activity { step, session: name(args, "session"), call: name(args, "call"), artifacts })
}

/// Whether a panel of the agent's can have this id.
pub(super) fn is_id(id: &str) -> bool {
    let is_plain = id.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'));
    is_plain && (1..=ID).contains(&id.len()) && id != ALL
}

fn word<'a>(args: &'a Args, name: &str) -> Option<&'a str> {
    args.raw(name)?.as_str()
}

fn name(args: &Args, name: &str) -> String {
    text::shorten(word(args, name).unwrap_or_default(), limits::NAME).into()
}
