//! The executors of the computer tools. Each does what its permit's warrant says, and shows that every window.

mod capture;
pub mod driver;
mod elements;
mod native;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use driver::{Installation, Session};
use hermes_relay_core::computer::tools::{Action, Cancel, GrantRequest, Screenshot, Status};
use hermes_relay_core::computer::{Backend, Code, Refusal, Task, Tenure, Warrant};
use hermes_relay_core::tools::{Tool, ToolError};
use hermes_relay_os::control::{self, Desktop};
use hermes_relay_os::identity;
use serde_json::{Value, json};

use crate::{Call, Toolbox};

/// How often a wait looks at its call's cancellation.
const GLANCE: Duration = Duration::from_millis(20);
const NO_PANIC: &str = "nothing panics while the tenures are locked";

/// The drivers and desktop connections of one tool service. Clones share them.
#[derive(Clone)]
pub struct Computer(Arc<Shared>);

struct Shared {
    installation: Installation,
    tenures: Mutex<BTreeMap<Tenure, Arc<Holdings>>>,
    closing: Mutex<Vec<JoinHandle<()>>>,
    /// There is one pointer and one keyboard, so sessions take turns.
    hands: Mutex<()>,
}

/// What is open for one tenure.
#[derive(Default)]
struct Holdings {
    driver: Mutex<Option<Session>>,
    desktop: Mutex<Option<Box<dyn Desktop>>>,
}

/// Why a task did not succeed.
enum Stop {
    Refused(Refusal),
    Failed(ToolError),
}

impl Computer {
    /// Nothing is opened or started before it is used.
    pub fn new(installation: Installation) -> Self {
        let (tenures, closing, hands) = Default::default();
        Self(Arc::new(Shared { installation, tenures, closing, hands }))
    }

    /// Closes what was opened for `tenure`, and does not block. Cancel its calls first.
    pub fn release(&self, tenure: Tenure) {
        let Some(holdings) = self.0.tenures.lock().expect(NO_PANIC).remove(&tenure) else { return };
        let mut closing = self.0.closing.lock().expect(NO_PANIC);
        closing.retain(|thread| !thread.is_finished());
        closing.extend(thread::Builder::new().name("release".into()).spawn(move || drop(holdings)));
    }

    /// Waits for what was released to close, which takes a second at most.
    pub fn finish(&self) {
        let closing = std::mem::take(&mut *self.0.closing.lock().expect(NO_PANIC));
        closing.into_iter().for_each(|thread| _ = thread.join());
    }

    pub(crate) fn add_to(&self, toolbox: &mut Toolbox) {
        self.add::<Status>(toolbox);
        self.add::<Screenshot>(toolbox);
        self.add::<Action>(toolbox);
        // The router answers these two itself.
        self.add::<GrantRequest>(toolbox);
        self.add::<Cancel>(toolbox);
    }

