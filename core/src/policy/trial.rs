//! Asking the policy about a command line without running it.

use std::path::Path;

use super::{Decision, Policy, Rule};
use crate::plan::{Command, Effect, Place, Plan, Shell};
use crate::tools::commands::Terminal;
use crate::tools::{Tool, ToolError};
use crate::work::{self, Machine};

/// What would become of a command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trial {
    /// The verdict, as a call would get it.
    pub decision: Decision,
    /// If it is allowed, the rules that allow its parts. If it is asked about, those that would be offered.
    pub rules: Vec<Rule>,
}

impl Policy {
    /// Judges `script` as a terminal call in the absolute `directory`.
    pub fn try_command(
        &self,
        script: &str,
        directory: &Path,
        machine: &dyn Machine,
    ) -> Result<Trial, ToolError> {
        let cwd = Place { named: directory.into(), ..Place::here() };
        let effects = vec![Effect::Run(Command::new(Shell::System, script.into(), cwd))];
        let plan = Plan { tool: Terminal::NAME, action: Terminal::ACTION, effects, options: Vec::new() };
        let plan = work::resolve(plan, self, machine)?;
        let decision = self.decide(&plan);
        let rules = match (&decision, &plan.effects[..]) {
            (Decision::Allow, [Effect::Run(command)]) => self.allowing_parts(command).into_iter().collect(),
            (Decision::Ask(_), _) => self.propose(&plan),
            _ => Vec::new(),
        };
        Ok(Trial { decision, rules })
    }
}
