//! One tool service, as the monitor hears it over the control socket.

use std::net::Shutdown;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use hermes_relay_core::autopilot::{Order, Scene};
use hermes_relay_core::router::Activity;
use hermes_relay_core::service::control::{Notice, Request, Status};
use hermes_relay_os::ipc::Stream;
use hermes_relay_os::process;
use hermes_relay_store::Holder;

use super::{Input, Role, ServiceView};
use crate::error::spawn;
use crate::front::Front;
use crate::{Pending, Result};

/// A process that is killed hangs up a moment before it is gone.
const DYING: Duration = Duration::from_secs(2);

/// Dropping it hangs up.
pub(super) struct Feed {
    pub(super) holder: Holder,
    pub(super) pending: Vec<Pending>,
    /// Unknown until the service has sent it.
    pub(super) scene: Option<Scene>,
    stream: Option<Stream>,
    status: Option<Status>,
    activity: Activity,
}

pub(super) enum Heard {
    Joined(Stream),
    Notice(Notice),
    /// The line is dead. It is worth joining again if the service never said that it was ending.
    Gone {
        again: bool,
    },
}

impl Feed {
    /// Joins on a thread of its own, since a suspended service takes seconds to give up on.
    pub(super) fn start(id: u64, role: Role, holder: Holder, inputs: SyncSender<Input>) -> Result<Self> {
        let joined = holder.clone();
        spawn("monitor-feed", move || {
            let again = listen(role, &joined, |heard| inputs.send(Input::Heard(id, heard)).is_ok());
            _ = inputs.send(Input::Heard(id, Heard::Gone { again: again == Some(true) }));
            if again.is_some() && matches!(process::wait_for_exit(joined.pid, DYING), Ok(true)) {
                _ = inputs.send(Input::Files);
            }
        })?;
        Ok(Self {
            holder,
            pending: Vec::new(),
            scene: None,
            stream: None,
            status: None,
            activity: Activity::default(),
        })
    }

    pub(super) fn joined(&mut self, stream: Stream) {
        self.stream = Some(stream);
    }

    pub(super) fn hear(&mut self, notice: Notice) {
        match notice {
            Notice::Status(status) => self.status = Some(status),
            Notice::Activity(activity) => self.activity = activity,
            Notice::Scene(update) => self.scene.get_or_insert_default().apply(&update),
            Notice::Ask(question) if self.pending.iter().all(|known| known.question.id != question.id) => {
                self.pending.extend(Pending::asked(question, &self.holder));
            }
            Notice::Closed(id) => self.pending.retain(|pending| pending.question.id != id),
            _ => {}
        }
    }

    pub(super) fn view(&self) -> Option<ServiceView> {
        Some(ServiceView {
            host: self.holder.host.clone(),
            status: self.status.clone()?,
            activity: self.activity.clone(),
        })
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.stream.take().map(|stream| stream.shutdown(Shutdown::Both));
    }
}

/// Says whether the line was cut with no word of an ending. `None` if it could not be joined, or nobody listens.
fn listen(role: Role, holder: &Holder, tell: impl Fn(Heard) -> bool) -> Option<bool> {
    let mut front = Front::join(holder, role == Role::Reviewer, None).ok()?;
    let subscription = match role {
        Role::Reviewer => Request::Watch,
        Role::Overlay => Request::Autopilot(Order::Attach),
    };
    front.request(&subscription).ok()?;
    tell(Heard::Joined(front.stream().try_clone().ok()?)).then_some(())?;
    while let Ok(notice) = front.notice(None) {
        if matches!(notice, Notice::Ended(_)) {
            return Some(false);
        }
        tell(Heard::Notice(notice)).then_some(())?;
    }
    Some(true)
}
