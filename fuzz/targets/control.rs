//! Requests on the control socket, to a service with one open question.
//!
//! A line is a digit that names the front, and then a request. `$Q` stands for the question's id.
#![no_main]

use std::collections::BTreeSet;

use hermes_relay_core::access::Preset;
use hermes_relay_core::service::control::{self, Notice, Request};
use hermes_relay_core::service::{FrontId, Output, Seat, Service};
use hermes_relay_fuzz::{Host, relay};
use serde_json::json;

const SECRET: &str = "open sesame";

libfuzzer_sys::fuzz_target!(|script: &str| {
    let mut host = Host::in_a_turn(Preset::AskEveryTime, false);
    let now = host.now;
    let seat = Seat { secret: SECRET.into(), daemon: false, bridge: true, directory: "/".into(), lenders: 0 };
    let mut service = Service::new(now, seat, &mut host.client);
    host.receive(&relay::call(
        "1",
        "desktop_patch",
        json!({ "path": "a", "patch": "@@ -1 +1 @@\n-one\n+1" }),
    ));
    host.finish_all();
    let question = host.client.tools().unwrap().questions().next().unwrap().id.clone();

    let mut admitted = BTreeSet::new();
    for line in script.lines() {
        let Some((digit, line)) = line.split_at_checked(1) else { continue };
        let front = FrontId(u64::from(digit.as_bytes()[0] % 4));
        let Ok(request) = serde_json::from_str::<Request>(&line.replace("$Q", question.as_str())) else {
            admitted.remove(&front);
            service.handle_left(now, &mut host.client, front);
            host.settle_with(|client, event| service.handle_event(now, client, event));
            while service.poll_output().is_some() {}
            continue;
        };
        let line = serde_json::to_string(&request).unwrap();
        assert!(!line.contains('\n') && serde_json::from_str::<Request>(&line).unwrap() == request);

        let knows_secret =
            matches!(&request, Request::Hello { version: control::VERSION, secret, .. } if secret == SECRET);
        let is_stranger = !knows_secret && admitted.insert(front);
        admitted.insert(front);
        let is_answered = is_stranger || !matches!(request, Request::Send(_));
        let before = state(&mut host);
        service.handle_request(now, &mut host.client, front, request);
        host.settle_with(|client, event| service.handle_event(now, client, event));
        let outputs: Vec<_> = std::iter::from_fn(|| service.poll_output()).collect();

        if is_stranger {
            assert_eq!(outputs, [Output::Notify(front, Notice::Done(false)), Output::Dismiss(front)]);
            assert_eq!(state(&mut host), before, "a front with no secret changed something");
        }
        let mut answers = 0;
        for output in outputs {
            match output {
                Output::Notify(to, notice) => {
                    assert!(admitted.contains(&to), "{notice:?} went to a front that is not here");
                    answers += usize::from(matches!(notice, Notice::Done(_)));
                }
                Output::Dismiss(front) => _ = admitted.remove(&front),
                Output::Reload
                | Output::Remember(_)
                | Output::StartOverlay
                | Output::SaveScene(_)
                | Output::Ended(_) => {}
            }
        }
        assert_eq!(answers, usize::from(is_answered), "each request but a message has one answer");
        assert!(host.approved <= 1 && host.replies().count() <= 1);
    }
});

fn state(host: &mut Host) -> (bool, usize, usize, usize) {
    let questions = host.client.tools().unwrap().questions().count();
    (host.client.is_online(), host.sent.len(), host.work.len(), questions)
}
