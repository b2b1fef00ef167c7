//! What each preset allows, the places that none opens, and changes while calls are under way.

use hermes_relay_core::access::Preset;
use hermes_relay_core::grants::Answer;
use serde_json::{Value, json};

use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Runs,
    Asks,
    Refused,
}
use Verdict::{Asks, Refused, Runs};

fn verdict(world: &mut World, tool: &str, args: Value) -> Verdict {
    let before = (world.permits.len(), world.questions.len());
    let call = world.agent_calls(tool, args);
    match (world.permits.len() - before.0, world.questions.len() - before.1, world.replies(&call).len()) {
        (1, 0, 0) => Runs,
        (0, 1, 0) => Asks,
        (0, 0, 1) => Refused,
        counts => panic!("{counts:?} permits, questions and replies for one call"),
    }
}

fn write(world: &mut World, path: &str) -> Verdict {
    verdict(world, "write_file", json!({ "path": path, "content": "x" }))
}

fn set(world: &mut World, preset: Preset) {
    world.steer(|router, now| router.set_access(now, preset.into()));
}

#[test]
fn each_preset_means_what_its_table_says() {
    // Restricted, Ask Every Time, Standard, legacy trusted, Full Access.
    let table = [
        ("read_file", json!({ "path": "notes" }), [Refused, Asks, Runs, Runs, Runs]),
        ("terminal", json!({ "command": "make" }), [Refused, Asks, Refused, Runs, Runs]),
        ("kill_process", json!({ "pid": 99 }), [Refused, Asks, Runs, Runs, Runs]),
        ("usb_devices", json!({}), [Refused, Asks, Asks, Asks, Runs]),
        ("write_file", json!({ "path": "~/.bashrc", "content": "" }), [Refused, Asks, Asks, Runs, Runs]),
    ];
    for (tool, args, expected) in table {
        assert_eq!(
            Preset::ALL.map(|preset| verdict(&mut World::serving(preset), tool, args.clone())),
            expected,
            "{tool}"
        );
    }
}

#[test]
fn a_locked_host_advertises_an_empty_list_and_no_workspace() {
    let world = World::serving(Preset::Restricted);

    assert_eq!(world.messages("desktop.status")[0]["advertised_tools"], json!([]));
    assert_eq!(world.messages("desktop.workspace").len(), 0);
}

#[test]
fn the_clients_own_state_is_out_of_reach_by_any_name() {
    let mut world = World::serving(Preset::FullAccess);
    world.disk.links.insert("/home/sam/proj/link".into(), "/home/sam/.hermes".into());
    let names = [
        "~/.hermes/remote-sessions.json",
        "../.hermes/remote-sessions.json",
        "link/remote-sessions.json",
        "/home/sam/.HERMES/Remote-Sessions.json",
        "/home/sam/.hermes/remote-sessions.json.bak",
    ];
    for path in names {
        assert_eq!(verdict(&mut world, "read_file", json!({ "path": path })), Refused, "{path}");
        assert_eq!(write(&mut world, path), Refused, "{path}");
    }
    assert_eq!(write(&mut world, "~/.hermes/remote-sessions.jsonl"), Runs);
}

#[test]
fn writing_what_is_run_later_asks_unless_commands_are_allowed() {
    let mut world = World::serving(Preset::Standard);
    world.disk.links.insert("/home/sam/proj/rc".into(), "/home/sam/.zshrc".into());

    for path in [
        ".git/hooks/pre-commit",
        "~/.ssh/authorized_keys",
        "~/.\u{17f}sh/authorized_keys",
        "/usr/bin/ls",
        "rc",
        "~/bin/ls",
        "~/.local/bin/git",
        "~/.tmux.conf",
    ] {
        assert_eq!(write(&mut world, path), Asks, "{path}");
    }
    assert!(world.questions.iter().all(|question| question.warning.is_some()));
    for path in [".gitignore", "/usr/binder/notes", "bin/build"] {
        assert_eq!(write(&mut world, path), Runs, "{path}");
    }
}

#[test]
fn a_copy_that_would_bring_a_git_folder_asks() {
    let mut world = World::serving(Preset::Standard);
    let copy = json!({ "source": "from", "dest": "to" });
    world.disk.files.insert("/home/sam/proj/from/notes".into(), String::new());
    assert_eq!(verdict(&mut world, "copy_directory", copy.clone()), Runs);

    world.disk.files.insert("/home/sam/proj/from/.git/config".into(), String::new());
    assert_eq!(verdict(&mut world, "copy_directory", copy), Asks);
}

#[test]
fn a_stricter_policy_stops_only_what_it_forbids_and_is_advertised_at_once() {
    let mut world = World::serving(Preset::FullAccess);
    let command = world.agent_runs("make");
    write(&mut world, "notes");
    set(&mut world, Preset::Standard);

    assert_eq!(world.cancelled, [world.permits[0].call()]);
    assert!(world.error(&command).starts_with("aborted: Commands access is disabled"));
    let offered =
        |status: &&Value| status["advertised_tools"].as_array().unwrap().contains(&"desktop_terminal".into());
    assert_eq!(world.messages("desktop.status").iter().map(offered).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_change_of_policy_settles_the_open_questions() {
    let mut world = World::serving(Preset::AskEveryTime);
    let command = world.agent_runs("make");
    write(&mut world, "notes");
    set(&mut world, Preset::Standard);

    assert!(world.questions.is_empty());
    assert!(world.error(&command).starts_with("aborted"));
    assert_eq!(
        world.permits.iter().map(|permit| permit.plan().tool).collect::<Vec<_>>(),
        ["desktop_write_file"]
    );
}

#[test]
fn a_permit_that_the_host_has_yet_to_collect_is_withdrawn() {
    let mut world = World::serving(Preset::AskEveryTime);
    let call = world.agent_runs("make");
    let question = world.questions[0].id.clone();
    world.steer(|router, now| {
        router.handle_answer(now, &question, Answer::Approve);
        router.set_access(now, Preset::Restricted.into());
    });

    assert!(world.permits.is_empty());
    assert!(world.error(&call).starts_with("aborted"));
}

#[test]
fn the_audit_holds_sizes_in_place_of_file_bodies() {
    let mut world = World::serving(Preset::Standard);
    world.agent_calls("write_file", json!({ "path": "notes", "content": "private" }));
    world.agent_calls("read_file", json!({ "path": "notes" }));
    world.finish(Ok(json!({ "ok": true })));
    world.finish(Ok("private".into()));

    let log = json!(world.audit).to_string();
    assert!(log.contains("/home/sam/proj/notes") && log.contains("result_bytes"), "{log}");
    assert!(!log.contains("private"), "{log}");
}