    fn add<T: Tool>(&self, toolbox: &mut Toolbox) {
        let computer = self.clone();
        toolbox.add(move |_: &T, call: &Call<'_>| {
            let warrant = call.permit.warrant().expect("a computer tool's permit has a warrant");
            match computer.run(warrant, call) {
                Ok(own) => Ok(warrant.result(Ok(own))),
                Err(Stop::Refused(refusal)) => Ok(warrant.result(Err(refusal))),
                Err(Stop::Failed(error)) => Err(error),
            }
        });
    }

    fn run(&self, warrant: &Warrant, call: &Call<'_>) -> Result<Value, Stop> {
        let backend = || {
            warrant.backend(|| Ok::<_, ToolError>(self.0.installation.readiness(&|| call.check())?.is_ok()))
        };
        match warrant.task() {
            Task::Status(report) => self.status(report.clone(), warrant, call),
            Task::Capture(order) => capture::take(&*control::open()?, order, warrant, call),
            Task::Native(order) => {
                let phase = match backend()? {
                    Backend::Native => "explicit_compatibility",
                    Backend::Fallback => "pre_session_safe_fallback",
                    Backend::Driver => {
                        let message = "This session uses the CUA driver. Take a snapshot with pid and window_id, \
                                       and use click_element, set_value, press_key or scroll_element.";
                        return Err(Code::CuaStructuredActionRequired.because(message).into());
                    }
                };
                let mut result =
                    native::act(&self.0.hands, &*self.holdings(warrant, call)?, order, warrant, call)?;
                result["phase"] = phase.into();
                Ok(result)
            }
            Task::Snapshot(_) | Task::Element(_) if backend()? != Backend::Driver => {
                let message =
                    "This session does not use the CUA driver. Capture a display, and act by coordinates.";
                Err(Code::CuaUnavailable.because(message).into())
            }
            Task::Snapshot(order) => self.with_driver(order.target.pid, warrant, call, |driver| {
                elements::snapshot(driver, order, warrant, call)
            }),
            Task::Element(order) => self.with_driver(order.target.pid, warrant, call, |driver| {
                elements::act(driver, order, warrant, call)
            }),
        }
    }

    /// A driver that has failed is ended, and the next call starts another. None gives way to the real pointer.
    fn with_driver(
        &self,
        pid: Option<u32>,
        warrant: &Warrant,
        call: &Call<'_>,
        work: impl FnOnce(&mut Session) -> Result<Value, Stop>,
    ) -> Result<Value, Stop> {
        let (name, check) = (warrant.driver_session()?, || call.check());
        pid.ok_or_else(elements::no_target)?;
        let holdings = self.holdings(warrant, call)?;
        let mut slot = turn(&holdings.driver, call)?;
        let driver = match &mut *slot {
            Some(driver) => driver,
            empty => {
                let ready =
                    self.0.installation.readiness(&check)?.map_err(|why| ToolError(why.to_string()))?;
                empty.insert(Session::start(&ready, name, warrant.preferences().cursor, &check)?)
            }
        };
        let result = work(driver);
        slot.take_if(|driver| driver.is_broken());
        result
    }

    /// A call is cancelled before its tenure is released, so the check keeps it from opening that again.
    fn holdings(&self, warrant: &Warrant, call: &Call<'_>) -> Result<Arc<Holdings>, ToolError> {
        let mut tenures = self.0.tenures.lock().expect(NO_PANIC);
        call.check()?;
        Ok(Arc::clone(tenures.entry(warrant.tenure()).or_default()))
    }

    fn status(&self, mut report: Value, warrant: &Warrant, call: &Call<'_>) -> Result<Value, Stop> {
        let desktop = control::open();
        let displays = desktop.as_ref().ok().and_then(|desktop| desktop.displays().ok()).unwrap_or_default();
        let listed = displays.iter().map(|display| {
            let bounds = display.bounds;
            json!({
                "id": display.index.to_string(), "index": display.index, "name": display.name,
                "x": bounds.x, "y": bounds.y, "width": bounds.width, "height": bounds.height,
                "scale": display.scale, "primary": display.index == 0,
            })
        });
        report["platform"] = identity::platform().into();
        report["displays"] = if displays.is_empty() {
            json!([{ "id": "primary", "primary": true }])
        } else {
            listed.collect()
        };
        report["safety"]["host_input"] =
            desktop.as_ref().map_or("unsupported_platform", |desktop| desktop.name()).into();

        let readiness = warrant
            .preferences()
            .driver
            .then(|| self.0.installation.readiness(&|| call.check()))
            .transpose()?;
        let uses_driver = matches!(readiness, Some(Ok(_)));
        if desktop.is_err() && !uses_driver && report["permissions"]["input"] != "not_granted" {
            report["permissions"]["input"] = "grant_active_but_input_backend_unavailable".into();
        }
        report["permissions"]["accessibility"] = if uses_driver { "available" } else { "unavailable" }.into();
        let engine = &mut report["computer_control_engine"];
        engine["effective"] = if uses_driver { "cua" } else { "legacy" }.into();
        engine["cua"] = readiness.as_ref().map(driver::summary).into();
        engine["message"] = driver::verdict(readiness.as_ref()).into();
        Ok(report)
    }
}

/// Waits for `mutex`, as long as the call lives. A panic under it leaves nothing half done that matters.
fn turn<'a, T>(mutex: &'a Mutex<T>, call: &Call<'_>) -> Result<MutexGuard<'a, T>, ToolError> {
    loop {
        call.check()?;
        match mutex.try_lock() {
            Ok(guard) => return Ok(guard),
            Err(TryLockError::Poisoned(poisoned)) => return Ok(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => thread::sleep(GLANCE),
        }
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<ToolError> for Stop {
    fn from(error: ToolError) -> Self {
        Self::Failed(error)
    }
}

impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(ToolError(format!("the desktop cannot be used: {error}")))
    }
}
