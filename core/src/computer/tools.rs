//! The declarations of the five tools. An executor reads its permit's [`Warrant`](super::Warrant), not these.

use std::any::Any;
use std::time::Duration;

use super::grant::{self, Terms};
use super::{Order, Request};
use crate::access::Gate;
use crate::plan::Effect;
use crate::tools::{Args, Catalog, Tool, ToolError};

/// The relay waits longer for these tools, but the agent's request to it does not.
const AGENT_WAIT: Duration = Duration::from_secs(35);

macro_rules! declare {
    ($(#[doc = $doc:literal] $tool:ident = $name:literal, $action:literal, $parse:expr;)+) => {
        $(
            #[doc = $doc]
            #[derive(Debug)]
            pub struct $tool(Request);

            impl Tool for $tool {
                const NAME: &str = $name;
                const ACTION: &str = $action;
                const GATE: Gate = Gate::Screen;

                fn parse(args: &Args) -> Result<Self, ToolError> {
                    let parse: fn(&Args) -> Request = $parse;
                    Ok(Self(parse(args)))
                }

                fn effects(&self) -> Vec<Effect> {
                    self.0.as_ref().map(Order::effects).unwrap_or_default()
                }

                fn options(&self) -> Vec<(&'static str, String)> {
                    options(&self.0)
                }

                fn server_wait(&self) -> Option<Duration> {
                    Some(AGENT_WAIT)
                }
            }
        )+

        /// Adds all five. They are offered only while computer use is enabled.
        pub fn declare(catalog: &mut Catalog) {
            $(catalog.add::<$tool>();)+
        }

        /// Whether `name` is one of the five.
        pub fn is_one(name: &str) -> bool {
            matches!(name, $($name)|+)
        }

        /// What a call asks for, if it is a call of one of the five.
        pub(crate) fn request(arguments: &dyn Any) -> Option<&Request> {
            None$(.or_else(|| arguments.downcast_ref::<$tool>().map(|tool| &tool.0)))+
        }
    };
}

declare! {
    /// Reports the displays, the grant and the engine.
    Status = "desktop_computer_status", "Computer status", |_| Ok(Order::Status);
    /// Captures a display, or lists a window's elements.
    Screenshot = "desktop_computer_screenshot", "Take screenshot", Order::screenshot;
    /// Sends one piece of input.
    Action = "desktop_computer_action", "Send input", Order::action;
    /// Asks the user for a grant.
    GrantRequest = "desktop_computer_grant_request", "Computer use", |args| Ok(Order::Grant(Terms::parse(args)?));
    /// Gives a grant up.
    Cancel = "desktop_computer_cancel", "End computer use",
        |args| Ok(Order::Cancel(grant::reason(args, "cancelled by tool request")?));
}

fn options(request: &Request) -> Vec<(&'static str, String)> {
    match request {
        Ok(Order::Grant(Terms { mode, scope, duration, .. })) => vec![
            ("Mode", mode.to_string()),
            ("Scope", scope.to_string()),
            ("Duration", format!("{} s, with no further questions", duration.as_secs())),
        ],
        Ok(Order::Capture(capture)) => vec![("display", capture.display.to_string())],
        _ => Vec::new(),
    }
}
