//! The tools that open apps, arrange their windows, and tell a turn of them.

mod apps;
mod launch;
mod layout;

use std::time::Duration;

use hermes_relay_core::autopilot::Briefing;
use hermes_relay_core::autopilot::layout::Managed;
use hermes_relay_core::autopilot::tools::TurnContext;
use hermes_relay_core::tools::ToolError;
use hermes_relay_os::window_manager;
use serde_json::Value;

pub(crate) use self::apps::Installed;
use crate::{Call, Toolbox};

/// A turn waits for its titles, and would sooner do without.
const TITLES_WAIT: Duration = Duration::from_secs(1);

pub(crate) fn add(toolbox: &mut Toolbox) {
    toolbox.add(layout::arrange);
    toolbox.add(launch::open);
    toolbox.add(context);
}

fn context(_: &TurnContext, call: &Call<'_>) -> Result<Value, ToolError> {
    let open = briefing(call).candidates(window_manager::windows_within(TITLES_WAIT).unwrap_or_default());
    Ok(briefing(call).result(open.iter().map(|it| (it.window.title.as_str(), it.window.app.as_str()))))
}

/// The title of `window`, if the agent may be told it.
fn title(window: &Managed, call: &Call<'_>) -> Option<String> {
    briefing(call).may_name(&window.window.title, &window.window.app).then(|| window.title())
}

fn briefing<'a>(call: &Call<'a>) -> &'a Briefing {
    call.permit.briefing().expect("the router briefs each of Autopilot's tools")
}
