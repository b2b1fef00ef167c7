//! Seeded schedules of editor, gateway, tool service and clock, against the invariants in `desk`.

use std::collections::BTreeSet;

use super::desk::play;

#[test]
fn every_request_is_answered_once_and_every_turn_ends() {
    let mut seen = BTreeSet::new();
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let schedule: Vec<_> = (0..60).map(|_| (random.u8(..), random.u8(..))).collect();
        let desk =
            std::panic::catch_unwind(|| play(&schedule)).unwrap_or_else(|_| panic!("with seed {seed}"));
        for message in &desk.heard {
            let update = &message["params"]["update"];
            let marks = [&message["method"], &message["result"]["stopReason"], &update["content"][0]["type"]];
            seen.extend(marks.into_iter().filter_map(|mark| mark.as_str().map(String::from)));
        }
        seen.extend(desk.calls.iter().filter_map(|call| call["method"].as_str().map(String::from)));
        seen.extend(desk.answers.iter().map(|answer| format!("{answer:?}")));
    }
    let situations = [
        "end_turn",
        "cancelled",
        "diff",
        "$/cancel_request",
        "session.resume",
        "image.attach_bytes",
        "approval.respond",
        "clarify.respond",
        "Approve",
    ];
    assert_eq!(situations.into_iter().filter(|it| !seen.contains(*it)).collect::<Vec<_>>(), [""; 0]);
}
