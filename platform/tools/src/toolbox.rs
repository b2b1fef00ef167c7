use std::ffi::OsString;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Duration;

use hermes_relay_core::tools::{Catalog, Tool, ToolError};
use hermes_relay_core::work::{Done, Permit, Work};
use serde::Serialize;
use serde_json::Value;

use crate::machine::CachedMachine;
use crate::offer::{self, Condition};
use crate::turns::Turns;
use crate::undo::{Journal, Recorder};
use crate::{Call, Cancel, Computer, LocalMachine, desktop, files, programs, windows};

type Executor = Box<dyn Fn(&Call<'_>) -> Result<Value, ToolError> + Send + Sync>;
type Shortcut = Box<dyn Fn(&Call<'_>) -> Option<Value> + Send + Sync>;

/// What the standard tools need from the program that hosts them.
#[derive(Clone, Debug)]
pub struct Setup {
    /// Where jobs keep their logs and status.
    pub jobs: PathBuf,
    /// A program and its arguments that do nothing but call `keep`. Commands run under it.
    pub keeper: Vec<OsString>,
}

/// Tools and their executors.
#[derive(Default)]
pub struct Toolbox {
    catalog: Catalog,
    conditions: Vec<Condition>,
    executors: Vec<(&'static str, Executor)>,
    shortcuts: Vec<(&'static str, Shortcut)>,
    turns: Turns,
    journal: Option<Journal>,
    variables: Vec<(String, String)>,
}

impl Toolbox {
    /// Every desktop tool that this machine can serve, in the order that they are advertised.
    pub fn standard(setup: &Setup) -> Self {
        let mut toolbox = Self::default();
        let spawner = programs::Spawner::new(setup);
        files::add_editing(&mut toolbox);
        programs::add_commands(&mut toolbox, &spawner);
        files::add_transfer(&mut toolbox);
        desktop::add(&mut toolbox);
        // The router offers these only while Autopilot is enabled, and answers those that draw by itself.
        hermes_relay_core::autopilot::tools::declare(&mut toolbox.catalog);
        windows::add(&mut toolbox);
        programs::add_editor_and_devices(&mut toolbox, &spawner);
        toolbox
    }

    /// Has the file tools record each change in `journal` first, so that it can be undone.
    #[must_use]
    pub fn with_undo(self, journal: Journal) -> Self {
        Self { journal: Some(journal), ..self }
    }

    /// Adds the five computer tools. The router offers them only while computer use is enabled.
    #[must_use]
    pub fn with_computer(mut self, computer: &Computer) -> Self {
        computer.add_to(&mut self);
        self
    }

    /// Sets a variable for every program that a call starts. The call's own variables come after it.
    #[must_use]
    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Adds a tool, replacing any of the same name. `execute` runs on a worker thread, and only with a permit.
    pub fn add<T: Tool, R: Serialize>(
        &mut self,
        execute: impl Fn(&T, &Call<'_>) -> Result<R, ToolError> + Send + Sync + 'static,
    ) {
        self.add_json(move |arguments: &T, call| {
            serde_json::to_value(execute(arguments, call)?).map_err(|error| ToolError(error.to_string()))
        });
    }

    /// Like [`add`](Self::add), without the copy that serialising a large result makes.
    pub(crate) fn add_json<T: Tool>(
        &mut self,
        execute: impl Fn(&T, &Call<'_>) -> Result<Value, ToolError> + Send + Sync + 'static,
    ) {
        let erased = move |call: &Call<'_>| {
            execute(call.permit.arguments().expect("the catalog parsed this tool's arguments"), call)
        };
        self.catalog.add::<T>();
        self.executors.retain(|(name, _)| *name != T::NAME);
        self.shortcuts.retain(|(name, _)| *name != T::NAME);
        self.executors.push((T::NAME, Box::new(erased)));
    }

    /// Starts `check`, and offers the tools that `add` adds only if it passes.
    pub(crate) fn add_if(
        &mut self,
        check: impl FnOnce() -> bool + Send + 'static,
        add: impl FnOnce(&mut Self),
    ) {
        let before = self.executors.len();
        add(self);
        let added = self.executors[before..].iter().map(|&(name, _)| name).collect();
        self.conditions.push(Condition::start(added, check));
    }

    /// Lets a tool that changes nothing answer on the event loop. `attempt` must never wait, and returns
    /// `None` to leave the call to the tool's executor.
    pub(crate) fn add_shortcut<T: Tool>(&mut self, attempt: fn(&T, &Call<'_>) -> Option<Value>) {
        self.shortcuts.push((T::NAME, Box::new(move |call| attempt(call.permit.arguments()?, call))));
    }

    /// The declarations, for the core. It can take seconds to learn whether a program such as adb works.
    pub fn catalog(&self) -> Catalog {
        offer::settled(&self.catalog, &self.conditions)
    }

    /// Like [`catalog`](Self::catalog), but after `patience` it leaves out the tools that are still in doubt.
    /// `later` is then called on another thread, with the catalog that is to replace this one.
    pub fn catalog_within(
        &self,
        patience: Duration,
        later: impl FnOnce(Catalog) + Send + 'static,
    ) -> Catalog {
        offer::within(&self.catalog, &self.conditions, patience, later)
    }

    /// Does `work`, blocking for as long as it takes. An executor that panics fails only its own call.
    pub fn run(&self, work: Work, cancel: &Cancel) -> Done {
        let crashed = || ToolError::new("the tool crashed; this is a bug in the client");
        match work {
            Work::Survey(survey) => catch_unwind(AssertUnwindSafe(|| survey.run(&LocalMachine)))
                .unwrap_or_else(|_| Work::Survey(survey).fail(crashed())),
            Work::Execute(permit) => {
                let result = catch_unwind(AssertUnwindSafe(|| self.execute(&permit, cancel)));
                permit.finish(result.unwrap_or_else(|_| Err(crashed())))
            }
        }
    }

    /// Does `work` if that takes no waiting for anything, and otherwise gives it back.
    pub(crate) fn run_at_once(&self, work: Work, cancel: &Cancel) -> ControlFlow<Done, Work> {
        match work {
            Work::Survey(survey) => match CachedMachine::answer(&survey) {
                Some(done) => ControlFlow::Break(done),
                None => ControlFlow::Continue(Work::Survey(survey)),
            },
            Work::Execute(permit) => {
                let call = Call { permit: &permit, cancel, undo: None, variables: &self.variables };
                let found = self.shortcuts.iter().find(|(name, _)| *name == permit.plan().tool);
                match found.filter(|_| call.check().is_ok()).and_then(|(_, attempt)| attempt(&call)) {
                    Some(result) => ControlFlow::Break(permit.finish(Ok(result))),
                    None => ControlFlow::Continue(Work::Execute(permit)),
                }
            }
        }
    }

    fn execute(&self, permit: &Permit, cancel: &Cancel) -> Result<Value, ToolError> {
        let tool = permit.plan().tool;
        let found = self.executors.iter().find(|(name, _)| *name == tool);
        let (_, execute) = found.ok_or_else(|| ToolError(format!("unknown tool: {tool}")))?;
        let _turn = self.turns.take(permit.plan().writes().map(|(place, _)| place.path().into()).collect());
        permit.confirm(&LocalMachine)?;
        let recorder = self.journal.as_ref().and_then(|journal| Recorder::of(journal, permit.plan()));
        let call = Call { permit, cancel, undo: recorder.as_ref(), variables: &self.variables };
        call.check()?;
        let mut result = execute(&call);
        match (recorder.and_then(|recorder| recorder.loss()), &mut result) {
            (Some(loss), Ok(result)) => result["undo"] = loss.into(),
            (Some(loss), Err(error)) => error.0 = format!("{error} ({loss})"),
            (None, _) => {}
        }
        result
    }
}
