//! Judging the programs that a call starts, and the files that its shell opens.

use std::path::Path;

use super::{Decision, Policy, Reason, Rule, Scope, Touch, Verdict};
use crate::access::{Capability, Level};
use crate::plan::{Command, DeviceProgram, Place};
use crate::shell::{Doubt, Reading, Redirection, Word, program_name};

/// Programs that can only list USB devices. Anything else that the agent names counts as a command.
const USB_UTILITIES: [&str; 4] = ["ioreg", "lsusb", "system_profiler", "usb-devices"];

/// Whether a command starts with a rule's words.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    Yes,
    Maybe,
    No,
}

impl Policy {
    pub(super) fn judge_command(&self, command: &Command) -> Decision {
        let unruled = self.settle(Capability::Commands, None);
        let decision = match self.needs_reading(&unruled) {
            true => self.judge_reading(&self.read(command), Some(command), &unruled),
            false => unruled,
        };
        self.without_sandbox().and(decision)
    }

    pub(super) fn judge_device(&self, device: &DeviceProgram) -> Decision {
        let commands = self.access.level(Capability::Commands);
        let is_command = device.chosen_by_agent && !USB_UTILITIES.contains(&device.program.as_str());
        let unruled = match is_command && commands != Level::Allow {
            true => Decision::Ask(Reason::UnknownUtility(device.program.clone())),
            false => self.settle(Capability::Usb, None),
        };
        let decision = match self.needs_reading(&unruled) {
            true => self.judge_reading(&self.read_device(device), None, &unruled),
            false => unruled.clone(),
        };
        // No rule brings back the commands that a host was denied.
        let decision =
            if is_command && commands == Level::Disabled { unruled.and(decision) } else { decision };
        if device.chosen_by_agent { self.without_sandbox().and(decision) } else { decision }
    }

    pub(crate) fn read(&self, command: &Command) -> Reading {
        Reading::of_command(command, self.guard.home())
    }

    pub(super) fn read_device(&self, device: &DeviceProgram) -> Reading {
        Reading::of_program(&device.program, &device.arguments, self.guard.home())
    }

    /// Whether some rule could stop a command that the access levels allow.
    fn restricts_commands(&self) -> bool {
        let rules = &self.rulebook().rules;
        rules.iter().any(|rule| rule.verdict != Verdict::Allow && !matches!(rule.scope, Scope::See(_)))
    }

    /// The rule that allows `words`. Its program must be spelled the same way, or `./git` would pass for `git`.
    pub(super) fn allowing(&self, words: &[Word]) -> Option<&Rule> {
        self.guard.index.about(words).find(|rule| match rule {
            Rule { verdict: Verdict::Allow, scope: Scope::Command(leading) } => {
                let start = words.iter().take(leading.len()).map(Word::known);
                !leading.is_empty() && start.eq(leading.iter().map(|word| Some(word.as_str())))
            }
            _ => false,
        })
    }

    fn needs_reading(&self, unruled: &Decision) -> bool {
        self.restricts_commands() || (*unruled != Decision::Allow && !self.rulebook().rules.is_empty())
    }

    fn without_sandbox(&self) -> Decision {
        match self.rulebook().folders.is_empty() || self.guard.sandbox {
            true => Decision::Allow,
            false => Decision::Ask(Reason::Unconfined),
        }
    }

    /// `unruled` is the verdict on a command that no rule is about.
    fn judge_reading(&self, reading: &Reading, command: Option<&Command>, unruled: &Decision) -> Decision {
        let start = if reading.commands.is_empty() { unruled.clone() } else { Decision::Allow };
        let programs = reading.commands.iter().map(|words| self.judge_words(words, unruled));
        let files = reading.redirections.iter().map(|redirection| {
            let place = command.and_then(|command| redirection.place(command));
            self.judge_redirection(redirection.touch(), place, unruled)
        });
        let decision = programs.chain(files).fold(start, Decision::and);
        match reading.doubt {
            Some(Doubt::Hides(cause)) if self.restricts_commands() => {
                decision.and(Decision::Ask(Reason::Unjudged(cause)))
            }
            Some(doubt) if decision == Decision::Allow && *unruled != Decision::Allow => {
                Decision::Ask(Reason::Unjudged(doubt.cause()))
            }
            _ => decision,
        }
    }

