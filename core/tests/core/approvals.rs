//! Questions, answers, and the pass that a late yes becomes.

use hermes_relay_core::access::{Access, Capability, Level, Preset};
use hermes_relay_core::grants::{Answer, GRACE};
use hermes_relay_core::limits;
use hermes_relay_core::plan::Change;
use hermes_relay_core::work::Approval;
use serde_json::json;

use crate::world::{World, seconds};

const NOTES: &str = "/home/sam/proj/notes";

fn write_notes(world: &mut World) -> String {
    world.agent_calls("write_file", json!({ "path": "notes", "content": "new\n" }))
}

fn with_a_pass_to_write_notes() -> World {
    let mut world = World::serving(Preset::AskEveryTime);
    write_notes(&mut world);
    world.advance(seconds(31));
    world.user_answers(Answer::Approve);
    world
}

fn asked_to_patch_notes() -> (World, String) {
    let mut world = World::serving(Preset::AskEveryTime);
    world.disk.files.insert(NOTES.into(), "a\n".into());
    let call = world.agent_calls("patch", json!({ "path": "notes", "patch": "@@ -1 +1 @@\n-a\n+b\n" }));
    (world, call)
}

#[test]
fn a_question_shows_the_whole_command_and_nothing_runs_before_the_yes() {
    let mut world = World::serving(Preset::AskEveryTime);
    world.agent_runs("ls\rrm -rf ~");
    assert_eq!(world.questions[0].preview(), "Directory: /home/sam/proj\nCommand: ls\\u{d}rm -rf ~");
    assert!(world.permits.is_empty());

    world.user_answers(Answer::Approve);
    assert_eq!(world.permits[0].approval(), Approval::User);
    assert!(world.questions.is_empty());
}

#[test]
fn the_agent_hears_why_it_was_rejected() {
    let mut world = World::serving(Preset::AskEveryTime);
    let calls = [world.agent_runs("one"), world.agent_runs("two")];
    world.user_answers(Answer::Reject(Some("not now".into())));
    world.user_answers(Answer::Reject(None));

    assert_eq!(
        calls.each_ref().map(|call| world.error(call)),
        ["not now", "commands request rejected locally (Commands access is set to ask for this Hermes host)"]
    );
}

#[test]
fn an_edited_patch_replaces_the_agents_and_an_emptied_one_is_a_no() {
    let edit = "@@ -1 +1 @@\n-a\n+c\n";
    let (mut world, _) = asked_to_patch_notes();
    world.user_answers(Answer::Edit(edit.into()));
    assert_eq!(world.permits[0].approval(), Approval::Edited);
    assert_eq!(world.permits[0].plan().writes().next().unwrap().1, &Change::Patch(edit.into()));

    let (mut world, call) = asked_to_patch_notes();
    world.user_answers(Answer::Edit("\n".into()));
    assert!(world.error(&call).starts_with("patch rejected"));
}

#[test]
fn a_late_yes_runs_nothing_until_the_repeat_and_then_only_once() {
    let mut world = with_a_pass_to_write_notes();
    assert_eq!(world.error("call-1"), "waiting for local approval; repeat the identical call");
    assert!(world.permits.is_empty());

    write_notes(&mut world);
    write_notes(&mut world);
    assert_eq!((world.permits.len(), world.questions.len()), (1, 1));
}

#[test]
fn a_repeat_joins_the_open_question() {
    let mut world = World::serving(Preset::AskEveryTime);
    write_notes(&mut world);
    world.advance(seconds(31));
    write_notes(&mut world);
    assert_eq!(world.questions.len(), 1);

    world.user_answers(Answer::Approve);
    assert_eq!(world.permits.len(), 1);
}

#[test]
fn a_pass_is_for_the_identical_call_alone() {
    let mut world = with_a_pass_to_write_notes();
    world.agent_calls("write_file", json!({ "path": "notes", "content": "other\n" }));
    world.agent_calls("write_file", json!({ "path": "notes", "content": "new\n", "create_dirs": true }));

    assert_eq!((world.permits.len(), world.questions.len()), (0, 2));
}

#[test]
fn a_pass_does_not_survive_a_change_to_what_it_was_given_for() {
    let changes: [fn(&mut World); 6] = [
        |world| _ = world.disk.files.insert(NOTES.into(), "the user's work\n".into()),
        |world| _ = world.disk.links.insert(NOTES.into(), "/home/sam/diary".into()),
        |world| world.advance(GRACE),
        |world| world.sleep(GRACE),
        |world| world.steer(|router, now| router.abort_all(now)),
        |world| {
            let access = Access::from(Preset::AskEveryTime).with(Capability::Usb, Level::Disabled);
            world.steer(|router, now| router.set_access(now, access));
        },
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let mut world = with_a_pass_to_write_notes();
        change(&mut world);
        world.wake();
        write_notes(&mut world);

        assert_eq!((world.permits.len(), world.questions.len()), (0, 1), "change {number}");
    }
}

#[test]
fn a_file_that_changes_under_the_question_is_not_replaced() {
    let mut world = World::serving(Preset::AskEveryTime);
    write_notes(&mut world);
    world.user_answers(Answer::Approve);
    assert_eq!(world.permits[0].confirm(&world.disk), Ok(()));

    world.disk.files.insert(NOTES.into(), "the user's work\n".into());
    assert!(world.permits[0].confirm(&world.disk).unwrap_err().0.contains("changed while waiting"));
}

#[test]
fn an_unanswered_question_closes_and_takes_no_answer_after_that() {
    let mut world = World::serving(Preset::AskEveryTime);
    write_notes(&mut world);
    let id = world.questions[0].id.clone();
    world.advance(seconds(30) + GRACE);

    assert!(world.questions.is_empty());
    assert!(!world.steer(|router, now| router.handle_answer(now, &id, Answer::Approve)));
}

#[test]
fn questions_past_the_limit_are_refused() {
    let mut world = World::serving(Preset::AskEveryTime);
    let calls: Vec<_> = (0..=limits::APPROVALS).map(|_| world.agent_runs("make")).collect();

    assert_eq!(world.questions.len(), limits::APPROVALS);
    assert!(world.error(&calls[limits::APPROVALS]).starts_with("32 requests are already waiting"));
}
