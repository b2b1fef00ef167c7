//! Opening an app, and bringing its window to the front.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use hermes_relay_core::autopilot::launch::{Launch, LaunchApp, Opening, Start, is_passed_on};
use hermes_relay_core::autopilot::layout::Managed;
use hermes_relay_core::plan::Effect;
use hermes_relay_core::tools::ToolError;
use hermes_relay_os::window_manager::Change;
use hermes_relay_os::{apps, process};
use serde_json::{Value, json};

use super::layout::Arranger;
use super::{Installed, briefing, title};
use crate::Call;
use crate::programs::command;

/// How long an app may take to show a window.
const TO_OPEN: Duration = Duration::from_secs(5);
/// One that is open already may only raise the window that it has.
const TO_REOPEN: Duration = Duration::from_millis(1500);
const GLANCE: Duration = Duration::from_millis(100);

/// The app is the user's from then on, so no timeout or cancel ever ends it.
pub(super) fn open(_: &LaunchApp, call: &Call<'_>) -> Result<Value, ToolError> {
    let [Effect::Launch(launch @ Launch { start: Some(start), .. })] = &call.permit.plan().effects[..] else {
        unreachable!("a launch is settled before it is judged");
    };
    let desktop = Arranger::open(call).and_then(|desktop| Ok((desktop.windows()?, desktop)));
    if launch.settle(&Installed)? != **start {
        let app = &launch.app;
        return Err(ToolError(format!("launch_failed: {app} changed after it was checked; repeat the call")));
    }
    call.check()?;
    let mut child = spawn(start, call)?;
    let mut result = json!({
        "ok": true,
        "app": launch.app,
        "executable": start.program.path.to_string_lossy(),
        "arguments": start.arguments,
        "pid": child.id(),
        "focused": false,
    });
    if let Some(entry) = start.entry.as_ref().filter(|it| matches!(it.opening, Opening::StartMenu { .. })) {
        result["store_app"] = entry.name.as_str().into();
    }
    let mut opened = Opened { launch, start, child: &mut child, call };
    let shown = match desktop {
        Ok((before, desktop)) => opened.show(&desktop, &before),
        Err(error) => {
            _ = process::wait_for_exit(opened.child.id(), TO_REOPEN.min(call.time_left() / 2));
            Err(error)
        }
    };
    let failure = opened.failure().filter(|_| shown.is_err());
    match shown {
        Ok((title, is_focused)) => {
            result["focused"] = is_focused.into();
            title.into_iter().for_each(|title| result["window"] = title.into());
        }
        Err(error) => {
            result["note"] = format!("It was started, but no window of it was found ({error}).").into()
        }
    }
    thread::spawn(move || child.wait());
    failure.map_or(Ok(result), Err)
}

fn spawn(start: &Start, call: &Call<'_>) -> Result<Child, ToolError> {
    let mut app = command(&start.program.path);
    apps::start_as(&mut app, &start.program.named);
    app.args(&start.arguments).current_dir(call.permit.guard().home());
    app.env_clear().envs(env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed_on)));
    app.envs(start.variables.iter().chain(call.variables).cloned());
    app.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    process::detach(&mut app)
        .spawn()
        .map_err(|error| ToolError(format!("launch_failed: {}: {error}", start.program.path.display())))
}

struct Opened<'a> {
    launch: &'a Launch,
    start: &'a Start,
    child: &'a mut Child,
    call: &'a Call<'a>,
}

impl Opened<'_> {
    /// Waits for the app's new window, or settles for one that it had. Gives its title, and whether it is in front.
    fn show(
        &mut self,
        desktop: &Arranger<'_>,
        before: &[Managed],
    ) -> Result<(Option<String>, bool), ToolError> {
        let (pid, mut names) = (Some(self.child.id()), self.start.names());
        names.push(self.launch.app.clone());
        let is_its = |it: &&Managed| it.window.pid == pid || names.iter().any(|name| it.is_of_app(name));
        let is_new = |it: &&Managed| !before.iter().any(|old| old.window.id == it.window.id);
        let wait = if before.iter().any(|it| is_its(&it)) { TO_REOPEN } else { TO_OPEN };
        let gives_up = Instant::now() + wait.min(self.call.time_left() / 2);
        loop {
            self.call.check()?;
            self.failure().map_or(Ok(()), Err)?;
            let (open, is_late) =
                (briefing(self.call).candidates(desktop.windows()?), Instant::now() >= gives_up);
            let mut own = open.iter().filter(is_its);
            match own.clone().find(is_new).or_else(|| own.next().filter(|_| is_late)) {
                Some(window) => {
                    let outcomes = desktop.in_turn(&[window], Change::Focus)?;
                    return Ok((title(window, self.call), outcomes.iter().all(|it| it.trouble.is_none())));
                }
                None if is_late => return Err(ToolError::new("it may still be loading")),
                None => thread::sleep(GLANCE),
            }
        }
    }

    /// Many apps hand over to another process and exit. Explorer then reports a failure, whatever happened.
    fn failure(&mut self) -> Option<ToolError> {
        let path = &self.start.program.path;
        let is_explorer = path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("explorer.exe"));
        let status = self.child.try_wait().ok()?.filter(|status| !status.success() && !is_explorer)?;
        Some(ToolError(format!("launch_failed: {} ended at once ({status})", path.display())))
    }
}
