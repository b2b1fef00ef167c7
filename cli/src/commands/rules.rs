use std::path::PathBuf;

use clap::Subcommand;
use hermes_relay_app::{Error, RuleSubject};
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::policy::{Confinement, Decision, Rule, Scope, Verdict};
use hermes_relay_core::text;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::hosts::changed;
use crate::context::{Context, working_directory};
use crate::failure::{Failure, Result};
use crate::terminal::Style;

#[derive(Subcommand)]
pub(crate) enum RulesAction {
    /// List them, strictest first (the default)
    #[command(after_help = "Example:\n  hermes-relay rules list --json")]
    List,
    /// Stop asking about something
    #[command(after_help = "Example:\n  hermes-relay rules allow command \"cargo test\"")]
    #[command(subcommand)]
    Allow(Subject),
    /// Ask about something, even under Full Access
    #[command(after_help = "Example:\n  hermes-relay rules ask command \"git push\"")]
    #[command(subcommand)]
    Ask(Subject),
    /// Refuse something, even under Full Access
    #[command(after_help = "Example:\n  hermes-relay rules deny read ~/.ssh")]
    #[command(subcommand)]
    Deny(Subject),
    /// Remove a rule
    #[command(after_help = "Example:\n  hermes-relay rules remove 2")]
    Remove {
        /// Its number in the list, or the rule as it was added: allow command "cargo test"
        #[arg(required = true, num_args = 1..=3)]
        rule: Vec<String>,
    },
    /// Say what a command would meet, and why. Nothing is run
    #[command(after_help = "Example:\n  hermes-relay rules check \"cargo test && git push\"")]
    Check {
        /// The whole line, in quotes
        command: String,
        /// Where it would run (here, unless given)
        #[arg(long, value_name = "DIR")]
        cwd: Option<PathBuf>,
    },
}

#[derive(Subcommand)]
pub(crate) enum Subject {
    /// Commands that start with these words
    #[command(after_help = "Example:\n  hermes-relay rules allow command \"cargo test\"")]
    Command {
        /// In quotes, such as "cargo test"
        words: String,
    },
    /// Reading a file, or anything under a directory
    #[command(after_help = "Example:\n  hermes-relay rules deny read ~/.ssh")]
    Read {
        /// It need not exist
        path: String,
    },
    /// Writing a file, or anything under a directory
    #[command(after_help = "Example:\n  hermes-relay rules allow write ~/work/shop")]
    Write {
        /// It need not exist
        path: String,
    },
    /// Looking at processes (and jobs), the clipboard or the screen
    #[command(after_help = "Example:\n  hermes-relay rules allow see processes")]
    See {
        /// processes, clipboard or screen
        what: String,
    },
}

pub(super) fn run(context: &Context, action: Option<RulesAction>) -> Result {
    let host = context.app.paired(&context.host()?)?.url;
    match action.unwrap_or(RulesAction::List) {
        RulesAction::List => list(context, &host),
        RulesAction::Allow(subject) => add(context, &host, Verdict::Allow, subject),
        RulesAction::Ask(subject) => add(context, &host, Verdict::Ask, subject),
        RulesAction::Deny(subject) => add(context, &host, Verdict::Deny, subject),
        RulesAction::Remove { rule } => remove(context, &host, &rule),
        RulesAction::Check { command, cwd } => check(context, &host, &command, cwd),
    }
}

/// Each rule, with the time at which it ends if it does.
fn numbered(context: &Context, host: &RelayUrl) -> Result<Vec<(Rule, Option<u64>)>> {
    let stored = context.app.rulebook(host)?.rules.into_iter().map(|rule| (rule, None));
    let leased = context.app.leases(host)?.into_iter().map(|lease| (lease.rule, Some(lease.until_ms)));
    Ok(stored.chain(leased).collect())
}

fn list(context: &Context, host: &RelayUrl) -> Result {
    let (mut rules, mut lines) = (Vec::new(), String::new());
    for (number, (rule, until_ms)) in (1..).zip(numbered(context, host)?) {
        let mut entry = json!(rule);
        (entry["number"], entry["until_ms"]) = (json!(number), json!(until_ms));
        rules.push(entry);
        let left =
            until_ms.map(|until| until.saturating_sub(Timestamp::now().as_millisecond().unsigned_abs()));
        let left = left.map(|ms| format!("  (for {} min more)", ms.div_ceil(60_000))).unwrap_or_default();
        lines += &format!("{number:>3}  {}{left}\n", rule.shown());
    }
    if context.options.json {
        return context.terminal.print_json(&json!({ "url": host.as_str(), "rules": rules }));
    }
    let none = "No rules. Add one with: hermes-relay rules allow command \"cargo test\"\n";
    context.terminal.print(if lines.is_empty() { none } else { &lines })
}

