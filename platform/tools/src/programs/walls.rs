//! What a program may reach on a host that has folders.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use hermes_relay_core::plan::Effect;
use hermes_relay_core::policy::{Confinement, Guard};
use hermes_relay_core::tools::ToolError;
use hermes_relay_os::sandbox::{self, Access, Sandbox};
use serde::{Deserialize, Serialize};

use crate::{Call, errno};

/// How shells, C libraries, Node, Python and .NET report what the sandbox refuses, in lower case.
const SIGNS: [&str; 6] =
    ["permission denied", "operation not permitted", "eacces", "eperm", "cross-device link", "' is denied"];

/// The paths that one program is given.
#[derive(Serialize, Deserialize)]
pub(crate) struct Walls {
    readable: Vec<OsString>,
    writable: Vec<OsString>,
    devices: Vec<OsString>,
}

impl Walls {
    /// The walls for what `call` starts, if it is confined.
    pub(super) fn of(call: &Call<'_>) -> Result<Option<Self>, ToolError> {
        let Confinement::Folders(folders) = call.permit.confinement() else { return Ok(None) };
        let guard = call.permit.guard();
        // The client can have moved into a folder since that was added.
        let holds_own = |folder: &&PathBuf| {
            guard.protects(folder) || guard.own_state().iter().any(|own| own.starts_with(folder))
        };
        if let Some(folder) = folders.iter().find(holds_own) {
            return Err(ToolError(format!(
                "spawn failed: this host's folder {} holds hermes-relay's own files, so no program can be \
                 confined to it. The user can remove it with `hermes-relay hosts folders remove`",
                folder.display()
            )));
        }
        let uses_devices =
            call.permit.plan().effects.iter().any(|effect| matches!(effect, Effect::Device(_)));
        let devices = if uses_devices { sandbox::usb_devices() } else { Vec::new() };
        let [readable, writable, devices] =
            [readable(guard), folders, devices].map(|paths| paths.into_iter().map(Into::into).collect());
        Ok(Some(Self { readable, writable, devices }))
    }

    /// Confines `command`, which may also read its `script`. Keep the result for as long as the command runs.
    pub(super) fn enclose(&self, command: &mut Command, script: Option<&Path>) -> Result<Sandbox, ToolError> {
        let mut build = || -> io::Result<Sandbox> {
            let mut sandbox = Sandbox::new()?;
            let given = [
                (&self.readable, Access::Read),
                (&self.writable, Access::Write),
                (&self.devices, Access::Operate),
            ];
            for (paths, access) in given {
                paths.iter().try_for_each(|path| sandbox.allow(path.as_ref(), access))?;
            }
            script.iter().try_for_each(|script| {
                sandbox.allow(&hermes_relay_os::fs::real_path(script)?, Access::Read)
            })?;
            sandbox.confine(command)?;
            Ok(sandbox)
        };
        build().map_err(|error| {
            let cause = errno::name_and_text(&error);
            ToolError(format!(
                "spawn failed: this host's programs run only in a sandbox, which failed: {cause}"
            ))
        })
    }
}

/// What to tell the agent if `output`, that of a program that failed, reads as if the sandbox were the cause.
pub(super) fn explain<'a>(call: &Call<'_>, output: impl IntoIterator<Item = &'a [u8]>) -> Option<String> {
    let Confinement::Folders(folders) = call.permit.confinement() else { return None };
    let mut texts = output.into_iter().map(|bytes| String::from_utf8_lossy(bytes).to_ascii_lowercase());
    texts.any(|text| SIGNS.iter().any(|sign| text.contains(sign))).then(|| {
        let folders = folders.iter().map(|folder| folder.to_string_lossy()).collect::<Vec<_>>().join(", ");
        format!(
            "The sandbox is the likely cause of this failure. Commands can write only in {folders} and $TMPDIR, \
             and cannot use local sockets or signal processes that they did not start. If a tool needs a cache \
             folder, ask the user to run: hermes-relay hosts folders add --cache DIR"
        )
    })
}

/// Everything but the client's state and the devices.
///
/// A sandbox can only be given things, each with all that is under it. So it is given the other entries of each
/// directory on the way to what is withheld.
fn readable(guard: &Guard) -> Vec<PathBuf> {
    // The program is guarded against being replaced. It is no secret, and its directory can be vast.
    let program = std::env::current_exe().ok();
    let secret = guard.own_state().iter().filter(|path| Some(*path) != program.as_ref());
    let withheld = secret.map(PathBuf::as_path).chain([Path::new(sandbox::DEVICES)]);
    let on_the_way: BTreeSet<_> = withheld.flat_map(|path| path.ancestors().skip(1)).collect();

    let entries = on_the_way.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let is_given = |path: &PathBuf| {
        !on_the_way.contains(path.as_path()) && !guard.protects(path) && !path.starts_with(sandbox::DEVICES)
    };
    entries.map(|entry| entry.path()).filter(is_given).collect()
}
