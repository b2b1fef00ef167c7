use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Answer, Edit};
use crate::access::Capability;
use crate::autopilot::launch::Launch;
use crate::computer::Terms;
use crate::plan::{Change, Effect, Place, Plan, Selector, Shell, Source};
use crate::policy::{Reason, Rule};
use crate::text;

/// The longest [`Question::preview`], in characters.
const PREVIEW: usize = 2000;

/// Names a question: `grant-` and 32 hex digits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct QuestionId(String);

impl QuestionId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for QuestionId {
    fn from(id: String) -> Self {
        Self(id)
    }
}

impl fmt::Display for QuestionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A request for approval, holding all of what would happen.
///
/// Its text is the agent's, unfiltered: pass it through [`text::exact`] on the way to a screen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// Its name, for the answer.
    pub id: QuestionId,
    /// The host that asks.
    pub host: String,
    /// The tool's name on the wire.
    pub tool: String,
    /// The capability that the tool belongs to.
    pub capability: Capability,
    /// A heading, such as `Terminal command`.
    pub action: String,
    /// What would happen, as labels and values.
    pub details: Vec<(String, String)>,
    /// How files would change, as a unified diff.
    pub diff: Option<String>,
    /// The same as whole texts, if one text file of a moderate size would change.
    pub edit: Option<Edit>,
    /// Whether the diff may be edited.
    pub editable: bool,
    /// Why this needs more care than its capability suggests.
    pub warning: Option<String>,
    /// The rules that [`Answer::ForAWhile`] and [`Answer::Always`] would add. Show them beside those answers.
    /// With none, as for a shell or an interpreter, it can only be approved once.
    pub offer: Vec<Rule>,
    /// The computer-use grant that a yes would start, if it asks for one.
    pub terms: Option<Terms>,
    /// The agent's own words on why.
    pub reason: Option<String>,
    /// When it was first asked, in epoch milliseconds.
    pub asked_ms: u64,
}

impl Question {
    /// Whether it can be given that answer.
    pub fn takes(&self, answer: &Answer) -> bool {
        !self.offer.is_empty() || !matches!(answer, Answer::ForAWhile | Answer::Always)
    }

    /// The setting that has it asked.
    pub fn cause(&self) -> String {
        self.warning.clone().unwrap_or_else(|| Reason::Asks(self.capability).to_string())
    }

    /// The capability and tool, such as `commands.terminal`, or the mode of a computer-use grant.
    pub fn mode(&self) -> String {
        if let Some(terms) = &self.terms {
            return terms.mode.to_string();
        }
        format!("{}.{}", self.capability.stored_name(), self.tool.trim_start_matches("desktop_"))
    }

    /// The question in at most 2,000 safe characters, marked where it is cut.
    pub fn preview(&self) -> String {
        const CUT: &str = "\n[cut: `hermes-relay grants` shows all of it]";
        let mut lines: Vec<String> =
            self.warning.iter().map(|warning| format!("Warning: {warning}")).collect();
        lines.extend(
            self.details.iter().map(|(label, value)| format!("{label}: {}", value.replace('\n', "\n  "))),
        );
        lines.extend(self.diff.as_deref().map(|diff| text::shorten(diff, PREVIEW + 1).into()));
        let whole = text::exact(&lines.join("\n")).into_owned();
        if whole.chars().nth(PREVIEW).is_none() {
            return whole;
        }
        format!("{}{CUT}", text::shorten(&whole, PREVIEW - CUT.len()))
    }

    pub(crate) fn details_of(plan: &Plan) -> Vec<(String, String)> {
        let effects = plan.effects.iter().flat_map(describe);
        effects.chain(plan.options.iter().cloned()).map(|(label, value)| (label.into(), value)).collect()
    }
}

fn describe(effect: &Effect) -> Vec<(&'static str, String)> {
    match effect {
        Effect::Read(place) => vec![("Read", locate(place))],
        Effect::Open(place) => vec![("Open", locate(place))],
        Effect::Write(place, change) => vec![match change {
            Change::Content(content) => ("Write", format!("{} ({} bytes)", locate(place), content.len())),
            Change::Patch(_) => ("Patch", locate(place)),
            Change::Generated => ("Write", locate(place)),
            Change::Entries(Source::Tree { .. }) => ("Copy to", locate(place)),
            Change::Entries(Source::Archive) => ("Extract to", locate(place)),
        }],
        Effect::Run(command) => {
            let label = match command.shell {
                Shell::System => "Command",
                Shell::PowerShell => "Script",
            };
            // The directory comes first, so that a long command cannot push it out of a preview.
            let mut lines = vec![("Directory", locate(&command.cwd)), (label, command.script.clone())];
            // A variable such as BASH_ENV changes what runs, so its value is part of the question.
            lines.extend(command.env.iter().map(|(name, value)| ("Variable", format!("{name}={value}"))));
            lines.extend(command.stdin.clone().map(|stdin| ("Input", stdin)));
            lines.extend(command.background.then(|| ("Runs", "in the background, until it ends".into())));
            lines
        }
        Effect::SeeProcesses => vec![("See", "running processes and jobs".into())],
        Effect::Signal(signal) => {
            let verb = if signal.force { "Kill" } else { "Stop" };
            let named = match &signal.selector {
                Selector::Pid(pid) => ("Process", pid.to_string()),
                Selector::Name(name) => ("Matching", name.clone()),
            };
            let found =
                signal.processes.iter().map(|process| (verb, format!("{} {}", process.pid, process.command)));
            [named].into_iter().chain(found).collect()
        }
        Effect::CancelJob(id) => vec![("Stop job", id.clone())],
        Effect::ReadClipboard => vec![("Read", "the clipboard".into())],
        Effect::WriteClipboard(text) => vec![("Clipboard", text.to_string())],
        Effect::SeeScreen => vec![("See", "the screen".into())],
        Effect::SendInput => vec![("Control", "the pointer and the keyboard".into())],
        Effect::Overlay => vec![("Use", "the Autopilot overlay".into())],
        Effect::ArrangeWindows => vec![("Arrange", "windows on the desktop".into())],
        Effect::Launch(launch) => describe_launch(launch),
        Effect::Device(device) => {
            let mut lines: Vec<_> = device.cwd.iter().map(|cwd| ("Directory", locate(cwd))).collect();
            lines.push(("Program", device.program.clone()));
            lines.extend(device.arguments.iter().map(|argument| ("Argument", argument.clone())));
            lines
        }
        Effect::Custom(_, words) => vec![("Effect", words.clone())],
    }
}

fn describe_launch(Launch { app, start, .. }: &Launch) -> Vec<(&'static str, String)> {
    let mut lines = vec![("App", app.clone())];
    let Some(start) = start else { return lines };
    let (named, path) = (start.program.named.clone(), start.program.path.clone());
    lines.extend(start.entry.iter().map(|entry| ("Menu entry", entry.name.clone())));
    lines.push(("Program", locate(&Place { requested: app.clone(), named, path })));
    lines.extend(start.variables.iter().map(|(name, value)| ("Variable", format!("{name}={value}"))));
    lines.extend(start.arguments.iter().map(|argument| ("Argument", argument.clone())));
    lines
}

fn locate(place: &Place) -> String {
    if place.named == place.path {
        return place.path.display().to_string();
    }
    format!("{} (named as {})", place.path.display(), place.named.display())
}
