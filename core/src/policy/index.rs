//! Rules by what they are about. A search asks about every file that it meets, and must not try every rule on each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::key::Key;
use super::{Rule, Scope};
use crate::shell::{Word, program_name};

/// It only narrows the choice: a rule that it gives may still not apply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Index {
    by_path: BTreeMap<Key, BTreeSet<Rule>>,
    by_program: BTreeMap<String, BTreeSet<Rule>>,
}

impl Index {
    pub(super) fn add(&mut self, rule: &Rule) {
        let alike = match &rule.scope {
            Scope::Read(path) | Scope::Write(path) => self.by_path.entry(Key::of(path)).or_default(),
            Scope::Command(words) if let Some(program) = words.first() => {
                self.by_program.entry(program_name(program)).or_default()
            }
            Scope::Command(_) | Scope::See(_) => return,
        };
        alike.insert(rule.clone());
    }

    /// The rules about `path` or a folder above it, in any case.
    pub(super) fn over(&self, path: &Path) -> Vec<&Rule> {
        if self.by_path.is_empty() {
            return Vec::new();
        }
        Key::of(path).ancestors().filter_map(|above| self.by_path.get(above)).flatten().collect()
    }

    /// The rules about the program that `words` start, however it is spelled. The strictest comes first.
    pub(super) fn about(&self, words: &[Word]) -> impl Iterator<Item = &Rule> + Clone + use<'_> {
        let program = words.first().and_then(Word::known);
        program.and_then(|program| self.by_program.get(&program_name(program))).into_iter().flatten()
    }
}
