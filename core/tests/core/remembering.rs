//! Answers that add rules, and rules and folders that change under calls.

use std::path::PathBuf;

use hermes_relay_core::access::Preset;
use hermes_relay_core::grants::{Answer, LEASE};
use hermes_relay_core::policy::{Rule, Rulebook, Scope, Verdict};
use serde_json::json;

use crate::world::{World, seconds};

fn leased() -> World {
    let mut world = World::serving(Preset::AskEveryTime);
    world.agent_runs("make test");
    world.user_answers(Answer::ForAWhile);
    world.finish(Ok(json!({})));
    world
}

fn asks(world: &mut World, command: &str) -> bool {
    let before = world.questions.len();
    world.agent_runs(command);
    world.questions.len() > before
}

fn change(world: &mut World, change: impl FnOnce(&mut Rulebook)) {
    world.steer(|router, now| {
        let mut book = router.own_policy().rulebook().clone();
        change(&mut book);
        router.set_policy(now, router.own_policy().clone().with_rulebook(book).with_sandbox(true));
    });
}

#[test]
fn a_lease_allows_only_its_rule_and_only_for_15_minutes() {
    let mut world = leased();
    assert!(asks(&mut world, "make deploy"));

    world.advance(LEASE - seconds(1));
    assert!(!asks(&mut world, "make test -j2"));
    world.advance(seconds(1));

    assert!(asks(&mut world, "make test"));
    assert_eq!(world.cancelled, []);
    let notes: Vec<_> =
        world.audit.iter().filter(|it| it.request_id.is_none()).map(|it| it.detail()).collect();
    assert_eq!(
        notes,
        [r#"added allow command "make test" for 15 minutes"#, r#"ended allow command "make test""#]
    );
}

#[test]
fn a_change_of_folders_ends_a_lease_and_another_rule_does_not() {
    let mut world = leased();

    change(&mut world, |book| {
        _ = book.rules.insert(Rule { verdict: Verdict::Deny, scope: Scope::Read("/x".into()) })
    });
    assert!(!asks(&mut world, "make test"));

    change(&mut world, |book| _ = book.folders.insert("/home/sam/proj".into()));
    assert!(asks(&mut world, "make test"));
}

#[test]
fn always_settles_the_other_questions_that_its_rule_covers() {
    let mut world = World::serving(Preset::AskEveryTime);
    for command in ["make test", "make deploy", "make test -j2"] {
        world.agent_runs(command);
    }
    let id = world.questions[0].id.clone();

    assert!(world.steer(|router, now| router.handle_answer(now, &id, Answer::Always)));

    assert_eq!((world.permits.len(), world.questions.len()), (2, 1));
    assert_eq!(world.questions[0].offer[0].shown(), r#"allow command "make deploy""#);
}

#[test]
fn always_is_no_answer_to_a_question_that_offers_no_rule() {
    let mut world = World::serving(Preset::AskEveryTime);
    world.agent_runs("python3 x.py");
    let id = world.questions[0].id.clone();

    assert!(!world.steer(|router, now| router.handle_answer(now, &id, Answer::Always)));

    assert_eq!((world.permits.len(), world.questions.len()), (0, 1));
}

#[test]
fn a_running_command_is_aborted_when_its_folders_narrow_and_not_when_they_widen() {
    let mut world = World::serving(Preset::FullAccess);
    let unconfined = world.agent_runs("make");
    change(&mut world, |book| _ = book.folders.insert("/home/sam/proj".into()));
    assert!(world.error(&unconfined).contains("folders changed"));

    let confined = world.agent_runs("make");
    change(&mut world, |book| _ = book.caches.insert("/cache".into()));
    assert!(world.replies(&confined).is_empty());

    change(&mut world, |book| book.caches.clear());
    assert!(world.error(&confined).contains("folders changed"));
}

#[test]
fn a_walk_is_aborted_by_a_new_rule_about_something_under_it() {
    let mut world = World::serving(Preset::FullAccess);
    let search = world.agent_calls("search_files", json!({ "pattern": "key", "cwd": "." }));
    let scope = Scope::Read(PathBuf::from("/home/sam/proj/secrets"));

    change(&mut world, |book| _ = book.rules.insert(Rule { verdict: Verdict::Deny, scope }));

    assert!(world.error(&search).contains("deny read /home/sam/proj/secrets"));
}

#[test]
fn a_tool_that_is_not_on_offer_names_the_setting_to_the_agent_and_in_the_log() {
    let mut world = World::serving(Preset::Standard);
    let setting = "Commands access is disabled for this Hermes host";

    let call = world.agent_runs("make");

    assert_eq!(world.error(&call), format!("unknown tool: desktop_terminal ({setting})"));
    assert_eq!(world.audit[0].request.setting.as_deref(), Some(setting));
}
