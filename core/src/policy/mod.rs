//! The one function that decides whether a plan may run.

mod commands;
mod guard;
mod index;
mod key;
mod launches;
mod paths;
mod proposal;
mod rules;
#[cfg(test)]
mod tests;
mod trial;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use guard::Guard;
pub(crate) use guard::is_within;
pub(crate) use paths::Touch;
pub use rules::{Rule, Rulebook, Scope, Sight, Verdict};
pub use trial::Trial;

use self::index::Index;
use crate::access::{Access, Capability, Level};
use crate::plan::{Change, Effect, Place, Plan};

/// A host's access, and the places on this machine that need more care.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    /// The level of each capability.
    pub access: Access,
    /// The paths that are off limits, and those that are run later.
    pub guard: Arc<Guard>,
}

/// Where the programs that a call starts may write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Confinement {
    /// Anywhere that the user can.
    Unconfined,
    /// Only in these folders, the host's own and then its caches. Each had no link on the way to it when it
    /// was added, so follow none. One may have been removed since.
    Folders(Vec<PathBuf>),
}

/// The verdict on a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Run it.
    Allow,
    /// Run it if the user agrees.
    Ask(Reason),
    /// Refuse it.
    Deny(Reason),
}

/// Why a plan is not simply allowed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    /// The capability is disabled.
    #[error("{} access is disabled for this Hermes host", .0.title())]
    Disabled(Capability),
    /// The capability is set to ask.
    #[error("{} access is set to ask for this Hermes host", .0.title())]
    Asks(Capability),
    /// The path belongs to the client.
    #[error("EACCES: permission denied: {} belongs to hermes-relay, and no tool may touch it", .0.display())]
    OwnState(PathBuf),
    /// What is written to the path gets run, and commands are confined or not allowed.
    #[error("what is written to {} can be run later", .0.display())]
    RunsLater(PathBuf),
    /// The program is not known to be a USB utility, and commands are not allowed.
    #[error("{0} is not a known USB utility, so it could do anything")]
    UnknownUtility(String),
    /// The app, or what it is given, is not among those that open unasked.
    #[error("only a few everyday apps open unasked, with no arguments, or a browser with one web address")]
    UnusualApp,
    /// The host has folders, and no app can show a window from inside the sandbox.
    #[error("an app runs outside the sandbox: it can write outside the host's folders")]
    UnconfinedApp,
    /// A rule says so.
    #[error("this Hermes host has the rule `{0}` (see `hermes-relay rules list`)")]
    Rule(Rule),
    /// The command may be one that this rule is about.
    #[error("this may be a command that the rule `{0}` is about")]
    MightFit(Rule),
    /// The host has rules, and the command has something that they cannot judge.
    #[error("rules cannot judge this command, as it has {0}")]
    Unjudged(&'static str),
    /// The host has folders, and the path is in none of them.
    #[error(
        "EACCES: permission denied: {} is outside this Hermes host's folders: {} (see `hermes-relay hosts folders`)",
        path.display(),
        folders.iter().map(|folder| folder.to_string_lossy()).collect::<Vec<_>>().join(", ")
    )]
    OutsideFolders {
        /// Where the path leads.
        path: PathBuf,
        /// The host's folders.
        folders: Vec<PathBuf>,
    },
    /// The host has folders, and this machine cannot hold a program to them.
    #[error(
        "this computer has no sandbox, so the command is unconfined: it can write outside the host's folders"
    )]
    Unconfined,
    /// The program was started with leave to write somewhere that is now closed.
    #[error("this Hermes host's folders changed while it ran (see `hermes-relay hosts folders`)")]
    FoldersChanged,
}

impl Policy {
    /// A policy with no rules and no folders, on a machine with no sandbox.
    pub fn new(access: Access, guard: Arc<Guard>) -> Self {
        Self { access, guard }
    }

    /// This policy with the host's rules and folders.
    #[must_use]
    pub fn with_rulebook(mut self, rulebook: Rulebook) -> Self {
        let guard = Arc::make_mut(&mut self.guard);
        (guard.rulebook, guard.index) = (Rulebook { rules: BTreeSet::new(), ..rulebook }, Index::default());
        self.with_rules(rulebook.rules)
    }

    /// This policy with more rules.
    #[must_use]
    pub fn with_rules(mut self, rules: impl IntoIterator<Item = Rule>) -> Self {
        for rule in rules {
            let guard = Arc::make_mut(&mut self.guard);
            guard.index.add(&rule);
            guard.rulebook.rules.insert(rule);
        }
        self
    }

    /// This policy on a machine that can, or cannot, confine a program to folders.
    #[must_use]
    pub fn with_sandbox(mut self, available: bool) -> Self {
        Arc::make_mut(&mut self.guard).sandbox = available;
        self
    }

    /// The host's rules and folders.
    pub fn rulebook(&self) -> &Rulebook {
        &self.guard.rulebook
    }

    /// Judges every effect of `plan`. A denial beats a question, and a question beats permission.
    pub fn decide(&self, plan: &Plan) -> Decision {
        plan.effects.iter().map(|effect| self.judge(effect)).fold(Decision::Allow, Decision::and)
    }

