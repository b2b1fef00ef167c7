//! Finding and ending processes.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use hermes_relay_core::plan::{Effect, Process, Selector};
use hermes_relay_core::text::shorten;
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::tools::processes::{FindPidByPort, KillProcess, ListProcesses, Protocol};
use hermes_relay_os::process::{self, Entry, Force, Identity, Transport};
use serde::Serialize;
use serde_json::{Value, json};

use super::output::rows_that_fit;
use crate::{Call, errno};

/// The most processes that one name ends.
const MOST_KILLED: usize = 100;
/// What the names of the client's programs start with.
const OWN_NAME: &str = "hermes-relay";
const SPARED: &str = "EPERM: a host with folders (see `hermes-relay hosts folders`) cannot signal hermes-relay or what it runs under";
/// The longest command line shown, in characters. A filter sees all of it.
const LONGEST_COMMAND: usize = 4096;

#[derive(Serialize)]
pub(super) struct Listing {
    processes: Vec<Row>,
    count: usize,
    total: usize,
    truncated: bool,
}

#[derive(Serialize)]
struct Row {
    pid: u32,
    ppid: u32,
    user: String,
    cpu_pct: f64,
    mem_mb: f64,
    command: String,
}

pub(super) fn list(tool: &ListProcesses, _: &Call<'_>) -> Result<Listing, ToolError> {
    let found = matching(tool.filter.as_deref())?;
    let total = found.len();
    let tenths = |number: f64| (number * 10.0).round() / 10.0;
    let row = |entry: Entry| Row {
        pid: entry.identity.pid,
        ppid: entry.parent,
        user: entry.user,
        cpu_pct: tenths(100.0 * entry.cpu_time.as_secs_f64() / entry.age.as_secs_f64().max(0.01)),
        mem_mb: tenths(entry.resident_bytes as f64 / f64::from(1 << 20)),
        command: shorten(&entry.command, LONGEST_COMMAND).into(),
    };
    let processes = rows_that_fit(found.into_iter().map(row), tool.limit);
    Ok(Listing { count: processes.len(), total, truncated: processes.len() < total, processes })
}

/// The processes that `selector` names. A name never matches this program: not the client, nor its keepers.
pub(crate) fn select(selector: &Selector) -> Result<Vec<Process>, ToolError> {
    let mut found;
    match selector {
        Selector::Pid(pid) => {
            found = matching(None)?;
            found.retain(|entry| entry.identity.pid == *pid);
        }
        Selector::Name(name) => {
            let program = |pid| process::describe(pid).map(|process| process.name);
            let own = program(std::process::id());
            found = matching(Some(name))?;
            found.retain(|entry| entry.identity.pid > 1 && program(entry.identity.pid) != own);
        }
    }
    let resolved = |Entry { identity: Identity { pid, started }, command, .. }| Process {
        pid,
        started,
        command: shorten(&command, LONGEST_COMMAND).into(),
    };
    Ok(found.into_iter().take(MOST_KILLED).map(resolved).collect())
}

pub(super) fn kill(_: &KillProcess, call: &Call<'_>) -> Result<Value, ToolError> {
    let [Effect::Signal(signal)] = &call.permit.plan().effects[..] else {
        unreachable!("the tool declares one signal");
    };
    let (mut killed, mut failed) = (Vec::new(), Vec::new());
    let spared = if call.permit.has_folders() { own_and_ancestors()? } else { BTreeSet::new() };
    for &Process { pid, started, .. } in &signal.processes {
        if spared.contains(&pid) {
            failed.push(json!({"pid": pid, "error": SPARED}));
            continue;
        }
        match (Identity { pid, started }).signal(force(signal.force)) {
            Ok(()) => killed.push(pid),
            Err(error) => failed.push(json!({"pid": pid, "error": errno::name_and_text(&error)})),
        }
    }
    if let (Selector::Pid(pid), []) = (&signal.selector, &signal.processes[..]) {
        failed.push(json!({"pid": pid, "error": "ESRCH: no such process"}));
    }
    Ok(json!({"killed": killed, "failed": failed, "requested": killed.len() + failed.len()}))
}

pub(super) fn find_by_port(tool: &FindPidByPort, _: &Call<'_>) -> Result<Value, ToolError> {
    let transport = match tool.protocol {
        Protocol::Tcp => Transport::Tcp,
        Protocol::Udp => Transport::Udp,
    };
    let found = process::listeners(transport, tool.port).map_err(|error| unreadable("sockets", &error))?;
    let rows = found.iter().map(|listener| json!({"pid": listener.pid, "address": listener.address}));
    Ok(json!({"port": tool.port, "protocol": tool.protocol, "listeners": rows.collect::<Value>()}))
}

pub(super) fn force(hard: bool) -> Force {
    if hard { Force::Kill } else { Force::Ask }
}

/// Every client and keeper, and what they run under: ending a terminal or a service manager ends them too.
fn own_and_ancestors() -> Result<BTreeSet<u32>, ToolError> {
    let parents: BTreeMap<_, _> =
        matching(None)?.iter().map(|entry| (entry.identity.pid, entry.parent)).collect();
    let program = |pid| process::describe(pid).map(|process| process.name);
    let own = program(std::process::id());
    let is_own =
        |pid: &u32| program(*pid).is_some_and(|name| name.starts_with(OWN_NAME) || Some(name) == own);
    let mut spared = BTreeSet::new();
    for mut pid in parents.keys().copied().filter(is_own).chain([std::process::id()]) {
        while spared.insert(pid) {
            pid = parents.get(&pid).copied().unwrap_or(pid);
        }
    }
    Ok(spared)
}

fn matching(part: Option<&str>) -> Result<Vec<Entry>, ToolError> {
    let mut found = process::list().map_err(|error| unreadable("processes", &error))?;
    if let Some(part) = part.map(str::to_lowercase) {
        found.retain(|entry| entry.command.to_lowercase().contains(&part));
    }
    Ok(found)
}

fn unreadable(table: &str, error: &io::Error) -> ToolError {
    ToolError(format!("{}, reading the system's list of {table}", errno::name_and_text(error)))
}
