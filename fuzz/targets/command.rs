//! A command line, read and judged under rules. Nothing is run.
//! Whether bash agrees with the reading is tested in `hermes-relay-tools`.
#![no_main]

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hermes_relay_core::access::Preset;
use hermes_relay_core::plan::{Process, Selector, Source};
use hermes_relay_core::policy::{Decision, Guard, Policy, Rule, Scope, Verdict};
use hermes_relay_core::shell::{self, Doubt, Reading, Word};
use hermes_relay_core::tools::ToolError;
use hermes_relay_core::work::{Existing, Machine};

const HOME: &str = "/home/sam";

libfuzzer_sys::fuzz_target!(|script: &str| {
    what_is_allowed_hides_no_denied_command(script);
    an_offered_rule_is_enough_and_reads_back(script);
    the_reading_loses_no_command_and_keeps_quoted_text(script);
});

fn what_is_allowed_hides_no_denied_command(script: &str) {
    let no_rm = Rule { verdict: Verdict::Deny, scope: Scope::Command(vec!["rm".into()]) };
    let policy = policy(Preset::FullAccess).with_rules([no_rm]);
    if judge(&policy, script).0 == Decision::Allow {
        // Two line breaks end a comment, and a backslash before them.
        let (followed, _) = judge(&policy, &format!("{script}\n\nrm x"));
        assert_ne!(followed, Decision::Allow, "{script:?} swallowed the next line");
    }
}

fn an_offered_rule_is_enough_and_reads_back(script: &str) {
    let policy = policy(Preset::AskEveryTime);
    let (decision, offered) = judge(&policy, script);
    assert!(matches!(decision, Decision::Ask(_)));
    for rule in &offered {
        let Scope::Command(words) = &rule.scope else { continue };
        assert!(!shell::starts_programs(&words[0]), "{rule}");
        let shown = rule.to_string();
        let typed = shown.strip_prefix("allow command \"").and_then(|rest| rest.strip_suffix('"')).unwrap();
        assert!(shell::literal_words(typed, HOME.as_ref()).is_none_or(|read| read == *words), "{rule}");
    }
    if !offered.is_empty() {
        assert_eq!(judge(&policy.with_rules(offered), script).0, Decision::Allow);
        assert_eq!(Reading::of_bash(script, HOME.as_ref()).doubt, None);
    }
}

fn the_reading_loses_no_command_and_keeps_quoted_text(line: &str) {
    let home = Path::new(HOME);
    let reading = Reading::of_bash(line, home);
    assert!(reading.commands.iter().all(|words| !words.is_empty()));

    // A deny rule depends on this: whatever follows a command, it is listed or the reading says that it may not be.
    let after = Reading::of_bash(&format!("first\n{line}"), home);
    assert!(lists(&after, "first") || hides(&after), "{after:?}");

    // A line that is complete cannot swallow the next one.
    if !hides(&reading) && !line.contains('\\') && !line.contains("<<") {
        let before = Reading::of_bash(&format!("{line}\nlast"), home);
        assert!(lists(&before, "last") || hides(&before), "{before:?}");
    }

    if !line.contains(char::is_control) && line.len() < 1000 {
        let quoted = format!("echo '{}'", line.replace('\'', r"'\''"));
        let words = shell::literal_words(&quoted, home);
        assert!(words.is_none_or(|words| words == ["echo", line]), "quoting changed a word");
        let reading = Reading::of_bash(&quoted, home);
        assert!(
            reading.commands.len() <= 1 && reading.redirections.is_empty(),
            "quoted text was read as syntax"
        );
    }
}

fn lists(reading: &Reading, program: &str) -> bool {
    reading.commands.iter().any(|words| words[0] == Word::Known(program.into()))
}

fn hides(reading: &Reading) -> bool {
    matches!(reading.doubt, Some(Doubt::Hides(_)))
}

fn policy(preset: Preset) -> Policy {
    Policy::new(preset.into(), Arc::new(Guard::new(HOME.as_ref(), &[], &[], &NoLinks)))
}

fn judge(policy: &Policy, script: &str) -> (Decision, Vec<Rule>) {
    let trial = policy.try_command(script, "/work/app".as_ref(), &NoLinks).unwrap();
    (trial.decision, trial.rules)
}

struct NoLinks;

impl Machine for NoLinks {
    fn real_path(&self, path: &Path) -> Result<PathBuf, ToolError> {
        Ok(path.into())
    }

    fn existing(&self, _: &Path) -> Result<Existing, ToolError> {
        unreachable!("a command replaces no file")
    }

    fn entries(&self, _: &Path, _: Source, _: &mut dyn FnMut(&Path)) -> Result<(), ToolError> {
        unreachable!("a command copies nothing")
    }

    fn processes(&self, _: &Selector) -> Result<Vec<Process>, ToolError> {
        unreachable!("a command signals nothing")
    }
}
