//! The real core in a seeded world that runs in virtual time.
//!
//! A seed becomes a schedule of things that people, agents and networks do. The world plays it against a
//! model relay, and the checks watch all that goes into and comes out of the core.

/// Ends the run unless an invariant holds. Shrinking keeps to failures of the same `$rule`.
macro_rules! require {
    ($holds:expr, $rule:literal $(, $($detail:tt)+)?) => {
        if !$holds {
            let detail = String::new() $(+ &format!($($detail)+))?;
            std::panic::resume_unwind(Box::new($crate::Violation { rule: $rule.into(), detail }));
        }
    };
}

mod call;
mod checks;
mod coverage;
mod messaging;
mod roaming;
mod schedule;
mod screen;
mod show;
mod steady;
mod world;

use std::fmt;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

pub use coverage::Coverage;
use messaging::Correspondence;
use roaming::Journey;
use schedule::Schedule;
use screen::Sitting;
use show::Show;
use world::World;

/// Virtual milliseconds.
type Ms = u64;

/// Plays the schedule, the journey, the sitting, the show and the correspondence of each seed, on all cores.
/// Stops at the lowest seed that breaks an invariant.
pub fn sweep(seeds: Range<u64>) -> Result<Coverage, Box<Failure>> {
    let (next, end) = (AtomicU64::new(seeds.start), AtomicU64::new(seeds.end));
    let work = || {
        let mut coverage = Coverage::default();
        loop {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= end.load(Ordering::Relaxed) {
                return coverage;
            }
            match play(&Schedule::generate(seed), None).and_then(|seen| {
                let journey = travel(&Journey::generate(seed))?;
                let letters = correspond(&Correspondence::generate(seed))?;
                Ok([seen, journey, sit(&Sitting::generate(seed))?, stage(&Show::generate(seed))?, letters])
            }) {
                Ok(seen) => seen.iter().for_each(|seen| coverage.add(seen)),
                Err(_) => _ = end.fetch_min(seed, Ordering::Relaxed),
            }
        }
    };
    let mut coverage = Coverage::default();
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        for worker in (0..cores).map(|_| scope.spawn(work)).collect::<Vec<_>>() {
            coverage.add(&worker.join().expect("a run catches its own panics"));
        }
    });
    match end.into_inner() {
        failed if failed < seeds.end => Err(Box::new(Failure::shrunk(failed))),
        _ => Ok(coverage),
    }
}

/// All that happens in one seed's run, a line for each thing, up to any failure.
pub fn trace(seed: u64) -> Vec<String> {
    let mut lines = Vec::new();
    _ = play(&Schedule::generate(seed), Some(&mut lines));
    lines
}

/// A broken invariant, with the shortest schedule found that breaks it.
pub struct Failure {
    violation: Violation,
    seed: u64,
    schedule: String,
    trace: Vec<String>,
}

struct Violation {
    rule: String,
    detail: String,
}

impl Failure {
    fn shrunk(seed: u64) -> Self {
        let schedule = Schedule::generate(seed);
        let Err(Violation { rule, .. }) = play(&schedule, None) else { return Self::of_journey(seed) };
        let schedule = schedule.shrink(|simpler| play(simpler, None).is_err_and(|found| found.rule == rule));
        let mut trace = Vec::new();
        let violation = play(&schedule, Some(&mut trace)).err().expect("shrinking keeps the failure");
        Self { violation, seed, schedule: schedule.to_string(), trace }
    }

    fn of_journey(seed: u64) -> Self {
        let journey = Journey::generate(seed);
        if stage(&Show::generate(seed)).is_err() {
            return Self::shortest(seed, Show::generate(seed), |show| &mut show.steps, stage);
        }
        if correspond(&Correspondence::generate(seed)).is_err() {
            return Self::shortest(seed, Correspondence::generate(seed), |it| &mut it.steps, correspond);
        }
        if travel(&journey).is_ok() {
            return Self::shortest(seed, Sitting::generate(seed), |sitting| &mut sitting.steps, sit);
        }
        Self::shortest(seed, journey, |journey| &mut journey.actions, travel)
    }

    /// Leaves out each of a failing story's `steps` that the failure does not need.
    fn shortest<T: Clone + fmt::Debug, S>(
        seed: u64,
        mut story: T,
        steps: fn(&mut T) -> &mut Vec<S>,
        run: fn(&T) -> Result<Coverage, Violation>,
    ) -> Self {
        let mut violation = run(&story).err().expect("a run is deterministic");
        for index in (0..steps(&mut story).len()).rev() {
            let mut simpler = story.clone();
            steps(&mut simpler).remove(index);
            if let Some(same) = run(&simpler).err().filter(|found| found.rule == violation.rule) {
                (story, violation) = (simpler, same);
            }
        }
        Self { violation, seed, schedule: format!("  {story:?}\n"), trace: Vec::new() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { violation: Violation { rule, detail }, seed, schedule, trace } = self;
        writeln!(f, "{}\n\nshrunk to:\n{schedule}", trace.join("\n"))?;
        writeln!(f, "seed {seed} breaks the rule \"{rule}\" {detail}")?;
        write!(f, "replay it: cargo run -p hermes-relay-simulation -- 1 {seed}")
    }
}

fn play(schedule: &Schedule, trace: Option<&mut Vec<String>>) -> Result<Coverage, Violation> {
    watch(|| World::new(schedule, trace).play(schedule))
}

fn travel(journey: &Journey) -> Result<Coverage, Violation> {
    watch(|| journey.play())
}

fn sit(sitting: &Sitting) -> Result<Coverage, Violation> {
    watch(|| sitting.play())
}

fn stage(show: &Show) -> Result<Coverage, Violation> {
    watch(|| show.play())
}

fn correspond(correspondence: &Correspondence) -> Result<Coverage, Violation> {
    watch(|| correspondence.play())
}

fn watch(run: impl FnOnce() -> Coverage) -> Result<Coverage, Violation> {
    panic::catch_unwind(AssertUnwindSafe(run)).map_err(|cause| {
        cause.downcast().map_or_else(
            |_| Violation { rule: "nothing panics".into(), detail: "(the message is on stderr)".into() },
            |violation| *violation,
        )
    })
}
