//! The client under strain. Each test is short as it stands; `tests/strain` runs them at full length.

mod clock;
mod disk;
mod footprint;
mod kills;
mod soak;
mod stall;

use hermes_relay_loopback::Relay;

use crate::harness::Host;

fn host() -> Host {
    Host::loopback(Relay::start().unwrap())
}

/// The number in `HERMES_RELAY_STRAIN_<name>`, or else `short`.
fn setting(name: &str, short: usize) -> usize {
    let name = format!("HERMES_RELAY_STRAIN_{name}");
    std::env::var(&name).map_or(short, |text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

fn random() -> fastrand::Rng {
    fastrand::Rng::with_seed(setting("SEED", 1) as u64)
}

/// In `blocking` 1.7.0 it stays, and wakes twice a second for ever. `Cargo.lock` holds 1.6 for that reason.
#[test]
fn the_thread_that_looks_a_name_up_ends_when_it_is_idle() {
    let name = smol::block_on(smol::unblock(|| std::fs::read_link("/proc/thread-self").unwrap()));

    crate::harness::wait_until("the thread to end", || !std::path::Path::new("/proc").join(&name).exists());
}
