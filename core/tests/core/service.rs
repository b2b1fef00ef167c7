//! One tool service, shared by the processes on a machine.

use std::path::Path;

use hermes_relay_core::access::Preset;
use hermes_relay_core::connection::Failure;
use hermes_relay_core::grants::Answer;
use hermes_relay_core::policy::{Rule, Scope, Verdict};
use hermes_relay_core::router::{Activity, Countdown, RunningCall};
use hermes_relay_core::service::control::{self, Ending, Loan, Notice, Request};
use hermes_relay_core::service::{FrontId, Output, Seat, Service};
use serde_json::{Value, json};

use crate::world::{PROJECT, World, seconds};

pub(crate) fn seat() -> Seat {
    Seat { secret: "secret".into(), daemon: false, bridge: false, directory: PROJECT.into(), lenders: 0 }
}

fn lend(directory: &str) -> Option<Loan> {
    Some(Loan::Directory(directory.into()))
}

impl World {
    pub(crate) fn seated(preset: Preset, seat: Seat) -> Self {
        let mut world = Self::serving(preset);
        world.service = Some(Service::new(world.now, seat, &mut world.client));
        world
    }

    /// Returns whether the request took effect.
    pub(crate) fn request(&mut self, front: u64, request: Request) -> bool {
        self.service.as_mut().expect("it is seated").handle_request(
            self.now,
            &mut self.client,
            FrontId(front),
            request,
        );
        self.act(|_, _, _| ());
        let done = |notice: &&Notice| matches!(notice, Notice::Done(_));
        self.notices(front).into_iter().rfind(done) == Some(&Notice::Done(true))
    }

    pub(crate) fn join(&mut self, front: u64, loan: Option<Loan>) {
        let secret = "secret".into();
        assert!(
            self.request(front, Request::Hello { version: control::VERSION, secret, reviewer: true, loan })
        );
    }

    pub(crate) fn hang_up(&mut self, front: u64) {
        self.service.as_mut().expect("it is seated").handle_left(self.now, &mut self.client, FrontId(front));
        self.act(|_, _, _| ());
    }

    pub(crate) fn notices(&self, front: u64) -> Vec<&Notice> {
        let notices = self.outputs.iter().filter_map(|output| match output {
            Output::Notify(to, notice) if to.0 == front => Some(notice),
            _ => None,
        });
        notices.collect()
    }

    /// The directory that a relative path starts in now, or why there is none.
    fn directory(&mut self) -> Result<String, String> {
        let call = self.agent_calls("read_file", json!({ "path": "notes" }));
        let Some(permit) = self.permits.pop() else { return Err(self.error(&call).into()) };
        let directory =
            permit.plan().places().next().and_then(|place| place.path().parent()).map(Path::display);
        Ok(directory.expect("the plan reads a file").to_string())
    }
}

#[test]
fn a_front_without_the_secret_or_of_another_version_is_turned_away() {
    let mut world = World::seated(Preset::FullAccess, seat());
    let hello =
        |version, secret: &str| Request::Hello { version, secret: secret.into(), reviewer: true, loan: None };

    for (front, request) in
        (1..).zip([hello(control::VERSION, "guess"), hello(0, "secret"), Request::EmergencyStop])
    {
        assert!(!world.request(front, request));
        assert_eq!(world.notices(front), [&Notice::Done(false)]);
        assert_eq!(world.outputs.last(), Some(&Output::Dismiss(FrontId(front))));
    }
    assert!(world.client.is_online());
}

#[test]
fn a_relative_path_follows_the_lenders_and_is_refused_when_they_differ() {
    let mut world = World::seated(Preset::FullAccess, seat());
    world.join(1, lend("/a"));
    world.join(2, lend("/a"));
    assert_eq!(world.directory().unwrap(), "/a");

    world.join(3, lend("/b"));
    assert!(world.directory().unwrap_err().contains("is ambiguous"));

    (1..=3).for_each(|front| world.hang_up(front));
    assert_eq!(world.directory().unwrap(), PROJECT);
}

