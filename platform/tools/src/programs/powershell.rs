//! PowerShell scripts.

use std::env::consts::OS;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::commands::{Edition, PowerShell};
use hermes_relay_os::fs::write_private_unsynced;
use serde_json::Value;
use tempfile::TempDir;

use super::commands::Attended;
use super::jobs::Origin;
use super::keeper::protocol::{Arguments, Launch};
use super::spawner::{self, Spawner};
use crate::Call;

/// Calls the script, as text put before it would break its `param` and `using` lines. `Out-Default` is
/// named because a table that is still being laid out is lost at `exit`. A script that does not parse
/// sets only `$?`.
const CALLER: &str = r"
$OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false)
if ($PSStyle) { $PSStyle.OutputRendering = 'PlainText' }
$global:LASTEXITCODE = 0
& (Join-Path $PSScriptRoot script.ps1) | Out-Default
if (-not $? -and -not $LASTEXITCODE) { exit 1 }
exit $LASTEXITCODE
";

pub(super) fn run(spawner: &Spawner, tool: &PowerShell, call: &Call<'_>) -> Result<Value, ToolError> {
    let (shell, program) = find(tool.prefer)?;
    let launch = Launch {
        program: program.into(),
        arguments: Arguments::Script(tool.command.script.clone()),
        cwd: Some(spawner::directory(call, &tool.command.cwd)?),
        env: Vec::new(),
    };
    let origin = Origin::of_script(&tool.command, shell, call);
    let mut result = Attended::new(launch, tool.timeout, Some(origin)).run(spawner, call)?;
    result["shell"] = shell.into();
    Ok(result)
}

/// Makes `powershell` run `script` from a private folder, which lasts as long as the returned value.
pub(super) fn pass_script(powershell: &mut Command, script: &str) -> io::Result<TempDir> {
    let folder = TempDir::with_prefix("hermes-relay-")?;
    for (name, text) in [("script.ps1", script), ("call.ps1", CALLER)] {
        // Without a byte-order mark, Windows PowerShell reads a script in the system's code page.
        let marked = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
        write_private_unsynced(&folder.path().join(name), marked.as_bytes())?;
    }
    powershell.args(["-NoProfile", "-NonInteractive"]);
    if OS == "windows" {
        powershell.args(["-ExecutionPolicy", "Bypass"]);
    }
    powershell.arg("-File").arg(folder.path().join("call.ps1"));
    Ok(folder)
}

fn find(prefer: Option<Edition>) -> Result<(&'static str, PathBuf), ToolError> {
    let editions = match (prefer, OS) {
        (None, "windows") => vec![Edition::Core, Edition::Windows],
        (None, _) => vec![Edition::Core],
        (Some(edition @ Edition::Core), _) | (Some(edition), "windows") => vec![edition],
        (Some(Edition::Windows), _) => {
            return Err(ToolError::new("powershell (Windows PowerShell) is only available on Windows"));
        }
    };
    let names: Vec<_> = editions.into_iter().map(Edition::program).collect();
    names.iter().find_map(|&name| Some((name, spawner::on_path(name)?))).ok_or_else(|| {
        ToolError(match prefer {
            Some(edition) => format!("{} requested but not on PATH", edition.program()),
            None => format!("no PowerShell on PATH (tried {})", names.join(", ")),
        })
    })
}
