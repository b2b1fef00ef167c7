//! The tools that start, list and end programs.

use hermes_relay_core::plan::{Process, Selector};
use hermes_relay_core::tools::ToolError;

use crate::{Setup, Toolbox};

pub(crate) fn add_commands(_: &mut Toolbox, _: &Setup) {}

pub(crate) fn add_editor_and_devices(_: &mut Toolbox, _: &Setup) {}

pub(crate) fn select(_: &Selector) -> Result<Vec<Process>, ToolError> {
    Err(ToolError::new("processes cannot be listed"))
}
