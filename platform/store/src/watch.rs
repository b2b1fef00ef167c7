//! Learning that another process changed a file.

use std::thread;
use std::time::Duration;

use hermes_relay_os::fs::create_private_dir_all;
use hermes_relay_os::interrupt::Interrupt;
use hermes_relay_os::watch::{Interest, Watcher};

use crate::error::{Attempt, Result};
use crate::{Error, Store};

/// Editors save by moving the old file away first. In between, a host would read as unpaired, as
/// Restricted or as unconfined, and the first two would end its calls.
const EDITOR_SAVE: Duration = Duration::from_millis(250);

/// What may have changed. Read it again to learn how.
#[derive(Debug)]
pub enum Changed {
    /// The policy file, the rules file, the settings, the block list or Autopilot's opt-in.
    Policy,
    /// The sessions file.
    Sessions,
    /// A request, response or cancellation in the grant bridge.
    Grants,
    /// Watching failed and has ended, so later changes go unnoticed.
    Unwatched(Error),
}

/// Keeps a watch going. Dropping it ends the watch, without waiting for a report that is under way.
#[derive(Debug)]
pub struct Watch(Interrupt);

impl Store {
    /// Calls `report`, on a thread of its own, for each change after this returns.
    pub fn watch(&self, mut report: impl FnMut(Changed) + Send + 'static) -> Result<Watch> {
        let (paths, autopilot) = (self.0.clone(), self.autopilot_path());
        // While it is missing it would be awaited in the root, where each new status file is an event.
        create_private_dir_all(&paths.bridge).to("create", &paths.bridge)?;
        let mut watcher = Watcher::new([
            (paths.policy.clone(), Interest::Saved),
            (paths.rules.clone(), Interest::Saved),
            (paths.sessions.clone(), Interest::Saved),
            (paths.settings.clone(), Interest::Saved),
            (paths.control.clone(), Interest::Saved),
            (autopilot.clone(), Interest::Saved),
            (paths.bridge.clone(), Interest::Entries),
            (paths.cancel.clone(), Interest::Saved),
        ])
        .to("watch", &paths.root)?;
        let interrupt = Interrupt::new().to("watch", &paths.root)?;
        let watch = Watch(interrupt.clone());
        let run = move || {
            loop {
                match watcher.wait(&interrupt).to("watch", &paths.root) {
                    Ok(Some(changed)) => changed.into_iter().for_each(|index| {
                        if [
                            &paths.policy,
                            &paths.rules,
                            &paths.sessions,
                            &paths.settings,
                            &paths.control,
                            &autopilot,
                        ]
                        .get(index)
                        .is_some_and(|path| !path.exists())
                        {
                            thread::sleep(EDITOR_SAVE);
                        }
                        report(match index {
                            0 | 1 | 3..=5 => Changed::Policy,
                            2 => Changed::Sessions,
                            _ => Changed::Grants,
                        });
                    }),
                    Ok(None) => return,
                    Err(error) => return report(Changed::Unwatched(error)),
                }
            }
        };
        thread::Builder::new().name("watch".into()).spawn(run).to("watch", &self.0.root)?;
        Ok(watch)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.raise();
    }
}
