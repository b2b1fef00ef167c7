//! The Android Debug Bridge.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use hermes_relay_core::tools::devices::{Adb, AdbDevices, AdbInstall, AdbLogcat, AdbPull, AdbPush, AdbShell};
use hermes_relay_core::tools::{Tool, ToolError};
use hermes_relay_core::work::Machine;
use serde_json::{Value, json};

use super::commands::Attended;
use super::jobs::Origin;
use super::keeper::protocol::{Arguments, Launch};
use super::output::BUDGET;
use super::spawner::{self, Spawner};
use super::usb::LISTING_BUDGET;
use crate::errno::At;
use crate::{Call, LocalMachine, Toolbox, files};

/// How long `adb version` may take.
const PROBE: Duration = Duration::from_secs(3);

/// Adds the tools if there is an adb, to be offered if it turns out to work.
pub(super) fn add(toolbox: &mut Toolbox, spawner: &Arc<Spawner>) {
    let configured = env::var_os("HERMES_RELAY_ADB_PATH").filter(|path| !path.is_empty());
    let found = match configured {
        Some(path) => spawner::on_path(&path).or_else(|| std::path::absolute(path).ok()),
        None => spawner::on_path("adb"),
    };
    let Some(program) = found else { return };
    let bridge = Arc::new(Bridge { program, spawner: Arc::clone(spawner) });
    let probed = Arc::clone(&bridge);
    let works = move || probed.spawner.succeeds(probed.launch(vec!["version".into()]), PROBE);
    toolbox.add_if(works, |toolbox| {
        bridge.add(toolbox, |adb, AdbDevices(run), call| adb.devices(run, call));
        bridge.add(toolbox, |adb, AdbShell(run), call| adb.plain(run, call));
        bridge.add(toolbox, |adb, AdbPush(run), call| adb.send(run, call));
        bridge.add(toolbox, |adb, AdbPull(run), call| adb.pull(run, call));
        bridge.add(toolbox, |adb, AdbInstall(run), call| adb.send(run, call));
        bridge.add(toolbox, |adb, AdbLogcat(run), call| adb.plain(run, call));
    });
}

struct Bridge {
    program: PathBuf,
    spawner: Arc<Spawner>,
}

impl Bridge {
    fn add<T: Tool>(
        self: &Arc<Self>,
        toolbox: &mut Toolbox,
        execute: fn(&Self, &T, &Call<'_>) -> Result<Value, ToolError>,
    ) {
        let bridge = Arc::clone(self);
        toolbox.add(move |tool: &T, call: &Call<'_>| execute(&bridge, tool, call));
    }

    fn plain(&self, run: &Adb, call: &Call<'_>) -> Result<Value, ToolError> {
        self.attended(run, None).run(&self.spawner, call)
    }

    fn devices(&self, run: &Adb, call: &Call<'_>) -> Result<Value, ToolError> {
        let mut result =
            Attended { budget: LISTING_BUDGET, ..self.attended(run, None) }.run(&self.spawner, call)?;
        let lines = result["stdout"].as_str().unwrap_or_default().lines();
        // A server that has to be started first says so above the heading.
        let rows = lines.skip_while(|line| !line.starts_with("List of devices")).skip(1);
        result["devices"] = rows.filter_map(device).collect();
        Ok(result)
    }

    /// adb reads a directory by itself, so one that holds anything that may not be read is refused whole.
    fn send(&self, run: &Adb, call: &Call<'_>) -> Result<Value, ToolError> {
        let source = local(run, call);
        call.permit.check_read_all(source)?;
        source.metadata().at("stat", source)?;
        self.attended(run, Some(source)).run(&self.spawner, call)
    }

    /// The device names what is pulled, so that goes to a staging folder and is checked before it is copied.
    fn pull(&self, run: &Adb, call: &Call<'_>) -> Result<Value, ToolError> {
        let destination = local(run, call);
        let (folder, name) = match destination.parent().zip(destination.file_name()) {
            Some((parent, name)) if !destination.is_dir() => (parent, name),
            _ => (destination, "".as_ref()),
        };
        let staging = tempfile::TempDir::with_prefix_in(".hermes-relay-", folder).at("mkdir", folder)?;
        let attended = Attended { as_job: None, ..self.attended(run, Some(&staging.path().join(name))) };
        let result = attended.run(&self.spawner, call)?;
        if result["exit_code"] == 0 {
            let mut moves = Vec::new();
            plan_moves(staging.path(), folder, call, &mut moves)?;
            for (from, to) in moves {
                files::copy_one(call, &from, &to)?;
            }
        }
        Ok(result)
    }

    fn attended(&self, run: &Adb, local: Option<&Path>) -> Attended {
        let mut words: Vec<OsString> = run.arguments.iter().map(Into::into).collect();
        if let Some(((index, _), path)) = run.local.as_ref().zip(local) {
            words[*index] = path.into();
        }
        let launch = self.launch(words);
        let as_job = Some(Origin::of_program("adb", &run.arguments, String::new()));
        Attended { launch, timeout: run.timeout, as_job, subject: "ADB ", budget: BUDGET }
    }

    fn launch(&self, words: Vec<OsString>) -> Launch {
        let program = self.program.clone().into();
        Launch { program, arguments: Arguments::Words(words), cwd: None, env: Vec::new() }
    }
}

fn local<'a>(run: &Adb, call: &'a Call<'_>) -> &'a Path {
    call.path(run.local.as_ref().and_then(|(_, effect)| effect.place()).expect("the tool names a local path"))
}

/// Pairs everything under `from` with its place under `to`, parents first, if all of it may be written.
fn plan_moves(
    from: &Path,
    to: &Path,
    call: &Call<'_>,
    moves: &mut Vec<(PathBuf, PathBuf)>,
) -> Result<(), ToolError> {
    for entry in fs::read_dir(from).at("scandir", from)? {
        let entry = entry.at("scandir", from)?;
        let (staged, kind) = (entry.path(), entry.file_type().at("stat", from)?);
        let target = LocalMachine.real_path(&to.join(entry.file_name()))?;
        call.permit.check_write(&target)?;
        if !kind.is_file() && !kind.is_dir() {
            return Err(ToolError(format!("not a regular file: {}; nothing was pulled", target.display())));
        }
        moves.push((staged.clone(), target.clone()));
        if kind.is_dir() {
            plan_moves(&staged, &target, call, moves)?;
        }
    }
    Ok(())
}

/// A row such as `R58M123 device usb:1-2 model:Pixel_8`.
fn device(row: &str) -> Option<Value> {
    let mut words = row.split_whitespace();
    let (serial, state) = (words.next()?, words.next()?);
    let state = if row.contains(" no permissions") { "no permissions" } else { state };
    let mut device = json!({"serial": serial, "state": state});
    for (key, value) in words.filter_map(|word| word.split_once(':')) {
        if key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') && device.get(key).is_none() {
            device[key] = value.into();
        }
    }
    Some(device)
}
