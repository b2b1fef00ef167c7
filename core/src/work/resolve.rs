use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{CallId, Done, Existing, Fingerprint, Machine, Preview, Step, undo};
use crate::grants::Edit;
use crate::plan::{Change, Command, Effect, Place, Plan};
use crate::policy::{Decision, Policy};
use crate::tools::ToolError;
use crate::windows::paths;
use crate::{limits, patch};

/// Comparing larger files line by line can outlast the call, so their new content is shown whole.
const DIFFED_LINES: usize = 10_000;

/// Questions about the machine that must be answered before a call can be judged or shown.
#[derive(Clone, Debug)]
pub struct Survey {
    pub(crate) call: CallId,
    pub(crate) subject: Subject,
}

#[derive(Clone, Debug)]
pub(crate) enum Subject {
    /// Find what the plan's paths and selectors lead to.
    Resolve(Plan, Policy),
    /// Find what the plan's writes would change.
    Preview(Arc<Plan>),
}

impl Survey {
    /// Asks `machine`. A survey changes nothing, so it may be run again.
    pub fn run(&self, machine: &dyn Machine) -> Done {
        let result = match &self.subject {
            Subject::Resolve(plan, policy) => resolve(plan.clone(), policy, machine).map(Step::Resolved),
            Subject::Preview(plan) => preview(plan, machine).map(Step::Previewed),
        };
        Done { call: self.call, result }
    }
}

pub(crate) fn resolve(mut plan: Plan, policy: &Policy, machine: &dyn Machine) -> Result<Plan, ToolError> {
    for effect in &mut plan.effects {
        if let Effect::Signal(signal) = effect {
            signal.processes = machine.processes(&signal.selector)?;
        } else if let Effect::Launch(launch) = effect {
            launch.start = Some(launch.settle(machine.apps()?)?.into());
        } else if let Some(place) = effect.place_mut() {
            place.path = machine.real_path(&place.named)?;
            paths::enforce(&place.path, paths::check_real)?;
        }
    }
    for effect in &mut plan.effects {
        if let Effect::Run(command) = effect {
            command.redirected = redirected(command, policy, machine);
        }
    }
    let found = entries_run_later(&plan, policy, machine)?;
    plan.effects.extend(found);
    let asks_to_write = plan.writes().next().is_some() && matches!(policy.decide(&plan), Decision::Ask(_));
    if asks_to_write && undo::is_too_large(&plan, machine) {
        plan.options.push(("Undo", undo::TOO_LARGE_TO_UNDO.into()));
    }
    Ok(plan)
}

/// Where the redirections of `command` lead. One that cannot be followed is left out, and so is asked about.
/// They are followed under any policy, since a rule can come before the verdict does.
fn redirected(command: &Command, policy: &Policy, machine: &dyn Machine) -> Vec<Place> {
    if !command.script.contains(['<', '>']) {
        return Vec::new();
    }
    let follow = |requested: String| {
        let named: PathBuf = command.cwd.path.join(&requested).components().collect();
        Some(Place { path: machine.real_path(&named).ok()?, named, requested })
    };
    policy.read(command).redirections.into_iter().filter_map(|found| follow(found.path?)).collect()
}

/// The start-up files and `.git` folders that a copy or an extraction would bring, so that they are asked for.
fn entries_run_later(plan: &Plan, policy: &Policy, machine: &dyn Machine) -> Result<Vec<Effect>, ToolError> {
    let [Effect::Read(from), Effect::Write(to, change @ Change::Entries(source))] = &plan.effects[..] else {
        return Ok(Vec::new());
    };
    let mut roots = BTreeSet::<PathBuf>::new();
    if !policy.runs_anything()
        && !policy.runs_later(&to.path)
        && !matches!(policy.decide(plan), Decision::Deny(_))
    {
        machine.entries(&from.path, *source, &mut |entry| {
            let path = to.path.join(entry);
            let outermost = path.ancestors().take_while(|path| policy.runs_later(path)).last();
            roots.extend(outermost.map(Path::to_owned));
        })?;
    }
    let place = |path: PathBuf| Place { requested: path.display().to_string(), named: path.clone(), path };
    Ok(roots.into_iter().map(|root| Effect::Write(place(root), change.clone())).collect())
}

fn preview(plan: &Plan, machine: &dyn Machine) -> Result<Preview, ToolError> {
    let mut preview = Preview::default();
    for (place, change) in plan.writes() {
        let existing = machine.existing(&place.path)?;
        preview.replaced.push(Fingerprint::from(&existing));
        let diff = match change {
            Change::Content(new) => existing.difference(new),
            Change::Patch(diff) => {
                existing.patched(&place.path, diff)?;
                diff.to_string()
            }
            Change::Generated | Change::Entries(_) => continue,
        };
        let old = existing.editable(&place.path).ok().filter(|_| preview.diff.is_none());
        preview.edit = old.and_then(|old| Edit::of(&place.path, old, change)).map(Box::new);
        preview.diff.get_or_insert_default().push_str(&diff);
    }
    Ok(preview)
}

impl Existing {
    /// A unified diff from what is there to `new`.
    pub fn difference(&self, new: &str) -> String {
        let is_short = |text: &&str| text.lines().count() <= DIFFED_LINES;
        let old = match self {
            Self::Nothing => Some(""),
            Self::File(old) => str::from_utf8(old).ok().filter(|old| is_short(old) && is_short(&new)),
            Self::Other { .. } => None,
        };
        let before =
            if old.is_some() { "before" } else { "before (too long or not text; all of it is replaced)" };
        format!("--- {before}\n+++ after\n{}", patch::hunks(old.unwrap_or_default(), new))
    }

    /// What the file at `path` would hold with `diff` applied.
    pub fn patched(&self, path: &Path, diff: &str) -> Result<patch::Patched, ToolError> {
        patch::apply(diff, self.editable(path)?).map_err(|error| match error {
            patch::PatchError::NoFile => {
                ToolError(format!("ENOENT: no such file or directory, open '{}'", path.display()))
            }
            patch::PatchError::Unclean(_) => ToolError(error.to_string()),
        })
    }

    /// The bytes that a patch of `path` applies to, or `None` if there is no file yet.
    pub fn editable(&self, path: &Path) -> Result<Option<&[u8]>, ToolError> {
        match self {
            Self::Nothing => Ok(None),
            Self::File(content) => Ok(Some(content)),
            Self::Other { len, .. } if *len > limits::EDITABLE_FILE as u64 => Err(ToolError(format!(
                "{} is too large to patch ({len} bytes; the limit is {}). Edit it with a command instead",
                path.display(),
                limits::EDITABLE_FILE
            ))),
            Self::Other { .. } => Err(ToolError(format!("not a regular file: {}", path.display()))),
        }
    }
}
