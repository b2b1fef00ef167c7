//! The tool that shows the user a file.

use super::{Args, Tool, ToolError};
use crate::access::Gate;
use crate::plan::{Effect, Place};

/// Opens a file or directory in the user's editor.
#[derive(Clone, Debug)]
pub struct OpenInEditor {
    /// What to open.
    pub path: Place,
    /// The line to go to, from 1.
    pub line: Option<u32>,
    /// The column to go to, from 1.
    pub col: Option<u32>,
    /// Whether to reply only when the editor closes.
    pub wait: bool,
}

impl Tool for OpenInEditor {
    const NAME: &str = "desktop_open_in_editor";
    const ACTION: &str = "Open in editor";
    const GATE: Gate = Gate::Files;
    const LOGGED: &[&str] = &["launcher", "resolved_path", "pid", "waited"];

    fn parse(args: &Args) -> Result<Self, ToolError> {
        let position = |name| match args.integer(name).map(|number| number.map(u32::try_from)) {
            Ok(None) => Ok(None),
            Ok(Some(Ok(number @ 1..))) => Ok(Some(number)),
            _ => Err(ToolError(format!("\"{name}\" must be a positive integer"))),
        };
        Ok(Self {
            path: args.place("path")?,
            line: position("line")?,
            col: position("col")?,
            wait: args.optional("wait")?.unwrap_or(false),
        })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Open(self.path.clone())]
    }
}
