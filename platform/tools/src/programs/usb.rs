//! USB utilities.

use std::path::Path;
use std::time::Duration;

use hermes_relay_core::plan::DeviceProgram;
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::devices::{USUAL_TIMEOUT, UsbDevices, UsbRun};
use serde_json::{Value, json};

use super::commands::Attended;
use super::jobs::Origin;
use super::keeper::protocol::{Arguments, Launch};
use super::output::{BUDGET, json_len};
use super::spawner::{self, Spawner};
use crate::Call;

/// For output that the result repeats in parsed form.
pub(super) const LISTING_BUDGET: usize = BUDGET / 16;

pub(super) fn devices(spawner: &Spawner, tool: &UsbDevices, call: &Call<'_>) -> Result<Value, ToolError> {
    let mut result = utility(spawner, &tool.program, USUAL_TIMEOUT, LISTING_BUDGET, call)?;
    let listing = result["stdout"].as_str().unwrap_or_default();
    let parsed = tool.format.ends_with("-json").then(|| serde_json::from_str(listing).ok()).flatten();
    let devices =
        parsed.unwrap_or_else(|| listing.lines().filter(|line| !line.is_empty()).collect::<Value>());
    result["format"] = tool.format.into();
    result["devices"] = devices;
    Ok(result)
}

pub(super) fn run(spawner: &Spawner, tool: &UsbRun, call: &Call<'_>) -> Result<Value, ToolError> {
    let budget = BUDGET.saturating_sub(json_len(&tool.program.arguments));
    utility(spawner, &tool.program, tool.timeout, budget, call)
}

fn utility(
    spawner: &Spawner,
    DeviceProgram { program, arguments, cwd, .. }: &DeviceProgram,
    timeout: Duration,
    budget: usize,
    call: &Call<'_>,
) -> Result<Value, ToolError> {
    let cwd = cwd.as_ref().map(|cwd| spawner::directory(call, cwd)).transpose()?;
    let folder = Path::new(cwd.as_deref().unwrap_or_default());
    let is_path = program.contains(std::path::is_separator);
    let found = if is_path { folder.join(program) } else { spawner::required(program)? };
    let origin = Origin::of_program(program, arguments, folder.to_string_lossy().into());
    let words = Arguments::Words(arguments.iter().map(Into::into).collect());
    let launch = Launch { program: found.into(), arguments: words, cwd, env: Vec::new() };

    let attended =
        Attended { subject: "USB utility ", budget, ..Attended::new(launch, timeout, Some(origin)) };
    let mut result = attended.run(spawner, call)?;
    result["executable"] = json!(program);
    result["arguments"] = json!(arguments);
    Ok(result)
}