fn add(context: &Context, host: &RelayUrl, verdict: Verdict, subject: Subject) -> Result {
    let rule = Rule { verdict, scope: scope(context, subject)? };
    let is_new = context.app.add_rule(host, &rule)?;
    if let Some(caution) = context.app.caution(host, &rule) {
        context.terminal.tell(&context.terminal.warning(&caution));
    }
    let sentence =
        format!("{host} {} the rule: {}", if is_new { "now has" } else { "already has" }, rule.shown());
    changed(context, json!({ "ok": true, "url": host.as_str(), "rule": rule, "added": is_new }), sentence)
}

fn remove(context: &Context, host: &RelayUrl, words: &[String]) -> Result {
    let usage =
        || Failure::usage("name a rule by its number in `rules list`, or as: allow command \"cargo test\"");
    let mut rules: Vec<_> = numbered(context, host)?.into_iter().map(|(rule, _)| rule).collect();
    match words {
        [number] => {
            let number: usize = number.parse().map_err(|_| usage())?;
            rules = (1..).zip(rules).filter(|(at, _)| *at == number).map(|(_, rule)| rule).collect();
        }
        [verdict @ .., kind, what] => {
            let subject = match (kind.as_str(), what.clone()) {
                ("command", words) => Subject::Command { words },
                ("read", path) => Subject::Read { path },
                ("write", path) => Subject::Write { path },
                ("see", what) => Subject::See { what },
                _ => return Err(usage()),
            };
            let scope = scope(context, subject)?;
            rules
                .retain(|rule| rule.scope == scope && verdict.iter().all(|word| word == rule.verdict.word()));
            rules.sort();
            rules.dedup();
        }
        [] => return Err(usage()),
    }
    match &rules[..] {
        [rule] if context.app.remove_rule(host, rule)? => {
            let json = json!({ "ok": true, "url": host.as_str(), "rule": rule });
            changed(context, json, format!("{host} no longer has the rule: {}", rule.shown()))
        }
        [] | [_] => Err(Failure::new(format!("{host} has no such rule. See: hermes-relay rules list"))),
        _ => Err(Failure::usage("several rules are about that. Put allow, ask or deny before it")),
    }
}

fn check(context: &Context, host: &RelayUrl, command: &str, cwd: Option<PathBuf>) -> Result {
    let directory = cwd.map_or_else(working_directory, |cwd| Ok(context.app.real_path(&cwd)?))?;
    let trial = context.app.try_command(host, command, &directory)?;
    let (verdict, style, reason) = match &trial.decision {
        Decision::Allow if trial.rules.is_empty() => {
            (Verdict::Allow, Style::Good, "Commands access is set to allow for this Hermes host".into())
        }
        Decision::Allow => (Verdict::Allow, Style::Good, "every part of it is allowed by a rule".into()),
        Decision::Ask(reason) => (Verdict::Ask, Style::Caution, reason.to_string()),
        Decision::Deny(reason) => (Verdict::Deny, Style::Bad, reason.to_string()),
    };
    let (behind, offered) = match verdict {
        Verdict::Allow => (trial.rules, Vec::new()),
        _ => (trial.decision.rule().into_iter().cloned().collect(), trial.rules),
    };
    let is_confined = context.app.policy(host)?.confinement() != Confinement::Unconfined;
    if context.options.json {
        let json: Value = json!({
            "decision": verdict, "reason": reason, "rules": behind, "offered": offered, "confined": is_confined,
        });
        return context.terminal.print_json(&json);
    }
    let mut out = format!("{}: {}\n", context.terminal.out.paint(style, verdict.word()), text::line(&reason));
    let behind = behind.iter().filter(|_| verdict == Verdict::Allow).map(|rule| ("Rule", rule));
    for (label, rule) in behind.chain(offered.iter().map(|rule| ("Would offer", rule))) {
        out += &format!("  {label}: {}\n", rule.shown());
    }
    if is_confined && verdict != Verdict::Deny {
        out += "  It would run in the sandbox.\n";
    }
    context.terminal.print(&out)
}

fn scope(context: &Context, subject: Subject) -> Result<Scope> {
    let (subject, typed) = match subject {
        Subject::Command { words } => (RuleSubject::Command, words),
        Subject::Read { path } => (RuleSubject::Read, path),
        Subject::Write { path } => (RuleSubject::Write, path),
        Subject::See { what } => (RuleSubject::See, what),
    };
    context.app.scope(subject, &typed).map_err(|error| match error {
        Error::RuleText(_) => Failure::usage(error),
        error => error.into(),
    })
}
