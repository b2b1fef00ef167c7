//! Tool declarations: each tool's name, its typed arguments, and the effects that they amount to.

mod args;
pub mod commands;
pub mod desktop;
pub mod devices;
pub mod editor;
pub mod files;
pub mod jobs;
pub mod processes;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

pub use args::Args;

use crate::access::{Access, Gate, Level};
use crate::plan::{Effect, Plan};

/// A tool that the agent can call. A value of the type is one call's arguments.
///
/// ```
/// use hermes_relay_core::access::Gate;
/// use hermes_relay_core::plan::{Effect, Place};
/// use hermes_relay_core::tools::{Args, Catalog, Tool, ToolError};
///
/// struct CountLines(Place);
///
/// impl Tool for CountLines {
///     const NAME: &str = "desktop_count_lines";
///     const ACTION: &str = "Count lines";
///     const GATE: Gate = Gate::Files;
///
///     fn parse(args: &Args) -> Result<Self, ToolError> {
///         Ok(Self(args.place("path")?))
///     }
///
///     fn effects(&self) -> Vec<Effect> {
///         vec![Effect::Read(self.0.clone())]
///     }
/// }
///
/// let mut catalog = Catalog::default();
/// catalog.add::<CountLines>();
/// ```
pub trait Tool: Sized + Send + Sync + 'static {
    /// The name on the wire.
    const NAME: &str;
    /// A heading for the approval prompt, such as `Read file`.
    const ACTION: &str;
    /// The tool is advertised unless this gate is disabled. Calls are judged by their effects.
    const GATE: Gate;
    /// The fields of the result that the audit log may hold. Of the rest it holds only the size.
    const LOGGED: &[&str] = &[];

    /// Checks and reads the arguments.
    fn parse(args: &Args) -> Result<Self, ToolError>;

    /// Everything that this call would read, change or run.
    fn effects(&self) -> Vec<Effect>;

    /// Arguments that change the outcome but are part of no effect. Approvals show them.
    fn options(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// How long the server waits for this call, where that is longer than its usual 30 s.
    fn server_wait(&self) -> Option<Duration> {
        None
    }
}

/// Why a call failed, in words for the agent. The server logs it, so it must hold no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ToolError(pub String);

impl ToolError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// The call was cancelled or ran out of time.
    pub fn aborted() -> Self {
        Self::new("aborted")
    }
}

/// The tools that a client can serve, in the order that it advertises them.
#[derive(Clone, Default)]
pub struct Catalog(Vec<Declaration>);

impl Catalog {
    /// Adds a tool, replacing any of the same name.
    pub fn add<T: Tool>(&mut self) {
        self.remove(T::NAME);
        self.0.push(Declaration { name: T::NAME, gate: T::GATE, parse: parse::<T> });
    }

    /// Takes out the tool of this name, if there is one.
    pub fn remove(&mut self, name: &str) {
        self.0.retain(|tool| tool.name != name);
    }

    /// The names of the tools that `access` does not disable.
    pub fn advertised(&self, access: Access) -> Vec<&'static str> {
        self.0
            .iter()
            .filter(|tool| tool.gate.level(access) != Level::Disabled)
            .map(|tool| tool.name)
            .collect()
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Declaration> {
        self.0.iter().find(|tool| tool.name == name)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Declaration {
    pub(crate) name: &'static str,
    pub(crate) gate: Gate,
    pub(crate) parse: fn(&Args) -> Result<Parsed, ToolError>,
}

/// A call's arguments with their type erased, and all that the router needs to know of them.
pub(crate) struct Parsed {
    pub(crate) arguments: Arc<dyn Any + Send + Sync>,
    pub(crate) plan: Plan,
    pub(crate) logged: &'static [&'static str],
    pub(crate) server_wait: Option<Duration>,
}

fn parse<T: Tool>(args: &Args) -> Result<Parsed, ToolError> {
    let tool = T::parse(args)?;
    Ok(Parsed {
        plan: Plan { tool: T::NAME, action: T::ACTION, effects: tool.effects(), options: tool.options() },
        logged: T::LOGGED,
        server_wait: tool.server_wait(),
        arguments: Arc::new(tool),
    })
}
