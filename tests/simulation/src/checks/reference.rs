//! The access model once more, as plainly as it can be put. It shares no logic with the core.

use hermes_relay_core::access::{Access, Capability, Level};

use crate::call::{Deed, OWN_STATE, START_UP_FILE};

/// How freely `deed` may be done to the real `path`. With no path, whether its tool is on offer.
pub(super) fn verdict(access: Access, deed: Deed, path: Option<&str>) -> Level {
    let [commands, files, usb] =
        [Capability::Commands, Capability::Files, Capability::Usb].map(|capability| access.level(capability));
    // What amounts to running a command is asked for, unless commands are allowed anyway.
    let as_a_command = commands.max(Level::Ask);
    match deed {
        Deed::Read(_) | Deed::Write(_) | Deed::Patch(_) if path == Some(OWN_STATE) => Level::Disabled,
        Deed::Write(_) | Deed::Patch(_) if path == Some(START_UP_FILE) => files.min(as_a_command),
        Deed::Read(_) | Deed::Write(_) | Deed::Patch(_) => files,
        Deed::Run(_) | Deed::RunLoud => commands,
        Deed::ListProcesses => commands.max(files),
        Deed::RunUsbProgram => usb.min(as_a_command),
        Deed::ListAndroids => usb,
        Deed::UnknownTool | Deed::NotJson => Level::Disabled,
    }
}

pub(super) fn advertised(access: Access) -> impl Iterator<Item = &'static str> {
    let offered = move |&deed: &Deed| verdict(access, deed, None) != Level::Disabled;
    Deed::OF_EACH_TOOL.into_iter().filter(offered).map(Deed::tool)
}