#[test]
fn a_conversation_without_tools_pauses_them_while_it_lasts() {
    let mut world = World::seated(Preset::FullAccess, seat());
    world.join(1, Some(Loan::Pause));
    assert!(world.directory().unwrap_err().contains("--no-tools"));
    assert_eq!(world.messages("desktop.status").last().unwrap()["advertised_tools"], json!([]));

    world.hang_up(1);
    assert!(world.directory().is_ok());
}

#[test]
fn a_successor_holds_calls_off_until_the_lenders_are_back_even_across_sleep() {
    let mut world = World::seated(Preset::FullAccess, Seat { lenders: 1, ..seat() });
    world.sleep(seconds(10));
    world.wake();
    assert!(world.directory().unwrap_err().contains("repeat the call"));

    world.join(1, lend("/a"));
    assert_eq!(world.directory().unwrap(), "/a");
}

#[test]
fn a_successor_does_not_wait_long_for_a_lender_that_has_exited() {
    let mut world = World::seated(Preset::FullAccess, Seat { lenders: 1, ..seat() });
    world.advance(seconds(3));

    assert_eq!(world.directory().unwrap(), PROJECT);
}

#[test]
fn a_successor_that_hands_over_at_once_passes_on_the_lenders_it_awaited() {
    let mut world = World::seated(Preset::FullAccess, Seat { lenders: 2, ..seat() });
    world.join(1, None);
    world.request(1, Request::HandOver);

    let last = world.notices(1).into_iter().rfind(|notice| matches!(notice, Notice::Status(_)));
    assert!(matches!(last, Some(Notice::Status(status)) if status.lenders == 2), "{last:?}");
}

#[test]
fn questions_go_to_every_front_and_are_refused_with_nobody_to_ask() {
    let mut world = World::seated(Preset::AskEveryTime, seat());
    let unattended = world.agent_runs("make");
    assert!(world.error(&unattended).starts_with("non-interactive mode"));

    world.join(1, None);
    world.agent_runs("make");
    world.join(2, None);
    let question = world.questions[0].clone();
    assert!(world.request(2, Request::Answer(question.id.clone(), Answer::Approve)));
    assert!(!world.request(1, Request::Answer(question.id.clone(), Answer::Approve)));

    assert_eq!(world.permits.len(), 1);
    for notices in [world.notices(1), world.notices(2)] {
        assert!(notices.contains(&&Notice::Ask(question.clone())));
        assert!(notices.contains(&&Notice::Closed(question.id.clone())));
    }
}

#[test]
fn a_call_that_loses_its_reviewer_is_told_the_setting_that_it_was_asked_under() {
    let mut world = World::seated(Preset::AskEveryTime, seat());
    world.join(1, None);
    world.agent_runs("make");
    let rule = Rule { verdict: Verdict::Ask, scope: Scope::Command(vec!["make".into()]) };
    world.steer(|router, now| router.set_policy(now, router.own_policy().clone().with_rules([rule])));
    world.advance(seconds(28));
    let repeat = world.agent_runs("make");
    assert_eq!(world.questions.len(), 1);

    world.hang_up(1);

    assert!(world.error(&repeat).contains("has the rule"), "{}", world.error(&repeat));
}

#[test]
fn a_hand_over_finishes_its_calls_and_closes_the_socket_before_it_frees_the_seat() {
    let mut world = World::seated(Preset::FullAccess, seat());
    world.join(1, None);
    let running = world.agent_runs("make");
    assert!(world.request(1, Request::HandOver));
    let newer = world.agent_runs("make test");
    assert!(world.error(&newer).contains("repeat the call"));
    assert_eq!(world.closed, []);

    world.finish(Ok(Value::Null));
    assert_eq!(world.replies(&running)[0]["ok"], true);
    assert_eq!(world.closed, world.dialled);
    assert!(!world.outputs.contains(&Output::Ended(Ending::Left)));

    world.fail(Failure::Lost("closed".into()));
    assert_eq!(world.outputs.last(), Some(&Output::Ended(Ending::Left)));
}

#[test]
fn a_daemon_hands_over_to_nobody() {
    let mut world = World::seated(Preset::FullAccess, Seat { daemon: true, ..seat() });
    world.join(1, None);

    assert!(!world.request(1, Request::HandOver));
    assert!(world.directory().is_ok());
}

