//! The fixed set of schedules that every test run plays.

use hermes_relay_simulation::{sweep, trace};

#[test]
#[cfg_attr(windows, ignore = "its imagined disk has POSIX paths")]
fn the_fixed_schedules_keep_every_invariant_and_reach_every_situation() {
    let coverage = sweep(0..3000).unwrap_or_else(|failure| panic!("{failure}"));

    assert_eq!(coverage.missing(), [""; 0], "\n{coverage}");
}

#[test]
fn a_seed_always_plays_the_same_way() {
    for seed in 0..20 {
        assert_eq!(trace(seed), trace(seed));
        assert_ne!(trace(seed), trace(seed + 1));
    }
}

#[test]
#[cfg_attr(windows, ignore = "its imagined disk has POSIX paths")]
fn a_call_that_joins_a_question_after_a_policy_change_is_rejected_under_its_own_setting() {
    sweep(8298..8299).unwrap_or_else(|failure| panic!("{failure}"));
}
