//! An elevated service takes from its user's other programs only what makes it do less.

use std::path::Path;
use std::sync::Arc;

use hermes_relay_core::access::{Access, Capability, Level, Preset};
use hermes_relay_core::elevation::{Actor, Ceiling, Peer, Privilege};
use hermes_relay_core::policy::{Policy, Rule, Rulebook, Scope, Verdict};

fn policy(access: impl Into<Access>, rules: &[Rule], folders: &[&str]) -> Policy {
    let (rules, folders) = (rules.iter().cloned().collect(), folders.iter().map(Into::into).collect());
    Policy::new(access.into(), Arc::default()).with_rulebook(Rulebook {
        rules,
        folders,
        ..Rulebook::default()
    })
}

fn rule(verdict: Verdict, program: &str) -> Rule {
    Rule { verdict, scope: Scope::Command(vec![program.into()]) }
}

#[test]
fn access_can_be_lowered_and_brought_back_but_not_raised() {
    let start = policy(Preset::Standard, &[], &[]);
    let ceiling = Ceiling::new(&start);
    assert_eq!(ceiling.limit(policy(Preset::FullAccess, &[], &[])), start);
    let both = Access::from(Preset::AskEveryTime).with(Capability::Commands, Level::Disabled);
    assert_eq!(ceiling.limit(policy(Preset::AskEveryTime, &[], &[])).access, both);
    assert_eq!(ceiling.limit(start.clone()), start);
}

#[test]
fn a_rule_can_be_added_only_to_forbid_and_removed_only_if_it_allowed() {
    let [ls, git, rm, ssh] =
        [(Verdict::Allow, "ls"), (Verdict::Allow, "git"), (Verdict::Deny, "rm"), (Verdict::Ask, "ssh")]
            .map(|(a, b)| rule(a, b));
    let mut ceiling = Ceiling::new(&policy(Preset::Trusted, &[ls, rm.clone()], &[]));
    let stored = policy(Preset::Trusted, &[git.clone(), ssh.clone()], &[]);
    assert_eq!(ceiling.limit(stored.clone()), policy(Preset::Trusted, &[rm.clone(), ssh.clone()], &[]));

    ceiling.raise(std::slice::from_ref(&git));
    assert_eq!(ceiling.limit(stored), policy(Preset::Trusted, &[git, rm, ssh], &[]));
}

#[test]
fn folders_can_only_shrink() {
    let ceiling = Ceiling::new(&policy(Preset::Trusted, &[], &["/a/b", "/c"]));
    let limited = |folders| ceiling.limit(policy(Preset::Trusted, &[], folders));
    assert_eq!(limited(&[]), policy(Preset::Trusted, &[], &["/a/b", "/c"]));
    assert_eq!(limited(&["/a", "/c/d", "/e"]), policy(Preset::Trusted, &[], &["/a/b", "/c/d"]));
    assert_eq!(limited(&["/e"]).access, Access::RESTRICTED);
}

#[test]
fn only_an_elevated_process_or_our_own_programs_may_approve() {
    let may = |elevated, program: &str| {
        let program = Path::new(program).components().collect();
        Peer { elevated, program }
            .may_approve(&Path::new("/apps/relay.exe").components().collect::<std::path::PathBuf>())
    };
    assert!(
        may(true, "/tmp/any.exe")
            && may(false, "/apps/relay.exe")
            && may(false, "/Apps/HERMES-RELAY-TRAY.exe")
    );
    assert!(!may(false, "/apps/other.exe") && !may(false, "/tmp/hermes-relay.exe"));
}

#[test]
fn rights_are_gained_only_through_a_prompt_that_was_asked_for() {
    assert_eq!(Actor::choose(None, false), Actor::Caller);
    assert_eq!(Actor::choose(Some(Privilege::User), false), Actor::Caller);
    assert_eq!(Actor::choose(Some(Privilege::Administrator), false), Actor::ElevatedCopy);
    assert_eq!(Actor::choose(Some(Privilege::Administrator), true), Actor::Caller);
    assert_eq!(Actor::choose(Some(Privilege::User), true), Actor::Nobody);
}