#[test]
fn an_emergency_stop_ends_every_call_and_question_and_overrides_a_hand_over() {
    let mut world = World::seated(Preset::Standard, seat());
    world.join(1, None);
    let calls = [
        world.agent_calls("read_file", json!({ "path": "notes" })),
        world.agent_calls("usb_devices", json!({})),
    ];
    world.request(1, Request::HandOver);
    world.request(1, Request::EmergencyStop);

    assert_eq!(calls.each_ref().map(|call| world.error(call)), ["aborted"; 2]);
    assert_eq!((world.cancelled.len(), world.questions.len()), (1, 0));
    world.advance(seconds(2));
    assert_eq!(world.notices(1).last(), Some(&&Notice::Ended(Ending::Emergency)));
}

#[test]
fn a_latecomer_learns_how_the_service_ended_and_whether_it_is_stopped() {
    for (request, ending) in [(Request::EmergencyStop, Ending::Emergency), (Request::HandOver, Ending::Left)]
    {
        let mut world = World::seated(Preset::FullAccess, seat());
        world.join(1, None);
        world.request(1, request);
        world.advance(seconds(2));

        world.join(2, None);
        assert_eq!(world.notices(2).last(), Some(&&Notice::Ended(ending.clone())));
        assert_eq!(world.request(2, Request::EmergencyStop), ending == Ending::Emergency);
    }
}

#[test]
fn a_front_that_watches_sees_what_runs_and_how_long_a_question_has() {
    let mut world = World::seated(Preset::AskEveryTime, seat());
    world.join(1, None);
    world.join(2, None);
    assert!(world.request(1, Request::Watch));
    let seen = |world: &mut World| {
        world.service.as_mut().unwrap().show_activity(&mut world.client);
        world.act(|_, _, _| ());
        let shown = |notice: &Notice| {
            if let Notice::Activity(activity) = notice { Some(activity.clone()) } else { None }
        };
        world.notices(1).into_iter().rev().find_map(shown).unwrap()
    };

    world.agent_runs("make");
    let asked = seen(&mut world).countdowns[0].clone();
    assert_eq!(asked.call_ends_ms, Some(world.now.epoch_ms() + 27_000));
    assert_eq!(asked.closes_ms, world.now.epoch_ms() + 147_000);

    world.advance(seconds(40));
    assert_eq!(seen(&mut world).countdowns, [Countdown { call_ends_ms: None, ..asked.clone() }]);
    world.agent_runs("make");
    assert_eq!(seen(&mut world).countdowns[0].closes_ms, asked.closes_ms + 40_000);

    world.user_answers(Answer::Approve);
    let running = RunningCall { tool: "desktop_terminal".into(), preview: "command=make".into() };
    assert_eq!(seen(&mut world), Activity { running: vec![running], countdowns: Vec::new() });
    world.finish(Ok(json!({})));
    assert_eq!(seen(&mut world), Activity::default());
    assert!(!world.notices(2).iter().any(|notice| matches!(notice, Notice::Activity(_))));
}

#[test]
fn a_stranger_to_an_elevated_service_can_only_make_it_do_less() {
    let mut world = World::seated(Preset::AskEveryTime, Seat { daemon: true, bridge: true, ..seat() });
    world.service.as_mut().unwrap().distrust(FrontId(1));
    world.join(1, None);
    world.agent_calls("clipboard_read", json!({}));
    let Some(Notice::Ask(question)) = world.notices(1).pop().cloned() else { panic!("nobody was asked") };

    for answer in [Answer::Approve, Answer::ForAWhile, Answer::Always, Answer::Edit("x".into())] {
        assert!(!world.request(1, Request::Answer(question.id.clone(), answer)));
    }
    assert!(!world.request(1, Request::Lend(lend("/planted"))));
    assert!(world.permits.is_empty());
    assert!(world.request(1, Request::Answer(question.id.clone(), Answer::Reject(None))));
    assert!(world.request(1, Request::EmergencyStop));
}