    pub(super) fn judge_words(&self, words: &[Word], unruled: &Decision) -> Decision {
        let near = self.guard.index.about(words);
        let against = |wanted| {
            near.clone().find(|rule| match &rule.scope {
                Scope::Command(leading) => rule.verdict != Verdict::Allow && fit(leading, words) == wanted,
                _ => false,
            })
        };
        match (against(Fit::Yes), against(Fit::Maybe)) {
            (Some(rule), _) => rule.decision(),
            (None, Some(rule)) => Decision::Ask(Reason::MightFit(rule.clone())),
            (None, None) => self.allowing(words).map_or_else(|| unruled.clone(), Rule::decision),
        }
    }

    /// A command that needs no rule can write where it likes, so only a rule stops its redirections. One that
    /// a rule allows gets no further than a file tool would.
    fn judge_redirection(&self, touch: Touch, place: Option<&Place>, unruled: &Decision) -> Decision {
        let restricts = |rule: &&Rule| rule.verdict != Verdict::Allow && rule.folder(touch).is_some();
        let Some(Place { named, path, .. }) = place else {
            return match *unruled == Decision::Allow
                && !self.rulebook().rules.iter().any(|rule| restricts(&rule))
            {
                true => Decision::Allow,
                false => {
                    Decision::Ask(Reason::Unjudged("a redirection to a path that its text does not settle"))
                }
            };
        };
        match self.path_rule(touch, named, path).filter(restricts) {
            Some(rule) => rule.decision(),
            None if *unruled == Decision::Allow => Decision::Allow,
            None => match self.judge_path(touch, named, path) {
                Decision::Ask(reason) | Decision::Deny(reason) => Decision::Ask(reason),
                Decision::Allow => Decision::Allow,
            },
        }
    }
}

impl Redirection {
    pub(super) fn touch(&self) -> Touch {
        if self.writes { Touch::Write } else { Touch::Read }
    }

    /// Where it leads, if that is known. Under `/dev` and `/proc` it depends on who opens it.
    pub(super) fn place<'a>(&self, command: &'a Command) -> Option<&'a Place> {
        let is_special = |path: &Path| path.starts_with("/dev") || path.starts_with("/proc");
        let place = command.redirected.iter().find(|place| Some(&place.requested) == self.path.as_ref())?;
        (!is_special(&place.named) && !is_special(&place.path)).then_some(place)
    }
}

/// Options can come between the words of a rule, as in `git -C dir push`. Whether one of them takes the next
/// word as its value is not known.
fn fit(leading: &[String], words: &[Word]) -> Fit {
    let Some((program, wanted)) = leading.split_first() else { return Fit::No };
    if words[0].known().is_none_or(|name| program_name(name) != program_name(program)) {
        return Fit::No;
    }
    let matched =
        wanted.iter().zip(&words[1..]).take_while(|(wanted, word)| word.known() == Some(wanted)).count();
    let (wanted, rest) = (&wanted[matched..], &words[1 + matched..]);
    let is_option = |word: &str| word.starts_with(['-', '+']);
    match (wanted.first(), rest.first().map(Word::known)) {
        (None, _) => Fit::Yes,
        (Some(next), Some(Some(word))) if !is_option(word) && !is_option(next) => Fit::No,
        _ if rest.contains(&Word::Unknown) => Fit::Maybe,
        _ if wanted.iter().all(|wanted| rest.iter().any(|word| word.known() == Some(wanted))) => Fit::Maybe,
        _ => Fit::No,
    }
}