    /// Where the host's programs may write.
    pub fn confinement(&self) -> Confinement {
        let Rulebook { folders, caches, .. } = self.rulebook();
        if folders.is_empty() || !self.guard.sandbox {
            return Confinement::Unconfined;
        }
        Confinement::Folders(folders.iter().chain(caches).cloned().collect())
    }

    /// Why `plan` may not go on as it began under `before`, though it could begin again. A program keeps the
    /// sandbox that it was given, and a walk through a directory keeps its rules.
    pub(crate) fn narrowing(&self, before: &Self, plan: &Plan) -> Option<Reason> {
        let is_tighter = match (self.confinement(), before.confinement()) {
            (Confinement::Unconfined, _) => false,
            (Confinement::Folders(_), Confinement::Unconfined) => true,
            (Confinement::Folders(open), Confinement::Folders(had)) => {
                had.iter().any(|had| !open.iter().any(|open| had.starts_with(open)))
            }
        };
        let added = self.rulebook().rules.difference(&before.rulebook().rules);
        let added: Vec<_> = added.filter(|rule| rule.verdict != Verdict::Allow).collect();
        let under = |touch, place: &Place| {
            let is_under = |rule: &&&Rule| rule.folder(touch).is_some_and(|it| is_within(it, &place.path));
            added.iter().find(is_under).map(|&rule| Reason::Rule(rule.clone()))
        };
        plan.effects.iter().find_map(|effect| match effect {
            Effect::Run(_) | Effect::Device(_) | Effect::Open(_) => {
                is_tighter.then_some(Reason::FoldersChanged)
            }
            Effect::Read(place) => under(Touch::Read, place),
            Effect::Write(place, _) => under(Touch::Write, place),
            _ => None,
        })
    }

    /// Whether writing to `path` would get round the limits on the host's commands.
    pub(crate) fn runs_later(&self, path: &Path) -> bool {
        !self.runs_anything() && self.guard.runs_later(path)
    }

    /// Whether commands are allowed and unconfined.
    pub(crate) fn runs_anything(&self) -> bool {
        self.access.level(Capability::Commands) == Level::Allow && self.rulebook().folders.is_empty()
    }

    pub(crate) fn judge(&self, effect: &Effect) -> Decision {
        let capability = effect.gate().capability(self.access);
        let see = |sight| {
            self.settle(capability, self.rulebook().strictest(|rule| rule.scope == Scope::See(sight)))
        };
        match effect {
            _ if self.access.level(capability) == Level::Disabled => {
                Decision::Deny(Reason::Disabled(capability))
            }
            Effect::Read(place) | Effect::Open(place) => {
                self.judge_path(Touch::Read, &place.named, &place.path)
            }
            Effect::Write(place, change) => {
                // Whether a patch applies tells the agent what the file holds.
                let reads = matches!(change, Change::Patch(_));
                let rule = reads.then(|| self.path_rule(Touch::Read, &place.named, &place.path)).flatten();
                self.judge_path(Touch::Write, &place.named, &place.path)
                    .and(rule.map_or(Decision::Allow, Rule::decision))
            }
            Effect::Run(command) => self.judge_command(command),
            Effect::Device(device) => self.judge_device(device),
            Effect::Launch(launch) => self.judge_launch(launch),
            Effect::SeeProcesses => see(Sight::Processes),
            Effect::ReadClipboard => see(Sight::Clipboard),
            Effect::SeeScreen => see(Sight::Screen),
            Effect::Overlay => Decision::Allow,
            _ => self.settle(capability, None),
        }
    }

    /// What `rule` says, or with no rule, what the level of `capability` does.
    fn settle(&self, capability: Capability, rule: Option<&Rule>) -> Decision {
        match (self.access.level(capability), rule) {
            (Level::Disabled, _) => Decision::Deny(Reason::Disabled(capability)),
            (_, Some(rule)) => rule.decision(),
            (Level::Ask, None) => Decision::Ask(Reason::Asks(capability)),
            (Level::Allow, None) => Decision::Allow,
        }
    }
}

impl Rule {
    fn decision(&self) -> Decision {
        match self.verdict {
            Verdict::Deny => Decision::Deny(Reason::Rule(self.clone())),
            Verdict::Ask => Decision::Ask(Reason::Rule(self.clone())),
            Verdict::Allow => Decision::Allow,
        }
    }
}

impl Decision {
    /// The rule that makes it a question or a refusal, if one does.
    pub fn rule(&self) -> Option<&Rule> {
        match self {
            Self::Ask(Reason::Rule(rule) | Reason::MightFit(rule)) | Self::Deny(Reason::Rule(rule)) => {
                Some(rule)
            }
            _ => None,
        }
    }

    /// The stricter of the two.
    fn and(self, next: Self) -> Self {
        match (&self, &next) {
            (Self::Deny(_), _) => self,
            // The user should hear about the unusual effect, not the ordinary one before it.
            (_, Self::Deny(_)) | (Self::Allow | Self::Ask(Reason::Asks(_)), Self::Ask(_)) => next,
            _ => self,
        }
    }
}
