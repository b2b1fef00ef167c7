//! The narrowest rules that would let a plan run unasked, and the rules that already do.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Decision, Policy, Rule, Scope, Sight, Touch, Verdict};
use crate::plan::{Command, Effect, Place, Plan};
use crate::shell::{Reading, Word, names_a_program, program_name, starts_programs};
use crate::tools::Tool;
use crate::tools::files::SearchFiles;

/// The most rules that one answer may add, so that the user can read them all.
const MOST_RULES: usize = 6;
/// The most characters in one of them.
const LONGEST_RULE: usize = 200;

/// Programs that only look, whatever their arguments.
const LOOKERS: [&str; 9] = ["cat", "cd", "echo", "grep", "head", "ls", "pwd", "tail", "wc"];
/// Programs that destroy or send whatever they are given. A rule takes any further arguments, so one for
/// `rm -r build` would cover `rm -r build ~`.
#[rustfmt::skip]
const TAKES_TARGETS: [&str; 28] = [
    "chgrp", "chmod", "chown", "copy", "cp", "curl", "dd", "del", "erase", "install", "kill", "killall", "ln",
    "move", "mv", "pkill", "rd", "remove-item", "rm", "rmdir", "rsync", "scp", "shred", "tar", "taskkill", "tee",
    "truncate", "wget",
];
/// Subcommands that make a wrapper of their program.
const RUNS_ANYTHING: [&str; 5] = ["dlx", "eval", "exec", "shell", "x"];

impl Policy {
    /// The rules to offer with a question about `plan`. There are none unless together they would allow it.
    pub fn propose(&self, plan: &Plan) -> Vec<Rule> {
        let mut scopes = BTreeSet::new();
        for effect in plan.effects.iter().filter(|effect| self.judge(effect) != Decision::Allow) {
            // With one path, the agent is working among the files of a folder. With two, it has named both ends.
            let is_file = plan.effects.len() == 1 && plan.tool != SearchFiles::NAME;
            match effect {
                Effect::Read(place) | Effect::Open(place) => {
                    scopes.extend(self.around(Touch::Read, place, is_file))
                }
                Effect::Write(place, _) => scopes.extend(self.around(Touch::Write, place, is_file)),
                Effect::Run(command) => scopes.extend(self.lacking(&self.read(command), Some(command))),
                Effect::Device(device) => scopes.extend(self.lacking(&self.read_device(device), None)),
                Effect::SeeProcesses => _ = scopes.insert(Scope::See(Sight::Processes)),
                Effect::ReadClipboard => _ = scopes.insert(Scope::See(Sight::Clipboard)),
                Effect::SeeScreen => _ = scopes.insert(Scope::See(Sight::Screen)),
                _ => {}
            }
        }
        let rules: Vec<_> = scopes.into_iter().map(|scope| Rule { verdict: Verdict::Allow, scope }).collect();
        let is_short =
            rules.len() <= MOST_RULES && rules.iter().all(|rule| rule.to_string().len() <= LONGEST_RULE);
        let suffices = || self.clone().with_rules(rules.iter().cloned()).decide(plan) == Decision::Allow;
        if is_short && suffices() { rules } else { Vec::new() }
    }

    /// The allow rules that are about some part of `command`.
    pub(super) fn allowing_parts(&self, command: &Command) -> BTreeSet<Rule> {
        let reading = self.read(command);
        let files = reading.redirections.iter().filter_map(|redirection| {
            let place = redirection.place(command)?;
            self.path_rule(redirection.touch(), &place.named, &place.path)
        });
        reading.commands.iter().filter_map(|words| self.allowing(words)).chain(files).cloned().collect()
    }

    fn lacking(&self, reading: &Reading, command: Option<&Command>) -> Vec<Scope> {
        let programs = reading.commands.iter().filter(|words| self.allowing(words).is_none());
        let files = reading.redirections.iter().filter_map(|redirection| {
            let (touch, place) = (redirection.touch(), redirection.place(command?)?);
            let is_lacking = self.judge_path(touch, &place.named, &place.path) != Decision::Allow;
            self.around(touch, place, true).filter(|_| is_lacking)
        });
        programs.filter_map(|words| leading_words(words)).map(Scope::Command).chain(files).collect()
    }

    /// A file's folder, or the place itself. It is never the home folder or one at the top of the disk.
    fn around(&self, touch: Touch, place: &Place, is_file: bool) -> Option<Scope> {
        let is_narrow = |path: &&Path| {
            path.ancestors().count() > 2
                && !self.guard.home().starts_with(path)
                && !self.guard.leads_to_own_state(path)
        };
        let folder = place.path.parent().filter(|_| is_file);
        let path = folder.into_iter().chain([place.path.as_path()]).find(is_narrow)?.to_str()?.into();
        Some(if touch == Touch::Write { Scope::Write(path) } else { Scope::Read(path) })
    }
}

/// A program and its subcommand, or failing that the whole command.
fn leading_words(words: &[Word]) -> Option<Vec<String>> {
    let known: Vec<_> = words.iter().map_while(Word::known).collect();
    let is_subcommand = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_lowercase())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-:_".contains(&byte))
    };
    let count = match known[..] {
        [program, ..] if LOOKERS.contains(&program) => 1,
        [_, "run", script, ..] if is_subcommand(script) => 3,
        [_, subcommand, ..] if is_subcommand(subcommand) && subcommand != "run" => 2,
        _ => words.len(),
    };
    let leading = known.get(..count)?;
    // As an argument, `.` is a folder.
    let is_open_ended = |word: &&str| (starts_programs(word) && *word != ".") || RUNS_ANYTHING.contains(word);
    let runs_anything = starts_programs(leading[0])
        || leading[1..].iter().any(is_open_ended)
        || matches!(leading, [program, "run"] if !matches!(*program, "cargo" | "dotnet" | "swift"));
    let is_narrow = !runs_anything && !TAKES_TARGETS.contains(&program_name(leading[0]).as_str());
    (is_narrow && names_a_program(leading[0])).then(|| leading.iter().map(|&word| word.into()).collect())
}
