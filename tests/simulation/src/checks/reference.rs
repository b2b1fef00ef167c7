//! The access model once more, as plainly as it can be put. It shares no logic with the core.

use std::path::Path;

use hermes_relay_core::access::{Access, Capability, Level};
use hermes_relay_core::policy::{Rulebook, Scope, Sight, Verdict};

use crate::call::{Deed, File, Folder, LINK, Line, OWN_STATE, START_UP_FILE};

/// All that the user has set for the host, and whether the machine has a sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Settings {
    pub(crate) access: Access,
    pub(crate) book: Rulebook,
    pub(crate) sandbox: bool,
}

impl Settings {
    /// How freely `deed` may be done to the real `path`.
    pub(super) fn verdict(&self, deed: Deed, path: Option<&str>) -> Level {
        let (gate, real) = (gate(self.access, deed), path.unwrap_or_default());
        let commands = self.access.level(Capability::Commands);
        let named = |file| if file == File::Link { LINK } else { real };
        let unconfined = if self.book.folders.is_empty() || self.sandbox { Level::Allow } else { Level::Ask };
        match deed {
            _ if gate == Level::Disabled => Level::Disabled,
            Deed::Read(file) => self.reading(named(file), real),
            Deed::Write(file) => self.writing(named(file), real),
            Deed::Patch(file) => {
                let read = self.path_rule(false, named(file), real);
                self.writing(named(file), real).min(read.unwrap_or(Level::Allow))
            }
            Deed::Run(line) => self.running(line, commands).min(unconfined),
            Deed::RunLoud => self.program("yes", commands).min(unconfined),
            Deed::ListProcesses => {
                self.rule(|scope, _| *scope == Scope::See(Sight::Processes)).unwrap_or(gate)
            }
            // It amounts to a command: it is asked for unless those are allowed, and always if they are disabled.
            Deed::RunUsbProgram => match commands {
                Level::Allow => self.program("flash", gate),
                Level::Ask => self.program("flash", Level::Ask),
                Level::Disabled => self.program("flash", Level::Ask).min(Level::Ask),
            }
            .min(unconfined),
            Deed::ListAndroids => self.program("adb devices -l", gate),
            Deed::UnknownTool | Deed::NotJson => Level::Disabled,
        }
    }

    pub(super) fn advertised(&self) -> impl Iterator<Item = &'static str> {
        let offered = |&deed: &Deed| gate(self.access, deed) != Level::Disabled;
        Deed::OF_EACH_TOOL.into_iter().filter(offered).map(Deed::tool)
    }

    fn reading(&self, named: &str, real: &str) -> Level {
        self.file(self.path_rule(false, named, real), real)
    }

    fn writing(&self, named: &str, real: &str) -> Level {
        let runs_anything =
            self.access.level(Capability::Commands) == Level::Allow && self.book.folders.is_empty();
        let limit = if real == START_UP_FILE && !runs_anything { Level::Ask } else { Level::Allow };
        self.file(self.path_rule(true, named, real), real).min(limit)
    }

    fn file(&self, rule: Option<Level>, real: &str) -> Level {
        let (files, folders) = (self.access.level(Capability::Files), &self.book.folders);
        let is_outside = !folders.is_empty() && !folders.iter().any(|folder| is_in(real, folder));
        if files == Level::Disabled || real == OWN_STATE || is_outside {
            return Level::Disabled;
        }
        rule.unwrap_or(files)
    }

    fn running(&self, line: Line, commands: Level) -> Level {
        let program = |words| self.program(words, commands);
        match line {
            Line::Make => program("make"),
            Line::Deploy => program("make deploy"),
            Line::Chained => program("make").min(program("rm x")),
            Line::Wrapped => commands.min(program("rm x")),
            Line::Redirected => {
                let notes = Folder::A.notes();
                let file = match self.path_rule(true, notes, notes) {
                    Some(stop @ (Level::Disabled | Level::Ask)) => stop,
                    _ => self.writing(notes, notes).max(commands),
                };
                program("make").min(file)
            }
            Line::Opaque => {
                let could_apply =
                    self.rule(|scope, verdict| verdict != Verdict::Allow && !matches!(scope, Scope::See(_)));
                if could_apply.is_some() { Level::Ask } else { commands }
            }
        }
    }

    fn program(&self, words: &str, unruled: Level) -> Level {
        let leads = |leading: &[String]| format!("{words} ").starts_with(&(leading.join(" ") + " "));
        self.rule(|scope, _| matches!(scope, Scope::Command(leading) if leads(leading))).unwrap_or(unruled)
    }

    /// A link's own name can stop a call, and never allows one.
    fn path_rule(&self, writes: bool, named: &str, real: &str) -> Option<Level> {
        self.rule(|scope, verdict| match (scope, writes) {
            (Scope::Read(folder), false) | (Scope::Write(folder), true) => {
                is_in(real, folder) || (verdict != Verdict::Allow && is_in(named, folder))
            }
            _ => false,
        })
    }

    /// The strictest of the rules that `apply`.
    fn rule(&self, apply: impl Fn(&Scope, Verdict) -> bool) -> Option<Level> {
        let applying = self.book.rules.iter().filter(|rule| apply(&rule.scope, rule.verdict));
        let levels = applying.map(|rule| match rule.verdict {
            Verdict::Deny => Level::Disabled,
            Verdict::Ask => Level::Ask,
            Verdict::Allow => Level::Allow,
        });
        levels.min()
    }
}

/// The level of the capability that `deed`'s tool belongs to.
fn gate(access: Access, deed: Deed) -> Level {
    let [commands, files, usb] =
        [Capability::Commands, Capability::Files, Capability::Usb].map(|capability| access.level(capability));
    match deed {
        Deed::Read(_) | Deed::Write(_) | Deed::Patch(_) => files,
        Deed::Run(_) | Deed::RunLoud => commands,
        Deed::ListProcesses => commands.max(files),
        Deed::RunUsbProgram | Deed::ListAndroids => usb,
        Deed::UnknownTool | Deed::NotJson => Level::Disabled,
    }
}

fn is_in(path: &str, folder: &Path) -> bool {
    format!("{path}/").starts_with(&format!("{}/", folder.display()))
}
